//! No secret reaches a bundle, by whichever way it comes.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::support::{ATTESTRY, PASSING, Project, Ran, digest, run};

const SECRET: &str = "correct-horse-battery";

/// Runs attestry with the secret in `DEPLOY_TOKEN`.
fn knowing(project: &Project, arguments: &[&str]) -> Ran {
    run(project.command(ATTESTRY).args(arguments).env("DEPLOY_TOKEN", SECRET))
}

/// The decoded bundle lacks the secret, and holds each of these texts where it was.
#[track_caller]
fn assert_masked(project: &Project, texts: &[&str]) {
    let decoded = json!(project.statements()).to_string();
    assert!(!decoded.contains(SECRET), "{decoded}");
    for text in texts {
        assert!(decoded.contains(text), "no {text:?} in {decoded}");
    }
}

#[test]
fn the_screen_gets_the_real_output_and_the_record_and_its_digest_the_masked_one() {
    let project = Project::new(PASSING);
    let script = r#"printf "a ${PLAIN:0:9}"; sleep 0.1; echo "${PLAIN:9} z"; echo "$PLAIN" >&2"#;
    let shown = format!("a {SECRET} z\n");
    let mut command = project.wrapping(&["--pass-env", "PLAIN"], script);
    assert_eq!(run(command.env("PLAIN", SECRET)).ok().stdout, shown);
    assert_masked(&project, &["a [REDACTED] z"]);
    assert_eq!(project.last("check")["stdout"]["digest"], digest("a [REDACTED] z\n"));

    run(project.wrapping(&[], script).env("PLAIN", SECRET)).ok();
    assert_eq!(project.last("check")["stdout"]["head"], shown, "an ordinary variable is no secret");
}

#[test]
fn a_withheld_value_is_masked_when_the_command_finds_it_elsewhere_and_encodes_it() {
    let project = Project::new(PASSING);
    let encoded = STANDARD.encode(format!("user:{SECRET}"));
    project.write("../found", format!("{SECRET}\n{encoded}\n"));
    knowing(&project, &["run", "--name", "x", "--", "cat", "../found"]).ok();
    assert_eq!(project.last("check")["stdout"]["head"], "[REDACTED]\ndXNlcj[REDACTED]=\n");
}

#[test]
fn a_secret_across_the_cut_of_a_long_stream_leaves_no_half() {
    let project = Project::new(PASSING);
    let (near, far) = (".".repeat(32_768 - 10), ".".repeat(100_000));
    project.write("../long", format!("{near}{SECRET}{far}{SECRET}{near}"));
    knowing(&project, &["run", "--name", "x", "--", "cat", "../long"]).ok();
    let stdout = &project.last("check")["stdout"];
    assert!(stdout["head"] == format!("{near}[REDACTED]"));
    assert!(stdout["tail"] == format!("[REDACTED]{near}"));
}

#[test]
fn the_signing_key_is_masked_if_a_command_prints_it() {
    let project = Project::new(PASSING);
    project.run_script(&["--no-sandbox"], "cat ../ci.key ../ci.pub").ok();
    let expected = format!("[REDACTED]\n{}", project.read("../ci.pub"));
    assert_eq!(project.last("check")["stdout"]["head"], expected);
}

#[test]
fn arguments_are_masked_and_leave_no_digest_to_guess_from() {
    let project = Project::new(PASSING);
    knowing(&project, &["run", "--name", "x", "--", "true", &format!("--token={SECRET}")]).ok();
    assert_masked(&project, &["--token=[REDACTED]"]);
    assert!(project.last("check").get("definitionDigest").is_none());
    knowing(&project, &["run", "--name", "x", "--", &format!("no-{SECRET}")]).exits(127);
    assert_masked(&project, &["no-[REDACTED] was not found"]);
}

#[test]
fn a_policy_s_own_secret_is_masked_and_the_check_still_verifies() {
    let project = Project::new(&format!(
        r#"[checks.test]
        shell = 'echo "using $DB_PASSWORD"'
        env = {{ DB_PASSWORD = "{SECRET}" }}
        expect = ["stdout contains using {SECRET}"]"#
    ));
    project.check(&[]).ok();
    assert_masked(&project, &["using [REDACTED]"]);
    project.verify(&[]).verified();
}

#[test]
fn setup_teardown_and_reports_are_masked() {
    let project = Project::new(
        r#"[checks.test]
        shell = 'mkdir out; cp ../report.xml ../scan.sarif out'
        pass_env = ["DEPLOY_TOKEN"]
        setup = [["bash", "-c", 'echo "setup $DEPLOY_TOKEN"']]
        teardown = [["bash", "-c", 'echo "teardown $DEPLOY_TOKEN" >&2']]
        junit = "out/report.xml"
        sarif = "out/scan.sarif""#,
    );
    let case =
        format!(r#"<testcase name="login {SECRET}"><failure message="{SECRET}"/></testcase>"#);
    project.write("../report.xml", format!("<testsuite>{case}</testsuite>"));
    let result = json!({ "ruleId": "leak", "message": { "text": format!("found {SECRET}") } });
    let scan = json!({ "tool": { "driver": { "name": "scan" } }, "results": [result] });
    project.write("../scan.sarif", json!({ "version": "2.1.0", "runs": [scan] }).to_string());
    knowing(&project, &["check"]).exits(1);
    let texts = ["setup", "teardown", "login", "found"].map(|word| format!("{word} [REDACTED]"));
    assert_masked(&project, &texts.each_ref().map(String::as_str));
}

#[test]
fn reviews_claims_and_notes_are_masked() {
    let project = Project::new(PASSING);
    let review = format!(
        "$ echo {SECRET}\n\nFinding counts: Major 1\n- [Major] logs {SECRET}\n\nOverall: no, {SECRET}\n"
    );
    project.write("../review.md", review);
    knowing(&project, &["review", "../review.md", "--key", "../reviewer.key"]).id();
    let claim = json!({
        "status": "completed",
        "files_changed": [],
        "summary": format!("used {SECRET}"),
        "commands_run": [format!("deploy {SECRET}")],
        "tests_run": [{ "command": format!("try {SECRET}"), "passed": true }],
        "risks": [SECRET],
    });
    project.write("../claim.json", claim.to_string());
    knowing(&project, &["claim", "../claim.json"]).id();
    project.seal();
    let verdict = project.verify(&[]);
    let (id, note) =
        (verdict.json["findings"][0]["id"].as_str().unwrap(), format!("revoked {SECRET}"));
    let resolve =
        ["resolve", id, "--as", "false-positive", "--note", &note, "--key", "../lead.key"];
    knowing(&project, &resolve).id();
    assert_masked(&project, &["logs [REDACTED]", "used [REDACTED]", "revoked [REDACTED]"]);
}

#[test]
fn raw_records_are_masked_when_written_and_when_wrapped() {
    let project = Project::new(PASSING);
    knowing(&project, &["run", "--name", "x", "--raw", "../raw.json", "--", "echo", SECRET]).ok();
    let raw = project.read("../raw.json");
    assert!(raw.contains("[REDACTED]") && !raw.contains(SECRET), "{raw}");

    let foreign = json!({
        "name": "x",
        "command": ["login", SECRET],
        "exit_code": 0,
        "stdout": format!("out {SECRET}"),
        "stderr": format!("err {SECRET}"),
    });
    project.write("../foreign.json", foreign.to_string());
    knowing(&project, &["wrap", "../foreign.json"]).ok();
    assert_masked(&project, &["out [REDACTED]", "err [REDACTED]"]);
}

#[test]
fn the_credentials_in_a_remote_s_address_stay_out_of_the_seal_and_the_output() {
    let project = Project::new("[checks.test]\ncommand = ['git', 'remote', '-v']");
    project.git(&["remote", "add", "origin", &format!("https://bot:{SECRET}@example.org/app.git")]);
    project.check(&[]).ok();
    assert_masked(&project, &["https://[REDACTED]@example.org/app.git"]);
    assert!(project.last("seal").to_string().contains("example.org/app"));
}
