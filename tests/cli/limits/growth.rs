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
