//! §7, `only_new`: which of a scanner's findings the base has too.

use std::collections::{HashMap, HashSet};

use crate::format::predicate::{ScanFinding, Severity};
use crate::format::{Change, ChangeKind, Digest};
use crate::verify::runs::result::Run;
use crate::verify::runs::status::Runs;

/// What pairs a finding with one of the base. The path is `None` when following a rename.
type Key<'a> = (&'a str, Digest, Option<&'a str>, Option<&'a str>);

/// A finding without a place is told from the others there only by its title.
fn key<'a>(found: &'a ScanFinding, path: Option<&'a str>) -> Key<'a> {
    (&found.rule, found.content, path, found.is_placeless().then_some(&found.title))
}

/// Whether each of a run's findings is pre-existing. They are compared with the reliable base run
/// that matches the most of them.
pub fn pre_existing(run: &Run<'_>, runs: &Runs<'_>) -> Vec<bool> {
    let found = run.check.scan.as_ref().map_or(&[][..], |scan| &scan.findings);
    let mut best = vec![false; found.len()];
    let pinned = runs.context.pinned().filter(|_| runs.context.policy.findings.only_new);
    let Some(pinned) = pinned.filter(|_| !found.is_empty()) else { return best };
    let on_base =
        runs.reliable_on(&runs.context.base).into_iter().filter(|run| run.check.detour.is_none());
    for scan in on_base.filter_map(|run| run.check.scan.as_ref()) {
        let old = pair(found, &scan.findings, pinned.changes);
        let count = |flags: &[bool]| flags.iter().filter(|is_old| **is_old).count();
        if count(&old) > count(&best) {
            best = old;
        }
    }
    best
}

/// Pairs findings one to one, so that a second copy is new. One that grew more severe is new too.
fn pair(found: &[ScanFinding], before: &[ScanFinding], changes: &[Change]) -> Vec<bool> {
    let paths = |kind: ChangeKind| -> HashSet<String> {
        changes
            .iter()
            .filter(|change| change.kind == kind)
            .map(|change| change.path.to_string())
            .collect()
    };
    let (deleted, created) = (paths(ChangeKind::Deleted), paths(ChangeKind::Created));
    let mut free: HashMap<Key<'_>, Vec<Severity>> = HashMap::new();
    for old in before {
        let path = (!deleted.contains(&old.path)).then_some(old.path.as_str());
        free.entry(key(old, path)).or_default().push(old.severity);
    }
    free.values_mut().for_each(|severities| severities.sort());

    let mut is_old = vec![false; found.len()];
    let mut order: Vec<usize> = (0..found.len()).collect();
    order.sort_by_key(|at| (std::cmp::Reverse(found[*at].severity), found[*at].occurrence));
    for at in order {
        let new = &found[at];
        let is_moved = created.contains(&new.path) || deleted.contains(&new.path);
        let path = (!is_moved).then_some(new.path.as_str());
        if let Some(severities) = free.get_mut(&key(new, path)) {
            is_old[at] = severities.pop_if(|old| *old >= new.severity).is_some();
        }
    }
    is_old
}
