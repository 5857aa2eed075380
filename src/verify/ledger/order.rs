//! Time: whether a record is fresh, and which of two came later (`spec/verification.md`, "Terms").

use std::collections::BTreeSet;
use std::time::Duration;

use crate::format::predicate::Meta;
use crate::format::{RecordId, Span, Time};

/// How far a signer's clock may be ahead of the verifier's.
const CLOCK_SKEW: Duration = Duration::from_secs(5 * 60);

pub fn is_in_future(time: Time, now: Time) -> bool {
    time.since(now) > CLOCK_SKEW
}

/// The earlier of two times, where either may be unknown.
pub fn earliest(one: Option<Time>, other: Option<Time>) -> Option<Time> {
    one.into_iter().chain(other).min()
}

/// Why a record is not fresh, if it is not. Its age runs from the time that it states, or from
/// `existed`, its earliest trusted timestamp, if that is earlier.
pub fn staleness(
    stated: Time,
    existed: Option<Time>,
    now: Time,
    max_age: Option<Span>,
) -> Option<String> {
    let time = existed.map_or(stated, |existed| existed.min(stated));
    if is_in_future(time, now) {
        return Some(format!("is dated {}, in the future", time.rounded()));
    }
    let max = max_age.filter(|Span(max)| now.since(time) > *max)?;
    Some(format!("is from {}, older than the {max} that the policy allows", time.rounded()))
}

/// What orders a record against others: its time, its attempt, and the records that it has seen.
#[derive(Clone, Copy)]
pub struct Moment<'a> {
    id: RecordId,
    time: Time,
    attempt: u32,
    seen: Option<&'a BTreeSet<RecordId>>,
}

impl<'a> Moment<'a> {
    /// A record with no attempt is not sealed yet, so it is in the last.
    pub fn new(id: RecordId, meta: &'a Meta, attempt: Option<u32>) -> Self {
        Self { id, time: meta.time, attempt: attempt.unwrap_or(u32::MAX), seen: meta.seen.as_ref() }
    }

    fn has_seen(self, other: Self) -> bool {
        self.seen.is_some_and(|seen| seen.contains(&other.id))
    }

    /// Whether it came after `other`. Clocks differ, so `seen` and the attempt outrank stated
    /// times.
    pub fn follows(self, other: Self) -> bool {
        let by_clock = self.time > other.time && self.attempt >= other.attempt;
        self.has_seen(other) || (by_clock && !other.has_seen(self))
    }

    /// Like [`Self::follows`], but a record that has `seen` follows only the records listed there.
    pub fn knowingly_follows(self, other: Self) -> bool {
        if self.seen.is_some() { self.has_seen(other) } else { self.follows(other) }
    }
}
