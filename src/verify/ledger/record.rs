//! A bundle's records, each with the signers whose signatures were verified. `History` then settles
//! which of them are trusted, sealed and excused.

use std::collections::btree_map::{BTreeMap, Entry};
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::authenticate::Signed;
use crate::format::predicate::{Check, Names, Pieces, Seal};
use crate::format::receipt::Receipt;
use crate::format::text::clip;
use crate::format::{Body, Digest, RecordId, Repository, Subject, Tree};
use crate::keys::sigstore::Holder;
use crate::policy::{Policy, Role, SignerId};
use crate::verify::verdict::SignedStatement;

/// What to keep beyond what the rules need.
#[derive(Clone, Copy, Debug, Default)]
pub struct Detail {
    /// The commands' output, and the names of their variables.
    pub output: bool,
    /// Each statement's JSON.
    pub statements: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Content {
    Attestry {
        tree: Tree,
        products: Vec<Subject>,
        body: Body,
    },
    /// A third party's. `unmet` holds, for each of the policy's rules for its type, the rule's
    /// name and the expectations that do not hold.
    Attestation {
        predicate_type: String,
        subject: Vec<Subject>,
        unmet: Vec<(String, Vec<String>)>,
    },
    /// The summary of a merged change. No seal needs to list it.
    Receipt(Box<Receipt>),
    /// In attestry's namespace, but not of a type that this version knows.
    Unknown {
        predicate_type: String,
    },
    /// Of a known type, but not in its shape.
    Malformed {
        reason: String,
    },
}

/// One payload, with the signatures of every line that carries it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Record {
    pub id: RecordId,
    /// The first line that carries it.
    pub line: usize,
    pub content: Content,
    pub(in crate::verify) signatures: Vec<Signed>,
    /// Whom the Sigstore certificates of those signatures name.
    #[serde(skip)]
    pub(in crate::verify) holders: Vec<(SignerId, Holder)>,
    /// Sigstore signatures that count only if [`Evidence::settle`] finds their commit in a seal.
    #[serde(skip)]
    pub(in crate::verify) waiting: Vec<(Signed, Holder)>,
    /// The digest of the `keyid` of each signature that no key was tried on yet.
    pub(in crate::verify) unsearched: Vec<Digest>,
    /// Whether the key of the command that is reading the bundle signed it.
    pub is_own: bool,
    /// Why a certificate or timestamp on it was not accepted.
    pub(in crate::verify) doubt: Option<String>,
    pub statement: Option<Value>,
    /// The same line as the organisation's policy sees it, until [`Evidence::pool`] files that.
    #[serde(skip)]
    pub(in crate::verify) under_org: Option<Box<Record>>,
}

impl Record {
    pub fn attestry(&self) -> Option<(&Tree, &Body)> {
        match &self.content {
            Content::Attestry { tree, body, .. } => Some((tree, body)),
            _ => None,
        }
    }

    pub fn seal(&self) -> Option<&Seal> {
        match self.attestry()?.1 {
            Body::Seal(seal) => Some(seal),
            _ => None,
        }
    }

    pub fn receipt(&self) -> Option<&Receipt> {
        match &self.content {
            Content::Receipt(receipt) => Some(receipt),
            _ => None,
        }
    }

    pub fn check(&self) -> Option<&Check> {
        match self.attestry()?.1 {
            Body::Check(check) => Some(check),
            _ => None,
        }
    }

    /// The lists of its tests' names, if it is a run.
    pub(in crate::verify) fn test_lists(&mut self) -> impl Iterator<Item = &mut Names> {
        let tests = match &mut self.content {
            Content::Attestry { body: Body::Check(check), .. } => check.tests.as_mut(),
            _ => None,
        };
        tests.into_iter().flat_map(|tests| tests.lists())
    }

    pub fn products(&self) -> &[Subject] {
        match &self.content {
            Content::Attestry { products, .. } => products,
            _ => &[],
        }
    }

    /// Whether it names a repository, and that is not `ours`.
    pub fn is_foreign(&self, ours: Option<&Repository>) -> bool {
        let named = self.attestry().and_then(|(_, body)| body.meta().repository.as_ref());
        named.zip(ours).is_some_and(|(named, ours)| named != ours)
    }

    /// Whether it is one of attestry's records, and names no repository.
    pub fn is_unnamed(&self) -> bool {
        self.attestry().is_some_and(|(_, body)| body.meta().repository.is_none())
            && self.seal().is_none_or(|seal| seal.repository.is_none())
    }

    /// The role that must sign it; `None` where its type does not say.
    pub fn role(&self) -> Option<Role> {
        match &self.content {
            Content::Attestry {
                body: Body::Check(_) | Body::Claim(_) | Body::Reuse(_) | Body::Reading(_),
                ..
            } => Some(Role::Run),
            Content::Attestry { body: Body::Relayed(_), .. } => Some(Role::Relay),
            Content::Attestry { body: Body::Review(_), .. } => Some(Role::Review),
            Content::Attestry { body: Body::Resolution(_), .. } => Some(Role::Resolve),
            Content::Attestry { body: Body::Seal(_), .. } | Content::Receipt(_) => Some(Role::Seal),
            Content::Attestation { .. } => Some(Role::Attest),
            Content::Unknown { .. } | Content::Malformed { .. } => None,
        }
    }

    /// Its signatures by signers that have the role it needs.
    pub(in crate::verify) fn trusted<'a>(
        &'a self,
        policy: &'a Policy,
    ) -> impl Iterator<Item = &'a Signed> {
        let role = self.role();
        // Whoever seals in a checkout reads the change too, and may have no other role.
        let is_reading = matches!(self.attestry(), Some((_, Body::Reading(_))));
        self.signatures.iter().filter(move |signed| {
            let has = |role| policy.signer(signed.signer).roles.contains(&role);
            role.is_none_or(has) || (is_reading && has(Role::Seal))
        })
    }

    /// Whom the Sigstore certificates of its trusted signatures name.
    pub fn trusted_holders<'a>(
        &'a self,
        policy: &'a Policy,
    ) -> impl Iterator<Item = &'a (SignerId, Holder)> {
        let is_trusted = |signer| self.trusted(policy).any(|signed| signed.signer == signer);
        self.holders.iter().filter(move |(signer, _)| is_trusted(*signer))
    }

    /// Removes the order and the repetition of its signatures.
    pub(in crate::verify) fn tidy(&mut self) {
        self.signatures.sort();
        self.signatures.dedup();
        self.holders.sort();
        self.holders.dedup();
        self.waiting.sort();
        self.waiting.dedup();
        self.unsearched.sort();
        self.unsearched.dedup();
    }

    pub fn is_trusted(&self, policy: &Policy) -> bool {
        self.trusted(policy).next().is_some()
    }

    pub fn signer_names(&self, policy: &Policy) -> Vec<String> {
        policy.names(self.trusted(policy).map(|signed| signed.signer))
    }

    pub(crate) fn is_signed_by(&self, signers: &[SignerId]) -> bool {
        self.signatures.iter().any(|signed| signers.contains(&signed.signer))
    }
}

/// How many signers these signatures stand for: the most that can each be given a key of their own
/// (Terms, "counted").
pub(in crate::verify) fn count_signers<'a>(
    signatures: impl IntoIterator<Item = &'a Signed>,
) -> usize {
    type Keys = BTreeMap<SignerId, BTreeSet<Digest>>;
    /// Finds `signer` a key, if need be by moving its holder to another.
    fn seat(
        signer: SignerId,
        keys: &Keys,
        holders: &mut BTreeMap<Digest, SignerId>,
        tried: &mut HashSet<Digest>,
    ) -> bool {
        let free = keys[&signer].iter().find(|key| {
            let holder = holders.get(*key).copied();
            tried.insert(**key) && holder.is_none_or(|holder| seat(holder, keys, holders, tried))
        });
        free.map(|key| holders.insert(*key, signer)).is_some()
    }

    let (mut keys, mut holders) = (Keys::new(), BTreeMap::new());
    for signed in signatures {
        keys.entry(signed.signer).or_default().insert(signed.key);
    }
    keys.keys().filter(|signer| seat(**signer, &keys, &mut holders, &mut HashSet::new())).count()
}

/// The lines that are no records.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::verify) struct Skipped {
    /// The first few, each with the reason.
    first: Vec<(usize, String)>,
    count: usize,
}

/// The records of a bundle, by id: the order and repetition of its lines are gone. A copy
/// shares them.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    pub(in crate::verify) records: BTreeMap<RecordId, Arc<Record>>,
    /// For the digest of each `keyid` that was searched: whether a signer made such a signature.
    pub(in crate::verify) keyids: HashMap<Digest, bool>,
    pub(in crate::verify) names: Pieces,
    pub(in crate::verify) skipped: Skipped,
    detail: Detail,
    /// The same lines as the organisation's policy sees them, since its signers are others.
    pub(in crate::verify) under_org: Option<Box<Evidence>>,
}

impl Evidence {
    pub fn new(detail: Detail) -> Self {
        Self { detail, ..Self::default() }
    }

    pub(in crate::verify) fn skip(&mut self, line: usize, reason: &str) {
        self.skipped.count += 1;
        if self.skipped.first.len() < 5 {
            self.skipped.first.push((line, reason.into()));
        }
    }

    pub(in crate::verify) fn pool(&mut self, mut record: Record) {
        if let Some(theirs) = record.under_org.take() {
            self.under_org.get_or_insert_default().pool(*theirs);
        }
        record.test_lists().for_each(|names| names.share(&mut self.names));
        match self.records.entry(record.id) {
            Entry::Vacant(place) => {
                record.tidy();
                place.insert(Arc::new(record));
            }
            Entry::Occupied(place) => {
                let known = Arc::make_mut(place.into_mut());
                known.signatures.extend(record.signatures);
                known.holders.extend(record.holders);
                known.waiting.extend(record.waiting);
                known.is_own |= record.is_own;
                known.doubt = known.doubt.take().max(record.doubt);
                known.unsearched.extend(record.unsearched);
                known.tidy();
            }
        }
    }

    /// Changes the records that `is_due` picks.
    pub(in crate::verify) fn amend(
        &mut self,
        is_due: impl Fn(&Record) -> bool,
        mut change: impl FnMut(&mut Record),
    ) {
        let due = self.records.values_mut().filter(|record| is_due(record));
        due.for_each(|record| change(Arc::make_mut(record)));
    }

    /// A warning about the lines that were skipped, if any were.
    pub fn skipped(&self) -> Option<String> {
        let lines: Vec<String> = self
            .skipped
            .first
            .iter()
            .map(|(line, reason)| format!("line {line} ({})", clip(reason, 200)))
            .collect();
        match self.skipped.count - lines.len() {
            _ if lines.is_empty() => None,
            0 => Some(format!("skipped {}", lines.join(", "))),
            more => Some(format!("skipped {} and {more} more", lines.join(", "))),
        }
    }

    /// Adds the records of another bundle.
    pub fn merge(&mut self, other: Self) {
        if let Some(theirs) = other.under_org {
            self.under_org.get_or_insert_default().merge(*theirs);
        }
        other.records.into_values().for_each(|record| self.pool(Arc::unwrap_or_clone(record)));
    }

    pub fn get(&self, id: &RecordId) -> Option<&Record> {
        self.records.get(id).map(Arc::as_ref)
    }

    /// In the order of their ids.
    pub fn records(&self) -> impl ExactSizeIterator<Item = &Record> {
        self.records.values().map(Arc::as_ref)
    }

    pub(in crate::verify) fn statements(&self, policy: &Policy) -> Option<Vec<SignedStatement>> {
        let trusted = self.records().filter(|record| record.is_trusted(policy));
        let signed = trusted.filter_map(|record| {
            Some(SignedStatement {
                id: record.id,
                signers: record.signer_names(policy),
                statement: record.statement.clone()?,
            })
        });
        self.detail.statements.then(|| signed.collect())
    }
}
