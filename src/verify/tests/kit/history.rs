//! Receipts, and `--since`. A commit is named by the digit that its id repeats, and the release is
//! commit 5. With a repository, the same rule sees the real first parents: the last tests show that.

use super::*;
use crate::verify::{Audit, audit};

const OURS: &str = "https://example.org/team/app";

/// Adds a receipt by `ci` for `path`: its commits, newest first, and then its base.
fn receipt_with(story: &Story, path: &str, patch: Value, merge: Value) -> Story {
    let mut commits: Vec<_> = path.chars().map(commit).collect();
    let base = commits.pop();
    let plain = json!({
        "commits": commits, "base": base, "change": path, "seal": Digest::of(b"seal"),
        "approvers": ["alice"], "waivers": [], "late": false,
    });
    let predicate = json!({
        "verifier": { "id": "urn:attestry:verifier:v1" }, "timeVerified": time(-2 * DAY),
        "resourceUri": format!("git+{OURS}"), "verificationResult": "PASSED",
        "policy": { "uri": "urn:example:policy", "digest": { "sha256": Digest::of(b"policy").hex() } },
        "verifiedLevels": ["SLSA_SOURCE_LEVEL_1"], "urn:attestry:receipt:v1": patched(plain, merge),
    });
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1", "predicate": patched(predicate, patch),
        "predicateType": "https://slsa.dev/verification_summary/v1",
        "subject": [{ "digest": { "gitCommit": commits[0] } }],
    });
    story.payload("ci", statement.to_string().into())
}

fn receipts(story: &Story, paths: &str) -> Story {
    let add = |story: Story, path| receipt_with(&story, path, json!({}), json!({}));
    paths.split(' ').fold(story.clone(), add)
}

fn late(story: &Story, path: &str) -> Story {
    receipt_with(story, path, json!({}), json!({ "late": true }))
}

fn release(rules: &str) -> Story {
    Story::new(rules).within(OURS).pass("test").committed(&commit('5')).seal()
}

#[test]
#[rustfmt::skip]
fn the_set_is_stored() {
    let mut set = Set::default();
    let mut case = |name, reason, story: &Story, since: char, is_met: bool| {
        let case = set.case(name, reason, story).with(&["--since", commit(since).as_str()]);
        match is_met {
            true => case.verified().status("history", Status::Passed),
            false => case.incomplete(&[UnverifiedCommit]).status("history", Status::Unverified),
        };
    };
    let bare = release(TEST);
    let gap = receipts(&bare, "54 321");
    let whole = receipts(&gap, "43");
    case("receipts/whole", "Two squashes and a rebase lead back to the commit.", &whole, '1', true);
    case("receipts/none", "The release's own commit needs one too.", &bare, '4', false);
    case("receipts/nothing-since", "No commit follows the one that is named.", &bare, '5', true);
    case("receipts/gap", "A commit was pushed with no receipt.", &gap, '1', false);
    case("receipts/gap-before", "That commit is the one that is named, so it needs none.", &gap, '4', true);
    case("receipts/since-within", "The commit that is named lies within a rebase.", &whole, '2', true);
    case("receipts/since-elsewhere", "The receipts never reach the commit.", &whole, '9', false);
    case("receipts/circle", "Receipts that lead in a circle reach nothing.", &receipts(&bare, "54 45"), '1', false);
    case("receipts/other-base", "The receipt leads to another base.", &receipts(&gap, "49"), '1', false);
    case("receipts/ends-later", "Only the newest commit of a rebase was verified, and it is not released.", &receipts(&bare, "654"), '4', false);
    case("receipts/uncommitted", "The sealed tree is no commit's.", &receipts(&bare.seal(), "54"), '4', false);

    case("receipts/unsigned", "Anyone can write a receipt.", &receipts(&gap.by(""), "43"), '1', false);
    case("receipts/no-seal-role", "Its signer may attest, and may not seal.", &receipts(&gap.by("scanner"), "43"), '1', false);
    let patch = |patch| receipt_with(&gap, "43", patch, json!({}));
    case("receipts/other-repository", "It is for a fork.", &patch(json!({ "resourceUri": "git+https://example.org/fork/app" })), '1', false);
    case("receipts/other-spelling", "Its address is the same repository's.", &patch(json!({ "resourceUri": "git+ssh://example.org/team/app.git" })), '1', true);
    case("receipts/failed", "A VSA that did not pass is no receipt.", &patch(json!({ "verificationResult": "FAILED" })), '1', false);
    case("receipts/plain-summary", "Nor is a release's summary of that commit.", &patch(json!({ "urn:attestry:receipt:v1": null })), '1', false);
    case("receipts/future", "It is dated tomorrow.", &patch(json!({ "timeVerified": time(DAY) })), '1', false);
    case("receipts/old", "`max_age` does not apply to a receipt.", &whole.under(&format!("max_age = '1d'\n{TEST}")), '1', true);

    let key = public_key("former").to_pem();
    let former = gap.under(&format!("{TEST}[signers.former]\nkey = '''{key}'''\nroles = ['seal']\nretired = {}", time(-DAY))).by("former");
    case("receipts/retired-later", "Its key was retired after it was signed.", &receipts(&former, "43"), '1', true);
    case("receipts/retired-before", "It was signed after that.", &receipt_with(&former, "43", json!({ "timeVerified": time(-60) }), json!({})), '1', false);

    case("receipts/late", "The push was put through the gate afterwards.", &late(&gap, "43"), '1', true);
    case("receipts/late-range", "A red push is repaired together with its fix.", &late(&receipts(&bare, "321"), "543"), '1', true);
    case("receipts/late-old-policy", "It starts before the last verified commit, under an older policy.", &late(&gap, "4321"), '1', false);
    case("receipts/late-unapproved", "A late receipt needs an approver.", &receipt_with(&gap, "43", json!({}), json!({ "late": true, "approvers": [] })), '1', false);

    let unproven = receipts(&Story::new(TEST).within(OURS).committed(&commit('5')).seal(), "54");
    set.case("receipts/no-checks", "Receipts do not stand for the release's own checks.", &unproven)
        .with(&["--since", commit('4').as_str()]).incomplete(&[MissingCheck]);
    set.hold();
    set.store("history");
}

/// The audit of the commits 5 to 2.
fn audited(story: &Story) -> Audit {
    let line: Vec<_> = "5432".chars().map(commit).collect();
    audit(&story.evidence(), &story.policy, &OURS.parse().unwrap(), (&commit('1'), &line), time(0))
        .unwrap()
}

fn statuses(story: &Story) -> String {
    Vec::from_iter(audited(story).commits.iter().map(|commit| commit.status.as_str())).join(" ")
}

#[test]
fn an_audit_names_exactly_the_commits_that_no_receipt_covers() {
    let gap = receipts(&Story::new(TEST), "54 321");
    assert_eq!(statuses(&gap), "verified unverified verified verified");
    let refused = audited(&gap);
    assert_eq!(refused.verdict.exit_code(), 4);
    assert!(refused.problems[0].fix().ends_with(commit('3').as_str()), "{:?}", refused.problems);

    // A receipt that skips a commit would otherwise hide it.
    let skipping = receipts(&Story::new(TEST), "53 321");
    assert_eq!(statuses(&skipping), "unverified unverified verified verified");
    assert!(audited(&skipping).commits[0].reason.as_ref().unwrap().contains("another base"));

    assert_eq!(statuses(&late(&gap, "43")), "verified late verified verified");
    assert_eq!(statuses(&late(&gap, "543")), "verified late verified verified");
    assert_eq!(audited(&late(&gap, "543")).verdict.exit_code(), 0);
}

#[test]
fn a_late_receipt_must_start_from_a_verified_commit() {
    let second = late(&receipts(&Story::new(TEST), "54 21"), "43");
    assert_eq!(statuses(&second), "verified unverified unverified verified");
    assert_eq!(statuses(&late(&second, "32")), "verified late late verified");
}

#[test]
fn a_policy_that_has_expired_passes_no_audit() {
    let whole = receipts(&Story::new(TEST), "54321");
    let expiring = |offset| whole.under(&format!("expires = {}\n{TEST}", time(offset)));
    assert_eq!(audited(&expiring(1)).verdict.exit_code(), 0);
    assert_eq!(audited(&expiring(0)).verdict.exit_code(), 4);
}
