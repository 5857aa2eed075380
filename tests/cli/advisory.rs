//! An agent's own loop: `check --advisory`.

use serde_json::{Value, json};

use crate::support::*;

pub const RULES: &str = "[checks.test]\nshell = 'echo >> ../runs; grep -q one src/a.txt || { echo a is $(cat src/a.txt); false; }'\n[edits]\nnever = ['secret']";

#[test]
fn an_advisory_check_runs_once_for_a_tree_and_proves_nothing() {
    let project = Project::new(RULES);
    let (base, advise) =
        (project.head(), |base: &str| project.check(&["--advisory", "--base", base]));
    project.remove("../ci.key");
    project.write("new", "");
    assert!(!advise(&base).ok().stdout.contains("verified"));
    advise(&base).ok();
    assert_eq!(project.read("../runs"), "\n");
    assert!(!project.bundle().exists());
    project.write("secret", "");
    advise(&base).exits(1).says("out-of-scope");
}

#[test]
fn advice_has_the_default_branch_for_a_base_and_quotes_a_failure_that_it_does_not_repeat() {
    let project = Project::new(RULES);
    project.check(&["--advisory"]).ok();
    project.write("src/a.txt", "two");
    project.check(&["--advisory"]).exits(1);
    let again = project.check(&["--advisory"]);
    again.exits(1).says("| a is two").says("then attestry check --advisory");
    assert_eq!(project.read("../runs"), "\n\n");
    let show = again.stdout.split_once("more: ").unwrap().1.lines().next().unwrap();
    project.sh(show).ok().says("a is two");
}

#[test]
#[ignore = "needs Linux with unprivileged user namespaces"]
fn a_name_that_an_agents_sandbox_masks_is_no_part_of_the_tree_unless_it_is_tracked() {
    let project = Project::new(RULES);
    let masking = |path: &str| {
        let script = format!("mount --bind /dev/null {path}; attestry check --advisory");
        project.sh(&format!("touch {path}; unshare --map-root-user --mount sh -ec '{script}'"))
    };
    masking("secret").ok();
    project.check(&["--advisory"]).exits(1).says("out-of-scope");
    masking("src/a.txt").exits(2).says("cannot read");
}

#[test]
fn what_only_others_can_supply_is_shown_and_does_not_count() {
    let project = Project::new(
        r#"
        [checks.build]
        shell = 'false'
        platforms = ["windows"]
        products = ["out/app"]
        [checks.installed]
        needs = ["build"]
        shell = 'false'
        [review]
        approvals = 1
        [edits]
        claim = true
        allow_ignored = ["cache/**"]
        [attestations.sbom]
        type = "https://spdx.dev/Document"
        signers = ["lead"]
        "#,
    );
    project.write("out/mine", "");
    let ran = project.check(&["--advisory"]);
    for what in ["`build` on windows", "`installed`", "1 approval", "claim", "`sbom`", "out/"] {
        assert!(ran.ok().stdout.split_once("still needed").unwrap().1.contains(what), "{ran:?}");
    }
    assert!(!Project::new(PASSING).check(&["--advisory"]).ok().stdout.contains("still needed"));
}

#[test]
fn the_mcp_server_passes_on_advice_for_this_tree_as_no_proof() {
    let project = Project::new(RULES);
    let verdict = || {
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": { "name": "current_verdict" } });
        let ran = project.sh(&format!("echo '{call}' | attestry mcp"));
        serde_json::from_str::<Value>(&ran.ok().stdout).unwrap()["result"]["structuredContent"]
            .take()
    };
    project.check(&["--advisory", "test"]).ok();
    let unseen = verdict();
    assert_eq!(unseen["advisory"], Value::Null);
    let next = |verdict: &Value| verdict["next"].as_str().unwrap().to_owned();
    assert!(next(&unseen).starts_with("Run `attestry check --advisory`"));
    project.check(&["--advisory"]).ok();
    let green = verdict();
    assert_eq!(green["verdict"], "incomplete");
    assert!(next(&green).contains("found nothing to fix"));
    assert_eq!(
        (&green["advisory"]["proof"], &green["advisory"]["problems"]),
        (&json!(false), &json!([]))
    );

    project.write("src/a.txt", "two");
    assert_eq!(verdict()["advisory"], Value::Null);
    assert_eq!(project.read("../runs"), "\n");
    project.check(&["--advisory"]).exits(1);
    let red = verdict();
    assert_eq!(red["advisory"]["problems"][0]["code"], "check-failed");
    assert!(next(&red).starts_with("Fix what"));
}

#[test]
fn a_draft_is_tried_by_its_name_and_proves_nothing() {
    let project = Project::new(&format!("contracts = 'contracts'\n{PASSING}"));
    let draft = "---\ntype: attestry contract\n---\n## Checks\n### Is up\nAction:\n\n    test -e ../up\n\nExpect:\n- exit 0\n";
    project.write("contracts/candidates/service.md", draft);
    let commit = project.commit();
    project.check(&["service"]).exits(1).says("check-failed");
    project.write("../up", "");
    project.check(&["service"]).ok().says("proves nothing");
    project.check(&["service/is-up"]).ok();
    project.check(&["service", "test"]).exits(2).says("is a draft");
    project.check(&["service", "--policy-from", &commit]).exits(2).says("has no check");
    assert!(!project.bundle().exists());
    assert!(!project.check(&[]).ok().stdout.contains("service"));
}
