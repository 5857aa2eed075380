//! The paths of a commit or of the index, with the objects they name.

use std::collections::HashSet;
use std::sync::Arc;

use super::id::ObjectId;
use crate::error::{Error, Result};
use crate::format::{Mode, TreePath};

/// One path of a commit or of the index.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub path: TreePath,
    pub mode: Mode,
    pub id: ObjectId,
}

/// Items sorted by path, each path once.
#[derive(Debug, Default)]
pub struct Listing(Vec<Item>);

/// One entry of a tree object. A folder has no mode.
pub struct Child {
    pub name: Vec<u8>,
    pub mode: Option<Mode>,
    pub id: ObjectId,
}

impl Listing {
    pub fn new(mut items: Vec<Item>) -> Self {
        items.sort_by(|a, b| a.path.cmp(&b.path));
        items.dedup_by(|a, b| a.path == b.path);
        Self(items)
    }

    pub fn items(&self) -> &[Item] {
        &self.0
    }

    pub fn get(&self, path: &[u8]) -> Option<&Item> {
        self.0.binary_search_by(|item| item.path.as_bytes().cmp(path)).ok().map(|at| &self.0[at])
    }

    /// The first item below `folder`, which ends in `/`.
    pub fn first_below(&self, folder: &[u8]) -> Option<&Item> {
        let at = self.0.partition_point(|item| item.path.as_bytes() < folder);
        self.0.get(at).filter(|item| item.path.as_bytes().starts_with(folder))
    }
}

/// Parses a tree object. Names that could lead a checkout astray are refused, as git refuses them.
pub fn children(tree: ObjectId, mut rest: &[u8], width: usize) -> Result<Vec<Child>> {
    let refuse = |why: String| {
        Error::new(format!("the git tree {tree} {why}"))
            .with_fix("git does not write such a tree: do not trust this commit")
    };
    let (mut children, mut names) = (Vec::new(), HashSet::new());
    while !rest.is_empty() {
        let mut next = || {
            let mode = rest.split_off(..memchr::memchr(b' ', rest)?)?;
            let name = &rest.split_off(..memchr::memchr(0, rest)?)?[1..];
            Some((parse_mode(mode)?, name, ObjectId::from_bytes(&rest.split_off(..=width)?[1..])?))
        };
        let (mode, name, id) = next().ok_or_else(|| refuse("is malformed".to_owned()))?;
        let is_unsafe = matches!(name, b"" | b"." | b"..")
            || name.contains(&b'/')
            || name.eq_ignore_ascii_case(b".git");
        if is_unsafe || !names.insert(name) {
            return Err(refuse(format!(
                "has the unsafe or repeated name \"{}\"",
                name.escape_ascii()
            )));
        }
        children.push(Child { name: name.to_vec(), mode, id });
    }
    Ok(children)
}

/// `Some(None)` is a folder. Old trees hold modes such as 100664, which git reads by their type.
pub fn parse_mode(octal: &[u8]) -> Option<Option<Mode>> {
    let bits = u32::from_str_radix(str::from_utf8(octal).ok()?, 8).ok()?;
    match bits >> 12 {
        0o04 => Some(None),
        0o10 if bits & 0o100 == 0 => Some(Some(Mode::File)),
        0o10 => Some(Some(Mode::Executable)),
        0o12 => Some(Some(Mode::Symlink)),
        0o16 => Some(Some(Mode::Submodule)),
        _ => None,
    }
}

/// The index's entries. Its flags and cached file times are never read.
#[derive(Clone, Debug, Default)]
pub struct Index {
    pub listing: Arc<Listing>,
    /// The paths of a merge that is not finished.
    pub conflicts: Vec<TreePath>,
}
