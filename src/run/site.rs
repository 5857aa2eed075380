//! Which tree a check runs on: the candidate or an extra tree, whole or in part.

use std::collections::HashMap;
use std::path::Path;

use crate::error::{Error, Result};
use crate::format::predicate::OutputFile;
use crate::format::{Manifest, Tree};
use crate::policy::CheckSpec;
use crate::tree::{Diff, Snapshot, Workspace};
use crate::verify::{Extra, PinnedBase};

#[derive(Clone, Copy)]
pub struct Site<'a> {
    /// The work tree.
    pub before: &'a Snapshot,
    pub base: Option<&'a PinnedBase>,
    /// `None` for the candidate.
    pub extra: Option<(Extra, &'a Manifest)>,
    /// The folder in which products wait for the checks that need them.
    pub shelf: &'a Path,
    /// What the checks that have just run here wrote, by their names.
    pub made: Option<&'a HashMap<String, Vec<OutputFile>>>,
}

/// What a run starts on.
pub struct StartingTree {
    pub tree: Tree,
    /// The files that `inputs` names.
    pub part: Option<Manifest>,
    pub diff: Option<Diff>,
}

impl<'a> Site<'a> {
    /// The work tree, with no base.
    pub fn of_work_tree(workspace: &'a Workspace, before: &'a Snapshot) -> Self {
        Self { before, base: None, extra: None, shelf: workspace.root(), made: None }
    }

    pub fn manifest(&self) -> &'a Manifest {
        self.extra.map_or(&self.before.manifest, |(_, manifest)| manifest)
    }

    pub fn prepare(&self, workspace: &Workspace, spec: &CheckSpec) -> Result<StartingTree> {
        let (whole, commit) = (self.manifest(), self.base.map(|base| &base.commit));
        let tree = match (self.extra, commit) {
            (None, _) => workspace.identify(self.before)?,
            (Some((Extra::Base, _)), Some(commit)) => {
                workspace.commit_with(commit, whole.digest())?
            }
            (Some(_), _) => Tree::uncommitted(whole.digest()),
        };
        let part = spec.part_of(whole);
        if self.extra.is_none() && part.as_ref().is_some_and(|part| part.entries().is_empty()) {
            return Err(Error::new(format!("the `inputs` of check `{}` match no file", spec.name))
                .with_fix("write them from the root of the tree, as in \"src/**\""));
        }
        let diff = match (spec.definition.diff, self.base) {
            (false, _) => None,
            (true, Some(base)) => {
                Some(workspace.diff((&base.commit, &base.manifest), whole, self.before)?)
            }
            (true, None) => {
                return Err(Error::new(format!(
                    "check `{}` is given a diff, and so needs a base",
                    spec.name
                ))
                .with_fix("attestry check --base REV"));
            }
        };
        Ok(StartingTree { tree, part, diff })
    }
}
