//! Innocent reasons why files on disk differ from a commit. These explain a refusal; they decide
//! nothing.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;

use super::attributes::{self, Attributes, State};
use super::content;
use super::conversion::has_pointer_line;
use super::locate::is_true;
use super::pattern::folders_above;
use super::repository::Repository;
use super::snapshot::Snapshot;
use crate::format::TreePath;

/// A cause that is common to many files shows among the first few, and early in each.
const PATHS_TRIED: usize = 50;
const BYTES_READ: u64 = 64 * 1024;

pub fn conversion(repository: &Repository, paths: &[TreePath]) -> Option<String> {
    let is_off = |name| repository.setting(name).is_some_and(|value| !is_true(value));
    let cause = |path| of_file(repository, path).or_else(|| filtered(repository, path));
    paths.iter().take(PATHS_TRIED).find_map(cause).or_else(|| {
        let (setting, what) =
            [("core.filemode", "executable bits"), ("core.symlinks", "symbolic links")]
                .into_iter()
                .find(|(setting, _)| is_off(setting) && !paths.is_empty())?;
        Some(format!("{setting} is off, so the {what} on disk may not be those that git commits"))
    })
}

pub fn checkout(repository: &Repository, snapshot: &Snapshot) -> Option<String> {
    // Comparing with HEAD takes a while, and most repositories convert nothing.
    let is_on = |name| repository.setting(name).is_some_and(|v| is_true(v) || v == "input");
    let mut paths = snapshot.manifest.entries().iter().map(|entry| entry.path.as_bytes());
    let may_convert = is_on("core.autocrlf")
        || is_on("core.sparsecheckout")
        || paths.any(|path| path.ends_with(attributes::FILE_NAME.as_bytes()));
    if !may_convert {
        return None;
    }
    // A partial clone may lack what the comparison reads. That costs the hint, not the record.
    let paths = repository.differences(repository.head().ok()??, snapshot).ok()?;
    paths.iter().take(PATHS_TRIED).find_map(|path| of_file(repository, path))
}

fn attributes_on_disk(repository: &Repository, path: &TreePath) -> Option<Attributes> {
    let mut attributes = Attributes::new();
    for folder in folders_above(path.as_bytes()) {
        let folder_on_disk = repository.location.root.join(OsStr::from_bytes(folder));
        attributes
            .add(folder, &content::rules_file(&folder_on_disk.join(attributes::FILE_NAME)).ok()?);
    }
    Some(attributes)
}

fn filtered(repository: &Repository, path: &TreePath) -> Option<String> {
    let attributes = attributes_on_disk(repository, path)?;
    let assigned = attributes.of(path.as_bytes());
    let name = assigned.value("filter").filter(|name| *name != "lfs")?;
    let is_set = |key| repository.setting(&format!("filter.{name}.{key}")).is_some();
    (is_set("clean") || is_set("process")).then(|| {
        format!(
            "git commits {path} through the filter `{}`, so the file on disk may not be the commit's: check a clone in which that filter is not set up",
            name.escape_debug()
        )
    })
}

fn of_file(repository: &Repository, path: &TreePath) -> Option<String> {
    let place = repository.location.root.join(path.as_path());
    if place.symlink_metadata().is_err()
        && repository.setting("core.sparsecheckout").is_some_and(is_true)
    {
        return Some(format!(
            "this is a sparse checkout, and {path} counts as deleted: run `git sparse-checkout disable`"
        ));
    }
    let mut start = Vec::new();
    content::open(&place).ok()?.0.take(BYTES_READ).read_to_end(&mut start).ok()?;

    let attributes = attributes_on_disk(repository, path)?;
    let assigned = attributes.of(path.as_bytes());
    if assigned.value("filter") == Some("lfs") && has_pointer_line(&start) {
        return Some(format!("{path} is a Git LFS pointer, not its content: run `git lfs pull`"));
    }
    if *assigned.get("text") == State::Unset || start.contains(&0) {
        return None;
    }
    let crlf = memchr::memmem::find_iter(&start, b"\r\n").count();
    let afresh = "commit, then check the file out afresh";
    if assigned.value("eol") == Some("crlf") {
        return (memchr::memchr_iter(b'\n', &start).count() > crlf).then(|| {
            format!("{path} has LF line endings, but `eol=crlf` checks it out with CRLF: {afresh}")
        });
    }
    let cause = if repository.setting("core.autocrlf").is_some_and(|v| is_true(v) || v == "input") {
        "core.autocrlf commits it with LF: turn that off,"
    } else if *assigned.get("text") == State::Unspecified && assigned.value("eol").is_none() {
        return None;
    } else if repository.setting("core.eol") == Some("crlf") {
        "a checkout without core.eol has LF: unset that,"
    } else {
        "its `text` or `eol` attribute commits it with LF: convert it, or"
    };
    (crlf > 0).then(|| format!("{path} has CRLF line endings, but {cause} {afresh}"))
}
