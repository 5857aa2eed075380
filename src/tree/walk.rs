//! Sorting every name on disk into the tree or the ignored list. Nothing falls between the two but
//! empty folders, the repository's own `.git`, `.attestry/` and the bundle.

use std::ffi::OsStr;
use std::fs::FileType;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use super::OWN_FOLDER;
use super::ignore::Rules;
use super::listing::Listing;
use super::locate::Location;
use crate::error::{Error, Result};
use crate::format::{Entry, Mode, TreePath};

/// The paths that count even where a rule ignores them.
#[derive(Clone, Copy)]
pub enum Tracked<'a> {
    /// In a repository, where a folder may be a submodule or another worktree.
    Index(&'a Listing, &'a Location),
    /// Anywhere else. They are sorted.
    Entries(&'a [Entry]),
}

impl<'a> Tracked<'a> {
    fn nth(self, at: usize) -> Option<&'a [u8]> {
        match self {
            Self::Index(index, _) => index.items().get(at).map(|item| item.path.as_bytes()),
            Self::Entries(entries) => entries.get(at).map(|entry| entry.path.as_bytes()),
        }
    }
}

/// A path of the tree, and whether it is a symbolic link.
pub type File = (TreePath, bool);

/// A walk that hands out the tree's files as it finds them, in order, so that reading them need not
/// wait for its end. Its two lists are sorted, and whole once there is no file left.
pub struct Walk<'a> {
    pub submodules: Vec<TreePath>,
    pub ignored: Vec<TreePath>,
    root: &'a Path,
    tracked: Tracked<'a>,
    rules: Rules,
    bundle: &'a [u8],
    /// The root, and each folder from there to where the walk is.
    open: Vec<Folder>,
    /// How many files and submodules it has found.
    counted: usize,
    /// How many tracked paths it has passed.
    passed: usize,
}

/// A folder that is being walked.
struct Folder {
    path: Vec<u8>,
    entries: std::vec::IntoIter<(Vec<u8>, FileType)>,
    is_ignored: bool,
    /// How many rules there were before its own.
    inherited: usize,
    /// For a folder that may turn out to hold only ignored paths: how many were counted, and how
    /// many ignored, before it.
    before: Option<(usize, usize)>,
}

impl<'a> Walk<'a> {
    pub fn start(
        root: &'a Path,
        tracked: Tracked<'a>,
        rules: Rules,
        bundle: Option<&'a TreePath>,
    ) -> Result<Self> {
        let bundle = bundle.map_or(&[][..], TreePath::as_bytes);
        let (submodules, ignored, open, counted, passed) = Default::default();
        let mut walk =
            Self { submodules, ignored, root, tracked, rules, bundle, open, counted, passed };
        walk.enter(Vec::new(), false, None)?;
        Ok(walk)
    }

    /// The next `count` files, or as many as are left.
    pub fn files(&mut self, count: usize) -> Result<Vec<File>> {
        let mut files = Vec::with_capacity(count);
        while files.len() < count
            && let Some(folder) = self.open.last_mut()
        {
            let (depth, is_ignored) = (folder.path.len(), folder.is_ignored);
            match folder.entries.next() {
                Some((path, kind)) => files.extend(self.sort(path, depth, kind, is_ignored)?),
                None => self.leave()?,
            }
        }
        Ok(files)
    }

    /// Deals with one entry of the open folder, whose name starts at `depth`.
    fn sort(
        &mut self,
        path: Vec<u8>,
        depth: usize,
        kind: FileType,
        is_ignored: bool,
    ) -> Result<Option<File>> {
        let bare = path.strip_suffix(b"/").unwrap_or(&path);
        if bare == b".git" || (kind.is_dir() && bare == OWN_FOLDER.as_bytes()) {
            return Ok(None);
        }
        // Git can commit neither a `.git` nor a pipe or device, but a check could read them.
        if &bare[depth..] == b".git" || !(kind.is_dir() || kind.is_file() || kind.is_symlink()) {
            self.ignored.push(TreePath::new(path)?);
        } else if kind.is_dir() {
            let is_ignored = is_ignored || self.rules.ignore(bare, true);
            self.subfolder(path, is_ignored)?;
        } else if self.tracked_from(bare) == Some(bare)
            || (bare != self.bundle
                && !is_ignored
                && !self.rules.ignore(bare, false)
                && !self.is_masked(bare))
        {
            self.counted += 1;
            return Ok(Some((TreePath::new(path)?, kind.is_symlink())));
        } else if bare != self.bundle {
            self.ignored.push(TreePath::new(path)?);
        }
        Ok(None)
    }

    /// The first tracked path that is not before `path`. The walk asks in the order of the paths.
    fn tracked_from(&mut self, path: &[u8]) -> Option<&'a [u8]> {
        while self.tracked.nth(self.passed)? < path {
            self.passed += 1;
        }
        self.tracked.nth(self.passed)
    }

    /// Whether a device is mounted over a file, which its folder's listing does not show. A coding
    /// agent's sandbox mounts `/dev/null` on names such as `.bashrc`, so that they cannot be written.
    fn is_masked(&self, path: &[u8]) -> bool {
        let found = self.root.join(OsStr::from_bytes(path)).symlink_metadata();
        found.is_ok_and(|found| found.file_type().is_char_device())
    }

    fn subfolder(&mut self, folder: Vec<u8>, mut is_ignored: bool) -> Result<()> {
        let bare = &folder[..folder.len() - 1];
        let has_tracked = self.tracked_from(&folder).is_some_and(|path| path.starts_with(&folder));
        if let Tracked::Index(index, own) = self.tracked {
            let is_listed = index.get(bare).is_some_and(|item| item.mode == Mode::Submodule);
            let nested = (!is_listed && !has_tracked && !is_ignored)
                .then(|| Location::nested(&self.root.join(OsStr::from_bytes(bare))))
                .flatten();
            if nested.as_ref().is_some_and(|nested| nested.is_worktree_of(own)) {
                // It holds somebody else's work, as where agents work side by side.
                is_ignored = true;
            } else if is_listed || nested.is_some() {
                self.counted += 1;
                self.submodules.push(TreePath::new(bare)?);
                return Ok(());
            }
        }
        if has_tracked || self.bundle.starts_with(&folder) {
            self.enter(folder, is_ignored, None)
        } else if is_ignored {
            TreePath::new(folder).map(|folder| self.ignored.push(folder))
        } else {
            self.enter(folder, false, Some((self.counted, self.ignored.len())))
        }
    }

    fn enter(
        &mut self,
        path: Vec<u8>,
        is_ignored: bool,
        before: Option<(usize, usize)>,
    ) -> Result<()> {
        let (entries, inherited) = (entries(self.root, &path)?, self.rules.count());
        if !is_ignored && entries.iter().any(|(entry, _)| &entry[path.len()..] == b".gitignore") {
            let file = self.root.join(OsStr::from_bytes(&path)).join(".gitignore");
            self.rules.add(&file, &path)?;
        }
        self.open.push(Folder {
            path,
            entries: entries.into_iter(),
            is_ignored,
            inherited,
            before,
        });
        Ok(())
    }

    /// A folder that held only ignored paths is listed in their place.
    fn leave(&mut self) -> Result<()> {
        let Some(folder) = self.open.pop() else { return Ok(()) };
        self.rules.truncate(folder.inherited);
        if let Some((counted, ignored)) = folder.before
            && self.counted == counted
            && self.ignored.len() > ignored
        {
            self.ignored.truncate(ignored);
            self.ignored.push(TreePath::new(folder.path)?);
        }
        Ok(())
    }
}

/// The sorted paths in `folder`. It and the folders among them end in `/`, except for the root.
pub fn entries(root: &Path, folder: &[u8]) -> Result<Vec<(Vec<u8>, FileType)>> {
    let place = root.join(OsStr::from_bytes(folder));
    let list = || -> std::io::Result<_> {
        let mut entries = Vec::new();
        for entry in place.read_dir()? {
            let entry = entry?;
            let kind = entry.file_type()?;
            let slash: &[u8] = if kind.is_dir() { b"/" } else { b"" };
            entries.push(([folder, entry.file_name().as_bytes(), slash].concat(), kind));
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    };
    match list() {
        Err(e) if e.kind() == ErrorKind::NotFound && !place.exists() => Ok(Vec::new()),
        listed => listed.map_err(|e| Error::io("list", &place, &e)),
    }
}
