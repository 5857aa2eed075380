//! Running one check's own command, and judging what it printed and wrote.

use std::collections::HashSet;

use super::blank::blank_check;
use super::outputs::Outputs;
use super::setup::Steps;
use super::{expectations, recorder_error, spool};
use crate::error::{Error, Result};
use crate::format::predicate::{Argv, Check, Ending, Reads};
use crate::format::text::few;
use crate::format::{Manifest, Subject};
use crate::policy::{CheckSpec, Expectation};
use crate::process::{Echo, Environment, Launch};

/// The status with which a shell says that there is no such program.
const NOT_FOUND: i32 = 127;

/// A check that is ready to run.
pub struct Command<'a> {
    pub spec: &'a CheckSpec,
    pub task: &'a str,
    pub outputs: &'a Outputs<'a>,
    /// The files that it is given.
    pub tree: &'a Manifest,
    pub environment: &'a Environment,
    pub echo: Echo,
    pub trace_reads: bool,
    /// Is told how the command ended, before anything is judged.
    pub on_end: &'a dyn Fn(&Ending),
}

impl Command<'_> {
    /// Returns its record so far, and its products.
    pub fn run(&self, stage: &mut Steps<'_>) -> Result<(Check, Vec<Subject>)> {
        let Self { spec, outputs, tree, .. } = *self;
        let (argv, dir) = (spec.definition.argv(), stage.dir.clone());
        let trace = (self.trace_reads || !spec.must_read.is_empty()).then_some(stage.root);
        let launch = Launch {
            echo: self.echo,
            spool: expectations::needs_output(spec),
            trace,
            on_end: Some(self.on_end),
            ..stage.launch(&argv, &dir)
        };
        let outcome = stage.session.run(&launch)?;
        let mut check = Check {
            executable: outcome.executable,
            started: outcome.started,
            finished: outcome.finished,
            stdout: outcome.stdout,
            stderr: outcome.stderr,
            reads: outcome.reads.map(|reads| match reads {
                Ok(paths) => Reads::Traced(
                    paths
                        .into_iter()
                        .filter(|path| tree.get(path).is_some())
                        .collect::<Vec<_>>()
                        .into(),
                ),
                Err(reason) => Reads::Unavailable(reason),
            }),
            ..blank_check(self.task, &spec.name, spec.definition.clone(), outcome.ending)?
        };
        let unjudged = |check, error| {
            recorder_error::unjudged(check, spec, outputs, error).map(|check| (check, Vec::new()))
        };
        let spooled: Result<Vec<_>> = (outcome.spool.transpose())
            .and_then(|files| files.iter().flatten().map(spool::map).collect());
        let spooled = match spooled {
            Ok(spooled) => spooled,
            Err(error) => return unjudged(check, error),
        };
        let output = [0, 1].map(|stream| spooled.get(stream).map_or(&[][..], |bytes| bytes));
        if !check.ending.is_its_own() {
            check.tests = outputs.failures(output);
            return Ok((check, Vec::new()));
        }

        let (products, skip_reasons) = outputs.collect(&mut check, tree, output);
        if self.lacked_a_program(&check) {
            let reason = "a program that it calls was not found (it exited 127, and reported no test); install the project's dependencies";
            check.ending = Ending::NotStarted { code: NOT_FOUND, reason: reason.into() };
            (check.tests, check.faults) = (None, Vec::new());
            return Ok((check, products));
        }
        self.note_withheld(&mut check, &skip_reasons);
        let output = &match expectations::Output::new(output) {
            Ok(output) => output,
            Err(error) => return unjudged(check, error),
        };
        check.figures = expectations::figures(spec, output, &mut check.faults);
        let (mut stopped, mut failed, mut unrun) = (None, false, None);
        check.expectations = expectations::expectations(spec, &check.ending, output, |script| {
            let argv = Argv::shell(script);
            let outcome = stage.session.run(&stage.launch(&argv, &dir));
            let ending = outcome.map_err(|error| unrun = Some(error)).ok()?.ending;
            if matches!(ending, Ending::Cancelled { .. } | Ending::TimedOut) {
                stopped.get_or_insert_with(|| ending.clone());
            } else {
                failed |= !ending.is_success();
            }
            Some(ending)
        });
        // Being interrupted or timed out is no failure of the check, unless it had failed already.
        let others_held = spec
            .expectations
            .iter()
            .zip(&check.expectations)
            .all(|(e, judged)| judged.held || matches!(e, Expectation::Shell(_)));
        if let Some(error) = unrun.filter(|_| others_held && !failed) {
            return unjudged(check, error);
        }
        if let Some(ending) = stopped.filter(|_| others_held && !failed) {
            (check.ending, check.expectations) = (ending, Vec::new());
        }
        Ok((check, products))
    }

    /// Whether a script stopped before its first test, for want of a program. That says as little
    /// about the tree as a direct command that is not found.
    fn lacked_a_program(&self, check: &Check) -> bool {
        // A missing file that is named by its path may be one that the tree failed to build.
        let is_complaint = |line: &str| {
            let said =
                line.strip_suffix(": not found").or(line.strip_suffix(": command not found"));
            said.and_then(|said| said.rsplit(": ").next()).is_some_and(|name| !name.contains('/'))
        };
        let mut ends = [&check.stderr.head, &check.stderr.tail].into_iter();
        check.ending == Ending::Exited { code: NOT_FOUND }
            && ends.any(|end| String::from_utf8_lossy(&end.0).lines().any(is_complaint))
            && recorder_error::is_bad_status(self.spec, &check.ending)
            && self.outputs.hold_no_test(check)
    }

    /// A test that was skipped for want of a variable which we withheld might have failed. `words` are
    /// those of the reasons for all skips.
    fn note_withheld(&self, check: &mut Check, words: &HashSet<String>) {
        let is_unlisted = |name: &&String| !self.spec.definition.withhold.contains(name);
        let mut names = Vec::from_iter(
            words.iter().filter(|word| self.environment.is_withheld(word)).filter(is_unlisted),
        );
        names.sort();
        if let Some(first) = names.first() {
            let cause = format!(
                r#"a test was skipped for want of {}, which attestry withheld. To run that test, add  pass_env = ["{first}"]  to the check; to let it be skipped, add  withhold = ["{first}"]"#,
                few(&names)
            );
            recorder_error::note(check, "withhold", &Error::new(cause));
        }
    }
}
