//! The folder in which evidence goes from the jobs that check to the job that seals. It holds their
//! bundles, and the runs that they could not sign.

use std::fs;
use std::path::{Path, PathBuf};

use super::job::Job;
use crate::error::{Error, Result};
use crate::files;
use crate::format::limits::REPORT;
use crate::load::{BundleFile, Place};
use crate::store::append::own_folder;
use crate::store::remote::Lines;
use crate::store::unsigned_runs::SUFFIX as UNSIGNED;

pub const BUNDLE: &str = ".intoto.jsonl";

/// The files in `folder` and below it that have this ending.
fn files_in(folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    let mut found = files::below(folder)?;
    found.retain(|path| path.as_os_str().as_encoded_bytes().ends_with(ending.as_bytes()));
    Ok(found)
}

impl Job<'_> {
    /// Makes the folder, and keeps what it holds out of the tree.
    pub(super) fn evidence_folder(&self, place: &Place) -> Result<PathBuf> {
        let workspace = place.workspace()?;
        let folder = match &self.evidence {
            Some(named) => std::path::absolute(named).map_err(|e| Error::io("find", named, &e))?,
            None => own_folder(workspace.root())?.join("evidence"),
        };
        fs::create_dir_all(&folder).map_err(|e| Error::io("create", &folder, &e))?;
        if workspace.is_git() && workspace.would_commit(&folder.join(format!("a{BUNDLE}")))? {
            let ours = format!("*{BUNDLE}\n*{UNSIGNED}\n.gitignore\n");
            files::create(&folder.join(".gitignore"), ours.as_bytes(), 0o644)
                .map_err(|e| e.with_fix("give --evidence a folder of its own"))?;
        }
        Ok(folder)
    }

    fn lines_of(&self, bundle: &BundleFile) -> Result<Lines> {
        let other_task = |line, task: &str| {
            let cause = format!("line {line} is for the task `{task}`, not `{}`", self.task);
            Error::new(cause).with_fix("start each change with an empty evidence folder")
        };
        let is_ours = |line, task: &str| {
            (task == self.task).then_some(true).ok_or_else(|| other_task(line, task))
        };
        Lines::read_some(bundle.open()?, is_ours).map_err(|e| e.at(bundle.path().display()))
    }

    /// Adds the bundles in `folder` to that of `place`. One that cannot be read is an error, once
    /// the others are in. Returns whether the folder holds any evidence.
    pub(super) fn receive(&self, place: &Place, folder: &Path) -> Result<bool> {
        let own = place.bundle()?;
        let add = |path: PathBuf| {
            let lines = self.lines_of(&BundleFile::at(path))?.without_malformed();
            lines.add_to(&own).map(|_| !lines.is_empty())
        };
        let added: Vec<_> = files_in(folder, BUNDLE)?.into_iter().map(add).collect();
        // A forge may give each job's files a folder. Unsigned runs are looked for at the top.
        let unsigned = files_in(folder, UNSIGNED)?;
        for file in &unsigned {
            let top = folder.join(file.file_name().unwrap_or_default());
            fs::rename(file, top).map_err(|e| Error::io("move", file, &e))?;
        }
        Ok(added.into_iter().collect::<Result<Vec<_>>>()?.contains(&true) || !unsigned.is_empty())
    }

    /// What the bundle holds now, for [`Self::hand_over`] to leave out.
    pub(super) fn known(&self, bundle: &BundleFile) -> Result<Lines> {
        if bundle.exists() { self.lines_of(bundle) } else { Ok(Lines::default()) }
    }

    /// Gives the forge what this job added, unless the user named a folder and so moves it.
    pub(super) fn hand_over(&self, bundle: &BundleFile, known: &Lines) -> Result<()> {
        let Some(forge) = self.forge.filter(|_| self.evidence.is_none()) else { return Ok(()) };
        let new = self.known(bundle)?.without(known);
        if !new.is_empty() {
            forge.hand_over(&self.task, BUNDLE, &new.to_bytes())?;
        }
        files_in(files::parent(bundle.path()), UNSIGNED)?
            .iter()
            .try_for_each(|file| forge.hand_over(&self.task, UNSIGNED, &files::read(file, REPORT)?))
    }

    /// The other end of [`Self::hand_over`].
    pub(super) fn collect(&self, folder: &Path) -> Result<()> {
        let Some(forge) = self.forge.filter(|_| self.evidence.is_none()) else { return Ok(()) };
        [BUNDLE, UNSIGNED].iter().try_for_each(|ending| forge.collect(&self.task, ending, folder))
    }
}
