//! §6, Reviews: judges each decision, and counts the approvals.

use std::cell::LazyCell;
use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use super::base::Rebase;
use super::decision::{Approval, Decision, Position, Reviewer, is_named_after, names};
use super::workers::Workers;
use crate::format::predicate::Disposition;
use crate::format::text::clip;
use crate::format::{ChangeKind, RecordId, TreePath};
use crate::policy::Policy;
use crate::verify::ledger::authenticate::Signed;
use crate::verify::ledger::entry::Excusal;
use crate::verify::ledger::record::count_signers;
use crate::verify::ledger::resolutions::how_to_resolve;
use crate::verify::rules::figures::Figures;
use crate::verify::runs::context::Context;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{Code, ConcernKind, Problem, WarningKind};

/// How many distinct reviewers these are.
pub fn count_reviewers(reviewers: &[Reviewer<'_>], policy: &Policy) -> usize {
    let (mut signers, mut people) = (Vec::new(), BTreeSet::new());
    for reviewer in reviewers {
        match *reviewer {
            Reviewer::Signer(signed) => signers.push(signed),
            Reviewer::Person(person) => _ = people.insert(person),
        }
    }
    let is_another = |signed: &&Signed| {
        !people.iter().any(|person| is_named_after(policy.signer(signed.signer), person))
    };
    count_signers(signers.into_iter().filter(is_another)) + people.len()
}

/// The files and folders that a reviewer lists as read.
pub struct Read(HashSet<PathBuf>);

impl Read {
    pub fn of(listed: &[String]) -> Option<Self> {
        let paths = listed.iter().filter_map(|path| TreePath::normalise(path).ok());
        (!listed.is_empty()).then(|| Self(paths.map(|path| path.as_path().into()).collect()))
    }

    pub fn covers(&self, path: &TreePath) -> bool {
        path.as_path().ancestors().any(|place| self.0.contains(place))
    }
}

#[derive(Default)]
pub struct Tally<'a> {
    /// The reviewers whose approvals count.
    pub counted: Vec<Reviewer<'a>>,
    /// Those, and the ones whose approvals would count if they were fresh.
    pub were_fresh: Vec<Reviewer<'a>>,
    /// Why approvals do not count.
    pub reasons: Vec<String>,
    pub problems: Vec<Problem>,
    /// The objections that stand, and the approvals that count.
    pub standing: Vec<RecordId>,
    /// For each approval that counts, its reviewers and the files that it lists as read, if any.
    pub read: Vec<(Vec<Reviewer<'a>>, Option<Read>)>,
    pub excused: Vec<RecordId>,
}

impl<'a> Tally<'a> {
    pub fn of(
        decisions: &[Decision<'a>],
        context: &Context<'_>,
        rebase: &Rebase<'_, '_>,
        notes: &mut Notes,
    ) -> Self {
        let (mut tally, workers) = (Self::default(), Workers::of(context));
        let figures = LazyCell::new(|| Figures::of(context));
        for decision in decisions {
            let id = decision.entry.record.id;
            if decision.entry.excusal == Excusal::InForce {
                tally.excused.push(id);
                continue;
            }
            if !decision.documents.is_empty() {
                tally.problems.extend(figures.contradictions(decision.documents));
            }
            match &decision.position {
                Position::Approves(approval) => match flaw(decision, approval, context, rebase) {
                    Some(flaw) => {
                        tally.reasons.push(format!("{} {flaw}", decision.phrase(context.policy)))
                    }
                    None => tally.approve(decision, approval, context, &workers, notes),
                },
                Position::Objects { reason } => {
                    tally.standing.push(id);
                    tally.problems.push(review_failed(decision, reason, context));
                }
                Position::ObjectedEarlier { reason } => {
                    rejected_earlier(decision, "rejected an earlier tree", reason, context, notes);
                }
                Position::Dismissed { url } => {
                    rejected_earlier(decision, "had a review dismissed", url, context, notes);
                }
                Position::Comments => {}
            }
        }
        tally
    }

    /// Counts a flawless approval for each of its independent reviewers, if it is fresh.
    fn approve(
        &mut self,
        decision: &Decision<'a>,
        approval: &Approval<'_>,
        context: &Context<'_>,
        workers: &Workers,
        notes: &mut Notes,
    ) {
        let review = &decision.phrase(context.policy);
        let mut independent = Vec::new();
        for reviewer in &decision.reviewers {
            match workers.include(*reviewer, context.policy) {
                Some(why) => self.reasons.push(format!("{review} is not independent: {why}")),
                None => independent.push(*reviewer),
            }
        }
        self.were_fresh.extend(&independent);
        if let Some(reason) = context.staleness(decision.entry, approval.given) {
            return self.reasons.push(format!("{review} {reason}"));
        }
        if independent.is_empty() {
            return;
        }
        self.counted.extend(&independent);
        self.standing.push(decision.entry.record.id);

        if other_change(decision, approval, context).is_some() {
            notes.warn(WarningKind::CarriedReview { review });
        } else if approval.base.is_none() && context.base_commit().is_some() {
            notes.warn(WarningKind::ReviewWithoutBase { review });
        }
        let read = Read::of(approval.read);
        if let Some(read) = &read {
            let changes = context.changes().into_iter().flatten();
            let kept = changes.filter(|change| change.kind != ChangeKind::Deleted);
            let paths: Vec<_> =
                kept.map(|change| &change.path).filter(|path| !read.covers(path)).collect();
            if !paths.is_empty() {
                notes.warn(WarningKind::UnreadByReviewer { review, paths });
            }
        }
        self.read.push((independent, read));
    }
}

/// Why an approval counts for nobody, whatever its age. It completes [`Decision::phrase`].
fn flaw(
    decision: &Decision<'_>,
    approval: &Approval<'_>,
    context: &Context<'_>,
    rebase: &Rebase<'_, '_>,
) -> Option<String> {
    let entry = decision.entry;
    let other_change = other_change(decision, approval, context)
        .filter(|_| !rebase.carries_approval(entry, approval.base));
    if !entry.is_trusted && decision.is_relayed() {
        Some("was not relayed by a trusted key".into())
    } else if !entry.is_trusted {
        Some("does not count".into())
    } else if entry.excusal != Excusal::None {
        Some("is named by an excusal".into())
    } else {
        let lacks_base = approval.base.is_none() && context.compared.is_some();
        let no_base =
            lacks_base.then(|| "names no base, so it may be of another change to this tree".into());
        other_change.or(approval.flaw.clone()).or(no_base)
    }
}

/// How the tree or the base of an approval differs from the candidate's, if either does.
fn other_change(
    decision: &Decision<'_>,
    approval: &Approval<'_>,
    context: &Context<'_>,
) -> Option<String> {
    if !context.is_candidate(decision.entry.tree.digest) {
        return Some("is of another tree".into());
    }
    let given = approval.base.filter(|given| Some(*given) != context.base_commit())?.short();
    Some(match context.base_commit() {
        Some(base) => format!("was given on the base {given}, not {}", base.short()),
        None => format!("was given on the base {given}, and the seal names none"),
    })
}

fn review_failed(decision: &Decision<'_>, reason: &str, context: &Context<'_>) -> Problem {
    let (entry, policy) = (decision.entry, context.policy);
    if let [Reviewer::Person(person)] = decision.reviewers[..] {
        let fix = "address it, get a new review, then attestry review --from github FILE";
        return Problem::new(
            Code::ReviewFailed,
            format!("{person} requests changes: {reason}"),
            fix,
        );
    }
    let what = match context.is_candidate(entry.tree.digest) {
        true => "",
        false => " this change, which was only rebased since",
    };
    let message = format!("{} does not approve{what}: {reason}", decision.phrase(policy));
    let fix = if entry.is_trusted {
        "address it, then get a new review: attestry review FILE".into()
    } else {
        let excuse = how_to_resolve(&entry.record.id.short(), Disposition::Excused, policy);
        excuse.map_or("address it".into(), |how| format!(
            "address it; or, if its author withdrew it with a key that is no longer trusted, excuse it {how}"
        ))
    };
    Problem::new(Code::ReviewFailed, clip(&message, 2000), fix)
}

/// The concern `rejected-earlier` (§8), for each of the reviewers.
fn rejected_earlier(
    decision: &Decision<'_>,
    what: &str,
    reason: &str,
    context: &Context<'_>,
    notes: &mut Notes,
) {
    let mut subjects = names(&decision.reviewers, context.policy);
    if subjects.is_empty() {
        subjects.push(format!("review {}", decision.entry.record.id.short()));
    }
    let message =
        format!("this reviewer {what}, and has not approved since: {}", clip(reason, 300));
    for subject in subjects {
        notes.concern(ConcernKind::RejectedEarlier, subject, &message);
    }
}
