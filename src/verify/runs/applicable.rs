//! §4, "Which runs apply to a tree". A run applies to the tree that it started on; with `inputs`
//! also to others, and with `diff` only under its own base.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::result::Run;
use crate::format::predicate::Host;
use crate::format::text::few;
use crate::format::{CommitId, Digest, RecordId, Subject, Time};
use crate::policy::{CheckSpec, Policy};
use crate::verify::ledger::order::staleness;

/// Every run in the history, by the name of its check, oldest first.
pub type AllRuns<'a> = HashMap<&'a str, Vec<Run<'a>>>;

/// What is the same for every site.
#[derive(Clone, Copy)]
pub struct StartingTree<'a> {
    pub policy: &'a Policy,
    pub runs: &'a AllRuns<'a>,
    pub now: Time,
    /// The pinned base.
    pub base: Option<&'a CommitId>,
}

/// A tree that runs are wanted on: the candidate, the base or a harness tree.
#[derive(Default)]
pub struct Site {
    /// `None` if there is no such tree; then no run applies.
    tree: Option<Digest>,
    is_candidate: bool,
    /// The runs on other trees that apply to this one, and those on this one that do not.
    carried: HashSet<RecordId>,
    barred: HashSet<RecordId>,
    /// The runs that apply, and whose needs were not met here, each with the reason.
    unsupplied: HashMap<RecordId, String>,
}

/// A run that made products on a site, and whether it counts there.
struct Maker<'a> {
    host: &'a Host,
    products: &'a [Subject],
    digests: HashSet<Digest>,
    counts: bool,
}

impl Maker<'_> {
    /// Whether it made nothing but these files, under these names.
    fn made_only(&self, given: &BTreeSet<&Subject>) -> bool {
        !self.products.is_empty() && self.products.iter().all(|product| given.contains(product))
    }
}

impl Site {
    /// `inputs` gives the digest of a check's part of the tree, where that is known.
    pub fn new(
        tree: Option<Digest>,
        is_candidate: bool,
        ground: StartingTree<'_>,
        mut inputs: impl FnMut(&CheckSpec) -> Option<Digest>,
    ) -> Self {
        let mut site = Self { tree, is_candidate, ..Self::default() };
        let checks = &ground.policy.checks;
        let needed: HashSet<&str> = (checks.iter())
            .flat_map(|spec| spec.definition.needs.iter().flat_map(|name| checks.named(name)))
            .map(|need| need.name.as_str())
            .collect();
        let mut makers: HashMap<&str, Vec<Maker<'_>>> = HashMap::new();
        // The policy's order puts each check after those that it needs.
        for spec in checks.iter().filter(|_| tree.is_some()) {
            let Some(runs) = ground.runs.get(spec.name.as_str()) else { continue };
            let part = if spec.inputs.is_empty() { None } else { inputs(spec) };
            for run in runs.iter().filter(|run| run.defined) {
                site.place(run, spec, part, &makers, ground);
            }
            if needed.contains(spec.name.as_str()) {
                makers.insert(&spec.name, site.makers(runs, spec, ground));
            }
        }
        site
    }

    fn place(
        &mut self,
        run: &Run<'_>,
        spec: &CheckSpec,
        part: Option<Digest>,
        makers: &HashMap<&str, Vec<Maker<'_>>>,
        ground: StartingTree<'_>,
    ) {
        let checks = &ground.policy.checks;
        let named = || spec.definition.needs.iter().flat_map(|name| checks.named(name));
        let suppliers = || named().flat_map(|need| makers.get(need.name.as_str())).flatten();
        let used = || run.check.used.iter().map(|used| (&used.name, used.sha256()));
        let made = |maker: &Maker<'_>, digest: Option<Digest>| {
            digest.is_some_and(|digest| maker.digests.contains(&digest))
        };
        let needs = || checks.needed_by(spec).filter(|need| need.definition.makes_products());
        let makers_of = |need: &CheckSpec| makers.get(need.name.as_str()).into_iter().flatten();
        let given: BTreeSet<_> = run.check.used.iter().collect();

        let own_base = run.check.base.as_ref().map(|base| &base.commit);
        if spec.definition.diff && ground.base.is_some() && own_base != ground.base {
            self.barred.insert(run.id());
        }
        if part.is_some()
            && run.check.inputs == part
            && used().all(|(_, digest)| suppliers().any(|maker| made(maker, digest)))
            && needs().all(|need| makers_of(need).any(|maker| maker.made_only(&given)))
        {
            self.carried.insert(run.id());
        }
        if !self.applies(run) {
            return;
        }

        let is_proven = |digest| suppliers().any(|maker| maker.counts && made(maker, digest));
        let unproven = few(used().filter(|(_, digest)| !is_proven(*digest)).map(|(name, _)| name));
        if !unproven.is_empty() {
            let needs = spec.definition.needs.join("` or `");
            let reason = format!(
                "its run was given {unproven}, which no counting run of `{needs}` made on this tree"
            );
            self.unsupplied.insert(run.id(), reason);
            return;
        }
        let is_own_tree = Some(run.tree()) == self.tree;
        for need in needs() {
            // Where both name platforms, a product goes with the platform that it was made on.
            let goes_with = |maker: &Maker<'_>| {
                let mut own = spec.platforms.iter().filter(|own| own.includes(&run.check.host));
                let shared = own.find(|own| need.platforms.iter().any(|other| other.overlaps(own)));
                shared.is_none_or(|platform| platform.includes(maker.host))
            };
            // A run from another tree says nothing of a product that it never saw.
            let supplied = |maker: &Maker<'_>| match is_own_tree {
                true => used().any(|(_, digest)| made(maker, digest)),
                false => maker.made_only(&given),
            };
            if !makers_of(need).any(|maker| maker.counts && goes_with(maker) && supplied(maker)) {
                let reason =
                    format!("its run was given no product of `{}` that goes with it", need.name);
                self.unsupplied.insert(run.id(), reason);
            }
        }
    }

    fn makers<'a>(
        &self,
        runs: &[Run<'a>],
        spec: &CheckSpec,
        ground: StartingTree<'_>,
    ) -> Vec<Maker<'a>> {
        let StartingTree { policy, now, .. } = ground;
        let counts = |run: &Run<'_>| {
            run.passed()
                && spec.runs_on(&run.check.host)
                && run.flaw(spec, policy).is_none()
                && self.unsupplied(run).is_none()
                && policy.allow_ignored().is_none_or(|allowed| run.saw_only(allowed))
                && staleness(run.check.finished, run.entry.existed, now, policy.max_age).is_none()
        };
        let here = runs.iter().filter(|run| run.defined && self.applies(run));
        here.map(|run| Maker {
            host: &run.check.host,
            products: run.entry.record.products(),
            digests: run.products().collect(),
            counts: counts(run),
        })
        .collect()
    }

    pub fn tree(&self) -> Option<Digest> {
        self.tree
    }

    /// A run on a harness tree serves only its own rule, so it never applies to the candidate.
    pub fn applies(&self, run: &Run<'_>) -> bool {
        (Some(run.tree()) == self.tree || self.carried.contains(&run.id()))
            && !self.barred.contains(&run.id())
            && !(self.is_candidate && run.check.harness.is_some())
    }

    /// Why a run that applies is not reliable here, for want of what it `needs`.
    pub fn unsupplied(&self, run: &Run<'_>) -> Option<&String> {
        self.unsupplied.get(&run.id())
    }
}
