//! §11, Receipts: settles which of a bundle's receipts may be believed.

use super::order::staleness;
use super::record::{Evidence, Record};
use crate::format::receipt::Receipt;
use crate::format::{RecordId, Repository, Time};
use crate::policy::Policy;

/// A receipt, with its trust settled.
pub struct ReceiptEntry<'a> {
    pub id: RecordId,
    pub receipt: &'a Receipt,
    /// Its trusted signers.
    pub signers: Vec<String>,
    /// Why it is not believed. It completes "its receipt …".
    pub flaw: Option<String>,
}

pub fn receipts<'a>(
    evidence: &'a Evidence,
    policy: &Policy,
    repository: Option<&Repository>,
    now: Time,
) -> Vec<ReceiptEntry<'a>> {
    let entry = |record: &'a Record| {
        let (receipt, signers) = (record.receipt()?, record.signer_names(policy));
        let flaw = match repository {
            _ if signers.is_empty() => {
                Some(format!("is not trusted: {}", distrust(record, policy)))
            }
            None => Some("cannot count, since no repository is named".into()),
            Some(ours) if *ours != receipt.repository => {
                Some(format!("is for the repository {}, not {ours}", receipt.repository))
            }
            Some(_) => staleness(receipt.time, None, now, None)
                .or_else(|| flaw_under_org(record, evidence, policy)),
        };
        Some(ReceiptEntry { id: record.id, receipt, signers, flaw })
    };
    evidence.records().filter_map(entry).collect()
}

/// Why a receipt does not show that the organisation's policy held, where there is one (§12).
fn flaw_under_org(record: &Record, evidence: &Evidence, policy: &Policy) -> Option<String> {
    let org = policy.org.as_deref()?;
    let theirs = evidence.under_org.as_ref().and_then(|evidence| evidence.get(&record.id));
    if !theirs.is_some_and(|record| record.is_trusted(org)) {
        return Some("is not signed by a sealer that the organisation's policy trusts".into());
    }
    let lacks_it = record.receipt()?.merge.org_policy.is_none();
    lacks_it.then(|| "was given under no organisation's policy".into())
}

/// Why a seal or a receipt has no trusted signature.
pub fn distrust(record: &Record, policy: &Policy) -> String {
    let signers = policy.names(record.signatures.iter().map(|signed| signed.signer));
    match (signers.first(), &record.doubt) {
        (Some(name), _) => format!("signer `{name}` lacks the seal role"),
        (None, Some(doubt)) => doubt.clone(),
        (None, None) => "its key is not in the policy, or it was altered".into(),
    }
}
