//! `attestry sign`.

use super::show::find;
use super::signing::SigningArgs;
use super::status::REFUSED;
use super::terminal;
use crate::error::Result;
use crate::write::countersign::{countersign, signable_head};

/// Add this key's signature to records
///
/// With no ID it signs the newest seal, after verifying its chain; status 1 if that is not whole.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry sign --key release.key
  attestry sign --key new.key 4f1c09a2b7de")]
pub struct Args {
    /// Records to sign as they are; unique prefixes work
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    pub signing: SigningArgs,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let writer = self.signing.open()?;
        let evidence = writer.place.examine(writer.examiner())?;
        let mut ids =
            self.ids.iter().map(|id| Ok(find(&evidence, id)?.id)).collect::<Result<Vec<_>>>()?;
        if ids.is_empty() {
            match signable_head(&writer, &evidence)? {
                Ok(id) => ids.push(id),
                Err(refusal) => {
                    terminal::error(&refusal.at("nothing was signed"));
                    return Ok(REFUSED);
                }
            }
        }
        countersign(&writer.recorder, &ids)?;
        ids.iter().try_for_each(|id| terminal::answer(id).map(drop)).map(|()| 0)
    }
}
