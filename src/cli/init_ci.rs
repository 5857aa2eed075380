//! `attestry init --ci`.

use std::path::Path;

use super::place::Place;
use super::signing::default_key;
use super::{keygen, terminal};
use crate::error::Result;
use crate::format::Digest;
use crate::init::ci;
use crate::keys::Algorithm;
use crate::load::file_stem;
use crate::sign::Key;

#[derive(clap::Args)]
#[group(id = "ci-args")]
#[command(next_help_heading = "CI")]
pub struct Args {
    /// Write this forge's jobs, and trust them in place of your own key
    #[arg(long, value_name = "FORGE", value_parser = ci::FORGES)]
    pub ci: Option<String>,
    /// Have the jobs sign with no key, through Sigstore, whose logs are public and permanent
    #[arg(long, requires = "ci")]
    keyless: bool,
    /// Someone whose approval on the forge counts; may be repeated [default: the repository's owner]
    #[arg(long, value_name = "LOGIN", requires = "ci")]
    reviewer: Vec<String>,
    /// The repository on GitHub that the jobs get attestry from
    #[arg(long, value_name = "OWNER/REPO@COMMIT", requires = "ci")]
    source: Option<String>,
}

impl Args {
    /// Adds the jobs to the policy at `path`, if any are asked for.
    pub fn execute(&self, place: &Place, path: &Path, org: Option<&Path>) -> Result<()> {
        let (Some(forge), workspace) = (&self.ci, place.workspace()?) else { return Ok(()) };
        #[cfg(feature = "sigstore")]
        let root = Ok(crate::sigstore::PUBLIC_TRUSTED_ROOT);
        #[cfg(not(feature = "sigstore"))]
        let root = Err(crate::keys::sigstore::unavailable());
        let request = ci::Request {
            forge,
            source: self.source.as_deref().unwrap_or(ci::NO_SOURCE),
            reviewers: &self.reviewer,
            keyless: self.keyless.then_some(root).transpose()?,
            org,
        };
        // The keys wait beside the user's own, in a folder for this work tree, until the forge has them.
        let root = workspace.root();
        let name = file_stem(&root.file_name().unwrap_or_default().to_string_lossy());
        let folder = format!("{name}-{:.8}", Digest::of(root.as_os_str().as_encoded_bytes()).hex());
        let make_key = |signer: &str, may_create: bool| {
            let private = default_key()?.with_file_name(&folder).join(format!("{signer}.key"));
            let public = match private.exists() || !may_create {
                true => Key::open(&private.to_string_lossy())?.public_key().clone(),
                false => {
                    let public = private.with_extension("pub");
                    let _ = std::fs::remove_file(&public);
                    keygen::create(&private, &public, Algorithm::Ed25519)?
                }
            };
            Ok((public, private))
        };
        terminal::out(ci::add(workspace, path, &request, &make_key, place.observer)?)
    }
}
