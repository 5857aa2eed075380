//! The chain of seals, and the rules for the newest.

use super::*;
use crate::verify::ledger::authenticate::Signed;
use crate::verify::ledger::record::count_signers;
use crate::verify::{decide, inspect_chain};

fn passing() -> Story {
    Story::new(TEST).pass("test")
}

#[test]
fn there_is_no_attempt_without_a_trusted_seal() {
    passing().verdict().verified();
    Story::new(TEST).as_it_is().refused(&[NoAttempt, MissingCheck]).says("holds no seal");
    let unsealed = [NoAttempt, MissingCheck, UnsealedRecord];
    passing().as_it_is().refused(&unsealed).has("/head", ());
    passing().by("stranger").verdict().refused(&unsealed).says("not in the policy").warns(&[]);
    passing().by("").verdict().refused(&unsealed);
    passing().by("alice").verdict().refused(&unsealed).says("`alice` lacks the seal role");
}

#[test]
fn a_deleted_record_or_seal_is_missed_in_any_attempt() {
    let failed = Story::new(TEST).fail("test");
    let first = failed.seal();
    let story = first.edit("1").pass("test").seal();
    story.as_it_is().verified();
    story.without(failed.last).as_it_is().refused(&[MissingRecord]).says("of attempt 1");
    let verdict = story.without(first.last).as_it_is();
    verdict.refused(&[MissingRecord, UnsealedRecord]).says("the previous seal");
}

#[test]
fn a_trusted_record_must_be_sealed_and_a_strangers_is_ignored() {
    let sealed = passing().seal();
    sealed.pass("test").as_it_is().refused(&[UnsealedRecord]);
    sealed.pass("test").verdict().verified();
    sealed.by("stranger").fail("test").as_it_is().verified().warns(&["ignored-record"]);
    sealed.by("alice").fail("test").as_it_is().verified().warns(&["ignored-record"]);
}

#[test]
fn an_untrusted_seal_does_not_seal_what_it_lists() {
    let story = passing().seal().fail("test").by("stranger").seal();
    story.as_it_is().refused(&[UnsealedRecord]).has("/attempt", 1);
    story.verdict().refused(&[FlakyCheck]);
}

#[test]
fn history_needs_no_trusted_signature_so_keys_can_rotate() {
    let old = Story::new(TEST).by("retired").fail("test").by("retired").seal();
    old.edit("1").pass("test").verdict().verified().warns(&["untrusted-record"]);
    old.pass("test").verdict().refused(&[FlakyCheck]);
}

#[test]
fn two_newest_seals_are_a_fork_until_one_seal_follows_both() {
    let start = Story::new(&format!("{TEST}{LINT}")).seal();
    let forked = start.pass("test").seal().seal().merge(&start.pass("lint").seal());
    forked.as_it_is().refused(&[ForkedChain]).says("2 seals").has("/attempt", 3);
    forked.verdict().verified().has("/attempt", 4);
}

#[test]
fn an_attempt_is_numbered_one_above_its_highest_parent() {
    for attempt in [0, 2, u32::MAX] {
        let story = passing().seal_with(json!({ "attempt": attempt }));
        story.as_it_is().refused(&[BrokenChain]);
    }
    passing().seal().seal_with(json!({ "attempt": 1 })).as_it_is().refused(&[BrokenChain]);
    passing().seal().seal_with(json!({ "attempt": 2 })).as_it_is().verified();
}

#[test]
fn a_seal_lists_seals_as_previous_and_other_records_as_records() {
    let run = passing();
    run.seal_with(json!({ "previous": [run.last] })).as_it_is().refused(&[BrokenChain]);
    let first = run.seal();
    first.seal_with(json!({ "records": [first.last] })).as_it_is().refused(&[BrokenChain]);
    first.verdict().verified();
}

#[test]
fn a_malformed_record_breaks_the_chain() {
    let malformed = passing().record("check", "ci", json!({ "name": "test" }));
    malformed.verdict().refused(&[UnsealedRecord]);
    malformed.listed().verdict().refused(&[BrokenChain]).says("malformed");
}

#[test]
fn a_sealed_record_of_an_unknown_type_gives_no_verdict() {
    let unknown = |signer| passing().record("veto", signer, json!({}));
    for story in [unknown("alice"), unknown("stranger")].map(|story| story.listed().seal()) {
        let error = decide(&story.evidence(), &story.policy, &story.request()).unwrap_err();
        assert!(error.message().contains("urn:attestry:veto:v1"), "{error}");
    }
    unknown("alice").verdict().refused(&[UnsealedRecord]);
    unknown("stranger").verdict().verified();
}

#[test]
fn the_newest_seal_needs_its_threshold_of_the_named_signers() {
    let story = passing().under(&format!("{TEST}[seal]\nsigners = ['ci', 'farm']\nthreshold = 2"));
    story.by("ci farm").verdict().verified();
    story.seal().by("ci farm").verdict().verified();
    for signers in ["ci", "ci ci", "ci dev", "ci stranger"] {
        story.by(signers).verdict().refused(&[NoAttempt]).says("and has 1");
    }
    story.by("ci farm").seal().verdict().refused(&[NoAttempt]);
    story.under(&format!("{TEST}[seal]\nthreshold = 2")).by("ci dev farm").verdict().verified();
}

#[test]
fn signers_and_keys_each_count_once() {
    let ids: Vec<_> = passing().policy.all_signers().map(|(id, _)| id).collect();
    let count = |pairs: &[(usize, u8)]| {
        let signed = |&(signer, key): &(usize, u8)| Signed {
            signer: ids[signer],
            key: Digest::of(&[key]),
            stamped: None,
        };
        count_signers(&pairs.iter().map(signed).collect::<Vec<_>>())
    };
    assert_eq!(count(&[(0, 1), (0, 2)]), 1);
    assert_eq!(count(&[(0, 1), (1, 1)]), 1);
    assert_eq!(count(&[(0, 1), (0, 2), (1, 1)]), 2);
    assert_eq!(count(&[(0, 1), (0, 2), (1, 2)]), 2);
    assert_eq!(count(&[(0, 1), (0, 2), (1, 1), (2, 2)]), 2);
}

#[test]
fn the_newest_seal_must_be_fresh() {
    let story = passing().under(&format!("max_age = '1d'\n{TEST}"));
    story.at(-DAY).verdict().verified();
    story.at(-DAY - 1).verdict().refused(&[StaleEvidence]).says("the newest seal");
    story.at(-DAY - 1).seal().verdict().verified();
    passing().at(300).verdict().verified();
    passing().at(301).verdict().refused(&[StaleEvidence]).says("in the future");
}

#[test]
fn a_chain_is_for_one_task_and_it_is_the_callers() {
    let sealed = passing().seal();
    sealed.ask(|request| request.task = Some("main".into())).verified();
    sealed.ask(|request| request.task = Some("other".into())).refused(&[TaskMismatch]);
    let other = json!({ "meta": { "task": "other" } });
    passing().run("test", other.clone()).verdict().refused(&[TaskMismatch]);
    Story::new(TEST).seal_with(other).pass("test").verdict().refused(&[TaskMismatch]);
}

#[test]
fn max_attempts_counts_distinct_trees() {
    let two = Story::new(&format!("max_attempts = 2\n{TEST}")).seal().edit("1").seal().seal();
    two.pass("test").verdict().verified();
    two.edit("2").pass("test").verdict().refused(&[TooManyAttempts]);
}

#[test]
fn head_and_extends_catch_a_chain_that_was_cut_back() {
    let first = passing().seal();
    let second = first.seal();
    second.ask(|request| request.head = Some(second.last)).verified();
    second.ask(|request| request.head = Some(first.last)).refused(&[HeadMismatch]);
    first.ask(|request| request.head = Some(second.last)).refused(&[HeadMismatch]);
    for id in [passing().last, first.last, second.last] {
        second.ask(|request| request.extends = Some(id)).verified();
    }
    first.ask(|request| request.extends = Some(second.last)).refused(&[HeadMismatch]);
    let stray = first.by("stranger").seal();
    stray.ask(|request| request.extends = Some(stray.last)).refused(&[HeadMismatch]);
}

#[test]
fn a_cosigner_is_told_the_newest_seal_and_what_is_wrong_below_it() {
    let inspect = |story: &Story| inspect_chain(&story.evidence(), &story.policy, time(0)).unwrap();
    let sealed = passing().seal();
    assert_eq!(inspect(&sealed), (Some(sealed.last), Vec::new()));
    assert_eq!(inspect(&sealed.without(passing().last)).1[0].code, MissingRecord);
}
