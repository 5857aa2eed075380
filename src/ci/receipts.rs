//! Receipts in CI: `ci merged` signs one for its commit, and `ci release` puts those of a range in
//! its bundle. Which of them count is the verifier's to say.

use std::collections::HashSet;
use std::io::Cursor;

use super::job::{Job, Timing};
use crate::error::{Error, Result};
use crate::format::bundle::Reader;
use crate::format::receipt::Receipt;
use crate::format::text::count;
use crate::format::{CommitId, Envelope, RecordId, Repository, Statement, Time};
use crate::load::policy_file::{FILE_NAME, Loaded, from_commit};
use crate::load::{BundleFile, Place, Question, read_evidence};
use crate::policy::Policy;
use crate::report::summary::Verified;
use crate::sign::Key;
use crate::store::remote::Lines;
use crate::verify::{self, AuditedCommit, Detail, Examiner, History, Verdict};

/// The envelopes of `bundle` that `is_wanted` picks.
fn select(bundle: impl std::io::Read, is_wanted: impl Fn(&Envelope) -> bool) -> Result<Vec<u8>> {
    let mut lines = Vec::new();
    for item in Reader::new(bundle)? {
        if let Some(envelope) = item?.envelope.filter(&is_wanted) {
            lines.extend(envelope.to_line()?);
        }
    }
    Ok(lines)
}

fn commit_of(envelope: &Envelope) -> Option<CommitId> {
    Some(Receipt::read(&Statement::read(envelope).ok()?)?.commit().clone())
}

/// The commits that a merged change brought, and the receipts that the remote has for them.
struct Merged {
    place: Place,
    loaded: Loaded,
    /// The merged commit's own policy, which an audit is likely to use.
    next: Option<Loaded>,
    repository: Repository,
    base: CommitId,
    /// Newest first. It is never empty.
    commits: Vec<CommitId>,
    receipts: Vec<u8>,
}

impl Merged {
    fn audit(&self, receipts: &[u8], policy: &Policy) -> Result<Vec<AuditedCommit>> {
        let now = Time::now();
        let examiner = Examiner { policy, now, detail: Detail::default(), own: None };
        let evidence = read_evidence(Cursor::new(receipts), examiner)?;
        let line = (&self.base, &self.commits[..]);
        Ok(verify::audit(&evidence, policy, &self.repository, line, now)?.commits)
    }

    /// How the commits stand by `receipts`: under the policy that judged them, and under their own.
    fn standing(&self, receipts: &[u8]) -> Result<[Vec<AuditedCommit>; 2]> {
        let next = self.next.as_ref().unwrap_or(&self.loaded);
        Ok([self.audit(receipts, &self.loaded.policy)?, self.audit(receipts, &next.policy)?])
    }

    /// The commit before the first that lacks a receipt, unless that is the base.
    fn last_verified(&self) -> Result<Option<&CommitId>> {
        let audited = self.audit(&self.receipts, &self.loaded.policy)?;
        let first = audited.iter().rposition(|commit| commit.receipt.is_none());
        Ok(first.and_then(|first| self.commits.get(first + 1)))
    }

    /// The policy file of `commit`, if that has one where the job's policy lies.
    fn policy_of(&self, commit: &CommitId) -> Result<Option<Loaded>> {
        let workspace = self.place.workspace()?;
        let path = self.loaded.paths(workspace).file;
        Ok(path.and_then(|path| from_commit(workspace, commit, &path, self.loaded.org_file()).ok()))
    }
}

impl Job<'_> {
    /// The receipts at the remote whose commit `is_wanted` picks.
    fn receipts(&self, place: &Place, is_wanted: impl Fn(&CommitId) -> bool) -> Result<Vec<u8>> {
        let all = self.receipts_at.visit(place, |shelf| shelf.receipts())?;
        select(&all[..], |envelope| commit_of(envelope).is_some_and(|commit| is_wanted(&commit)))
    }

    fn merged(&self) -> Result<Merged> {
        let place = self.place();
        let (loaded, workspace) = (self.policy(&place)?, place.workspace()?);
        let repository = self.repository(&loaded).or_else(|| workspace.origin());
        let repository = repository.ok_or_else(|| {
            Error::new("a receipt must name its repository, and none is known")
                .with_fix(format!("put `repository` in {FILE_NAME}, or add --repository URL"))
        })?;
        let head = workspace.resolve(&self.commit)?;
        let base = self.base.clone().filter(|base| *base != head).ok_or_else(|| {
            Error::new("no commit follows the base")
                .with_fix("name the tip before the merge with --target")
        })?;
        let log = workspace.first_parents(&base, &head)?;
        let commits: Vec<_> = log.into_iter().map(|logged| logged.id).collect();
        let receipts = self.receipts(&place, |commit| commits.contains(commit))?;
        let merged = Merged { place, loaded, next: None, repository, base, commits, receipts };
        Ok(Merged { next: merged.policy_of(&head)?, ..merged })
    }

    /// If this change has a receipt already, sets aside all that its task got since. The verdict is
    /// then the one that the receipt rests on. Returns whether that is so.
    pub(super) fn follow_receipt(&mut self) -> Result<bool> {
        // If no receipt can be made, signing one says why.
        let Ok(merged) = self.merged() else { return Ok(false) };
        let [judged, own] = merged.standing(&merged.receipts)?.map(|mut all| all.swap_remove(0));
        let is_ours = own.receipt.is_some() && judged.change == self.change && self.bundle.exists();
        let Some(seal) = judged.seal.filter(|_| is_ours) else { return Ok(false) };
        self.bundle = self.bundle_until(seal, &merged.loaded)?.path().into();
        if judged.base != self.base {
            (self.base, self.target) = (judged.base.clone(), judged.base);
        }
        self.observer.note(&format!("the receipt of commit {} stands", judged.commit.short()));
        Ok(true)
    }

    /// A copy of the task's bundle that ends with `seal`.
    fn bundle_until(&self, seal: RecordId, loaded: &Loaded) -> Result<BundleFile> {
        let place = self.place();
        let evidence = place.evidence(&loaded.policy, Time::now(), Detail::default())?;
        let (mut reached, mut pending) = (HashSet::new(), vec![seal]);
        while let Some(id) = pending.pop() {
            let listing = evidence.get(&id).and_then(|record| record.seal());
            if let (true, Some(seal)) = (reached.insert(id), listing) {
                pending.extend(seal.previous.iter().chain(&seal.records).chain(&seal.attestations));
            }
        }
        let lines = select(place.bundle()?.open()?, |line| reached.contains(&line.id()))?;
        let copy = BundleFile::at(self.scratch.path().join(seal.short()));
        Lines::read(&lines[..], &self.task)?.add_to(&copy).map(|_| copy)
    }

    /// Finds out whether the receipt would be late. The verdict then needs an approval.
    pub(super) fn time_receipt(&mut self) {
        if !self.bundle.exists() {
            return;
        }
        let in_time = self.merged().and_then(|merged| self.passed_in_time(&merged));
        if in_time == Ok(false) {
            self.observer.note(
                "no seal shows that this passed the gate before it was on the branch, so it needs an approval",
            );
        }
        self.receipt = Some(in_time.map(|is| if is { Timing::InTime } else { Timing::Late }));
    }

    /// Whether the change had passed the gate before any of its commits that lack a receipt were
    /// on the branch. Only the gate's seals say where the branch was, so no other can show that.
    fn passed_in_time(&self, merged: &Merged) -> Result<bool> {
        let Merged { place, loaded, repository, .. } = merged;
        let audited = merged.audit(&merged.receipts, &loaded.policy)?;
        let first = audited.iter().rfind(|commit| commit.receipt.is_none());
        let first = first.map_or(&merged.commits[0], |commit| &commit.commit);
        let (workspace, tree) = (place.workspace()?, self.tree()?);

        let now = Time::now();
        let evidence = place.evidence(&loaded.policy, now, Detail::default())?;
        let history = History::sealed(&evidence, &loaded.policy, Some(repository), now);
        let trusted = history.seals.iter().rev().filter(|sealed| sealed.is_trusted);
        for sealed in trusted.filter(|sealed| Some(sealed.tree.digest) == tree) {
            let Some(tip) = &sealed.seal.branch_tip else { continue };
            if tip == first || !workspace.is_ancestor(tip, first)? {
                continue;
            }
            if history.head().is_some_and(|head| head.record.id == sealed.record.id) {
                return Ok(true);
            }
            let then = self.bundle_until(sealed.record.id, loaded)?;
            return Ok(self.verify_in(then.path(), Question::default())?.0.is_verified());
        }
        Ok(false)
    }

    /// Signs and pushes the receipt of the merged commit, if one is due and `verdict` is `verified`.
    /// A key that `may_be_unfit`, such as one for a summary, draws only a warning if it may not seal.
    pub fn push_receipt(
        &self,
        verdict: &Verdict,
        key: impl FnOnce() -> Result<Option<Key>>,
        may_be_unfit: bool,
    ) -> Result<()> {
        let (Some(verified), Some(change), Some(timing)) =
            (Verified::of(verdict), &self.change, self.receipt.clone())
        else {
            return Ok(());
        };
        let Some(key) = key()? else {
            self.observer.warn(
                "with no --key there is no receipt, so an audit will call this commit unverified",
            );
            return Ok(());
        };
        let (merged, late) = (self.merged()?, timing? == Timing::Late);
        let (base, digest) = (&merged.base, merged.loaded.policy.digest);
        if late && merged.policy_of(base)?.is_some_and(|of_base| of_base.policy.digest != digest) {
            return Err(Error::new(
                "a late receipt needs the policy of its base, and another one judged it",
            )
            .with_fix(format!("name no policy and no base, only --target {base}")));
        }
        if late && let Some(last) = merged.last_verified()? {
            return Err(Error::new(format!(
                "a repair starts at the last verified commit, which is {}",
                last.short()
            ))
            .with_fix(format!(
                "run attestry ci check, ci gate and ci merged with --target {last}"
            )));
        }
        let payload = verified.receipt(&merged.commits, change, &self.branch, late)?;
        let mut receipt = Envelope::new(payload, Vec::new());
        receipt.signatures.push(key.sign_envelope(&receipt)?);

        // A change that replaces the sealer's key may get its receipt from either key.
        let why_not = |all: Vec<AuditedCommit>| all.into_iter().find_map(|commit| commit.reason);
        match merged.standing(&receipt.to_line()?)?.map(why_not) {
            [Some(reason), Some(_)] => {
                let cause = format!("the commit stays unverified: {reason}");
                if may_be_unfit {
                    self.observer.warn(&cause);
                    return Ok(());
                }
                return Err(Error::new(cause).with_fix("give --key one that has the seal role"));
            }
            [None, Some(reason)] => self.observer.warn(&format!(
                "under this commit's own policy, {reason}. Keep the old key as `retired` from a later time, or run this again with the new key"
            )),
            _ => {}
        }
        self.receipts_at.visit(&merged.place, |shelf| shelf.push_receipt(&receipt))?;
        let (kind, commits) =
            (if late { "a late" } else { "a" }, count(merged.commits.len(), "commit"));
        let name = self.receipts_at.prefix.receipts();
        self.observer.note(&format!("pushed {kind} receipt for {commits} to {name}"));
        Ok(())
    }

    /// Adds to the bundle the receipts of the commits after `since`. With no clone and no remote,
    /// the bundle must have them already.
    pub fn add_receipts(&self, since: &CommitId) -> Result<()> {
        let place = self.place();
        let workspace = place.workspace()?;
        let log = || workspace.first_parents(since, &workspace.resolve(&self.commit)?);
        let line: Option<HashSet<_>> = (workspace.is_git().then(log).transpose()?)
            .map(|log| log.into_iter().map(|logged| logged.id).collect());
        if self.receipts_at.address.is_none() && workspace.origin().is_none() {
            return Ok(());
        }
        let is_wanted = |commit: &CommitId| line.as_ref().is_none_or(|line| line.contains(commit));
        let receipts = Lines::read(&self.receipts(&place, is_wanted)?[..], &self.task)?;
        let added = receipts.add_to(&place.bundle()?)?.lines;
        self.observer.note(&format!("added {} to the bundle", count(added, "receipt")));
        Ok(())
    }
}
