//! §5, Status of a check, from all of its runs. The order of the runs never matters.

use std::collections::{BTreeSet, HashSet};

use super::applicable::Site;
use super::context::Context;
use super::counterparts::{Cases, most_failed};
use super::flaw::Flaw;
use super::pairing::is_load_failure;
use super::result::{Run, Writes, distinct, reports};
use crate::format::TreePath;
use crate::format::predicate::{Disposition, Ending};
use crate::format::text::{count, few, shell_word};
use crate::policy::{Allowance, CheckSpec, Platform, withheld_settings};
use crate::verify::ledger::resolutions::how_to_resolve;
use crate::verify::verdict::{Code, RunResult, Status};

/// A status, why, and the problem that it is; none if the policy accepts it.
pub type Ruling = (Status, Option<String>, Option<(Code, String)>);

/// The runs of one check on one of its platforms: under the policy's definition, and not excused.
pub struct Runs<'a> {
    pub context: &'a Context<'a>,
    pub spec: &'a CheckSpec,
    pub platform: Option<&'a Platform>,
    /// On the candidate.
    pub here: Vec<&'a Run<'a>>,
    /// On other trees, but for harness trees.
    elsewhere: Vec<&'a Run<'a>>,
    /// Those that say how the base behaves.
    pub base: Vec<&'a Run<'a>>,
    /// All of them.
    all: Vec<&'a Run<'a>>,
}

impl<'a> Runs<'a> {
    pub fn new(
        context: &'a Context<'a>,
        spec: &'a CheckSpec,
        platform: Option<&'a Platform>,
    ) -> Self {
        let (here, elsewhere, base, all) = Default::default();
        let mut runs = Self { context, spec, platform, here, elsewhere, base, all };
        for run in context.runs_of(&spec.name) {
            // A run on none of the check's platforms proves nothing, but its failure is not lost.
            let is_adverse = run.failed() || matches!(run.writes, Writes::Forbidden(_));
            let belongs =
                runs.is_on_platform(run) || (is_adverse && !spec.runs_on(&run.check.host));
            if !run.defined || run.is_excused() || !belongs {
                continue;
            }
            runs.all.push(run);
            if run.check.harness.is_some() {
                continue;
            }
            if context.applies(run) { &mut runs.here } else { &mut runs.elsewhere }.push(run);
            let is_other_tree = context.base_tree() != context.candidate.tree();
            if context.base.applies(run) && (run.check.baseline || is_other_tree) {
                runs.base.push(run);
            }
        }
        runs
    }

    pub fn is_on_platform(&self, run: &Run<'_>) -> bool {
        self.platform.is_none_or(|platform| platform.includes(&run.check.host))
    }

    /// The runs that apply to a site.
    pub fn on(&self, site: &Site) -> Vec<&'a Run<'a>> {
        self.all.iter().copied().filter(|run| site.applies(run)).collect()
    }

    /// Why a run is not reliable (§4) on the candidate, if it is not.
    pub fn unreliable(&self, run: &Run<'_>) -> Option<Flaw> {
        self.unreliable_on(&self.context.candidate, run)
    }

    fn unreliable_on(&self, site: &Site, run: &Run<'_>) -> Option<Flaw> {
        self.context.flaws(site, run).into_iter().find(Flaw::is_unreliable)
    }

    /// The runs on a site that have no flaw, and so may be used in the candidate's favour.
    pub fn reliable_on(&self, site: &Site) -> Vec<&'a Run<'a>> {
        let mut runs = self.on(site);
        runs.retain(|run| self.context.flaws(site, run).is_empty());
        runs
    }

    /// The runs on the candidate that had this result, and count (§4). Ignored files can steer a
    /// run, so one that saw others than the policy allows gives way to one that did not.
    pub fn counting(&self, result: RunResult) -> Vec<&'a Run<'a>> {
        let context = self.context;
        let is_unsteered =
            |run: &&Run<'_>| !context.flaws(&context.candidate, run).contains(&Flaw::SawIgnored);
        let mut runs = self.reliable(&self.here, result);
        if runs.iter().any(is_unsteered) {
            runs.retain(is_unsteered);
        }
        runs
    }

    /// Whether a reliable base run lists its tests, so that `test-removed` covers a lost one (§8).
    pub fn knows_tests_of_base(&self) -> bool {
        let is_reliable = |run| self.context.flaws(&self.context.base, run).is_empty();
        self.base
            .iter()
            .any(|run| run.tests().is_some() && !run.check.predates_sandbox() && is_reliable(run))
    }

    /// Why there is no reliable run on a site.
    pub fn why_none(&self, site: &Site) -> Flaw {
        // A run that is only too old is the nearest miss. The text breaks ties, so that the order
        // of the runs does not matter.
        let flaws = self.on(site).into_iter().filter_map(|run| self.unreliable_on(site, run));
        if let Some(flaw) = flaws.max_by_key(|flaw| (flaw.code(), flaw.to_string())) {
            return flaw;
        }
        let all = self.context.runs_of(&self.spec.name);
        let mut named = all.iter().filter(|run| site.applies(run) && self.is_on_platform(run));
        let first_flaw = |run| self.context.flaws(site, run).into_iter().next();
        let others = || self.elsewhere.iter().filter(|_| site.is_candidate());
        if let Some(flaw) = named.clone().rfind(|run| !run.defined).and_then(first_flaw) {
            flaw
        } else if let Some(run) = named.next_back() {
            first_flaw(run).filter(|_| !run.is_excused()).unwrap_or(Flaw::AllExcused)
        } else if others().any(|run| site.tree().is_some() && run.check.tree_after == site.tree()) {
            Flaw::AlwaysRewrites
        } else if others().any(|run| Some(run.tree()) == site.tree()) {
            Flaw::OtherBase
        } else if self.all.iter().any(|run| run.check.harness.is_none()) {
            Flaw::OtherTree { has_inputs: !self.spec.inputs.is_empty() }
        } else if !all.is_empty() && all.iter().all(|run| !run.defined) {
            Flaw::Redefined
        } else {
            Flaw::NoRun
        }
    }

    /// The first row of the status table that fits.
    pub fn rule(&self, counting: &[&Run<'_>]) -> Ruling {
        let explained = |(status, detail, problem): Ruling| {
            let why = problem.as_ref().and_then(|_| self.why_not_quarantined()).unwrap_or_default();
            (status, detail.map(|detail| detail + &why), problem)
        };
        self.mutated()
            .or_else(|| self.quarantined(counting))
            .or_else(|| self.flaky(counting).or_else(|| self.failing()).map(explained))
            .or_else(|| (!counting.is_empty()).then_some((Status::Passed, None, None)))
            .or_else(|| self.infrastructure())
            .unwrap_or_else(|| self.unverified())
    }

    fn reliable(&self, runs: &[&'a Run<'a>], result: RunResult) -> Vec<&'a Run<'a>> {
        runs.iter()
            .copied()
            .filter(|run| run.result == result && self.unreliable(run).is_none())
            .collect()
    }

    pub fn rerun(&self) -> String {
        self.rerun_with("")
    }

    pub fn rerun_with(&self, options: &str) -> String {
        let place = self.platform.map(|platform| format!("   (on {platform})")).unwrap_or_default();
        format!("attestry check {}{options}{place}", shell_word(&self.spec.name))
    }

    /// The paths that runs changed outside `may_write`; `None` if no run did.
    pub fn forbidden_writes(&self) -> Option<BTreeSet<&'a TreePath>> {
        let is_minor = |flaw: &Flaw| matches!(flaw, Flaw::Stale(_)) || flaw.is_about_needs();
        let has_clean_run = self.here.iter().any(|run| {
            run.writes == Writes::None
                && run.result != RunResult::Infrastructure
                && (run.failed() || self.unreliable(run).as_ref().is_none_or(is_minor))
        });
        let made_candidate = self.elsewhere.iter().filter(|run| {
            !has_clean_run
                && run.check.tree_after.is_some_and(|tree| self.context.is_candidate(tree))
        });
        let forbidden =
            self.here.iter().chain(made_candidate).filter_map(|run| match &run.writes {
                Writes::Forbidden(paths) => Some(paths),
                _ => None,
            });
        forbidden.clone().next().map(|_| forbidden.flatten().copied().collect())
    }

    fn mutated(&self) -> Option<Ruling> {
        let paths = self.forbidden_writes()?;
        let mut writers =
            self.here.iter().filter(|run| matches!(run.writes, Writes::Forbidden(_))).peekable();
        if writers.peek().is_some() && writers.all(|run| run.check.tree_after == Some(run.tree())) {
            let detail = format!(
                "it rewrote {} and put it back, so it may have tested other content than the tree's",
                few(paths)
            );
            let fix = "make the check work on a copy of that file; then attestry check".into();
            return Some((Status::Mutated, Some(detail), Some((Code::TreeMutated, fix))));
        }
        let what =
            if paths.is_empty() { "in a way that could not be listed".into() } else { few(paths) };
        let fix = "add what it writes to .gitignore, or to `may_write` if it is a formatter; then attestry check".into();
        Some((
            Status::Mutated,
            Some(format!("it changed the tree: {what}")),
            Some((Code::TreeMutated, fix)),
        ))
    }

    fn quarantined(&self, counting: &[&Run<'_>]) -> Option<Ruling> {
        let tests = self.quarantined_in(&self.here);
        let is_harmless = |run: &&Run<'_>| {
            if run.failed() { self.is_forgiven(run) } else { !self.has_flaky_tests(run) }
        };
        let is_accepted = !tests.is_empty()
            && self.here.iter().all(is_harmless)
            && self.broken_tests(&self.here).is_empty()
            && !(counting.is_empty() && self.counting_in_quarantine().is_empty());
        let detail = format!("only tests in quarantine failed: {}", few(tests));
        is_accepted.then_some((Status::Quarantined, Some(detail), None))
    }

    fn flaky(&self, counting: &[&Run<'_>]) -> Option<Ruling> {
        let failed = self.here.iter().find(|run| run.failed());
        let passed = self.here.iter().any(|run| run.passed() && run.writes == Writes::None);
        let (detail, culprit) =
            match (failed, self.here.iter().find(|run| self.has_flaky_tests(run))) {
                (Some(run), _) if passed => {
                    (format!("it both passed and failed on this tree: {}", run.reason()), run)
                }
                (_, Some(run)) => (
                    format!(
                        "passed only on a retry: {}",
                        few(run.tests().iter().flat_map(|tests| &tests.flaky))
                    ),
                    run,
                ),
                _ => return None,
            };
        if !self.spec.allows(Allowance::Flaky) {
            let id = culprit.id().short();
            let fix = match how_to_resolve(&id, Disposition::Excused, self.context.policy) {
                Some(how) => format!("fix the cause; or excuse the run, {how}"),
                None => "fix the cause, in a new commit that changes the tree; the failure stays with this one, and the policy lets nobody excuse it".into(),
            };
            return Some((Status::Flaky, Some(detail), Some((Code::FlakyCheck, fix))));
        }
        // `allow` forgives the failures beside a pass that counts. It forgives nothing else.
        let passes: Vec<_> = self.here.iter().copied().filter(|run| run.passed()).collect();
        (!counting.is_empty() && self.broken_tests(&passes).is_empty()).then_some((
            Status::Flaky,
            Some(detail),
            None,
        ))
    }

    /// The tests that the base passes and that one of `runs` fails.
    fn broken_tests(&self, runs: &[&Run<'_>]) -> Vec<String> {
        let on_base = distinct(self.base.iter().filter_map(|run| run.tests()));
        if on_base.is_empty() {
            return Vec::new();
        }
        let reports = reports(runs.iter().copied());
        let mut lost = BTreeSet::new();
        for now in &reports {
            let passing = Cases::of(now, |counts| counts.passed.saturating_add(counts.flaky));
            let lacking = on_base.iter().flat_map(|tests| passing.lack(tests));
            lost.extend(lacking.map(|(name, _)| name));
        }
        let failed: HashSet<_> = reports.iter().flat_map(|tests| &tests.failed).collect();
        // A stored bundle keeps its verdict. Elsewhere, a test that is skipped or gone is a concern (§8).
        let is_stored = |run: &&Run<'_>| run.tests().is_some() && run.check.predates_sandbox();
        let loss_counts = self.spec.harness.is_empty()
            && self.base.iter().any(is_stored)
            && !self.knows_tests_of_base();
        let skipped: HashSet<_> = reports.iter().flat_map(|tests| &tests.skipped).collect();
        let fate = |name| match failed.contains(name) {
            true => (!self.is_quarantined(name)).then(|| format!("{name} fails")),
            false if skipped.contains(name) => loss_counts.then(|| format!("{name} is skipped")),
            false => loss_counts.then(|| format!("{name} is gone")),
        };
        lost.into_iter().filter_map(fate).collect()
    }

    fn failing(&self) -> Option<Ruling> {
        let refuse = |status, detail| {
            Some((
                status,
                Some(detail),
                Some((Code::CheckFailed, self.remedy() + &self.kept_out())),
            ))
        };
        let lost = self.broken_tests(&self.here);
        if !lost.is_empty() {
            return refuse(
                Status::Regression,
                format!("{} that the base passes: {}", count(lost.len(), "test"), few(lost)),
            );
        }
        let failed: Vec<&Run<'_>> = self.here.iter().copied().filter(|run| run.failed()).collect();
        let reason = failed.last()?.reason();
        let fails_on_base = self.base.iter().any(|run| run.failed_on_its_tree());
        let is_comparable = |run: &Run<'_>| !(fails_on_base && self.is_from_another_base(run));
        if let Some(earlier) = self.elsewhere.iter().rfind(|run| run.passed() && is_comparable(run))
        {
            let place = match earlier.entry.attempt() {
                _ if Some(earlier.tree()) == self.context.base_tree() => "on the base".into(),
                Some(attempt) => format!("in attempt {attempt}"),
                None => "on an earlier tree".into(),
            };
            return refuse(Status::Regression, format!("{reason}; it passed {place}"));
        }
        if fails_on_base {
            return match self.bar_to_pre_existing(&failed) {
                None => Some((
                    Status::PreExisting,
                    Some(format!("{reason}; the base fails the same tests")),
                    None,
                )),
                Some(bar) => {
                    refuse(Status::PreExisting, format!("{reason}; it fails on the base too{bar}"))
                }
            };
        }
        match failed.len() {
            1 => refuse(Status::Failed, reason),
            times => refuse(Status::Reproduced, format!("{reason} ({times} runs failed)")),
        }
    }

    /// How to let in what a run's sandbox kept out, as the end of a fix.
    fn kept_out(&self) -> String {
        let run = self.here.iter().copied().rfind(|run| !run.passed());
        let settings = run.and_then(|run| withheld_settings(run.check));
        self.hidden_files(run)
            + &settings.map(|it| format!(". Its sandbox {it}")).unwrap_or_default()
    }

    fn hidden_files(&self, run: Option<&Run<'_>>) -> String {
        if !self.spec.inputs.is_empty() {
            return ". If it needs a file that `inputs` leaves out, list that there".into();
        }
        let hidden = run.map_or(&[][..], |run| &run.check.hidden.items);
        let Some(first) = hidden.first() else { return String::new() };
        format!(
            ". Its sandbox hid these git-ignored paths: {}. If it needs one, commit that, or give the check  use_ignored = [{:?}]  or  sandbox = false",
            few(hidden),
            first.to_string()
        )
    }

    fn remedy(&self) -> String {
        let exited_for_findings = |run: &&Run<'_>| {
            let has_findings =
                run.check.scan.as_ref().is_some_and(|scan| !scan.findings.is_empty());
            has_findings && !run.beyond_tests && run.tests().is_none() && run.failed()
        };
        match self.here.iter().copied().rfind(exited_for_findings) {
            Some(run) => format!(
                r#"clear its findings, then attestry check; to let the findings decide, and not the scanner's status:  expect = ["exit 0,{}"]"#,
                run.check.ending.status()
            ),
            None => "change the code so that the check passes, then attestry check".into(),
        }
    }

    /// Whether a run is from before a rebase, and so says nothing of what this base broke.
    fn is_from_another_base(&self, run: &Run<'_>) -> bool {
        let Some(sealed) = run.entry.sealed else { return false };
        Some(run.tree()) != self.context.base_tree()
            && sealed.is_trusted
            && sealed.seal.base.as_ref().map(|base| base.tree) != self.context.base_tree()
    }

    /// Why failures that the base shares are not accepted, as the end of a sentence.
    fn bar_to_pre_existing(&self, failed: &[&Run<'_>]) -> Option<&'static str> {
        let mut base = self.reliable_on(&self.context.base);
        base.retain(|run| run.failed_on_its_tree() && run.check.harness.is_none());
        let known = most_failed(base.iter().filter_map(|run| run.tests()));
        // Not every record says which names are shared, so the total must not grow either.
        let most = base.iter().filter_map(|run| run.tests()).map(|tests| tests.counts.failed).max();
        let endings = base.iter().map(|run| &run.check.ending);
        let exits = endings.filter(|ending| matches!(ending, Ending::Exited { .. }));
        let exits: HashSet<i32> = exits.map(Ending::status).collect();
        let nothing_new = |run: &&Run<'_>| {
            let same_tests = run.tests().is_some_and(|tests| {
                let is_waived = |name: &str| self.is_quarantined(name) && !known.contains_key(name);
                let waived = tests.failed.iter().filter(|name| is_waived(name)).count() as u64;
                Some(tests.counts.failed.saturating_sub(waived)) <= most
                    && (waived == 0 || self.bar_to_quarantine(run).is_none())
                    && !tests.failed.is_empty()
                    && tests.failed.iter().filter(|name| !is_waived(name)).all(|name| {
                        let failed = tests.namesakes.get(name).map_or(1, |counts| counts.failed);
                        known.get(name).is_some_and(|most| failed <= *most)
                    })
                    && tests.more_failures.iter().filter(|(name, _)| !is_waived(name)).all(
                        |(name, more)| {
                            base.iter().any(|run| {
                                run.tests().and_then(|it| it.more_failures.get(name)) >= Some(more)
                            })
                        },
                    )
            });
            same_tests && !run.beyond_tests && exits.contains(&run.check.ending.status())
        };
        if !self.spec.allows(Allowance::PreExisting) {
            Some("")
        } else if self.context.pinned().is_none() {
            Some(", which `allow` accepts only with --base")
        } else if self.context.base_tree() == self.context.candidate.tree() {
            Some(", but the candidate is the base")
        } else if base.is_empty() || self.reliable(&self.here, RunResult::Failed).is_empty() {
            Some(", but not by fresh runs that an allowed signer made")
        } else if failed
            .iter()
            .filter_map(|run| run.tests())
            .any(|tests| tests.failed.iter().any(is_load_failure))
        {
            Some(
                ", but a module that does not load is never an old failure, since none of its tests ran",
            )
        } else if (failed.iter().filter_map(|run| run.tests()))
            .any(|tests| tests.failed.iter().any(|name| self.has_left_quarantine(name)))
        {
            Some(", but a test whose waiver has ended is never an old failure")
        } else if !failed.iter().all(nothing_new) {
            Some(", but per-test results do not show that nothing new fails")
        } else {
            None
        }
    }

    fn infrastructure(&self) -> Option<Ruling> {
        let run = self.here.iter().rfind(|run| run.result == RunResult::Infrastructure)?;
        let fix = format!("repair what stopped it, then {}{}", self.rerun(), self.kept_out());
        Some((Status::Infrastructure, Some(run.reason()), Some((Code::InfrastructureFailure, fix))))
    }

    fn unverified(&self) -> Ruling {
        let flaw = self.why_none(&self.context.candidate);
        (Status::Unverified, Some(flaw.to_string()), Some((flaw.code(), self.rerun())))
    }
}
