//! The `.git` of a copy, through which a command can read the repository.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::files;
use crate::format::CommitId;
use crate::tree::Workspace;

/// Gives the copy its `.git`. With a `base`, that has a HEAD and an index of its own, so that
/// `git ls-files` and `git describe` speak of the base. Returns what must be mounted, and where, if
/// the copy `covers` the work tree.
pub fn provide(
    workspace: &Workspace,
    copy: &Path,
    base: Option<&CommitId>,
    covers: bool,
) -> Result<Vec<(PathBuf, PathBuf)>> {
    let (real, place) = (workspace.root().join(".git"), copy.join(".git"));
    let Some(common) = workspace.common_dir() else { return Ok(Vec::new()) };
    let is_covered = covers && common.starts_with(workspace.root());
    let shown = if base.is_some() && is_covered { real.join("common") } else { common.into() };
    let create = || {
        files::remove(&place)?;
        match base {
            Some(commit) => {
                fs::create_dir_all(place.join("common"))?;
                fs::write(place.join("commondir"), shown.as_os_str().as_bytes())?;
                fs::write(place.join("HEAD"), format!("{commit}\n"))?;
                Ok(Vec::from_iter(is_covered.then(|| (common.into(), shown.clone()))))
            }
            None if !real.exists() => Ok(Vec::new()),
            None if !covers => symlink(real.canonicalize()?, &place).map(|()| Vec::new()),
            None => {
                if real.is_dir() { fs::create_dir(&place) } else { fs::write(&place, "") }?;
                Ok(vec![(real.clone(), real.clone())])
            }
        }
    };
    let mounts = create().map_err(|e| Error::io("write", &place, &e))?;
    base.map_or(Ok(()), |commit| workspace.write_index(commit, &place.join("index")))?;
    Ok(mounts)
}
