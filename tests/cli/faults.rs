//! Whatever breaks during a write, nothing acknowledged is lost and nothing unproven passes.

mod copies;
mod outages;
mod waits;

use std::collections::BTreeSet;
use std::fs;
use std::process::Stdio;
use std::time::Instant;

use serde_json::Value;

use crate::support::{ATTESTRY, PASSING, Project, Ran, id_of, run, statement};

/// The record ids that a command printed.
fn acknowledged(output: &str) -> impl Iterator<Item = &str> {
    let words = output.split(|c: char| !c.is_ascii_alphanumeric() && c != ':');
    words.filter(|word| word.len() == 71 && word.starts_with("sha256:"))
}

/// The ids on the bundle's whole lines.
fn stored(project: &Project) -> BTreeSet<String> {
    let whole = |line: &&String| serde_json::from_str::<Value>(line).is_ok();
    project.lines().iter().filter(whole).map(|line| id_of(line)).collect()
}

/// A project that passed once, and has been edited since.
fn edited_after_a_pass(rules: &str) -> Project {
    let project = Project::new(rules);
    project.check(&[]).ok();
    project.write("src/a.txt", "two\n");
    project
}

#[test]
fn a_write_torn_at_any_point_proves_nothing_and_harms_nothing() {
    let project = edited_after_a_pass(PASSING);
    let before = fs::read(project.bundle()).unwrap().len();
    project.check(&[]).ok();
    let whole = fs::read(project.bundle()).unwrap();
    let seal = before + project.lines()[2].len() + 1;
    let edges = [before + 1, seal - 2, seal - 1, seal, seal + 1, whole.len() - 2];
    for cut in (before..whole.len() - 1).step_by(1499).chain(edges) {
        fs::write(project.bundle(), &whole[..cut]).unwrap();
        assert_ne!(project.verify(&[]).json["verdict"], "verified", "cut at {cut}");
        project.check(&[]).ok();
        project.verify(&[]).verified();
        assert!(fs::read(project.bundle()).unwrap().starts_with(&whole[..cut]));
    }
}

#[test]
fn a_first_line_that_is_torn_or_left_as_zeros_by_a_crash_harms_nothing() {
    for remains in [&b"{"[..], br#"{"payload":"eyJf"#, &[0; 4096]] {
        let project = Project::new(PASSING);
        project.write(".attestry/main.intoto.jsonl", remains);
        project.check(&[]).ok();
        project.verify(&[]).verified();
    }
}

#[test]
fn sigkill_at_any_moment_loses_no_acknowledged_record_and_hides_no_failure() {
    const MOMENTS: u32 = 12;
    for (command, passes) in [("true", true), ("false", false)] {
        let project = Project::new(&format!("[checks.test]\ncommand = ['{command}']"));
        let began = Instant::now();
        let mut said = project.check(&[]).exits(i32::from(!passes)).stderr.clone();
        let duration = began.elapsed();
        for moment in 0..MOMENTS {
            let mut check = project.command(ATTESTRY);
            check.arg("check").stdout(Stdio::null()).stderr(Stdio::piped());
            let mut child = check.spawn().unwrap();
            std::thread::sleep(duration * moment / (MOMENTS - 2));
            child.kill().unwrap();
            said += &String::from_utf8_lossy(&child.wait_with_output().unwrap().stderr);
            assert!(passes || project.verify(&[]).json["verdict"] == "rejected");
        }
        let stored = stored(&project);
        assert!(acknowledged(&said).count() >= 2, "{said}");
        assert!(acknowledged(&said).all(|id| stored.contains(id)), "{said}");
        project.check(&[]).exits(i32::from(!passes));
        // A run that was killed midway is a concern.
        let verdict = project.verify(&[]);
        assert_eq!(matches!(verdict.codes("problems")[..], [] | ["needs-review"]), passes);
    }
}

/// Runs attestry with room for a little more in the bundle, but not for a line.
fn cramped(project: &Project, arguments: &str) -> Ran {
    let mut bundle = fs::read(project.bundle()).unwrap();
    let room = bundle.len().next_multiple_of(1024) + 1024;
    bundle.resize(room - 100, b'\n');
    fs::write(project.bundle(), bundle).unwrap();
    project.bash(&format!("ulimit -c 0 -f {}; attestry {arguments}", room / 1024))
}

#[test]
fn a_run_that_does_not_fit_is_an_error_and_is_kept_for_signing_later() {
    let project = edited_after_a_pass(&format!("{PASSING}allow = ['imported']"));
    let before = stored(&project);
    let ran = cramped(&project, "run --name test -- true");
    ran.exits(125).says("attestry wrap");
    assert_eq!(stored(&project), before);
    assert!(fs::read(project.bundle()).unwrap().ends_with(b"\n"));
    project.verify(&[]).refused(&["subject-mismatch"]);

    project.bash("attestry wrap .attestry/*.raw.json").ok();
    project.seal();
    project.verify(&[]).verified();
}

#[test]
fn a_seal_that_does_not_fit_is_not_acknowledged_and_can_be_made_again() {
    let project = edited_after_a_pass(PASSING);
    project.check(&["--no-seal"]).ok();
    let ran = cramped(&project, "seal");
    assert!(ran.status != 0 && ran.stdout.is_empty(), "{ran:?}");
    project.verify(&[]).refused(&["subject-mismatch", "unsealed-record"]);
    project.seal();
    project.verify(&[]).verified();
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_is_an_error_that_leaves_the_bundle_as_it_was() {
    let project = edited_after_a_pass("[checks.test]\nshell = 'printf %020000d 0'");
    project.write(
        "../full",
        "mkdir ../disk; mount -t tmpfs -o size=256k none ../disk || exit
         export ATTESTRY_BUNDLE=../disk/bundle; cp .attestry/main.intoto.jsonl $ATTESTRY_BUNDLE
         cat /dev/zero > ../disk/filler; truncate -s -4096 ../disk/filler
         attestry check > /dev/null; echo $?
         cmp .attestry/main.intoto.jsonl $ATTESTRY_BUNDLE
         verify-bundle --policy attestry.toml > /dev/null; echo $?
         rm ../disk/filler
         attestry check > /dev/null && verify-bundle --policy attestry.toml > /dev/null; echo $?",
    );
    let ran = project.bash("unshare --user --map-root-user --mount bash ../full");
    assert_eq!(ran.says("free some disk space").stdout, "2\n1\n0\n");
}

#[test]
fn output_that_cannot_be_kept_for_judging_never_passes() {
    let project = Project::new(
        "[checks.test]\nshell = 'echo ok; printf %0200000d 0'\nexpect = ['stdout contains ok']",
    );
    project.bash("ulimit -f 150; attestry check").exits(2).says("cannot record the command");
    assert!(stored(&project).is_empty());
    project.check(&[]).ok();
}

#[test]
fn a_read_only_folder_is_refused_before_the_command_runs() {
    let project = Project::new(PASSING);
    let run = "attestry run --name x --bundle ../shelf/bundle -- touch ../ran";
    let ran = project.bash_unprivileged(&format!("mkdir -m 555 ../shelf; {run}"));
    ran.exits(125).says("shelf/bundle").says("permissions");
    assert!(!project.home.join("ran").exists());
    project.bash_unprivileged(&format!("chmod u+w ../shelf; {run}")).ok();
    assert!(project.home.join("ran").exists());
}

#[test]
fn sixty_four_parallel_writers_and_sealers_lose_nothing_and_make_one_chain() {
    let project = Project::new(PASSING);
    let work = |n: usize| match n % 2 {
        0 => project.check(&[]),
        _ => run(project.command(ATTESTRY).args(["run", "--name", "test", "--", "true"])),
    };
    let all: Vec<Ran> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..64).map(|n| scope.spawn(move || work(n))).collect();
        workers.into_iter().map(|worker| worker.join().unwrap()).collect()
    });
    let stored = stored(&project);
    for ran in &all {
        assert_ne!(acknowledged(&ran.ok().stderr).count(), 0, "{ran:?}");
        assert!(acknowledged(&ran.stderr).all(|id| stored.contains(id)), "{ran:?}");
    }
    let is_run = |line: &&String| statement(line)["predicateType"] == "urn:attestry:check:v1";
    assert_eq!(project.lines().iter().filter(is_run).count(), 64);
    project.check(&[]).ok();
    let verdict = project.verify(&[]);
    assert_eq!(verdict.verified().json["attempt"], project.lines().len() - 65);
}

#[test]
fn a_bundle_that_loses_lines_during_a_run_is_an_error() {
    let bundle = ".attestry/main.intoto.jsonl";
    for (script, status) in [
        (format!(": > {bundle}"), 125),
        (format!("rm {bundle}"), 125),
        ("rm -r .attestry".into(), 125),
        (format!("sed 1d {bundle} > ../cut; cat ../cut ../cut ../cut > {bundle}"), 125),
        ("attestry run --key ../ci.key --name inner -- true".into(), 0),
    ] {
        let project = Project::new(PASSING);
        project.check(&[]).ok();
        let ran = project.run_script(&["--no-sandbox"], &script);
        assert_eq!(ran.exits(status).stderr.contains("lost or changed lines"), status != 0);
    }
}

#[test]
fn a_check_that_erases_an_earlier_failure_is_not_sealed() {
    let project = Project::new(
        "sandbox = false\n[checks.test]\nshell = 'test -e ../second; : > .attestry/*.jsonl'",
    );
    project.check(&[]).exits(1);
    project.write("../second", "");
    project.check(&[]).exits(2).says("lost or changed lines");
    assert_ne!(project.verify(&[]).json["verdict"], "verified");
}
