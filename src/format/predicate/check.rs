//! The check predicate: this command ran on this tree, with this output and ending.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{
    Argv, Base, Confinement, Definition, Host, Listing, Meta, Predicate, SandboxLevel, Scan, Tests,
};
use crate::format::{Bytes, Digest, RecordId, Subject, Time, TreePath, named_enum};

/// One run of a check. The record's first subject is the tree that it started on, and any
/// further subjects are its products.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub meta: Meta,
    pub name: String,
    pub definition: Definition,
    /// Present only where redaction altered a definition that came from a policy: the digest of
    /// that definition's RFC 8785 form, which is then what a verifier compares.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition_digest: Option<Digest>,
    /// The signer did not see it run: it was handed a raw record.
    pub imported: bool,
    /// It ran on a clean copy of the base, for comparison.
    pub baseline: bool,
    /// The base that the recorder had, for a seal to inherit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub base: Option<Base>,
    /// It ran on a mix of the base and the candidate, and serves only the rule that asks for that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harness: Option<Harness>,
    /// With `inputs`: the digest of the part of the tree that it was given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inputs: Option<Digest>,
    /// With `needs`: the products that it was given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub used: Vec<Subject>,
    /// What it may have used that is not its own tree's, such as dependencies that were installed
    /// for another lock file. Its failure is then not the base's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detour: Option<String>,
    /// It repeats a failure on the same tree that another task, or this one under another name of
    /// the repository, recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub carried: Option<Carried>,
    pub host: Host,
    /// What enforced its sandbox; absent if it had none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sandbox: Option<SandboxLevel>,
    /// The confinement that was really in force.
    pub confinement: Vec<Confinement>,
    pub variables: Variables,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub executable: Option<Executable>,
    pub started: Time,
    pub finished: Time,
    pub ending: Ending,
    pub stdout: Stream,
    pub stderr: Stream,
    /// The assumptions, setup and teardown that were run, in order.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub steps: Vec<Step>,
    /// One for each of the definition's, in order; none if the command did not end by itself.
    pub expectations: Vec<Judged>,
    /// The tree after the run; `null` if it could not be read.
    pub tree_after: Option<Digest>,
    /// The paths that differ between the two trees.
    pub changed: Listing<TreePath>,
    /// Files that were written during the run, and ended as they began.
    #[serde(default, skip_serializing_if = "Listing::is_empty")]
    pub restored: Listing<TreePath>,
    /// The git-ignored paths that it could see at the start.
    pub ignored: Listing<TreePath>,
    /// The files that `use_ignored` let in.
    #[serde(default, skip_serializing_if = "Listing::is_empty")]
    pub used_ignored: Listing<IgnoredFile>,
    /// Of a run that did not pass: the git-ignored paths that its sandbox hid, less known caches.
    #[serde(default, skip_serializing_if = "Listing::is_empty")]
    pub hidden: Listing<TreePath>,
    /// Absent where no trace was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reads: Option<Reads>,
    /// The products, reports and attachments that this run wrote.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<OutputFile>,
    /// Why a declared output is missing or unusable. Any of these fails the check.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub faults: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tests: Option<Tests>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scan: Option<Scan>,
    /// The distinct values that each figure's pattern found in the output.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub figures: BTreeMap<String, Vec<f64>>,
}

impl Predicate for Check {
    const TYPE: &'static str = "urn:attestry:check:v1";
}

impl Check {
    /// Whether it names no sandbox, though its definition has one: it was recorded before there were
    /// sandboxes, or elsewhere. Rules that would change a stored verdict leave such a run out.
    pub fn predates_sandbox(&self) -> bool {
        self.sandbox.is_none() && self.definition.sandbox
    }
    /// Whether it is a run on the base or on a harness tree, made for comparison.
    pub fn is_extra(&self) -> bool {
        self.baseline || self.harness.is_some()
    }
}

named_enum! {
    /// Whose harness a mixed tree has.
    pub enum Harness {
        /// The candidate, with the base's harness.
        Old = "old",
        /// The base, with the candidate's harness.
        New = "new",
    }
}

/// Where a run was first recorded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Carried {
    pub task: String,
    pub id: RecordId,
}

/// A git-ignored file that a run was given.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct IgnoredFile {
    pub path: TreePath,
    /// Absent for a file such as `.env`, whose digest would let a secret be guessed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub digest: Option<Digest>,
}

/// The names, never the values, of the environment's variables.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Variables {
    pub passed: Vec<String>,
    pub withheld: Vec<String>,
}

/// The file that the command's first word resolved to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Executable {
    pub path: Bytes,
    /// `null` if the file can be executed but not read.
    pub digest: Option<Digest>,
}

/// How a command ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Ending {
    Exited {
        code: i32,
    },
    Signalled {
        signal: i32,
    },
    TimedOut,
    /// The recorder was told to stop, by this signal.
    Cancelled {
        signal: i32,
    },
    /// `code` is 127 if the program was not found, else 126.
    NotStarted {
        code: i32,
        reason: String,
    },
}

impl Ending {
    /// The status that a shell would report.
    pub fn status(&self) -> i32 {
        match self {
            Self::Exited { code } | Self::NotStarted { code, .. } => *code,
            Self::Signalled { signal } | Self::Cancelled { signal } => signal.saturating_add(128),
            Self::TimedOut => 124,
        }
    }

    /// Whether the command ran and came to an end, without being stopped by the recorder.
    pub fn is_its_own(&self) -> bool {
        matches!(self, Self::Exited { .. } | Self::Signalled { .. })
    }

    pub fn is_success(&self) -> bool {
        *self == Self::Exited { code: 0 }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exited { code } => write!(f, "exited {code}"),
            Self::Signalled { signal } => write!(f, "died of signal {signal}"),
            Self::TimedOut => f.write_str("timed out"),
            Self::Cancelled { signal } => write!(f, "was cancelled by signal {signal}"),
            Self::NotStarted { reason, .. } => write!(f, "did not start: {reason}"),
        }
    }
}

/// An output stream after redaction: `head`, then `omitted` bytes, then `tail`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Stream {
    /// The whole stream where nothing is omitted.
    pub head: Bytes,
    pub omitted: u64,
    pub tail: Bytes,
    pub length: u64,
    /// Of the whole redacted stream.
    pub digest: Digest,
}

impl Stream {
    /// Keeps no more than its last `most` bytes.
    pub fn keep_end(&mut self, most: usize) {
        let whole = self.head.0.len() + self.tail.0.len();
        if whole <= most {
            return;
        }
        let head = std::mem::take(&mut self.head);
        let end = if self.omitted == 0 && self.tail.is_empty() { &head.0 } else { &self.tail.0 };
        // A cut within a character would turn the text into base64.
        let kept = end[end.len().saturating_sub(most)..].iter().copied();
        self.tail = Bytes(kept.skip_while(|byte| byte & 0xc0 == 0x80).collect());
        self.omitted = self.omitted.saturating_add((whole - self.tail.0.len()) as u64);
    }
}

impl Default for Stream {
    fn default() -> Self {
        Self {
            head: Bytes::default(),
            omitted: 0,
            tail: Bytes::default(),
            length: 0,
            digest: Digest::of(b""),
        }
    }
}

named_enum! {
    /// When a step runs.
    pub enum Phase {
        Assumption = "assumption",
        Setup = "setup",
        Teardown = "teardown",
    }
}

/// A command that ran before or after the check's own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Step {
    pub phase: Phase,
    pub command: Argv,
    pub ending: Ending,
    pub stdout: Stream,
    pub stderr: Stream,
}

/// An expectation, and whether it held.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Judged {
    pub expect: String,
    pub held: bool,
    /// Why it did not hold, where that is not plain.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

/// The read-set: the tree's files that the command and its children opened for reading.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub enum Reads {
    Traced(Listing<TreePath>),
    /// Why it could not be traced.
    Unavailable(String),
}

named_enum! {
    /// What a check's output file is for.
    pub enum FileKind {
        Product = "product",
        ProductDigests = "product-digests",
        Attachment = "attachment",
        Junit = "junit",
        Sarif = "sarif",
        Trx = "trx",
    }
}

/// A file that the run wrote.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct OutputFile {
    pub kind: FileKind,
    pub path: Bytes,
    pub digest: Digest,
}
