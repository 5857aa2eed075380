//! The words in which runners say how a test ended, and the ways in which they write a retry.

use std::collections::{HashMap, HashSet};

/// Best first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outcome {
    Passed,
    Skipped,
    Flaky,
    Failed,
}

impl Outcome {
    /// What a status, or the name of an element in a test case, says; `None` if it is not known.
    pub fn named(word: &str) -> Option<Self> {
        if word.is_empty() {
            return Some(Self::Passed);
        }
        Some(match word.to_ascii_lowercase().replace(['_', '-', ' '], "").as_str() {
            "" | "run" | "completed" | "pass" | "passed" | "ok" | "success" | "successful" => {
                Self::Passed
            }
            "skip" | "skipped" | "disabled" | "notrun" | "notexecuted" | "ignored" | "pending"
            | "suppressed" | "todo" | "untested" | "undefined" | "inconclusive" | "xfail" => {
                Self::Skipped
            }
            "flaky" | "flakyfailure" | "flakyerror" | "rerun" | "retry" | "retried" => Self::Flaky,
            "fail" | "failed" | "failure" | "error" | "errored" | "rerunfailure" | "rerunerror"
            | "aborted" | "broken" | "crashed" | "interrupted" | "panicked" | "timedout"
            | "timeout" => Self::Failed,
            _ => return None,
        })
    }
}

/// What is known of a suite, by which a retry is told from another test of the same name.
#[derive(Default)]
pub struct Signs {
    /// The number of tests in its header.
    pub declared: Option<usize>,
    /// pytest wrote it, which gives each test a name of its own.
    pub is_pytest: bool,
    /// A failure that a pass follows was forgiven: the command succeeded, or it ran Go's tests,
    /// whose names are unique.
    pub forgives: bool,
}

/// The cases of one suite, with the attempts at each test joined into one case.
pub fn join_retries(cases: Vec<(String, Outcome)>, signs: &Signs) -> Vec<(String, Outcome)> {
    let mut names = HashSet::with_capacity(cases.len());
    if cases.iter().all(|(name, _)| names.insert(name)) {
        return cases;
    }
    let mut places: HashMap<&str, Vec<usize>> = HashMap::new();
    for (place, (name, _)) in cases.iter().enumerate() {
        places.entry(name).or_default().push(place);
    }
    // pytest-rerunfailures writes each failed attempt as a bare case, and leaves it out of the total.
    let has_uncounted = signs.declared.is_some_and(|n| (places.len()..cases.len()).contains(&n));
    let mut outcomes: Vec<_> = cases.iter().map(|(_, outcome)| Some(*outcome)).collect();
    for attempts in places.values() {
        let [earlier @ .., last] = &attempts[..] else { continue };
        let Some(first) = earlier.first() else { continue };
        let has_failed = earlier.iter().any(|place| cases[*place].1 == Outcome::Failed);
        // Subtests are in pytest's total and have no case, so that it can agree by chance.
        let is_rerun = signs.is_pytest
            && (signs.declared != Some(cases.len()) || last - first == earlier.len());
        let is_forgiven = signs.forgives && has_failed && cases[*last].1 == Outcome::Passed;
        if has_uncounted || is_rerun || is_forgiven {
            let all_skipped = attempts.iter().all(|place| cases[*place].1 == Outcome::Skipped);
            outcomes[*last] = Some(match cases[*last].1 {
                Outcome::Skipped if all_skipped => Outcome::Skipped,
                Outcome::Skipped if has_failed => Outcome::Failed,
                Outcome::Failed => Outcome::Failed,
                _ => Outcome::Flaky,
            });
            earlier.iter().for_each(|place| outcomes[*place] = None);
        }
    }
    let kept = cases.into_iter().zip(outcomes);
    kept.filter_map(|((name, _), outcome)| Some((name, outcome?))).collect()
}
