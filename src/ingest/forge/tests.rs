use super::*;
use crate::ingest::testing::as_saved;

const PAGES: &str = include_str!("../../../fuzz/seeds/forge/pages.json");

fn refused(text: &str) -> String {
    let error = github(text.as_bytes()).unwrap_err();
    assert!(error.fix().is_some(), "{error}");
    error.message().into()
}

#[test]
fn the_reviews_that_decide_come_oldest_first() {
    let reviews = github(PAGES.as_bytes()).unwrap();
    let seen = Vec::from_iter(reviews.iter().map(|r| (&*r.person, r.state, r.commit.is_some())));
    assert_eq!(
        seen[..2],
        [
            ("github:reviewer-b", State::ChangesRequested, false),
            ("github:checker[bot]", State::Dismissed, true)
        ]
    );
    let approval = Review {
        account: None,
        id: 5_000_000_001,
        person: "github:reviewer-a".into(),
        state: State::Approved,
        commit: "a".repeat(40).parse().ok(),
        submitted: "2026-01-03T10:00:00Z".parse().unwrap(),
        url: "https://github.com/o/r/pull/12#pullrequestreview-5000000001".into(),
        pull_request: PullRequest { repository: "https://github.com/o/r".into(), number: 12 },
        body: "Très bien ][\nShip it".into(),
    };
    assert_eq!(reviews[2..], [approval]);
}

#[test]
fn pages_read_the_same_however_they_are_joined_or_saved() {
    let merged = PAGES.replace("\n][\n", ",");
    let slurped = format!("[{}]", PAGES.replace("\n][\n", "],["));
    let joined = [merged, slurped, PAGES.repeat(2)].map(String::into_bytes);
    for bytes in as_saved(PAGES).into_iter().chain(joined) {
        assert_eq!(github(&bytes).unwrap(), github(PAGES.as_bytes()).unwrap());
    }
    for none in ["[]", "[[]]", "[]\n[]"] {
        assert_eq!(github(none.as_bytes()).unwrap(), []);
    }
}

#[test]
fn what_is_not_a_whole_list_is_refused() {
    let error = r#"{"message":"Bad credentials"}"#;
    for text in [error.into(), format!("{PAGES}{error}"), format!("[[],{error}]")] {
        assert_eq!(refused(&text), "GitHub answered with an error: Bad credentials");
    }
    assert_eq!(refused(" \n"), "the file is empty");
    assert!(refused(&PAGES[..PAGES.len() - 9]).contains("cut short"));
    assert!(refused("gh: Not Found").starts_with("line 1"));
    for text in [r#"{"reviews":[]}"#, "[1]", "[[[]]]"] {
        assert!(refused(text).contains("not a list"));
    }
}

#[test]
fn a_review_that_is_not_certain_is_refused() {
    for (from, to, cause) in [
        ("CHANGES_REQUESTED", "VETOED", "review 2: unknown state `VETOED`"),
        ("\"user\"", "\"author\"", "no `user`"),
        ("\"commit_id\"", "\"commit\"", "no `commit_id`"),
        ("submitted_at", "at", "no `submitted_at`"),
        ("aaaa", "", "not a full commit id"),
        ("Reviewer-A", "\u{212a}", "not a login"),
        ("pulls/12", "issues/12", "not the address"),
        ("pulls/12", "pulls/13", "more than one pull request"),
        ("\"id\": 6", "\"id\": 2", "there twice"),
    ] {
        let message = refused(&PAGES.replacen(from, to, 1));
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn one_error_names_every_missing_key_and_its_fix_is_a_list_that_reads() {
    let message = refused(r#"[{"id": 1, "user": null, "state": "APPROVED"}]"#);
    assert!(message.ends_with("no `commit_id`, `submitted_at`, `html_url`, `pull_request_url`"));
    let sample = FIX[FIX.find('[').unwrap()..].replace("FULL-COMMIT-ID", &"a".repeat(40));
    assert_eq!(github(sample.as_bytes()).unwrap()[0].state, State::Approved);
}

#[test]
fn a_company_server_names_its_own_repository_and_a_body_is_bounded() {
    let text = PAGES.replace("api.github.com", "git.example.org/api/v3");
    let reviews = github(text.replace("Ship it", &"word ".repeat(9000)).as_bytes()).unwrap();
    assert_eq!(reviews[2].pull_request.repository, "https://git.example.org/o/r");
    assert!(reviews[2].body.ends_with("word …") && reviews[2].body.len() < input::TEXT + 8);
}

#[test]
fn an_approval_is_not_of_a_commit_that_a_later_force_push_brought() {
    let has_commit = |at: &str, commit: &str| {
        let events = format!(
            r#"[{{"event":"labeled"}},{{"event":"head_ref_force_pushed","created_at":"{at}","commit_id":{commit}}}]"#
        );
        github(format!("{PAGES}{events}").as_bytes()).unwrap()[2].commit.is_some()
    };
    let [approved, other] = ["a", "b"].map(|digit| format!("{:?}", digit.repeat(40)));
    assert!(has_commit("2026-01-03T09:00:00Z", &approved));
    assert!(has_commit("2026-01-03T11:00:00Z", &other));
    assert!(!has_commit("2026-01-03T11:00:00Z", &approved));
    assert!(!has_commit("2026-01-03T11:00:00Z", "null"));
}

#[test]
fn a_note_on_gitlab_is_of_the_version_before_it_and_stands_only_while_it_is_listed() {
    let mut listed: Value =
        serde_json::from_str(include_str!("../../../fuzz/seeds/forge/gitlab.json")).unwrap();
    let request = PullRequest { repository: "https://gitlab.com/o/r".into(), number: 7 };
    let read = |listed: &Value| {
        let reviews = gitlab(listed, &request).unwrap().into_iter();
        let told =
            |it: Review| format!("{} {:?} {:.1}", it.person, it.state, it.commit.unwrap().as_str());
        Vec::from_iter(reviews.map(told))
    };
    assert_eq!(read(&listed), ["gitlab:one Approved a", "gitlab:two ChangesRequested b"]);
    let mut own = listed.clone();
    own["author"]["id"] = 1.into();
    assert_eq!(read(&own)[..2], ["gitlab:one Approved a", "gitlab:one Dismissed a"]);
    own["author"] = Value::Null;
    assert!(gitlab(&own, &request).is_err());
    listed["approved_by"] = Value::Array(Vec::new());
    assert_eq!(read(&listed)[..2], ["gitlab:one Approved a", "gitlab:one Dismissed a"]);
    listed["approved_by"] = Value::Null;
    assert!(gitlab(&listed, &request).is_err());
}
