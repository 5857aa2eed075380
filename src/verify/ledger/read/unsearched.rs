//! Which signatures of an unknown key are worth trying against every key of the policy.
//!
//! A `keyid` is only a hint, so a signature that names no known key may still be by one. But a key
//! that was rotated out leaves a whole history of those, and a policy may have many keys. So the
//! first reading leaves such runs and seals unsearched. This file picks the ones that a verdict
//! could rest on, and one more of each `keyid` to see whether it is honest. What is then left is
//! history whose signer no rule asks for (`spec/signatures.md`, "`keyid`").

use std::collections::HashSet;

use crate::format::{Body, Digest, RecordId};
use crate::policy::Policy;
use crate::verify::ledger::entry::Sealed;
use crate::verify::ledger::history::ancestors;
use crate::verify::ledger::record::{Evidence, Record};

/// The records of earlier attempts whose signers a rule may need to know.
#[derive(Default)]
struct Asked {
    /// The records that a trusted seal reaches.
    history: HashSet<RecordId>,
    /// The candidate, the base, and the trees that were reviewed.
    trees: HashSet<Digest>,
    /// A worker's report may speak of an earlier failure (§6).
    failures: bool,
    /// Where the base fails, a seal shows whether an earlier pass was on another base (§5). A
    /// seal also dates records, and names their commit.
    seals: bool,
}

impl Asked {
    fn of(evidence: &Evidence, policy: &Policy) -> Self {
        let trusted = evidence.records().filter(|record| record.is_trusted(policy));
        let mut seals: Vec<_> = trusted.filter_map(Sealed::of).collect();
        let is_mixed = seals.iter().any(|sealed| sealed.repository() != seals[0].repository());
        let mut asked = Self { history: ancestors(evidence, &seals), ..Self::default() };
        seals.retain(|sealed| asked.history.insert(sealed.record.id));
        let is_retired = |head: &Sealed<'_>| {
            head.record.signatures.iter().any(|by| policy.signer(by.signer).retired.is_some())
        };
        // Which seal is the newest then depends on the repository that the caller pins, or on dates.
        if is_mixed || seals.iter().any(is_retired) {
            return Self::default();
        }
        let reached = asked.history.iter().filter_map(|id| evidence.get(id)?.seal());
        let listed: Vec<RecordId> = reached.flat_map(|seal| &seal.records).copied().collect();
        asked.history.extend(listed);

        let bases = seals.iter().filter_map(|head| Some(head.seal.base.as_ref()?.tree));
        let bases: HashSet<Digest> = bases.collect();
        asked.trees.extend(seals.iter().map(|head| head.tree.digest).chain(bases.iter().copied()));
        for record in evidence.records() {
            asked.seals |= !record.waiting.is_empty();
            match record.attestry() {
                Some((tree, Body::Review(_) | Body::Relayed(_))) => {
                    asked.trees.insert(tree.digest);
                }
                Some((_, Body::Claim(claim))) => {
                    asked.failures |= claim.report.tests_run.iter().any(|test| !test.passed);
                }
                Some((tree, Body::Check(run))) => {
                    asked.seals |= bases.contains(&tree.digest) || run.inputs.is_some();
                }
                _ => {}
            }
        }
        asked.seals |= policy.signers.iter().any(|signer| signer.retired.is_some());
        asked
    }

    fn about(&self, record: &Record) -> bool {
        let Some((tree, body)) = record.attestry() else { return true };
        !self.history.contains(&record.id)
            || self.trees.contains(&tree.digest)
            || match body {
                Body::Seal(_) => self.seals,
                Body::Check(run) => {
                    self.failures || run.is_extra() || run.inputs.is_some() || run.scan.is_some()
                }
                _ => true,
            }
    }
}

impl Evidence {
    /// The records whose unsearched signatures must be searched next.
    pub(super) fn to_search(&self, policy: &Policy) -> HashSet<RecordId> {
        let unsearched = || self.records().filter(|record| !record.unsearched.is_empty());
        if unsearched().next().is_none() {
            return HashSet::new();
        }
        let (asked, mut sampled) = (Asked::of(self, policy), HashSet::new());
        let mut is_doubted = |keyid: &Digest| match self.keyids.get(keyid) {
            Some(was_a_signers) => *was_a_signers,
            None => sampled.insert(*keyid),
        };
        let due = unsearched()
            .filter(|record| record.unsearched.iter().any(&mut is_doubted) || asked.about(record));
        due.map(|record| record.id).collect()
    }
}
