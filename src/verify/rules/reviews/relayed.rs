//! §6, Reviews that a relay read from a forge. One clock dates them all, so they have one order.

use std::collections::{BTreeMap, HashMap};

use super::tally::{Rebase, Tally, based_before, seals_of};
use super::workers::Workers;
use crate::format::predicate::{Decision, Relayed};
use crate::format::text::clip;
use crate::format::{Body, CommitId, Manifest};
use crate::verify::ledger::history::{Entry, Sealed};
use crate::verify::ledger::resolutions::Excusal;
use crate::verify::runs::context::Context;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{Code, ConcernKind, Problem};

#[derive(Clone, Copy)]
struct Decided<'a> {
    entry: &'a Entry<'a>,
    relayed: &'a Relayed,
    excusal: Excusal,
}

impl Decided<'_> {
    fn order(&self) -> impl Ord {
        (self.relayed.submitted, self.relayed.review, self.relayed.decision)
    }

    /// Whether it is this decision, and may be believed in the candidate's favour.
    fn is_surely(&self, decision: Decision) -> bool {
        self.relayed.decision == decision
            && self.entry.is_trusted()
            && self.excusal == Excusal::None
    }

    /// A forge's review names no base. It is taken to be the one that its tree was first sealed on.
    fn first_seal<'c>(&self, context: &Context<'c>) -> Option<Sealed<'c>> {
        let first = seals_of(self.entry, context).first().copied();
        based_before(self.entry, self.relayed.submitted, context).or(first)
    }

    /// Why an earlier record in `all` makes this approval void.
    fn conflict(&self, all: &[Self]) -> Option<&'static str> {
        let unknown = Manifest::new(Vec::new()).digest();
        let mut earlier =
            all.iter().take_while(|other| other.entry.record.id != self.entry.record.id);
        let Relayed { review, person, account, .. } = self.relayed;
        let mut namesakes = all.iter().filter(|other| other.relayed.person == *person);
        let owner = namesakes.find_map(|other| other.relayed.account);
        if earlier.any(|other| {
            other.relayed.review == *review
                && ![unknown, self.entry.tree.digest].contains(&other.entry.tree.digest)
        }) {
            Some("was first relayed for another tree")
        } else if account.is_some() && *account != owner {
            Some("is by another account than the one that had this login before")
        } else {
            None
        }
    }

    fn base<'c>(&self, context: &Context<'c>) -> Option<&'c CommitId> {
        Some(&self.first_seal(context)?.seal.base.as_ref()?.commit)
    }
}

pub fn tally<'a>(
    context: &Context<'a>,
    rebase: &Rebase<'_, '_>,
    workers: &Workers,
    tally: &mut Tally<'a>,
    notes: &mut Notes,
) {
    let mut every = Vec::new();
    for entry in &context.history.entries {
        if let Body::Relayed(relayed) = entry.body {
            every.push(Decided {
                entry,
                relayed,
                excusal: context.resolutions.excusal(entry.record.id),
            });
        }
    }
    every.sort_by_key(|one| one.entry.attempt().unwrap_or(u32::MAX));
    for (person, mut all) in by_person(&every, context) {
        all.retain(|one| {
            let conflict = (one.relayed.decision == Decision::Approved)
                .then(|| one.conflict(&every))
                .flatten();
            tally.reasons.extend(conflict.map(|why| format!("an approval by {person} {why}")));
            conflict.is_none()
        });
        all.sort_by(|a, b| a.order().cmp(&b.order()));
        objections(person, &all, context, rebase, tally, notes);
        // Any later decision withdraws an approval, whoever signed it.
        let Some(last) = all.last() else { continue };
        let latest = all.iter().filter(|one| one.order() == last.order());
        for approval in latest.filter(|one| one.relayed.decision == Decision::Approved) {
            approve(person, approval, context, rebase, workers, tally, notes);
        }
    }
}

/// The decisions of each of the policy's `people`, under whatever login they were given. Anyone can
/// review a public pull request, so everyone else is ignored, objections too.
fn by_person<'a>(
    every: &[Decided<'a>],
    context: &Context<'_>,
) -> BTreeMap<&'a str, Vec<Decided<'a>>> {
    let listed = |one: &Decided<'a>| {
        context
            .policy
            .review
            .people
            .contains(&one.relayed.person)
            .then_some(one.relayed.person.as_str())
    };
    // The first record that names an account or a review says whose that is.
    let (mut accounts, mut reviews) = (HashMap::new(), HashMap::new());
    let mut people: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for one in every.iter().rev().filter(|one| one.entry.is_trusted()) {
        accounts.extend(one.relayed.account.zip(listed(one)));
    }
    let owner = |one: &Decided<'a>| {
        one.relayed.account.and_then(|account| accounts.get(&account).copied()).or(listed(one))
    };
    for one in every.iter().rev().filter(|one| one.entry.is_trusted()) {
        reviews.extend(owner(one).map(|person| (one.relayed.review, person)));
    }
    for one in every {
        let dismissed = reviews
            .get(&one.relayed.review)
            .filter(|_| one.relayed.decision == Decision::Dismissed);
        if let Some(person) = dismissed.copied().or(owner(one)) {
            people.entry(person).or_default().push(*one);
        }
    }
    people
}

/// `review-failed`, and `rejected-earlier` (§8).
fn objections(
    person: &str,
    all: &[Decided<'_>],
    context: &Context<'_>,
    rebase: &Rebase<'_, '_>,
    tally: &mut Tally<'_>,
    notes: &mut Notes,
) {
    for (at, one) in all.iter().enumerate() {
        let same_review = || all.iter().filter(|other| other.relayed.review == one.relayed.review);
        // A forge does not say what a dismissed review had decided, unless it was relayed before.
        let may_object = match one.relayed.decision {
            Decision::Rejected => true,
            Decision::Dismissed => !same_review().any(|other| other.is_surely(Decision::Approved)),
            Decision::Approved => false,
        };
        if !may_object {
            continue;
        }
        if one.excusal == Excusal::InForce {
            tally.excused.push(one.entry.record.id);
            continue;
        }
        let approvals = || all[at..].iter().filter(|later| later.is_surely(Decision::Approved));
        let is_dismissed = one.relayed.decision == Decision::Dismissed
            || same_review().any(|other| other.is_surely(Decision::Dismissed));
        let url = clip(&one.relayed.url, 200);
        let is_about_it = context.is_candidate(one.entry.tree.digest);
        if !is_dismissed && (is_about_it || rebase.carries_objection(one.entry)) {
            let lifts = |later: &Decided<'_>| {
                let tree = later.entry.tree.digest;
                tree == one.entry.tree.digest
                    || context.is_candidate(tree)
                    || (!is_about_it && rebase.carries_approval(later.entry, later.base(context)))
            };
            if !approvals().any(lifts) {
                tally.standing.push(one.entry.record.id);
                tally.problems.push(Problem::new(
                    Code::ReviewFailed,
                    format!("{person} requests changes: {url}"),
                    "address it, get a new review, then attestry review --from github FILE",
                ));
            }
        } else if approvals().next().is_none() {
            let what =
                if is_dismissed { "had a review dismissed" } else { "rejected an earlier tree" };
            let message = format!("this reviewer {what}, and has not approved since: {url}");
            notes.concern(ConcernKind::RejectedEarlier, person, message);
        }
    }
}

fn approve<'a>(
    person: &'a str,
    approval: &Decided<'a>,
    context: &Context<'_>,
    rebase: &Rebase<'_, '_>,
    workers: &Workers,
    tally: &mut Tally<'a>,
    notes: &mut Notes,
) {
    let (entry, author) = (approval.entry, format!("the approval by {person}"));
    let (first, base) = (approval.first_seal(context), approval.base(context));
    let is_about_it = context.is_candidate(entry.tree.digest);
    let is_on_other_base = base.is_some() && base != context.base_commit();
    let is_carried = (!is_about_it || is_on_other_base) && rebase.carries_approval(entry, base);
    let flaw = if !is_about_it && !is_carried {
        "is of another tree"
    } else if !approval.is_surely(Decision::Approved) {
        "was not relayed by a trusted key, or is named by an excusal"
    } else if !first.is_some_and(|sealed| context.history.trusts(sealed)) {
        "is of a tree whose first seal is not trusted, so its base is not known"
    } else if is_on_other_base && !is_carried {
        "was given on another base"
    } else if base.is_none() && context.compared.is_some() {
        "was given before its tree was sealed with a base, so it may be of another change"
    } else if workers.include_person(person, context) {
        "is not independent: a signer of that name signed a check, a claim or a seal, or could have made one that has no known signer"
    } else {
        tally.were_fresh.people.insert(person);
        if let Some(reason) = context.staleness(entry, approval.relayed.submitted) {
            return tally.reasons.push(format!("{author} {reason}"));
        }
        tally.counted.people.insert(person);
        tally.standing.push(entry.record.id);
        tally.read.push(None);
        if is_carried {
            notes
                .warn("carried-review", format!("{author} was of the same change on another base"));
        } else if base.is_none() && context.base_commit().is_some() {
            notes.warn(
                "review-without-base",
                format!("{author} is of a tree that was first sealed with no base"),
            );
        }
        return;
    };
    tally.reasons.push(format!("{author} {flaw}"));
}
