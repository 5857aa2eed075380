//! `attestry ci check`: the loop of `attestry check`, into the folder that the gate is handed.

use super::handover::BUNDLE;
use super::job::Job;
use crate::check::attempt::{Attempt, Options};
use crate::error::{Error, Result};
use crate::format::text::few;
use crate::load::file_stem;
use crate::run::header::meta;
use crate::sign::Key;
use crate::write::writer::Writer;

/// The gate seals the commit, so runs on any other tree would prove nothing.
fn require_commit(job: &Job<'_>, attempt: &Attempt<'_>) -> Result<()> {
    let Some((_, committed)) = job.checkout()? else { return Ok(()) };
    let changes = committed.manifest.changes_to(&attempt.survey.snapshot.manifest);
    if changes.is_empty() {
        return Ok(());
    }
    let paths = few(changes.iter().map(|change| &change.path));
    Err(Error::new(format!("the work tree differs from the commit that is judged, in: {paths}"))
        .with_fix("have git ignore what earlier steps write, or write it outside the checkout"))
}

impl Job<'_> {
    /// Runs what is missing, into a bundle of this `name`. `conclude` gives the exit status.
    pub fn check(
        mut self,
        key: Key,
        name: Option<&str>,
        mut options: Options,
        conclude: impl FnOnce(&Attempt<'_>) -> Result<u8>,
    ) -> Result<u8> {
        let folder = self.evidence_folder(&self.place())?;
        // No other job, and no other try of this one, may replace the file.
        let nonce = meta(&self.task)?.nonce;
        let name = file_stem(name.unwrap_or(&format!("check-{nonce:.12}")));
        self.bundle = folder.join(name + BUNDLE);
        let mut place = self.place();
        // A check that `needs` another job's products needs that job's run too.
        self.receive(&place, &folder)?;
        self.pull(&place)?;
        self.relate(&mut place, self.base.as_ref().filter(|_| self.change.is_some()))?;
        place.handover = Some(folder);

        // A release reuses nothing.
        options.missing = self.change.is_some();
        options.base = self.base.as_ref().map(ToString::to_string);
        let mut loaded = self.policy(&place)?;
        let repository = self.repository(&loaded);
        options.amend(&place, &mut loaded, repository.as_ref())?;
        let writer = Writer::new(place, loaded.policy, key, repository)?;
        let known = self.known(&writer.recorder.bundle)?;
        let outcome = Attempt::start(&writer, &options).and_then(|mut attempt| {
            require_commit(&self, &attempt)?;
            if options.missing {
                attempt.borrow_runs()?;
            }
            attempt.run_all()?;
            conclude(&attempt)
        });
        self.hand_over(&writer.recorder.bundle, &known).and(outcome)
    }
}
