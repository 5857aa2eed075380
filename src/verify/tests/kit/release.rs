//! Sealed attestations, and retired signers.

use super::*;

const SCAN: &str =
    "[attestations.scan]\ntype = 'urn:example:scan'\nexpect = ['jsonpath $.critical <= 0']\n";

fn scanned(story: &Story, critical: u32) -> Story {
    scan_of(story, json!({ "sha256": story.tree().hex() }), critical)
}

fn scan_of(story: &Story, digest: Value, critical: u32) -> Story {
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1", "predicateType": "urn:example:scan",
        "subject": [{ "digest": digest }], "predicate": { "critical": critical },
    });
    story.payload("scanner", statement.to_string().into())
}

#[test]
#[rustfmt::skip]
fn the_set_is_stored() {
    let mut set = Set::default();
    let clean = scanned(&Story::new(&format!("version = 2\n{TEST}{SCAN}")).pass("test"), 0);
    let sealed = clean.seal_with(json!({ "attestations": [clean.last] }));
    set.case("scan/clean", "A sealed scan meets the rule.", &sealed).verified();
    let dirty = scanned(&sealed, 2);
    let failed = dirty.seal_with(json!({ "attestations": [dirty.last] }));
    set.case("scan/failed", "A later, sealed scan does not.", &failed).rejected(&[AttestationFailed]);
    set.case("scan/unsigned", "Taking its signature away does not help.", &failed.unsigned(dirty.last))
        .rejected(&[AttestationFailed]);
    set.case("scan/deleted", "Nor does deleting it.", &failed.without(dirty.last)).rejected(&[MissingRecord]);
    set.case("scan/excused", "A resolver can excuse it.", &failed.resolve(dirty.last.0, "excused").seal()).verified();
    set.case("scan/version-1", "Version 1 means the same.", &failed.under(&format!("{TEST}{SCAN}"))).rejected(&[AttestationFailed]);

    let of_commit = scan_of(&sealed, json!({ "gitCommit": commit('c') }), 2);
    let amended = |first| of_commit.committed(&commit(first)).seal_with(json!({ "attestations": [of_commit.last] })).committed(&commit('d')).seal();
    set.case("scan/earlier-commit", "A new commit of the same tree does not shed a failed scan.", &amended('c')).rejected(&[AttestationFailed]);
    set.case("scan/other-commit", "The scan is of a commit that never had this tree.", &amended('e')).verified();

    let hidden = sealed.by("").fail("test");
    set.case("scan/misfiled-run", "A seal lists a failed run as an attestation.", &hidden.seal_with(json!({ "records": [], "attestations": [hidden.last] })))
        .rejected(&[BrokenChain]);

    retired(&mut set);
    set.store("release");
}

/// The key `former` was retired a day ago.
#[rustfmt::skip]
fn retired(set: &mut Set) {
    let key = public_key("former").to_pem();
    let old = format!("[signers.former]\nkey = '''{key}'''\nroles = ['run']\nretired = {}", time(-DAY));
    let ran = Story::new(&format!("{TEST}{old}")).at(-3 * DAY).by("former").pass("test");
    set.case("retired/sealed-before", "The run was sealed before its key was retired.", &ran.at(-2 * DAY).seal().seal()).verified();
    set.case("retired/sealed-after", "It was first sealed later, whatever it says itself.", &ran.seal()).incomplete(&[MissingCheck]);
    set.case("retired/unsigned-seal", "A seal that anyone could write dates nothing.", &ran.at(-2 * DAY).by("").seal().seal())
        .incomplete(&[MissingCheck]);
}
