//! Third parties' attestations.

use super::*;
use crate::format::{Manifest, Tree};

const SBOM: &str = "[attestations.sbom]\ntype = 'urn:example:sbom'\n";

fn sha256(digest: Digest) -> Value {
    json!({ "sha256": digest.hex() })
}

fn attest(story: &Story, digests: &[Value], patch: Value) -> Story {
    let subject: Value = digests.iter().map(|digest| json!({ "digest": digest })).collect();
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1", "subject": subject,
        "predicateType": "urn:example:sbom", "predicate": { "clean": true },
    });
    story.payload("scanner", patched(statement, patch).to_string().into())
}

#[test]
fn an_attestation_is_of_the_type_by_the_signer_and_about_the_candidate() {
    let story = Story::new(SBOM);
    let (tree, other) = (sha256(story.tree()), sha256(Digest::of(b"")));
    let attested = attest(&story, &[other.clone(), tree.clone()], json!({}));
    let verdict = attested.verdict();
    verdict.verified().warns(&[]).has("/requirements/0/evidence", [attested.last]);
    verdict.status("attestation:sbom", Status::Passed);
    let tree = [tree];
    for (unfit, why) in [
        (story.clone(), "none of that type"),
        (
            attest(&story, &tree, json!({ "predicateType": "urn:example:other" })),
            "none of that type",
        ),
        (attest(&story.by("ci"), &tree, json!({})), "not signed by scanner"),
        (attest(&story, &[other], json!({})), "about something else"),
        (attest(&story, &[], json!({})), "about something else"),
    ] {
        let verdict = unfit.verdict();
        verdict
            .refused(&[MissingAttestation])
            .says(why)
            .status("attestation:sbom", Status::Unverified);
    }
    attested.as_it_is().refused(&[NoAttempt, MissingAttestation]);
    attested.listed().verdict().refused(&[BrokenChain]);
}

#[test]
fn an_attestation_may_name_a_product_of_a_run_that_counts() {
    let story = Story::new(&format!("{TEST}{SBOM}"));
    let story = attest(&story, &[sha256(Digest::of(b"app"))], json!({})).making("app");
    story.pass("test").verdict().verified();
    story.by("stranger").pass("test").pass("test").verdict().refused(&[MissingAttestation]);
}

#[test]
fn an_attestation_may_name_a_commit_that_has_the_candidates_tree() {
    let story = attest(&Story::new(SBOM), &[json!({ "gitCommit": commit('c') })], json!({}));
    story.committed(&commit('c')).verdict().verified();
    story.committed(&commit('d')).verdict().refused(&[MissingAttestation]);
    let with_commit = |manifest: Manifest| {
        let tree = Tree { commit: Some(commit('c')), ..Tree::uncommitted(manifest.digest()) };
        let named = Named::Manifest { label: String::new(), manifest, commit: Some(tree) };
        story.seal().ask(|request| request.subjects = vec![named])
    };
    with_commit(story.manifest()).verified();
    with_commit(story.edit("1").manifest()).refused(&[SubjectMismatch, MissingAttestation]);
}

#[test]
fn one_attestation_that_meets_every_expectation_is_enough() {
    let story = Story::new(&format!("{SBOM}expect = ['jsonpath $.clean == true']"));
    let tree = [sha256(story.tree())];
    attest(&story, &tree, json!({})).verdict().verified().warns(&[]);
    let dirty = attest(&story, &tree, json!({ "predicate": { "clean": false } }));
    let verdict = dirty.verdict();
    verdict
        .refused(&[MissingAttestation])
        .says("does not meet")
        .status("attestation:sbom", Status::Failed);
    let both = attest(&dirty, &tree, json!({})).verdict();
    both.verified().warns(&["unmet-attestation"]).status("attestation:sbom", Status::Passed);
}

#[test]
fn each_rule_for_a_type_stands_alone() {
    let strict =
        "[attestations.strict]\ntype = 'urn:example:sbom'\nexpect = ['jsonpath $.x exists']";
    let story = Story::new(&format!("{SBOM}{strict}"));
    let verdict = attest(&story, &[sha256(story.tree())], json!({})).verdict();
    verdict.refused(&[MissingAttestation]).status("attestation:sbom", Status::Passed);
    attest(&story, &[sha256(story.tree())], json!({ "predicate": { "x": 1 } }))
        .verdict()
        .verified();
}

#[test]
fn the_older_statement_version_is_read_for_others_only() {
    let (story, old) = (Story::new(SBOM), json!({ "_type": "https://in-toto.io/Statement/v0.1" }));
    attest(&story, &[sha256(story.tree())], old).verdict().verified();
    let run = Story::new(TEST).pass("test");
    let text = String::from_utf8(run.lines[0].payload.clone())
        .unwrap()
        .replace("Statement/v1", "Statement/v0.1");
    Story::new(TEST)
        .payload("ci", text.into())
        .listed()
        .verdict()
        .refused(&[MissingRecord, MissingCheck]);
}

#[test]
fn a_sealed_attestation_is_judged_by_what_it_says_whoever_signed_it() {
    let rules = format!("{SBOM}expect = ['jsonpath $.clean == true']");
    let start = Story::new(&format!("version = 2\n{rules}"));
    let tree = [sha256(start.tree())];
    let good = attest(&start, &tree, json!({}));
    let with = |clean: bool| {
        let story = attest(&good.by(""), &tree, json!({ "predicate": { "clean": clean, "n": 2 } }));
        story.seal_with(json!({ "attestations": [story.last] }))
    };
    with(true).as_it_is().verified();
    with(false).as_it_is().refused(&[AttestationFailed]);
    with(false).under(&rules).as_it_is().refused(&[AttestationFailed]);
    good.merge(&good.unsigned(good.last)).under(&rules).verdict().verified();
}
