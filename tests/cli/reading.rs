//! Reading the change: who makes the record, and what the reports show of it.

use serde_json::json;

use crate::support::*;

const TEST: &str = "def test_tax():\n    assert tax(50) == 10\n";

/// A project with one Python test, and its base.
fn based(more: &str) -> (Project, String) {
    let project = Project::new(&format!("{PASSING}{more}"));
    project.write("test_till.py", TEST);
    project.write("notes.txt", "kept  # noqa\n");
    let base = project.commit();
    (project, base)
}

#[test]
fn every_report_shows_the_old_and_the_new_line_without_secrets() {
    let (project, base) = based("[edits]\nguarded_lines = ['# noqa']");
    let saved = format!("\u{feff}{}", TEST.replace('\n', "\r\n"));
    project.remove("test_till.py");
    project.write("tests/test_moved.py", saved);
    project.write("notes.txt", "new\nkept  # noqa\n");
    project.write("image.bin", "\0 # noqa");
    project.check(&["--base", &base]).ok();
    project.verify(&["--base", &base]).verified();

    project.write("tests/test_moved.py", TEST.replace("== 10", "!= '<b>s3cret-of-the-job'"));
    project.write("notes.txt", "kept  # noqa\nadded  # noqa\n");
    let check = "DEPLOY_TOKEN=s3cret-of-the-job attestry check --key ../ci.key";
    project.sh(check).ok().says("+ tests/test_moved.py:2: assert tax(50) !=");
    assert!(!project.statements().iter().any(|it| it.to_string().contains("s3cret")));
    let verdict = project.verify(&["--base", &base]);
    let concerns = &verdict.refused(&["needs-review"]).json["concerns"];
    let line = |path, line, text| json!({ "path": path, "line": line, "text": text });
    assert_eq!(concerns[0]["kind"], "test-weakened");
    assert_eq!(concerns[0]["old"], line("test_till.py", 2, "assert tax(50) == 10"));
    assert_eq!(concerns[1]["kind"], "guarded-line");
    assert_eq!(concerns[1]["new"], line("notes.txt", 2, "added  # noqa"));

    for format in ["text", "markdown", "junit", "html"] {
        let ran = project
            .sh(&format!("verify-bundle --policy attestry.toml --base {base} --format {format}"));
        ran.exits(4).says("- test_till.py:2").says("assert tax(50) == 10").says("+ notes.txt:2");
        if format == "html" {
            let at = |text| ran.stdout.find(text).unwrap();
            assert!(
                at("Look at the 2 concerns") < at("tax(50)")
                    && at("tax(50)") < at("What was judged")
            );
            assert!(!ran.stdout.contains("'<b>"));
        }
    }
    let advice = project.sh(&format!("attestry check --advisory --base {base}"));
    advice.ok().says("test-weakened").says("assert tax(50) == 10");
}

#[test]
fn a_file_that_an_unchanged_inline_test_includes_may_not_change_with_the_code() {
    let (project, _) = based("");
    let test = "#[test]\nfn a() { assert_eq!(tax(50), include_str!(\"../due.txt\")); }\n";
    project.write("src/lib.rs", test);
    project.write("src/tax.rs", "const PART: u8 = 5;\n");
    project.write("due.txt", "tax:\n10\n");
    let base = project.commit();
    project.write("src/tax.rs", "const PART: u8 = 4;\n");
    project.write("notes.txt", "a quarter\n");
    project.check(&["--base", &base]).ok();
    project.verify(&["--base", &base]).verified();

    project.write("due.txt", "tax:\n12\n");
    project.check(&["--base", &base]).ok().says("- due.txt:2: 10").says("+ due.txt:2: 12");
    project.verify(&["--base", &base]).refused(&["needs-review"]);
}

#[test]
fn an_example_in_a_docstring_is_a_test_only_where_something_may_run_it() {
    for (settings, is_run) in [("[pytest]\naddopts = --doctest-modules", true), ("[pytest]", false)]
    {
        let (project, _) = based("");
        let source = "def tax(n):\n    \"\"\"\n    >>> tax(50)\n    10\n    \"\"\"\n";
        project.write("till.py", source);
        project.write("pytest.ini", settings);
        let base = project.commit();
        project.write("till.py", source.replace("10", "12"));
        project.write("pytest.ini", "");
        project.check(&["--base", &base]).ok();
        let verdict = project.verify(&["--base", &base]);
        if is_run {
            verdict.refused(&["needs-review"]);
        } else {
            verdict.verified();
        }
    }
}

#[test]
fn a_sealer_reads_the_change_if_it_has_a_checkout() {
    let (project, base) = based("");
    project.write("test_till.py", format!("{TEST}    assert tax(5) == 1\n"));
    project.commit();
    project.attestry(&["check", "--no-seal", "--key", "../ci.key", "--base", &base]).ok();
    let (readings, runs): (Vec<_>, Vec<_>) = (project.lines().into_iter())
        .partition(|line| statement(line)["predicateType"] == "urn:attestry:reading:v1");
    assert_eq!(readings.len(), 1);

    let seal_elsewhere = |lines: &[String]| {
        project.write("../sealer/job.jsonl", lines.join("\n"));
        let seal = "attestry seal job.jsonl --bundle all.jsonl --key ../ci.key";
        project.sh(&format!("cd ../sealer && rm -f all.jsonl && {seal}")).ok();
        project.verify(&["../sealer/all.jsonl", "--base", &base])
    };
    seal_elsewhere(&[&runs[..], &readings].concat()).verified();
    seal_elsewhere(&runs).refused(&["unread-change"]);

    project.forget_refs();
    project.set_lines(&runs);
    project.seal();
    project.verify(&["--base", &base]).verified();
}

#[test]
fn a_new_test_that_is_edited_until_it_passes_shows_both_its_versions() {
    let rules = "[checks.test]\nshell = '! grep -qs 40 test_net.py'\nharness = ['test_*.py']";
    let project = Project::new(rules);
    let base = project.commit();
    let attempt = |due: &str, status: i32| {
        project.write("test_net.py", format!("def test_net():\n    assert net() == {due}\n"));
        project.check(&["--base", &base]).exits(status);
        project.verify(&["--base", &base])
    };
    attempt("40", 1).refused(&["check-failed"]);
    let verdict = attempt("50", 0);
    let concern = &verdict.refused(&["needs-review"]).json["concerns"][0];
    assert_eq!(concern["old"]["text"], "assert net() == 40");
    assert_eq!(concern["new"]["text"], "assert net() == 50");
}
