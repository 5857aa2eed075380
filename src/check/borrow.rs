//! Reusing the runs of other tasks. A verifier reads one task's bundle, so each is signed into this
//! one, with its own times and the id of its original.

use std::collections::HashSet;

use super::attempt::Attempt;
use crate::error::Result;
use crate::format::predicate::{Carried, Check};
use crate::format::{Body, Statement, Time, Tree};
use crate::ingest::raw::Full;
use crate::run::header::meta;
use crate::verify::{self, Extra};
use crate::write::carry::origin;
use crate::write::writer::Writer;

impl Attempt<'_> {
    /// Copies in the runs that the related tasks may lend, for each job that would otherwise run.
    pub fn borrow_runs(&mut self) -> Result<()> {
        let (Writer { place, policy, recorder, .. }, survey) = (self.writer, &self.survey);
        let Some(base) = survey.base.as_ref().filter(|_| !place.related.is_empty()) else {
            return Ok(());
        };
        let (read, repository) = (|| self.writer.evidence(), recorder.repository.as_ref());
        let plan = self.options.plan(place, policy, survey, read, repository)?;
        let trees = (base.manifest.digest(), survey.snapshot.manifest.digest());
        let own = self.writer.evidence()?;
        let trusted = own.records().filter(|record| record.is_trusted(policy));
        let mut present: HashSet<_> = trusted.map(origin).collect();
        let mut runs = Vec::new();
        for (task, bundle) in &place.related {
            let evidence = bundle.read(self.writer.examiner())?;
            let ids = verify::lendable(&evidence, policy, repository, trees, Time::now());
            for (id, envelope) in ids.iter().zip(bundle.pooled(&ids)?) {
                let Some(Ok((tree, Body::Check(run)))) = Statement::read(&envelope)?.body() else {
                    continue;
                };
                let job = plan.jobs.iter().find(|job| {
                    let is_of_it = job.group.iter().any(|spec| spec.name == run.name);
                    job.reusable.is_err() && job.tree == tree.digest && is_of_it
                });
                let from = run.carried.clone().unwrap_or(Carried { task: task.clone(), id: *id });
                let Some(job) = job.filter(|_| present.insert(from.id)) else { continue };
                let note = format!("{job} has run {} in the task `{task}`", from.id.short());
                place.observer.note(&note);
                let extra = job.extra.map(|(extra, _)| extra);
                let mix = job.extra.map(|(extra, owner)| {
                    extra.tree(&owner.harness, &base.manifest, &survey.changes)
                });
                let check = Check {
                    meta: meta(&recorder.task)?,
                    baseline: extra == Some(Extra::Base),
                    harness: if let Some(Extra::Harness(which)) = extra {
                        Some(which)
                    } else {
                        None
                    },
                    base: survey.base_of(mix.as_ref()),
                    carried: Some(from),
                    ..*run
                };
                let tree = match extra {
                    Some(_) => Tree::uncommitted(job.tree),
                    None => survey.tree(place)?,
                };
                runs.push(Full { subject: vec![tree.to_subject()], check });
            }
        }
        self.at_start = None;
        recorder.add_runs_to(&recorder.bundle, &runs).map(drop)
    }
}
