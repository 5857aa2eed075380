//! What a verdict makes of the fields that a sandbox adds to a run.

use super::*;

fn fix(story: &Story) -> String {
    story.verdict().0.problems[0].fix.clone()
}

#[test]
fn the_verdict_names_the_sandbox_and_a_run_without_one_still_counts() {
    let story = Story::new(TEST);
    story.pass("test").verdict().verified().has("/requirements/0/sandbox", "none");
    let verdict = story.run("test", json!({ "sandbox": "landlock" })).verdict();
    verdict
        .verified()
        .has("/requirements/0/sandbox", "landlock")
        .has("/attempts/0/runs/0/sandbox", "landlock");
}

#[test]
fn a_failure_says_what_was_hidden_and_how_to_let_it_in() {
    let story = Story::new(TEST);
    let hiding =
        story.run("test", json!({ "ending": exit(1), "hidden": listing(&["gen/", ".env"]) }));
    assert!(
        fix(&hiding).contains("gen/, .env") && fix(&hiding).contains(r#"use_ignored = ["gen/"]"#)
    );
    assert!(!fix(&story.fail("test")).contains("use_ignored"));
}

#[test]
fn a_carried_failure_says_where_it_is_from() {
    let from = json!({ "task": "earlier", "id": Digest::of(b"") });
    let story = Story::new(TEST)
        .run("test", json!({ "ending": exit(1), "imported": true, "carried": from }));
    let verdict = story.pass("test").verdict();
    assert!(verdict.refused(&[FlakyCheck]).0.problems[0].message.contains("of the task `earlier`"));
}

#[test]
fn a_file_that_was_put_back_is_a_mutation() {
    let verdict =
        Story::new(TEST).run("test", json!({ "changed": listing(&["src/a.rs"]) })).verdict();
    assert!(
        verdict.refused(&[TreeMutated]).0.problems[0].message.contains("src/a.rs and put it back")
    );
}

#[test]
fn why_a_check_could_not_start_is_shown_whole() {
    let reason = format!("{} and then the fix", "cause ".repeat(200));
    let ending = json!({ "kind": "not-started", "code": 126, "reason": reason });
    let verdict = Story::new(TEST).run("test", json!({ "ending": ending })).verdict();
    assert!(
        verdict.refused(&[InfrastructureFailure]).0.problems[0].clipped(600).ends_with("the fix")
    );
}
