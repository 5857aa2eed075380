//! Failures of the recorder's own work, once a command has run.
//!
//! Each is recorded as a further teardown step that did not start. So the run never passes, and is
//! `infrastructure` only if it shows no failure of its own (`spec/verification.md`, §4).

use super::outputs::Outputs;

use crate::error::{Error, Result};
use crate::format::predicate::{Argv, Check, Ending, Phase, Step, Stream};
use crate::policy::{CheckSpec, Expectation};

/// The step for a teardown command that attestry could not run or record.
pub fn step(command: Argv, error: &Error) -> Step {
    Step {
        phase: Phase::Teardown,
        command,
        ending: Ending::NotStarted { code: 126, reason: error.message().into() },
        stdout: Stream::default(),
        stderr: Stream::default(),
    }
}

/// Notes that this `work` of attestry's failed.
pub fn note(check: &mut Check, work: &str, error: &Error) {
    check.steps.push(step(Argv::new(["attestry", work]), error));
}

/// Whether the way in which a command ended is a failure, whatever it printed.
pub fn is_bad_status(spec: &CheckSpec, ending: &Ending) -> bool {
    match ending {
        Ending::Exited { code } => (spec.expectations.iter())
            .any(|e| matches!(e, Expectation::Exit(codes) if !codes.contains(code))),
        Ending::Signalled { .. } => true,
        _ => false,
    }
}

/// For a run that `error` keeps from being judged in full. It is recorded if it is known to have
/// failed all the same, or else a command could hide its failure by filling the disk.
pub fn unjudged(
    mut check: Check,
    spec: &CheckSpec,
    outputs: &Outputs<'_>,
    error: Error,
) -> Result<Check> {
    if check.tests.is_none() {
        check.tests = outputs.failures([&[], &[]]);
    }
    let bad_test = check.tests.iter().any(|tests| !tests.failed.is_empty());
    if !is_bad_status(spec, &check.ending) && !bad_test && check.faults.is_empty() {
        return Err(error);
    }
    note(&mut check, "judge", &error);
    Ok(check)
}
