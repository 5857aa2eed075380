//! Reading and hashing what is on disk.

use std::fs::{File, Metadata, OpenOptions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;
use std::time::{Duration, SystemTime};

use super::id::{Algorithm, FileHasher, ObjectId};
use crate::error::{Error, Result};
use crate::format::{Digest, Mode};

/// Git skips a `.gitignore` or `.gitattributes` of this size or more.
pub const LARGEST_RULES_FILE: u64 = 100 << 20;

/// What is known of a path besides its manifest entry.
#[derive(Clone, Copy, Debug)]
pub struct Fingerprint {
    /// In a repository, the id of a blob with these bytes, or of a submodule's commit.
    pub id: Option<ObjectId>,
    /// A submodule has none.
    pub stamp: Option<Stamp>,
}

/// What every write to a file changes. Unlike the time of modification, the time of change cannot
/// be set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    device: u64,
    inode: u64,
    links: u64,
    size: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            device: metadata.dev(),
            inode: metadata.ino(),
            links: metadata.nlink(),
            size: metadata.size(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Whether the file may have been written since it had this stamp. `chmod +x` of a program, and a
    /// new hard link, change nothing but the time of change.
    pub fn shows_write(&self, later: &Self, mode: Mode) -> bool {
        let is_harmless = mode == Mode::Executable || later.links != self.links;
        *self
            != Self {
                changed: if is_harmless { self.changed } else { later.changed },
                links: self.links,
                ..*later
            }
    }

    /// Whether a write after `moment` is sure to leave another stamp. File times tick coarsely:
    /// every few milliseconds, or every two seconds where they have no fraction.
    pub fn is_settled_at(&self, moment: SystemTime) -> bool {
        let (Ok(seconds), Ok(nanos)) = (self.changed.0.try_into(), self.changed.1.try_into())
        else {
            return false;
        };
        let tick = Duration::from_millis(if nanos == 0 { 3000 } else { 100 });
        let now = moment.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        Duration::new(seconds, nanos) < now.saturating_sub(tick)
    }
}

/// Opens a regular file, without following a link or waiting on a pipe put in its place.
pub fn open(path: &Path) -> io::Result<(File, Metadata)> {
    let flags = libc::O_NOFOLLOW | libc::O_NONBLOCK;
    let file = OpenOptions::new().read(true).custom_flags(flags).open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata)) } else { Err(changing()) }
}

fn changing() -> io::Error {
    io::Error::new(ErrorKind::ResourceBusy, "it changes while it is being read")
}

/// The text of a `.gitignore` or the like. As in git, anything but a regular file counts as empty.
pub fn rules_file(path: &Path) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    if path.symlink_metadata().is_ok_and(|m| m.is_file() && m.len() < LARGEST_RULES_FILE) {
        open(path)
            .and_then(|(file, _)| file.take(LARGEST_RULES_FILE).read_to_end(&mut text))
            .map_err(|e| Error::io("read", path, &e))?;
    }
    Ok(text)
}

/// Computes a file's digest and its git blob id in one pass.
pub struct Hasher {
    algorithm: Option<Algorithm>,
    buffer: Vec<u8>,
}

/// A path's mode, digest and fingerprint.
pub type Hashed = (Mode, Digest, Fingerprint);

impl Hasher {
    pub fn new(algorithm: Option<Algorithm>) -> Self {
        Self { algorithm, buffer: Vec::new() }
    }

    /// `None` if the path has vanished since it was listed.
    pub fn path(&mut self, path: &Path, is_link: bool) -> Result<Option<Hashed>> {
        let mut attempts = 0;
        loop {
            attempts += 1;
            match if is_link { self.link(path) } else { self.file(path) } {
                Ok(hashed) => return Ok(Some(hashed)),
                Err(e) if e.kind() == ErrorKind::NotFound => return Ok(None),
                Err(e) if e.kind() != ErrorKind::ResourceBusy => {
                    return Err(Error::io("read", path, &e));
                }
                Err(e) if attempts == 3 => {
                    return Err(Error::io("read", path, &e)
                        .with_fix("stop the program that writes it, or add it to .gitignore"));
                }
                Err(_) => {}
            }
        }
    }

    /// Sets the time of a regular file in a copy, and then reads it. `None` if it is not as a copy
    /// is made: with one name, and its owner free to read and write it.
    pub fn renewed(&mut self, path: &Path, time: SystemTime) -> Option<Hashed> {
        let (file, _) =
            open(path).ok().filter(|(_, m)| m.nlink() == 1 && m.mode() & 0o600 == 0o600)?;
        file.set_modified(time).ok()?;
        self.opened(&file, &file.metadata().ok()?).ok()
    }

    fn link(&mut self, path: &Path) -> io::Result<Hashed> {
        let stamp = Stamp::of(&path.symlink_metadata()?);
        let target = path.read_link()?.into_os_string().into_encoded_bytes();
        self.hash(&target[..], target.len() as u64, Mode::Symlink, stamp)
    }

    fn file(&mut self, path: &Path) -> io::Result<Hashed> {
        let (file, metadata) = open(path)?;
        self.opened(&file, &metadata)
    }

    fn opened(&mut self, file: &File, metadata: &Metadata) -> io::Result<Hashed> {
        let mode = if metadata.mode() & 0o100 == 0 { Mode::File } else { Mode::Executable };
        self.hash(file, metadata.len(), mode, Stamp::of(metadata))
    }

    fn hash(
        &mut self,
        mut source: impl Read,
        size: u64,
        mode: Mode,
        stamp: Stamp,
    ) -> io::Result<Hashed> {
        self.buffer.resize(64 * 1024, 0);
        let mut hasher = FileHasher::new(self.algorithm, size);
        let mut left = size;
        loop {
            let count = match source.read(&mut self.buffer) {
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
        Ok((mode, digest, Fingerprint { id, stamp: Some(stamp) }))
    }
}
