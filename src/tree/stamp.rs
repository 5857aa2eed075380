//! What a file's metadata shows of the writes to it.

use std::ffi::OsStr;
use std::fs::File;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use rustix::fs::{AtFlags, FileType, OFlags, Stat};

use super::pattern::split_name;
use crate::format::{Mode, TreePath};

/// Seconds and nanoseconds since 1970.
pub type Moment = (i64, i64);

/// What every write to a file changes. Unlike the time of modification, the time of change cannot
/// be set back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    pub device: u64,
    pub inode: u64,
    links: u64,
    pub size: u64,
    bits: rustix::fs::RawMode,
    modified: Moment,
    changed: Moment,
}

impl Stamp {
    #[allow(clippy::unnecessary_cast, reason = "the fields' types differ between systems")]
    fn new(stat: Stat) -> Self {
        Self {
            device: stat.st_dev as u64,
            inode: stat.st_ino as u64,
            links: stat.st_nlink as u64,
            size: stat.st_size as u64,
            bits: stat.st_mode,
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: (stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        }
    }

    pub fn of(file: impl AsFd) -> std::io::Result<Self> {
        Ok(Self::new(rustix::fs::fstat(file)?))
    }

    /// Of what `path` leads to.
    pub fn at(path: &Path) -> Option<Self> {
        rustix::fs::stat(path).ok().map(Self::new)
    }

    /// `None` for anything but a regular file.
    pub fn mode(&self) -> Option<Mode> {
        let mode = if self.bits & 0o100 == 0 { Mode::File } else { Mode::Executable };
        (FileType::from_raw_mode(self.bits) == FileType::RegularFile).then_some(mode)
    }

    /// Whether it is as a copy makes a regular file: with one name, and its owner free to read and
    /// write it.
    pub fn is_as_copied(&self) -> bool {
        self.mode().is_some() && self.links == 1 && self.bits & 0o600 == 0o600
    }

    /// What tells it from any other stamp, with the inode first.
    pub fn words(&self) -> [u64; 8] {
        let Self { device, inode, links, size, modified, changed, .. } = *self;
        let [a, b, c, d] = [modified.0, modified.1, changed.0, changed.1].map(i64::cast_unsigned);
        [inode, device, links, size, a, b, c, d]
    }

    /// Whether the file may have been written since it had this stamp. `chmod +x` of a program, and a
    /// new hard link, change nothing but the time of change.
    pub fn shows_write(&self, later: &Self, mode: Mode) -> bool {
        let is_harmless = mode == Mode::Executable || later.links != self.links;
        *self
            != Self {
                changed: if is_harmless { self.changed } else { later.changed },
                links: self.links,
                bits: self.bits,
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

    /// The same, for a local file system and a reading of the very clock that it uses.
    pub fn is_before(&self, tick: Moment) -> bool {
        self.changed.1 != 0 && self.changed < tick
    }
}

/// The folder of a tree. The folder of the last file is held open, since finding it again takes as
/// long as the rest of asking for a stamp.
pub struct Root<'a> {
    pub path: &'a Path,
    open: Option<(Vec<u8>, OwnedFd)>,
}

impl<'a> Root<'a> {
    pub fn new(path: &'a Path) -> Self {
        Self { path, open: None }
    }

    /// The folder that holds `path`, and its name there.
    fn locate<'p>(&mut self, path: &'p TreePath) -> Option<(&OwnedFd, &'p [u8])> {
        let (folder, name) = split_name(path.as_bytes());
        if self.open.as_ref().is_none_or(|(open, _)| open != folder) {
            let (place, flags) = (self.path.join(OsStr::from_bytes(folder)), OFlags::DIRECTORY);
            let opened =
                rustix::fs::open(place, flags | OFlags::CLOEXEC, rustix::fs::Mode::empty());
            self.open = opened.ok().map(|opened| (folder.into(), opened));
        }
        Some((&self.open.as_ref()?.1, name))
    }

    /// Of a file, or of a link itself.
    pub fn stamp(&mut self, path: &TreePath) -> Option<Stamp> {
        let (folder, name) = self.locate(path)?;
        rustix::fs::statat(folder, name, AtFlags::SYMLINK_NOFOLLOW).ok().map(Stamp::new)
    }

    /// Opens a file for reading, without following a link or waiting on a pipe.
    pub fn open(&mut self, path: &TreePath) -> Option<File> {
        let (folder, name) = self.locate(path)?;
        let flags = OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
        rustix::fs::openat(folder, name, flags, rustix::fs::Mode::empty()).ok().map(File::from)
    }
}
