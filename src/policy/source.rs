//! A policy as it is written. An unknown key is an error, so nothing is ever silently ignored.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, de};

use super::{Allowance, Role};
use crate::format::predicate::{Confinement, ScanOutput, Severity, TestOutput};
use crate::format::{Span, Time};

/// Declares tables that refuse unknown keys.
macro_rules! tables {
    ($($item:item)+) => {$(
        #[derive(Clone, Debug, Default, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(deny_unknown_fields)]
        $item
    )+};
}

tables! {
    /// Whom to trust, and what must be proven.
    pub struct Policy {
        /// 1 or 2, which mean the same.
        pub version: u32,
        /// The address of the repository that the evidence must belong to.
        pub repository: Option<String>,
        /// The branch that changes are merged into. With it, a base is inferred where none is pinned.
        pub default_branch: Option<String>,
        /// From this instant nothing verifies.
        #[serde(default, deserialize_with = "time")]
        pub expires: Option<Time>,
        /// Of the runs, approvals and seal relied on.
        pub max_age: Option<Span>,
        /// Distinct candidate trees.
        pub max_attempts: Option<u32>,
        /// The default for every check.
        #[serde(default)]
        pub confine: Vec<Confinement>,
        /// False runs every check with no sandbox, unless the check says otherwise.
        pub sandbox: Option<bool>,
        /// A folder of Markdown contracts, from this file.
        pub contracts: Option<String>,
        #[serde(default)]
        pub signers: BTreeMap<String, Signer>,
        pub seal: Option<Seal>,
        #[serde(default)]
        pub checks: BTreeMap<String, Check>,
        #[serde(default)]
        pub changes: Vec<ChangeClass>,
        pub edits: Option<Edits>,
        pub review: Option<Review>,
        pub findings: Option<Findings>,
        #[serde(default)]
        pub waivers: Vec<Waiver>,
        #[serde(default)]
        pub attestations: BTreeMap<String, Attestation>,
    }

    /// A public key, an X.509 identity, or a Sigstore identity.
    pub struct Signer {
        /// A path from this file, or the PEM or OpenSSH text itself.
        pub key: Option<String>,
        /// Root certificates: a path, or the PEM text itself.
        pub roots: Option<String>,
        /// The exact subject alternative name.
        pub san: Option<String>,
        pub crls: Option<Vec<String>>,
        /// A Sigstore trusted root: a path, or the JSON text itself.
        pub sigstore: Option<String>,
        /// The exact issuer of the identity token.
        pub issuer: Option<String>,
        /// The certificate's name. Only `*` is special.
        pub identity: Option<String>,
        /// The repository that the workflow ran for.
        pub repository: Option<String>,
        /// Whether the certificate's commit must be the record's own, or its seal's.
        pub same_commit: Option<bool>,
        /// False for an instance that has no transparency log.
        pub log: Option<bool>,
        /// What it signed before this time still counts, and nothing later does.
        #[serde(default, deserialize_with = "time")]
        pub retired: Option<Time>,
        /// True if its key is from `keys-example/`, with which anyone can sign.
        pub example: Option<bool>,
        pub roles: Vec<Role>,
    }

    /// What the newest seal needs.
    pub struct Seal {
        pub signers: Option<Vec<String>>,
        pub threshold: Option<u32>,
        pub timestamp_roots: Option<String>,
    }

    /// A command, and how its runs are judged.
    pub struct Check {
        pub command: Option<Vec<String>>,
        pub shell: Option<String>,
        pub dir: Option<String>,
        pub timeout: Option<Span>,
        pub setup: Option<Vec<Vec<String>>>,
        pub teardown: Option<Vec<Vec<String>>>,
        pub proves: Option<String>,
        pub failure_means: Option<OneOrMore>,
        pub authoritative: Option<bool>,
        pub signers: Option<Vec<String>>,
        pub platforms: Option<Vec<String>>,
        pub tags: Option<Vec<String>>,
        pub scope: Option<String>,
        pub expect: Option<Vec<String>>,
        pub env: Option<BTreeMap<String, String>>,
        pub pass_env: Option<Vec<String>>,
        pub products: Option<OneOrMore>,
        pub product_digests: Option<String>,
        pub attachments: Option<OneOrMore>,
        pub junit: Option<OneOrMore>,
        pub trx: Option<OneOrMore>,
        pub test_output: Option<TestOutput>,
        pub min_tests: Option<u64>,
        pub require_tests: Option<Vec<String>>,
        pub sarif: Option<OneOrMore>,
        pub scan_output: Option<ScanOutput>,
        pub figures: Option<BTreeMap<String, Figure>>,
        pub may_write: Option<Vec<String>>,
        pub must_read: Option<Vec<String>>,
        pub confine: Option<Vec<Confinement>>,
        /// False runs it in the work tree, with no sandbox.
        pub sandbox: Option<bool>,
        /// Globs of the git-ignored files that its sandbox holds.
        pub use_ignored: Option<Vec<String>>,
        /// Variables that it never gets, and for want of which tests may be skipped.
        pub withhold: Option<Vec<String>>,
        pub allow: Option<Vec<Allowance>>,
        /// The files that say what this check demands.
        pub harness: Option<Vec<String>>,
        pub diff: Option<bool>,
        pub needs: Option<Vec<String>>,
        pub inputs: Option<Vec<String>>,
        /// One check is made for each combination of these values.
        pub matrix: Option<BTreeMap<String, Vec<String>>>,
    }

    /// A number in a check's output.
    pub struct Figure {
        /// A regular expression whose first group is the number.
        pub pattern: String,
        pub min: Option<f64>,
        pub max: Option<f64>,
    }

    /// The checks that a kind of change requires.
    pub struct ChangeClass {
        pub name: String,
        pub paths: Vec<String>,
        pub require: Option<Vec<String>>,
        /// What a person must check by hand.
        pub manual: Option<String>,
        /// People or signers, one of whom must approve a change to these paths.
        pub approvers: Option<Vec<String>>,
    }

    /// What a change may touch.
    pub struct Edits {
        pub only: Option<Vec<String>>,
        pub never: Option<Vec<String>>,
        /// Paths whose change a person must approve.
        pub guarded: Option<Vec<String>>,
/// Regular expressions. A person must approve an added line that matches one.
pub guarded_lines: Option<Vec<String>>,
        pub required: Option<bool>,
        pub allow_ignored: Option<Vec<String>>,
        pub claim: Option<bool>,
    }

    /// The approvals that a change needs.
    pub struct Review {
        pub approvals: Option<u32>,
        pub verdicts: Option<Vec<String>>,
        pub documents: Option<Vec<String>>,
        pub independent: Option<bool>,
        /// Such as `github:alice`.
        pub people: Option<Vec<String>>,
        pub survives_rebase: Option<bool>,
    }

    /// Which findings block, and which may be waived.
    pub struct Findings {
        pub block: Option<Severity>,
        pub waive_up_to: Option<Severity>,
        pub only_new: Option<bool>,
    }

    /// A scanner's findings, or a test's failure, that are accepted until a date.
    pub struct Waiver {
        /// The scanner's id of the rule.
        pub rule: Option<String>,
        /// A glob. Only the rule's findings there are accepted.
        pub path: Option<String>,
        /// The highest severity that is accepted; by default `waive_up_to`.
        pub severity: Option<Severity>,
        /// In place of `rule`, the exact name of a test to quarantine.
        pub test: Option<String>,
        /// Required. From this instant it accepts nothing.
        #[serde(default, deserialize_with = "time")]
        pub until: Option<Time>,
        /// Required.
        pub reason: Option<String>,
    }

    /// A third party's attestation that must be present.
    pub struct Attestation {
        #[serde(rename = "type")]
        pub predicate_type: String,
        /// Every product that matches this glob must be attested.
        pub each: Option<String>,
        pub signers: Option<Vec<String>>,
        pub expect: Option<Vec<String>>,
    }
}

/// A string, or a list of them.
#[derive(Clone, Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "expected a string or a list of strings")]
pub enum OneOrMore {
    One(String),
    More(Vec<String>),
}

impl OneOrMore {
    pub fn list(value: Option<Self>) -> Vec<String> {
        match value {
            None => Vec::new(),
            Some(Self::One(one)) => vec![one],
            Some(Self::More(more)) => more,
        }
    }
}

/// A TOML date or time, quoted or not.
fn time<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Time>, D::Error> {
    let text = match toml::Value::deserialize(from)? {
        toml::Value::String(text) => text,
        toml::Value::Datetime(time) => time.to_string(),
        other => format!("a {}", other.type_str()),
    };
    Time::from_time_or_date(&text).map(Some).map_err(de::Error::custom)
}
