//! Appending to a bundle: locked, durable, and never damaging what is there.

use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::files;
use crate::format::bundle::Reader;
use crate::format::limits::{BUNDLE, ENVELOPES};
use crate::format::{Digest, OWN_FOLDER, text};
use crate::load::BundleFile;

/// How much of the end of a bundle is compared before and after a run. Comparing all of it would
/// make every run slower as the bundle grows.
const WATCHED_BYTES: u64 = 256 << 10;

/// No signed statement is shorter, so a smaller bundle needs no count of its lines.
const SHORTEST_LINE: u64 = 400;

/// Makes `root/.attestry`, which tells git to ignore it.
pub fn own_folder(root: &Path) -> Result<PathBuf> {
    let folder = root.join(OWN_FOLDER);
    fs::create_dir_all(&folder).map_err(|e| Error::io("create", &folder, &e))?;
    let ignore = folder.join(".gitignore");
    if let Some(link) = [&folder, &ignore].into_iter().find(|path| path.is_symlink()) {
        return Err(Error::new(format!(
            "{} is a link, and could lead into the tree",
            link.display()
        ))
        .with_fix("remove the link"));
    }
    if !ignore.metadata().is_ok_and(|m| m.len() > 0) {
        fs::write(&ignore, "*\n").map_err(|e| Error::io("write", &ignore, &e))?;
    }
    Ok(folder)
}

/// The state of a bundle, for noticing later that it lost lines.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    length: u64,
    end: Digest,
    modified: (i64, i64),
}

impl Mark {
    pub fn of(file: &File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let (length, modified) = (metadata.len(), (metadata.mtime(), metadata.mtime_nsec()));
        Ok(Self { length, end: end_digest(file, length)?, modified })
    }

    /// Of a bundle with nothing in it.
    pub fn empty() -> Self {
        Self { length: 0, end: Digest::of(b""), modified: (0, 0) }
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    /// Whether the bundle still starts with what it held.
    pub fn holds(&self, file: &File) -> io::Result<bool> {
        let now = file.metadata()?;
        let rewritten = self.length > WATCHED_BYTES
            && now.len() == self.length
            && (now.mtime(), now.mtime_nsec()) != self.modified;
        Ok(now.len() >= self.length && !rewritten && end_digest(file, self.length)? == self.end)
    }

    /// Whether it is at the end of a line of UTF-8, so that reading can go on from here.
    pub fn ends_a_line(&self, file: &File) -> io::Result<bool> {
        Ok(bytes(file, self.length.saturating_sub(1), self.length)? == b"\n"
            && text::is_utf8(&bytes(file, 0, self.length.min(4))?))
    }

    pub fn lines_after(&self, mut file: &File) -> io::Result<usize> {
        file.seek(SeekFrom::Start(self.length))?;
        count_lines(file).map(|lines| lines as usize)
    }
}

fn bytes(file: &File, from: u64, to: u64) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; (to - from) as usize];
    file.read_exact_at(&mut bytes, from).map(|()| bytes)
}

fn end_digest(file: &File, length: u64) -> io::Result<Digest> {
    bytes(file, length.saturating_sub(WATCHED_BYTES), length).map(|bytes| Digest::of(&bytes))
}

/// A bundle that no other process of ours reads or writes until this is dropped.
pub struct Locked<'a> {
    path: &'a Path,
    file: File,
}

impl<'a> Locked<'a> {
    /// Takes the exclusive lock, creating the file if need be.
    pub fn acquire(bundle: &'a BundleFile) -> Result<Self> {
        let path = bundle.path();
        let folder = files::parent(path);
        if folder.ends_with(OWN_FOLDER) {
            own_folder(files::parent(folder))?;
        }
        fs::create_dir_all(folder).map_err(|e| Error::io("create", folder, &e))?;
        let failed = |e: io::Error| Error::io("write", path, &e);
        loop {
            let options = OpenOptions::new()
                .read(true)
                .append(true)
                .create(true)
                .custom_flags(libc::O_NONBLOCK)
                .clone();
            let file = options.open(path).map_err(failed)?;
            let opened = file.metadata().map_err(failed)?;
            if !opened.is_file() {
                return Err(not_a_bundle(path, "it is not a regular file"));
            }
            if !bundle.locks_soon(|| file.try_lock()) {
                file.lock().map_err(|e| Error::io("lock", path, &e))?;
            }
            // The file may have been replaced while this process waited for the lock.
            if path
                .metadata()
                .is_ok_and(|now| (now.dev(), now.ino()) == (opened.dev(), opened.ino()))
            {
                let locked = Self { path, file };
                return locked.check_appendable().map(|()| locked);
            }
        }
    }

    fn failed(&self, cause: &io::Error) -> Error {
        Error::io("write", self.path, cause)
    }

    fn metadata(&self) -> Result<fs::Metadata> {
        self.file.metadata().map_err(|e| self.failed(&e))
    }

    fn bytes(&self, from: u64, to: u64) -> Result<Vec<u8>> {
        bytes(&self.file, from, to).map_err(|e| Error::io("read", self.path, &e))
    }

    pub fn rewound(&self) -> Result<&File> {
        (&self.file).rewind().map_err(|e| self.failed(&e))?;
        Ok(&self.file)
    }

    fn check_appendable(&self) -> Result<()> {
        let length = self.metadata()?.len();
        BUNDLE.check(length).map_err(|e| e.at(self.path.display()))?;
        let start = self.bytes(0, length.min(64))?;
        text::encoding(&start).map_err(|e| e.at(self.path.display()))?;
        if !text::is_utf8(&start) {
            let fix = format!(
                "merge it into a new bundle: attestry seal --bundle NEW {}",
                self.path.display()
            );
            return Err(not_a_bundle(self.path, "it was saved as UTF-16").with_fix(fix));
        }
        // A mistyped --bundle must not add lines to a file of another kind.
        let text = start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&start).trim_ascii_start();
        let starts_as_ours =
            text.iter().zip(br#"{"payload"#).all(|(a, b)| a == b) || text.starts_with(b"\0");
        if !starts_as_ours
            && text != b"[]"
            && !Reader::new(self.rewound()?)?
                .any(|item| item.is_ok_and(|item| item.envelope.is_some()))
        {
            return Err(not_a_bundle(self.path, "it holds something other than DSSE envelopes"));
        }
        Ok(())
    }

    pub fn file(&self) -> &File {
        &self.file
    }

    /// The digest of each envelope's line, as this version would write it.
    pub fn line_digests(&self) -> Result<std::collections::HashSet<Digest>> {
        let envelopes = Reader::new(self.rewound()?)?
            .filter_map(|item| item.map(|item| item.envelope).transpose());
        envelopes.map(|envelope| Ok(Digest::of(&envelope?.to_line()?))).collect()
    }

    pub fn mark(&self) -> Result<Mark> {
        Mark::of(&self.file).map_err(|e| Error::io("read", self.path, &e))
    }

    /// An error if the bundle no longer starts with what it held at `mark`.
    pub fn check_mark(&self, mark: &Mark) -> Result<()> {
        if !mark.holds(&self.file).map_err(|e| Error::io("read", self.path, &e))? {
            return Err(Error::new(format!("{} lost or changed lines while the command ran", self.path.display()))
                .with_fix("restore it, and keep the command away from it: run it in a sandbox, or name a --bundle elsewhere"));
        }
        Ok(())
    }

    /// Appends all of the lines and flushes them to the disk, or appends none.
    pub fn append(&self, lines: impl IntoIterator<Item = Result<Vec<u8>>>) -> Result<()> {
        let length = self.metadata()?.len();
        self.write(length, lines).inspect_err(|_| {
            // If this fails too, what is left is a torn line, which readers skip.
            let _ = self.file.set_len(length);
        })
    }

    fn write(&self, length: u64, lines: impl IntoIterator<Item = Result<Vec<u8>>>) -> Result<()> {
        let over = |e: Error| e.at(self.path.display());
        let torn = length > 0 && self.bytes(length - 1, length)? != b"\n";
        let mut out = BufWriter::new(&self.file);
        let mut total = length;
        for line in torn.then(|| Ok(b"\n".to_vec())).into_iter().chain(lines) {
            let line = line?;
            total += line.len() as u64;
            BUNDLE.check(total).map_err(over)?;
            out.write_all(&line).map_err(|e| self.failed(&e))?;
        }
        out.flush().map_err(|e| self.failed(&e))?;
        if total > ENVELOPES.max * SHORTEST_LINE {
            ENVELOPES
                .check(count_lines(self.rewound()?).map_err(|e| self.failed(&e))?)
                .map_err(over)?;
        }
        self.file.sync_data().map_err(|e| self.failed(&e))?;
        if length == 0 {
            // A new file is durable only once its folder is. Not every file system can sync one.
            let _ = File::open(files::parent(self.path)).and_then(|folder| folder.sync_all());
        }
        Ok(())
    }
}

fn count_lines(mut source: impl Read) -> io::Result<u64> {
    let (mut buffer, mut lines) = (vec![0; 1 << 18], 0);
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(lines),
            count => lines += memchr::memchr_iter(b'\n', &buffer[..count]).count() as u64,
        }
    }
}

fn not_a_bundle(path: &Path, cause: &str) -> Error {
    Error::new(format!("cannot append to {}: {cause}", path.display()))
        .with_fix("name a bundle, or a new file, with --bundle")
}
