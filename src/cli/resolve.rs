//! `attestry resolve`.

use std::collections::{BTreeMap, BTreeSet};

use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::show::unique;
use super::signing::SigningArgs;
use super::terminal;
use crate::error::{Error, Result};
use crate::format::predicate::{Disposition, Resolution};
use crate::format::{Body, Digest, Time, Tree, TreePath};
use crate::policy::{Globs, Role};
use crate::run::redactors;
use crate::verify::{self, Evidence};
use crate::write::excuse::require_excusable;
use crate::write::writer::Writer;

/// Close a finding, or excuse a run, a review or an attestation
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry resolve 4f1c09 --as fixed --note 'the token is no longer logged'
  attestry resolve 4f1c09 --as parked --note 'after the migration' --until 2027-03-01
  attestry resolve --rule S101 --path 'tests/**' --as false-positive --note 'tests assert'
  attestry resolve 9be2a7 --as excused --note 'the runner lost its disk'")]
pub struct Args {
    /// The finding's id, or for `excused` that of the run or review; a unique prefix works
    #[arg(value_name = "ID", required_unless_present = "rule", conflicts_with = "rule")]
    ids: Vec<String>,
    /// Every finding of this rule that is open now
    #[arg(long, value_name = "RULE")]
    rule: Option<String>,
    /// Of those, only the ones in files that match
    #[arg(long, value_name = "GLOB", requires = "rule")]
    path: Option<String>,
    /// How it is settled
    #[arg(long = "as", value_name = "HOW", value_parser = dispositions())]
    disposition: Disposition,
    /// Why
    #[arg(long, value_name = "TEXT")]
    note: String,
    /// The date or time from which it no longer holds
    #[arg(long, value_name = "DATE", value_parser = Time::from_time_or_date)]
    until: Option<Time>,
    #[command(flatten)]
    pub signing: SigningArgs,
}

fn dispositions() -> impl TypedValueParser<Value = Disposition> {
    let named = |name: String| {
        Disposition::ALL.iter().copied().find(|known| known.as_str() == name).ok_or("unknown")
    };
    PossibleValuesParser::new(Disposition::ALL.iter().map(|known| known.as_str())).try_map(named)
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        if self.note.trim().is_empty() {
            return Err(Error::new("the note is empty")
                .with_fix("say why, for whoever reads the evidence later"));
        }
        let (writer, now) = (self.signing.open()?, Time::now());
        let evidence = writer.place.examine(writer.examiner())?;
        let tree = writer.resolved_tree(&evidence)?;
        let mut targets = BTreeSet::new();
        for id in &self.ids {
            targets.insert(match self.disposition {
                Disposition::Excused => Self::excusable(id, &writer, &evidence, &tree, now)?,
                _ => self.finding(id, &writer, &evidence, &tree)?,
            });
        }
        if let Some(rule) = &self.rule {
            targets = self.of_rule(rule, &writer, &evidence, &tree)?;
        }
        if let Some(until) = self.until.filter(|until| *until <= now) {
            terminal::warn(format_args!(
                "{until} has passed, so this resolution has already ended"
            ));
        }
        let note = redactors::ambient(writer.recorder.key.secrets()).text(&self.note);
        for target in targets {
            let is_earlier = |_: &Tree, body: &Body| matches!(body, Body::Resolution(other) if other.target == target);
            let resolution = Resolution {
                meta: writer.meta_after(&evidence, is_earlier)?,
                target,
                disposition: self.disposition,
                note: note.clone(),
                until: self.until,
            };
            terminal::answer(writer.recorder.add(&tree, &resolution)?)?;
        }
        writer.warn_unless_trusted(Role::Resolve);
        Ok(0)
    }

    fn of_rule(
        &self,
        rule: &str,
        writer: &Writer,
        evidence: &Evidence,
        tree: &Tree,
    ) -> Result<BTreeSet<Digest>> {
        if matches!(self.disposition, Disposition::Excused | Disposition::Fixed) {
            return Err(Error::new(format!(
                "a scanner's finding cannot be resolved as {}",
                self.disposition
            ))
            .with_fix("use --as parked or --as false-positive; one that is fixed goes by itself"));
        }
        let globs = self.path.as_ref().map(|glob| Globs::new(&[glob])).transpose()?;
        let mut open = writer.open_findings(evidence, tree)?;
        open.retain(|finding| {
            let path = finding.path.as_ref().and_then(|path| TreePath::new(path.as_bytes()).ok());
            finding.rule.as_deref() == Some(rule)
                && globs.as_ref().is_none_or(|globs| path.is_some_and(|path| globs.matches(&path)))
        });
        if open.is_empty() {
            return Err(Error::new(format!("no open finding of the rule `{rule}` matches"))
                .with_fix("verify-bundle lists those that there are"));
        }
        for finding in &open {
            terminal::note(format_args!("finding {}{}", finding.id.short(), finding.place()));
        }
        Ok(open.into_iter().map(|finding| finding.id).collect())
    }

    fn excusable(
        id: &str,
        writer: &Writer,
        evidence: &Evidence,
        tree: &Tree,
        now: Time,
    ) -> Result<Digest> {
        let attempts = verify::trail(evidence, &writer.policy, now);
        let runs = attempts.iter().flat_map(|attempt| &attempt.runs);
        let reviews = attempts.iter().flat_map(|attempt| &attempt.reviews);
        let records = (runs.map(|run| (run.id.0, Some(run))))
            .chain(reviews.map(|review| (review.id.0, None)))
            .chain(
                evidence
                    .records()
                    .filter(|record| record.role() == Some(Role::Attest))
                    .map(|record| (record.id.0, None)),
            );
        let (id, run) = unique("run or review", id, records)?;
        if let Some(run) = run {
            require_excusable(run, tree)?;
        }
        Ok(id)
    }

    fn finding(
        &self,
        id: &str,
        writer: &Writer,
        evidence: &Evidence,
        tree: &Tree,
    ) -> Result<Digest> {
        let all = verify::resolvable(evidence);
        let by_id: BTreeMap<Digest, _> =
            all.iter().map(|(finding, _)| (finding.id, finding)).collect();
        let (id, finding) = unique("finding", id, by_id)?;
        let unchanged =
            all.iter().any(|(other, reported_on)| other.id == id && *reported_on == tree.digest);
        if self.disposition == Disposition::Fixed && finding.source != "review" {
            terminal::warn(
                "this closes nothing: a check's finding goes once the check no longer reports it",
            );
        } else if let Some(reason) =
            verify::obstacle(self.disposition, finding.severity, unchanged, &writer.policy)
        {
            terminal::warn(format_args!("this will not close it: {reason}"));
        }
        Ok(id)
    }
}
