//! One attempt: finding its base, planning it, and sealing it.

use std::path::PathBuf;
use std::sync::OnceLock;

use super::plan::{Filter, Plan};
use super::schedule::Schedule;
use super::tally::Tally;
use crate::error::{Error, Result};
use crate::format::predicate::Base;
use crate::format::text::few;
use crate::format::{Change, Manifest, Repository, Span, Time, Tree};
use crate::load::base::Inferred;
use crate::load::policy_file::Loaded;
use crate::load::{Place, amendment, index_warning};
use crate::policy::{CheckSpec, Policy, Role};
use crate::process;
use crate::run::header::host;
use crate::run::outputs::require_ignored;
use crate::tree::Snapshot;
use crate::verify::{
    Candidate, Compared, Context, Detail, Evidence, History, Pinned, PinnedBase, Progress, Request,
};
use crate::write::recover::recover;
use crate::write::seal::{Refusal, Sealer, infer_base, named_base};
use crate::write::unsealed::Open;
use crate::write::vouch::Vouched;
use crate::write::writer::Writer;

/// What the user asks of an attempt.
#[derive(Default)]
pub struct Options {
    /// How many checks may run at once.
    pub jobs: usize,
    /// The runs are advice, so none is kept for a seal, and none that was kept is taken.
    pub is_advisory: bool,
    /// They try a draft, so the rules on edits are beside the point.
    pub is_trial: bool,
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
    changes: Option<Vec<Change>>,
    /// Those that the rules on paths judge.
    edits: Option<Vec<Change>>,
    /// There is no commit that could be a base.
    is_first: bool,
    tree: OnceLock<Result<Tree>>,
}

impl Survey {
    fn pinned(&self, prove_fix: bool) -> Option<Pinned<'_>> {
        Some(Pinned::new(self.base.as_ref()?, self.changes.as_deref()?, prove_fix))
    }

    fn candidate(&self, prove_fix: bool) -> Candidate<'_> {
        Candidate {
            manifest: Some(&self.snapshot.manifest),
            base: self.pinned(prove_fix).map(Compared::from),
            is_first: self.is_first,
            ..Candidate::of(self.snapshot.manifest.digest())
        }
    }

    /// What a record about `tree`, or else about the candidate, names as its base.
    pub fn base_of(&self, tree: Option<&Manifest>) -> Option<Base> {
        let base = self.base.as_ref()?;
        let changes =
            tree.map(|tree| base.manifest.changes_to(tree)).or_else(|| self.changes.clone());
        Some(base.with_changes(changes.unwrap_or_default()))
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
            self.changes =
                Some(place.workspace()?.changes((commit, manifest), &self.snapshot.manifest)?);
        }
        self.edits = self.pinned(false).map(|base| Compared::from(base).edits().cloned().collect());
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
                Inferred::Found(base) => (Some(base), false),
                Inferred::NoHistory => (None, true),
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
        let mut survey =
            Survey { snapshot, base, changes: None, edits: None, is_first, tree: OnceLock::new() };
        survey.compare(place).map(|()| survey)
    }

    pub fn plan<'a>(
        &'a self,
        place: &Place,
        policy: &'a Policy,
        survey: &'a Survey,
    ) -> Result<Plan<'a>> {
        let host = host();
        let mut plan =
            self.filter.plan(policy, survey.edits.as_deref(), survey.base.as_ref(), &host)?;
        if self.is_advisory && self.filter.is_empty() {
            plan.leave_to_other_platforms(policy);
        } else {
            plan.require_work(policy, &host)?;
        }
        for check in &plan.checks {
            require_ignored(&check.name, &check.definition, place.workspace()?)?;
        }
        Ok(plan)
    }

    pub fn schedule<'a>(
        &self,
        place: &Place,
        policy: &'a Policy,
        checks: &[&'a CheckSpec],
        survey: &Survey,
        repository: Option<&Repository>,
    ) -> Result<Schedule<'a>> {
        let (candidate, tree) =
            (survey.candidate(self.prove_fix), survey.snapshot.manifest.digest());
        let mut schedule =
            Schedule::new(checks, policy, tree, survey.pinned(self.prove_fix), self.baseline);
        if self.missing {
            let evidence = stored(place, policy)?;
            let history = History::everything(&evidence, policy, repository, Time::now());
            let context = Context::new(policy, &history, Time::now(), candidate);
            let found =
                schedule.reusable(&context, &host(), place.workspace()?.root(), &self.filter);
            schedule.jobs.iter_mut().zip(found).for_each(|(job, found)| job.reuse = Some(found));
        }
        Ok(schedule)
    }

    /// The work tree's policy, if the change to it was approved under `loaded`, which is a commit's.
    pub fn amended(
        &self,
        place: &Place,
        loaded: &Loaded,
        repository: Option<&Repository>,
    ) -> Result<Option<Loaded>> {
        let policy = &loaded.policy;
        if loaded.committed.is_none() || !place.bundle()?.exists() {
            return Ok(None);
        }
        let (evidence, workspace) = (stored(place, policy)?, place.workspace()?);
        if !evidence.records().any(|it| matches!(it.role(), Some(Role::Review | Role::Relay))) {
            return Ok(None);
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
        amendment::approved(place, loaded, &request, (&manifest, None))
    }

    /// Shows `look` what an attempt would run. It needs no key, and writes nothing.
    pub fn preview<T>(
        &self,
        place: &Place,
        policy: &Policy,
        repository: Option<&Repository>,
        look: impl FnOnce(&Plan<'_>, &Schedule<'_>) -> T,
    ) -> Result<T> {
        let evidence = stored(place, policy)?;
        let origin = place.workspace()?.origin();
        let repository = repository.or(policy.repository.as_ref()).or(origin.as_ref());
        let vouched = Vouched::of(&evidence, policy, repository);
        let survey = self.survey(place, policy, &vouched, place.snapshot_to_record()?)?;
        let plan = self.plan(place, policy, &survey)?;
        Ok(look(&plan, &self.schedule(place, policy, &plan.checks, &survey, repository)?))
    }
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
}

impl<'a> Attempt<'a> {
    /// A bundle that could not be sealed, or a plan that could not run, is refused here.
    pub fn start(writer: &'a Writer, options: &'a Options) -> Result<Self> {
        if !options.is_advisory {
            recover(writer)?;
        }
        Self::start_on(writer, options, writer.place.snapshot_to_record()?)
    }

    /// The same, where the caller has just read the work tree.
    pub fn start_on(writer: &'a Writer, options: &'a Options, snapshot: Snapshot) -> Result<Self> {
        let Writer { place, policy, recorder } = writer;
        let evidence = writer.evidence()?;
        let open = Open::of(&evidence, &recorder.task, recorder.repository.as_ref())
            .map_err(|e| e.at(recorder.bundle.path().display()))?;
        let survey = options.survey(place, policy, &writer.vouched(&evidence), snapshot)?;

        let plan = options.plan(place, policy, &survey)?;
        if !plan.selection.unclassified.is_empty() {
            place.observer.warn(&format!(
                "unclassified-change: no [[changes]] class knows {}, so the verdict will be incomplete",
                few(&plan.selection.unclassified)
            ));
        }
        for check in plan.elsewhere.iter().filter(|_| !options.is_advisory) {
            let platforms = few(&check.platforms);
            place.observer.note(&format!("{} is not run here: it is for {platforms}", check.name));
        }
        if let Some(warning) = index_warning(place.workspace()?, &survey.snapshot)? {
            place.observer.warn(warning.message());
        }
        place.warn_if_converted(&survey.snapshot)?;
        writer.warn_unless_trusted(Role::Run);
        let tally = Tally::expecting(open.ids().map(|id| id.to_string()).collect());
        Ok(Self { writer, options, survey, tally })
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

    /// How `checks` stand now, by all that the bundle holds.
    pub fn progress(&self, checks: &[&CheckSpec]) -> Result<Progress> {
        let Writer { policy, recorder, .. } = self.writer;
        let now = Time::now();
        let evidence = self.writer.evidence()?;
        let history = History::everything(&evidence, policy, recorder.repository.as_ref(), now);
        let context =
            Context::new(policy, &history, now, self.survey.candidate(self.options.prove_fix));
        let base = self.survey.base.as_ref().map(|base| &base.manifest);
        let selection = policy.select(self.survey.edits.as_deref(), base, &policy.paths);
        let progress = Progress::of(checks, &host(), &context).with_paths(&selection, &context);
        Ok(match self.options.is_advisory && !self.options.is_trial {
            true => progress.with_edits(&selection, &context, policy.paths.clone()),
            false => progress,
        })
    }

    pub fn was_cancelled(&self) -> bool {
        process::cancelled().is_some()
    }
}
