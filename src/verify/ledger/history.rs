//! The history: the newest seal and all that it reaches (`spec/verification.md`, §1). The later
//! rules see records only as its entries, whose signatures are those that count.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::authenticate::Signed;
use super::order::{Moment, earliest};
use super::record::{Evidence, Record};
use crate::format::predicate::{Base, Seal};
use crate::format::{Body, RecordId, Repository, Time, Tree};
use crate::policy::{Policy, SignerId};

/// A seal, with the record that carries it.
#[derive(Clone, Copy)]
pub struct Sealed<'a> {
    pub record: &'a Record,
    pub tree: &'a Tree,
    pub seal: &'a Seal,
}

impl<'a> Sealed<'a> {
    pub fn of(record: &'a Record) -> Option<Self> {
        Some(Self { record, tree: record.attestry()?.0, seal: record.seal()? })
    }

    pub fn order(&self) -> (u32, RecordId) {
        (self.seal.attempt, self.record.id)
    }

    pub fn repository(&self) -> Option<&'a Repository> {
        self.seal.meta.repository.as_ref().or(self.seal.repository.as_ref())
    }
}

/// A record other than a seal.
pub struct Entry<'a> {
    pub record: &'a Record,
    pub tree: &'a Tree,
    pub body: &'a Body,
    /// The first seal that lists it.
    pub sealed: Option<Sealed<'a>>,
    /// Its trusted signatures. A record of another repository has none.
    pub signatures: Cow<'a, [Signed]>,
    /// The earliest trusted timestamp on it, or on a seal that reaches it.
    pub existed: Option<Time>,
}

impl<'a> Entry<'a> {
    pub fn attempt(&self) -> Option<u32> {
        self.sealed.map(|sealed| sealed.seal.attempt)
    }

    pub fn moment(&self) -> Moment<'a> {
        Moment::new(self.record.id, self.body.meta(), self.attempt())
    }

    pub fn is_trusted(&self) -> bool {
        !self.signatures.is_empty()
    }

    pub fn is_signed_by(&self, signers: &[SignerId]) -> bool {
        self.signatures.iter().any(|signed| signers.contains(&signed.signer))
    }

    pub fn signer_names(&self, policy: &Policy) -> Vec<String> {
        policy.names(self.signatures.iter().map(|signed| signed.signer))
    }
}

/// The records that the rules look at.
pub struct History<'a> {
    policy: &'a Policy,
    /// The trusted seals that no other reaches, oldest first. A whole chain has one.
    pub heads: Vec<Sealed<'a>>,
    /// Oldest first.
    pub seals: Vec<Sealed<'a>>,
    /// By the time that each states, then by id.
    pub entries: Vec<Entry<'a>>,
    /// The repository that the evidence is for, where that is known.
    pub repository: Option<&'a Repository>,
}

/// The ids of all seals that are reached from `starts` in one step or more. It loops rather than
/// recurses, since a chain may be very deep.
pub fn ancestors(evidence: &Evidence, starts: &[Sealed<'_>]) -> HashSet<RecordId> {
    let mut reached = HashSet::new();
    let mut pending: Vec<&Seal> = starts.iter().map(|start| start.seal).collect();
    while let Some(seal) = pending.pop() {
        let new = seal.previous.iter().filter(|id| reached.insert(**id));
        pending.extend(new.filter_map(|id| evidence.get(id)?.seal()));
    }
    reached
}

/// The time of a record's earliest trusted timestamp.
pub fn stamped(record: &Record) -> Option<Time> {
    record.signatures.iter().filter_map(|signed| signed.stamped).min()
}

/// Those of `seals` that no other of them reaches or leaves out, oldest first.
fn heads<'a>(evidence: &Evidence, mut seals: Vec<Sealed<'a>>) -> Vec<Sealed<'a>> {
    let reached = ancestors(evidence, &seals);
    seals.retain(|sealed| !reached.contains(&sealed.record.id));
    let mut left_out: HashSet<RecordId> = HashSet::new();
    for sealed in &seals {
        let is_foreign = |id: &&RecordId| {
            evidence.get(id).is_some_and(|other| other.is_foreign(sealed.repository()))
        };
        left_out.extend(sealed.seal.left_out.iter().filter(is_foreign));
    }
    seals.retain(|sealed| !left_out.contains(&sealed.record.id));
    seals.sort_by_key(Sealed::order);
    seals
}

impl<'a> History<'a> {
    /// What the trusted seals reach. Where the caller `pinned` a repository, the seals of others
    /// are passed over, unless there are only those.
    pub fn sealed(
        evidence: &'a Evidence,
        policy: &'a Policy,
        pinned: Option<&'a Repository>,
    ) -> Self {
        let every: Vec<_> = evidence.records().filter_map(Sealed::of).collect();
        let all = || every.iter().copied();
        let mut trusted: Vec<_> = all().filter(|sealed| sealed.record.is_trusted(policy)).collect();
        if trusted.iter().any(|sealed| !sealed.record.is_foreign(pinned)) {
            trusted.retain(|sealed| !sealed.record.is_foreign(pinned));
        }
        let heads = heads(evidence, trusted);
        let reached = ancestors(evidence, &heads);
        let earlier = all().filter(|sealed| reached.contains(&sealed.record.id));
        let seals = earlier.chain(heads.iter().copied()).collect();
        let repository = pinned.or_else(|| heads.last()?.repository());
        let mut history = Self::of(evidence, policy, seals, repository);
        history.entries.retain(|entry| entry.sealed.is_some());
        Self { heads, ..history }
    }

    /// Every record but those of other repositories, whoever signed it and whether or not it is
    /// sealed. No verdict rests on this.
    pub fn everything(
        evidence: &'a Evidence,
        policy: &'a Policy,
        repository: Option<&'a Repository>,
    ) -> Self {
        let ours = evidence.records().filter(|record| !record.is_foreign(repository));
        let seals = ours.filter_map(Sealed::of).collect();
        let mut history = Self::of(evidence, policy, seals, repository);
        history.entries.retain(|entry| !entry.record.is_foreign(repository));
        history
    }

    fn of(
        evidence: &'a Evidence,
        policy: &'a Policy,
        mut seals: Vec<Sealed<'a>>,
        repository: Option<&'a Repository>,
    ) -> Self {
        seals.sort_by_key(Sealed::order);
        // Newest first: a timestamp is handed down the chain, and the oldest seal is noted last.
        let (mut listed_by, mut existed) = (HashMap::new(), HashMap::new());
        for sealed in seals.iter().rev() {
            listed_by.extend(sealed.seal.records.iter().map(|id| (*id, *sealed)));
            let known = existed.get(&sealed.record.id).copied();
            let Some(time) = earliest(known, stamped(sealed.record)) else { continue };
            for id in sealed.seal.previous.iter().chain(&sealed.seal.records) {
                existed.entry(*id).and_modify(|known| *known = time.min(*known)).or_insert(time);
            }
        }

        let mut entries = Vec::with_capacity(evidence.records().len());
        for record in evidence.records().filter(|record| record.seal().is_none()) {
            let Some((tree, body)) = record.attestry() else { continue };
            entries.push(Entry {
                record,
                tree,
                body,
                sealed: listed_by.get(&record.id).copied(),
                signatures: match record.is_foreign(repository) {
                    true => Cow::default(),
                    false if record.trusted(policy).count() == record.signatures.len() => {
                        Cow::Borrowed(&record.signatures)
                    }
                    false => record.trusted(policy).copied().collect(),
                },
                existed: earliest(existed.get(&record.id).copied(), stamped(record)),
            });
        }
        entries.sort_by_cached_key(|entry| (entry.body.meta().time, entry.record.id));
        Self { policy, heads: Vec::new(), seals, entries, repository }
    }

    /// The newest seal.
    pub fn head(&self) -> Option<Sealed<'a>> {
        self.heads.last().copied()
    }

    /// The newest seal's base.
    pub fn base(&self) -> Option<&'a Base> {
        self.head()?.seal.base.as_ref()
    }

    /// Whether the newest seal was made before any commit, and no earlier one says otherwise.
    pub fn has_no_commit(&self) -> bool {
        self.head().is_some_and(|head| head.seal.no_history)
            && self.seals.iter().all(|sealed| sealed.seal.base.is_none())
    }

    /// Whether what an earlier seal says may be believed in the candidate's favour.
    pub fn trusts(&self, sealed: Sealed<'_>) -> bool {
        sealed.record.is_trusted(self.policy) && !sealed.record.is_foreign(self.repository)
    }
}
