//! `attestry init`: with a command, from the repository's own files, and `--agents`.

use std::os::unix::fs::symlink;

use crate::support::{ATTESTRY, Project, run};

fn with(files: &[(&str, &str)]) -> Project {
    let project = Project::empty();
    files.iter().for_each(|(path, text)| project.write(path, text));
    project
}

#[test]
fn with_no_key_it_makes_one_outside_the_repository_and_the_next_two_commands_verify() {
    let project = with(&[("sub/a.txt", "")]);
    let keyless = |arguments: &[&str]| {
        let mut command = project.command(ATTESTRY);
        run(command
            .args(arguments)
            .env_remove("ATTESTRY_KEY")
            .current_dir(project.root.join("sub")))
    };
    keyless(&["init", "--", "test", "-f", "a.txt"]).ok().says("made the key");
    assert_eq!(project.git(&["status", "--short"]), "?? attestry.toml\n?? sub/");
    keyless(&["check"]).ok();
    project.verify(&[]).verified();
    project.remove("sub/a.txt");
    project.write("sub/b.txt", "");
    keyless(&["check"]).exits(1);
}

#[test]
fn a_drafted_policy_names_its_sources_runs_nothing_and_then_gates() {
    let project =
        with(&[("scripts/test.sh", "#!/bin/sh\ntouch ../ran\ntest -f a.txt\n"), ("a.txt", "")]);
    run(project.command("chmod").args(["+x", "scripts/test.sh"])).ok();
    project.attestry(&["init"]).ok().says("test: ./scripts/test.sh");
    assert!(project.read("attestry.toml").contains("# From: scripts/test.sh is executable"));
    assert!(!project.home.join("ran").exists());
    project.check(&[]).ok();
    assert!(project.home.join("ran").exists());
    project.verify(&[]).verified();
    project.remove("a.txt");
    project.check(&[]).exits(1);
}

#[test]
fn a_mixed_monorepo_gets_a_policy_that_loads_with_each_package_in_its_scope() {
    let project = with(&[
        ("engine/Cargo.toml", "[package]\nname = 'engine'\n"),
        ("engine/Cargo.lock", ""),
        (
            "web/package.json",
            r#"{"scripts": {"test": "vitest run", "format": "prettier --write ."}}"#,
        ),
        ("web/pnpm-lock.yaml", ""),
        ("site/package.json", r#"{"scripts": {"build": "vite build"}}"#),
        ("odd\n[checks.x] \"é\"/go.mod", ""),
        ("ignored/go.mod", ""),
        (".gitignore", "ignored/\n"),
    ]);
    project.attestry(&["init"]).ok().says("[UNKNOWN] how to test site");
    let policy = project.read("attestry.toml");
    assert!(policy.contains("# [UNKNOWN] how to test site"), "{policy}");
    assert!(
        ["format", "ignored", "vite build"].iter().all(|word| !policy.contains(word)),
        "{policy}"
    );
    project.check(&["--dry-run"]).ok().says("cargo test --locked").says("go vet");
    let plan = project.check(&["--dry-run", "--scope", "web/src"]);
    assert!(!plan.ok().says("pnpm test").stdout.contains("cargo"));
}

#[test]
fn conflicting_lock_files_or_no_signal_write_no_policy() {
    let project = Project::empty();
    project.attestry(&["init"]).exits(2).says("[UNKNOWN]").says("attestry init -- ");
    project.write("package.json", r#"{"scripts": {"test": "jest"}}"#);
    project.write("package-lock.json", "{}");
    project.write("yarn.lock", "");
    project.attestry(&["init"]).exits(2).says("package-lock.json and yarn.lock conflict");
    assert!(!project.root.join("attestry.toml").exists());
    project.remove("package-lock.json");
    project.attestry(&["init"]).ok().says("yarn test");
}

#[test]
fn contracts_in_the_usual_folder_join_the_draft() {
    let contract =
        "---\ntype: Metatron Verification\n---\n## Checks\n### Works\nAction:\n    true\n";
    let project = with(&[("context/verification/cli.md", contract)]);
    project.attestry(&["init"]).ok();
    project.check(&[]).ok();
    project.verify(&[]).verified().status("check:cli/works", "passed");
}

#[test]
fn an_existing_policy_is_never_overwritten() {
    let project = with(&[("attestry.toml", "# mine\n"), ("go.mod", "")]);
    for arguments in [&["init"][..], &["init", "--", "true"], &["init", "--agents", "--", "true"]] {
        project.attestry(arguments).exits(2).says("never overwritten");
    }
    assert_eq!(project.read("attestry.toml"), "# mine\n");
}

#[test]
fn the_note_for_agents_is_appended_once_in_the_files_own_line_endings() {
    let project = with(&[("AGENTS.md", "# Rules\r\nBe kind.")]);
    project.attestry(&["init", "--agents", "--", "true"]).ok();
    let noted = project.read("AGENTS.md");
    assert!(
        noted.starts_with("# Rules\r\nBe kind.\r\n\r\n")
            && noted.contains("`context/verification/`")
    );
    assert_eq!(noted.matches('\n').count(), noted.matches("\r\n").count());
    project.attestry(&["init", "--agents"]).ok().says("already");
    assert_eq!(project.read("AGENTS.md"), noted);
}

#[test]
fn the_note_follows_a_link_only_within_the_repository() {
    let project =
        with(&[("NOTES.md", ""), ("../private", ""), ("attestry.toml", "contracts = 'proof'\n")]);
    symlink("../private", project.root.join("AGENTS.md")).unwrap();
    project.attestry(&["init", "--agents"]).exits(2).says("link");
    assert_eq!(project.read("../private"), "");
    project.remove("AGENTS.md");
    symlink("NOTES.md", project.root.join("AGENTS.md")).unwrap();
    project.attestry(&["init", "--agents"]).ok();
    assert!(project.read("NOTES.md").contains("`proof/`"));
}

#[test]
fn known_runners_give_per_test_results_unless_told_to_print_something_else() {
    for (line, drafted, reads_results) in [
        ("cargo test -- cart", r#""test", "--no-fail-fast", "--", "cart"]"#, true),
        ("go test ./...", r#""test", "-json", "./..."]"#, true),
        ("go test -json ./...", r#""test", "-json", "./..."]"#, true),
        ("node --test a.js", r#""--test", "--test-reporter=tap", "a.js"]"#, true),
        ("uv run pytest", r#""--junitxml=.attestry/reports/test.xml"]"#, true),
        ("cargo test -q", r#"["cargo", "test", "-q"]"#, false),
        ("pytest --junitxml=mine.xml", r#"["pytest", "--junitxml=mine.xml"]"#, false),
    ] {
        let project = Project::empty();
        project.sh(&format!("attestry init -- {line}")).ok();
        let policy = project.read("attestry.toml");
        assert!(policy.contains(drafted), "{policy}");
        assert_eq!(policy.contains("test_output = ") || policy.contains("junit = "), reads_results);
        project.check(&["--dry-run"]).ok();
    }
}

#[test]
fn the_gate_is_added_once_keeps_the_users_lines_and_guards_the_script() {
    let project = with(&[("test.sh", "test -s a.txt\n"), ("a.txt", "a")]);
    project.attestry(&["init", "--no-gate", "--", "sh", "test.sh"]).ok();
    let mine = format!("# mine\n{}", project.read("attestry.toml")).replace('\n', "\r\n");
    project.write("attestry.toml", &mine);
    project.attestry(&["init", "--gate"]).ok().says("no known runner");
    let gated = project.read("attestry.toml");
    let mut lines = gated.split_inclusive('\n');
    assert!(mine.split_inclusive('\n').all(|own| lines.any(|line| line == own)), "{gated}");
    assert!(gated.contains("approvals = 0\r\n"), "{gated}");
    project.attestry(&["init", "--gate"]).ok().says("already");
    assert_eq!(project.read("attestry.toml"), gated);

    project.sh("git add -A; git commit -qm gate; echo b >a.txt").ok();
    project.sh(JUDGE).ok().says("verified");
    project.write("test.sh", "true\n");
    project.sh(JUDGE).exits(4).says("guarded-path").says("test.sh");
}

const JUDGE: &str = r#"base=$(git rev-parse HEAD); attestry check --base "$base"
    verify-bundle --policy-from "$base" --base "$base""#;

#[test]
#[ignore = "needs pytest"]
fn under_the_gate_a_weakened_test_goes_to_a_person_and_a_new_one_does_not() {
    let test = "from cart import TOTAL\ndef test_total(): assert TOTAL == 2\n";
    let project = with(&[("app/cart.py", "TOTAL = 2\n"), ("app/test_cart.py", test)]);
    project.sh("cd app; attestry init --no-gate -- pytest -q; attestry check").ok();
    project.verify(&[]).verified();
    project.sh("attestry init --gate; git add -A; git commit -qm gate").ok();
    project.write("app/test_cart.py", format!("{test}def test_more(): assert TOTAL > 0\n"));
    project.sh(JUDGE).ok().says("verified");
    project.write("app/cart.py", "TOTAL = 3\n");
    project.write("app/test_cart.py", test.replace("== 2", "> 0"));
    project.sh(JUDGE).exits(4).says("test-edited");
}

#[test]
fn a_draft_with_no_test_says_so_last_and_at_the_top_of_the_policy() {
    let project = with(&[("go.mod", ""), ("main.go", "")]);
    let drafted = project.attestry(&["init"]);
    let last = drafted.ok().stderr.lines().last().unwrap();
    assert!(last.contains("warning: NO TEST was drafted"), "{last}");
    assert!(project.read("attestry.toml").starts_with("# NO TEST"));
    project.check(&["--dry-run"]).ok();
    project.remove("attestry.toml");
    project.write("main_test.go", "");
    assert!(!project.attestry(&["init"]).ok().stderr.contains("NO TEST"));
    assert!(!project.read("attestry.toml").contains("NO TEST"));
}
