//! One run: whether it passed, and whether it counts.

use super::*;
use crate::format::Statement;
use crate::format::predicate::Stream;
use crate::verify::only_rewrote;

/// The verdict on one run of `test`, which has these further keys.
#[track_caller]
fn one_run(keys: &str, patch: Value) -> Decided {
    Story::new(&format!("{TEST}{keys}")).run("test", patch).verdict()
}

fn step(phase: &str, code: i32) -> Value {
    let (out, ending) = (Stream::default(), exit(code));
    json!({ "phase": phase, "command": ["x"], "ending": ending, "stdout": out, "stderr": out })
}

#[test]
fn the_verifier_judges_the_exit_status_itself() {
    one_run("", json!({ "ending": exit(1) })).refused(&[CheckFailed]).says("it exited 1");
    one_run("expect = ['exit 1,2']", json!({ "ending": exit(2) })).verified();
    one_run("expect = ['exit 1,2']", json!({})).refused(&[CheckFailed]);
    one_run("expect = ['exit 0,1', 'exit 1']", json!({})).refused(&[CheckFailed]);
    let killed = json!({ "ending": { "kind": "signalled", "signal": 9 } });
    one_run("expect = ['exit 137']", killed).refused(&[CheckFailed]).is(Status::Failed);
}

#[test]
fn a_run_that_did_not_come_to_its_own_end_is_infrastructure() {
    for ending in [
        json!({ "kind": "timed-out" }),
        json!({ "kind": "cancelled", "signal": 2 }),
        json!({ "kind": "not-started", "code": 127, "reason": "no such program" }),
    ] {
        let story = Story::new(TEST).run("test", json!({ "ending": ending }));
        story.verdict().refused(&[InfrastructureFailure]).is(Status::Infrastructure);
        story.pass("test").verdict().verified();
        story.fail("test").verdict().refused(&[CheckFailed]).is(Status::Failed);
    }
}

#[test]
fn every_expectation_must_be_shown_to_hold() {
    let with = |second: Value| {
        let judged = json!([{ "expect": "exit 0", "held": true }, second]);
        one_run("expect = ['contains ok']", json!({ "expectations": judged }))
    };
    with(json!({ "expect": "stdout contains ok", "held": true })).verified();
    let broken = with(json!({ "expect": "stdout contains ok", "held": false, "detail": "empty" }));
    broken.refused(&[CheckFailed]).says("does not hold (empty)");
    with(json!({ "expect": "stdout contains o", "held": true })).refused(&[CheckFailed]);
    one_run("expect = ['contains ok']", json!({ "expectations": [] })).says("was not judged");
    one_run("", json!({ "expectations": [] })).verified();
}

#[test]
fn setup_and_teardown_must_be_shown_to_succeed() {
    let with = |code, steps: &[Value]| {
        one_run(
            "setup = [['x']]\nteardown = [['x']]",
            json!({ "ending": exit(code), "steps": steps }),
        )
    };
    with(0, &[step("setup", 0), step("teardown", 0)]).verified();
    with(1, &[step("setup", 1), step("teardown", 0)])
        .refused(&[InfrastructureFailure])
        .says("its setup");
    with(0, &[step("setup", 0), step("teardown", 1)]).refused(&[InfrastructureFailure]);
    with(0, &[step("setup", 0)]).refused(&[InfrastructureFailure]).says("every teardown step");
    with(0, &[step("teardown", 0)]).refused(&[InfrastructureFailure]).says("every setup step");
    with(1, &[step("setup", 0), step("teardown", 1)]).refused(&[CheckFailed]);
}

#[test]
fn a_contracts_assumptions_are_tested_or_shown_as_not_checked() {
    let story = Story::new("contracts = 'contracts'");
    let with = |steps: &[Value]| story.run("orders/lists", json!({ "steps": steps })).verdict();
    with(&[step("assumption", 0)])
        .verified()
        .has("/requirements/0/not_checked", ["An account exists", "the help is clear"]);
    with(&[step("assumption", 1)]).refused(&[InfrastructureFailure]);
    with(&[]).refused(&[InfrastructureFailure]);
}

#[test]
fn confinement_must_have_been_in_force_and_is_stated() {
    let story = Story::new(&format!("confine = ['isolate']\n{TEST}"));
    let with = |story: &Story, list: &[&str]| story.run("test", json!({ "confinement": list }));
    with(&story, &["clean-copy"])
        .verdict()
        .refused(&[InfrastructureFailure])
        .says("isolate was not");
    let both = with(&story, &["clean-copy", "isolate"]);
    both.verdict().verified().has("/requirements/0/confinement", ["clean-copy", "isolate"]);
    both.pass("test").verdict().verified().has("/requirements/0/confinement", ["isolate"]);
}

#[test]
fn a_declared_output_that_is_missing_fails_the_check() {
    for key in ["junit", "sarif", "products", "product_digests"] {
        one_run(&format!("{key} = 'out/x'"), json!({})).refused(&[CheckFailed]).says("holds no");
    }
    one_run("junit = 'out/x'", tests("+a")).verified();
    one_run("sarif = 'out/x'", json!({ "scan": { "findings": [] } })).verified();
    let built = Story::new(&format!("{TEST}products = 'out/x'")).making("out/x");
    built.pass("test").verdict().verified();
    built
        .run("test", json!({ "faults": ["stale"] }))
        .verdict()
        .refused(&[CheckFailed])
        .says("stale");
}

#[test]
fn the_exit_status_and_the_report_must_both_be_good() {
    let with = |results, patch| one_run("junit = 'x'", patched(tests(results), patch));
    with("+a ?b", json!({})).verified().has("/requirements/0/tests/skipped", 1);
    with("+a", json!({ "ending": exit(1) })).refused(&[CheckFailed]);
    with("+a -b", json!({ "ending": exit(0) })).refused(&[CheckFailed]).says("1 test failed: b");
    with("+a", json!({ "tests": { "counts": { "failed": 1 } } })).refused(&[CheckFailed]);
    with("+a", json!({ "tests": { "failed": ["b"] } })).refused(&[CheckFailed]);
}

#[test]
fn enough_tests_and_the_required_ones_must_have_run() {
    let with = |keys, results| one_run(&format!("junit = 'x'\n{keys}"), tests(results));
    with("", "?a").refused(&[CheckFailed]).says("0 tests ran");
    with("min_tests = 0", "").verified();
    with("min_tests = 2", "+a +b").verified();
    with("min_tests = 2", "+a ?b").refused(&[CheckFailed]);
    let auth = "require_tests = ['auth::*']";
    with(auth, "+auth::a ?b").verified();
    with(auth, "+auth::a ?auth::b").refused(&[CheckFailed]).says("auth::b was skipped");
    with(auth, "+a").refused(&[CheckFailed]).says("no test that ran matches");
    with("require_tests = ['a']\nallow = ['flaky']", "~a").verified();
}

#[test]
fn every_value_of_a_figure_must_be_within_its_bounds() {
    let with = |values: &[f64]| {
        one_run(
            "figures.n = { pattern = '(.)', min = 80, max = 90 }",
            json!({ "figures": { "n": values } }),
        )
    };
    with(&[80.0, 90.0]).verified().has("/requirements/0/figures/n", [80.0, 90.0]);
    with(&[85.0, 79.9]).refused(&[CheckFailed]).says("below the minimum");
    with(&[85.0, 90.1]).refused(&[CheckFailed]).says("above the maximum");
    with(&[]).refused(&[CheckFailed]).says("not in its output");
}

#[test]
fn a_scan_that_did_not_happen_is_infrastructure_but_hides_no_failed_test() {
    let aborted = json!({ "ending": exit(2), "scan": { "findings": [], "incomplete": "no runs" } });
    one_run("sarif = 'x'", aborted.clone()).refused(&[InfrastructureFailure]).says("no runs");
    one_run("sarif = 'x'\njunit = 'y'", patched(aborted, tests("-a"))).refused(&[CheckFailed]);
}

#[test]
fn a_name_alone_proves_nothing() {
    let other = json!({ "definition": { "command": ["true"], "dir": "x" } });
    let verdict = one_run("", other.clone());
    verdict.refused(&[DefinitionMismatch]).says("differs in: command, dir").is(Status::Unverified);
    let failed = Story::new(TEST).run("test", patched(other, json!({ "ending": exit(1) })));
    failed.pass("test").verdict().verified();
    failed.edit("1").verdict().refused(&[MissingCheck]).says("its definition has changed");
    one_run("", json!({ "name": "other" })).refused(&[MissingCheck]);
}

#[test]
fn keys_outside_the_definition_void_no_evidence() {
    let story = Story::new(TEST).pass("test");
    story.verdict().has("/requirements/0/proves", "`make test` passes");
    let keys =
        "timeout = '1s'\nproves = 'it works'\ntags = ['x']\nscope = 'src'\nmay_write = ['x']";
    story
        .under(&format!("{TEST}{keys}"))
        .verdict()
        .verified()
        .has("/requirements/0/proves", "it works");
    for key in [
        "dir = 'x'",
        "env.A = '1'",
        "pass_env = ['A']",
        "expect = ['exit 0,1']",
        "setup = [['x']]",
        "teardown = [['x']]",
        "attachments = 'x'",
        "confine = ['isolate']",
    ] {
        story.under(&format!("{TEST}{key}")).verdict().refused(&[DefinitionMismatch]);
    }
}

#[test]
fn a_redacted_definition_is_known_by_digest_and_judged_by_the_policys() {
    let redacted = |keys: &str, definition: Value| {
        let story = Story::new(&format!("{TEST}{keys}"));
        let digest = story.policy.checks[0].definition.digest().unwrap();
        let patch =
            json!({ "definitionDigest": digest, "definition": definition, "confinement": [] });
        story.run("test", patch).verdict()
    };
    redacted("env.A = 'secret'", json!({ "env": { "A": "***" } })).verified();
    redacted("junit = 'x'", json!({ "junit": [] })).refused(&[CheckFailed]);
    redacted("expect = ['contains x']", json!({ "expect": ["exit 0"] })).refused(&[CheckFailed]);
    redacted("confine = ['isolate']", json!({ "confine": [] })).refused(&[InfrastructureFailure]);
    redacted("setup = [['x']]", json!({ "setup": [] })).refused(&[InfrastructureFailure]);
    one_run("", json!({ "definitionDigest": Digest::of(b"") })).refused(&[DefinitionMismatch]);
}

#[test]
fn only_an_allowed_signers_run_counts_for_the_candidate_and_anyones_against() {
    let story = Story::new(&format!("{TEST}signers = ['farm']"));
    story.by("farm").pass("test").verdict().verified();
    for signer in ["ci", "alice", "stranger", ""] {
        story.by(signer).pass("test").verdict().refused(&[MissingCheck]).says("not signed by farm");
        story.by(signer).fail("test").by("farm").pass("test").verdict().refused(&[FlakyCheck]);
    }
    story.under(TEST).by("alice").pass("test").verdict().refused(&[MissingCheck]);
}

#[test]
fn an_imported_run_counts_only_where_it_is_allowed() {
    let imported = || json!({ "imported": true });
    one_run("", imported()).refused(&[MissingCheck]).warns(&[]);
    one_run("allow = ['imported']", imported()).verified().warns(&["imported-run"]);
    one_run("allow = ['imported']", json!({})).verified().warns(&[]);
}

#[test]
fn a_pass_ages_and_a_failure_does_not() {
    let story = Story::new(&format!("max_age = '1d'\n{TEST}"));
    story.at(-DAY).pass("test").verdict().verified();
    let old = story.at(-DAY - 1).pass("test");
    old.verdict().refused(&[StaleEvidence]).is(Status::Unverified);
    old.pass("test").verdict().verified();
    story.run("test", json!({ "finished": time(-2 * DAY) })).verdict().refused(&[StaleEvidence]);
    story.at(301).pass("test").verdict().refused(&[StaleEvidence]);
    story.at(-9 * DAY).fail("test").pass("test").verdict().refused(&[FlakyCheck]);
}

#[test]
fn must_read_wants_each_changed_file_in_the_read_set() {
    let story = Story::new(&format!("{TEST}must_read = ['src', '*.md']"));
    let changed = story.edit("1").write("src/b.rs", "").write("other", "").delete("README.md");
    let reading = |story: &Story, paths: &[&str]| {
        story.run("test", json!({ "reads": { "traced": listing(paths) } }))
    };
    let all = reading(&changed, &["src/a.rs", "src/b.rs"]);
    all.verdict_from_base().verified();
    all.verdict().refused(&[BaseNotPinned]);
    let some = reading(&changed, &["src/a.rs"]);
    some.verdict_from_base()
        .refused(&[UnreadFile])
        .is(Status::Unverified)
        .has("/problems/0/paths", ["src/b.rs"]);
    reading(&some.by("stranger"), &["src/b.rs"]).verdict_from_base().refused(&[UnreadFile]);
    changed.pass("test").verdict_from_base().refused(&[UnreadFile]).says("was not traced");
    let untraceable = changed.run("test", json!({ "reads": { "unavailable": "not Linux" } }));
    untraceable.verdict_from_base().refused(&[UnreadFile]).says("not Linux");
    changed.fail("test").verdict_from_base().refused(&[CheckFailed]);
    story.write("other", "").pass("test").verdict_from_base().verified();
}

#[test]
fn a_recorder_starts_again_only_after_a_pass_that_wrote_what_it_may() {
    let story = Story::new(&format!("{TEST}may_write = ['src']\nproducts = 'x'"));
    let restarts = |story: Story| {
        let (statement, evidence) = (Statement::read(&story.lines[0]).unwrap(), story.evidence());
        let check = evidence.get(&story.last).unwrap().check().unwrap();
        only_rewrote(check, &statement.subject, &story.policy.checks[0])
    };
    let built = story.making("x");
    assert!(restarts(built.run_writing("test", "src/a.rs", json!({}))));
    assert!(!restarts(story.run_writing("test", "src/a.rs", json!({}))));
    assert!(!restarts(built.run_writing("test", "README.md", json!({}))));
    assert!(!restarts(built.pass("test")));
}
