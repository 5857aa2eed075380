//! The folders in which copies of a work tree are kept between runs.
//!
//! Copying a large tree takes seconds, and bringing a kept copy up to date does not. All of this may
//! be deleted whenever no check is running.

use std::ffi::OsStr;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, FileExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::error::{Error, Result};
use crate::files;
use crate::format::Digest;
use crate::tree::Scratch;

/// Holds the slots, and is hidden from a sandbox.
const COPIES: &str = "copies";
/// Holds what a command must reach by its real path.
const BUILDS: &str = "builds";
/// In a slot: the path of its work tree. Its user holds a lock on it.
const OWNER: &str = "owner";
/// In a slot: the nonce of the last run that started there.
const RUN: &str = "run";
/// A slot that nobody has used for this long is removed.
const UNUSED: Duration = Duration::from_secs(14 * 24 * 60 * 60);

/// A folder for one run at a time. Runs side by side each have their own.
pub struct Slot {
    cache: PathBuf,
    name: String,
    tree: PathBuf,
    lock: File,
    /// Where the user has no cache that can be written to, the slot lasts for one run.
    _temporary: Option<Scratch>,
}

/// The user's cache. If `shows_its_path` to a command, it must not lie in a hidden folder: some
/// programs, such as Express, refuse every file below one.
fn cache(shows_its_path: bool) -> Option<PathBuf> {
    let named = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|p| p.is_absolute());
    let usual = named.or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    let is_hidden = usual.iter().any(|name| name.as_bytes().starts_with(b"."));
    let plain = std::env::home_dir().filter(|_| shows_its_path && is_hidden);
    Some(plain.map_or_else(|| usual.join("attestry"), |home| home.join("attestry-cache")))
}

fn slots(cache: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    cache.join(COPIES).read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Some build tools name a project after its folder.
fn tree_in(slot: &Path, root: &Path) -> PathBuf {
    slot.join("tree").join(root.file_name().unwrap_or("root".as_ref()))
}

/// For a file whose text always has the same length. Emptying it first would make ext4 write it out.
fn open_to_overwrite(path: &Path) -> io::Result<File> {
    File::options().write(true).create(true).truncate(false).open(path)
}

impl Slot {
    /// A free slot for the work tree at `root`. Runs of one `kind` share theirs.
    pub fn take(root: &Path, kind: &str, shows_its_path: bool) -> Result<Self> {
        let key = Digest::of(&[root.as_os_str().as_bytes(), b"\0", kind.as_bytes()].concat());
        let is_outside = |cache: &PathBuf| {
            let real = cache.ancestors().find_map(|folder| folder.canonicalize().ok());
            cache.is_absolute() && real.is_some_and(|real| !real.starts_with(root))
        };
        let cache = cache(shows_its_path).filter(is_outside);
        if let Some(Ok(slot)) = cache.map(|cache| Self::take_in(&cache, root, key)) {
            return Ok(slot);
        }
        let scratch = Scratch::new("cache")?;
        let slot = Self::take_in(scratch.path(), root, key);
        let mut slot = slot.map_err(|e| Error::io("create a folder in", scratch.path(), &e))?;
        slot._temporary = Some(scratch);
        Ok(slot)
    }

    fn take_in(cache: &Path, root: &Path, key: Digest) -> io::Result<Self> {
        let private = |folder: &Path| DirBuilder::new().recursive(true).mode(0o700).create(folder);
        private(cache)?;
        let cache = cache.canonicalize()?;
        for number in 0.. {
            let name = format!("{}-{number}", key.short());
            let folder = cache.join(COPIES).join(&name);
            if !folder.exists() {
                remove_unused(&cache);
            }
            let tree = tree_in(&folder, root);
            private(&folder)?;
            let owner = folder.join(OWNER);
            let lock = open_to_overwrite(&owner)?;
            match lock.try_lock() {
                // Another process may have removed the slot meanwhile.
                Ok(()) if owner.exists() => {
                    lock.write_all_at(root.as_os_str().as_bytes(), 0)?;
                    fs::create_dir_all(&tree)?;
                    return Ok(Self { cache, name, tree, lock, _temporary: None });
                }
                Ok(()) | Err(fs::TryLockError::WouldBlock) => {}
                Err(fs::TryLockError::Error(error)) => return Err(error),
            }
        }
        Err(io::ErrorKind::ResourceBusy.into())
    }

    /// Where the copy of the tree goes.
    pub fn tree(&self) -> &Path {
        &self.tree
    }

    /// A place for a file of attestry's own.
    pub fn own(&self, name: &str) -> PathBuf {
        self.all_slots().join(&self.name).join(name)
    }

    /// A place that the command can reach, outside its tree.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.cache.join(BUILDS).join(&self.name).join(name)
    }

    pub fn all_slots(&self) -> PathBuf {
        self.cache.join(COPIES)
    }

    /// Notes which run is about to start, so that its report can be found if we are killed.
    pub fn note_run(&self, nonce: &str) {
        let _ =
            open_to_overwrite(&self.own(RUN)).and_then(|it| it.write_all_at(nonce.as_bytes(), 0));
    }

    /// The copy that the run with this nonce left behind.
    pub fn left_by(nonce: &str) -> Option<PathBuf> {
        let has_it = |slot: &PathBuf| fs::read(slot.join(RUN)).is_ok_and(|n| n == nonce.as_bytes());
        let caches = [false, true].into_iter().filter_map(|it| cache(it)?.canonicalize().ok());
        let slot = caches.flat_map(|cache| slots(&cache)).find(has_it)?;
        Some(slot.join("tree").read_dir().ok()?.next()?.ok()?.path())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // A child that another thread has just forked would otherwise hold it a moment longer.
        let _ = self.lock.unlock();
    }
}

/// Removes the slots whose work tree is gone, or has not been checked for a long time.
fn remove_unused(cache: &Path) {
    for slot in slots(cache) {
        let (Ok(lock), Ok(root)) = (File::open(slot.join(OWNER)), fs::read(slot.join(OWNER)))
        else {
            continue;
        };
        let age = lock.metadata().and_then(|m| m.modified()).ok().and_then(|t| t.elapsed().ok());
        let is_gone = !root.is_empty() && !Path::new(OsStr::from_bytes(&root)).exists();
        if (is_gone || age.is_some_and(|age| age > UNUSED)) && lock.try_lock().is_ok() {
            let _ = files::remove(&cache.join(BUILDS).join(slot.file_name().unwrap_or_default()));
            let _ = files::remove(&slot);
        }
    }
}
