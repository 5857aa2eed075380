//! The status of a check, from several runs.

use super::Status::*;
use super::*;

fn on(os: &str, arch: &str, code: i32) -> Value {
    json!({ "host": { "os": os, "arch": arch }, "ending": exit(code) })
}

/// A changed tree, under a policy that accepts the base's own failures.
fn tolerant(keys: &str) -> Story {
    Story::new(&format!("{JUNIT}allow = ['pre-existing']\n{keys}")).edit("1")
}

#[test]
fn a_check_is_proven_by_a_run_on_the_candidate_from_any_attempt() {
    let story = Story::new(TEST).pass("test");
    let verdict = story.seal().edit("1").fail("test").seal().edit("base").verdict();
    verdict.verified().is(Passed).has("/requirements/0/evidence", [story.last]);
    story.edit("1").verdict().refused(&[MissingCheck]).is(Unverified).says("on other trees");
    Story::new(TEST).verdict().refused(&[MissingCheck]).says("attestry check test");
}

#[test]
fn one_pass_does_not_hide_another_check() {
    let story = Story::new(&format!("{TEST}{LINT}")).pass("test");
    story.pass("lint").verdict().verified();
    story.verdict().refused(&[MissingCheck]);
    story.fail("lint").verdict().refused(&[CheckFailed]).is(Passed);
}

#[test]
fn a_check_that_is_not_authoritative_is_shown_and_never_decides() {
    let story = Story::new(&format!("{TEST}{LINT}authoritative = false"));
    story.pass("test").verdict().verified().requires(&["check:test"]);
    story.pass("test").fail("lint").verdict().verified().status("check:lint", Failed);
    story
        .pass("test")
        .by("stranger")
        .pass("lint")
        .verdict()
        .verified()
        .status("check:lint", Unverified);
    story.pass("lint").verdict().refused(&[MissingCheck]);
}

#[test]
fn failing_once_twice_or_after_a_pass_have_their_own_names() {
    let story = Story::new(&format!("{TEST}failure_means = 'see the parser'"));
    let means = "/requirements/0/failure_means";
    story.fail("test").verdict().refused(&[CheckFailed]).is(Failed).has(means, ["see the parser"]);
    let twice = story.fail("test").fail("test").verdict();
    twice.refused(&[CheckFailed]).is(Reproduced);
    twice.has("/requirements/0/detail", "it exited 1 (2 runs failed)");
    let broken = story.edit("1").pass("test").seal().edit("2").fail("test");
    broken.verdict().refused(&[CheckFailed]).is(Regression).says("it passed in attempt 1");
    let from_base = story.edit("1").baseline(json!({})).fail("test");
    from_base.verdict().refused(&[CheckFailed]).is(Regression).says("it passed on the base");
    story.edit("1").fail("test").edit("2").fail("test").verdict().is(Failed);
    story.pass("test").verdict().verified().has(means, ());
    story.verdict().has(means, ());
}

#[test]
fn retrying_until_green_does_not_work() {
    let story = Story::new(TEST);
    for runs in [story.fail("test").seal().pass("test"), story.pass("test").fail("test")] {
        runs.verdict().refused(&[FlakyCheck]).is(Flaky);
        runs.under(&format!("{TEST}allow = ['flaky']")).verdict().verified().is(Flaky);
        runs.edit("1").pass("test").verdict().verified();
    }
}

#[test]
fn a_tests_own_retry_is_flaky() {
    let story = Story::new(JUNIT);
    story.test("+a ~b").verdict().refused(&[FlakyCheck]).says("on a retry: b");
    for part in [json!({ "flaky": ["b"] }), json!({ "counts": { "flaky": 1 } })] {
        let run = story.run("test", patched(tests("+a"), json!({ "tests": part })));
        run.verdict().refused(&[FlakyCheck]);
    }
    story.test("+a +b").verdict().verified();
}

#[test]
fn allowing_flaky_forgives_failures_only_beside_a_pass_that_counts() {
    let story = Story::new(&format!("{JUNIT}allow = ['flaky']")).edit("1");
    story.test("+a ~b").verdict().verified().is(Flaky);
    story.test("-a ~b").verdict().refused(&[CheckFailed]);
    story.test("-a").by("stranger").test("+a").verdict().refused(&[CheckFailed]);
    let based = story.baseline(tests("+a +b")).test("+a -b");
    based.test("+a +b").verdict().verified();
    based.test("+a").verdict().refused(&[CheckFailed]).is(Regression);
    based.test("+a +b").test("+a").verdict().refused(&[CheckFailed]);
}

#[test]
fn the_run_that_is_shown_agrees_with_the_status() {
    let passed = "/requirements/0/tests/passed";
    let story = Story::new(JUNIT).test("+a +b -c").test("+a +b +c");
    story.verdict().has(passed, 2);
    let allowed = story.test("+a -b -c").by("stranger").test("+a +b +c +d");
    allowed.under(&format!("{JUNIT}allow = ['flaky']")).verdict().verified().has(passed, 3);
}

#[test]
fn only_a_resolvers_sealed_excuse_leaves_a_run_out() {
    let failed = Story::new(TEST).fail("test");
    let id = failed.last.0;
    failed.excused().pass("test").verdict().verified().is(Passed).warns(&["excused-run"]);
    failed.excused().verdict().refused(&[MissingCheck]).says("are excused");
    failed.excused().edit("1").pass("test").verdict().verified().warns(&[]);
    failed.resolve_until(id, "excused", Some(time(1))).pass("test").verdict().verified();
    for void in [
        failed.by("ci").excused(),
        failed.resolve(id, "fixed"),
        failed.resolve(Digest::of(b""), "excused"),
        failed.resolve_until(id, "excused", Some(time(0))),
    ] {
        void.pass("test").verdict().refused(&[FlakyCheck]);
    }
    failed
        .pass("test")
        .seal()
        .resolve(id, "excused")
        .as_it_is()
        .refused(&[FlakyCheck, UnsealedRecord]);
}

#[test]
fn a_test_that_the_base_passes_may_not_fail_be_skipped_or_go() {
    let story = Story::new(JUNIT).edit("1").baseline(tests("+a +b ?c"));
    story.test("+a +b +d").verdict().verified();
    for (results, fate) in [("+a -b", "b fails"), ("+a ?b", "b is skipped"), ("+a", "b is gone")] {
        story.test(results).verdict().refused(&[CheckFailed]).is(Regression).says(fate);
    }
    story.test("+a +b").test("+a").verdict().refused(&[CheckFailed]).is(Regression);
    let cut_short = patched(tests("+a"), json!({ "ending": { "kind": "timed-out" } }));
    story.run("test", cut_short).test("+a +b").verdict().verified();
    let retried = Story::new(JUNIT).edit("1").baseline(tests("+a ~b"));
    retried.test("+a +b").verdict().verified();
    retried.test("+a ?b").verdict().refused(&[CheckFailed]).is(Regression);
}

#[test]
fn the_base_is_the_pinned_tree_or_else_the_seals() {
    let story = Story::new(JUNIT).test("+a +b").edit("1").test("+a");
    story.verdict().refused(&[CheckFailed]).is(Regression);
    let elsewhere = story.seal_with(json!({ "base": { "tree": Digest::of(b"") } }));
    elsewhere.as_it_is().verified();
    elsewhere
        .ask(|request| request.base = story.pinned_base())
        .refused(&[CheckFailed, BaseMismatch]);
}

#[test]
fn a_failure_that_the_base_shares_is_accepted_only_where_allowed_and_pinned() {
    let story = tolerant("").baseline(tests("+a -b -c")).test("+a -b +c");
    story.verdict_from_base().verified().is(PreExisting);
    story.verdict().refused(&[CheckFailed]).is(PreExisting).says("only with --base");
    story.under(JUNIT).verdict_from_base().refused(&[CheckFailed]).is(PreExisting);
    tolerant("").test("+a -b").verdict_from_base().refused(&[CheckFailed]).is(Failed);
    let unchanged = tolerant("").edit("base").test("-b");
    unchanged.verdict_from_base().refused(&[CheckFailed]).is(Failed);
    let verdict = unchanged.baseline(tests("-b")).verdict_from_base();
    verdict.refused(&[CheckFailed]).is(PreExisting).says("the candidate is the base");
}

#[test]
fn a_pre_existing_failure_covers_nothing_new() {
    let story = tolerant("require_tests = ['a']").baseline(tests("+a -b -c"));
    story.test("+a -b -c").verdict_from_base().verified();
    for patch in [
        tests("+a -b +c -d"),
        json!({ "tests": { "counts": { "failed": 3 } } }),
        patched(tests("+a +b +c"), json!({ "ending": exit(1) })),
        json!({ "ending": exit(2) }),
        json!({ "ending": { "kind": "signalled", "signal": 9 } }),
        json!({ "faults": ["the report is cut short"] }),
        json!({ "tests": null }),
    ] {
        let story = story.test("+a -b -c").run("test", patched(tests("+a -b -c"), patch));
        story.verdict_from_base().refused(&[CheckFailed]).says("nothing new");
    }
    let required = story.under(&format!("{JUNIT}allow = ['pre-existing']\nrequire_tests = ['b']"));
    required.test("+a -b -c").verdict_from_base().refused(&[CheckFailed]);
    let untidy = tolerant("teardown = [['x']]").baseline(tests("-b")).test("-b");
    untidy.verdict_from_base().refused(&[CheckFailed]);
}

#[test]
fn death_by_signal_is_never_pre_existing() {
    let ended = |ending: &Value| patched(tests("-b"), json!({ "ending": ending }));
    let (killed, exited) = (json!({ "kind": "signalled", "signal": 9 }), exit(137));
    let verdict = |base, here| {
        tolerant("").baseline(ended(base)).run("test", ended(here)).verdict_from_base()
    };
    verdict(&exited, &exited).verified();
    verdict(&exited, &killed).refused(&[CheckFailed]);
    verdict(&killed, &exited).refused(&[CheckFailed]);
}

#[test]
fn a_pre_existing_failure_needs_runs_that_count_on_both_trees() {
    let story = tolerant("");
    for doubtful in [
        story.by("stranger").baseline(tests("-b")).test("-b"),
        story.baseline(tests("-b")).by("stranger").test("-b"),
        story.at(301).baseline(tests("-b")).test("-b"),
    ] {
        doubtful.verdict_from_base().refused(&[CheckFailed]).says("an allowed signer");
    }
    let padded = story.baseline(tests("-b")).by("stranger").baseline(tests("-b -c"));
    padded.test("-b -c").verdict_from_base().refused(&[CheckFailed]);
}

#[test]
fn a_pre_existing_failure_can_meet_must_read() {
    let story = tolerant("must_read = ['src']").baseline(tests("-b"));
    let reading = patched(tests("-b"), json!({ "reads": { "traced": listing(&["src/a.rs"]) } }));
    story.run("test", reading).verdict_from_base().verified();
    story.test("-b").verdict_from_base().refused(&[UnreadFile]);
}

#[test]
fn a_run_that_writes_outside_may_write_spoils_the_tree_that_it_started_on() {
    let story = Story::new(&format!("{TEST}may_write = ['README.md']"));
    let wrote = story.run_writing("test", "src/a.rs", json!({}));
    let verdict = wrote.edit("base").pass("test").verdict();
    verdict.refused(&[TreeMutated]).is(Mutated).has("/problems/0/paths", ["src/a.rs"]);
    wrote.excused().edit("base").pass("test").verdict().verified();
    let allowed = json!({ "treeAfter": Digest::of(b""), "changed": listing(&["README.md"]) });
    story.run("test", allowed.clone()).pass("test").verdict().verified();
    for unknown in [
        json!({ "treeAfter": null }),
        json!({ "changed": { "omitted": 1 } }),
        json!({ "changed": listing(&[]) }),
        json!({ "treeAfter": story.tree(), "changed": listing(&["x"]) }),
    ] {
        story
            .run("test", patched(allowed.clone(), unknown))
            .pass("test")
            .verdict()
            .refused(&[TreeMutated]);
    }
}

#[test]
fn the_tree_that_such_a_run_left_needs_a_clean_run() {
    let wrote = Story::new(TEST).run_writing("test", "src/a.rs", json!({}));
    wrote.verdict().refused(&[TreeMutated]).is(Mutated);
    wrote.pass("test").verdict().verified();
    wrote.fail("test").verdict().refused(&[CheckFailed]);
    wrote.by("stranger").fail("test").verdict().refused(&[CheckFailed]);
    wrote.by("stranger").pass("test").verdict().refused(&[TreeMutated]);
    wrote
        .run("test", json!({ "ending": { "kind": "timed-out" } }))
        .verdict()
        .refused(&[TreeMutated]);
    wrote.edit("1").verdict().refused(&[MissingCheck]);
    let aged = wrote.under(&format!("max_age = '1d'\n{TEST}")).at(-2 * DAY).pass("test");
    aged.verdict().refused(&[StaleEvidence]);
}

#[test]
fn a_pass_that_wrote_within_may_write_is_neutral() {
    let story = Story::new(&format!("{TEST}may_write = ['src']"));
    let formatted = story.run_writing("test", "src/a.rs", json!({}));
    formatted.pass("test").verdict().verified();
    formatted.verdict().refused(&[MissingCheck]);
    formatted.edit("base").verdict().refused(&[MissingCheck]).says("rewrote files");
    formatted.edit("base").fail("test").verdict().refused(&[CheckFailed]).is(Failed);
    let failed = story.run_writing("test", "src/a.rs", json!({ "ending": exit(1) }));
    failed.edit("base").verdict().refused(&[CheckFailed]);
}

#[test]
fn a_file_that_was_put_back_draws_a_warning() {
    let story = Story::new(TEST).run("test", json!({ "restored": listing(&["src/a.rs"]) }));
    story.verdict().verified().warns(&["restored-file"]);
}

#[test]
fn each_platform_is_a_requirement_of_its_own() {
    let story = Story::new(&format!("{TEST}platforms = ['linux/x86_64', 'macos']")).pass("test");
    let (linux, macos) = ("check:test@linux/x86_64", "check:test@macos");
    story
        .verdict()
        .refused(&[MissingCheck])
        .status(macos, Unverified)
        .says("no sealed run")
        .says("(on macos)");
    let both = story.run("test", on("macos", "aarch64", 0));
    both.verdict().verified().requires(&[linux, macos]);
    let red = story.run("test", on("macos", "aarch64", 1));
    red.verdict().refused(&[CheckFailed]).status(linux, Passed).status(macos, Failed);
}

#[test]
fn a_run_on_an_unlisted_platform_counts_only_against() {
    let story = Story::new(&format!("{TEST}platforms = ['linux/x86_64']"));
    let arm = |code| on("linux", "aarch64", code);
    story.run("test", arm(0)).verdict().refused(&[MissingCheck]);
    story.run("test", arm(0)).pass("test").verdict().verified();
    story.run("test", arm(1)).pass("test").verdict().refused(&[FlakyCheck]);
    story
        .run_writing("test", "src/a.rs", arm(0))
        .edit("base")
        .pass("test")
        .verdict()
        .refused(&[TreeMutated]);

    let base = patched(tests("-b"), arm(1));
    let shared = tolerant("platforms = ['linux/x86_64']").baseline(base).test("-b");
    shared.verdict_from_base().refused(&[CheckFailed]);
}

#[test]
fn once_the_base_ran_in_a_sandbox_a_lost_test_goes_to_a_person() {
    let sandboxed = patched(tests("+a +b ?c"), json!({ "sandbox": "landlock" }));
    let story = Story::new(JUNIT).edit("1").baseline(sandboxed);
    story.test("+a +b +d").verdict().verified();
    story.test("+a -b").verdict().refused(&[CheckFailed]).is(Regression).says("b fails");
    for results in ["+a ?b", "+a"] {
        story.test(results).verdict().refused(&[NeedsReview]).says("test-removed b");
        story.test(results).approve().verdict().verified();
    }
    story.test("+a +b").test("+a").verdict().refused(&[NeedsReview]);
}
