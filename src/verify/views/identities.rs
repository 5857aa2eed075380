//! Who, by their Sigstore certificates, signed what a verdict rests on.

use std::collections::{BTreeMap, BTreeSet};

use crate::format::RecordId;
use crate::policy::Policy;
use crate::verify::ledger::record::Evidence;
use crate::verify::verdict::{Requirement, SigningIdentity};

/// The holders of the certificates on the newest seal and on the evidence of `requirements`.
pub fn identities(
    evidence: &Evidence,
    policy: &Policy,
    head: Option<RecordId>,
    requirements: &[Requirement],
) -> Vec<SigningIdentity> {
    let ids = requirements.iter().flat_map(|requirement| &requirement.evidence).chain(&head);
    let mut signed: BTreeMap<_, BTreeSet<RecordId>> = BTreeMap::new();
    for record in ids.filter_map(|id| evidence.get(id)) {
        for (signer, holder) in record.trusted_holders(policy) {
            signed.entry((&policy.signer(*signer).name, holder)).or_default().insert(record.id);
        }
    }
    let listed = signed.into_iter().map(|((signer, holder), records)| SigningIdentity {
        signer: signer.clone(),
        holder: holder.clone(),
        records: records.into_iter().collect(),
    });
    listed.collect()
}
