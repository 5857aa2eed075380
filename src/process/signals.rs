//! Noting the signals that ask us to stop, so that the run can still be recorded. An alarm then sees
//! to it that we do stop, even inside a call that nothing else could end.
#![allow(unsafe_code)]

use std::os::unix::thread::JoinHandleExt;
use std::sync::Once;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicU32};
use std::thread::JoinHandle;
use std::time::Duration;
use std::{mem, ptr};

use libc::c_int;

use super::sys;

static FIRST: AtomicI32 = AtomicI32::new(0);
static LATEST: AtomicI32 = AtomicI32::new(0);
static LATEST_WAS_TYPED: AtomicBool = AtomicBool::new(false);
static COUNT: AtomicU32 = AtomicU32::new(0);

/// How many seconds our own work may go on after the first signal, or after the last command.
static LAST_RESORT: AtomicU32 = AtomicU32::new(20);
/// How many commands are running.
static COMMANDS: AtomicU32 = AtomicU32::new(0);

/// Breaks a thread out of a system call. By default this signal does nothing.
const WAKE: c_int = libc::SIGURG;

/// From now on SIGINT, SIGTERM, SIGHUP and SIGQUIT are noted and forwarded, and do not kill us.
pub fn catch_signals() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP, libc::SIGQUIT] {
            // Under `nohup`, neither we nor the command should hear of a hang-up.
            if signal != libc::SIGHUP || !is_ignored(signal) {
                handle(signal, note as *const (), libc::SA_SIGINFO | libc::SA_RESTART);
            }
        }
        // A write past the limit on file size then fails, like one to a full disk.
        if !is_ignored(libc::SIGXFSZ) {
            overhear(libc::SIGXFSZ);
        }
        overhear(WAKE);
    });
}

/// The first signal that asked us to stop.
pub fn cancelled() -> Option<i32> {
    Some(FIRST.load(SeqCst)).filter(|signal| *signal != 0)
}

/// Gives the work that starts now this many seconds, from now or from a signal yet to come.
pub fn allow(seconds: u32) {
    LAST_RESORT.store(seconds, SeqCst);
    set_alarm();
}

/// Holds the alarm back while a command runs. That may be a long teardown, and signals reach it.
pub struct Running(());

impl Running {
    pub fn begin() -> Self {
        COMMANDS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        set_alarm();
        COMMANDS.fetch_sub(1, SeqCst);
    }
}

/// Does nothing unless we are cancelled. Safe in a handler.
fn set_alarm() {
    if cancelled().is_some() {
        handle(libc::SIGALRM, give_up as *const (), libc::SA_RESTART);
        // SAFETY: takes no pointers.
        unsafe { libc::alarm(LAST_RESORT.load(SeqCst)) };
    }
}

extern "C" fn give_up(_: c_int) {
    if COMMANDS.load(SeqCst) > 0 {
        return;
    }
    // A write to this very stream may be what holds us.
    let stderr = sys::standard(libc::STDERR_FILENO);
    let ready = sys::poll([(Some(stderr), libc::POLLOUT)], Some(Duration::ZERO));
    if ready.is_ok_and(|ready| ready == [libc::POLLOUT]) {
        let _ =
            rustix::io::write(stderr, b"error: cancelled, and what remained did not end in time\n");
    }
    // SAFETY: takes no pointers, and runs no code of ours or of a library.
    unsafe { libc::_exit(128 + FIRST.load(SeqCst)) }
}

/// A signal that asked us to stop.
#[derive(Clone, Copy)]
pub struct Request {
    pub signal: i32,
    /// It came from the keyboard, so the terminal's whole foreground group has had it.
    pub typed: bool,
}

/// Yields the requests that arrive after its making.
pub struct Watch(u32);

impl Watch {
    pub fn from_now() -> Self {
        Self(COUNT.load(SeqCst))
    }

    pub fn take(&mut self) -> Option<Request> {
        let count = COUNT.load(SeqCst);
        (mem::replace(&mut self.0, count) != count)
            .then(|| Request { signal: LATEST.load(SeqCst), typed: LATEST_WAS_TYPED.load(SeqCst) })
    }
}

/// Makes the system call in which `thread` is blocked return.
pub fn interrupt<T>(thread: &JoinHandle<T>) {
    // SAFETY: the handle is borrowed, so the thread has been neither joined nor detached.
    unsafe { libc::pthread_kill(thread.as_pthread_t() as libc::pthread_t, WAKE) };
}

/// Lets a signal arrive, and do nothing but interrupt. Safe between `fork` and `exec`.
pub fn overhear(signal: c_int) {
    extern "C" fn nothing(_: c_int) {}
    handle(signal, nothing as *const (), 0);
}

extern "C" fn note(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: with SA_SIGINFO the kernel passes a valid record.
    let (sender, code) = unsafe { ((*info).si_pid(), (*info).si_code) };
    // A sender outside our container has no process id either, but its code is that of `kill`.
    let from_kernel = sender == 0 && (code > 0 || !cfg!(target_os = "linux"));
    if FIRST.compare_exchange(0, signal, SeqCst, SeqCst).is_ok() {
        set_alarm();
    }
    LATEST.store(signal, SeqCst);
    LATEST_WAS_TYPED.store(from_kernel && matches!(signal, libc::SIGINT | libc::SIGQUIT), SeqCst);
    COUNT.fetch_add(1, SeqCst);
}

fn handle(signal: c_int, handler: *const (), flags: c_int) {
    // SAFETY: zeros are a valid action, and the handlers use only atomics and plain system calls.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = handler as libc::sighandler_t;
        action.sa_flags = flags;
        libc::sigaction(signal, &raw const action, ptr::null_mut());
    }
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid action, and with no new one the call only reads.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
