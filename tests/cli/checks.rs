//! What `check` and `run` record: steps, expectations, figures and outputs.

use serde_json::json;

use crate::support::*;

fn with_check(keys: &str) -> Project {
    Project::new(&format!("[checks.test]\n{keys}"))
}

#[test]
fn expectations_are_judged_on_the_whole_stream() {
    let script = r#"shell = '''seq 1 40000; echo needle; seq 1 40000; echo oops >&2; exit 3'''"#;
    for (expect, holds) in [
        ("contains needle", true),
        ("stdout matches ^need.e$", true),
        ("stderr contains oops", true),
        ("shell test -f src/a.txt", true),
        ("stderr contains needle", false),
        ("matches ^eedle", false),
        ("jsonpath $.a exists", false),
        ("shell test -f src/b.txt", false),
        ("exit 0", false),
    ] {
        let project = with_check(&format!("{script}\nexpect = ['exit 0,3', '{expect}']"));
        project.check(&[]).exits(i32::from(!holds));
        assert!(!project.last("check")["stdout"].to_string().contains("needle"));
        project.verify(&[]).status("check:test", if holds { "passed" } else { "failed" });
    }
}

#[test]
fn exit_0_is_implied_and_a_script_fails_where_any_part_does() {
    with_check("shell = 'echo ok; exit 1'\nexpect = ['contains ok']").check(&[]).exits(1);
    with_check("shell = 'false | cat'").check(&[]).exits(1);
    with_check("shell = 'false; true'").check(&[]).exits(1);
    with_check("shell = '''echo '{\"a\": [1]}' | cat'''\nexpect = ['jsonpath $.a[0] == 1']")
        .check(&[])
        .ok();
}

#[test]
fn a_figure_is_held_to_its_bounds_wherever_it_stands_in_the_output() {
    for (output, problem) in [
        ("coverage: 80%", None),
        ("coverage: 79.9%", Some("79.9, below the minimum of 80")),
        ("coverage: 101%", Some("above the maximum")),
        ("coverage: 10% coverage: 90%", Some("10, below")),
        ("coverage: 9.0.0%", Some("not a plain number")),
        ("nothing", Some("not in its output")),
    ] {
        let project = with_check(&format!(
            "command = ['echo', '{output}']\nfigures.coverage = {{ pattern = 'coverage: ([0-9.]+)%', min = 80, max = 100 }}"
        ));
        project.check(&[]).exits(i32::from(problem.is_some()));
        let verdict = project.verify(&[]);
        match problem {
            Some(problem) => drop(verdict.refused(&["check-failed"]).says(problem)),
            None => assert_eq!(
                verdict.verified().requirement("check:test")["figures"],
                json!({ "coverage": [80.0] })
            ),
        }
    }
}

#[test]
fn teardown_always_runs_and_a_failed_step_is_infrastructure() {
    for (setup, command, teardown, status, trace) in [
        ("0", "0", "0", "passed", "sct"),
        ("1", "0", "0", "infrastructure", "st"),
        ("0", "1", "0", "failed", "sct"),
        ("0", "0", "1", "infrastructure", "sct"),
        ("0", "1", "1", "failed", "sct"),
    ] {
        let project = with_check(&format!(
            "setup = [['sh', '../step', 's', '{setup}']]\ncommand = ['sh', '../step', 'c', '{command}']\nteardown = [['sh', '../step', 't', '{teardown}']]"
        ));
        project.write("../step", "printf $1 >> ../trace; exit $2");
        let _ = project.check(&[]);
        project.verify(&[]).status("check:test", status);
        assert_eq!(project.read("../trace"), trace);
    }
}

#[test]
fn a_check_runs_in_its_folder_with_its_variables() {
    let project =
        with_check("dir = 'src'\nenv = { WANTED = 'one' }\nshell = 'test $(cat a.txt) = $WANTED'");
    project.check(&[]).ok();
    with_check("dir = 'gone'\ncommand = ['true']").check(&[]).exits(3);
}

#[test]
fn outputs_count_only_if_this_run_wrote_them() {
    for key in ["products = ['out/*.bin']", "attachments = ['out/a.bin']"] {
        let project = with_check(&format!("command = ['sh', '../build']\nsandbox = false\n{key}"));
        project.write("../build", "true");
        project.check(&[]).exits(1).says("is missing");
        project.write("out/a.bin", "old");
        project.write("src/a.txt", "two");
        project.check(&[]).exits(1).says("is stale");
        project.write("../build", "printf old > out/a.bin");
        project.write("src/a.txt", "three");
        project.check(&[]).ok();
        assert_eq!(project.last("check")["files"][0]["digest"], digest("old"));
    }
}

#[test]
fn a_link_or_a_pipe_is_no_product() {
    for make in ["ln -s ../../ci.key out/app", "mkfifo out/app"] {
        with_check(&format!("shell = 'mkdir out; {make}'\nproducts = ['out/*']"))
            .check(&[])
            .exits(1)
            .says("no regular file");
    }
}

#[test]
fn an_output_that_git_would_commit_is_refused_before_anything_runs() {
    let project =
        with_check("shell = 'mkdir dist; touch ../ran dist/a.tgz'\nproducts = ['dist/*.tgz']");
    project.check(&[]).exits(2).says(".gitignore").says("/dist/*.tgz");
    project
        .attestry(&["run", "--name", "x", "--product", "dist/*", "--", "touch", "../ran"])
        .exits(125);
    assert!(!project.home.join("ran").exists());
    project.write(".gitignore", "/dist/*.tgz\n");
    project.check(&[]).ok();
}

#[test]
fn listed_digests_become_products() {
    let project = with_check(
        "shell = 'mkdir -p out; cp ../images out/images'\nproduct_digests = 'out/images'",
    );
    project.write("../images", format!("{} registry.example/app\n", digest("image")));
    project.check(&[]).ok();
    project.verify(&["--artifact", &digest("image")]).verified();
    project.write("../images", "app:latest\n");
    project.write("src/a.txt", "two");
    project.check(&[]).exits(1).says("out/images");
}

#[test]
fn too_many_products_fail_the_check_and_the_run_is_still_signed() {
    let making = |number| {
        with_check(&format!(
            "shell = 'mkdir out; cd out; touch $(seq {number})'\nproducts = ['out/*']"
        ))
    };
    making(1023).check(&[]).ok();
    let project = making(1024);
    project.check(&[]).exits(1);
    project.verify(&[]).refused(&["check-failed"]).says("1,024 subjects");
}

#[test]
fn each_platform_is_a_requirement_of_its_own() {
    let here = format!("{}/{}", std::env::consts::OS, std::env::consts::ARCH);
    let project = with_check(&format!("command = ['true']\nplatforms = ['{here}', 'freebsd']"));
    project.check(&[]).ok();
    project
        .verify(&[])
        .refused(&["missing-check"])
        .status(&format!("check:test@{here}"), "passed")
        .status("check:test@freebsd", "unverified");
    project.policy("[checks.test]\ncommand = ['true']\nplatforms = ['freebsd']");
    project.check(&[]).exits(2).says("nothing to run");
}

#[test]
fn run_counts_only_under_the_policys_own_command() {
    let project = with_check(
        "command = ['echo', 'ok']\nexpect = ['contains ok']\n[checks.script]\nshell = 'true | true'",
    );
    project.attestry(&["run", "--name", "test", "--", "true"]).ok().says("will not count");
    project.attestry(&["run", "--name", "script", "--", "sh", "-c", "true | true"]).ok();
    project.seal();
    project
        .verify(&[])
        .refused(&["definition-mismatch"])
        .says("command")
        .status("check:script", "passed");
    assert_eq!(
        project.attestry(&["run", "--name", "test", "--", "echo", "ok"]).ok().stdout,
        "ok\n"
    );
    project.verify(&[]).refused(&["definition-mismatch", "unsealed-record"]);
    project.seal();
    project.verify(&[]).verified();
}

#[test]
fn a_check_that_is_not_authoritative_is_shown_and_never_decides() {
    let project =
        with_check("command = ['true']\n[checks.lint]\ncommand = ['false']\nauthoritative = false");
    project.check(&[]).ok().says("not authoritative");
    project.verify(&[]).verified().status("check:lint", "failed");
}

#[test]
fn only_an_allowed_signers_run_counts() {
    let project = Project::new(PASSING);
    project.keygen("farm");
    project.policy(&format!("{PASSING}signers = ['farm']\n{}", project.signer("farm", "'run'")));
    project.check(&[]).exits(4).says("not signed by farm");
    project.verify(&[]).refused(&["missing-check"]);
    project.check(&["--key", "../farm.key", "--no-seal"]).ok();
    project.seal();
    project.verify(&[]).verified();
}

#[test]
fn an_empty_selection_or_a_missing_key_stops_check_before_it_runs_anything() {
    let project = with_check("command = ['touch', '../ran']\ntags = ['smoke']\nscope = 'src'");
    for arguments in [
        &["tests"][..],
        &["--tags", "smok"],
        &["--scope", "docs"],
        &["--key", "../none.key"],
        &["--baseline"],
        &["--bundle", "src/a.txt"],
    ] {
        project.check(arguments).exits(2).says("fix:");
    }
    assert!(!project.home.join("ran").exists());
    assert_eq!(project.read("src/a.txt"), "one\n");
    project.check(&["test", "--tags", "smoke", "--scope", "src/a.txt"]).ok();
}

#[test]
fn a_check_that_writes_to_the_tree_is_refused_with_the_paths() {
    let project = with_check("shell = 'echo two > src/a.txt'\nsandbox = false");
    project.check(&[]).exits(1);
    project
        .verify(&[])
        .refused(&["tree-mutated"])
        .status("check:test", "mutated")
        .says("src/a.txt");
    // On the tree that it made, it changes nothing any more.
    project.check(&[]).ok();
    project.verify(&[]).verified().says("changed and put back");
}

#[test]
fn a_formatter_restarts_the_checks_once() {
    for confine in ["", "confine = ['clean-copy']"] {
        let project = with_check(&format!(
            "command = ['true']\n[checks.format]\nshell = 'grep -q tidy src/a.txt || echo tidy > src/a.txt'\nmay_write = ['src/*.txt']\n{confine}"
        ));
        project.check(&[]).ok().says("starting again");
        assert_eq!((project.lines().len(), project.read("src/a.txt").as_str()), (5, "tidy\n"));
        project.verify(&[]).verified();
    }
    let restless = with_check("shell = 'echo more >> src/a.txt'\nmay_write = ['src/*.txt']");
    restless.check(&[]).exits(4);
    assert_eq!(restless.read("src/a.txt"), "one\nmore\nmore\n");
    with_check("shell = 'touch src/b.rs'\nmay_write = ['src/*.txt']")
        .check(&[])
        .exits(1)
        .says("src/b.rs");
}

#[test]
fn a_shell_expectation_that_times_out_is_infrastructure_and_hides_no_failure() {
    let slow = "'shell test -e ../quick || sleep 60'";
    let project = with_check(&format!("command = ['true']\nexpect = [{slow}]"));
    project.check(&["--timeout", "1s"]).exits(3);
    project.write("../quick", "");
    project.check(&[]).ok();
    project.verify(&[]).verified();

    let failing = with_check(&format!("command = ['true']\nexpect = ['shell false', {slow}]"));
    failing.check(&["--timeout", "1s"]).exits(1);
}
