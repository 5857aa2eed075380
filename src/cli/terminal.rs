//! Standard output carries results, and standard error everything else. A closed stream never
//! stops a record from being written.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use crate::error::{Error, Result};
use crate::files;
use crate::format::limits::Limit;
use crate::load::Observer;
use crate::report::inert;

pub fn out(result: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(result.as_ref()).and_then(|()| stdout.flush()) {
        Err(e) if e.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::io("write", Path::new("standard output"), &e))
        }
        _ => Ok(()),
    }
}

/// Prints one line as the result of a command that succeeded.
pub fn answer(line: impl Display) -> Result<u8> {
    out(format!("{line}\n")).map(|()| 0)
}

pub fn note(message: impl Display) {
    let _ = io::stderr()
        .write_all(format!("attestry: {}\n", inert::line(&message.to_string())).as_bytes());
}

pub fn warn(message: impl Display) {
    note(format_args!("warning: {message}"));
}

pub fn error(error: &Error) {
    let fix = error.fix().map(|fix| format!("  fix: {}\n", inert::line(fix))).unwrap_or_default();
    let _ = io::stderr()
        .write_all(format!("error: {}\n{fix}", inert::line(error.message())).as_bytes());
}

fn is_capable(stream: &impl IsTerminal) -> bool {
    stream.is_terminal() && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
}

pub fn colour() -> bool {
    is_capable(&io::stdout()) && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Prints what the layers below have to tell.
pub struct Terminal;

impl Observer for Terminal {
    fn note(&self, message: &str) {
        note(message);
    }

    fn warn(&self, message: &str) {
        warn(message);
    }

    fn during(&self, label: &str, work: &mut dyn FnMut()) {
        working(label, work);
    }
}

/// Does `work`. On a terminal, says what is being done once it has taken a while.
pub fn working<T>(label: &str, work: impl FnOnce() -> T) -> T {
    if !is_capable(&io::stderr()) {
        return work();
    }
    let (done, waiting) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            let (start, mut shown) = (Instant::now(), false);
            while waiting.recv_timeout(Duration::from_millis(500)) == Err(RecvTimeoutError::Timeout)
            {
                shown = write!(io::stderr(), "\r{label}: {:.1} s", start.elapsed().as_secs_f32())
                    .is_ok();
            }
            if shown {
                let _ = write!(io::stderr(), "\r\x1b[K");
            }
        });
        let _done = done;
        work()
    })
}

/// Reads a file that the user named; `-` is standard input.
pub fn input(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    if path == Path::new("-") {
        files::read_from(io::stdin().lock(), Path::new("standard input"), limit)
    } else {
        files::read_argument(path, limit)
    }
}
