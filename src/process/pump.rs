//! Carrying one output stream from a command to the screen and to the record.
//!
//! One thread reads and echoes. For a long stream a second redacts and a third hashes, so that the
//! work spreads evenly over the cores.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Seek, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::options::Echo;
use super::{signals, sys};
use crate::format::predicate::Stream;
use crate::redact::{Bounded, Redactor};

/// Large enough to make system calls rare, and small enough to stay in the processor's cache.
const CHUNK: usize = 256 * 1024;

/// What a pipe holds at first. A read of this much shows that the command had to wait for us.
const PIPE: usize = 64 * 1024;

/// How many chunks may wait for each thread.
const QUEUE: usize = 4;

/// How long a reader of our output may hold up the record of a run that was stopped.
const STALL: Duration = Duration::from_secs(1);

/// Where a stream is echoed.
#[derive(Clone, Copy)]
pub struct Sink {
    fd: Option<BorrowedFd<'static>>,
    /// When it closes, so does the command's pipe.
    binding: bool,
}

impl Sink {
    /// For standard output and standard error.
    pub fn pair(echo: Echo) -> [Self; 2] {
        let fds = match echo {
            Echo::Through => [Some(libc::STDOUT_FILENO), Some(libc::STDERR_FILENO)],
            Echo::Stderr => [Some(libc::STDERR_FILENO); 2],
            Echo::None => [None; 2],
        };
        fds.map(|fd| Self { fd: fd.map(sys::standard), binding: echo == Echo::Through })
    }

    fn write(&self, mut bytes: &[u8], muted: &AtomicBool) -> io::Result<()> {
        let Some(fd) = self.fd else { return Ok(()) };
        while !bytes.is_empty() && !muted.load(Ordering::Relaxed) {
            match rustix::io::write(fd, bytes).map_err(io::Error::from) {
                Ok(count) => bytes = &bytes[count..],
                Err(e) if e.kind() == ErrorKind::Interrupted => {}
                // Another program left the descriptor non-blocking.
                Err(e) if e.kind() == ErrorKind::WouldBlock => {
                    sys::poll([(Some(fd), libc::POLLOUT)], None)?;
                }
                Err(e) => return Err(e),
            }
        }
        Ok(())
    }

    /// What to poll for the news that its reader has gone. macOS reports a terminal as invalid.
    fn watched(&self) -> (Option<BorrowedFd<'static>>, i16) {
        (self.fd.filter(|_| self.binding && cfg!(target_os = "linux")), 0)
    }
}

/// A thread that is handed chunks, and hands their buffers back to be filled again.
struct Stage<T> {
    chunks: SyncSender<Vec<u8>>,
    spare: Receiver<Vec<u8>>,
    thread: JoinHandle<T>,
}

impl<T: Send + 'static> Stage<T> {
    fn spawn<S: Send + 'static>(
        mut state: S,
        take: fn(&mut S, &[u8]),
        end: fn(S) -> T,
    ) -> io::Result<Self> {
        let (chunks, waiting) = mpsc::sync_channel::<Vec<u8>>(QUEUE);
        let (done, spare) = mpsc::channel();
        let thread = thread::Builder::new().spawn(move || {
            for chunk in waiting {
                take(&mut state, &chunk);
                let _ = done.send(chunk);
            }
            end(state)
        })?;
        Ok(Self { chunks, spare, thread })
    }

    /// `fill` is given a buffer that may still hold an earlier chunk.
    fn feed(&self, fill: impl FnOnce(&mut Vec<u8>)) {
        let mut chunk = self.spare.try_recv().unwrap_or_default();
        fill(&mut chunk);
        if !chunk.is_empty() {
            // It fails only if the thread panicked, which joining it reports.
            let _ = self.chunks.send(chunk);
        }
    }

    fn finish(self) -> io::Result<T> {
        drop(self.chunks);
        join(self.thread)
    }
}

/// What is kept of a stream.
pub struct Capture {
    spool: Option<File>,
    /// A failure to spool. The command is not disturbed; it is reported when that ends.
    spooled: io::Result<()>,
    redactor: Redactor,
    /// The stream's start, until it is long enough to be worth two threads and they have started.
    held: Vec<u8>,
    redacting: Option<Stage<io::Result<Stream>>>,
}

impl Capture {
    pub fn new(redactor: &Redactor, spool: bool) -> io::Result<Self> {
        let (spool, redactor) = (spool.then(tempfile::tempfile).transpose()?, redactor.clone());
        Ok(Self { spool, spooled: Ok(()), redactor, held: Vec::new(), redacting: None })
    }

    fn start_threads(&self) -> io::Result<Stage<io::Result<Stream>>> {
        let hashing = Stage::spawn(Bounded::default(), Bounded::push, Bounded::finish)?;
        Stage::spawn(
            (self.redactor.filter(), hashing),
            |(filter, hashing), bytes| {
                hashing.feed(|chunk| {
                    chunk.clear();
                    filter.push(bytes, chunk);
                })
            },
            |(filter, hashing)| {
                hashing.feed(|chunk| {
                    chunk.clear();
                    filter.finish(chunk);
                });
                hashing.finish()
            },
        )
    }

    /// Takes the first `count` bytes of `buffer`. A full one is exchanged, not copied.
    fn push(&mut self, buffer: &mut Vec<u8>, count: usize) {
        if let (Some(file), Ok(())) = (&mut self.spool, &self.spooled) {
            self.spooled = file.write_all(&buffer[..count]);
        }
        let Some(redacting) = &self.redacting else {
            self.held.extend_from_slice(&buffer[..count]);
            self.redacting = (self.held.len() >= PIPE).then(|| self.start_threads().ok()).flatten();
            self.redacting
                .iter()
                .for_each(|it| it.feed(|chunk| *chunk = std::mem::take(&mut self.held)));
            return;
        };
        redacting.feed(|chunk| {
            if count == buffer.len() {
                chunk.resize(count, 0);
                std::mem::swap(chunk, buffer);
            } else {
                chunk.clear();
                chunk.extend_from_slice(&buffer[..count]);
            }
        });
    }

    fn finish(mut self) -> io::Result<(Stream, Spool)> {
        let stream = match self.redacting {
            Some(redacting) => redacting.finish()??,
            None => self.redactor.stream(&self.held),
        };
        let rewound = self.spooled.and_then(|()| self.spool.as_mut().map_or(Ok(()), Seek::rewind));
        Ok((stream, self.spool.map(|file| rewound.map(|()| file))))
    }
}

/// The whole of a stream, if that was asked for; or why it could not be kept.
type Spool = Option<io::Result<File>>;

/// A stream, up to the end of its command.
pub struct Pumped {
    pub stream: Stream,
    pub spool: Spool,
    /// The pipe, if some process may still write to it.
    pub source: Option<PipeReader>,
}

/// The thread that reads a stream. Dropping this stops it.
pub struct Pump {
    thread: JoinHandle<()>,
    /// Closing it tells the thread to take what is in the pipe, and stop.
    stop: PipeWriter,
    muted: Arc<AtomicBool>,
    result: Receiver<io::Result<Pumped>>,
}

impl Pump {
    /// Returns the end of the pipe that the command is to write to.
    pub fn capturing(sink: Sink, capture: Capture) -> io::Result<(Self, PipeWriter)> {
        let (source, writer) = io::pipe()?;
        let closed = sys::poll([sink.watched()], Some(Duration::ZERO))? != [0];
        Ok((Self::spawn((!closed).then_some(source), sink, Some(capture))?, writer))
    }

    /// Echoes what a background process writes, so that it never blocks.
    pub fn draining(source: PipeReader, sink: Sink) -> io::Result<Self> {
        Self::spawn(Some(source), sink, None)
    }

    fn spawn(source: Option<PipeReader>, sink: Sink, capture: Option<Capture>) -> io::Result<Self> {
        let (stopped, stop) = io::pipe()?;
        let (sender, result) = mpsc::channel();
        let muted = Arc::new(AtomicBool::new(false));
        let flow = Flow { sink, capture, muted: Arc::clone(&muted), broken: false };
        let thread = thread::Builder::new().spawn(move || {
            let _ = sender.send(flow.run(source, &stopped));
        })?;
        Ok(Self { thread, stop, muted, result })
    }

    /// Takes what has been written so far. If `patient`, it waits for our own reader to take it
    /// too, unless we are cancelled.
    pub fn finish(self, patient: bool) -> io::Result<Pumped> {
        drop(self.stop);
        let began = Instant::now();
        loop {
            match self.result.recv_timeout(Duration::from_millis(50)) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Disconnected) => return Err(panicked()),
                Err(RecvTimeoutError::Timeout) => {}
            }
            if (!patient || signals::cancelled().is_some()) && began.elapsed() > STALL {
                self.muted.store(true, Ordering::Relaxed);
                signals::interrupt(&self.thread);
            }
        }
    }
}

/// The reading thread's state.
struct Flow {
    sink: Sink,
    capture: Option<Capture>,
    muted: Arc<AtomicBool>,
    /// The sink takes no more.
    broken: bool,
}

impl Flow {
    fn run(mut self, source: Option<PipeReader>, stopped: &PipeReader) -> io::Result<Pumped> {
        let source = source.map(|source| self.carry(source, stopped)).transpose()?.flatten();
        let (stream, spool) = self.capture.map(Capture::finish).transpose()?.unwrap_or_default();
        Ok(Pumped { stream, spool, source })
    }

    /// Returns the pipe, unless it has ended or must be closed.
    fn carry(
        &mut self,
        source: PipeReader,
        stopped: &PipeReader,
    ) -> io::Result<Option<PipeReader>> {
        let mut buffer = vec![0; PIPE];
        while !(self.broken && self.sink.binding) {
            let watched = [source.as_fd(), stopped.as_fd()].map(|fd| (Some(fd), libc::POLLIN));
            let [data, stop, gone] =
                sys::poll([watched[0], watched[1], self.sink.watched()], None)?;
            self.broken |= gone != 0;
            if stop != 0 {
                break;
            }
            if data != 0 {
                match self.read(&source, &mut buffer)? {
                    0 => return Ok(None),
                    PIPE if buffer.len() == PIPE => {
                        sys::widen(source.as_fd());
                        buffer.resize(CHUNK, 0);
                    }
                    _ => {}
                }
            }
        }
        // Only what is there now: a process that outlives the command could write for ever.
        let mut left = rustix::io::ioctl_fionread(&source)? as usize;
        while left > 0 {
            buffer.truncate(left);
            left = match self.read(&source, &mut buffer)? {
                0 => 0,
                count => left - count,
            };
        }
        Ok((!(self.broken && self.sink.binding)).then_some(source))
    }

    fn read(&mut self, mut source: &PipeReader, buffer: &mut Vec<u8>) -> io::Result<usize> {
        let count = source.read(buffer)?;
        self.broken = self.broken || self.sink.write(&buffer[..count], &self.muted).is_err();
        if let Some(capture) = &mut self.capture {
            capture.push(buffer, count);
        }
        Ok(count)
    }
}

fn join<T>(thread: JoinHandle<T>) -> io::Result<T> {
    thread.join().map_err(|_| panicked())
}

fn panicked() -> io::Error {
    io::Error::other("a thread that reads its output failed")
}
