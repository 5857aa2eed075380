//! What `check --advisory` last found for a tree. Anyone who can write to the work tree can write
//! it too, so no verdict ever reads it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::files;
use crate::format::limits::DOCUMENT;
use crate::format::{CommitId, Digest, OWN_FOLDER, json};
use crate::policy::Policy;
use crate::tree::Workspace;

/// All that advice depends on, besides the tree and the machine.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct Premises {
    pub version: String,
    pub policy: Digest,
    /// Whether an edit to the policy leaves the policy that judges it as it was.
    pub policy_is_fixed: bool,
    pub base: Option<CommitId>,
}

impl Premises {
    pub fn new(policy: &Policy, base: Option<CommitId>) -> Self {
        let version = env!("CARGO_PKG_VERSION").into();
        Self { version, policy: policy.digest, policy_is_fixed: policy.paths.is_committed, base }
    }
}

/// One thing that the worker can put right.
#[derive(Serialize, Deserialize)]
pub struct Fault {
    pub code: String,
    pub message: String,
    pub fix: String,
    pub failure_means: Vec<String>,
    /// The last lines that a red run printed.
    pub output: Vec<String>,
    /// The command that prints all that is kept of that run.
    pub show: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Advice {
    pub tree: Digest,
    pub premises: Premises,
    /// Whether asking again would give the same answer, and run nothing.
    pub is_settled: bool,
    pub problems: Vec<Fault>,
    pub concerns: Vec<String>,
    /// What only a person or CI can supply.
    pub not_counted: Vec<String>,
}

impl Advice {
    /// It is not in git's folder, which an agent's sandbox may keep read-only.
    pub fn folder(workspace: &Workspace) -> PathBuf {
        workspace.root().join(OWN_FOLDER).join("advisory")
    }

    pub fn file(workspace: &Workspace, tree: Digest) -> PathBuf {
        Self::folder(workspace).join(format!("{}.json", tree.hex()))
    }

    /// Advice that cannot be read is as good as none.
    pub fn kept(workspace: &Workspace, tree: Digest) -> Option<Self> {
        let bytes = files::read(&Self::file(workspace, tree), DOCUMENT).ok()?;
        json::parse(&bytes).ok().filter(|advice: &Self| advice.tree == tree)
    }
}
