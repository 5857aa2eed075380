//! Runs a program such as git or a signer, with a timeout and without a thread.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Output};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::keeper::{self, Report};
use super::{Timeout, Wait, descendants, signals, sys};
use crate::error::Error;

/// How long to read on after the program has ended. A daemon that it started may hold its pipes.
const LINGER: Duration = Duration::from_secs(2);

/// How long a program has to obey SIGTERM, as git does by removing its locks.
const TIDYING: Duration = Duration::from_millis(300);

/// How long to wait for a killed process. Only one that is stuck in the kernel lasts.
const KILLING: Duration = Duration::from_secs(2);

/// Why a program has no [`Output`].
pub enum Failure {
    Io(io::Error),
    /// The timeout passed.
    Unanswered(Error),
    TooMuchOutput,
}

impl From<io::Error> for Failure {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

/// It stays in our process group, since only there can it ask for a password.
struct Plainly;

impl keeper::Start for Plainly {
    fn time_to_tidy(&self) -> Duration {
        TIDYING
    }
}

/// Dropping it kills the program, and leaves alone what that started.
#[derive(Debug)]
pub struct Subprocess {
    /// The program, or its keeper.
    pub child: Child,
    reports: Option<PipeReader>,
    status: Option<ExitStatus>,
}

impl Subprocess {
    /// The quick way, for a program that starts no others.
    pub fn start(command: &mut Command) -> io::Result<Self> {
        Ok(Self { child: command.spawn()?, reports: None, status: None })
    }

    /// Under a keeper, which knows all that the program starts, and ends it if we are killed.
    pub fn start_kept(mut command: Command) -> io::Result<Self> {
        let (reports, writer) = io::pipe()?;
        keeper::install(&mut command, Arc::new(Plainly), writer);
        Ok(Self { child: command.spawn()?, reports: Some(reports), status: None })
    }

    /// Gives it `input`, and takes up to `most` bytes of each piped stream until it ends. If
    /// `streams`, any standard output starts the timeout again.
    pub fn finish(
        mut self,
        input: &[u8],
        (wait, streams): (Wait, bool),
        most: usize,
    ) -> Result<Output, Failure> {
        let output = self.converse(input, (wait, streams), most);
        // A daemon may outlive a program that ended by itself, as an agent or a shared connection does.
        let by_itself = output.as_ref().is_ok_and(|output| {
            output.status.success()
                || (output.status.code().is_some() && signals::cancelled().is_none())
        });
        if !by_itself {
            self.end_all();
        }
        output
    }

    fn converse(
        &mut self,
        mut input: &[u8],
        (mut wait, streams): (Wait, bool),
        most: usize,
    ) -> Result<Output, Failure> {
        let mut stdin = self.child.stdin.take().filter(|_| !input.is_empty());
        stdin
            .as_ref()
            .map(|pipe| rustix::io::ioctl_fionbio(pipe, true))
            .transpose()
            .map_err(io::Error::from)?;
        let (stdout, stderr) = (self.child.stdout.take(), self.child.stderr.take());
        let mut pipes = [stdout.map(OwnedFd::from), stderr.map(OwnedFd::from)]
            .map(|pipe| pipe.map(PipeReader::from));
        let (mut said, mut buffer) = ([Vec::new(), Vec::new()], [0; 1 << 16]);
        let mut ended = None::<Instant>;
        while (stdin.is_some() || pipes.iter().any(Option::is_some))
            && ended.is_none_or(|at| at.elapsed() < LINGER)
        {
            let slice = match ended {
                Some(at) => LINGER.saturating_sub(at.elapsed()),
                None => wait.slice().map_err(Failure::Unanswered)?,
            };
            let [out, err] = pipes.each_ref().map(|p| (p.as_ref().map(AsFd::as_fd), libc::POLLIN));
            let into = (stdin.as_ref().map(AsFd::as_fd), libc::POLLOUT);
            let ready = sys::poll([out, err, into], Some(slice))?;
            for stream in (0..2).filter(|stream| ready[*stream] != 0) {
                match pipes[stream].as_mut().map_or(Ok(0), |pipe| pipe.read(&mut buffer))? {
                    0 => pipes[stream] = None,
                    count if said[stream].len() + count > most => {
                        return Err(Failure::TooMuchOutput);
                    }
                    count => said[stream].extend_from_slice(&buffer[..count]),
                }
            }
            if let Some(pipe) = stdin.as_mut().filter(|_| ready[2] != 0) {
                input = match pipe.write(input) {
                    Ok(count) => &input[count..],
                    Err(e) if e.kind() == ErrorKind::WouldBlock => input,
                    // A program that stops reading is judged by its status and its output.
                    Err(_) => &[],
                };
                stdin = stdin.filter(|_| !input.is_empty());
            }
            if streams && ready[0] != 0 {
                wait.renew();
            } else if ended.is_none() && self.status()?.is_some() {
                ended = Some(Instant::now());
            }
        }
        let [stdout, stderr] = said;
        loop {
            match self.status()? {
                Some(status) => return Ok(Output { status, stdout, stderr }),
                None => wait.nap().map_err(Failure::Unanswered)?,
            }
        }
    }

    /// How the program ended, if it has.
    fn status(&mut self) -> io::Result<Option<ExitStatus>> {
        let Some(reports) = &self.reports else { return self.child.try_wait() };
        let watched = [(Some(reports.as_fd()), libc::POLLIN)];
        while self.status.is_none() && sys::poll(watched, Some(Duration::ZERO))? != [0] {
            self.status = match Report::receive(reports) {
                Some(Report::Ended { status }) => Some(ExitStatus::from_raw(status)),
                Some(_) => None,
                None => Some(ExitStatus::from_raw(libc::SIGKILL)),
            };
        }
        Ok(self.status)
    }

    /// Ends the program, and all that it started.
    pub fn end_all(&mut self) {
        let (pid, began) = (self.child.id().cast_signed(), Instant::now());
        if self.reports.is_none() {
            // Its children could not be found once it is gone.
            if !self.is_gone_within(Duration::ZERO) {
                sys::kill(pid, libc::SIGSTOP);
                descendants::signal(pid, libc::SIGKILL);
            }
            return;
        }
        // Where the keeper adopts nothing, a second look would miss the orphans of the first.
        let mut signal = if keeper::ADOPTS { libc::SIGTERM } else { libc::SIGKILL };
        while began.elapsed() < KILLING && !self.is_gone_within(Duration::ZERO) {
            descendants::signal(pid, std::mem::replace(&mut signal, libc::SIGKILL));
            self.is_gone_within(TIDYING);
        }
    }

    fn is_gone_within(&mut self, limit: Duration) -> bool {
        let mut wait = Timeout { variable: "", limit }.begin();
        while matches!(self.child.try_wait(), Ok(None)) {
            if limit.is_zero() || wait.nap().is_err() {
                return false;
            }
        }
        true
    }
}

impl Drop for Subprocess {
    fn drop(&mut self) {
        let _ = self.child.kill();
        self.is_gone_within(KILLING);
    }
}
