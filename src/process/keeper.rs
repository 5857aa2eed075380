//! The keeper: the process between attestry and a command, a signer or a git that talks to a remote.
//!
//! On Linux it adopts every orphan of the command, so that none can slip away by leaving its
//! process group, and kills them all if attestry is killed. It reports how the command ended, and
//! exits when it has no children left.
//!
//! It is a fork of a process that has threads, and never executes a program. So nothing that it
//! runs may allocate or take a lock.
#![allow(unsafe_code)]

use std::io::{self, PipeReader, PipeWriter, Read};
use std::os::fd::AsRawFd;

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;
use std::{mem, ptr};

use super::signals;
use super::sys::{self, checked};

/// Whether this system lets a keeper adopt orphans.
pub const ADOPTS: bool = cfg!(target_os = "linux");

/// How to start a command. These run after the fork.
pub trait Start: Send + Sync + 'static {
    fn adopts(&self) -> bool {
        ADOPTS
    }

    /// How long the command has between SIGTERM and SIGKILL, if attestry is killed.
    fn time_to_tidy(&self) -> Duration {
        Duration::ZERO
    }

    /// The part of the process that is to become the command.
    fn enter(&self) -> io::Result<()> {
        Ok(())
    }
}

/// What the keeper tells attestry.
#[derive(Clone, Copy)]
pub enum Report {
    Forked { pid: i32 },
    Ended { status: i32 },
}

impl Report {
    pub fn send(self, to: &PipeWriter) {
        let (kind, value) = match self {
            Self::Forked { pid } => (0, pid),
            Self::Ended { status } => (1, status),
        };
        let [a, b, c, d] = value.to_ne_bytes();
        let _ = rustix::io::write(to, &[kind, a, b, c, d]);
    }

    /// The next report; none once the keeper has exited.
    pub fn receive(mut from: &PipeReader) -> Option<Self> {
        let mut message = [0; 5];
        from.read_exact(&mut message).ok()?;
        let [kind, value @ ..] = message;
        let value = i32::from_ne_bytes(value);
        Some(match kind {
            0 => Self::Forked { pid: value },
            _ => Self::Ended { status: value },
        })
    }
}

/// Makes `command` spawn a keeper, whose child runs the program.
pub fn install(command: &mut Command, start: Arc<impl Start>, reports: PipeWriter) {
    let recorder = std::process::id().cast_signed();
    // SAFETY: `split` makes only system calls, on memory that was prepared before the fork.
    unsafe { command.pre_exec(move || split(&*start, &reports, recorder)) };
}

/// Returns only in the process that is to become the command.
fn split(start: &impl Start, reports: &PipeWriter, recorder: i32) -> io::Result<()> {
    // SAFETY: zeros are a valid set, and each pointer is to a local.
    let inherited = unsafe {
        let (mut all, mut inherited) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&raw mut all);
        libc::sigprocmask(libc::SIG_SETMASK, &raw const all, &raw mut inherited);
        inherited
    };
    // An ignored SIGCHLD would discard the command's status.
    signals::overhear(libc::SIGCHLD);
    if start.adopts() {
        adopt_orphans()?;
    }
    // SAFETY: this process has one thread.
    let pid = checked(unsafe { libc::fork() })?;
    if pid != 0 {
        Report::Forked { pid }.send(reports);

        keep(pid, reports, recorder, start.time_to_tidy());
    }

    start.enter()?;
    // SAFETY: the set is the one saved above, and the default action needs no handler.
    unsafe {
        // A Ctrl-C that came since the fork must end this process, not be noted by it.
        libc::signal(libc::SIGINT, libc::SIG_DFL);
        libc::sigprocmask(libc::SIG_SETMASK, &raw const inherited, ptr::null_mut());
    }
    Ok(())
}

fn keep(command: i32, reports: &PipeWriter, recorder: i32, mut time_to_tidy: Duration) -> ! {
    // SAFETY: each pointer is to a local, and no closed descriptor is used again, since this
    // function never returns.
    unsafe {
        // Outside attestry's group, it survives a SIGKILL of that group and can clear up.
        libc::setpgid(0, 0);
        close_all_but(reports.as_raw_fd());
        let mut wakers = mem::zeroed();
        libc::sigemptyset(&raw mut wakers);
        libc::sigaddset(&raw mut wakers, libc::SIGCHLD);
        loop {
            let mut status = 0;
            match libc::waitpid(-1, &raw mut status, libc::WNOHANG) {
                -1 => libc::_exit(0),
                0 => {
                    if libc::getppid() != recorder {
                        if !time_to_tidy.is_zero() {
                            signal_children(libc::SIGTERM);
                            let _ = sys::poll([], Some(mem::take(&mut time_to_tidy)));
                        }
                        signal_children(libc::SIGKILL);
                    }
                    libc::sigwait(&raw const wakers, &raw mut status);
                }
                pid if pid == command => Report::Ended { status }.send(reports),
                _ => {}
            }
        }
    }
}

/// # Safety
/// Nothing may use another descriptor afterwards.
unsafe fn close_all_but(kept: i32) {
    // SAFETY: takes no pointers; the caller answers for the descriptors.
    unsafe {
        #[cfg(target_os = "linux")]
        if libc::syscall(libc::SYS_close_range, 0, kept - 1, 0) == 0
            && libc::syscall(libc::SYS_close_range, kept + 1, i32::MAX, 0) == 0
        {
            return;
        }
        for fd in (0..libc::getdtablesize().min(1 << 16)).filter(|fd| *fd != kept) {
            libc::close(fd);
        }
    }
}

/// Also asks to be woken when attestry dies.
#[cfg(target_os = "linux")]
fn adopt_orphans() -> io::Result<()> {
    // SAFETY: the name is a C string of under 16 bytes; the other calls take no pointers.
    unsafe {
        libc::prctl(libc::PR_SET_NAME, c"keeper".as_ptr());
        checked(libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGCHLD as libc::c_ulong))?;
        checked(libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong)).map(drop)
    }
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans() -> io::Result<()> {
    Ok(())
}

/// When they die, their own children are adopted, and are signalled in the next round.
fn signal_children(signal: i32) {
    let mut list = [0_u8; 4096];
    // SAFETY: the path is a C string, and the read stays within the buffer.
    let length = unsafe {
        let fd = libc::open(c"/proc/thread-self/children".as_ptr(), libc::O_RDONLY);
        let length = libc::read(fd, list.as_mut_ptr().cast(), list.len());
        libc::close(fd);
        length.try_into().unwrap_or(0)
    };
    // A space follows each whole number.
    for word in list[..length].split_inclusive(|byte| *byte == b' ') {
        let number = str::from_utf8(word).ok().and_then(|word| word.strip_suffix(' '));
        if let Some(pid) = number.and_then(|number| number.parse().ok()) {
            sys::kill(pid, signal);
        }
    }
}
