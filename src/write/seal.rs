//! Closing an attempt: merging other bundles in, and signing the list of everything not yet sealed.

use std::borrow::Cow;
use std::collections::{BTreeSet, HashSet};

use super::carry;
use super::change::Changed;
use super::recorder::sign;
use super::unsealed::Unsealed;
use super::vouch::Vouched;
use super::writer::Writer;
use crate::error::{Error, Result};
use crate::format::predicate::{Base, Listing, Meta, Seal};
use crate::format::text::{count, few};
use crate::format::{
    Change, CommitId, Digest, Envelope, RecordId, Repository, Statement, Tree, TreePath,
};
use crate::load::BundleFile;
use crate::load::base::{self, Inferred, Judged};
use crate::policy::Policy;
use crate::run::header::host;
use crate::run::{redactors, runner};
use crate::tree::{Snapshot, Workspace};
use crate::verify::{self, Evidence, PinnedBase, Record};

/// Why there is no seal.
pub enum Refusal {
    /// A record that the caller expected is not in the bundle.
    Missing(Error),
    Failed(Error),
}

impl Refusal {
    pub fn into_error(self) -> Error {
        let (Self::Missing(error) | Self::Failed(error)) = self;
        error
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

pub struct Sealer<'a> {
    pub writer: &'a Writer,
    /// Whether the workspace is surely the project, rather than some folder that holds bundles.
    pub has_checkout: bool,
    pub base: Option<CommitId>,
    /// The base, if the caller has found and read it already.
    pub read_base: Option<&'a PinnedBase>,
    /// The caller has looked, and there is no base to infer, though there may be commits.
    pub has_no_base: bool,
    /// Where the default branch is, if the caller has looked.
    pub branch_tip: Option<CommitId>,
    /// The work tree, if the caller has just read it.
    pub work_tree: Option<(Tree, &'a Snapshot)>,
    /// Ids, or their first digits, that must be in the bundle.
    pub expect: &'a [String],
    pub merge: &'a [BundleFile],
}

/// A new seal.
pub struct Sealed {
    pub id: RecordId,
    pub attempt: u32,
    pub tree: Digest,
    /// Whether it lists new runs, and none of them is about its tree.
    pub runs_elsewhere: bool,
}

struct Candidate<'a> {
    tree: Tree,
    snapshot: Option<Cow<'a, Snapshot>>,
}

impl<'a> Sealer<'a> {
    /// A sealer of the work tree, with nothing to merge or expect.
    pub fn new(writer: &'a Writer) -> Self {
        Self {
            writer,
            has_checkout: true,
            base: None,
            read_base: None,
            has_no_base: false,
            branch_tip: None,
            work_tree: None,
            expect: &[],
            merge: &[],
        }
    }

    pub fn seal(&self) -> std::result::Result<Sealed, Refusal> {
        let place = &self.writer.place;
        // A caller that has read the work tree has carried its failures over too.
        let must_read =
            self.has_checkout && self.work_tree.is_none() && place.workspace()?.is_git();
        let snapshot = must_read.then(|| place.snapshot()).transpose()?;
        if let Some(snapshot) = &snapshot {
            carry::gather(self.writer, &self.writer.evidence()?, snapshot.manifest.digest())?;
        }
        place.observer.working("sealing", || self.merge_and_sign(snapshot))
    }

    fn merge_and_sign(&self, snapshot: Option<Snapshot>) -> std::result::Result<Sealed, Refusal> {
        let Writer { place, policy, recorder, .. } = self.writer;
        let ids = |evidence: &Evidence| evidence.records().map(|record| record.id).collect();
        // Read before the lock is taken: two sealers that merge each other must not wait for each other.
        let (mut parts, mut merged, mut incoming) = (Vec::new(), Evidence::default(), Vec::new());
        for other in self.merge {
            let evidence = other.read(self.writer.examiner())?;
            if evidence.records().next().is_none() {
                return Err(Error::new(format!("{} holds no record", other.path().display()))
                    .with_fix("check the job that should have made it")
                    .into());
            }
            parts.push(ids(&evidence));
            merged.merge(evidence);
            for item in other.envelopes()? {
                incoming.push(item?.1.to_line()?);
            }
        }

        let locked = recorder.lock()?;
        let mut evidence = recorder.read(locked.file(), self.writer.examiner())?;
        // Attestations alone name no tree, so they join the one that the bundle is about.
        if merged.records().all(|record| record.attestry().is_none()) {
            parts.push(ids(&evidence));
        }
        evidence.merge(merged);
        self.check_expected(&evidence).map_err(Refusal::Missing)?;
        let repository = self.writer.repository(&evidence)?;
        let open = Unsealed::of(&evidence, &recorder.task, repository.as_ref())
            .map_err(|e| e.at(recorder.bundle.path().display()))?;
        let vouched = Vouched::of(&evidence, policy, repository.as_ref());
        let candidate = self.candidate(&open, &vouched, &parts, snapshot)?;
        self.warn_of_foreign(&evidence, repository.as_ref());
        let mut reading = None;
        let read = |base: &PinnedBase, snapshot: &Snapshot, changes: &[Change]| {
            let changed = Changed { tree: &candidate.tree, snapshot, base, changes };
            changed
                .signed_reading(self.writer, &evidence, repository.as_ref())
                .map(|it| reading = it)
        };
        let base = self.base(&vouched, &candidate, read)?;
        let mut seal = self.predicate(&open, &vouched, &candidate, base, repository.clone())?;
        seal.records.extend(reading.iter().map(Envelope::id));
        seal.records.sort();
        let envelope = sign(&recorder.key, &Statement::about(&candidate.tree, &[], &seal))?;

        let mut present =
            if incoming.is_empty() { HashSet::new() } else { locked.line_digests()? };
        let new = incoming.into_iter().filter(|line| present.insert(Digest::of(line)));
        locked
            .append(new.map(Ok).chain(reading.iter().chain([&envelope]).map(Envelope::to_line)))?;
        if let Some(snapshot) = &candidate.snapshot {
            place.workspace()?.remember(&snapshot.manifest);
        }
        let tree = candidate.tree.digest;
        let runs = open.records.iter();
        let mut runs = runs
            .filter_map(|record| Some((record.attestry()?.0.digest, record.check()?.tree_after)))
            .peekable();
        let runs_elsewhere = runs.peek().is_some()
            && runs.all(|(before, after)| before != tree && after != Some(tree));
        Ok(Sealed { id: envelope.id(), attempt: seal.attempt, tree, runs_elsewhere })
    }

    fn warn_of_foreign(&self, evidence: &Evidence, ours: Option<&Repository>) {
        let foreign = evidence.records().filter(|record| record.is_foreign(ours));
        let names: Vec<_> =
            foreign.filter_map(|record| record.attestry()?.1.meta().repository.as_ref()).collect();
        if let (Some(ours), Some(other)) = (ours, names.first()) {
            self.writer.place.observer.warn(&format!(
                "left out {} of another repository: {other} is not {ours}. If they are one, say so with --repository",
                count(names.len(), "record")
            ));
        }
    }

    fn check_expected(&self, evidence: &Evidence) -> Result<()> {
        let present = |id: &String| match id.parse::<RecordId>() {
            Ok(id) => evidence.get(&id).is_some(),
            Err(_) => evidence.records().any(|record| record.id.0.starts_with(id)),
        };
        match self.expect.iter().filter(|id| !present(id)).collect::<Vec<_>>() {
            missing if missing.is_empty() => Ok(()),
            missing => Err(Error::new(format!(
                "nothing was sealed: {} lacks the expected record {}",
                self.writer.recorder.bundle.path().display(),
                few(missing)
            ))
            .with_fix("merge the bundle that holds it, or run that check again")),
        }
    }

    fn candidate(
        &self,
        open: &Unsealed<'_>,
        vouched: &Vouched<'_>,
        parts: &[HashSet<RecordId>],
        read: Option<Snapshot>,
    ) -> Result<Candidate<'a>> {
        if let Some((tree, snapshot)) = &self.work_tree {
            return Ok(Candidate { tree: tree.clone(), snapshot: Some(Cow::Borrowed(snapshot)) });
        }
        let (records, heads) = vouched.current().unwrap_or((&open.records, &open.heads));
        let on_disk = || {
            let workspace = self.writer.place.workspace()?;
            let mut snapshot = read.map_or_else(|| self.writer.place.snapshot(), Ok)?;
            // Bundles that were downloaded into the checkout are no part of what the jobs checked.
            let merged: Vec<_> = self.merge.iter().map(BundleFile::path).collect();
            let mut known = records.iter().copied().chain(heads.iter().map(|head| head.record));
            if let Some((without, _)) = workspace.without(&snapshot.manifest, &merged)?
                && known.any(|record| {
                    record.attestry().is_some_and(|(tree, _)| tree.digest == without.digest())
                })
            {
                let tree = vouched.tree(without.digest());
                snapshot.manifest = without;
                return Ok(Candidate { tree, snapshot: Some(Cow::Owned(snapshot)) });
            }
            Ok(Candidate {
                tree: workspace.identify(&snapshot)?,
                snapshot: Some(Cow::Owned(snapshot)),
            })
        };
        if self.has_checkout {
            return on_disk();
        }
        let stated: BTreeSet<Digest> =
            parts.iter().flat_map(|part| current_trees(records, heads, part)).collect();
        match stated.first() {
            None if self.merge.is_empty() && open.records.is_empty() => on_disk(),
            None => Err(Error::new("there is no checkout here, and no trusted record says which tree to seal")
                .with_fix("merge a job that ran a check with a trusted key, or seal in a checkout")),
            Some(tree) if stated.len() == 1 => Ok(Candidate { tree: vouched.tree(*tree), snapshot: None }),
            Some(_) => on_disk().ok().filter(|disk: &Candidate<'_>| stated.contains(&disk.tree.digest)).ok_or_else(|| {
                let trees = few(stated.iter().map(Digest::short));
                Error::new(format!("there is no checkout here, and the records are about different trees: {trees}"))
                    .with_fix("run every job on the same commit, or seal in a checkout")
            }),
        }
    }

    fn predicate(
        &self,
        open: &Unsealed<'_>,
        vouched: &Vouched<'_>,
        candidate: &Candidate<'_>,
        (base, no_history): (Option<Base>, bool),
        repository: Option<Repository>,
    ) -> Result<Seal> {
        let Writer { place, policy, recorder, .. } = self.writer;
        let (workspace, tree) = (place.workspace()?, candidate.tree.digest);
        let highest = open.heads.iter().max_by_key(|head| head.seal.attempt);
        let attempt =
            highest.map_or(0, |head| head.seal.attempt).checked_add(1).ok_or_else(|| {
                Error::new("a seal in the bundle has an impossible attempt number")
                    .with_fix("start a new bundle")
            })?;
        let manifest = candidate.snapshot.as_ref().map(|snapshot| &snapshot.manifest);
        let since_previous = highest.and_then(|head| match head.tree.digest == tree {
            true => Some(Listing::default()),
            false => Some(workspace.recall(head.tree, head.seal)?.changes_to(manifest?).into()),
        });
        let ignored = match &candidate.snapshot {
            Some(snapshot) => runner::ignored(workspace, snapshot, policy)?.into(),
            None => {
                let believed = vouched.current().map_or(&[][..], |(_, heads)| heads);
                ignored_by(
                    open.heads.iter().chain(believed).filter(|head| head.tree.digest == tree),
                )
            }
        };
        let mut host = host();
        let redacted = |text: &str| redactors::ambient(recorder.key.secrets()).text(text);
        host.ci = host.ci.map(|ci| redacted(&ci));
        let origin = workspace.origin().filter(|origin| {
            repository.as_ref().is_some_and(|ours| ours != origin)
                && redacted(origin.as_str()) == origin.as_str()
        });
        let foreign_seals = open.foreign.iter().filter(|record| record.seal().is_some());

        Ok(Seal {
            meta: Meta { repository, ..recorder.meta()? },
            attempt,
            previous: open.heads.iter().map(|head| head.record.id).collect(),
            records: open.records.iter().map(|record| record.id).collect(),
            attestations: open.attestations.clone(),
            left_out: foreign_seals.map(|record| record.id).collect(),
            repository: None,
            origin,
            base,
            branch_tip: self.branch_tip.clone(),
            no_history,
            expects_reading: true,
            since_previous,
            inputs: manifest.map(|tree| policy.parts(tree)).unwrap_or_default(),
            ignored,
            host,
        })
    }

    /// The seal's base, and whether there is no commit that could be one. Where the files of both
    /// trees are at hand, they are given to `read`.
    fn base(
        &self,
        vouched: &Vouched<'_>,
        candidate: &Candidate<'_>,
        read: impl FnOnce(&PinnedBase, &Snapshot, &[Change]) -> Result<()>,
    ) -> Result<(Option<Base>, bool)> {
        let Writer { place, policy, .. } = self.writer;
        let (workspace, tree) = (place.workspace()?, candidate.tree.digest);
        let named = match &self.base {
            Some(named) => Some(named),
            None if self.read_base.is_some() => None,
            None => vouched.inherited(tree)?.or_warn(place.observer),
        };
        let snapshot = candidate.snapshot.as_ref();
        let Some(snapshot) = snapshot.filter(|_| workspace.is_git()) else {
            let base = named
                .map(|commit| vouched.base(commit, tree))
                .transpose()?
                .or(vouched.inferred(tree));
            let is_first = (snapshot.is_some()
                && policy.both().any(|it| it.default_branch.is_some()))
                || vouched.has_no_history(tree);
            let inferred = base.and_then(|base| base.inferred.clone()).filter(|_| named.is_none());
            return Ok((
                base.map(|base| Base { inferred, ..base.clone() }),
                base.is_none() && is_first,
            ));
        };
        let found;
        let base = match (self.read_base, named) {
            (Some(known), _) => known,
            (None, Some(commit)) => {
                found = named_base(workspace, commit, self.base.is_none())?;
                &found
            }
            (None, None) if self.has_no_base => return Ok((None, false)),
            (None, None) => match infer_base(workspace, policy, vouched, snapshot)? {
                Inferred::Found(base) => {
                    found = base;
                    &found
                }
                Inferred::NoHistory => return Ok((None, true)),
                Inferred::NotAsked => {
                    return Ok((vouched.inferred(tree).cloned(), vouched.has_no_history(tree)));
                }
                Inferred::Unknown(_) => return Ok((None, false)),
            },
        };
        let changes = workspace.changes((&base.commit, &base.manifest), &snapshot.manifest)?;
        read(base, snapshot, &changes)?;
        Ok((Some(base.with_changes(changes)), false))
    }
}

/// All the ignored paths that these seals saw. They can only count against the candidate.
fn ignored_by<'a>(seals: impl Iterator<Item = &'a verify::Sealed<'a>>) -> Listing<TreePath> {
    let (mut paths, mut omitted) = (BTreeSet::new(), 0);
    for sealed in seals {
        paths.extend(sealed.seal.ignored.items.iter().cloned());
        omitted = omitted.max(sealed.seal.ignored.omitted);
    }
    let listing = Listing::from(Vec::from_iter(paths));
    Listing { omitted: omitted.max(listing.omitted), ..listing }
}

/// The trees that are current in `part`, one of the merged bundles: those of its unsealed
/// `records`, or else of its newest seals.
fn current_trees(
    records: &[&Record],
    heads: &[verify::Sealed<'_>],
    part: &HashSet<RecordId>,
) -> Vec<Digest> {
    let records = records.iter().filter(|record| part.contains(&record.id));
    let records: Vec<_> =
        records.filter_map(|record| Some((record.attestry()?.0.digest, record.check()))).collect();
    let started_on: HashSet<Digest> = records.iter().map(|(tree, _)| *tree).collect();
    let mut trees = Vec::new();
    for (tree, run) in records {
        // A run on the base, or one after which the checks started again, is not about the candidate.
        let after = run.and_then(|run| run.tree_after).filter(|after| *after != tree);
        let is_superseded = after.is_some_and(|after| started_on.contains(&after));
        if !is_superseded && !run.is_some_and(|run| run.is_extra()) {
            trees.push(tree);
        }
    }
    if trees.is_empty() {
        let heads = heads.iter().filter(|head| part.contains(&head.record.id));
        trees.extend(heads.map(|head| head.tree.digest));
    }
    trees
}

/// The base of the work tree, where none is named or inherited.
pub fn infer_base(
    workspace: &Workspace,
    policy: &Policy,
    vouched: &Vouched<'_>,
    snapshot: &Snapshot,
) -> Result<Inferred> {
    let manifest = &snapshot.manifest;
    let earlier = vouched.inferred(manifest.digest()).map(|base| &base.commit);
    base::infer(
        workspace,
        policy,
        &policy.paths,
        Judged { manifest, snapshot: Some(snapshot), commit: None, earlier },
    )
}

/// Reads a base that someone named, which must be an ancestor of HEAD.
pub fn named_base(workspace: &Workspace, base: &CommitId, inherited: bool) -> Result<PinnedBase> {
    workspace.require_ancestor(base).map_err(|error| match error.fix().filter(|_| inherited) {
        Some(fix) => error.clone().with_fix(format!("that is the previous attempt's base; after a rebase, name the new one with --base. Otherwise: {fix}")),
        None => error,
    })?;
    Ok(PinnedBase {
        commit: base.clone(),
        manifest: workspace.commit_tree(base)?.1,
        inferred: None,
    })
}
