//! Bundles kept under the refs of a git remote, or of this repository. No branch, index or work
//! tree is touched, and no hook of this repository runs.

use std::cell::{Cell, OnceCell};
use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::process::{Output, Stdio};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::git;
use super::history::Commit;
use super::id::{Algorithm, Kind, ObjectId};
use super::listing::children;
use super::objects::Store;
use super::repository::Repository;
use super::scratch::Scratch;
use super::workspace::Workspace;
use crate::error::{Error, Result};
use crate::format::limits::BUNDLE;
use crate::format::text::clip;
use crate::format::{CommitId, Digest, Mode};
use crate::process::Subprocess;

/// The user's configuration stays in force otherwise, for credentials, proxies and URLs.
const OVERRIDES: &[&str] = &[
    "color.ui=false",
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "fetch.writeCommitGraph=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "push.pushOption=",
];

/// How long git may take once we are cancelled. The push is what saves a cancelled job's records.
const GRACE: Duration = Duration::from_secs(30);

/// The file of a commit that holds a whole bundle.
const WHOLE: &str = "bundle.intoto.jsonl";
/// The file of a commit that holds only what follows its parent's bundle. A reader that knows only
/// the other name finds no bundle, and so cannot mistake a part for the whole.
const ADDED: &str = "added.intoto.jsonl";
/// A bundle up to this size is stored whole, which every version reads. Copies of a larger one
/// would grow with the square of its size.
const LARGEST_COPY: usize = 32 * 1024;

/// Git compresses an import, and then makes loose objects of it, which compresses and hashes it once
/// more. For more bytes than this that takes too long, so they are stored first, uncompressed.
const LARGEST_IMPORTED: usize = 1 << 20;

/// Up to this many commits of a ref, reading each in turn is faster than having git list them.
const SHORT_HISTORY: usize = 100;

/// The folder of our own refs that holds what was last fetched.
const FETCHED: &str = "refs/attestry-fetched/";

/// How often objects are written again that were removed before they could be used. No ref
/// holds them at first, so a `git gc --prune=now` beside us takes them for garbage.
const REWRITES: usize = 20;

const MESSAGE: &str = "Add evidence\n";

/// A git remote.
pub struct Remote<'a> {
    project: Option<&'a Repository>,
    /// The remote's, as far as it is known.
    algorithm: Cell<Algorithm>,
    /// For each algorithm, where objects go if the project's repository cannot hold them.
    scratch: [OnceCell<(Repository, Scratch)>; 2],
    address: String,
    /// A URL, and the `Authorization` header for it.
    authorization: Option<(String, String)>,
}

/// What a ref holds. The default stands for a ref that does not exist yet.
#[derive(Default)]
pub struct Kept {
    pub bundle: Vec<u8>,
    tip: Option<ObjectId>,
    /// Whether the tip holds more than the bundle, as somebody's branch might.
    has_other_files: bool,
}

/// How a push ended.
pub enum Pushed {
    Done,
    /// Someone else was pushing too. The error is what git said.
    Raced(Error),
    /// The ref is locked, and has not moved: someone is about to move it, or died while doing so.
    Locked(Error),
}

impl<'a> Remote<'a> {
    fn new(project: Option<&'a Repository>, address: Option<&str>) -> Result<Self> {
        let address = address.or(project.and_then(Repository::remote));
        let address = address.filter(|address| !address.is_empty() && !address.starts_with('-'));
        let address = address.ok_or_else(|| {
            Error::new("there is no remote to use").with_fix("name one, or give its URL")
        })?;
        let algorithm = Cell::new(project.map_or(Algorithm::Sha1, |project| project.algorithm));
        let (scratch, authorization) = Default::default();
        Ok(Self { project, algorithm, scratch, address: address.into(), authorization })
    }

    /// Sends this `Authorization` header to the repository at this URL, and to no other.
    pub fn authorized(self, authorization: Option<(String, String)>) -> Self {
        Self { authorization, ..self }
    }

    /// Where the remote's objects go.
    fn repository(&self) -> Result<&Repository> {
        let algorithm = self.algorithm.get();
        if let Some(project) = self.project.filter(|project| project.algorithm == algorithm) {
            return Ok(project);
        }
        let scratch = &self.scratch[usize::from(algorithm == Algorithm::Sha256)];
        if let Some((repository, _)) = scratch.get() {
            return Ok(repository);
        }
        let new = Repository::scratch(algorithm)?;
        Ok(&scratch.get_or_init(|| new).0)
    }

    fn contact(&self, command: &[&str], refspecs: &[&str], input: &str) -> Result<Output> {
        let repository = self.repository()?;
        let mut git = repository.plain();
        if let Some(project) = self.project {
            if project.algorithm != repository.algorithm {
                // The remote's name, its credentials and a relative path are still the project's.
                let mut include = OsString::from("include.path=");
                include.push(project.location.common_dir.join("config"));
                git.arg("-c").arg(include).current_dir(&project.location.root);
            }
            if project.setting(&format!("remote.{}.url", self.address)).is_some() {
                git.arg("-c").arg(format!("remote.{}.mirror=false", self.address));
            }
        }
        git.args(OVERRIDES.iter().flat_map(|setting| ["-c", setting])).env("LC_ALL", "C");
        if let Some((url, value)) = &self.authorization {
            // Settings in variables, since arguments are public. An empty one drops earlier headers.
            let given = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|it| it.parse().ok());
            let first: usize = given.unwrap_or(0);
            for (at, header) in (first..).zip(["", &format!("Authorization: {value}")]) {
                git.env(format!("GIT_CONFIG_KEY_{at}"), format!("http.{url}.extraHeader"));
                git.env(format!("GIT_CONFIG_VALUE_{at}"), header);
                git.env("GIT_CONFIG_COUNT", (at + 1).to_string());
            }
        }
        git.args(command).args(["--", &self.address]).args(refspecs);
        git.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let git =
            Subprocess::start_kept(git).map_err(|e| Error::new(format!("cannot run git: {e}")))?;
        let wait = repository.timeout.begin().with_grace(GRACE);
        git::finish(git, command[0], input.as_bytes(), wait).map_err(|e| e.at(&self.address))
    }

    fn failure(&self, action: &str, name: &str, output: &Output) -> Error {
        let said = String::from_utf8_lossy(&output.stderr);
        let lines = said.lines().map(str::trim);
        let said: Vec<&str> =
            lines.filter(|line| !line.is_empty() && !line.starts_with("hint:")).take(4).collect();
        let said = said.iter().map(|line| clip(line, 2000)).collect::<Vec<_>>().join("; ");
        let error = Error::new(format!("cannot {action} {name} at {}: {said}", self.address))
            .with_fix(format!("check the remote, and that your credentials reach {name} there"));
        self.repository().map_or_else(|other| other, |repository| repository.with_age(error))
    }

    /// The refs that `pattern` names, each with its tip. It is a ref, or a prefix and then `*`.
    pub fn list(&self, pattern: &str) -> Result<Vec<(String, CommitId)>> {
        let output = self.contact(&["ls-remote", "--refs"], &[pattern], "")?;
        if !output.status.success() {
            return Err(self.failure("read", pattern, &output));
        }
        let mut refs = Vec::new();
        for line in String::from_utf8_lossy(&output.stdout).lines() {
            let Some((id, name)) = line.split_once('\t') else { continue };
            // Git also matches longer names, such as a branch called refs/attestry/main.
            let is_below = pattern.strip_suffix('*').is_some_and(|start| name.starts_with(start));
            if name == pattern || (is_below && !name.contains(char::REPLACEMENT_CHARACTER)) {
                refs.push((name.to_owned(), id.parse()?));
            }
        }
        Ok(refs)
    }

    /// Like [`Self::list`], and gets their objects. If a ref moves on meanwhile, those come too.
    pub fn fetch(&self, pattern: &str) -> Result<Vec<(String, CommitId)>> {
        let refs = self.list(pattern)?;
        self.fetch_listed(&refs, pattern).map(|()| refs)
    }

    /// Gets the objects of some of the refs that `pattern` listed.
    pub fn fetch_listed(&self, refs: &[(String, CommitId)], pattern: &str) -> Result<()> {
        let Some((_, tip)) = refs.first() else { return Ok(()) };
        self.algorithm.set(ObjectId::from(tip).algorithm());
        let mut fetch = vec![
            "fetch",
            "--quiet",
            "--no-filter",
            "--no-prune",
            "--no-recurse-submodules",
            "--no-tags",
            "--no-write-fetch-head",
            "--refmap=",
            "--stdin",
        ];
        // Every commit of a ref is read, and a shallow clone may have only its last.
        fetch.extend(self.repository()?.is_shallow().then_some("--depth=2147483647"));
        // Git tells the remote what it has by our refs, so each tip is kept under one.
        let tracked = |(name, _): &(String, _)| {
            format!("+{name}:{FETCHED}{}\n", name.trim_start_matches("refs/"))
        };
        let mut output =
            self.contact(&fetch, &[], &refs.iter().map(tracked).collect::<String>())?;
        if !output.status.success() {
            // Another job in this clone may be moving the same ref.
            let names: String = refs.iter().map(|(name, _)| format!("{name}\n")).collect();
            output = self.contact(&fetch, &[], &names)?;
        }
        if output.status.success() { Ok(()) } else { Err(self.failure("read", pattern, &output)) }
    }

    /// The bundle of a fetched commit.
    pub fn read(&self, tip: &CommitId) -> Result<Kept> {
        read(self.repository()?, tip)
    }

    /// Appends to the bundle under the ref `name`, if that ref is still as `kept` found it.
    pub fn append(&self, name: &str, kept: &Kept, added: &[u8]) -> Result<Pushed> {
        if kept.has_other_files {
            return Err(not_ours(&format!("{name} holds other files, which a push would remove")));
        }
        let mut output = self.push(name, kept, added)?;
        let says = |output: &Output, text| String::from_utf8_lossy(&output.stderr).contains(text);
        // A remote that has no such ref yet has not shown which algorithm it uses.
        if kept.tip.is_none() && says(&output, "does not support this repository's hash algorithm")
        {
            self.algorithm.set(match self.algorithm.get() {
                Algorithm::Sha1 => Algorithm::Sha256,
                Algorithm::Sha256 => Algorithm::Sha1,
            });
            output = self.push(name, kept, added)?;
        }
        if output.status.success() {
            return Ok(Pushed::Done);
        }
        let error = self.failure("write", name, &output);
        let moved = |now: Vec<(String, CommitId)>| now.first().map(|(_, id)| id.into()) != kept.tip;
        if self.list(name).is_ok_and(moved) {
            Ok(Pushed::Raced(error))
        } else if says(&output, "cannot lock ref") && !says(&output, "exists; cannot create") {
            Ok(Pushed::Locked(error))
        } else {
            // So too if a branch such as `evidence` leaves no room for refs below that name.
            Err(error)
        }
    }

    fn push(&self, name: &str, kept: &Kept, added: &[u8]) -> Result<Output> {
        let is_whole = kept.tip.is_none() || kept.bundle.len() + added.len() <= LARGEST_COPY;
        let (file, bytes) =
            if is_whole { (WHOLE, &[&kept.bundle, added].concat()[..]) } else { (ADDED, added) };
        let push = [
            "push",
            "--quiet",
            "--no-follow-tags",
            "--no-signed",
            "--no-verify",
            "--recurse-submodules=no",
        ];
        let mut lost = pruned();
        for _ in 0..REWRITES {
            match self.commit(kept.tip, file, bytes) {
                Ok(commit) => {
                    let output = self.contact(&push, &[&format!("{commit}:{name}")], "")?;
                    if output.status.success() || self.has(&format!("{commit}:{file}"))? {
                        return Ok(output);
                    }
                    lost = pruned();
                }
                Err(error) => lost = error,
            }
        }
        Err(lost)
    }

    fn has(&self, object: &str) -> Result<bool> {
        Ok(self.repository()?.answer(&["cat-file", "-e", object])?.is_some())
    }

    /// Written by hand, so that it needs no identity and starts no signing program.
    fn commit(&self, parent: Option<ObjectId>, file: &str, bytes: &[u8]) -> Result<ObjectId> {
        let blob =
            store(self.repository()?, &["hash-object", "-w", "--no-filters", "--stdin"], bytes)?;
        let tree = store(
            self.repository()?,
            &["mktree"],
            format!("100644 blob {blob}\t{file}\n").as_bytes(),
        )?;
        let parent = parent.map(|id| format!("parent {id}\n")).unwrap_or_default();
        let who = author();
        let text = format!("tree {tree}\n{parent}author {who}\ncommitter {who}\n\n{MESSAGE}");
        store(
            self.repository()?,
            &["hash-object", "-w", "-t", "commit", "--stdin"],
            text.as_bytes(),
        )
    }
}

fn pruned() -> Error {
    Error::new("the evidence's objects keep being removed from this clone before they can be used")
        .with_fix("let `git gc` or `git prune` finish, and try again")
}

/// The error for a ref that holds something other than a bundle.
pub fn not_ours(cause: &str) -> Error {
    Error::new(cause).with_fix("use another --task or --ref-prefix, or have that ref removed")
}

/// The lines of every commit that leads to `tip`, oldest first and each once. So no new commit can
/// take a line away.
fn read(repository: &Repository, tip: &CommitId) -> Result<Kept> {
    let (mut store, tip) = (Store::open(repository)?, ObjectId::from(tip));
    let mut kept = Kept { tip: Some(tip), ..Kept::default() };
    let (mut trees, mut pending, mut seen) = (Vec::new(), vec![tip], HashSet::new());
    let mut ahead = HashMap::new();
    while let Some(id) = pending.pop() {
        if trees.len() == SHORT_HISTORY {
            ahead = Commit::read_history(&mut store, id, None)?;
        }
        let commit = ahead.remove(&id).map_or_else(|| Commit::read(&mut store, id), Ok)?;
        trees.push(commit.tree);
        pending.extend(commit.parents.into_iter().filter(|parent| seen.insert(*parent)));
    }
    let (mut parts, mut has_start) = (Vec::new(), false);
    store.each(Kind::Tree, &trees, |at, tree| {
        for file in children(trees[at], &tree.bytes()?, repository.algorithm.width())? {
            let is_named = [WHOLE, ADDED].iter().any(|name| file.name == name.as_bytes());
            if is_named && file.mode == Some(Mode::File) {
                has_start |= file.name == WHOLE.as_bytes();
                parts.push(file.id);
            } else {
                kept.has_other_files |= at == 0;
            }
        }
        Ok(())
    })?;
    if !has_start {
        return Err(not_ours(&format!("it holds no {WHOLE} that attestry wrote")));
    }
    parts.reverse();
    let mut known = HashSet::new();
    store.each(Kind::Blob, &parts, |_, part| {
        BUNDLE.check(part.size)?;
        for line in part.bytes()?.split_inclusive(|byte| *byte == b'\n') {
            if known.insert(Digest::of(line.trim_ascii_end())) {
                let is_torn = kept.bundle.last().is_some_and(|last| *last != b'\n');
                kept.bundle.extend(is_torn.then_some(b'\n'));
                kept.bundle.extend(line);
            }
        }
        BUNDLE.check(kept.bundle.len() as u64)
    })?;
    Ok(kept)
}

impl Workspace {
    /// The remote with this name or URL; by default, `origin` or else the first. A URL needs no
    /// repository here.
    pub fn remote(&self, address: Option<&str>) -> Result<Remote<'_>> {
        Remote::new(self.repository().ok(), address)
    }
    /// The bundle under one of this repository's own refs.
    pub fn read_ref(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let repository = self.repository()?;
        let Some(tip) = repository.answer(&["rev-parse", "--quiet", "--verify", name])? else {
            return Ok(None);
        };
        Ok(Some(read(repository, &tip.parse()?)?.bundle))
    }

    /// Adds to that bundle, as a rule with one git process. It is an error if `exists` is wrong about the ref.
    pub fn append_to_ref(&self, name: &str, exists: bool, added: &[u8]) -> Result<()> {
        let (parent, file) = if exists {
            (format!("from {name}^0\ndeleteall\n"), ADDED)
        } else {
            (String::new(), WHOLE)
        };
        let content = if added.len() > LARGEST_IMPORTED {
            let plain = "-c core.looseCompression=0 hash-object -w --no-filters --stdin";
            let blob = store(self.repository()?, &Vec::from_iter(plain.split(' ')), added)?;
            format!("{blob} {file}").into_bytes()
        } else {
            [format!("inline {file}\ndata {}\n", added.len()).as_bytes(), added].concat()
        };
        let who = author();
        let head =
            format!("commit {name}\ncommitter {who}\ndata <<END\n{MESSAGE}END\n{parent}M 100644 ");
        let input = [head.as_bytes(), &content, b"\ndone\n"].concat();
        let output = self.repository()?.run(&["fast-import", "--quiet", "--done"], &input)?;
        if output.status.success() { Ok(()) } else { Err(cannot_store(&output)) }
    }
}

fn store(repository: &Repository, command: &[&str], input: &[u8]) -> Result<ObjectId> {
    let output = repository.run(command, input)?;
    let id = ObjectId::from_hex(output.stdout.trim_ascii_end());
    id.filter(|_| output.status.success()).ok_or_else(|| cannot_store(&output))
}

fn author() -> String {
    let time = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
    format!("attestry <attestry@example.invalid> {time} +0000")
}

fn cannot_store(output: &Output) -> Error {
    let said = String::from_utf8_lossy(&output.stderr);
    Error::new(format!("git cannot store the bundle: {}", clip(said.trim(), 300)))
        .with_fix("check that .git can be written to, and that the disk has room")
}
