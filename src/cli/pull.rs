//! `attestry pull`.

use super::place::Place;
use super::remote::RemoteArgs;
use super::status::REFUSED;
use super::terminal::{self, Terminal};
use crate::error::{Error, Result};
use crate::format::Digest;
use crate::report::inert;
use crate::store::remote::RemoteTasks;
use crate::write::share::report;

/// Add the lines of the task's bundle at a git remote to this bundle
///
/// Nothing that arrives is trusted until it is verified. Status 1 if the remote has no bundle for
/// the task.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry pull && verify-bundle --policy attestry.toml
  attestry pull upstream --task release-1.4 && attestry seal --task release-1.4
  attestry pull --commit HEAD     after a squash, find the pull request's evidence")]
pub struct Args {
    /// Status 0 even if the remote has nothing yet
    #[arg(long)]
    if_present: bool,
    /// Pull every task that sealed this commit's tree, each into its own bundle, and print their
    /// names; status 1 if there is none
    #[arg(long, value_name = "REV", conflicts_with_all = ["task", "bundle"])]
    commit: Option<String>,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let (target, place) = self.remote.open()?;
        let absence = match &self.commit {
            Some(revision) => {
                let workspace = place.workspace()?;
                let commit = workspace.resolve(revision)?;
                let tree = workspace.commit_tree(&commit)?.0.digest;
                target.visit(&place, |shelf| {
                    Ok((!pull_tasks(shelf, tree)?).then(|| {
                        let (refs, commit) = (shelf.prefix.pattern(), commit.short());
                        Error::new(format!("no task in {refs} sealed the tree of commit {commit}"))
                            .with_fix("check that commit; a merge keeps the checked tree only if the branch was up to date")
                    }))
                })?
            }
            None => {
                let (task, refs) = (place.task()?, target.prefix.pattern());
                target.pull_lines(&place, &task, false)?.is_none().then(|| {
                    Error::new(format!("the remote has no {}", target.prefix.ref_name(&task)))
                        .with_fix(format!(
                            "check --task; `git ls-remote REMOTE '{refs}'` lists what is there"
                        ))
                })
            }
        };
        match absence {
            Some(absence) if self.if_present => terminal::note(absence.message()),
            Some(absence) => {
                terminal::error(&absence);
                return Ok(REFUSED);
            }
            None => {}
        }
        Ok(0)
    }
}

/// Pulls each task that sealed `tree`, and prints its name. Returns whether there was one.
fn pull_tasks(shelf: &RemoteTasks<'_>, tree: Digest) -> Result<bool> {
    let mut tasks = shelf.find(&[tree], &Terminal)?;
    tasks.retain(|(_, lines)| lines.sealed_trees().contains(&tree));
    for (task, lines) in &tasks {
        let moved = lines.add_to(&Place::named(Some(task.clone()), None).bundle()?)?;
        report(&Terminal, &moved, "pulled", &format!("from {}", shelf.prefix.ref_name(task)));
        terminal::answer(inert::line(task))?;
    }
    Ok(!tasks.is_empty())
}
