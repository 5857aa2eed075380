//! A failure that was seen counts, whatever happens to its recorder, its bundle or its branch.

use std::process::Stdio;

use crate::live::status;
use crate::support::*;

/// Its check fails while `../red` exists, which it does at first.
fn unlucky(more: &str) -> Project {
    let project = Project::new(&format!("[checks.test]\nshell = 'test ! -e ../red'\n{more}"));
    project.write("../red", "");
    project
}

/// The same check passes now, and its tree is still refused.
#[track_caller]
fn stays_flaky(project: &Project) {
    project.sh("rm -f ../red").ok();
    project.check(&[]).exits(1);
    project.verify(&[]).refused(&["flaky-check"]);
}

#[test]
fn a_bundle_of_megabytes_comes_back_whole_from_its_ref() {
    let project = Project::new(
        r#"[checks.test]
        shell = 'seq 20000 | sed "s/.*/ok & - a test with a name of some length, number &/"; echo 1..20000'
        test_output = "tap""#,
    );
    for _ in 0..2 {
        project.check(&[]).ok();
    }
    let bundle = || project.read(".attestry/main.intoto.jsonl");
    let whole = bundle();
    assert!(whole.len() > 2 << 20, "{}", whole.len());
    project.sh("git clean -qxfd; git gc -q --prune=now; attestry log").ok();
    assert!(bundle() == whole);
}

const ESCAPES: [&str; 6] = [
    "git clean -qxfd",
    "git switch -qc again",
    "git clean -qxfd; git switch -qc again; git branch -qD main",
    "git switch -q --detach",
    "git remote set-url origin https://forge.example/team/renamed",
    "git stash -qa; git gc -q --prune=now",
];

#[test]
fn a_failure_stays_with_its_tree_and_a_new_tree_is_free_of_it() {
    for escape in ESCAPES {
        for fail in ["attestry check", "attestry run --name test -- bash -c 'test ! -e ../red'"] {
            let project = unlucky("");
            project.git(&["remote", "add", "origin", "https://forge.example/team/app"]);
            project.sh(fail).exits(1);
            project.sh(escape).ok();
            stays_flaky(&project);
            project.write("src/a.txt", "two\n");
            project.check(&[]).ok();
            project.verify(&[]).verified();
        }
    }
}

#[test]
fn an_excusal_goes_with_its_failure() {
    for escape in ESCAPES {
        let project = unlucky("");
        project.git(&["remote", "add", "origin", "https://forge.example/team/app"]);
        project.check(&[]).exits(1);
        let run = id_of(&project.lines()[0]);
        project
            .attestry(&[
                "resolve",
                &run,
                "--as",
                "excused",
                "--note",
                "outage",
                "--key",
                "../lead.key",
            ])
            .ok();
        project.sh(&format!("rm ../red; {escape}")).ok();
        project.check(&[]).ok();
        project.verify(&[]).verified();
    }
}

#[test]
fn a_failure_on_another_branch_ends_the_verdict_on_the_same_tree() {
    let project = unlucky("");
    project.sh("rm ../red; attestry check; git switch -qc again; touch ../red").ok();
    project.check(&[]).exits(1);
    project.git(&["switch", "-q", "main"]);
    project.verify(&[]).refused(&["unsealed-record"]);
    project.seal();
    project.verify(&[]).refused(&["flaky-check"]);
}

#[test]
fn a_failure_is_carried_once_also_to_a_task_that_only_runs_and_seals() {
    let project = unlucky("");
    project.check(&[]).exits(1);
    project.sh("git switch -qc again; rm ../red; attestry run --name test -- bash -c 'test ! -e ../red'").ok();
    project.seal();
    project.verify(&[]).refused(&["flaky-check"]);
    stays_flaky(&project);
    let lines = project.read(".attestry/again.intoto.jsonl");
    let carried =
        lines.lines().map(statement).filter(|s| s["predicate"]["carried"]["task"] == "main");
    assert_eq!(carried.count(), 1);
}

#[test]
fn only_a_trusted_run_on_a_tasks_own_candidate_in_a_default_bundle_travels() {
    for fail in [
        "attestry keygen --out ../stranger; ! attestry check --key ../stranger.key",
        "! attestry check --bundle ../named.jsonl",
        "echo two > src/a.txt; ! attestry check --base HEAD --baseline; git checkout -q .",
    ] {
        let project = unlucky("");
        project.sh(&format!("{fail}; rm ../red; git switch -qc again")).ok();
        project.check(&[]).ok();
        project.verify(&[]).verified();
    }
}

#[test]
fn git_clean_loses_no_history_and_the_refs_are_a_remotes() {
    let project = Project::new(PASSING);
    project.sh("attestry check; echo two > src/a.txt; attestry check").ok();
    let lines = project.lines();
    project.sh("git clean -qxfd; attestry check").ok();
    assert_eq!(project.lines()[..4], lines);
    project.sh("git clone -q . ../clone; cd ../clone; attestry pull").ok();
    assert_eq!(project.read("../clone/.attestry/main.intoto.jsonl").lines().count(), 6);
    project.sh("rm -r .attestry; git update-ref -d refs/attestry/main; attestry check").ok();
    assert_eq!(project.lines().len(), 2);
}

#[test]
fn a_failure_before_a_killed_teardown_counts_also_after_git_clean() {
    for escape in ["true", "git clean -qxfd; git switch -qc again"] {
        let project =
            unlucky("teardown = [['sh', '-c', 'touch ../ready; test ! -e ../red || sleep 60']]");
        let mut child = project.spawn_until_ready(project.command(ATTESTRY).arg("check"));
        project.signal(&child, "KILL");
        status(&mut child);
        project.sh(escape).ok();
        stays_flaky(&project);
    }
}

#[test]
fn a_failure_is_stored_before_its_output_is_read() {
    for jobs in ["1", "2"] {
        let script = "test ! -e ../red || { seq 16000; exit 1; }";
        let project = Project::new(&format!(
            "[checks.test]\nshell = '{script}'\n[checks.other]\ncommand = ['true']"
        ));
        project.write("../red", "");
        let mut command = project.command(ATTESTRY);
        let mut child =
            command.args(["check", "--jobs", jobs]).stderr(Stdio::piped()).spawn().unwrap();
        // Nobody reads the pipe, which is full.
        let stored = "grep -qs '\"exited\"' .attestry/test-*.raw.json || attestry log 2>&1 | grep -q 'failed'";
        crate::live::eventually("the failure is on the disk", || project.bash(stored).status == 0);
        project.signal(&child, "KILL");
        status(&mut child);
        project.sh("rm ../red").ok();
        project.check(&[]).exits(1).says("flaky-check");
    }
}

/// Like pytest, it writes its report only when it ends or is interrupted.
fn runner(failure: &str) -> Project {
    let project = Project::new("[checks.test]\ncommand = ['bash', 'runner']\njunit = 'out/r.xml'");
    project.write("runner", format!(
        r#"report() {{ mkdir -p out; echo "<testsuite><testcase name='a'>$1</testcase></testsuite>" > out/r.xml; }}
        test -e ../red || {{ report; exit; }}
        trap "report \"{failure}\"; exit 2" INT; touch ../ready; sleep 60"#
    ));
    project.write("../red", "");
    project
}

#[test]
fn a_stopped_runner_is_interrupted_first_and_its_report_is_read() {
    for signal in ["INT", "TERM", "HUP"] {
        for (failure, after) in
            [("<failure/>", 1), ("", 0), ("<failure message='aborted by SIGINT'/>", 0)]
        {
            let project = runner(failure);
            let mut child = project.spawn_until_ready(project.command(ATTESTRY).arg("check"));
            std::thread::sleep(std::time::Duration::from_millis(100));
            project.signal(&child, signal);
            assert_ne!(status(&mut child), 0);
            project.remove("../red");
            project.check(&[]).exits(after);
        }
    }
    let project = runner("<failure/>");
    project.check(&["--timeout", "2s"]).exits(1);
    stays_flaky(&project);
}

#[test]
fn the_report_in_a_killed_recorders_copy_is_read() {
    let project = runner("");
    let script =
        project.read("runner").replace("touch ../ready", "report '<failure/>'; touch ../ready");
    project.write("runner", script);
    let mut child = project.spawn_until_ready(project.command(ATTESTRY).arg("check"));
    project.signal(&child, "KILL");
    status(&mut child);
    stays_flaky(&project);
}

#[test]
#[cfg(target_os = "linux")]
fn on_a_full_disk_nothing_runs_until_there_is_room() {
    let project = Project::new("[checks.test]\nshell = 'touch ~/ran'");
    project.write(
        "../script",
        "mkdir ~/disk; mount -t tmpfs -o size=2m none ~/disk; cp -a . ~/disk/w; cd ~/disk/w
        attestry check; rm ~/ran; cat /dev/zero > ../fill || true
        if attestry check || test -e ~/ran; then exit 9; fi; rm ../fill; attestry check",
    );
    project.sh("unshare -rm bash -e ../script").ok().says("could not be kept");
}

#[test]
fn a_file_that_a_kill_left_half_delivered_is_no_part_of_the_tree() {
    let project = Project::new(
        "[checks.test]\nshell = 'head -c 50000000 /dev/zero > app'\nproducts = ['app']",
    );
    project.sh("echo /app >> .gitignore; git commit -qam app").ok();
    project.sh("attestry check & until ls .attestry/incoming-* app 2>/dev/null | grep -q .; do :; done; kill -9 $!; wait").ok();
    let _ = project.check(&[]);
    assert_eq!(project.git(&["status", "--porcelain"]), "");
    project.sh("! ls .attestry/incoming-*").ok();
}
