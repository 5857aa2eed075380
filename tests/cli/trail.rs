//! The closure trail: per-test results, baselines, excuses, and what `log` tells.

use serde_json::json;

use crate::support::*;

/// A check whose tests are the lines of `src/tests`: `NAME pass|fail|skip|flaky`.
const RUNNER: &str = r#"
mkdir -p out; status=0
{ echo '<testsuite>'
while read -r name result; do
    case $result in
        fail) inner='<failure/>'; status=1 ;; skip) inner='<skipped/>' ;; flaky) inner='<flakyFailure/>' ;; *) inner= ;;
    esac
    echo "<testcase name='$name'>$inner</testcase>"
done < src/tests
echo '</testsuite>'; } > out/junit.xml
test ! -e "$HOME/unlucky" && exit $status
"#;

fn suite(keys: &str, tests: &str) -> Project {
    let project = Project::new(&format!(
        "[checks.test]\ncommand = ['sh', 'run.sh']\njunit = 'out/*.xml'\n{keys}"
    ));
    project.write("run.sh", RUNNER);
    set_tests(&project, tests);
    project.commit();
    project
}

fn set_tests(project: &Project, tests: &str) {
    project
        .write("src/tests", tests.split(", ").map(|test| format!("{test}\n")).collect::<String>());
}

/// The verdict after `base` became `candidate`, with a baseline and the base pinned.
fn against_base(keys: &str, base: &str, candidate: &str) -> (Project, Verdict) {
    let project = suite(keys, base);
    set_tests(&project, candidate);
    project.write("src/a.txt", "two\n");
    let status = project.check(&["--base", "HEAD", "--baseline"]).status;
    let verdict = project.verify(&["--base", &project.head()]);
    assert_eq!(status == 0, verdict.codes("problems").iter().all(|code| *code == "needs-review"));
    (project, verdict)
}

fn resolve(project: &Project, id: &str, how: &str, key: &str) {
    project
        .attestry(&["resolve", id, "--as", how, "--note", "why", "--key", &format!("../{key}.key")])
        .id();
    project.seal();
}

#[test]
fn a_failure_is_failed_then_reproduced_and_after_a_pass_a_regression() {
    let project = suite("", "a pass, b fail");
    project.check(&[]).exits(1);
    let verdict = project.verify(&[]);
    verdict.refused(&["check-failed"]).status("check:test", "failed").says("1 test failed: b");
    assert_eq!(
        verdict.requirement("check:test")["tests"],
        json!({ "passed": 1, "failed": 1, "skipped": 0, "flaky": 0 })
    );
    project.check(&[]).exits(1);
    project.verify(&[]).status("check:test", "reproduced");
    set_tests(&project, "a pass, b pass");
    project.check(&[]).ok();
    project.verify(&[]).verified().status("check:test", "passed");
    set_tests(&project, "a fail, b pass");
    project.check(&[]).exits(1);
    project.verify(&[]).status("check:test", "regression").says("passed in attempt 3");
}

#[test]
fn retrying_until_green_is_flaky_until_a_resolver_excuses_the_failure() {
    let project = suite("", "a pass");
    project.write("../unlucky", "");
    project.check(&[]).exits(1);
    project.remove("../unlucky");
    project.check(&[]).exits(1);
    project.verify(&[]).refused(&["flaky-check"]).status("check:test", "flaky");
    let lines = project.lines();
    project
        .attestry(&["resolve", &id_of(&lines[2]), "--as", "excused", "--note", "n"])
        .exits(2)
        .says("nothing to excuse");
    resolve(&project, &id_of(&lines[0]), "excused", "ci");
    project.verify(&[]).refused(&["flaky-check"]);
    resolve(&project, &id_of(&lines[0])[7..17], "excused", "lead");
    project.verify(&[]).verified().says("excused");
}

#[test]
fn a_tests_own_retry_is_flaky_unless_allowed() {
    let project = suite("", "a flaky");
    project.check(&[]).exits(1);
    project.verify(&[]).refused(&["flaky-check"]);
    let project = suite("allow = ['flaky']", "a flaky");
    project.check(&[]).ok();
    project.verify(&[]).verified().status("check:test", "flaky");
    suite("allow = ['flaky']", "a flaky, b fail").check(&[]).exits(1);
}

#[test]
fn a_timeout_is_infrastructure_and_a_later_pass_stands() {
    let project = Project::new("[checks.test]\nshell = 'test -e ../quick || sleep 60'");
    project.check(&["--timeout", "200ms"]).exits(3);
    project.verify(&[]).refused(&["infrastructure-failure"]).status("check:test", "infrastructure");
    project.write("../quick", "");
    project.check(&[]).ok();
    project.verify(&[]).verified();
}

#[test]
fn enough_tests_and_the_required_ones_must_run() {
    for (keys, tests, problem) in [
        ("", "a skip", Some("0 tests ran")),
        ("min_tests = 2", "a pass, b skip", Some("`min_tests` is 2")),
        ("min_tests = 2", "a pass, b pass", None),
        ("require_tests = ['auth::*']", "x::auth::in pass", None),
        ("require_tests = ['auth::*']", "oauth::in pass", Some("no test that ran matches")),
        (
            "require_tests = ['auth::*']",
            "auth::in pass, auth::out skip",
            Some("auth::out was skipped"),
        ),
        ("expect = ['exit 0,1']", "a fail", Some("1 test failed")),
    ] {
        let project = suite(keys, tests);
        project.check(&[]).exits(i32::from(problem.is_some())).says(problem.unwrap_or("passed"));
    }
}

#[test]
fn a_report_that_cannot_be_relied_on_fails_and_says_why() {
    let good = "<testsuite><testcase name='a'/></testsuite>";
    for (script, why) in [
        (format!("echo \"{good}\" > out/r.xml"), None),
        (format!("echo \"{good}\" > out/r.xml; exit 1"), Some("exited 1")),
        ("true".into(), Some("stale")),
        (": > out/r.xml".into(), Some("empty")),
        (format!("echo \"{}\" > out/r.xml", &good[..31]), Some("cut short")),
        ("echo '<html/>' > out/r.xml".into(), Some("format")),
        ("dd of=out/r.xml bs=1 seek=268435457 count=0".into(), Some("256 MiB")),
    ] {
        let project = Project::new(
            "sandbox = false\n[checks.test]\ncommand = ['sh', '../script']\njunit = 'out/r.xml'",
        );
        project.write("out/r.xml", good);
        project.write("../script", script);
        project.check(&[]).exits(i32::from(why.is_some())).says(why.unwrap_or("1 passed"));
    }
}

#[test]
fn a_baseline_tells_regressions_from_old_failures_test_by_test() {
    let allowed = "allow = ['pre-existing']";
    against_base("", "a pass, b fail", "a pass, b fail")
        .1
        .refused(&["check-failed"])
        .status("check:test", "pre-existing");
    let (project, verdict) =
        against_base(allowed, "a pass, b fail, c fail", "a pass, b fail, c pass");
    verdict.verified().status("check:test", "pre-existing");
    project.verify(&[]).refused(&["check-failed"]).says("only with --base");

    against_base(allowed, "a pass, b fail", "a pass, b fail, new fail")
        .1
        .refused(&["check-failed"])
        .status("check:test", "pre-existing");
    against_base(allowed, "a pass, b fail", "a fail, b fail")
        .1
        .refused(&["check-failed"])
        .status("check:test", "regression")
        .says("a fails");
    for candidate in ["a skip, b pass", "b pass"] {
        against_base(allowed, "a pass, b fail", candidate)
            .1
            .refused(&["needs-review"])
            .says("test-removed a");
    }

    let unchanged = suite(allowed, "a pass, b fail");
    unchanged.check(&["--base", "HEAD", "--baseline"]).exits(1).says("the candidate is the base");
}

#[test]
fn deleting_or_skipping_a_failing_test_is_a_finding_not_a_fix() {
    for (now, fate) in [("a pass", "gone"), ("a pass, b skip", "skipped")] {
        let project = suite("", "a pass, b fail");
        project.check(&[]).exits(1);
        set_tests(&project, now);
        project.check(&[]).exits(1);
        let verdict = project.verify(&[]);
        verdict
            .refused(&["unresolved-finding"])
            .says(&format!("b failed earlier, and is now {fate}"));
        let id = verdict.json["findings"][0]["id"].as_str().unwrap();
        project
            .attestry(&["resolve", id, "--as", "fixed", "--note", "n", "--key", "../lead.key"])
            .ok()
            .says("closes nothing");
        project.seal();
        project.verify(&[]).refused(&["unresolved-finding"]);
        resolve(&project, id, "false-positive", "lead");
        project.verify(&[]).verified();
    }
}

#[test]
fn the_log_and_the_verdict_tell_the_same_trail() {
    let project = suite("", "a pass, b fail");
    project.check(&[]).exits(1);
    project.write("src/a.txt", "try\n");
    project.check(&[]).exits(1);
    set_tests(&project, "a pass, b pass");
    project.check(&[]).ok();
    let log = project.attestry(&["log"]);
    log.ok()
        .says("failed in attempt 1")
        .says("then changed: src/tests\n  passed in attempt 3")
        .says("now passing: b; no regressions");

    let attempts = project.verify(&[]).verified().json["attempts"].clone();
    assert_eq!(attempts[0]["runs"][0]["result"], "failed");
    assert_eq!(attempts[2]["changed"], json!([{ "path": "src/tests", "kind": "modified" }]));
    let compared = &attempts[2]["runs"][0]["compared"];
    assert_eq!(
        (&compared["fixed"], &compared["broken"], &compared["lost"]),
        (&json!(["b"]), &json!([]), &json!([]))
    );
}

#[test]
#[ignore = "needs pytest"]
fn pytests_own_report_is_read() {
    let project = Project::new(
        "[checks.test]\ncommand = ['pytest', '-q', '-p', 'no:cacheprovider', '--junitxml=out/r.xml']\nenv = { PYTHONDONTWRITEBYTECODE = '1' }\njunit = 'out/r.xml'\nrequire_tests = ['test_b[*]']",
    );
    let tests = "import pytest\ndef test_a(): pytest.skip()\n@pytest.mark.parametrize('n', [1, 2])\ndef test_b(n): assert n < LIMIT\n";
    project.write("test_it.py", tests.replace("LIMIT", "2"));
    project.check(&[]).exits(1).says("1 passed, 1 failed, 1 skipped").says("test_b[2]");
    project.write("test_it.py", tests.replace("LIMIT", "3"));
    project.check(&[]).ok();
    project.verify(&[]).verified();
}

#[test]
#[ignore = "needs cargo-nextest"]
fn nextests_own_report_is_read_with_its_retries() {
    let project = Project::new(
        "[checks.test]\ncommand = ['cargo', 'nextest', 'run', '--offline']\njunit = 'target/nextest/default/junit.xml'",
    );
    project.write(".gitignore", "/target\n/Cargo.lock\n");
    project.write("Cargo.toml", "[package]\nname = 'tiny'\nedition = '2021'\n");
    project.write(
        ".config/nextest.toml",
        "[profile.default]\nretries = 1\njunit.path = 'junit.xml'\n",
    );
    let check = || {
        let toolchain = std::env::var_os("RUSTUP_HOME")
            .unwrap_or_else(|| format!("{}/.rustup", std::env::var("HOME").unwrap()).into());
        run(project.command(ATTESTRY).arg("check").env("RUSTUP_HOME", toolchain))
    };
    project.write("src/lib.rs", "#[test] fn a() {}\n#[test] fn b() { if std::fs::create_dir(\"target/tried\").is_ok() { std::process::exit(1) } }");
    check().exits(1).says("1 passed, 1 flaky");
    project.write("src/lib.rs", "#[test] fn a() {}\n#[test] fn b() {}");
    check().ok().says("2 passed");
}
