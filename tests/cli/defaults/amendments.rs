//! A change to nothing but the policy.

use serde_json::json;

use super::*;

/// A project whose policy nothing can pass, with `rules` in its place in the work tree; and the
/// options that pin the old one.
fn mending(old: &str, rules: &str) -> (Project, [String; 4]) {
    let project = Project::new(&format!("[checks.test]\ncommand = ['false']\n{old}"));
    let base = project.head();
    project.policy(rules);
    (project, ["--policy-from", &base, "--base", &base].map(String::from))
}

fn approve_as(project: &Project, key: &str, pins: &[&str]) {
    review(project, &json!({ "verdict": "approve" }), &[pins, &["--key", key]].concat()).ok();
}

#[test]
fn once_approved_under_the_old_policy_it_is_checked_under_the_new() {
    let (project, pins) = mending("", "[checks.test]\ncommand = ['true']");
    let pins = &pins.each_ref().map(String::as_str);
    project.check(pins).exits(1);
    project.verify(pins).refused(&["check-failed", "needs-review"]);
    approve(&project, &[&pins[..], &["--key", "../reviewer.key"]].concat(), "y\n").ok();
    project.check(pins).ok().says("the new policy is checked");
    assert_eq!(concerns(project.verify(pins).verified()), ["guarded-path"]);
    project.commit();
    project
        .verify(&[&pins[..], &["--commit", "HEAD"]].concat())
        .verified()
        .says("the new one judges it");
}

#[test]
fn the_old_policy_keeps_judging_if_more_changes_or_its_own_reviewers_did_not_approve() {
    for (old, edit, key) in [
        ("", "echo two >src/a.txt", "../reviewer.key"),
        ("", "true", "../friend.key"),
        ("[review]\napprovals = 2", "true", "../reviewer.key"),
        ("[edits]\nnever = ['attestry.toml']", "true", "../reviewer.key"),
    ] {
        let (project, pins) = mending(old, PASSING);
        let pins = &pins.each_ref().map(String::as_str);
        project.keygen("friend");
        project.policy(&format!("{PASSING}{}", project.signer("friend", "'review'")));
        project.sh(edit).ok();
        approve_as(&project, key, pins);
        project.check(pins).exits(1);
        assert!(project.verify(pins).codes("problems").contains(&"check-failed"));
    }
}

#[test]
fn a_new_policy_that_fails_is_refused() {
    let project = Project::new(PASSING);
    let base = project.head();
    let pins = &["--policy-from", &base, "--base", &base];
    project.policy("[checks.test]\ncommand = ['false']");
    project.check(pins).ok();
    approve_as(&project, "../reviewer.key", pins);
    project.check(pins).exits(1);
    project.verify(pins).refused(&["check-failed"]);
}

#[test]
fn a_sealer_that_the_old_policy_no_longer_recognises_can_be_replaced() {
    let project = Project::new(PASSING);
    project.write("ci.pub", project.read("../ci.pub"));
    edit_policy(&project, &format!("'''\n{}'''", project.read("../ci.pub")), "'ci.pub'");
    let base = project.commit();
    let pins = &["--policy-from", &base, "--base", &base];
    project.keygen("next");
    project.write("ci.pub", project.read("../next.pub"));
    let check = || project.check(&[&pins[..], &["--key", "../next.key"]].concat());
    check().exits(4);
    assert!(project.verify(pins).codes("problems").contains(&"no-attempt"));
    approve_as(&project, "../reviewer.key", pins);
    check().ok();
    project.verify(pins).verified();
}

#[test]
fn a_run_stands_where_only_the_expected_statuses_change() {
    let (project, pins) = mending("", "[checks.test]\ncommand = ['false']\nexpect = ['exit 0,1']");
    let pins = &pins.each_ref().map(String::as_str);
    project.check(pins).exits(1);
    approve_as(&project, "../reviewer.key", pins);
    project.seal();
    project.verify(pins).verified();
}

#[test]
fn with_no_option_the_default_branch_has_the_old_policy() {
    for (key, problems) in [("../ci.key", &[][..]), ("../reviewer.key", &["out-of-scope"])] {
        let project = gated();
        let more = project.signer("reviewer", "'review', 'seal'");
        project.write("attestry.toml", project.read("attestry.toml") + &more);
        judge(&project).refused(&["needs-review", "out-of-scope"]).says("attestry approve");
        approve(&project, &["--key", key], "yes\n").ok();
        assert_eq!(project.verify(&[]).codes("problems"), problems);
    }
}
