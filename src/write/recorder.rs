//! Signing statements, and adding them to a bundle.

mod reading;

use std::cell::RefCell;
use std::fs::File;

use serde::Serialize;

use self::reading::{Reader, Reading};
use crate::error::{Error, Result};
use crate::format::predicate::{Check, Meta, Predicate};
use crate::format::text::shell_word;
use crate::format::{Envelope, RecordId, Repository, Statement, Tree};
use crate::ingest::raw::Full;
use crate::load::BundleFile;
use crate::run::header::meta;
use crate::sign::Key;
use crate::store::append::{Locked, Mark};
use crate::store::unsigned_runs::UnsignedRuns;
use crate::verify::{Evidence, Examiner};

/// The checks of a contract share its steps. The first has their output, and the others this much
/// of its end, which is where a failure shows.
const SHARED_STREAM_END: usize = 1024;

pub fn sign<P: Serialize>(key: &Key, statement: &Statement<P>) -> Result<Envelope> {
    let mut envelope = Envelope::new(statement.to_payload()?, Vec::new());
    envelope.signatures.push(key.sign_envelope(&envelope)?);
    Ok(envelope)
}

/// A key, and the bundle, task and repository that it signs for.
pub struct Recorder {
    pub key: Key,
    pub bundle: BundleFile,
    pub task: String,
    pub repository: Option<Repository>,
    reading: RefCell<Option<Reading>>,
}

impl Recorder {
    pub fn new(key: Key, bundle: BundleFile, task: String, repository: Option<Repository>) -> Self {
        Self { key, bundle, task, repository, reading: RefCell::default() }
    }

    /// The records in `file`, which is the bundle under a lock. The policy must always be the same.
    pub fn read(&self, file: &File, examiner: Examiner<'_>) -> Result<Evidence> {
        let reader = Reader { bundle: &self.bundle, file, key: &self.key, examiner };
        reader.read(&mut self.reading.borrow_mut())
    }

    pub fn meta(&self) -> Result<Meta> {
        Ok(Meta { repository: self.repository.clone(), ..meta(&self.task)? })
    }

    pub fn lock(&self) -> Result<Locked<'_>> {
        Locked::acquire(&self.bundle)
    }

    pub fn append(&self, envelope: &Envelope) -> Result<RecordId> {
        self.lock()?.append([envelope.to_line()]).map(|()| envelope.id())
    }

    pub fn add<P: Predicate>(&self, tree: &Tree, predicate: &P) -> Result<RecordId> {
        self.append(&sign(&self.key, &Statement::about(tree, &[], predicate))?)
    }

    /// Signs runs and appends them to a bundle of their task, all or none.
    pub fn add_runs_to(&self, bundle: &BundleFile, runs: &[Full]) -> Result<Vec<RecordId>> {
        let envelopes = self.sign_runs(runs)?;
        Locked::acquire(bundle)?.append(envelopes.iter().map(Envelope::to_line))?;
        Ok(envelopes.iter().map(Envelope::id).collect())
    }

    fn sign_runs(&self, runs: &[Full]) -> Result<Vec<Envelope>> {
        let mut envelopes = Vec::new();
        for Full { subject, check } in runs {
            let mut check = check.clone();
            if !envelopes.is_empty() && check.steps == runs[0].check.steps {
                let steps = check.steps.iter_mut();
                let streams = steps.flat_map(|step| [&mut step.stdout, &mut step.stderr]);
                streams.for_each(|stream| stream.keep_end(SHARED_STREAM_END));
            }
            check.meta.repository.clone_from(&self.repository);
            envelopes.push(sign(&self.key, &Statement::new(Check::TYPE, subject.clone(), check))?);
        }
        Ok(envelopes)
    }

    /// Signs and appends runs that just ended. They are kept even if they cannot be
    /// signed, and it is an error if the bundle lost lines since `mark`.
    pub fn add_finished(
        &self,
        runs: &[Full],
        mark: &Mark,
        kept: Option<UnsignedRuns>,
    ) -> Result<Vec<RecordId>> {
        let mut kept = kept.map(|mut kept| (kept.update(runs), kept));
        let append = |envelopes: Vec<Envelope>| {
            let locked = self.lock()?;
            let intact = locked.check_mark(mark);
            locked.append(envelopes.iter().map(Envelope::to_line))?;
            kept.take().into_iter().for_each(|(_, kept)| kept.close());
            Ok(intact.map(|()| envelopes.iter().map(Envelope::id).collect()))
        };
        let error = match self.sign_runs(runs).and_then(append) {
            Ok(added) => return added,
            Err(error) => error,
        };
        let (kept, then) = match kept {
            Some((Ok(()), kept)) => (Ok(kept), "the next seal here signs it, or"),
            _ => (UnsignedRuns::begin(&[std::env::temp_dir()], runs), "sign it"),
        };
        let Some(file) = kept.iter().flat_map(UnsignedRuns::paths).last() else {
            return Err(error);
        };
        let first = error.fix().map(|fix| format!("{fix}; then ")).unwrap_or_default();
        let [path, bundle] =
            [file, self.bundle.path()].map(|path| shell_word(&path.to_string_lossy()));
        Err(Error::new(format!("the run could not be signed and stored: {}; it is kept, unsigned, in {path}", error.message()))
            .with_fix(format!(r#"{first}{then}: attestry wrap {path} --bundle {bundle}   (it is then imported, and counts where the check has  allow = ["imported"] )"#)))
    }
}
