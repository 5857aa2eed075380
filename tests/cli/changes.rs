//! The change decides the evidence: the base, the matrix, `[edits]` and the worker's claim.

use serde_json::{Value, json};

use crate::support::*;

/// Runs what the change since `base` requires, and verifies against that base.
#[track_caller]
pub fn gate(project: &Project, base: &str) -> Verdict {
    project.check(&["--base", base]).says("sealed attempt");
    project.verify(&["--base", base])
}

/// A project with `rules` beside a passing check, and its base.
fn based(rules: &str) -> (Project, String) {
    let project = Project::new(&format!("{PASSING}{rules}"));
    let base = project.head();
    (project, base)
}

/// The names of the checks that have run, in order.
fn ran(project: &Project) -> Vec<Value> {
    let statements = project.statements().into_iter();
    let checks =
        statements.filter(|statement| statement["predicateType"] == "urn:attestry:check:v1");
    checks.map(|statement| statement["predicate"]["name"].clone()).collect()
}

#[test]
fn the_base_must_be_the_seals_and_is_inherited_until_another_is_named() {
    let (project, first) = based("");
    let second = project.commit();
    project.check(&[]).ok();
    project.verify(&[]).verified();
    project.verify(&["--base", &first]).refused(&["base-mismatch"]);

    gate(&project, &first).verified();
    project.verify(&["--base", &second]).refused(&["base-mismatch"]);
    project.write("src/a.txt", "two\n");
    project.check(&[]).ok();
    project.verify(&["--base", &first]).verified();

    project.attestry(&["seal", "--base", "HEAD"]).ok();
    project.verify(&["--base", &second]).verified();
    project.verify(&["--base", &first]).refused(&["base-mismatch"]);
}

#[test]
fn a_name_that_a_worker_can_move_is_no_base_and_no_source_of_policy() {
    let (project, base) = based("");
    gate(&project, &base).verified();
    for name in ["main", &base[..12]] {
        let advice = format!("git rev-parse {name}");
        project
            .attestry(&["verify", "--policy", "attestry.toml", "--base", name])
            .exits(2)
            .says(&advice);
        project.attestry(&["verify", "--policy-from", name]).exits(2).says(&advice);
        project.check(&["--policy-from", name]).exits(2).says(&advice);
    }
}

#[test]
fn a_seal_that_understates_the_change_is_not_believed() {
    let (project, base) = based("[edits]\nnever = [\"secret\"]\n");
    project.write("secret", "");
    project.check(&["--base", &base]).exits(1);
    let mut lines = project.lines();
    let mut seal = statement(&lines.pop().unwrap());
    let honest = seal["predicate"]["base"]["changes"].to_string();
    let changes = honest.replace("\"secret\"", "\"harmless\"");
    seal["predicate"]["base"]["changes"] = changes.parse().unwrap();
    lines.push(project.forge("ci", seal.to_string().as_bytes()));
    project.set_lines(&lines);
    project.verify(&["--base", &base]).refused(&["out-of-scope"]).says("secret");
    let digest = project.attestry(&["tree"]).id();
    project.verify(&["--base", &base, "--subject", &digest]).says("does not lead from the base");
}

#[test]
fn a_candidate_cannot_loosen_its_own_gate() {
    let project = Project::new("[checks.test]\ncommand = [\"grep\", \"one\", \"src/a.txt\"]\n");
    let base = project.head();
    project.write("src/a.txt", "broken\n");
    project.policy(PASSING);
    gate(&project, &base).refused(&["needs-review", "out-of-scope"]).says("attestry.toml");
    project.verify(&[]).verified();
    project.verify(&["--policy-from", &base]).refused(&["definition-mismatch"]);
    project.check(&["--policy-from", &base]).exits(1);

    project.write("src/a.txt", "one more\n");
    project.check(&["--policy-from", &base]).ok();
    project.verify(&["--policy-from", &base, "--base", &base]).refused(&["needs-review"]);
    project.git(&["checkout", "attestry.toml"]);
    gate(&project, &base).verified();
}

#[test]
fn the_files_that_a_policy_names_come_from_its_commit_too() {
    let project = Project::empty();
    let signer = "[signers.ci]\nkey = \"../keys/ci.pub\"\nroles = [\"run\", \"seal\"]\n";
    project.write("ci/gate.toml", format!("version = 1\n{PASSING}{signer}"));
    project.write("keys/ci.pub", project.read("../ci.pub"));
    let base = project.commit();
    let from = format!("{base}:ci/gate.toml");

    project.write("keys/ci.pub", project.read("../lead.pub"));
    project.check(&["--policy", "ci/gate.toml", "--key", "../lead.key", "--base", &base]).exits(1);
    project.verify(&["--policy", "ci/gate.toml"]).verified();
    project
        .verify(&["--policy", "ci/gate.toml", "--base", &base])
        .refused(&["needs-review", "out-of-scope"])
        .says("keys/ci.pub");
    assert!(project.verify(&["--policy-from", &from]).codes("problems").contains(&"no-attempt"));

    project.check(&["--policy-from", &from]).ok();
    project.verify(&["--policy-from", &from]).verified();
    project.attestry(&["verify", "--policy-from", &base]).exits(2).says("has no attestry.toml");
}

const MATRIX: &str = r#"
[checks.docs]
command = ["echo", "docs"]
[[changes]]
name = "prose"
paths = ["**/*.md"]
require = ["docs"]
[[changes]]
name = "code"
paths = ["src/**"]
require = ["test"]
"#;

#[test]
fn a_documentation_edit_needs_only_the_documentation_check() {
    let (project, base) = based(MATRIX);
    project.write("README.md", "");
    gate(&project, &base).verified();
    assert_eq!(ran(&project), ["docs"]);
    project.verify(&[]).refused(&["missing-check"]).status("check:test", "unverified");
}

#[test]
fn the_verifier_decides_what_a_change_requires() {
    let (project, base) = based(MATRIX);
    // A move changes two paths, here one in each class.
    project.git(&["mv", "src/a.txt", "a.md"]);
    project.check(&["docs", "--base", &base]).ok();
    project
        .verify(&["--base", &base])
        .refused(&["missing-check"])
        .status("check:test", "unverified");
    gate(&project, &base).verified();
}

#[test]
fn a_check_that_no_class_names_is_always_required() {
    let (project, base) = based(&format!("[checks.lint]\ncommand = [\"echo\"]\n{MATRIX}"));
    project.write("README.md", "");
    project.check(&["docs", "--base", &base]).ok();
    project
        .verify(&["--base", &base])
        .refused(&["missing-check"])
        .status("check:lint", "unverified");
    gate(&project, &base).verified();
    assert!(!ran(&project).contains(&json!("test")));
}

#[test]
fn a_change_that_selects_no_check_requires_them_all() {
    let (project, base) = based(MATRIX);
    project.check(&["docs", "--base", &base]).ok();
    project.verify(&["--base", &base]).refused(&["missing-check"]);
    gate(&project, &base).verified();
}

#[test]
fn a_path_in_no_class_is_not_waved_through() {
    let (project, base) = based(MATRIX);
    project.sh("touch README.md Makefile").ok();
    gate(&project, &base).refused(&["unclassified-change"]).says("Makefile");
    project.remove("Makefile");
    gate(&project, &base).verified();
}

#[test]
fn a_dry_run_shows_classes_paths_and_checks_and_runs_nothing() {
    let (project, base) = based(MATRIX);
    project.sh("touch README.md Makefile").ok();
    let plan = project.check(&["--base", &base, "--dry-run", "--key", "../absent.key"]);
    plan.ok().says("class prose requires docs").says("README.md").says("1. docs");
    plan.says("in no class: Makefile");
    assert!(!plan.stdout.contains("test"), "{plan:?}");
    assert!(!project.root.join(".attestry").exists());
}

#[test]
fn each_key_of_edits_alone_refuses_what_it_is_about() {
    for (key, allowed, forbidden, code) in [
        (r#"only = ["src/**"]"#, "mkdir src/d; touch src/d/b", "touch b", "out-of-scope"),
        (r#"only = ["src/*"]"#, "touch src/b", "mkdir src/d; touch src/d/b", "out-of-scope"),
        (r#"never = ["src/a.txt"]"#, "touch src/b", "rm src/a.txt", "out-of-scope"),
        (r#"never = ["src/a.txt"]"#, "touch src/b", "ln -sf b src/a.txt", "out-of-scope"),
        (
            "only = [\"src/**\"]\nnever = [\"**/*.key\"]",
            "touch src/b",
            "touch src/b.key",
            "out-of-scope",
        ),
        ("required = true", "touch b", "rm b; touch src/a.txt", "no-edits"),
        (
            r#"allow_ignored = ["out/ok/**"]"#,
            "mkdir -p out/ok; touch out/ok/b",
            "touch out/b",
            "out-of-scope",
        ),
    ] {
        let (project, base) = based(&format!("[edits]\n{key}\n"));
        project.sh(allowed).ok();
        gate(&project, &base).verified().status("edits", "passed");
        project.verify(&[]).refused(&["base-not-pinned"]);
        project.sh(forbidden).ok();
        gate(&project, &base).refused(&[code]).status("edits", "failed");

        project.write("../lax.toml", project.policy_text(PASSING));
        project.verify(&["--base", &base, "--policy", "../lax.toml"]).verified();
    }
}

#[test]
fn an_ignored_file_that_a_run_saw_counts_even_once_it_is_gone() {
    let (project, base) =
        based("[edits]\nallow_ignored = []\n[checks.bare]\ncommand = ['true']\nsandbox = false\n");
    project.write("out/conftest.py", "");
    project.check(&["--base", &base, "--no-seal"]).exits(1);
    project.sh("rm -r out").ok();
    project.attestry(&["seal", "--base", &base]).ok();
    project.verify(&["--base", &base]).refused(&["out-of-scope"]).says("out/conftest.py");
    gate(&project, &base).verified();
}

/// A project in which one file was modified, one created and one deleted, and a true report of it.
struct Work {
    project: Project,
    base: String,
    report: Value,
}

impl Work {
    fn new(rules: &str) -> Self {
        let project = Project::new(&format!(
            r#"[checks.test]
               command = ["echo", "coverage: 42.0%"]
               figures.coverage = {{ pattern = 'coverage: ([0-9.]+)%' }}
               [checks.lint]
               command = ["false"]
               authoritative = false
               {rules}"#
        ));
        project.write("old", "");
        let base = project.commit();
        project.sh("echo two >src/a.txt; mv old new").ok();
        let report = json!({
            "status": "completed",
            "files_changed": [
                { "path": "src/a.txt", "change": "modified" },
                { "path": "new", "change": "created" },
                { "path": "old", "change": "deleted" },
            ],
            "tests_run": [{ "command": "echo 'coverage: 42.0%'", "passed": true }],
            "figures": { "coverage": 42.0 },
        });
        project.check(&["--base", &base]).ok();
        Self { project, base, report }
    }

    fn record(&self, alter: impl FnOnce(&mut Value)) -> Ran {
        let mut report = self.report.clone();
        alter(&mut report);
        self.project.write("../report.json", report.to_string());
        self.project.attestry(&["claim", "../report.json"])
    }

    /// The verdict once the report, altered, is the latest claim.
    fn claim(&self, alter: impl FnOnce(&mut Value)) -> Verdict {
        self.record(alter).id();
        self.project.seal();
        self.project.verify(&["--base", &self.base])
    }
}

#[test]
fn a_required_claim_must_be_about_this_very_tree() {
    let work = Work::new("[edits]\nclaim = true\n");
    work.project.verify(&["--base", &work.base]).refused(&["missing-claim"]);
    work.claim(|_| {}).verified().status("claim", "passed");
    work.project.write("src/a.txt", "three\n");
    gate(&work.project, &work.base).refused(&["missing-claim"]);
}

#[test]
fn a_claim_that_contradicts_the_evidence_is_false_until_it_is_corrected() {
    let work = Work::new("");
    let all = work.report["files_changed"].as_array().unwrap();
    let invented = [&all[..], &[json!({ "path": "README.md", "change": "modified" })]].concat();
    for (field, value, words) in [
        ("/files_changed", json!(all[1..]), "src/a.txt was modified, and is not declared"),
        ("/files_changed", json!(invented), "README.md is declared modified, but was not changed"),
        ("/files_changed/1/change", json!("modified"), "new is declared modified, but was created"),
        ("/tests_run/0/command", json!("false"), "`false` passed"),
        ("/figures/coverage", json!(99.9), "99.9"),
    ] {
        let verdict = work.claim(|report| *report.pointer_mut(field).unwrap() = value);
        verdict.refused(&["false-claim"]).says(words);
        work.claim(|_| {}).verified();
    }
}

#[test]
fn unfinished_work_or_a_call_for_a_human_blocks() {
    let work = Work::new("");
    for status in ["partial", "blocked", "failed"] {
        work.claim(|report| report["status"] = json!(status)).refused(&["escalated"]).says(status);
    }
    let verdict = work.claim(|report| report["requires_human"] = json!(true));
    assert_eq!(verdict.refused(&["escalated"]).json["verdict"], "blocked");
    work.claim(|report| report["confidence"] = json!(0.01)).verified();
}

#[test]
fn a_claimed_test_without_a_record_is_unsupported_and_never_run() {
    let work = Work::new("");
    let verdict = work.claim(|report| {
        report["tests_run"][0]["command"] = json!("touch ../executed");
        report["commands_run"] = json!(["touch ../executed"]);
    });
    verdict.refused(&["needs-review"]).says("unsupported-claim");
    assert!(!work.project.home.join("executed").exists());
}

#[test]
fn a_claim_that_cannot_be_read_for_certain_is_not_signed() {
    let work = Work::new("");
    let before = work.project.lines();
    for (field, value) in [
        ("/files_changed/0/path", "/etc/passwd"),
        ("/files_changed/0/path", "src/../../x"),
        ("/files_changed/0/change", "renamed"),
        ("/status", "done"),
    ] {
        let refusal = work.record(|report| *report.pointer_mut(field).unwrap() = json!(value));
        refusal.exits(2).says("report.json").says(value);
    }
    assert_eq!(work.project.lines(), before);
}
