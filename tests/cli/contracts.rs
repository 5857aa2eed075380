//! Markdown contracts: as checks, and through `attestry contract`.

mod service;

use std::fs;

use crate::support::{ATTESTRY, PASSING, Project, VERIFY_BUNDLE, run};

const ORDERS: &str = "\
---
type: Metatron Verification
scope: services/orders
source_refs:
  - services/orders/list.json:1
---
## Assumptions
- The list is there: `shell test -f services/orders/list.json`
- A test account exists

## Setup
    echo setup >>../trace

## Checks
### Lists open orders  [tags: smoke]
Action:
    echo list >>../trace
    cat services/orders/list.json
Expect:
- stdout jsonpath $[0].state == open

### Refuses a bad id  [tags: errors]
Action:
    echo refuse >>../trace
    exit 3
Expect:
- exit 3

## Failure Means
- Lists open orders: the seed did not load
- Refuses a bad id: validation is off

## Teardown
    echo teardown >>../trace
";

const USERS: &str = "\
---
type: attestry contract
scope: services/users
---
## Checks
### Exists  [tags: smoke]
Action:
    echo users >>../trace
";

fn shop() -> Project {
    let project = Project::new("contracts = \"proof\"\n");
    project.write("proof/orders.md", ORDERS);
    project.write("proof/users.md", USERS);
    project.write("proof/index.md", "# Contracts\n");
    project.write("services/orders/list.json", r#"[{"state": "open"}]"#);
    project.write("services/users/a.txt", "");
    project.commit();
    project
}

/// What has run since the last call.
fn trace(project: &Project) -> String {
    let path = project.home.join("trace");
    let text = fs::read_to_string(&path).unwrap_or_default();
    fs::write(path, "").unwrap();
    text.lines().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_contracts_checks_share_one_setup_and_are_required_like_any_other() {
    let project = shop();
    project.check(&["orders"]).ok();
    assert_eq!(trace(&project), "setup list refuse teardown");
    project.verify(&[]).refused(&["missing-check"]).says("users/exists");
    project.check(&["users/exists"]).ok();
    project.verify(&[]).verified().status("check:orders/lists-open-orders", "passed");
}

#[test]
fn scope_and_tags_select_and_a_selection_of_nothing_is_an_error() {
    let project = shop();
    for (arguments, ran) in [
        (&["--tags", "smoke"][..], "setup list teardown users"),
        (&["--scope", "services/users/a.txt"], "users"),
        (&["--scope", "services", "--tags", "errors"], "setup refuse teardown"),
    ] {
        project.check(arguments).ok();
        assert_eq!(trace(&project), ran);
    }
    project.check(&["--scope", "services/order"]).exits(2).says("nothing to run");
    project.check(&["--tags", "smok"]).exits(2).says("did you mean `smoke`?");
    assert_eq!(trace(&project), "");
}

#[test]
fn a_dry_run_prints_the_plan_in_order_and_runs_nothing() {
    let project = shop();
    let plan = project.check(&["--dry-run"]);
    let mut rest = plan.ok().stdout.as_str();
    for part in [
        "1. orders/lists",
        "(not checked)",
        "echo setup",
        "exit 0",
        "$[0].state",
        "echo teardown",
        "3. users/",
    ] {
        rest = &rest[rest.find(part).unwrap_or_else(|| panic!("no {part} in {rest}"))..];
    }
    assert!(trace(&project).is_empty() && !project.bundle().exists());
}

#[test]
fn a_red_check_shows_its_own_failure_means_in_check_and_in_the_verdict() {
    let project = shop();
    project.write("services/orders/list.json", "[]");
    let mut outputs = vec![project.check(&[])];
    assert_eq!(trace(&project), "setup list refuse teardown users");
    for format in ["text", "json"] {
        outputs.push(run(project.command(VERIFY_BUNDLE).args([
            "--policy",
            "attestry.toml",
            "--format",
            format,
        ])));
    }
    for output in outputs {
        assert!(
            !output.exits(1).says("the seed did not load").stdout.contains("validation is off")
        );
    }
}

#[test]
fn a_failed_assumption_setup_or_teardown_is_infrastructure() {
    for (from, to, ran) in [
        ("test -f", "test -d", "teardown"),
        ("shell test -f services/orders/list.json", "env NOT_SET", "teardown"),
        ("echo setup >>../trace", "false | cat", "teardown"),
        ("echo teardown >>../trace", "echo $NOT_SET", "setup list refuse"),
    ] {
        let project = shop();
        project.write("proof/orders.md", ORDERS.replace(from, to));
        project.check(&[]).exits(3);
        assert_eq!(trace(&project), format!("{ran} users"), "{to}");
        project.verify(&[]).refused(&["infrastructure-failure"]);
    }
}

#[test]
fn with_a_base_only_the_contracts_in_the_changes_scope_are_required() {
    let project = shop();
    let base = project.head();
    project.write("services/users/a.txt", "changed");
    project.check(&["--base", &base]).ok();
    assert_eq!(trace(&project), "users");
    project.verify(&["--base", &base]).verified();
    project.verify(&[]).refused(&["missing-check"]);
    project.write("services/orders/new.txt", "");
    project.check(&["users"]).ok();
    project.verify(&["--base", &base]).refused(&["missing-check"]).says("orders/");
}

#[test]
fn a_contract_whose_scope_names_nothing_is_always_required() {
    let project = Project::new("contracts = 'proof'");
    let contract = |scope: &str| {
        format!(
            "---\ntype: attestry contract\nscope: {scope}\n---\n## Checks\n### Works\nAction:\n    true\n"
        )
    };
    project.write("proof/code.md", contract("src"));
    project.write("proof/old.md", contract("old"));
    project.write("old/a.txt", "");
    project.write("old.txt", "");
    let base = project.commit();
    project.remove("old/a.txt");
    project.check(&["--base", &base]).ok();
    assert!(project.verify(&["--base", &base]).verified().codes("warnings").is_empty());

    let base = project.commit();
    project.write("src/a.txt", "changed");
    project.check(&["--base", &base, "code"]).ok();
    project.verify(&["--base", &base]).refused(&["missing-check"]).says("old/works");
    project.check(&["--base", &base]).ok();
    assert_eq!(project.verify(&["--base", &base]).verified().codes("warnings"), ["empty-scope"]);

    // It does not stand in for the others where the change is in no scope at all.
    let base = project.commit();
    project.write("old.txt", "changed");
    project.check(&["--base", &base, "old"]).ok();
    project.verify(&["--base", &base]).refused(&["missing-check"]).says("code/works");
}

#[test]
fn a_candidate_cannot_weaken_or_retire_its_own_contract() {
    let project = shop();
    let base = project.head();
    project.write("services/orders/list.json", "[]");
    project.write(
        "proof/orders.md",
        ORDERS.replace("- stdout jsonpath $[0].state == open", "- exit 0"),
    );
    project.check(&["--base", &base]).exits(1).says("edits the policy");
    project
        .verify(&["--policy-from", &base, "--base", &base])
        .refused(&["definition-mismatch", "needs-review"]);
    project.verify(&["--base", &base]).refused(&["needs-review", "out-of-scope"]);
    project.remove("proof/orders.md");
    project.check(&[]).exits(1);
    project.verify(&["--base", &base]).refused(&["needs-review", "out-of-scope"]);
}

#[test]
fn a_new_draft_is_inert_until_it_is_moved_and_then_fails_until_it_is_written() {
    let project = shop();
    let new = ["contract", "new", "billing", "--scope", "src"];
    assert_eq!(project.attestry(&new).ok().stdout, "proof/candidates/billing.md\n");
    project.attestry(&new).exits(2).says("never overwritten");
    project.attestry(&["contract", "new", "orders"]).exits(2).says("exists already");
    project.attestry(&["contract", "new", "../x"]).exits(2).says("cannot name");
    project.attestry(&["contract", "lint", "billing"]).ok().says("0 warnings");
    project.attestry(&["contract", "list"]).ok().says("draft");
    project.check(&[]).ok();
    project.verify(&[]).verified();
    fs::rename(
        project.root.join("proof/candidates/billing.md"),
        project.root.join("proof/billing.md"),
    )
    .unwrap();
    project.check(&[]).exits(1).says("billing/what-this-check-proves");
}

#[test]
fn contracts_that_no_policy_names_are_said_to_be_idle() {
    let project = Project::new(PASSING);
    project.attestry(&["contract", "lint"]).exits(2).says("no contract to lint");
    project.attestry(&["contract", "new", "cli"]).ok().says("no contract is required");
}

#[test]
fn list_and_show_read_contracts_and_run_nothing() {
    let project = shop();
    let listed = project.attestry(&["contract", "list", "--scope", "services/orders/list.json"]);
    assert_eq!(listed.ok().stdout, "orders  services/orders  2 checks [errors, smoke]\n");
    project
        .attestry(&["contract", "show", "orders"])
        .ok()
        .says("exit 3")
        .says("the seed did not load");
    assert!(
        !project
            .attestry(&["contract", "show", "orders/refuses-a-bad-id"])
            .ok()
            .stdout
            .contains("seed")
    );
    project.attestry(&["contract", "show", "order"]).exits(2).says("did you mean `orders`?");
    assert_eq!(trace(&project), "");
}

#[test]
fn lint_reports_every_fault_with_its_line_while_check_refuses_to_start() {
    let project = shop();
    project.attestry(&["contract", "lint"]).ok().says("2 files: 0 errors, 0 warnings");
    let slips = [
        ("Verification", "Verfication"),
        ("json:1", "yaml"),
        ("## Setup", "## Setpu"),
        ("- exit 3", "- exits 3"),
    ];
    let faulty = slips.iter().fold(ORDERS.to_owned(), |text, (from, to)| text.replace(from, to));
    project.write("proof/candidates/draft.md", &faulty);
    project.write("proof/old/kept.md", USERS);
    project
        .attestry(&["contract", "lint"])
        .ok()
        .says("0 errors, 5 warnings")
        .says("proof/old/kept.md");
    project.attestry(&["contract", "lint", "proof/candidates/draft.md"]).exits(1);

    project.write("proof/orders.md", faulty);
    project.write(
        "proof/users.md",
        USERS.replace("    echo", "    # echo").replace("services/users", "gone"),
    );
    let lint = project.attestry(&["contract", "lint"]);
    lint.exits(1).says("5 errors").says("warning: proof/users.md: line 3: the scope gone");
    for place in [
        "orders.md: line 2:",
        "orders.md: line 5:",
        "orders.md: line 11:",
        "orders.md: line 27:",
        "users.md: line 6:",
    ] {
        lint.says(&format!("error: proof/{place}"));
    }
    project.check(&[]).exits(2).says("proof/orders.md: line 2:");
    assert_eq!(trace(&project), "");
}

#[test]
fn the_contract_in_the_manual_loads() {
    let manual = include_str!("../../docs/contracts.md");
    let contract = manual.split("```markdown\n").nth(1).unwrap().split("```").next().unwrap();
    let project = Project::new("contracts = \"proof\"\n");
    project.write("proof/cart.md", contract);
    project.check(&["--dry-run"]).ok().says("cart/totals-include-tax");
}

#[test]
fn contracts_that_are_out_of_sight_do_not_go_unnoticed() {
    let project = Project::new(&format!("contracts = \"proof\"\n{PASSING}"));
    project.write("../shared/users.md", USERS);
    project
        .sh("(cd ../shared; git init -q; git add .; git commit -qm contracts)
             git -c protocol.file.allow=always submodule -q add ~/shared proof")
        .ok();
    project.commit();
    project.check(&[]).ok();
    assert_eq!(project.verify(&[]).verified().codes("warnings"), [""; 0]);

    project.git(&["submodule", "-q", "deinit", "proof"]);
    let verify = ["verify", "--policy", "attestry.toml"];
    project.attestry(&verify).exits(2).says("git submodule update --init");

    project.git(&["rm", "-q", "proof"]);
    project.write("proof/deeper/users.md", USERS);
    project.check(&[]).ok();
    assert_eq!(project.verify(&[]).verified().codes("warnings"), ["no-contracts"]);
}

#[test]
fn the_front_matter_can_pass_a_credential_and_confine() {
    let check = |front: &str| {
        let project = Project::new("contracts = \"proof\"\n");
        let body = "## Assumptions\n- `env API_TOKEN`\n## Checks\n### Calls\nAction:\n    \
                    echo \"$API_TOKEN\" \"${OTHER:-alone}\"\n";
        project
            .write("proof/api.md", format!("---\ntype: attestry contract\n{front}\n---\n{body}"));
        let variables = [("API_TOKEN", "k9Xw2mQ7pL4z"), ("OTHER", "other")];
        let ran = run(project.command(ATTESTRY).arg("check").envs(variables));
        (project, ran)
    };
    let (project, ran) = check("min_tests: 1");
    ran.exits(3).says("withheld unless `pass_env` names it");
    project.attestry(&["contract", "lint"]).ok().says("`min_tests` has no effect");
    for (front, printed) in [
        ("pass_env: API_TOKEN", "[REDACTED] other\n"),
        ("pass_env: [API_TOKEN]\nconfine: [minimal-env]", "[REDACTED] alone\n"),
    ] {
        let (project, ran) = check(front);
        ran.ok();
        project.verify(&[]).verified();
        assert_eq!(project.last("check")["stdout"]["head"], printed);
    }
}

#[test]
fn a_run_counts_only_under_the_same_pass_env_and_confine() {
    let project = Project::new("contracts = \"proof\"\n");
    let commit = |front: &str| {
        let body = "## Checks\n### Calls\nAction:\n    true\n";
        project
            .write("proof/api.md", format!("---\ntype: attestry contract\n{front}\n---\n{body}"));
        project.commit()
    };
    let others =
        [("pass_env", commit("pass_env: API_TOKEN")), ("confine", commit("confine: minimal-env"))];
    let plain = commit("");
    project.check(&[]).ok();
    project.verify(&["--policy-from", &plain]).verified();
    for (key, policy) in others {
        project.verify(&["--policy-from", &policy]).refused(&["definition-mismatch"]).says(key);
    }
}
