//! `attestry wrap`.

use std::path::PathBuf;

use super::signing::SigningArgs;
use super::status::REFUSED;
use super::terminal;
use crate::error::{Error, Result};
use crate::format::limits::REPORT;
use crate::ingest::raw::{self, RawError};
use crate::policy::Role;
use crate::run::redactors;
use crate::store::unsigned_runs::settle;
use crate::write::carry::spread;
use crate::write::import::import;

/// Sign a raw record that was made elsewhere
///
/// It is marked as imported, and counts only for a check that has  allow = ["imported"] . A
/// transcript whose checksum is wrong is refused with status 1.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry wrap /tmp/test.json
  attestry wrap --name test transcript.txt")]
pub struct Args {
    /// JSON, JSON Lines or a checksummed transcript; - for standard input
    file: PathBuf,
    /// The check's name, for a record that has none
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    name: Option<String>,
    #[command(flatten)]
    pub signing: SigningArgs,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let in_file = |error: Error| error.at(self.file.display());
        let records = match raw::read(&terminal::input(&self.file, REPORT)?) {
            Ok(records) => records,
            Err(RawError::Unreadable(error)) => return Err(in_file(error)),
            Err(RawError::Checksum(error)) => {
                terminal::error(&in_file(error));
                return Ok(REFUSED);
            }
        };
        let writer = self.signing.open()?;
        let redactor = redactors::ambient(writer.recorder.key.secrets());
        let mut tree = None;
        let mut current = || {
            tree.get_or_insert_with(|| writer.work_tree(&writer.evidence()?, &[&self.file])).clone()
        };
        let import = |raw| {
            import(
                raw,
                self.name.as_deref(),
                &writer.recorder.task,
                &writer.policy,
                &redactor,
                &mut current,
            )
            .map_err(in_file)
        };
        let runs = records.into_iter().map(import).collect::<Result<Vec<_>>>()?;
        let ids = writer.recorder.add_runs_to(&writer.recorder.bundle, &runs)?;
        spread(&writer, &runs)?;
        settle(&writer.place, &self.file)?;
        writer.warn_unless_trusted(Role::Run);
        ids.iter().try_for_each(|id| terminal::answer(id).map(drop)).map(|()| 0)
    }
}
