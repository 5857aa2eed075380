//! From a signature to who made it, with which key, and by when (`spec/signatures.md`). Every
//! kind of credential is recognised here and nowhere else.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::order::is_in_future;
use crate::error::{Error, Result};
use crate::format::{Digest, Envelope, Signature, Subject, Time};
use crate::keys::sigstore::{Certified, Holder};
use crate::keys::{Algorithm, PublicKey};
use crate::policy::{Credential, Policy, Role, SignerId};

/// Up to this many keys in the policy, trying all of them on a signature is the fastest way.
const FEW_KEYS: usize = 4;

/// A valid signature by a signer of the policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Signed {
    pub signer: SignerId,
    /// Tells keys apart: one key may hold certificates for several identities. Sigstore's keys
    /// are used once, so there it stands for the issuer and the identity.
    pub key: Digest,
    /// The time of its earliest trusted timestamp.
    pub stamped: Option<Time>,
}

/// What the signatures of one envelope come to.
#[derive(Default)]
pub struct Authenticated {
    pub signatures: Vec<Signed>,
    /// Whom the Sigstore certificates of those signatures name.
    pub holders: Vec<(SignerId, Holder)>,
    /// Sigstore signatures that count only if the record's seal names their commit.
    pub waiting: Vec<(Signed, Holder)>,
    /// Why a certificate or a timestamp was not accepted, and for which signer.
    pub doubts: Vec<(Option<SignerId>, String)>,
}

/// What finding a signer needs to know of a statement.
pub struct About<'a> {
    pub subjects: &'a [Subject],
    pub needs_log_entry: bool,
    /// The commit that an attestry record names as its own.
    pub commit: Option<&'a str>,
    /// Set where no rule asks about a signer that lacks this role.
    pub role: Option<Role>,
}

pub fn key_digest(key: &PublicKey) -> Digest {
    Digest::of(key.keyid().as_bytes())
}

fn keys(policy: &Policy) -> impl Iterator<Item = (SignerId, &PublicKey)> {
    policy.all_signers().filter_map(|(signer, known)| match &known.credential {
        Credential::Key(key) => Some((signer, &**key)),
        _ => None,
    })
}

/// The digest of an envelope's `keyid`, if it seems to be plainly signed by a key that the policy
/// lacks, and finding out for sure would be costly. Independence depends on every signer (§6).
pub fn unknown_keyid(envelope: &Envelope, policy: &Policy) -> Option<Digest> {
    let [Signature { keyid, certificate, timestamps, sigstore: None, .. }] =
        &envelope.signatures[..]
    else {
        return None;
    };
    let is_unknown = keys(policy).nth(FEW_KEYS).is_some()
        && !policy.review.independent
        && certificate.is_empty()
        && (timestamps.is_empty() || policy.seal.timestamp_roots.is_none())
        && keyid.starts_with("SHA256:")
        && keys(policy).all(|(_, key)| key.keyid() != keyid);
    is_unknown.then(|| Digest::of(keyid.as_bytes()))
}

pub fn authenticate(
    envelope: &Envelope,
    about: &About<'_>,
    policy: &Policy,
    now: Time,
) -> Authenticated {
    let mut found = Authenticated::default();
    if policy.signers.is_empty() {
        return found;
    }
    let message = envelope.signed_bytes();
    found.signatures.reserve_exact(1);
    for (at, signature) in envelope.signatures.iter().enumerate() {
        if envelope.signatures[..at].contains(signature) {
            continue;
        }
        let stamped = found.timestamp(signature, policy);
        found.by_key(&message, signature, about.role, policy, stamped);
        if !signature.certificate.is_empty() {
            found.by_certificate(&message, signature, policy, stamped, now);
        }
        if signature.sigstore.is_some() {
            found.by_sigstore(envelope, signature, about, policy, now);
        }
    }
    found
}

impl Authenticated {
    /// "Timestamps".
    fn timestamp(&mut self, signature: &Signature, policy: &Policy) -> Option<Time> {
        let roots = policy.seal.timestamp_roots.as_ref()?;
        if signature.timestamps.is_empty() {
            return None;
        }
        roots
            .verify(signature)
            .map_err(|error| self.doubts.push((None, error.message().into())))
            .ok()
    }

    /// "Algorithms". The key id is only a hint: it says which key to try first, and excludes none
    /// that has the `role`.
    fn by_key(
        &mut self,
        message: &[u8],
        signature: &Signature,
        role: Option<Role>,
        policy: &Policy,
        stamped: Option<Time>,
    ) {
        let Signature { keyid, sig, .. } = signature;
        let hinted = keys(policy).find(|(_, key)| key.keyid() == keyid);
        let maker = hinted.filter(|(_, key)| key.verify(message, sig)).or_else(|| {
            let has_role = |id| role.is_none_or(|role| policy.signer(id).roles.contains(&role));
            let others = || keys(policy).filter(|(id, key)| key.keyid() != keyid && has_role(*id));
            let is_p256 = |(_, key): &(_, &PublicKey)| key.algorithm() == Algorithm::P256;
            let possible = others()
                .filter(is_p256)
                .nth(FEW_KEYS)
                .map(|_| PublicKey::p256_signers(message, sig));
            others()
                .filter(|one| {
                    !is_p256(one) || possible.as_ref().is_none_or(|all| all.contains(one.1))
                })
                .find(|(_, key)| key.verify(message, sig))
        });
        self.signatures.extend(maker.map(|(signer, key)| Signed {
            signer,
            key: key_digest(key),
            stamped,
        }));
    }

    /// "Certificates" and "Revocation".
    fn by_certificate(
        &mut self,
        message: &[u8],
        signature: &Signature,
        policy: &Policy,
        stamped: Option<Time>,
        now: Time,
    ) {
        for (signer, known) in policy.all_signers() {
            let Credential::Certificate(identity) = &known.credential else { continue };
            match identity.verify_as_of(message, signature, stamped.unwrap_or(now), now) {
                Ok(key) => self.signatures.push(Signed { signer, key: key_digest(&key), stamped }),
                Err(error) => self.doubt(signer, policy, &error),
            }
        }
    }

    /// `spec/sigstore.md`, "Signers".
    fn by_sigstore(
        &mut self,
        envelope: &Envelope,
        signature: &Signature,
        about: &About<'_>,
        policy: &Policy,
        now: Time,
    ) {
        // Signers mostly share a root, and asking it is the costly part.
        let mut asked: HashMap<_, Result<Certified>> = HashMap::new();
        for (signer, known) in policy.all_signers() {
            let Credential::Sigstore(keyless) = &known.credential else { continue };
            let logged = keyless.logged(about.needs_log_entry);
            let certified = asked.entry((keyless.root_digest, keyless.log)).or_insert_with(|| {
                keyless.root.verify(envelope, signature, about.subjects, logged)
            });
            let accepted = certified.clone().and_then(|certified| {
                keyless.expected.check(&certified.holder)?;
                if is_in_future(certified.time, now) {
                    let cause = format!("it was signed at {}, in the future", certified.time);
                    return Err(Error::new(cause));
                }
                Ok(certified)
            });
            let Certified { holder, time } = match accepted {
                Ok(certified) => certified,
                Err(error) => {
                    self.doubt(signer, policy, &error);
                    continue;
                }
            };
            let key = Digest::of(format!("{}\0{}", holder.issuer, holder.identity).as_bytes());
            let signed = Signed { signer, key, stamped: Some(time) };
            let is_own_commit = about.commit.is_some() && about.commit == holder.commit.as_deref();
            if keyless.same_commit && !is_own_commit {
                self.waiting.push((signed, holder));
            } else {
                self.signatures.push(signed);
                self.holders.push((signer, holder));
            }
        }
    }

    fn doubt(&mut self, signer: SignerId, policy: &Policy, error: &Error) {
        let name = &policy.signer(signer).name;
        self.doubts.push((Some(signer), format!("for signer `{name}`, {}", error.message())));
    }
}
