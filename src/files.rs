//! Reading and writing the files that users name: bounded, and never waiting on a special file.

use std::fs::{File, OpenOptions};
use std::io::{Read, Write};
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::format::Digest;
use crate::format::limits::Limit;

/// Opens a regular file. Opening a FIFO would otherwise block until something writes to it.
pub fn open(path: &Path) -> Result<File> {
    let file = OpenOptions::new()
        .read(true)
        .custom_flags(libc::O_NONBLOCK)
        .open(path)
        .map_err(|e| Error::io("read", path, &e))?;
    let metadata = file.metadata().map_err(|e| Error::io("read", path, &e))?;
    if !metadata.is_file() {
        return Err(Error::new(format!("{} is not a regular file", path.display()))
            .with_fix("name an ordinary file, not a folder, pipe or device"));
    }
    Ok(file)
}

/// Opens a regular file that is within `limit`.
pub fn open_within(path: &Path, limit: Limit) -> Result<File> {
    let file = open(path)?;
    let length = file.metadata().map_err(|e| Error::io("read", path, &e))?.len();
    limit.check(length).map_err(|e| e.at(path.display()))?;
    Ok(file)
}

/// Reads a whole regular file that is within `limit`.
pub fn read(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    let file = open_within(path, limit)?;
    let length = file.metadata().map_or(0, |found| found.len().min(limit.max));
    read_into(Vec::with_capacity(length as usize), file, path, limit)
}

/// Like [`read`], for a path on the command line, which may also be the shell's `<(…)`.
pub fn read_argument(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    if !is_open_pipe(path) {
        return read(path, limit);
    }
    read_from(File::open(path).map_err(|e| Error::io("read", path, &e))?, path, limit)
}

/// The shell's `<(…)` is a pipe that is open already. A named one might never be written to.
pub fn is_open_pipe(path: &Path) -> bool {
    (is_stream(path) || path.starts_with("/dev/fd"))
        && path.metadata().is_ok_and(|found| found.file_type().is_fifo())
}

/// Reads a stream to its end, or to the first byte past `limit`.
pub fn read_from(source: impl Read, name: &Path, limit: Limit) -> Result<Vec<u8>> {
    read_into(Vec::new(), source, name, limit)
}

fn read_into(mut bytes: Vec<u8>, source: impl Read, name: &Path, limit: Limit) -> Result<Vec<u8>> {
    source.take(limit.max + 1).read_to_end(&mut bytes).map_err(|e| Error::io("read", name, &e))?;
    limit.check(bytes.len() as u64).map_err(|e| e.at(name.display()))?;
    Ok(bytes)
}

/// The SHA-256 of a regular file.
pub fn digest(path: &Path) -> Result<Digest> {
    Digest::of_reader(open(path)?).map_err(|e| Error::io("read", path, &e))
}

/// All that is in `folder` or below it and is no folder, sorted. Links are not followed.
pub fn below(folder: &Path) -> Result<Vec<PathBuf>> {
    let (mut found, mut pending) = (Vec::new(), vec![folder.to_owned()]);
    while let Some(folder) = pending.pop() {
        let failed = |e| Error::io("list", &folder, &e);
        for entry in folder.read_dir().map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let is_folder = entry.file_type().map_err(failed)?.is_dir();
            if is_folder { &mut pending } else { &mut found }.push(entry.path());
        }
    }
    found.sort();
    Ok(found)
}

/// The folder that holds `path`.
pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|p| !p.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Such as /dev/stdout, which the shell may have pointed at a file.
pub fn is_stream(path: &Path) -> bool {
    path.starts_with("/dev") && path.is_symlink() || path.starts_with("/proc")
}

/// Replaces a file, or the one that a link leads to, in one step: no reader sees half of it, and a
/// full disk leaves it as it was. A stream or device is written through instead.
pub fn replace(path: &Path, bytes: &[u8]) -> Result<()> {
    let write = || {
        let real = path.canonicalize().ok().filter(|real| real.is_file() && !is_stream(path));
        if real.is_none() && path.symlink_metadata().is_ok() {
            return std::fs::write(path, bytes);
        }
        let path = real.as_deref().unwrap_or(path);
        let mut file = tempfile::Builder::new()
            .permissions(PermissionsExt::from_mode(0o666))
            .tempfile_in(parent(path))?;
        file.write_all(bytes)?;
        file.as_file().sync_data()?;
        file.persist(path).map(drop).map_err(|e| e.error)
    };
    write().map_err(|e| Error::io("write", path, &e))
}

/// Writes a file that must not exist yet.
pub fn create(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let opened = OpenOptions::new().write(true).create_new(true).mode(mode).open(path);
    let mut file = opened.map_err(|e| match e.kind() {
        std::io::ErrorKind::AlreadyExists => {
            Error::new(format!("{} exists already, and is never overwritten", path.display()))
                .with_fix("move it away, or choose another name")
        }
        _ => Error::io("create", path, &e),
    })?;
    file.write_all(bytes).and_then(|()| file.sync_all()).map_err(|e| {
        let _ = std::fs::remove_file(path);
        Error::io("write", path, &e)
    })
}

/// Removes whatever is at `path`, if anything is. Some tools leave read-only folders behind.
pub fn remove(path: &Path) -> std::io::Result<()> {
    match path.symlink_metadata() {
        Err(_) => Ok(()),
        Ok(found) if !found.is_dir() => std::fs::remove_file(path),
        Ok(_) => std::fs::remove_dir_all(path).or_else(|_| {
            let mut pending = vec![path.to_owned()];
            while let Some(folder) = pending.pop() {
                unlock(&folder);
                let entries = folder.read_dir().into_iter().flatten().flatten();
                let folders = entries.filter(|e| e.file_type().is_ok_and(|kind| kind.is_dir()));
                pending.extend(folders.map(|entry| entry.path()));
            }
            std::fs::remove_dir_all(path)
        }),
    }
}

/// Lets a folder's owner list it and write to it again.
pub fn unlock(folder: &Path) {
    if folder.metadata().is_ok_and(|found| found.permissions().mode() & 0o700 != 0o700) {
        let _ = std::fs::set_permissions(folder, PermissionsExt::from_mode(0o755));
    }
}
