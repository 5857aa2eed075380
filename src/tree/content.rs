//! Reading and hashing what is on disk.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::SystemTime;

use super::hash_cache::HashCache;
use super::id::{Algorithm, FileHasher, ObjectId};
use super::stamp::{Root, Stamp};
use crate::error::{Error, Result};
use crate::format::{Digest, Mode, TreePath};
use crate::process::file_times;

/// Git skips a `.gitignore` or `.gitattributes` of this size or more.
pub const LARGEST_RULES_FILE: u64 = 100 << 20;

/// What is known of a path besides its manifest entry.
#[derive(Clone, Copy, Debug)]
pub struct Fingerprint {
    /// In a repository, the id of a blob with these bytes, or of a submodule's commit.
    pub id: Option<ObjectId>,
    /// A submodule has none.
    pub stamp: Option<Stamp>,
    /// Whether it had no writer when it was read. Whoever has mapped a file into memory can go on
    /// writing to it and leave its stamp as it is.
    pub is_cacheable: bool,
}

impl Fingerprint {
    pub fn of_submodule(commit: Option<ObjectId>) -> Self {
        Self { id: commit, stamp: None, is_cacheable: false }
    }
}

/// Opens a regular file, without following a link or waiting on a pipe put in its place.
pub fn open(path: &Path) -> io::Result<(File, Stamp, Mode)> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
    let stamp = Stamp::of(&file)?;
    Ok((file, stamp, stamp.mode().ok_or_else(changing)?))
}

fn changing() -> io::Error {
    io::Error::new(ErrorKind::ResourceBusy, "it changes while it is being read")
}

/// The text of a `.gitignore` or the like. As in git, anything but a regular file counts as empty.
pub fn rules_file(path: &Path) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    if path.symlink_metadata().is_ok_and(|m| m.is_file() && m.len() < LARGEST_RULES_FILE) {
        open(path)
            .and_then(|(file, ..)| file.take(LARGEST_RULES_FILE).read_to_end(&mut text))
            .map_err(|e| Error::io("read", path, &e))?;
    }
    Ok(text)
}

/// Finds the digests and git blob ids of the files below one folder.
pub struct Hasher<'a> {
    pub root: Root<'a>,
    algorithm: Option<Algorithm>,
    cache: Option<&'a HashCache>,
    buffer: Vec<u8>,
}

/// A path's mode, digest and fingerprint.
pub type Hashed = (Mode, Digest, Fingerprint);

impl<'a> Hasher<'a> {
    pub fn new(root: &'a Path, algorithm: Option<Algorithm>, cache: Option<&'a HashCache>) -> Self {
        Self { root: Root::new(root), algorithm, cache, buffer: Vec::new() }
    }

    /// `None` if the path has vanished since it was listed.
    pub fn path(&mut self, path: &TreePath, is_link: bool) -> Result<Option<Hashed>> {
        let cache = self.cache.filter(|cache| !cache.is_empty());
        if let Some(known) =
            cache.and_then(|_| self.root.stamp(path)).and_then(|it| self.cached(it))
        {
            return Ok(Some(known));
        }
        let (place, mut attempts) = (self.root.path.join(path.as_path()), 0);
        loop {
            attempts += 1;
            match if is_link { self.link(path, &place) } else { self.file(&place) } {
                Ok(hashed) => return Ok(Some(hashed)),
                Err(e) if e.kind() == ErrorKind::NotFound => return Ok(None),
                Err(e) if e.kind() != ErrorKind::ResourceBusy => {
                    return Err(Error::io("read", &place, &e));
                }
                Err(e) if attempts == 3 => {
                    return Err(Error::io("read", &place, &e)
                        .with_fix("stop the program that writes it, or add it to .gitignore"));
                }
                Err(_) => {}
            }
        }
    }

    /// Sets the time of a regular file in a copy, and finds its digest. `None` if it is not as a copy
    /// is made.
    pub fn renewed(&mut self, path: &TreePath, time: SystemTime) -> Option<Hashed> {
        let file = self.root.open(path)?;
        let touch = || {
            let before = Stamp::of(&file).ok().filter(Stamp::is_as_copied)?;
            file.set_modified(time).ok()?;
            Some((before, Stamp::of(&file).ok()?))
        };
        // The new time would hide a write that came just before it.
        let (stamps, is_undisturbed) = match self.cache {
            Some(_) => file_times::without_writer(&file, touch),
            None => (touch(), false),
        };
        let (before, stamp) = stamps?;
        match self.cached(before).filter(|_| is_undisturbed) {
            Some((mode, digest, print)) => {
                Some((mode, digest, Fingerprint { stamp: Some(stamp), ..print }))
            }
            None => self.hash(file, stamp, stamp.mode()?, is_undisturbed).ok(),
        }
    }

    fn cached(&self, stamp: Stamp) -> Option<Hashed> {
        let (_, digest, id) = self.cache?.get(stamp, self.algorithm)?;
        Some((stamp.mode()?, digest, Fingerprint { id, stamp: Some(stamp), is_cacheable: true }))
    }

    fn link(&mut self, path: &TreePath, place: &Path) -> io::Result<Hashed> {
        let stamp = self.root.stamp(path);
        let target = place.read_link()?.into_os_string().into_encoded_bytes();
        let mut hasher = FileHasher::new(self.algorithm, target.len() as u64);
        hasher.update(&target);
        let (digest, id) = hasher.finish();
        Ok((Mode::Symlink, digest, Fingerprint { id, stamp, is_cacheable: false }))
    }

    fn file(&mut self, place: &Path) -> io::Result<Hashed> {
        let (file, stamp, mode) = open(place)?;
        let is_cacheable = self.cache.is_some() && file_times::without_writer(&file, || ()).1;
        self.hash(file, stamp, mode, is_cacheable)
    }

    fn hash(
        &mut self,
        mut file: File,
        stamp: Stamp,
        mode: Mode,
        is_cacheable: bool,
    ) -> io::Result<Hashed> {
        self.buffer.resize(64 * 1024, 0);
        let mut hasher = FileHasher::new(self.algorithm, stamp.size);
        let mut left = stamp.size;
        loop {
            let count = match file.read(&mut self.buffer) {
                Err(e) if e.kind() == ErrorKind::Interrupted => continue,
                other => other?,
            };
            hasher.update(&self.buffer[..count]);
            left = left.checked_sub(count as u64).ok_or_else(changing)?;
            // A short read that reaches the expected size is the end: that saves a call a file.
            match (left, count) {
                (0, _) if count < self.buffer.len() => break,
                (_, 0) => return Err(changing()),
                _ => {}
            }
        }
        let (digest, id) = hasher.finish();
        Ok((mode, digest, Fingerprint { id, stamp: Some(stamp), is_cacheable }))
    }
}
