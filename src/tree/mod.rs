//! Snapshots of the work tree, and the git plumbing behind them. `spec/tree.md` is the normative
//! text.
//!
//! The worker controls the work tree and `.git`. So the disk is walked and read here, never by git,
//! and git is asked only for the index's entries, for refs, and for objects, which are re-hashed.

mod attributes;
mod branches;
mod changes;
mod committed;
mod content;
mod conversion;
mod copy;
mod diff;
mod git;
mod hash_cache;
mod history;
mod id;
mod ignore;
mod index;
mod listing;
mod locate;
mod manifest_cache;
mod mismatch_causes;
mod objects;
mod pattern;
mod remote;
mod repository;
mod scratch;
mod snapshot;
mod stamp;
#[cfg(test)]
mod tests;
mod walk;
mod workspace;

pub use changes::Blobs;
pub use copy::{Copy, Destination};
pub use diff::Diff;
pub use remote::{Kept, Pushed, Remote, not_ours};
pub use repository::Purpose;
pub use scratch::Scratch;
pub use snapshot::Snapshot;
pub use workspace::Workspace;
#[cfg(any(fuzzing, test))]
pub use {attributes::Attributes, ignore::Rules};

use crate::format::OWN_FOLDER;
