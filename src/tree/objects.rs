//! Git objects, each checked against its id: `git cat-file` returns an overwritten one as it is.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{ChildStdin, ChildStdout};

use sha2::{Digest as _, Sha256};

use super::git;
use super::id::{CheckedHasher, Kind, ObjectId};
use super::repository::Repository;
use crate::error::{Error, Result};
use crate::format::Digest;
use crate::process::{Subprocess, Timeout};

/// This many requests fit in any pipe, so writing them never waits for their answers to be read.
const BATCH: usize = 100;

/// The content of one object, as it arrives. What is made of it counts only if [`Store::each`]
/// then succeeds.
pub struct Object<'a> {
    pub size: u64,
    source: io::Take<&'a mut BufReader<Answers>>,
    hasher: CheckedHasher,
}

impl Object<'_> {
    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read_to_end(&mut bytes).map_err(broken_pipe)?;
        Ok(bytes)
    }

    pub fn digest(&mut self) -> Result<Digest> {
        let mut hasher = Sha256::new();
        self.drain(|bytes| hasher.update(bytes))?;
        Ok(Digest::finish(hasher))
    }

    fn drain(&mut self, mut also: impl FnMut(&[u8])) -> Result<()> {
        loop {
            let bytes = self.source.fill_buf().map_err(broken_pipe)?;
            if bytes.is_empty() {
                return Ok(());
            }
            self.hasher.update(bytes);
            also(bytes);
            let count = bytes.len();
            self.source.consume(count);
        }
    }
}

impl Read for Object<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        self.hasher.update(&buffer[..count]);
        Ok(count)
    }
}

fn broken_pipe(cause: io::Error) -> Error {
    Error::new(format!("cannot read from git: {cause}"))
}

/// What git prints. A read fails rather than wait for ever.
struct Answers {
    pipe: ChildStdout,
    timeout: Timeout,
    silence: Option<Error>,
}

impl Read for Answers {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.silence.is_none() {
            self.silence = self.timeout.begin().until_readable(self.pipe.as_fd()).err();
        }
        match self.silence {
            None => self.pipe.read(buffer),
            Some(_) => Err(io::ErrorKind::TimedOut.into()),
        }
    }
}

/// One `git cat-file` process. After an error it is out of step, and must not be asked again.
pub struct Store<'a> {
    pub repository: &'a Repository,
    /// It only reads, so it can be killed in the middle of an answer that is no longer wanted.
    git: Option<Subprocess>,
    requests: ChildStdin,
    answers: BufReader<Answers>,
    /// Whether every answer so far was read whole, so that the next store can use the process.
    is_in_step: bool,
}

impl Drop for Store<'_> {
    fn drop(&mut self) {
        if let Some(git) = self.git.take().filter(|_| self.is_in_step) {
            self.repository.keep_reader(git);
        }
    }
}

impl<'a> Store<'a> {
    pub fn open(repository: &'a Repository) -> Result<Self> {
        let git = repository.reader()?;
        let copy = |end: BorrowedFd<'_>| end.try_clone_to_owned().map_err(broken_pipe);
        let requests = copy(git.child.stdin.as_ref().expect("stdin is piped").as_fd())?.into();
        let pipe = copy(git.child.stdout.as_ref().expect("stdout is piped").as_fd())?.into();
        let answers = Answers { pipe, timeout: repository.timeout, silence: None };
        let answers = BufReader::with_capacity(1 << 16, answers);
        Ok(Self { repository, git: Some(git), requests, answers, is_in_step: true })
    }

    /// Hands each object to `visit`, with its place in `ids`.
    pub fn each(
        &mut self,
        kind: Kind,
        ids: &[ObjectId],
        visit: impl FnMut(usize, &mut Object) -> Result<()>,
    ) -> Result<()> {
        let result = self.ask(kind, ids, visit);
        self.unless_silent(result)
    }

    /// What HEAD names, without a process of its own; `None` before the first commit.
    pub fn head(&mut self) -> Result<Option<ObjectId>> {
        let mut line = String::new();
        let asked = self.requests.write_all(b"HEAD\n");
        let answered = asked.and_then(|()| self.answers.read_line(&mut line));
        let mut words = answered.map_or("", |_| &line).split_ascii_whitespace();
        let id = words.next().and_then(|id| ObjectId::from_hex(id.as_bytes()));
        let (Some(id), Some(Ok(size))) = (id, words.nth(1).map(str::parse::<u64>)) else {
            self.is_in_step = false;
            self.unless_silent(Ok(()))?;
            // Only this tells an unborn branch from a commit that is lost.
            return self.repository.head();
        };
        // Whoever uses the commit reads it by its id, and so checks it.
        let skipped = io::copy(&mut (&mut self.answers).take(size + 1), &mut io::sink());
        self.unless_silent(skipped.map(|_| Some(id)).map_err(broken_pipe))
    }

    fn unless_silent<T>(&mut self, result: Result<T>) -> Result<T> {
        self.is_in_step &= result.is_ok() && self.answers.get_ref().silence.is_none();
        let Some(silence) = self.answers.get_ref().silence.clone() else { return result };
        self.git.iter_mut().for_each(Subprocess::end_all);
        Err(self.repository.note_outage(git::blame("cat-file", silence)))
    }

    fn ask(
        &mut self,
        kind: Kind,
        ids: &[ObjectId],
        mut visit: impl FnMut(usize, &mut Object) -> Result<()>,
    ) -> Result<()> {
        for (number, batch) in ids.chunks(BATCH).enumerate() {
            let requests: String = batch.iter().map(|id| format!("{id}\n")).collect();
            self.requests
                .write_all(requests.as_bytes())
                .map_err(|_| self.missing(kind, batch[0]))?;
            for (at, id) in batch.iter().enumerate() {
                let size = self.header(kind, *id)?;
                let hasher = CheckedHasher::new(self.repository.algorithm, kind, size);
                let mut object = Object { size, source: (&mut self.answers).take(size), hasher };
                visit(number * BATCH + at, &mut object)?;
                object.drain(|_| {})?;
                let flaw = match object.hasher.finish() {
                    None => "is one half of a SHA-1 collision, so its id could name other content",
                    Some(found) if found == *id && self.answers.read_exact(&mut [0]).is_ok() => {
                        continue;
                    }
                    Some(_) => "does not match its id: it is damaged or was overwritten",
                };
                return Err(Error::new(format!("the git object {id} {flaw}"))
                    .with_fix("do not trust this repository: clone it afresh"));
            }
        }
        Ok(())
    }

    /// The whole content of each object.
    pub fn read(&mut self, kind: Kind, ids: &[ObjectId]) -> Result<Vec<Vec<u8>>> {
        let mut contents = Vec::new();
        self.each(kind, ids, |_, object| object.bytes().map(|bytes| contents.push(bytes)))?;
        Ok(contents)
    }

    /// Reads `ID TYPE SIZE`, and returns the size.
    fn header(&mut self, kind: Kind, id: ObjectId) -> Result<u64> {
        let mut line = String::new();
        self.answers.read_line(&mut line).map_err(broken_pipe)?;
        match line.split_ascii_whitespace().collect::<Vec<_>>()[..] {
            [_, found, _] if found != kind.as_str() => {
                Err(Error::new(format!("the git object {id} is a {found}, not a {kind}")))
            }
            [_, _, size] => size.parse().map_err(|_| self.missing(kind, id)),
            _ => Err(self.missing(kind, id)),
        }
    }

    fn missing(&self, kind: Kind, id: ObjectId) -> Error {
        if kind == Kind::Commit {
            return self.repository.no_such_commit(&id.to_string());
        }
        Error::new(format!("the {kind} {id} is missing from the repository, or damaged")).with_fix(
            "attestry never fetches. In a partial clone, `git archive COMMIT >/dev/null` gets \
             what a commit needs; otherwise clone afresh",
        )
    }
}
