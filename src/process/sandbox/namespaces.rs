//! A sandbox of one user namespace and one mount namespace, which all the commands of a check share.
//!
//! Mounts hide or freeze the guarded paths. The user namespace does the rest: the kernel lets no
//! process in it, even one that is root there, open the memory, environment, descriptors or root
//! folder of a process outside.
//!
//! A short-lived child builds the namespaces, and our descriptors then keep them alive.

#![allow(unsafe_code)]

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags, ResolveFlags};
use rustix::process::{self, DumpableBehavior, Pid, WaitOptions};
use rustix::thread::{self, CapabilitySet, UnshareFlags};

use super::guards::{Guards, Unavailable, View};
use super::mounts::{self, Step};
use crate::process::sys::{self, checked};

/// The capabilities that root keeps, within the namespace. Builds that run as root use them, and
/// none can undo a mount.
const KEPT_CAPABILITIES: CapabilitySet = (CapabilitySet::CHOWN.union(CapabilitySet::DAC_OVERRIDE))
    .union(CapabilitySet::FOWNER.union(CapabilitySet::FSETID))
    .union(CapabilitySet::KILL.union(CapabilitySet::SETFCAP))
    .union(CapabilitySet::SETGID.union(CapabilitySet::SETUID));

/// Kernel settings, each with the value that forbids user namespaces and one that allows them. The
/// first is Ubuntu's from 24.04 on, and the second is older Debian's.
const SWITCHES: [(&str, &str, &str); 3] = [
    ("kernel.apparmor_restrict_unprivileged_userns", "1", "0"),
    ("kernel.unprivileged_userns_clone", "0", "1"),
    ("user.max_user_namespaces", "0", "15000"),
];

pub struct Namespaces {
    user: File,
    mounts: File,
    /// The root folder, as its commands see it.
    root: File,
}

/// The child that builds the namespaces. It exits once this is dropped.
struct Builder {
    pid: i32,
    channel: UnixStream,
}

impl Builder {
    fn start(steps: &[Step]) -> io::Result<Self> {
        let (channel, theirs) = UnixStream::pair()?;
        // SAFETY: the child makes only system calls, on memory that was prepared before the fork.
        let pid = checked(unsafe { libc::fork() })?;
        if pid == 0 {
            drop(channel);
            let _ = build(steps, &theirs);
            // SAFETY: runs no code of ours or of a library.
            unsafe { libc::_exit(0) }
        }
        Ok(Self { pid, channel })
    }

    /// How its next piece of work went.
    fn result(&self) -> io::Result<()> {
        let mut code = [0; 4];
        (&self.channel).read_exact(&mut code)?;
        match i32::from_ne_bytes(code) {
            0 => Ok(()),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    fn file(&self, name: &str) -> String {
        format!("/proc/{}/{name}", self.pid)
    }

    /// Ids stay what they are. Root maps them all, to keep its access to other users' files; only a
    /// process outside the namespace may do that.
    fn map_ids(&self) -> io::Result<()> {
        let map_all = |name: &str| {
            let range = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
                [first, _, count] => Some(format!("{first} {first} {count}\n")),
                _ => None,
            };
            let ours = fs::read_to_string(format!("/proc/self/{name}"))?;
            fs::write(self.file(name), ours.lines().filter_map(range).collect::<String>())
        };
        let map_own = |name, id: u32| fs::write(self.file(name), format!("{id} {id} 1\n"));
        map_all("uid_map").or_else(|_| map_own("uid_map", sys::user()))?;
        map_all("gid_map").or_else(|_| {
            fs::write(self.file("setgroups"), "deny")?;
            map_own("gid_map", process::getegid().as_raw())
        })?;
        (&self.channel).write_all(&[0])
    }
}

impl Drop for Builder {
    fn drop(&mut self) {
        let _ = self.channel.shutdown(std::net::Shutdown::Both);
        let _ = process::waitpid(Pid::from_raw(self.pid), WaitOptions::empty());
    }
}

/// The child's part. It reports each result, and stops at the first failure.
fn build(steps: &[Step], mut parent: &UnixStream) -> io::Result<()> {
    let report = |result: io::Result<()>| {
        let code = result.as_ref().err().map_or(0, |e| e.raw_os_error().unwrap_or(libc::EIO));
        (&*parent).write_all(&code.to_ne_bytes()).and(result)
    };
    // SAFETY: the table of descriptors is not among what is unshared.
    let unshared = unsafe { thread::unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNS) };
    // Otherwise its id maps could belong to root. It is in a namespace of its own by now, where no
    // other sandbox can reach its copy of the signer's memory.
    let opened = unshared.and_then(|()| process::set_dumpable_behavior(DumpableBehavior::Dumpable));
    report(opened.map_err(io::Error::from))?;
    parent.read_exact(&mut [0])?;
    steps.iter().try_for_each(|step| report(step.take()))?;
    parent.read_exact(&mut [0])
}

impl Namespaces {
    pub fn create(guards: &Guards, view: Option<&View<'_>>) -> Result<Self, Unavailable> {
        let failed = |work: &str, cause: io::Error| {
            Unavailable::Namespaces(match cause.raw_os_error() {
                Some(libc::ENOSYS) => format!("cannot {work}; that needs Linux 5.12 or later"),
                _ => format!("cannot {work}: {cause}"),
            })
        };
        let forbidden = |work: &str, cause: io::Error| {
            Unavailable::Namespaces(format!("cannot {work}: {cause}; {}", how_to_allow()))
        };
        let steps = mounts::steps(guards, view).map_err(|e| failed("name a path", e))?;
        let builder = Builder::start(&steps).map_err(|e| failed("start a process", e))?;
        let created = builder.result().and_then(|()| builder.map_ids());
        created.map_err(|e| forbidden("create a user namespace", e))?;
        for step in &steps {
            builder.result().map_err(|cause| match step {
                Step::View { is_layered: true, .. } => Unavailable::Layer,
                Step::Detach | Step::ForbidMounts => forbidden(&step.to_string(), cause),
                _ => failed(&step.to_string(), cause),
            })?;
        }
        let open = |name| File::open(builder.file(name)).map_err(|e| failed("keep a namespace", e));
        Ok(Self { user: open("ns/user")?, mounts: open("ns/mnt")?, root: open("root")? })
    }

    pub fn locate(&self, path: &Path) -> io::Result<(PathBuf, Option<OwnedFd>)> {
        let flags = OFlags::PATH | OFlags::CLOEXEC;
        let fd =
            rustix::fs::openat2(&self.root, path, flags, Mode::empty(), ResolveFlags::IN_ROOT)?;
        Ok((format!("/proc/self/fd/{}", fd.as_raw_fd()).into(), Some(fd)))
    }

    /// Safe between `fork` and `exec`.
    pub fn enter(&self) -> io::Result<()> {
        thread::move_into_link_name_space(self.user.as_fd(), None)?;
        thread::move_into_link_name_space(self.mounts.as_fd(), None)?;
        sys::close_inherited_on_exec()?;
        // The bounding set caps what this process and all its children gain by `exec`.
        for capability in (0..64).map(|bit| CapabilitySet::from_bits_retain(1 << bit)) {
            if !KEPT_CAPABILITIES.contains(capability) {
                match thread::remove_capability_from_bounding_set(capability) {
                    // This kernel has no such capability.
                    Err(rustix::io::Errno::INVAL) if capability.bits() >> 32 != 0 => break,
                    dropped => dropped?,
                }
            }
        }
        Ok(())
    }
}

/// Names the settings that forbid user namespaces here. If none does, a container's profile may.
fn how_to_allow() -> String {
    let forbidding = SWITCHES.iter().filter(|(name, forbids, _)| {
        let value = fs::read_to_string(format!("/proc/sys/{}", name.replace('.', "/")));
        value.is_ok_and(|value| value.trim() == *forbids)
    });
    let changes: String = forbidding.map(|(name, _, allows)| format!(" {name}={allows}")).collect();
    if changes.is_empty() {
        return "this system or container must allow unprivileged user namespaces, which Docker's \
                default seccomp profile does not"
            .into();
    }
    format!("allow unprivileged user namespaces: sudo sysctl -w{changes}")
}
