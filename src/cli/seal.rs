//! `attestry seal`.

use std::path::PathBuf;

use super::place::Place;
use super::signing::SigningArgs;
use super::status::REFUSED;
use super::terminal;
use crate::error::{Error, Result};
use crate::load::BundleFile;
use crate::policy::Role;
use crate::write::recover::recover;
use crate::write::seal::{Refusal, Sealer};
use crate::write::vouch::require_task;

/// Close the attempt: sign the list of every record that is not sealed yet
///
/// Other bundles are merged in first. No checkout is needed if all of them agree on one tree.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry seal --base origin/main
  attestry seal --bundle release.intoto.jsonl jobs/*.intoto.jsonl
  attestry seal --expect \"$REVIEW_ID\"")]
pub struct Args {
    /// Bundles to merge in
    #[arg(value_name = "BUNDLE")]
    merge: Vec<PathBuf>,
    /// The commit that the work started from [default: the previous attempt's]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Refuse, with status 1, unless this record is in the bundle; may be repeated
    #[arg(long, value_name = "ID", value_parser = long_enough)]
    expect: Vec<String>,
    #[command(flatten)]
    pub signing: SigningArgs,
}

/// Anyone who can add a record can make one whose id starts with a few given digits.
fn long_enough(id: &str) -> Result<String> {
    let digits = id.strip_prefix("sha256:").unwrap_or(id);
    if (12..=64).contains(&digits.len()) && digits.bytes().all(|b| b.is_ascii_hexdigit()) {
        return Ok(id.into());
    }
    Err(Error::new("give a record's id, or at least its first 12 digits"))
}

impl Args {
    /// The task of the bundles to merge, for a seal that has none of its own.
    fn adopted_task(&self, place: &Place) -> Result<Option<String>> {
        let has_task = place.named_task.is_some()
            || (place.named_bundle.is_some() && place.bundle()?.task()?.is_some());
        let Some(first) = self.merge.first().filter(|_| !has_task) else { return Ok(None) };
        let task = BundleFile::at(first.clone()).task()?;
        // A file that is named for merging is never written, unless it is the bundle in use.
        let own = Place::named(task.clone(), place.named_bundle.clone()).bundle()?;
        let own = own.path().canonicalize().ok();
        let is_merged =
            own.is_some() && self.merge.iter().any(|file| file.canonicalize().ok() == own);
        Ok(task.filter(|_| !is_merged))
    }

    pub fn place(&self) -> Result<Place> {
        let mut place = self.signing.place()?;
        place.named_task = self.adopted_task(&place)?.or(place.named_task);
        Ok(place)
    }

    pub fn execute(self) -> Result<u8> {
        let merge: Vec<BundleFile> = self.merge.iter().cloned().map(BundleFile::at).collect();
        let writer = self.signing.open_at(self.place()?)?;
        let own = self.signing.place()?;
        if let Some(task) = self.adopted_task(&own)?.filter(|task| own.default_task() != Ok(task)) {
            require_task(&task, &merge, writer.examiner())?;
        }
        // Outside git, a folder that holds nothing of a tree is only where bundles were put.
        let is_project = || {
            Ok::<_, Error>(
                writer.place.has_checkout()?
                    && !writer.place.snapshot()?.manifest.entries().is_empty(),
            )
        };
        let has_checkout =
            writer.place.workspace()?.is_git() || (merge.is_empty() && is_project()?);
        let base = self.base.as_deref().map(|revision| writer.commit(revision)).transpose()?;
        recover(&writer)?;
        let sealer = Sealer {
            has_checkout,
            base,
            expect: &self.expect,
            merge: &merge,
            ..Sealer::new(&writer)
        };
        match sealer.seal() {
            Ok(sealed) => {
                if sealed.runs_elsewhere {
                    terminal::warn(format_args!(
                        "none of the new runs is about the sealed tree {}: files were added or changed since they ran",
                        sealed.tree.short()
                    ));
                }
                if !merge.is_empty() && writer.place.named_bundle.is_none() {
                    let bundle = writer.place.bundle()?;
                    terminal::note(format_args!("merged into {}", bundle.path().display()));
                }
                writer.added(sealed.id, Role::Seal)
            }
            Err(Refusal::Missing(error)) => {
                terminal::error(&error);
                Ok(REFUSED)
            }
            Err(Refusal::Failed(error)) => Err(error),
        }
    }
}
