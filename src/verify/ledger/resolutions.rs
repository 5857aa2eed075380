//! Which resolutions are in force (`spec/verification.md`, "Terms": ended, excused).

use std::collections::HashMap;

use super::history::{Entry, History};
use super::placeless::{self, Naming};
use crate::format::predicate::{Disposition, Resolution};
use crate::format::{Body, Digest, RecordId, Time};
use crate::policy::{Policy, Role};
use crate::verify::verdict::{Closure, Finding};

/// What the history's excusals make of a run or a review.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Excusal {
    None,
    /// One names it, but is untrusted or has ended. The record counts against the candidate and
    /// never for it, or taking a signature off the excusal would help.
    Void,
    /// It is left out.
    InForce,
}

/// The history's resolutions by their target, oldest first.
pub struct Resolutions<'a> {
    by_target: HashMap<Digest, Naming<'a>>,
    placeless: HashMap<(RecordId, Digest), Naming<'a>>,
    now: Time,
}

impl<'a> Resolutions<'a> {
    pub fn of(history: &'a History<'a>, now: Time) -> Self {
        let mut by_target: HashMap<_, Vec<_>> = HashMap::new();
        for entry in &history.entries {
            if let Body::Resolution(resolution) = entry.body {
                by_target.entry(resolution.target).or_default().push((entry, &**resolution));
            }
        }
        Self { placeless: placeless::resolutions(history, &by_target), by_target, now }
    }

    pub fn naming(&self, target: Digest) -> &[(&'a Entry<'a>, &'a Resolution)] {
        self.by_target.get(&target).map_or(&[], Vec::as_slice)
    }

    /// Those that are about a finding. For one without a place, they need not be those with its id.
    pub fn about(&self, finding: &Finding) -> &[(&'a Entry<'a>, &'a Resolution)] {
        let held = self.placeless.get(&(finding.record, finding.id));
        held.map_or_else(|| self.naming(finding.id), Vec::as_slice)
    }

    /// Why a resolution has no force, whatever it is about.
    pub fn void(&self, entry: &Entry<'_>, resolution: &Resolution) -> Option<String> {
        if !entry.is_trusted() {
            return Some("no signer with the resolve role signed its resolution here".into());
        }
        self.ended(entry, resolution.target, resolution.disposition)
    }

    /// Why what `entry` says of `target` has ended: by its own date, or by that of a resolution
    /// which repeated it. That one needs no trusted signature, since it only takes away.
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

    pub fn excusal(&self, record: RecordId) -> Excusal {
        let mut excusal = Excusal::None;
        for (entry, resolution) in self.naming(record.0).iter().rev() {
            if resolution.disposition == Disposition::Excused {
                if self.void(entry, resolution).is_none() {
                    return Excusal::InForce;
                }
                excusal = Excusal::Void;
            }
        }
        excusal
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

/// The commands that settle `id`, with a key that may.
pub fn how_to_resolve(id: &str, disposition: Disposition, policy: &Policy) -> String {
    let command = format!(
        "attestry resolve {id} --as {disposition} --note WHY --key KEY, then attestry seal"
    );
    match policy.names(policy.with_role(Role::Resolve)).join(" or ") {
        no_one if no_one.is_empty() => format!("{command} (first give a signer the resolve role)"),
        names => format!("{command} (KEY is that of {names})"),
    }
}
