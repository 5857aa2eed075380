//! `attestry approve`, and which approvals count.

use serde_json::json;

use super::*;

#[test]
fn approve_shows_each_concern_and_signs_only_a_yes_at_a_terminal() {
    let project = weakened();
    project.write(".gitignore", "out/\n");
    judge(&project).refused(&["needs-review"]);
    project.sh("echo y | attestry approve").exits(2).says("no terminal");
    for no in ["n\n", "\n", "\x04"] {
        approve(&project, &[], no).exits(1).says("test-edited").says("guarded-path: .gitignore");
    }
    project.verify(&[]).refused(&["needs-review"]);
    let id = approve(&project, &[], "y\n").says("tests/price.sh").id();
    let verdict = project.verify(&[]);
    let review = verdict.verified().requirement("review");
    assert_eq!((&review["approvers"], &review["evidence"]), (&json!(["local"]), &json!([id])));
    approve(&project, &[], "").ok().says("nothing waits");
    project.write("price", "190\n\n");
    approve(&project, &[], "y\n").exits(2).says("nothing to approve yet");
    project.sh("git checkout -q .; rm .gitignore; echo 1 >price; attestry check").exits(1);
    approve(&project, &[], "y\n").exits(1).says("the verdict is rejected: check-failed");
}

#[test]
fn a_review_before_any_check_is_of_the_inferred_base_and_of_no_later_revert() {
    let project = weakened();
    let approved = project.commit();
    review(&project, &json!({ "verdict": "approve" }), &[]).ok();
    judge(&project).verified();
    project.git(&["checkout", "main", "--", "."]);
    let later = project.commit();
    project.git(&["checkout", &approved, "--", "."]);
    project.check(&["--base", &later]).ok();
    project.verify(&["--base", &later]).refused(&["needs-review"]).says("was given on the base");
}

#[test]
fn review_refuses_where_the_base_cannot_be_found() {
    let project = weakened();
    let base = project.head();
    project.git(&["branch", "-D", "main"]);
    let approval = json!({ "verdict": "approve" });
    review(&project, &approval, &[]).exits(2).says("--base");
    review(&project, &approval, &["--base", &base]).ok();
}

#[test]
fn an_approval_with_no_base_does_not_count_against_one() {
    let project = Project::new(&format!("{PASSING}[review]"));
    let (base, approval) = (project.head(), json!({ "verdict": "approve" }));
    project.write("src/a.txt", "two\n");
    review(&project, &approval, &["--key", "../reviewer.key"]).ok().says("on no base");
    project.check(&["--base", &base]).ok();
    project.verify(&["--base", &base]).refused(&["missing-review"]).says("names no base");
    review(&project, &approval, &["--key", "../reviewer.key"]).ok();
    project.seal();
    project.verify(&["--base", &base]).verified();
}

#[test]
fn an_approval_that_lists_what_was_read_clears_only_the_concerns_that_it_covers() {
    let project = weakened();
    project.write(".gitignore", "out/\n");
    project.check(&[]).ok();
    for (read, is_enough) in [
        ("README.md", false),
        ("tests/price.sh", false),
        (".gitignore", false),
        (".gitignore, tests/", true),
    ] {
        project.write(
            "../review.md",
            format!("$ sh tests/price.sh\nok\n\nRead: {read}\nFinding counts: none\n\nOverall: approve\n"),
        );
        project.sh("attestry review ../review.md; attestry seal").ok();
        let verdict = project.verify(&[]);
        match is_enough {
            true => verdict.verified(),
            false => verdict.refused(&["needs-review"]).says("no approval lists"),
        };
    }
}

#[test]
fn only_an_approval_that_counts_is_evidence() {
    let project = Project::new(&format!("{PASSING}[review]"));
    project.keygen("stranger");
    let ids = ["../stranger.key", "../lead.key"]
        .map(|key| review(&project, &json!({ "verdict": "approve" }), &["--key", key]).id());
    assert_eq!(judge(&project).verified().requirement("review")["evidence"], json!([ids[1]]));
}

/// A pull request that `github:ann` may approve, with one checked commit.
struct PullRequest {
    project: Project,
    base: String,
}

const NOON: &str = "2026-01-01T12:00:00Z";

impl PullRequest {
    fn new() -> Self {
        let project = Project::new(PASSING);
        project.policy(&format!("{PASSING}[review]\npeople = ['github:ann']"));
        edit_policy(&project, r#""run", "seal""#, r#""run", "seal", "relay""#);
        let this = Self { base: project.commit(), project };
        this.push("two");
        this
    }

    /// Commits at eleven, and checks.
    fn push(&self, text: &str) {
        self.project.write("src/a.txt", text);
        self.project.sh("GIT_COMMITTER_DATE=2026-01-01T11:00:00Z git commit -qam work").ok();
        self.project.check(&["--base", &self.base]).ok();
    }

    fn relay(&self, id: u64, user: Value, state: &str, submitted: &str) -> Verdict {
        let listed = json!([{
            "id": id, "user": user, "state": state, "commit_id": self.project.head(), "submitted_at": submitted,
            "html_url": "https://github.com/o/r/pull/1", "pull_request_url": "https://api.github.com/repos/o/r/pulls/1",
        }]);
        review(&self.project, &listed, &["--from", "github"]).ok();
        self.project.seal();
        self.project.verify(&["--base", &self.base])
    }

    fn approved() -> Self {
        let this = Self::new();
        this.relay(11, user("ann", 501), "APPROVED", NOON).verified();
        this
    }
}

fn user(login: &str, id: u64) -> Value {
    json!({ "login": login, "id": id })
}

#[test]
fn the_verdict_names_who_approved() {
    let PullRequest { project, base } = PullRequest::approved();
    assert_eq!(
        project.verify(&["--base", &base]).requirement("review")["approvers"],
        json!(["github:ann"])
    );
    project
        .sh(&format!("verify-bundle --policy attestry.toml --base {base}"))
        .ok()
        .says("approved by github:ann");
}

#[test]
fn one_review_is_of_one_tree() {
    let request = PullRequest::approved();
    request.push("nobody read this");
    request.relay(11, user("ann", 501), "APPROVED", NOON).refused(&["missing-review"]);
    request.relay(12, user("ann", 501), "APPROVED", NOON).verified();
}

#[test]
fn an_approval_from_before_its_commit_does_not_count() {
    let request = PullRequest::new();
    request
        .relay(11, user("ann", 501), "APPROVED", "2026-01-01T10:59:59Z")
        .refused(&["missing-review"]);
    request.relay(12, user("ann", 501), "APPROVED", "2026-01-01T11:00:00Z").verified();
}

#[test]
fn a_dismissal_withdraws_its_review_whoever_is_listed() {
    for author in [user("ann-2", 501), user("other", 7), Value::Null] {
        let request = PullRequest::approved();
        request.relay(10, user("other", 7), "DISMISSED", NOON).verified();
        request.relay(11, author, "DISMISSED", NOON).refused(&["missing-review"]);
    }
}

#[test]
fn a_person_is_known_by_account_and_not_by_login() {
    let request = PullRequest::approved();
    request.relay(12, user("ann-2", 501), "CHANGES_REQUESTED", NOON).refused(&["review-failed"]);
    request.relay(13, user("ann", 999), "APPROVED", NOON).refused(&["review-failed"]);
    request.relay(14, user("ann-2", 501), "APPROVED", NOON).verified();
}

#[test]
fn the_loss_of_a_failing_draft_is_approved_once_and_not_again_for_each_later_change() {
    let project = Project::empty();
    project.write("tests/result", "1..1\nok 1 - old\n");
    project.sh("attestry init --no-try -- bash -c 'cat tests/res*'").ok();
    edit_policy(&project, "[checks.test]\n", "[checks.test]\ntest_output = 'tap'\n");
    project.commit();
    let abandon_a_draft = |name: &str| {
        project.write("tests/result", "1..2\nok 1 - old\nnot ok 2 - draft\n");
        project.write(name, "");
        judge(&project).refused(&["check-failed"]);
        project.git(&["checkout", "tests"]);
        project.commit();
    };
    let go_on = |name: &str| {
        project.write(name, "");
        project.commit();
        judge(&project)
    };
    abandon_a_draft("one");
    assert_eq!(concerns(go_on("two").refused(&["needs-review"])), ["test-removed"]);
    go_on("three").refused(&["needs-review"]);
    approve(&project, &[], "y\n").ok();
    go_on("four").verified();

    abandon_a_draft("five");
    assert_eq!(concerns(go_on("six").refused(&["needs-review"])), ["test-removed"]);
}
