//! Warnings about the policy itself, and about the bundle as a file.

use crate::keys::PublicKey;
use crate::policy::{Credential, Policy, Selection};
use crate::verify::ledger::record::Evidence;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{Code, Warning, WarningKind};

/// The fingerprints of the keys in `keys-example/`, whose private halves anyone can read.
const EXAMPLE_KEYS: [&str; 2] = [
    "SHA256:0tiVdhCdCiwrmkAaPuqaskBaViyYjIyqUHXCAeuZkHs",
    "SHA256:SWZFrgLJnnetEy+w+9bYsFeilW0i4RiDDVrYVRqJI58",
];

pub fn is_example_key(key: &PublicKey) -> bool {
    EXAMPLE_KEYS.contains(&key.keyid())
}

pub fn add(policy: &Policy, evidence: &Evidence, notes: &mut Notes) {
    for signer in &policy.signers {
        if matches!(&signer.credential, Credential::Key(key) if is_example_key(key)) {
            let warning = Warning::from(WarningKind::ExampleKey { signer: &signer.name });
            if !signer.example {
                let fix = "give that signer a key from attestry keygen; or, to try things out:  example = true";
                notes.problem(Code::ExampleKey, warning.message(), fix);
            }
            notes.warnings.push(warning);
        }
    }
    let has_contracts = policy.checks.iter().any(|check| check.contract.is_some());
    if let Some(folder) = policy.contracts.as_ref().filter(|_| !has_contracts) {
        notes.warn(WarningKind::NoContracts { folder });
    }
    if let Some(summary) = evidence.skipped() {
        notes.warn(WarningKind::SkippedLines { summary });
    }
}

pub fn empty_scopes(selection: &Selection<'_>, notes: &mut Notes) {
    for (class, scope) in &selection.adrift {
        notes.warn(WarningKind::EmptyScope { contract: &class.name, scope });
    }
}
