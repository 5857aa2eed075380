//! Where a command works: its work tree, task and bundle. Nothing here writes.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use super::bundle::BundleFile;
use super::observer::{Observer, Silent};
use crate::error::{Error, Result};
use crate::format::text::{few, shell_word};
use crate::format::{OWN_FOLDER, Time, Tree};
use crate::policy::Policy;
use crate::tree::{Purpose, Snapshot, Workspace};
use crate::verify::{Detail, Evidence, Examiner};

pub struct Place {
    /// The task and bundle, where the user named them.
    pub named_task: Option<String>,
    pub named_bundle: Option<PathBuf>,
    pub observer: &'static dyn Observer,
    /// In CI: the folder that goes to the next job, with any run that could not be signed.
    pub handover: Option<PathBuf>,
    /// In CI: other tasks that checked this tree or its base, each with its bundle from the remote.
    pub related: Vec<(String, BundleFile)>,
    pub purpose: Purpose,
    // Verifying by digest needs no repository, and must not be slowed or stopped by one.
    workspace: OnceCell<Result<Workspace>>,
    default_task: OnceCell<String>,
}

impl Place {
    pub fn named(named_task: Option<String>, named_bundle: Option<PathBuf>) -> Self {
        let (handover, related, workspace, default_task) = Default::default();
        let (observer, purpose) = (&Silent, Purpose::Any);
        Self {
            named_task,
            named_bundle,
            observer,
            handover,
            related,
            purpose,
            workspace,
            default_task,
        }
    }

    /// Works in `folder`, not in the current one.
    pub fn within(self, folder: &Path) -> Self {
        Self { workspace: OnceCell::from(Workspace::exactly(folder)), ..self }
    }

    pub fn workspace(&self) -> Result<&Workspace> {
        self.workspace
            .get_or_init(|| Workspace::discover_for(&current_folder()?, self.purpose))
            .as_ref()
            .map_err(Error::clone)
    }

    /// Whether the work tree is surely the project, rather than some folder that holds bundles.
    pub fn has_checkout(&self) -> Result<bool> {
        Ok(self.workspace()?.is_git() || self.named_bundle.is_none())
    }

    /// The task for a bundle that has none yet.
    pub fn default_task(&self) -> Result<&str> {
        if let Some(task) = &self.named_task {
            return Ok(task);
        }
        if let Some(task) = self.default_task.get() {
            return Ok(task);
        }
        let branch = self.workspace()?.branch()?;
        Ok(self.default_task.get_or_init(|| branch.unwrap_or_else(|| "default".into())))
    }

    pub fn bundle(&self) -> Result<BundleFile> {
        if let Some(path) = &self.named_bundle {
            return Ok(BundleFile::at(path.clone()).observed_by(self.observer));
        }
        let bundle = BundleFile::for_task(self.workspace()?.root(), self.default_task()?);
        match bundle.path().ancestors().take(2).find(|path| path.is_symlink()) {
            Some(link) => Err(linked_bundle(link)),
            None => Ok(bundle.observed_by(self.observer)),
        }
    }

    /// The task that new records belong to.
    pub fn task(&self) -> Result<String> {
        let bundle = self.bundle()?;
        match (bundle.task()?, &self.named_task) {
            (Some(own), Some(named)) if own != *named => Err(Error::new(format!(
                "{} is for the task `{own}`, not `{named}`",
                bundle.path().display()
            ))
            .with_fix("leave out --task, or name another bundle")),
            (Some(own), _) => Ok(own),
            (None, _) => self.default_task().map(String::from),
        }
    }

    /// The bundle, which must exist.
    pub fn existing_bundle(&self) -> Result<BundleFile> {
        let bundle = self.bundle()?;
        if bundle.exists() || self.named_bundle.is_some() {
            return Ok(bundle);
        }
        let names = std::fs::read_dir(self.workspace()?.root().join(OWN_FOLDER))
            .into_iter()
            .flatten()
            .flatten();
        let mut others: Vec<String> =
            names.map(|entry| format!("{OWN_FOLDER}/{}", entry.file_name().display())).collect();
        others.retain(|name| name.ends_with(".intoto.jsonl"));
        others.sort();
        let fix = if others.is_empty() {
            "attestry check".into()
        } else {
            format!("run attestry check, or name one of: {}", few(others))
        };
        Err(Error::new(format!("there is no bundle at {}", bundle.path().display())).with_fix(fix))
    }

    pub fn evidence(&self, policy: &Policy, now: Time, detail: Detail) -> Result<Evidence> {
        self.examine(Examiner { policy, now, detail, own: None })
    }

    pub fn examine(&self, examiner: Examiner<'_>) -> Result<Evidence> {
        let bundle = self.existing_bundle()?;
        self.observer.working("reading the bundle", || bundle.read(examiner))
    }

    pub fn snapshot(&self) -> Result<Snapshot> {
        self.read_tree(Workspace::snapshot)
    }

    fn read_tree(
        &self,
        read: fn(&Workspace, Option<&Path>) -> Result<Snapshot>,
    ) -> Result<Snapshot> {
        let (workspace, bundle) = (self.workspace()?, self.bundle()?);
        // The bundle is left out of the tree, so a link must not choose which file that is.
        if bundle.path().is_symlink() && workspace.leads_inside(bundle.path())? {
            return Err(linked_bundle(bundle.path()));
        }
        self.observer.working("reading the tree", || read(workspace, Some(bundle.path())))
    }

    /// [`Self::snapshot`], for a command that goes on to write to the bundle.
    pub fn snapshot_to_record(&self) -> Result<Snapshot> {
        let (snapshot, bundle) = (self.read_tree(Workspace::cached_snapshot)?, self.bundle()?);
        match self.workspace()?.held(&snapshot.manifest, &[bundle.path()])?.first() {
            Some(path) => Err(Error::new(format!("the bundle {path} is tracked, so each record would change the tree that it is about"))
                .with_fix(format!("git rm --cached {}", shell_word(&path.to_string())))),
            None => Ok(snapshot),
        }
    }

    /// Says so if git's conversions keep the files on disk from ever being a commit's.
    pub fn warn_if_converted(&self, snapshot: &Snapshot) -> Result<()> {
        if let Some(cause) = self.workspace()?.converted_checkout(snapshot) {
            self.observer.warn(&format!("what is checked here is not what git commits, so the evidence will fit no commit: {cause}"));
        }
        Ok(())
    }

    /// The work tree as a record's subject.
    pub fn tree(&self) -> Result<Tree> {
        self.workspace()?.identify(&self.snapshot_to_record()?)
    }
}

fn linked_bundle(link: &Path) -> Error {
    Error::new(format!(
        "{} is a link, and could hide the file that it leads to from the tree",
        link.display()
    ))
    .with_fix("remove the link; to keep the bundle elsewhere, name its real path with --bundle")
}

pub fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().map_err(|e| Error::io("find", Path::new("the current folder"), &e))
}
