//! What a sandbox is asked to enforce.

use std::collections::BTreeSet;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// Services that run any program for their client, outside the sandbox. These are relative to
/// `/run` and to the user's own runtime folder.
const LAUNCHERS: [&str; 7] = [
    "docker.sock",
    "containerd/containerd.sock",
    "podman/podman.sock",
    "systemd/private",
    "dbus/system_bus_socket",
    "bus",
    "crio/crio.sock",
];

/// The paths that a command must not reach. Each exists, and is canonical.
#[derive(Clone, Debug, Default)]
pub struct Guards {
    /// Files, folders and sockets that cannot be opened.
    pub hidden: BTreeSet<PathBuf>,
    /// Hidden too, where the system can do that: a sandbox is not refused for their sake.
    pub also_hidden: BTreeSet<PathBuf>,
    /// Files and folders that cannot be written to, renamed or replaced.
    pub read_only: BTreeSet<PathBuf>,
    /// Whether the ways around those are closed too: other mounts, and the kernel's settings.
    #[cfg_attr(not(target_os = "linux"), allow(dead_code))]
    pub is_strict: bool,
}

impl Guards {
    /// Hides these secrets, and nothing else.
    pub fn hiding(secrets: impl IntoIterator<Item = PathBuf>) -> Result<Self, String> {
        Ok(Self { hidden: resolve(secrets)?, ..Self::default() })
    }

    /// Also protects `evidence`, and hides `agent`, the disks and the services that run programs.
    pub fn strictly(
        mut self,
        evidence: Vec<PathBuf>,
        agent: Option<PathBuf>,
    ) -> Result<Self, String> {
        let own = PathBuf::from(format!("/run/user/{}", crate::process::sys::user()));
        let runtime = std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from);
        let folders = ["/run".into(), own].into_iter().chain(runtime);
        let sockets = folders.flat_map(|folder| LAUNCHERS.map(|socket| folder.join(socket)));
        self.also_hidden.extend(sockets.chain(agent).filter_map(|path| path.canonicalize().ok()));
        disks(Path::new("/dev"), &mut self.also_hidden);
        Ok(Self { read_only: resolve(evidence)?, is_strict: true, ..self })
    }

    pub(super) fn all_hidden(&self) -> impl DoubleEndedIterator<Item = &PathBuf> {
        self.hidden.iter().chain(&self.also_hidden)
    }
}

/// A sandbox guards one name of a file, so a file that has a second cannot be guarded.
fn resolve(paths: impl IntoIterator<Item = PathBuf>) -> Result<BTreeSet<PathBuf>, String> {
    let mut resolved = BTreeSet::new();
    for path in paths.into_iter().filter_map(|path| path.canonicalize().ok()) {
        let unusable = |cause: io::Error| format!("cannot guard {}: {cause}", path.display());
        let metadata = path.metadata().map_err(unusable)?;
        if metadata.is_file() && metadata.nlink() > 1 {
            let path = path.display();
            return Err(format!("{path} has another hard link; replace it with a copy"));
        }
        resolved.insert(path);
    }
    Ok(resolved)
}

/// Whoever may open a disk can read every file on it.
fn disks(folder: &Path, found: &mut BTreeSet<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_type() {
            Ok(kind) if kind.is_block_device() => drop(found.insert(entry.path())),
            Ok(kind) if kind.is_dir() && entry.file_name() != "shm" => disks(&entry.path(), found),
            _ => {}
        }
    }
}

/// A copy of a tree, to be shown at the work tree's path.
#[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux can show one"))]
pub struct View<'a> {
    pub root: &'a Path,
    pub copy: &'a Path,
    /// A folder that holds the parts of an overlay: `copy` lies over `mask` and `source`, and
    /// `work` is the kernel's.
    pub layer: Option<&'a Path>,
    /// Folders to show read-only within it: where each is, and where it is to stand.
    pub mounts: Vec<(PathBuf, PathBuf)>,
    /// The paths below `root` that the overlay lets through.
    pub lent: Vec<PathBuf>,
}

/// Why there are no namespaces.
pub enum Unavailable {
    /// Only the overlay cannot be had.
    #[cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux has overlays"))]
    Layer,
    /// The cause, and the fix where one is known.
    Namespaces(String),
}
