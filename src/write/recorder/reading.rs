//! What a recorder has read of its bundle. A bundle only grows, so each line is examined once: by
//! one command, and for a long history by all the commands that have one key and one policy.
//!
//! Between commands the reading is kept in an index beside the bundle. Anyone can write there, so the
//! key signs the index, and one that does not fit in any way is passed over. No verifier reads it.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use tempfile::NamedTempFile;

use crate::error::{Error, Result};
use crate::files;
use crate::format::limits::REPORT;
use crate::format::{Digest, Envelope, OWN_FOLDER, json};
use crate::load::BundleFile;
use crate::sign::Key;
use crate::store::append::Mark;
use crate::verify::{Evidence, Examiner};

/// No verifier accepts this payload type as evidence.
const INDEX_TYPE: &str = "application/vnd.attestry.index";

/// The index is written anew once it lacks this many bytes of the bundle.
const UNINDEXED_BYTES: u64 = 4 << 20;

/// Records that are smaller than this on average would take as long to read from an index.
const RECORD_BYTES: u64 = 8 << 10;

/// The start of a bundle, and the records in it.
pub struct Reading {
    mark: Mark,
    lines: usize,
    /// Not settled, since later lines bear on that.
    evidence: Evidence,
    /// How many of its bytes need no new index.
    indexed: u64,
}

/// A bundle that is open and locked, and who reads it.
pub struct Reader<'a> {
    pub bundle: &'a BundleFile,
    pub file: &'a File,
    pub key: &'a Key,
    pub examiner: Examiner<'a>,
}

impl Reader<'_> {
    /// All that the bundle holds now. `last` is this reader's last reading, and becomes this one.
    pub fn read(&self, last: &mut Option<Reading>) -> Result<Evidence> {
        let failed = |e| Error::io("read", self.bundle.path(), &e);
        let mark = Mark::of(self.file).map_err(failed)?;
        let known = last.take().or_else(|| self.load(&mark));
        let known = known.filter(|known| known.mark.holds(self.file).unwrap_or(false));
        // An error is met again by the whole reading, which gives it the right line.
        let resumed = known.and_then(|known| self.read_on(known, &mark).ok());
        let empty =
            Reading { mark: Mark::empty(), lines: 0, evidence: Evidence::default(), indexed: 0 };
        let mut reading = resumed.map_or_else(|| self.read_on(empty, &mark), Ok)?;

        let mut evidence = reading.evidence.clone();
        evidence.settle(self.examiner.policy, self.examiner.now);
        if mark.ends_a_line(self.file).map_err(failed)? {
            if mark.length() >= reading.indexed + UNINDEXED_BYTES {
                self.save(&reading);
                reading.indexed = mark.length();
            }
            *last = Some(reading);
        }
        Ok(evidence)
    }

    fn read_on(&self, mut known: Reading, now: &Mark) -> Result<Reading> {
        let from = (known.mark.length(), known.lines);
        self.bundle.read_on(self.file, from, self.examiner, &mut known.evidence)?;
        let lines = known.mark.lines_after(self.file);
        known.lines += lines.map_err(|e| Error::io("read", self.bundle.path(), &e))?;
        Ok(Reading { mark: now.clone(), ..known })
    }

    /// Only `.attestry/` is sure to be no part of a tree. A keyless key ends with its process.
    fn index(&self) -> Option<PathBuf> {
        let (folder, name) = (files::parent(self.bundle.path()), self.bundle.path().file_name()?);
        let is_kept = folder.ends_with(OWN_FOLDER) && !self.key.is_keyless();
        is_kept.then(|| folder.join(format!(".{}.index", name.display())))
    }

    /// What the key signs: an index is good for one version of attestry, and one policy.
    fn envelope(&self, index: &[u8]) -> Envelope {
        let (version, policy) = (env!("CARGO_PKG_VERSION"), self.examiner.policy.digest);
        let payload = format!("{version} {policy} {}", Digest::of(index)).into();
        Envelope { payload, payload_type: INDEX_TYPE.into(), signatures: Vec::new() }
    }

    fn load(&self, now: &Mark) -> Option<Reading> {
        let path = self.index().filter(|_| now.length() >= UNINDEXED_BYTES)?;
        let bytes = files::read(&path, REPORT).ok()?;
        let (signature, index) = bytes.split_at(memchr::memchr(b'\n', &bytes)?);
        let signature = hex::decode(signature).ok()?;
        if !self.key.public_key().verify(&self.envelope(index).signed_bytes(), &signature) {
            return None;
        }
        let (mark, lines, saved): (Mark, _, _) = json::parse(index).ok()?;
        let evidence = Evidence::restore(saved, self.examiner.policy)?;
        Some(Reading { indexed: mark.length(), mark, lines, evidence })
    }

    /// If this fails, the next command only takes longer.
    fn save(&self, reading: &Reading) -> Option<()> {
        let Reading { mark, lines, evidence, .. } = reading;
        let records = evidence.records().len() as u64;
        let path = self.index().filter(|_| mark.length() >= records * RECORD_BYTES)?;
        let mut index = b"\n".to_vec();
        let saved = evidence.save(self.examiner.policy)?;
        serde_json::to_writer(&mut index, &(mark, lines, saved)).ok()?;
        REPORT.check(index.len() as u64).ok()?;
        let signature = self.key.sign_envelope(&self.envelope(&index)).ok()?;
        let mut file = NamedTempFile::new_in(files::parent(&path)).ok()?;
        file.write_all(hex::encode(signature.sig).as_bytes()).ok()?;
        file.write_all(&index).ok()?;
        file.persist(path).ok().map(drop)
    }
}
