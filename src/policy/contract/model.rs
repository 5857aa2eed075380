//! What a contract says, once it is read.

use std::collections::BTreeMap;

use unicode_normalization::UnicodeNormalization;

use crate::format::TreePath;
use crate::format::predicate::{Assumption, Confinement};

/// One contract file.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Contract {
    /// The stem of its file name.
    pub name: String,
    /// `None` for the whole repository.
    pub scope: Option<TreePath>,
    pub scope_line: usize,
    pub front_matter: BTreeMap<String, serde_json::Value>,
    /// Each with its line.
    pub source_refs: Vec<(usize, String)>,
    pub pass_env: Vec<String>,
    /// Besides the policy's.
    pub confine: Vec<Confinement>,
    /// In place of the policy's.
    pub sandbox: Option<bool>,
    pub use_ignored: Vec<String>,
    pub withhold: Vec<String>,
    pub assumptions: Vec<Assumption>,
    /// Scripts.
    pub setup: Vec<String>,
    pub teardown: Vec<String>,
    /// For a reader to judge. They decide nothing.
    pub invariants: Vec<String>,
    pub checks: Vec<ContractCheck>,
}

/// One `###` heading under `## Checks`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ContractCheck {
    /// `STEM/heading-as-slug`.
    pub name: String,
    pub heading: String,
    pub line: usize,
    pub tags: Vec<String>,
    /// A script.
    pub action: String,
    /// As written, each with its line.
    pub expect: Vec<(usize, String)>,
    pub failure_means: Vec<String>,
}

/// `Lists open orders` as `lists-open-orders`. An accent is the same whether an editor saved it as
/// part of its letter or after it.
pub fn slug(heading: &str) -> String {
    let heading = heading.nfc().collect::<String>().to_lowercase();
    let words = heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-")
}
