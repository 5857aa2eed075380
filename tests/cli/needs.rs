//! Products that go from a build to its tests and into a release; matrices; diffs.

use crate::support::*;

const RELEASE: &str = r#"
[checks.build]
shell = 'mkdir -p out; echo "$RANDOM$RANDOM$$" > out/app.whl; echo source > out/app.tar'
products = ["out/app.*"]

[checks.installed]
needs = ["build"]
matrix.python = ["3.11", "3.12"]
shell = 'test -s out/app.whl; test -n "$MATRIX_PYTHON"'
confine = ["clean-copy"]
"#;

#[test]
fn a_release_is_every_tested_product_under_its_own_name() {
    let project = Project::new(RELEASE);
    project.check(&[]).ok();
    let release = ["--artifacts", "out"];
    project.verify(&release).verified().status("check:installed[python=3.12]", "passed");

    project.sh("mv out/app.tar out/other.tar").ok();
    project.verify(&release).refused(&["subject-mismatch", "missing-artifact"]).says("renamed");
    project.sh("mv out/other.tar ../app.tar").ok();
    project.verify(&release).refused(&["missing-artifact"]);
    project.sh("mv ../app.tar out/; echo more > out/extra").ok();
    project.verify(&release).refused(&["subject-mismatch"]);
    project.remove("out/extra");
    project.verify(&release).verified();
}

#[test]
fn of_two_builds_only_the_tested_one_may_ship() {
    let project = Project::new(RELEASE);
    project.check(&[]).ok();
    project.check(&["build"]).ok();
    let wheel = ["--artifact", "out/app.whl"];
    project.verify(&wheel).refused(&["untested-artifact"]);
    project.check(&["installed", "--matrix", "python=3.11"]).ok();
    project.verify(&wheel).refused(&["untested-artifact"]).says("python=3.12");
    project.check(&["installed", "--matrix", "python=3.12"]).ok();
    project.verify(&wheel).verified();
}

#[test]
fn a_test_of_a_file_that_no_run_built_does_not_count() {
    let project = Project::new(RELEASE);
    project.check(&["build"]).ok();
    project.write("out/app.whl", "last year's");
    project.check(&["installed"]).exits(4).says("no counting run of `build`");
    project.check(&[]).ok();
}

#[test]
fn a_job_that_has_the_files_but_not_their_bundle_is_told_so() {
    let project = Project::new(RELEASE);
    project.check(&["build", "--no-seal", "--bundle", "../build.jsonl"]).ok();
    let refusal = project.check(&["installed", "--no-seal"]);
    refusal.exits(4).says("hand on its bundle").says("attestry check build 'installed[");
    project.check(&["installed", "--bundle", "../build.jsonl"]).ok();
}

#[test]
fn a_check_is_not_run_after_its_need_failed() {
    let project = Project::new(
        "[checks.b]\nneeds = ['a']\nshell = 'touch ../ran'\n[checks.a]\nshell = 'test -e ok'",
    );
    project.check(&[]).exits(1).says("it needs a, which did not pass");
    project.sh("test ! -e ../ran").ok();
    project.write("ok", "");
    project.check(&[]).ok();
    project.sh("test -e ../ran").ok();
}

#[test]
fn a_check_may_not_change_what_it_was_given() {
    let project = Project::new(&RELEASE.replace("test -s out/app.whl", "echo more >> out/app.whl"));
    project.check(&[]).exits(1).says("a product that it needs");
}

#[test]
fn a_diff_is_not_shaped_by_attributes_and_counts_for_one_base() {
    let project = Project::new(
        "[checks.lines]\ndiff = true\nshell = '! grep \"^+.*noqa\" \"$ATTESTRY_DIFF\"'\nconfine = ['clean-copy', 'minimal-env']",
    );
    let older = project.head();
    project.write("first", "x\n");
    let base = project.commit();
    project.write(".gitattributes", "* -diff\n");
    project.write("a b.py", "import os # noqa\n");
    project.check(&["--base", &base]).exits(1);
    project.write("a b.py", "import sys\n");
    project.check(&["--base", &base]).ok();
    project.verify(&["--base", &base]).verified();
    assert!(project.verify(&[]).codes("problems").contains(&"base-not-pinned"));
    assert!(project.verify(&["--base", &older]).codes("problems").contains(&"missing-check"));
}

#[test]
fn a_build_that_wants_git_in_a_clean_copy_is_told_why_it_has_none() {
    let build = "[checks.build]\nshell = 'git rev-parse HEAD'\n";
    Project::new(build).check(&[]).ok();
    Project::new(&format!("{build}confine = ['clean-copy']"))
        .check(&[])
        .exits(1)
        .says("`clean-copy` and `inputs` leave out");
}

#[test]
fn a_test_is_reused_only_while_its_need_makes_the_same_files() {
    for (edit, is_same) in [
        ("touch README", true),
        ("echo bad > parts/c", false),
        ("mv parts/b parts/c", false),
        ("rm parts/b", false),
    ] {
        let project = Project::new(
            "[checks.build]\nshell = 'rm -rf out; cp -r parts out'\nproducts = ['out/*']\n\
             [checks.test]\nneeds = ['build']\ninputs = ['src/**']\nshell = 'cat out/* | grep -c . | grep -x 2; test -e out/b'",
        );
        project.sh("mkdir parts; echo a > parts/a; echo b > parts/b").ok();
        project.check(&[]).ok();
        project.sh(edit).ok();
        project.check(&["build"]).ok();
        assert_eq!(project.verify(&[]).json["verdict"] == "verified", is_same, "{edit}");
        let said = if is_same { "reusing test" } else { "running test" };
        project.check(&["--missing"]).says(said);
    }
}

#[test]
fn a_placeholder_that_would_stay_unfilled_is_refused() {
    let check = "[checks.test]\nmatrix.part = ['a']\ncommand = ['echo', '{matrix.part}']\n";
    let project = Project::new(check);
    project.check(&[]).ok();
    for key in ["harness", "inputs", "must_read", "may_write", "require_tests", "expect"] {
        project.policy(&format!("{check}{key} = ['tests/{{matrix.part}}/**']"));
        project.check(&[]).exits(2).says(&format!("not filled into `{key}`"));
    }
}

#[test]
fn a_secret_in_the_name_of_a_needed_product_is_not_recorded() {
    let project = Project::new(
        "[checks.build]\nshell = 'mkdir -p out; touch out/app-$API_TOKEN'\nproducts = ['out/*']\npass_env = ['API_TOKEN']\n\
         [checks.test]\nneeds = ['build']\ncommand = ['true']",
    );
    project.sh("API_TOKEN=q8Zr4vLm2XcT attestry check").ok();
    let used = project.last("check")["used"].to_string();
    assert!(used.contains("out/app-") && !used.contains("q8Zr4vLm2XcT"), "{used}");
}
