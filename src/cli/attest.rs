//! `attestry attest`.

use std::path::PathBuf;

use super::signing::SigningArgs;
use super::terminal;
use crate::error::Result;
use crate::format::limits::LINE;
use crate::format::{Statement, Subject};
use crate::ingest::predicate;
use crate::load::Artifact;
use crate::policy::Role;
use crate::run::redactors;
use crate::write::recorder::sign;

/// Sign any other predicate, such as an SBOM or provenance, and add it to the bundle
///
/// A policy asks for one with [attestations]. It counts for a candidate if it names that tree or
/// one of its products, and needs no seal.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry attest --type https://spdx.dev/Document --predicate sbom.json dist/app.tar.gz
  attestry attest --type https://example.org/audit/v1 --predicate audit.json \"$(attestry tree)\"")]
pub struct Args {
    /// What the statement is about
    #[arg(value_name = "FILE|sha256:HEX", required = true, value_parser = Artifact::parse)]
    artifacts: Vec<Artifact>,
    /// The predicate's type
    #[arg(long = "type", value_name = "URI", value_parser = predicate::foreign_type)]
    predicate_type: String,
    /// The predicate, a JSON object; - for standard input
    #[arg(long, value_name = "FILE")]
    predicate: PathBuf,
    #[command(flatten)]
    pub signing: SigningArgs,
}

/// A file goes by its own name: the folders above it are nobody else's business.
fn subject(artifact: &Artifact) -> Result<Subject> {
    let (name, digest) = artifact.identify()?;
    Ok(Subject::new(name.rsplit('/').next().unwrap_or_default(), digest))
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let file = self.predicate.display();
        let bytes = terminal::input(&self.predicate, LINE)?;
        let predicate = predicate::read(&bytes).map_err(|e| e.at(&file))?;
        let mut subjects = self.artifacts.iter().map(subject).collect::<Result<Vec<_>>>()?;
        subjects.sort();
        subjects.dedup();
        let writer = self.signing.open()?;
        let statement = Statement::new(&self.predicate_type, subjects, predicate);
        let envelope = sign(&writer.recorder.key, &statement)?;
        let id = writer.recorder.append(&envelope)?;
        let redactor = redactors::ambient(writer.recorder.key.secrets());
        if redactor.bytes(&envelope.payload) != envelope.payload {
            terminal::warn(format_args!(
                "{file} seems to hold a secret, and a predicate is signed unredacted: read `attestry show --json {}` before you share the bundle",
                id.short()
            ));
        }
        writer.added(id, Role::Attest)
    }
}
