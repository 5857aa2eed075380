//! Running commands: what they inherit, what they print, and how they end.
//!
//! Each command runs under a [keeper], a small process that adopts whatever the command
//! leaves behind, so that all of it can be found and ended.

use std::fs::File;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::family::Family;
use super::pump::{Capture, Pump, Sink};
use super::start::Start;
use super::trace::Tracer;

use super::executable;
use super::signals::{Watch, cancelled, catch_signals};
use super::{Echo, Environment, Sandbox};
use crate::error::{Error, Result};
use crate::format::predicate::{Argv, Ending, Executable, Stream};
use crate::format::{Time, TreePath};
use crate::process::{keeper, sys};
use crate::redact::Redactor;

/// Checks that run side by side take turns to write files and to start a process. A program that is
/// open for writing during another thread's `fork` cannot be executed, and a half-delivered file
/// would look like a change to the tree.
pub fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One command to run.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub argv: &'a Argv,
    pub dir: &'a Path,
    pub timeout: Option<Duration>,
    pub echo: Echo,
    /// If it ends by itself, what it left in the background lives as long as the session.
    pub linger: bool,
    /// Keep each stream whole and unredacted, in a temporary file that has no name.
    pub spool: bool,
    /// The canonical folder under which to collect the read-set.
    pub trace: Option<&'a Path>,
    /// Run even after a cancellation. A further signal stops it.
    pub cleanup: bool,
    /// Is told how it ended as soon as that is known, before its output is all printed.
    pub on_end: Option<&'a dyn Fn(&Ending)>,
}

/// What became of a command.
#[derive(Debug)]
pub struct Outcome {
    pub ending: Ending,
    pub executable: Option<Executable>,
    pub started: Time,
    pub finished: Time,
    pub stdout: Stream,
    pub stderr: Stream,
    /// Standard output and error, each positioned at its start; or why they could not be kept.
    pub spool: Option<Result<[File; 2]>>,
    /// The files that were opened for reading or executed, sorted; or why that is not known.
    pub reads: Option<std::result::Result<Vec<TreePath>, String>>,
}

impl Outcome {
    fn unstarted(ending: Ending, executable: Option<Executable>, launch: &Launch) -> Self {
        let now = Time::now();
        Self {
            ending,
            executable,
            started: now,
            finished: now,
            stdout: Stream::default(),
            stderr: Stream::default(),
            spool: None,
            reads: launch.trace.map(|_| Err("the command did not start".into())),
        }
    }
}

fn cannot_record(cause: io::Error) -> Error {
    Error::new(format!("cannot record the command: {cause}"))
        .with_fix("check the space in the temporary folder, and the limits on files and processes")
}

/// The commands of one check. Dropping it ends every process that they started.
pub struct Session<'a> {
    redactor: &'a Redactor,
    environment: &'a Environment,
    sandbox: Option<Arc<Sandbox>>,
    /// Whether a command may have our terminal, from which it could type into the user's shell.
    may_share_terminal: bool,
    /// Each family is dropped before its pumps, so that it can still write while it shuts down.
    lingering: Vec<(Family, Vec<Pump>)>,
}

impl<'a> Session<'a> {
    pub fn start(
        redactor: &'a Redactor,
        environment: &'a Environment,
        sandbox: Option<Sandbox>,
        may_share_terminal: bool,
    ) -> Self {
        catch_signals();
        let (sandbox, lingering) = (sandbox.map(Arc::new), Vec::new());
        Self { redactor, environment, sandbox, may_share_terminal, lingering }
    }

    /// Runs a command to its end. Whatever that end is, it is an error only if attestry failed.
    pub fn run(&mut self, launch: &Launch) -> Result<Outcome> {
        let mut outcome = self.supervise(launch).map_err(cannot_record)?;
        if let Ending::NotStarted { reason, .. } = &mut outcome.ending {
            *reason = self.redactor.text(reason);
        }
        Ok(outcome)
    }

    fn supervise(&mut self, launch: &Launch) -> io::Result<Outcome> {
        let signals = Watch::from_now();
        if let Some(signal) = cancelled().filter(|_| !launch.cleanup) {
            return Ok(Outcome::unstarted(Ending::Cancelled { signal }, None, launch));
        }
        let dir = std::path::absolute(launch.dir)?.components().collect::<PathBuf>();
        let path = self.environment.get("PATH");
        let executable = match executable::resolve(launch.argv, &dir, path, self.sandbox.as_deref())
        {
            Ok(executable) => executable,
            Err(ending) => return Ok(Outcome::unstarted(ending, None, launch)),
        };
        let sandbox = self.sandbox.clone().zip(Some(sys::c_path(&dir)?));
        let program = Path::new(executable.path.as_os_str());
        let mut command = self.command(launch, program, &dir);
        let [stdout_sink, stderr_sink] = Sink::pair(launch.echo);
        let capture = || Capture::new(self.redactor, launch.spool);
        let (stdout, writer) = Pump::capturing(stdout_sink, capture()?)?;
        command.stdout(writer);
        let (stderr, writer) = Pump::capturing(stderr_sink, capture()?)?;
        command.stderr(writer);
        // A traced process cannot outlive its tracer, as a lingering one would.
        let traced = launch.trace.filter(|_| !launch.linger);
        let (tracer, probe) = traced.map(|root| Tracer::start(root, program)).transpose()?.unzip();

        let shares_terminal = launch.echo == Echo::Through
            && self.may_share_terminal
            && File::open("/dev/tty").is_ok();

        let started = Time::now();
        let turn = turn();
        let start = Start { shares_terminal, adopts: keeper::ADOPTS, sandbox, probe };
        let mut family = match Family::start(command, start)? {
            Ok(family) => family,
            Err(ending) => return Ok(Outcome::unstarted(ending, Some(executable), launch)),
        };
        drop(turn);
        let mut ending = family.wait(launch.timeout, signals, launch.echo != Echo::Through)?;
        launch.on_end.inspect(|on_end| on_end(&ending));
        let finished = Time::now();
        let by_itself = matches!(ending, Ending::Exited { .. } | Ending::Signalled { .. });
        let lingers = launch.linger && by_itself;
        if !lingers {
            ending = family.end(ending)?;
        }

        let (stdout, stderr) = (stdout.finish(by_itself)?, stderr.finish(by_itself)?);
        if lingers {
            let open = [(stdout.source, stdout_sink), (stderr.source, stderr_sink)];
            let pumps =
                open.into_iter().filter_map(|(source, sink)| Some(Pump::draining(source?, sink)));
            self.lingering.push((family, pumps.collect::<io::Result<_>>()?));
        }
        let untraced = || Err("a setup step is not traced".to_owned());
        Ok(Outcome {
            ending,
            executable: Some(executable),
            started,
            finished,
            stdout: stdout.stream,
            stderr: stderr.stream,
            spool: (stdout.spool.zip(stderr.spool))
                .map(|(out, err)| out.and_then(|out| Ok([out, err?])).map_err(cannot_record)),
            reads: launch.trace.map(|_| tracer.map_or_else(untraced, Tracer::finish)),
        })
    }

    fn command(&self, launch: &Launch, program: &Path, dir: &Path) -> Command {
        let mut words = launch.argv.0.iter().map(|word| word.as_os_str());
        let name = words.next().unwrap_or_default();
        let wrapped = self.sandbox.as_ref().and_then(|sandbox| sandbox.wrap(program));
        let mut command = wrapped.unwrap_or_else(|| {
            let mut command = Command::new(program);
            command.arg0(name);
            command
        });
        command.args(words);
        if self.sandbox.is_none() {
            command.current_dir(dir);
        }
        command.env_clear().envs(self.environment.pairs()).env("PWD", dir);
        if launch.echo != Echo::Through {
            command.stdin(Stdio::null());
        }
        command
    }
}

impl Drop for Session<'_> {
    fn drop(&mut self) {
        // Later steps may depend on earlier ones, so the last goes first.
        while self.lingering.pop().is_some() {}
    }
}
