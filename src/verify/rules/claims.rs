//! §6, Claims: what the worker says, compared with what the evidence shows.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::figures::{Agreement, Figures};
use crate::format::predicate::{Claim, WorkReport, WorkStatus};
use crate::format::text::{clip, few};
use crate::format::{Body, Change, TreePath};
use crate::policy::Allowance;
use crate::verify::ledger::entry::Entry;
use crate::verify::runs::context::Context;
use crate::verify::runs::result::Run;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{Code, ConcernKind, Problem, Requirement};

const CORRECT: &str = "correct the report, then attestry claim FILE and attestry seal";

pub fn judge(context: &Context<'_>, notes: &mut Notes) -> Option<Requirement> {
    let (mut standing, mut trusted) = (Vec::new(), Vec::new());
    for entry in context.about_candidate() {
        if let Body::Claim(claim) = entry.body {
            standing.push((entry, claim));
            trusted.extend(entry.is_trusted.then_some(entry));
        }
    }
    let required = context.policy.edits.as_ref().is_some_and(|edits| edits.claim);
    let reported = !trusted.is_empty();
    // The latest trusted claim stands. A later one that is not trusted can only add to its faults.
    trusted.retain(|entry| context.can_supersede(entry));
    let is_superseded = |entry: &Entry<'_>| {
        trusted.iter().rev().any(|later| later.moment().follows(entry.moment()))
    };
    standing.retain(|(entry, _)| !is_superseded(entry));

    let mut problems = Vec::new();
    if !standing.is_empty() {
        let (runs, figures) = (TestRuns::of(context), Figures::of(context));
        for (_, claim) in &standing {
            problems.extend(compare(claim, context, &runs, &figures, notes));
        }
    }
    if required && !reported {
        problems.push(Problem::new(
            Code::MissingClaim,
            "no trusted record holds the worker's report on this tree",
            "attestry claim FILE, then attestry seal",
        ));
    }
    let proves = "the worker's report matches the change, and no run contradicts it";
    let requirement = Requirement {
        evidence: standing.iter().map(|(entry, _)| entry.record.id).collect(),
        ..Requirement::new("claim", proves)
    };
    (reported || !problems.is_empty()).then(|| notes.settle(requirement, problems))
}

/// The verifier's own list of changes; failing that, the seal's.
fn changes<'a>(context: &Context<'a>) -> Option<&'a [Change]> {
    context.changes().or_else(|| context.history.base()?.changes.whole())
}

/// Raises the concern `unsupported-claim` (§8), for a statement that no run confirms or
/// contradicts.
fn unsupported(subject: &str, message: String, notes: &mut Notes) {
    notes.concern(ConcernKind::UnsupportedClaim, clip(subject, 120), message);
}

fn compare_tests(
    report: &WorkReport,
    context: &Context<'_>,
    runs: &TestRuns<'_>,
    notes: &mut Notes,
) -> Vec<Problem> {
    let mut problems = Vec::new();
    for test in &report.tests_run {
        let (command, shown) = (clip(&test.command, 120), runs.shown(&test.command));
        match (test.passed, shown.failure) {
            (true, Some(run)) => {
                let (id, reason) = (run.id().short(), run.reason());
                let message =
                    format!("the report says that `{command}` passed, but in run {id} {reason}");
                problems.push(Problem::new(Code::FalseClaim, message, CORRECT));
            }
            (true, None) if !shown.passed => {
                let message =
                    format!("the report says that `{command}` passed, and no record shows it");
                unsupported(&command, message, notes);
            }
            (false, _) if !has_failed(context, &test.command) => {
                let message =
                    format!("the report says that `{command}` failed, and no record shows it");
                unsupported(&command, message, notes);
            }
            _ => {}
        }
    }
    problems
}

/// Whether a trusted run of a command or check failed, on any tree.
fn has_failed(context: &Context<'_>, command: &str) -> bool {
    let words = split(command);
    context.runs.values().flatten().filter(|run| run.failed() && run.entry.is_trusted).any(|run| {
        run.check.name == command.trim() || split(&run.check.definition.argv().to_string()) == words
    })
}

fn compare_figures(claim: &Claim, figures: &Figures, notes: &mut Notes) -> Vec<Problem> {
    let stated = claim.report.figures.iter();
    let mut stated: Vec<_> =
        stated.map(|(name, value)| (name, *value, figures.compare(name, *value))).collect();
    for mention in claim.mentions.iter().flatten() {
        stated.extend(
            figures
                .compare_mention(mention)
                .map(|(name, agreement)| (name, mention.value, agreement)),
        );
    }
    if claim.mentions.is_none() && claim.report.summary.contains(|c: char| c.is_ascii_digit()) {
        let message =
            "the report's summary has numbers, and the recorder that signed it did not read them";
        unsupported("summary", message.into(), notes);
    }
    let mut problems = Vec::new();
    for (name, value, agreement) in stated {
        match agreement {
            Agreement::Supported => {}
            Agreement::Unsupported => {
                let message =
                    format!("the report gives {name} as {value}, and no record has that figure");
                unsupported(name, message, notes);
            }
            Agreement::Contradicted(recorded) => {
                let message =
                    format!("the report gives {name} as {value}, but {recorded} was recorded");
                problems.push(Problem::new(Code::FalseClaim, message, CORRECT));
            }
        }
    }
    problems
}

fn compare(
    claim: &Claim,
    context: &Context<'_>,
    runs: &TestRuns<'_>,
    figures: &Figures,
    notes: &mut Notes,
) -> Vec<Problem> {
    let (report, mut problems) = (&claim.report, Vec::new());
    match changes(context) {
        Some(changes) => problems.extend(compare_paths(report, changes, context.own_policy())),
        None => problems.push(Problem::new(
            Code::BaseNotPinned,
            "the paths in the worker's report cannot be compared, since there is no base",
            "attestry seal --base COMMIT, the commit that the work started from",
        )),
    }
    problems.extend(compare_tests(report, context, runs, notes));
    problems.extend(compare_figures(claim, figures, notes));
    if report.status != WorkStatus::Completed || report.requires_human {
        let state = if report.requires_human {
            "asks for a human".into()
        } else {
            format!("reports its work as {}", report.status)
        };
        let said =
            report.open_questions.first().or(Some(&report.summary)).filter(|text| !text.is_empty());
        let message = format!(
            "the worker {state}{}",
            said.map(|text| format!(": {}", clip(text, 200))).unwrap_or_default()
        );
        problems.push(Problem::new(
            Code::Escalated,
            message,
            "have a person read the report: attestry show",
        ));
    }
    problems
}

/// The report may leave out the files of `own_policy`, which are no edits.
fn compare_paths(
    report: &WorkReport,
    changes: &[Change],
    own_policy: &[TreePath],
) -> Option<Problem> {
    let real: BTreeMap<_, _> = changes.iter().map(|change| (&change.path, change.kind)).collect();
    let declared: BTreeSet<_> = report.files_changed.iter().map(|claimed| &claimed.path).collect();
    let undeclared = real
        .iter()
        .filter(|(path, _)| !declared.contains(*path) && !own_policy.contains(path))
        .map(|(path, kind)| (*path, format!("{path} was {kind}, and is not declared")));
    let wrong = report.files_changed.iter().filter_map(|claimed| {
        let truth = real.get(&claimed.path).map_or("not changed", |kind| kind.as_str());
        (truth != claimed.change.as_str()).then(|| {
            (
                &claimed.path,
                format!("{} is declared {}, but was {truth}", claimed.path, claimed.change),
            )
        })
    });
    let (paths, faults): (Vec<_>, Vec<_>) = undeclared.chain(wrong).unzip();
    (!faults.is_empty()).then(|| {
        Problem::new(
            Code::FalseClaim,
            format!("the report misstates the change: {}", few(faults)),
            CORRECT,
        )
        .about(paths)
    })
}

/// A command's words, however the worker quoted them.
fn split(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_else(|| line.split_whitespace().map(String::from).collect())
}

/// What the runs on the candidate show of one command or check.
#[derive(Clone, Copy, Default)]
struct Shown<'a> {
    /// A failure that the policy does not forgive.
    failure: Option<&'a Run<'a>>,
    passed: bool,
}

/// A worker names a test by its command, or by the check's name.
#[derive(Default)]
struct TestRuns<'a> {
    by_name: HashMap<&'a str, Shown<'a>>,
    by_command: HashMap<Vec<String>, Shown<'a>>,
}

impl<'a> TestRuns<'a> {
    fn of(context: &'a Context<'a>) -> Self {
        let runs = context.candidate_runs();
        let passes = runs.iter().filter(|run| run.passed() && context.supports(run));
        let forgiven: HashSet<&str> = passes
            .filter_map(|run| context.policy.check(&run.check.name))
            .filter(|spec| spec.allows(Allowance::Flaky))
            .map(|spec| spec.name.as_str())
            .collect();
        let mut all = Self::default();
        for run in runs {
            let name = run.check.name.as_str();
            let command = split(&run.check.definition.argv().to_string());
            let failure = Some(run).filter(|run| run.failed() && !forgiven.contains(name));
            let was_seen = run.entry.is_sure() && !run.check.imported;
            let passed = run.passed() && (was_seen || context.supports(run));
            // A name that the policy defines means that definition, and no other command.
            let is_meant = run.defined || context.policy.check(name).is_none();
            let family = context.policy.check(name).map(|spec| spec.family.as_str());
            let this = Shown { failure, passed };
            for name in family.into_iter().chain([name]).filter(|_| is_meant) {
                let shown = all.by_name.entry(name).or_default();
                *shown = shown.and(this);
            }
            let shown = all.by_command.entry(command).or_default();
            *shown = shown.and(this);
        }
        all
    }

    fn shown(&self, command: &str) -> Shown<'a> {
        let found = [self.by_name.get(command.trim()), self.by_command.get(&split(command))];
        found.into_iter().flatten().copied().fold(Shown::default(), Shown::and)
    }
}

impl Shown<'_> {
    fn and(self, other: Self) -> Self {
        Self { failure: self.failure.or(other.failure), passed: self.passed || other.passed }
    }
}
