//! The files of a commit or of the index, as a fresh checkout on Linux would write them.

use std::sync::Arc;

use super::attributes::{self, Attributes};
use super::content::{self, Fingerprint};
use super::conversion::Conversion;
use super::history::Commit;
use super::id::{Kind, ObjectId};
use super::listing::{self, Child, Index, Item, Listing};
use super::objects::Store;
use super::pattern::split_name;
use super::repository::Repository;
use super::snapshot::Snapshot;
use crate::error::{Error, Result};
use crate::format::limits::Limit;
use crate::format::{Digest, Entry, Manifest, Mode, Tree, TreePath};
use crate::parallel;

/// Fewer blobs than this are not worth another git process.
const BLOBS_PER_PROCESS: usize = 500;

/// HEAD, the base and the default branch's tip.
const REMEMBERED_TREES: usize = 3;

/// A few objects that name each other many times can describe billions of paths. This is ten times
/// the largest repositories in common use.
const MOST_PATHS: usize = 5_000_000;

/// Linux opens no longer path.
const LONGEST_PATH: usize = 4096;

/// A listing, and the attribute files that are part of it.
pub struct Stored {
    pub listing: Arc<Listing>,
    attributes: Attributes,
}

impl Stored {
    pub fn new(store: &mut Store, listing: Arc<Listing>) -> Result<Self> {
        let files: Vec<&Item> = (listing.items().iter())
            .filter(|item| item.mode != Mode::Submodule)
            .filter(|item| split_name(item.path.as_bytes()).1 == attributes::FILE_NAME.as_bytes())
            .collect();
        let mut attributes = Attributes::new();
        store.each(Kind::Blob, &ids(files.iter().copied()), |at, object| {
            if object.size < content::LARGEST_RULES_FILE {
                attributes.add(split_name(files[at].path.as_bytes()).0, &object.bytes()?);
            }
            Ok(())
        })?;
        Ok(Self { listing, attributes })
    }

    /// The files of a commit, and its git tree id.
    pub fn of_commit(store: &mut Store, commit: ObjectId) -> Result<(Self, ObjectId)> {
        let (listing, tree) = list(store, commit)?;
        Ok((Self::new(store, listing)?, tree))
    }

    pub fn conversion(&self, item: &Item) -> Option<Conversion> {
        let is_file = matches!(item.mode, Mode::File | Mode::Executable);
        (is_file && !self.attributes.is_empty())
            .then(|| Conversion::of(&self.attributes.of(item.path.as_bytes())))?
    }

    /// The digest of each blob once checked out, or why that cannot be known.
    fn digests(&self, store: &mut Store, blobs: &[&Item]) -> Result<Vec<Result<Digest>>> {
        let mut digests = Vec::with_capacity(blobs.len());
        store.each(Kind::Blob, &ids(blobs.iter().copied()), |at, object| {
            digests.push(match self.conversion(blobs[at]) {
                Some(conversion) => (conversion.apply(object.bytes()?, blobs[at].id))
                    .map(|converted| converted.digest())
                    .map_err(|e| e.at(&blobs[at].path)),
                None => Ok(object.digest()?),
            });
            Ok(())
        })?;
        Ok(digests)
    }

    pub fn manifest(&self, repository: &Repository) -> Result<Manifest> {
        self.manifest_beside(repository, None)
    }

    /// The same, without reading the blobs that `snapshot` has hashed already.
    pub fn manifest_beside(
        &self,
        repository: &Repository,
        snapshot: Option<&Snapshot>,
    ) -> Result<Manifest> {
        let entry =
            |item: &Item, digest| Entry { path: item.path.clone(), mode: item.mode, digest };
        let (submodules, blobs): (Vec<&Item>, Vec<&Item>) =
            self.listing.items().iter().partition(|item| item.mode == Mode::Submodule);
        let (mut known, mut unread, mut next) = (Vec::new(), Vec::new(), 0);
        for item in blobs {
            let on_disk = snapshot.and_then(|snapshot| snapshot.file_near(&item.path, &mut next));
            let is_same = |(file, print): &(&Entry, &Fingerprint)| {
                file.mode == item.mode
                    && print.id == Some(item.id)
                    && self.conversion(item).is_none()
            };
            match on_disk.filter(is_same) {
                Some((file, _)) => known.push(file.clone()),
                None => unread.push(item),
            }
        }
        let blobs = unread;
        let share = blobs.len().div_ceil(parallel::cores()).max(BLOBS_PER_PROCESS);
        let digests = parallel::in_shares(&blobs, share, |blobs| {
            self.digests(&mut Store::open(repository)?, blobs)?.into_iter().collect()
        })?;
        let blobs = blobs.iter().zip(digests).map(|(item, digest)| entry(item, digest));
        let submodules = submodules.iter().map(|item| entry(item, item.id.submodule_digest()));
        Ok(Manifest::new(known.into_iter().chain(blobs).chain(submodules).collect()))
    }

    /// Those of `items` that are not on disk as a checkout would write them. The snapshot holds
    /// each file's blob id, so only blobs that a checkout converts are read.
    fn differing<'a>(
        &self,
        store: &mut Store,
        items: impl IntoIterator<Item = (&'a Item, Option<(&'a Entry, &'a Fingerprint)>)>,
    ) -> Result<Vec<TreePath>> {
        let (mut paths, mut converted, mut on_disk) = (Vec::new(), Vec::new(), Vec::new());
        for (item, found) in items {
            match found.filter(|(entry, _)| entry.path == item.path && entry.mode == item.mode) {
                Some((entry, _)) if self.conversion(item).is_some() => {
                    converted.push(item);
                    on_disk.push(entry);
                }
                Some((_, print)) if print.id == Some(item.id) => {}
                _ => paths.push(item.path.clone()),
            }
        }
        let compared = on_disk.iter().zip(self.digests(store, &converted)?);
        paths.extend(compared.filter(|(e, d)| *d != Ok(e.digest)).map(|(e, _)| e.path.clone()));
        Ok(paths)
    }
}

/// The paths of a commit, and its git tree id. One command asks for the same few several times.
pub fn list(store: &mut Store, commit: ObjectId) -> Result<(Arc<Listing>, ObjectId)> {
    let (repository, tree) = (store.repository, Commit::read(store, commit)?.tree);
    let known = repository.memo().trees.iter().find(|(id, _)| *id == tree).cloned();
    if let Some((_, listing)) = known {
        return Ok((listing, tree));
    }
    let listing = Arc::new(list_tree(store, tree)?);
    let trees = &mut repository.memo().trees;
    trees.insert(0, (tree, Arc::clone(&listing)));
    trees.truncate(REMEMBERED_TREES);
    Ok((listing, tree))
}

/// Everything below a tree object.
fn list_tree(store: &mut Store, tree: ObjectId) -> Result<Listing> {
    let width = store.repository.algorithm.width();
    let (mut items, mut count) = (Vec::new(), 0);
    let (mut folders, mut ids) = (vec![Vec::new()], vec![tree]);
    while !ids.is_empty() {
        let (level, level_ids) = (std::mem::take(&mut folders), std::mem::take(&mut ids));
        store.each(Kind::Tree, &level_ids, |at, object| {
            for Child { name, mode, id } in
                listing::children(level_ids[at], &object.bytes()?, width)?
            {
                let mut path = [&level[at][..], &name].concat();
                count += 1;
                if count > MOST_PATHS || path.len() > LONGEST_PATH {
                    return Err(Error::new(format!(
                        "the git tree {tree} is over the limit of 5,000,000 paths of 4,096 bytes"
                    )));
                }
                if let Some(mode) = mode {
                    items.push(Item { path: TreePath::new(path)?, mode, id });
                } else {
                    path.push(b'/');
                    folders.push(path);
                    ids.push(id);
                }
            }
            Ok(())
        })?;
    }
    Ok(Listing::new(items))
}

pub fn ids<'a>(items: impl IntoIterator<Item = &'a Item>) -> Vec<ObjectId> {
    items.into_iter().map(|item| item.id).collect()
}

fn committed(digest: Digest, commit: ObjectId, tree: ObjectId) -> Tree {
    Tree { digest, commit: Some(commit.to_commit()), git_tree: Some(tree.to_string()) }
}

impl Repository {
    pub fn commit_tree(&self, commit: ObjectId) -> Result<(Tree, Manifest)> {
        let (stored, tree) = Stored::of_commit(&mut Store::open(self)?, commit)?;
        let manifest = stored.manifest(self)?;
        Ok((committed(manifest.digest(), commit, tree), manifest))
    }

    /// A commit whose digest is known, as a record's subject.
    pub fn commit_with(&self, commit: ObjectId, digest: Digest) -> Result<Tree> {
        Ok(committed(digest, commit, Commit::read(&mut Store::open(self)?, commit)?.tree))
    }

    pub fn identify(&self, snapshot: &Snapshot) -> Result<Tree> {
        let digest = snapshot.manifest.digest();
        let mut store = Store::open(self)?;
        let Some(head) = store.head()? else { return Ok(Tree::uncommitted(digest)) };
        let (listing, tree) = list(&mut store, head)?;
        if listing.items().len() != snapshot.manifest.entries().len() {
            return Ok(Tree::uncommitted(digest));
        }
        let stored = Stored::new(&mut store, listing)?;
        let pairs = stored.listing.items().iter().zip(snapshot.files().map(Some));
        let is_head = stored.differing(&mut store, pairs)?.is_empty();
        Ok(if is_head { committed(digest, head, tree) } else { Tree::uncommitted(digest) })
    }

    /// The paths of `other` whose blob is not the base's, though a checkout writes the same file.
    /// `kept` gives the digest of a path that is alike in the base and the candidate.
    pub fn stored_anew(
        &self,
        base: ObjectId,
        other: Arc<Listing>,
        kept: impl Fn(&TreePath) -> Option<Digest>,
    ) -> Result<Vec<TreePath>> {
        let mut store = Store::open(self)?;
        let (base, other) = (list(&mut store, base)?.0, Stored::new(&mut store, other)?);
        let is_suspect = |item: &&Item| {
            let is_other_blob = |old: &Item| old.id != item.id && item.mode != Mode::Submodule;
            base.get(item.path.as_bytes()).is_some_and(is_other_blob) && kept(&item.path).is_some()
        };
        let suspects: Vec<&Item> = other.listing.items().iter().filter(is_suspect).collect();
        let mut paths = Vec::new();
        for (item, digest) in suspects.iter().zip(other.digests(&mut store, &suspects)?) {
            // A change that was committed, and then undone on the disk, is no change.
            if digest.is_err() || digest.ok() == kept(&item.path) {
                paths.push(item.path.clone());
            }
        }
        Ok(paths)
    }

    /// The paths at which the snapshot is not `commit`.
    pub fn differences(&self, commit: ObjectId, snapshot: &Snapshot) -> Result<Vec<TreePath>> {
        let mut store = Store::open(self)?;
        let (stored, _) = Stored::of_commit(&mut store, commit)?;
        let items = stored.listing.items().iter().map(|item| (item, snapshot.file(&item.path)));
        let mut paths = stored.differing(&mut store, items)?;
        let on_disk = snapshot.manifest.entries().iter().map(|entry| &entry.path);
        paths.extend(on_disk.filter(|path| stored.listing.get(path.as_bytes()).is_none()).cloned());
        Ok(paths)
    }

    pub fn index_disagreements(&self, snapshot: &Snapshot) -> Result<Vec<TreePath>> {
        let mut store = Store::open(self)?;
        let Index { listing, conflicts } = self.staged()?;
        let head = match store.head()? {
            Some(head) => list(&mut store, head)?.0,
            None => Arc::default(),
        };
        if listing.items() == head.items() {
            return Ok(Vec::new());
        }
        let index = Stored::new(&mut store, listing)?;
        let staged = (index.listing.items().iter())
            .filter(|item| head.get(item.path.as_bytes()) != Some(item))
            .filter(|item| !conflicts.contains(&item.path))
            .map(|item| (item, snapshot.file(&item.path)));
        let mut paths = index.differing(&mut store, staged)?;
        let removed = (head.items().iter().map(|item| &item.path))
            .filter(|path| index.listing.get(path.as_bytes()).is_none());
        paths.extend(removed.filter(|path| snapshot.file(path).is_some()).cloned());
        paths.sort();
        Ok(paths)
    }

    pub fn read_committed(
        &self,
        commit: ObjectId,
        path: &TreePath,
        limit: Limit,
    ) -> Result<Option<Vec<u8>>> {
        let mut store = Store::open(self)?;
        let Some(Child { mode, id, .. }) = look_up(&mut store, commit, Some(path))? else {
            return Ok(None);
        };
        if !matches!(mode, Some(Mode::File | Mode::Executable)) {
            return Err(wrong_type(commit, path, mode, "a file"));
        }
        let mut bytes = Vec::new();
        store.each(Kind::Blob, &[id], |_, object| {
            limit.check(object.size).map_err(|e| e.at(path))?;
            object.bytes().map(|content| bytes = content)
        })?;
        Ok(Some(bytes))
    }

    pub fn list_committed(
        &self,
        commit: ObjectId,
        folder: Option<&TreePath>,
    ) -> Result<Option<Vec<TreePath>>> {
        let mut store = Store::open(self)?;
        let Some(Child { mode, id, .. }) = look_up(&mut store, commit, folder)? else {
            return Ok(None);
        };
        let mut prefix = Vec::new();
        if let Some(folder) = folder {
            if mode.is_some() {
                return Err(wrong_type(commit, folder, mode, "a folder"));
            }
            prefix.extend(folder.as_bytes());
            prefix.extend((!folder.is_folder()).then_some(b'/'));
        }
        let files = children(&mut store, id)?.into_iter().filter(|child| child.mode.is_some());
        files.map(|child| TreePath::new([&prefix[..], &child.name].concat()).map(Some)).collect()
    }
}

pub(super) fn children(store: &mut Store, tree: ObjectId) -> Result<Vec<Child>> {
    let width = store.repository.algorithm.width();
    listing::children(tree, &store.read(Kind::Tree, &[tree])?[0], width)
}

/// Follows `path` down from a commit's root, through folders only.
fn look_up(store: &mut Store, commit: ObjectId, path: Option<&TreePath>) -> Result<Option<Child>> {
    let mut found = Child { name: Vec::new(), mode: None, id: Commit::read(store, commit)?.tree };
    for name in path.iter().flat_map(|path| path.as_path()) {
        if found.mode.is_some() {
            return Err(wrong_type(commit, &TreePath::new(found.name)?, found.mode, "a folder"));
        }
        match children(store, found.id)?.into_iter().find(|c| c.name == name.as_encoded_bytes()) {
            Some(child) => found = child,
            None => return Ok(None),
        }
    }
    Ok(Some(found))
}

fn wrong_type(commit: ObjectId, path: &TreePath, mode: Option<Mode>, wanted: &str) -> Error {
    let found = match mode {
        None => "a folder",
        Some(Mode::File | Mode::Executable) => "a file",
        Some(Mode::Symlink) => "a symbolic link",
        Some(Mode::Submodule) => "a submodule",
    };
    Error::new(format!("in commit {}, {path} is {found}, not {wanted}", commit.to_commit().short()))
        .with_fix("name the real path: links and submodules in a commit are not followed")
}
