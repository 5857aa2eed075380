//! §6, `independent`: who did the work.

use std::collections::HashSet;

use crate::format::Digest;
use crate::policy::{Role, SignerId, TrustedSigner};
use crate::verify::ledger::authenticate::Signed;
use crate::verify::runs::context::Context;

/// Everyone who signed a check, a claim or a seal, in whatever role.
#[derive(Default)]
pub struct Workers {
    signers: HashSet<SignerId>,
    keys: HashSet<Digest>,
    /// The roles of the records that no known signer signed. Anyone with the role may have made
    /// one, and spoiled its signature.
    unattributed: HashSet<Role>,
}

impl Workers {
    pub fn of(context: &Context<'_>) -> Self {
        if !context.policy.review.independent {
            return Self::default();
        }
        let entries = context.history.entries.iter().map(|entry| entry.record);
        let work = entries.filter(|record| record.role() == Some(Role::Run));
        let mut workers = Self::default();
        for record in work.chain(context.history.seals.iter().map(|sealed| sealed.record)) {
            workers.signers.extend(record.signatures.iter().map(|signed| signed.signer));
            workers.keys.extend(record.signatures.iter().map(|signed| signed.key));
            workers.unattributed.extend(record.role().filter(|_| record.signatures.is_empty()));
        }
        workers
    }

    /// Why a reviewer is counted among them, if it is.
    pub fn include(&self, voice: &Signed, context: &Context<'_>) -> Option<&'static str> {
        let roles = &context.policy.signer(voice.signer).roles;
        if self.signers.contains(&voice.signer) || self.keys.contains(&voice.key) {
            Some("that signer also signed a check, a claim or a seal")
        } else if roles.iter().any(|role| self.unattributed.contains(role)) {
            Some(
                "a check, a claim or a seal has no known signer, and that signer has the role to make it",
            )
        } else {
            None
        }
    }

    /// A person on a forge is among them if a signer that is named after that person is, or may be.
    pub fn include_person(&self, person: &str, context: &Context<'_>) -> bool {
        let mut own = context.policy.all_signers().filter(|(_, one)| is_named_after(one, person));
        own.any(|(id, signer)| {
            self.signers.contains(&id)
                || signer.roles.iter().any(|role| self.unattributed.contains(role))
        })
    }
}

pub fn is_named_after(signer: &TrustedSigner, person: &str) -> bool {
    signer.name.eq_ignore_ascii_case(person)
}
