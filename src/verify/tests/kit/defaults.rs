//! Rules that hold with no option set: example keys, interrupted runs, scanners and brackets.

use super::*;

#[test]
fn the_set_is_stored() {
    let mut set = Set::default();
    for add in [example_keys, interruptions, scanners, paths, approvals] {
        add(&mut set);
    }
    set.store("defaults");
    set.hold();
}

#[rustfmt::skip]
fn example_keys(set: &mut Set) {
    let key = include_str!("../../../../keys-example/ci.pub");
    let trusting = |more| Story::new(&format!("{TEST}[signers.demo]\nkey = '''{key}'''\nroles = ['run']\n{more}")).pass("test").seal();
    set.case("example/unmarked", "The policy trusts a key with which anyone can sign.", &trusting(""))
        .incomplete(&[ExampleKey]);
    set.case("example/marked", "The policy says that it means to.", &trusting("example = true")).verified();
}

#[rustfmt::skip]
fn interruptions(set: &mut Set) {
    let stopped = |signal, imported| {
        Story::new(TEST).run("test", json!({ "imported": imported, "ending": { "kind": "cancelled", "signal": signal } }))
    };
    let killed = stopped(9, true);
    set.case("interrupted/killed", "The recorder was killed, and the run may have been failing.", &killed.pass("test").seal())
        .incomplete(&[NeedsReview]).concerns(&["interrupted-run"]);
    set.case("interrupted/excused", "That run is excused.", &killed.excused().pass("test").seal()).verified().concerns(&[]);
    set.case("interrupted/other-tree", "That run was on another tree.", &killed.edit("1").pass("test").seal()).verified();
    set.case("interrupted/ctrl-c", "The recorder saw the end, and no failure.", &stopped(2, false).pass("test").seal()).verified();
}

#[rustfmt::skip]
fn scanners(set: &mut Set) {
    let rules = format!("default_branch = 'main'\n{TEST}sarif = 'out/r.sarif'\n[findings]\nonly_new = true\n");
    let finding = json!({
        "rule": "R1", "severity": "info", "title": "a nit", "path": "src/a.rs", "line": 2,
        "content": Digest::of(b""), "occurrence": 0, "suppressed": false,
    });
    let found = || json!({ "ending": exit(1), "scan": { "findings": [finding] } });
    let scanned = Story::new(&rules).as_base().edit("1").run("test", found());
    set.case("scanner/new", "A scanner exited 1, so even its least finding blocks.",
        &scanned.baseline(json!({ "scan": { "findings": [] } })).seal()).on_base().rejected(&[UnresolvedFinding]);
    let old = scanned.baseline(found()).seal();
    set.case("scanner/old", "The pinned base has that finding too.", &old).on_base().verified();
    set.case("scanner/old-unpinned", "A base that is not pinned excuses nothing.", &old).rejected(&[UnresolvedFinding]);
    set.case("scanner/old-with-detour", "Nor does a base run with another tree's dependencies.",
        &scanned.baseline(patched(found(), json!({ "detour": "Cargo.lock" }))).seal()).on_base().rejected(&[UnresolvedFinding]);
}

#[rustfmt::skip]
fn paths(set: &mut Set) {
    let changing = |path| Story::new(&format!("{TEST}[edits]\nnever = ['app/[id]/**']")).as_base().write(path, "").pass("test").seal();
    set.case("brackets/verbatim", "In a glob that forbids, brackets also stand for themselves.", &changing("app/[id]/route.ts"))
        .on_base().rejected(&[OutOfScope]);
    set.case("brackets/other", "They match no other text.", &changing("app/[key]/route.ts")).on_base().verified();

    let red = |results| Story::new(&format!("{JUNIT}allow = ['pre-existing']")).as_base().edit("1").test(results).baseline(tests(results)).seal();
    set.case("load/module", "A module that does not load is no old failure.", &red("+pytest::a::t -pytest::b"))
        .on_base().rejected(&[CheckFailed]);
    set.case("load/test", "A test in that module is one.", &red("+pytest::a::t -pytest::b::t")).on_base().verified();
}

#[rustfmt::skip]
fn approvals(set: &mut Set) {
    let guarded = Story::new(&format!("{TEST}[edits]\nguarded = ['src/**']")).as_base().edit("1").pass("test");
    let reading = |path| guarded.review(json!({ "read": [path] })).seal();
    set.case("read/other", "The approval lists the files that were read, and not the concern's.", &reading("README.md"))
        .on_base().incomplete(&[NeedsReview]);
    set.case("read/folder", "It lists their folder.", &reading("src")).on_base().verified();

    let relay = format!("[signers.relay]\nkey = '''{}'''\nroles = ['relay']", public_key("relay").to_pem());
    let approve = |story: &Story, review: u64| {
        let said = json!({ "person": "github:ann", "decision": "approved", "submitted": time(-100), "review": review, "url": "" });
        story.pass("test").record("relayed-review", "relay", said).listed().seal()
    };
    let next = approve(&Story::new(&format!("{TEST}[review]\npeople = ['github:ann']\n{relay}")), 11).edit("1");
    set.case("review-id/moved", "One review approves only the tree that it was first relayed for.", &approve(&next, 11))
        .incomplete(&[MissingReview]);
    set.case("review-id/new", "The next tree has a review of its own.", &approve(&next, 12)).verified();
}
