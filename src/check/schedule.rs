//! The runs that a plan comes to: each check on the candidate and on its extra trees, less those
//! that the bundle decides already.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::path::Path;

use super::plan::Filter;
use crate::files;
use crate::format::predicate::{Confinement, Host};
use crate::format::{Digest, Manifest};
use crate::policy::{CheckSpec, Policy};
use crate::verify::{Context, Extra, Pinned, Reusable};

/// Checks that share one setup, on one tree.
pub struct Job<'a> {
    pub group: Vec<&'a CheckSpec>,
    pub tree: Digest,
    /// The kind of extra tree, and the check whose harness shapes it; `None` for the candidate.
    pub extra: Option<(Extra, &'a CheckSpec)>,
    /// With `--missing`: a run that decides it, or why there is none.
    pub reuse: Option<Result<Reusable, String>>,
}

impl Job<'_> {
    pub fn reused(&self) -> Option<&Reusable> {
        self.reuse.as_ref()?.as_ref().ok()
    }

    /// Where it runs, as the end of a phrase.
    pub fn site(&self) -> String {
        self.extra.map(|(extra, _)| format!(" on {extra}")).unwrap_or_default()
    }

    /// Whether it has a copy to itself, and leaves the work tree's own files alone.
    pub fn is_apart(&self) -> bool {
        let has_copy = |spec: &CheckSpec| {
            spec.definition.sandbox || spec.definition.confine.contains(&Confinement::CleanCopy)
        };
        self.extra.is_some()
            || self.group.iter().all(|spec| has_copy(spec) && spec.may_write.is_empty())
    }

    pub fn needs(&self, other: &Job<'_>, policy: &Policy) -> bool {
        let mut needs = self.group.iter().flat_map(|spec| policy.checks.needed_by(spec));
        self.tree == other.tree
            && needs.any(|need| other.group.iter().any(|spec| spec.name == need.name))
    }
}

impl fmt::Display for Job<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let first = self.group[0];
        let name = first.contract.as_ref().filter(|_| self.group.len() > 1).unwrap_or(&first.name);
        write!(f, "{name}{}", self.site())
    }
}

#[derive(Default)]
pub struct Schedule<'a> {
    /// Each after those that it needs.
    pub jobs: Vec<Job<'a>>,
    /// The extra trees.
    pub trees: HashMap<Digest, Manifest>,
}

impl<'a> Schedule<'a> {
    /// With `baseline`, every check runs on the base too.
    pub fn new(
        checks: &[&'a CheckSpec],
        policy: &'a Policy,
        candidate: Digest,
        pinned: Option<Pinned<'_>>,
        baseline: bool,
    ) -> Self {
        let (mut schedule, mut placed) = (Self::default(), HashSet::new());
        for group in checks.chunk_by(|a, b| a.contract.is_some() && a.contract == b.contract) {
            let owner = group[0];
            if let Some(pinned @ Pinned { base, changes, .. }) = pinned {
                let mut extras = Extra::of(owner, policy, pinned.into());
                extras.splice(..0, baseline.then_some(Extra::Base));
                for extra in extras {
                    let manifest = extra.tree(&owner.harness, base, changes);
                    let tree = manifest.digest();
                    // The candidate's own run serves any tree that equals it.
                    if tree == candidate && !(baseline && extra == Extra::Base) {
                        continue;
                    }
                    schedule.trees.insert(tree, manifest);
                    let needs = policy.checks.with_needs(policy.checks.needed_by(owner));
                    let groups = needs.into_iter().map(|need| vec![need]).chain([group.to_vec()]);
                    for group in groups.filter(|group| placed.insert((&group[0].name, tree))) {
                        schedule.jobs.push(Job {
                            group,
                            tree,
                            extra: Some((extra, owner)),
                            reuse: None,
                        });
                    }
                }
            }
            schedule.jobs.push(Job {
                group: group.to_vec(),
                tree: candidate,
                extra: None,
                reuse: None,
            });
        }
        schedule
    }

    /// For each job, a run that decides it, or why there is none. Whoever names a check wants its
    /// products, as does a check that needs them.
    pub fn reusable(
        &self,
        context: &'a Context<'a>,
        host: &Host,
        work_tree: &Path,
        filter: &Filter,
    ) -> Vec<Result<Reusable, String>> {
        let mut found: Vec<Result<Reusable, String>> = Vec::new();
        for (at, job) in self.jobs.iter().enumerate().rev() {
            let each = job.group.iter().map(|spec| Reusable::find(spec, job.extra, host, context));
            let runs = each.collect::<Result<Vec<_>, _>>().map(|runs| runs.concat());
            let mut later = self.jobs[at + 1..].iter().zip(found.iter().rev());
            let is_needed =
                later.any(|(other, reuse)| reuse.is_err() && other.needs(job, context.policy));
            let is_at_hand = |run: &Reusable| {
                let is_there = |name: &str, digest| {
                    job.extra.is_none() && files::digest(&work_tree.join(name)).ok() == digest
                };
                !run.passed
                    || run.products.iter().all(|product| is_there(&product.name, product.sha256()))
            };
            found.push(runs.and_then(|runs| {
                let is_wanted = is_needed || (job.extra.is_none() && filter.names(job.group[0]));
                let usable = runs.into_iter().rfind(|run| !is_wanted || is_at_hand(run));
                usable.ok_or_else(|| "its products are wanted, and are not here".into())
            }));
        }
        found.reverse();
        found
    }
}
