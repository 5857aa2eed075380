//! Findings from reviews, from scanners, and from tests that vanished.

use super::*;
use crate::verify::{resolvable, review_finding_id};

const SCAN: &str = "[checks.test]\ncommand = ['scan']\nsarif = 'out/x'\n";

/// A story in which an approving review reports one finding; and that finding's id.
fn reviewed(rules: &str, signer: &'static str, finding: Value) -> (Story, Digest) {
    let finding = patched(json!({ "severity": "major", "title": "a leak" }), finding);
    let story = Story::new(&format!("{TEST}{rules}")).pass("test");
    let story = story.by(signer).review(json!({ "findings": [finding] }));
    let id = review_finding_id(story.last, 0);
    (story, id)
}

fn scan(findings: &[Value]) -> Value {
    let plain = json!({
        "rule": "R1", "severity": "major", "title": "a leak", "path": "src/a.rs", "line": 3,
        "content": Digest::of(b""), "occurrence": 0, "suppressed": false,
    });
    let findings = findings.iter().map(|finding| patched(plain.clone(), finding.clone()));
    json!({ "scan": { "findings": findings.collect::<Value>() } })
}

fn first_finding(story: &Story) -> Digest {
    story.verdict().0.findings[0].id
}

#[test]
fn a_finding_blocks_from_the_policys_severity_up() {
    let with =
        |rules, severity| reviewed(rules, "alice", json!({ "severity": severity })).0.verdict();
    with("", "minor")
        .verified()
        .has("/findings/0/status", "open")
        .has("/findings/0/blocking", false);
    with("", "major")
        .refused(&[UnresolvedFinding])
        .has("/findings/0/blocking", true)
        .says("--as fixed");
    with("", "critical").refused(&[UnresolvedFinding]);
    with("[findings]\nblock = 'critical'", "major").verified();
    with("[findings]\nblock = 'info'", "info").refused(&[UnresolvedFinding]);
}

#[test]
fn a_reviews_finding_outlives_edits_and_approvals_whoever_signed_it() {
    for signer in ["alice", "stranger"] {
        let (story, id) = reviewed("", signer, json!({ "path": "src/a.rs", "line": 12 }));
        let later = story.seal().edit("1").pass("test").approve();
        later.verdict().refused(&[UnresolvedFinding]).says("a leak (src/a.rs:12)");
        let fixed = later.resolve(id, "fixed").verdict();
        fixed
            .verified()
            .has("/findings/0/status", "fixed")
            .has("/findings/0/resolution/signers", ["lead"]);
    }
}

#[test]
fn a_resolution_closes_one_finding_and_needs_the_resolve_role() {
    let finding = json!({ "severity": "major", "title": "the same words" });
    let story = Story::new(TEST).pass("test").review(json!({ "findings": [finding, finding] }));
    let [first, second] = [0, 1].map(|place| review_finding_id(story.last, place));
    let one = story.resolve(first, "parked");
    one.verdict().refused(&[UnresolvedFinding]);
    one.resolve(second, "false-positive")
        .verdict()
        .verified()
        .has("/findings/1/status", "false-positive");
    one.by("alice")
        .resolve(second, "parked")
        .verdict()
        .refused(&[UnresolvedFinding])
        .says("resolve role");
    one.resolve(second, "excused").verdict().refused(&[UnresolvedFinding]).says("is for runs");
    one.resolve(second, "parked").by("stranger").resolve(second, "fixed").verdict().verified();
}

#[test]
fn fixed_closes_nothing_on_the_tree_that_it_was_reported_on() {
    let (story, id) = reviewed("", "alice", json!({}));
    let unfixed = story.resolve(id, "fixed");
    unfixed.verdict().refused(&[UnresolvedFinding]).says("cannot close it");
    unfixed.edit("1").pass("test").verdict().refused(&[UnresolvedFinding]);
    let fixed = story.edit("1").pass("test").resolve(id, "fixed");
    fixed.verdict().verified();
    fixed.edit("base").verdict().refused(&[UnresolvedFinding]);
}

#[test]
fn parked_ends_at_its_date() {
    let (story, id) = reviewed("", "alice", json!({}));
    let parked = |offset| story.resolve_until(id, "parked", Some(time(offset))).verdict();
    parked(1).verified().has("/findings/0/status", "parked");
    parked(0).refused(&[UnresolvedFinding]).says("parked only until");
}

#[test]
fn parking_again_moves_the_date_either_way() {
    let (story, id) = reviewed("", "alice", json!({}));
    let until = |story: &Story, offset| story.resolve_until(id, "parked", Some(time(offset)));
    let for_good = story.resolve(id, "parked").seal();
    until(&for_good, 1).verdict().verified();
    until(&for_good, 0).verdict().refused(&[UnresolvedFinding]).says("parked only until");
    until(&until(&for_good, 0), 1).verdict().verified();
    until(&story, 0).resolve(id, "parked").verdict().verified();
    until(&story.resolve(id, "false-positive"), 0).verdict().verified();

    // Neither clock's word puts an open-ended parking after one that was sealed later.
    let ahead = until(&story.at(100), 0).at(200).resolve(id, "parked").seal();
    ahead.as_it_is().verified();
    until(&ahead.at(50), 0).verdict().refused(&[UnresolvedFinding]);

    let (noted, id) = reviewed("", "lead", json!({ "note": { "as": "parked", "text": "why" } }));
    noted.resolve_until(id, "parked", Some(time(1))).verdict().verified();
    noted.resolve_until(id, "parked", Some(time(0))).verdict().refused(&[UnresolvedFinding]);
}

#[test]
fn a_finding_above_waive_up_to_can_only_be_fixed() {
    let (story, id) = reviewed("", "alice", json!({ "severity": "critical" }));
    for how in ["parked", "false-positive"] {
        let waived = story.resolve(id, how);
        waived.verdict().refused(&[UnresolvedFinding]).says("cannot be waived");
        waived.under(&format!("{TEST}[findings]\nwaive_up_to = 'critical'")).verdict().verified();
    }
    story.edit("1").pass("test").resolve(id, "fixed").verdict().verified();
}

#[test]
fn a_reviewers_own_note_closes_a_finding_only_with_the_resolve_role() {
    let noted = |signer, how, severity| {
        let finding = json!({ "severity": severity, "note": { "as": how, "text": "why" } });
        reviewed("", signer, finding).0.verdict()
    };
    noted("lead", "parked", "major").verified();
    noted("lead", "fixed", "critical").verified();
    noted("lead", "parked", "critical").refused(&[UnresolvedFinding]);
    noted("alice", "fixed", "major").refused(&[UnresolvedFinding]).says("lacks the resolve role");
}

#[test]
fn a_scanners_findings_are_those_of_its_runs_on_the_candidate() {
    let found = Story::new(SCAN).run("test", scan(&[json!({ "suppressed": true })]));
    let verdict = found.verdict();
    verdict.refused(&[UnresolvedFinding]).is(Status::Passed).says("--as false-positive");
    verdict.has("/findings/0/rule", "R1").has("/findings/0/suppressed", true).says("(src/a.rs:3)");
    found.run("test", scan(&[])).verdict().refused(&[UnresolvedFinding]);
    found.excused().run("test", scan(&[])).verdict().refused(&[UnresolvedFinding]);
    found.edit("1").run("test", scan(&[])).verdict().verified().has("/findings", json!([]));
    found.under(&format!("{SCAN}dir = 'x'")).run("test", scan(&[])).verdict().verified();
    let advisory = found.under(&format!("{SCAN}authoritative = false\n{LINT}")).pass("lint");
    advisory.verdict().verified().has("/findings/0/status", "open");
}

#[test]
fn a_waiver_follows_a_finding_to_another_line_and_covers_no_other() {
    let found = Story::new(SCAN).run("test", scan(&[json!({})]));
    let (id, later) = (first_finding(&found), found.edit("1"));
    let waived = later.resolve(id, "false-positive");
    waived.run("test", scan(&[json!({ "line": 9, "title": "reworded" })])).verdict().verified();
    for other in [
        json!({ "rule": "R2" }),
        json!({ "path": "b" }),
        json!({ "content": Digest::of(b"x") }),
        json!({ "occurrence": 1 }),
        json!({ "rule": "R1s", "path": "rc/a.rs" }),
    ] {
        waived.run("test", scan(&[other])).verdict().refused(&[UnresolvedFinding]);
    }
    later
        .resolve(id, "fixed")
        .run("test", scan(&[json!({})]))
        .verdict()
        .refused(&[UnresolvedFinding]);
}

#[test]
fn the_worst_severity_of_a_finding_stands() {
    let [minor, critical] = ["minor", "critical"].map(|s| scan(&[json!({ "severity": s })]));
    let story = Story::new(SCAN).run("test", minor.clone());
    story.verdict().verified();
    let verdict = story.run("test", critical).run("test", minor).verdict();
    verdict.refused(&[UnresolvedFinding]).has("/findings/1", ());
    verdict.has("/problems/0/fix", "change the code that it is about, then attestry check");
}

#[test]
fn deleting_or_skipping_a_failing_test_is_not_a_fix() {
    let failed = Story::new(JUNIT).edit("1").test("+a -b");
    let later = failed.seal().edit("2");
    later.test("+a +b").verdict().verified().has("/findings", json!([]));
    later.test("+a -b").verdict().refused(&[CheckFailed]);
    later.test("+a ~b").verdict().refused(&[FlakyCheck]);
    later.test("+a ?b").verdict().refused(&[UnresolvedFinding]).says("is now skipped");
    later.test("+a +b").test("+a").verdict().refused(&[UnresolvedFinding]);
    later.under(&format!("{JUNIT}dir = 'x'")).test("+a").verdict().refused(&[UnresolvedFinding]);
    let gone = later.test("+a");
    gone.verdict()
        .refused(&[UnresolvedFinding])
        .says("is now gone")
        .has("/findings/0/record", failed.last);
    gone.resolve(first_finding(&gone), "false-positive").verdict().verified();
    gone.resolve(first_finding(&gone), "fixed").verdict().refused(&[UnresolvedFinding]);
    gone.resolve(failed.last.0, "excused").verdict().verified();
}

#[test]
fn a_module_that_loads_again_is_no_deleted_test() {
    let report = |passed: &[&str], failed: &[&str]| {
        let counts =
            json!({ "passed": passed.len(), "failed": failed.len(), "skipped": 0, "flaky": 0 });
        json!({ "tests": { "counts": counts, "passed": passed, "failed": failed, "skipped": [], "flaky": [] } })
    };
    let broken =
        Story::new(JUNIT).run("test", report(&[], &["pytest::tests.test_a"])).seal().edit("1");
    broken.run("test", report(&["pytest::tests.test_a::x"], &[])).verdict().verified();
    broken
        .run("test", report(&["pytest::tests.test_b::x"], &[]))
        .verdict()
        .refused(&[UnresolvedFinding]);
}

#[test]
fn only_a_finished_run_of_the_definition_on_its_platform_can_lack_a_test() {
    let later = Story::new(JUNIT).edit("1").test("+a -b").edit("2");
    for partial in
        [json!({ "ending": { "kind": "timed-out" } }), json!({ "definition": { "dir": "x" } })]
    {
        later.run("test", patched(tests("+a"), partial)).test("+a +b").verdict().verified();
    }
    let two = later.under(&format!("{JUNIT}platforms = ['linux', 'macos']")).test("+a +b");
    two.run("test", patched(tests("+a"), json!({ "host": { "os": "macos" } })))
        .verdict()
        .verified();
}

#[test]
fn every_finding_that_a_verdict_names_can_be_looked_up() {
    let (story, id) = reviewed("junit = 'x'", "alice", json!({}));
    let story = story.edit("1").test("+a -b").edit("2").test("+a");
    let mut known: Vec<Digest> = resolvable(&story.evidence()).iter().map(|(f, _)| f.id).collect();
    known.retain(|known| *known != id);
    assert_eq!(known, [story.verdict().0.findings[1].id]);
}

#[test]
fn the_fix_for_a_finding_names_who_can_resolve_it() {
    let (story, _) = reviewed("", "alice", json!({}));
    story.verdict().says("as the signer lead");
    let mut policy = std::rc::Rc::into_inner(policy(TEST)).unwrap();
    policy.signers.retain(|signer| signer.name != "lead" && signer.name != "scanner");
    let mut leaderless = story.clone();
    leaderless.policy = policy.into();
    leaderless.verdict().says("gives a signer the resolve role");
}
