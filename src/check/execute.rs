//! Running the jobs that the verifier asks for, one at a time or several.

use std::io::Write;
use std::path::{Path, PathBuf};

use super::attempt::{Attempt, Options, Survey};

use super::tally::{Tally, Ticket};
use crate::error::{Error, Result};
use crate::format::predicate::{Confinement, Reuse};
use crate::format::text::clip;
use crate::ingest::raw::Full;
use crate::load::Observer;
use crate::parallel::{self, Foreman};
use crate::policy::{CheckSpec, Policy};
use crate::process::{Echo, sys};
use crate::run::redactors;
use crate::run::runner::{Finished, Runner};
use crate::run::site::Site;
use crate::sign::Secrets;
use crate::store::unsigned_runs;
use crate::tree::Workspace;
use crate::verify::{Extra, Job};
use crate::write::carry;
use crate::write::change::Changed;
use crate::write::writer::Writer;

/// Whether a job runs in a copy, and leaves the work tree's own files alone.
fn has_own_copy(job: &Job<'_>) -> bool {
    let has_copy = |spec: &CheckSpec| {
        spec.definition.sandbox || spec.definition.confine.contains(&Confinement::CleanCopy)
    };
    job.extra.is_some() || job.group.iter().all(|spec| has_copy(spec) && spec.may_write.is_empty())
}

/// Prints what a job that ran beside others wrote, in one piece.
fn show(job: &Job<'_>, runs: &[Full]) {
    let mut text = format!("--- {job}\n").into_bytes();
    let checks = || runs.iter().map(|Full { check, .. }| check);
    // The checks of a job share their steps.
    let steps = checks().take(1).flat_map(|check| &check.steps);
    let steps = steps.flat_map(|step| [&step.stdout, &step.stderr]);
    for stream in steps.chain(checks().flat_map(|check| [&check.stdout, &check.stderr])) {
        let gap: &[u8] = if stream.omitted > 0 { b"\n[...]\n" } else { b"" };
        text.extend([&stream.head.0[..], gap, &stream.tail.0[..]].concat());
        text.extend((!text.ends_with(b"\n")).then_some(b'\n'));
    }
    let _ = std::io::stderr().write_all(&text);
}

/// All that starting a job takes. Unlike the writer, threads can share it.
struct Launcher<'a> {
    workspace: &'a Workspace,
    policy: &'a Policy,
    task: &'a str,
    bundle: &'a Path,
    secrets: &'a Secrets,
    hidden: Vec<PathBuf>,
    keep_in: Vec<PathBuf>,
    observer: &'a dyn Observer,
    options: &'a Options,
    survey: &'a Survey,
}

impl<'a> Launcher<'a> {
    fn new(writer: &'a Writer, options: &'a Options, survey: &'a Survey) -> Result<Self> {
        let Writer { place, policy, recorder, .. } = writer;
        Ok(Self {
            workspace: place.workspace()?,
            hidden: writer.hidden(&options.hidden),
            keep_in: if options.is_advisory { Vec::new() } else { unsigned_runs::folders(place)? },
            policy,
            task: &recorder.task,
            bundle: recorder.bundle.path(),
            secrets: recorder.key.secrets(),
            observer: place.observer,
            options,
            survey,
        })
    }

    fn launch(&self, ticket: &Ticket<'_>, echo: Echo) -> Result<Finished> {
        let Self { workspace, policy, task, bundle, secrets, options, survey, .. } = *self;
        let job = ticket.job;
        let extra = job.extra.zip(survey.base.as_ref()).map(|((extra, owner), base)| {
            (extra, extra.tree(&owner.harness, &base.manifest, &survey.changes))
        });
        let extra = extra.as_ref().map(|(extra, tree)| (*extra, tree));
        let runner = Runner {
            workspace,
            policy,
            task,
            bundle,
            secrets,
            hidden: &self.hidden,
            is_a_check: true,
            needs_sandbox: !options.is_advisory,
            echo,
            trace_reads: false,
            timeout: options.timeout,
            base: survey.base_of(extra.map(|(_, tree)| tree)),
            keep_in: &self.keep_in,
        };
        let site = Site {
            before: &survey.snapshot,
            base: survey.base.as_ref(),
            extra,
            shelf: ticket.folder.as_deref().unwrap_or(workspace.root()),
            made: Some(&ticket.made),
        };
        let redactor = redactors::ambient(secrets);
        runner.run(&job.group, site, &|spec| {
            let command = clip(&redactor.text(&spec.definition.argv().to_string()), 120);
            self.observer.note(&format!("running {}{}: {command}", spec.name, job.site()));
        })
    }
}

/// Jobs that may run side by side. Each starts once those that it needs have ended. One check runs
/// on one tree at a time, since two runs of a suite would compete for its ports and databases.
struct Queue<'a> {
    writer: &'a Writer,
    tally: &'a mut Tally,
    has_base: bool,
    waiting: Vec<&'a Job<'a>>,
    running: Vec<&'a Job<'a>>,
    /// After an error of our own no job starts, but those that are running are still recorded.
    error: Option<Error>,
}

impl<'a> Foreman<Ticket<'a>, Result<Finished>> for Queue<'a> {
    fn next(&mut self) -> Option<Ticket<'a>> {
        while self.error.is_none() {
            let is_ready = |at: &usize| {
                let job = self.waiting[*at];
                let is_namesake = |other: &Job<'_>| {
                    other.group.iter().any(|it| job.group.iter().any(|own| own.name == it.name))
                };
                let mut before = self.waiting[..*at].iter().chain(&self.running);
                !before.any(|other| is_namesake(other) || job.needs(other, &self.writer.policy))
            };
            let at = (0..self.waiting.len()).find(is_ready)?;
            match self.tally.admit(self.writer, self.waiting.remove(at), self.has_base) {
                Ok(None) => {}
                Ok(Some(ticket)) => {
                    self.running.push(ticket.job);
                    return Some(ticket);
                }
                Err(error) => self.error = Some(error),
            }
        }
        None
    }

    fn take(&mut self, ticket: Ticket<'a>, finished: Result<Finished>) {
        self.running.retain(|job| !std::ptr::eq(*job, ticket.job));
        let record =
            |done| self.tally.record(self.writer, &ticket, done, |runs| show(ticket.job, runs));
        if let Err(error) = finished.and_then(record) {
            self.error.get_or_insert(error);
        }
    }
}

impl Attempt<'_> {
    /// Runs what the verifier asks for. If a formatter makes a new tree, it asks once more.
    pub fn run_all(&mut self) -> Result<()> {
        let Writer { place, policy, recorder, .. } = self.writer;
        let mut may_restart = true;
        'plan: loop {
            let held = self.at_start.take().map_or_else(|| self.writer.evidence(), Ok)?;
            let carried =
                carry::gather(self.writer, &held, self.survey.snapshot.manifest.digest())?;
            self.tally.expect.extend(carried.iter().map(ToString::to_string));
            let read = || if carried.is_empty() { Ok(held) } else { self.writer.evidence() };
            let repository = recorder.repository.as_ref();
            let mut plan = self.options.plan(place, policy, &self.survey, read, repository)?;
            if self.options.is_trial && self.survey.base.is_some() {
                plan.jobs.retain(|job| matches!(job.extra, Some((Extra::Base, _))));
            }
            self.tally.forget_candidate();
            let may_share = |job: &Job<'_>| has_own_copy(job) || job.reused().is_some();
            for jobs in plan.jobs.chunk_by(|a, b| may_share(a) && may_share(b)) {
                let to_run = jobs.iter().filter(|job| job.reused().is_none()).count();
                if to_run.min(self.options.jobs) > 1 {
                    self.run_side_by_side(jobs)?;
                    continue;
                }
                for job in jobs {
                    if self.run_alone(job)? && may_restart {
                        place.observer.note(&format!(
                            "{} rewrote files within `may_write`; starting again on the new tree",
                            job.group[0].name
                        ));
                        may_restart = false;
                        continue 'plan;
                    }
                }
            }
            self.read_change()?;
            return self.note_reuse(&plan.jobs);
        }
    }

    /// Records a reading of the change. A sealer without a checkout could not make one.
    fn read_change(&mut self) -> Result<()> {
        let (Writer { place, policy, recorder, .. }, survey) = (self.writer, &self.survey);
        let is_wanted = survey.changes.iter().any(|change| policy.either_wants_reading(change));
        let Some(base) = survey.base.as_ref().filter(|_| is_wanted && !self.options.is_trial)
        else {
            return Ok(());
        };
        let (tree, evidence) = (&survey.tree(place)?, self.writer.evidence()?);
        let changed = Changed { tree, snapshot: &survey.snapshot, base, changes: &survey.changes };
        if let Some(reading) =
            changed.signed_reading(self.writer, &evidence, recorder.repository.as_ref())?
        {
            self.tally.expect.push(recorder.append(&reading)?.to_string());
        }
        Ok(())
    }

    /// Says which tree and parts the reused runs stand for. A sealer or verifier without a checkout
    /// could not tell.
    fn note_reuse(&mut self, jobs: &[Job<'_>]) -> Result<()> {
        let is_reused = |job: &Job<'_>| job.extra.is_none() && job.reused().is_some();
        // A job in CI always hands over a record, so that the gate can tell when it did not run.
        let is_idle = jobs.is_empty() && self.writer.policy.ci.is_some();
        if self.options.is_advisory || !(is_idle || jobs.iter().any(is_reused)) {
            return Ok(());
        }
        let Writer { place, policy, recorder, .. } = self.writer;
        let reuse = Reuse {
            meta: recorder.meta()?,
            base: self.survey.base_of(None),
            inputs: policy.parts(&self.survey.snapshot.manifest),
        };
        let id = recorder.add(&self.survey.tree(place)?, &reuse)?;
        self.tally.expect.push(id.to_string());
        Ok(())
    }

    /// Returns whether the job rewrote files as a formatter may.
    fn run_alone(&mut self, job: &Job<'_>) -> Result<bool> {
        let Self { writer, options, survey, tally, .. } = self;
        let Some(ticket) = tally.admit(writer, job, survey.base.is_some())? else {
            return Ok(false);
        };
        let launcher = Launcher::new(writer, options, survey)?;
        let echo = if options.is_trial { Echo::None } else { Echo::Stderr };
        let mut finished = launcher.launch(&ticket, echo)?;
        let after = finished.after.take();
        let rewrote = tally.record(writer, &ticket, finished, |_| {})?;
        let rescan = || writer.place.workspace()?.rescan(&survey.snapshot);
        survey.update(&writer.place, after.map_or_else(rescan, Ok)?)?;
        Ok(rewrote)
    }

    fn run_side_by_side(&mut self, jobs: &[Job<'_>]) -> Result<()> {
        let Self { writer, options, survey, tally, .. } = self;
        let launcher = Launcher::new(writer, options, survey)?;
        let (has_base, waiting) = (survey.base.is_some(), jobs.iter().collect());
        let mut queue =
            Queue { writer, tally, has_base, waiting, running: Vec::new(), error: None };

        let slots = options.jobs.min(sys::room_for_commands());
        if slots < options.jobs.min(jobs.len()) {
            writer.place.observer.note(&format!(
                "running {slots} at a time, since the limits on open files and memory (ulimit -n, -v) allow no more"
            ));
        }
        parallel::side_by_side(slots, &mut queue, |ticket| launcher.launch(ticket, Echo::None));
        queue.error.map_or(Ok(()), Err)?;
        survey.update(&writer.place, writer.place.workspace()?.rescan(&survey.snapshot)?)
    }
}
