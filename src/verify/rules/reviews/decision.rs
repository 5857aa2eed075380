//! A reviewer's decision, in one form whether the reviewer signed it or a forge showed it.

use crate::format::predicate::Document;
use crate::format::{CommitId, Time};
use crate::policy::{Policy, TrustedSigner};
use crate::verify::ledger::authenticate::Signed;
use crate::verify::ledger::entry::Entry;

#[derive(Clone, Copy)]
pub enum Reviewer<'a> {
    Signer(&'a Signed),
    /// A person on a forge, such as `github:alice`.
    Person(&'a str),
}

impl Reviewer<'_> {
    pub fn name(self, policy: &Policy) -> String {
        match self {
            Self::Signer(signed) => policy.signer(signed.signer).name.clone(),
            Self::Person(person) => person.into(),
        }
    }
}

/// A person and the signer that has that person's name are one reviewer.
pub fn is_named_after(signer: &TrustedSigner, person: &str) -> bool {
    signer.name.eq_ignore_ascii_case(person)
}

/// Sorted, and each once.
pub fn names(reviewers: &[Reviewer<'_>], policy: &Policy) -> Vec<String> {
    let mut names: Vec<_> = reviewers.iter().map(|reviewer| reviewer.name(policy)).collect();
    names.sort();
    names.dedup();
    names
}

/// A review that no later one by the same reviewer has replaced.
pub struct Decision<'a> {
    pub entry: &'a Entry<'a>,
    /// Those for whom it still stands. Empty if no trusted reviewer signed it.
    pub reviewers: Vec<Reviewer<'a>>,
    /// The documents that it is bound to, whose numbers are compared with the recorded figures.
    pub documents: &'a [Document],
    pub position: Position<'a>,
}

pub enum Position<'a> {
    Approves(Approval<'a>),
    /// It objects to the candidate, or to the same change before a rebase.
    Objects {
        reason: String,
    },
    /// It objected to another change, and its reviewers have not approved since.
    ObjectedEarlier {
        reason: String,
    },
    /// The forge dismissed it. It may have objected, and its reviewer has not approved since.
    Dismissed {
        url: String,
    },
    Comments,
}

pub struct Approval<'a> {
    pub given: Time,
    /// The commit that the approved change started from, if that is known.
    pub base: Option<&'a CommitId>,
    /// The files and folders that the reviewer lists as read. An empty list limits nothing.
    pub read: &'a [String],
    /// Why it cannot count, by a rule that only signed or only relayed reviews have.
    pub flaw: Option<String>,
}

impl Decision<'_> {
    pub fn is_relayed(&self) -> bool {
        matches!(self.reviewers[..], [Reviewer::Person(_)])
    }

    /// The subject of a sentence about it, such as "the review by alice".
    pub fn phrase(&self, policy: &Policy) -> String {
        match names(&self.reviewers, policy).join(" and ") {
            _ if self.reviewers.is_empty() => {
                format!(
                    "review {}, which no trusted reviewer signed,",
                    self.entry.record.id.short()
                )
            }
            names => format!("the review by {names}"),
        }
    }
}
