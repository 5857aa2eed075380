//! A refused history stays refused, whatever is done to it without a trusted key, also after an
//! honest key has sealed it again. The verifier pins an id that the chain extends, since the threat
//! model says that a chain can otherwise be cut back or started anew.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

use super::opinions::{REVIEWED, with_a_revert, with_an_excused_base_run};
use super::repositories::{OURS, THEIRS, waive, with_a_waiver_elsewhere};
use super::*;

const ROUNDS: u32 = 24;

#[derive(Clone, Copy, Debug)]
enum Move {
    Drop,
    Unsign,
    SignAsStranger,
    Seal,
    /// A seal that starts a chain of its own.
    SealAlone,
    Excuse,
    Approve,
    /// A copy of a record that says all went well.
    Whitewash,
    SpliceOne,
    SpliceAll,
}

impl Move {
    const ALL: &[Self] = {
        use Move::*;
        &[
            Drop,
            Unsign,
            Unsign,
            SignAsStranger,
            Seal,
            Seal,
            SealAlone,
            Excuse,
            Approve,
            Whitewash,
            SpliceOne,
            SpliceAll,
        ]
    };

    fn make(self, at: Index, lines: &mut Vec<String>, donor: &[String], project: &Project) {
        let place = at.index(lines.len());
        let (line, last) = (lines[place].clone(), lines[lines.len() - 1].clone());
        match self {
            Self::Drop => drop(lines.remove(place)),
            Self::Unsign => lines[place] = unsigned(&payload(&line)),
            Self::SignAsStranger => lines[place] = project.forge("stranger", &payload(&line)),
            Self::Seal => lines.push(forged_seal(lines)),
            Self::SealAlone => lines.push(altered(&forged_seal(&[line]), |seal| {
                seal["predicate"]["attempt"] = 1.into();
                seal["predicate"]["previous"] = json!([]);
            })),
            Self::Excuse => {
                let excusal = json!({ "target": id_of(&line), "as": "excused", "note": "why" });
                lines.push(forged(&last, "resolution", excusal));
            }
            Self::Approve => {
                let opinion = json!({ "stance": "approve", "objections": [], "verdicts": [], "findings": [], "read": [] });
                let review = json!({ "source": digest(""), "opinion": opinion, "documents": [] });
                lines.push(forged(&last, "review", review));
            }
            Self::Whitewash => lines.push(altered(&line, |record| {
                let predicate = record["predicate"].as_object_mut().unwrap();
                predicate.retain(|key, _| !["base", "scan"].contains(&key.as_str()));
                predicate.insert("ending".into(), json!({ "kind": "exited", "code": 0 }));
            })),
            Self::SpliceOne => lines.push(at.get(donor).clone()),
            Self::SpliceAll => lines.extend_from_slice(donor),
        }
    }
}

/// `donor` holds trusted lines from elsewhere. After the rounds, `remedy` is the honest way out.
fn stays_refused(project: &Project, pins: &[&str], donor: &[String], remedy: impl Fn(&Project)) {
    project.keygen("stranger");
    let history = project.lines();
    let head = id_of(history.last().unwrap());
    let verify = [&["verify", "--policy", "attestry.toml", "--extends", &head], pins].concat();
    assert!([1, 4].contains(&project.attestry(&verify).status));

    let moves = prop::collection::vec((select(Move::ALL), any::<Index>()), 1..4);
    let (rng_seed, failure_persistence) = (RngSeed::Fixed(11), None);
    let config = Config {
        cases: ROUNDS,
        max_shrink_iters: 20,
        rng_seed,
        failure_persistence,
        ..Config::default()
    };
    // With a pinned base, `check` runs the base again, and so is itself a remedy.
    let steps: &[&str] = if pins.contains(&"--base") { &["seal"] } else { &["seal", "check"] };
    let sealed = Cell::new(0);
    let rounds = TestRunner::new(config).run(&(moves, select(steps)), |(moves, honest)| {
        let mut lines = history.clone();
        for (one, at) in moves {
            if !lines.is_empty() {
                one.make(at, &mut lines, donor, project);
            }
        }
        project.set_lines(&lines);
        prop_assert_ne!(project.attestry(&verify).status, 0);
        if project.attestry(&[honest]).status != 2 {
            sealed.set(sealed.get() + 1);
        }
        prop_assert_ne!(project.attestry(&verify).status, 0);
        Ok(())
    });
    rounds.unwrap();
    assert!(sealed.get() >= ROUNDS / 3, "the sealer took only {} histories", sealed.get());

    project.set_lines(&history);
    remedy(project);
    project.attestry(&verify).ok();
}

/// The lines that `work` adds as another repository with the same keys, tree and task.
fn abroad(project: &Project, work: impl Fn(&Project)) -> Vec<String> {
    let history = project.lines();
    project.remove(BUNDLE);
    project.forget_refs();
    project.git(&["config", "remote.origin.url", THEIRS]);
    work(project);
    let theirs = project.lines();
    project.git(&["config", "remote.origin.url", OURS]);
    project.set_lines(&history);
    theirs
}

fn approve(project: &Project) {
    project.opine("reviewer", "approve", &[]).ok();
    project.seal();
}

#[test]
fn a_failure_beside_a_pass() {
    let project = Project::new("[checks.test]\nshell = 'test -e ../works'\n");
    project.check(&[]).exits(1);
    project.write("../works", "");
    project.check(&[]).exits(1);
    let failure = project.lines().remove(0);
    let excuse = |project: &Project| {
        project.settle(&id_of(&failure), "excused");
        project.seal();
    };
    let donor = abroad(&project, |project| {
        project.set_lines(std::slice::from_ref(&failure));
        excuse(project);
    });
    stays_refused(&project, &[], &donor, excuse);
}

#[test]
fn a_test_that_the_base_had() {
    let project = Project::new(TESTS);
    let base = project.commit_tests("a b");
    project.commit_tests("a");
    project.check(&["--base", &base]).ok().says("test-removed");
    let donor = abroad(&project, |project| {
        project.check(&[]).ok();
    });
    stays_refused(&project, &[], &donor, |project| {
        project.commit_tests("a b c");
        project.check(&[]).ok();
    });
}

#[test]
fn an_excused_run_on_the_base() {
    let (project, base) = with_an_excused_base_run();
    let run_both = |project: &Project| {
        project.check(&["--base", &base, "--baseline"]).ok();
    };
    stays_refused(&project, &["--base", &base], &abroad(&project, run_both), run_both);
}

#[test]
fn an_approval_that_was_withdrawn() {
    let project = Project::new(REVIEWED);
    project.check(&[]).ok();
    approve(&project);
    project.opine("reviewer", "reject", &[]).ok();
    project.seal();
    stays_refused(&project, &[], &abroad(&project, approve), approve);
}

#[test]
fn an_approval_on_another_base() {
    let (project, _) = with_a_revert();
    stays_refused(&project, &[], &abroad(&project, approve), approve);
}

#[test]
fn a_finding_that_is_waived_elsewhere() {
    let (project, theirs) = with_a_waiver_elsewhere();
    stays_refused(&project, &[], &theirs, waive);
}
