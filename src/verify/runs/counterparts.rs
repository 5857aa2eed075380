//! §4, Counterparts: which cases of one run another run lacks. Cases that share a name are counted,
//! and each stands in for one other at most.

use std::collections::HashMap;

use crate::format::predicate::{TestCounts, Tests};
use crate::format::{Time, test_name};

/// No tree lies deeper in a file system than this, and a name can be very long.
const DEPTH: usize = 32;

/// The cases of one run that matter to a rule, by name.
pub struct Cases<'a> {
    counts: HashMap<&'a str, u64>,
    weight: fn(&TestCounts) -> u64,
}

impl<'a> Cases<'a> {
    /// Where a record does not say which names are shared, each may stand for any number of cases.
    pub fn of(tests: &'a Tests, weight: fn(&TestCounts) -> u64) -> Self {
        let factor = if tests.counts_namesakes() { 1 } else { u64::MAX };
        let cases = tests.cases().filter(|(_, counts)| weight(counts) > 0);
        let counts = cases.map(|(name, counts)| (name, weight(&counts).saturating_mul(factor)));
        Self { counts: counts.collect(), weight }
    }

    /// Whether it has all the cases of every name that failed in `earlier`.
    pub fn has_failures_of(&self, earlier: &Tests) -> bool {
        earlier.failed.iter().all(|name| {
            let wanted = earlier.namesakes.get(name).map_or(1, self.weight);
            self.counts.get(name).is_some_and(|have| *have >= wanted)
        })
    }

    /// The names of which `earlier`, a run that began at `started`, has more cases; each with how
    /// many more.
    pub fn lack<'b>(&self, earlier: &'b Tests, started: Time) -> Vec<(&'b str, u64)> {
        let have = |name: &str| self.counts.get(name).copied().unwrap_or(0);
        let wanted = || earlier.cases().map(|(name, counts)| (name, (self.weight)(&counts)));
        let short = wanted().map(|(name, count)| (name, count.saturating_sub(have(name))));
        let mut short: Vec<_> = short.filter(|(_, missing)| *missing > 0).collect();
        if short.is_empty() {
            return short;
        }
        let mut taken: HashMap<String, u64> = wanted().map(|(name, n)| (name.into(), n)).collect();
        for (name, missing) in &mut short {
            for spelling in respellings(name, started) {
                let left = have(&spelling);
                let taken = taken.entry(spelling).or_default();
                let found = left.saturating_sub(*taken).min(*missing);
                (*taken, *missing) = (*taken + found, *missing - found);
            }
        }
        short.retain(|(_, missing)| *missing > 0);
        short
    }
}

/// The most cases of each name that failed in any of `runs`, each with the time that it began.
pub fn most_failed<'a>(runs: impl Iterator<Item = (&'a Tests, Time)>) -> HashMap<String, u64> {
    let mut most = HashMap::new();
    for (tests, started) in runs {
        for (name, count) in Cases::of(tests, |counts| counts.failed).counts {
            for name in respellings(name, started).into_iter().chain([name.to_owned()]) {
                most.entry(name).and_modify(|most| *most = count.max(*most)).or_insert(count);
            }
        }
    }
    most
}

/// What a name that was recorded as its runner wrote it may be once it is steady: with `.` for any
/// folder of its absolute path that may have been the root of the tree.
fn respellings(name: &str, started: Time) -> Vec<String> {
    let steady = test_name::steady(name, started);
    let mut all = Vec::new();
    let is_absolute =
        |at: &usize| !steady[..*at].ends_with(|c: char| c.is_alphanumeric() || c == '.');
    if let Some((before, path)) = steady.find('/').filter(is_absolute).map(|at| steady.split_at(at))
    {
        let ends = path.match_indices('/').skip(1).take(DEPTH);
        all.extend(ends.map(|(end, _)| format!("{before}.{}", &path[end..])));
    }
    all.extend((steady != name).then_some(steady));
    all
}
