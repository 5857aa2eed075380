//! Finding the file that a command's first word names.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::sandbox::Sandbox;
use super::sys;
use crate::files;
use crate::format::predicate::{Argv, Ending, Executable};

/// Searched when the command has no PATH.
const DEFAULT_PATH: &str = "/usr/bin:/bin";

/// Looks as a shell started in `dir` would, and fails with the status that it would give.
pub fn resolve(
    argv: &Argv,
    dir: &Path,
    path: Option<&OsStr>,
    sandbox: Option<&Sandbox>,
) -> Result<Executable, Ending> {
    let locate = |path: &Path| sandbox.map_or_else(|| Ok((path.into(), None)), |s| s.locate(path));
    let refuse = |code, reason| Err(Ending::NotStarted { code, reason });
    let Some(word) = argv.0.first().filter(|word| !word.is_empty()) else {
        return refuse(127, "the command is empty".into());
    };
    if !locate(dir).is_ok_and(|(dir, _held)| dir.is_dir()) {
        return refuse(126, format!("there is no folder {} to run it in", dir.display()));
    }
    let is_path = word.0.contains(&b'/');
    let folders: Vec<PathBuf> = if is_path {
        vec![PathBuf::new()]
    } else {
        std::env::split_paths(path.unwrap_or(DEFAULT_PATH.as_ref())).collect()
    };
    let mut unusable = None;
    for folder in folders {
        let file: PathBuf = dir.join(folder).join(word.as_os_str()).components().collect();
        let Ok((found, _held)) = locate(&file) else { continue };
        let Ok(metadata) = found.metadata() else { continue };
        if metadata.is_file() && sys::may_execute(&found) {
            return Ok(Executable {
                digest: files::digest(&found).ok(),
                path: file.as_os_str().into(),
            });
        }
        if is_path || metadata.is_file() {
            unusable.get_or_insert(file);
        }
    }
    match unusable {
        Some(file) => refuse(126, format!("{} is not an executable file", file.display())),
        None if is_path => refuse(127, format!("{word} was not found")),
        None => refuse(127, format!("{word} was not found on PATH")),
    }
}
