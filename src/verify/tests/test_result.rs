//! The result of one run, for an export.

use super::*;
use crate::verify::{TestResult, test_result, vouches_for};

/// Grades the last record.
#[track_caller]
fn graded(story: Story, expected: &str) {
    let evidence = story.evidence();
    let said =
        match test_result(&evidence, &story.policy, evidence.get(&story.last).unwrap(), time(0)) {
            Ok(TestResult::Passed) => "passed".into(),
            Ok(TestResult::Flaky) => "flaky".into(),
            Ok(TestResult::Failed(reason)) => format!("failed: {reason}"),
            Err(error) => format!("no result: {}", error.message()),
        };
    assert!(said.starts_with(expected), "{said}");
}

#[test]
fn a_run_is_graded_beside_the_others_on_its_tree() {
    let story = Story::new(JUNIT);
    graded(story.test("-a").edit("1").test("+a"), "passed");
    graded(story.test("+a").test("-a"), "failed: it exited 1");
    graded(story.test("-a").test("+a"), "failed: it both passed and failed");
    graded(story.test("-a").edit("1").test("+b"), "failed: major finding");
    graded(story.run_writing("test", "x", tests("+a")), "failed: it changed the tree");
    let mut excused = story.test("~a").excused();
    excused.last = excused.lines[0].id();
    graded(excused, "failed: some tests passed only on a retry");
    let lenient = story.under(&format!("{JUNIT}allow = ['flaky']"));
    graded(lenient.test("-a").test("+a"), "flaky");
    graded(lenient.test("~a"), "flaky");
    graded(lenient.test("+a"), "passed");
    let advisory = story.under(&format!("{JUNIT}authoritative = false\n{LINT}"));
    graded(advisory.test("-a").test("+a"), "failed: it both passed and failed");
}

#[test]
fn what_a_verdict_would_still_lack_does_not_fail_a_run() {
    let story = Story::new(&format!("max_age = '1d'\n{TEST}"));
    graded(story.at(-2 * DAY).pass("test"), "passed");
    let timed_out = story.run("test", json!({ "ending": { "kind": "timed-out" } }));
    graded(timed_out.at(-2 * DAY).pass("test"), "passed");
    graded(timed_out, "failed: it timed out");
}

#[test]
fn a_run_that_the_policy_does_not_name_is_graded_beside_those_of_its_definition() {
    let adhoc = |story: Story, patch| story.run("test", patched(json!({ "name": "adhoc" }), patch));
    let failed = adhoc(Story::new(TEST), json!({ "ending": exit(1) }));
    graded(adhoc(failed.clone(), json!({})), "failed: it both passed and failed");
    graded(adhoc(Story::new(TEST), tests("~a")), "failed: it both passed and failed");
    graded(adhoc(failed.excused(), json!({})), "passed");
    graded(adhoc(failed.edit("1"), json!({})), "passed");
    graded(adhoc(failed, json!({ "definition": { "dir": "x" } })), "passed");
}

#[test]
fn a_run_that_counts_neither_way_has_no_grade() {
    let story = Story::new(&format!("{TEST}platforms = ['linux']\nmay_write = ['x']"));
    graded(story.pass("test"), "passed");
    graded(story.pass("test").seal(), "no result: it is not a run");
    graded(
        story.run("test", json!({ "definition": { "dir": "x" } })),
        "no result: it ran under another definition",
    );
    graded(
        story.run("test", json!({ "host": { "os": "macos" } })),
        "no result: it ran on another platform",
    );
    graded(story.run_writing("test", "x", json!({})), "no result: its run rewrote files");
    graded(story.run_writing("test", "x", json!({ "ending": exit(1) })), "failed");
    let imported = story.run("test", json!({ "imported": true }));
    graded(imported.under(&format!("{TEST}allow = ['imported']")), "passed");
    graded(imported, "no result: its run was imported");
}

#[test]
fn a_run_is_vouched_for_by_its_checks_signers_or_else_by_any_that_may_run() {
    let story = Story::new(&format!("{TEST}signers = ['farm']"));
    let vouched = |signer, name| {
        let story = story.by(signer).run("test", json!({ "name": name }));
        vouches_for(&story.policy, story.evidence().get(&story.last).unwrap())
    };
    assert!(vouched("farm", "test") && !vouched("ci", "test"));
    assert!(vouched("ci", "adhoc") && !vouched("alice", "adhoc"));
}
