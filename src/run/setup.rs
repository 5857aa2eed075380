//! The steps around a check's command: its assumptions, setup and teardown.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::recorder_error;
use crate::error::Result;
use crate::format::predicate::{Argv, Assumption, Definition, Ending, Phase, Step};
use crate::process::{self, Echo, Environment, Launch, Session};

/// A session in a folder, and the steps that it has run.
pub struct Steps<'a> {
    pub session: Session<'a>,
    pub root: &'a Path,
    pub dir: PathBuf,
    pub timeout: Option<Duration>,
    pub echo: Echo,
    pub steps: Vec<Step>,
}

impl Steps<'_> {
    pub fn launch<'a>(&self, argv: &'a Argv, dir: &'a Path) -> Launch<'a> {
        Launch {
            argv,
            dir,
            timeout: self.timeout,
            echo: self.echo,
            linger: false,
            spool: false,
            trace: None,
            cleanup: false,
            on_end: None,
        }
    }

    fn step(&mut self, phase: Phase, command: &Argv) -> Result<Ending> {
        let dir = self.dir.clone();
        let launch = Launch {
            linger: phase == Phase::Setup,
            cleanup: phase == Phase::Teardown,
            ..self.launch(command, &dir)
        };
        let process::Outcome { ending, stdout, stderr, .. } = self.session.run(&launch)?;
        self.steps.push(Step {
            phase,
            command: command.clone(),
            ending: ending.clone(),
            stdout,
            stderr,
        });
        Ok(ending)
    }

    /// Tests the assumptions and runs the setup. Returns the checks' ending if they cannot start.
    pub fn prepare(
        &mut self,
        definition: &Definition,
        environment: &Environment,
    ) -> Result<Option<Ending>> {
        let not_started = |reason| Ok(Some(Ending::NotStarted { code: 126, reason }));
        let mut steps = Vec::new();
        for assumption in &definition.assumptions {
            match assumption {
                Assumption::Shell(script) => {
                    steps.push((Phase::Assumption, Argv::contract_script(script)))
                }
                Assumption::Env(name) if !environment.is_set(name) => {
                    let why = match environment.is_withheld(name) {
                        true => "withheld unless `pass_env` names it",
                        false => "not set",
                    };
                    return not_started(format!("it assumes the variable {name}, which is {why}"));
                }
                Assumption::Env(_) | Assumption::Prose(_) => {}
            }
        }
        steps.extend(definition.setup.iter().map(|command| (Phase::Setup, command.clone())));
        for (phase, command) in steps {
            match self.step(phase, &command)? {
                ending if ending.is_success() => {}
                ending @ Ending::Cancelled { .. } => return Ok(Some(ending)),
                ending => return not_started(format!("its {phase} {ending}")),
            }
        }
        Ok(None)
    }

    /// Runs all of the teardown, whatever came before, and ends every process that is left.
    pub fn finish(mut self, teardown: &[Argv]) -> Vec<Step> {
        for command in teardown {
            if let Err(error) = self.step(Phase::Teardown, command) {
                self.steps.push(recorder_error::step(command.clone(), &error));
            }
        }
        self.steps
    }
}
