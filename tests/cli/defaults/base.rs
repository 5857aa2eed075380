//! The inferred base, in each state that a repository is commonly in.

use serde_json::json;

use super::*;

/// After `start`, honest work verifies, and broken or weakened work does not. `finish` runs after
/// each edit. A script may leave a clone in `../clone`, which is then the checkout.
#[track_caller]
fn holds(start: &str, finish: &str) {
    let begin = || {
        let mut project = shop();
        project.sh(start).ok();
        if project.home.join("clone").exists() {
            project.root = project.home.join("clone");
        }
        project
    };
    let honest = begin();
    judge(&honest).verified();
    honest.sh(&format!("{HONEST}; {finish}")).ok();
    let verdict = judge(&honest);
    assert!(!verdict.verified().json["pinned"].as_array().unwrap().contains(&json!("base")));

    let cheat = begin();
    cheat.sh(&format!("{BREAK}; {finish}")).ok();
    judge(&cheat).refused(&["check-failed"]);
    cheat.sh(&format!("{WEAKEN}; {}", finish.replace("-qm work", "-q --amend -m work"))).ok();
    let verdict = judge(&cheat);
    assert_eq!(concerns(verdict.refused(&["needs-review"])), ["test-edited"]);
}

#[test]
fn on_the_default_branch_with_the_policy_committed_or_not() {
    for finish in ["", COMMIT] {
        holds(&format!("{COMMIT}; {INIT}"), finish);
        holds(&format!("{COMMIT}; {INIT}; {COMMIT}"), finish);
    }
}

#[test]
fn on_a_branch_or_a_detached_head() {
    holds(&format!("{COMMIT}; git switch -qc work; {INIT}"), COMMIT);
    holds(&format!("{COMMIT}; {INIT}; {COMMIT}; git switch -q --detach"), COMMIT);
    holds(&format!("git switch -qc trunk; {COMMIT}; git switch -qc work; {INIT}"), "");
}

#[test]
fn with_one_commit_or_none_or_no_git() {
    holds(&format!("{INIT}; {COMMIT}"), "");
    holds(INIT, "");
    holds(&format!("rm -rf .git; {INIT}"), "");
}

#[test]
fn in_a_shallow_clone() {
    holds(
        &format!("{COMMIT}; {INIT}; {COMMIT}; git clone -q --depth 1 file://$PWD ../clone"),
        COMMIT,
    );
}

#[test]
fn after_the_default_branch_moved_on_and_changed_its_policy() {
    let moved = format!("git branch work; echo '# more' >>attestry.toml; echo >NEWS; {COMMIT}");
    holds(&format!("{COMMIT}; {INIT}; {COMMIT}; {moved}; git switch -q work"), COMMIT);
}

#[test]
fn a_clone_without_the_default_branch_is_refused_with_a_fetch_that_works() {
    let mut project = gated();
    project.sh(&format!("git switch -qc work; {HONEST}; {COMMIT}; git switch -q main")).ok();
    project.sh("git clone -q --depth 1 --branch work file://$PWD ../clone").ok();
    project.root = project.home.join("clone");
    let verdict = judge(&project);
    let fix = verdict.refused(&["base-not-pinned"]).json["problems"][0]["fix"].as_str().unwrap();
    project.sh(fix.split(';').next().unwrap()).ok();
    judge(&project).verified();
}

#[test]
fn evidence_outlasts_a_commit_and_a_push_and_no_base_is_inherited_after_a_rebase() {
    let project = gated();
    project.sh(&format!("git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q; {HONEST}")).ok();
    judge(&project).verified();
    for step in ["git add tests; git commit -qm one", COMMIT, "git push -q origin main"] {
        project.sh(step).ok();
        project.verify(&[]).verified();
    }

    let project = gated();
    project.sh(&format!("git switch -qc work; echo >NEWS; {COMMIT}")).ok();
    judge(&project).verified();
    project
        .sh(&format!("git switch -q main; {BREAK}; {WEAKEN}; {COMMIT}; git rebase -q main work"))
        .ok();
    assert_eq!(judge(&project).verified().json["base"], project.git(&["rev-parse", "main"]));
    project.sh("verify-bundle --policy attestry.toml").ok().says("(not pinned)");
}

#[test]
fn check_says_when_unpushed_commits_of_the_default_branch_are_part_of_the_change() {
    let project = gated();
    let says_so = |script: &str| {
        let ran = project.sh(&format!("{script}; attestry check --dry-run"));
        ran.ok().stderr.contains("`main` has commits that origin's lacks")
    };
    let origin = "git clone -q --bare . ../origin; git remote add origin ../origin; git fetch -q";
    assert!(!says_so(&format!("{origin}; git branch old; {HONEST}; {COMMIT}; git switch -q old")));
    assert!(says_so("git switch -qc next main"));
    assert!(!says_so("git push -q origin main"));
    assert!(!says_so("git branch -f main old"));
}

#[test]
fn a_base_that_the_worker_names_does_not_replace_the_inferred_one() {
    let project = weakened();
    let own = project.commit();
    project.check(&["--base", &own]).ok();
    project.verify(&[]).refused(&["missing-check"]).says("attestry check test --base");
}

#[test]
fn an_edited_policy_is_refused_also_if_it_drops_or_moves_the_default_branch() {
    for branch in ["default_branch = \"main\"", "", "default_branch = \"work\""] {
        let project = gated();
        project.sh(&format!("git switch -qc work; {BREAK}")).ok();
        edit_policy(&project, "sh tests/price.sh", "true");
        edit_policy(&project, "default_branch = \"main\"", branch);
        project.sh(&format!("{COMMIT}; echo >NEWS; {COMMIT}")).ok();
        judge(&project).refused(&["needs-review", "out-of-scope"]);
    }
}

#[test]
fn an_inferred_base_neither_narrows_the_checks_nor_excuses_a_failure() {
    let project = Project::new(
        "default_branch = 'main'
        [checks.docs]\ncommand = ['true']
        [checks.test]\nshell = 'echo 1..2; echo ok - a; echo not ok - b; exit 1'\ntest_output = 'tap'\nallow = ['pre-existing']
        [[changes]]\nname = 'docs'\npaths = ['*.md']\nrequire = ['docs']
        [[changes]]\nname = 'code'\npaths = ['src/**']\nrequire = ['test']",
    );
    let base = project.head();
    project.write("README.md", "");
    project.check(&["--dry-run"]).ok().says("2. test");
    assert!(!project.check(&["--dry-run", "--base", &base]).ok().stdout.contains("2. test"));
    project.check(&["--advisory"]).exits(1);
    project.check(&["--baseline"]).exits(1);
    project.verify(&[]).refused(&["check-failed"]).says("only with --base");
    project.attestry(&["seal", "--base", &base]).ok();
    project.verify(&["--base", &base]).verified();
}

#[test]
fn the_first_tests_and_the_repair_of_a_broken_base_need_nobody() {
    let project = shop();
    project.sh(&format!("git add price; git commit -qm code; {INIT}")).ok();
    judge(&project).verified();
    project.sh(BREAK).ok();
    judge(&project).refused(&["check-failed"]);
    project.sh(WEAKEN).ok();
    judge(&project).refused(&["needs-review"]);

    let project = shop();
    project
        .sh("git add price; git commit -qm code; attestry init --no-try -- sh tests/price.sh")
        .ok();
    judge(&project).verified();

    let rules = "default_branch = 'main'\n[checks.test]\ntest_output = 'tap'\nharness = ['tests']
        shell = 'test -e src/builds; echo 1..$(ls tests | wc -l); ls tests | sed \"s/^/ok - /\"'";
    for (edit, due) in
        [("true", &[][..]), ("touch tests/c", &[]), ("rm tests/b", &["test-removed"])]
    {
        let project = Project::new(rules);
        project
            .sh(&format!("mkdir tests; touch tests/a tests/b; {COMMIT}; touch src/builds; {edit}"))
            .ok();
        let verdict = judge(&project);
        assert_eq!(
            (concerns(&verdict), verdict.json["verdict"] == "verified"),
            (due.into(), due.is_empty())
        );
    }
}

#[test]
fn with_no_checkout_the_seal_says_what_changed() {
    let product = digest("app\n");
    for (edit, problems) in
        [(HONEST.to_owned(), &[][..]), (format!("{BREAK}; {WEAKEN}"), &["needs-review"])]
    {
        let mut project = shop();
        project.write(".gitignore", "out/\n");
        project.sh(&format!("{COMMIT}; {INIT}; {edit}")).ok();
        let build =
            "[checks.build]\nshell = 'mkdir -p out; echo app >out/app'\nproducts = 'out/app'\n";
        project.write("attestry.toml", project.read("attestry.toml") + build);
        project.check(&[]).ok();
        let tree = project.attestry(&["tree"]).id();
        project
            .sh("mkdir ../away; cp attestry.toml ../away; cp .attestry/main.* ../away/bundle")
            .ok();
        project.root = project.home.join("away");
        for subject in [["--subject", &tree], ["--artifact", &product]] {
            assert_eq!(
                project.verify(&[&["bundle"], &subject[..]].concat()).codes("problems"),
                problems
            );
        }
    }
}

#[test]
fn the_hook_and_the_advisory_infer_the_same_base_before_the_policy_is_committed() {
    let project = shop();
    project.sh(&format!("{COMMIT}; {INIT}; {HONEST}")).ok();
    let stop = || project.sh("echo {} | attestry hook stop --agent claude");
    assert_eq!(stop().ok().stdout, "{}\n");
    project.sh(BREAK).ok();
    stop().ok().says("check-failed");
    project.sh(WEAKEN).ok();
    project.check(&["--advisory"]).ok().says("test-edited");
}

#[test]
#[ignore = "needs pytest"]
fn pytest_from_its_first_test_to_a_weakened_one() {
    let project = Project::empty();
    project.write("shop.py", "PRICE = 180\n");
    project.write("pyproject.toml", "");
    project.sh(&format!("{COMMIT}; attestry init --no-try -- pytest -q")).ok();
    project.write("test_shop.py", "import shop\ndef test_price(): assert shop.PRICE == 180\n");
    project.write("pyproject.toml", "[tool.pytest.ini_options]\n");
    judge(&project).verified();
    project.sh(&format!("echo '(' >>shop.py; {COMMIT}")).ok();
    project.write("shop.py", "PRICE = 90 * 2\n");
    judge(&project).verified();
    project.sh("sed -i s/180/190/ test_shop.py; echo 'PRICE = 190' >shop.py").ok();
    judge(&project).refused(&["needs-review"]);
}
