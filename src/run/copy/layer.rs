//! Lending installed dependencies through an overlay, which copies nothing.
//!
//! The overlay has three levels: the copy of the tree, where all writes go; a mask; and the work
//! tree. The mask hides every name in the work tree but the lent ones and the folders above them.
//! Unlike a mount of its own, a folder that is lent so can be removed and made again.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::io::{self, PipeWriter};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use rustix::fs::{CWD, FileType, Mode, inotify};

use crate::files;
use crate::process::sys;

/// The parts of an overlay, removed when this is dropped.
pub struct Layer {
    folder: PathBuf,
    /// Masks the names that the work tree gains meanwhile, until its pipe is closed.
    watcher: Option<(JoinHandle<()>, PipeWriter)>,
}

/// A character device numbered 0 tells the overlay that there is no such name below.
fn hide(place: &Path) -> io::Result<()> {
    match rustix::fs::mknodat(CWD, place, FileType::CharacterDevice, Mode::empty(), 0) {
        Err(rustix::io::Errno::EXIST) => Ok(()),
        made => Ok(made?),
    }
}

impl Layer {
    /// `lent` are paths from `root`.
    pub fn prepare(folder: PathBuf, root: &Path, copy: &Path, lent: &[&Path]) -> io::Result<Self> {
        let mut layer = Self { folder, watcher: None };
        files::remove(&layer.folder)?;
        fs::create_dir_all(layer.folder.join("work"))?;
        symlink(root, layer.folder.join("source"))?;
        symlink(copy, layer.folder.join("copy"))?;
        let (mask, events) =
            (layer.folder.join("mask"), inotify::init(inotify::CreateFlags::CLOEXEC)?);
        let open: BTreeSet<&Path> = lent.iter().flat_map(|path| path.ancestors().skip(1)).collect();
        let mut masks = HashMap::new();
        for folder in &open {
            fs::create_dir(mask.join(folder))?;
            // If an earlier run removed this folder and made it again, it would hide what is below.
            let _ = rustix::fs::removexattr(copy.join(folder), "user.overlay.opaque");
            let new_names = inotify::WatchFlags::CREATE | inotify::WatchFlags::MOVED_TO;
            masks.insert(
                inotify::add_watch(&events, root.join(folder), new_names)?,
                mask.join(folder),
            );
            for entry in root.join(folder).read_dir()? {
                let path = folder.join(entry?.file_name());
                if !open.contains(&*path) && !lent.contains(&&*path) {
                    hide(&mask.join(path))?;
                }
            }
        }
        let lent: Vec<_> = lent.iter().map(|path| mask.join(path)).collect();
        let (stopped, stop) = io::pipe()?;
        let watch = move || drop(mask_new_names(&events, stopped.into(), &masks, &lent));
        layer.watcher = Some((thread::Builder::new().spawn(watch)?, stop));
        Ok(layer)
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

fn mask_new_names(
    events: &OwnedFd,
    stopped: OwnedFd,
    masks: &HashMap<i32, PathBuf>,
    lent: &[PathBuf],
) -> io::Result<()> {
    let mut buffer = [MaybeUninit::uninit(); 4096];
    let mut reader = inotify::Reader::new(events, &mut buffer);
    loop {
        if reader.is_buffer_empty() {
            match sys::poll([events, &stopped].map(|fd| (Some(fd.as_fd()), libc::POLLIN)), None)? {
                [0, 0] => continue,
                [_, 0] => {}
                _ => return Ok(()),
            }
        }
        let event = reader.next()?;
        let named = masks.get(&event.wd()).zip(event.file_name());
        let place = named.map(|(mask, name)| mask.join(OsStr::from_bytes(name.to_bytes())));
        place.filter(|place| !lent.contains(place)).map_or(Ok(()), |place| hide(&place))?;
    }
}

impl Drop for Layer {
    fn drop(&mut self) {
        if let Some((thread, stop)) = self.watcher.take() {
            drop(stop);
            let _ = thread.join();
        }
        let _ = files::remove(&self.folder);
    }
}
