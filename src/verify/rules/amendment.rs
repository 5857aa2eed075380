//! §10, Amending the policy: whether the old policy's reviewers approved a change to it.

use super::reviews;
use crate::format::{Change, Digest};
use crate::policy::Policy;
use crate::verify::ledger::history::History;
use crate::verify::ledger::record::Evidence;
use crate::verify::request::Request;
use crate::verify::runs::base_trees::Compared;
use crate::verify::runs::context::{Candidate, Context};
use crate::verify::verdict::ConcernKind;
use crate::verify::verdict::builder::Notes;

/// Whether the `old` policy allows these `changes` and its reviewers approved them. `evidence` must
/// have been read under `old`. Seals are not required, since the change may replace the sealer, so
/// every objection in the bundle counts.
pub fn is_approved(
    evidence: &Evidence,
    old: &Policy,
    request: &Request<'_>,
    tree: Digest,
    changes: &[Change],
) -> bool {
    let Some(base) = request.base.as_ref().filter(|_| !changes.iter().any(|it| old.refuses(it)))
    else {
        return false;
    };
    let history = History::everything(evidence, old, request.repository(old), request.now);
    let base = Some(Compared::read(base, changes, false));
    let context =
        Context::new(old, &history, request.now, Candidate { base, ..Candidate::of(tree) });
    let mut notes = Notes::default();
    for Change { path, .. } in changes {
        notes.concern_in([path.clone()].into(), ConcernKind::GuardedPath, path, "");
    }
    reviews::judge(&context, false, &mut notes)
        .is_some_and(|review| review.met && !review.approvers.is_empty())
}
