//! Repositories, excusals, the base and order of reviews, and patterns that forbid.

use super::*;

const OURS: &str = "https://example.org/shop/app.git";
const THEIRS: &str = "https://example.org/shop/toy.git";

#[test]
fn the_set_is_stored() {
    let mut set = Set::default();
    for add in [repositories, excusals, approvals, order, runs, patterns] {
        add(&mut set);
    }
    set.store("trust");
}

#[rustfmt::skip]
fn repositories(set: &mut Set) {
    let start = Story::new(TEST).within(OURS);
    let ours = start.pass("test").seal();
    set.case("repository/pinned", "Another spelling names the same repository.", &ours)
        .with(&["--repository", "git@example.org:Shop/app"]).verified();
    set.case("repository/other", "The caller pins another repository.", &ours)
        .with(&["--repository", THEIRS]).rejected(&[RepositoryMismatch, MissingCheck]);
    let pinning = |url| ours.under(&format!("repository = '{url}'\n{TEST}"));
    set.case("repository/policy", "The policy pins this repository.", &pinning(OURS)).verified();
    set.case("repository/policy-other", "The policy pins another repository.", &pinning(THEIRS))
        .rejected(&[RepositoryMismatch, MissingCheck]);
    let unnamed = Story::new(TEST).pass("test");
    set.case("repository/unnamed", "Records that name no repository count under any pin.", &unnamed.seal())
        .with(&["--repository", OURS]).verified();
    let forked = unnamed.seal_with(json!({ "repository": THEIRS })).seal_with(json!({ "repository": OURS }));
    set.case("repository/fork", "An earlier seal names a fork, but not in its meta.", &forked)
        .with(&["--repository", OURS]).verified();

    let borrowed = start.within(THEIRS).pass("test").within(OURS).seal();
    set.case("repository/foreign-pass", "Another repository's run never counts.", &borrowed)
        .incomplete(&[MissingCheck]);
    let failed = start.fail("test");
    let excusing = |url| failed.within(url).excused().within(OURS).pass("test").seal();
    set.case("repository/own-excusal", "This repository's excusal has force.", &excusing(OURS)).verified();
    set.case("repository/foreign-excusal", "Another repository's excusal has none.", &excusing(THEIRS))
        .rejected(&[FlakyCheck]);

    let theirs = start.within(THEIRS).fail("test").seal();
    let beside = |story: &Story| {
        let mut both = story.clone();
        both.lines.extend(theirs.lines.clone());
        both
    };
    let left_out = json!({ "leftOut": [theirs.last] });
    set.case("repository/left-out", "The newest seal leaves out another repository's chain.",
        &beside(&start.pass("test").seal_with(left_out))).verified();
    set.case("repository/passed-over", "A pin passes over another repository's chain.", &beside(&ours))
        .with(&["--repository", OURS]).verified();
    let own = start.edit("1").pass("test").seal();
    let hiding = start.pass("test").seal().seal_with(json!({ "leftOut": [own.last] })).merge(&own);
    set.case("repository/own-left-out", "A seal cannot leave out a chain of its own repository.", &hiding)
        .rejected(&[ForkedChain]);
}

#[rustfmt::skip]
fn excusals(set: &mut Set) {
    let lenient = format!("{JUNIT}allow = ['pre-existing']");
    let red = Story::new(&lenient).as_base().edit("1").test("+a -b").baseline(tests("+a -b"));
    set.case("excusal/none", "The base fails the same test.", &red.seal())
        .on_base().verified().status("check:test", Status::PreExisting);
    set.case("excusal/of-base-run", "The base's only run is excused.", &red.excused().seal())
        .on_base().rejected(&[CheckFailed]);
    set.case("excusal/unsigned-of-base-run", "Without its signature, the excusal still keeps that run from helping.",
        &red.by("").excused().seal()).on_base().rejected(&[CheckFailed]);
    let passed = Story::new(TEST).pass("test");
    set.case("excusal/unsigned-of-pass", "A run that any sealed excusal names never counts.",
        &passed.by("").excused().seal()).incomplete(&[MissingCheck]);
    set.case("excusal/ended-of-pass", "Nor does it count once the excusal has ended.",
        &passed.resolve_until(passed.last.0, "excused", Some(time(-1))).seal()).incomplete(&[MissingCheck]);

    let start = Story::new(&format!("{TEST}[review]")).pass("test");
    let rotated = start.by("former").reject();
    set.case("excusal/review-stands", "A rejection by a key that is no longer trusted stands.",
        &rotated.approve().seal()).rejected(&[ReviewFailed]);
    set.case("excusal/of-review", "It is left out once it is excused.",
        &rotated.excused().approve().seal()).verified();
    set.case("excusal/of-approval", "An approval that any sealed excusal names never counts.",
        &start.approve().by("").excused().seal()).incomplete(&[MissingReview]);
    let withdrawn = start.approve().reject();
    let excused = withdrawn.excused().seal();
    set.case("excusal/of-withdrawal", "Excusing a rejection does not bring back its signer's approval.", &excused)
        .incomplete(&[MissingReview]);
    set.case("excusal/of-unsigned-withdrawal", "Nor does taking the signature off that rejection.",
        &excused.unsigned(withdrawn.last)).incomplete(&[MissingReview]);
}

#[rustfmt::skip]
fn approvals(set: &mut Set) {
    let first = Story::new(&format!("{TEST}[review]")).as_base().edit("1").pass("test");
    set.case("approval/same-base", "The approval is of this tree, from this base.", &first.approve().seal())
        .on_base().verified();
    let revert = |story: &Story| story.seal().edit("fix").as_base().edit("1");
    let reverted = revert(&first.approve());
    set.case("approval/other-base", "A revert has the approved tree again, but is another change.", &reverted.seal())
        .on_base().incomplete(&[MissingReview]);
    set.case("approval/other-base-unpinned", "With no pin, the base is the newest seal's.", &reverted.seal())
        .incomplete(&[MissingReview]);
    set.case("approval/given-again", "The revert has its own approval.", &reverted.approve().seal())
        .on_base().verified();
    set.case("approval/rejection-on-other-base", "A rejection of the tree stands on any base.",
        &revert(&first.by("bob").reject()).approve().seal()).rejected(&[ReviewFailed]);
    let opinion = json!({ "stance": "approve", "objections": [], "verdicts": [], "findings": [], "read": [] });
    let baseless = json!({ "source": Digest::of(b""), "opinion": opinion, "documents": [] });
    set.case("approval/no-base", "An approval that names no base does not count against one.",
        &revert(&first.record("review", "alice", baseless).listed()).seal()).on_base().incomplete(&[MissingReview]);

    let rules = format!("max_age = '1h'\n{TEST}[review]\nindependent = true");
    let claimed = Story::new(&rules).edit("1").pass("test").by("dev").claim(json!({}));
    set.case("approval/independent", "The reviewer signed nothing else.", &claimed.approve().seal()).verified();
    set.case("approval/by-claimant", "A claim's signer is a worker.", &claimed.by("dev").approve().seal())
        .incomplete(&[MissingReview]);
    set.case("approval/old", "Age alone is why it does not count.", &claimed.at(-DAY).approve().seal())
        .incomplete(&[StaleEvidence]);
    set.case("approval/old-by-claimant", "It would not count even if it were fresh.",
        &claimed.at(-DAY).by("dev").approve().seal()).incomplete(&[MissingReview]);
}

#[rustfmt::skip]
fn order(set: &mut Set) {
    let start = Story::new(&format!("{TEST}[review]")).pass("test");
    let approved = start.at(-100).seeing(&[]).approve();
    set.case("seen/slow-rejection", "The rejection has seen the approval, whatever its clock says.",
        &approved.at(-220).seeing(&[approved.last]).reject().seal()).rejected(&[ReviewFailed]);
    let rejected = start.at(-100).seeing(&[]).reject();
    set.case("seen/slow-approval", "The approval has seen the rejection, whatever its clock says.",
        &rejected.at(-220).seeing(&[rejected.last]).approve().seal()).verified();
    set.case("seen/unseen-rejection", "A later clock lifts no rejection that the approval has not seen.",
        &rejected.at(-50).seeing(&[]).approve().seal()).rejected(&[ReviewFailed]);
    set.case("seen/absent", "An approval that has no `seen` goes by its clock.",
        &rejected.at(-50).approve().seal()).verified();
}

#[rustfmt::skip]
fn runs(set: &mut Set) {
    let hung = |results| {
        let patch = patched(tests(results), json!({ "ending": null }));
        Story::new(JUNIT).run("test", patched(patch, json!({ "ending": { "kind": "timed-out" } })))
    };
    set.case("timeout/alone", "No test failed before the timeout.", &hung("+a").seal())
        .blocked(&[InfrastructureFailure]);
    set.case("timeout/then-pass", "Such a timeout is no failure.", &hung("+a").test("+a").seal()).verified();
    set.case("timeout/after-failure", "A test that failed before a timeout is a failure.", &hung("-a").test("+a").seal())
        .rejected(&[FlakyCheck]).status("check:test", Status::Flaky);

    let green = Story::new(&format!("{JUNIT}allow = ['pre-existing']")).as_base().edit("1").test("+a +b").seal();
    let red = |story: Story| story.edit("2").test("+a -b").baseline(tests("+a -b")).seal();
    set.case("rebase/onto-red", "The pass is from before a rebase onto a base that fails the test.",
        &red(green.edit("red").as_base())).on_base().verified().status("check:test", Status::PreExisting);
    set.case("rebase/none", "On one base, an earlier pass makes the failure a regression.", &red(green))
        .on_base().rejected(&[CheckFailed]).status("check:test", Status::Regression);
}

#[rustfmt::skip]
fn patterns(set: &mut Set) {
    let changing = |rule: &str, path| {
        Story::new(&format!("{TEST}[edits]\n{rule} = ['crates/*/tests']")).as_base().write(path, "new").pass("test").seal()
    };
    set.case("pattern/never-below", "A pattern that forbids covers what is below a match.",
        &changing("never", "crates/a/tests/t.rs")).on_base().rejected(&[OutOfScope]);
    set.case("pattern/never-beside", "It does not cover what is beside one.",
        &changing("never", "crates/a/tests.rs")).on_base().verified();
    set.case("pattern/only-below", "A pattern that permits covers only what it matches.",
        &changing("only", "crates/a/tests/t.rs")).on_base().rejected(&[OutOfScope]);
}
