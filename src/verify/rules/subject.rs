//! §2, Subject and base: whether the sealed tree is the one that the caller means, and what
//! changed since the base.

use std::borrow::Cow;

use crate::format::predicate::Base;
use crate::format::text::few;
use crate::format::{Change, Manifest, Subject};
use crate::verify::ledger::entry::Sealed;
use crate::verify::request::{Named, PinnedBase, Request};
use crate::verify::runs::base_trees::Compared;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{Code, Problem};

/// What the caller's subjects and base show of the candidate.
pub struct Known<'a> {
    /// Its manifest.
    pub manifest: Option<Cow<'a, Manifest>>,
    /// The changes to it from a pinned base.
    pub changes: Option<Vec<Change>>,
}

/// Compares every named subject and the base with the newest seal. `doubt` says why a later seal is
/// not trusted.
pub fn judge<'a>(
    head: Option<Sealed<'_>>,
    doubt: Option<&str>,
    request: &'a Request<'_>,
    notes: &mut Notes,
) -> Known<'a> {
    let mut read = Vec::new();
    for named in &request.subjects {
        if let Named::Manifest { manifest, .. } = named {
            read.push(manifest);
        }
    }
    let Some(head) = head else {
        // With no attempt, the changes still say which checks are missing.
        let changes = request.base.as_ref().zip(read.first());
        let changes = changes.map(|(base, read)| base.manifest.changes_to(read));
        return Known { manifest: None, changes };
    };

    // The seal's list of changes is believed only if it turns the base into the sealed tree.
    let is_sealed = |manifest: &Cow<'_, Manifest>| manifest.digest() == head.tree.digest;
    let mut manifest = read.iter().copied().map(Cow::Borrowed).find(is_sealed);
    let mut stored_anew: Vec<_> = request.stored_anew.iter().collect();
    if let (None, Some(pinned), Some(listed)) = (&manifest, &request.base, &head.seal.base) {
        manifest = Some(Cow::Owned(pinned.manifest.with(&listed.changes.items))).filter(is_sealed);
        stored_anew.extend(listed.changes.items.iter().map(|change| &change.path));
    }
    for named in &request.subjects {
        let Some(mut problem) = mismatch(named, head, manifest.as_deref(), request) else {
            continue;
        };
        if let Some(doubt) = doubt {
            problem.message =
                format!("a later seal does not count: {doubt}; so {}", problem.message);
            problem.fix = "attestry check --key KEY, with a key that the policy trusts now".into();
        }
        notes.problems.push(problem);
    }

    let Some(pinned) = &request.base else { return Known { manifest, changes: None } };
    // With no pinned base, the seal's base is not compared. An inferred base requires its own runs.
    if pinned.inferred.is_none()
        && let Some(message) = base_mismatch(pinned, head, manifest.is_some())
    {
        let fix = format!("attestry seal --base {}", pinned.commit);
        notes.problem(Code::BaseMismatch, message, fix);
    }
    let candidate = manifest.as_deref().or(read.first().copied());
    let changes = candidate.map(|candidate| pinned.manifest.changes_and(candidate, stored_anew));
    Known { manifest, changes }
}

/// A seal's base, for a caller who has no repository to infer one from.
pub fn sealed_base<'a>(base: &'a Base, request: &Request<'_>) -> Option<Compared<'a>> {
    Some(Compared {
        commit: &base.commit,
        tree: base.tree,
        manifest: None,
        changes: base.changes.whole()?,
        inferred: base.inferred.as_ref(),
        is_pinned: false,
        prove_fix: request.prove_fix,
    })
}

/// The candidate as the verdict names it. After a squash or a rebase two commits have one tree,
/// and the verdict is about the one that the caller read.
pub fn verified(head: Sealed<'_>, request: &Request<'_>) -> Subject {
    for named in &request.subjects {
        if let Named::Manifest { commit: Some(read), .. } = named
            && read.digest == head.tree.digest
        {
            return read.to_subject();
        }
    }
    head.tree.to_subject()
}

fn base_mismatch(pinned: &PinnedBase, head: Sealed<'_>, candidate_known: bool) -> Option<String> {
    let wanted = pinned.commit.short();
    match &head.seal.base {
        None => Some(format!("the seal names no base, and {wanted} was asked for")),
        Some(base) if base.commit != pinned.commit => Some(format!("the seal's base is {}, not {wanted}", base.commit.short())),
        Some(base) if base.tree != pinned.manifest.digest() => Some(format!("the seal gives the base {wanted} a tree that it does not have")),
        Some(_) if !candidate_known => Some("the seal's list of changes does not lead from the base to its tree; name the tree with --commit or --tree".into()),
        Some(_) => None,
    }
}

fn mismatch(
    named: &Named,
    head: Sealed<'_>,
    candidate: Option<&Manifest>,
    request: &Request<'_>,
) -> Option<Problem> {
    let sealed = head.tree.digest;
    let problem = |message: String| {
        Problem::new(Code::SubjectMismatch, message, "attestry check   (on that tree)")
    };
    match named {
        Named::Digest(digest) => (*digest != sealed)
            .then(|| problem(format!("the sealed tree is {sealed}, not {digest}"))),
        Named::Commit(commit) => match &head.tree.commit {
            Some(stated) if stated == commit => None,
            Some(stated) => Some(problem(format!("the sealed commit is {stated}, not {commit}"))),
            None => Some(Problem::new(
                Code::SubjectMismatch,
                format!("the sealed tree was not committed, so the seal cannot vouch for {commit}"),
                "verify in a clone that has the commit, or run `attestry seal` on it",
            )),
        },
        Named::Manifest { manifest, .. } if manifest.digest() == sealed => None,
        Named::Manifest { label, manifest, .. } => {
            let recalled = request
                .recall
                .filter(|_| candidate.is_none())
                .and_then(|recall| recall(head.tree, head.seal));
            Some(match candidate.or(recalled.as_ref()).filter(|known| known.digest() == sealed) {
                Some(known) => {
                    let changes = known.changes_to(manifest);
                    let list = few(changes
                        .iter()
                        .map(|change| format!("{} ({})", change.path, change.kind)));
                    problem(format!("{label} differs from the sealed tree: {list}"))
                        .about(changes.iter().map(|change| &change.path))
                }
                None => problem(format!(
                    "{label} is {}, and the sealed tree is {}",
                    manifest.digest().short(),
                    sealed.short()
                )),
            })
        }
    }
}
