//! Turns the caller's subjects, base and pins into a request to the verifier.

use std::path::{Path, PathBuf};

use super::amendment;
use super::base::{self, Inferred, Judged};
use super::place::Place;
use super::policy_file::Loaded;
use crate::error::{Error, Result};
use crate::files;
use crate::format::predicate::Seal;
use crate::format::{CommitId, Digest, Manifest, RecordId, Repository, Time, Tree, TreePath};
use crate::policy::{Globs, Policy};
use crate::tree::{Blobs, Snapshot, Workspace};
use crate::verify::{
    self, ArtifactName, Code, Detail, Evidence, History, Named, Outcome, PinnedBase, Record,
    Request, Since, Verdict, Warning, WarningKind,
};

/// A file, or only its digest.
#[derive(Clone, Debug)]
pub enum Artifact {
    File(PathBuf),
    Digest(Digest),
    Named(String, Digest),
}

impl Artifact {
    pub fn parse(text: &str) -> Result<Self> {
        match text.rsplit_once('@') {
            _ if text.starts_with("sha256:") => text.parse().map(Self::Digest),
            Some((name, digest)) if digest.starts_with("sha256:") => {
                Ok(Self::Named(name.into(), digest.parse()?))
            }
            _ => Ok(Self::File(text.into())),
        }
    }

    /// Its name, and its digest.
    pub fn identify(&self) -> Result<(String, Digest)> {
        match self {
            Self::File(path) => Ok((path.display().to_string(), files::digest(path)?)),
            Self::Digest(digest) => Ok((digest.to_string(), *digest)),
            Self::Named(name, digest) => Ok((name.clone(), *digest)),
        }
    }

    fn request(&self) -> Result<verify::Artifact> {
        let (label, digest) = self.identify()?;
        let name = match self {
            Self::Named(name, _) => ArtifactName::Given(name.clone()),
            _ => ArtifactName::Any,
        };
        Ok(verify::Artifact { label, digest, name })
    }
}

/// Every file in `folder` and below it.
fn release(folder: &Path) -> Result<Vec<verify::Artifact>> {
    let mut found = Vec::new();
    for path in files::below(folder)? {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = ArtifactName::InRelease(name.into());
        found.push(verify::Artifact { name, ..Artifact::File(path).request()? });
    }
    if found.is_empty() {
        return Err(Error::new(format!("{} holds no file", folder.display()))
            .with_fix("put the release's files there first"));
    }
    found.sort_by(|a, b| a.label.cmp(&b.label));
    Ok(found)
}

/// What to verify, and what to pin. With no subject it is the work tree.
#[derive(Clone, Debug, Default)]
pub struct Question {
    pub work_tree: bool,
    pub staged: bool,
    pub commit: Option<String>,
    pub digest: Option<Digest>,
    pub artifacts: Vec<Artifact>,
    /// A folder that holds a whole release.
    pub release: Option<PathBuf>,
    pub only: Vec<String>,
    pub prove_fix: bool,
    pub base: Option<CommitId>,
    /// Every commit after this one must have a receipt.
    pub since: Option<CommitId>,
    pub repository: Option<Repository>,
    pub head: Option<RecordId>,
    pub extends: Option<RecordId>,
    pub now: Option<Time>,
    /// Judge as of the newest seal.
    pub as_of_seal: bool,
    pub detail: Detail,
    /// Work out which commit the work tree is, for a summary to name.
    pub names_commit: bool,
    /// Judge a bundle that does not exist yet as an empty one, which says what is missing.
    pub no_bundle_is_empty: bool,
    /// Find a base as `check --advisory` does, also under a policy with no `default_branch`.
    pub is_advice: bool,
    /// The current folder has nothing to do with the question.
    pub is_anywhere: bool,
}

fn repository<'a>(place: &'a Place, option: &str) -> Result<&'a Workspace> {
    Some(place.workspace()?).filter(|workspace| workspace.is_git()).ok_or_else(|| {
        Error::new(format!("{option} needs the repository, and this folder is not in one"))
            .with_fix("run it in a clone, or name one with --tree")
    })
}

impl Question {
    pub fn ask(&self, place: &Place, loaded: &Loaded) -> Result<(Verdict, Evidence)> {
        let (policy, real_time) = (&loaded.policy, self.now.unwrap_or_else(Time::now));
        let checkout = || (!self.is_anywhere).then(|| place.workspace().ok()).flatten();
        let repository_pin = self.repository.as_ref().or(policy.repository.as_ref());
        // Asking git takes as long as all the rest of verifying one attempt.
        let origin = |evidence: &Evidence| {
            let matters = self.since.is_some() || !evidence.records().all(Record::is_unnamed);
            (self.repository.is_none() && matters).then(|| origin(checkout, loaded)).flatten()
        };
        let mut now = real_time;
        if self.as_of_seal {
            let evidence = place.evidence(policy, now, Detail::default())?;
            let origin = origin(&evidence);
            let history =
                History::sealed(&evidence, policy, repository_pin.or(origin.as_ref()), now);
            now = history.head().map_or(now, |head| head.seal.meta.time.min(now));
        }
        let read = |policy: &Policy| {
            let unstarted = self.no_bundle_is_empty && !place.bundle()?.exists();
            let mut evidence = if unstarted {
                Evidence::default()
            } else {
                place.evidence(policy, now, self.detail)?
            };
            if self.as_of_seal {
                // What no seal lists may have been signed today, by a key that is retired by now.
                evidence.settle(policy, real_time);
            }
            Ok::<_, Error>(evidence)
        };
        let mut evidence = read(policy)?;
        let recall = |tree: &Tree, seal: &Seal| place.workspace().ok()?.recall(tree, seal);
        let mut request = Request {
            artifacts: self.artifacts.iter().map(Artifact::request).collect::<Result<_>>()?,
            only: (!self.only.is_empty())
                .then(|| Globs::new(&self.only))
                .transpose()
                .map_err(|e| e.at("--only"))?,
            prove_fix: self.prove_fix,
            task: place.named_task.clone(),
            repository: self.repository.clone(),
            origin: origin(&evidence),
            head: self.head,
            extends: self.extends,
            recall: Some(&recall),
            ..Request::new(now)
        };
        if let Some(folder) = &self.release {
            request.artifacts.extend(release(folder)?);
        }
        if let Some(commit) = &self.base {
            let workspace = repository(place, "--base")?;
            request.base = Some(PinnedBase {
                commit: commit.clone(),
                manifest: workspace.commit_tree(commit)?.1,
                inferred: None,
            });
            request.policy_paths = loaded.paths(workspace);
        }
        let mut warnings = Vec::new();
        let trees = self.read_subjects(place, loaded, &mut request, &mut warnings)?;
        let mut unknown = None;
        if self.base.is_none()
            && let Some(tree) = trees.first()
        {
            unknown = infer_base(place, loaded, &evidence, tree, self.is_advice, &mut request)?;
        } else if policy.both().any(|it| it.default_branch.is_some())
            && let Some(workspace) = checkout()
        {
            request.policy_paths = loaded.paths(workspace);
        }
        if let Some(base) = &request.base {
            for tree in &trees {
                let base = (&base.commit, &base.manifest);
                request.stored_anew.extend(place.workspace()?.stored_anew(
                    base,
                    &tree.manifest,
                    tree.blobs(),
                )?);
            }
        }
        let mut no_line = None;
        if let Some(since) = &self.since {
            let history = History::sealed(&evidence, policy, request.repository(policy), now);
            let read = trees.iter().find_map(|tree| tree.identity.as_ref());
            let to =
                read.or(history.head().map(|head| head.tree)).and_then(|it| it.commit.as_ref());
            let log = checkout().filter(|workspace| workspace.is_git()).zip(to);
            let log = log.map(|(workspace, to)| workspace.first_parents(since, to)).transpose();
            let log = log.map_err(|error| no_line = Some(error)).unwrap_or_default();
            let line = log.map(|log| log.into_iter().map(|logged| logged.id).collect());
            request.since = Some(Since { commit: since.clone(), line });
        }
        let amended = trees.first().map(|tree| {
            amendment::approved(place, loaded, &request, (&tree.manifest, tree.commit.as_ref()))
        });
        let amended = amended.transpose()?.flatten();
        request.subjects.extend(trees.into_iter().map(
            |Read { label, manifest, identity, .. }| Named::Manifest {
                label,
                manifest,
                commit: identity,
            },
        ));
        let mut verdict = verify::decide(&evidence, policy, &request)?;
        if let Some(Loaded { policy: new, .. }) = &amended {
            (request.is_amendment, request.policy_paths) = (true, new.paths.clone());
            let under_new = read(new)?;
            let amended = verify::decide(&under_new, new, &request)?;
            // Proof under the policy that the caller named stands, unless the new one finds a fault.
            if !verdict.is_verified() || amended.outcome() != Outcome::Incomplete {
                (verdict, evidence) = (amended, under_new);
                warnings.push(WarningKind::AmendedPolicy.into());
            }
        }
        for problem in &mut verdict.problems {
            let cause = match problem.code {
                Code::BaseNotPinned => &unknown,
                Code::UnverifiedCommit => &no_line,
                _ => continue,
            };
            if let Some(error) = cause {
                problem.message = format!("{}; {}", problem.message, error.message());
                problem.fix = error.fix().unwrap_or(&problem.fix).into();
            }
        }
        let suspects = verdict
            .problems
            .iter()
            .filter(|problem| matches!(problem.code, Code::SubjectMismatch | Code::OutOfScope));
        let paths: Vec<TreePath> = suspects.flat_map(|problem| &problem.paths).cloned().collect();
        if !paths.is_empty() {
            let hint =
                place.workspace().ok().and_then(|workspace| workspace.conversion_hint(&paths));
            warnings.extend(hint.map(|hint| WarningKind::Conversion { hint }.into()));
        }
        if self.as_of_seal {
            warnings.push(WarningKind::AsOfSeal(now).into());
        }
        verdict.warnings.extend(warnings);
        Ok((verdict, evidence))
    }

    /// Returns the subjects that are read here, and puts the others in `request`.
    fn read_subjects(
        &self,
        place: &Place,
        loaded: &Loaded,
        request: &mut Request<'_>,
        warnings: &mut Vec<Warning>,
    ) -> Result<Vec<Read>> {
        let mut trees = Vec::new();
        request.subjects.extend(self.digest.map(Named::Digest));
        if self.staged {
            let manifest = repository(place, "--staged")?.staged(Some(place.bundle()?.path()))?;
            trees.push(Read { is_staged: true, ..Read::new("the index".into(), manifest, None) });
        }
        match &self.commit {
            Some(revision) if place.workspace()?.is_git() => {
                let commit = place.workspace()?.resolve(revision)?;
                let (tree, manifest) = place.workspace()?.commit_tree(&commit)?;
                let read = Read::new(format!("commit {}", commit.short()), manifest, Some(tree));
                trees.push(Read { commit: Some(commit), ..read });
            }
            Some(id) => {
                let fix = "outside a repository, --commit takes the full id";
                let id = id.to_ascii_lowercase().parse().map_err(|e: Error| e.with_fix(fix))?;
                request.subjects.push(Named::Commit(id));
            }
            None => {}
        }
        if self.work_tree
            || (trees.is_empty() && request.subjects.is_empty() && request.artifacts.is_empty())
        {
            let (workspace, snapshot) = (place.workspace()?, place.snapshot()?);
            if let Some(is_allowed) = loaded.policy.ignored_filter() {
                request.ignored = workspace.expand_ignored(&snapshot.ignored, &is_allowed)?;
            }
            warnings.extend(index_warning(workspace, &snapshot)?);
            let wants_commit = self.names_commit
                || self.since.is_some()
                || loaded.policy.both().any(|it| !it.attestations.is_empty());
            let tree = wants_commit.then(|| workspace.identify(&snapshot)).transpose()?;
            let tree = tree.filter(|tree| tree.commit.is_some());
            let read = Read::new("the work tree".into(), snapshot.manifest.clone(), tree);
            trees.push(Read { snapshot: Some(snapshot), ..read });
        }
        Ok(trees)
    }
}

/// The evidence is about the disk, and `git commit` takes the index.
pub fn index_warning(workspace: &Workspace, snapshot: &Snapshot) -> Result<Option<Warning>> {
    let paths = workspace.index_disagreements(snapshot)?;
    Ok((!paths.is_empty()).then(|| WarningKind::IndexDiffers(&paths).into()))
}

/// The checkout's `origin`, if the evidence must agree with it. A copy of a repository brings along
/// the policy that `init` wrote, so the `repository` there does not say which copy this is.
fn origin<'a>(checkout: impl Fn() -> Option<&'a Workspace>, loaded: &Loaded) -> Option<Repository> {
    if loaded.policy.repository.is_none() {
        return checkout()?.origin();
    }
    let workspace = loaded.policy.default_branch.as_ref().and_then(|_| checkout())?;
    let is_remote = |origin: &Repository| {
        !origin.as_str().starts_with(['/', '.']) && !origin.as_str().starts_with("file://")
    };
    workspace.origin().filter(|origin| is_remote(origin) && loaded.paths(workspace).file.is_some())
}

/// A subject whose files were read here.
struct Read {
    /// How a message refers to it.
    label: String,
    manifest: Manifest,
    /// The commit that it is known to equal.
    identity: Option<Tree>,
    /// The commit that it was read from.
    commit: Option<CommitId>,
    snapshot: Option<Snapshot>,
    is_staged: bool,
}

impl Read {
    fn new(label: String, manifest: Manifest, identity: Option<Tree>) -> Self {
        Self { label, manifest, identity, commit: None, snapshot: None, is_staged: false }
    }

    fn blobs(&self) -> Blobs<'_> {
        let uncommitted = if self.is_staged { Blobs::Index } else { Blobs::Head };
        self.commit.as_ref().map_or(uncommitted, Blobs::Commit)
    }
}

/// Gives `request` the base of `tree`, if the policy asks for one. Returns why none was found.
fn infer_base(
    place: &Place,
    loaded: &Loaded,
    evidence: &Evidence,
    tree: &Read,
    is_advice: bool,
    request: &mut Request<'_>,
) -> Result<Option<Error>> {
    let (workspace, policy) = (place.workspace()?, &loaded.policy);
    let earlier = policy.both().find_map(|it| it.default_branch.as_ref()).and_then(|_| {
        let head =
            History::sealed(evidence, policy, request.repository(policy), request.now).head()?;
        let base = head.seal.base.as_ref().filter(|base| base.inferred.is_some())?;
        (head.tree.digest == tree.manifest.digest()).then(|| base.commit.clone())
    });
    let judged = Judged {
        manifest: &tree.manifest,
        snapshot: tree.snapshot.as_ref(),
        commit: tree.commit.as_ref(),
        earlier: earlier.as_ref(),
    };
    let paths = loaded.paths(workspace);
    if !is_advice {
        request.infers = base::serves(workspace, policy, &paths)?;
    }
    match base::infer(workspace, policy, &paths, judged)? {
        Inferred::NotAsked if is_advice => {
            request.base = base::usual_for_verdict(workspace, policy, &paths, judged)?;
            request.has_history = request.base.is_some();
        }
        Inferred::NotAsked => return Ok(None),
        Inferred::NoHistory => {}
        Inferred::Unknown(error) => {
            request.has_history = true;
            return Ok(Some(error));
        }
        Inferred::Found(base) => (request.base, request.has_history) = (Some(base), true),
    }
    request.policy_paths = paths;
    Ok(None)
}
