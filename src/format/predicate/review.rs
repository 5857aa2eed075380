//! The review and resolution predicates: findings are raised, and closed.

use serde::{Deserialize, Serialize};

use super::{Meta, Predicate, Severity};
use crate::format::{CommitId, Digest, Time, named_enum};

/// A reviewer's verdicts and findings on the record's tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Review {
    pub meta: Meta,
    /// The digest of the file that the review was read from.
    pub source: Digest,
    /// The commit that the reviewed change started from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<CommitId>,
    pub opinion: Opinion,
    /// The briefs and reports that the reviewer was given.
    pub documents: Vec<Document>,
}

impl Review {
    /// Whether it takes no position, as a scanner's does.
    pub fn only_comments(&self) -> bool {
        self.opinion.stance == Stance::Comment && self.opinion.objections.is_empty()
    }
}

impl Predicate for Review {
    const TYPE: &'static str = "urn:attestry:review:v1";
}

/// A person's decision on a forge, as a relay read it there. The record's tree is that of the
/// commit that the person reviewed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Relayed {
    pub meta: Meta,
    /// Such as `github:alice`, in lower case.
    pub person: String,
    /// The forge's number for that person, which outlasts a change of login.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub account: Option<u64>,
    pub decision: Decision,
    /// When the person gave it, by the forge's clock. A dismissal keeps the time of its review.
    pub submitted: Time,
    /// The forge's number for the review, which its dismissal shares.
    pub review: u64,
    pub url: String,
}

impl Predicate for Relayed {
    const TYPE: &'static str = "urn:attestry:relayed-review:v1";
}

named_enum! {
    /// What became of a review on a forge.
    pub enum Decision {
        Approved = "approved",
        Rejected = "rejected",
        Dismissed = "dismissed",
    }
}

named_enum! {
    /// A review's overall position.
    pub enum Stance {
        Approve = "approve",
        /// It does not approve, for the reasons in `objections`.
        Reject = "reject",
        /// It only reports findings, as a scanner's SARIF does.
        Comment = "comment",
    }
}

/// What the reviewer said.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Opinion {
    pub stance: Stance,
    pub objections: Vec<Objection>,
    pub verdicts: Vec<NamedVerdict>,
    pub findings: Vec<ReviewFinding>,
    /// The files that the reviewer says it read.
    pub read: Vec<String>,
}

/// A line of a file, as it was written.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Quote {
    pub line: u32,
    pub text: String,
}

/// A reason why a review does not approve.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Objection {
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<Quote>,
}

/// A verdict on one aspect, such as `Spec compliance: PASS`. A name may stand more than once.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct NamedVerdict {
    /// In lower case, with single spaces.
    pub name: String,
    pub passed: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub quote: Option<Quote>,
}

/// Something that a reviewer found.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ReviewFinding {
    pub severity: Severity,
    pub title: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The reviewer's own note. It closes the finding only if the signer may also resolve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<Note>,
}

/// A note on a finding, such as `parked: cosmetic`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Note {
    #[serde(rename = "as")]
    pub disposition: Disposition,
    pub text: String,
}

/// A document that a review is bound to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Document {
    pub name: String,
    pub digest: Digest,
    /// The labelled numbers in it, for comparison with recorded figures.
    pub mentions: Vec<Mention>,
}

/// A labelled number in a document, such as `coverage 99.9%`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Mention {
    /// Up to four words, in lower case with single spaces. It is about a figure whose name is
    /// its last words.
    pub label: String,
    pub value: f64,
    /// How many digits follow the decimal point.
    pub decimals: u8,
    pub line: u32,
}

named_enum! {
    /// How a finding or a failed run is settled.
    pub enum Disposition {
        Fixed = "fixed",
        Parked = "parked",
        FalsePositive = "false-positive",
        /// For a run or a review, not a finding.
        Excused = "excused",
    }
}

/// A finding is closed, or a run or review excused. The record's tree is the one that the signer had.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Resolution {
    pub meta: Meta,
    /// The id of the finding, run or review.
    pub target: Digest,
    #[serde(rename = "as")]
    pub disposition: Disposition,
    pub note: String,
    /// From this instant it no longer holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

impl Predicate for Resolution {
    const TYPE: &'static str = "urn:attestry:resolution:v1";
}
