//! `attestry claim`.

use std::path::PathBuf;

use super::signing::SigningArgs;
use super::terminal;
use crate::error::Result;
use crate::format::limits::DOCUMENT;
use crate::format::predicate::Claim;
use crate::format::{Body, Digest};
use crate::policy::Role;
use crate::run::redactors;
use crate::{ingest, redact};

/// Record a worker's report, for the verifier to compare with the evidence
///
/// Nothing in the report is believed or executed.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  attestry claim /tmp/report.json && attestry check --base origin/main")]
pub struct Args {
    /// The report, as JSON; - for standard input
    file: PathBuf,
    #[command(flatten)]
    pub signing: SigningArgs,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let bytes = terminal::input(&self.file, DOCUMENT)?;
        let mut report = ingest::claim::read(&bytes).map_err(|e| e.at(self.file.display()))?;
        let writer = self.signing.open()?;
        let redactor = redactors::ambient(writer.recorder.key.secrets());
        redact::report(&redactor, &mut report);
        let evidence = writer.evidence()?;
        let tree = writer.work_tree(&evidence, &[&self.file])?;
        let meta = writer.meta_after(&evidence, |other, body| {
            matches!(body, Body::Claim(_)) && other.digest == tree.digest
        })?;
        let mentions = Some(ingest::review::mentions(report.summary.as_bytes()));
        let claim = Claim { meta, source: Digest::of(&redactor.bytes(&bytes)), report, mentions };
        writer.added(writer.recorder.add(&tree, &claim)?, Role::Run)
    }
}
