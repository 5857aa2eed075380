//! Seccomp user notification: the kernel pauses each `open` and `exec` until we have seen it.
#![allow(unsafe_code)]

use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::{mem, ptr};

use libc::{c_long, c_ulong, sock_filter};

use crate::process::sys::checked;

/// From <linux/audit.h>. Calls made through another table, as by a 32-bit program, go unseen.
const ARCHITECTURE: u32 = cfg_select! {
    target_arch = "x86_64" => { 0xc000_003e }
    target_arch = "aarch64" => { 0xc000_00b7 }
    _ => { 0xc000_00f3 }
};

/// The newer architectures have only `openat`.
const OPEN: c_long = cfg_select! {
    target_arch = "x86_64" => { libc::SYS_open }
    _ => { libc::SYS_openat }
};

// From <linux/seccomp.h>.
const RECEIVE: u32 = 0xc050_2100;
const SEND: u32 = 0xc018_2101;
const SET_FLAGS: u32 = 0x4008_2104;
const SYNC_WAKE_UP: c_ulong = 1;

/// No page is smaller, and no path longer.
const PAGE: usize = 4096;

const fn load(offset: usize) -> sock_filter {
    let code = (libc::BPF_LD | libc::BPF_W | libc::BPF_ABS) as u16;
    sock_filter { code, jt: 0, jf: 0, k: offset as u32 }
}

/// Skips `jt` instructions if the loaded word is `k`, else `jf`.
const fn compare(k: u32, jt: u8, jf: u8) -> sock_filter {
    sock_filter { code: (libc::BPF_JMP | libc::BPF_JEQ) as u16, jt, jf, k }
}

const fn answer(k: u32) -> sock_filter {
    sock_filter { code: libc::BPF_RET as u16, jt: 0, jf: 0, k }
}

static FILTER: [sock_filter; 10] = [
    load(mem::offset_of!(libc::seccomp_data, arch)),
    compare(ARCHITECTURE, 0, 6),
    load(mem::offset_of!(libc::seccomp_data, nr)),
    compare(OPEN as u32, 5, 0),
    compare(libc::SYS_openat as u32, 4, 0),
    compare(libc::SYS_openat2 as u32, 3, 0),
    compare(libc::SYS_execve as u32, 2, 0),
    compare(libc::SYS_execveat as u32, 1, 0),
    answer(libc::SECCOMP_RET_ALLOW),
    answer(libc::SECCOMP_RET_USER_NOTIF),
];

/// A control message that carries one descriptor, as 64-bit Linux lays it out.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    fd: i32,
}

/// Lends `call` a message of one error number and room for one descriptor, and returns both.
fn exchange(
    mut code: i32,
    fd: Option<i32>,
    call: impl FnOnce(*mut libc::msghdr) -> isize,
) -> io::Result<(i32, Option<i32>)> {
    // SAFETY: zeros are valid for both.
    let (mut rights, mut message): (Rights, libc::msghdr) =
        unsafe { (mem::zeroed(), mem::zeroed()) };
    let mut data = libc::iovec { iov_base: (&raw mut code).cast(), iov_len: size_of::<i32>() };
    (message.msg_iov, message.msg_iovlen) = (&raw mut data, 1);
    if let Some(fd) = fd {
        rights.header.cmsg_len = (size_of::<libc::cmsghdr>() + size_of::<i32>()) as _;
        (rights.header.cmsg_level, rights.header.cmsg_type) = (libc::SOL_SOCKET, libc::SCM_RIGHTS);
        rights.fd = fd;
        message.msg_control = (&raw mut rights).cast();
        message.msg_controllen = size_of::<Rights>() as _;
    }
    checked(call(&raw mut message))?;
    Ok((code, (message.msg_controllen > 0).then_some(rights.fd)))
}

/// The command's side: it puts the filter on, and sends us the listener.
pub struct Probe(pub(super) UnixStream);

impl Probe {
    /// Runs between `fork` and `exec`. If it fails, the command runs untraced and we learn why.
    pub fn attach(&self) {
        let listener = install();
        let code = listener.as_ref().err().and_then(io::Error::raw_os_error).unwrap_or(0);
        // SAFETY: `exchange` lends a valid message.
        let send = |message: *mut _| unsafe { libc::sendmsg(self.0.as_raw_fd(), message, 0) };
        let _ = exchange(code, listener.as_ref().ok().map(AsRawFd::as_raw_fd), send);
    }
}

fn install() -> io::Result<OwnedFd> {
    let program = libc::sock_fprog { len: FILTER.len() as u16, filter: FILTER.as_ptr().cast_mut() };
    let set = |flags: c_ulong| {
        let (mode, flags) =
            (libc::SECCOMP_SET_MODE_FILTER, flags | libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
        // SAFETY: the program outlives the call, which only reads it.
        checked(unsafe { libc::syscall(libc::SYS_seccomp, mode, flags, &raw const program) })
    };
    let (on, none): (c_ulong, c_ulong) = (1, 0);
    // SAFETY: takes no pointers.
    checked(unsafe { libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, none, none, none) })?;
    // Since Linux 5.19, a signal need not make a paused call fail.
    let fd = set(libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV).or_else(|_| set(0))?;
    // SAFETY: the new descriptor has no other owner.
    Ok(unsafe { OwnedFd::from_raw_fd(fd as i32) })
}

/// Our side.
pub struct Listener(OwnedFd);

/// A paused system call.
pub struct Call(libc::seccomp_notif);

impl Listener {
    pub fn receive(from: &UnixStream) -> io::Result<Self> {
        let flags = libc::MSG_CMSG_CLOEXEC;
        // SAFETY: `exchange` lends a valid message.
        let receive = |message| unsafe { libc::recvmsg(from.as_raw_fd(), message, flags) };
        match exchange(libc::ESRCH, Some(-1), receive)? {
            // SAFETY: the kernel has just made this descriptor for us, and the request takes no
            // pointer. Since Linux 6.6 it saves a trip through the scheduler on each call.
            (0, Some(fd)) => unsafe {
                libc::ioctl(fd, SET_FLAGS as _, SYNC_WAKE_UP);
                Ok(Self(OwnedFd::from_raw_fd(fd)))
            },
            (code, _) => Err(io::Error::from_raw_os_error(code)),
        }
    }

    pub fn fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }

    pub fn next(&self) -> io::Result<Call> {
        // SAFETY: the kernel wants a zeroed record, and the request's size is that record's.
        unsafe {
            let mut call: libc::seccomp_notif = mem::zeroed();
            checked(libc::ioctl(self.0.as_raw_fd(), RECEIVE as _, &raw mut call))?;
            Ok(Call(call))
        }
    }

    /// Lets the call go on. It fails if the caller has gone, and what was read of it is then void.
    pub fn resume(&self, call: &Call) -> io::Result<()> {
        let flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
        let reply = libc::seccomp_notif_resp { id: call.0.id, val: 0, error: 0, flags };
        // SAFETY: the request's size is that of the reply.
        checked(unsafe { libc::ioctl(self.0.as_raw_fd(), SEND as _, &raw const reply) }).map(drop)
    }
}

impl Call {
    pub fn pid(&self) -> u32 {
        self.0.pid
    }

    /// If the call reads a file: the descriptor of the folder it starts from, and the path.
    pub fn reads(&self) -> Option<(i32, Vec<u8>)> {
        let [a, b, c, ..] = self.0.data.args;
        let (folder, path, flags) = match c_long::from(self.0.data.nr) {
            libc::SYS_openat => (a as i32, b, c),
            libc::SYS_openat2 => {
                let mut flags = [0; 8];
                self.peek(c, &mut flags)?;
                (a as i32, b, u64::from_ne_bytes(flags))
            }
            libc::SYS_execveat => (a as i32, b, 0),
            libc::SYS_execve => (libc::AT_FDCWD, a, 0),
            _ => (libc::AT_FDCWD, a, b),
        };
        let unread =
            libc::O_WRONLY | libc::O_TRUNC | libc::O_EXCL | libc::O_PATH | libc::O_DIRECTORY;
        (flags as i32 & unread == 0).then(|| Some((folder, self.string(path)?)))?
    }

    fn string(&self, mut address: u64) -> Option<Vec<u8>> {
        let mut text = Vec::new();
        let mut page = [0; PAGE];
        while text.len() < PAGE {
            // The next page may not be mapped.
            let part = &mut page[address as usize % PAGE..];
            self.peek(address, part)?;
            let end = memchr::memchr(0, part);
            text.extend_from_slice(&part[..end.unwrap_or(part.len())]);
            if end.is_some() {
                return Some(text);
            }
            address = address.wrapping_add(part.len() as u64);
        }
        None
    }

    /// Copies from the caller's memory.
    fn peek(&self, address: u64, into: &mut [u8]) -> Option<()> {
        let length = into.len();
        let remote = libc::iovec {
            iov_base: ptr::without_provenance_mut(address as usize),
            iov_len: length,
        };
        let local = IoSliceMut::new(into);
        // SAFETY: an `IoSliceMut` is an `iovec`, and the remote address is never used here.
        let count = unsafe {
            let local = (&raw const local).cast();
            libc::process_vm_readv(self.0.pid.cast_signed(), local, 1, &raw const remote, 1, 0)
        };
        (count == length.cast_signed()).then_some(())
    }
}
