//! What a job is about: its task, its change, and where its policy and its history are.

use std::cell::OnceCell;
use std::path::PathBuf;

use super::forge::Forge;
use crate::error::{Error, Result};
use crate::format::text::few;
use crate::format::{CommitId, Digest, OWN_FOLDER, Repository, Tree, TreePath};
use crate::load::policy_file::Loaded;
use crate::load::{BundleFile, Observer, Place};
use crate::policy::{CiJob, Policy};
use crate::tree::{Scratch, Snapshot, Workspace};
use crate::write::share::Target;

/// Loads the policy that the user named, or else that of this commit.
pub type LoadPolicy<'a> = &'a dyn Fn(&Place, Option<&CommitId>) -> Result<Loaded>;

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Check,
    Gate,
    Merged,
    Release,
}

/// Whether a change passed the gate before it was on its branch.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    InTime,
    Late,
}

/// What the command line says. The forge is asked for the rest.
pub struct Given {
    pub change: Option<String>,
    pub target: Option<String>,
    pub base: Option<String>,
    pub task: Option<String>,
    /// For a release: its commit, which needs no checkout.
    pub commit: Option<String>,
    pub evidence: Option<PathBuf>,
    pub bundle: Option<PathBuf>,
    pub repository: Option<Repository>,
    pub remote: Target,
    /// A release that names no remote uses none, not even `origin`.
    pub is_local: bool,
    pub names_policy: bool,
}

pub struct Job<'a> {
    pub forge: Option<&'a dyn Forge>,
    pub task: String,
    /// The pull request's number, or another forge's id for the change; `None` for a release.
    pub change: Option<String>,
    pub is_queued: bool,
    /// The commit that is judged.
    pub commit: String,
    /// The commit that gives the policy.
    pub target: Option<CommitId>,
    pub base: Option<CommitId>,
    pub remote: Option<Target>,
    pub observer: &'static dyn Observer,
    step: Step,
    /// The branch that the change is merged into.
    pub(super) branch: String,
    /// Where receipts are kept, also for a release that has no `remote`.
    pub(super) receipts_at: Target,
    /// Set if the job owes its commit a receipt. An error says why none can be made.
    pub(super) receipt: Option<Result<Timing>>,
    pub(super) evidence: Option<PathBuf>,
    pub(super) bundle: PathBuf,
    repository: Option<Repository>,
    load_policy: LoadPolicy<'a>,
    checkout: OnceCell<Result<Option<(Tree, Snapshot)>>>,
    /// Holds the bundles of other tasks.
    pub(super) scratch: Scratch,
}

fn no_change() -> Error {
    Error::new("it is not known which change this job is for")
        .with_fix("name it with --change ID, and the branch that it goes into with --target REV")
}

/// The id becomes part of the names of a file and a ref.
fn plain(id: String) -> Result<String> {
    match !id.is_empty() && id.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) {
        true => Ok(id),
        false => Err(Error::new(format!("{id:?} is not the id of a change"))
            .with_fix("give --change the pull request's number, or a name of letters and digits")),
    }
}

/// Asks the forge for what the command line leaves open.
struct Finder<'a> {
    place: &'a Place,
    forge: Option<&'a dyn Forge>,
    origin: Target,
}

impl Finder<'_> {
    fn default_branch(&self) -> Result<String> {
        let named = self.forge.and_then(Forge::default_branch);
        named.map_or_else(|| self.place.workspace()?.default_branch_name(), Ok)
    }

    /// The tip as it is now, if `origin` has the branch.
    fn fetch(&self, branch: &str) -> Result<Option<CommitId>> {
        let name = format!("refs/heads/{branch}");
        let found = self.origin.visit(self.place, |shelf| shelf.remote.fetch(&name))?.pop();
        Ok(found.map(|(_, tip)| tip))
    }

    /// A job that is run again must not get an older policy, so the clone's refs are not asked.
    fn tip(&self, branch: &str) -> Result<CommitId> {
        self.fetch(branch)?.ok_or_else(|| {
            Error::new(format!("origin has no branch `{branch}`"))
                .with_fix("name one with --target")
        })
    }

    /// The tip at `origin`. If that lacks `base`, the branch is kept in this clone.
    fn live_tip(&self, branch: &str, base: &CommitId) -> Result<CommitId> {
        let workspace = self.place.workspace()?;
        let at_origin = match self.fetch(branch) {
            Err(_) if workspace.origin().is_none() => None,
            found => found?,
        };
        match at_origin {
            Some(tip) if workspace.is_ancestor(base, &tip)? => Ok(tip),
            behind => {
                workspace.resolve(&format!("refs/heads/{branch}")).or_else(|e| behind.ok_or(e))
            }
        }
    }

    /// Fills in the change that is proposed. Returns whether it is in a queue.
    fn proposed(&self, given: &mut Given) -> Result<bool> {
        let Some(forge) = self.forge.filter(|_| given.change.is_none() || given.target.is_none())
        else {
            return Ok(false);
        };
        let (head, default) = (self.place.workspace()?.resolve("HEAD")?, self.default_branch()?);
        let proposal = forge.proposal(&head, &default)?;
        given.change = given.change.take().or(proposal.as_ref().map(|it| it.number.to_string()));
        if given.change.is_some() && given.target.is_none() {
            let branch = proposal.as_ref().map_or(&default, |proposal| &proposal.branch);
            given.target = Some(self.tip(branch)?.to_string());
        }
        Ok(proposal.is_some_and(|proposal| proposal.is_queued))
    }

    /// Fills in the change that was merged as HEAD, and the branch's tip before that.
    fn merged(&self, given: &mut Given) -> Result<()> {
        let head = self.place.workspace()?.resolve("HEAD")?;
        let push = self.forge.and_then(Forge::push);
        if let (None, Some(forge), Some(push)) = (&given.change, self.forge, &push) {
            given.change = match forge.merged(&head, &push.branch)?[..] {
                [number] => Some(number.to_string()),
                [] => {
                    return Err(Error::new(format!("no merged change brought the commit {head}"))
                        .with_fix(
                            "it was pushed past the gate: repair it as docs/releasing.md says",
                        ));
                }
                ref several => {
                    return Err(Error::new(format!(
                        "several changes brought it: {}",
                        few(several)
                    ))
                    .with_fix("name the last with --change"));
                }
            };
        }
        let before = push.and_then(|push| push.before).filter(|id| id.contains(|c| c != '0'));
        given.target = given.target.take().or(before).or(Some("HEAD^".into()));
        Ok(())
    }
}

/// Where HEAD left `target`.
fn fork_point(workspace: &Workspace, target: &CommitId) -> Result<CommitId> {
    let Some(base) = workspace.merge_base(None, target)? else {
        return Err(Error::new(format!(
            "HEAD and the target {} share no history here",
            target.short()
        ))
        .with_fix("fetch the whole history: git fetch --unshallow"));
    };
    if base == workspace.resolve("HEAD")? {
        return Err(Error::new("the target holds HEAD already, so there is no change to judge")
            .with_fix(
                "check out the change; after its merge, name the commit before it with --target",
            ));
    }
    Ok(base)
}

/// The change must not supply our own files, or links in their place.
fn require_untracked(workspace: &Workspace, evidence: Option<&PathBuf>) -> Result<()> {
    let inside = evidence.and_then(|folder| std::path::absolute(folder).ok());
    let inside = inside.as_ref().and_then(|folder| folder.strip_prefix(workspace.root()).ok());
    for folder in [OWN_FOLDER.as_ref()].into_iter().chain(inside) {
        let folder = TreePath::normalise(&folder.to_string_lossy()).ok();
        if let Some(folder) = folder.filter(|folder| workspace.tracks(folder) != Ok(false)) {
            return Err(Error::new(format!("this commit holds {folder}, where the evidence goes"))
                .with_fix(format!("git rm -r --cached {folder}")));
        }
    }
    Ok(())
}

impl<'a> Job<'a> {
    pub fn new(
        step: Step,
        mut given: Given,
        forge: Option<&'a dyn Forge>,
        load_policy: LoadPolicy<'a>,
        observer: &'static dyn Observer,
    ) -> Result<Self> {
        let mut place = Place::named(None, None);
        place.observer = observer;
        let workspace = place.workspace()?;
        let url = workspace.origin().map(|origin| origin.to_string());
        given.remote.authorization = url.clone().zip(forge.and_then(Forge::authorization));
        let origin = Target { address: None, ..given.remote.clone() };
        let finder = Finder { place: &place, forge, origin };
        let mut is_queued = false;
        match step {
            Step::Check | Step::Gate => is_queued = finder.proposed(&mut given)?,
            Step::Merged => finder.merged(&mut given)?,
            Step::Release => {}
        }
        let change = given.change.map(plain).transpose()?;
        let mut target = given.target.map(|name| workspace.resolve(&name)).transpose()?;
        let mut base = given.base.map(|name| workspace.resolve(&name)).transpose()?;
        match (&change, &target) {
            (Some(_), Some(_)) if base.is_some() => {}
            (Some(_), Some(target)) => base = Some(fork_point(workspace, target)?),
            (None, None) if matches!(step, Step::Check | Step::Release) => {
                if !given.names_policy && forge.is_some_and(Forge::is_for_a_tag) {
                    target = Some(finder.tip(&finder.default_branch()?)?);
                }
            }
            _ => return Err(no_change()),
        }
        if workspace.is_git() {
            require_untracked(workspace, given.evidence.as_ref())?;
        }
        let commit = match given.commit {
            Some(id) if !workspace.is_git() => id,
            named => workspace.resolve(named.as_deref().unwrap_or("HEAD"))?.to_string(),
        };
        let pushed = forge.filter(|_| step == Step::Merged).and_then(Forge::push);
        let branch = pushed.map_or_else(|| finder.default_branch(), |push| Ok(push.branch))?;
        let task = match &change {
            Some(id) => format!("pr-{id}"),
            None => given.task.unwrap_or_else(|| commit.clone()),
        };
        let has_remote = given.remote.address.is_some()
            || change.is_some()
            || (url.is_some() && !given.is_local);
        let default = || BundleFile::for_task(workspace.root(), &task).path().to_owned();
        Ok(Self {
            forge,
            change,
            is_queued,
            commit,
            target,
            base,
            step,
            branch,
            receipts_at: given.remote.clone(),
            receipt: None,
            remote: has_remote.then_some(given.remote),
            observer,
            evidence: given.evidence,
            bundle: given.bundle.unwrap_or_else(default),
            repository: given.repository,
            load_policy,
            checkout: OnceCell::new(),
            scratch: Scratch::new("tasks")?,
            task,
        })
    }

    /// The bundle is always named, so that nothing but the remote and the jobs adds to it.
    pub fn place(&self) -> Place {
        let mut place = Place::named(Some(self.task.clone()), Some(self.bundle.clone()));
        place.observer = self.observer;
        place
    }

    pub fn policy(&self, place: &Place) -> Result<Loaded> {
        let mut loaded = (self.load_policy)(place, self.target.as_ref())?;

        if self.receipt == Some(Ok(Timing::Late)) {
            loaded.policy.review.approvals = loaded.policy.review.approvals.max(1);
        }
        let inside = loaded.policy.paths.org.as_ref().and_then(|paths| paths.files.first());
        if let Some(path) = inside.filter(|_| place.workspace().is_ok_and(|it| it.is_git())) {
            let cause = format!(
                "the organisation's policy reads {path} from the checkout, which the repository can edit"
            );
            return Err(
                Error::new(cause).with_fix("fetch that policy into a folder outside the checkout")
            );
        }
        let job = if self.change.is_some() { CiJob::Change } else { CiJob::Release };
        loaded.policy.use_in_ci(Some(job));
        Ok(loaded)
    }

    fn finder<'b>(&'b self, place: &'b Place) -> Finder<'b> {
        let origin = Target { address: None, ..self.receipts_at.clone() };
        Finder { place, forge: self.forge, origin }
    }

    /// Where the default branch is at this moment, for a seal to state. It shows whether the change
    /// was merged before that seal.
    pub(super) fn branch_tip(&self, place: &Place, policy: &Policy) -> Result<Option<CommitId>> {
        let Some(base) = self.base.as_ref().filter(|_| self.step != Step::Release) else {
            return Ok(None);
        };
        let workspace = place.workspace()?;
        let head = workspace.resolve("HEAD")?;
        if self.step == Step::Merged {
            return Ok(Some(head));
        }
        let named = policy.default_branch.as_ref().filter(|_| self.forge.is_none());
        let branch = named.unwrap_or(&self.branch);
        match self.finder(place).live_tip(branch, base) {
            // The entries below one in a queue may be merged at any time, and do not make it late.
            Ok(tip) if self.is_queued && !workspace.is_ancestor(&head, &tip)? => {
                Ok(Some(base.clone()))
            }
            Ok(tip) => Ok(Some(tip)),
            Err(error) => {
                self.observer.warn(&format!(
                    "the tip of `{branch}` is not known, so this seal cannot show that the change passed before its merge: {}",
                    error.message()
                ));
                Ok(None)
            }
        }
    }

    /// The commit that first added `path` to the default branch. The released commit has no say in
    /// that, or it could start a history of its own.
    pub fn first_to_add(&self, path: &str) -> Result<CommitId> {
        let place = self.place();
        let tip = self.finder(&place).tip(&self.branch)?;
        place.workspace()?.first_to_add(&tip, path)?.ok_or_else(|| {
            Error::new(format!("no commit of `{}` added {path}", self.branch)).with_fix(
                "name the workflow's file from the repository's root, or use --since COMMIT",
            )
        })
    }

    /// The repository that records name, where the clone's own address is not to say.
    pub fn repository(&self, loaded: &Loaded) -> Option<Repository> {
        let named = self.repository.as_ref().or(loaded.policy.repository.as_ref());
        named.cloned().or_else(|| self.forge?.repository())
    }

    /// Returns how many lines were new.
    pub fn pull(&self, place: &Place) -> Result<usize> {
        let Some(remote) = &self.remote else { return Ok(0) };
        remote.pull_lines(place, &self.task, true).map(Option::unwrap_or_default)
    }

    /// Gives `place` the other tasks that checked the tree of HEAD, or that of `base`.
    pub(super) fn relate(&self, place: &mut Place, base: Option<&CommitId>) -> Result<()> {
        let Some(remote) = &self.remote else { return Ok(()) };
        let Some(mut trees) = self.tree()?.map(|tree| vec![tree]) else { return Ok(()) };
        if let Some(base) = base {
            trees.push(place.workspace()?.commit_tree(base)?.0.digest);
        }
        for (task, lines) in remote.visit(place, |shelf| shelf.find(&trees, self.observer))? {
            if task != self.task {
                let bundle = BundleFile::for_task(self.scratch.path(), &task);
                lines.add_to(&bundle)?;
                place.related.push((task, bundle));
            }
        }
        Ok(())
    }

    /// HEAD's tree and its files, if there is a checkout. They are read once.
    pub(super) fn checkout(&self) -> Result<Option<&(Tree, Snapshot)>> {
        let read = self.checkout.get_or_init(|| {
            let place = self.place();
            let workspace = place.workspace()?;
            let read = || workspace.commit_tree(&workspace.resolve("HEAD")?);
            let head = workspace.is_git().then(read).transpose()?;
            Ok(head.map(|(tree, files)| (tree, Snapshot::of_commit(files))))
        });
        read.as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    /// The digest of HEAD's tree.
    pub(super) fn tree(&self) -> Result<Option<Digest>> {
        Ok(self.checkout()?.map(|(tree, _)| tree.digest))
    }
}
