//! Advice in a few words: what the worker can put right, and what only others can supply.

use crate::check::attempt::Attempt;
use crate::error::Result;
use crate::format::colour;
use crate::format::predicate::{Check, Stream};
use crate::format::text::{clip, count, few, shell_word};
use crate::load::Fault;
use crate::run::header::host;
use crate::run::runner;
use crate::verify::{Code, Detail, Examiner, Problem, Progress};
use crate::write::writer::Writer;

/// The most problems, and the most concerns, that are kept for a tree.
const MOST: usize = 20;
/// How many of the last lines of each stream are quoted.
const LINES: usize = 6;

fn last_lines(stream: &Stream) -> Vec<String> {
    let text = String::from_utf8_lossy(&[&stream.head.0[..], &stream.tail.0].concat()).into_owned();
    let text = colour::strip(&text);
    let lines: Vec<_> = text.lines().filter(|line| !line.trim().is_empty()).collect();
    lines[lines.len().saturating_sub(LINES)..].iter().map(|line| clip(line, 160)).collect()
}

/// A red run is not repeated on the same tree, so its output is quoted from the store.
pub fn faults(writer: &Writer, progress: &Progress) -> Result<Vec<Fault>> {
    if progress.problems.is_empty() {
        return Ok(Vec::new());
    }
    let root = writer.place.workspace()?.root();
    let examiner =
        Examiner { detail: Detail { output: true, statements: false }, ..writer.examiner() };
    // There is no store yet if nothing had to run.
    let evidence = writer.place.examine(examiner).unwrap_or_default();
    let store = writer.recorder.bundle.path();
    let is_at_root = std::env::current_dir().is_ok_and(|here| here == root);
    let store = store.strip_prefix(root).ok().filter(|_| is_at_root).unwrap_or(store);
    let fault = |problem: &Problem| {
        let mut requirements = progress.requirements.iter();
        let requirement = requirements.find(|one| Some(&one.id) == problem.requirement.as_ref());
        let is_red = matches!(problem.code, Code::CheckFailed | Code::InfrastructureFailure);
        let id = requirement.and_then(|one| one.evidence.last()).filter(|_| is_red);
        let run = id.and_then(|id| evidence.get(id)?.check());
        let output = |run: &Check| [last_lines(&run.stdout), last_lines(&run.stderr)].concat();
        let store = shell_word(&store.to_string_lossy());
        Fault {
            code: problem.code.to_string(),
            message: problem.clipped(400),
            fix: problem.fix.clone(),
            failure_means: requirement.map(|one| one.failure_means.clone()).unwrap_or_default(),
            output: run.map(output).unwrap_or_default(),
            show: id.map(|id| format!("attestry show {} --bundle {store}", id.short())),
        }
    };
    Ok(progress.problems.iter().take(MOST).map(fault).collect())
}

pub fn concerns(progress: &Progress) -> Vec<String> {
    let concerns = progress.concerns.iter().take(MOST);
    concerns
        .map(|one| clip(&format!("{} {}: {}", one.kind, one.subject, one.message), 400))
        .collect()
}

/// What the gate will ask for, and the worker cannot supply here.
pub fn not_counted(attempt: &Attempt<'_>, progress: &Progress) -> Result<Vec<String>> {
    let (Writer { place, policy, .. }, survey) = (attempt.writer, &attempt.survey);
    let plan = attempt.options.plan(place, policy, survey)?;
    let (mut left, host) = (Vec::new(), host());
    for check in plan.checks.iter().chain(&plan.elsewhere).filter(|check| check.authoritative) {
        let is_left_out = plan.elsewhere.iter().any(|other| other.name == check.name);
        let others = few(check.platforms.iter().filter(|platform| !platform.includes(&host)));
        if is_left_out && check.runs_on(&host) {
            left.push(format!("check `{}`, which needs products of another platform", check.name));
        } else if !others.is_empty() {
            left.push(format!("check `{}` on {others}", check.name));
        }
    }
    if policy.review.approvals > 0 {
        left.push(format!("{} of this tree", count(policy.review.approvals, "approval")));
    } else if !progress.concerns.is_empty() {
        left.push(format!("an approval that clears {}", count(progress.concerns.len(), "concern")));
    }
    if policy.edits.as_ref().is_some_and(|edits| edits.claim) {
        left.push("a signed claim: the worker's report on this tree".into());
    }
    left.extend(policy.attestations.iter().map(|rule| format!("the attestation `{}`", rule.name)));
    // A person's own ignored files may be precious, and the gate may run in a fresh checkout.
    if let Some(allowed) = policy.allow_ignored() {
        let ignored = runner::ignored(place.workspace()?, &survey.snapshot, policy)?;
        let stray = few(ignored.iter().filter(|path| !allowed.matches(path)));
        if !stray.is_empty() {
            left.push(format!("a checkout without these git-ignored paths: {stray}"));
        }
    }
    Ok(left)
}
