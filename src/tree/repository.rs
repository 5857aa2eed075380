//! Running git so that nothing in the repository's configuration is executed or believed.

use std::env;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::SystemTime;

use super::git;
use super::id::{Algorithm, ObjectId};
use super::ignore::Rules;
use super::listing::{Index, Listing};
use super::locate::{self, Location};
use super::scratch::Scratch;
use super::stamp::Stamp;
use crate::error::{Error, ErrorKind, Result};
use crate::files;
use crate::format::limits::DOCUMENT;
use crate::format::text::{clip, shell_word};
use crate::process::{Subprocess, Timeout, signals};

/// What a hook inherits, and would point git at another repository or index.
const REDIRECTIONS: &[&str] = &[
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// These outrank every configuration file, included ones too.
const OVERRIDES: &[&str] = &[
    "core.commitGraph=false",
    "core.fsmonitor=",
    "core.hooksPath=/dev/null",
    "core.useReplaceRefs=false",
    "safe.bareRepository=explicit",
];

const VARIABLES: &[(&str, &str)] = &[
    // A lazy fetch runs the remote's `uploadpack` or `core.sshCommand`. A git too old to know the
    // first variable is left no transport by the second.
    ("GIT_NO_LAZY_FETCH", "1"),
    ("GIT_ALLOW_PROTOCOL", ""),
    ("GIT_GRAFT_FILE", "/dev/null/none"),
    ("GIT_NO_REPLACE_OBJECTS", "1"),
    ("GIT_OPTIONAL_LOCKS", "0"),
    ("LC_ALL", "C"),
];

const SETTINGS: &str = r"^(extensions\.objectformat|core\.(repositoryformatversion|excludesfile|autocrlf|eol|filemode|symlinks|sparsecheckout)|remote\..*\.url|filter\..*\.(clean|process))$";

const LIST_INDEX: &[&str] = &["ls-files", "--stage", "-z"];
const READ_OBJECTS: &[&str] = &["cat-file", "--batch"];

fn branch_name(reference: &str) -> Option<String> {
    reference.strip_prefix("refs/heads/").map(str::to_owned)
}

/// What a repository is opened for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    Any,
    /// Its work tree is about to be read. Starting git takes longer than its answers on a small
    /// tree, so all the processes for that are started together.
    Snapshot,
}

/// What git has said, or has been asked already.
#[derive(Debug, Default)]
pub struct Memo {
    /// The index, and the stamp that its file had just before it was read.
    pub index: Option<(Stamp, Index)>,
    /// The trees that were listed last.
    pub trees: Vec<(ObjectId, Arc<Listing>)>,
    /// A git that is listing the index, with the stamp of its file and the time just before.
    lister: Option<(Option<Stamp>, SystemTime, Subprocess)>,
    /// A `git cat-file` that nobody is using.
    reader: Option<Subprocess>,
}

/// A git repository with a work tree.
#[derive(Debug)]
pub struct Repository {
    pub location: Location,
    pub algorithm: Algorithm,
    /// Whether it lies in the work tree of the user's repository, as a submodule does.
    pub is_nested: bool,
    program: PathBuf,
    index: Option<PathBuf>,
    settings: Vec<(String, Vec<u8>)>,
    pub timeout: Timeout,
    /// Why git once gave no answer, here or in a submodule. It is not asked again: each question
    /// would wait as long, and a caller that can do without an answer must not hide this.
    outage: Arc<OnceLock<Error>>,
    memo: Mutex<Memo>,
}

impl Repository {
    pub fn open(location: Location, purpose: Purpose) -> Result<Self> {
        let (program, index) =
            (locate::program(&location.root)?, location.index_from_environment());
        Self::new(location, program, index)?.load(purpose)
    }

    /// An empty repository, which lasts as long as the folder that comes with it.
    pub fn scratch(algorithm: Algorithm) -> Result<(Self, Scratch)> {
        let folder = Scratch::new("objects")?;
        let root = folder.path().to_owned();
        let (program, git_dir) = (locate::program(&root)?, root.join(".git"));
        let location =
            Location { root, common_dir: git_dir.clone(), git_dir, from_environment: true };
        let this = Self::new(location, program, None)?;
        let format = match algorithm {
            Algorithm::Sha1 => "--object-format=sha1",
            Algorithm::Sha256 => "--object-format=sha256",
        };
        this.output(&["init", "--quiet", "--template=", format])?;
        Ok((this.load(Purpose::Any)?, folder))
    }

    /// The repository in `folder` of this one's work tree, if there is one.
    pub fn nested(&self, folder: &Path) -> Result<Option<Self>> {
        let load = |location| {
            let outage = Arc::clone(&self.outage);
            Self { outage, is_nested: true, ..Self::new(location, self.program.clone(), None)? }
                .load(Purpose::Any)
        };
        Location::nested(&self.location.root.join(folder)).map(load).transpose()
    }

    fn new(location: Location, program: PathBuf, index: Option<PathBuf>) -> Result<Self> {
        location.require_plain_files()?;
        let (algorithm, timeout) = (Algorithm::Sha1, git::timeout()?);
        let (is_nested, settings, outage, memo) = Default::default();
        Ok(Self { location, algorithm, is_nested, program, index, settings, timeout, outage, memo })
    }

    fn load(mut self, purpose: Purpose) -> Result<Self> {
        let question = ["config", "-z", "--get-regexp", SETTINGS];
        let git = self.start(&question, Stdio::null())?;
        if purpose == Purpose::Snapshot {
            let lister =
                (self.index_stamp(), SystemTime::now(), self.start(LIST_INDEX, Stdio::piped())?);
            let (lister, reader) = (Some(lister), Some(self.reader()?));
            *self.memo() = Memo { lister, reader, ..Memo::default() };
        }
        for setting in self.finish(git, &question, b"")?.stdout.split(|b| *b == 0) {
            let mut parts = setting.splitn(2, |b| *b == b'\n');
            let name = String::from_utf8_lossy(parts.next().unwrap_or_default()).into_owned();
            self.settings.push((name, parts.next().unwrap_or(b"true").to_vec()));
        }
        // `git config` passes over a repository that git refuses, and shows a format that git ignores
        // if it is not the repository's own. In both cases another command knows.
        if self.setting("core.repositoryformatversion").is_none()
            || self.setting("extensions.objectformat").is_some()
        {
            let is_sha256 = self.output(&["rev-parse", "--show-object-format"])? == b"sha256\n";
            self.algorithm = if is_sha256 { Algorithm::Sha256 } else { Algorithm::Sha1 };
        }
        Ok(self)
    }

    pub fn memo(&self) -> MutexGuard<'_, Memo> {
        self.memo.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The current branch, even before its first commit.
    pub fn branch(&self) -> Result<Option<String>> {
        let Location { git_dir, common_dir, .. } = &self.location;
        let read = |file: PathBuf| String::from_utf8(files::read(&file, DOCUMENT).ok()?).ok();
        // Git is spared where HEAD, and the branch that it names, are files as git writes them.
        let has_commit = |name: &&str| {
            let id = read(common_dir.join(name));
            name.starts_with("refs/heads/")
                && !name.contains("..")
                && id.is_some_and(|id| ObjectId::from_hex(id.trim_ascii_end().as_bytes()).is_some())
        };
        let head = read(git_dir.join("HEAD")).unwrap_or_default();
        match head.trim_ascii_end().strip_prefix("ref: ").filter(has_commit) {
            Some(name) => Ok(branch_name(name)),
            None => Ok(self
                .answer(&["symbolic-ref", "--quiet", "HEAD"])?
                .as_deref()
                .and_then(branch_name)),
        }
    }

    pub fn index_stamp(&self) -> Option<Stamp> {
        let file = self.index.clone().unwrap_or_else(|| self.location.git_dir.join("index"));
        Stamp::at(&file)
    }

    /// What git prints for the index, whose file has this stamp, and when it was asked.
    pub fn list_index(&self, stamp: Option<Stamp>) -> Result<(Vec<u8>, SystemTime)> {
        let started = self.memo().lister.take().filter(|(then, ..)| *then == stamp);
        let (asked, git) = match started {
            Some((_, asked, git)) => (asked, git),
            None => (SystemTime::now(), self.start(LIST_INDEX, Stdio::piped())?),
        };
        Ok((self.success(self.finish(git, LIST_INDEX, b"")?)?, asked))
    }

    /// Writes to `file` an index that lists the files of a commit.
    pub fn write_index(&self, commit: &str, file: &Path) -> Result<()> {
        let other = Self::new(self.location.clone(), self.program.clone(), Some(file.into()))?;
        let plain = ["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"];
        other
            .output(&[&plain[..], &["read-tree", "--no-recurse-submodules", commit]].concat())
            .map(drop)
    }

    /// Where git looks for hooks. Our other git commands are kept from seeing that setting.
    pub fn hooks_folder(&self) -> Result<PathBuf> {
        let mut command = self.plain();
        command.args(["rev-parse", "--git-path", "hooks"]);
        let git = self.spawn(&mut command, Stdio::piped())?;
        let output = git::finish(git, "rev-parse", b"", self.timeout.begin())?;
        if !output.status.success() {
            return Err(self.failure(&output.stderr));
        }
        Ok(self.location.root.join(OsStr::from_bytes(output.stdout.trim_ascii_end())))
    }

    /// Git in this repository, with the user's configuration in full force.
    pub fn plain(&self) -> Command {
        let Location { root, git_dir, from_environment, .. } = &self.location;
        let mut command = Command::new(&self.program);
        for name in REDIRECTIONS {
            command.env_remove(name);
        }
        command.current_dir(root).env("GIT_WORK_TREE", root);
        // Git checks who owns a repository only when it finds that repository itself.
        if *from_environment {
            command.env("GIT_DIR", git_dir);
        }
        command
    }

    /// Starts a git command that only reads.
    pub fn start(&self, args: &[&str], stderr: Stdio) -> Result<Subprocess> {
        self.outage().map_or(Ok(()), Err)?;
        let mut command = self.plain();
        command.envs(VARIABLES.iter().copied());
        command.envs(self.location.root.parent().map(|above| ("GIT_CEILING_DIRECTORIES", above)));
        command.envs(self.index.iter().map(|index| ("GIT_INDEX_FILE", index)));
        command.args(OVERRIDES.iter().flat_map(|setting| ["-c", setting])).args(args);
        self.spawn(&mut command, stderr)
    }

    fn spawn(&self, command: &mut Command, stderr: Stdio) -> Result<Subprocess> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(stderr);
        Subprocess::start(command).map_err(|e| Error::io("run", &self.program, &e))
    }

    fn finish(&self, mut git: Subprocess, args: &[&str], input: &[u8]) -> Result<Output> {
        if let Some(error) = self.outage() {
            git.end_all();
            return Err(error);
        }
        let name =
            args.chunks(2).map(|pair| pair[0]).find(|word| *word != "-c").unwrap_or_default();
        let finish = |git| git::finish(git, name, input, self.timeout.begin());
        match finish(git) {
            // The signal that cancelled us may have gone to the whole process group.
            Err(error) if error.kind() == ErrorKind::Killed && signals::cancelled().is_some() => {
                finish(self.start(args, Stdio::piped())?)
            }
            result => result,
        }
        .map_err(|error| self.note_outage(error))
    }

    /// Runs a git command with this input, whatever its status.
    pub fn run(&self, args: &[&str], input: &[u8]) -> Result<Output> {
        self.finish(self.start(args, Stdio::piped())?, args, input)
    }

    pub fn keep_reader(&self, git: Subprocess) {
        self.memo().reader = Some(git);
    }

    /// A `git cat-file`: the kept one, unless it has ended or a signal to our process group may be
    /// ending it.
    pub fn reader(&self) -> Result<Subprocess> {
        let is_usable = |git: &mut Subprocess| {
            matches!(git.child.try_wait(), Ok(None))
                && signals::cancelled().is_none()
                && self.outage().is_none()
        };
        let kept = self.memo().reader.take_if(is_usable);
        // Unread complaints could fill a pipe and stop it. Every failure shows in its answers.
        kept.map_or_else(|| self.start(READ_OBJECTS, Stdio::null()), Ok)
    }

    pub fn outage(&self) -> Option<Error> {
        self.outage.get().cloned()
    }

    pub fn note_outage(&self, error: Error) -> Error {
        self.outage.get_or_init(|| error).clone()
    }

    /// Adds to the error of a git command that git is too old, if it is.
    pub fn with_age(&self, error: Error) -> Error {
        git::with_age(&self.program, error)
    }

    /// The output of a command that must succeed.
    pub fn output(&self, args: &[&str]) -> Result<Vec<u8>> {
        self.success(self.run(args, b"")?)
    }

    fn success(&self, output: Output) -> Result<Vec<u8>> {
        if output.status.success() { Ok(output.stdout) } else { Err(self.failure(&output.stderr)) }
    }

    /// The one line that a command prints, or `None` if the command fails.
    pub fn answer(&self, args: &[&str]) -> Result<Option<String>> {
        let Output { status, stdout, .. } = self.run(args, b"")?;
        Ok(status.success().then(|| String::from_utf8_lossy(stdout.trim_ascii_end()).into_owned()))
    }

    /// The error for a git command that ended with this complaint.
    pub fn failure(&self, stderr: &[u8]) -> Error {
        let root = self.location.root.to_string_lossy();
        let said = String::from_utf8_lossy(stderr);
        if said.contains("dubious ownership") || said.contains("unsafe repository") {
            return Error::new(format!(
                "git refuses the repository {root}, which another user owns (dubious ownership)"
            ))
            .with_fix(format!(
                "if you trust its owner: git config --global --add safe.directory {}",
                shell_word(&root)
            ));
        }
        let cause = said.lines().rfind(|line| !line.is_empty()).unwrap_or("it gave no reason");
        let cause = clip(cause.trim_start_matches("fatal: "), 300);
        let error = Error::new(format!("git cannot read the repository {root}: {cause}"));
        self.with_age(error.with_fix("repair it (`git fsck` shows the damage), or clone it afresh"))
    }

    fn raw_setting(&self, name: &str) -> Option<&[u8]> {
        self.settings.iter().rfind(|(key, _)| key == name).map(|(_, value)| &**value)
    }

    /// One of [`SETTINGS`], by its name in lower case.
    pub fn setting(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.raw_setting(name)?).ok()
    }

    /// `origin`, or else the first remote.
    pub fn remote(&self) -> Option<&str> {
        let keys = self.settings.iter().map(|(key, _)| key);
        let names = keys.filter_map(|key| key.strip_prefix("remote.")?.strip_suffix(".url"));
        names.min_by_key(|name| *name != "origin")
    }

    /// The ignore rules from outside the work tree: the user's own, then `info/exclude`.
    pub fn excludes(&self) -> Result<Rules> {
        let home = env::home_dir();
        let own = match self.raw_setting("core.excludesfile") {
            Some([b'~', b'/', rest @ ..]) => home.map(|home| home.join(OsStr::from_bytes(rest))),
            Some(path) => Some(self.location.root.join(OsStr::from_bytes(path))),
            None => env::var_os("XDG_CONFIG_HOME")
                .filter(|dir| !dir.is_empty())
                .map(PathBuf::from)
                .or_else(|| Some(home?.join(".config")))
                .map(|dir| dir.join("git/ignore")),
        };
        let mut rules = Rules::default();
        let files = own.into_iter().chain([self.location.common_dir.join("info/exclude")]);
        for file in files.filter_map(|file| file.canonicalize().ok()) {
            rules.add(&file, b"")?;
        }
        Ok(rules)
    }
}
