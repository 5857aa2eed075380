//! What the reviews of the candidate come to.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use super::workers::is_named_after;
use crate::format::predicate::Base;
use crate::format::{Body, CommitId, Digest, RecordId, Time, TreePath};
use crate::policy::Policy;
use crate::verify::ledger::authenticate::Signed;
use crate::verify::ledger::history::{Entry, Sealed};
use crate::verify::ledger::record::count_signers;
use crate::verify::runs::context::Context;
use crate::verify::verdict::Problem;

/// Those who approve: signers, and people on a forge.
#[derive(Clone, Default)]
pub struct Approvers<'a> {
    pub signers: Vec<&'a Signed>,
    pub people: BTreeSet<&'a str>,
}

impl Approvers<'_> {
    /// A person and the signer that is named after that person are one reviewer.
    pub fn count(&self, policy: &Policy) -> usize {
        let is_another = |signed: &&Signed| {
            !self.people.iter().any(|person| is_named_after(policy.signer(signed.signer), person))
        };
        count_signers(self.signers.iter().copied().filter(is_another)) + self.people.len()
    }

    pub fn names(&self, policy: &Policy) -> Vec<String> {
        let signers = policy.names(self.signers.iter().map(|signed| signed.signer));
        let people = self.people.iter().map(|person| (*person).to_owned());
        BTreeSet::from_iter(signers.into_iter().chain(people)).into_iter().collect()
    }
}

/// The files and folders that a reviewer lists as read.
pub struct Read(HashSet<PathBuf>);

impl Read {
    pub fn of(listed: &[String]) -> Option<Self> {
        let paths = listed.iter().filter_map(|path| TreePath::normalise(path).ok());
        (!listed.is_empty()).then(|| Self(paths.map(|path| path.as_path().into()).collect()))
    }

    pub fn covers(&self, path: &TreePath) -> bool {
        path.as_path().ancestors().any(|place| self.0.contains(place))
    }
}

/// The seals of a review's tree, the earliest first.
pub fn seals_of<'a>(review: &Entry<'_>, context: &Context<'a>) -> Vec<Sealed<'a>> {
    let mut seals = context.history.seals.clone();
    seals.retain(|sealed| sealed.tree.digest == review.tree.digest);
    seals.sort_by_key(|sealed| (sealed.seal.attempt, sealed.seal.meta.time));
    seals
}

/// The first seal that gave a review's tree a base, if that was before the review was `given`.
pub fn based_before<'a>(
    review: &Entry<'_>,
    given: Time,
    context: &Context<'a>,
) -> Option<Sealed<'a>> {
    let first = seals_of(review, context).into_iter().find(|sealed| sealed.seal.base.is_some())?;
    let is_earlier = review.attempt().is_none_or(|attempt| first.seal.attempt < attempt);
    (is_earlier && first.seal.meta.time.unix() <= given.unix()).then_some(first)
}

#[derive(Default)]
pub struct Tally<'a> {
    pub counted: Approvers<'a>,
    /// Those who count, and those who would if their approvals were fresh.
    pub were_fresh: Approvers<'a>,
    /// Why approvals do not count.
    pub reasons: Vec<String>,
    pub problems: Vec<Problem>,
    /// The objections that stand, and the approvals that count.
    pub standing: Vec<RecordId>,
    /// For each approval that counts, the files that it lists as read; `None` if it has no list.
    pub read: Vec<Option<Read>>,
    pub excused: Vec<RecordId>,
}

/// §6, "After a rebase": whether a review of another tree is of the candidate's change.
pub struct Rebase<'a, 'b> {
    context: &'b Context<'a>,
    /// That of the candidate's changes; `None` where no review is carried over.
    patch: Option<Digest>,
}

impl<'a, 'b> Rebase<'a, 'b> {
    pub fn of(context: &'b Context<'a>) -> Self {
        let pinned = context.pinned().filter(|_| context.policy.review.survives_rebase);
        Self {
            context,
            patch: pinned.and_then(|base| Some(base.manifest?.patch_digest(base.changes))),
        }
    }

    fn has_patch(&self, base: &Base) -> bool {
        self.patch.is_some() && base.patch == self.patch
    }

    /// The seals that say that the tree of `review` is the candidate's change, each with its base.
    fn seals(&self, review: &Entry<'_>) -> impl Iterator<Item = (Sealed<'a>, &'a Base)> {
        let seals = self.context.history.seals.iter();
        let of_it = seals.filter(|sealed| sealed.tree.digest == review.tree.digest);
        let bases = of_it.filter_map(|sealed| Some((*sealed, sealed.seal.base.as_ref()?)));
        bases.filter(|(_, base)| self.has_patch(base))
    }

    /// Any seal can say so, or spoiling its signature would shed the objection.
    pub fn carries_objection(&self, review: &Entry<'_>) -> bool {
        self.patch.is_some() && self.seals(review).next().is_some()
    }

    /// A trusted seal must say so, and of the base that the approval was given on.
    pub fn carries_approval(&self, review: &Entry<'_>, given_on: Option<&CommitId>) -> bool {
        let vouches = |(sealed, base): (Sealed<'_>, &Base)| {
            self.context.history.trusts(sealed) && Some(&base.commit) == given_on
        };
        self.patch.is_some() && self.seals(review).any(vouches) && !self.is_hearsay(review)
    }

    /// A sealer with no keys and no checkout copies the patch from the runs. The approved tree need
    /// not pass, so all of those may be forged.
    fn is_hearsay(&self, review: &Entry<'_>) -> bool {
        let entries = self.context.history.entries.iter();
        let mut is_hearsay = false;
        for entry in entries.filter(|entry| entry.tree.digest == review.tree.digest) {
            let (base, is_imported) = match entry.body {
                Body::Check(run) => (&run.base, run.imported),
                Body::Reuse(reuse) => (&reuse.base, false),
                _ => continue,
            };
            if base.as_ref().is_some_and(|base| self.has_patch(base)) {
                if entry.is_trusted() && !is_imported {
                    return false;
                }
                is_hearsay = true;
            }
        }
        is_hearsay
    }
}
