//! The reviews of a pull request, as GitHub's REST API lists them: its schema `pull-request-review`.

mod gitlab;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

pub use self::gitlab::gitlab;
use super::input::{self, bounded};
use crate::error::{Error, Result};
use crate::format::{CommitId, Time, json};

const FIX: &str = r#"save the output of `gh api --paginate repos/OWNER/REPO/pulls/NUMBER/reviews`, or write a list with all of these keys: [{"id": 1, "user": {"login": "LOGIN"}, "state": "APPROVED", "commit_id": "FULL-COMMIT-ID", "submitted_at": "2027-01-31T12:00:00Z", "html_url": "https://github.com/OWNER/REPO/pull/7", "pull_request_url": "https://api.github.com/repos/OWNER/REPO/pulls/7"}]"#;

/// The keys of every review, besides its id.
const KEYS: [&str; 6] =
    ["user", "state", "commit_id", "submitted_at", "html_url", "pull_request_url"];

/// A review that decides something.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Review {
    pub id: u64,
    /// `github:login` or `gitlab:name`, in lower case.
    pub person: String,
    /// The forge's number for that person.
    pub account: Option<u64>,
    pub state: State,
    /// Nothing if the forge no longer has the commit, or a force push brought it after the approval.
    pub commit: Option<CommitId>,
    /// A dismissed review keeps the time at which it was given. The list does not say when it was
    /// dismissed, nor what it had decided.
    pub submitted: Time,
    pub url: String,
    pub pull_request: PullRequest,
    pub body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Approved,
    ChangesRequested,
    Dismissed,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRequest {
    /// The address that it is cloned from, such as `https://github.com/owner/name`.
    pub repository: String,
    pub number: u64,
}

/// Every review that decides something, oldest first. All are of one pull request, whose events may
/// be listed with them.
pub fn github(bytes: &[u8]) -> Result<Vec<Review>> {
    let text = input::decode(bytes, FIX)?;
    let (mut reviews, mut pushes) = (BTreeMap::<u64, Review>::new(), Vec::new());
    for page in serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>() {
        let page = page.map_err(|e| input::explain(&e, 1, FIX))?;
        let items = match json::parse(page.get().as_bytes())? {
            Value::Array(items) => items,
            other => return Err(not_reviews(&other)),
        };
        // `--slurp` puts the pages in one more array.
        let items = items.into_iter().flat_map(|item| match item {
            Value::Array(page) => page,
            item => vec![item],
        });
        for item in items {
            if let Some(event) = item["event"].as_str() {
                if event == "head_ref_force_pushed" {
                    let push = ForcePush::deserialize(&item);
                    pushes.push(push.map_err(|e| refusal(format!("a force push: {e}")))?);
                }
                continue;
            }
            let Some(review) = review(&item)? else { continue };
            if reviews.values().next().is_some_and(|one| one.pull_request != review.pull_request) {
                return Err(refusal("the reviews are of more than one pull request"));
            }
            if *reviews.entry(review.id).or_insert_with(|| review.clone()) != review {
                return Err(refusal(format!("review {} is there twice, and differs", review.id)));
            }
        }
    }
    let mut reviews = Vec::from_iter(reviews.into_values());
    reviews.sort_by_key(|review| (review.submitted, review.id));
    // GitHub may list an approval under the commit that a later force push brought.
    for review in reviews.iter_mut().filter(|review| review.state == State::Approved) {
        let brought_it = |push: &ForcePush| {
            push.created_at >= review.submitted
                && (push.commit_id.is_none() || push.commit_id == review.commit)
        };
        if pushes.iter().any(brought_it) {
            review.commit = None;
        }
    }
    Ok(reviews)
}

#[derive(Deserialize)]
struct ForcePush {
    created_at: Time,
    /// The new head.
    commit_id: Option<CommitId>,
}

#[derive(Deserialize)]
struct Listed {
    user: Option<User>,
    state: String,
    commit_id: Option<CommitId>,
    submitted_at: Option<Time>,
    html_url: String,
    pull_request_url: String,
    body: Option<String>,
}

#[derive(Deserialize)]
struct User {
    login: String,
    id: Option<u64>,
}

fn review(item: &Value) -> Result<Option<Review>> {
    let Some(id) = item["id"].as_u64() else { return Err(not_reviews(item)) };
    let wrong = |cause: String| refusal(format!("review {id}: {}", bounded(&cause)));
    // A key that may be null must still be there: a filter that dropped it would hide an objection.
    let decides = !matches!(item["state"].as_str(), Some("COMMENTED" | "PENDING"));
    let is_missing = |key: &&str| item.get(key).is_none() && (decides || *key != "submitted_at");
    let missing = Vec::from_iter(KEYS.into_iter().filter(is_missing));
    if !missing.is_empty() {
        return Err(wrong(format!("it has no `{}`", missing.join("`, `"))));
    }
    let listed = Listed::deserialize(item).map_err(|e| wrong(e.to_string()))?;
    let state = match listed.state.as_str() {
        "APPROVED" => State::Approved,
        "CHANGES_REQUESTED" => State::ChangesRequested,
        "DISMISSED" => State::Dismissed,
        "COMMENTED" | "PENDING" => return Ok(None),
        other => return Err(wrong(format!("unknown state `{other}`"))),
    };
    // The account was deleted. GitHub then shows `ghost`, and a dismissal still withdraws.
    let ghost = (state == State::Dismissed).then(|| User { login: "ghost".into(), id: None });
    let Some(User { login, id: account }) = listed.user.or(ghost) else { return Ok(None) };
    // Lower case is unambiguous only in ASCII, and a login has nothing else.
    if login.is_empty() || login.len() > 100 || !login.bytes().all(|b| b.is_ascii_graphic()) {
        return Err(wrong(format!("{login:?} is not a login")));
    }
    let address = &listed.pull_request_url;
    Ok(Some(Review {
        id,
        person: format!("github:{}", login.to_ascii_lowercase()),
        account,
        state,
        commit: listed.commit_id,
        submitted: listed.submitted_at.ok_or_else(|| wrong("it has no `submitted_at`".into()))?,
        url: bounded(&listed.html_url),
        pull_request: pull_request(address)
            .ok_or_else(|| wrong(format!("{address:?} is not the address of a pull request")))?,
        body: bounded(&listed.body.unwrap_or_default().replace("\r\n", "\n")),
    }))
}

/// GitHub's own API is at `api.HOST`, and that of a company's server at `HOST/api/v3`.
fn pull_request(address: &str) -> Option<PullRequest> {
    let (scheme, rest) = address.split_once("://").filter(|_| address.len() <= input::TEXT)?;
    let parts = Vec::from_iter(rest.split('/'));
    let (host, owner, name, number) = match parts[..] {
        [host, "repos", owner, name, "pulls", n] => (host.strip_prefix("api.")?, owner, name, n),
        [host, "api", "v3", "repos", owner, name, "pulls", n] => (host, owner, name, n),
        _ => return None,
    };
    let repository = format!("{scheme}://{host}/{owner}/{name}");
    let whole = matches!(scheme, "https" | "http") && !parts.contains(&"");
    whole.then_some(PullRequest { repository, number: number.parse().ok()? })
}

fn not_reviews(value: &Value) -> Error {
    match value["message"].as_str() {
        Some(message) => Error::new(format!("GitHub answered with an error: {}", bounded(message)))
            .with_fix(
                "check the repository, the number, and that the token may read pull requests",
            ),
        None => refusal("it is not a list of a pull request's reviews"),
    }
}

fn refusal(cause: impl Into<String>) -> Error {
    Error::new(cause).with_fix(FIX)
}
