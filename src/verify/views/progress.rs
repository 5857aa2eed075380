//! How some checks stand, by every record in a bundle, sealed or not. It is for the recorder: its
//! summary, and its choice of what need not run again.

use crate::format::predicate::Host;
use crate::format::{Digest, RecordId, Subject};
use crate::policy::{Allowance, CheckSpec, PolicyPaths, Selection};
use crate::verify::request::Request;
use crate::verify::rules::{checks, edits, findings, harness};
use crate::verify::runs::base_trees::Extra;
use crate::verify::runs::context::Context;
use crate::verify::runs::status::Runs;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{Concern, Outcome, Problem, Requirement, RunResult, Warning};

pub struct Progress {
    pub requirements: Vec<Requirement>,
    pub problems: Vec<Problem>,
    pub warnings: Vec<Warning>,
    /// They never change the outcome here.
    pub concerns: Vec<Concern>,
}

impl Progress {
    /// Of `checks`, on the platform of `host`.
    pub fn of<'a>(checks: &[&'a CheckSpec], host: &Host, context: &'a Context<'a>) -> Self {
        let mut notes = Notes::default();
        let mut judged: Vec<_> =
            checks.iter().flat_map(|spec| checks::judge(context, spec)).collect();
        judged.retain(|check| check.runs.platform.is_none_or(|platform| platform.includes(host)));
        judged.iter().for_each(|check| check.report(&mut notes));
        let mut requirements: Vec<_> =
            judged.iter().map(|check| check.requirement.clone()).collect();
        findings::judge(context, checks.iter().copied(), false, &mut notes);
        // A job that runs only some checks cannot say that none of the others shows a fix.
        let mut all = context.policy.checks.iter();
        let is_whole = all.all(|spec| {
            context.site(Extra::NEW, spec).is_none()
                || checks.iter().any(|ran| ran.name == spec.name)
        });
        if is_whole && context.compared.is_some_and(|base| base.prove_fix) {
            requirements.push(harness::fix(
                judged.iter().map(|check| &check.runs),
                true,
                &mut notes,
            ));
        }
        let concerns = notes.concerns.into_iter().collect();
        Self { requirements, problems: notes.problems, warnings: notes.warnings, concerns }
    }

    /// Adds the concerns about the changed paths.
    pub fn with_paths(mut self, selection: &Selection<'_>, context: &Context<'_>) -> Self {
        let mut notes = Notes::default();
        edits::concerns(context, selection, &mut notes);
        self.concerns.splice(..0, notes.concerns);
        self
    }

    /// Adds what the rules on edits refuse, as a verifier that had the same base would.
    pub fn with_edits(
        mut self,
        selection: &Selection<'_>,
        context: &Context<'_>,
        policy_paths: PolicyPaths,
    ) -> Self {
        let (mut notes, request) =
            (Notes::default(), Request { policy_paths, ..Request::new(context.now) });
        self.requirements.extend(edits::judge(context, &request, selection, &[], &mut notes));
        self.problems.extend(notes.problems);
        self
    }

    pub fn refusal(&self) -> Option<Outcome> {
        Outcome::worst(&self.problems)
    }
}

/// A run that decides a check on one tree already.
#[derive(Clone)]
pub struct Reusable {
    pub id: RecordId,
    /// The tree that it started on.
    pub tree: Digest,
    pub passed: bool,
    pub products: Vec<Subject>,
}

impl Reusable {
    /// The runs that decide `spec` on the platform of `host`, oldest first; or why there is none.
    /// They are on the candidate, or on an extra tree of the check that is named with it.
    pub fn find<'a>(
        spec: &'a CheckSpec,
        extra: Option<(Extra, &'a CheckSpec)>,
        host: &Host,
        context: &'a Context<'a>,
    ) -> Result<Vec<Self>, String> {
        let site = match extra {
            Some((extra, owner)) => context.site(extra, owner).ok_or("it has not run there")?,
            None => &context.candidate,
        };
        let platform = spec.platforms.iter().find(|platform| platform.includes(host));
        let runs = Runs::new(context, spec, platform);
        let mut deciding = runs.reliable_on(site);
        deciding.retain(|run| run.result != RunResult::Infrastructure);
        // A pass that was not traced does not show what `must_read` asks.
        deciding.retain(|run| spec.must_read.is_empty() || run.check.reads.is_some());
        let may_retry = extra.is_none() && spec.allows(Allowance::Flaky);
        if may_retry && !deciding.is_empty() && !deciding.iter().any(|run| run.passed()) {
            return Err("it failed, and the policy allows a retry".into());
        }
        if !deciding.is_empty() {
            let reusable = deciding.iter().map(|run| Self {
                id: run.id(),
                tree: run.tree(),
                passed: run.passed(),
                products: run.entry.record.products().to_vec(),
            });
            return Ok(reusable.collect());
        }
        let all = context.runs_of(&spec.name);
        Err(match runs.on(site).last() {
            Some(run) => match runs.unreliable_on(site, run) {
                Some((_, reason)) => reason,
                None if run.passed() => {
                    "its run saw files that it should not, or was not traced".into()
                }
                None => run.reason(),
            },
            None if all.is_empty() => "it has no run".into(),
            None if all.iter().all(|run| !run.defined) => "its definition has changed".into(),
            None if spec.inputs.is_empty() => {
                "it has not run on this tree, and has no `inputs`".into()
            }
            None => "its inputs, or the products that it needs, have changed".into(),
        })
    }
}
