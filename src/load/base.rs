//! Inferring a base where nobody names one (`spec/verification.md`, "An inferred base"). Every
//! command that does so asks here, so that all of them find the same.

use super::policy_file::FILE_NAME;
use crate::error::{Error, Result};
use crate::format::limits::DOCUMENT;
use crate::format::predicate::Inference;
use crate::format::text::shell_word;
use crate::format::{CommitId, Manifest, TreePath};
use crate::policy::{CheckSpec, CiJob, Policy, PolicyPaths};
use crate::tree::{Snapshot, Workspace};
use crate::verify::PinnedBase;

/// What came of looking for a base.
pub enum Inferred {
    /// The policy has no `default_branch`.
    NotAsked,
    /// There is no repository, or it has no commit.
    NoHistory,
    /// The repository does not show it, for this reason.
    Unknown(Error),
    Found(PinnedBase),
}

/// The tree that a base is wanted for.
#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub manifest: &'a Manifest,
    /// The work tree, if it has been read. It only saves work.
    pub snapshot: Option<&'a Snapshot>,
    /// `None` for the work tree or the index, which start from HEAD.
    pub commit: Option<&'a CommitId>,
    /// The base that was inferred when this very tree was last checked.
    pub earlier: Option<&'a CommitId>,
}

/// The default branch's name, if a policy gives one, and its tip. A policy in the work tree is the
/// change's to edit, so the one that is committed on the usual default branch is asked first.
fn branch(
    workspace: &Workspace,
    policy: &Policy,
    paths: &PolicyPaths,
) -> Result<(Option<String>, Option<CommitId>)> {
    let own = &policy.default_branch;
    let tips = workspace.tips(own.as_deref())?;
    let committed = || {
        let file = paths.file.as_ref().filter(|_| !paths.is_committed)?;
        Policy::default_branch_in(&workspace.read_committed(tips.of(None)?, file, DOCUMENT).ok()??)
    };
    let name = committed().or_else(|| own.clone());
    let tip = match name == *own {
        true => tips.of(name.as_deref()).cloned(),
        false => workspace.default_branch(name.as_deref())?,
    };
    Ok((name, tip))
}

/// The tip of the default branch, by the policy's name for it or else by the usual ones.
pub fn tip(
    workspace: &Workspace,
    policy: &Policy,
    paths: &PolicyPaths,
) -> Result<Option<CommitId>> {
    Ok(branch(workspace, policy, paths)?.1)
}

/// What to tell the user if HEAD has commits of the local default branch that origin's lacks. The
/// inferred base is origin's, as it will be in CI.
pub fn unpushed(workspace: &Workspace, policy: &Policy) -> Result<Option<String>> {
    let Some(name) = policy.default_branch.as_deref().or(org_branch(policy)) else {
        return Ok(None);
    };
    let tips = workspace.tips(Some(name))?;
    let both = tips.local(name).zip(tips.of(Some(name)));
    let Some((local, pushed)) = both.filter(|(local, pushed)| local != pushed) else {
        return Ok(None);
    };
    let Some(fork) = workspace.merge_base(None, local)? else { return Ok(None) };
    Ok((!workspace.is_ancestor(&fork, pushed)?).then(|| {
        format!("`{name}` has commits that origin's lacks; they count as part of this change until they are pushed")
    }))
}

fn org_branch(policy: &Policy) -> Option<&str> {
    policy.org.as_ref()?.default_branch.as_deref()
}

/// Whether the base that [`infer`] finds serves `policy`, and the organisation's. Each must ask for
/// one, and a repository must not lead the organisation's policy away from its own branch.
pub fn serves(workspace: &Workspace, policy: &Policy, paths: &PolicyPaths) -> Result<[bool; 2]> {
    if policy.org.is_none() || !workspace.is_git() {
        return Ok([
            policy.org.is_none() || policy.default_branch.is_some(),
            org_branch(policy).is_some(),
        ]);
    }
    let (ours, tip) = branch(workspace, policy, paths)?;
    let is_theirs = match (&ours, org_branch(policy)) {
        (Some(ours), Some(theirs)) if ours != theirs => {
            workspace.default_branch(Some(theirs))?.is_none_or(|theirs| Some(theirs) == tip)
        }
        (_, theirs) => theirs.is_some(),
    };
    Ok([ours.is_some(), is_theirs])
}

pub fn infer(
    workspace: &Workspace,
    policy: &Policy,
    paths: &PolicyPaths,
    judged: Judged<'_>,
) -> Result<Inferred> {
    let is_in_work_tree = paths.file.is_some() && !paths.is_committed && workspace.is_git();
    if policy.both().all(|it| it.default_branch.is_none()) && !is_in_work_tree {
        return Ok(Inferred::NotAsked);
    }
    if !workspace.is_git() {
        return Ok(Inferred::NoHistory);
    }
    let (name, tip) = match (branch(workspace, policy, paths)?, org_branch(policy)) {
        ((Some(name), tip), _) => (name, tip),
        (_, Some(name)) => (name.into(), workspace.default_branch(Some(name))?),
        _ => return Ok(Inferred::NotAsked),
    };
    if policy.ci == Some(CiJob::Release) {
        // A release is no change. As an inferred base, its own commit narrows no check.
        let commit = judged.commit.cloned().map_or_else(|| workspace.resolve("HEAD"), Ok)?;
        let (manifest, inferred) = (workspace.files_of(&commit, None)?, Some(Inference::default()));
        return Ok(Inferred::Found(PinnedBase { commit, manifest, inferred }));
    }
    let fork = tip.as_ref().map(|tip| workspace.merge_base(judged.commit, tip)).transpose()?;
    let (Some(tip), Some(mut commit)) = (&tip, fork.flatten()) else {
        return Ok(match workspace.has_history()? {
            true => Inferred::Unknown(unknown(workspace, &name, tip.is_some())),
            false => Inferred::NoHistory,
        });
    };
    let mut manifest = workspace.files_of(&commit, judged.snapshot)?;
    let is_on_branch = manifest.digest() == judged.manifest.digest();
    if is_on_branch {
        // Several commits that were checked together, and then pushed, are still one change.
        let is_before = |earlier: &&CommitId| {
            **earlier != commit && workspace.is_ancestor(earlier, &commit) == Ok(true)
        };
        let earlier = judged.earlier.filter(is_before).cloned();
        if let Some(before) =
            earlier.map_or_else(|| workspace.parent(&commit), |it| Ok(Some(it)))?
        {
            (manifest, commit) = (workspace.files_of(&before, judged.snapshot)?, before);
        }
    }
    let file = paths.file.clone().map_or_else(|| TreePath::new(FILE_NAME), Ok)?;
    let mut own_policy = changed_policy(policy, (paths, &file), &manifest, judged.manifest);
    // A tree that the default branch has had holds that branch's own policy, whatever came later.
    if !own_policy.is_empty() && !is_on_branch {
        let read =
            (*tip != commit).then(|| workspace.files_of(tip, judged.snapshot)).transpose()?;
        let at_tip = read.as_ref().unwrap_or(&manifest);
        // A link to another file may have been put in the place of the branch's policy.
        if paths.files.first().into_iter().chain([&file]).any(|path| at_tip.get(path).is_some()) {
            own_policy.retain(|path| at_tip.get(path) == judged.manifest.get(path));
        }
    }
    Ok(Inferred::Found(PinnedBase { commit, manifest, inferred: Some(Inference { own_policy }) }))
}

/// The base of advice under a policy with no `default_branch`: where HEAD left the usual default
/// branch. It is pinned, as a gate would pin it.
pub fn usual(workspace: &Workspace, snapshot: Option<&Snapshot>) -> Result<Option<PinnedBase>> {
    let tip = if workspace.is_git() { workspace.default_branch(None)? } else { None };
    let Some(commit) = tip.map_or(Ok(None), |tip| workspace.merge_base(None, &tip))? else {
        return Ok(None);
    };
    let manifest = workspace.files_of(&commit, snapshot)?;
    Ok(Some(PinnedBase { commit, manifest, inferred: None }))
}

/// [`usual`], for a verdict. Nobody named that base, so there it counts as inferred.
pub fn usual_for_verdict(
    workspace: &Workspace,
    policy: &Policy,
    paths: &PolicyPaths,
    judged: Judged<'_>,
) -> Result<Option<PinnedBase>> {
    Ok(usual(workspace, judged.snapshot)?.map(|base| {
        let first = paths.file.as_ref().filter(|file| base.manifest.get(file).is_none());
        let own = |file| changed_policy(policy, (paths, file), &base.manifest, judged.manifest);
        let own_policy = first.map(own).unwrap_or_default();
        PinnedBase { inferred: Some(Inference { own_policy }), ..base }
    }))
}

fn unknown(workspace: &Workspace, branch: &str, is_there: bool) -> Error {
    let cause = match is_there {
        true => format!(
            "no base can be inferred, since this commit and the branch `{branch}` share no history here"
        ),
        false => {
            format!("no base can be inferred, since the default branch `{branch}` is not here")
        }
    };
    let depth = if workspace.is_shallow() { " --unshallow" } else { "" };
    let refspec = shell_word(&format!("{branch}:refs/remotes/origin/{branch}"));
    Error::new(cause).with_fix(match workspace.origin() {
        Some(_) => format!("git fetch{depth} origin {refspec}; or name the base with --base"),
        None => "correct `default_branch` in the policy, or name the base with --base".into(),
    })
}

/// The files of the policy at `file` that differ between two trees.
fn changed_policy(
    policy: &Policy,
    (paths, file): (&PolicyPaths, &TreePath),
    base: &Manifest,
    judged: &Manifest,
) -> Vec<TreePath> {
    // A script that comes with the first policy is as much a part of it as the command is.
    let is_first = base.get(file).is_none() && judged.get(file).is_some();
    let scripts: Vec<_> =
        policy.checks.iter().filter(|_| is_first).flat_map(CheckSpec::scripts).collect();
    let is_new_script = |path: &TreePath| scripts.contains(path) && base.get(path).is_none();
    let changed = base.changes_to(judged).into_iter().map(|change| change.path);
    changed.filter(|path| path == file || paths.is_loaded(path) || is_new_script(path)).collect()
}
