//! §12, An organisation's policy: what each of the two policies is asked, and how the two answers
//! become one. No rule knows of the other policy, so the second answer can only refuse more.

use std::collections::HashMap;
use std::hash::Hash;

use super::assessment::Assessment;
use super::request::Request;
use super::runs::jobs::Job;
use super::verdict::{
    Code, Finding, FindingStatus, Outcome, Problem, Requirement, Status, Verdict,
};
use super::views::trail::adopt_runs;
use crate::format::Subject;
use crate::policy::{CheckSpec, Policy};

const UNDER_ORG: &str = "under the organisation's policy";

/// The request to the repository's policy, and the one to the organisation's.
pub fn requests<'a>(policy: &Policy, org: &Policy, request: &Request<'a>) -> [Request<'a>; 2] {
    let has_check = |policy: &Policy, is_wanted: fn(&CheckSpec) -> bool| {
        policy.checks.iter().any(|check| check.authoritative && is_wanted(check))
    };
    let can_prove =
        |check: &CheckSpec| !check.harness.is_empty() && check.definition.reports_tests();
    let org_proves_fix = has_check(org, can_prove) && !has_check(policy, can_prove);
    let mut theirs = Request {
        repository: request.repository.clone().or_else(|| policy.repository.clone()),
        origin: request.origin.clone().filter(|_| policy.repository.is_none()),
        policy_paths: request.policy_paths.org.as_deref().cloned().unwrap_or_default(),
        is_amendment: false,
        only: None,
        // The receipts are settled under both policies at once.
        since: None,
        prove_fix: request.prove_fix && org_proves_fix,
        ..request.clone()
    };
    // A policy that builds nothing speaks of the tree, and the repository's ties artifacts to that.
    if !has_check(org, |check| check.definition.makes_products()) {
        theirs.artifacts.clear();
    }
    let mut ours = Request { prove_fix: request.prove_fix && !org_proves_fix, ..request.clone() };
    for (request, asked) in [&mut ours, &mut theirs].into_iter().zip(request.infers) {
        if !asked {
            request.base.take_if(|base| base.inferred.is_some());
            request.has_history = true;
        }
    }
    [ours, theirs]
}

/// Adds to `ours` those of `theirs` that have a new key. Two with one key go to `settle`.
fn unite<T, K: Eq + Hash>(
    ours: &mut Vec<T>,
    theirs: Vec<T>,
    key: impl Fn(&T) -> K,
    mut settle: impl FnMut(&mut T, T),
) {
    let places: HashMap<K, usize> = ours.iter().map(&key).zip(0..).collect();
    for item in theirs {
        match places.get(&key(&item)) {
            Some(at) => settle(&mut ours[*at], item),
            None => ours.push(item),
        }
    }
}

/// Adds to `ours` those of `theirs` that it lacks, each as `mark` makes it.
fn add_new<T: PartialEq>(ours: &mut Vec<T>, mut theirs: Vec<T>, mark: impl Fn(T) -> T) {
    theirs.retain(|item| !ours.contains(item));
    ours.extend(theirs.into_iter().map(mark));
}

/// A requirement of both policies is listed once, as the one that claims less has it.
fn unite_requirements(ours: &mut Vec<Requirement>, theirs: Vec<Requirement>) {
    let doubt = |it: &Requirement| (it.authoritative, !it.met, it.status != Status::Passed);
    unite(
        ours,
        theirs,
        |it| it.id.clone(),
        |kept, mut other| {
            if doubt(&other) >= doubt(kept) {
                std::mem::swap(kept, &mut other);
            }
            add_new(&mut kept.approvers, other.approvers, |it| it);
            add_new(&mut kept.excused, other.excused, |it| it);
        },
    );
}

fn unite_problems(ours: &mut Vec<Problem>, theirs: Vec<Problem>, policy: &Policy) {
    add_new(ours, theirs, |mut problem| {
        problem.message = format!("{UNDER_ORG}: {}", problem.message);
        let is_waivable =
            matches!(problem.code, Code::UnresolvedFinding | Code::CheckFailed | Code::FlakyCheck);
        if is_waivable && !policy.waivers.is_empty() {
            problem.fix += ". The repository's [[waivers]] do not bind the organisation";
        }
        problem
    });
}

/// Unites the fields that a verdict and an assessment both have.
macro_rules! unite_shared {
    ($ours:ident, $theirs:ident, $policy:ident) => {
        unite_requirements(&mut $ours.requirements, $theirs.requirements);
        unite_problems(&mut $ours.problems, $theirs.problems, $policy);
        add_new(&mut $ours.warnings, $theirs.warnings, |warning| warning.about(UNDER_ORG));
        add_new(&mut $ours.waivers, $theirs.waivers, |it| it);
        $ours.concerns.extend($theirs.concerns);
        $ours.concerns.sort();
        $ours.concerns.dedup();
    };
}

impl Verdict {
    /// This verdict, which is that of `policy`, together with the organisation's.
    pub(super) fn and(mut self, mut org: Self, policy: &Policy) -> Self {
        // The two may trust different seals, and an artifact does not say which tree is meant.
        let tree = |verdict: &Self| verdict.subject.first().and_then(Subject::sha256);
        if let Some((ours, theirs)) = tree(&self).zip(tree(&org))
            && ours != theirs
        {
            let (ours, theirs) = (ours.short(), theirs.short());
            let message = format!("the newest trusted seal is of the tree {theirs}, not {ours}");
            let fix = "attestry check --key KEY, with a key that both policies trust";
            org.problems.push(Problem::new(Code::SubjectMismatch, message, fix));
            org.verdict = Outcome::Rejected;
        }
        self.verdict = self.verdict.max(org.verdict);
        self.org_policy = Some(org.policy);
        unite_shared!(self, org, policy);
        let weight = |it: &Finding| (it.blocking, it.status == FindingStatus::Open);
        unite(
            &mut self.findings,
            org.findings,
            |it| (it.id, it.title.clone()),
            |kept, other| {
                if weight(&other) > weight(kept) {
                    *kept = other;
                }
            },
        );
        unite(&mut self.identities, org.identities, |it| it.records.clone(), |_, _| ());
        adopt_runs(&mut self.attempts, org.attempts);
        self
    }
}

impl<'a> Assessment<'a> {
    /// This assessment, which is that of `policy`, together with the organisation's.
    pub(super) fn and(mut self, org: Self, policy: &Policy) -> Self {
        unite(&mut self.checks, org.checks, |it| &it.name, |_, _| ());
        unite(&mut self.elsewhere, org.elsewhere, |it| &it.name, |_, _| ());
        self.elsewhere.retain(|check| self.checks.iter().all(|here| here.name != check.name));
        let key = |job: &Job<'a>| (&job.group[0].name, job.tree, job.extra.is_some());
        unite(&mut self.jobs, org.jobs, key, |kept, other| {
            // One run serves both, so it is traced if either asks for that.
            unite(
                &mut kept.group,
                other.group,
                |it| &it.name,
                |kept, other| {
                    if kept.must_read.is_empty() {
                        *kept = other;
                    }
                },
            );
            if let Err(flaw) = other.reusable {
                kept.reusable = Err(flaw);
            }
        });
        self.classes.extend(org.classes);
        unite(&mut self.unclassified, org.unclassified, Clone::clone, |_, _| ());
        unite(&mut self.refused, org.refused, Clone::clone, |_, _| ());
        unite_shared!(self, org, policy);
        self.are_concerns_cleared &= org.are_concerns_cleared;
        add_new(&mut self.awaited, org.awaited, |what| format!("{what} ({UNDER_ORG})"));
        self
    }
}
