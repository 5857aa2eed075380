//! Changes that no manifest shows: a file that git stores otherwise, as a Git LFS pointer or with
//! other line endings, while a checkout still writes the same bytes. A forge reads the blob.

use super::attributes::FILE_NAME;
use super::committed::list;

use super::objects::Store;
use super::workspace::Workspace;
use crate::error::Result;
use crate::format::{Change, CommitId, Manifest, TreePath};

/// Where git has the candidate's blobs.
#[derive(Clone, Copy)]
pub enum Blobs<'a> {
    Head,
    Commit(&'a CommitId),
    Index,
}

impl Workspace {
    /// The paths that are alike in both manifests, and whose blobs differ.
    pub fn stored_anew(
        &self,
        (commit, base): (&CommitId, &Manifest),
        candidate: &Manifest,
        blobs: Blobs<'_>,
    ) -> Result<Vec<TreePath>> {
        let mut entries = base.entries().iter().chain(candidate.entries());
        if !entries.any(|entry| entry.path.as_bytes().ends_with(FILE_NAME.as_bytes())) {
            return Ok(Vec::new());
        }
        let repository = self.repository()?;
        let of_commit = |id| list(&mut Store::open(repository)?, id).map(|(listing, _)| listing);
        let listing = match blobs {
            Blobs::Head => repository.head()?.map(of_commit).transpose()?.unwrap_or_default(),
            Blobs::Commit(commit) => of_commit(commit.into())?,
            Blobs::Index => repository.staged()?.listing,
        };
        repository.stored_anew(commit.into(), listing, |path| {
            let kept = base.get(path).filter(|entry| candidate.get(path) == Some(entry));
            kept.map(|entry| entry.digest)
        })
    }

    /// All that changed from a base to the work tree, whose manifest is `candidate`.
    pub fn changes(
        &self,
        base: (&CommitId, &Manifest),
        candidate: &Manifest,
    ) -> Result<Vec<Change>> {
        Ok(base.1.changes_and(candidate, &self.stored_anew(base, candidate, Blobs::Head)?))
    }
}
