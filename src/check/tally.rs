//! What has run in an attempt so far, and so which job may start.

use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::Arc;

use crate::error::Result;
use crate::format::Digest;
use crate::format::predicate::OutputFile;
use crate::ingest::raw::Full;
use crate::process;
use crate::run::copy;
use crate::run::runner::Finished;
use crate::store::append::Mark;
use crate::tree::Scratch;
use crate::verify::{self, Job, RunResult};
use crate::write::carry;
use crate::write::writer::Writer;

/// So short a list of changes is repeated in every run.
const ALWAYS_LISTED: usize = 20;

/// The results and products of this attempt's runs on one tree.
#[derive(Default)]
struct Shelf {
    /// Holds the products of an extra tree. The candidate's are in the work tree.
    folder: Option<Scratch>,
    made: HashMap<String, Vec<OutputFile>>,
    /// The checks that have had their turn, and those of them that did not pass.
    done: HashSet<String>,
    failed: HashSet<String>,
    /// Whether a run on it has listed the changes from the base.
    has_listed_changes: bool,
}

/// A job that may start, with the products that are ready for it and the bundle's present length.
#[derive(Clone)]
pub struct Ticket<'a> {
    pub job: &'a Job<'a>,
    pub folder: Option<PathBuf>,
    pub made: HashMap<String, Vec<OutputFile>>,
    mark: Arc<Mark>,
}

#[derive(Default)]
pub struct Tally {
    /// The ids that the bundle must still hold when it is sealed.
    pub expect: Vec<String>,

    /// By the digest of an extra tree; `None` for the candidate.
    shelves: HashMap<Option<Digest>, Shelf>,
}

impl Tally {
    pub fn expecting(expect: Vec<String>) -> Self {
        Self { expect, ..Self::default() }
    }

    /// What ran on the former candidate says nothing of the new one.
    pub fn forget_candidate(&mut self) {
        self.shelves.remove(&None);
    }

    /// `None` if the job is not to run. The user is then told why.
    pub fn admit<'a>(
        &mut self,
        writer: &Writer,
        job: &'a Job<'a>,
        has_base: bool,
    ) -> Result<Option<Ticket<'a>>> {
        let (observer, first) = (writer.place.observer, job.group[0]);
        let shelf = self.shelves.entry(job.extra.map(|_| job.tree)).or_default();
        if process::cancelled().is_some() || !shelf.done.insert(first.name.clone()) {
            return Ok(None);
        }
        if let Some(run) = job.reused() {
            let from =
                if run.tree == job.tree { "" } else { ", on another tree with the same inputs" };
            let result = if run.passed { "passed" } else { "failed" };
            let is_red = !run.passed && !run.is_quarantined;
            let next = match (is_red && job.extra.is_none(), first.inputs.is_empty()) {
                (false, _) => "",
                (true, true) => "; only a changed tree is run again",
                (true, false) => "; only a tree with changed `inputs` is run again",
            };
            observer.note(&format!("reusing {job}: run {} {result}{from}{next}", run.id.short()));
            shelf.failed.extend(is_red.then(|| first.name.clone()));
            return Ok(None);
        }
        if first.definition.diff && !has_base {
            observer
                .warn(&format!("{job} is not run: it is given a diff, and so needs --base REV"));
            return Ok(None);
        }
        // On an extra tree it is recorded as not started instead, which can raise a concern.
        let mut needs = writer.policy.needs_of(first).filter(|_| job.extra.is_none());
        if let Some(need) = needs.find(|need| shelf.failed.contains(&need.name)) {
            observer.note(&format!("{job} is not run: it needs {}, which did not pass", need.name));
            shelf.failed.insert(first.name.clone());
            return Ok(None);
        }
        if job.extra.is_some() && shelf.folder.is_none() {
            shelf.folder = Some(Scratch::new("products")?);
        }
        job.group.iter().for_each(|spec| writer.warn_if_identity_is_exposed(spec));

        Ok(Some(Ticket {
            job,
            folder: shelf.folder.as_ref().map(|folder| folder.path().into()),
            made: shelf.made.clone(),
            mark: Arc::new(writer.recorder.lock()?.mark()?),
        }))
    }

    /// Signs and stores a job's runs, and only then lets them be `shown`. Returns whether it rewrote
    /// files as a formatter may.
    pub fn record(
        &mut self,
        writer: &Writer,
        ticket: &Ticket<'_>,
        mut finished: Finished,
        show: impl FnOnce(&[Full]),
    ) -> Result<bool> {
        let (observer, job) = (writer.place.observer, ticket.job);
        let shelf = self.shelves.entry(job.extra.map(|_| job.tree)).or_default();
        // One run on each tree lists the changes. A sealer with no checkout takes them from there.
        for base in finished.runs.iter_mut().filter_map(|run| run.check.base.as_mut()) {
            if std::mem::replace(&mut shelf.has_listed_changes, true)
                && base.changes.items.len() > ALWAYS_LISTED
            {
                *base = base.unlisted();
            }
        }
        let ids = writer.recorder.add_finished(&finished.runs, &ticket.mark, finished.kept);
        let ids = ids.and_then(|ids| carry::spread(writer, &finished.runs).map(|()| ids));
        show(&finished.runs);
        let ids = ids?;
        let mut rewrote = false;
        for ((id, Full { check, subject }), spec) in ids.iter().zip(&finished.runs).zip(&job.group)
        {
            shelf.made.insert(check.name.clone(), check.files.clone());
            // What needs this check still runs after a failure that the verifier may accept.
            let is_waived =
                |test| writer.policy.both().any(|it| it.quarantine(test, check.finished).is_some());
            let is_quarantined = check
                .tests
                .as_ref()
                .is_some_and(|it| !it.failed.is_empty() && it.failed.iter().all(is_waived));
            if verify::result_of(check, subject, spec) != RunResult::Passed && !is_quarantined {
                shelf.failed.insert(check.name.clone());
            }
            rewrote |= job.extra.is_none() && verify::only_rewrote(check, subject, spec);
            observer.note(&format!("{}{} {}; recorded {id}", check.name, job.site(), check.ending));
            copy::hints(check).iter().for_each(|hint| observer.note(hint));
            self.expect.push(id.to_string());
        }
        Ok(rewrote)
    }
}
