//! One run's result, for someone about to restate it under a new signature. It is no verdict.

use crate::error::{Error, Result};
use crate::format::Time;
use crate::policy::{Allowance, Policy};
use crate::verify::ledger::entry::Excusal;
use crate::verify::ledger::history::History;
use crate::verify::ledger::record::{Evidence, Record};
use crate::verify::rules::{checks, findings};
use crate::verify::runs::context::{Candidate, Context};
use crate::verify::runs::flaw::Flaw;
use crate::verify::runs::result::{Run, Writes};
use crate::verify::verdict::builder::Notes;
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
    // The caller has checked the signer, and a statement about the past does not grow stale.
    let bars_export = |flaw: &Flaw| match flaw {
        Flaw::OtherDefinition(_) => spec.is_some(),
        Flaw::OtherPlatform | Flaw::Imported | Flaw::MixedTree => true,
        Flaw::Excused => run.passed() && !run.has_flaky_tests(),
        Flaw::Rewrote => run.passed() && run.writes == Writes::Allowed,
        _ => flaw.is_about_needs() && run.passed() && run.writes == Writes::None,
    };
    if let Some(flaw) = context.flaws(&context.candidate, run).into_iter().find(bars_export) {
        return Err(
            Error::new(flaw.to_string()).with_fix("run the check again, and export that run")
        );
    }
    if !run.passed() {
        return Ok(TestResult::Failed(run.reason()));
    }
    if run.writes != Writes::None {
        return Ok(TestResult::Failed("it changed the tree".into()));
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
    let (mut judged, mut notes) = (checks::judge(&context, spec), Notes::default());
    judged.retain(|it| it.runs.is_on_platform(run));
    judged.iter().for_each(|check| check.report(&mut notes));
    findings::judge(&context, [spec].into_iter(), false, &mut notes);
    let requirements = || judged.iter().map(|check| &check.requirement);
    let unmet = requirements().filter(|requirement| {
        !requirement.met
            && !matches!(requirement.status, Status::Unverified | Status::Infrastructure)
    });
    let rejections = notes.problems.iter().filter(|p| p.code.outcome() == Outcome::Rejected);
    let mut objections = unmet
        .map(|requirement| requirement.detail.clone().unwrap_or_default())
        .chain(rejections.map(|problem| problem.message.clone()));
    let flaky = run.has_flaky_tests()
        || requirements().any(|requirement| requirement.status == Status::Flaky);
    Ok(match objections.next() {
        Some(reason) => TestResult::Failed(reason),
        None if !flaky => TestResult::Passed,
        None if spec.allows(Allowance::Flaky) && run.entry.excusal == Excusal::None => {
            TestResult::Flaky
        }
        None => TestResult::Failed("some tests passed only on a retry".into()),
    })
}
