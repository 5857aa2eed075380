//! The records of a history, with their trust settled: who signed each, which seal lists it, and
//! whether it is excused. The rules read these fields, and never check a signature themselves.

use std::borrow::Cow;
use std::ops::Deref;

use super::authenticate::Signed;
use super::order::Moment;
use super::record::Record;
use crate::format::predicate::Seal;
use crate::format::{Body, RecordId, Repository, Subject, Time, Tree};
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

/// A seal of a history. It need not be trusted, since keys rotate.
#[derive(Clone, Copy)]
pub struct SealEntry<'a> {
    pub(super) sealed: Sealed<'a>,
    /// Whether what it says may be believed in the candidate's favour.
    pub is_trusted: bool,
}

impl<'a> Deref for SealEntry<'a> {
    type Target = Sealed<'a>;

    fn deref(&self) -> &Sealed<'a> {
        &self.sealed
    }
}

/// Whether a resolution excuses a record (Terms, "excused").
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Excusal {
    #[default]
    None,
    /// Its excusal is untrusted or has ended. The record counts against the candidate and never
    /// for it. Otherwise, removing the excusal's signature would bring back a withdrawn pass.
    Void,
    /// The record is left out.
    InForce,
}

/// An attestry record other than a seal.
pub struct Entry<'a> {
    pub record: &'a Record,
    pub tree: &'a Tree,
    pub body: &'a Body,
    /// The first seal that lists it.
    pub sealed: Option<SealEntry<'a>>,
    /// Its trusted signatures. A record of another repository has none.
    pub signatures: Cow<'a, [Signed]>,
    /// Whether it has any.
    pub is_trusted: bool,
    pub excusal: Excusal,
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

    /// Whether it may speak for the candidate: it is trusted, and no excusal names it.
    pub fn is_sure(&self) -> bool {
        self.is_trusted && self.excusal == Excusal::None
    }

    pub fn is_signed_by(&self, signers: &[SignerId]) -> bool {
        self.signatures.iter().any(|signed| signers.contains(&signed.signer))
    }

    pub fn signer_names(&self, policy: &Policy) -> Vec<String> {
        policy.names(self.signatures.iter().map(|signed| signed.signer))
    }
}

/// A third party's attestation. It need not be sealed to count.
pub struct Attestation<'a> {
    pub id: RecordId,
    pub subjects: &'a [Subject],
    /// For each of the policy's rules for its type: the name, and the expectations that it fails.
    pub unmet: &'a [(String, Vec<String>)],
    /// Its signers that have the `attest` role.
    pub signers: Vec<SignerId>,
    /// Why a certificate or timestamp on it was not accepted.
    pub doubt: Option<&'a str>,
    pub is_sealed: bool,
    pub excusal: Excusal,
}
