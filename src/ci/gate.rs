//! `attestry ci gate`, `merged` and `release`: sealing and verifying a commit. None of them runs
//! anything from it.

use std::path::Path;

use super::job::Job;
use crate::error::{Error, Result};
use crate::format::{RecordId, Time};
use crate::ingest::forge::Review;
use crate::load::{Place, Question};
use crate::policy::Role;
use crate::sign::Key;

use crate::verify::{Detail, Evidence, History, Verdict};
use crate::write::carry;
use crate::write::recover::recover;
use crate::write::relay::relay;
use crate::write::seal::{Refusal, Sealer};
use crate::write::unsealed::Unsealed;
use crate::write::writer::Writer;

/// How often to seal, while other jobs keep adding to the task.
const ROUNDS: usize = 3;

impl Job<'_> {
    /// Adds what the jobs handed over to the task's history, seals it and pushes it. `reviews` stand
    /// in for the forge's.
    pub fn seal(
        &mut self,
        open_key: impl FnOnce() -> Result<Key>,
        reviews: Result<Option<Vec<Review>>>,
    ) -> Result<RecordId> {
        let mut place = self.place();
        let folder = self.evidence_folder(&place)?;
        self.pull(&place)?;
        let has_history = place.bundle()?.holds_envelopes();
        let received = self.collect(&folder).and_then(|()| self.receive(&place, &folder));
        // The runs are kept first, since a failure must count even if no seal can be made.
        let received = self.pushed(&place, received)?;
        // A gate that only a review started has no job before it.
        let expects_none = reviews != Ok(None) || (self.evidence.is_none() && self.forge.is_none());
        if !(received || expects_none && has_history) {
            return Err(nothing_handed_over(&folder));
        }
        place.handover = Some(folder);
        let writer = self.writer(place, open_key()?)?;
        let gathered = recover(&writer).and_then(|()| {
            self.follow_queue(&writer)?;
            self.gather(&writer, reviews?)
        });
        self.close(&writer, gathered)
    }

    /// Prepares the verdict on a commit that was merged. With a key, it relays the reviews once
    /// more, and seals again if the task has moved on since it sealed this tree.
    pub fn follow_merge(&mut self, key: Option<Key>, reviews: Option<Vec<Review>>) -> Result<()> {
        self.pull(&self.place())?;
        let is_sealed = self.find_sealed_base(&self.place())?;
        if self.follow_receipt()? {
            return Ok(());
        }
        if is_sealed {
            self.seal_again(key, reviews)?;
        }
        self.time_receipt();
        Ok(())
    }

    fn seal_again(&self, key: Option<Key>, reviews: Option<Vec<Review>>) -> Result<()> {
        let mut place = self.place();
        let Some(key) = key else { return Ok(()) };
        place.handover = Some(self.evidence_folder(&place)?);
        let writer = self.writer(place, key)?;
        // The key may be there only to sign a summary.
        if !writer.may_be_trusted(Role::Seal) {
            return Ok(());
        }
        let gathered = self.gather(&writer, reviews);
        if gathered.is_ok() && self.is_sealed(&writer)? {
            return Ok(());
        }
        self.close(&writer, gathered).map(drop)
    }

    /// The verdict on the job's commit, by its bundle as that is now.
    pub fn verify(&self, question: Question) -> Result<(Verdict, Evidence)> {
        self.verify_in(&self.bundle, question)
    }

    pub(super) fn verify_in(
        &self,
        bundle: &Path,
        question: Question,
    ) -> Result<(Verdict, Evidence)> {
        let mut place = self.place();
        place.named_bundle = Some(bundle.into());
        let loaded = self.policy(&place)?;
        let question = Question {
            commit: Some(self.commit.clone()),
            base: self.base.clone(),
            repository: self.repository(&loaded),
            no_bundle_is_empty: true,
            ..question
        };
        question.ask(&place, &loaded)
    }

    fn writer(&self, mut place: Place, key: Key) -> Result<Writer> {
        self.relate(&mut place, None)?;
        let loaded = self.policy(&place)?;
        let repository = self.repository(&loaded);
        Writer::new(place, loaded.policy, key, repository)
    }

    fn pushed<T>(&self, place: &Place, outcome: Result<T>) -> Result<T> {
        match &self.remote {
            Some(remote) => remote.push_after(place, &self.task, outcome),
            None => outcome,
        }
    }

    /// An entry below this one may have been merged since the checks ran. Their base then stays,
    /// if it is an earlier tip of the branch.
    fn follow_queue(&mut self, writer: &Writer) -> Result<()> {
        let Some(base) = self.base.as_ref().filter(|_| self.is_queued) else { return Ok(()) };
        let (workspace, evidence) = (writer.place.workspace()?, writer.evidence()?);
        let head = workspace.resolve("HEAD")?;
        let trusted = evidence.records().filter(|record| record.is_trusted(&writer.policy));
        let runs = trusted.filter_map(|record| Some((record.attestry()?.0, record.check()?)));
        let own = runs.filter(|(tree, run)| tree.commit.as_ref() == Some(&head) && !run.imported);
        let last = own.max_by_key(|(_, run)| run.meta.time).and_then(|(_, run)| run.base.as_ref());
        if let Some(earlier) = last.map(|base| &base.commit)
            && workspace.is_ancestor(earlier, base)?
        {
            self.base = Some(earlier.clone());
        }
        Ok(())
    }

    /// Whether a trusted seal has HEAD's tree on the job's base. A queue or a fast-forward merges the
    /// very commit that was sealed, and then its base may be an earlier one, which gives the policy.
    fn find_sealed_base(&mut self, place: &Place) -> Result<bool> {
        let Some(base) = self.base.clone().filter(|_| self.bundle.exists()) else {
            return Ok(false);
        };
        let (loaded, workspace, now) = (self.policy(place)?, place.workspace()?, Time::now());
        let evidence = place.evidence(&loaded.policy, now, Detail::default())?;
        let Some(tree) = self.checkout()?.map(|(tree, _)| tree.clone()) else { return Ok(false) };
        let repository = self.repository(&loaded);
        let history = History::sealed(&evidence, &loaded.policy, repository.as_ref(), now);
        let trusted = history.seals.iter().rev().filter(|sealed| sealed.is_trusted);
        let of_tree = trusted.filter(|sealed| sealed.tree.digest == tree.digest);
        let bases: Vec<_> = of_tree
            .filter_map(|sealed| Some((sealed.tree, &sealed.seal.base.as_ref()?.commit)))
            .collect();
        if bases.iter().any(|(_, sealed)| **sealed == base) {
            return Ok(true);
        }
        for (_, earlier) in bases.into_iter().filter(|(sealed, _)| sealed.commit == tree.commit) {
            if workspace.is_ancestor(earlier, &base)? {
                (self.base, self.target) = (Some(earlier.clone()), Some(earlier.clone()));
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Signs in this tree's failures in other tasks, and the reviews.
    fn gather(&self, writer: &Writer, reviews: Option<Vec<Review>>) -> Result<()> {
        if let Some(tree) = self.tree()? {
            carry::gather(writer, &writer.evidence()?, tree)?;
        }
        let number = self.change.as_ref().and_then(|id| id.parse().ok());
        let asked = self
            .forge
            .zip(number)
            .filter(|_| writer.policy.both().any(|it| !it.review.people.is_empty()));
        let reviews = match (reviews, asked) {
            (Some(given), _) => given,
            (None, Some((forge, number))) => forge.reviews(number)?,
            (None, None) => return Ok(()),
        };
        let theirs = reviews.first().map(|review| review.pull_request.number);
        if let Some((theirs, ours)) = theirs.zip(number).filter(|(theirs, ours)| theirs != ours) {
            return Err(Error::new(format!(
                "the reviews are of the pull request {theirs}, not {ours}"
            ))
            .with_fix("give --reviews those of this change"));
        }
        if !relay(writer, &reviews)?.is_empty() {
            writer.warn_unless_trusted(Role::Relay);
        }
        Ok(())
    }

    /// Whether the bundle ends in one seal, of HEAD's tree on the job's base.
    fn is_sealed(&self, writer: &Writer) -> Result<bool> {
        let (evidence, tree) = (writer.evidence()?, self.tree()?);
        let open = Unsealed::of(&evidence, &self.task, writer.recorder.repository.as_ref())?;
        Ok(open.records.is_empty()
            && open.only_head().is_ok_and(|head| {
                let base = head.seal.base.as_ref().map(|base| &base.commit);
                Some(head.tree.digest) == tree && base == self.base.as_ref()
            }))
    }

    /// Seals and pushes, and does so again if another job pushed meanwhile.
    fn close(&self, writer: &Writer, gathered: Result<()>) -> Result<RecordId> {
        let place = &writer.place;
        let mut seal = self.pushed(place, gathered.and_then(|()| self.seal_commit(writer)))?;
        for _ in 1..ROUNDS {
            if self.pull(place)? == 0 {
                break;
            }
            seal = self.pushed(place, self.seal_commit(writer))?;
        }
        if let Some(remote) = &self.remote
            && let Err(error) =
                remote.visit(place, |shelf| shelf.update_index(&self.task, self.observer))
        {
            self.observer.warn(&format!("the index of trees is behind: {}", error.message()));
        }
        Ok(seal)
    }

    /// It is the commit that is sealed, whatever the job has downloaded into its checkout.
    fn seal_commit(&self, writer: &Writer) -> Result<RecordId> {
        let checkout = self.checkout()?;
        let sealer = Sealer {
            has_checkout: checkout.is_some(),
            work_tree: checkout.map(|(tree, files)| (tree.clone(), files)),
            base: self.base.clone(),
            branch_tip: self.branch_tip(&writer.place, &writer.policy)?,
            ..Sealer::new(writer)
        };
        let sealed = sealer.seal().map_err(Refusal::into_error)?;
        self.observer.note(&format!("sealed attempt {}: {}", sealed.attempt, sealed.id));
        writer.warn_unless_trusted(Role::Seal);
        Ok(sealed.id)
    }
}

fn nothing_handed_over(folder: &Path) -> Error {
    Error::new(format!("no job handed over a bundle: {} holds none", folder.display())).with_fix(
        "read the log of the job that runs attestry ci check; it must pass on its --evidence folder however it ends",
    )
}
