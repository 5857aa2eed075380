//! `inputs`, and `check --missing`.

use crate::support::*;

fn project(script: &str) -> Project {
    let project = Project::new(&format!("[checks.test]\ninputs = ['src/**']\nshell = '{script}'"));
    project.write("src/a", "one");
    project.write("README", "one");
    project.commit();
    project
}

#[test]
fn a_run_stands_for_every_tree_with_the_same_inputs() {
    let project = project("test -e src/a; test ! -e README; mkdir out; touch out/log");
    project.check(&[]).ok();
    project.write("README", "two");
    project.check(&["--missing"]).ok().says("reusing test");
    project.verify(&[]).verified();
    let tree = project.verify(&[]).json["subject"][0]["digest"]["sha256"].take();
    project.verify(&["--subject", &format!("sha256:{}", tree.as_str().unwrap())]).verified();
}

#[test]
fn any_change_within_the_inputs_voids_the_run() {
    for edit in
        ["echo x >> src/a", "touch src/b", "mv src/a src/b", "chmod +x src/a", "rm src/kept"]
    {
        let project = project("true");
        project.write("src/kept", "");
        project.check(&[]).ok();
        project.sh(edit).ok();
        project.seal();
        project.verify(&[]).refused(&["missing-check"]);
        project.check(&["--missing"]).ok().says("running test");
        project.verify(&[]).verified();
    }
}

#[test]
fn a_failure_travels_as_a_pass_does() {
    let project = project("grep -q two src/a");
    project.check(&[]).exits(1);
    project.write("README", "two");
    project.check(&["--missing"]).exits(1).says("reusing test").says("is run again");
    project.write("src/a", "two");
    project.check(&["--missing"]).ok();
}

/// Two checks that each leave a mark in the home folder, and then do `then`.
fn pair(then: &str) -> Project {
    Project::new(&format!(
        "[checks.meet]\nmatrix.n = ['a', 'b']\nconfine = ['clean-copy']\ntimeout = '60s'\nshell = 'touch ~/$MATRIX_N; {then}'"
    ))
}

#[test]
fn jobs_run_side_by_side() {
    let project = pair("until test -e ~/a -a -e ~/b; do sleep 0.05; done; echo met $MATRIX_N");
    project.check(&["--jobs", "2"]).ok().says("met a\n").says("met b\n");
    project.verify(&[]).verified();
}

#[test]
fn a_check_never_runs_beside_itself_nor_by_default_beside_another() {
    let holds_a_port = |name: &str| {
        format!("[checks.{name}]\nshell = 'mkdir ~/port; sleep 0.3; rmdir ~/port # {name}'\n")
    };
    let project = Project::new(&holds_a_port("test"));
    project.write("src/a.txt", "changed");
    project.check(&["--base", "HEAD", "--baseline", "--jobs", "4"]).ok().says("on the base");
    assert!(project.statements().iter().all(|it| it["predicate"]["ending"]["code"] != 1));

    let project = Project::new(&["unit", "browser"].map(holds_a_port).concat());
    project.sh("git clone -q --bare . ../origin.git; git remote add origin ../origin.git").ok();
    project.sh("attestry ci check --task v1 --policy attestry.toml --evidence ../evidence").ok();
}

#[test]
fn an_interruption_stops_every_job_and_loses_no_record() {
    let project = pair("echo $$ >> ~/pids; exec sleep 50");
    let interrupt =
        "until test \"$(cat ~/pids | wc -l)\" -eq 2; do sleep 0.05; done; kill $!; wait $!";
    project.sh(&format!("touch ~/pids; {ATTESTRY} check --jobs 2 & {interrupt}")).exits(3);
    project.sh("for pid in $(cat ~/pids); do if kill -0 $pid; then exit 1; fi; done").ok();
    let runs = project
        .statements()
        .into_iter()
        .filter(|run| run["predicate"]["ending"]["kind"] == "cancelled");
    assert_eq!(runs.count(), 2);
}

#[test]
fn over_random_edits_a_verdict_with_reuse_equals_one_after_running_everything() {
    let project = project("! grep -rq bad src");
    let mut seed = 7_u32;
    let mut pick = |choices: &[&'static str]| {
        seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        choices[(seed >> 16) as usize % choices.len()]
    };
    let mut verdicts = std::collections::BTreeSet::new();
    for step in 0..20 {
        let edit = pick(&["echo good >", "echo bad >", "rm -f", "rm -f"]);
        project.sh(&format!("{edit} {}", pick(&["src/b", "src/c", "README"]))).ok();
        let fresh = format!("../fresh-{step}");
        let _ = (project.check(&["--missing"]), project.check(&["--bundle", &fresh]));
        let verdict = project.verify(&[]).json["verdict"].to_string();
        assert_eq!(verdict, project.verify(&["--bundle", &fresh]).json["verdict"].to_string());
        verdicts.insert(verdict);
    }
    assert_eq!(verdicts.len(), 2);
}

#[test]
fn a_failing_producer_stops_only_the_jobs_that_need_it() {
    let check =
        |name: &str, more: &str| format!("[checks.{name}]\nconfine = ['clean-copy']\n{more}\n");
    let checks = [
        check("build", "shell = 'false'"),
        check("lint", "shell = 'true'"),
        check("test", "shell = 'true'\nneeds = ['build']"),
    ];
    let project = Project::new(&checks.concat());
    project.check(&["--jobs", "4"]).exits(1).says("it needs build");
    project
        .verify(&[])
        .status("check:build", "failed")
        .status("check:lint", "passed")
        .status("check:test", "unverified");
}

#[test]
fn a_job_starts_as_soon_as_its_own_needs_are_done() {
    let project = Project::new(
        r#"
        confine = ["clean-copy"]
        [checks.slow]
        shell = 'until test -e ~/tested; do sleep 0.05; done'
        timeout = "60s"
        [checks.build]
        shell = 'mkdir out; echo app > out/app'
        products = ["out/app"]
        [checks.test]
        needs = ["build"]
        setup = [["echo", "prepared"]]
        shell = 'test -s out/app; touch ~/tested'
        "#,
    );
    let ran = project.check(&["--jobs", "2"]);
    assert_eq!(ran.ok().says("--- test\nprepared\n").stderr.matches("prepared\n").count(), 1);
    project.verify(&[]).verified();
}

#[test]
fn a_producer_that_fails_beside_others_leaves_no_process_and_loses_no_record() {
    let project = Project::new(
        r#"
        confine = ["clean-copy"]
        [checks.build]
        shell = 'sleep 50 & echo $! > ~/pid; false'
        products = ["out/app"]
        [checks.test]
        needs = ["build"]
        shell = 'touch ~/ran'
        [checks.later]
        shell = 'until test -s ~/b.jsonl; do sleep 0.05; done'
        timeout = "60s"
        "#,
    );
    project.check(&["--jobs", "3", "--bundle", "../b.jsonl"]).exits(1);
    project.sh("test ! -e ~/ran; ! kill -0 $(cat ~/pid)").ok();
    project.verify(&["../b.jsonl"]).status("check:build", "failed").status("check:later", "passed");
}

#[test]
fn a_file_outside_the_inputs_cannot_be_read_from_the_copy() {
    let project = project("cat README");
    project.check(&[]).exits(1).says("No such file");
    project.sh("ln -s ../README src/link").ok();
    project.policy("[checks.test]\ninputs = ['src/**']\nshell = 'cat src/link'");
    assert_ne!(project.check(&[]).status, 0);
    project.policy("[checks.test]\ninputs = ['src/**', 'README']\nshell = 'cat src/link'");
    project.check(&[]).ok();
}

#[test]
fn every_form_of_the_verdict_says_that_it_rests_on_another_tree() {
    let project = project("true");
    let says = |format: &str| {
        let ran = project.attestry(&["verify", "--policy", "attestry.toml", "--format", format]);
        let mut lines = ran.ok().stdout.lines();
        lines.any(|line| {
            line.split_once("another tree").is_some_and(|(_, rest)| rest.contains("src/"))
        })
    };
    let formats = ["text", "markdown", "junit", "html"];
    project.check(&[]).ok();
    assert_eq!(formats.map(says), [false; 4]);
    project.write("README", "two");
    project.check(&["--missing", "--dry-run"]).ok().says("would reuse: test");
    project.check(&["--missing"]).ok();
    assert_eq!(formats.map(says), [true; 4]);
    assert_eq!(project.verify(&[]).requirement("check:test")["reused_for"][0], "src/**");
    project.write("src/a", "two");
    project
        .check(&["--missing", "--dry-run"])
        .ok()
        .says("would run: test, since it ran on other trees, whose inputs");
}

/// What `check --missing` starts, in order.
fn started(project: &Project, flags: &[&str]) -> Vec<String> {
    let ran = project.check(&[&["--missing"], flags].concat());
    let lines = ran.ok().stderr.lines().filter_map(|line| line.strip_prefix("attestry: running "));
    lines.map(|line| line.split(':').next().unwrap().into()).collect()
}

#[test]
fn products_and_a_matrix_are_reused_as_far_as_an_edit_leaves_them_alone() {
    let project = Project::new(
        r#"
        [checks.build]
        inputs = ["src/**"]
        shell = 'mkdir out; cp src/a.txt out/app'
        products = ["out/app"]
        [checks.test]
        inputs = ["tests/**"]
        needs = ["build"]
        matrix.n = ["a", "b"]
        shell = 'test -s out/app'
        "#,
    );
    let (all, ship) = (["build", "test[n=a]", "test[n=b]"], ["--artifact", "out/app"]);
    project.write("tests/t", "one");
    assert_eq!(started(&project, &["--matrix", "n=a"]), all[..2]);
    project.write("README", "two");
    assert_eq!(started(&project, &[]), all[2..]);
    project.verify(&ship).verified();

    project.write("tests/t", "two");
    assert_eq!(started(&project, &[]), all[1..]);
    project.sh("cp out/app ../old; echo two > src/a.txt").ok();
    assert_eq!(started(&project, &[]), all);
    project.verify(&ship).verified();
    project.verify(&["--artifact", "../old"]).refused(&["subject-mismatch"]);

    // A product that is gone is made again only for whoever wants it.
    project.remove("out/app");
    assert_eq!(started(&project, &[]), all[..0]);
    assert_eq!(started(&project, &["build"]), all[..1]);
    project.sh("rm out/app; echo three > tests/t").ok();
    assert_eq!(started(&project, &[]), all);
    project.verify(&ship).verified();
}

#[test]
fn the_runs_that_a_harness_asks_for_are_reused_too() {
    let project = Project::new(
        "[checks.test]\ninputs = ['src/**', 'tests/**']\nharness = ['tests/**']\nshell = 'sh tests/t'",
    );
    project.write("tests/t", "grep -q one src/a.txt");
    let base = ["--base", &project.commit()];
    project.sh("echo more >> src/a.txt; echo true > tests/t").ok();
    assert!(started(&project, &base).len() > 1);
    project.write("README", "two");
    assert_eq!(started(&project, &base), [""; 0]);
    project.verify(&base).verified();

    project.write("src/a.txt", "two");
    project.check(&[&base[..], &["--missing"]].concat()).ok();
    project.write("README", "three");
    assert_eq!(started(&project, &base), [""; 0]);
    project.verify(&base).refused(&["needs-review"]);
}

#[test]
fn a_job_with_no_checkout_seals_and_verifies_the_tree_that_runs_were_reused_for() {
    let project = project("true");
    let first = project.head();
    project.check(&[]).ok();
    project.write("README", "two");
    let second = project.commit();
    project.sh("mkdir ../job; cp attestry.toml ../job/").ok();
    // Going back to the first tree reuses a run on that very tree, and must be told as well.
    for (commit, other) in [(&second, &first), (&first, &second)] {
        project.git(&["reset", "-q", "--hard", commit]);
        assert_eq!(started(&project, &["--no-seal"]), [""; 0]);
        let elsewhere = |script: &str| project.sh(&format!("cd ../job; {script}"));
        elsewhere("rm -f all; attestry seal --bundle all ../repo/.attestry/main.intoto.jsonl").ok();
        let verify = "verify-bundle all --policy attestry.toml --commit";
        elsewhere(&format!("{verify} {commit}")).ok();
        elsewhere(&format!("{verify} {other}")).exits(1).says("subject-mismatch");
        project.sh("cp ../job/all .attestry/main.intoto.jsonl").ok();
    }
}

#[test]
fn a_failure_is_tried_again_only_where_the_policy_allows_that() {
    for (allow, status) in [("[]", 1), ("['flaky']", 0)] {
        let project =
            Project::new(&format!("[checks.test]\nshell = 'test -e ~/up'\nallow = {allow}"));
        project.check(&[]).exits(1);
        project.write("../up", "");
        project.check(&["--missing"]).exits(status);
    }
}
