//! Turns the reviews that their reviewers signed into decisions (§6). Each reviewer has a clock of
//! their own, so reviews are ordered by [`Moment`](crate::verify::ledger::order::Moment).

use super::base::{Rebase, based_before};
use super::decision::{Approval, Decision, Position, Reviewer};
use super::workers::Workers;
use crate::format::predicate::{Quote, Review, Stance};
use crate::format::text::{clip, few};
use crate::format::{Body, CommitId};
use crate::policy::ReviewRule;
use crate::verify::ledger::authenticate::Signed;
use crate::verify::ledger::entry::{Entry, Excusal};
use crate::verify::runs::context::Context;

fn quoted(quote: Option<&Quote>) -> String {
    quote
        .map(|quote| format!(" (line {}: \"{}\")", quote.line, clip(quote.text.trim(), 160)))
        .unwrap_or_default()
}

/// Why a review does not approve under this policy; nothing if it does, or only comments.
pub fn objections(review: &Review, rule: &ReviewRule) -> Vec<String> {
    let opinion = &review.opinion;
    let mut reasons: Vec<String> = opinion
        .objections
        .iter()
        .map(|o| format!("{}{}", o.reason, quoted(o.quote.as_ref())))
        .collect();
    if opinion.stance == Stance::Reject && reasons.is_empty() {
        reasons.push("it rejects the change".into());
    }
    for name in rule.verdicts.iter().filter(|_| opinion.stance != Stance::Comment) {
        let mut given = opinion.verdicts.iter().filter(|verdict| verdict.name == *name).peekable();
        if given.peek().is_none() {
            reasons.push(format!("it gives no verdict on `{name}`"));
        }
        reasons.extend(
            given
                .filter(|v| !v.passed)
                .map(|v| format!("`{name}` does not read PASS{}", quoted(v.quote.as_ref()))),
        );
    }
    reasons
}

/// Every signed review in the history, oldest first.
fn reviews<'a>(context: &Context<'a>, rebase: &Rebase<'_, '_>) -> Vec<Reviewed<'a>> {
    let reviewed = |entry: &'a Entry<'a>| {
        let Body::Review(review) = entry.body else { return None };
        let objections = objections(review, &context.policy.review);
        let is_same_change = match objections.is_empty() {
            true => rebase.carries_approval(entry, review.base.as_ref()),
            false => rebase.carries_objection(entry),
        };
        Some(Reviewed { entry, review, objections, is_same_change })
    };
    context.history.entries.iter().filter_map(reviewed).collect()
}

/// The decisions that stand, oldest first.
pub fn decisions<'a>(context: &Context<'a>, rebase: &Rebase<'_, '_>) -> Vec<Decision<'a>> {
    let all = reviews(context, rebase);
    all.iter().filter_map(|reviewed| reviewed.decision(&all, context)).collect()
}

/// The approvals of earlier trees that cleared every concern there, and that nobody has withdrawn.
/// The tally cannot say: it also asks for the candidate's base, and for a recent date.
pub fn earlier_approvals<'a>(context: &Context<'a>) -> Vec<&'a Entry<'a>> {
    let (all, workers) = (reviews(context, &Rebase::of(context)), Workers::of(context));
    let is_independent = |by| workers.include(Reviewer::Signer(by), context.policy).is_none();
    let is_whole = |it: &&Reviewed<'a>| {
        let tree = it.entry.tree.digest;
        !context.is_candidate(tree)
            && it.approves()
            && it.review.opinion.read.is_empty()
            && it.entry.is_sure()
            && it.entry.signatures.iter().any(is_independent)
            && !all.iter().any(|other| other.objects() && other.entry.tree.digest == tree)
    };
    all.iter().filter(is_whole).map(|it| it.entry).collect()
}

/// A review of any tree.
struct Reviewed<'a> {
    entry: &'a Entry<'a>,
    review: &'a Review,
    objections: Vec<String>,
    /// With `survives_rebase`: whether it is about the candidate's change, on whatever base.
    is_same_change: bool,
}

impl<'a> Reviewed<'a> {
    /// `None` if it is superseded, or says nothing about the candidate.
    fn decision(&self, all: &[Self], context: &Context<'a>) -> Option<Decision<'a>> {
        let Self { entry, review, .. } = *self;
        let is_about_it =
            context.is_candidate(entry.tree.digest) || self.is_carried_objection(context);
        let is_earlier = !is_about_it && self.objects() && entry.excusal != Excusal::InForce;
        let is_carried = self.approves() && self.is_same_change && context.can_supersede(entry);
        let stands_for = |signed: &&Signed| {
            let mut own = all.iter().rev().filter(|other| other.is_by(signed));
            if is_about_it {
                !own.any(|later| later.supersedes(self, context))
            } else if is_earlier {
                !own.any(|later| later.answers(self, context))
            } else {
                is_carried && self.is_latest_by(signed, all)
            }
        };
        let reviewers: Vec<_> =
            entry.signatures.iter().filter(stands_for).map(Reviewer::Signer).collect();
        // Nothing supersedes an untrusted review, since nobody can tell whose it is.
        if reviewers.is_empty() && (entry.is_trusted || !(is_about_it || is_earlier)) {
            return None;
        }
        let reason = self.objections.join("; ");
        let position = if is_earlier {
            Position::ObjectedEarlier { reason }
        } else if self.objects() {
            Position::Objects { reason }
        } else if self.approves() {
            Position::Approves(self.approval(all, context))
        } else {
            Position::Comments
        };
        let documents = if is_earlier { &[] } else { &review.documents[..] };
        Some(Decision { entry, reviewers, documents, position })
    }

    fn is_by(&self, signed: &Signed) -> bool {
        self.entry.is_signed_by(&[signed.signer])
    }

    fn objects(&self) -> bool {
        !self.objections.is_empty()
    }

    fn approves(&self) -> bool {
        !self.review.only_comments() && !self.objects()
    }

    /// Whether it objects to the candidate's change as that was before a rebase.
    fn is_carried_objection(&self, context: &Context<'_>) -> bool {
        self.is_same_change && self.objects() && !context.is_candidate(self.entry.tree.digest)
    }

    /// Whether it replaces `earlier`, for a signer of both.
    fn supersedes(&self, earlier: &Self, context: &Context<'_>) -> bool {
        let (this, that) = (self.entry.moment(), earlier.entry.moment());
        if self.entry.tree.digest != earlier.entry.tree.digest {
            return earlier.is_carried_objection(context)
                && (context.is_candidate(self.entry.tree.digest) || self.is_same_change)
                && self.answers(earlier, context);
        }
        if self.review.only_comments() != earlier.review.only_comments()
            || !context.can_supersede(self.entry)
        {
            return false;
        }
        if !self.approves() {
            return this.follows(that);
        }
        // An approval on another base is of another change. And it lifts an objection only if its
        // reviewer has seen that.
        let base = self.review.base.as_ref();
        let is_of_that_change =
            base.is_none() || base == earlier.review.base.as_ref() || base == context.base_commit();
        let is_later =
            if earlier.objects() { this.knowingly_follows(that) } else { this.follows(that) };
        is_later && is_of_that_change && self.entry.excusal == Excusal::None
    }

    /// Whether it is an approval whose reviewer had seen `objection`.
    fn answers(&self, objection: &Self, context: &Context<'_>) -> bool {
        self.approves()
            && self.entry.excusal == Excusal::None
            && context.can_supersede(self.entry)
            && self.entry.moment().knowingly_follows(objection.entry.moment())
    }

    /// Whether it is that signer's latest decision on any tree. An untrusted review could be theirs.
    fn is_latest_by(&self, signed: &Signed, all: &[Self]) -> bool {
        let this = self.entry.moment();
        let mut own = all.iter().filter(|other| other.is_by(signed) || !other.entry.is_trusted);
        own.all(|other| match other.approves() {
            true => !other.entry.moment().follows(this),
            false => other.review.only_comments() || this.knowingly_follows(other.entry.moment()),
        })
    }

    fn approval(&self, all: &[Self], context: &Context<'a>) -> Approval<'a> {
        let review = self.review;
        let is_bound = |name: &&String| review.documents.iter().any(|d| d.name == **name);
        let unbound = few(context.policy.review.documents.iter().filter(|name| !is_bound(name)));
        // The approver may have made such an objection, and its signature was then removed.
        let may_withdraw_it = |other: &Self| {
            other.entry.excusal == Excusal::InForce
                && !other.entry.is_trusted
                && other.objects()
                && other.supersedes(self, context)
        };
        let flaw = if all.iter().any(may_withdraw_it) {
            Some("is older than an excused objection whose author is not known".into())
        } else if !unbound.is_empty() {
            Some(format!("is not bound to the document {unbound} (--document NAME=FILE)"))
        } else {
            None
        };
        let base = review.base.as_ref().or_else(|| self.sealed_base(context));
        Approval { given: review.meta.time, base, read: &review.opinion.read, flaw }
    }

    /// For a review that names no base: the verifier's, if a trusted seal had named it before.
    fn sealed_base(&self, context: &Context<'a>) -> Option<&'a CommitId> {
        let due = context.compared?.commit;
        let sealed = based_before(self.entry, self.review.meta.time, context)?;
        (sealed.is_trusted && sealed.seal.base.as_ref()?.commit == *due).then_some(due)
    }
}
