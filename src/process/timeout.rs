//! Timeouts for git, signing programs and network services.

use std::os::fd::BorrowedFd;
use std::time::{Duration, Instant};

use super::{signals, sys};
use crate::error::{Error, Result};
use crate::format::Span;

/// How often to look for a signal that another thread received.
const TICK: Duration = Duration::from_millis(50);

/// How long a wait lasts once we are cancelled. The run still has to be read and signed, and CI
/// services kill a cancelled job after about ten seconds.
const GRACE: Duration = Duration::from_secs(5);

const AFTER_SIGNAL: &str = "of waiting after signal";

/// Whether a wait ended with this error because we are cancelled.
pub fn outlasted_a_signal(error: &Error) -> bool {
    error.message().contains(AFTER_SIGNAL)
}

/// A limit on waiting, and the variable that changes it.
#[derive(Clone, Copy, Debug)]
pub struct Timeout {
    pub variable: &'static str,
    pub limit: Duration,
}

impl Timeout {
    pub fn from_environment(variable: &'static str, default: Duration) -> Result<Self> {
        let text = std::env::var(variable).ok().filter(|text| !text.trim().is_empty());
        let limit =
            text.map(|text| text.parse::<Span>().map_err(|e| e.at(variable))).transpose()?;
        Ok(Self { variable, limit: limit.map_or(default, |span| span.0) })
    }

    pub fn begin(self) -> Wait {
        let (waited, since_signal) = (Duration::ZERO, Duration::ZERO);
        Wait { timeout: self, grace: GRACE, waited, since_signal, asked: Instant::now() }
    }
}

/// A wait that is under way, and how much of its timeout it has used.
pub struct Wait {
    timeout: Timeout,
    grace: Duration,
    waited: Duration,
    since_signal: Duration,
    asked: Instant,
}

impl Wait {
    /// Sets how long it lasts once we are cancelled.
    pub fn with_grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Starts again, since the other side has made progress.
    pub fn renew(&mut self) {
        *self = self.timeout.begin().with_grace(self.grace);
    }

    /// How long to block before asking again; or the error that ends the wait.
    pub fn slice(&mut self) -> Result<Duration> {
        let now = Instant::now();
        // After a longer gap we were stopped, as by Ctrl-Z, and so was the other side.
        let passed = (now - std::mem::replace(&mut self.asked, now)).min(TICK * 20);
        self.waited += passed;
        if let Some(signal) = signals::cancelled() {
            self.since_signal += passed;
            if self.since_signal > self.grace {
                let cause =
                    format!("it gave no answer in {} {AFTER_SIGNAL} {signal}", Span(self.grace));
                return Err(Error::new(cause).with_fix("see why it hangs, and run again"));
            }
        }
        let Timeout { variable, limit } = self.timeout;
        if self.waited > limit {
            return Err(Error::new(format!("it gave no answer in {}", Span(limit)))
                .with_fix(format!("see why it hangs; if it needs longer, raise {variable}")));
        }
        Ok(TICK)
    }

    /// Sleeps before another look at something that cannot be polled. The first naps are short, so
    /// that a short wait stays short.
    pub fn nap(&mut self) -> Result<()> {
        let most = self.slice()?;
        std::thread::sleep((self.waited / 8).clamp(Duration::from_micros(10), most));
        Ok(())
    }

    /// Waits until a read from `pipe` will not block.
    pub fn until_readable(&mut self, pipe: BorrowedFd) -> Result<()> {
        loop {
            let ready = sys::poll([(Some(pipe), libc::POLLIN)], Some(self.slice()?));
            if ready.map_err(|e| Error::new(format!("cannot wait for it: {e}")))? != [0] {
                return Ok(());
            }
        }
    }
}
