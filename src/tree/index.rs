//! Reading git's index.

use std::collections::HashSet;
use std::sync::Arc;

use super::OWN_FOLDER;
use super::id::{IdHasher, Kind, ObjectId};
use super::listing::{Index, Item, Listing, parse_mode};
use super::repository::Repository;
use crate::error::{Error, Result};
use crate::format::TreePath;

impl Repository {
    /// The index as it is now. Git is asked only if its file may have been written since the last time.
    pub fn index(&self) -> Result<Index> {
        let stamp = self.index_stamp();
        let last = self.memo().index.clone().filter(|(then, _)| Some(*then) == stamp);
        if let Some((_, index)) = last {
            return Ok(index);
        }
        let (output, asked) = self.list_index(stamp)?;
        let index = self.parse_index(&output)?;
        self.memo().index = stamp.filter(|it| it.is_settled_at(asked)).zip(Some(index.clone()));
        Ok(index)
    }

    fn parse_index(&self, output: &[u8]) -> Result<Index> {
        let (mut items, mut conflicts) = (Vec::new(), Vec::new());
        for line in output.split(|b| *b == 0).filter(|line| !line.is_empty()) {
            let (item, stage) =
                parse_line(line).ok_or_else(|| self.failure(b"the index has a malformed entry"))?;
            if stage != b"0" && conflicts.last() != Some(&item.path) {
                conflicts.push(item.path.clone());
            }
            items.push(item);
        }
        let listing = Listing::new(items);
        if let Some(item) = listing.first_below(format!("{OWN_FOLDER}/").as_bytes()) {
            return Err(Error::new(format!(
                "{} is tracked, but {OWN_FOLDER}/ is never part of the tree",
                item.path
            ))
            .with_fix(format!("git rm -r --cached {OWN_FOLDER}")));
        }
        Ok(Index { listing: Arc::new(listing), conflicts })
    }

    /// What `git commit` would take: without the placeholders of `git add --intent-to-add`.
    pub fn staged(&self) -> Result<Index> {
        let mut index = self.index()?;
        let empty = |kind| IdHasher::new(self.algorithm, kind, 0).finish();
        let (placeholder, items) = (empty(Kind::Blob), index.listing.items());
        if items.iter().any(|item| item.id == placeholder) {
            let output = self.output(&[
                "diff-index",
                "--cached",
                "--ita-invisible-in-index",
                "--name-only",
                "-z",
                &empty(Kind::Tree).to_string(),
                "--",
            ])?;
            let real: HashSet<_> = output.split(|b| *b == 0).collect();
            let is_real = |it: &&Item| it.id != placeholder || real.contains(it.path.as_bytes());
            index.listing = Arc::new(Listing::new(items.iter().filter(is_real).cloned().collect()));
        }
        Ok(index)
    }
}

/// Reads `MODE ID STAGE TAB PATH`.
fn parse_line(line: &[u8]) -> Option<(Item, &[u8])> {
    let (head, path) = line.split_at(memchr::memchr(b'\t', line)?);
    let mut fields = head.split(|b| *b == b' ');
    let (mode, id) = (parse_mode(fields.next()?)??, ObjectId::from_hex(fields.next()?)?);
    Some((Item { path: TreePath::new(&path[1..]).ok()?, mode, id }, fields.next()?))
}
