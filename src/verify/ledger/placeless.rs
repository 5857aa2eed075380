//! §7: matches resolutions to the findings that have no place. A dependency scanner puts every
//! result on one line of a lock file, so a finding's id says only that it is the first or the
//! second there. A new advisory can take the id of a waived one. To keep the waiver from passing to
//! it, a resolution holds only for the title that its signer saw under that id.

use std::collections::HashMap;

use super::entry::Entry;
use super::ids::scan_finding_id;
use crate::format::predicate::Resolution;
use crate::format::{Body, Digest, RecordId};

/// Resolutions with their records, oldest first.
pub type Naming<'a> = Vec<(&'a Entry<'a>, &'a Resolution)>;

/// What a finding is about: its check, rule, path, content and title, and how many such precede it.
type Matter<'a> = ((&'a str, &'a str, &'a str, Digest, &'a str), u32);

/// A finding without a place, as one run reported it.
struct Sighting<'a> {
    run: &'a Entry<'a>,
    id: Digest,
    matter: Matter<'a>,
}

/// The resolutions that hold for each finding without a place, by its run and id. One that no
/// resolution names or holds for is left out.
pub fn resolutions<'a>(
    entries: &'a [Entry<'a>],
    by_target: &HashMap<Digest, Naming<'a>>,
) -> HashMap<(RecordId, Digest), Naming<'a>> {
    let runs = entries.iter().filter(|_| !by_target.is_empty());
    let all: Vec<_> = runs.flat_map(sightings).collect();
    let mut named: HashMap<Digest, Vec<&Sighting<'_>>> = HashMap::new();
    for sighting in all.iter().filter(|sighting| by_target.contains_key(&sighting.id)) {
        named.entry(sighting.id).or_default().push(sighting);
    }
    let mut by_matter: HashMap<Matter<'_>, Naming<'_>> = HashMap::new();
    for entry in entries {
        let Body::Resolution(resolution) = entry.body else { continue };
        let Some(sightings) = named.get(&resolution.target) else { continue };
        for matter in meant(entry, sightings) {
            let naming = by_matter.entry(matter).or_default();
            if naming.last().is_none_or(|(last, _)| last.record.id != entry.record.id) {
                naming.push((entry, resolution));
            }
        }
    }
    let mut held = HashMap::new();
    for Sighting { run, id, matter } in &all {
        if by_matter.contains_key(matter) || named.contains_key(id) {
            held.insert((run.record.id, *id), by_matter.get(matter).cloned().unwrap_or_default());
        }
    }
    held
}

fn sightings<'a>(run: &'a Entry<'a>) -> Vec<Sighting<'a>> {
    let Body::Check(check) = run.body else { return Vec::new() };
    let (mut all, mut seen) = (Vec::new(), HashMap::new());
    let findings = check.scan.iter().flat_map(|scan| &scan.findings);
    for found in findings.filter(|found| found.is_placeless()) {
        let key = (&*check.name, &*found.rule, &*found.path, found.content, &*found.title);
        let number = *seen.entry(key).and_modify(|number| *number += 1).or_insert(0);
        all.push(Sighting { run, id: scan_finding_id(&check.name, found), matter: (key, number) });
    }
    all
}

/// The findings that the signer of `resolution` saw under its target. `sightings` are oldest first.
/// Runs are picked before their signatures are looked at, so that removing a signature cannot move
/// the waiver to another finding.
fn meant<'a>(resolution: &Entry<'_>, sightings: &[&Sighting<'a>]) -> Vec<Matter<'a>> {
    let attempt = |entry: &Entry<'_>| entry.attempt().unwrap_or(u32::MAX);
    let first = sightings.iter().map(|seen| attempt(seen.run)).min().unwrap_or_default();
    let mut known = sightings.to_vec();
    known.retain(|seen| attempt(seen.run) <= attempt(resolution).max(first));
    // A forger can add a run but cannot hide the real one, so if all runs agree they are right.
    if known.windows(2).all(|pair| pair[0].matter == pair[1].matter) {
        return Vec::from_iter(known.first().map(|seen| seen.matter));
    }
    let mut earlier = known.clone();
    earlier.retain(|seen| seen.run.body.meta().time <= resolution.body.meta().time);
    let mut picked = earlier.clone();
    picked.retain(|seen| seen.run.tree.digest == resolution.tree.digest);
    if picked.is_empty() {
        picked.extend(earlier.last());
    }
    // With no earlier run, the signer's clock was slow.
    if picked.is_empty() {
        picked.extend(known.iter().filter(|seen| attempt(seen.run) == first));
    }
    picked.iter().filter(|seen| seen.run.is_trusted).map(|seen| seen.matter).collect()
}
