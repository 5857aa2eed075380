//! The files that a check declares: products, reports and attachments. One counts only if this
//! run wrote it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::io::BufReader;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::truncate::{fit, fits};

use crate::error::{Error, Result};
use crate::files;
use crate::format::limits::{DOCUMENT, REPORT};
use crate::format::predicate::{Check, Definition, FileKind, OutputFile, Tests};
use crate::format::text::few;
use crate::format::{Bytes, Manifest, Mode, OWN_FOLDER, Subject, TreePath};
use crate::ingest::{digests, junit, output, sarif, trx};
use crate::policy::Globs;
use crate::store::append::own_folder;
use crate::tree::Workspace;

fn declared(definition: &Definition) -> impl Iterator<Item = (FileKind, &String)> {
    let lists = [
        (FileKind::Product, &definition.products[..]),
        (FileKind::ProductDigests, definition.product_digests.as_slice()),
        (FileKind::Attachment, &definition.attachments),
        (FileKind::Junit, &definition.junit),
        (FileKind::Trx, &definition.trx),
        (FileKind::Sarif, &definition.sarif),
    ];
    lists.into_iter().flat_map(|(kind, globs)| globs.iter().map(move |glob| (kind, glob)))
}

/// The folders or files below which a check's outputs lie.
pub fn fixed_starts(definition: &Definition) -> Vec<&Path> {
    declared(definition).map(|(_, glob)| Globs::fixed_start(glob)).collect()
}

/// Makes the folders of the outputs that go to `.attestry/`, which a copy of the tree lacks.
pub fn make_own_folder(definition: &Definition, root: &Path) -> Result<()> {
    for start in fixed_starts(definition).into_iter().filter(|start| start.starts_with(OWN_FOLDER))
    {
        own_folder(root)?;
        let folder = root.join(files::parent(start));
        fs::create_dir_all(&folder).map_err(|e| Error::io("create", &folder, &e))?;
    }
    Ok(())
}

/// A path that `glob` matches, to ask git about before the file exists.
fn example(glob: &str) -> String {
    let glob = glob.replace("**/", "");
    let (mut path, mut rest) = (String::new(), glob.chars());
    while let Some(c) = rest.next() {
        match c {
            '*' | '?' => path.push('x'),
            '\\' => path.extend(rest.next()),
            '[' => {
                let class: String = rest.by_ref().take_while(|c| *c != ']').collect();
                path.extend(
                    class.chars().next().map(|c| if matches!(c, '!' | '^') { '_' } else { c }),
                );
            }
            '{' => {
                let choices: String = rest.by_ref().take_while(|c| *c != '}').collect();
                path.push_str(&example(choices.split(',').next().unwrap_or_default()));
            }
            _ => path.push(c),
        }
    }
    path
}

/// Refuses a check whose outputs would change the tree that it is about.
pub fn require_ignored(name: &str, definition: &Definition, workspace: &Workspace) -> Result<()> {
    for (kind, glob) in declared(definition) {
        let path = workspace.root().join(example(glob));
        // A name without a wildcard may be a folder, which git can ignore by a rule for folders.
        if workspace.would_commit(&path)?
            && (path.is_file()
                || example(glob) != *glob
                || workspace.would_commit(&path.join("x"))?)
        {
            let line =
                glob.find('{').map_or_else(|| glob.clone(), |at| format!("{}*", &glob[..at]));
            return Err(Error::new(format!("the {kind} `{glob}` of check `{name}` is not git-ignored, so writing it would change the tree"))
                .with_fix(format!("add this line to .gitignore, and untrack any such file:  /{line}")));
        }
    }
    Ok(())
}

/// Changes whenever a file is written or replaced. Unlike the time of modification, a program
/// cannot set it back.
type Stamp = (u64, Moment);

/// Seconds and nanoseconds since 1970.
type Moment = (i64, i64);

/// The regular files that `glob` matches. Links are followed only in its fixed leading folders.
pub fn matching(root: &Path, glob: &str) -> Result<BTreeMap<TreePath, Stamp>> {
    let globs = Globs::new(&[glob])?;
    let start = Globs::fixed_start(glob);
    let literal = start == Path::new(glob);
    let depth = if literal || glob.contains("**") { usize::MAX } else { glob.split('/').count() };
    let (mut found, mut pending) = (BTreeMap::new(), vec![start.to_path_buf()]);
    while let Some(path) = pending.pop() {
        let full = root.join(&path);
        let Ok(metadata) =
            (if path == start && !literal { full.metadata() } else { full.symlink_metadata() })
        else {
            continue;
        };
        if metadata.is_dir() && path.components().count() < depth {
            let names = fs::read_dir(&full)
                .map_err(|e| Error::io("list", &full, &e))?
                .flatten()
                .map(|entry| entry.file_name());
            pending.extend(
                names
                    .filter(|name| name != ".git" && name != OWN_FOLDER)
                    .map(|name| path.join(name)),
            );
        } else if metadata.is_file() {
            let path = TreePath::new(path.as_os_str().as_bytes())?;
            if globs.matches(&path) {
                found.insert(path, (metadata.ino(), (metadata.ctime(), metadata.ctime_nsec())));
            }
        }
    }
    Ok(found)
}

/// The declared files that were there before a run.
pub struct Outputs<'a> {
    definition: &'a Definition,
    root: &'a Path,
    /// The path at which the command sees `root`, and which its reports name.
    seen_at: &'a Path,
    /// Whether a file that a link leads to must lie within the root.
    confined: bool,
    before: BTreeMap<TreePath, Stamp>,
    /// A file that was last modified before this moment is not the run's either.
    start: Moment,
}

impl<'a> Outputs<'a> {
    pub fn watch(
        definition: &'a Definition,
        (root, seen_at): (&'a Path, &'a Path),
        is_copy: bool,
    ) -> Result<Self> {
        let mut before = BTreeMap::new();
        for (_, glob) in declared(definition) {
            before.extend(matching(root, glob)?);
        }
        let confined = is_copy || !definition.confine.is_empty();
        Ok(Self { definition, root, seen_at, confined, before, start: (0, 0) })
    }

    /// For a run that nobody watched. It started when the file `mark` was written, or in a new copy.
    pub fn since(definition: &'a Definition, root: &'a Path, mark: Option<&Path>) -> Self {
        let written =
            |mark: &Path| mark.metadata().map_or((i64::MAX, 0), |m| (m.ctime(), m.ctime_nsec()));
        let start = mark.map_or((0, 0), written);
        Self { definition, root, seen_at: root, confined: true, before: BTreeMap::new(), start }
    }

    /// The files that were there already.
    pub fn old(&self) -> impl Iterator<Item = &TreePath> {
        self.before.keys()
    }

    /// The results of a run that was stopped, if a test had failed by then.
    pub fn failures(&self, [stdout, stderr]: [&[u8]; 2]) -> Option<Tests> {
        let mut reports = junit::Reports::of_stopped_command();
        if let Some(format) = self.definition.test_output {
            output::read(format, stdout, stderr, &mut reports);
        }
        for (kind, glob) in declared(self.definition) {
            for path in self.written(glob).into_iter().flatten() {
                let path = self.root.join(path.as_path());
                // A report that was cut short is no fault here: the run proves nothing anyway.
                let _ = match kind {
                    FileKind::Junit => files::open_within(&path, REPORT)
                        .and_then(|file| reports.add(BufReader::new(file))),
                    FileKind::Trx => {
                        files::read(&path, REPORT).and_then(|bytes| trx::read(&bytes, &mut reports))
                    }
                    _ => Ok(()),
                };
            }
        }
        let (tests, _) = reports.finish();
        (fits(&tests) && !tests.failed.is_empty()).then_some(tests)
    }

    /// Whether per-test results were due, and the collected `check` surely gave none. A report that
    /// could not be read may have held some.
    pub fn hold_no_test(&self, check: &Check) -> bool {
        let mut reports = declared(self.definition)
            .filter(|(kind, _)| matches!(kind, FileKind::Junit | FileKind::Trx));
        match &check.tests {
            Some(tests) => tests.counts.total() == 0,
            None => {
                self.definition.reports_tests()
                    && self.definition.test_output.is_none()
                    && reports.all(|(_, glob)| self.written(glob).is_err())
            }
        }
    }

    fn written(&self, glob: &str) -> Result<Vec<TreePath>> {
        let mut found = matching(self.root, glob)?;
        // An old file that was put back after the kill has a new time of change, but not of modification.
        let is_recent = |path: &TreePath| {
            let file = || self.root.join(path.as_path()).metadata();
            self.start == (0, 0)
                || file().is_ok_and(|it| (it.mtime(), it.mtime_nsec()) >= self.start)
        };
        found.retain(|path, stamp| self.before.get(path) != Some(stamp) && is_recent(path));
        let (fresh, globs) = (Vec::from_iter(found.into_keys()), Globs::new(&[glob])?);
        let stale = Vec::from_iter(self.old().filter(|path| globs.matches(path)));
        let escapes = |path: &TreePath| {
            !self
                .root
                .join(path.as_path())
                .canonicalize()
                .is_ok_and(|real| real.starts_with(self.root))
        };
        match fresh.iter().find(|path| self.confined && escapes(path)) {
            Some(path) => Err(Error::new(format!("leads out of the tree, by a link above {path}"))),
            None if !fresh.is_empty() => Ok(fresh),
            None if stale.is_empty() => Err(Error::new("is missing: no regular file matches it")),
            None => Err(Error::new(format!("is stale: this run did not write {}", few(stale)))),
        }
    }

    /// Fills in the check's files, tests, scan and faults, and returns its products and the words of
    /// the reasons why tests were skipped. `tree` is where a scanner's findings point.
    pub fn collect(
        &self,
        check: &mut Check,
        tree: &Manifest,
        [stdout, stderr]: [&[u8]; 2],
    ) -> (Vec<Subject>, HashSet<String>) {
        let mut written = BTreeSet::new();
        for (kind, glob) in declared(self.definition) {
            match self.written(glob) {
                Ok(paths) => written.extend(paths.into_iter().map(|path| (kind, path))),
                Err(error) => check.faults.push(format!("the {kind} `{glob}` {}", error.message())),
            }
        }
        let source = |path: &TreePath| {
            tree.get(path).filter(|entry| matches!(entry.mode, Mode::File | Mode::Executable))?;
            let real = self
                .root
                .join(path.as_path())
                .canonicalize()
                .ok()
                .filter(|real| real.starts_with(self.root))?;
            files::read(&real, REPORT).ok()
        };
        let place = sarif::Place { root: self.seen_at, dir: &self.definition.dir, source: &source };
        let succeeded = check.ending.is_success();
        let (mut products, mut reports, mut scans) =
            (Vec::new(), None::<junit::Reports>, Vec::new());
        if let Some(format) = self.definition.test_output {
            let reports = reports.insert(junit::Reports::of_command(succeeded));
            reports.command = self.definition.argv().to_string();
            output::read(format, stdout, stderr, reports);
        }
        if let Some(format) = self.definition.scan_output {
            match output::linter::read(format, [stdout, stderr], &place) {
                Ok(scan) => scans.push(scan),
                Err(error) => {
                    check.faults.push(format!("the linter's output: {}", error.message()))
                }
            }
        }
        let mut unreadable_report = false;
        for (kind, path) in written {
            let full = self.root.join(path.as_path());
            let mut take = || {
                if matches!(kind, FileKind::Junit | FileKind::Trx | FileKind::Sarif) {
                    files::open_within(&full, REPORT)?;
                }
                let digest = files::digest(&full)?;
                check.files.push(OutputFile { kind, path: Bytes(path.as_bytes().into()), digest });
                match kind {
                    FileKind::Product => products.push(Subject::new(path.to_string(), digest)),
                    FileKind::ProductDigests => {
                        products.extend(digests::read(&files::read(&full, DOCUMENT)?)?)
                    }
                    FileKind::Junit => reports
                        .get_or_insert_with(|| junit::Reports::of_command(succeeded))
                        .add(BufReader::new(files::open(&full)?))?,
                    FileKind::Trx => trx::read(
                        &files::read(&full, REPORT)?,
                        reports.get_or_insert_with(|| junit::Reports::of_command(succeeded)),
                    )?,
                    FileKind::Sarif => {
                        scans.push(sarif::read(&files::read(&full, REPORT)?, &place)?)
                    }
                    FileKind::Attachment => {}
                }
                Ok::<_, Error>(())
            };
            if let Err(error) = take() {
                unreadable_report |= matches!(kind, FileKind::Junit | FileKind::Trx);
                check.faults.push(format!("{path}: {}", error.message()));
            }
        }
        let skip_reasons =
            reports.as_mut().map(junit::Reports::take_skip_reasons).unwrap_or_default();
        if let Some((mut tests, faults)) = reports.map(junit::Reports::finish) {
            tests.caveat =
                (!tests.failed.is_empty()).then(|| crate::ingest::caveat::of(check)).flatten();
            // An unreadable report must not read as a suite whose tests are all gone.
            check.tests = Some(tests).filter(|_| !unreadable_report);
            check.faults.extend(faults);
        }
        check.scan = (!scans.is_empty()).then(|| sarif::merge(scans));
        fit(check, &mut products);
        (products, skip_reasons)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_globs_example_matches_it() {
        for glob in [
            "dist/*.tar.gz",
            "out/**",
            "**/report-?.xml",
            "a/{b*,c}/[0-9].png",
            "x/[!a].y",
            r"a\*b",
        ] {
            assert!(
                Globs::new(&[glob]).unwrap().matches(&TreePath::new(example(glob)).unwrap()),
                "{glob}"
            );
        }
    }
}
