//! `--remote`, `--ref-prefix`, `pull --if-present` and `pull --commit`, and what a remote stores.

use std::fs;
use std::os::unix::process::CommandExt;

use super::remote::{clone, published, stored, within};
use super::services::write_program;
use super::*;

/// A published project whose check runs `script`.
fn checking(script: &str) -> Project {
    let project = published();
    project.policy(&format!("[checks.test]\nshell = '{script}'\n"));
    project.commit();
    call(&project, "git push -q origin main").ok();
    project
}

fn refs(project: &Project) -> String {
    project.git(&words("-C ../remote.git for-each-ref --format=%(refname)"))
}

#[test]
fn a_failure_in_one_clone_makes_a_pass_in_the_next_flaky() {
    let project = checking("test ! -e ../broken");
    for folder in ["red", "green", "gate"] {
        clone(&project, folder, "");
    }
    within(&project, "green", "check --remote origin --task honest").ok();
    project.write("../broken", "");
    within(&project, "red", "check --remote origin").exits(1).says("pushed 2 new lines");
    project.remove("../broken");
    within(&project, "green", "check --remote origin").exits(1).says("flaky");
    for (task, status) in [("main", 1), ("honest", 0)] {
        within(&project, "gate", &format!("pull --task {task}")).ok();
        within(&project, "gate", &format!("verify --policy attestry.toml --task {task}"))
            .exits(status);
    }
}

#[test]
fn every_command_that_records_pulls_first_and_pushes_afterwards() {
    let project = checking("test ! -e ../broken");
    project.write("../broken", "");
    call(&project, "attestry check --remote origin").exits(1);
    let failure = last_run(&project);
    project.remove("../broken");
    call(&project, "attestry run --name other --raw ../raw.json -- true").ok();
    project.write("../claim.json", r#"{"status": "completed", "files_changed": []}"#);
    project.write("../review.json", r#"{"verdict": "approve", "findings": []}"#);
    project.write("../sbom.json", SBOM);
    for line in [
        "run --name other -- true",
        "wrap ../raw.json",
        "claim ../claim.json",
        "review ../review.json --key ../reviewer.key",
        &format!("resolve {failure} --as excused --note outage --key ../lead.key"),
        &format!("attest --type {SPDX} --predicate ../sbom.json src/a.txt"),
        "seal",
        "sign --key ../lead.key",
    ] {
        let before = stored(&project).len();
        fs::remove_file(project.bundle()).unwrap();
        project.forget_refs();
        run(project.command(ATTESTRY).args(words(line)).env("ATTESTRY_REMOTE", "origin")).ok();
        assert_eq!(stored(&project).len(), before + 1, "{line}");
        assert_eq!(stored(&project), project.lines(), "{line}");
    }
}

#[test]
fn a_dry_run_and_a_raw_run_push_nothing_and_an_error_still_pushes() {
    let project = published();
    project.check(&[]).ok();
    call(&project, "attestry check --dry-run --remote origin").ok();
    call(&project, "attestry run --name a --raw ../raw.json --remote ../nowhere -- true").ok();
    call(&project, "attestry claim ../absent.json --remote origin --task empty").exits(2);
    assert_eq!(refs(&project), "refs/heads/main");
    call(&project, "attestry claim ../absent.json --remote origin").exits(2).says("absent.json");
    assert_eq!(stored(&project), project.lines());
    call(&project, "attestry check --help").ok().says("Run the checks that").says("Examples:");
}

#[test]
fn a_remote_that_is_not_there_stops_everything_and_one_that_refuses_is_an_error() {
    let project = checking("touch ../ran");
    call(&project, "attestry check --remote ../nowhere").exits(2).says("nowhere");
    call(&project, "attestry run --name a --remote ../nowhere -- touch ../ran").exits(125);
    call(&project, "attestry pull --if-present ../nowhere").exits(2);
    call(&project, "attestry pull --if-present").ok();
    assert!(!project.home.join("ran").exists() && !project.bundle().exists());

    call(&project, "attestry run --name a --remote origin -- false").exits(1);
    write_program(&project, "../remote.git/hooks/pre-receive", "echo read only; exit 1");
    call(&project, "attestry check --remote origin").exits(2).says("were not pushed");
    call(&project, "attestry run --name a --remote origin -- true").exits(125).says("read only");
    assert_eq!((stored(&project).len(), project.lines().len()), (1, 4));
}

#[test]
fn a_cancelled_job_pushes_even_if_a_second_signal_ends_git() {
    let project = checking("kill -INT $(cat ../pid); sleep 60");
    let once = "rm hooks/pre-receive; kill -TERM -$(cat ../pid); sleep 60";
    write_program(&project, "../remote.git/hooks/pre-receive", once);
    let mut job = project.command("bash");
    job.args(["-c", "echo $$ >../pid; exec attestry check --remote origin"]).process_group(0);
    run(&mut job).exits(3).says("pushed 2 new lines");
    assert!(!project.home.join("remote.git/hooks/pre-receive").exists());
    assert_eq!(stored(&project), project.lines());
}

#[test]
fn a_job_without_a_repository_seals_and_shares_through_a_url() {
    let project = published();
    project.check(&words("--no-seal --remote origin")).ok();
    fs::create_dir(project.home.join("bare")).unwrap();
    let url = format!("file://{}/remote.git", project.home.display());
    let options = "--task main --bundle b.jsonl";
    let policy = "--policy ../repo/attestry.toml";
    within(&project, "bare", &format!("seal {options} {policy} --remote {url}")).id();
    within(&project, "bare", &format!("pull {options} {url}")).ok().says("0 new lines");
    within(&project, "bare", &format!("push {options} ../remote.git")).ok().says("0 new lines");
    within(&project, "bare", &format!("pull {options}")).exits(2).says("no remote");
    assert_eq!(fs::read_dir(project.home.join("bare")).unwrap().count(), 1);
    call(&project, "attestry pull").ok().says("1 new line");
    project.verify(&[]).verified();
}

#[test]
fn evidence_can_be_a_branch_and_never_replaces_another() {
    let project = published();
    project.check(&words("--remote origin --ref-prefix refs/heads/evidence")).ok();
    fs::remove_file(project.bundle()).unwrap();
    project.forget_refs();
    let mut pull = project.command(ATTESTRY);
    pull.env("ATTESTRY_REF_PREFIX", "refs/heads/evidence/").env("ATTESTRY_REMOTE", "../remote.git");
    call(&project, "git remote rename origin gone").ok();
    call(&project, "git remote add origin ../nowhere").ok();
    run(pull.arg("pull")).ok().says("2 new lines from refs/heads/evidence/main");

    let onto_main = "attestry push gone --ref-prefix refs/heads/";
    call(&project, onto_main).exits(2).says("holds no bundle");
    project.write("bundle.intoto.jsonl", "");
    let head = project.commit();
    call(&project, "git push -q gone main").ok();
    call(&project, onto_main).exits(2).says("holds other files");
    call(&project, "attestry push gone --ref-prefix refs/heads/main/").exits(2).says("exists");
    assert_eq!(project.git(&words("-C ../remote.git rev-parse main")), head);

    for bad in words("evidence/ refs/ refs/tags/a refs/a//b refs/a..b refs/a.lock refs/* refs/a:b")
    {
        call(&project, &format!("attestry push gone --ref-prefix {bad}"))
            .exits(2)
            .says("the ref prefix");
    }
    project.check(&words("--ref-prefix refs/a/")).exits(2).says("needs a remote");
    assert_eq!(refs(&project), "refs/heads/evidence/main\nrefs/heads/main");
}

#[test]
fn after_a_squash_pull_finds_every_task_that_sealed_the_tree() {
    let project = published();
    project.check(&words("--remote origin --task earlier")).ok();
    project.write("src/a.txt", "two\n");
    project.commit();
    for task in ["pr/1", "pr-2", "a\n::b"] {
        project.check(&["--remote", "origin", "--task", task]).ok();
    }
    project.check(&words("--remote origin --task unsealed --no-seal")).ok();
    call(&project, "git commit -q --amend -m squashed").ok();
    call(&project, "git push -q origin main").ok();
    for (name, target) in [("a", "main"), ("b", "main:src/a.txt"), ("c", "refs/attestry/pr-2")] {
        call(&project, &format!("git -C ../remote.git update-ref refs/attestry/{name} {target}"))
            .ok();
    }

    clone(&project, "main", "");
    let pulled = within(&project, "main", "pull --commit HEAD");
    assert_eq!(pulled.ok().stdout, "a\\n::b\npr/1\npr-2\n");
    pulled.says("skipped refs/attestry/a").says("skipped refs/attestry/b").says("another task");
    within(&project, "main", "verify --policy attestry.toml --commit HEAD --task pr/1").ok();
    assert_eq!(within(&project, "main", "pull --commit HEAD^").ok().stdout, "earlier\n");

    project.write("src/a.txt", "three\n");
    project.commit();
    assert_eq!(call(&project, "attestry pull --commit HEAD").exits(1).stdout, "");
    call(&project, "attestry pull --commit HEAD --if-present").ok();
    call(&project, "attestry pull --commit HEAD --task pr-2").exits(2);
    call(&project, "attestry pull --commit absent").exits(2).says("no commit");
}

#[test]
fn sixty_pushes_store_little_more_than_the_bundle() {
    let project = checking("head -c 6000 /dev/urandom | base64");
    for _ in 0..60 {
        project.check(&words("--remote origin")).ok();
    }
    // The sizes are of the objects themselves, so no packing or compression flatters them.
    let sizes = "-C ../remote.git cat-file --batch-all-objects --batch-check=%(objectsize)";
    let total: u64 = project.git(&words(sizes)).lines().map(|n| n.parse::<u64>().unwrap()).sum();
    let bundle = fs::read_to_string(project.bundle()).unwrap();
    assert!(total < bundle.len() as u64 * 5 / 4, "{total} bytes for {}", bundle.len());

    // A reader that knows only whole bundles finds none, rather than a part of one.
    let files = project.git(&words("-C ../remote.git ls-tree --name-only refs/attestry/main"));
    assert_eq!(files, "added.intoto.jsonl");
    clone(&project, "shallow", "--depth 1");
    within(&project, "shallow", "pull").ok();
    assert_eq!(project.read("../shallow/.attestry/main.intoto.jsonl"), bundle);
}

#[test]
fn a_large_whole_bundle_is_extended_and_a_part_without_its_start_is_refused() {
    let project = checking("head -c 30000 /dev/urandom | base64");
    project.check(&[]).ok();
    let store = |file: &str| {
        project.sh(&format!(
            r#"blob=$(head -c -1 .attestry/main.intoto.jsonl | git hash-object -w --stdin)
               tree=$(printf '100644 blob %s\t{file}\n' $blob | git mktree)
               git push -qf origin $(git commit-tree -m stored $tree):refs/attestry/main"#
        ))
    };
    store("bundle.intoto.jsonl").ok();
    project.check(&words("--remote origin")).ok().says("pushed 2 new lines");
    let lines = project.lines();
    fs::remove_file(project.bundle()).unwrap();
    project.forget_refs();
    call(&project, "attestry pull").ok();
    assert_eq!(project.lines(), lines);

    store("added.intoto.jsonl").ok();
    call(&project, "attestry pull").exits(2).says("holds no bundle");
}
