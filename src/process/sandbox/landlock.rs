//! A sandbox of Landlock rules, for a Linux that allows no user namespaces.
//!
//! Landlock can only grant, and a grant covers all that is below a folder. So each folder above a
//! guarded path gets none, and its other entries get their own. No new file can be made directly in
//! such a folder. Landlock also keeps a command from the memory and environment of processes outside.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::io;
use std::ops::Bound;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;
use std::process::Command;

use landlock::{
    ABI, Access, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError,
};

use super::guards::Guards;
use crate::format::predicate::SandboxLevel;
use crate::process::sys::{self, checked};

/// The first version that can deny a socket. An older kernel enforces the rights that it knows.
const NEWEST: ABI = ABI::V9;

type Rights = BitFlags<AccessFs>;

pub struct Rules(OwnedFd);

fn is_enforced(right: AccessFs) -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(right).is_ok()
}

impl Rules {
    pub const LEVEL: SandboxLevel = SandboxLevel::Landlock;

    pub fn create(guards: &Guards) -> Result<Self, String> {
        // The first version forbids every move of a file to another folder.
        if !is_enforced(AccessFs::Refer) {
            return Err("Landlock is switched off, or older than Linux 5.19's".into());
        }
        let is_socket = |path: &&_| Path::metadata(path).is_ok_and(|m| m.file_type().is_socket());
        let socket = guards.hidden.iter().map(|path| &**path).find(is_socket);
        if let Some(socket) = socket.filter(|_| !is_enforced(AccessFs::ResolveUnix)) {
            let socket = socket.display();
            return Err(format!(
                "this Landlock cannot hide the socket {socket}; sign with a key file"
            ));
        }
        let read_only = guards.read_only.iter().map(|path| (&**path, AccessFs::from_read(NEWEST)));
        let hidden = guards.all_hidden().map(|path| (&**path, Rights::EMPTY));
        let guarded = read_only.chain(hidden).collect();
        let create = || {
            let all = AccessFs::from_all(NEWEST);
            let mut rules = Ruleset::default().handle_access(all)?.create()?;
            add(&mut rules, Path::new("/"), AccessFs::ReadDir.into())?;
            grant(&mut rules, Path::new("/"), all, &guarded).map(|()| rules)
        };
        let rules = create().map_err(|e| format!("Landlock refuses the rules: {e}"))?;
        Option::from(rules).map(Self).ok_or_else(|| "Landlock is switched off".into())
    }

    pub fn wrap(&self, _: &Path) -> Option<Command> {
        None
    }

    /// Safe between `fork` and `exec`.
    pub fn enter(&self) -> io::Result<()> {
        rustix::thread::set_no_new_privs(true)?;
        // SAFETY: takes no pointers.
        checked(unsafe { libc::syscall(libc::SYS_landlock_restrict_self, self.0.as_raw_fd(), 0) })?;
        sys::close_inherited_on_exec()
    }
}

/// Grants `rights` at `path` and below, but for the paths that have rights of their own.
fn grant(
    rules: &mut RulesetCreated,
    path: &Path,
    rights: Rights,
    guarded: &BTreeMap<&Path, Rights>,
) -> Result<(), RulesetError> {
    let rights = guarded.get(path).copied().unwrap_or(rights);
    let mut later = guarded.range::<Path, _>((Bound::Excluded(path), Bound::Unbounded));
    if !later.next().is_some_and(|(next, _)| next.starts_with(path)) {
        return add(rules, path, rights);
    }
    // What a link leads to is judged by its own path.
    let entries = path.read_dir().into_iter().flatten().flatten();
    (entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_symlink())))
        .try_for_each(|entry| grant(rules, &entry.path(), rights, guarded))
}

/// A path that has gone, or that we cannot reach ourselves, needs no rule.
fn add(rules: &mut RulesetCreated, path: &Path, rights: Rights) -> Result<(), RulesetError> {
    match PathFd::new(path) {
        Ok(fd) if !rights.is_empty() => rules.add_rule(PathBeneath::new(fd, rights)).map(drop),
        _ => Ok(()),
    }
}
