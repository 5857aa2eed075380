//! Finding and reading a bundle file. Writing to one is the recorder's alone.

use std::collections::BTreeMap;
use std::fs::{File, TryLockError};
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::observer::{Observer, Silent};
use crate::error::{Error, Result};
use crate::format::bundle::{Item, Reader, unreadable};
use crate::format::limits::BUNDLE;
use crate::format::{Digest, Envelope, OWN_FOLDER, RecordId, Statement};
use crate::verify::{Evidence, Examiner, batches};
use crate::{files, parallel};

/// A wait for a bundle's lock is not mentioned until it has lasted this long.
const QUIET_WAIT: Duration = Duration::from_secs(2);

/// A task's name as part of a file name. Two tasks never share one.
pub fn file_stem(task: &str) -> String {
    let safe = |c: char| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '-' };
    let stem: String = task.trim_start_matches(['.', '-']).chars().take(100).map(safe).collect();
    if stem == task {
        stem
    } else {
        format!("{stem}-{}", &Digest::of(task.as_bytes()).short()[..8])
    }
}

/// Reads a bundle, and checks its signatures on every core.
pub fn read_evidence(source: impl Read + Seek, examiner: Examiner<'_>) -> Result<Evidence> {
    let mut evidence = Evidence::new(examiner.detail);
    gather(source, (0, 0), examiner, &mut evidence)?;
    evidence.settle(examiner.policy, examiner.now);
    Ok(evidence)
}

/// Adds to `evidence`, which has the first `bytes` and `lines` of a bundle, all the rest.
fn gather(
    mut source: impl Read + Seek,
    (bytes, lines): (u64, usize),
    examiner: Examiner<'_>,
    evidence: &mut Evidence,
) -> Result<()> {
    evidence.gather(examiner.policy, |evidence, pass| {
        let (bytes, lines) = if pass.is_first() { (bytes, lines) } else { (0, 0) };
        source.seek(SeekFrom::Start(bytes)).map_err(unreadable)?;
        // Blank lines in front keep a line in the middle from being taken for a byte order mark.
        let blank: &[u8] = if bytes == 0 { b"" } else { b"\n\n" };
        let examine = |mut batch: Vec<Item>| {
            batch.iter_mut().for_each(|item| item.line = item.line + lines - blank.len());
            examiner.examine_all(&batch, pass)
        };
        parallel::each(
            batches(blank.chain(&mut source))?,
            |batch| batch.map(examine),
            |examined| evidence.absorb(examined?, pass),
        )
    })
}

/// A bundle file, which may not exist yet.
#[derive(Clone)]
pub struct BundleFile {
    path: PathBuf,
    observer: &'static dyn Observer,
}

impl BundleFile {
    pub fn at(path: PathBuf) -> Self {
        Self { path, observer: &Silent }
    }

    /// The same file, with someone to tell when its lock takes long.
    pub fn observed_by(self, observer: &'static dyn Observer) -> Self {
        Self { observer, ..self }
    }

    /// Tries for a lock for a moment, and then says what it waits for. `true` if it was taken, and
    /// otherwise the caller waits for it.
    pub fn locks_soon(&self, try_lock: impl Fn() -> std::result::Result<(), TryLockError>) -> bool {
        let start = Instant::now();
        while start.elapsed() < QUIET_WAIT {
            match try_lock() {
                Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(2)),
                other => return other.is_ok(),
            }
        }
        self.observer.note(&format!(
            "waiting for another process, which holds the lock on {}",
            self.path.display()
        ));
        false
    }

    pub fn for_task(root: &Path, task: &str) -> Self {
        Self::at(root.join(OWN_FOLDER).join(format!("{}.intoto.jsonl", file_stem(task))))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn exists(&self) -> bool {
        self.path.symlink_metadata().is_ok()
    }

    /// Opens it for reading, after any append that is under way.
    pub fn open(&self) -> Result<File> {
        let file = files::open_within(&self.path, BUNDLE)?;
        // Without locks, as on some network file systems, the worst outcome is a torn last line.
        if !self.locks_soon(|| file.try_lock_shared()) {
            let _ = file.lock_shared();
        }
        Ok(file)
    }

    pub fn read(&self, examiner: Examiner<'_>) -> Result<Evidence> {
        read_evidence(self.open()?, examiner).map_err(|e| e.at(self.path.display()))
    }

    /// Adds to `evidence`, which has so many bytes and lines of this open file, all the rest. It is
    /// left unsettled.
    pub fn read_on(
        &self,
        file: &File,
        known: (u64, usize),
        examiner: Examiner<'_>,
        evidence: &mut Evidence,
    ) -> Result<()> {
        gather(file, known, examiner, evidence).map_err(|e| e.at(self.path.display()))
    }

    /// Its envelopes in the order of the file, each with its line.
    pub fn envelopes(&self) -> Result<impl Iterator<Item = Result<(usize, Envelope)>> + use<>> {
        let path = self.path.clone();
        Ok(Reader::new(self.open()?)?.filter_map(move |item| match item {
            Ok(item) => Some(Ok((item.line, item.envelope?))),
            Err(error) => Some(Err(error.at(path.display()))),
        }))
    }

    /// These records, each with the signatures of every line that carries it.
    pub fn pooled(&self, ids: &[RecordId]) -> Result<Vec<Envelope>> {
        let mut found: BTreeMap<RecordId, Envelope> = BTreeMap::new();
        for item in self.envelopes()? {
            let (_, envelope) = item?;
            let id = envelope.id();
            if ids.contains(&id) && Statement::read(&envelope).is_ok() {
                let bare = || Envelope { signatures: Vec::new(), ..envelope.clone() };
                let pooled = found.entry(id).or_insert_with(bare);
                // A signature covers the payload's type too.
                if pooled.payload_type != envelope.payload_type {
                    continue;
                }
                for signature in envelope.signatures {
                    if !pooled.signatures.contains(&signature) {
                        pooled.signatures.push(signature);
                    }
                }
            }
        }
        let missing = |id| Error::new(format!("{} no longer holds {id}", self.path.display()));
        ids.iter().map(|id| found.get(id).cloned().ok_or_else(|| missing(id))).collect()
    }

    pub fn holds_envelopes(&self) -> bool {
        self.envelopes().is_ok_and(|mut all| all.next().is_some_and(|first| first.is_ok()))
    }

    /// The task that its first record names. Anyone may have written that record.
    pub fn task(&self) -> Result<Option<String>> {
        if !self.exists() {
            return Ok(None);
        }
        for item in self.envelopes()? {
            if let Ok(Some(Ok((_, body)))) =
                Statement::read(&item?.1).map(|statement| statement.body())
            {
                return Ok(Some(body.meta().task.clone()));
            }
        }
        Ok(None)
    }
}
