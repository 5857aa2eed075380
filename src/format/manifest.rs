//! The manifest of a tree, its digest, and the changes between two trees.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Digest, TreePath, named_enum};

named_enum! {
    /// What a path is, in git's notation.
    pub enum Mode {
        File = "100644",
        Executable = "100755",
        Symlink = "120000",
        Submodule = "160000",
    }
}

/// One path of a tree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    pub path: TreePath,
    pub mode: Mode,
    pub digest: Digest,
}

named_enum! {
    /// What happened to a path. A rename is a deletion and a creation.
    pub enum ChangeKind {
        Created = "created",
        Modified = "modified",
        Deleted = "deleted",
    }
}

/// A path that differs between two trees. A deleted path has its former mode and digest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Change {
    pub path: TreePath,
    pub kind: ChangeKind,
    pub mode: Mode,
    pub digest: Digest,
}

/// Every path of a tree, sorted by path bytes. Its clones share them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    entries: Arc<Vec<Entry>>,
    digest: Digest,
}

impl Manifest {
    /// Sorts `entries`, whose paths must be distinct.
    pub fn new(mut entries: Vec<Entry>) -> Self {
        entries.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        let mut hasher = Sha256::new();
        write(&entries, |bytes| hasher.update(bytes));
        Self { entries: Arc::new(entries), digest: Digest::finish(hasher) }
    }

    /// Reads what [`Self::to_bytes`] wrote.
    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let entry = |line: &[u8]| {
            let (head, path) = line.strip_suffix(b"\0")?.split_at_checked(72)?;
            let (mode, digest) = str::from_utf8(head).ok()?.strip_suffix(' ')?.split_once(' ')?;
            Some(Entry {
                path: TreePath::new(path).ok()?,
                mode: *Mode::ALL.iter().find(|m| m.as_str() == mode)?,
                digest: Digest::from_hex(digest)?,
            })
        };
        bytes.split_inclusive(|b| *b == 0).map(entry).collect::<Option<_>>().map(Self::new)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let mut out = Vec::new();
        write(&self.entries, |bytes| out.extend_from_slice(bytes));
        out
    }

    /// The tree's digest.
    pub fn digest(&self) -> Digest {
        self.digest
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn get(&self, path: &TreePath) -> Option<&Entry> {
        self.entries.binary_search_by(|e| e.path.cmp(path)).ok().map(|at| &self.entries[at])
    }

    /// What turns this tree into `later`, sorted by path.
    pub fn changes_to(&self, later: &Self) -> Vec<Change> {
        if self.digest == later.digest {
            return Vec::new();
        }
        let change =
            |e: &Entry, kind| Change { path: e.path.clone(), kind, mode: e.mode, digest: e.digest };
        let deleted = self.entries.iter().filter(|e| later.get(&e.path).is_none());
        let written = later.entries.iter().filter_map(|e| match self.get(&e.path) {
            None => Some(change(e, ChangeKind::Created)),
            Some(old) => (old != e).then(|| change(e, ChangeKind::Modified)),
        });
        let mut changes: Vec<Change> =
            deleted.map(|e| change(e, ChangeKind::Deleted)).chain(written).collect();
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes
    }

    /// Like [`Self::changes_to`], but also lists as modified each path in `also` that is the same
    /// in both trees.
    pub fn changes_and<'a>(
        &self,
        later: &Self,
        also: impl IntoIterator<Item = &'a TreePath>,
    ) -> Vec<Change> {
        let mut changes = self.changes_to(later);
        for path in also {
            if let Some(entry) = later.get(path).filter(|entry| self.get(path) == Some(entry)) {
                let (mode, digest) = (entry.mode, entry.digest);
                changes.push(Change {
                    path: path.clone(),
                    kind: ChangeKind::Modified,
                    mode,
                    digest,
                });
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        changes.dedup();
        changes
    }

    /// The digest of `changes` to this tree, with the old and the new state of each path
    /// (`spec/format.md`, "Seal").
    pub fn patch_digest(&self, changes: &[Change]) -> Digest {
        let mut hasher = Sha256::new();
        for change in changes {
            let old = self.get(&change.path).map(|old| (old.mode, old.digest));
            let new = (change.kind != ChangeKind::Deleted).then_some((change.mode, change.digest));
            for state in [old, new] {
                let state = state.map(|(mode, digest)| format!("{mode} {} ", digest.hex()));
                hasher.update(state.as_deref().unwrap_or("- "));
            }
            hasher.update([change.path.as_bytes(), b"\0"].concat());
        }
        Digest::finish(hasher)
    }

    /// The tree that holds only the entries that `keep` picks.
    pub fn part(&self, keep: impl Fn(&Entry) -> bool) -> Self {
        Self::new(self.entries.iter().filter(|entry| keep(entry)).cloned().collect())
    }

    /// This tree after `changes`.
    pub fn with(&self, changes: &[Change]) -> Self {
        let mut paths: BTreeMap<_, _> =
            self.entries.iter().map(|e| (&e.path, (e.mode, e.digest))).collect();
        for change in changes {
            match change.kind {
                ChangeKind::Deleted => paths.remove(&change.path),
                _ => paths.insert(&change.path, (change.mode, change.digest)),
            };
        }
        Self::new(
            paths
                .into_iter()
                .map(|(path, (mode, digest))| Entry { path: path.clone(), mode, digest })
                .collect(),
        )
    }
}

fn write(entries: &[Entry], mut out: impl FnMut(&[u8])) {
    for entry in entries {
        let digest = entry.digest.hex_bytes();
        for part in
            [entry.mode.as_str().as_bytes(), b" ", &digest, b" ", entry.path.as_bytes(), b"\0"]
        {
            out(part);
        }
    }
}
