//! The manifests of recently sealed trees, kept so that a message can name the paths that have
//! changed since. Each is checked against its digest, and nothing is decided by them.

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use super::Workspace;
use crate::files;
use crate::format::limits::REPORT;
use crate::format::predicate::Seal;
use crate::format::{Manifest, OWN_FOLDER, Tree};

const KEPT: usize = 8;

fn folder(root: &Path) -> PathBuf {
    root.join(OWN_FOLDER).join("trees")
}

impl Workspace {
    /// Keeps a manifest, if the work tree has a `.attestry` and it can be written.
    pub fn remember(&self, manifest: &Manifest) {
        let folder = folder(self.root());
        let _ = fs::create_dir(&folder);
        if !folder.canonicalize().is_ok_and(|real| real == folder) {
            return;
        }
        let path = folder.join(manifest.digest().hex());
        let _ = fs::remove_file(&path);
        let _ = fs::File::create_new(&path)
            .and_then(|mut file| std::io::Write::write_all(&mut file, &manifest.to_bytes()));
        let mut kept: Vec<fs::DirEntry> =
            fs::read_dir(&folder).into_iter().flatten().flatten().collect();
        kept.sort_by_cached_key(|entry| Reverse(entry.metadata().and_then(|m| m.modified()).ok()));
        for old in kept.iter().skip(KEPT) {
            let _ = fs::remove_file(old.path());
        }
    }

    /// The manifest of a sealed tree: as it was kept, or from its commit, or from its base.
    pub fn recall(&self, tree: &Tree, seal: &Seal) -> Option<Manifest> {
        let is_it = |manifest: &Manifest| manifest.digest() == tree.digest;
        let committed = |commit| self.commit_tree(commit).ok().map(|(_, manifest)| manifest);
        let kept = files::read(&folder(self.root()).join(tree.digest.hex()), REPORT).ok();
        kept.and_then(|bytes| Manifest::from_bytes(&bytes))
            .filter(is_it)
            .or_else(|| committed(tree.commit.as_ref()?).filter(is_it))
            .or_else(|| {
                seal.base
                    .as_ref()
                    .and_then(|base| Some(committed(&base.commit)?.with(&base.changes.items)))
                    .filter(is_it)
            })
    }
}
