//! The tree as it is on disk at one moment.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::content::{Fingerprint, Hashed, Hasher};
use super::hash_cache::{HashCache, Known};
use super::id::{Algorithm, ObjectId};
use super::ignore::Rules;
use super::listing::Listing;
use super::repository::Repository;
use super::stamp::Root;
use super::walk::{self, Tracked, Walk};
use crate::error::{Error, Result};
use crate::format::text::{few, shell_word};
use crate::format::{Digest, Entry, Manifest, Mode, TreePath};
use crate::parallel;

/// Small enough that the cores finish together, large enough that they seldom meet.
const FILES_PER_SHARE: usize = 64;

/// The tree's files, and what lies beside them.
#[derive(Clone, Debug)]
pub struct Snapshot {
    pub manifest: Manifest,
    /// What is on disk but not in the tree, sorted. A folder ignored whole is one entry.
    pub ignored: Vec<TreePath>,
    /// One for each entry of the manifest, or none if the snapshot is of a commit.
    prints: Arc<Vec<Fingerprint>>,
    /// The submodules that are checked out, with paths from their own roots.
    pub(super) submodules: Vec<(TreePath, Snapshot)>,
    pub(super) bundle: Option<TreePath>,
    started: SystemTime,
}

impl Snapshot {
    /// Of a commit, for a seal. It says nothing of the disk.
    pub fn of_commit(manifest: Manifest) -> Self {
        Self { manifest, ..Self::empty(None) }
    }

    /// Of a copy whose files were each given a time of our own just now. Any write changes that
    /// time, so they need not be read again unless the file system's times are coarse.
    pub(super) fn of_copy(files: Vec<(Entry, Fingerprint)>, like: &Manifest) -> Self {
        let started = SystemTime::now() + Duration::from_secs(1);
        Self { started, ..Self::empty(None) }.with_files(files, Some(like))
    }

    fn empty(bundle: Option<&TreePath>) -> Self {
        Self {
            manifest: Manifest::new(Vec::new()),
            ignored: Vec::new(),
            prints: Arc::default(),
            submodules: Vec::new(),
            bundle: bundle.cloned(),
            started: SystemTime::now(),
        }
    }

    /// The files that were written between this snapshot and `after`, yet are as they were.
    pub fn restored(&self, after: &Self) -> Vec<TreePath> {
        let mut near = 0;
        let is_restored = |(entry, print): &(&Entry, &Fingerprint)| {
            let later = after.file_near(&entry.path, &mut near).filter(|(same, _)| same == entry);
            let stamps = print.stamp.zip(later.and_then(|(_, print)| print.stamp));
            stamps.is_some_and(|(then, now)| then.shows_write(&now, entry.mode))
        };
        let mut paths: Vec<_> =
            self.files().filter(is_restored).map(|(e, _)| e.path.clone()).collect();
        for (folder, inner) in &self.submodules {
            let restored = after.submodule(folder).map(|later| inner.restored(later));
            paths.extend(restored.iter().flatten().map(|path| join(folder, path)));
        }
        paths
    }

    pub(super) fn files(&self) -> impl Iterator<Item = (&Entry, &Fingerprint)> {
        self.manifest.entries().iter().zip(&*self.prints)
    }

    /// What a hash cache may keep of its files, and of those in its submodules.
    pub(super) fn cacheable(&self) -> Box<dyn Iterator<Item = Known> + '_> {
        let files = self.files().filter(|(_, print)| print.is_cacheable);
        let own = files.filter_map(|(entry, print)| Some((print.stamp?, entry.digest, print.id)));
        Box::new(own.chain(self.submodules.iter().flat_map(|(_, inner)| inner.cacheable())))
    }

    pub(super) fn file(&self, path: &TreePath) -> Option<(&Entry, &Fingerprint)> {
        self.file_near(path, &mut 0)
    }

    /// The same, for paths that come in order: it tries `next` first, and moves that on.
    pub(super) fn file_near(
        &self,
        path: &TreePath,
        next: &mut usize,
    ) -> Option<(&Entry, &Fingerprint)> {
        let entries = self.manifest.entries();
        let search = || entries.binary_search_by(|entry| entry.path.cmp(path)).ok();
        let at = entries.get(*next).filter(|it| it.path == *path).map(|_| *next).or_else(search)?;
        *next = at + 1;
        Some((&entries[at], self.prints.get(at)?))
    }

    pub(super) fn submodule(&self, path: &TreePath) -> Option<&Self> {
        self.submodules.iter().find(|(folder, _)| folder == path).map(|(_, inner)| inner)
    }

    /// This snapshot with other files. They are usually those of `like`, whose digest is known.
    pub(super) fn with_files(
        self,
        mut files: Vec<(Entry, Fingerprint)>,
        like: Option<&Manifest>,
    ) -> Self {
        files.sort_by(|a, b| a.0.path.cmp(&b.0.path));
        let (entries, prints): (Vec<_>, _) = files.into_iter().unzip();
        let known = like.filter(|known| known.entries() == entries).cloned();
        let manifest = known.unwrap_or_else(|| Manifest::new(entries));
        Self { manifest, prints: Arc::new(prints), ..self }
    }

    /// What this snapshot knows of a file that cannot have been written since.
    fn unchanged(&self, root: &mut Root<'_>, path: &TreePath, next: &mut usize) -> Option<Hashed> {
        let (entry, print) = self.file_near(path, next)?;
        let stamp = print.stamp.filter(|stamp| stamp.is_settled_at(self.started))?;
        (root.stamp(path)? == stamp).then_some((entry.mode, entry.digest, *print))
    }
}

/// One reading of a folder.
#[derive(Clone, Copy)]
pub struct Scan<'a> {
    pub root: &'a Path,
    pub bundle: Option<&'a TreePath>,
    /// The snapshot taken before a run, if this is the one after it.
    pub before: Option<&'a Snapshot>,
    pub cache: Option<&'a HashCache>,
}

impl Scan<'_> {
    /// Reads a folder that is no repository.
    pub fn folder(self, tracked: &[Entry], rules: Rules) -> Result<Snapshot> {
        let mut snapshot = Snapshot::empty(self.bundle);
        let mut found = Walk::start(self.root, Tracked::Entries(tracked), rules, self.bundle)?;
        let files = self.hash(&mut found, None)?;
        snapshot.ignored = found.ignored;
        Ok(snapshot.with_files(files, self.before.map(|before| &before.manifest)))
    }

    pub fn repository(self, repository: &Repository) -> Result<Snapshot> {
        let mut snapshot = Snapshot::empty(self.bundle);
        let index = repository.index()?.listing;
        let rules = repository.excludes()?;
        let tracked = Tracked::Index(&index, &repository.location);
        let mut found = Walk::start(self.root, tracked, rules, self.bundle)?;
        let mut files = self.hash(&mut found, Some(repository.algorithm))?;
        snapshot.ignored = found.ignored;
        for path in found.submodules {
            let (digest, id) = match self.submodule(repository, &index, &path, &mut snapshot) {
                Ok(commit) => (commit.submodule_digest(), Some(commit)),
                // A run that spoils a submodule must still be recorded, as one that changed it.
                Err(_) if self.before.is_some() => (spoiled(), None),
                Err(error) => return Err(error),
            };
            let entry = Entry { path, mode: Mode::Submodule, digest };
            files.push((entry, Fingerprint::of_submodule(id)));
        }
        snapshot.ignored.sort();
        Ok(snapshot.with_files(files, self.before.map(|before| &before.manifest)))
    }

    /// Takes the walk to its end, and reads its files meanwhile.
    fn hash(
        self,
        walk: &mut Walk,
        algorithm: Option<Algorithm>,
    ) -> Result<Vec<(Entry, Fingerprint)>> {
        let shares = std::iter::repeat_with(|| walk.files(FILES_PER_SHARE))
            .take_while(|share| !share.as_ref().is_ok_and(Vec::is_empty));

        let read = |share: Result<Vec<walk::File>>| {
            let (mut hasher, mut next) = (Hasher::new(self.root, algorithm, self.cache), 0);
            let mut files = Vec::with_capacity(FILES_PER_SHARE);
            for (path, is_link) in share? {
                let hashed = match self
                    .before
                    .and_then(|it| it.unchanged(&mut hasher.root, &path, &mut next))
                {
                    Some(known) => Some(known),
                    None => hasher.path(&path, is_link)?,
                };
                files.extend(
                    hashed.map(|(mode, digest, print)| (Entry { path, mode, digest }, print)),
                );
            }
            Ok(files)
        };
        let mut files = Vec::new();
        parallel::each(shares, read, |share: Result<_>| share.map(|share| files.extend(share)))?;
        Ok(files)
    }

    /// The commit that the files at `path` are. Its own snapshot is added to `outer`.
    fn submodule(
        self,
        parent: &Repository,
        index: &Listing,
        path: &TreePath,
        outer: &mut Snapshot,
    ) -> Result<ObjectId> {
        let root = self.root.join(path.as_path());
        let word = shell_word(&root.to_string_lossy());
        let Some(repository) = parent.nested(path.as_path())? else {
            let is_empty = walk::entries(&root, b"")?.is_empty();
            return index.get(path.as_bytes()).filter(|_| is_empty).map(|item| item.id).ok_or_else(
                || {
                    Error::new(format!("the submodule {path} holds files, but no repository"))
                        .with_fix(format!(
                            "empty the folder, then: git submodule update --init {word}"
                        ))
                },
            );
        };
        let commit = repository.head()?.ok_or_else(|| {
            Error::new(format!("{path} is a git repository without a commit"))
                .with_fix("commit in it, remove its .git, or add it to .gitignore")
        })?;
        let before = self.before.and_then(|before| before.submodule(path));
        let bundle = self.bundle.and_then(|bundle| below(path, bundle));
        let inner = Scan { root: &root, bundle: bundle.as_ref(), before, ..self }
            .repository(&repository)?;
        let differences = repository.differences(commit, &inner)?;
        if !differences.is_empty() {
            let is_listed = index.get(path.as_bytes()).is_some();
            let fix = if is_listed && repository.location.is_worktree_of(&parent.location) {
                let root = shell_word(&self.root.to_string_lossy());
                format!(
                    "it is another worktree, which `git add` took for a submodule: add it to .gitignore, then: git -C {root} rm --cached -f {word}"
                )
            } else if is_listed {
                format!("commit those changes in {word}, or undo them")
            } else {
                format!(
                    "if that repository is no part of this project, add it to .gitignore; otherwise commit those changes in {word}"
                )
            };
            return Err(Error::new(format!(
                "the files of the submodule {path} differ from its commit {}: {}",
                commit.to_commit().short(),
                few(differences.iter().map(|inner| join(path, inner))),
            ))
            .with_fix(fix));
        }
        outer.ignored.extend(inner.ignored.iter().map(|ignored| join(path, ignored)));
        outer.submodules.push((path.clone(), inner));
        Ok(commit)
    }
}

/// The digest, after a run, of a submodule that is no longer any commit. No tree has it otherwise.
pub fn spoiled() -> Digest {
    Digest::of(b"")
}

pub fn join(folder: &TreePath, path: &TreePath) -> TreePath {
    TreePath::new([folder.as_bytes(), b"/", path.as_bytes()].concat())
        .expect("one tree path below another is a tree path")
}

/// `path` as seen from `folder`, if it lies below it.
pub fn below(folder: &TreePath, path: &TreePath) -> Option<TreePath> {
    TreePath::new(path.as_bytes().strip_prefix(folder.as_bytes())?.strip_prefix(b"/")?).ok()
}
