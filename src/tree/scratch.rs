//! Temporary folders that do not stay for good when their process is killed.
//!
//! Each holds a marker, which its process keeps locked. A later process removes the folders whose
//! markers nobody holds. One without a marker is somebody else's, or is just being made.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Once;

use crate::error::{Error, Result};
use crate::files;
use crate::process::sys;

const PREFIX: &str = "attestry-";
const MARKER: &str = ".attestry-scratch";

/// An empty folder, removed when this is dropped.
pub struct Scratch {
    path: PathBuf,
    _marker: File,
}

impl Scratch {
    /// The folder has this name, in a private folder of its own.
    pub fn new(name: impl AsRef<OsStr>) -> Result<Self> {
        Self::sweep();
        let create = || {
            let outer = tempfile::Builder::new()
                .prefix(PREFIX)
                .permissions(Permissions::from_mode(0o700))
                .tempdir()?;
            let mut marker = File::create_new(outer.path().join(MARKER))?;
            // It counts once it has content. So where nothing can be locked, nothing is swept.
            if marker.try_lock().is_ok() {
                marker
                    .write_all(b"attestry removes this folder once this file is not locked.\n")?;
            }
            let path = outer.path().canonicalize()?.join(name.as_ref());
            fs::create_dir(&path)?;
            let _ = outer.keep();
            Ok(Self { path, _marker: marker })
        };
        create().map_err(|e| Error::io("create a folder in", &std::env::temp_dir(), &e))
    }

    /// Its canonical path.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Removes what this user's killed processes left. It looks only once in a process.
    pub fn sweep() {
        static ONCE: Once = Once::new();
        ONCE.call_once(|| {
            for entry in fs::read_dir(std::env::temp_dir()).into_iter().flatten().flatten() {
                if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
                    && let Some(_marker) = abandoned(&entry.path())
                {
                    remove(&entry.path());
                }
            }
        });
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        remove(files::parent(&self.path));
    }
}

/// The marker of `outer`, now locked by us, if its process is gone.
fn abandoned(outer: &Path) -> Option<File> {
    outer.symlink_metadata().ok().filter(|found| found.is_dir() && found.uid() == sys::user())?;
    let marker = files::open(&outer.join(MARKER)).ok()?;
    (marker.metadata().ok()?.len() > 0 && marker.try_lock().is_ok()).then_some(marker)
}

/// The marker goes last, so that a removal which is cut short is finished later.
fn remove(outer: &Path) {
    let entries = fs::read_dir(outer).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        let _ = files::remove(&entry.path());
    }
    let _ = fs::remove_dir_all(outer);
}
