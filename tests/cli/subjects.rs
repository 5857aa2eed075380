//! What a verdict is about, and what the caller can pin.

use crate::support::*;

const BUILD: &str = r#"
    [checks.build]
    shell = 'mkdir -p out; cat src/a.txt > out/app; test ! -e src/broken'
    products = ["out/app"]
"#;

fn verify_raw(project: &Project, arguments: &[&str]) -> Ran {
    run(project.command(VERIFY_BUNDLE).args(arguments))
}

#[test]
fn every_form_of_subject_must_be_the_sealed_tree() {
    let project = Project::new(PASSING);
    let (old_commit, old_tree) = (project.head(), project.attestry(&["tree"]).id());
    project.write("src/a.txt", "two\n");
    project.check(&[]).ok();
    let tree = project.attestry(&["tree"]).id();
    project.verify(&["--subject", &tree, "--tree", "."]).verified();
    for wrong in [
        &["--staged"][..],
        &["--commit", "HEAD"],
        &["--subject", &old_tree],
        &["--subject", &tree, "--commit", "HEAD"],
    ] {
        project.verify(wrong).refused(&["subject-mismatch"]);
    }
    project.commit();
    project.verify(&["--staged", "--commit", "HEAD", "--subject", &tree, "--tree", "."]).verified();
    project.verify(&["--commit", &old_commit]).refused(&["subject-mismatch"]).says("src/a.txt");
    assert_eq!(project.attestry(&["tree", "--commit", "HEAD"]).id(), tree);
    assert_eq!(digest(project.attestry(&["tree", "--manifest"]).ok().stdout.as_bytes()), tree);
}

#[test]
fn outside_a_repository_a_commit_must_be_the_one_that_the_seal_names() {
    let project = Project::new(PASSING);
    project.check(&[]).ok();
    let outside = |commit: &str| {
        let arguments = [
            "repo/.attestry/main.intoto.jsonl",
            "--policy",
            "repo/attestry.toml",
            "--commit",
            commit,
        ];
        run(project.command(VERIFY_BUNDLE).current_dir(&project.home).args(arguments))
    };
    outside(&project.head()).ok();
    outside(&"a".repeat(40)).exits(1).says("subject-mismatch");
    outside("HEAD").exits(2).says("full id");
    project.write("src/a.txt", "uncommitted\n");
    project.check(&[]).ok();
    outside(&project.head()).exits(1).says("not committed");
}

#[test]
fn an_artifact_must_be_a_product_of_a_passing_run_on_the_candidate() {
    let project = Project::new(BUILD);
    project.check(&[]).ok();
    project.write("../first", "one\n");
    let verdict = project.verify(&["--artifact", "../first", "--artifact", &digest("one\n")]);
    assert_eq!(verdict.verified().json["subject"][1]["name"], "out/app");
    project
        .verify(&["--artifact", "../first", "--artifact", "attestry.toml"])
        .refused(&["subject-mismatch"]);

    project.write("src/a.txt", "two\n");
    project.check(&[]).ok();
    project.verify(&["--artifact", "out/app"]).verified();
    project.verify(&["--artifact", "../first"]).refused(&["subject-mismatch"]);
    project.write("src/broken", "");
    project.check(&[]).exits(1);
    project.verify(&["--artifact", "out/app"]).refused(&["check-failed", "subject-mismatch"]);
}

#[test]
fn a_product_of_a_check_that_is_not_authoritative_is_no_artifact() {
    let project = Project::new(&format!("{PASSING}{BUILD}authoritative = false"));
    project.check(&[]).ok();
    project.verify(&[]).verified();
    project.verify(&["--artifact", "out/app"]).refused(&["subject-mismatch"]);
}

#[test]
fn pins_catch_a_chain_that_was_cut_back_or_started_anew() {
    let project = Project::new(PASSING);
    project.check(&["--no-seal"]).ok();
    let first = project.seal();
    let short = project.lines();
    let second = project.seal();
    let verdict = project.verify(&["--head", &second, "--extends", &first, "--task", "main"]);
    assert_eq!(verdict.verified().json["pinned"], serde_json::json!(["head", "extends", "task"]));
    project.verify(&["--head", &first]).refused(&["head-mismatch"]);

    project.set_lines(&short);
    project.verify(&[]).verified();
    project.verify(&["--head", &second]).refused(&["head-mismatch"]);
    project.verify(&["--extends", &second]).refused(&["head-mismatch"]);
    project.verify(&[".attestry/main.intoto.jsonl", "--task", "other"]).refused(&["task-mismatch"]);
}

#[test]
fn evidence_and_policies_grow_old() {
    let project =
        Project::new(&format!("expires = 2099-01-01T00:00:00Z\nmax_age = \"7d\"\n{PASSING}"));
    project.check(&[]).ok();
    project.verify(&[]).verified();
    project
        .verify(&["--now", "2098-01-01T00:00:00Z"])
        .refused(&["stale-evidence"])
        .says("older than the 7d");
    project
        .verify(&["--now", "2001-01-01T00:00:00Z"])
        .refused(&["stale-evidence"])
        .says("in the future");
    project
        .verify(&["--now", "2099-01-01T00:00:00Z"])
        .refused(&["policy-expired", "stale-evidence"]);
}

#[test]
fn doubtful_usage_gives_no_verdict() {
    let project = Project::new(PASSING);
    project.check(&[]).ok();
    let policy = ["--policy", "attestry.toml"];
    verify_raw(&project, &policy).ok();
    verify_raw(&project, &[]).exits(2).says("no policy is named");
    for (extra, cause) in [
        (&["--policy", "attestry.toml"][..], "multiple times"),
        (&["--base", "main"], "git rev-parse main"),
        (&["--subject", "sha256:AB"], "64 lowercase hex"),
        (&["--with-statements"], "--format json"),
        (&["missing.jsonl"], "missing.jsonl"),
        (&["src"], "not a regular file"),
        (&["--artifact", "missing"], "missing"),
        (&["--output", ".attestry/main.intoto.jsonl"], "would be overwritten"),
    ] {
        let ran = verify_raw(&project, &[&policy, extra].concat());
        assert_eq!(ran.exits(2).says(cause).stdout, "");
    }
    verify_raw(&project, &policy).ok();
}

#[test]
fn a_verdict_is_not_written_over_a_file_that_the_policy_loads() {
    let project = Project::new(&format!("{PASSING}[signers.x]\nkey = '../x.pub'\nroles = ['run']"));
    project.keygen("x");
    project.check(&[]).ok();
    let to = |file| verify_raw(&project, &["--policy", "attestry.toml", "--output", file]);
    to("../x.pub").exits(2).says("would be overwritten");
    to("../x.txt").ok();
}

#[test]
fn a_verdict_file_never_outlives_a_later_error() {
    let project = Project::new(PASSING);
    project.check(&[]).ok();
    let arguments =
        ["--policy", "attestry.toml", "--format", "json", "--output", "../verdict.json"];
    assert_eq!(verify_raw(&project, &arguments).ok().stdout, "");
    assert!(project.read("../verdict.json").contains("\"verified\""));
    project.write("attestry.toml", "broken");
    verify_raw(&project, &arguments).exits(2);
    assert!(!project.home.join("verdict.json").exists());
}

#[test]
fn trusting_an_example_key_warns_loudly() {
    for name in ["ci", "reviewer"] {
        let key = format!("{}/keys-example/{name}", env!("CARGO_MANIFEST_DIR"));
        let project = Project::new(&format!(
            "{PASSING}[signers.example]\nkey = '{key}.pub'\nexample = true\nroles = ['run', 'seal']"
        ));
        project.check(&["--key", &format!("{key}.key")]).ok();
        verify_raw(&project, &["--policy", "attestry.toml"])
            .ok()
            .says("WARNING: signer `example` is an EXAMPLE KEY");
    }
    let project = Project::new(PASSING);
    project.check(&[]).ok();
    assert!(project.verify(&[]).codes("warnings").is_empty());
}

#[test]
fn the_text_verdict_fits_a_screen_however_much_is_wrong() {
    let checks: String = (0..200).map(|n| format!("[checks.c{n}]\ncommand = ['true']\n")).collect();
    let project = Project::new(&checks);
    project.check(&["c0"]).ok();
    let ran = verify_raw(&project, &["--policy", "attestry.toml"]);
    ran.exits(4).says("fix: attestry check c1").says("and 195 more");
    assert!(ran.stdout.lines().count() <= 24, "{}", ran.stdout);
}

#[test]
fn with_an_artifact_the_cause_of_a_refusal_comes_first() {
    let rules = |script| format!("[checks.build]\nshell = '{script}'\nproducts = ['out/app']");
    let build = "mkdir out; echo app > out/app";
    let project = Project::new(&format!("max_age = '1d'\n{}", rules(build)));
    project.check(&[]).ok();
    project.verify(&["--artifact", "out/app"]).verified();
    project.write("../edited.toml", project.policy_text(&rules("make")));
    let rotated = project.policy_text(&format!("{}\nsigners = ['next']", rules(build)));
    project.keygen("next");
    project.write("../rotated.toml", rotated + &project.signer("next", "'run'"));
    for (arguments, cause) in [
        (["--now", "2999-01-01"], "older than the 1d"),
        (["--policy", "../edited.toml"], "another definition"),
        (["--policy", "../rotated.toml"], "not signed by next"),
    ] {
        let verdict = project.verify(&[&arguments[..], &["--artifact", "out/app"]].concat());
        let first = verdict.json["problems"][0].to_string();
        assert!(first.contains(cause) && !first.contains("very file"), "{first}");
    }
}
