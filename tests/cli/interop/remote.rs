//! `attestry push` and `pull`.

mod faults;

use std::collections::BTreeSet;

use super::services::write_program;
use super::*;

/// A project whose `origin` is `../remote.git`.
pub fn published() -> Project {
    let project = Project::new(PASSING);
    call(&project, "git init -q --bare -b main ../remote.git").ok();
    call(&project, "git remote add origin ../remote.git").ok();
    call(&project, "git push -q origin main").ok();
    project
}

pub fn clone(project: &Project, folder: &str, options: &str) {
    let url = format!("file://{}/remote.git", project.home.display());
    run(project
        .command("git")
        .args(["clone", "-q", &url, &format!("../{folder}")])
        .args(words(options)))
    .ok();
}

pub fn within(project: &Project, folder: &str, line: &str) -> Ran {
    run(project.command(ATTESTRY).args(words(line)).current_dir(project.home.join(folder)))
}

pub fn stored(project: &Project) -> Vec<String> {
    let show = "-C ../remote.git show refs/attestry/main:bundle.intoto.jsonl";
    project.git(&words(show)).lines().map(String::from).collect()
}

#[test]
fn evidence_that_is_pushed_verifies_in_any_kind_of_clone() {
    let project = published();
    call(&project, "git -C ../remote.git config uploadpack.allowFilter true").ok();
    call(&project, "attestry pull").exits(1).says("the remote has no refs/attestry/main");
    call(&project, "attestry push").exits(2).says("no bundle");
    project.check(&[]).ok();
    call(&project, "attestry push").ok().says("pushed 2 new lines to refs/attestry/main");
    call(&project, "attestry push").ok().says("0 new lines");
    for (folder, options) in
        [("full", ""), ("shallow", "--depth 1"), ("partial", "--filter=blob:none")]
    {
        clone(&project, folder, options);
        within(&project, folder, "pull").ok().says("pulled 2 new lines");
        within(&project, folder, "pull").ok().says("0 new lines");
        within(&project, folder, "verify --policy attestry.toml").ok();
        within(&project, folder, "seal").ok();
        within(&project, folder, "push").ok().says("1 new line");
        // Each clone is to find the same two lines.
        call(&project, "git -C ../remote.git update-ref refs/attestry/main refs/attestry/main^")
            .ok();
    }
}

#[test]
fn a_push_cannot_remove_a_line_and_a_pull_restores_it() {
    let project = published();
    project.check(&[]).ok();
    call(&project, "attestry push").ok();
    let first = project.lines();
    project.set_lines(&["torn".into(), first[0].clone()].map(|line: String| line + "\r"));
    project.seal();
    call(&project, "attestry push").ok().says("1 new line").says("skipped 1 line");
    assert_eq!(stored(&project)[..2], first);
    assert_eq!(project.git(&words("-C ../remote.git rev-list --count refs/attestry/main")), "2");

    call(&project, "attestry pull").ok().says("1 new line");
    project.verify(&[]).refused(&["forked-chain"]);
    project.seal();
    project.verify(&[]).verified();
}

#[test]
fn a_push_that_loses_a_race_tries_again() {
    let project = published();
    clone(&project, "rival", "");
    within(&project, "rival", "check").ok();
    project.check(&[]).ok();
    // The rival gets in after this push has read the ref, and before it can move it.
    let rival =
        format!("cd {}/rival && env -i PATH=\"$PATH\" attestry push", project.home.display());
    write_program(
        &project,
        "../remote.git/hooks/pre-receive",
        &format!("rm hooks/pre-receive\n{rival}"),
    );
    call(&project, "attestry push").ok();
    let rivals = project.read("../rival/.attestry/main.intoto.jsonl");
    assert_eq!(
        stored(&project),
        [rivals.lines().map(String::from).collect(), project.lines()].concat()
    );
}

#[test]
fn jobs_that_push_at_once_lose_nothing() {
    let project = published();
    let jobs = ["a", "b", "c", "d", "e", "f"].map(|job| format!("--bundle ../{job}.jsonl"));
    for job in &jobs {
        project.check(&words(job)).ok();
    }
    std::thread::scope(|scope| {
        for job in &jobs {
            scope.spawn(|| call(&project, &format!("attestry push {}", *job)).ok().status);
        }
    });
    let lines = stored(&project);
    assert_eq!((lines.len(), lines.iter().collect::<BTreeSet<_>>().len()), (12, 12));
}

#[test]
fn neither_runs_a_hook_or_touches_the_index_the_refs_or_the_files() {
    let project = published();
    project.write("src/staged.txt", "");
    project.git(&["add", "-A"]);
    project.check(&[]).ok();
    call(&project, "git tag -a -m unpublished v1").ok();
    call(&project, "git config push.followTags true").ok();
    call(&project, "git config commit.gpgSign true").ok();
    for name in ["pre-push", "reference-transaction", "post-index-change", "pre-auto-gc"] {
        write_program(&project, &format!(".git/hooks/{name}"), "touch ../hook-ran");
    }
    let state = || {
        let index = std::fs::read(project.root.join(".git/index")).unwrap();
        let refs = project.git(&["for-each-ref"]);
        let theirs =
            refs.lines().filter(|line| !line.contains("\trefs/attestry")).collect::<String>();
        (index, theirs, call(&project, "attestry tree").id())
    };
    let before = state();
    call(&project, "attestry push").ok();
    call(&project, "git config --add remote.origin.fetch +refs/attestry/*:refs/copies/*").ok();
    std::fs::remove_file(project.bundle()).unwrap();
    project.forget_refs();
    call(&project, "attestry pull").ok();
    assert_eq!(state(), before);
    assert!(
        !project.home.join("hook-ran").exists() && !project.root.join(".git/FETCH_HEAD").exists()
    );
    assert_eq!(project.git(&words("-C ../remote.git tag")), "");
    project.verify(&[]).verified();

    call(&project, "git push -q origin main:other").ok();
    assert!(project.home.join("hook-ran").exists());
}

#[test]
fn a_bundle_for_another_task_is_refused_in_both_directions() {
    let project = published();
    project.check(&[]).ok();
    project.check(&words("--task other --bundle ../other.jsonl")).ok();
    call(&project, "attestry push --task main --bundle ../other.jsonl").exits(2).says("`other`");
    project.write(
        "../mixed.jsonl",
        project.lines().join("\n") + "\n" + &project.read("../other.jsonl"),
    );
    call(&project, "attestry push --bundle ../mixed.jsonl")
        .exits(2)
        .says("line 3 is for the task `other`");

    call(&project, "attestry push --bundle ../other.jsonl").ok().says("refs/attestry/other");
    for (target, cause) in
        [("refs/attestry/other", "for the task `other`"), ("main", "holds no bundle")]
    {
        call(&project, &format!("git -C ../remote.git update-ref refs/attestry/main {target}"))
            .ok();
        call(&project, "attestry pull").exits(2).says(cause);
        call(&project, "attestry push").exits(2).says(cause);
    }
    assert_eq!(project.lines().len(), 2);
}

#[test]
fn any_task_has_a_ref_of_its_own() {
    let project = published();
    let tasks = ["fix/a", "fix-a", "fix", "a..b", "a.lock", "é~^:?."];
    for task in tasks {
        project.check(&["--task", task]).ok();
        let mut push = project.command(ATTESTRY);
        push.args(["push", "../../remote.git", "--task", task])
            .current_dir(project.root.join("src"));
        run(&mut push).ok();
    }
    assert_eq!(
        project.git(&["ls-remote", "origin", "refs/attestry/*"]).lines().count(),
        tasks.len()
    );
}

#[test]
fn a_remote_that_refuses_or_is_not_there_is_an_error_that_says_why() {
    let project = published();
    project.check(&[]).ok();
    write_program(
        &project,
        "../remote.git/hooks/pre-receive",
        "echo tried >> ../tries; echo branches only; exit 1",
    );
    call(&project, "attestry push").exits(2).says("branches only");
    assert_eq!(project.read("../tries"), "tried\n");
    call(&project, "attestry pull ../nowhere.git").exits(2).says("nowhere.git");
    call(&project, "attestry pull -- --all").exits(2).says("no remote");

    // No transport is allowed, so git fails before it connects.
    let mut pull = project.command(ATTESTRY);
    pull.args(["pull", "https://bot:correct-horse@localhost/a.git"])
        .env("GIT_ALLOW_PROTOCOL", "file");
    assert!(!run(&mut pull).exits(2).says("not allowed").stderr.contains("correct-horse"));
    call(&project, "git remote remove origin").ok();
    call(&project, "attestry push").exits(2).says("no remote");
}
