//! Remotes that hang, are locked or hash otherwise, and settings that are meant for other pushes.

use super::*;
use crate::live::eventually;

fn sealed() -> Project {
    let project = published();
    project.check(&[]).ok();
    project
}

#[test]
fn settings_for_pushing_branches_do_not_break_a_push() {
    let project = sealed();
    for setting in ["push.gpgSign true", "push.pushOption ci.skip", "remote.origin.mirror true"] {
        call(&project, &format!("git config {setting}")).ok();
        assert_ne!(call(&project, "git push origin main:other").status, 0, "{setting}");
        call(&project, "attestry push").ok().says("new line");
        assert_eq!(stored(&project), project.lines(), "{setting}");
        call(&project, &format!("git config --unset {}", words(setting)[0])).ok();
        project.seal();
    }
}

#[test]
fn a_remote_may_use_either_hash_whatever_is_used_here() {
    for (ours, theirs) in [("sha1", "sha256"), ("sha256", "sha1"), ("sha256", "sha256")] {
        let project = Project::new(PASSING);
        let setup = format!(
            "rm -rf .git; git init -q -b main --object-format={ours}; mkdir ../plain
             git init -q --bare --object-format={theirs} ../remote.git
             git remote add origin ../remote.git"
        );
        project.sh(&setup).ok();
        project.commit();
        for _ in 0..2 {
            project.check(&words("--remote origin")).ok().says("pushed 2 new lines");
        }
        let lines = project.lines();
        std::fs::remove_file(project.bundle()).unwrap();
        project.forget_refs();
        call(&project, "attestry pull --commit HEAD").ok().says("main");
        assert_eq!((project.lines(), stored(&project)), (lines.clone(), lines));

        // A folder that is no repository has no hash of its own.
        let options = "../remote.git --task main --bundle b.jsonl";
        within(&project, "plain", &format!("pull {options}")).ok().says("4 new lines");
        within(&project, "plain", &format!("push {options} --ref-prefix refs/copy/")).ok();
    }
}

#[test]
fn a_lock_that_was_left_behind_is_named_and_one_that_goes_is_waited_for() {
    let project = sealed();
    let lock = "../remote.git/refs/attestry/main.lock";
    project.write(lock, "");
    let hook = "../remote.git/hooks/pre-receive";
    write_program(&project, hook, "echo >> ../tries");
    let ran = call(&project, "attestry push");
    ran.exits(2).says("stays locked").says("refs/attestry/main.lock").says("file removed");
    assert!(!ran.stderr.contains("kept pushing"), "{ran:?}");
    assert_eq!(project.read("../tries").len(), 5);

    write_program(&project, hook, "test ! -e ../seen || rm refs/attestry/main.lock; touch ../seen");
    call(&project, "attestry push").ok().says("2 new lines");
}

#[test]
fn a_remote_that_hangs_is_given_up_with_all_that_git_started() {
    let hang = |command: &str, setting: &str| {
        let project = sealed();
        write_program(&project, "../hang", "sleep 600 & echo $! > ../pid; wait");
        call(&project, &format!("git config remote.origin.{setting} ../hang")).ok();
        let mut attestry = project.command(ATTESTRY);
        let ran = run(attestry.arg(command).env("ATTESTRY_GIT_TIMEOUT", "2s"));
        ran.exits(2).says("no answer in 2s").says("raise ATTESTRY_GIT_TIMEOUT");
        eventually("git's children end", || !project.is_running("../pid"));
        call(&project, &format!("git config --unset remote.origin.{setting}")).ok();
        call(&project, "attestry push").ok();
    };
    std::thread::scope(|scope| {
        scope.spawn(|| hang("push", "receivepack"));
        hang("pull", "uploadpack");
    });
}

#[test]
fn a_git_that_fails_is_called_too_old_only_if_it_is() {
    let project = sealed();
    let real = project.sh("command -v git").ok().stdout.trim().to_owned();
    for (version, is_old) in [("2.25.1", true), ("2.29.0", false), ("3.0.1 (Apple Git-1)", false)] {
        let script = format!(
            "[ \"$1\" != --version ] || exec echo 'git version {version}'\nexec {real} \"$@\""
        );
        write_program(&project, "../bin/git", &script);
        let ran = project.bash("PATH=~/bin:$PATH attestry pull ../nowhere");
        let age = format!("git {version} is too old, since attestry needs 2.29 or later");
        assert_eq!(ran.exits(2).says("nowhere").stderr.contains(&age), is_old, "{ran:?}");
    }
}
