//! Concerns, arranged for the person who must look at them.

use std::collections::{BTreeMap, HashMap};

use super::{inert, wording};
use crate::format::text::clip;
use crate::verify::{Code, Concern, Verdict};

/// How many bytes of one group's subjects are shown.
const SUBJECTS: usize = 1_000;

pub const OPEN: &str = "a person must look at these, and approve";
pub const CLEARED: &str = "cleared by an approval";

/// The concerns that share a kind and a reason.
pub struct Group {
    pub kind: &'static str,
    pub reason: String,
    /// The first of the tests or files to look at.
    pub subjects: Vec<String>,
    left_out: usize,
}

impl Group {
    /// What follows the subjects.
    pub fn more(&self) -> String {
        match self.left_out {
            0 => String::new(),
            more => format!(" and {more} more"),
        }
    }

    pub fn listed(&self) -> String {
        self.subjects.join(", ") + &self.more()
    }
}

/// The kinds take turns, so that many concerns of one kind cannot push another kind past a cut.
pub fn groups(concerns: &[Concern]) -> Vec<Group> {
    let mut subjects: BTreeMap<_, Vec<&str>> = BTreeMap::new();
    for concern in concerns {
        subjects.entry((concern.kind, concern.message())).or_default().push(concern.subject());
    }
    let mut turns: HashMap<&str, usize> = HashMap::new();
    let mut groups = Vec::new();
    for ((kind, reason), all) in subjects {
        let clipped = all.iter().map(|subject| clip(&inert::line(subject), 200));
        let (subjects, left_out) = wording::fit(clipped, SUBJECTS, |subject| subject.len() + 20);
        let reason = clip(&inert::line(reason), 400);
        let group = Group { kind: kind.as_str(), reason, subjects, left_out };
        let turn = turns.entry(group.kind).or_default();
        *turn += 1;
        groups.push((*turn, group));
    }
    groups.sort_by_key(|(turn, _)| *turn);
    groups.into_iter().map(|(_, group)| group).collect()
}

/// Whether the reviews were judged, and an approval counts.
pub fn are_cleared(verdict: &Verdict) -> bool {
    verdict.requirements.iter().any(|requirement| requirement.id == "review")
        && verdict.problems.iter().all(|problem| problem.code != Code::NeedsReview)
}

pub fn standing(verdict: &Verdict) -> &'static str {
    if are_cleared(verdict) { CLEARED } else { OPEN }
}
