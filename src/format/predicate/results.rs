//! What a run's reports said: per-test results and scanner findings.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::Names;
use crate::format::{Digest, named_enum};

/// Stands for each run of secret bytes, whatever its length.
pub const MASK: &str = "[REDACTED]";

/// The tests of a run, by result. Each list is sorted, and a name stands in one list only.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Tests {
    /// How many test cases the reports held. Cases that share a name are each counted.
    pub counts: TestCounts,
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub passed: Names,
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub failed: Names,
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub skipped: Names,
    /// Failed, then passed on the test runner's own retry.
    #[cfg_attr(test, schemars(with = "Vec<String>"))]
    pub flaky: Names,
    /// The cases of each name that several share. That name is listed under its worst result.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub namesakes: BTreeMap<String, TestCounts>,
    /// For a name with a case that failed in several subtests: the failures beyond each case's first.
    #[serde(default, rename = "moreFailures", skip_serializing_if = "BTreeMap::is_empty")]
    pub more_failures: BTreeMap<String, u64>,
    /// For a name that the recorder altered, as by redaction: the digest of each `require_tests`
    /// pattern that it matched only before.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub matched: BTreeMap<String, BTreeSet<Digest>>,
    /// Why the failed tests may not be all that went wrong, as when the runner stopped at the first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caveat: Option<String>,
}

impl Tests {
    /// Gathers cases by name.
    pub fn of(cases: impl IntoIterator<Item = (String, TestCounts)>) -> Self {
        let mut by_name = Vec::from_iter(cases);
        by_name.sort_by(|a, b| a.0.cmp(&b.0));
        by_name
            .dedup_by(|later, first| (later.0 == first.0).then(|| first.1.add(later.1)).is_some());
        let (mut tests, [mut passed, mut failed, mut skipped, mut flaky]) =
            (Self::default(), [const { Vec::new() }; 4]);
        for (name, counts) in by_name {
            tests.counts.add(counts);
            if counts.total() > 1 {
                tests.namesakes.insert(name.clone(), counts);
            }
            match counts {
                TestCounts { failed: 1.., .. } => failed.push(name),
                TestCounts { flaky: 1.., .. } => flaky.push(name),
                TestCounts { skipped: 1.., .. } => skipped.push(name),
                _ => passed.push(name),
            }
        }
        let [passed, failed, skipped, flaky] =
            [passed, failed, skipped, flaky].map(Names::from_iter);
        Self { passed, failed, skipped, flaky, ..tests }
    }

    pub fn lists(&mut self) -> [&mut Names; 4] {
        [&mut self.passed, &mut self.failed, &mut self.skipped, &mut self.flaky]
    }

    /// Each name, with the cases that have it.
    pub fn cases(&self) -> impl Iterator<Item = (&str, TestCounts)> {
        let none = TestCounts::default();
        let lists = [
            (&self.passed, TestCounts { passed: 1, ..none }),
            (&self.skipped, TestCounts { skipped: 1, ..none }),
            (&self.flaky, TestCounts { flaky: 1, ..none }),
            (&self.failed, TestCounts { failed: 1, ..none }),
        ];
        lists.into_iter().flat_map(move |(names, one)| {
            names.iter().map(move |name| (name, self.namesakes.get(name).copied().unwrap_or(one)))
        })
    }

    /// Gives each test a new name. Those that then share one are namesakes.
    pub fn rename(&mut self, mut new: impl FnMut(&str) -> String) {
        let renamed = self
            .cases()
            .enumerate()
            .filter_map(|(at, (old, _))| Some((at, new(old))).filter(|(_, name)| name != old));
        let mut renamed: BTreeMap<usize, String> = renamed.collect();
        if !renamed.is_empty() {
            let cases = self.cases().enumerate().map(|(at, (old, counts))| {
                (renamed.remove(&at).unwrap_or_else(|| old.into()), counts)
            });
            let cases: Vec<_> = cases.collect();
            let matched = self.matched.iter().map(|(name, patterns)| (new(name), patterns.clone()));
            let (matched, mut more_failures) = (matched.collect(), BTreeMap::new());
            for (name, more) in &self.more_failures {
                *more_failures.entry(new(name)).or_default() += more;
            }
            *self = Self {
                counts: self.counts,
                caveat: self.caveat.take(),
                matched,
                more_failures,
                ..Self::of(cases)
            };
        }
    }
}

/// Numbers of test cases.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TestCounts {
    pub passed: u64,
    pub failed: u64,
    pub skipped: u64,
    pub flaky: u64,
}

impl TestCounts {
    fn add(&mut self, other: Self) {
        self.passed = self.passed.saturating_add(other.passed);
        self.failed = self.failed.saturating_add(other.failed);
        self.skipped = self.skipped.saturating_add(other.skipped);
        self.flaky = self.flaky.saturating_add(other.flaky);
    }

    pub fn total(&self) -> u64 {
        self.executed().saturating_add(self.skipped)
    }

    pub fn executed(&self) -> u64 {
        self.passed.saturating_add(self.failed).saturating_add(self.flaky)
    }
}

named_enum! {
    /// How much a finding matters, least first.
    pub enum Severity {
        Info = "info",
        Minor = "minor",
        Major = "major",
        Critical = "critical",
    }
}

/// What a scanner reported.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Scan {
    pub findings: Vec<ScanFinding>,
    /// Why the scan did not happen, or not in full.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub incomplete: Option<String>,
    /// What in the reports was not understood, and was taken at its worst.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// One result of a scan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ScanFinding {
    pub rule: String,
    pub severity: Severity,
    pub title: String,
    /// From the root of the tree where it lies within it; empty if the result has no place.
    pub path: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// The digest of the source text that it points at, so that its id survives moved lines.
    pub content: Digest,
    /// Short digests of what an edit nearby leaves alone. `only_new` pairs findings that share one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub anchors: Vec<String>,
    /// Its place, from 0, among the findings with the same rule, path and content.
    pub occurrence: u32,
    /// The report says that it is suppressed. That is shown, and closes nothing.
    pub suppressed: bool,
}

impl ScanFinding {
    pub fn is_placeless(&self) -> bool {
        is_placeless(&self.path, self.line)
    }
}

/// Whether a finding's line says nothing of what it is about, as with a dependency scanner's.
pub fn is_placeless(path: &str, line: Option<u32>) -> bool {
    const LOCK_FILES: [&str; 5] = [".lock", "lock.json", "lock.yaml", ".lockfile", "go.sum"];
    line.is_none_or(|line| line == 1) || LOCK_FILES.iter().any(|end| path.ends_with(end))
}
