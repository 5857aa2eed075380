//! `attestry wrap`.

use std::path::PathBuf;

use super::signing::SigningArgs;
use super::status::REFUSED;
use super::terminal;
use crate::error::{Error, Result};
use crate::format::limits::REPORT;
use crate::ingest::raw::{self, RawError};
use crate::policy::Role;
use crate::record::{self, scrub};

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
        let desk = self.signing.open()?;
        let redactor = scrub::ambient_redactor(desk.recorder.key.secrets());
        let mut tree = None;
        let mut current =
            || tree.get_or_insert_with(|| desk.work_tree(&desk.evidence()?, &[&self.file])).clone();
        let import = |raw| {
            record::import(
                raw,
                self.name.as_deref(),
                &desk.recorder.task,
                &desk.policy,
                &redactor,
                &mut current,
            )
            .map_err(in_file)
        };
        let runs = records.into_iter().map(import).collect::<Result<Vec<_>>>()?;
        let ids = desk.recorder.add_runs_to(&desk.recorder.bundle, &runs)?;
        record::spread(&desk, &runs)?;
        record::settle(&desk.place, &self.file)?;
        desk.warn_unless_trusted(Role::Run);
        ids.iter().try_for_each(|id| terminal::answer(id).map(drop)).map(|()| 0)
    }
}
