//! No run is forgotten: not when it times out, nor when its recorder or its signer dies.

use super::*;

/// The test fails if `BAD` is set, which is also what the script does next.
const SCRIPT: &str = r#"mkdir -p out
echo "<testsuite><testcase name='a'>${BAD:+<failure/>}</testcase></testsuite>" >out/junit.xml
eval "${BAD:-}${THEN:-}"
"#;

fn project(rules: &str) -> Project {
    let project = Project::new(&format!("{TESTS}{rules}"));
    project.write("t.sh", SCRIPT);
    project.commit();
    project
}

/// Runs `check` with `variable` set to a command that sends it `signal`.
fn signal_check(project: &Project, variable: &str, signal: &str) -> Ran {
    let send = format!("kill -{signal} $$; exec sleep 5");
    project.sh(&format!(r#"{variable}="{send}" exec attestry check"#))
}

fn kept(project: &Project) -> Vec<String> {
    let listed = project.sh("find .attestry -name '*.raw.json'");
    listed.ok().stdout.lines().map(String::from).collect()
}

#[test]
fn a_test_that_failed_before_a_timeout_is_a_failure() {
    for (variable, status) in [("BAD", "flaky"), ("THEN", "passed")] {
        let project = project("timeout = '2s'\n");
        let hung = project.sh(&format!("{variable}='exec sleep 30' attestry check"));
        hung.exits(if variable == "BAD" { 1 } else { 3 });
        project.check(&[]).exits((variable == "BAD").into());
        project.verify(&[]).status("check:test", status);
    }
}

#[test]
fn a_test_that_failed_before_a_cancellation_is_a_failure() {
    for (variable, status) in [("BAD", "flaky"), ("THEN", "passed")] {
        let project = project("");
        assert_ne!(signal_check(&project, variable, "TERM").status, 0);
        assert_eq!(project.last("check")["ending"]["kind"], "cancelled");
        project.check(&[]).exits((variable == "BAD").into());
        project.verify(&[]).status("check:test", status);
    }
}

#[test]
fn the_run_of_a_killed_recorder_is_signed_into_the_next_seal() {
    for (variable, status) in [("BAD", "flaky"), ("THEN", "passed")] {
        let project = project("");
        signal_check(&project, variable, "KILL").exits(-1);
        project.check(&[]).says("was never signed");
        assert_eq!(project.statements()[0]["predicate"]["imported"], true);
        assert_eq!(kept(&project), [""; 0]);
        let verdict = project.verify(&[]);
        verdict.status("check:test", status);
        assert_eq!(verdict.json["concerns"][0]["kind"] == "interrupted-run", variable == "THEN");
    }
}

#[test]
fn a_failure_that_could_not_be_signed_is_signed_later() {
    let project = project("sandbox = false\n");
    // The bundle cannot be opened once the command has ended.
    let blocked = format!("BAD='rm -f {BUNDLE}; mkdir {BUNDLE}; exit 1' attestry check");
    project.sh(&blocked).exits(2).says("it is kept, unsigned");
    project.sh(&format!("rmdir {BUNDLE}")).ok();
    project.check(&[]).exits(1).says("was never signed");
    project.verify(&[]).refused(&["flaky-check"]);
    project.settle(&project.id_where("/imported", true), "excused");
    project.seal();
    project.verify(&[]).verified();
}

#[test]
#[ignore = "needs ssh-agent"]
fn a_failure_is_kept_when_the_signer_goes_away() {
    let project = project("");
    project.sh("ssh-keygen -q -t ed25519 -N '' -f ../held").ok();
    project.policy(&format!("{TESTS}sandbox = false\n{}", project.signer("held", "'run', 'seal'")));
    let script = r#"eval "$(ssh-agent -s -a "$HOME/agent")"; trap 'kill $SSH_AGENT_PID' EXIT
        ssh-add -q ../held
        BAD='rm ../agent; exit 1' attestry check --key ssh-agent:../held.pub"#;
    project.sh(script).exits(2).says("it is kept, unsigned");
    project.check(&[]).exits(1).says("was never signed");
    project.verify(&[]).refused(&["flaky-check"]);
}

#[test]
fn a_planted_pass_counts_only_where_imports_do() {
    for (allow, is_allowed) in [("", false), ("allow = ['imported']\n", true)] {
        let project = Project::new(&format!("{PASSING}{allow}"));
        project.attestry(&["run", "--name", "test", "--raw", "../pass.json", "--", "true"]).ok();
        project.sh("mkdir -p .attestry; cp ../pass.json .attestry/test-0.raw.json").ok();
        project.attestry(&["seal"]).ok().says("recorded as imported");
        match is_allowed {
            true => project.verify(&[]).verified().says("imported run"),
            false => project.verify(&[]).refused(&["missing-check"]),
        };
    }
}

#[test]
fn a_kept_run_that_cannot_be_read_stops_the_seal() {
    let project = project("");
    project.check(&[]).ok();
    project.write(".attestry/test-0.raw.json", "{");
    project.attestry(&["seal"]).exits(2).says("it may hold a failure");
    project.remove(".attestry/test-0.raw.json");
    project.seal();
}
