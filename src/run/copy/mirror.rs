//! Lending ignored files by copying them, where there is no overlay. The copies are kept, and a later
//! run renews only those that changed on either side.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File, Metadata};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};

use super::dependencies::is_named;
use crate::files;

/// Files in which an install names the work tree: scripts' first lines, and editable installs.
const POINTERS: &str = "*.pth *.egg-link __editable__* direct_url.json";
const LARGEST_POINTER: u64 = 1 << 20;

pub struct Mirror<'a> {
    pub root: &'a Path,
    pub copy: &'a Path,
    /// Whether the command sees the copy at its own path, so that what names `root` must name it.
    pub relocates: bool,
    /// What must never be copied.
    pub secrets: &'a BTreeSet<PathBuf>,
    /// When the last update ended. A copy that has changed since is the work of a run.
    pub updated: Option<Moment>,
}

pub type Moment = (i64, i64);

pub fn changed(file: &Metadata) -> Moment {
    (file.ctime(), file.ctime_nsec())
}

/// Copies a regular file with its permissions and its time, by which build tools judge it.
pub fn copy_file(source: &Path, found: &Metadata, place: &Path) -> io::Result<()> {
    fs::copy(source, place)?;
    File::open(place)?.set_modified(found.modified()?)
}

impl Mirror<'_> {
    /// Makes `path` in the copy what it is in the work tree. With `follows`, a link at `path` itself
    /// is followed, so that the links within a shared `node_modules` lead to this copy's code.
    pub fn update(&self, path: &Path, follows: bool) -> io::Result<()> {
        let (source, place) = (self.root.join(path), self.copy.join(path));
        fs::create_dir_all(files::parent(&place))?;
        let found = if follows { source.metadata() } else { source.symlink_metadata() };
        self.entry(&source, found, &place)
    }

    fn entry(&self, source: &Path, found: io::Result<Metadata>, place: &Path) -> io::Result<()> {
        let Some(found) = found.ok().filter(|_| !self.secrets.contains(source)) else {
            return files::remove(place);
        };
        let old = place.symlink_metadata().ok();
        if found.is_dir() {
            if !old.is_some_and(|old| old.is_dir()) {
                files::remove(place).and_then(|()| fs::create_dir(place))?;
            }
            return self.folder(source, place);
        }
        let is_script = is_named(files::parent(source), "bin .bin");
        let may_point = (is_script || is_named(source, POINTERS)) && found.len() < LARGEST_POINTER;
        let is_current = |old: Metadata| {
            (old.mode(), old.len(), old.modified().ok())
                == (found.mode(), found.len(), found.modified().ok())
                && changed(&found) < changed(&old)
                && Some(changed(&old)) <= self.updated
        };
        if found.is_file() && !may_point && old.is_some_and(is_current) {
            return Ok(());
        }
        files::remove(place)?;
        if found.is_symlink() {
            let target = source.read_link()?;
            let inner = target.strip_prefix(self.root).ok().filter(|_| self.relocates);
            return symlink(
                inner.map_or_else(|| target.clone(), |inner| self.copy.join(inner)),
                place,
            );
        }
        // Python would load this in place of the finder that it was compiled from.
        if !found.is_file() || is_named(source, "__editable__*.pyc") {
            return Ok(());
        }
        match (may_point && self.relocates).then(|| fs::read_to_string(source).ok()).flatten() {
            Some(text) => {
                fs::write(place, self.relocated(&text))?;
                fs::set_permissions(place, found.permissions())
            }
            None => copy_file(source, &found, place),
        }
    }

    fn folder(&self, source: &Path, place: &Path) -> io::Result<()> {
        files::unlock(place);
        let mut names = HashSet::new();
        for entry in source.read_dir()? {
            let entry = entry?;
            self.entry(&entry.path(), entry.metadata(), &place.join(entry.file_name()))?;
            names.insert(entry.file_name());
        }
        let mut others =
            place.read_dir()?.flatten().filter(|old| !names.contains(&old.file_name()));
        others.try_for_each(|old| files::remove(&old.path()))
    }

    /// `text`, with the copy's path wherever it has the work tree's.
    fn relocated(&self, text: &str) -> String {
        let (root, copy) = (self.root.to_string_lossy(), self.copy.to_string_lossy());
        let mut pieces = text.split(&*root);
        let mut new = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let is_longer = |c: char| c.is_alphanumeric() || "._-".contains(c);
            let is_other = piece.starts_with(is_longer) || new.ends_with(is_longer);
            new.extend([if is_other { &*root } else { &*copy }, piece]);
        }
        new
    }
}
