//! The digests of the files that a recorder has read, so that the next one reads only those whose
//! stamp has changed (`spec/tree.md`, "The hash cache"). No verifier uses it.
//!
//! Anyone may be able to write to the cache's file, so it ends with a MAC under the signing key. One
//! that does not fit is passed over.

use std::fs::{self, File};
use std::io::Write;

use std::path::{Path, PathBuf};

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::id::{Algorithm, ObjectId};
use super::stamp::{Moment, Stamp};
use crate::files;
use crate::format::Digest;
use crate::format::limits::REPORT;
use crate::process::file_times;

/// A stamp, a digest, the length of a blob id, and that id.
type Row = [u8; STAMP + 32 + 1 + 32];
const STAMP: usize = 64;
const MAC: usize = 32;

/// Opening a file takes about as long as hashing this many bytes.
const BYTES_PER_FILE: u64 = 4 << 10;
/// Less than this is read in a few milliseconds, and gets no cache.
const WORTHWHILE_BYTES: u64 = 4 << 20;

/// What the caches of one signing key are authenticated with, until the machine is next started.
#[derive(Clone, Debug)]
pub struct CacheKey(Hmac<Sha256>);

impl CacheKey {
    pub fn new(secret: &[u8]) -> Option<Self> {
        let mac = Hmac::<Sha256>::new_from_slice(secret).ok()?;
        Some(Self(mac.chain_update("attestry hash cache 1\n").chain_update(file_times::boot()?)))
    }
}

/// The cache of the files below one folder.
pub struct HashCache {
    file: PathBuf,
    key: CacheKey,
    device: u64,
    /// Its rows as they were loaded, and the inode of each, by which they are sorted.
    rows: Vec<u8>,
    inodes: Vec<u64>,
    /// The file system's time when it was opened.
    pub opened: Moment,
}

/// A file's stamp, with its digest and its blob id.
pub type Known = (Stamp, Digest, Option<ObjectId>);

fn row((stamp, digest, id): Known) -> Row {
    let (mut row, id) = ([0; _], id.as_ref().map_or(&[][..], ObjectId::as_bytes));
    row[..STAMP].copy_from_slice(&start(&stamp));
    row[STAMP..][..32].copy_from_slice(digest.as_bytes());
    row[STAMP + 32] = id.len() as u8;
    row[STAMP + 33..][..id.len()].copy_from_slice(id);
    row
}

fn start(stamp: &Stamp) -> [u8; STAMP] {
    let mut start = [0; _];
    start.copy_from_slice(stamp.words().map(u64::to_le_bytes).as_flattened());
    start
}

fn inode(row: &Row) -> u64 {
    u64::from_le_bytes(row.as_chunks().0[0])
}

impl HashCache {
    /// `None` unless `root` is on a file system whose stamps show every write.
    pub fn open(file: PathBuf, root: &Path, key: &CacheKey) -> Option<Self> {
        let device = Stamp::at(root).filter(|_| file_times::are_exact(root))?.device;
        let load = || {
            let mut rows = files::read(&file, REPORT).ok()?;
            let mac = rows.split_off(rows.len().checked_sub(MAC)?);
            key.0.clone().chain_update(&rows).verify_slice(&mac).ok().map(|()| rows)
        };
        let rows = load().unwrap_or_default();
        let inodes = rows.as_chunks().0.iter().map(inode).collect();
        Some(Self { file, key: key.clone(), device, rows, inodes, opened: file_times::now() })
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The digest and the blob id of the file that has this stamp.
    pub fn get(&self, stamp: Stamp, algorithm: Option<Algorithm>) -> Option<Known> {
        let rows: &[Row] = self.rows.as_chunks().0;
        let found = &rows[self.inodes.binary_search(&stamp.inode).ok()?];
        (found[..STAMP] == start(&stamp)).then_some(())?;
        let (digest, id) = found[STAMP..].split_first_chunk()?;
        let id = ObjectId::from_bytes(&id[1..][..usize::from(id[0])]);
        (id.map(ObjectId::algorithm) == algorithm).then_some((
            stamp,
            Digest::from_bytes(*digest),
            id,
        ))
    }

    /// Replaces the cache with those of `files` that last changed before `tick`. If that fails, the
    /// next recorder only takes longer.
    pub fn save(&self, files: impl Iterator<Item = Known>, tick: Moment) {
        let mut work = 0;
        let settled =
            files.filter(|(stamp, ..)| stamp.device == self.device && stamp.is_before(tick));
        let mut rows: Vec<Row> =
            settled.inspect(|(stamp, ..)| work += stamp.size + BYTES_PER_FILE).map(row).collect();
        rows.sort_by_cached_key(inode);
        let rows = if work < WORTHWHILE_BYTES { &[] } else { rows.as_flattened() };
        if rows != self.rows {
            let mac = self.key.0.clone().chain_update(rows).finalize().into_bytes();
            // A link that was put in its place must not be written through.
            let _ = fs::remove_file(&self.file);
            let _ = File::create_new(&self.file)
                .and_then(|mut file| file.write_all(rows).and_then(|()| file.write_all(&mac)));
        }
    }
}
