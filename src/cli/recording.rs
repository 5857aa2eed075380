//! `--remote`, for every command that adds records: a pull before it, and a push after it.

use clap::builder::NonEmptyStringValueParser;

use super::place::Place;
use super::remote::{PrefixArgs, Target};

use crate::error::{Error, Result};

// A doc comment here would replace each command's own description in its help.
#[derive(clap::Args)]
pub struct Recording<A: clap::Args> {
    #[command(flatten)]
    pub args: A,
    /// Pull the task's bundle from this git remote first, and push it afterwards, whatever the
    /// outcome [env: ATTESTRY_REMOTE]
    #[arg(long, value_name = "NAME|URL", help_heading = "Remote", value_parser = NonEmptyStringValueParser::new())]
    remote: Option<String>,
    #[command(flatten)]
    prefix: PrefixArgs,
}

type Locate<A> = fn(&A) -> Result<Place>;
type Execute<A> = fn(A) -> Result<u8>;

impl<A: clap::Args> Recording<A> {
    /// Pulls, if a remote is named. Returns it, with the place that the command will record in.
    fn pull(&self, locate: Locate<A>) -> Result<Option<(Target, Place)>> {
        let Some(address) = Target::address(self.remote.clone())? else {
            return match self.prefix.ref_prefix {
                Some(_) => Err(Error::new("--ref-prefix needs a remote").with_fix("add --remote")),
                None => Ok(None),
            };
        };
        let (target, place) = (Target::new(Some(address), &self.prefix)?, locate(&self.args)?);
        target.pull_lines(&place, &place.task()?, true)?;
        Ok(Some((target, place)))
    }

    /// For a command that reads the history and will add nothing to it.
    pub fn after_pull(self, locate: Locate<A>, execute: Execute<A>) -> Result<u8> {
        self.pull(locate)?;
        execute(self.args)
    }

    /// Pulls, executes, and pushes however that ended.
    pub fn shared(self, locate: Locate<A>, execute: Execute<A>) -> Result<u8> {
        let Some((target, place)) = self.pull(locate)? else { return execute(self.args) };
        let task = place.task()?;
        target.push_after(&place, &task, execute(self.args))
    }
}
