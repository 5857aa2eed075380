//! What real test runners write: retries, namesakes, and names that differ from run to run.

use serde_json::json;

use crate::support::*;

fn running(script: &str, rules: &str) -> Project {
    let project = Project::new(&format!(
        "[checks.test]\nshell = 'rm -rf out; mkdir out; {script}'\njunit = 'out/*.xml'\nenv.PYTHONDONTWRITEBYTECODE = '1'\n{rules}"
    ));
    project.write(".gitignore", "out/\n.pytest_cache/\n");
    project
}

#[test]
#[ignore = "needs pytest and pytest-rerunfailures"]
fn a_test_that_pytest_reran_is_one_flaky_test() {
    let project = running("pytest --reruns 2 --junitxml=out/r.xml", "");
    project.write("test_a.py", "def test_steady(): pass\n");
    project.check(&[]).ok();
    project.write(
        "test_b.py",
        "tries = []\ndef test_lucky():\n    tries.append(1)\n    assert len(tries) > 2\n",
    );
    project.check(&[]).exits(1);
    let verdict = project.verify(&[]);
    verdict.refused(&["flaky-check"]).says("test_lucky");
    let counts = json!({"passed": 1, "failed": 0, "skipped": 0, "flaky": 1});
    assert_eq!(verdict.requirement("check:test")["tests"], counts);
}

const NODE: &str = "node --test --test-reporter=junit > out/r.xml";

fn node_test(name: &str, options: &str, body: &str) -> String {
    format!("require('node:test').test('{name}', {{{options}}}, () => {{ {body} }});\n")
}

#[test]
#[ignore = "needs node"]
fn a_todo_that_fails_is_skipped_and_a_file_has_one_name_in_every_copy() {
    let project = running(NODE, "confine = ['clean-copy']");
    project.write(
        "test/a.test.js",
        node_test("works", "", "") + &node_test("later", "todo: true", "throw 1"),
    );
    project.write("test/bare.test.js", "");
    let base = project.commit();
    project.write("src/a.txt", "two");
    project.check(&["--base", &base, "--baseline"]).ok();
    project.verify(&["--base", &base]).verified();
    assert_eq!(project.last("check")["tests"]["skipped"], json!(["test::later"]));
}

#[test]
#[ignore = "needs unittest-xml-reporting"]
fn a_suite_that_is_named_after_the_time_holds_the_same_tests() {
    let project = running("sleep 1; python -m xmlrunner t -o out", "");
    let tests = |body| {
        format!("import unittest\nclass Cart(unittest.TestCase):\n    def test_a(self): {body}\n")
    };
    project.write("t.py", tests("assert False"));
    project.check(&[]).exits(1);
    project.write("t.py", tests("pass"));
    project.check(&[]).ok();
    project.verify(&[]).verified();
    assert_eq!(project.last("check")["tests"]["passed"], json!(["t.Cart-<time>::t.Cart::test_a"]));
}

#[test]
fn a_failure_that_the_command_forgave_after_a_retry_is_flaky() {
    let project = running("cp ../r.xml out", "");
    let cases = "<testcase name='a'><failure/></testcase><testcase name='a'/>";
    project.write(
        "../r.xml",
        format!("<testsuite name='p' tests='2' failures='1'>{cases}</testsuite>"),
    );
    project.check(&[]).exits(1);
    project.verify(&[]).refused(&["flaky-check"]);
}

#[test]
#[ignore = "needs node"]
fn deleting_one_of_two_namesakes_loses_a_test() {
    let project = running(NODE, "");
    project.write("test/a.test.js", node_test("works", "", "throw 1"));
    project.write("test/b.test.js", node_test("works", "", ""));
    project.check(&[]).exits(1);
    project.remove("test/a.test.js");
    project.check(&[]).exits(1);
    project
        .verify(&[])
        .refused(&["unresolved-finding"])
        .says("works failed earlier, and is now gone");

    project.write("test/a.test.js", node_test("works", "", ""));
    project.check(&[]).ok();
    project.verify(&[]).verified();
}

#[test]
fn namesakes_are_counted_against_the_base() {
    let report = |cases: &str| {
        let case = |name: &str| match name.strip_suffix('!') {
            Some(name) => format!("<testcase name='{name}'><failure/></testcase>"),
            None => format!("<testcase name='{name}'/>"),
        };
        format!(
            "<testsuites>{}</testsuites><!-- {cases} -->",
            cases.split(' ').map(case).collect::<String>()
        )
    };
    for (before, after, problem) in [
        ("a a", "a b", Some("test-removed a")),
        ("a a", "a b a", None),
        ("a a! b! b!", "a! a! b! b", Some("a fails")),
        ("a! b! b!", "a! a! b! b", Some("nothing new fails")),
        ("a a! b! b!", "a! a b! b", None),
    ] {
        let project = running("cp r.xml out; ! grep -q failure r.xml", "allow = ['pre-existing']");
        project.write("r.xml", report(before));
        let base = project.commit();
        project.write("r.xml", report(after));
        let _ = project.check(&["--base", &base, "--baseline"]);
        let verdict = project.verify(&["--base", &base]);
        match problem {
            Some(lost @ "test-removed a") => verdict.refused(&["needs-review"]).says(lost),
            Some(problem) => verdict.refused(&["check-failed"]).says(problem),
            None => verdict.verified(),
        };
    }
}
