//! `verify-bundle --summary`.

use serde_json::{Value, json};

use super::*;

fn summarise(project: &Project, options: &str) -> Ran {
    call(
        project,
        &format!("verify-bundle --policy attestry.toml --summary ../summary.json {options}"),
    )
}

fn summary(project: &Project) -> Value {
    statement(&project.read("../summary.json"))
}

fn has_summary(project: &Project) -> bool {
    project.home.join("summary.json").exists()
}

#[test]
fn a_summary_names_the_tree_the_verified_artifacts_and_only_what_decided() {
    let project = built("[checks.advice]\ncommand = [\"true\"]\nauthoritative = false\n");
    project.check(&["advice"]).ok();
    let head = project.seal();
    let options = format!("--artifact out/app --head {head} --key ../lead.key --format json");
    let verdict = Verdict::of(summarise(&project, &options)).json;
    let summary = summary(&project);
    assert_eq!(summary["predicateType"], "https://in-toto.io/attestation/svr/v0.2");
    assert_eq!(summary["subject"], verdict["subject"]);
    assert_eq!(summary["subject"][1]["digest"]["sha256"], digest("app\n")[7..]);
    let predicate = &summary["predicate"];
    assert_eq!(predicate["timeCreated"], verdict["now"]);
    assert_eq!(predicate["verifier"]["policies"][0]["digest"], verdict["policy"]);
    let head = format!("ATTESTRY_HEAD:{head}");
    assert_eq!(
        predicate["properties"],
        json!(["ATTESTRY_VERIFIED", head, "ATTESTRY_PINNED:head", "ATTESTRY_PASSED:check:build"])
    );
    let unnamed = "--artifact out/app --signer ../lead.pub --repository https://example.org/app";
    call(&project, &format!("attestry verify-attestation ../summary.json {unnamed}"))
        .exits(1)
        .says("names no repository");
    call(&project, "attestry show ../summary.json --key ../lead.pub").ok();
    call(&project, "attestry show ../summary.json --key ../ci.pub").exits(1);
}

#[test]
fn a_vsa_claims_no_slsa_level_and_no_product_that_was_not_named() {
    let project = built("");
    summarise(&project, "--summary-type vsa").ok();
    let vsa = summary(&project);
    assert_eq!(vsa["predicateType"], "https://slsa.dev/verification_summary/v1");
    assert_eq!(vsa["subject"].as_array().unwrap().len(), 1);
    let tree = call(&project, "attestry tree").id();
    assert_eq!(vsa["predicate"]["resourceUri"], format!("urn:attestry:tree:{tree}"));
    assert_eq!(vsa["predicate"]["verificationResult"], "PASSED");
    let levels = vsa["predicate"]["verifiedLevels"].as_array().unwrap();
    let slsa: Vec<_> = levels.iter().filter(|l| l.as_str().unwrap().starts_with("SLSA")).collect();
    assert_eq!(slsa, ["SLSA_BUILD_LEVEL_UNEVALUATED"]);

    summarise(&project, "--summary-type vsa --resource-uri pkg:cargo/app@1.0.0").ok();
    assert_eq!(summary(&project)["predicate"]["resourceUri"], "pkg:cargo/app@1.0.0");
}

/// Checks the summary as its consumer does.
fn demand(project: &Project, options: &str) -> Ran {
    call(
        project,
        &format!("attestry verify-attestation ../summary.json --signer ../ci.pub {options}"),
    )
}

#[test]
fn a_summary_claims_a_scan_or_a_test_only_for_the_files_that_had_it() {
    let project = built(&format!(
        "[checks.docs]\nshell = 'mkdir -p out; echo docs >out/docs'\nproducts = ['out/docs']\n\
         [checks.installed]\nneeds = ['build']\ncommand = ['true']\n\
         [attestations.sbom]\ntype = {SPDX:?}\n"
    ));
    attest(&project, "lead", "out/app").ok();
    let says = |text: &str| summary(&project).to_string().contains(text);
    let both = ["ATTESTRY_PASSED:attestation:sbom", "ATTESTRY_PASSED:check:installed"];

    summarise(&project, "--artifact out/app --summary-type vsa").ok();
    assert!(both.iter().all(|property| says(property)));
    assert_eq!(summary(&project)["predicate"]["resourceUri"], "pkg:generic/app");
    // The tree has no such attestation, so it is no subject of a summary that claims one.
    let tree = call(&project, "attestry tree").id();
    let of_tree = |property| demand(&project, &format!("--require {property} --artifact {tree}"));
    assert!(says(&format!("ATTESTRY_TREE:{tree}")));
    of_tree(both[0]).exits(1).says("does not name");
    summarise(&project, "--artifacts out").ok();
    of_tree(both[0]).exits(1).says("lacks");
    of_tree(both[1]).ok();
    for property in both {
        assert!(!says(property) && says("ATTESTRY_PASSED:check:docs"));
        demand(&project, &format!("--require {property} --artifact out/app")).ok();
        for files in ["--artifact out/docs", "--artifact out/docs --artifact out/app"] {
            demand(&project, &format!("--require {property} {files}")).exits(1).says("lacks");
        }
    }
    summarise(&project, "").ok();
    assert!(!says(both[0]) && says(both[1]));
}

#[test]
fn a_summary_gives_its_repository_base_and_waivers_and_a_consumer_can_demand_them() {
    let project = Project::new(&format!(
        "repository = 'git@example.org:team/app.git'\n{BUILD}[checks.test]\nshell = 'test -e ~/fixed'\n"
    ));
    let base = project.head();
    project.write("src/a.txt", "two\n");
    project.check(&["--base", &base]).exits(1);
    let failed = last_run(&project);
    project.write("../fixed", "");
    call(
        &project,
        &format!("attestry resolve {failed} --as excused --note outage --key ../lead.key"),
    )
    .ok();
    project.check(&[]).ok();
    let verdict = project.verify(&[]).json;
    let waived =
        json!([{ "name": "check:test", "as": "excused", "reason": "outage", "by": ["lead"] }]);
    assert_eq!(verdict["waivers"], waived);

    let (app, policy) = (digest("app\n"), verdict["policy"]["sha256"].as_str().unwrap());
    for kind in ["svr", "vsa"] {
        summarise(&project, &format!("--artifact out/app --base {base} --summary-type {kind}"))
            .ok();
        let all = format!(
            "--artifact app@{app} --require ATTESTRY_BASE:{base} --require ATTESTRY_WAIVED:check:test \
             --policy-digest {policy} --max-age 1h --repository https://example.org/team/app"
        );
        demand(&project, &all).ok();
        for (from, to, cause) in [
            ("app@", "other@", "does not name other@"),
            ("WAIVED:check:test", "WAIVED:check", "lacks ATTESTRY_WAIVED:check"),
            (policy, &app[..], "does not name the policy"),
            ("1h", "1ms", "that --max-age allows"),
            ("team/app", "fork/app", "is for the repository"),
        ] {
            demand(&project, &all.replace(from, to)).exits(1).says(cause);
        }
    }
    assert_eq!(summary(&project)["predicate"]["resourceUri"], "git+https://example.org/team/app");
}

#[test]
fn a_flaky_check_that_the_policy_allows_is_not_called_passed() {
    let project =
        Project::new("[checks.test]\nshell = \"test -e ../fixed\"\nallow = [\"flaky\"]\n");
    project.check(&[]).exits(1);
    project.write("../fixed", "");
    project.check(&[]).ok();
    summarise(&project, "").ok();
    let properties = summary(&project)["predicate"]["properties"].to_string();
    assert!(properties.contains("ATTESTRY_ALLOWED:flaky:check:test"), "{properties}");
    assert!(!properties.contains("PASSED"), "{properties}");
}

#[test]
fn an_earlier_summary_does_not_outlive_a_refusal_or_an_error() {
    let project = built("");
    for (options, status, cause) in [
        ("--artifact src/a.txt", 1, "subject-mismatch"),
        ("--bundle ../nothing.jsonl", 2, "nothing.jsonl"),
        ("--key ../nothing.key --bundle ../nothing.jsonl", 2, "nothing.key"),
        ("--now 2020-01-01", 2, "never signed with --now"),
        ("--resource-uri pkg:cargo/app", 2, "only a VSA"),
        ("--output ../repo/../summary.json", 2, "the same file"),
    ] {
        summarise(&project, "").ok();
        assert!(has_summary(&project));
        summarise(&project, options).exits(status).says(cause);
        assert!(!has_summary(&project), "{options}");
    }

    std::os::unix::fs::symlink("linked.json", project.home.join("summary.json")).unwrap();
    summarise(&project, "").ok();
    assert_ne!(project.read("../linked.json"), "");
    summarise(&project, "--artifact src/a.txt").exits(1);
    assert_eq!(project.read("../linked.json"), "");
}

#[test]
fn no_earlier_result_outlives_a_usage_error_and_no_input_is_taken_for_one() {
    let project = built("");
    let exists = |name: &str| project.home.join(name).exists();
    let files = "--policy attestry.toml --summary=../summary.json --output ../verdict.txt";
    for line in [
        format!("verify-bundle --bogus {files}"),
        format!("verify-bundle {files} --base"),
        format!("verify-bundle --head nonsense {files}"),
        format!("attestry verify {files} --summary ../other.json"),
    ] {
        call(&project, &format!("verify-bundle {files}")).ok();
        call(&project, &format!("verify-bundle {files} --help")).ok();
        assert!(exists("summary.json") && exists("verdict.txt"));
        call(&project, &line).exits(2);
        assert!(!exists("summary.json") && !exists("verdict.txt"), "{line}");
    }
    for input in ["../ci.key", "attestry.toml", ".attestry/main.intoto.jsonl"] {
        let before = project.read(input);
        let line =
            format!("verify-bundle --polcy attestry.toml --summary {input} --output {input}");
        call(&project, &line).exits(2).says("--polcy");
        assert_eq!(project.read(input), before);
    }

    for options in ["--bogus", "--policy ../nothing.toml"] {
        call(&project, "attestry run --name a --raw ../raw.json -- true").ok();
        assert!(exists("raw.json"));
        for file in ["../raw.json", "src/a.txt"] {
            call(&project, &format!("attestry run --name a {options} --raw {file} -- true"))
                .exits(125);
        }
        assert!(!exists("raw.json") && exists("repo/src/a.txt"), "{options}");
    }
}

#[test]
fn signing_options_without_a_summary_are_refused() {
    let project = built("");
    project.verify(&[]).verified();
    for option in ["--key ../ci.pub", "--summary-type vsa", "--cert ../ci.pub"] {
        call(&project, &format!("verify-bundle --policy attestry.toml {option}"))
            .exits(2)
            .says("add --summary FILE");
    }
}

#[test]
fn a_summary_never_replaces_an_input() {
    let project = built("");
    for input in ["../ci.key", "attestry.toml", "out/app", ".attestry/main.intoto.jsonl"] {
        let before = project.read(input);
        let line =
            format!("verify-bundle --policy attestry.toml --artifact out/app --summary {input}");
        call(&project, &line).exits(2).says("is an input");
        assert_eq!(project.read(input), before);
    }
}

#[test]
fn only_an_example_key_vouches_for_a_policy_that_trusts_one() {
    let project = Project::empty();
    for file in ["ci.key", "ci.pub"] {
        project
            .write(format!("../{file}"), std::fs::read(source("keys-example").join(file)).unwrap());
    }
    project.policy(PASSING);
    let policy = project.read("attestry.toml");
    project.write("attestry.toml", policy.replace("[signers.ci]", "[signers.ci]\nexample = true"));
    project.check(&[]).ok();
    let refused = summarise(&project, "--key ../lead.key");
    refused.exits(2).says("trusts an example key");
    assert!(!has_summary(&project) && refused.stdout.is_empty());
    summarise(&project, "--key ../ci.key").ok();
    assert!(has_summary(&project));
}
