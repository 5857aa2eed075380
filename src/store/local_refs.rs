//! A second copy of each default bundle, in the repository's own refs, where `git clean` does not
//! reach. It has the form of a remote's. As with a remote, both sides only ever gain lines.
//!
//! Beside the refs, a folder in git's own holds how much of each bundle its ref has, and which tasks
//! have checked which trees. Both can be worked out again.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::append::{Locked, Mark};
use super::remote::{Lines, RefPrefix};
use crate::error::{Error, Result};
use crate::format::{Digest, OWN_FOLDER, json};
use crate::load::{BundleFile, Observer, Place, file_stem};
use crate::tree::Workspace;

/// Each line is a tree's digest and then a task, in JSON.
const TREES: &str = "trees";

/// Runs of `attestry run` that passed can wait for their seal, up to this many bytes of them.
const WAITING_BYTES: u64 = 64 << 10;

pub struct LocalRefs<'a> {
    workspace: &'a Workspace,
    observer: &'static dyn Observer,
    folder: PathBuf,
}

/// How urgent it is that a bundle's new lines reach its ref.
#[derive(Clone, Copy, PartialEq)]
pub enum Save {
    Later,
    UnlessShort,
    Now,
}

impl<'a> LocalRefs<'a> {
    /// `None` outside git, and for a bundle that the caller named, which is the caller's to keep.
    pub fn of(place: &'a Place) -> Option<Self> {
        let workspace = place.workspace().ok().filter(|_| place.named_bundle.is_none())?;
        Some(Self {
            workspace,
            observer: place.observer,
            folder: workspace.common_dir()?.join("attestry"),
        })
    }

    /// For a command that only reads: brings the default bundle back if its file is gone.
    pub fn restore_lost(place: &'a Place) -> Result<()> {
        let is_lost = place.named_bundle.is_none() && place.bundle().is_ok_and(|it| !it.exists());
        match is_lost.then(|| Self::of(place)).flatten() {
            Some(refs) if refs.folder.exists() => refs.unite(place.default_task()?, Save::Later)?,
            _ => Ok(()),
        }
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn bundle(&self, task: &str) -> BundleFile {
        BundleFile::for_task(self.workspace.root(), task).observed_by(self.observer)
    }

    /// Gives the task's bundle what only its ref has. The inner error says why git's folder cannot
    /// be written to, which stops nothing.
    pub fn restore(&self, task: &str) -> Result<Result<()>> {
        if !self.folder.exists() {
            if let Err(cause) = fs::create_dir_all(&self.folder) {
                return Ok(Err(Error::io("create", &self.folder, &cause)));
            }
            // The bundles that are here already may hold failures too. One that is unusable has none.
            let files =
                self.workspace.root().join(OWN_FOLDER).read_dir().into_iter().flatten().flatten();
            let files =
                files.map(|entry| entry.path()).filter(|p| p.extension() == Some("jsonl".as_ref()));
            for task in files.filter_map(|file| BundleFile::at(file).task().ok()?) {
                let _ = self.unite(&task, Save::Now);
            }
        }
        self.unite(task, Save::Later)
    }

    /// Gives the task's ref what only its bundle has.
    pub fn save(&self, task: &str, when: Save) -> Result<()> {
        self.unite(task, when)?
    }

    fn unite(&self, task: &str, when: Save) -> Result<Result<()>> {
        let (bundle, name) = (self.bundle(task), RefPrefix::default().ref_name(task));
        let path = self.folder.join(format!("{}.mark", file_stem(task)));
        let state = File::options().read(true).append(true).create(true).open(&path);
        let mut state = match state.and_then(|file| file.lock().map(|()| file)) {
            Ok(state) => state,
            Err(cause) => return Ok(Err(Error::io("write", &path, &cause))),
        };
        let mut saved = Vec::new();
        let saved =
            state.read_to_end(&mut saved).ok().and_then(|_| json::parse::<Mark>(&saved).ok());
        let mut note = |mark: Mark| {
            let written = serde_json::to_vec(&mark).map_err(io::Error::from);
            written
                .and_then(|text| state.set_len(0).and_then(|()| state.write_all(&text)))
                .map_err(|e| Error::io("write", &path, &e))
        };

        // Usually the bundle has only grown since, and git is not asked what the ref holds.
        if let Some(saved) = saved.filter(|saved| saved.length() == 0 || bundle.exists()) {
            if !bundle.exists() {
                return Ok(Ok(()));
            }
            let locked = Locked::acquire(&bundle)?;
            if locked.check_mark(&saved).is_ok() {
                let length = locked.file().metadata().map_or(u64::MAX, |file| file.len());
                let may_wait = match when {
                    Save::Later => u64::MAX,
                    Save::UnlessShort => WAITING_BYTES,
                    Save::Now => 0,
                };
                if length.saturating_sub(saved.length()) <= may_wait {
                    return Ok(Ok(()));
                }
                let (mark, mut rest) = (locked.mark()?, locked.file());
                rest.seek(SeekFrom::Start(saved.length()))
                    .map_err(|e| Error::io("read", bundle.path(), &e))?;
                let lines = Lines::read(rest, task)?.without_malformed();
                if self.append(&name, task, saved.length() > 0, &lines).is_ok() {
                    return Ok(note(mark));
                }
            }
        }

        let in_ref = |error: Error| {
            error
                .at(&name)
                .with_fix(format!("it may hold a failure: read it, then: git update-ref -d {name}"))
        };
        let stored = self.workspace.read_ref(&name).map_err(in_ref)?;
        let theirs = Lines::read(stored.as_deref().unwrap_or_default(), task).map_err(in_ref)?;
        if stored.is_some() {
            theirs.add_to(&bundle)?;
        }
        if !bundle.exists() {
            return Ok(note(Mark::empty()));
        }
        let locked = Locked::acquire(&bundle)?;
        let mut save = || {
            let ours = Lines::read(locked.rewound()?, task)?.without_malformed();
            self.note_trees(task, &theirs)?;
            self.append(&name, task, stored.is_some(), &ours.without(&theirs))?;
            note(locked.mark()?)
        };
        Ok(save())
    }

    fn append(&self, name: &str, task: &str, has_ref: bool, lines: &Lines) -> Result<()> {
        self.note_trees(task, lines)?;
        match lines.to_bytes() {
            bytes if bytes.is_empty() => Ok(()),
            bytes => self.workspace.append_to_ref(name, has_ref, &bytes),
        }
    }

    fn note_trees(&self, task: &str, lines: &Lines) -> Result<()> {
        let (path, task) = (self.folder.join(TREES), serde_json::Value::from(task));
        let text: String =
            lines.checked_trees().iter().map(|tree| format!("{tree} {task}\n")).collect();
        let file = File::options().append(true).create(true).open(&path);
        file.and_then(|mut file| file.write_all(text.as_bytes()))
            .map_err(|e| Error::io("write", &path, &e))
    }

    /// The tasks that have run a check on `tree`, as their candidate.
    pub fn tasks_of(&self, tree: Digest) -> BTreeSet<String> {
        let (text, start) =
            (fs::read(self.folder.join(TREES)).unwrap_or_default(), format!("{tree} "));
        let lines =
            text.split(|byte| *byte == b'\n').filter_map(|l| l.strip_prefix(start.as_bytes()));
        lines.filter_map(|task| json::parse(task).ok()).collect()
    }
}
