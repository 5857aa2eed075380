//! Chains of seals, merged jobs, and bundles that were tampered with.

use serde_json::{Value, json};

use crate::support::*;

const TWO_CHECKS: &str = "[checks.a]\ncommand = ['true']\n[checks.b]\ncommand = ['true']\n";

/// Runs `attestry` in a folder that is no checkout.
fn elsewhere(project: &Project, arguments: &[&str]) -> Ran {
    run(project.command(ATTESTRY).current_dir(&project.home).args(arguments))
}

#[test]
fn a_recheck_is_linked_to_the_attempt_before_by_digest() {
    let project = Project::new("[checks.test]\ncommand = ['test', '-e', 'src/fix']");
    project.check(&[]).exits(1);
    project.write("src/fix", "");
    project.check(&[]).ok();
    let (lines, seal) = (project.lines(), project.last("seal"));
    assert_eq!(
        (&seal["attempt"], &seal["previous"], &seal["records"]),
        (&json!(2), &json!([id_of(&lines[1])]), &json!([id_of(&lines[2])]))
    );
    assert_eq!(project.verify(&[]).verified().json["head"], id_of(&lines[3]));

    project.set_lines(&lines[1..]);
    project.verify(&[]).refused(&["missing-record"]);
    project.attestry(&["seal"]).exits(2).says("deleted or altered");
    project.check(&[]).exits(2);
}

#[test]
fn jobs_are_merged_without_a_checkout_if_they_agree_on_the_tree() {
    for sealing in [&[][..], &["--no-seal"]] {
        let project = Project::new(TWO_CHECKS);
        for name in ["a", "b"] {
            project
                .check(&[&[name, "--bundle", &format!("../{name}.jsonl")], sealing].concat())
                .ok();
        }
        let head = elsewhere(
            &project,
            &["seal", "--bundle", "all.jsonl", "a.jsonl", "b.jsonl", "a.jsonl"],
        )
        .id();
        project.verify(&["../all.jsonl", "--head", &head]).verified();
        assert_eq!(
            project.read("../all.jsonl").lines().count(),
            if sealing.is_empty() { 5 } else { 3 }
        );
        elsewhere(
            &project,
            &["verify", "all.jsonl", "--policy", "repo/attestry.toml", "--commit", &project.head()],
        )
        .ok();

        project.write("src/a.txt", "two\n");
        project.check(&["b", "--bundle", "../late.jsonl"]).ok();
        elsewhere(&project, &["seal", "--bundle", "bad.jsonl", "a.jsonl", "late.jsonl"])
            .exits(2)
            .says("different trees");
    }
}

#[test]
fn bundles_that_are_only_concatenated_are_forked_until_sealed() {
    let project = Project::new(TWO_CHECKS);
    project.check(&["a"]).ok();
    project.check(&["b", "--bundle", "../b.jsonl"]).ok();
    project.write(
        project.bundle(),
        project.read(".attestry/main.intoto.jsonl") + &project.read("../b.jsonl"),
    );
    project.verify(&[]).refused(&["forked-chain"]);
    project.seal();
    project.verify(&[]).verified();
}

#[test]
fn a_bundle_holds_one_task() {
    let project = Project::new(PASSING);
    project.check(&["--task", "a/b"]).ok();
    project.check(&["--task", "a-b"]).ok();
    assert_eq!(project.verify(&["--task", "a/b"]).verified().json["attempt"], 1);
    project.check(&["--task", "x", "--bundle", "../x.jsonl"]).ok();
    project.check(&["--bundle", "../x.jsonl"]).ok();
    project.check(&["--task", "y", "--bundle", "../x.jsonl"]).exits(2).says("is for the task `x`");
    project.attestry(&["seal", "--task", "y", "../x.jsonl"]).exits(2).says("is for the task `x`");
    project.write("../empty.jsonl", "");
    project.attestry(&["seal", "../empty.jsonl"]).exits(2).says("holds no record");
}

#[test]
fn expect_notices_a_record_that_was_removed_before_sealing() {
    let project = Project::new(PASSING);
    project.attestry(&["run", "--name", "other", "--", "false"]).exits(1);
    project.check(&["--no-seal"]).ok();
    let lines = project.lines();
    project.set_lines(&lines[1..]);
    project
        .attestry(&["seal", "--expect", &id_of(&lines[0])])
        .exits(1)
        .says("lacks the expected record");
    assert_eq!(project.lines(), &lines[1..]);
    project.attestry(&["seal", "--expect", &id_of(&lines[1])]).id();
}

#[test]
fn spoiling_the_signature_of_a_failure_does_not_remove_it() {
    let project = Project::new("[checks.test]\ncommand = ['test', '-e', '../lucky']");
    project.check(&[]).exits(1);
    project.write("../lucky", "");
    project.check(&[]).exits(1);
    let mut lines = project.lines();
    for line in &mut lines[..2] {
        let mut envelope: Value = serde_json::from_str(line).unwrap();
        envelope["signatures"] = json!([]);
        *line = envelope.to_string();
    }
    project.set_lines(&lines);
    project.verify(&[]).refused(&["flaky-check"]);
}

#[test]
fn a_key_that_the_policy_does_not_trust_proves_nothing() {
    let project = Project::new(PASSING);
    project.keygen("rogue");
    project.check(&["--key", "../rogue.key"]).exits(4).says("does not give this key the run role");
    project.verify(&[]).refused(&["no-attempt", "missing-check"]);
    project.seal();
    project.verify(&[]).refused(&["missing-check"]);
    project.check(&[]).ok();
    project.verify(&[]).verified();
}

#[test]
fn distinct_trees_count_as_attempts() {
    let project = Project::new(&format!("max_attempts = 2\n{PASSING}"));
    for content in ["1", "2", "1", "2"] {
        project.write("src/a.txt", content);
        project.check(&[]).ok();
    }
    project.verify(&[]).verified();
    project.write("src/a.txt", "3");
    project.check(&[]).exits(1);
    project.verify(&[]).refused(&["too-many-attempts"]);
}

#[test]
fn show_decodes_records_and_says_who_signed_them() {
    let project = Project::new("[checks.test]\ncommand = ['printf', '::error::x\\033[2J']");
    project.check(&[]).ok();
    let shown = project.attestry(&["show"]);
    shown.ok().says("good, by ci").says(r"| ::error::x\u{1b}[2J");
    assert!(!shown.stdout.contains('\x1b'));
    project.attestry(&["show", "--key", "../ci.pub"]).ok();
    project.attestry(&["show", "--key", "../lead.pub"]).exits(1).says("NOT by a trusted key");
    let first = &project.lines()[0];
    let json: Value = serde_json::from_str(
        &project.attestry(&["show", "--json", &id_of(first)[7..15]]).ok().stdout,
    )
    .unwrap();
    assert_eq!(json["statement"], statement(first));
}
