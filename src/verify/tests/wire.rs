//! From the lines of a bundle to records and their signers.

use super::*;
use crate::format::Envelope;
use crate::verify::{Detail, Evidence};

fn read(story: &Story, bundle: &[u8], detail: Detail) -> crate::error::Result<Evidence> {
    Evidence::read(bundle, &story.policy, time(0), detail)
}

fn decide_on(story: &Story, bundle: &[u8], detail: Detail) -> Decided {
    Decided::of(read(story, bundle, detail).unwrap(), &story.policy, &story.request())
}

/// The verdict on a sealed pass whose line was then altered.
#[track_caller]
fn altered(alter: impl FnOnce(&mut Envelope)) -> Decided {
    let mut story = Story::new(TEST).pass("test").seal();
    alter(&mut story.lines[0]);
    story.as_it_is()
}

#[test]
fn the_order_and_repetition_of_lines_change_nothing() {
    let first = Story::new(&format!("{JUNIT}{LINT}"))
        .edit("0")
        .at(0)
        .test("+a -b")
        .at(0)
        .fail("lint")
        .reject()
        .seal();
    let story = first.edit("1").test("+a").at(0).pass("lint").at(0).fail("lint").claim(json!({}));
    let mut story = story.by("ci farm").seal();
    let verdict = story.as_it_is();
    verdict.refused(&[FlakyCheck, UnresolvedFinding, NeedsReview]);
    for turn in 0..4 {
        story.lines.reverse();
        story.lines.rotate_left(turn);
        story.lines.push(story.lines[turn].clone());
        story.lines[turn].signatures.reverse();
        story.as_it_is().has("", &verdict.0);
    }
}

#[test]
fn one_payload_on_two_lines_pools_its_signatures() {
    let story = Story::new(&format!("{TEST}[seal]\nthreshold = 2")).pass("test");
    let mut sealed = story.seal();
    sealed.lines.push(sealed.lines[1].clone());
    sealed.as_it_is().refused(&[NoAttempt]);
    let by_farm = story.by("farm").seal();
    sealed.merge(&by_farm).as_it_is().verified().has("/attempts/0/signers", ["ci", "farm"]);

    let mut merged = sealed.evidence();
    merged.merge(by_farm.evidence());
    Decided::of(merged, &story.policy, &story.request()).verified();
}

#[test]
fn a_key_id_is_only_a_hint() {
    altered(|line| line.signatures[0].keyid.clear()).verified();
    let verdict = altered(|line| line.signatures[0].keyid = public_key("farm").keyid().into());
    verdict.verified().has("/attempts/0/runs/0/signers", ["ci"]);
    altered(|line| line.signatures[0].sig = signature("stranger", line).sig)
        .refused(&[MissingCheck]);
    altered(|line| line.signatures.insert(0, signature("stranger", line))).verified();
}

#[test]
fn a_whole_history_under_one_wrong_key_id_keeps_its_signers() {
    let mut story =
        (0..4).fold(Story::new(TEST), |it, n| it.edit(&n.to_string()).pass("test").seal());
    let due = decide_on(&story, &[b"x\n", &story.bundle()[..]].concat(), Detail::default());
    story.lines[..7].iter_mut().for_each(|line| line.signatures[0].keyid = "SHA256:other".into());
    decide_on(&story, &[b"x\n", &story.bundle()[..]].concat(), Detail::default()).has("", &due.0);
}

#[test]
fn a_record_is_the_readers_own_only_by_a_valid_signature() {
    for name in ["ci", "stranger"] {
        let (story, key) = (Story::new(TEST).by(name).pass("test"), public_key(name));
        let (policy, detail) = (&*story.policy, Detail::default());
        let examiner = crate::verify::Examiner { policy, now: time(0), detail, own: Some(&key) };
        let is_own = |signers: &[&str]| {
            let mut evidence = Evidence::default();
            for signer in signers {
                let mut line = story.lines[0].clone();
                line.signatures[0].sig = signature(signer, &line).sig;
                evidence.pool(examiner.examine(1, &line).unwrap());
            }
            evidence.get(&story.last).unwrap().is_own
        };
        assert!(is_own(&[name]) && is_own(&["farm", name]) && !is_own(&["farm"]), "{name}");
    }
}

#[test]
fn an_ed25519_signer_is_found_among_many_p256_signers_without_a_key_id() {
    let signers = (1..7).map(|n| {
        let point =
            p256::ecdsa::SigningKey::from_slice(&[n; 32]).unwrap().verifying_key().to_sec1_bytes();
        let key = crate::keys::PublicKey::from_point(crate::keys::Algorithm::P256, &point).unwrap();
        format!("[signers.p{n}]\nkey = '''{}'''\nroles = ['run']\n", key.to_pem())
    });
    let mut story = Story::new(&format!("{TEST}{}", signers.collect::<String>())).pass("test");
    story.lines[0].signatures[0].keyid.clear();
    story.verdict().verified();
}

#[test]
fn a_changed_signature_payload_or_payload_type_proves_nothing() {
    altered(|line| line.signatures[0].sig[5] ^= 1).refused(&[MissingCheck]);
    altered(|line| line.payload.push(b' ')).refused(&[MissingRecord, MissingCheck]);
    let retyped = altered(|line| {
        line.payload_type = "application/json".into();
        line.signatures = vec![signature("ci", line)];
    });
    retyped.refused(&[MissingRecord, MissingCheck]).warns(&["skipped-line"]);
}

#[test]
fn a_payload_with_a_duplicate_key_is_no_record() {
    let text = String::from_utf8(Story::new(TEST).pass("test").lines[0].payload.clone()).unwrap();
    let with = |field: &str| {
        let text = text.replace(r#""imported":"#, &format!(r#"{field},"imported":"#));
        Story::new(TEST).payload("ci", text.into()).listed().verdict()
    };
    with(r#""later":true"#).verified();
    with(r#""imported":true"#).refused(&[MissingRecord, MissingCheck]).warns(&["skipped-line"]);
}

#[test]
fn other_lines_are_skipped_and_the_first_five_named() {
    let story = Story::new(TEST).pass("test").seal();
    let skipping = |count| {
        let verdict =
            decide_on(&story, &[b"x\n".repeat(count), story.bundle()].concat(), Detail::default());
        verdict.verified().warns(&["skipped-line"]).0.warnings[0].message().to_owned()
    };
    assert_eq!(skipping(1), "skipped line 1 (it is not a DSSE envelope)");
    assert!(skipping(2000).ends_with("line 5 (it is not a DSSE envelope) and 1995 more"));
}

#[test]
fn a_payload_past_the_nesting_limit_gives_no_verdict() {
    let nested = |depth| {
        let story =
            Story::new(TEST).payload("", ["[".repeat(depth), "]".repeat(depth)].concat().into());
        read(&story, &story.bundle(), Detail::default())
    };
    assert!(nested(128).unwrap().skipped().is_some());
    assert!(nested(129).unwrap_err().message().starts_with("line 1: "));
}

#[test]
#[cfg(feature = "repository")]
fn no_record_is_lost_when_the_work_is_shared_among_threads() {
    let long = || json!({ "stdout": { "head": "x".repeat(20_000) } });
    let story = Story::new(TEST).run("test", long()).run("test", long()).run("test", long());
    let story = story.seal();
    let examiner = crate::verify::Examiner {
        policy: &story.policy,
        now: time(0),
        detail: Detail::default(),
        own: None,
    };
    let evidence =
        crate::load::read_evidence(std::io::Cursor::new(story.bundle()), examiner).unwrap();
    Decided::of(evidence, &story.policy, &story.request()).verified();
}

#[test]
fn no_record_is_lost_between_batches() {
    let story = Story::new(TEST).fail("test").pass("test").seal();
    let lines = story.lines.iter().map(|line| line.to_line().unwrap());
    let bundle = lines.collect::<Vec<_>>().join("-\n".repeat(1500).as_bytes());
    decide_on(&story, &bundle, Detail::default()).refused(&[FlakyCheck]);
}

#[test]
fn output_and_statements_are_kept_only_on_request() {
    let run = Story::new(TEST).run("test", json!({ "stderr": { "head": "said" } }));
    let story = run.by("stranger").pass("test").seal();
    let said = |output| {
        let evidence = read(&story, &story.bundle(), Detail { output, statements: false }).unwrap();
        evidence.get(&run.last).unwrap().check().unwrap().stderr.head.to_string()
    };
    assert_eq!([said(false), said(true)], ["", "said"]);

    let verdict = decide_on(&story, &story.bundle(), Detail { output: false, statements: true });
    let statements = verdict.0.statements.unwrap();
    assert_eq!(statements.len(), 2, "the stranger's is left out");
    let signed = statements.iter().find(|signed| signed.id == run.last).unwrap();
    assert_eq!(signed.signers, ["ci"]);
    assert_eq!(signed.statement["predicate"]["stderr"]["head"], "said");
}

/// Attempts on trees of their own by a key that no policy has, and then one by `ci`.
fn rotated(rules: &str, attempts: usize) -> Story {
    let old = |story: Story, number: usize| {
        story.edit(&number.to_string()).by("former").pass("test").by("former").seal()
    };
    (0..attempts).fold(Story::new(rules), old).edit("new").pass("test").seal()
}

/// How many records were tried against no key.
fn unsearched(story: &Story) -> usize {
    story.evidence().records().filter(|record| !record.unsearched.is_empty()).count()
}

#[test]
fn the_history_of_a_rotated_key_is_tried_against_the_policys_keys_once() {
    let story = rotated(TEST, 20);
    assert_eq!(unsearched(&story), 39);
    story.as_it_is().verified().warns(&["untrusted-record"]);
    assert_eq!(unsearched(&rotated(&format!("{TEST}[review]\nindependent = true"), 3)), 0);
}

#[test]
fn a_rotated_keys_id_on_a_signers_signature_changes_no_outcome() {
    let mislabelled = |mut story: Story| {
        for line in &mut story.lines {
            line.signatures[0].keyid = public_key("former").keyid().into();
        }
        story
    };
    let failed = json!({ "testsRun": [{ "command": "test", "passed": false }] });
    let old = || rotated(&format!("version = 2\n{TEST}"), 12);
    for story in [
        old(),
        old().edit("later").pass("test"),
        old().edit("a").pass("test").seal().edit("b").pass("test").seal().edit("a").seal(),
        old().edit("a").fail("test").seal().edit("b").pass("test").claim(failed).seal(),
    ] {
        let honest = story.as_it_is().0;
        let verdict = mislabelled(story).as_it_is().0;
        let found = |verdict: &crate::verify::Verdict| {
            json!([verdict.problems, verdict.requirements, verdict.concerns, verdict.head])
        };
        assert_eq!(found(&verdict), found(&honest));
    }
}

#[test]
fn a_stray_seal_is_tried_against_the_keys_of_sealers_only() {
    let beside = |rules: &str, signer| {
        let mut stray = Story::new(rules).edit("stray").by(signer).seal();
        stray.lines[0].signatures[0].keyid = public_key("former").keyid().into();
        let story = Story::new(rules).pass("test").seal().merge(&stray);
        (story.evidence().get(&stray.last).unwrap().signatures.len(), story)
    };
    let (found, story) = beside(TEST, "alice");
    assert_eq!(found, 0);
    story.as_it_is().verified();
    assert!(beside(TEST, "farm").1.as_it_is().0.problems.iter().any(|it| it.code == ForkedChain));
    assert_eq!(beside(&format!("{TEST}[review]\nindependent = true"), "alice").0, 1);
}

#[test]
fn one_good_signature_counts_among_63_bad_ones_whatever_their_key_ids() {
    let among_bad = |signer: &'static str| {
        altered(move |line| {
            let mut good = signature(signer, line);
            good.keyid = public_key("former").keyid().into();
            line.signatures = vec![signature("stranger", line); 63];
            line.signatures.push(good);
        })
    };
    among_bad("ci").verified();
    among_bad("former").refused(&[MissingCheck]);
}

#[test]
fn a_p256_signature_names_the_few_keys_that_are_worth_trying() {
    use p256::ecdsa::signature::Signer;

    use crate::keys::{Algorithm, PublicKey};
    for seed in 1..=4 {
        let key = p256::ecdsa::SigningKey::from_slice(&[seed; 32]).unwrap();
        let point = key.verifying_key().to_sec1_point(false);
        let public = PublicKey::from_point(Algorithm::P256, point.as_bytes()).unwrap();
        let low: p256::ecdsa::Signature = key.sign(b"message");
        let mirrored = p256::ecdsa::Signature::from_scalars(low.r(), -low.s()).unwrap();
        for signature in [low.to_der().as_bytes(), &mirrored.to_bytes()[..]] {
            let possible = PublicKey::p256_signers(b"message", signature);
            assert!(possible.contains(&public) && possible.len() <= 4);
            assert!(!PublicKey::p256_signers(b"another", signature).contains(&public));
        }
    }
}

/// Attempts of a thousand tests, in each of which another one fails, and then one in which none does.
fn many_tests(attempts: usize) -> Story {
    let results = |failing| {
        let test = |n| format!("{}t{n:03} ", if n == failing { '-' } else { '+' });
        (0..1000).map(test).collect::<String>()
    };
    let attempt = |story: Story, n: usize| story.edit(&n.to_string()).test(&results(n * 47)).seal();
    (0..attempts).fold(Story::new(JUNIT), attempt).edit("last").test(&results(1000)).seal()
}

#[test]
fn attempts_share_the_names_of_their_tests() {
    let story = many_tests(20);
    let held = story.evidence().names.names();
    assert!((1000..3000).contains(&held), "{held} of 21,000");
    let compared = |at: usize| format!("/attempts/{at}/runs/0/compared");
    let verdict = story.as_it_is();
    verdict.verified().has(&format!("{}/fixed", compared(2)), ["t047"]);
    verdict.has(&format!("{}/broken", compared(2)), ["t094"]);
    verdict.has(&format!("{}/lost", compared(2)), [""; 0]);
}

#[test]
fn evidence_that_was_saved_gives_the_same_verdict() {
    let story = many_tests(3).by("former").fail("test").reject().claim(json!({})).seal();
    let story = story.payload("ci", b"no statement".into());
    let saved = serde_json::to_vec(&story.evidence().save(&story.policy)).unwrap();
    let saved = crate::format::json::parse(&saved).unwrap();
    let restored = Evidence::restore(saved, &story.policy).unwrap();
    assert_eq!(restored.names.names(), story.evidence().names.names());
    Decided::of(restored, &story.policy, &story.request()).has("", &story.as_it_is().0);
}
