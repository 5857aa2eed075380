//! §7, Findings: raised by reviews, scanners and vanished tests, and closed only by signed
//! resolutions.

use std::collections::{BTreeMap, HashSet};

use super::scan::pre_existing;
use crate::format::predicate::{
    Check, Disposition, Note, Severity, TestCounts, Tests, is_placeless,
};
use crate::format::text::clip;
use crate::format::{Body, Digest};
use crate::policy::{CheckSpec, Policy, Role, Waiver};
use crate::verify::ledger::entry::{Entry, Excusal};
use crate::verify::ledger::ids::{review_finding_id, scan_finding_id, test_finding_id};
use crate::verify::ledger::record::{Evidence, Record};
use crate::verify::ledger::resolutions::{closure, how_to_resolve};
use crate::verify::runs::context::Context;
use crate::verify::runs::counterparts::Cases;
use crate::verify::runs::pairing::{is_load_failure, is_module_of};
use crate::verify::runs::result::{Run, reports};
use crate::verify::runs::status::Runs;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{Closure, Code, Finding, FindingStatus, Problem};

/// Past this many lost cases of one name, one waiver covers them all.
const MOST_LOST: u64 = 20;

fn open(id: Digest, severity: Severity, title: &str, source: String, record: &Record) -> Finding {
    Finding {
        id,
        severity,
        title: title.into(),
        status: FindingStatus::Open,
        blocking: false,
        source,
        record: record.id,
        rule: None,
        path: None,
        line: None,
        suppressed: false,
        resolution: None,
        detail: None,
    }
}

/// The findings that a review or a scan states, each with its reviewer's note.
pub fn reported(record: &Record) -> Vec<(Finding, Option<&Note>)> {
    match record.attestry() {
        Some((_, Body::Review(review))) => {
            let findings = review.opinion.findings.iter().enumerate().map(|(place, found)| {
                let id = review_finding_id(record.id, place);
                let finding = open(id, found.severity, &found.title, "review".into(), record);
                (
                    Finding { path: found.path.clone(), line: found.line, ..finding },
                    found.note.as_ref(),
                )
            });
            findings.collect()
        }
        Some((_, Body::Check(check))) => {
            let findings = check.scan.iter().flat_map(|scan| &scan.findings).map(|found| {
                let id = scan_finding_id(&check.name, found);
                let finding = Finding {
                    rule: Some(found.rule.clone()).filter(|rule| !rule.is_empty()),
                    path: Some(found.path.clone()).filter(|path| !path.is_empty()),
                    line: found.line,
                    suppressed: found.suppressed,
                    ..open(
                        id,
                        found.severity,
                        &found.title,
                        format!("check:{}", check.name),
                        record,
                    )
                };
                (finding, None)
            });
            findings.collect()
        }
        _ => Vec::new(),
    }
}

fn vanished(record: &Record, check: &Check, (test, lost): (&str, u64), fate: &str) -> Finding {
    let title = match lost {
        1 => format!("the test {test} failed earlier, and is now {fate}"),
        _ => format!("{lost} tests named {test} failed earlier, and are now {fate}"),
    };
    let id = test_finding_id(&check.name, test, lost);
    open(id, Severity::Major, &title, format!("check:{}", check.name), record)
}

/// Every finding that a resolution could name, with the tree that it was reported on.
pub fn resolvable(evidence: &Evidence) -> Vec<(Finding, Digest)> {
    let mut all = Vec::new();
    for (record, (tree, _)) in
        evidence.records().filter_map(|record| Some((record, record.attestry()?)))
    {
        all.extend(reported(record).into_iter().map(|(finding, _)| (finding, tree.digest)));
        if let Some(check) = record.check() {
            for (test, counts) in check.tests.iter().flat_map(Tests::cases) {
                for lost in 1..=counts.failed.min(MOST_LOST) {
                    all.push((
                        vanished(record, check, (test, lost), "gone or skipped"),
                        tree.digest,
                    ));
                }
            }
        }
    }
    all
}

/// Tests that failed on another tree, under any definition, and that a run on the candidate
/// does not execute. With a harness, or the base's list of tests, that is a concern instead (§8).
fn vanished_tests(context: &Context<'_>, spec: &CheckSpec) -> Vec<Finding> {
    let mut findings = Vec::new();
    for platform in spec.each_platform().filter(|_| spec.harness.is_empty()) {
        if Runs::new(context, spec, platform).knows_tests_of_base() {
            continue;
        }
        let on_platform =
            |run: &&Run<'_>| platform.is_none_or(|platform| platform.includes(&run.check.host));
        let runs = context
            .runs_of(&spec.name)
            .iter()
            .filter(|run| !run.is_excused() && run.check.harness.is_none())
            .filter(on_platform);
        let (here, earlier): (Vec<_>, Vec<_>) = runs.partition(|run| context.applies(run));
        let earlier = earlier.into_iter().filter_map(|run| Some((run, run.tests()?)));
        let earlier: Vec<_> = earlier.filter(|(_, tests)| !tests.failed.is_empty()).collect();
        if earlier.is_empty() {
            continue;
        }
        let reports = reports(here.into_iter().filter(|run| run.defined));
        let mut lost: BTreeMap<&str, (u64, &Run<'_>)> = BTreeMap::new();
        for now in &reports {
            let executed = Cases::of(now, TestCounts::executed);
            let ran = Vec::from_iter(now.passed.iter().chain(&now.flaky).chain(&now.failed));
            let loads_again = |name: &str| is_load_failure(name) && is_module_of(name, &ran);
            for (run, tests) in earlier.iter().filter(|(_, tests)| !executed.has_failures_of(tests))
            {
                let failed: HashSet<_> = tests.failed.iter().collect();
                for (name, missing) in executed
                    .lack(tests)
                    .filter(|(name, _)| failed.contains(name) && !loads_again(name))
                {
                    // Nothing says which of a name's cases are gone, so the failed ones are presumed.
                    let failed = tests.namesakes.get(name).map_or(1, |counts| counts.failed);
                    let missing = missing.min(failed).clamp(1, MOST_LOST);
                    if lost.get(name).is_none_or(|(most, _)| *most <= missing) {
                        lost.insert(name, (missing, run));
                    }
                }
            }
        }
        let skipped: HashSet<_> = reports.iter().flat_map(|tests| &tests.skipped).collect();
        for (name, (missing, run)) in lost {
            let fate = if skipped.contains(name) { "skipped" } else { "gone" };
            findings.push(vanished(run.entry.record, run.check, (name, missing), fate));
        }
    }
    findings
}

/// A finding, the tree that it was reported on, and whether it can block.
struct Raised<'a> {
    finding: Finding,
    tree: Digest,
    decides: bool,
    is_pre_existing: bool,
    /// Its scanner's status was 1, so it blocks whatever its severity.
    failed_scan: bool,
    note: Option<(&'a Note, &'a Entry<'a>)>,
}

/// What a run's scanner found.
fn scanned<'a>(run: &Run<'_>, runs: &Runs<'_>, decides: bool) -> Vec<Raised<'a>> {
    let tree = runs.context.candidate.tree().unwrap_or(run.tree());
    let found = reported(run.entry.record).into_iter().zip(pre_existing(run, runs));
    found
        .map(|((finding, _), is_pre_existing)| Raised {
            finding,
            tree,
            decides,
            is_pre_existing,
            failed_scan: run.is_judged_by_findings,
            note: None,
        })
        .collect()
}

/// The findings of one run that would block, were it a run on the candidate.
pub fn blocking_in(run: &Run<'_>, runs: &Runs<'_>) -> Vec<Finding> {
    let settled = scanned(run, runs, true).into_iter().map(|raised| raised.settle(runs.context).0);
    settled.filter(|finding| finding.blocking).collect()
}

fn raised<'a>(
    context: &'a Context<'a>,
    checks: impl Iterator<Item = &'a CheckSpec>,
    with_reviews: bool,
) -> Vec<Raised<'a>> {
    let mut all = Vec::new();
    for entry in context
        .history
        .entries
        .iter()
        .filter(|entry| with_reviews && matches!(entry.body, Body::Review(_)))
    {
        let found = reported(entry.record).into_iter();
        all.extend(found.map(|(finding, note)| Raised {
            finding,
            tree: entry.tree.digest,
            decides: true,
            is_pre_existing: false,
            failed_scan: false,
            note: note.map(|note| (note, entry)),
        }));
    }
    for (spec, tree) in checks.filter_map(|spec| Some((spec, context.candidate.tree()?))) {
        // Without a base nothing is known to be new, and `base-not-pinned` refuses already.
        let is_undecided = context.policy.findings.only_new && context.lacks_base();
        for platform in spec.each_platform().filter(|_| spec.definition.reports_findings()) {
            let runs = Runs::new(context, spec, platform);
            // Excusing a run does not waive what it found.
            for run in
                context.runs_of(&spec.name).iter().filter(|run| run.defined && context.applies(run))
            {
                if runs.is_on_platform(run) || !spec.runs_on(&run.check.host) {
                    all.extend(scanned(run, &runs, spec.authoritative && !is_undecided));
                }
            }
        }
        let decides = spec.authoritative;
        let vanished = vanished_tests(context, spec).into_iter();
        all.extend(vanished.map(|finding| Raised {
            finding,
            tree,
            decides,
            is_pre_existing: false,
            failed_scan: false,
            note: None,
        }));
    }
    // Several runs may report one finding; the worst that any says of it stands.
    all.sort_by_key(|raised| {
        (raised.is_pre_existing, std::cmp::Reverse(raised.finding.severity), !raised.failed_scan)
    });
    let mut seen = HashSet::new();
    all.retain(|Raised { finding, .. }| {
        let placeless = finding.path.as_ref().filter(|path| is_placeless(path, finding.line));
        seen.insert((finding.id, placeless.map(|_| finding.title.clone())))
    });
    all
}

/// Why `disposition` cannot close a finding of this severity. `unchanged` says that the tree is
/// still the one that it was reported on.
pub fn obstacle(
    disposition: Disposition,
    severity: Severity,
    unchanged: bool,
    policy: &Policy,
) -> Option<String> {
    let limit = policy.findings.waive_up_to;
    match disposition {
        Disposition::Excused => Some("`excused` is for runs and reviews, not findings".into()),
        Disposition::Fixed if unchanged => {
            Some("`fixed` cannot close it on the tree that it was reported on".into())
        }
        Disposition::Parked | Disposition::FalsePositive if severity > limit => {
            Some(format!("a {severity} finding cannot be waived, since `waive_up_to` is {limit}"))
        }
        _ => None,
    }
}

impl Raised<'_> {
    /// The note in its own review, as a closure; or why that closes nothing.
    fn noted(
        &self,
        note: &Note,
        entry: &Entry<'_>,
        context: &Context<'_>,
    ) -> Result<Closure, String> {
        let (policy, id) = (context.policy, self.finding.id);
        let signers = entry.signatures.iter().map(|signed| signed.signer);
        let signers =
            policy.names(signers.filter(|id| policy.signer(*id).roles.contains(&Role::Resolve)));
        if signers.is_empty() {
            return Err("its note closes nothing, since the reviewer lacks the resolve role".into());
        }
        if entry.excusal != Excusal::None {
            return Err("its note closes nothing, since an excusal names its review".into());
        }
        let ended = context.resolutions.ended(entry, id, note.disposition);
        match ended.or_else(|| obstacle(note.disposition, self.finding.severity, false, policy)) {
            Some(reason) => Err(reason),
            None => Ok(Closure {
                record: entry.record.id,
                target: id,
                disposition: note.disposition,
                note: note.text.clone(),
                until: None,
                signers,
            }),
        }
    }

    /// The latest thing that closes it; failing that, why the latest attempt does not.
    fn closure(&self, context: &Context<'_>) -> Option<Result<Closure, String>> {
        let mut attempts =
            Vec::from_iter(self.note.map(|(note, entry)| self.noted(note, entry, context)));
        for (entry, resolution) in context.resolutions.about(&self.finding) {
            let unchanged = context.is_candidate(self.tree) || entry.tree.digest == self.tree;
            let obstacle = context.resolutions.void(entry, resolution).or_else(|| {
                obstacle(resolution.disposition, self.finding.severity, unchanged, context.policy)
            });
            attempts
                .push(obstacle.map_or_else(|| Ok(closure(entry, resolution, context.policy)), Err));
        }
        let closing = attempts.iter().rposition(Result::is_ok);
        attempts.truncate(closing.map_or(attempts.len(), |at| at + 1));
        attempts.pop()
    }

    /// The policy's waiver that accepts it; failing that, why one that names it does not.
    fn waiver<'a>(&self, context: &Context<'a>) -> Option<Result<&'a Waiver, String>> {
        let severity = self.finding.severity;
        let judged = naming(&self.finding, context.policy).map(|(waiver, limit)| {
            let why = if waiver.has_ended(context.now) {
                format!("ended at {}", waiver.until)
            } else if severity > context.policy.findings.waive_up_to {
                format!("cannot accept a {severity} finding unless `waive_up_to` is raised")
            } else if severity > limit {
                format!("accepts no `severity` above {limit}")
            } else {
                return Ok(waiver);
            };
            Err(format!("its waiver ({}) {why}", waiver.place))
        });
        judged.max_by_key(|it| it.as_ref().ok().map(|waiver| waiver.until))
    }

    /// Whether it was waived until a time that has come. That resolution need not be trusted, or
    /// spoiling its signature would turn the finding into an old one.
    fn is_overdue(&self, context: &Context<'_>) -> bool {
        let mut signed = context.resolutions.about(&self.finding).iter();
        signed.any(|(_, it)| {
            matches!(it.disposition, Disposition::Parked | Disposition::FalsePositive)
                && it.until.is_some_and(|until| context.now >= until)
        }) || naming(&self.finding, context.policy).any(|(it, _)| it.has_ended(context.now))
    }

    /// The finding with its status and whether it blocks, and the policy's waiver if that closes it.
    fn settle<'a>(self, context: &Context<'a>) -> (Finding, Option<&'a Waiver>) {
        let (waiver, unwaived) = match self.waiver(context) {
            Some(Ok(waiver)) => (Some(waiver), None),
            other => (None, other.and_then(Result::err)),
        };
        let closure = self.closure(context).or(unwaived.map(Err));
        let waiver = waiver.filter(|_| !matches!(closure, Some(Ok(_))));
        let is_old = self.is_pre_existing && !self.is_overdue(context);
        let mut finding = self.finding;
        match closure {
            Some(Ok(closure)) => {
                finding.status = match closure.disposition {
                    Disposition::Parked => FindingStatus::Parked,
                    Disposition::FalsePositive => FindingStatus::FalsePositive,
                    Disposition::Fixed | Disposition::Excused => FindingStatus::Fixed,
                };
                finding.resolution = Some(closure);
            }
            _ if waiver.is_some() => {
                finding.status = FindingStatus::Waived;
                finding.detail =
                    waiver.map(|it| format!("waived until {}: {}", it.until, it.reason));
            }
            _ if is_old => finding.status = FindingStatus::PreExisting,
            Some(Err(reason)) => finding.detail = Some(reason),
            None if finding.source != "review"
                && context.policy.findings.only_new
                && context.compared.is_some_and(|base| !base.is_pinned) =>
            {
                finding.detail =
                    Some("`only_new` lets an old finding through only with --base".into());
            }
            None => {}
        }
        finding.blocking = self.decides
            && finding.status == FindingStatus::Open
            && (self.failed_scan || finding.severity >= context.policy.findings.block);
        (finding, waiver)
    }
}

/// The policy's waivers that name a finding, each with the highest severity that it accepts.
fn naming<'a>(
    finding: &Finding,
    policy: &'a Policy,
) -> impl Iterator<Item = (&'a Waiver, Severity)> {
    policy.waivers.iter().filter_map(|waiver| {
        Some((waiver, waiver.limit_for(finding.rule.as_ref()?, finding.path.as_deref())?))
    })
}

/// The findings of `checks`, and of all reviews if `with_reviews`, worst first.
pub fn judge<'a>(
    context: &'a Context<'a>,
    checks: impl Iterator<Item = &'a CheckSpec>,
    with_reviews: bool,
    notes: &mut Notes,
) -> Vec<Finding> {
    if context.policy.findings.only_new && context.lacks_base() {
        notes.problems.push(Problem::base_not_pinned("`only_new`"));
    }
    let mut findings = Vec::new();
    for raised in raised(context, checks, with_reviews) {
        let (finding, waiver) = raised.settle(context);
        if let Some(waiver) = waiver {
            notes.waive(waiver);
        }
        if finding.blocking {
            unresolved(&finding, context.policy, notes);
        }
        findings.push(finding);
    }
    findings
}

/// `unresolved-finding`.
fn unresolved(finding: &Finding, policy: &Policy, notes: &mut Notes) {
    let id = finding.id.short();
    let detail = finding.detail.as_ref().map(|detail| format!("; {detail}")).unwrap_or_default();
    let (title, place) = (clip(&finding.title, 200), finding.place());
    let message = format!("{} finding {id} is open: {title}{place}{detail}", finding.severity);
    let fix = if finding.source == "review" {
        let close = how_to_resolve(&id, Disposition::Fixed, policy);
        let close = close.unwrap_or("once the policy gives a signer the resolve role".into());
        format!("make the change that it asks for; then close it, {close}")
    } else if finding.severity <= policy.findings.waive_up_to
        && let Some(how) = how_to_resolve(&id, Disposition::FalsePositive, policy)
    {
        format!("change the code that it is about and run attestry check; or waive it, {how}")
    } else {
        "change the code that it is about, then attestry check".into()
    };
    notes.problem(Code::UnresolvedFinding, message, fix);
}
