//! Checks as requirements: which of them decide (§3), and what the verdict says of each (§5).

use std::collections::{BTreeSet, HashSet};

use super::{harness, red_to_green};
use crate::format::predicate::{Assumption, Confinement, Disposition, Reads};
use crate::format::text::{clip, few, shell_word};
use crate::format::{ChangeKind, Subject};
use crate::policy::{Allowance, CheckSpec};
use crate::verify::ledger::resolutions::how_to_resolve;
use crate::verify::request::Artifact;
use crate::verify::runs::context::Context;
use crate::verify::runs::flaw::Flaw;
use crate::verify::runs::result::Run;
use crate::verify::runs::status::Runs;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{
    Code, ConcernKind, NO_SANDBOX, Outcome, Problem, Requirement, RunResult, Status, Warning,
    WarningKind,
};

/// One requirement of a check, with what its status rests on.
pub struct Judged<'a> {
    pub runs: Runs<'a>,
    pub requirement: Requirement,
    /// The runs that count for the candidate.
    pub counting: Vec<&'a Run<'a>>,
    /// The runs whose git-ignored paths are held against the candidate.
    pub doubtful: Vec<&'a Run<'a>>,
    problems: Vec<Problem>,
    warnings: Vec<Warning>,
}

impl<'a> Judged<'a> {
    /// The products that this requirement vouches for.
    pub fn products(&self) -> impl Iterator<Item = &'a Subject> {
        let passing =
            self.counting.iter().filter(|run| self.requirement.authoritative && run.passed());
        passing.flat_map(|run| run.entry.record.products())
    }

    pub fn report(&self, notes: &mut Notes) {
        if self.requirement.authoritative {
            notes.file(&self.requirement, self.problems.clone());
        }
        if self.requirement.authoritative && self.requirement.met {
            self.runs.note_waivers(&self.runs.here, notes);
        }
        self.runs.concerns(notes);
        let id = &self.requirement.id;
        notes.warnings.extend(self.warnings.iter().map(|warning| warning.clone().about(id)));
    }
}

/// The required checks; and any other whose runs speak against the candidate, or made an artifact.
/// One that ran and is met, or that is not authoritative, is shown beside them.
pub fn deciding<'a, 'b>(
    all: &'b [Judged<'a>],
    required: &[&CheckSpec],
    artifacts: &[Artifact],
    notes: &mut Notes,
) -> Vec<&'b Judged<'a>> {
    let required: HashSet<&str> = required.iter().map(|spec| spec.name.as_str()).collect();
    let artifacts: HashSet<_> = artifacts.iter().map(|artifact| Some(artifact.digest)).collect();
    let mut deciding = Vec::new();
    for judged in all {
        let (spec, requirement) = (judged.runs.spec, &judged.requirement);
        let is_required = spec.authoritative && required.contains(spec.name.as_str());
        let is_adverse = Outcome::worst(&judged.problems) == Some(Outcome::Rejected);
        let made = judged.products().any(|product| artifacts.contains(&product.sha256()));
        let is_shown = !requirement.evidence.is_empty() && (requirement.met || !spec.authoritative);
        if is_required || is_adverse || made || is_shown {
            judged.report(notes);
            deciding.push(judged);
        } else {
            judged.runs.concerns(notes);
        }
    }
    deciding
}

/// One judgement for each of the check's platforms.
pub fn judge<'a>(context: &'a Context<'a>, spec: &'a CheckSpec) -> Vec<Judged<'a>> {
    spec.each_platform().map(|platform| Runs::new(context, spec, platform).judge()).collect()
}

impl<'a> Runs<'a> {
    fn judge(self) -> Judged<'a> {
        let mut counting = self.counting(RunResult::Passed);
        let (mut status, mut detail, refusal) = self.rule(&counting);
        let label = self.platform.map_or_else(
            || self.spec.name.clone(),
            |platform| format!("{}@{platform}", self.spec.name),
        );
        let message = format!("check `{label}`: {}", detail.as_deref().unwrap_or_default());
        let written = self.forbidden_writes().unwrap_or_default();
        let mut problems = Vec::from_iter(refusal.map(|(code, fix)| {
            Problem::new(code, message, self.how_to_supply(code).unwrap_or(fix)).about(written)
        }));
        if status == Status::PreExisting && problems.is_empty() {
            counting = self.counting(RunResult::Failed);
        } else if status == Status::Quarantined && counting.is_empty() {
            counting = self.counting_in_quarantine();
        }
        let lack = harness::lacks(&self, &label);
        if let Some(unpinned) = lack.as_ref().filter(|lack| lack.code == Code::BaseNotPinned) {
            // A check that wants a diff cannot have run without a base.
            problems
                .retain(|problem| !self.spec.definition.diff || problem.code != Code::MissingCheck);
            problems.extend((!problems.is_empty()).then(|| unpinned.clone()));
        }
        if let Some(problem) =
            lack.or_else(|| self.unread(&label, &counting)).filter(|_| problems.is_empty())
        {
            (status, detail) = (Status::Unverified, Some(problem.message.clone()));
            problems.push(problem);
        }
        let mut requirement = self.describe(&label, status, problems.is_empty(), detail);
        let is_reused = |run: &&Run<'_>| !self.context.is_candidate(run.tree());
        let rests_on = if counting.is_empty() { &self.here } else { &counting };
        if !rests_on.is_empty() && rests_on.iter().all(is_reused) {
            requirement.reused_for.clone_from(&self.spec.definition.inputs);
        }
        let (doubtful, warnings) = (self.doubtful(&counting), self.warnings());
        Judged { runs: self, requirement, counting, doubtful, problems, warnings }
    }

    /// `interrupted-run`, and the concerns of its harness (§8).
    fn concerns(&self, notes: &mut Notes) {
        for run in self.here.iter().filter(|run| self.spec.authoritative && run.is_interrupted()) {
            let id = run.id().short();
            let excuse = how_to_resolve(&id, Disposition::Excused, self.context.policy);
            let excuse = excuse.map(|how| format!(". To excuse it, {how}")).unwrap_or_default();
            let message = format!(
                "the recorder was killed during run {id}, which may have been failing{excuse}"
            );
            notes.concern(
                ConcernKind::InterruptedRun,
                format!("check:{}", self.spec.name),
                message,
            );
        }
        harness::concerns(self, notes);
        red_to_green::concerns(self, notes);
    }

    /// Lists the waivers of the quarantined tests that went wrong in `runs`.
    pub fn note_waivers(&self, runs: &[&Run<'a>], notes: &mut Notes) {
        let Context { policy, now, .. } = *self.context;
        for waiver in self.quarantined_in(runs).iter().filter_map(|it| policy.quarantine(it, now)) {
            notes.waive(waiver);
        }
    }

    /// Running a check again does not help while the bundle lacks the run that made its files.
    fn how_to_supply(&self, code: Code) -> Option<String> {
        let is_unsupplied = |run: &&Run<'_>| {
            self.context.flaws(&self.context.candidate, run).iter().any(Flaw::is_about_needs)
        };
        (code == Code::MissingCheck && self.here.last().is_some_and(is_unsupplied)).then(|| {
            let names = self.spec.definition.needs.iter().chain([&self.spec.name]);
            let names: Vec<_> = names.map(|name| shell_word(name)).collect();
            format!(
                "if another job built those files, hand on its bundle with them; otherwise: attestry check {}",
                names.join(" ")
            )
        })
    }

    /// The runs whose git-ignored paths are held against the candidate. There are none once a
    /// counting run saw only allowed paths, so that deleting a stray file and running again is
    /// enough. Until then, untrusted runs count too.
    fn doubtful(&self, counting: &[&'a Run<'a>]) -> Vec<&'a Run<'a>> {
        match self.context.policy.allow_ignored() {
            Some(allowed) if !counting.iter().any(|run| run.saw_only(allowed)) => self.here.clone(),
            _ => Vec::new(),
        }
    }

    fn describe(
        &self,
        label: &str,
        status: Status,
        met: bool,
        detail: Option<String>,
    ) -> Requirement {
        let definition = &self.spec.definition;
        let proves =
            self.spec.proves.clone().unwrap_or_else(|| {
                format!("`{}` passes", clip(&definition.argv().to_string(), 120))
            });
        // The run that is shown is the newest of those that agree with the status.
        let shown = self
            .here
            .iter()
            .rfind(|run| run.passed() == met && (!met || self.unreliable(run).is_none()))
            .or(self.here.last());
        let in_force =
            |wanted: &_| self.here.iter().all(|run| run.check.confinement.contains(wanted));
        let prose = definition.assumptions.iter().filter_map(|assumption| match assumption {
            Assumption::Prose(text) => Some(text),
            _ => None,
        });
        let red = !met && status != Status::Unverified;
        Requirement {
            status,
            met,
            detail,
            authoritative: self.spec.authoritative,
            evidence: self.here.iter().map(|run| run.id()).collect(),
            excused: self.excused().map(Run::id).collect(),
            tests: shown.and_then(|run| run.tests()).map(|tests| tests.counts),
            figures: shown.map(|run| run.check.figures.clone()).unwrap_or_default(),
            confinement: shown.map(|_| Confinement::ALL.iter().copied().filter(in_force).collect()),
            sandbox: shown.map(|run| run.check.sandbox.map_or(NO_SANDBOX, |level| level.as_str())),
            failure_means: if red { self.spec.failure_means.clone() } else { Vec::new() },
            not_checked: prose.chain(&self.spec.invariants).cloned().collect(),
            ..Requirement::new(format!("check:{label}"), proves)
        }
    }

    /// The runs that would have taken part, had they not been excused.
    fn excused(&self) -> impl Iterator<Item = &'a Run<'a>> {
        let context = self.context;
        context.runs_of(&self.spec.name).iter().filter(|run| {
            run.is_excused()
                && (context.applies(run)
                    || context.base.applies(run)
                    || run.check.harness.is_some())
        })
    }

    fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        let restored: BTreeSet<_> =
            self.here.iter().flat_map(|run| &run.check.restored.items).collect();
        if !restored.is_empty() {
            warnings.push(WarningKind::RestoredFiles(Vec::from_iter(restored)));
        }
        let excused = self.excused().filter(|run| self.context.applies(run) || run.check.baseline);
        let excused: Vec<_> = excused.map(|run| run.id()).collect();
        if !excused.is_empty() {
            warnings.push(WarningKind::ExcusedRuns(excused));
        }
        let scans = self.here.iter().filter_map(|run| run.check.scan.as_ref());
        let doubts: BTreeSet<_> = scans.flat_map(|scan| &scan.warnings).collect();
        warnings.extend(doubts.into_iter().map(|reported| WarningKind::UnknownLevel { reported }));
        let imported =
            || self.here.iter().filter(|run| run.check.imported && run.check.carried.is_none());
        if self.spec.allows(Allowance::Imported) && imported().next().is_some() {
            warnings.push(WarningKind::ImportedRun);
        }
        let runs = self.on(&self.context.base).into_iter().chain(self.here.iter().copied());
        if let Some(detour) = runs.filter_map(|run| run.check.detour.as_ref()).next() {
            warnings.push(WarningKind::EditableInstall { detour });
        }
        let unended = imported()
            .filter(|run| !run.check.ending.is_its_own() && !run.failed() && !run.is_interrupted());
        let unended: Vec<_> = unended.map(|run| run.id()).collect();
        if !unended.is_empty() {
            warnings.push(WarningKind::InterruptedRuns(unended));
        }
        warnings.into_iter().map(Warning::from).collect()
    }

    /// `unread-file` (§5, last paragraph).
    fn unread(&self, label: &str, counting: &[&Run<'_>]) -> Option<Problem> {
        if self.spec.must_read.is_empty() {
            return None;
        }
        let Some(changes) = self.context.changes() else {
            return Some(Problem::base_not_pinned(&format!("`must_read` of check `{label}`")));
        };
        let read: HashSet<_> = counting.iter().flat_map(|run| run.reads()).collect();
        let due = changes.iter().filter(|change| {
            change.kind != ChangeKind::Deleted
                && !self.context.own_policy().contains(&change.path)
                && self.spec.must_read.is_touched_by(&change.path, change.mode)
        });
        let unread: Vec<_> =
            due.map(|change| &change.path).filter(|path| !read.contains(path)).collect();
        let (what, fix) = match counting.last().and_then(|run| run.check.reads.as_ref()) {
            Some(Reads::Traced(_)) => {
                ("never opened".into(), format!("make the check cover them, then {}", self.rerun()))
            }
            Some(Reads::Unavailable(why)) => (
                format!("could not be traced ({why}), so is not shown to have read"),
                format!("on Linux: {}", self.rerun()),
            ),
            None => ("was not traced, so is not shown to have read".into(), self.rerun()),
        };
        (!unread.is_empty()).then(|| {
            Problem::new(Code::UnreadFile, format!("check `{label}` {what} {}", few(&unread)), fix)
                .about(unread)
        })
    }
}
