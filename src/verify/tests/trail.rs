//! The trail of attempts, and the assessment of unsealed work. Neither is a verdict.

use super::*;
use crate::format::predicate::Host;
use crate::policy::Filter;
use crate::verify::{Outcome, Scope, assess, trail};

#[test]
fn the_trail_leads_from_the_failure_to_the_fix() {
    let failed = Story::new(JUNIT).edit("1").test("+a -b +c +d");
    let first = failed.seal();
    let story = first.edit("2").test("+a +b -c").test("+a +b -c").reject().claim(json!({}));
    let verdict = story.seal_with(json!({ "sincePrevious": listing(&[]) })).seal().as_it_is();
    verdict.has("/attempts/0/seal", first.last).has("/attempts/0/tree", failed.tree());
    verdict
        .has("/attempts/0/changed/0/path", "src/a.rs")
        .has("/attempts/0/runs/0/result", "failed");
    verdict.has("/attempts/0/runs/0/detail", "it exited 1; 1 test failed: b");
    verdict.has("/attempts/0/runs/0/compared", ()).has("/attempts/0/time", time(-3598));
    verdict.has("/attempts/1/attempt", 2).has("/attempts/1/previous", [first.last]);
    verdict.has("/attempts/1/changed", json!([])).has("/attempts/2/changed", ());
    let compared = json!({ "with": failed.last, "fixed": ["b"], "broken": ["c"], "lost": ["d"] });
    verdict
        .has("/attempts/1/runs/0/compared", &compared)
        .has("/attempts/1/runs/1/compared", &compared);
    verdict
        .has("/attempts/1/reviews/0/stance", "reject")
        .has("/attempts/1/claims/0/status", "completed");
    verdict.has("/attempts/3", ());
}

#[test]
fn the_trail_ends_with_what_is_not_sealed_yet() {
    let finding = json!({ "severity": "minor", "title": "a name" });
    let story =
        Story::new(TEST).seal().fail("test").excused().review(json!({ "findings": [finding] }));
    let last = json!(trail(&story.evidence(), &story.policy, time(0))[1]);
    assert_eq!((&last["attempt"], &last["seal"]), (&json!(2), &Value::Null));
    assert_eq!(last["runs"][0]["excused"], true);
    assert_eq!(last["resolutions"][0]["as"], "excused");
    assert_eq!(last["reviews"][0]["findings"][0]["title"], "a name");
}

#[test]
fn an_assessment_covers_unsealed_runs_on_its_own_platform_and_no_review() {
    let story = Story::new(&format!("{TEST}platforms = ['linux', 'macos']"));
    let refusal = |story: Story| {
        let host = Host { os: "linux".into(), arch: "x86_64".into(), ci: None };
        let scope = Scope {
            filter: &Filter::default(),
            host: Some(host),
            baseline: false,
            is_advice: false,
        };
        assess(&story.evidence(), &story.policy, &story.request(), &scope).unwrap().refusal()
    };
    let finding = json!({ "severity": "major", "title": "a leak" });
    assert_eq!(refusal(story.pass("test").review(json!({ "findings": [finding] }))), None);
    assert_eq!(refusal(story.fail("test")), Some(Outcome::Rejected));
    assert_eq!(refusal(story), Some(Outcome::Incomplete));
}

#[test]
fn a_run_lists_all_findings_only_if_its_scan_happened_and_found_at_most_100() {
    let complete = |count, incomplete: Option<&str>| {
        let finding = json!({
            "rule": "", "severity": "info", "title": "", "path": "",
            "content": Digest::of(b""), "occurrence": 0, "suppressed": false,
        });
        let scan = json!({ "findings": vec![finding; count], "incomplete": incomplete });
        let story = Story::new(TEST).run("test", json!({ "scan": scan }));
        trail(&story.evidence(), &story.policy, time(0))[0].runs[0].findings_complete
    };
    assert!(complete(100, None));
    assert!(!complete(101, None) && !complete(0, Some("no runs")));
}
