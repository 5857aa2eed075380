//! What keeps a stop hook from blocking for ever. Codex sets no limit of its own, and Claude Code's
//! starts again with each use of a tool.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::check::advisory;
use crate::files;
use crate::format::limits::DOCUMENT;
use crate::format::{Digest, json};
use crate::tree::Workspace;

/// How often in a row an agent is sent back, however much the tree changes.
const MOST_BLOCKS: u32 = 5;

/// The work tree before and after the checks; `None` if it could not be read.
#[derive(Clone, Copy, Default)]
pub struct Trees {
    pub before: Option<Digest>,
    pub after: Option<Digest>,
}

/// The last refusal.
#[derive(Serialize, Deserialize)]
struct Refusal {
    session: Value,
    tree: Option<Digest>,
    /// How many in a row were blocks.
    blocks: u32,
}

pub struct Guard {
    file: Option<PathBuf>,
    session: Value,
    /// The agent says that no hook has sent it back yet.
    is_first_stop: bool,
}

impl Guard {
    /// `said` is the agent's input.
    pub fn new(workspace: Option<&Workspace>, said: &Value) -> Self {
        // Git's folder outlasts a check or an agent that cleans the work tree.
        let folder = workspace.and_then(|workspace| workspace.git_dirs().into_iter().next());
        Self {
            file: folder.map(|folder| folder.join("attestry-refused")),
            session: said.get("conversation_id").unwrap_or(&said["session_id"]).clone(),
            is_first_stop: said["stop_hook_active"] == false || said["loop_count"] == 0,
        }
    }

    pub fn clear(&self) {
        let _ = self.file.as_ref().map(std::fs::remove_file);
    }

    /// Notes a refusal. Returns why the agent may stop all the same, if it may.
    pub fn release(&self, trees: Trees) -> Option<&'static str> {
        let read = |file: &PathBuf| json::parse::<Refusal>(&files::read(file, DOCUMENT).ok()?).ok();
        let last = self.file.as_ref().and_then(read);
        let blocks = last.as_ref().map_or(0, |last| last.blocks);
        let why = match last {
            Some(last) if last.session == self.session && last.tree == trees.before => {
                Some("has not changed since it was refused")
            }
            _ => (blocks >= MOST_BLOCKS).then_some("was sent back too often"),
        };
        let blocks = if why.is_some() { 0 } else { blocks + 1 };
        let refusal = Refusal { session: self.session.clone(), tree: trees.after, blocks };
        let is_noted =
            self.file.as_ref().is_some_and(|file| advisory::write(file, &refusal).is_ok());
        why.or((!is_noted && !self.is_first_stop).then_some("the hook cannot count its refusals"))
    }
}
