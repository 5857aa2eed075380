//! What a long history, or a large policy, may cost. Bytes are counted, and nothing is timed.

use serde_json::{Value, json};

use crate::support::*;

const INDEX: &str = ".attestry/.main.intoto.jsonl.index";

#[test]
fn a_bundle_stays_readable_after_many_torn_lines_in_a_row() {
    let project = Project::new(PASSING);
    project.check(&[]).ok();
    let mut lines = project.lines();
    lines.extend((0..130).map(|cut| lines[0][..20 + cut].to_owned()).collect::<Vec<_>>());
    project.set_lines(&lines);
    project.verify(&[]).verified().says("skipped line 3");
    project.write("src/a.txt", "two\n");
    project.verify(&[]).refused(&["subject-mismatch"]);
    project.check(&[]).ok();
    project.verify(&[]).verified();
}

#[test]
fn one_of_many_p256_signers_is_found_whatever_the_key_id() {
    let project = Project::empty();
    let signers = ["a", "b", "c", "d", "e", "f", "g"].map(|name| {
        project.attestry(&["keygen", "--algorithm", "p256", "--out", &format!("../{name}")]).ok();
        project.signer(name, "'run', 'seal'")
    });
    project.policy(&format!("{PASSING}{}", signers[..6].concat()));
    for (key, problems) in [("../g.key", &["no-attempt", "missing-check"][..]), ("../f.key", &[])] {
        project.sh("rm -rf .attestry").ok();
        project.forget_refs();
        let _ = project.check(&["--key", key]);
        let unlabelled = project.lines().into_iter().map(|line| {
            let mut envelope: Value = serde_json::from_str(&line).unwrap();
            envelope["signatures"][0]["keyid"] = json!("");
            envelope.to_string()
        });
        project.set_lines(&unlabelled.collect::<Vec<_>>());
        let mut problems = problems.to_vec();
        problems.sort_unstable();
        assert_eq!(project.verify(&[]).codes("problems"), problems);
    }
}

/// A project whose bundle starts with a failure, and is past the length that gets an index.
fn long_history() -> Project {
    let project = Project::new("[checks.test]\nshell = 'test -e ../green'");
    project.check(&[]).exits(1);
    project.write("../green", "");
    let padding = vec![" ".repeat(1 << 20); 5];
    project.set_lines(&[project.lines(), padding].concat());
    project.write("src/a.txt", "two\n");
    project.check(&[]).ok();
    project
}

/// How many bytes a command and its children read.
#[cfg(target_os = "linux")]
fn bytes_read(project: &Project, command: &str) -> u64 {
    let ran = project.sh(&format!("{command} >/dev/null; grep rchar /proc/$$/io; :"));
    ran.ok().stdout.split_whitespace().last().unwrap().parse().unwrap()
}

#[test]
#[cfg(target_os = "linux")]
fn a_new_attempt_does_not_read_a_long_history_again_unless_its_index_does_not_fit() {
    let project = long_history();
    let length = project.bundle().metadata().unwrap().len();
    let rereads = |options| bytes_read(&project, &format!("attestry check {options}")) > length;
    assert!(!rereads(""));
    project.write(INDEX, project.read(INDEX).replace(r#""code":1"#, r#""code":0"#));
    assert!(rereads("") && !rereads(""));
    project.policy("[checks.test]\nshell = 'test -e ../green'\n# another policy");
    assert!(rereads(""));
    project.verify(&[]).verified();
}

#[test]
fn an_index_forgets_no_failure_and_hides_no_deleted_line() {
    let project = long_history();
    assert!(project.root.join(INDEX).exists());
    project.write("src/a.txt", "one\n");
    project.check(&[]).exits(1).says("flaky-check");
    project.set_lines(&project.lines()[1..]);
    project.check(&[]).exits(2).says("sealed records were deleted");
}

/// A project of `count` contracts, each with `checks` checks after `setup`.
fn contracts(count: usize, checks: usize, setup: &str) -> Project {
    let project = Project::new("contracts = '../contracts'");
    let checks: String =
        (0..checks).map(|n| format!("### c{n}\nAction:\n\n    true\n\n")).collect();
    for number in 0..count {
        let body = format!("## Setup\n\n    {setup}\n\n## Checks\n{checks}");
        project.write(
            format!("../contracts/{number}.md"),
            format!("---\ntype: attestry contract\n---\n{body}"),
        );
    }
    project.check(&[]).ok();
    project.verify(&[]).verified();
    project
}

#[test]
fn four_times_the_contracts_store_four_times_the_bytes() {
    let [few, many] = [4, 16].map(|count| contracts(count, 1, "true").lines().concat().len());
    assert!(many <= 4 * few, "{few} and {many}");
}

#[test]
fn a_noisy_setup_is_stored_with_a_contracts_first_check_and_only_its_end_with_the_others() {
    let project = contracts(1, 6, "printf 'é%.0s' {1..50000}; echo done; seq 9000 >&2");
    let statements = project.statements();
    let step = |run: usize| &statements[run]["predicate"]["steps"][0];
    let kept = |stream: &Value| ["head", "tail"].map(|end| stream[end].as_str().unwrap().len());
    for (name, end) in [("stdout", "édone\n"), ("stderr", "\n9000\n")] {
        let first = &step(0)[name];
        assert!(kept(first)[0] > 32_000);
        for other in (1..6).map(|run| &step(run)[name]) {
            let [head, tail] = kept(other);
            assert!(head == 0 && tail <= 1024 && other["tail"].as_str().unwrap().ends_with(end));
            assert_eq!(other["omitted"].as_u64().unwrap() + tail as u64, first["length"]);
            assert_eq!(other["digest"], first["digest"]);
        }
    }
}

/// A change of 500 files, under a check with so many cells. Returns its base.
fn wide_change(project: &Project, cells: usize) -> String {
    let cells: Vec<_> = (0..cells).map(|cell| cell.to_string()).collect();
    project.policy(&format!("{PASSING}matrix.cell = {cells:?}\n"));
    let base = project.commit();
    (0..500).for_each(|file| project.write(format!("vendor/{file}.txt"), file.to_string()));
    project.commit();
    base
}

#[test]
fn a_long_list_of_changes_is_stored_with_one_run_and_not_with_each() {
    let [few, many] = [2, 12].map(|cells| {
        let project = Project::new(PASSING);
        let base = wide_change(&project, cells);
        project.check(&["--base", &base]).ok();
        project.verify(&["--base", &base]).verified();
        project.lines().concat().len()
    });
    assert!(many < 2 * few, "{few} bytes, then {many}");
}

#[test]
fn a_sealer_without_a_checkout_takes_the_changes_from_the_run_that_lists_them() {
    let project = Project::new(PASSING);
    let base = wide_change(&project, 3);
    project.check(&["--base", &base, "--no-seal", "--bundle", "../job.jsonl"]).ok();
    project
        .sh("mkdir ../gate; cp ../job.jsonl ../gate; sed 1d ../job.jsonl > ../gate/cut.jsonl")
        .ok();
    for policy in [String::new(), format!("--policy {}/attestry.toml", project.root.display())] {
        let seal = format!(
            "cd ../gate; rm -f out.jsonl; attestry seal {policy} --key ../ci.key --base {base} --bundle out.jsonl"
        );
        project.sh(&format!("{seal} cut.jsonl")).exits(2).says("cannot be listed");
        project.sh(&format!("{seal} job.jsonl")).ok();
        let seal = statement(project.read("../gate/out.jsonl").lines().last().unwrap());
        assert_eq!(seal["predicate"]["base"]["changes"]["items"].as_array().unwrap().len(), 500);
    }
}

#[test]
fn a_pull_fetches_only_what_is_new() {
    let project = Project::new(PASSING);
    project
        .sh("git init -q --bare -b main ../hub.git; git push -q ../hub.git main
            git remote add origin file://$HOME/hub.git; git clone -q file://$HOME/hub.git ../reader
            git -C ../reader config fetch.unpackLimit 1
            for i in $(seq 10); do
                attestry run --name noise --remote origin -- sh -c 'head -c 24000 /dev/urandom | base64' >/dev/null
                (cd ../reader; attestry pull --bundle ../read.jsonl)
            done")
        .ok();
    let bytes = |folder: &str| -> u64 {
        let count = format!("find {folder} -type f -exec cat {{}} + | wc -c");
        project.sh(&count).ok().stdout.trim().parse().unwrap()
    };
    assert!(bytes("../reader/.git/objects") < 2 * bytes("../hub.git/objects"));
}

#[test]
fn a_long_wait_for_the_bundles_lock_is_named() {
    let project = Project::new(PASSING);
    assert!(!project.check(&[]).ok().stderr.contains("waiting"));
    let held = std::fs::File::open(project.bundle()).unwrap();
    held.lock().unwrap();
    std::thread::scope(|scope| {
        let check = scope.spawn(|| project.sh("attestry check 2> ../said"));
        let _ = project.sh(
            "timeout 60 sh -c 'until grep -qs \"holds the lock on\" ../said; do sleep 0.1; done'",
        );
        drop(held);
        check.join().unwrap().ok();
    });
    assert!(project.read("../said").contains("holds the lock on"));
}
