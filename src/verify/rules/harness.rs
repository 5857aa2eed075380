//! §8, Harness: catches a change that weakens its own tests. The check is run with the base's tests
//! as well as the candidate's, and any difference is a concern for a person to review.

use std::cell::LazyCell;
use std::collections::HashSet;
use std::sync::Arc;

use super::findings::blocking_in;

use super::reviews::earlier_approvals;
use crate::format::predicate::{Ending, TestCounts, Tests, is_placeless};
use crate::format::text::{clip, count, few};
use crate::format::{Change, ChangeKind, TreePath};
use crate::verify::ledger::entry::Entry;
use crate::verify::runs::base_trees::{Compared, Extra};
use crate::verify::runs::pairing::{is_load_failure, is_module_of, stem};
use crate::verify::runs::result::{Run, distinct, reports};
use crate::verify::runs::status::Runs;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{Code, ConcernKind, Finding, Problem, Requirement, RunResult};

/// The most tests that a verdict lists as fixed.
const LISTED: usize = 100;

/// The most cases of one name that are expanded. A record states that number, and a forged one
/// could otherwise exhaust the memory.
const MOST_NAMESAKES: u64 = 10_000;

/// The cases that ran, the failed ones last.
fn executed(tests: &Tests) -> Vec<&str> {
    let (mut all, skipped) = (Vec::new(), HashSet::<&str>::from_iter(&tests.skipped));
    for name in tests.passed.iter().chain(&tests.flaky).chain(&tests.skipped).chain(&tests.failed) {
        let alone = u64::from(!skipped.contains(name));
        let cases =
            tests.namesakes.get(name).map_or(alone, TestCounts::executed).min(MOST_NAMESAKES);
        all.extend((0..cases).map(|_| name));
    }
    all
}

/// `base-not-pinned`, or `missing-check` for an extra run.
pub fn lacks(runs: &Runs<'_>, label: &str) -> Option<Problem> {
    let Runs { context, spec, .. } = runs;
    let Some(base) = context.compared else {
        let keys = [
            ("harness", !spec.harness.is_empty() && context.lacks_base()),
            ("diff", spec.definition.diff),
        ];
        let (key, _) = keys.into_iter().find(|(_, is_set)| *is_set)?;
        return Some(Problem::base_not_pinned(&format!("`{key}` of check `{label}`")));
    };
    for extra in Extra::of(spec, context.policy, base) {
        let site = context.site(extra, spec)?;
        if !runs.reliable_on(site).is_empty() {
            continue;
        }
        let why = if runs.on(site).is_empty() {
            String::new()
        } else {
            format!(": {}", runs.why_none(site))
        };
        let flag = if extra == Extra::NEW { " --prove-fix" } else { "" };
        // `check` infers the same base, unless it would inherit one that was named.
        let is_named =
            base.is_pinned || context.history.base().is_some_and(|base| base.inferred.is_none());
        let option = if is_named { format!(" --base {}", base.commit) } else { String::new() };
        return Some(Problem::new(
            Code::MissingCheck,
            format!("check `{label}` has no reliable run on {extra}{why}"),
            runs.rerun_with(&(option + flag)),
        ));
    }
    None
}

/// `test-removed` and `test-edited`. Any run can raise them, reliable or not.
pub fn concerns(runs: &Runs<'_>, notes: &mut Notes) {
    let Runs { context, spec, .. } = runs;
    if !spec.authoritative {
        return;
    }

    if spec.harness.is_empty() {
        // With no list of the base's tests, a failed test that vanishes is a finding instead (§7).
        if runs.base.iter().any(|run| run.tests().is_some() && !run.check.predates_sandbox()) {
            let paths = context.edits().into_iter().flatten().map(|it| it.path.clone()).collect();
            removed(runs, &runs.base, &mut Raised { notes, paths });
        }
        return;
    }
    let Some(base) = context.compared else {
        if context.is_first {
            removed(runs, &[], &mut Raised { notes, paths: Arc::default() });
            edited_after_failure(runs, notes);
        }
        return;
    };
    let mut changed = base.in_harness(spec);
    if changed.is_empty() {
        changed.extend(base.edits());
    }
    let notes = &mut Raised { notes, paths: changed.iter().map(|it| it.path.clone()).collect() };
    let site = context.site(Extra::OLD, spec);
    let mut on_base = runs.on(&context.base);
    let reliable = runs.reliable_on(&context.base);
    // Without the base's own list, nothing shows that every test is still there.
    if let Some(run) = reliable.last().filter(|_| spec.definition.reports_tests())
        && !reliable.iter().any(|run| has_list(run))
    {
        if base.is_pinned {
            let why = clip(&run.reason(), 300);
            let message = format!(
                "the base's tests could not all be listed, so a removed one would not show: {why}"
            );
            notes.concern(ConcernKind::TestRemoved, format!("check:{}", spec.name), message);
        } else {
            // Fixing a base that does not build is normal work. The old-harness run then lists its
            // tests.
            on_base.extend(site.into_iter().flat_map(|site| runs.on(site)));
        }
    }
    let removed = removed(runs, &on_base, notes);
    let Some(site) = site else { return };
    if !base.is_pinned && has_no_tests(runs, base) {
        return edited_after_failure(runs, notes.notes);
    }
    let mut now = runs.here.clone();
    now.retain(|run| run.result != RunResult::Infrastructure);
    // A failure that the candidate has too is no concern, but only its trusted runs can show that.
    now.retain(|run| runs.unreliable(run).is_none());
    if now.is_empty() {
        return;
    }
    let mut old = runs.on(site);
    let on_base = distinct(on_base.iter().filter_map(|run| run.tests()));
    runs.note_waivers(&old, notes.notes);
    edited_tests(runs, &old, &now, &on_base, &removed, notes);
    // A run that could not start says nothing once another has run there, as on the candidate.
    let has_result = |run: &&Run<'_>| run.result != RunResult::Infrastructure;
    if runs.reliable_on(site).iter().any(has_result) {
        old.retain(has_result);
    }
    edited_check(runs, &old, &now, notes);
}

/// Raises the concerns of one check, each with the changed files that a person should read.
struct Raised<'a> {
    notes: &'a mut Notes,
    paths: Arc<[TreePath]>,
}

impl Raised<'_> {
    fn concern(&mut self, kind: ConcernKind, subject: impl ToString, message: String) {
        self.notes.concern_in(Arc::clone(&self.paths), kind, subject, message);
    }
}

fn has_list(run: &Run<'_>) -> bool {
    run.check.ending.is_its_own() && run.tests().is_some() && run.check.faults.is_empty()
}

/// Whether the change brings a check its first tests, so that there were none to weaken.
fn has_no_tests(runs: &Runs<'_>, base: Compared<'_>) -> bool {
    let on_base = runs.on(&runs.context.base);
    let executed = |run: &&Run<'_>| run.tests().map_or(0, |tests| tests.counts.executed());
    if on_base.iter().any(|run| run.passed() || executed(run) > 0) {
        return false;
    }
    let reliable = runs.reliable_on(&runs.context.base);
    let only_adds = base.in_harness(runs.spec).iter().all(|it| it.kind == ChangeKind::Created);
    let mut files = base.manifest.iter().flat_map(|manifest| manifest.entries());
    reliable.iter().any(|run| has_list(run) && run.check.detour.is_none())
        || (only_adds && !files.any(|entry| runs.spec.harness.covers(&entry.path)))
}

/// `test-edited`, where there are no old tests to run: an attempt in which the check failed was
/// followed by a change to nothing but its harness.
fn edited_after_failure(runs: &Runs<'_>, notes: &mut Notes) {
    let Runs { context, spec, .. } = runs;
    let own = context.runs_of(&spec.name).iter().filter(|run| !run.check.is_extra());
    let failures = own.filter(|run| run.failed() && !run.is_excused() && !runs.is_forgiven(run));
    let red: HashSet<_> = failures.map(Run::tree).collect();
    let trees = context.history.seals.iter().filter(|sealed| red.contains(&sealed.tree.digest));
    let after: HashSet<_> = trees.map(|sealed| sealed.record.id).collect();
    for sealed in &context.history.seals {
        let is_next = sealed.seal.previous.iter().any(|id| after.contains(id));
        let Some(changes) = sealed.seal.since_previous.as_ref().filter(|_| is_next) else {
            continue;
        };
        let touched = spec.harness.touched(None, &changes.items);
        if touched.len() < changes.items.len() {
            continue;
        }
        for Change { path, .. } in touched.into_iter().filter(|it| it.kind != ChangeKind::Created) {
            let message = format!(
                "check `{}`: it failed, and then only its tests changed; no commit holds the old ones to try",
                spec.name
            );
            notes.concern_in([path.clone()].into(), ConcernKind::TestEdited, path, message);
        }
    }
}

/// Whether `approval` came after every failure of `test`, and is of a tree that no longer ran it.
fn saw_loss(approval: &Entry<'_>, test: &str, failures: &[&Run<'_>], all: &[Run<'_>]) -> bool {
    let on_tree =
        all.iter().filter(|run| run.tree() == approval.tree.digest && !run.check.is_extra());
    let (mut is_shown, mut ran) = (false, false);
    for (run, tests) in on_tree.filter_map(|run| Some((run, run.tests()?))) {
        is_shown |= run.entry.is_sure()
            && !run.check.predates_sandbox()
            && has_list(run)
            && approval.moment().follows(run.entry.moment());
        ran |= executed(tests).contains(&test);
    }
    let mut own = failures
        .iter()
        .filter(|run| run.tests().is_some_and(|it| it.failed.iter().any(|name| name == test)));
    is_shown && !ran && own.all(|run| approval.moment().follows(run.entry.moment()))
}

/// Returns the tests of the base that the candidate does not execute.
fn removed<'a>(runs: &Runs<'a>, on_base: &[&Run<'a>], notes: &mut Raised<'_>) -> HashSet<&'a str> {
    let name = &runs.spec.name;
    let earlier = runs.context.runs_of(name).iter().filter(|run| {
        !run.is_excused()
            && !run.check.is_extra()
            && !runs.context.applies(run)
            && runs.is_on_platform(run)
    });
    let failures: Vec<_> =
        earlier.filter(|run| run.tests().is_some_and(|tests| !tests.failed.is_empty())).collect();
    let earlier = distinct(failures.iter().filter_map(|run| run.tests()));
    let approvals = LazyCell::new(|| earlier_approvals(runs.context));
    let was_approved = |test: &str| {
        approvals
            .iter()
            .any(|approval| saw_loss(approval, test, &failures, runs.context.runs_of(name)))
    };
    let on_base = distinct(on_base.iter().filter_map(|run| run.tests()));
    let mut gone = HashSet::new();
    for now in reports(runs.here.iter().copied()) {
        let found = executed(now);
        let (present, skipped) =
            (HashSet::<&&str>::from_iter(&found), HashSet::<&str>::from_iter(&now.skipped));
        let mut raise = |test: &str, past: &str| {
            let fate = if skipped.contains(test) { "skipped" } else { "gone" };
            notes.concern(
                ConcernKind::TestRemoved,
                test,
                format!("check `{name}`: {past}, and is now {fate}"),
            );
        };
        let lost = |then: &'a Tests| {
            let mut lost = runs.context.identities.unpaired(executed(then), found.clone());
            lost.retain(|test| {
                !(then.failed.iter().any(|failed| failed == *test) && is_module_of(test, &found))
            });
            lost
        };
        for test in on_base.iter().copied().flat_map(lost) {
            gone.insert(test);
            raise(test, "this test ran on the base");
        }
        for then in &earlier {
            if then.failed.iter().all(|test| present.contains(&test)) {
                continue;
            }
            let failed: HashSet<&str> = then.failed.iter().collect();
            for test in lost(then)
                .into_iter()
                .filter(|test| failed.contains(test) && !gone.contains(test) && !was_approved(test))
            {
                raise(test, "this test failed in an earlier attempt");
            }
        }
    }

    gone
}

/// The runs that show how the base behaves by itself. Stored bundles were judged without them.
fn own_runs_of_base<'a>(runs: &Runs<'a>) -> Vec<&'a Run<'a>> {
    let mut on_base = runs.reliable_on(&runs.context.base);
    on_base.retain(|run| {
        runs.context.is_read && run.check.detour.is_none() && run.check.ending.is_its_own()
    });
    on_base
}

/// The failures under the old harness that show no edit: the base fails that test too, or lacks it.
fn no_edits<'a>(runs: &Runs<'_>, old: &[&Run<'a>], now: &[&Run<'_>]) -> Vec<&'a str> {
    let on_base = own_runs_of_base(runs);
    let mut failed: Vec<_> = old
        .iter()
        .filter_map(|run| run.tests())
        .flat_map(|it| it.failed.iter().map(move |name| (name, it)))
        .collect();
    if failed.is_empty() || on_base.is_empty() || !on_base.iter().all(|run| has_list(run)) {
        return Vec::new();
    }
    let lists = || on_base.iter().filter_map(|run| run.tests());
    let known: HashSet<_> =
        lists().flat_map(|tests| tests.cases()).map(|(name, _)| stem(name)).collect();
    let failing: Vec<HashSet<&str>> = lists().map(|tests| tests.failed.iter().collect()).collect();
    let passed: HashSet<_> =
        now.iter().filter_map(|run| run.tests()).flat_map(|it| &it.passed).collect();
    // The list of a base that fails may be cut short.
    let is_whole = on_base.iter().all(|run| run.passed());
    // A test that was red on the base, and had its assertion changed, is named all the same.
    let mut readings =
        runs.context.candidate.tree().into_iter().flat_map(|it| runs.context.readings_of(it));
    let has_weakened = readings.any(|(_, it)| !it.found.weakened.is_empty());
    let has_renamed = |name| runs.context.identities.is_new_name(name);
    failed.retain(|(name, tests)| {
        let cases = |it: &Tests| {
            (it.namesakes.get(*name).map(|it| it.failed), it.more_failures.get(*name).copied())
        };
        let fails_alike = failing.iter().all(|it| it.contains(name))
            && lists().all(|it| cases(it) == cases(tests));
        let is_new = passed.contains(name)
            && !known.contains(stem(name))
            && !has_renamed(name)
            && (is_whole || runs.context.identities.is_added(name));
        !is_load_failure(name) && ((fails_alike && !has_weakened) || is_new)
    });
    failed.into_iter().map(|(name, _)| name).collect()
}

/// The tests that the old harness fails, or no longer executes, while the candidate does not.
fn edited_tests<'a>(
    runs: &Runs<'a>,
    old: &[&Run<'a>],
    now: &[&Run<'_>],
    on_base: &[&Tests],
    removed: &HashSet<&str>,
    notes: &mut Raised<'_>,
) {
    let mut raise = |test: &str, fate: &str| {
        let message = format!(
            "check `{}`: as it was on the base, this test {fate} on the new code",
            runs.spec.name
        );
        notes.concern(ConcernKind::TestEdited, test, message);
    };
    // A test must fail in every run on the candidate, or a forgiven failure would hide the edit.
    let failures = distinct(now.iter().filter_map(|run| run.tests())).into_iter();
    let failures = failures.map(|tests| HashSet::<&str>::from_iter(&tests.failed));
    let mut harmless = failures.reduce(|all, next| &all & &next).unwrap_or_default();
    harmless.extend(no_edits(runs, old, now));

    // The failure of a quarantined test would be accepted with no edit too.
    harmless.extend(runs.quarantined_in(old));
    let failed = old.iter().filter_map(|run| run.tests()).flat_map(|tests| &tests.failed);
    failed.filter(|test| !harmless.contains(test)).for_each(|test| raise(test, "fails"));

    // Missing tests are not reported beside a failure, since a runner may stop at the first one.
    let ended =
        old.iter().filter(|run| run.check.ending.is_its_own()).filter_map(|run| run.tests());
    for tests in distinct(ended.filter(|it| it.failed.iter().all(|test| harmless.contains(test)))) {
        let found = executed(tests);
        for then in on_base {
            let lost = runs.context.identities.unpaired(executed(then), found.clone()).into_iter();
            let lost = lost.filter(|test| !removed.contains(test) && !is_module_of(test, &found));
            lost.for_each(|test| raise(test, "is not executed"));
        }
    }
}

/// The ways in which the check as a whole falls short under the old harness, and only there.
fn edited_check(runs: &Runs<'_>, old: &[&Run<'_>], now: &[&Run<'_>], notes: &mut Raised<'_>) {
    let subject = format!("check:{}", runs.spec.name);
    let does_so_now =
        now.iter().all(|run| run.failed() && (run.beyond_tests || run.tests().is_none()));
    let on_base = own_runs_of_base(runs);
    // With no test to name, only the same output shows the same failure.
    let told = |run: &Run<'_>| {
        (run.check.ending.status(), run.check.stdout.digest, run.check.stderr.digest)
    };
    let does_so_on_base = |old: &Run<'_>| {
        // A script that lacks a program has run, though its record says `not-started`.
        let is_red = |run: &Run<'_>| {
            let has_stopped = matches!(run.check.ending, Ending::NotStarted { code: 127, .. });
            run.failed() || (has_stopped && run.check.stderr.length > 0)
        };
        let is_alike = |run: &Run<'_>| is_red(run) && told(run) == told(old);
        is_red(old) && !on_base.is_empty() && on_base.iter().all(|run| is_alike(run))
    };
    for old in old {
        let names_tests = old.tests().is_some_and(|tests| !tests.failed.is_empty());
        let falls_short = !old.passed() && (!names_tests || old.beyond_tests);
        let was_cancelled = matches!(old.check.ending, Ending::Cancelled { .. });
        let is_not_its_doing = (old.failed() && does_so_now) || does_so_on_base(old);
        if falls_short && !was_cancelled && !is_not_its_doing {
            let message = format!(
                "with its harness as on the base, it does not pass: {}",
                clip(&old.reason(), 300)
            );
            notes.concern(ConcernKind::TestEdited, &subject, message);
        }
    }
    let key = |found: &Finding| {
        let placeless = found.path.as_ref().filter(|path| is_placeless(path, found.line));
        (found.id, placeless.map(|_| found.title.clone()))
    };
    let found_now: HashSet<_> = now
        .iter()
        .chain(&on_base)
        .flat_map(|run| blocking_in(run, runs))
        .map(|found| key(&found))
        .collect();
    let found_then = old.iter().flat_map(|run| blocking_in(run, runs));
    for found in found_then.filter(|found| !found_now.contains(&key(found))) {
        let (title, place) = (clip(&found.title, 200), found.place());
        let message = format!("with its harness as on the base, it reports: {title}{place}");
        notes.concern(ConcernKind::TestEdited, &subject, message);
    }
}

/// `unproven-fix`: some test that passes on the candidate must fail on the new-harness tree.
pub fn fix<'a>(
    all: impl Iterator<Item = &'a Runs<'a>>,
    has_base: bool,
    notes: &mut Notes,
) -> Requirement {
    let mut requirement =
        Requirement::new("fix", "a test was red before this change, and is green now");
    let mut has_harness = false;
    for runs in all {
        let Some(site) =
            runs.context.site(Extra::NEW, runs.spec).filter(|_| runs.spec.authoritative)
        else {
            continue;
        };
        has_harness = true;
        // A test that passes there even once was not red; a retry until it fails proves nothing.
        let every = runs.on(site).into_iter().filter_map(Run::tests);
        let passed_before: HashSet<_> =
            every.flat_map(|tests| tests.passed.iter().chain(&tests.flaky)).collect();
        let mut counting = runs.counting(RunResult::Passed);
        counting.extend(runs.counting(RunResult::Failed));
        let mut green: HashSet<_> =
            counting.iter().filter_map(|run| run.tests()).flat_map(|tests| &tests.passed).collect();
        for tests in runs.here.iter().filter_map(|run| run.tests()) {
            tests.failed.iter().chain(&tests.flaky).for_each(|test| _ = green.remove(test));
        }
        for run in runs.reliable_on(site).into_iter().filter(|run| run.check.ending.is_its_own()) {
            let red = run.tests().into_iter().flat_map(|tests| &tests.failed);
            let fixed: Vec<_> =
                red.filter(|test| green.contains(test) && !passed_before.contains(test)).collect();
            requirement.evidence.extend((!fixed.is_empty()).then(|| run.id()));
            requirement.fixed.extend(fixed.into_iter().map(String::from));
        }
    }
    requirement.fixed.sort();
    requirement.fixed.dedup();
    let problem = if !has_base {
        Some(Problem::base_not_pinned("--prove-fix"))
    } else if !has_harness {
        let message = "no check has both a `harness` and per-test results, so none can show a fix";
        Some(Problem::new(Code::UnprovenFix, message, "give the test check both, in the policy"))
    } else if requirement.fixed.is_empty() {
        let message = "no test that passes now is reported as failing on the old code; a module that only fails to load, a skip and a timeout prove nothing";
        Some(Problem::new(
            Code::UnprovenFix,
            message,
            "add a test that fails without the fix, then attestry check --prove-fix",
        ))
    } else {
        let tests = count(requirement.fixed.len(), "test");
        requirement.proves = format!(
            "{tests} failed on the old code, and passed on the new: {}",
            few(&requirement.fixed)
        );
        None
    };
    requirement.fixed.truncate(LISTED);
    notes.settle(requirement, Vec::from_iter(problem))
}
