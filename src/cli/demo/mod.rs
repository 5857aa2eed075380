//! `attestry demo`: a story that is really executed, with each outcome checked.

use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use crate::error::{Error, Result};

/// No other variable reaches the story, so neither do the user's keys and settings, nor a forge.
const PASSED: [&str; 4] = ["PATH", "TMPDIR", "TERM", "NO_COLOR"];

/// See a weakened test, an untested build and a direct push caught, in a scratch repository
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  attestry demo --keep /tmp/story")]
pub struct Args {
    /// Play it in this new folder, and leave that in place
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let scratch = tempfile::tempdir()
            .map_err(|e| Error::io("create a folder in", &env::temp_dir(), &e))?;
        let home = self.keep.unwrap_or_else(|| scratch.path().join("demo"));
        let home = fs::create_dir(&home)
            .and_then(|()| home.canonicalize())
            .map_err(|e| Error::io("create", &home, &e))?;
        let program =
            env::current_exe().map_err(|e| Error::io("find", Path::new("attestry"), &e))?;
        let mut bash = Command::new("bash");
        bash.args(["-c", include_str!("story.sh"), "demo"]).arg(program);
        bash.env_clear()
            .envs(env::vars_os().filter(|(name, _)| PASSED.iter().any(|it| name == it)));
        bash.env("HOME", &home).env("GIT_CONFIG_NOSYSTEM", "1");
        let status = bash.current_dir(&home).stdin(Stdio::null()).status();
        match status.map_err(|e| Error::io("run", Path::new("bash"), &e)) {
            Ok(status) if status.success() => Ok(0),
            // Whoever read its output has left, as `head` does.
            Ok(status) if status.signal() == Some(libc::SIGPIPE) => Ok(128 + libc::SIGPIPE as u8),
            Ok(_) => Err(Error::new("the demo did not reach its end")
                .with_fix("read its last lines; it needs git and bash on PATH, and a sandbox")),
            Err(error) => Err(error.with_fix("the demo needs git and bash on PATH")),
        }
    }
}
