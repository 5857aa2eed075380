//! `attestry push`.

use super::remote::RemoteArgs;
use crate::error::Result;
use crate::store::local_refs::LocalRefs;

/// Add this bundle's lines to the task's bundle at a git remote
///
/// It is kept under refs/attestry/, or --ref-prefix. A push never forces and never drops a line; one that loses a
/// race tries again.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry check && attestry push
  attestry push git@example.org:team/evidence.git --task release-1.4")]
pub struct Args {
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let (target, place) = self.remote.open()?;
        if let Some(refs) = LocalRefs::of(&place) {
            let _ = refs.restore(place.default_task()?)?;
        }
        place.existing_bundle()?;
        target.push(&place, &place.task()?, false).map(|()| 0)
    }
}
