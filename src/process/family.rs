//! A command and every process that it starts: waiting for them, and ending them.

use std::io::{self, PipeReader};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::keeper::{self, Report};
use super::signals::{Running, Watch};
use super::start::Start;
use super::{descendants, sys};
use crate::format::predicate::Ending;

/// How often to look for a signal that another thread received.
const TICK: Duration = Duration::from_millis(50);

/// How long a command has to obey a signal. CI services kill a cancelled job after about ten
/// seconds, and teardown and signing must fit in those too.
const GRACE: Duration = Duration::from_secs(3);

/// How much of that time a test runner has between SIGINT and the next signal.
const TIME_TO_REPORT: Duration = Duration::from_secs(2);

/// How long leftovers have to finish unasked, as the `tee` of `> >(tee log)` does.
const SETTLE: Duration = Duration::from_millis(100);

/// How long leftovers have to obey SIGTERM.
const LEFTOVER_GRACE: Duration = Duration::from_secs(1);

/// How long to go on killing. Only a process of another user, or one stuck in the kernel, lasts.
const KILLING: Duration = Duration::from_secs(10);

/// Dropping it ends whatever still runs.
pub struct Family {
    keeper: Child,
    reports: PipeReader,
    /// The process group, if the command has one of its own.
    group: Option<i32>,
    shares_terminal: bool,
    adopts: bool,
    status: Option<ExitStatus>,
    /// The keeper has exited.
    over: bool,
    ended: bool,
}

impl Family {
    /// The inner error says why the command did not start.
    pub fn start(mut command: Command, start: Start) -> io::Result<Result<Self, Ending>> {
        let (reports, writer) = io::pipe()?;
        let start = Arc::new(start);
        keeper::install(&mut command, Arc::clone(&start), writer);
        let spawned = command.spawn();
        let program = command.get_program().display().to_string();
        // It holds the writing ends of the pipes.
        drop(command);
        let cause = match spawned {
            Ok(keeper) => {
                let Start { shares_terminal, adopts, .. } = *start;
                let (group, status, over, ended) = (None, None, false, false);
                return Ok(Ok(Self {
                    keeper,
                    reports,
                    group,
                    shares_terminal,
                    adopts,
                    status,
                    over,
                    ended,
                }));
            }
            Err(cause) => cause,
        };
        Ok(Err(match cause.kind() {
            io::ErrorKind::NotFound => Ending::NotStarted {
                code: 127,
                reason: format!("the interpreter that {program} names was not found"),
            },
            _ => Ending::NotStarted {
                code: 126,
                reason: format!("cannot execute {program}: {cause}"),
            },
        }))
    }

    /// Waits until the command itself has ended, by its own doing or ours. One that is to stop gets
    /// the signal that we got, or SIGTERM after a timeout. With `interrupts` it gets SIGINT before
    /// that, on which a test runner still writes its report.
    pub fn wait(
        &mut self,
        timeout: Option<Duration>,
        mut signals: Watch,
        interrupts: bool,
    ) -> io::Result<Ending> {
        let mut deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let (mut stopped, _running) = (None, Running::begin());
        // The signals that it has yet to get, the next one last, each with the time to obey it.
        let mut due = Vec::new();
        let escalation = |signal| match interrupts && signal != libc::SIGINT {
            true => vec![(signal, GRACE - TIME_TO_REPORT), (libc::SIGINT, TIME_TO_REPORT)],
            false => vec![(signal, GRACE)],
        };
        loop {
            // Before the status, since a Ctrl-C reaches the command as soon as it reaches us.
            if let Some(request) = signals.take() {
                if stopped.is_some() {
                    break;
                }
                stopped = Some(Ending::Cancelled { signal: request.signal });
                // At a terminal the command has had the signal, and the user says when it is enough.
                if !(request.typed && self.shares_terminal) {
                    (due, deadline) = (escalation(request.signal), Some(Instant::now()));
                }
            }
            if self.status.is_some() || self.over {
                break;
            }
            match deadline.map_or(TICK, |at| at.saturating_duration_since(Instant::now())) {
                Duration::ZERO if stopped.is_none() => {
                    (stopped, due) = (Some(Ending::TimedOut), escalation(libc::SIGTERM));
                }
                Duration::ZERO => {
                    let Some((signal, time)) = due.pop() else { break };
                    self.signal(signal);
                    deadline = Some(Instant::now() + time);
                }
                left => self.listen(left.min(TICK))?,
            }
        }
        if self.status.is_none() {
            self.signal(libc::SIGKILL);
        }
        Ok(stopped.unwrap_or_else(|| match self.status.map(|s| (s.code(), s.signal())) {
            Some((Some(code), _)) => Ending::Exited { code },
            Some((_, Some(signal))) => Ending::Signalled { signal },
            _ => Ending::Signalled { signal: libc::SIGKILL },
        }))
    }

    /// Ends every process that is left. If that is not certain, `ending` cannot stand as an exit:
    /// a survivor could change the tree after it is read.
    pub fn end(&mut self, ending: Ending) -> io::Result<Ending> {
        Ok(match (self.end_all()?, ending) {
            (false, Ending::Exited { .. }) => Ending::Signalled { signal: libc::SIGKILL },
            (_, ending) => ending,
        })
    }

    /// Returns whether the keeper saw the last process go.
    fn end_all(&mut self) -> io::Result<bool> {
        self.ended = true;
        if !self.is_over_within(SETTLE)? {
            self.signal(libc::SIGTERM);
            self.is_over_within(LEFTOVER_GRACE)?;
        }
        let killing = Instant::now();
        while !self.over && killing.elapsed() < KILLING {
            self.signal(libc::SIGKILL);
            self.is_over_within(TICK)?;
        }
        if !self.over {
            self.keeper.kill()?;
        }
        // The status is lost if our own parent left SIGCHLD ignored.
        let complete = self.keeper.wait().map_or(self.over, |status| status.success());
        if let Some(group) = self.group.filter(|_| !complete || !self.adopts) {
            sys::kill(-group, libc::SIGKILL);
        }
        Ok(complete)
    }

    fn is_over_within(&mut self, time: Duration) -> io::Result<bool> {
        let began = Instant::now();
        let is_over = |this: &Self| this.over && !this.strays().is_some_and(sys::group_exists);
        while !is_over(self) && began.elapsed() < time {
            let left = time.saturating_sub(began.elapsed());
            if self.over {
                std::thread::sleep(left.min(TICK / 10));
            } else {
                self.listen(left)?;
            }
        }
        Ok(is_over(self))
    }

    /// The group that holds the leftovers, where the keeper adopts none and so ends with the command.
    fn strays(&self) -> Option<i32> {
        self.group.filter(|_| self.over && !self.adopts)
    }

    /// Takes the keeper's next report, if one comes in time.
    fn listen(&mut self, time: Duration) -> io::Result<()> {
        if sys::poll([(Some(self.reports.as_fd()), libc::POLLIN)], Some(time))? != [0] {
            match Report::receive(&self.reports) {
                Some(Report::Forked { pid }) => self.group = (!self.shares_terminal).then_some(pid),
                Some(Report::Ended { status }) => self.status = Some(ExitStatus::from_raw(status)),

                None => self.over = true,
            }
        }
        Ok(())
    }

    fn signal(&self, signal: i32) {
        if let Some(group) = self.strays() {
            sys::kill(-group, signal);
            return sys::kill(-group, libc::SIGCONT);
        }
        let keeper = self.keeper.id().cast_signed();
        descendants::signal(keeper, signal);
        sys::kill(keeper, libc::SIGCONT);
        // One call reaches a whole group, however fast its members fork.
        if let Some(group) = self.group.filter(|_| signal == libc::SIGKILL && self.status.is_none())
        {
            sys::kill(-group, signal);
        }
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        if !self.ended {
            let _ = self.end_all();
        }
    }
}
