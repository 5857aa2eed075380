//! `attestry ci`.

use std::path::PathBuf;

use super::place::{Place, setting};
use super::plan::FilterArgs;
use super::policy_file::{PolicyArgs, full_id};
use super::remote::{PrefixArgs, Target};
use super::run::always_hidden;
use super::signing::KeyArgs;
use super::terminal::{self, Terminal};
use super::verify::Output;
use super::{check, stale, summary};
use crate::check::attempt::Options;
use crate::ci::forge::Forge;
use crate::ci::gitlab::GitLab;
use crate::ci::job::{Given, Job, Step};
use crate::error::{Error, Result};
use crate::format::limits::REPORT;
use crate::format::{CommitId, OWN_FOLDER, RecordId, Repository};
use crate::ingest::forge::{self, Review};
use crate::load::policy_file::Loaded;
use crate::load::{BundleFile, Question};
use crate::verify::Verdict;

/// Gate a pull request, its merge or a release, as a job in CI
///
/// On GitHub and GitLab each job finds what it needs, and `attestry init --ci` writes the jobs.
/// Anywhere else, name the change with --change and --target.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry ci check --change 7 --target origin/main --evidence /tmp/evidence --key env:JOBS_KEY
  attestry ci gate --change 7 --target origin/main --evidence /tmp/evidence --key env:SEALER_KEY
  attestry ci merged --change 7 --key env:SEALER_KEY
  attestry ci release --policy release.toml --evidence /tmp/evidence --artifacts dist")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Check(Check),
    Gate(Gate),
    Merged(Merged),
    Release(Release),
    /// On GitLab, in a pipeline that a review's webhook started: run the merge request's gate again
    Retry {
        /// The job that runs `attestry ci gate`
        #[arg(default_value = "gate")]
        job: String,
    },
}

/// Run the change's code, and sign what is missing into the evidence folder
///
/// It reads the remote, and never pushes. With no change, it runs every check of a release. The
/// status is that of `attestry check`.
#[derive(clap::Args)]
struct Check {
    #[command(flatten)]
    filter: FilterArgs,
    /// Run up to this many checks at once
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// The name of this job's bundle in the folder [default: a random one]
    #[arg(long, value_name = "NAME")]
    job: Option<String>,
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    key: KeyArgs,
}

/// Relay the reviews, seal what the jobs handed over, push, verify and report
///
/// It runs none of the change's code. The status is the verdict's.
#[derive(clap::Args)]
struct Gate {
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    reviews: ReviewArgs,
    #[command(flatten)]
    split: Split,
    #[command(flatten)]
    judge: Judge,
}

/// On the default branch: verify the new commit against the change that was merged, and push its receipt
///
/// The status is the verdict's.
#[derive(clap::Args)]
struct Merged {
    #[command(flatten)]
    change: ChangeArgs,
    #[command(flatten)]
    reviews: ReviewArgs,
    #[command(flatten)]
    judge: Judge,
}

/// Seal what the jobs handed over, verify the whole release, and sign its summary
///
/// The status is the verdict's. The summary goes to .attestry/summary.intoto.json by default.
#[derive(clap::Args)]
struct Release {
    /// A folder that holds the whole release: every product under its own name, and nothing else
    #[arg(long, value_name = "DIR", required_unless_present = "seal_only")]
    artifacts: Option<PathBuf>,
    /// The commit that is released; outside a repository, its full id [default: HEAD]
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// Every commit after the one with this full id must have a receipt. They are put in the bundle
    #[arg(long, value_name = "COMMIT", conflicts_with = "seal_only")]
    since: Option<String>,
    /// The same, since the commit that first added this file to the default branch
    #[arg(long, value_name = "PATH", conflicts_with_all = ["since", "seal_only"])]
    since_added: Option<String>,
    #[command(flatten)]
    split: Split,
    #[command(flatten)]
    judge: Judge,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Change (found on GitHub and GitLab)")]
struct ChangeArgs {
    /// The pull request's number, or another id of the change. The task is pr-ID
    #[arg(long, value_name = "ID")]
    change: Option<String>,
    /// The tip of the branch that is merged into, which gives the policy and the base [default, for merged: the first parent]
    #[arg(long, value_name = "REV")]
    target: Option<String>,
}

#[derive(clap::Args)]
struct ReviewArgs {
    /// The change's reviews and events, as GitHub's API lists them; - for standard input
    #[arg(long, value_name = "FILE")]
    reviews: Option<PathBuf>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sealing in one job and verifying in another")]
struct Split {
    /// Seal and push, print the seal's id, and give no verdict
    #[arg(long)]
    seal_only: bool,
    /// Only verify, with no key for a seal
    #[arg(long, conflicts_with = "seal_only")]
    no_seal: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Evidence")]
struct Common {
    /// The folder that goes from the jobs that check to the job that seals [default: .attestry/evidence]
    #[arg(long, value_name = "DIR")]
    evidence: Option<PathBuf>,
    /// The commit that the work started from [default: where HEAD left the target]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// The task of a release [env: ATTESTRY_TASK] [default: the commit's id]
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    task: Option<String>,
    /// The repository that the records belong to [default: the policy's, the forge's, or origin]
    #[arg(long, value_name = "URL")]
    repository: Option<Repository>,
    /// The git remote that keeps every try [env: ATTESTRY_REMOTE] [default: origin]
    #[arg(long, value_name = "NAME|URL", help_heading = "Remote", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    remote: Option<String>,
    #[command(flatten)]
    prefix: PrefixArgs,
    #[command(flatten)]
    policy: PolicyArgs,
}

/// What the jobs that give a verdict share.
#[derive(clap::Args)]
#[command(next_help_heading = "Verdict")]
struct Judge {
    /// Where to keep the task's whole bundle [default: .attestry/TASK.intoto.jsonl]
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// The id that the newest seal must have
    #[arg(long, value_name = "ID")]
    head: Option<RecordId>,
    #[command(flatten)]
    common: Common,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    summary: summary::Args,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let forge = crate::ci::detect()?;
        let forge = forge.as_deref();
        match self.command {
            Command::Check(args) => args.execute(forge),
            Command::Gate(args) => args.execute(forge),
            Command::Merged(args) => args.execute(forge),
            Command::Release(args) => args.execute(forge),
            Command::Retry { job } => {
                let gitlab = GitLab::detect().ok_or_else(|| {
                    Error::new("this is no job of GitLab's").with_fix("run attestry ci gate again")
                })?;
                gitlab.retry(&job, &Terminal).map(|()| 0)
            }
        }
    }
}

impl Common {
    fn given(&self, change: &ChangeArgs) -> Result<Given> {
        let PolicyArgs { policy, policy_from, .. } = &self.policy;
        Ok(Given {
            change: change.change.clone(),
            target: change.target.clone(),
            base: self.base.clone(),
            task: setting(self.task.clone(), "ATTESTRY_TASK")?,
            commit: None,
            evidence: self.evidence.clone(),
            bundle: None,
            repository: self.repository.clone(),
            remote: Target::new(Target::address(self.remote.clone())?, &self.prefix)?,
            is_local: false,
            names_policy: policy_from.is_some()
                || setting(policy.clone(), "ATTESTRY_POLICY")?.is_some(),
        })
    }

    /// The policy on the command line, or else the target's. Only a check falls back to the tree's.
    fn policy(&self, step: Step, place: &Place, target: Option<&CommitId>) -> Result<Loaded> {
        let mut args = self.policy.clone();
        if args.policy.is_none() {
            args.policy_from = args.policy_from.or(target.map(ToString::to_string));
        }
        let is_named = args.policy_from.is_some()
            || setting(args.policy.clone(), "ATTESTRY_POLICY")?.is_some();
        if !is_named && step != Step::Check {
            return Err(Error::new("no policy is named; none is assumed, since a candidate could edit the one in its own tree")
                .with_fix("add --policy FILE, or --policy-from TRUSTED-COMMIT"));
        }
        args.required(place)
    }
}

impl ReviewArgs {
    fn read(&self) -> Result<Option<Vec<Review>>> {
        let read = |file: &PathBuf| {
            forge::github(&terminal::input(file, REPORT)?).map_err(|e| e.at(file.display()))
        };
        self.reviews.as_ref().map(read).transpose()
    }
}

impl Check {
    fn execute(self, forge: Option<&dyn Forge>) -> Result<u8> {
        let policy =
            |place: &Place, from: Option<&CommitId>| self.common.policy(Step::Check, place, from);
        let job =
            Job::new(Step::Check, self.common.given(&self.change)?, forge, &policy, &Terminal)?;
        if job.change.is_none() {
            terminal::note(format_args!(
                "no change is named, so this checks the release {}",
                job.task
            ));
        }
        let options = Options {
            filter: self.filter.filter(),
            jobs: self.jobs.into(),
            hidden: always_hidden(),
            ..Options::default()
        };
        job.check(self.key.open()?, self.job.as_deref(), options, check::conclude)
    }
}

impl Gate {
    fn execute(self, forge: Option<&dyn Forge>) -> Result<u8> {
        let given = self.judge.common.given(&self.change)?;
        self.judge.run(Step::Gate, given, forge, |job| {
            self.split.seal(job, &self.judge.summary.key, self.reviews.read(), Question::default())
        })
    }
}

impl Merged {
    fn execute(self, forge: Option<&dyn Forge>) -> Result<u8> {
        let (given, key) = (self.judge.common.given(&self.change)?, &self.judge.summary.key);
        self.judge.run(Step::Merged, given, forge, |job| {
            let key = key.reference()?.map(|_| key.open()).transpose()?;
            job.follow_merge(key, self.reviews.read()?).map(|()| Some(Question::default()))
        })
    }
}

impl Release {
    fn execute(mut self, forge: Option<&dyn Forge>) -> Result<u8> {
        let is_local = self.split.seal_only || self.split.no_seal;
        if !is_local && self.judge.summary.file.is_none() {
            let root = Place::named(None, None).workspace()?.root().to_owned();
            self.judge.summary.file = Some(root.join(OWN_FOLDER).join("summary.intoto.json"));
            crate::store::append::own_folder(&root)?;
        }
        let given = self.judge.common.given(&ChangeArgs::default())?;
        let given = Given { commit: self.commit.clone(), is_local, ..given };
        self.judge.run(Step::Release, given, forge, |job| {
            let question = Question { release: self.artifacts.clone(), ..Question::default() };
            let Some(mut question) =
                self.split.seal(job, &self.judge.summary.key, Ok(None), question)?
            else {
                return Ok(None);
            };
            let added =
                self.since_added.as_deref().map(|path| job.first_to_add(path)).transpose()?;
            question.since =
                self.since.as_deref().map(|id| full_id("--since", id)).transpose()?.or(added);
            question.since.iter().try_for_each(|since| job.add_receipts(since))?;
            Ok(Some(question))
        })
    }
}

impl Split {
    /// Returns `question`, if a verdict is wanted.
    fn seal(
        &self,
        job: &mut Job<'_>,
        key: &KeyArgs,
        reviews: Result<Option<Vec<Review>>>,
        question: Question,
    ) -> Result<Option<Question>> {
        if self.no_seal {
            return job.pull(&job.place()).map(|_| Some(question));
        }
        let seal = job.seal(|| key.open(), reviews)?;
        if self.seal_only { terminal::answer(seal).map(|_| None) } else { Ok(Some(question)) }
    }
}

impl Judge {
    /// Has `prepare` make the bundle ready, and gives the verdict that it asks for. The forge is
    /// told of an error too, so that no earlier pass stands.
    fn run(
        &self,
        step: Step,
        given: Given,
        forge: Option<&dyn Forge>,
        prepare: impl FnOnce(&mut Job<'_>) -> Result<Option<Question>>,
    ) -> Result<u8> {
        let policy = |place: &Place, from: Option<&CommitId>| self.common.policy(step, place, from);
        let given = Given { bundle: self.bundle.clone(), ..given };
        let outcome = self.clear().and_then(|()| {
            let mut job = Job::new(step, given, forge, &policy, &Terminal)?;
            prepare(&mut job)?.map(|question| self.verdict(&job, question)).transpose()
        });
        let Some(outcome) = outcome.transpose() else { return Ok(0) };
        let reported = forge.map_or(Ok(String::new()), |forge| forge.report(outcome.as_ref()));
        if let (Err(_), Err(unreported)) = (&outcome, &reported) {
            terminal::error(unreported);
        }
        let status = outcome?.outcome().exit_code();
        // Standard output is the verdict's, and GitHub reads its commands from either stream.
        let _ = std::io::Write::write_all(&mut std::io::stderr(), reported?.as_bytes());
        Ok(status)
    }

    /// Removes the results of an earlier run, which a later step would take for this one's.
    fn clear(&self) -> Result<()> {
        let mut inputs = self.summary.key.files()?;
        inputs.extend([&self.bundle, &self.common.policy.policy].into_iter().flatten().cloned());
        inputs.extend(self.common.policy.org()?);
        for file in self.summary.file.iter().chain(&self.output.output) {
            stale::spare_inputs(file, &inputs)?;
            let is_result = || {
                Some(file) == self.output.output.as_ref()
                    || BundleFile::at(file.clone()).holds_envelopes()
            };
            if file.is_file() && is_result() {
                stale::remove(file)?;
            }
        }
        Ok(())
    }

    fn verdict(&self, job: &Job<'_>, question: Question) -> Result<Verdict> {
        let question = Question { head: self.head, detail: self.output.detail(), ..question };
        let (verdict, evidence) = job.verify(question)?;
        let (key, is_named) = (&self.summary.key, self.summary.key.reference()?.is_some());
        let open = || if is_named { key.open().map(Some) } else { Ok(key.open().ok()) };
        job.push_receipt(&verdict, open, !is_named || self.summary.file.is_some())?;
        if self.summary.file.is_some() {
            let summary = self.summary.prepare(false, self.output.output.as_deref())?;
            summary.iter().try_for_each(|summary| summary.write(&verdict))?;
        }
        self.output.write(&verdict, &evidence).map(|()| verdict)
    }
}
