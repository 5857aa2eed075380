//! One attempt: finding its base, asking the verifier what it needs, and sealing it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use super::tally::Tally;
use crate::error::{Error, Result};
use crate::files;
use crate::format::predicate::Base;
use crate::format::{Change, Manifest, Repository, Span, Time, Tree, TreePath};
use crate::load::base::{self, Inferred};
use crate::load::policy_file::Loaded;
use crate::load::{Place, amendment, index_warning};
use crate::policy::{Filter, Policy, Role};
use crate::process;
use crate::run::header::host;
use crate::run::outputs::require_ignored;
use crate::run::runner;
use crate::tree::{Blobs, Snapshot};
use crate::verify::{
    self, Assessment, Detail, Evidence, Flaw, Job, Named, PinnedBase, Request, Reusable, Scope,
};
use crate::write::recover::recover;
use crate::write::seal::{Refusal, Sealer, infer_base, named_base};
use crate::write::unsealed::Unsealed;
use crate::write::vouch::Vouched;
use crate::write::writer::Writer;

/// What the user asks of an attempt.
#[derive(Default)]
pub struct Options {
    /// How many checks may run at once.
    pub jobs: usize,
    /// The runs are advice, so none is kept for a seal, and none that was kept is taken.
    pub is_advisory: bool,
    /// Only the base is run, if there is one, and its output is not shown.
    pub is_trial: bool,
    /// The policy is the work tree's own, and the one that it replaces has approved it.
    pub is_amendment: bool,
    pub filter: Filter,
    /// A revision; by default the base is inherited, or else inferred.
    pub base: Option<String>,
    pub baseline: bool,
    pub prove_fix: bool,
    /// Leave out what the bundle decides already.
    pub missing: bool,

    pub timeout: Option<Span>,
    /// What the sandbox hides besides the secrets of the key in use.
    pub hidden: Vec<PathBuf>,
}

/// The work tree as last seen, and how it stands to the base.
pub struct Survey {
    pub snapshot: Snapshot,
    pub base: Option<PinnedBase>,
    pub(super) changes: Vec<Change>,
    /// The paths whose blobs differ from the base's, though their files do not.
    stored_anew: Vec<TreePath>,
    /// There is no commit that could be a base.
    is_first: bool,
    tree: OnceLock<Result<Tree>>,
}

impl Survey {
    /// What a record about `tree`, or else about the candidate, names as its base.
    pub fn base_of(&self, tree: Option<&Manifest>) -> Option<Base> {
        let base = self.base.as_ref()?;
        let changes =
            tree.map_or_else(|| self.changes.clone(), |tree| base.manifest.changes_to(tree));
        Some(base.with_changes(changes))
    }

    /// The work tree as a record's subject. Finding its commit reads all of HEAD's folders.
    pub fn tree(&self, place: &Place) -> Result<Tree> {
        self.tree.get_or_init(|| place.workspace()?.identify(&self.snapshot)).clone()
    }

    pub fn update(&mut self, place: &Place, snapshot: Snapshot) -> Result<()> {
        let is_new = snapshot.manifest.digest() != self.snapshot.manifest.digest();
        (self.snapshot, self.tree) = (snapshot, OnceLock::new());
        if is_new { self.compare(place) } else { Ok(()) }
    }

    fn compare(&mut self, place: &Place) -> Result<()> {
        if let Some(PinnedBase { commit, manifest, .. }) = &self.base {
            let candidate = &self.snapshot.manifest;
            self.stored_anew =
                place.workspace()?.stored_anew((commit, manifest), candidate, Blobs::Head)?;
            self.changes = manifest.changes_and(candidate, &self.stored_anew);
        }
        Ok(())
    }
}

impl Options {
    fn survey(
        &self,
        place: &Place,
        policy: &Policy,
        vouched: &Vouched<'_>,
        snapshot: Snapshot,
    ) -> Result<Survey> {
        let workspace = place.workspace()?;
        let commit = match &self.base {
            Some(revision) => Some(workspace.resolve(revision)?),
            None if self.is_advisory => None,
            None => vouched.inherited(snapshot.manifest.digest())?.or_warn(place.observer).cloned(),
        };
        let (base, is_first) = match commit {
            Some(commit) => (Some(named_base(workspace, &commit, self.base.is_none())?), false),
            None => match infer_base(workspace, policy, vouched, &snapshot)? {
                Inferred::Found(base) => {
                    if policy.ci.is_none()
                        && let Some(note) = base::unpushed(workspace, policy)?
                    {
                        place.observer.note(&note);
                    }
                    (Some(base), false)
                }
                Inferred::NoHistory => (None, true),
                Inferred::NotAsked if self.is_advisory => {
                    (base::usual(workspace, Some(&snapshot))?, false)
                }
                Inferred::NotAsked => (None, false),
                Inferred::Unknown(why) => {
                    place.observer.warn(&format!(
                        "{}: {}",
                        why.message(),
                        why.fix().unwrap_or_default()
                    ));
                    (None, false)
                }
            },
        };
        if base.is_none() && (self.baseline || self.prove_fix) {
            let flag = if self.baseline { "--baseline" } else { "--prove-fix" };
            return Err(Error::new(format!("{flag} needs a base")).with_fix("add --base REV"));
        }
        let mut survey = Survey {
            snapshot,
            base,
            changes: Vec::new(),
            stored_anew: Vec::new(),
            is_first,
            tree: OnceLock::new(),
        };
        survey.compare(place).map(|()| survey)
    }

    /// Asks the verifier how the work tree stands.
    fn assess<'a>(
        &self,
        place: &Place,
        policy: &'a Policy,
        survey: &Survey,
        evidence: &Evidence,
        repository: Option<&Repository>,
    ) -> Result<Assessment<'a>> {
        let (workspace, manifest) = (place.workspace()?, survey.snapshot.manifest.clone());
        let mut request = Request {
            subjects: vec![Named::Manifest {
                label: "the work tree".into(),
                manifest,
                commit: None,
            }],
            base: survey.base.clone(),
            has_history: !survey.is_first,
            stored_anew: survey.stored_anew.clone(),
            repository: repository.cloned(),
            policy_paths: policy.paths.clone(),
            is_amendment: self.is_amendment,
            prove_fix: self.prove_fix,
            ..Request::new(Time::now())
        };
        if !self.is_advisory {
            request.ignored = runner::ignored(workspace, &survey.snapshot, policy)?;
            request.infers = base::serves(workspace, policy, &policy.paths)?;
        }
        // An approval is all that such a change lacks, as if the gate had the old policy.
        request.policy_paths.is_committed |= survey.base.as_ref().is_some_and(|base| {
            amendment::is_proposed(workspace, &policy.paths, base, &survey.changes)
        });
        let scope = Scope {
            filter: &self.filter,
            host: Some(host()),
            baseline: self.baseline,
            is_advice: self.is_advisory,
        };
        verify::assess(evidence, policy, &request, &scope)
    }

    /// The assessment whose jobs are to run. Without `--missing`, no stored run stands in for one.
    pub(super) fn plan<'a>(
        &self,
        place: &Place,
        policy: &'a Policy,
        survey: &Survey,
        read: impl FnOnce() -> Result<Evidence>,
        repository: Option<&Repository>,
    ) -> Result<Assessment<'a>> {
        let evidence = if self.missing { read()? } else { Evidence::default() };
        let mut plan = self.assess(place, policy, survey, &evidence, repository)?;
        // A change may require no check. Only `attestry check` then has nothing to do.
        let is_whole = (self.is_advisory || policy.ci.is_some()) && self.filter.is_empty();
        if plan.checks.is_empty() && !is_whole {
            return Err(nothing_to_run(policy, &plan));
        }
        for check in &plan.checks {
            require_ignored(&check.name, &check.definition, place.workspace()?)?;
        }
        self.require_products(&mut plan.jobs, policy, place.workspace()?.root());
        Ok(plan)
    }

    /// Runs a job after all if its products are wanted, and are no longer in the work tree. They
    /// are wanted if the user named the check, or a job that will run needs them.
    fn require_products(&self, jobs: &mut [Job<'_>], policy: &Policy, work_tree: &Path) {
        for at in (0..jobs.len()).rev() {
            let [job, later @ ..] = &mut jobs[at..] else { continue };
            let is_candidate = job.extra.is_none();
            let is_wanted = job.reusable.is_ok()
                && ((is_candidate && self.filter.names(job.group[0]))
                    || later.iter().any(|it| it.reusable.is_err() && it.needs(job, policy)));
            let is_at_hand = |run: &Reusable| {
                !run.passed
                    || run.products.iter().all(|product| {
                        is_candidate
                            && files::digest(&work_tree.join(&product.name)).ok()
                                == product.sha256()
                    })
            };
            if is_wanted && let Ok(runs) = &mut job.reusable {
                runs.retain(is_at_hand);
                if runs.is_empty() {
                    job.reusable = Err(Flaw::ProductsGone);
                }
            }
        }
    }

    /// Replaces `loaded`, a commit's policy, with the work tree's if it has approved that change.
    pub fn amend(
        &mut self,
        place: &Place,
        loaded: &mut Loaded,
        repository: Option<&Repository>,
    ) -> Result<()> {
        let policy = &loaded.policy;
        if loaded.committed.is_none() || !place.bundle()?.exists() {
            return Ok(());
        }
        let (evidence, workspace) = (stored(place, policy)?, place.workspace()?);
        if !evidence.records().any(|it| matches!(it.role(), Some(Role::Review | Role::Relay))) {
            return Ok(());
        }
        let mut request = Request {
            repository: repository.cloned(),
            origin: workspace.origin(),
            ..Request::new(Time::now())
        };
        let vouched = Vouched::of(&evidence, policy, request.repository(policy));
        let manifest = place.snapshot_to_record()?.manifest;
        let commit = match &self.base {
            Some(revision) => Some(workspace.resolve(revision)?),
            None => vouched.inherited(manifest.digest()).ok().and_then(|it| it.commit.cloned()),
        };
        request.base =
            commit.map(|it| named_base(workspace, &it, self.base.is_none())).transpose()?;
        if let Some(new) = amendment::approved(place, loaded, &request, (&manifest, None))? {
            place
                .observer
                .note("the change to the policy was approved, so the new policy is checked");
            (*loaded, self.is_amendment) = (new, true);
        }
        Ok(())
    }

    /// What an attempt would run. It needs no key, and writes nothing.
    pub fn preview<'a>(
        &self,
        place: &Place,
        policy: &'a Policy,
        repository: Option<&Repository>,
    ) -> Result<Assessment<'a>> {
        let evidence = stored(place, policy)?;
        let origin = place.workspace()?.origin();
        let repository = repository.or(policy.repository.as_ref()).or(origin.as_ref());
        let vouched = Vouched::of(&evidence, policy, repository);
        let survey = self.survey(place, policy, &vouched, place.snapshot_to_record()?)?;
        self.plan(place, policy, &survey, || Ok(evidence), repository)
    }
}

fn nothing_to_run(policy: &Policy, plan: &Assessment<'_>) -> Error {
    let host = host();
    let (cause, fix) = if policy.runnables().next().is_none() {
        ("the policy has no checks".into(), "add one, or close the attempt with attestry seal")
    } else if plan.elsewhere.is_empty() {
        ("no check matches the selection".into(), "see what there is with attestry check --dry-run")
    } else {
        let cause = format!("no selected check is for {}/{}", host.os, host.arch);
        (cause, "run it on one of the check's `platforms`")
    };
    Error::new(format!("nothing to run: {cause}")).with_fix(fix)
}

fn stored(place: &Place, policy: &Policy) -> Result<Evidence> {
    match place.bundle()?.exists() {
        true => place.evidence(policy, Time::now(), Detail::default()),
        false => Ok(Evidence::default()),
    }
}

/// The runs of one `check`.
pub struct Attempt<'a> {
    pub writer: &'a Writer,
    pub options: &'a Options,
    pub survey: Survey,
    pub tally: Tally,
    /// The bundle as it was read at the start, until the first plan has used it.
    pub(super) at_start: Option<Evidence>,
}

impl<'a> Attempt<'a> {
    /// Refuses a bundle that could not be sealed afterwards.
    pub fn start(writer: &'a Writer, options: &'a Options) -> Result<Self> {
        if !options.is_advisory {
            recover(writer)?;
        }
        Self::start_on(writer, options, writer.place.snapshot_to_record()?)
    }

    /// The same, where the caller has just read the work tree.
    pub fn start_on(writer: &'a Writer, options: &'a Options, snapshot: Snapshot) -> Result<Self> {
        let Writer { place, policy, recorder, .. } = writer;
        let evidence = writer.evidence()?;
        let open = Unsealed::of(&evidence, &recorder.task, recorder.repository.as_ref())
            .map_err(|e| e.at(recorder.bundle.path().display()))?;
        let survey = options.survey(place, policy, &writer.vouched(&evidence), snapshot)?;

        if let Some(warning) = index_warning(place.workspace()?, &survey.snapshot)? {
            place.observer.warn(warning.message());
        }
        place.warn_if_converted(&survey.snapshot)?;
        writer.warn_unless_trusted(Role::Run);
        let tally = Tally::expecting(open.ids().map(|id| id.to_string()).collect());
        Ok(Self { writer, options, survey, tally, at_start: Some(evidence) })
    }

    pub fn seal(&mut self) -> Result<()> {
        let (place, base) = (&self.writer.place, self.survey.base.as_ref());

        let sealer = Sealer {
            work_tree: Some((self.survey.tree(place)?, &self.survey.snapshot)),
            base: base.filter(|base| base.inferred.is_none()).map(|base| base.commit.clone()),
            read_base: base,
            has_no_base: base.is_none() && !self.survey.is_first,
            expect: &self.tally.expect,
            ..Sealer::new(self.writer)
        };
        let sealed = sealer.seal().map_err(Refusal::into_error)?;
        place.observer.note(&format!("sealed attempt {}: {}", sealed.attempt, sealed.id));
        self.writer.warn_unless_trusted(Role::Seal);

        Ok(())
    }

    /// How the work tree stands now, by all that the bundle holds.
    pub fn assess(&self) -> Result<Assessment<'a>> {
        let Writer { place, policy, recorder, .. } = self.writer;
        let (evidence, repository) = (self.writer.evidence()?, recorder.repository.as_ref());
        self.options.assess(place, policy, &self.survey, &evidence, repository)
    }

    pub fn was_cancelled(&self) -> bool {
        process::cancelled().is_some()
    }
}
