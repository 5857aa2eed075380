//! Gathers the changed files, has them read, and signs the reading (`spec/format.md`, "Reading").

use std::collections::{BTreeMap, HashSet};
use std::io::Read;
use std::path::Path;

use super::recorder::sign;
use super::writer::Writer;
use crate::error::{Error, Result};
use crate::files;
use crate::format::limits::REPORT;
use crate::format::predicate::{Found, Language, Meta, Reading};
use crate::format::text::{decode_lossy, encoding};
use crate::format::{
    Body, Change, ChangeKind, Digest, Envelope, Mode, Repository, Statement, Tree, TreePath,
};
use crate::reading::{self, File};
use crate::run::redactors;
use crate::tree::{Destination, Scratch, Snapshot};
use crate::verify::{Evidence, PinnedBase, Record};

/// As in git, a zero byte among so many first ones makes a file binary.
const SNIFFED: u64 = 8_000;

/// The ends of the names of the files in which a Python project says how its tests are run.
const RUNNER_SETTINGS: &str = ".toml .ini .cfg .sh Makefile noxfile.py setup.py";

/// The work tree, and how it stands to its base.
#[derive(Clone, Copy)]
pub struct Changed<'a> {
    pub tree: &'a Tree,
    pub snapshot: &'a Snapshot,
    pub base: &'a PinnedBase,
    pub changes: &'a [Change],
}

/// The texts of files on the base and in the work tree.
type Texts<'a> = BTreeMap<&'a TreePath, [Option<String>; 2]>;

fn is_regular(mode: Mode) -> bool {
    matches!(mode, Mode::File | Mode::Executable)
}

/// The text of the file at `path` below `root`; `None` if it is binary, and no source file.
fn text(root: &Path, path: &TreePath, digest: Digest) -> Result<Option<String>> {
    let (place, mut start) = (root.join(path.as_path()), Vec::new());
    let mut file = files::open(&place)?;
    (&mut file).take(SNIFFED).read_to_end(&mut start).map_err(|e| Error::io("read", &place, &e))?;
    let is_utf16 = encoding(&start).is_ok_and(|it| it != encoding_rs::UTF_8);
    if start.contains(&0) && !is_utf16 && Language::of(path).is_none() {
        return Ok(None);
    }
    let bytes = files::read_from(start.chain(file), &place, REPORT)?;
    if Digest::of(&bytes) != digest {
        return Err(Error::new(format!("{path} changed while it was read")));
    }
    Ok(Some(decode_lossy(&bytes)))
}

impl<'a> Changed<'a> {
    /// A signed reading, unless the change needs none or this key has made it already. If the files
    /// cannot be read there is a warning and no record, so that the runs are still sealed.
    pub fn signed_reading(
        self,
        writer: &Writer,
        evidence: &Evidence,
        repository: Option<&Repository>,
    ) -> Result<Option<Envelope>> {
        let Writer { place, policy, recorder, .. } = writer;
        let base = self.base.manifest.digest();
        let patterns: Vec<_> =
            policy.searched_lines().iter().map(|it| Digest::of(it.as_str().as_bytes())).collect();
        let is_it = |record: &Record| match record.attestry() {
            Some((tree, Body::Reading(reading))) => {
                record.is_own
                    && !record.is_foreign(repository)
                    && (tree.digest, reading.base) == (self.tree.digest, base)
                    && reading.patterns == patterns
            }
            _ => false,
        };
        if !self.changes.iter().any(|it| policy.either_wants_reading(it))
            || evidence.records().any(is_it)
        {
            return Ok(None);
        }
        let found = match place.observer.working("reading the change", || self.read(writer)) {
            Ok(found) => found,
            Err(error) => {
                let fix = error.fix().map(|fix| format!(": {fix}")).unwrap_or_default();
                place
                    .observer
                    .warn(&format!("the change could not be read: {}{fix}", error.message()));
                return Ok(None);
            }
        };
        let meta = Meta { repository: repository.cloned(), ..recorder.meta()? };
        let reading = Reading { meta, base, patterns, found };
        sign(&recorder.key, &Statement::about(self.tree, &[], &reading)).map(Some)
    }

    /// Adds the changed files that Rust code may include by name, and the unchanged files that name
    /// them. Gives the paths of the former. Only a change to Rust code makes them matter.
    fn add_included(self, root: &Path, texts: &mut Texts<'a>) -> Result<HashSet<&'a TreePath>> {
        let is_rust = |path: &TreePath| Language::of(path) == Some(Language::Rust);
        let name = |path: &'a TreePath| path.as_path().file_name().and_then(|it| it.to_str());
        let (code, mut data): (Vec<_>, Vec<_>) = self
            .changes
            .iter()
            .filter(|it| it.kind != ChangeKind::Created && is_regular(it.mode))
            .partition(|it| is_rust(&it.path));
        data.retain(|it| name(&it.path).is_some_and(|it| it != "Cargo.toml" && it != "Cargo.lock"));
        let mut included = HashSet::new();
        if code.is_empty() || data.is_empty() {
            return Ok(included);
        }
        let changed: HashSet<_> = self.changes.iter().map(|change| &change.path).collect();
        let entries = self.base.manifest.entries().iter();
        for entry in entries.filter(|it| is_regular(it.mode) && is_rust(&it.path)) {
            let is_changed = changed.contains(&entry.path);
            let own = match is_changed {
                true => texts.get(&entry.path).and_then(|[_, now]| now.clone()),
                false => text(root, &entry.path, entry.digest)?,
            };
            let Some(own) = own.filter(|it| {
                ["include!", "include_str!", "include_bytes!"].iter().any(|name| it.contains(name))
            }) else {
                continue;
            };
            let named: Vec<_> = data
                .iter()
                .filter(|it| name(&it.path).is_some_and(|it| own.contains(it)))
                .collect();
            for Change { path, kind, digest, .. } in named.iter().copied() {
                if included.insert(path) && *kind != ChangeKind::Deleted {
                    texts.entry(path).or_default()[1] = text(root, path, *digest)?;
                }
            }
            if !is_changed && !named.is_empty() {
                texts.insert(&entry.path, [Some(own.clone()), Some(own)]);
            }
        }
        Ok(included)
    }

    /// Whether a changed Python file has examples that may be run. Python runs them only if asked, so
    /// a check, or the base's settings or tests, must then say `doctest`.
    fn runs_docstrings(self, writer: &Writer, texts: &Texts<'_>) -> Result<bool> {
        let is_python = |path| Language::of(path) == Some(Language::Python);
        let asks = |text: &str| text.contains("doctest");
        let old = texts.iter().filter(|(path, _)| is_python(path)).flat_map(|(_, [old, _])| old);
        if !old.clone().any(|text| text.contains(">>>")) {
            return Ok(false);
        }
        let mut checks = writer.policy.both().flat_map(|policy| policy.runnables());
        if old.map(String::as_str).any(asks)
            || checks.any(|it| asks(&it.definition.argv().to_string()))
        {
            return Ok(true);
        }
        let workspace = writer.place.workspace()?;
        for entry in self.base.manifest.entries().iter().filter(|it| is_regular(it.mode)) {
            let path = entry.path.to_string();
            let is_test = is_python(&entry.path) && path.contains("test");
            if !is_test && !RUNNER_SETTINGS.split(' ').any(|end| path.ends_with(end)) {
                continue;
            }
            let found = match self.snapshot.manifest.get(&entry.path) == Some(entry) {
                true => text(workspace.root(), &entry.path, entry.digest)?,
                false => workspace
                    .read_committed(&self.base.commit, &entry.path, REPORT)?
                    .map(|bytes| decode_lossy(&bytes)),
            };
            if found.is_some_and(|text| asks(&text)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn read(self, writer: &Writer) -> Result<Found> {
        let (workspace, patterns) = (writer.place.workspace()?, &writer.policy.searched_lines());
        let is_source = |path| Language::of(path).is_some();
        let (mut texts, mut matched) = (Texts::new(), HashSet::new());
        for change @ Change { path, kind, mode, digest } in self.changes {
            if *kind == ChangeKind::Deleted
                || !is_regular(*mode)
                || !writer.policy.either_wants_reading(change)
            {
                continue;
            }
            let Some(text) = text(workspace.root(), path, *digest)? else { continue };
            let has_match = !is_source(path) && reading::has_match(&text, patterns);
            matched.extend(has_match.then(|| path.as_path().extension()));
            if has_match || is_source(path) {
                texts.entry(path).or_default()[1] = Some(text);
            }
        }

        let included = self.add_included(workspace.root(), &mut texts)?;

        // Of the other files, the base's version matters only if a guarded line may have come from it.
        let changed: HashSet<_> = self.changes.iter().map(|change| &change.path).collect();
        let old = self.base.manifest.part(|entry| {
            is_regular(entry.mode)
                && changed.contains(&entry.path)
                && (Language::of(&entry.path).is_some()
                    || included.contains(&entry.path)
                    || matched.contains(&entry.path.as_path().extension()))
        });
        if !old.entries().is_empty() {
            let folder = Scratch::new("old")?;
            workspace.copy_of(
                Destination::at(folder.path()),
                &old,
                self.snapshot,
                Some(&self.base.commit),
            )?;
            for entry in old.entries() {
                texts.entry(&entry.path).or_default()[0] =
                    text(folder.path(), &entry.path, entry.digest)?;
            }
        }
        let runs_docstrings = self.runs_docstrings(writer, &texts)?;
        let files: Vec<_> =
            texts.into_iter().map(|(path, texts)| File { path: path.clone(), texts }).collect();
        let redactor = redactors::ambient(writer.recorder.key.secrets());
        reading::read(&files, patterns, runs_docstrings, |text| redactor.text(text))
    }
}
