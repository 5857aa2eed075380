//! One run's result, for someone about to restate it under a new signature. It is no verdict.

use super::progress::Progress;
use crate::error::{Error, Result};
use crate::format::Time;
use crate::policy::{Allowance, CheckSpec, Policy};
use crate::verify::ledger::entry::Excusal;
use crate::verify::ledger::history::History;
use crate::verify::ledger::record::{Evidence, Record};
use crate::verify::runs::context::{Candidate, Context};
use crate::verify::runs::result::{Run, Writes};
use crate::verify::verdict::{Outcome, Status};

pub enum TestResult {
    Passed,
    /// It passed, but not every time, and the policy allows that.
    Flaky,
    /// Anything short of a pass, and why.
    Failed(String),
}

/// Whether a signer whom the policy allows for that check signed this run.
pub fn vouches_for(policy: &Policy, record: &Record) -> bool {
    match record.check().and_then(|check| policy.check(&check.name)) {
        Some(spec) => record.is_signed_by(&spec.signers),
        None => record.is_trusted(policy),
    }
}

/// Judges a run beside the others on its tree, so that a retry cannot be passed off as clean. A
/// run that counts neither way is an error.
pub fn test_result(
    evidence: &Evidence,
    policy: &Policy,
    record: &Record,
    now: Time,
) -> Result<TestResult> {
    let history = History::everything(evidence, policy, policy.repository.as_ref(), now);
    let tree = record.attestry().map(|(tree, _)| tree.digest);
    let context = Context::new(policy, &history, now, Candidate { tree, ..Candidate::default() });
    let runs = record.check().map_or(&[][..], |check| context.runs_of(&check.name));
    let run = runs.iter().find(|run| run.id() == record.id).ok_or_else(|| {
        Error::new("it is not a run of a check in this repository")
            .with_fix("`attestry log` lists the ids of runs")
    })?;
    let spec = policy.check(&run.check.name);
    require_countable(run, spec)?;
    if !run.passed() {
        return Ok(TestResult::Failed(run.reason()));
    }
    if run.writes != Writes::None {
        return Ok(TestResult::Failed("it changed the tree".into()));
    }
    if let Some(reason) = context.candidate.unsupplied(run) {
        return Err(Error::new(reason).with_fix("run the check again, and export that run"));
    }
    let Some(spec) = spec else {
        let contradicts = |other: &Run<'_>| {
            (other.failed() || other.has_flaky_tests())
                && !other.is_excused()
                && other.tree() == run.tree()
                && other.check.definition == run.check.definition
        };
        let flaky = || TestResult::Failed("it both passed and failed on this tree".into());
        return Ok(if runs.iter().any(contradicts) { flaky() } else { TestResult::Passed });
    };
    let progress = Progress::of(&[spec], &run.check.host, &context);
    let unmet = progress.requirements.iter().filter(|requirement| {
        !requirement.met
            && !matches!(requirement.status, Status::Unverified | Status::Infrastructure)
    });
    let rejections = progress.problems.iter().filter(|p| p.code.outcome() == Outcome::Rejected);
    let mut objections = unmet
        .map(|requirement| requirement.detail.clone().unwrap_or_default())
        .chain(rejections.map(|problem| problem.message.clone()));
    let flaky = run.has_flaky_tests()
        || progress.requirements.iter().any(|requirement| requirement.status == Status::Flaky);
    Ok(match objections.next() {
        Some(reason) => TestResult::Failed(reason),
        None if !flaky => TestResult::Passed,
        None if spec.allows(Allowance::Flaky) && run.entry.excusal == Excusal::None => {
            TestResult::Flaky
        }
        None => TestResult::Failed("some tests passed only on a retry".into()),
    })
}

fn require_countable(run: &Run<'_>, spec: Option<&CheckSpec>) -> Result<()> {
    let cause = if spec.is_some() && !run.defined {
        "it did not run under the policy's definition of that check"
    } else if spec.is_some_and(|spec| !spec.runs_on(&run.check.host)) {
        "it ran on none of the check's platforms"
    } else if run.check.imported && !spec.is_some_and(|spec| spec.allows(Allowance::Imported)) {
        r#"it was imported, and the check has no  allow = ["imported"]"#
    } else if run.passed() && !run.has_flaky_tests() && run.entry.excusal != Excusal::None {
        "an excusal names it, so it never counts as a pass"
    } else if run.check.harness.is_some() {
        "it ran on a mix of the base and the candidate"
    } else if run.passed() && run.writes == Writes::Allowed {
        "it rewrote files, so it counts neither way"
    } else {
        return Ok(());
    };
    Err(Error::new(cause).with_fix("run the check again, and export that run"))
}
