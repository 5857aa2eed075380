//! The candidate, as the caller names it; its base; and its artifacts.

use super::*;
use crate::format::predicate::Seal;
use crate::format::{Manifest, Tree};
use crate::verify::{PinnedBase, Request, decide};

fn sealed() -> Story {
    Story::new(TEST).edit("1").pass("test").seal()
}

fn artifacts(story: &Story, names: &[&str]) -> Decided {
    story.seal().ask(|request| {
        request.subjects.clear();
        request.base = story.pinned_base();
        request.artifacts = names
            .iter()
            .map(|n| crate::verify::Artifact::unnamed(*n, Digest::of(n.as_bytes())))
            .collect();
    })
}

#[test]
fn there_is_no_verdict_without_a_subject() {
    let story = sealed();
    assert!(decide(&story.evidence(), &story.policy, &Request::new(time(0))).is_err());
}

#[test]
fn every_named_subject_must_be_the_newest_seals_tree() {
    let (story, other) = (sealed(), sealed().edit("2"));
    story.ask(|request| request.subjects.push(Named::Digest(story.tree()))).verified();
    story
        .ask(|request| request.subjects.push(Named::Digest(other.tree())))
        .refused(&[SubjectMismatch]);
    other.as_it_is().refused(&[SubjectMismatch]).says("the sealed tree is");
    other
        .ask(|request| request.subjects.insert(0, Named::Digest(story.tree())))
        .refused(&[SubjectMismatch]);
    other.pass("test").seal().edit("1").as_it_is().refused(&[SubjectMismatch]);
}

#[test]
fn a_bare_commit_id_must_be_the_one_that_the_seal_states() {
    let ask = |story: &Story, id| story.ask(|request| request.subjects = vec![Named::Commit(id)]);
    let committed = sealed().committed(&commit('c')).seal();
    ask(&committed, commit('c')).verified();
    ask(&committed, commit('d')).refused(&[SubjectMismatch]);
    ask(&sealed(), commit('c')).refused(&[SubjectMismatch]).says("not committed");
}

#[test]
fn a_mismatch_names_the_paths_where_the_sealed_tree_is_known() {
    let (story, other) = (sealed(), sealed().write("new", ""));
    let verdict = other.ask(|request| request.base = story.pinned_base());
    verdict.refused(&[SubjectMismatch]).says("new (created)").has("/problems/0/paths", ["new"]);
    let recalling = |manifest: Manifest| {
        let recall = |_: &Tree, _: &Seal| Some(manifest.clone());
        other.ask(|request| request.recall = Some(&recall))
    };
    recalling(story.manifest()).refused(&[SubjectMismatch]).has("/problems/0/paths", ["new"]);
    recalling(other.manifest()).refused(&[SubjectMismatch]).has("/problems/0/paths", ());
}

#[test]
fn a_pinned_base_must_be_the_seals_by_commit_and_by_tree() {
    let story = sealed();
    let pin = |story: &Story| story.ask(|request| request.base = story.pinned_base());
    pin(&story).verified();
    pin(&story.seal_with(json!({ "base": null }))).refused(&[BaseMismatch]).says("names no base");
    pin(&story.seal_with(json!({ "base": { "tree": story.tree() } }))).refused(&[BaseMismatch]);
    let other = PinnedBase { commit: commit('c'), manifest: story.base.clone(), inferred: None };
    story.ask(|request| request.base = Some(other)).refused(&[BaseMismatch]);
}

#[test]
fn a_seals_list_of_changes_is_believed_only_if_it_leads_to_its_tree() {
    let story = Story::new(&format!("{TEST}[edits]\nnever = ['secret']"));
    let by_digest = |story: &Story| {
        story.ask(|request| {
            (request.subjects, request.base) =
                (vec![Named::Digest(story.tree())], story.pinned_base());
        })
    };
    by_digest(&story.edit("1").pass("test").seal()).verified();
    let forbidden = story.write("secret", "").pass("test");
    by_digest(&forbidden.seal()).refused(&[OutOfScope]);
    let hiding = forbidden.seal_with(json!({ "base": { "changes": listing(&[]) } }));
    by_digest(&hiding).refused(&[BaseMismatch, NoAttempt]).status("edits", Status::Unverified);
    hiding.ask(|request| request.base = story.pinned_base()).refused(&[OutOfScope]);
}

#[test]
fn an_artifact_is_a_product_of_a_run_that_counts() {
    let story = Story::new(TEST).edit("1");
    let built = story.making("app").making("lib").pass("test");
    let verdict = artifacts(&built, &["lib", "app", "lib"]);
    verdict
        .verified()
        .has("/subject/1/name", "lib")
        .has("/subject/2/name", "app")
        .has("/subject/3", ());
    artifacts(&built, &["app", "other"]).refused(&[SubjectMismatch]).says("other is not");
    for other_run in [
        built.edit("2"),
        story.making("app").by("stranger").pass("test"),
        story.making("app").run("test", json!({ "imported": true })),
        story.making("app").fail("test").excused(),
        story.making("app").at(301).pass("test"),
    ] {
        artifacts(&other_run.pass("test"), &["app"]).refused(&[SubjectMismatch]);
    }
    let tree = built.seal().ask(|request| {
        request.artifacts = vec![crate::verify::Artifact::unnamed("tree", built.tree())]
    });
    tree.refused(&[SubjectMismatch]);
}

#[test]
fn only_an_authoritative_check_that_passed_vouches_for_its_products() {
    let built = Story::new(&format!("{TEST}{LINT}")).pass("test").making("app").pass("lint");
    artifacts(&built, &["app"]).verified();
    let advisory = built.under(&format!("{TEST}{LINT}authoritative = false"));
    artifacts(&advisory, &["app"]).refused(&[SubjectMismatch]);

    let story = Story::new(&format!("{JUNIT}allow = ['pre-existing']")).edit("1");
    let red = story.baseline(tests("-a")).making("app").test("-a");
    red.verdict_from_base().verified();
    artifacts(&red, &["app"]).refused(&[SubjectMismatch]);
}

#[test]
fn the_check_that_made_an_artifact_must_hold_even_if_no_change_requires_it() {
    let rules = format!(
        "{TEST}{LINT}must_read = ['src']\n\
         [[changes]]\nname = 'docs'\npaths = ['*.md']\nrequire = ['lint']\n\
         [[changes]]\nname = 'code'\npaths = ['src']\nrequire = ['test']"
    );
    let story = Story::new(&rules).edit("1").pass("test").making("app");
    story.pass("lint").verdict_from_base().verified();
    artifacts(&story.pass("lint"), &["app"]).refused(&[UnreadFile]);
    let read = json!({ "reads": { "traced": listing(&["src/a.rs"]) } });
    artifacts(&story.run("lint", read), &["app"]).verified();
}

#[test]
fn a_clean_run_does_not_launder_the_product_of_one_that_saw_ignored_files() {
    let story = Story::new(&format!("{TEST}[edits]\nallow_ignored = ['out']"));
    let steered = story.making("old").run("test", json!({ "ignored": listing(&[".env"]) }));
    let rebuilt = steered.making("new").pass("test");
    artifacts(&rebuilt, &["new"]).verified();
    artifacts(&rebuilt, &["old"]).refused(&[SubjectMismatch]);
    artifacts(&steered, &["old"]).refused(&[OutOfScope]);
}
