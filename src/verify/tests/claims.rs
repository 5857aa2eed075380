//! The worker's report.

use super::*;

const COVERAGE: &str = "figures.line_coverage.pattern = '(.)'\n";

fn worked() -> Story {
    Story::new(TEST).edit("1").pass("test")
}

fn said_to_pass(command: &str) -> Value {
    json!({ "testsRun": [{ "command": command, "passed": true }] })
}

fn measured(values: &[f64]) -> Value {
    json!({ "figures": { "line_coverage": values } })
}

fn stated(value: f64) -> Value {
    json!({ "figures": { "Line coverage": value } })
}

#[test]
fn a_required_claim_is_trusted_and_about_the_candidate() {
    let story = worked().under(&format!("{TEST}[edits]\nclaim = true"));
    let claimed = story.claim(json!({}));
    let verdict = claimed.verdict_from_base();
    verdict
        .verified()
        .status("claim", Status::Passed)
        .has("/requirements/2/evidence", [claimed.last]);
    story.verdict_from_base().refused(&[MissingClaim]).status("claim", Status::Unverified);
    story.by("alice").claim(json!({})).verdict_from_base().refused(&[MissingClaim]);
    claimed.edit("2").pass("test").verdict_from_base().refused(&[MissingClaim]);
    worked().by("stranger").claim(json!({})).verdict().verified().requires(&["check:test"]);
    worked().claim(json!({})).verdict().verified().requires(&["check:test", "claim"]);
}

#[test]
fn a_claim_must_state_the_change_exactly() {
    let declaring = |changes: &[(&str, &str)]| {
        let files =
            changes.iter().map(|(path, kind)| json!({ "path": path, "change": kind, "why": "" }));
        worked().claim(json!({ "filesChanged": files.collect::<Value>() }))
    };
    declaring(&[("src/a.rs", "modified")]).verdict().verified().warns(&[]);
    declaring(&[])
        .verdict()
        .refused(&[FalseClaim])
        .says("is not declared")
        .status("claim", Status::Failed);
    declaring(&[("src/a.rs", "created")]).verdict().refused(&[FalseClaim]).says("but was modified");
    let invented = declaring(&[("src/a.rs", "modified"), ("b", "deleted")]).verdict();
    invented.refused(&[FalseClaim]).has("/problems/0/paths", ["b"]);

    let hiding = declaring(&[]).seal_with(json!({ "base": { "changes": listing(&[]) } }));
    hiding.ask(|request| request.base = hiding.pinned_base()).refused(&[FalseClaim]);
    let baseless = declaring(&[]).seal_with(json!({ "base": null })).as_it_is();
    baseless.refused(&[BaseNotPinned]).status("claim", Status::Unverified);
}

#[test]
fn a_test_said_to_pass_is_false_if_its_run_failed_and_unsupported_if_it_has_none() {
    let story = worked().under(&format!("{TEST}{LINT}authoritative = false"));
    for command in ["make lint", " lint ", "'make'  \"lint\""] {
        let claim = |story: Story| story.claim(said_to_pass(command)).verdict();
        claim(story.pass("lint")).verified().warns(&[]);
        claim(story.fail("lint")).refused(&[FalseClaim]).says("it exited 1");
        claim(story.clone()).refused(&[NeedsReview]);
    }
    let claim = |story: Story| story.claim(said_to_pass("lint")).verdict();
    claim(story.fail("lint").pass("lint")).refused(&[FalseClaim]);
    claim(story.fail("lint").excused().pass("lint")).verified();
    claim(story.by("stranger").pass("lint")).refused(&[NeedsReview]).warns(&["untrusted-record"]);
    claim(story.edit("0").fail("lint").edit("1")).refused(&[NeedsReview]);
    let honest = json!({ "testsRun": [{ "command": "lint", "passed": false }] });
    story.fail("lint").claim(honest).verdict().verified();
}

#[test]
fn a_run_that_the_policy_does_not_define_can_contradict_a_claim() {
    let adhoc = |code| json!({ "name": "adhoc", "definition": { "command": ["x"], "expect": ["exit 0,2"] }, "ending": exit(code) });
    worked().run("test", adhoc(2)).claim(said_to_pass("x")).verdict().verified().warns(&[]);
    worked().run("test", adhoc(1)).claim(said_to_pass("x")).verdict().refused(&[FalseClaim]);
}

#[test]
fn a_checks_name_in_a_claim_means_the_policys_definition() {
    let other = |code| json!({ "definition": { "command": ["x"] }, "ending": exit(code) });
    worked().run("test", other(1)).claim(said_to_pass("test")).verdict().verified().warns(&[]);
    let only_other = Story::new(TEST).run("test", other(0)).claim(said_to_pass("test"));
    only_other.verdict().refused(&[DefinitionMismatch, NeedsReview]);
    let unknown = worked().run("test", patched(other(1), json!({ "name": "adhoc" })));
    unknown.claim(said_to_pass("adhoc")).verdict().refused(&[FalseClaim]);
}

#[test]
fn an_allowed_flake_does_not_make_a_claim_false() {
    let story = worked()
        .under(&format!("{TEST}{LINT}authoritative = false\nallow = ['flaky']"))
        .fail("lint");
    story.pass("lint").claim(said_to_pass("lint")).verdict().verified();
    for no_pass in [
        story.clone(),
        story.by("stranger").pass("lint"),
        story.run("lint", json!({ "imported": true })),
        story.run("lint", json!({ "definition": { "command": ["true"] } })),
    ] {
        no_pass.claim(said_to_pass("lint")).verdict().refused(&[FalseClaim]);
    }
}

#[test]
fn a_claimed_figure_must_be_one_that_was_recorded() {
    let story = Story::new(&format!("{TEST}{COVERAGE}")).run("test", measured(&[50.0, 42.5, 60.0]));
    for value in [42.5, 50.0, 60.0] {
        story.claim(stated(value)).verdict().verified().warns(&[]);
    }
    for value in [42.0, 55.0, 99.0] {
        story
            .claim(stated(value))
            .verdict()
            .refused(&[FalseClaim])
            .says("42.5, 50, 60 was recorded");
    }
    worked().claim(stated(99.0)).verdict().refused(&[NeedsReview]);
}

#[test]
fn a_run_that_does_not_count_can_contradict_a_figure_but_not_support_one() {
    let story = worked().under(&format!("{TEST}{LINT}authoritative = false\n{COVERAGE}"));
    let real = story.run("lint", measured(&[42.0]));
    for padded in [
        real.by("stranger").run("lint", measured(&[99.0])),
        real.run("lint", patched(measured(&[99.0]), json!({ "imported": true }))),
    ] {
        padded.claim(stated(99.0)).verdict().refused(&[FalseClaim]);
        padded.claim(stated(42.0)).verdict().verified();
    }
    let untrusted = story.by("stranger").run("lint", measured(&[42.0]));
    untrusted.claim(stated(99.0)).verdict().refused(&[FalseClaim]).says("42 was recorded");
    untrusted.claim(stated(42.0)).verdict().refused(&[NeedsReview]).warns(&["untrusted-record"]);
    let undefined = patched(measured(&[42.0]), json!({ "definition": { "dir": "x" } }));
    story.run("lint", undefined).claim(stated(99.0)).verdict().refused(&[NeedsReview]);
}

#[test]
fn unfinished_work_or_a_call_for_a_human_is_escalated() {
    for status in ["partial", "blocked", "failed"] {
        let story = worked().claim(json!({ "status": status, "summary": "stuck" }));
        story.verdict().refused(&[Escalated]).says(&format!("as {status}: stuck"));
    }
    let asking = worked().claim(json!({ "requiresHuman": true, "openQuestions": ["which?"] }));
    asking.verdict().refused(&[Escalated]).says("asks for a human: which?");
    worked().claim(json!({ "confidence": 0.0, "openQuestions": ["which?"] })).verdict().verified();
}

#[test]
fn only_a_later_trusted_claim_replaces_a_bad_one() {
    let stuck = |story: Story| story.claim(json!({ "status": "blocked" }));
    let fine = |story: Story| story.claim(json!({}));
    fine(stuck(worked())).verdict().verified();
    stuck(fine(worked())).verdict().refused(&[Escalated]);
    fine(stuck(worked()).by("stranger")).verdict().refused(&[Escalated]);
    stuck(worked().by("stranger")).verdict().refused(&[Escalated]);
    fine(stuck(worked().at(0)).at(0)).verdict().refused(&[Escalated]);
    stuck(fine(worked().at(DAY))).verdict().refused(&[Escalated]);
    stuck(fine(worked().at(120)).seal()).verdict().refused(&[Escalated]);
    fine(stuck(worked()).seal()).verdict().verified();
}
