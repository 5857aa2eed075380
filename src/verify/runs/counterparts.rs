//! §4, Counterparts: the test cases of one run that another run lacks. Several cases can share a
//! name, so they are counted.

use std::collections::HashMap;

use crate::format::predicate::{TestCounts, Tests};

/// How many cases of each name a run has. `weight` picks the cases to count, such as the passed.
pub struct Cases<'a> {
    counts: HashMap<&'a str, u64>,
    weight: fn(&TestCounts) -> u64,
}

impl<'a> Cases<'a> {
    pub fn of(tests: &'a Tests, weight: fn(&TestCounts) -> u64) -> Self {
        let counts = tests.cases().map(|(name, counts)| (name, weight(&counts)));
        Self { counts: counts.filter(|(_, count)| *count > 0).collect(), weight }
    }

    /// Whether it has all the cases of every name that failed in `earlier`.
    pub fn has_failures_of(&self, earlier: &Tests) -> bool {
        earlier.failed.iter().all(|name| {
            let wanted = earlier.namesakes.get(name).map_or(1, self.weight);
            self.counts.get(name).is_some_and(|have| *have >= wanted)
        })
    }

    /// The names of which `earlier` has more cases, each with how many more.
    pub fn lack<'b>(&self, earlier: &'b Tests) -> impl Iterator<Item = (&'b str, u64)> {
        let missing = earlier.cases().map(|(name, counts)| {
            let have = self.counts.get(name).copied().unwrap_or(0);
            (name, (self.weight)(&counts).saturating_sub(have))
        });
        missing.filter(|(_, missing)| *missing > 0)
    }
}

/// For each name, the most cases that failed in any one of `runs`.
pub fn most_failed<'a>(runs: impl Iterator<Item = &'a Tests>) -> HashMap<&'a str, u64> {
    let mut most = HashMap::new();
    for (name, count) in runs.flat_map(|tests| Cases::of(tests, |counts| counts.failed).counts) {
        most.entry(name).and_modify(|most| *most = count.max(*most)).or_insert(count);
    }
    most
}
