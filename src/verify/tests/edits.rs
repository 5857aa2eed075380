//! What a change requires, and what it may touch.

use super::*;

const MATRIX: &str = "\
[[changes]]\nname = 'docs'\npaths = ['*.md']\nrequire = ['lint']\n\
[[changes]]\nname = 'code'\npaths = ['src']\nrequire = ['test']\n\
[[changes]]\nname = 'notes'\npaths = ['*.txt']\nrequire = []\n";

fn matrix(more: &str) -> Story {
    Story::new(&format!("{TEST}{LINT}{MATRIX}{more}"))
}

fn edits(keys: &str) -> Story {
    Story::new(&format!("{TEST}[edits]\n{keys}"))
}

#[test]
fn a_pinned_change_requires_the_checks_of_its_classes() {
    let docs = matrix("").write("README.md", "1").pass("lint");
    docs.verdict_from_base().verified().requires(&["check:lint"]);
    docs.verdict().refused(&[MissingCheck]);
    docs.edit("1").pass("lint").verdict_from_base().refused(&[MissingCheck]).is(Status::Unverified);
    docs.delete("src/a.rs").pass("lint").verdict_from_base().refused(&[MissingCheck]);
    let unsealed = matrix("").edit("1");
    unsealed.ask(|request| request.base = unsealed.pinned_base()).requires(&["check:test"]);
}

#[test]
fn a_check_that_no_class_names_is_always_required() {
    let docs = matrix("[checks.audit]\ncommand = ['x']").write("README.md", "1").pass("lint");
    docs.verdict_from_base().refused(&[MissingCheck]);
    docs.pass("audit").verdict_from_base().verified();
}

#[test]
fn a_change_that_would_require_nothing_requires_everything() {
    for story in [matrix(""), matrix("").write("a.txt", "")] {
        story.pass("lint").verdict_from_base().refused(&[MissingCheck]);
        story.pass("lint").pass("test").verdict_from_base().verified();
    }
}

#[test]
fn a_path_in_no_class_is_not_waved_through() {
    let story = matrix("").write("build.rs", "").pass("test").pass("lint");
    story.verdict_from_base().refused(&[UnclassifiedChange]).has("/problems/0/paths", ["build.rs"]);
    story.verdict().verified();
}

#[test]
fn a_check_that_is_not_required_refuses_only_if_it_speaks_against() {
    let docs = matrix("").write("README.md", "1").pass("lint");
    docs.pass("test").verdict_from_base().verified().requires(&["check:test", "check:lint"]);
    docs.fail("test").verdict_from_base().refused(&[CheckFailed]);
    let timed_out = docs.run("test", json!({ "ending": { "kind": "timed-out" } }));
    timed_out.verdict_from_base().verified().requires(&["check:lint"]);
}

#[test]
fn a_contract_is_required_when_the_change_lies_in_its_scope() {
    let story =
        Story::new(&format!("contracts = 'contracts'\n{TEST}")).write("orders/b", "").as_base();
    story.edit("1").pass("test").verdict_from_base().verified();
    story.edit("1").pass("test").verdict().refused(&[MissingCheck]);
    story.write("orders/a", "").pass("test").verdict_from_base().refused(&[MissingCheck]);
}

#[test]
fn a_contracts_folder_without_a_contract_draws_a_warning() {
    let with = |folder| {
        Story::new(&format!("contracts = '{folder}'\n{TEST}"))
            .write("orders", "")
            .as_base()
            .edit("1")
            .pass("test")
    };
    with("contracts").verdict_from_base().verified().warns(&[]);
    with("other").verdict_from_base().verified().warns(&["no-contracts"]);
}

#[test]
fn edits_are_judged_only_against_a_pinned_base() {
    let story = edits("only = ['src']").edit("1").pass("test");
    story.verdict().refused(&[BaseNotPinned]).status("edits", Status::Unverified);
    let verdict = story.verdict_from_base();
    verdict
        .verified()
        .status("edits", Status::Passed)
        .has("/requirements/1/evidence", [verdict.0.head]);
}

#[test]
fn a_change_stays_within_only_and_out_of_never() {
    let story = edits("only = ['src']\nnever = ['src/keys']");
    story.edit("1").pass("test").verdict_from_base().verified();
    let outside = story.delete("README.md").pass("test").verdict_from_base();
    outside.refused(&[OutOfScope]).says("outside `only`").status("edits", Status::Failed);
    let forbidden = story.write("src/keys/a", "").pass("test").verdict_from_base();
    forbidden.refused(&[OutOfScope]).says("`never`").has("/problems/0/paths", ["src/keys/a"]);
    edits("never = ['x']").edit("1").pass("test").verdict_from_base().verified();
    edits("only = []").edit("1").pass("test").verdict_from_base().refused(&[OutOfScope]);
}

#[test]
fn an_empty_change_is_refused_where_edits_are_required() {
    edits("required = true").pass("test").verdict_from_base().refused(&[NoEdits]);
    edits("required = true").edit("1").pass("test").verdict_from_base().verified();
    edits("required = false").pass("test").verdict_from_base().verified();
}

#[test]
fn a_change_may_not_edit_the_policy_that_judges_it() {
    for rules in [TEST, &format!("{TEST}[edits]\nrequired = true")] {
        let changing = |file, contracts: Option<&str>| {
            let story = Story::new(rules).write(file, "").pass("test").seal();
            story.ask(|request| {
                request.base = story.pinned_base();
                request.policy_paths.files = vec![path("ci/policy.toml")];
                request.policy_paths.contracts = Some(contracts.map(path));
            })
        };
        for file in ["ci/policy.toml", "ci", "contracts/new.md"] {
            changing(file, Some("contracts"))
                .refused(&[OutOfScope, NeedsReview])
                .says("edits the policy");
        }
        for file in ["contracts/index.md", "contracts/deep/a.md"] {
            changing(file, Some("contracts")).refused(&[NeedsReview]);
        }
        for file in ["ci/other", "a.md"] {
            changing(file, Some("contracts")).verified();
        }
        changing("a.md", None).refused(&[OutOfScope, NeedsReview]);
    }
}

#[test]
fn ignored_files_that_the_seal_the_caller_or_a_run_saw_must_be_allowed() {
    let story = edits("allow_ignored = ['out/**']");
    let seen = |by_run: Value, by_seal: Value, by_caller: &str| {
        let sealed = story
            .run("test", json!({ "ignored": by_run }))
            .seal_with(json!({ "ignored": by_seal }));
        sealed.ask(|request| {
            (request.base, request.ignored) = (story.pinned_base(), vec![path(by_caller)])
        })
    };
    let (good, bad) = (|| listing(&["out/"]), || listing(&["out/", ".env"]));
    let cut = || json!({ "items": ["out/"], "omitted": 1 });
    seen(good(), good(), "out/a").verified();
    seen(bad(), good(), "out/a").refused(&[OutOfScope]).has("/problems/0/paths", [".env"]);
    seen(good(), bad(), "out/a").refused(&[OutOfScope]);
    seen(good(), good(), ".env").refused(&[OutOfScope]);
    seen(cut(), good(), "out/a").refused(&[OutOfScope]).says("too many");
    seen(good(), cut(), "out/a").refused(&[OutOfScope]);
    edits("never = ['x']").run("test", json!({ "ignored": bad() })).verdict_from_base().verified();
}

#[test]
fn one_run_that_counts_and_saw_no_stray_file_is_enough() {
    let stray = || json!({ "ignored": listing(&[".env"]) });
    let story =
        matrix("[checks.x]\ncommand = ['x']\nauthoritative = false\n[edits]\nallow_ignored = []");
    let docs = story.write("README.md", "1").pass("lint");
    docs.run("x", stray()).verdict_from_base().verified();
    let steered = docs.run("test", stray());
    steered.verdict_from_base().refused(&[OutOfScope]);
    steered.by("stranger").pass("test").verdict_from_base().refused(&[OutOfScope]);
    steered.pass("test").run("test", stray()).verdict_from_base().verified();
}

#[test]
fn a_link_or_submodule_in_the_place_of_a_folder_changes_what_is_below_it() {
    let story = edits("never = ['.github/**', 'vendor/lib/*.c']");
    for path in [".github", "vendor", "vendor/lib"] {
        story.write(path, "").pass("test").verdict_from_base().refused(&[OutOfScope]);
    }
    story.write("vendor/other", "").pass("test").verdict_from_base().verified();

    let class =
        "[[changes]]\nname = 'sql'\npaths = ['src/db/*.sql', 'db/*.sql']\nrequire = ['lint']";
    let below_src = matrix(class).write("src/db", "").pass("test");
    below_src.verdict_from_base().refused(&[MissingCheck]);
    below_src.pass("lint").verdict_from_base().verified();
    matrix(class).write("db", "").pass("lint").verdict_from_base().refused(&[UnclassifiedChange]);

    let reading = Story::new(&format!("{TEST}must_read = ['db/*.sql']"));
    reading.write("db", "").pass("test").verdict_from_base().refused(&[UnreadFile]);
    reading.write("dc", "").pass("test").verdict_from_base().verified();
}
