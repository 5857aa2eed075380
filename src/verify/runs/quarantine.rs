//! §5, "Quarantine": when a run whose only failing tests have waivers is accepted.

use std::collections::BTreeSet;

use super::counterparts::Cases;
use super::pairing::is_load_failure;
use super::result::{Run, exit_failure};
use super::status::Runs;
use crate::format::predicate::{Definition, PACKAGE_MANAGERS, TestCounts, TestOutput, Tests};
use crate::format::text::few;
use crate::verify::verdict::RunResult;

/// The tests that failed, or passed only on a retry.
fn red(tests: &Tests) -> impl Iterator<Item = &str> {
    tests.failed.iter().chain(&tests.flaky)
}

/// Whether a check runs a script, whose later steps a failed test would cut off unseen. A package
/// manager gives its options to a script's last command, so with options that one is the runner.
fn is_script(definition: &Definition) -> bool {
    const RUN_SCRIPTS: [&str; 10] =
        ["sh", "bash", "dash", "zsh", "make", "just", "task", "rake", "tox", "nox"];
    let words: Vec<_> = definition.command.0.iter().map(|word| word.lossy()).collect();
    let is_launcher = |(at, word): (usize, &str)| {
        let name = word.rsplit('/').next().unwrap_or_default();
        let rest = || words[at + 1..].iter();
        let passes_on = || rest().any(|it| it.starts_with("--") || it == "exec");
        RUN_SCRIPTS.contains(&name)
            || (at == 0 && name.ends_with(".sh"))
            || (PACKAGE_MANAGERS.contains(&name) && !passes_on())
    };
    // The program may come after a wrapper, as in `uv run tox`.
    definition.shell.is_some()
        || words.iter().map(|word| &**word).take(3).enumerate().any(is_launcher)
}

impl<'a> Runs<'a> {
    /// Whether a waiver accepts this test's failure in this check.
    pub fn is_quarantined(&self, test: &str) -> bool {
        !is_script(&self.spec.definition)
            && !is_load_failure(test)
            && self.context.policy.quarantine(test, self.context.now).is_some()
    }

    /// Whether the policy has a waiver of this test, and that has ended.
    pub fn has_left_quarantine(&self, test: &str) -> bool {
        self.context.policy.waiver_of_test(test).is_some_and(|it| it.has_ended(self.context.now))
    }

    /// The quarantined tests that went wrong in `runs`.
    pub fn quarantined_in(&self, runs: &[&Run<'a>]) -> BTreeSet<&'a str> {
        let all = runs.iter().filter_map(|run| run.tests()).flat_map(red);
        all.filter(|test| self.is_quarantined(test)).collect()
    }

    /// Whether a test that is not quarantined passed only on a retry.
    pub fn has_flaky_tests(&self, run: &Run<'_>) -> bool {
        run.tests().is_some_and(|tests| {
            tests.counts.flaky > tests.flaky.len() as u64
                || !tests.flaky.iter().all(|test| self.is_quarantined(test))
        })
    }

    /// Whether a run failed, and in nothing but quarantined tests.
    pub fn is_forgiven(&self, run: &Run<'_>) -> bool {
        let has_no_other = |tests: &Tests| {
            !tests.failed.is_empty()
                && tests.counts.failed == tests.failed.len() as u64
                && tests.failed.iter().all(|test| self.is_quarantined(test))
        };
        run.failed()
            && run.tests().is_some_and(has_no_other)
            && !self.has_flaky_tests(run)
            && self.other_cause(run).is_none()
    }

    /// The reliable runs that failed in nothing but quarantined tests, and ran all the others.
    pub fn counting_in_quarantine(&self) -> Vec<&'a Run<'a>> {
        let mut runs = self.counting(RunResult::Failed);
        runs.retain(|run| self.is_forgiven(run) && self.cut_short(run).is_none());
        runs
    }

    /// Why a run's quarantined failures cannot be accepted, whatever its other tests did.
    pub fn bar_to_quarantine(&self, run: &Run<'_>) -> Option<String> {
        self.other_cause(run).or_else(|| self.cut_short(run))
    }

    /// What shows that more went wrong in a run than its failed tests.
    fn other_cause(&self, run: &Run<'_>) -> Option<String> {
        let tests = run.tests()?;
        let is_shared = |test: &&str| {
            self.is_quarantined(test) && tests.namesakes.get(*test).is_some_and(|it| it.failed > 1)
        };
        if run.beyond_tests {
            Some("the run failed in another way too".into())
        } else if !self.exited_for_tests(run, tests) {
            Some(format!(
                "it {}, which is not how a runner reports a failed test",
                run.check.ending
            ))
        } else {
            let shared = tests.failed.iter().find(is_shared)?;
            Some(format!("several cases named {shared} failed"))
        }
    }

    /// Whether the exit status says only that tests failed. Others mean a crash or an interruption.
    fn exited_for_tests(&self, run: &Run<'_>, tests: &Tests) -> bool {
        let definition = &self.spec.definition;
        let runs = |program: &str| {
            let mut words = definition.command.0.iter();
            words.any(|word| word.lossy().rsplit('/').next() == Some(program))
        };
        let is_usual = match run.check.ending.status() {
            1 => true,
            8 if runs("ctest") => true,
            100 if runs("nextest") => true,
            101 if definition.test_output == Some(TestOutput::Cargo) => true,
            failures => runs("mocha") && u64::try_from(failures) == Ok(tests.counts.failed),
        };
        is_usual || exit_failure(run.check, Some(self.spec)).is_none()
    }

    /// What shows that a run may have stopped at a failure, and left other tests out.
    fn cut_short(&self, run: &Run<'_>) -> Option<String> {
        let tests = run.tests()?;
        if let Some(caveat) = &tests.caveat {
            return Some(caveat.clone());
        }
        // A run with the same failures went no further, so a test that only it has was removed (§8).
        let others = self.base.iter().chain(&self.here).filter_map(|other| other.tests());
        let others = others.filter(|other| !tests.failed.iter().all(|test| other.failed.has(test)));
        let executed = Cases::of(tests, TestCounts::executed);
        let lost: BTreeSet<_> =
            others.flat_map(|other| executed.lack(other)).map(|(name, _)| name).collect();
        (!lost.is_empty())
            .then(|| format!("it may have stopped early, since it did not run {}", few(lost)))
    }

    /// Why a waiver of a test that went wrong here does not help, as the end of a sentence.
    pub fn why_not_quarantined(&self) -> Option<String> {
        self.here.iter().rev().find_map(|run| {
            red(run.tests()?).find_map(|test| {
                let waiver = self.context.policy.waiver_of_test(test)?;
                let why = if waiver.has_ended(self.context.now) {
                    format!("it ended at {}", waiver.until)
                } else if is_script(&self.spec.definition) {
                    "a script may have more steps, and its exit status another cause, so make the test runner itself the check's `command`".into()
                } else if is_load_failure(test) {
                    "that is a module which did not load, so none of its tests ran".into()
                } else {
                    run.failed().then(|| self.bar_to_quarantine(run))??
                };
                Some(format!("; the waiver of {test} ({}) does not apply: {why}", waiver.place))
            })
        })
    }
}
