//! `verify-bundle`, also known as `attestry verify`.

use std::path::{Path, PathBuf};

use super::place::{BundleArgs, Place};
use super::policy_file::{PolicyArgs, full_id};
use super::stale::{self, Unparsed};
use super::{summary, terminal};
use crate::error::{Error, Result};
use crate::files;
use crate::format::{Digest, RecordId, Repository, Time};
use crate::load::{Artifact, BundleFile, Question};
use crate::report::{html, inert, junit, markdown, text};
use crate::store::local_refs::LocalRefs;
use crate::verify::{Detail, Evidence, Verdict};

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Junit,
    Html,
}

/// Decide whether a bundle proves what a policy asks, for exactly this tree
#[derive(clap::Args)]
#[command(after_help = "\
Exit status: 0 verified, 1 rejected, 2 no verdict, 3 blocked, 4 incomplete.

Examples:
  verify-bundle --policy attestry.toml
  verify-bundle --policy-from \"$MAIN\" --base \"$BASE\" --commit HEAD
  verify-bundle evidence.intoto.jsonl --policy release.toml --artifact app.tar.gz
  verify-bundle --policy attestry.toml --summary /tmp/summary.json --key release.key")]
pub struct Args {
    /// The bundle; the same as --bundle
    #[arg(id = "file", value_name = "BUNDLE", conflicts_with = "bundle")]
    file: Option<PathBuf>,
    #[command(flatten)]
    subject: Subject,
    #[command(flatten)]
    pins: Pins,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    summary: summary::Args,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    bundle: BundleArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Subject (all that are given must hold; if none is, the work tree)")]
struct Subject {
    /// The work tree in this folder
    #[arg(long, value_name = "DIR")]
    tree: Option<PathBuf>,
    /// What is staged, as for a pre-commit hook
    #[arg(long)]
    staged: bool,
    /// A commit; outside a repository, its full id
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// A tree digest, as `attestry tree` prints it
    #[arg(long = "subject", value_name = "sha256:HEX")]
    digest: Option<Digest>,
    /// A product of a passing check; may be repeated
    #[arg(long, value_name = "FILE|[NAME@]sha256:HEX", value_parser = Artifact::parse)]
    artifact: Vec<Artifact>,
    /// A folder that holds a whole release: every product under its own name, and nothing else
    #[arg(long, value_name = "DIR")]
    artifacts: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Pins")]
struct Pins {
    /// The full id of the commit that the work started from
    #[arg(long, value_name = "COMMIT")]
    base: Option<String>,
    /// Every commit after the one with this full id must have a receipt in the bundle
    #[arg(long, value_name = "COMMIT")]
    since: Option<String>,
    /// Every changed path must match one of these globs; may be repeated
    #[arg(long, value_name = "GLOB")]
    only: Vec<String>,
    /// Some test must fail on the old code and pass on the new
    #[arg(long)]
    prove_fix: bool,
    /// The address of the repository that the evidence must belong to
    #[arg(long, value_name = "URL")]
    repository: Option<Repository>,
    /// The id that the newest seal must have
    #[arg(long, value_name = "ID")]
    head: Option<RecordId>,
    /// An id that must be somewhere in the chain
    #[arg(long, value_name = "ID")]
    extends: Option<RecordId>,
    /// Judge as of this RFC 3339 time, or of the newest seal [default: now]
    #[arg(long, value_name = "TIME|seal", value_parser = moment)]
    now: Option<Moment>,
}

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    At(Time),
    Seal,
}

fn moment(text: &str) -> Result<Moment> {
    if text == "seal" { Ok(Moment::Seal) } else { Time::from_time_or_date(text).map(Moment::At) }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Output {
    /// How to write the verdict
    #[arg(long, default_value = "text")]
    format: Format,
    /// Add the trusted statements to the JSON
    #[arg(long)]
    with_statements: bool,
    /// Write the verdict to this file, not to standard output
    #[arg(long, value_name = "FILE")]
    pub output: Option<PathBuf>,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let Self { subject, pins, output, .. } = &self;
        let place = self.place()?;
        // An invalid policy is reported only once no earlier result is left.
        let loaded = self.policy.named(&place);
        let read: Vec<_> = loaded.iter().flatten().flat_map(|loaded| loaded.inputs()).collect();
        self.clear_all(self.summary.file.iter(), output.output.iter(), &place, &read)?;
        let summary = self.summary.prepare(pins.now.is_some(), output.output.as_deref())?;
        if output.with_statements && output.format != Format::Json {
            return Err(Error::new("--with-statements adds to the JSON form only")
                .with_fix("add --format json"));
        }
        let question = Question {
            work_tree: subject.tree.is_some(),
            staged: subject.staged,
            commit: subject.commit.clone(),
            digest: subject.digest,
            artifacts: subject.artifact.clone(),
            release: subject.artifacts.clone(),
            only: pins.only.clone(),
            prove_fix: pins.prove_fix,
            base: pins.base.as_deref().map(|base| full_id("--base", base)).transpose()?,
            since: pins.since.as_deref().map(|since| full_id("--since", since)).transpose()?,
            repository: pins.repository.clone(),
            head: pins.head,
            extends: pins.extends,
            now: if let Some(Moment::At(time)) = pins.now { Some(time) } else { None },
            as_of_seal: pins.now == Some(Moment::Seal),
            detail: output.detail(),
            names_commit: summary.is_some(),
            no_bundle_is_empty: false,
            is_advice: false,
            is_anywhere: false,
        };
        let loaded = loaded?.ok_or_else(|| {
            Error::new("no policy is named; none is assumed, since a candidate could edit the one in its own tree")
                .with_fix("add --policy attestry.toml, or --policy-from TRUSTED-COMMIT")
        })?;
        LocalRefs::restore_lost(&place)?;
        let (verdict, evidence) = question.ask(&place, &loaded)?;
        summary.iter().try_for_each(|summary| summary.write(&verdict))?;
        output.write(&verdict, &evidence)?;
        self.summary.file.iter().chain(&output.output).for_each(|file| place.warn_if_in_tree(file));
        let status = verdict.outcome().exit_code();
        // The process is about to end, and freeing a large bundle piece by piece takes a while.
        std::mem::forget((verdict, evidence));
        Ok(status)
    }

    fn place(&self) -> Result<Place> {
        let mut place = Place::new(BundleArgs {
            bundle: self.file.clone().or_else(|| self.bundle.bundle.clone()),
            ..self.bundle.clone()
        })?;
        if let Some(folder) = &self.subject.tree {
            place = place.within(folder);
        }
        Ok(place)
    }

    /// Clears the files that a command line names for results, although it could not be parsed.
    pub fn clear_unparsed(line: &Unparsed) -> Result<()> {
        let command = <Self as clap::Args>::augment_args(clap::Command::new("verify"));
        let defaults = command.try_get_matches_from([""]);
        let mut args = defaults
            .and_then(|matches| <Self as clap::FromArgMatches>::from_arg_matches(&matches))
            .map_err(|e| Error::new(e.to_string()))?;
        args.policy.policy = line.value("--policy");
        args.policy.org_policy = line.value("--org-policy");
        args.subject.tree = line.value("--tree");
        args.bundle.task = line.value("--task").map(|task| task.to_string_lossy().into());
        let place = args.place()?;
        // Any other word may have been meant as an input.
        let mut read = line.besides(&["--summary", "--output"]);
        read.extend(
            args.policy.named(&place).into_iter().flatten().flat_map(|loaded| loaded.inputs()),
        );
        args.clear_all(line.values("--summary"), line.values("--output"), &place, &read)
    }

    /// Clears every file, also after one of them was refused.
    fn clear_all<'a>(
        &self,
        summaries: impl Iterator<Item = &'a PathBuf>,
        outputs: impl Iterator<Item = &'a PathBuf>,
        place: &Place,
        read: &[PathBuf],
    ) -> Result<()> {
        // What is no envelope is no earlier summary, and is left alone unless there is a new one.
        let summaries = summaries
            .map(|file| (file, file.is_file() && BundleFile::at(file.clone()).holds_envelopes()));
        let files = summaries.chain(outputs.map(|file| (file, true)));
        let cleared: Vec<_> =
            files.map(|(file, stale)| self.clear(file, place, read, stale)).collect();
        cleared.into_iter().collect()
    }

    /// Removes a file that is about to be written, so that an earlier pass cannot outlive a run
    /// that ends in an error. It must not be one of the inputs, or of the files that the policy `read`.
    fn clear(&self, file: &Path, place: &Place, read: &[PathBuf], stale: bool) -> Result<()> {
        if !file.is_file() {
            return Ok(());
        }
        let artifacts = self.subject.artifact.iter().filter_map(|artifact| match artifact {
            Artifact::File(path) => Some(path.clone()),
            Artifact::Digest(_) | Artifact::Named(..) => None,
        });
        let policy = super::place::setting(self.policy.policy.clone(), "ATTESTRY_POLICY")?;
        let inputs = artifacts
            .chain(policy)
            .chain(self.policy.org()?)
            .chain(read.iter().cloned())
            .chain(self.summary.key.files()?)
            .chain(place.bundle().ok().map(|bundle| bundle.path().into()));
        stale::spare_inputs(file, inputs)?;
        if stale { stale::remove(file) } else { Ok(()) }
    }
}

impl Output {
    pub fn detail(&self) -> Detail {
        Detail { output: self.format == Format::Html, statements: self.with_statements }
    }

    pub fn write(&self, verdict: &Verdict, evidence: &Evidence) -> Result<()> {
        let rendered = match self.format {
            Format::Text => text::verdict(verdict, self.output.is_none() && terminal::colour()),
            Format::Json => inert::json(verdict, true)?,
            Format::Markdown => markdown::verdict(verdict),
            Format::Junit => junit::verdict(verdict),
            Format::Html => html::verdict(verdict, evidence),
        };
        match &self.output {
            Some(file) => files::replace(file, rendered.as_bytes()).map(|()| {
                terminal::note(format_args!("{}; see {}", verdict.outcome(), file.display()))
            }),
            None => terminal::out(rendered),
        }
    }
}
