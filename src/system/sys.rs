//! Safe forms of the system calls that the standard library lacks.
#![allow(unsafe_code)]

use std::ffi::CString;
use std::io;
use std::os::fd::{AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;

/// Turns the -1 of a failed call into its error. Safe between `fork` and `exec`.
pub fn checked<T: PartialEq + From<i8>>(result: T) -> io::Result<T> {
    if result == T::from(-1) { Err(io::Error::last_os_error()) } else { Ok(result) }
}

pub fn c_path(path: &Path) -> io::Result<CString> {
    Ok(CString::new(path.as_os_str().as_bytes())?)
}

pub fn may_execute(path: &Path) -> bool {
    // SAFETY: the path is a C string that outlives the call.
    c_path(path).is_ok_and(|path| unsafe { libc::access(path.as_ptr(), libc::X_OK) } == 0)
}

/// Signals a process, or a group if `pid` is negative. One that is gone already is no error.
pub fn kill(pid: i32, signal: i32) {
    // 0, 1 and -1 would mean our own group, init and everyone.
    if pid.abs() > 1 {
        // SAFETY: takes no pointers.
        unsafe { libc::kill(pid, signal) };
    }
}

/// Whether any process is in this group.
pub fn group_exists(group: i32) -> bool {
    // SAFETY: takes no pointers, and signal 0 is never delivered.
    group > 1 && unsafe { libc::kill(-group, 0) } == 0
}

/// Starts a new session. Safe between `fork` and `exec`.
pub fn lead_session() -> io::Result<()> {
    // SAFETY: takes no arguments.
    checked(unsafe { libc::setsid() }).map(drop)
}

/// Keeps a program from the descriptors that we inherited, one of which could lead to the key. Safe
/// between `fork` and `exec`.
#[cfg(target_os = "linux")]
pub fn close_inherited_on_exec() -> io::Result<()> {
    let flags = libc::CLOSE_RANGE_CLOEXEC;
    // SAFETY: takes no pointers, and closes nothing before `exec`.
    checked(unsafe { libc::syscall(libc::SYS_close_range, 3, i32::MAX, flags) }).map(drop)
}

/// The id of the user who owns the files that we create.
pub fn user() -> u32 {
    // SAFETY: takes no arguments.
    unsafe { libc::geteuid() }
}

/// Makes a write to our own end of a pipe take only what fits.
pub fn never_block(pipe: BorrowedFd) -> io::Result<()> {
    // SAFETY: takes no pointers.
    checked(unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETFL, libc::O_NONBLOCK) }).map(drop)
}

/// Waits for events, and returns those of each descriptor: none after a timeout or a signal.
pub fn poll<const N: usize>(
    watched: [(Option<BorrowedFd>, i16); N],
    timeout: Option<Duration>,
) -> io::Result<[i16; N]> {
    let mut fds = watched.map(|(fd, events)| libc::pollfd {
        fd: fd.map_or(-1, |fd| fd.as_raw_fd()),
        events,
        revents: 0,
    });
    let milliseconds =
        timeout.map_or(-1, |t| t.as_micros().div_ceil(1000).try_into().unwrap_or(i32::MAX));
    // SAFETY: the array holds N entries.
    match checked(unsafe { libc::poll(fds.as_mut_ptr(), N as libc::nfds_t, milliseconds) }) {
        Err(e) if e.kind() != io::ErrorKind::Interrupted => Err(e),
        _ => Ok(fds.map(|fd| fd.revents)),
    }
}

/// One unbuffered write, which takes none of the standard library's locks.
pub fn write(fd: BorrowedFd, bytes: &[u8]) -> io::Result<usize> {
    // SAFETY: the pointer and length are those of a slice.
    checked(unsafe { libc::write(fd.as_raw_fd(), bytes.as_ptr().cast(), bytes.len()) })
        .map(isize::unsigned_abs)
}

/// Our standard output or error.
pub fn standard(fd: i32) -> BorrowedFd<'static> {
    // SAFETY: the runtime opens these before `main` if they are closed, and nothing closes them.
    unsafe { BorrowedFd::borrow_raw(fd) }
}

/// How many bytes wait in a pipe.
pub fn unread(pipe: BorrowedFd) -> io::Result<usize> {
    let mut count: libc::c_int = 0;
    // SAFETY: FIONREAD writes one int.
    checked(unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &raw mut count) })?;
    Ok(count.try_into().unwrap_or(0))
}

/// Makes a pipe as large as any user may, so that a fast writer is stopped less often.
#[cfg(target_os = "linux")]
pub fn widen(pipe: BorrowedFd) {
    // SAFETY: takes no pointers. A refusal costs only speed.
    unsafe { libc::fcntl(pipe.as_raw_fd(), libc::F_SETPIPE_SZ, 1 << 20) };
}

#[cfg(not(target_os = "linux"))]
pub fn widen(_: BorrowedFd) {}
