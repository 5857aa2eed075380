//! Waiting for git, and what to say when it never answers or is too old.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use crate::error::{Error, ErrorKind, Result};
use crate::process::{Failure, Subprocess, Timeout, Wait};

/// How long git may print nothing. Its longest silence is the walk of a whole history, which takes
/// well under a minute for a million commits; or a transfer.
const SILENCE: Duration = Duration::from_secs(10 * 60);

/// The first git with `fetch --stdin`, `fetch --no-write-fetch-head` and SHA-256 repositories.
const OLDEST: [u32; 2] = [2, 29];

pub fn timeout() -> Result<Timeout> {
    Timeout::from_environment("ATTESTRY_GIT_TIMEOUT", SILENCE)
}

/// Gives `git SUBCOMMAND` its input, and waits for it. Its death by a signal is no answer.
pub fn finish(git: Subprocess, subcommand: &str, input: &[u8], wait: Wait) -> Result<Output> {
    let error = match git.finish(input, (wait, true), usize::MAX) {
        Ok(output) => match output.status.signal() {
            None => return Ok(output),
            Some(signal) => Error::new(format!("it died of signal {signal}"))
                .with_kind(ErrorKind::Killed)
                .with_fix("run again"),
        },
        Err(Failure::Unanswered(error)) => error,
        Err(Failure::Io(cause)) => Error::new(format!("cannot wait for it: {cause}")),
        Err(Failure::TooMuchOutput) => Error::new("it printed too much"),
    };
    Err(blame(subcommand, error))
}

pub fn blame(subcommand: &str, error: Error) -> Error {
    error.at(format_args!("`git {subcommand}`"))
}

/// Adds to the error of a git command that `program` is too old, if it is. Asking only after a
/// failure costs honest work nothing, and an older git goes on doing what it can.
pub fn with_age(program: &Path, error: Error) -> Error {
    let mut command = Command::new(program);
    command.arg("--version").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
    let ask = |git| finish(git, "--version", b"", timeout().ok()?.begin()).ok();
    let said = Subprocess::start(&mut command).ok().and_then(ask).map(|output| output.stdout);
    let said = String::from_utf8_lossy(said.as_deref().unwrap_or_default());
    let version = said.split_whitespace().nth(2).unwrap_or_default();
    let numbers: Vec<u32> = version.split('.').map_while(|part| part.parse().ok()).collect();
    if numbers.len() < 2 || numbers[..] >= OLDEST[..] {
        return error;
    }
    let [major, minor] = OLDEST;
    let age = format!("git {version} is too old, since attestry needs {major}.{minor} or later");
    error.at(age).with_fix("install a newer git")
}
