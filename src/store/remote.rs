//! Sharing a task's bundle through a git remote. Both sides only ever gain lines.

use std::collections::{BTreeSet, HashSet};
use std::io::Read;
use std::str::FromStr;
use std::time::Duration;

use super::append::Locked;
use crate::error::{Error, Result};
use crate::format::bundle::Reader;
use crate::format::limits::{BUNDLE, ENVELOPES};
use crate::format::text;
use crate::format::{Body, CommitId, Digest, Statement};
use crate::load::{BundleFile, file_stem};
use crate::tree::{Kept, Pushed, Remote, not_ours};

/// A race is lost only to a push that won, so this many jobs can all push at once.
const TRIES: u64 = 64;

/// The milliseconds to wait each time that the ref is locked and has not moved. A push holds the
/// lock only for a moment, so one that outlasts these was left behind.
const LOCKED_PAUSES: [u64; 4] = [50, 150, 500, 1500];

/// The folder of refs that holds one for each task. It ends with a slash.
#[derive(Clone, Debug)]
pub struct RefPrefix(String);

impl Default for RefPrefix {
    fn default() -> Self {
        Self("refs/attestry/".into())
    }
}

impl FromStr for RefPrefix {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let refuse = |cause: &str| {
            Err(Error::new(format!("the ref prefix `{text}` {cause}"))
                .with_fix("name a folder of refs, such as refs/heads/evidence/"))
        };
        let Some(folder) = text.strip_suffix('/').unwrap_or(text).strip_prefix("refs/") else {
            return refuse("is not a folder below refs/");
        };
        for name in folder.split('/') {
            let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
            if name.is_empty() || name.starts_with('.') || !is_plain || has_bad_dots(name) {
                return refuse("is not made of plain names that git allows in a ref");
            }
        }
        if matches!(folder.split('/').next(), Some("tags" | "replace")) {
            return refuse("is among refs that git gives another meaning");
        }
        Ok(Self(format!("refs/{folder}/")))
    }
}

/// Git has rules about dots that a file's name does not have.
fn has_bad_dots(name: &str) -> bool {
    name.contains("..") || name.ends_with('.') || name.ends_with(".lock")
}

impl RefPrefix {
    /// The pattern for the refs of all tasks.
    pub fn pattern(&self) -> String {
        format!("{}*", self.0)
    }

    /// The ref that holds the receipts. No task's ref has an `@` in its name.
    pub fn receipts(&self) -> String {
        format!("{}@receipts", self.0)
    }

    pub fn ref_name(&self, task: &str) -> String {
        let stem = file_stem(task);
        if has_bad_dots(&stem) {
            let digest = Digest::of(task.as_bytes()).short();
            format!("{}{}-{digest}", self.0, stem.replace('.', "-"))
        } else {
            format!("{}{stem}", self.0)
        }
    }
}

/// One envelope, as this version would write it.
struct Line {
    bytes: Vec<u8>,
    kind: Kind,
}

#[derive(PartialEq)]
enum Kind {
    /// With its tree, unless it ran on an extra one.
    Run(Option<Digest>),
    Seal(Digest),
    Malformed,
    Other,
}

/// The envelopes of a bundle.
#[derive(Default)]
pub struct Lines {
    lines: Vec<Line>,
    skipped: usize,
}

impl Lines {
    /// An error if a record is of another task.
    pub fn read(source: impl Read, task: &str) -> Result<Self> {
        Self::read_some(source, |line, other| match other == task {
            true => Ok(true),
            false => {
                Err(Error::new(format!("line {line} is for the task `{other}`, not `{task}`"))
                    .with_fix("a bundle holds one task: name the right one with --task"))
            }
        })
    }

    /// `is_wanted` is given the number of each record's line, and its task.
    pub fn read_some(
        source: impl Read,
        mut is_wanted: impl FnMut(usize, &str) -> Result<bool>,
    ) -> Result<Self> {
        let mut this = Self::default();
        for item in Reader::new(source)? {
            let item = item?;
            let Some(envelope) = item.envelope else {
                this.skipped += 1;
                continue;
            };
            let kind = match Statement::read(&envelope).ok().and_then(|statement| statement.body())
            {
                Some(Ok((_, body))) if !is_wanted(item.line, &body.meta().task)? => continue,
                Some(Ok((tree, Body::Seal(_)))) => Kind::Seal(tree.digest),
                Some(Ok((tree, Body::Check(run)))) => {
                    Kind::Run((!run.is_extra()).then_some(tree.digest))
                }
                Some(Err(_)) => Kind::Malformed,
                _ => Kind::Other,
            };
            this.lines.push(Line { bytes: envelope.to_line()?, kind });
        }
        Ok(this)
    }

    /// No bundle with such a line can be sealed, so the user must be able to remove it for good.
    pub fn without_malformed(mut self) -> Self {
        self.lines.retain(|line| line.kind != Kind::Malformed);
        self
    }

    pub fn without(mut self, other: &Self) -> Self {
        let mut present = other.digests();
        self.lines.retain(|line| present.insert(Digest::of(&line.bytes)));
        self
    }

    /// The candidates that its runs are on.
    pub fn checked_trees(&self) -> BTreeSet<Digest> {
        self.lines
            .iter()
            .filter_map(|line| if let Kind::Run(tree) = line.kind { tree } else { None })
            .collect()
    }

    pub fn sealed_trees(&self) -> BTreeSet<Digest> {
        let tree = |line: &Line| if let Kind::Seal(tree) = line.kind { Some(tree) } else { None };
        self.lines.iter().filter_map(tree).collect()
    }

    pub fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        self.lines.iter().map(|line| &line.bytes[..]).collect::<Vec<_>>().concat()
    }

    fn digests(&self) -> HashSet<Digest> {
        self.lines.iter().map(|line| Digest::of(&line.bytes)).collect()
    }

    fn missing_from(&self, mut present: HashSet<Digest>) -> Vec<&Vec<u8>> {
        self.lines
            .iter()
            .map(|line| &line.bytes)
            .filter(|line| present.insert(Digest::of(line)))
            .collect()
    }

    /// Appends those that `bundle` lacks.
    pub fn add_to(&self, bundle: &BundleFile) -> Result<Moved> {
        let locked = Locked::acquire(bundle)?;
        let new = self.missing_from(locked.line_digests()?);
        let moved = Moved { lines: new.len(), skipped: self.skipped };
        locked.append(new.into_iter().cloned().map(Ok)).map(|()| moved)
    }
}

/// What a push or a pull did.
pub struct Moved {
    pub lines: usize,
    /// Lines of the source that are not envelopes, and were left behind.
    pub skipped: usize,
}

/// The bundles of all tasks at a remote.
pub struct RemoteTasks<'a> {
    pub remote: Remote<'a>,
    pub prefix: &'a RefPrefix,
}

fn in_ref(error: Error, name: &str) -> Error {
    error.at(format_args!("the remote's {name}"))
}

impl RemoteTasks<'_> {
    /// What the ref `name` holds now, if there is one.
    pub(super) fn fetch(&self, name: &str) -> Result<Option<Kept>> {
        let tip = self.remote.fetch(name)?.pop();
        tip.map(|(_, tip)| self.read(&tip).map_err(|error| in_ref(error, name))).transpose()
    }

    /// Adds to the ref `name` the lines that it lacks. `read` gives those that it has.
    pub(super) fn push(
        &self,
        name: &str,
        ours: &Lines,
        read: impl Fn(&[u8]) -> Result<Lines>,
    ) -> Result<Moved> {
        let (mut tries, mut pauses, mut length) = (0, LOCKED_PAUSES.iter(), None);
        loop {
            let kept = self.fetch(name)?.unwrap_or_default();
            let theirs = read(&kept.bundle).map_err(|error| in_ref(error, name))?;
            let has_moved =
                length.replace(kept.bundle.len()).is_some_and(|was| was != kept.bundle.len());
            let new = ours.missing_from(theirs.digests());
            let moved = Moved { lines: new.len(), skipped: ours.skipped };
            if new.is_empty() {
                return Ok(moved);
            }
            let is_torn = kept.bundle.last().is_some_and(|last| *last != b'\n');
            let mut added = if is_torn { b"\n".to_vec() } else { Vec::new() };
            added.extend(new.into_iter().flatten());
            BUNDLE.check((kept.bundle.len() + added.len()) as u64)?;
            ENVELOPES.check((theirs.lines.len() + moved.lines) as u64)?;
            let pause = match self.remote.append(name, &kept, &added)? {
                Pushed::Done => return Ok(moved),
                Pushed::Raced(error) | Pushed::Locked(error) if tries == TRIES => {
                    return Err(error.with_fix("others kept pushing first: try again"));
                }
                Pushed::Locked(error) if !has_moved => *pauses.next().ok_or_else(|| {
                    error.at("the remote's ref stays locked, and nobody moves it").with_fix(
                        "if a git that died left a lock file there, have that file removed",
                    )
                })?,
                Pushed::Raced(_) | Pushed::Locked(_) => {
                    (tries, pauses) = (tries + 1, LOCKED_PAUSES.iter());
                    // At random, so that those who lost one race do not all meet in the next.
                    getrandom::u64().unwrap_or_default() % (50 * tries.min(10))
                }
            };
            std::thread::sleep(Duration::from_millis(pause));
        }
    }

    pub(super) fn read(&self, tip: &CommitId) -> Result<Kept> {
        let kept = self.remote.read(tip)?;
        match text::is_utf8(&kept.bundle) {
            false => Err(not_ours("it holds no bundle that attestry wrote")),
            true => Ok(kept),
        }
    }
}

/// A task's bundle at a remote, with the local file that it is pushed from and pulled to.
pub struct RemoteBundle<'a> {
    pub shelf: &'a RemoteTasks<'a>,
    pub task: &'a str,
    pub bundle: &'a BundleFile,
}

impl RemoteBundle<'_> {
    pub fn ref_name(&self) -> String {
        self.shelf.prefix.ref_name(self.task)
    }

    pub fn push(&self) -> Result<Moved> {
        let path = self.bundle.path().display();
        let ours = Lines::read(self.bundle.open()?, self.task).map_err(|e| e.at(&path))?;
        if ours.lines.is_empty() {
            return Err(Error::new(format!("{path} holds no record")).with_fix("attestry check"));
        }
        self.shelf.push(&self.ref_name(), &ours, |bundle| Lines::read(bundle, self.task))
    }

    /// `None` if the remote has nothing for this task.
    pub fn pull(&self) -> Result<Option<Moved>> {
        let name = self.ref_name();
        let Some(kept) = self.shelf.fetch(&name)? else { return Ok(None) };
        let theirs =
            Lines::read(&kept.bundle[..], self.task).map_err(|error| in_ref(error, &name))?;
        theirs.add_to(self.bundle).map(Some)
    }
}
