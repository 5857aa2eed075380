//! Tests against real git. Where git has an answer of its own, it is the reference.

mod commits;
mod copies;
mod disk;
mod hash_cache;
mod rules;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Destination, Snapshot, Workspace};
use crate::error::Result;
use crate::format::{CommitId, Manifest, TreePath};

/// A repository, in a temporary folder that has room beside it.
struct Repo {
    root: PathBuf,
    _temporary: TempDir,
}

impl Repo {
    fn outside_git() -> Self {
        let temporary = TempDir::new().unwrap();
        let root = temporary.path().canonicalize().unwrap().join("repo");
        fs::create_dir(&root).unwrap();
        Self { root, _temporary: temporary }
    }

    fn new() -> Self {
        let repo = Self::outside_git();
        repo.sh("git init -q -b main && git config core.excludesFile /dev/null");
        repo
    }

    /// A repository with one commit of whatever `script` writes.
    fn with(script: &str) -> Self {
        let repo = Self::new();
        repo.commit(script);
        repo
    }

    /// A repository with the submodule `lib`, which holds `code` and ignores `*.o`.
    fn with_submodule() -> Self {
        Self::with(
            "git init -q ../lib && (cd ../lib && echo 1 >code && echo '*.o' >.gitignore &&
                 git add -A && git commit -qm lib)
             git -c protocol.file.allow=always submodule -q add ../lib lib && echo top >top",
        )
    }

    fn sh(&self, script: &str) -> String {
        let mut command = Command::new("bash");
        command.args(["-euc", script]).current_dir(&self.root).env_clear();
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.root.join(".."));
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("EMAIL", "test@example.org");
        command.env("GIT_AUTHOR_NAME", "test").env("GIT_COMMITTER_NAME", "test");
        let output = command.output().unwrap();
        assert!(output.status.success(), "{script}\n{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    fn id(&self, script: &str) -> CommitId {
        self.sh(script).parse().unwrap()
    }

    fn commit(&self, script: &str) -> CommitId {
        self.id(&format!(
            "{script}\ngit add -A; git commit -q --allow-empty -m x; git rev-parse HEAD"
        ))
    }

    fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let place = self.root.join(path);
        fs::create_dir_all(place.parent().unwrap()).unwrap();
        fs::write(place, content).unwrap();
    }

    fn workspace(&self) -> Workspace {
        Workspace::exactly(&self.root).unwrap()
    }

    fn snapshot(&self) -> Snapshot {
        self.workspace().snapshot(None).unwrap()
    }

    fn head_tree(&self) -> Result<Manifest> {
        Ok(self.workspace().commit_tree(&self.id("git rev-parse HEAD"))?.1)
    }

    /// The commit that the work tree is taken to be.
    fn identity(&self) -> Option<CommitId> {
        self.workspace().identify(&self.snapshot()).unwrap().commit
    }
}

fn path(text: &str) -> TreePath {
    TreePath::new(text).unwrap()
}

fn names<'a>(paths: impl IntoIterator<Item = &'a TreePath>) -> Vec<String> {
    paths.into_iter().map(TreePath::to_string).collect()
}

fn listed(manifest: &Manifest) -> Vec<String> {
    names(manifest.entries().iter().map(|entry| &entry.path))
}

fn changed(before: &Snapshot, after: &Snapshot) -> Vec<String> {
    names(before.manifest.changes_to(&after.manifest).iter().map(|change| &change.path))
}

fn read(root: &Path, path: &str) -> String {
    fs::read_to_string(root.join(path)).unwrap()
}

#[track_caller]
fn assert_refused<T>(result: Result<T>, words: &str) {
    let error = result.err().expect("it should be refused").to_string();
    assert!(error.contains(words), "{error}");
}

impl super::Workspace {
    /// The folder lasts as long as the test's own, beside which it lies.
    fn copy_folder(&self) -> std::path::PathBuf {
        let folder = self.root().with_file_name("copy");
        std::fs::create_dir_all(&folder).unwrap();
        folder
    }

    fn clean_copy(&self, snapshot: &super::Snapshot) -> crate::error::Result<super::Copy> {
        self.copy_of(Destination::at(&self.copy_folder()), &snapshot.manifest, snapshot, None)
    }

    /// Takes every file from the commit, as if the work tree had none.
    fn checkout(&self, commit: &crate::format::CommitId) -> crate::error::Result<super::Copy> {
        let empty = tempfile::tempdir().unwrap();
        let nothing = Self::discover(empty.path())?.snapshot(None)?;
        self.copy_of(
            Destination::at(&self.copy_folder()),
            &self.commit_tree(commit)?.1,
            &nothing,
            Some(commit),
        )
    }
}
