//! A folder that holds a tree's files and nothing else.
//!
//! The folder may hold an earlier copy, of any tree and in any state. Every file is read, unless the
//! hash cache knows it, and only those that differ are written. All of them get the present time, so that no build tool takes an
//! older build for theirs.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, OpenOptions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::committed::{Stored, ids};
use super::content::{self, Fingerprint, Hasher};
use super::conversion::Converted;
use super::hash_cache::HashCache;
use super::id::{Kind, ObjectId};
use super::ignore::Rules;
use super::listing::Item;
use super::objects::Store;
use super::repository::Repository;
use super::snapshot::{self, Scan, Snapshot, join};

use super::walk;
use crate::error::{Error, Result};
use crate::format::text::{few, shell_word};
use crate::format::{Digest, Entry, Manifest, Mode, TreePath};
use crate::process::file_times;
use crate::{files, parallel};

/// So many that two threads seldom write in one folder, where they would wait for each other.
const FILES_PER_SHARE: usize = 200;

/// Listing so many takes longer than handing them to a thread.
const FOLDERS_PER_SHARE: usize = 16;

/// Where a copy is to be.
#[derive(Clone, Copy)]
pub struct Destination<'a> {
    pub root: &'a Path,
    /// These paths are left alone, and are no part of the copy's tree.
    pub kept: &'a [TreePath],
    /// The file of its hash cache, if the folder will be used again.
    pub hashes: Option<&'a Path>,
}

impl<'a> Destination<'a> {
    pub fn at(root: &'a Path) -> Self {
        Self { root, kept: &[], hashes: None }
    }
}

/// A copy of a tree.
pub struct Copy {
    root: PathBuf,
    rules: Rules,
    /// Every file, those of submodules too.
    flat: Snapshot,
    before: Snapshot,
}

impl Copy {
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The copy as it was made.
    pub fn before(&self) -> &Snapshot {
        &self.before
    }

    /// The copy as it is now.
    pub fn rescan(&self) -> Result<Snapshot> {
        let scan = Scan { root: self.root(), bundle: None, before: Some(&self.flat), cache: None };
        let now = scan.folder(self.flat.manifest.entries(), self.rules.clone())?;
        Ok(fold(&self.before.manifest, &self.flat, now))
    }

    /// Makes `root` hold the files of `tree`. Each comes from the work tree at `source` if `snapshot`
    /// shows it there, and else from `base`.
    pub(super) fn of(
        (Destination { root, kept, .. }, cache): (Destination<'_>, Option<&HashCache>),
        tree: &Manifest,
        (source, snapshot): (&Path, &Snapshot),
        base: Option<(&Repository, ObjectId)>,
        mut rules: Rules,
    ) -> Result<Self> {
        let mut next = 0;
        let is_at_hand = |entry: &Entry| {
            snapshot.file_near(&entry.path, &mut next).is_some_and(|(found, _)| found == entry)
        };
        let (mut at_hand, stored): (Vec<_>, Vec<_>) =
            tree.entries().iter().cloned().partition(is_at_hand);
        add_submodules(&mut at_hand, snapshot, None);
        prune(root, at_hand.iter().chain(&stored), kept)?;

        let now = SystemTime::now();
        let (mut files, at_hand) = read_back(root, at_hand, now, cache)?;
        let (found, stored) = read_back(root, stored, now, cache)?;
        files.extend(found);
        let mut writer = Writer { root, links: Vec::new(), written: Vec::new() };
        writer.copy(source, at_hand)?;
        if let Some((repository, commit)) = base.filter(|_| !stored.is_empty()) {
            let paths: HashSet<_> = stored.iter().map(|entry| &entry.path).collect();
            writer.check_out(repository, commit, None, &|path| paths.contains(path))?;
        }
        writer.written.extend(stored);
        files.extend(writer.finish(now, cache)?);

        for path in kept {
            let escaped = path
                .as_bytes()
                .iter()
                .flat_map(|byte| [b'\\', *byte].into_iter().skip(usize::from(*byte == b'/')));
            rules.add_text(&[b'/'].into_iter().chain(escaped).collect::<Vec<_>>(), b"");
        }
        // What a command writes is ignored in a part of a tree as it would be in the whole.
        let mut left_out = Vec::new();
        for entry in snapshot.manifest.entries().iter().filter(|entry| entry.mode != Mode::Symlink)
        {
            let folder = entry.path.as_bytes().strip_suffix(b".gitignore");
            let folder = folder.filter(|folder| folder.is_empty() || folder.ends_with(b"/"));
            left_out.extend(
                folder
                    .filter(|_| tree.get(&entry.path).is_none())
                    .map(|folder| (folder, &entry.path)),
            );
        }
        left_out.sort_by_key(|(folder, _)| folder.len());
        for (folder, path) in left_out {
            rules.add(&source.join(path.as_path()), folder)?;
        }
        let flat = Snapshot::of_copy(files, tree);
        cache.inspect(|cache| cache.save(flat.cacheable(), file_times::now()));
        Ok(Self { before: fold(tree, &flat, flat.clone()), root: root.into(), rules, flat })
    }
}

/// Which paths of the outermost tree to write.
type Keep<'a> = &'a dyn Fn(&TreePath) -> bool;

/// Puts the submodules of `tree` in the place of their files in `now`.
fn fold(tree: &Manifest, made: &Snapshot, now: Snapshot) -> Snapshot {
    let submodules: Vec<&Entry> =
        tree.entries().iter().filter(|e| e.mode == Mode::Submodule).collect();
    if submodules.is_empty() {
        return now;
    }
    let changes = made.manifest.changes_to(&now.manifest);
    let mut files: Vec<_> = (now.files())
        .filter(|(entry, _)| !submodules.iter().any(|outer| entry.path.is_within(&outer.path)))
        .map(|(entry, print)| (entry.clone(), *print))
        .collect();
    for submodule in submodules {
        let mut entry = submodule.clone();
        if changes.iter().any(|change| change.path.is_within(&entry.path)) {
            entry.digest = snapshot::spoiled();
        }
        files.push((entry, Fingerprint::of_submodule(None)));
    }
    now.with_files(files, None)
}

/// Adds the files of each submodule among `entries` that `snapshot` has checked out.
fn add_submodules(entries: &mut Vec<Entry>, snapshot: &Snapshot, within: Option<&TreePath>) {
    for (path, inner) in &snapshot.submodules {
        let folder = placed(within, path);
        if entries.iter().any(|entry| entry.path == folder) {
            let files = inner.manifest.entries().iter();
            entries.extend(files.map(|entry| Entry { path: join(&folder, &entry.path), ..*entry }));
            add_submodules(entries, inner, Some(&folder));
        }
    }
}

/// Removes all from `root` but the `kept` paths, and the regular files that `wanted` names.
fn prune<'a>(
    root: &Path,
    wanted: impl Iterator<Item = &'a Entry>,
    kept: &[TreePath],
) -> Result<()> {
    let regular = wanted.filter(|entry| matches!(entry.mode, Mode::File | Mode::Executable));
    let mut regular: Vec<&[u8]> = regular.map(|entry| entry.path.as_bytes()).collect();
    regular.sort();
    let is_above_kept = |folder: &[u8]| kept.iter().any(|it| it.as_bytes().starts_with(folder));
    let kept: HashSet<&[u8]> = kept.iter().map(TreePath::as_bytes).collect();
    let clear = |folders: &[Vec<u8>]| {
        let mut inner = Vec::new();
        for folder in folders {
            files::unlock(&root.join(OsStr::from_bytes(folder)));
            let mut rest = &regular[..];
            for (path, kind) in walk::entries(root, folder)? {
                // Both are in order, so the next one that is wanted is usually this one.
                if rest.first() != Some(&&*path) {
                    rest = &rest[rest.partition_point(|it| **it < *path)..];
                }
                let bare = path.strip_suffix(b"/").unwrap_or(&path);
                let is_above = || rest.first().is_some_and(|it| it.starts_with(&path));
                if kind.is_file() && rest.first() == Some(&bare) {
                    rest = &rest[1..];
                } else if kept.contains(bare) {
                    continue;
                } else if kind.is_dir() && (is_above() || is_above_kept(&path)) {
                    inner.push(path);
                } else {
                    let place = root.join(OsStr::from_bytes(bare));
                    files::remove(&place).map_err(|e| Error::io("remove", &place, &e))?;
                }
            }
        }
        Ok(inner)
    };
    let mut level = vec![Vec::new()];
    while !level.is_empty() {
        level = parallel::in_shares(&level, FOLDERS_PER_SHARE, clear)?;
    }
    Ok(())
}

/// Parts `entries` into those that `root` holds, which get the time `now`, and the others. What
/// stands in the place of one of those is removed.
fn read_back(
    root: &Path,
    entries: Vec<Entry>,
    now: SystemTime,
    cache: Option<&HashCache>,
) -> Result<(Vec<File>, Vec<Entry>)> {
    let prints = parallel::in_shares(&entries, FILES_PER_SHARE, |share| {
        let mut hasher = Hasher::new(root, None, cache);
        let read = |entry: &Entry| {
            let hashed = match entry.mode {
                Mode::Submodule => return None,
                Mode::Symlink => hasher.path(&entry.path, true).ok().flatten(),
                Mode::File | Mode::Executable => hasher.renewed(&entry.path, now),
            };
            let right =
                hashed.filter(|(mode, digest, _)| (*mode, *digest) == (entry.mode, entry.digest));
            let remove = || fs::remove_file(root.join(entry.path.as_path())).ok().and(None);
            right.map(|(.., print)| print).or_else(remove)
        };
        Ok(share.iter().map(read).collect())
    })?;
    let (mut found, mut missing) = (Vec::with_capacity(entries.len()), Vec::new());
    for (entry, print) in entries.into_iter().zip(prints) {
        match print {
            Some(print) => found.push((entry, print)),
            None => missing.push(entry),
        }
    }
    Ok((found, missing))
}

type File = (Entry, Fingerprint);

/// Writes what a copy lacks. Links are made last and nothing is overwritten, so no path can lead
/// outside it, even where the file system takes two names for one.
struct Writer<'a> {
    root: &'a Path,
    links: Vec<(PathBuf, PathBuf)>,
    written: Vec<Entry>,
}

impl Writer<'_> {
    /// Writes a file, a link with that target, or the empty folder of a submodule.
    fn write(&mut self, path: &TreePath, mode: Mode, mut content: impl Read) -> Result<()> {
        let place = self.root.join(path.as_path());
        let written = match mode {
            Mode::File | Mode::Executable => create(&place, mode, content),
            Mode::Submodule => fs::create_dir_all(&place),
            Mode::Symlink => {
                let mut target = Vec::new();
                let read = content.read_to_end(&mut target);
                self.links.push((OsStr::from_bytes(&target).into(), place.clone()));
                read.and_then(|_| fs::create_dir_all(files::parent(&place)))
            }
        };
        written.map_err(|e| Error::io("write", &place, &e))
    }

    fn copy_file(&self, path: &TreePath, mode: Mode, source: &Path) -> Result<()> {
        let (file, ..) = content::open(source).map_err(|e| Error::io("copy", source, &e))?;
        let place = self.root.join(path.as_path());
        create(&place, mode, file).map_err(|e| Error::io("write", &place, &e))
    }

    fn copy(&mut self, source: &Path, entries: Vec<Entry>) -> Result<()> {
        let mut regular = Vec::new();
        for entry in &entries {
            match entry.mode {
                Mode::File | Mode::Executable => regular.push(entry),
                Mode::Symlink => {
                    let link = source.join(entry.path.as_path());
                    let target = link.read_link().map_err(|e| Error::io("copy", &link, &e))?;
                    self.write(&entry.path, entry.mode, target.as_os_str().as_bytes())?;
                }
                Mode::Submodule => self.write(&entry.path, entry.mode, io::empty())?,
            }
        }
        let copy_share = |share: &[&Entry]| {
            share.iter().try_for_each(|Entry { path, mode, .. }| {
                self.copy_file(path, *mode, &source.join(path.as_path()))
            })
        };
        parallel::each(regular.chunks(FILES_PER_SHARE), copy_share, |copied| copied)?;
        self.written.extend(entries);
        Ok(())
    }

    /// Writes a commit. A submodule that the work tree has not checked out
    /// stays empty here too.
    fn check_out(
        &mut self,
        repository: &Repository,
        commit: ObjectId,
        within: Option<&TreePath>,
        keep: Keep<'_>,
    ) -> Result<()> {
        let mut store = Store::open(repository)?;
        let (stored, _) = Stored::of_commit(&mut store, commit)?;

        let (submodules, blobs): (Vec<&Item>, Vec<&Item>) = stored
            .listing
            .items()
            .iter()
            .filter(|item| keep(&item.path))
            .partition(|item| item.mode == Mode::Submodule);
        store.each(Kind::Blob, &ids(blobs.iter().copied()), |at, object| {
            let (item, path) = (blobs[at], placed(within, &blobs[at].path));
            let Some(conversion) = stored.conversion(item) else {
                return self.write(&path, item.mode, object);
            };
            match conversion.apply(object.bytes()?, item.id)? {
                Converted::Bytes(bytes) => self.write(&path, item.mode, &bytes[..]),
                Converted::Large(digest) => {
                    self.copy_file(&path, item.mode, &large_file(repository, commit, item, digest)?)
                }
            }
        })?;
        if let Some(folder) = within {
            let inner = stored.manifest(repository)?;
            let entries = inner.entries().iter();
            self.written
                .extend(entries.map(|entry| Entry { path: join(folder, &entry.path), ..*entry }));
        }
        for item in submodules {
            let path = placed(within, &item.path);
            self.write(&path, item.mode, io::empty())?;
            if let Some(inner) = repository.nested(item.path.as_path())? {
                self.check_out(&inner, item.id, Some(&path), &|_| true)
                    .map_err(|e| e.at(format_args!("in the submodule {path}")))?;
            }
        }
        Ok(())
    }

    /// Reads back what was written, and requires it to be what was meant.
    fn finish(self, now: SystemTime, cache: Option<&HashCache>) -> Result<Vec<File>> {
        let Self { root, links, mut written } = self;
        for (target, place) in links {
            symlink(target, &place).map_err(|e| Error::io("write", &place, &e))?;
        }
        written.retain(|entry| entry.mode != Mode::Submodule);
        let (files, wrong) = read_back(root, written, now, cache)?;
        if !wrong.is_empty() {
            let paths = few(wrong.iter().map(|entry| &entry.path));
            return Err(Error::new(format!("the copy of the tree differs from the tree: {paths}"))
                .with_fix("stop whatever is writing to those files, and run again"));
        }
        Ok(files)
    }
}

/// Makes a new file, and its folder if need be. From one file to another on Linux, `io::copy` has
/// the kernel do the work, which shares the blocks (a reflink) where the file system can.
fn create(place: &Path, mode: Mode, mut content: impl Read) -> io::Result<()> {
    let permissions = if mode == Mode::Executable { 0o777 } else { 0o666 };
    let open = || OpenOptions::new().write(true).create_new(true).mode(permissions).open(place);
    let mut file = match open() {
        Err(e) if e.kind() == io::ErrorKind::NotFound => {
            fs::create_dir_all(files::parent(place)).and_then(|()| open())
        }
        opened => opened,
    }?;
    io::copy(&mut content, &mut file).map(drop)
}

fn placed(within: Option<&TreePath>, path: &TreePath) -> TreePath {
    within.map_or_else(|| path.clone(), |folder| join(folder, path))
}

/// A file with the content of a Git LFS object: in the local store, or in the work tree.
fn large_file(
    repository: &Repository,
    commit: ObjectId,
    item: &Item,
    digest: Digest,
) -> Result<PathBuf> {
    let (location, hex) = (&repository.location, digest.hex());
    let stored =
        location.common_dir.join(format!("lfs/objects/{}/{}/{hex}", &hex[..2], &hex[2..4]));
    let mut places = [stored, location.root.join(item.path.as_path())].into_iter();
    places.find(|place| files::digest(place) == Ok(digest)).ok_or_else(|| {
        let remote = shell_word(repository.remote().unwrap_or("origin"));
        Error::new(format!("the Git LFS object of {} is missing or damaged", item.path))
            .with_fix(format!("git lfs fetch {remote} {commit}"))
    })
}
