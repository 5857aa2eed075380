//! The steps that build a mount namespace. They are worked out before the fork, where allocating is
//! still safe, and taken after it.

#![allow(unsafe_code)]

use std::collections::BTreeSet;
use std::ffi::{CStr, CString};
use std::fmt;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::path::Path;

use rustix::fs::{CWD, Mode, OFlags};
use rustix::mount::{self, MountFlags, MountPropagationFlags, MoveMountFlags, OpenTreeFlags};

use super::guards::{Guards, View};
use crate::process::sys::{c_path, checked};

/// Through these and `/proc/sys`, root can have the kernel act outside the sandbox.
const KERNEL_SETTINGS: [&str; 2] = ["/proc/sysrq-trigger", "/sys"];

/// The names are those in the layer's folder. `volatile` spares a sync of the whole disk at the end.
const OVERLAY: &CStr = c"lowerdir=mask:source,upperdir=copy,workdir=work,userxattr,volatile";

// From <linux/mount.h>.
const READ_ONLY: u64 = 1;
const NO_DEVICES: u64 = 4;

/// The most folders that a view shows within itself.
const MOUNTS: usize = 2;

pub enum Step {
    /// Keeps our mounts from the host, and its new ones from us.
    Detach,
    /// Makes each folder a mount point, which cannot be renamed or removed, and then lays a copy
    /// of the earlier view over `top`. The pins still hold, but divide no file system, so moves
    /// and hard links across them keep working.
    Pin {
        top: CString,
        folders: Vec<CString>,
    },
    ReadOnly(CString),
    /// Shows `source` at `root`: a plain folder, or the overlay whose parts it holds.
    View {
        source: CString,
        is_layered: bool,
        root: CString,
        mounts: Vec<(CString, CString)>,
    },
    HideFolder(CString),
    HideFile(CString),
    /// Allows no more mount namespaces, and makes `/proc/sys` read-only. From a namespace without
    /// our mounts, a command could rename what they pin.
    ForbidMounts,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Detach => f.write_str("change mounts in a user namespace"),
            Self::ForbidMounts => f.write_str("forbid further mount namespaces"),
            Self::Pin { top, .. } => write!(f, "pin the folders in {}", top.to_string_lossy()),
            Self::ReadOnly(path) => write!(f, "make {} read-only", path.to_string_lossy()),
            Self::View { root, .. } => write!(f, "mount a copy at {}", root.to_string_lossy()),
            Self::HideFolder(path) | Self::HideFile(path) => {
                write!(f, "hide {}", path.to_string_lossy())
            }
        }
    }
}

pub fn steps(guards: &Guards, view: Option<&View<'_>>) -> io::Result<Vec<Step>> {
    // The view covers all of the work tree but what it lends.
    let is_there = |path: &&Path| {
        view.is_none_or(|view| {
            !path.starts_with(view.root) || view.lent.iter().any(|lent| path.starts_with(lent))
        })
    };
    let hidden: BTreeSet<&Path> =
        guards.all_hidden().map(|path| &**path).filter(is_there).collect();
    let mut read_only: Vec<&Path> =
        guards.read_only.iter().map(|path| &**path).filter(is_there).collect();
    let mut steps = vec![Step::Detach];
    if guards.is_strict {
        let guarded = guards.hidden.iter().chain(&guards.read_only);
        let parents: BTreeSet<&Path> = (guarded.flat_map(|path| path.ancestors().skip(1)))
            .filter(|path| view.is_none_or(|view| !path.starts_with(view.root)))
            .collect();
        // Reversed, a sorted set has what is in a folder before the folder.
        for top in parents.iter().filter(|path| path.parent() == Some(Path::new("/"))) {
            let below = parents.iter().rev().filter(|path| path.starts_with(top) && *path != top);
            let folders = below.map(|path| c_path(path)).collect::<io::Result<_>>()?;
            steps.push(Step::Pin { top: c_path(top)?, folders });
        }
        read_only.extend(KERNEL_SETTINGS.iter().map(Path::new).filter(|path| path.exists()));
    }
    if let Some(View { root, copy, layer, mounts, .. }) = view {
        let mounts = mounts.iter().map(|(source, place)| Ok((c_path(source)?, c_path(place)?)));
        steps.push(Step::View {
            source: c_path(layer.unwrap_or(copy))?,
            is_layered: layer.is_some(),
            root: c_path(root)?,
            mounts: mounts.collect::<io::Result<_>>()?,
        });
    }
    for path in read_only {
        steps.push(Step::ReadOnly(c_path(path)?));
    }
    for path in hidden.iter().rev() {
        steps.push(if path.is_dir() { Step::HideFolder } else { Step::HideFile }(c_path(path)?));
    }
    steps.extend(guards.is_strict.then_some(Step::ForbidMounts));
    Ok(steps)
}

impl Step {
    /// Does not allocate.
    pub fn take(&self) -> io::Result<()> {
        match self {
            Self::Detach => {
                let private = MountPropagationFlags::REC | MountPropagationFlags::PRIVATE;
                Ok(mount::mount_change(c"/", private)?)
            }
            Self::ForbidMounts => {
                // A detached copy counts as a namespace, so it is made first.
                let settings = copy_of(c"/proc/sys", READ_ONLY)?;
                let limit = c"/proc/sys/user/max_mnt_namespaces";
                rustix::io::write(rustix::fs::open(limit, OFlags::WRONLY, Mode::empty())?, b"0")?;
                attach(&settings, c"/proc/sys")
            }
            Self::Pin { top, folders } => {
                let view = copy_of(top, 0)?;
                folders.iter().try_for_each(|folder| cover(folder))?;
                attach(&view, top)
            }
            Self::View { source, is_layered, root, mounts } => {
                // They are taken before the view covers them.
                let mut held = [const { None }; MOUNTS];
                for (held, (source, _)) in held.iter_mut().zip(mounts) {
                    *held = Some(copy_of(source, READ_ONLY)?);
                }
                if *is_layered {
                    rustix::process::chdir(&**source)?;
                    mount::mount(c"overlay", &**root, c"overlay", MountFlags::empty(), OVERLAY)?;
                } else {
                    attach(&copy_of(source, 0)?, root)?;
                }
                held.iter().flatten().zip(mounts).try_for_each(|(tree, (_, at))| attach(tree, at))
            }
            Self::ReadOnly(path) => attach(&copy_of(path, READ_ONLY)?, path),
            Self::HideFolder(path) => cover(path),
            // A device on a mount that allows none cannot be opened, even by root.
            Self::HideFile(path) => attach(&copy_of(c"/dev/null", READ_ONLY | NO_DEVICES)?, path),
        }
    }
}

/// Mounts an empty folder.
fn cover(folder: &CStr) -> io::Result<()> {
    Ok(mount::mount(c"tmpfs", folder, c"tmpfs", MountFlags::RDONLY, None)?)
}

/// A detached copy of the mounts at and below `path`, with these attributes added.
fn copy_of(path: &CStr, attributes: u64) -> io::Result<OwnedFd> {
    let flags = OpenTreeFlags::OPEN_TREE_CLONE
        | OpenTreeFlags::OPEN_TREE_CLOEXEC
        | OpenTreeFlags::AT_RECURSIVE;
    let tree = mount::open_tree(CWD, path, flags)?;
    // Set, cleared, propagation and user namespace: a `struct mount_attr`.
    let change = [attributes, 0, 0, 0];
    let (fd, whole) = (tree.as_raw_fd(), libc::AT_EMPTY_PATH | libc::AT_RECURSIVE);
    // SAFETY: the path is a C string, and the size is that of `change`.
    checked(unsafe {
        libc::syscall(
            libc::SYS_mount_setattr,
            fd,
            c"".as_ptr(),
            whole,
            change.as_ptr(),
            size_of_val(&change),
        )
    })?;
    Ok(tree)
}

fn attach(tree: &OwnedFd, target: &CStr) -> io::Result<()> {
    Ok(mount::move_mount(tree, c"", CWD, target, MoveMountFlags::MOVE_MOUNT_F_EMPTY_PATH)?)
}
