//! The tones and short phrases that every report shares.

use std::collections::BTreeSet;

use crate::format::predicate::{Confinement, Harness, TestCounts};
use crate::format::text::few;
use crate::verify::{Lineage, NO_SANDBOX, Requirement};

#[derive(Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Wary,
    Plain,
    Faint,
}

/// `9 passed, 1 failed`.
pub fn test_counts(tests: &TestCounts) -> String {
    let others = [(tests.failed, "failed"), (tests.skipped, "skipped"), (tests.flaky, "flaky")];
    let others: String = others
        .iter()
        .filter(|(number, _)| *number > 0)
        .map(|(number, what)| format!(", {number} {what}"))
        .collect();
    format!("{} passed{others}", tests.passed)
}

/// `sandbox: landlock, minimal-env`.
pub fn confinement(sandbox: Option<&str>, in_force: &[Confinement]) -> String {
    let level =
        sandbox.filter(|level| *level != NO_SANDBOX).map(|level| format!("sandbox: {level}"));
    let all: Vec<_> =
        level.into_iter().chain(in_force.iter().map(Confinement::to_string)).collect();
    if all.is_empty() { "unconfined".into() } else { all.join(", ") }
}

/// Where a run was made, if it was made only for comparison.
pub fn compared_on(baseline: bool, harness: Option<Harness>) -> Option<&'static str> {
    match harness {
        Some(Harness::Old) => Some("on the new code with the old harness"),
        Some(Harness::New) => Some("on the old code with the new harness"),
        None => baseline.then_some("on the base"),
    }
}

/// What built, tested and attested an artifact. A step that nothing took is said too.
pub fn lineage(artifact: &Lineage) -> String {
    let steps = [
        ("built", &artifact.built),
        ("tested", &artifact.tested),
        ("attested", &artifact.attested),
    ];
    let steps = steps.map(|(step, witnesses)| {
        let names: BTreeSet<_> = witnesses.iter().map(|witness| &witness.requirement).collect();
        format!("{step} by {}", if names.is_empty() { "nothing".into() } else { few(names) })
    });
    steps.join("; ")
}

/// What is known about a requirement's runs: tests, figures, confinement.
pub fn facts(requirement: &Requirement) -> Vec<String> {
    let figures = requirement
        .figures
        .iter()
        .filter(|(_, values)| !values.is_empty())
        .map(|(name, values)| format!("{name} {}", few(values)));
    let reused = (!requirement.reused_for.is_empty()).then(|| {
        format!("rests on a run from another tree, with the same {}", few(&requirement.reused_for))
    });
    let approvers = (!requirement.approvers.is_empty())
        .then(|| format!("approved by {}", few(&requirement.approvers)));
    let advisory = (!requirement.authoritative).then(|| "not authoritative".into());
    requirement
        .tests
        .iter()
        .map(test_counts)
        .chain(figures)
        .chain(requirement.confinement.as_deref().map(|all| confinement(requirement.sandbox, all)))
        .chain(approvers)
        .chain(reused)
        .chain(advisory)
        .collect()
}
