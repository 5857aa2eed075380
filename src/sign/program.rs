//! Running a helper program: bounded in time and in output.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{self, Command, ExitStatus, Stdio};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::format::text;
use crate::process::{Failure, Subprocess, Timeout};

/// Far more than any key, signature or timestamp.
const MAX_OUTPUT: usize = 1 << 20;

pub struct Output {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Output {
    /// The last lines of stderr, for a message.
    pub fn complaint(&self) -> String {
        let all = String::from_utf8_lossy(&self.stderr);
        let lines: Vec<&str> = all.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
        let last = lines[lines.len().saturating_sub(6)..].join(" ");
        text::clip(&last.replace(char::is_control, " "), 600)
    }
}

/// The absolute path of a program. It is looked up once, before any check can change what a name
/// or a link leads to.
pub fn find(name: &str) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata().is_ok_and(|m| m.is_file() && m.permissions().mode() & 0o111 != 0)
    };
    let found = if name.contains('/') {
        Some(PathBuf::from(name)).filter(is_program)
    } else {
        std::env::split_paths(&std::env::var_os("PATH")?).map(|dir| dir.join(name)).find(is_program)
    };
    std::path::absolute(found?).ok()
}

/// Runs `program` with `input`, which may be secret, on its stdin.
pub fn run(program: &Path, args: &[&str], input: &[u8], timeout: Duration) -> Result<Output> {
    let failed = |e| Error::io("run", program, &e);
    let mut command = Command::new(program);
    command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let helper = Subprocess::start_kept(command).map_err(failed)?;
    let wait = Timeout { variable: super::TIMEOUT, limit: timeout }.begin();
    let cause = match helper.finish(input, (wait, false), MAX_OUTPUT) {
        Ok(process::Output { status, stdout, stderr }) => {
            return Ok(Output { status, stdout, stderr });
        }
        Err(Failure::Io(cause)) => return Err(failed(cause)),
        Err(Failure::Unanswered(cause)) => cause,
        Err(Failure::TooMuchOutput) => {
            Error::new("it wrote over 1 MiB").with_fix("make it print its answer only")
        }
    };
    Err(cause.at(program.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shell(script: &str, input: &[u8], timeout: Duration) -> Result<Output> {
        run(&find("sh").unwrap(), &["-c", script], input, timeout)
    }

    const LONG: Duration = Duration::from_secs(600);

    #[test]
    fn input_and_output_larger_than_a_pipe_pass_through() {
        let input = vec![b'x'; 500_000];
        let output = shell("cat; echo first >&2; echo why >&2; exit 3", &input, LONG).unwrap();
        assert_eq!((output.status.code(), output.complaint()), (Some(3), "first why".into()));
        assert!(output.stdout == input);
    }

    #[test]
    fn a_program_that_hangs_or_floods_is_stopped() {
        let hung = shell("exec sleep 600", b"", Duration::from_millis(50)).err().unwrap();
        assert!(hung.message().ends_with("no answer in 50ms"), "{hung}");
        let flooded = shell("exec yes", b"", LONG).err().unwrap();
        assert!(flooded.message().ends_with("over 1 MiB"), "{flooded}");
    }
}
