//! §6, Reviews that their reviewers signed.

use std::cell::LazyCell;

use super::tally::{Read, Rebase, Tally, based_before};
use super::workers::Workers;
use crate::format::predicate::{Disposition, Quote, Review, Stance};
use crate::format::text::{clip, few};
use crate::format::{Body, ChangeKind};
use crate::policy::ReviewRule;
use crate::verify::ledger::authenticate::Signed;
use crate::verify::ledger::history::Entry;
use crate::verify::ledger::resolutions::{Excusal, how_to_resolve};
use crate::verify::rules::figures::Figures;
use crate::verify::runs::context::Context;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{Code, ConcernKind, Problem};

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

/// A review of any tree.
struct Reviewed<'a> {
    entry: &'a Entry<'a>,
    review: &'a Review,
    objections: Vec<String>,
    excusal: Excusal,
    /// With `survives_rebase`: whether it is a decision on the candidate's change.
    is_same_change: bool,
}

impl<'a> Reviewed<'a> {
    fn all(context: &Context<'a>, rebase: &Rebase<'_, '_>) -> Vec<Self> {
        let mut all = Vec::new();
        for entry in &context.history.entries {
            if let Body::Review(review) = entry.body {
                let objections = objections(review, &context.policy.review);
                let excusal = context.resolutions.excusal(entry.record.id);
                let is_same_change = match objections.is_empty() {
                    true => rebase.carries_approval(entry, review.base.as_ref()),
                    false => rebase.carries_objection(entry),
                };
                all.push(Self { entry, review, objections, excusal, is_same_change });
            }
        }
        all
    }

    /// Whether it takes the place of `earlier`, for a signer of both.
    fn supersedes(&self, earlier: &Self, context: &Context<'_>) -> bool {
        let (this, that) = (self.entry.moment(), earlier.entry.moment());
        if self.entry.tree.digest != earlier.entry.tree.digest {
            return self.lifts_carried(earlier, context);
        }
        if self.review.only_comments() != earlier.review.only_comments()
            || !context.can_supersede(self.entry)
        {
            return false;
        }
        if self.review.only_comments() || !self.objections.is_empty() {
            return this.follows(that);
        }
        // An approval lifts nothing that it is not about, and no objection that it has not seen.
        let is_of_that_change =
            self.review.base == earlier.review.base || self.other_base(context).is_none();
        let is_later = match earlier.objections.is_empty() {
            true => this.follows(that),
            false => this.knowingly_follows(that),
        };
        is_later && is_of_that_change && self.excusal == Excusal::None
    }

    /// Whether it approves, and has an objection in view.
    fn answers(&self, objection: &Self, context: &Context<'_>) -> bool {
        self.approves()
            && self.excusal == Excusal::None
            && context.can_supersede(self.entry)
            && self.entry.moment().knowingly_follows(objection.entry.moment())
    }

    /// Whether it approves the candidate's change, after an objection to that on an earlier base.
    fn lifts_carried(&self, earlier: &Self, context: &Context<'_>) -> bool {
        earlier.is_carried_objection(context)
            && (context.is_candidate(self.entry.tree.digest) || self.is_same_change)
            && self.answers(earlier, context)
    }

    fn is_carried_objection(&self, context: &Context<'_>) -> bool {
        self.is_same_change
            && !self.objections.is_empty()
            && !context.is_candidate(self.entry.tree.digest)
    }

    /// The signers for whom it stands: those who have not superseded it.
    fn voices(&self, all: &[Self], context: &Context<'_>) -> Vec<&'a Signed> {
        let is_superseded = |signed: &Signed| {
            let mut own =
                all.iter().rev().filter(|later| later.entry.is_signed_by(&[signed.signer]));
            own.any(|later| later.supersedes(self, context))
        };
        self.entry.signatures.iter().filter(|signed| !is_superseded(signed)).collect()
    }

    fn approves(&self) -> bool {
        !self.review.only_comments() && self.objections.is_empty()
    }

    /// With `survives_rebase`: the signers for whom this approval of another tree carries over. It
    /// must be their latest decision, and an untrusted one could be anyone's.
    fn carried_voices(&self, all: &[Self], context: &Context<'_>) -> Vec<&'a Signed> {
        if !self.approves() || !context.can_supersede(self.entry) || !self.is_same_change {
            return Vec::new();
        }
        let is_earlier = |other: &Self| match other.approves() {
            true => !other.entry.moment().follows(self.entry.moment()),
            false => {
                other.review.only_comments()
                    || self.entry.moment().knowingly_follows(other.entry.moment())
            }
        };
        let is_latest = |signed: &&Signed| {
            let may_be_own = |other: &&Self| {
                other.entry.is_signed_by(&[signed.signer]) || !other.entry.is_trusted()
            };
            all.iter().filter(may_be_own).all(is_earlier)
        };
        self.entry.signatures.iter().filter(is_latest).collect()
    }

    /// `rejected-earlier` (§8), for an objection to another tree.
    fn raise_if_unanswered(&self, all: &[Self], context: &Context<'_>, notes: &mut Notes) {
        let answers = |later: &&Self| later.answers(self, context);
        let has_approved = |signed: &&Signed| {
            all.iter().filter(answers).any(|later| later.entry.is_signed_by(&[signed.signer]))
        };
        let silent = self.entry.signatures.iter().filter(|signed| !has_approved(signed));
        let mut names = context.policy.names(silent.map(|signed| signed.signer));
        if !self.entry.is_trusted() {
            names.push(format!("review {}", self.entry.record.id.short()));
        }
        for name in names {
            let reason = clip(&self.objections.join("; "), 300);
            let message = format!(
                "this reviewer rejected an earlier tree, and has not approved since: {reason}"
            );
            notes.concern(ConcernKind::RejectedEarlier, name, message);
        }
    }

    /// Why it is of another change than the candidate's, if it is.
    fn other_base(&self, context: &Context<'_>) -> Option<String> {
        let given = self.review.base.as_ref()?;
        match context.base_commit() {
            Some(base) if base == given => None,
            Some(base) => {
                Some(format!("was given on the base {}, not {}", given.short(), base.short()))
            }
            None => {
                Some(format!("was given on the base {}, and the seal names none", given.short()))
            }
        }
    }

    /// Why this approval counts for no one, whatever its age.
    fn flaw(&self, all: &[Self], context: &Context<'_>) -> Option<String> {
        let is_bound = |name: &&String| self.review.documents.iter().any(|d| d.name == **name);
        let unbound = few(context.policy.review.documents.iter().filter(|name| !is_bound(name)));
        // Its own signer may have made such an objection, from which the signature was then taken.
        let may_withdraw_it = |other: &Self| {
            other.excusal == Excusal::InForce
                && !other.entry.is_trusted()
                && other.supersedes(self, context)
                && !other.objections.is_empty()
        };
        if !self.entry.is_trusted() {
            Some("does not count".into())
        } else if self.excusal != Excusal::None {
            Some("is named by an excusal".into())
        } else if all.iter().any(may_withdraw_it) {
            Some("is older than an excused objection whose author is not known".into())
        } else if !unbound.is_empty() {
            Some(format!("is not bound to the document {unbound} (--document NAME=FILE)"))
        } else if self.lacks_base(context) {
            Some("names no base, so it may be of another change to this tree".into())
        } else {
            self.other_base(context).filter(|_| !self.is_same_change)
        }
    }

    /// Whether it names no base where the verifier has one, and no earlier seal shows which it had.
    fn lacks_base(&self, context: &Context<'_>) -> bool {
        let Some(due) = context.compared.filter(|_| self.review.base.is_none()) else {
            return false;
        };
        let sealed = based_before(self.entry, self.review.meta.time, context);
        let base = sealed
            .filter(|sealed| context.history.trusts(*sealed))
            .and_then(|it| it.seal.base.as_ref());
        base.is_none_or(|base| base.commit != *due.commit)
    }
}

pub fn tally<'a>(
    context: &Context<'a>,
    rebase: &Rebase<'_, '_>,
    workers: &Workers,
    tally: &mut Tally<'a>,
    notes: &mut Notes,
) {
    let all = Reviewed::all(context, rebase);
    let figures = LazyCell::new(|| Figures::of(context));
    for reviewed in &all {
        let Reviewed { entry, review, objections, excusal, .. } = reviewed;
        let is_about_it =
            context.is_candidate(entry.tree.digest) || reviewed.is_carried_objection(context);
        let is_earlier_objection =
            !is_about_it && !objections.is_empty() && *excusal != Excusal::InForce;
        if is_earlier_objection {
            reviewed.raise_if_unanswered(&all, context, notes);
        }
        let voices = match is_about_it {
            true => reviewed.voices(&all, context),
            false => reviewed.carried_voices(&all, context),
        };
        // An untrusted review always stands: with no known author, nothing can supersede it.
        if voices.is_empty() && (entry.is_trusted() || !is_about_it) {
            continue;
        }
        if *excusal == Excusal::InForce {
            tally.excused.push(entry.record.id);
            continue;
        }
        if !review.documents.is_empty() {
            tally.problems.extend(figures.contradictions(&review.documents));
        }
        if review.only_comments() {
            continue;
        }
        let author =
            match context.policy.names(voices.iter().map(|voice| voice.signer)).join(" and ") {
                _ if voices.is_empty() => {
                    format!("review {}, which no trusted reviewer signed,", entry.record.id.short())
                }
                names => format!("the review by {names}"),
            };
        if !objections.is_empty() {
            tally.standing.push(entry.record.id);
            tally.problems.push(objection(reviewed, &author, context));
        } else if let Some(flaw) = reviewed.flaw(&all, context) {
            tally.reasons.push(format!("{author} {flaw}"));
        } else {
            let staleness = context.staleness(entry, review.meta.time);
            let before = tally.counted.signers.len();
            for voice in voices {
                if let Some(why) = workers.include(voice, context) {
                    tally.reasons.push(format!("{author} is not independent: {why}"));
                    continue;
                }
                tally.were_fresh.signers.push(voice);
                tally.counted.signers.extend(staleness.is_none().then_some(voice));
            }
            if tally.counted.signers.len() > before {
                tally.standing.push(entry.record.id);
                tally.read.push(Read::of(&review.opinion.read));
            }
            match staleness {
                Some(reason) => tally.reasons.push(format!("{author} {reason}")),
                None => warn_about_approval(context, &author, reviewed, notes),
            }
        }
    }
}

/// `review-failed`.
fn objection(reviewed: &Reviewed<'_>, author: &str, context: &Context<'_>) -> Problem {
    let what = if reviewed.is_carried_objection(context) {
        " this change, which was only rebased since"
    } else {
        ""
    };
    let message = format!("{author} does not approve{what}: {}", reviewed.objections.join("; "));
    let fix = if reviewed.entry.is_trusted() {
        "address it, then get a new review: attestry review FILE".into()
    } else {
        let id = reviewed.entry.record.id.short();
        let excuse = how_to_resolve(&id, Disposition::Excused, context.policy);
        format!(
            "address it; or, if its author withdrew it with a key that is no longer trusted: {excuse}"
        )
    };
    Problem::new(Code::ReviewFailed, clip(&message, 2000), fix)
}

fn warn_about_approval(
    context: &Context<'_>,
    author: &str,
    reviewed: &Reviewed<'_>,
    notes: &mut Notes,
) {
    let review = reviewed.review;
    if !context.is_candidate(reviewed.entry.tree.digest) || reviewed.other_base(context).is_some() {
        notes.warn("carried-review", format!("{author} was of the same change on another base"));
    }
    if review.base.is_none() && context.compared.is_none() && context.base_commit().is_some() {
        let message =
            format!("{author} names no base, so it may be of another change to this tree");
        notes.warn("review-without-base", message);
    }
    let Some(read) = Read::of(&review.opinion.read) else { return };
    let changed =
        context.changes().into_iter().flatten().filter(|change| change.kind != ChangeKind::Deleted);
    let unread: Vec<_> =
        changed.map(|change| &change.path).filter(|path| !read.covers(path)).collect();
    if !unread.is_empty() {
        notes.warn(
            "unread-by-reviewer",
            format!("{author} does not list these changed files as read: {}", few(unread)),
        );
    }
}
