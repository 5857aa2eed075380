//! `attestry export`.

use serde_json::{Value, json};

use super::*;

/// Its report and status are whatever `../report.xml` and `../status` say.
const SUITE: &str = r#"
[checks.test]
shell = "mkdir -p out && cp ../report.xml out/ && echo cover: 50 && exit $(cat ../status)"
junit = "out/report.xml"
"#;
const GOOD: &str = r#"<testcase name="a"/><testcase name="s"><skipped/></testcase>"#;

/// Runs `SUITE`, and returns the run's id.
fn run_suite(project: &Project, cases: &str, status: u8) -> String {
    project.write("../report.xml", format!("<testsuite>{cases}</testsuite>"));
    project.write("../status", status.to_string());
    project.check(&[]).says("sealed attempt");
    last_run(project)
}

fn restate(project: &Project, options: &str) -> Ran {
    call(project, &format!("attestry export --as test-result {options}"))
}

fn result(project: &Project, id: &str) -> Value {
    statement(&restate(project, id).ok().stdout)["predicate"].take()
}

#[test]
fn an_envelope_carries_every_signature_and_a_sigstore_bundle_just_one() {
    let project = built("");
    let id = last_run(&project);
    let export =
        |options: &str| call(&project, &format!("attestry export {} {options}", &id[7..19]));
    assert_eq!(export("--as envelope").ok().stdout.trim_end(), project.lines()[0]);
    export("--as sigstore").ok();
    export("--signed-by ../lead.pub").exits(1).says("that key did not sign it");

    call(&project, &format!("attestry sign --key ../lead.key {id}")).ok();
    let envelope: Value = serde_json::from_str(&export("").ok().stdout).unwrap();
    assert_eq!(envelope["signatures"].as_array().unwrap().len(), 2);
    export("--as sigstore").exits(2).says("--signed-by");
    project.write("../one.json", &export("--as sigstore --signed-by ../lead.pub").ok().stdout);
    let one: Value = serde_json::from_str(&project.read("../one.json")).unwrap();
    let keyid = one["dsseEnvelope"]["signatures"][0]["keyid"].as_str().unwrap();
    assert_eq!(one["verificationMaterial"], json!({ "publicKey": { "hint": keyid } }));
    call(&project, "attestry show ../one.json --key ../lead.pub").ok();
    call(&project, "attestry show ../one.json --key ../ci.pub").exits(1);
}

#[test]
fn options_that_a_form_would_ignore_are_refused() {
    let project = built("");
    let id = last_run(&project);
    for (options, cause) in [
        ("--as envelope --key ../ci.key", "only --as test-result"),
        ("--as sigstore --policy attestry.toml", "only --as test-result"),
        ("--as test-result --signed-by ../ci.pub", "chooses nothing"),
    ] {
        call(&project, &format!("attestry export {id} {options}")).exits(2).says(cause);
    }
    restate(&project, &project.seal()).exits(2).says("not a run");
    restate(&project, "ffffffffffff").exits(2).says("no record");
}

#[test]
fn a_test_result_lists_the_tests_and_leads_back_to_its_run() {
    let project = Project::new(SUITE);
    let id = run_suite(&project, GOOD, 0);
    let lines = project.lines();
    let exported = statement(&restate(&project, &id).ok().stdout);
    assert_eq!(exported["subject"], project.statements()[0]["subject"]);
    let predicate = &exported["predicate"];
    assert_eq!(predicate["result"], "PASSED");
    assert_eq!(predicate["passedTests"], json!(["a"]));
    assert_eq!(predicate["configuration"][0]["annotations"]["record"], id);
    assert_eq!(project.lines(), lines);
}

#[test]
fn a_run_that_exits_0_is_failed_if_the_verifier_would_fail_it() {
    let retried = r#"<testcase name="a"><flakyFailure/></testcase>"#;
    for (rule, cases, expected) in [
        ("", r#"<testcase name="a"><failure/></testcase>"#, "FAILED"),
        ("min_tests = 2", GOOD, "FAILED"),
        ("figures.cover = { pattern = 'cover: (\\d+)', min = 80 }", GOOD, "FAILED"),
        ("figures.cover = { pattern = 'cover: (\\d+)', min = 40 }", GOOD, "PASSED"),
        ("teardown = [[\"touch\", \"src/new\"]]", GOOD, "FAILED"),
        ("", retried, "FAILED"),
        ("allow = [\"flaky\"]", retried, "WARNED"),
    ] {
        let project = Project::new(&format!("{SUITE}{rule}"));
        let id = run_suite(&project, cases, 0);
        assert_eq!(result(&project, &id)["result"], expected, "{rule} {cases}");
    }
}

#[test]
fn a_retry_is_not_exported_as_a_pass_until_the_failure_is_excused() {
    let project = Project::new(SUITE);
    let failed = run_suite(&project, GOOD, 1);
    let passed = run_suite(&project, GOOD, 0);
    restate(&project, &passed).ok().says("FAILED: it both passed and failed");
    call(
        &project,
        &format!("attestry resolve {failed} --as excused --note outage --key ../lead.key"),
    )
    .ok();
    assert_eq!(result(&project, &passed)["result"], "PASSED");
    assert_eq!(result(&project, &failed)["result"], "FAILED");

    let outside_the_policy = || call(&project, "attestry run --name other -- test -e ../marker");
    project.write("../marker", "");
    outside_the_policy().ok();
    let passed = last_run(&project);
    assert_eq!(result(&project, &passed)["result"], "PASSED");
    project.remove("../marker");
    outside_the_policy().exits(1);
    assert_eq!(result(&project, &passed)["result"], "FAILED");
}

#[test]
fn a_test_result_is_signed_only_for_a_run_that_is_vouched_for() {
    let project = built("");
    let id = last_run(&project);
    restate(&project, &format!("{id} --key ../lead.key")).exits(1).says("neither this key");
    let vouched = restate(&project, &format!("{id} --key ../lead.key --policy attestry.toml"));
    project.write("../result.json", &vouched.ok().stdout);
    call(&project, "attestry show ../result.json --key ../lead.pub").ok();

    // The same run, signed only by a key that lacks the run role.
    project.set_lines(&[project.forge("reviewer", &payload(&project.lines()[0]))]);
    let refused = restate(&project, &format!("{id} --policy attestry.toml"));
    assert_eq!(refused.exits(1).stdout, "");
}

#[test]
fn a_run_that_only_borrows_a_checks_name_has_no_test_result() {
    let project = built("");
    call(&project, "attestry run --name build -- true").ok();
    restate(&project, &last_run(&project)).exits(1).says("another definition");
}
