//! The folder whose tree is recorded or verified, and its repository if it has one.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::committed::Stored;
use super::copy::{Copy, Destination};
use super::diff::Diff;
use super::hash_cache::{CacheKey, HashCache};
use super::history::Logged;
use super::ignore::Rules;
use super::listing::Index;
use super::locate::{self, Location};
use super::objects::Store;
use super::pattern::folders_above;
use super::repository::{Purpose, Repository};
use super::scratch::Scratch;
use super::snapshot::{Scan, Snapshot, below};
use super::{OWN_FOLDER, mismatch_causes, walk};
use crate::error::{Error, Result};
use crate::format::limits::Limit;
use crate::format::text::{few, shell_word};
use crate::format::{CommitId, Digest, Manifest, Mode, Repository as Address, Tree, TreePath};

/// In git's folder: the work tree's hash cache.
const HASHES: &str = "attestry-hashes";

/// A work tree. Dropping it ends the git processes that it keeps ready.
#[derive(Debug)]
pub struct Workspace {
    root: PathBuf,
    repository: Option<Repository>,
    cache_key: OnceLock<Option<CacheKey>>,
}

impl Workspace {
    /// The repository that encloses `dir`. Outside git, the nearest folder that holds `.attestry/`
    /// or `attestry.toml`, or else `dir`.
    pub fn discover(dir: &Path) -> Result<Self> {
        Self::discover_for(dir, Purpose::Any)
    }

    pub fn discover_for(dir: &Path, purpose: Purpose) -> Result<Self> {
        let dir = folder(dir)?;
        let is_marked =
            |f: &&Path| f.join(OWN_FOLDER).is_dir() || f.join("attestry.toml").is_file();
        match Location::enclosing(&dir)? {
            Some(location) => Self::in_git(location, purpose),
            None => Ok(Self::outside_git(dir.ancestors().find(is_marked).unwrap_or(&dir))),
        }
    }

    /// The tree whose root is `dir`. A repository further up is not looked for: it would be
    /// verified in the place of a folder that it ignores, such as an unpacked release.
    pub fn exactly(dir: &Path) -> Result<Self> {
        let dir = folder(dir)?;
        let in_git = |location| Self::in_git(location, Purpose::Any);
        Location::rooted_at(&dir)?.map_or_else(|| Ok(Self::outside_git(&dir)), in_git)
    }

    fn in_git(location: Location, purpose: Purpose) -> Result<Self> {
        let outside = Self::outside_git(&location.root);
        Ok(Self { repository: Some(Repository::open(location, purpose)?), ..outside })
    }

    fn outside_git(root: &Path) -> Self {
        Self { root: root.to_owned(), repository: None, cache_key: OnceLock::new() }
    }

    /// Lets a recorder keep hash caches, which this secret of its key authenticates.
    pub fn cache_hashes(&self, secret: &[u8]) {
        self.cache_key.get_or_init(|| CacheKey::new(secret));
    }

    fn hash_cache(&self, file: PathBuf, root: &Path) -> Option<HashCache> {
        HashCache::open(file, root, self.cache_key.get()?.as_ref()?)
    }

    /// Where git looks for hooks.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        self.repository()?.hooks_folder()
    }

    /// The canonical path of the root.
    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn is_git(&self) -> bool {
        self.repository.is_some()
    }

    pub(super) fn repository(&self) -> Result<&Repository> {
        self.repository.as_ref().ok_or_else(|| {
            Error::new(format!("{} is not a git repository", self.root.display()))
                .with_fix("run this in a clone")
        })
    }

    /// Where git keeps this repository: its folder, the one that worktrees share, and `.git`.
    pub fn git_dirs(&self) -> Vec<PathBuf> {
        let Some(Repository { location, .. }) = &self.repository else { return Vec::new() };
        let mut dirs = vec![location.git_dir.clone(), location.common_dir.clone()];
        dirs.extend(Some(self.root.join(".git")).filter(|dot_git| dot_git.exists()));
        dirs.dedup();
        dirs
    }

    /// The git folder that all worktrees share.
    pub fn common_dir(&self) -> Option<&Path> {
        self.repository.as_ref().map(|repository| &*repository.location.common_dir)
    }

    /// The root of the innermost worktree of this repository that holds `folder`, which may also
    /// lie in a submodule or a clone below that root.
    pub fn worktree_at(&self, folder: &Path) -> Option<PathBuf> {
        let (own, folder) = (self.common_dir()?, folder.canonicalize().ok()?);
        let mut found = folder.ancestors().filter_map(Location::nested);
        found.find(|it| it.common_dir == own).map(|it| it.root)
    }

    /// Writes to `file` the index that a checkout of `commit` has.
    pub fn write_index(&self, commit: &CommitId, file: &Path) -> Result<()> {
        self.repository()?.write_index(commit.as_str(), file)
    }

    /// Those of `files` that are in `manifest`.
    pub fn held(&self, manifest: &Manifest, files: &[&Path]) -> Result<Vec<TreePath>> {
        let paths = files.iter().filter_map(|file| self.tree_path(Some(file)).transpose());
        let paths = paths.collect::<Result<Vec<_>>>()?;
        Ok(paths.into_iter().filter(|path| manifest.get(path).is_some()).collect())
    }

    /// `manifest` less `files`, and those of them that it held; `None` if it held none.
    pub fn without(
        &self,
        manifest: &Manifest,
        files: &[&Path],
    ) -> Result<Option<(Manifest, Vec<TreePath>)>> {
        let held = self.held(manifest, files)?;
        let kept = manifest.entries().iter().filter(|entry| !held.contains(&entry.path));
        let rest = (!held.is_empty()).then(|| Manifest::new(kept.cloned().collect()));
        Ok(rest.map(|rest| (rest, held)))
    }

    /// Reads every file now. `bundle`, which need not exist, is left out while it is untracked.
    pub fn snapshot(&self, bundle: Option<&Path>) -> Result<Snapshot> {
        self.scan(self.tree_path(bundle)?.as_ref(), None, None)
    }

    /// The same for a recorder, which need not read the files that its hash cache knows.
    pub fn cached_snapshot(&self, bundle: Option<&Path>) -> Result<Snapshot> {
        let file = self.repository.as_ref().map(|it| it.location.git_dir.join(HASHES));
        let cache = file.and_then(|file| self.hash_cache(file, &self.root));
        let snapshot = self.scan(self.tree_path(bundle)?.as_ref(), None, cache.as_ref())?;
        if let Some(cache) = cache {
            cache.save(snapshot.cacheable(), cache.opened);
        }
        Ok(snapshot)
    }

    /// The snapshot after a run. Only files that may have been written since are read again.
    pub fn rescan(&self, before: &Snapshot) -> Result<Snapshot> {
        self.scan(before.bundle.as_ref(), Some(before), None)
    }

    /// Why git once gave no answer, if it did not. It is then asked nothing more.
    pub fn outage(&self) -> Option<Error> {
        self.repository.as_ref()?.outage()
    }

    /// What the disk alone shows after a run: the index and the submodules are taken to be as before.
    pub fn rescan_without_git(&self, before: &Snapshot) -> Result<Snapshot> {
        let (submodules, files): (Vec<_>, Vec<_>) =
            before.files().partition(|(entry, _)| entry.mode == Mode::Submodule);
        let tracked: Vec<_> = files.iter().map(|(entry, _)| (*entry).clone()).collect();
        let bundle = before.bundle.as_ref();
        let scan = Scan { root: &self.root, bundle, before: Some(before), cache: None };
        let now = scan.folder(&tracked, excludes(self.repository.as_ref())?)?;
        let is_inner =
            |path: &TreePath| submodules.iter().any(|(outer, _)| path.is_within(&outer.path));
        let outer = now.files().filter(|(entry, _)| !is_inner(&entry.path));
        let all = outer.chain(submodules.iter().copied());
        let all = all.map(|(entry, print)| (entry.clone(), *print)).collect();
        Ok(now.with_files(all, None))
    }

    fn scan(
        &self,
        bundle: Option<&TreePath>,
        before: Option<&Snapshot>,
        cache: Option<&HashCache>,
    ) -> Result<Snapshot> {
        let scan = Scan { root: &self.root, bundle, before, cache };
        match &self.repository {
            Some(repository) => scan.repository(repository),
            None => scan.folder(&[], Rules::default()),
        }
    }

    /// Whether `path` leads to a place where a check would look for the tree's files.
    pub fn leads_inside(&self, path: &Path) -> Result<bool> {
        // A link may lead to a file that is not there yet.
        let target = path.read_link().map(|to| crate::files::parent(path).join(to));
        let place = self.tree_path(Some(target.as_deref().unwrap_or(path)))?;
        Ok(place.is_some_and(|place| !place.as_path().starts_with(OWN_FOLDER)))
    }

    /// Where `path` leads, from the root, if that is below the root.
    fn tree_path(&self, path: Option<&Path>) -> Result<Option<TreePath>> {
        let real = path.map(locate::destination).transpose()?;
        let inner = real.as_ref().and_then(|real| real.strip_prefix(&self.root).ok());
        Ok(inner.and_then(|inner| TreePath::new(inner.as_os_str().as_bytes()).ok()))
    }

    /// The snapshot's digest, and HEAD if the snapshot is exactly that commit.
    pub fn identify(&self, snapshot: &Snapshot) -> Result<Tree> {
        match &self.repository {
            Some(repository) => repository.identify(snapshot),
            None => Ok(Tree::uncommitted(snapshot.manifest.digest())),
        }
    }

    /// The current branch, even before its first commit.
    pub fn branch(&self) -> Result<Option<String>> {
        self.repository.as_ref().map_or(Ok(None), Repository::branch)
    }

    /// The address of `origin`, or else of the first remote, without credentials.
    pub fn origin(&self) -> Option<Address> {
        let repository = self.repository.as_ref()?;
        let url = repository.setting(&format!("remote.{}.url", repository.remote()?))?;
        // A path means another place from each clone, until it is resolved.
        let real = self.root.join(url).canonicalize().ok().filter(|_| !url.contains(':'));
        Address::from_url(real.as_ref().and_then(|real| real.to_str()).unwrap_or(url))
    }

    pub fn resolve(&self, revision: &str) -> Result<CommitId> {
        Ok(self.repository()?.resolve(revision)?.to_commit())
    }

    /// Fails unless `base` is HEAD or one of its ancestors.
    pub fn require_ancestor(&self, base: &CommitId) -> Result<()> {
        self.repository()?.require_ancestor(base.into())
    }

    /// The oldest of the first parents of `tip` that added `path`.
    pub fn first_to_add(&self, tip: &CommitId, path: &str) -> Result<Option<CommitId>> {
        Ok(self.repository()?.first_to_add(tip.into(), path)?.map(|id| id.to_commit()))
    }

    /// The first parents from `to`, newest first, down to the one after `from`.
    pub fn first_parents(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Logged>> {
        self.repository()?.first_parents(from.into(), to.into())
    }

    /// The tree of a fresh checkout of `commit` on Linux.
    pub fn commit_tree(&self, commit: &CommitId) -> Result<(Tree, Manifest)> {
        self.repository()?.commit_tree(commit.into())
    }

    /// `commit` as a record's subject, where its tree's digest is known.
    pub fn commit_with(&self, commit: &CommitId, digest: Digest) -> Result<Tree> {
        self.repository()?.commit_with(commit.into(), digest)
    }

    /// The tree of the commit that `git commit` would make now.
    pub fn staged(&self, bundle: Option<&Path>) -> Result<Manifest> {
        let repository = self.repository()?;
        let Index { listing, conflicts } = repository.staged()?;
        if !conflicts.is_empty() {
            return Err(Error::new(format!("the index has unmerged paths: {}", few(&conflicts)))
                .with_fix("resolve the conflicts, and `git add` the files"));
        }
        if let Some(path) = self.tree_path(bundle)?.filter(|p| listing.get(p.as_bytes()).is_some())
        {
            return Err(Error::new(format!(
                "the bundle {path} is staged, and no tree can hold the evidence about itself"
            ))
            .with_fix(format!("git rm --cached {}", shell_word(&path.to_string()))));
        }
        Stored::new(&mut Store::open(repository)?, listing)?.manifest(repository)
    }

    /// The paths whose staged content is neither HEAD's nor what is on disk.
    pub fn index_disagreements(&self, snapshot: &Snapshot) -> Result<Vec<TreePath>> {
        self.repository.as_ref().map_or(Ok(Vec::new()), |r| r.index_disagreements(snapshot))
    }

    /// A setting or conversion that may be why `paths` differ between the disk and a commit.
    pub fn conversion_hint(&self, paths: &[TreePath]) -> Option<String> {
        mismatch_causes::conversion(self.repository.as_ref()?, paths)
    }

    /// Why the snapshot differs from HEAD, if a conversion is why.
    pub fn converted_checkout(&self, snapshot: &Snapshot) -> Option<String> {
        mismatch_causes::checkout(self.repository.as_ref()?, snapshot)
    }

    /// A regular file's bytes as they are stored in `commit`.
    pub fn read_committed(
        &self,
        commit: &CommitId,
        path: &TreePath,
        limit: Limit,
    ) -> Result<Option<Vec<u8>>> {
        self.repository()?.read_committed(commit.into(), path, limit)
    }

    /// The paths, from the root, of all that is directly in a folder of `commit` but its folders.
    pub fn list_committed(
        &self,
        commit: &CommitId,
        dir: Option<&TreePath>,
    ) -> Result<Option<Vec<TreePath>>> {
        self.repository()?.list_committed(commit.into(), dir)
    }

    /// Whether the index has `path` or anything below it, in whatever case.
    pub fn tracks(&self, path: &TreePath) -> Result<bool> {
        let wanted = format!(":(literal,icase){}", path.as_path().display());
        Ok(!self.repository()?.output(&["ls-files", "--", &wanted])?.is_empty())
    }

    /// Whether a file written to `path` would change the tree. A relative path starts at the
    /// current folder.
    pub fn would_commit(&self, path: &Path) -> Result<bool> {
        let is_folder = path.is_dir() || path.as_os_str().as_bytes().ends_with(b"/");
        match self.tree_path(Some(path))? {
            Some(path) => counts(&self.root, self.repository.as_ref(), &path, is_folder),
            None => Ok(false),
        }
    }

    /// Whether the index has a submodule at `folder`.
    pub fn is_submodule(&self, folder: &Path) -> Result<bool> {
        let (Some(repository), Some(path)) = (&self.repository, self.tree_path(Some(folder))?)
        else {
            return Ok(false);
        };
        let index = repository.index()?.listing;
        Ok(index.get(path.as_bytes()).is_some_and(|item| item.mode == Mode::Submodule))
    }

    /// Replaces each folder that `keep_whole` rejects with what it holds, and so on downwards.
    pub fn expand_ignored(
        &self,
        ignored: &[TreePath],
        keep_whole: &dyn Fn(&TreePath) -> bool,
    ) -> Result<Vec<TreePath>> {
        let (mut pending, mut paths) = (ignored.to_vec(), Vec::new());
        while let Some(path) = pending.pop() {
            if !path.is_folder() || keep_whole(&path) {
                paths.push(path);
                continue;
            }
            for (inner, _) in walk::entries(&self.root, path.as_bytes())? {
                pending.push(TreePath::new(inner)?);
            }
        }
        paths.sort();
        Ok(paths)
    }

    /// Makes a folder hold the files of `tree`. Each must be in the work tree, which `snapshot` shows,
    /// or in `base`.
    pub fn copy_of(
        &self,
        to: Destination<'_>,
        tree: &Manifest,
        snapshot: &Snapshot,
        base: Option<&CommitId>,
    ) -> Result<Copy> {
        let base = base
            .map(|commit| self.repository().map(|repository| (repository, commit.into())))
            .transpose()?;
        let cache = to.hashes.and_then(|file| self.hash_cache(file.into(), to.root));
        let rules = excludes(self.repository.as_ref())?;
        Copy::of((to, cache.as_ref()), tree, (&self.root, snapshot), base, rules)
    }

    /// The unified diff from a base to `tree`, whose files are found as for [`Self::copy_of`].
    pub fn diff(
        &self,
        (commit, base): (&CommitId, &Manifest),
        tree: &Manifest,
        snapshot: &Snapshot,
    ) -> Result<Diff> {
        let (old, new) = (Scratch::new("old")?, Scratch::new("new")?);
        let unlike = |folder: &Scratch, one: &Manifest, other: &Manifest| {
            let part = one.part(|entry| {
                entry.mode != Mode::Submodule && other.get(&entry.path) != Some(entry)
            });
            self.copy_of(Destination::at(folder.path()), &part, snapshot, Some(commit))
        };
        Diff::between(&unlike(&old, base, tree)?, &unlike(&new, tree, base)?)
    }
}

fn folder(dir: &Path) -> Result<PathBuf> {
    Some(locate::canonical(dir)?).filter(|real| real.is_dir()).ok_or_else(|| {
        Error::new(format!("{} is not a folder", dir.display())).with_fix("name the tree's root")
    })
}

fn excludes(repository: Option<&Repository>) -> Result<Rules> {
    repository.map_or_else(|| Ok(Rules::default()), Repository::excludes)
}

/// What a walk would decide for one path.
fn counts(
    root: &Path,
    repository: Option<&Repository>,
    path: &TreePath,
    is_folder: bool,
) -> Result<bool> {
    if path.as_path().starts_with(OWN_FOLDER) || path.as_path().iter().any(|name| name == ".git") {
        return Ok(false);
    }
    let index = repository.map(Repository::index).transpose()?.unwrap_or_default().listing;
    let bytes = path.as_bytes();
    if index.get(bytes).or_else(|| index.first_below(&[bytes, b"/"].concat())).is_some() {
        return Ok(true);
    }
    let (mut rules, mut is_ignored) = (excludes(repository)?, false);
    for folder in folders_above(bytes) {
        if let Some(bare) = folder.strip_suffix(b"/") {
            is_ignored |= rules.ignore(bare, true);
            let may_nest =
                index.get(bare).is_some() || (!is_ignored && index.first_below(folder).is_none());
            let bare = TreePath::new(bare)?;
            if let Some(repository) = repository.filter(|_| may_nest)
                && let Some(inner) = repository.nested(bare.as_path())?
                && let Some(path) = below(&bare, path)
            {
                let is_left_out = index.get(bare.as_bytes()).is_none()
                    && inner.location.is_worktree_of(&repository.location);
                return Ok(
                    !is_left_out && counts(&inner.location.root, Some(&inner), &path, is_folder)?
                );
            }
        }
        rules.add(&root.join(OsStr::from_bytes(folder)).join(".gitignore"), folder)?;
    }
    Ok(!is_ignored && !rules.ignore(bytes, is_folder))
}
