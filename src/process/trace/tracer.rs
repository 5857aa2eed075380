//! Turning the calls that seccomp reports into paths of the tree.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsString;
use std::io::{self, ErrorKind, PipeReader, PipeWriter};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::thread::{self, JoinHandle};

use super::seccomp::{Call, Listener, Probe};
use crate::format::TreePath;
use crate::process::sys;

/// How many resolved paths to remember, so that a file opened again costs no system call.
const REMEMBERED: usize = 1 << 16;

/// The most links that Linux follows in one path.
const LINKS: usize = 40;

/// The thread that collects a read-set.
pub struct Tracer {
    thread: JoinHandle<io::Result<BTreeSet<TreePath>>>,
    /// Closing it stops the thread.
    stop: PipeWriter,
}

impl Tracer {
    /// It must run before the command is spawned, whose own `exec` waits for it.
    pub fn start(root: &Path, program: &Path) -> io::Result<(Self, Probe)> {
        let (ours, theirs) = UnixStream::pair()?;
        let (stopped, stop) = io::pipe()?;
        let mut reads = ReadSet { root: root.into(), seen: HashSet::new(), paths: BTreeSet::new() };
        // Until its `exec` the command is a copy of the signer, whose memory may be unreadable.
        reads.add(program.into());
        let thread = thread::Builder::new().spawn(move || {
            reads.collect(&Listener::receive(&ours)?, &stopped)?;
            Ok(reads.paths)
        })?;
        Ok((Self { thread, stop }, Probe(theirs)))
    }

    pub fn finish(self) -> Result<Vec<TreePath>, String> {
        drop(self.stop);
        match self.thread.join().map_err(|_| "the tracer failed")? {
            Ok(paths) => Ok(paths.into_iter().collect()),
            Err(e) if e.kind() == ErrorKind::ResourceBusy => {
                Err("attestry itself is being traced, and a process can have only one tracer"
                    .into())
            }
            Err(e) => Err(format!("seccomp user notification is not available: {e}")),
        }
    }
}

struct ReadSet {
    root: PathBuf,
    seen: HashSet<OsString>,
    paths: BTreeSet<TreePath>,
}

impl ReadSet {
    fn collect(&mut self, listener: &Listener, stopped: &PipeReader) -> io::Result<()> {
        loop {
            let watched = [listener.fd(), stopped.as_fd()].map(|fd| (Some(fd), libc::POLLIN));
            match sys::poll(watched, None)? {
                [0, 0] => {}
                [events, 0] if events & libc::POLLHUP == 0 => match self.serve(listener) {
                    // The caller was interrupted or killed meanwhile.
                    Err(e) if matches!(e.kind(), ErrorKind::NotFound | ErrorKind::Interrupted) => {}
                    served => served?,
                },
                _ => return Ok(()),
            }
        }
    }

    fn serve(&mut self, listener: &Listener) -> io::Result<()> {
        let call = listener.next()?;
        let path = absolute(&call);
        listener.resume(&call)?;
        if let Some(path) = path {
            self.add(path);
        }
        Ok(())
    }

    /// Adds the file that `path` leads to, and each link to it on the way.
    fn add(&mut self, mut path: PathBuf) {
        // `/proc/self` and `/dev/fd` would mean our files, not the caller's.
        let personal = ["/proc", "/dev/fd", "/dev/stdin"].iter().any(|p| path.starts_with(p));
        if personal || self.seen.contains(path.as_os_str()) || !path.is_file() {
            return;
        }
        if self.seen.len() == REMEMBERED {
            self.seen.clear();
        }
        self.seen.insert(path.clone().into());
        for _ in 0..=LINKS {
            let Some(folder) = path.parent().and_then(|p| p.canonicalize().ok()) else { return };
            let file = folder.join(path.file_name().unwrap_or_default());
            let inside = file.strip_prefix(&self.root).ok();
            self.paths.extend(inside.and_then(|p| TreePath::new(p.as_os_str().as_bytes()).ok()));
            let Ok(target) = file.read_link() else { return };
            path = folder.join(target);
        }
    }
}

/// The path that a paused call is about to read.
fn absolute(call: &Call) -> Option<PathBuf> {
    let (folder, path) = call.reads()?;
    let path = PathBuf::from(OsString::from_vec(path));
    if path.is_absolute() {
        return Some(path);
    }
    let start = match folder {
        libc::AT_FDCWD => format!("/proc/{}/cwd", call.pid()),
        fd => format!("/proc/{}/fd/{fd}", call.pid()),
    };
    let start = std::fs::read_link(start).ok()?;
    // `fexecve` names the file by the descriptor alone.
    Some(if path.as_os_str().is_empty() { start } else { start.join(path) })
}
