//! Which resolutions are in force (`spec/verification.md`, "Terms": ended, excused).

use std::collections::HashMap;

use super::entry::{Entry, Excusal};
use super::placeless::{self, Naming};
use crate::format::predicate::{Disposition, Resolution};
use crate::format::{Body, Digest, RecordId, Time};
use crate::policy::{Policy, Role};
use crate::verify::verdict::{Closure, Finding};

/// The history's resolutions by their target, oldest first.
pub struct Resolutions<'a> {
    by_target: HashMap<Digest, Naming<'a>>,
    placeless: HashMap<(RecordId, Digest), Naming<'a>>,
    now: Time,
}

/// The excusal of each record that one names, by the record's id.
pub(super) fn excusals(entries: &[Entry<'_>], now: Time) -> HashMap<Digest, Excusal> {
    let (all, mut excusals) = (Resolutions::by_target(entries, now), HashMap::new());
    // Newest first: that one is most likely in force, and then the others are not looked at.
    for (entry, resolution) in all.by_target.values().flat_map(|naming| naming.iter().rev()) {
        if resolution.disposition == Disposition::Excused {
            let excusal = excusals.entry(resolution.target).or_insert(Excusal::Void);
            if *excusal == Excusal::Void && all.void(entry, resolution).is_none() {
                *excusal = Excusal::InForce;
            }
        }
    }
    excusals
}

impl<'a> Resolutions<'a> {
    pub fn of(entries: &'a [Entry<'a>], now: Time) -> Self {
        let all = Self::by_target(entries, now);
        Self { placeless: placeless::resolutions(entries, &all.by_target), ..all }
    }

    fn by_target(entries: &'a [Entry<'a>], now: Time) -> Self {
        let mut by_target: HashMap<_, Vec<_>> = HashMap::new();
        for entry in entries {
            if let Body::Resolution(resolution) = entry.body {
                by_target.entry(resolution.target).or_default().push((entry, &**resolution));
            }
        }
        Self { by_target, placeless: HashMap::new(), now }
    }

    fn naming(&self, target: Digest) -> &[(&'a Entry<'a>, &'a Resolution)] {
        self.by_target.get(&target).map_or(&[], Vec::as_slice)
    }

    /// The resolutions of a finding. If it has no place, they may name another id than its own.
    pub fn about(&self, finding: &Finding) -> &[(&'a Entry<'a>, &'a Resolution)] {
        let held = self.placeless.get(&(finding.record, finding.id));
        held.map_or_else(|| self.naming(finding.id), Vec::as_slice)
    }

    /// Why a resolution has no force, whatever it is about.
    pub fn void(&self, entry: &Entry<'_>, resolution: &Resolution) -> Option<String> {
        if !entry.is_trusted {
            return Some("no signer with the resolve role signed its resolution here".into());
        }
        self.ended(entry, resolution.target, resolution.disposition)
    }

    /// Why the resolution or note in `entry` has ended: its own `until` has passed, or that of a
    /// later resolution of `target`. The later one need not be trusted, since ending a waiver
    /// cannot help the candidate.
    pub fn ended(&self, entry: &Entry<'_>, target: Digest, how: Disposition) -> Option<String> {
        for (other, resolution) in self.naming(target).iter().rev() {
            if let Some(until) = resolution.until
                && resolution.disposition == how
                && self.now >= until
                && !entry.moment().follows(other.moment())
            {
                return Some(format!("it was {how} only until {until}"));
            }
        }
        None
    }
}

pub fn closure(entry: &Entry<'_>, resolution: &Resolution, policy: &Policy) -> Closure {
    Closure {
        record: entry.record.id,
        target: resolution.target,
        disposition: resolution.disposition,
        note: resolution.note.clone(),
        until: resolution.until,
        signers: entry.signer_names(policy),
    }
}

/// Who may settle `id`, and the commands to paste; `None` if no signer may.
pub fn how_to_resolve(id: &str, disposition: Disposition, policy: &Policy) -> Option<String> {
    let names = policy.names(policy.with_role(Role::Resolve)).join(" or ");
    (!names.is_empty()).then(|| {
        format!(
            "as the signer {names} (add --key FILE if that is not your own key): attestry resolve {id} --as {disposition} --note 'say why' && attestry seal"
        )
    })
}
