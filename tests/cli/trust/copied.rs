//! A key signs no commit, base or task that only an untrusted line states.

use super::*;

const POLICY: &str = "--policy ../repo/attestry.toml";

/// One job's unsealed run on a commit; that commit, and a later one that was never checked.
fn job() -> (Project, String, String) {
    let project = Project::new(PASSING);
    project.keygen("sealer");
    project.policy(&format!("{PASSING}{}", project.signer("sealer", "'seal'")));
    let checked = project.commit_edit("good");
    project.check(&["--no-seal"]).ok();
    let other = project.commit_edit("bad");
    (project, checked, other)
}

/// Seals the bundle in a new folder, with no checkout and another key than the runs'.
fn seal_apart(project: &Project, name: &str, options: &str) -> Ran {
    let seal = format!("attestry seal --key ../sealer.key --bundle all.jsonl {options}");
    project.elsewhere(name, &format!("{seal} ../repo/{BUNDLE}"))
}

fn release(project: &Project, name: &str, commit: &str) -> Verdict {
    let verify = format!("verify-bundle all.jsonl {POLICY} --commit {commit} --format json");
    Verdict::of(project.elsewhere(name, &verify))
}

#[test]
fn a_sealer_without_a_checkout_takes_no_commit_from_an_unsigned_seal() {
    for options in ["", POLICY] {
        let (project, checked, other) = job();
        project.add_lines(&[naming_commit(&forged_seal(&project.lines()), &other)]);
        seal_apart(&project, "sealing", options).ok();
        release(&project, "sealing", &other).refused(&["subject-mismatch"]);
        release(&project, "sealing", &checked).verified();
    }
}

#[test]
fn a_sealer_without_keys_names_a_commit_only_if_every_run_does() {
    let (project, checked, other) = job();
    seal_apart(&project, "honest", "").ok();
    release(&project, "honest", &checked).verified();

    project.add_lines(&[naming_commit(&project.lines()[0], &other)]);
    seal_apart(&project, "keyless", "").ok();
    for commit in [&checked, &other] {
        release(&project, "keyless", commit).refused(&["subject-mismatch"]);
    }
    seal_apart(&project, "with-keys", POLICY).ok();
    release(&project, "with-keys", &checked).verified();
}

#[test]
fn a_run_on_the_base_has_a_say_in_the_commit_of_its_tree() {
    let (project, checked, other) = job();
    project.remove(BUNDLE);
    project.check(&["--no-seal", "--base", &checked, "--baseline"]).ok();
    let mut lines = project.lines();
    lines.retain(|line| statement(line)["predicate"]["baseline"] == true);
    lines.push(altered(&naming_commit(&lines[0], &other), |run| {
        run["predicate"]["baseline"] = false.into();
        run["predicate"].as_object_mut().unwrap().remove("base");
    }));
    project.set_lines(&lines);
    seal_apart(&project, "sealing", "").ok();
    release(&project, "sealing", &other).refused(&["subject-mismatch"]);
}

#[test]
fn a_second_signer_without_a_policy_signs_only_what_the_runs_say() {
    let (project, checked, other) = job();
    let sign = format!("attestry sign --key ../sealer.key --bundle ../repo/{BUNDLE}");
    let run = project.lines();
    project.add_lines(&[naming_commit(&forged_seal(&run), &other)]);
    project.elsewhere("signing", &sign).exits(1).says("that its runs do not");

    project.set_lines(&run);
    project.git(&["reset", "-q", "--hard", &checked]);
    let seal = project.seal();
    assert_eq!(project.elsewhere("signing", &sign).id(), seal);
}

#[test]
fn a_task_is_adopted_only_from_records_that_are_believed() {
    let (project, ..) = job();
    seal_apart(&project, "honest", POLICY).ok();
    let rename = |run: &mut Value| run["predicate"]["meta"]["task"] = "release".into();
    project.set_lines(&[altered(&project.lines()[0], rename)]);
    seal_apart(&project, "forged", POLICY).exits(2).says("the task is `release`");
    project.attestry(&["seal", "--bundle", BUNDLE]).exits(2).says("the task is `release`");
}

#[test]
fn an_unsigned_seal_does_not_make_the_next_seal_forget_its_base() {
    for (after, is_whole) in [("a", false), ("a b c", true)] {
        let project = Project::new(TESTS);
        let base = project.commit_tests("a b");
        project.commit_tests(after);
        project.check(&["--base", &base, "--baseline"]).ok();
        project.add_lines(&[forged_seal(&project.lines())]);
        assert_eq!(project.check(&[]).ok().stdout.contains("test-removed"), !is_whole);
        assert_eq!(project.last("seal")["base"]["commit"], base);
        assert_eq!(project.verify(&[]).json["verdict"] == "verified", is_whole);
    }
}

#[test]
fn a_file_that_is_named_for_merging_is_not_written() {
    let project = Project::new(PASSING);
    project.check(&[]).ok();
    let before = project.lines();
    project.git(&["checkout", "-q", "-b", "b"]);
    project.commit_edit("b");
    project.attestry(&["seal", BUNDLE]).exits(2).says("is for the task `main`");
    assert_eq!(project.lines(), before);
    project.git(&["checkout", "-q", "main"]);
    project.attestry(&["seal", BUNDLE]).ok();
    project.verify(&[]).verified();
}

#[test]
fn a_summary_names_the_verified_commit_and_says_that_a_run_was_excused() {
    let project = Project::new("[checks.test]\nshell = 'test -e ../works'\n");
    let summary = || {
        let arguments = ["--commit", "HEAD", "--summary", "../s.json", "--key", "../ci.key"];
        project.verify(&arguments).verified();
        statement(&project.read("../s.json"))
    };
    let says_excused = || {
        let properties = summary()["predicate"]["properties"].take();
        properties.as_array().unwrap().contains(&"ATTESTRY_EXCUSED:check:test".into())
    };
    project.check(&[]).exits(1);
    project.settle(&id_of(&project.lines()[0]), "excused");
    project.write("../works", "");
    project.check(&[]).ok();
    assert!(says_excused());

    let checked = project.commit_edit("two");
    project.check(&[]).ok();
    assert!(!says_excused());
    project.git(&["commit", "-q", "--amend", "-m", "squashed"]);
    assert_ne!(project.head(), checked);
    assert_eq!(summary()["subject"][0]["digest"]["gitCommit"], project.head());
}

#[test]
fn a_second_signer_without_a_policy_takes_no_inputs_and_no_unsealed_vote() {
    let project = Project::new(&format!("{PASSING}inputs = ['src/**']"));
    project.keygen("sealer");
    let sign = format!("attestry sign --key ../sealer.key --bundle ../repo/{BUNDLE}");
    project.check(&[]).ok();
    let (first, inputs) = (project.lines(), project.last("seal")["inputs"].take());
    project.elsewhere("signing", &sign).ok();

    let borrowing = altered(&forged_seal(&first), |seal| {
        seal["subject"][0]["digest"] = json!({ "sha256": "e".repeat(64) });
        seal["predicate"]["inputs"] = inputs;
    });
    project.set_lines(&[&first[..], &[borrowing]].concat());
    project.elsewhere("signing", &sign).exits(1).says("the same `inputs`");

    project.set_lines(&[&first[..], &[altered(&first[0], |_| {})]].concat());
    project.elsewhere("signing", &sign).exits(1).says("leaves out a run");

    project.set_lines(&first);
    project.write("README", "");
    project.check(&["--missing"]).ok();
    project.elsewhere("signing", &format!("{sign} {POLICY}")).ok();
}

#[test]
fn a_sealer_without_a_checkout_never_seals_the_folder_that_it_is_in() {
    let (project, checked, _) = job();
    seal_apart(&project, "honest", POLICY).ok();
    let note = json!({
        "_type": "https://in-toto.io/Statement/v1", "predicateType": "urn:example:note",
        "subject": [{ "digest": { "gitCommit": checked } }], "predicate": {},
    });
    project.set_lines(&[unsigned(note.to_string().as_bytes())]);
    seal_apart(&project, "honest", POLICY).ok();
    release(&project, "honest", &checked).verified();
    seal_apart(&project, "note-alone", POLICY).exits(2).says("which tree to seal");

    project.check(&["--no-seal", "--base", &checked, "--baseline"]).ok();
    project.unsign(&project.id_where("/baseline", false));
    seal_apart(&project, "unsigned", POLICY).exits(2).says("which tree to seal");
}
