//! `--remote`, for every command that adds records: a pull before it, and a push after it.

use clap::builder::NonEmptyStringValueParser;

use super::place::Place;
use super::remote::{PrefixArgs, Target, pull, push};
use super::terminal;
use crate::error::{Error, Result};
use crate::process::outlasted_a_signal;
use crate::process::signals::{self, Watch};

/// How many seconds a push may take once the job is cancelled. Git's own grace ends a little sooner.
const GRACE: u32 = 35;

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
        target.exchange(&place, &place.task()?, pull)?;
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
        let outcome = execute(self.args);
        let pushed = despite_signals(|| {
            if !place.bundle()?.holds_envelopes() {
                return Ok(());
            }
            target.exchange(&place, &task, push)
        });
        let Err(unpushed) = pushed else { return outcome };
        if let Err(error) = outcome {
            terminal::error(&error);
        }
        Err(unpushed.at("the records are here, and were not pushed"))
    }
}

/// Finishes a push although the job is being cancelled, but does not wait for ever.
fn despite_signals(push: impl Fn() -> Result<()>) -> Result<()> {
    signals::catch_signals();
    signals::allow(GRACE);
    // A signal to the whole process group ends git too. Git stays in that group all the same,
    // since only there can it ask for a password.
    let mut signals = Watch::from_now();
    match push() {
        Err(error) if signals.take().is_some() && !outlasted_a_signal(&error) => push(),
        result => result,
    }
}
