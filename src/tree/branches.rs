//! The default branch, and where a commit left it. Whoever controls the repository can move a
//! branch, so nothing that is found here may excuse anything.

use std::collections::HashMap;

use super::committed::Stored;
use super::history::Commit;
use super::objects::Store;
use super::snapshot::Snapshot;
use super::workspace::Workspace;
use crate::error::Result;
use crate::format::{CommitId, Manifest, Time};

const ORIGIN_HEAD: &str = "refs/remotes/origin/HEAD";
/// What the default branch is called where nothing says.
const USUAL: [&str; 2] = ["main", "master"];

/// The tips of the branches that may be the default one, by their refs.
pub struct Tips(HashMap<String, CommitId>);

/// The refs to try for a branch, in order. With no name, the usual ones are tried.
fn refs_for(name: Option<&str>) -> Vec<String> {
    let names = name.as_ref().map_or(&USUAL[..], std::slice::from_ref);
    let places = ["refs/remotes/origin/", "refs/heads/"].into_iter();
    let named = places.flat_map(|place| names.iter().map(move |name| format!("{place}{name}")));
    [ORIGIN_HEAD.to_owned()].into_iter().chain(named).collect()
}

impl Tips {
    /// The tip of `origin/HEAD`; or else of the branch `name` at `origin`, or else here.
    pub fn of(&self, name: Option<&str>) -> Option<&CommitId> {
        refs_for(name).iter().find_map(|name| self.0.get(name))
    }

    /// The tip of the branch `name` here.
    pub fn local(&self, name: &str) -> Option<&CommitId> {
        self.0.get(&format!("refs/heads/{name}"))
    }
}

impl Workspace {
    /// Looks up the usual default branches and the branch `name`, with one call of git.
    pub fn tips(&self, name: Option<&str>) -> Result<Tips> {
        let refs = [refs_for(None), refs_for(name)].concat();
        let mut arguments = vec!["for-each-ref", "--format=%(refname) %(objectname)"];
        arguments.extend(refs.iter().map(String::as_str));
        let listing = self.repository()?.answer(&arguments)?.unwrap_or_default();
        let tips = listing.lines().filter_map(|line| line.split_once(' '));
        Ok(Tips(tips.filter_map(|(name, id)| Some((name.into(), id.parse().ok()?))).collect()))
    }

    /// The default branch's tip: see [`Tips::of`].
    pub fn default_branch(&self, name: Option<&str>) -> Result<Option<CommitId>> {
        Ok(self.tips(name)?.of(name).cloned())
    }

    /// The default branch's name, as far as the repository shows it.
    pub fn default_branch_name(&self) -> Result<String> {
        let Ok(repository) = self.repository() else { return Ok(USUAL[0].into()) };
        let target = repository.answer(&["symbolic-ref", "--quiet", ORIGIN_HEAD])?;
        if let Some(name) = target.as_ref().and_then(|it| it.strip_prefix("refs/remotes/origin/")) {
            return Ok(name.into());
        }
        let listing = ["for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes/origin"];
        let listing = repository.answer(&listing)?.unwrap_or_default();
        let names = listing.lines().filter_map(|name| {
            name.strip_prefix("refs/heads/").or(name.strip_prefix("refs/remotes/origin/"))
        });
        let names: Vec<_> = names.collect();
        let known = USUAL.into_iter().chain(["trunk", "develop"]).find(|name| names.contains(name));
        let only = self.branch()?.filter(|own| names.iter().all(|name| name == own));
        Ok(known.map(String::from).or(only).unwrap_or_else(|| USUAL[0].into()))
    }

    /// Whether this is a repository with any commit on a branch or at HEAD.
    pub fn has_history(&self) -> Result<bool> {
        let Ok(repository) = self.repository() else { return Ok(false) };
        let any = ["for-each-ref", "--count=1", "refs/heads", "refs/remotes"];
        Ok(repository.head()?.is_some() || !repository.output(&any)?.is_empty())
    }

    /// The commit at which `commit`, or else HEAD, left `other`.
    pub fn merge_base(
        &self,
        commit: Option<&CommitId>,
        other: &CommitId,
    ) -> Result<Option<CommitId>> {
        let commit = commit.map_or("HEAD", CommitId::as_str);
        let id = self.repository()?.answer(&["merge-base", commit, other.as_str()])?;
        Ok(id.and_then(|id| id.parse().ok()))
    }

    /// Whether `later` is `earlier` or descends from it. It does not if the repository lacks either.
    pub fn is_ancestor(&self, earlier: &CommitId, later: &CommitId) -> Result<bool> {
        Ok(self.merge_base(Some(earlier), later)?.as_ref() == Some(earlier))
    }

    /// A commit's first parent; `None` for a root, and where a shallow clone ends.
    pub fn parent(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        let id = self.repository()?.answer(&[
            "rev-parse",
            "--quiet",
            "--verify",
            &format!("{commit}^"),
        ])?;
        Ok(id.and_then(|id| id.parse().ok()))
    }

    /// A commit's files. Most are usually in `snapshot` too, and are then not read again.
    pub fn files_of(&self, commit: &CommitId, snapshot: Option<&Snapshot>) -> Result<Manifest> {
        let repository = self.repository()?;
        let (stored, _) = Stored::of_commit(&mut Store::open(repository)?, commit.into())?;
        stored.manifest_beside(repository, snapshot)
    }

    pub fn is_shallow(&self) -> bool {
        self.repository().is_ok_and(|repository| repository.is_shallow())
    }

    /// When a commit says that it was made.
    pub fn commit_time(&self, commit: &CommitId) -> Result<Option<Time>> {
        let commit = Commit::read(&mut Store::open(self.repository()?)?, commit.into())?;
        Ok(commit.time.and_then(Time::from_unix))
    }
}
