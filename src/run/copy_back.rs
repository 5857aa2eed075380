//! Copies a check's outputs from its sandbox back to the work tree, each file whole or not at all.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::Path;

use crate::error::{Error, Result};
use crate::files;
use crate::format::OWN_FOLDER;

/// In `.attestry/`: the start of the name of a file that is on its way into the work tree. Beside its
/// place, one that a kill left behind would become part of the tree.
const INCOMING: &str = "incoming-";

/// Removes the files that killed recorders were delivering.
pub fn sweep(root: &Path) {
    for entry in root.join(OWN_FOLDER).read_dir().into_iter().flatten().flatten() {
        let is_incoming = entry.file_name().as_encoded_bytes().starts_with(INCOMING.as_bytes());
        if is_incoming && files::open(&entry.path()).is_ok_and(|file| file.try_lock().is_ok()) {
            let _ = fs::remove_file(entry.path());
        }
    }
}

/// Copies a file to the same place under another root, never through a link that leads elsewhere.
/// If `from` has no such file, it is removed. Whatever goes wrong, the place holds the old file or
/// the new one, whole.
pub fn deliver(from: &Path, to: &Path, path: &Path) -> Result<()> {
    let (source, target) = (from.join(path), to.join(path));
    let folder = files::parent(&target);
    let inside = |root: &Path, path: &Path| {
        let real = path.ancestors().find_map(|dir| dir.canonicalize().ok());
        real.is_some_and(|real| real.starts_with(root))
    };
    if !inside(to, folder) || !inside(from, files::parent(&source)) {
        return Err(Error::new(format!(
            "cannot deliver {}: a link above it leads out of the tree",
            path.display()
        )));
    }
    // A file can be moved only within its file system.
    let own = to.join(OWN_FOLDER);
    let moved = own.is_dir().then(|| replace(&source, &target, &own));
    let moved = moved
        .filter(|moved| !moved.as_ref().is_err_and(|e| e.kind() == io::ErrorKind::CrossesDevices));
    moved
        .unwrap_or_else(|| replace(&source, &target, folder))
        .map_err(|e| Error::io("write", &target, &e))
}

/// The new file is made in `staging`.
fn replace(source: &Path, target: &Path, staging: &Path) -> io::Result<()> {
    let found =
        source.symlink_metadata().ok().filter(|found| found.is_symlink() || found.is_file());
    let Some(found) = found else {
        return if target.symlink_metadata().is_ok() { fs::remove_file(target) } else { Ok(()) };
    };
    fs::create_dir_all(files::parent(target))?;
    let create = |new: &Path| match found.is_symlink() {
        true => symlink(source.read_link()?, new).map(|()| None),
        false => File::create_new(new).map(Some),
    };
    let new = tempfile::Builder::new().prefix(INCOMING).make_in(staging, create)?;
    if let Some(mut file) = new.as_file().as_ref() {
        let _ = file.try_lock();
        io::copy(&mut File::open(source)?, &mut file)?;
        file.set_permissions(found.permissions())?;
        // A full disk may show only when the bytes are written out.
        file.sync_data()?;
    }
    new.persist(target).map(drop).map_err(|e| e.error)
}
