//! One judge: `check`, the advisory, the dry run and `verify-bundle` answer alike.

use std::collections::BTreeSet;

use crate::support::*;

/// A check that runs each script in `tests/` as one test.
const SUITE: &str = r#"[checks.test]
shell = """mkdir -p out; s=0; { echo '<testsuite name="s">'
for t in tests/*; do echo "<testcase name='${t#*/}'>"; sh $t || { s=1; echo '<failure/>'; }; echo '</testcase>'; done
echo '</testsuite>'; } >out/r.xml; exit $s"""
junit = ["out/r.xml"]
"#;

/// A project with that check, on a branch of its own, and its base. The test `two` reads the code.
fn suite(before: &str, after: &str, is_red: bool) -> (Project, String) {
    let project = Project::new(&format!("{before}\n{SUITE}{after}"));
    project.write("tests/one", if is_red { "false" } else { "true" });
    project.write("tests/two", "grep -q one src/a.txt");
    let base = project.commit();
    project.git(&["switch", "-qc", "work"]);
    (project, base)
}

#[test]
fn a_deleted_test_goes_to_a_person_by_every_route() {
    for harness in ["", "harness = ['tests/**']"] {
        for route in ["plain", "--baseline", "--missing", "after a red attempt"] {
            let (project, base) = suite("", harness, false);
            project.write("src/a.txt", "broken");
            if route == "after a red attempt" {
                project.check(&["--base", &base]).exits(1);
            }
            project.remove("tests/two");
            let flag = Vec::from_iter(route.starts_with("--").then_some(route));
            project.check(&[&["--base", &base], &flag[..]].concat()).ok().says("test-removed");
            project.verify(&["--base", &base]).refused(&["needs-review"]).says("test-removed");
        }
    }
    let (project, base) = suite("", "", false);
    project.write("tests/three", "true");
    project.check(&["--base", &base]).ok();
    project.verify(&["--base", &base]).verified();
}

#[test]
fn check_refuses_a_never_path() {
    let project = Project::new(&format!("{PASSING}[edits]\nnever = ['secret']"));
    let base = project.head();
    for (path, status) in [("src/b.txt", 0), ("secret", 1)] {
        project.write(path, "");
        project.check(&["--advisory", "--base", &base]).exits(status);
        project.check(&["--base", &base]).exits(status);
        project.check(&["test", "--no-seal", "--base", &base]).exits(status);
    }
    project.seal();
    project.verify(&["--base", &base]).refused(&["out-of-scope"]);
}

#[test]
fn check_counts_the_attempts_as_the_verifier_does() {
    let project = Project::new(&format!("max_attempts = 1\n{PASSING}"));
    project.check(&[]).ok();
    project.check(&[]).ok();
    project.write("src/a.txt", "two");
    project.check(&["--no-seal"]).exits(1).says("too-many-attempts");
}

#[test]
fn an_old_failure_is_accepted_with_no_flag() {
    let (project, base) = suite("", "allow = ['pre-existing']", true);
    project.write("src/b.txt", "");
    project.check(&["--base", &base]).ok();
    project.verify(&["--base", &base]).verified().status("check:test", "pre-existing");
    project.write("src/a.txt", "broken");
    project.check(&["--base", &base]).exits(1);
    project.verify(&["--base", &base]).refused(&["check-failed"]);
}

#[test]
fn a_failed_setup_on_the_old_harness_is_cleared_by_a_rerun() {
    let setup = "test ! -e $HOME/down || test ! -e src/b.txt || test -e tests/three";
    let rules = format!("harness = ['tests/**']\nsetup = [['sh', '-c', '{setup}']]");
    let (project, base) = suite("", &rules, false);
    project.sh("touch ../down src/b.txt tests/three").ok();
    project.check(&["--base", &base]).ok();
    project.verify(&["--base", &base]).refused(&["needs-review"]).says("test-edited");
    project.remove("../down");
    project.check(&["--base", &base, "--missing"]).ok();
    project.verify(&["--base", &base]).verified();
}

#[test]
fn reruns_of_a_harness_check_cost_linear_time() {
    let report = |tests| {
        let cases: String = (0..tests).map(|at| format!("<testcase name='t{at}'/>")).collect();
        format!("<testsuite>{cases}</testsuite>")
    };
    let project = Project::new(
        "[checks.test]\nshell = 'mkdir out; cp r.xml out'\njunit = ['out/r.xml']\nharness = ['r.xml']",
    );
    project.write("r.xml", report(2000));
    let base = project.commit();
    project.write("r.xml", report(2001));
    project.write("src/b.txt", "");
    // Processor time, which other tests do not lengthen.
    let cost_after = |reruns: u32| -> f64 {
        for job in 0..reruns {
            project
                .check(&["--base", &base, "--no-seal", "--bundle", &format!("../job{job}.jsonl")])
                .ok();
        }
        let verify = format!("verify-bundle --policy attestry.toml --base {base} >/dev/null");
        let ran = project.sh(&format!("attestry seal --base {base} ../job*.jsonl >/dev/null 2>&1; rm ../job*.jsonl; TIMEFORMAT=%U; time {verify}"));
        ran.ok().stderr.trim().parse().unwrap()
    };
    let (few, many) = (cost_after(3), cost_after(21));
    assert!(many < 14.0 * few.max(0.02), "3 runs take {few} s, and 24 take {many} s");
}

/// SplitMix64, so that a seed gives the same case everywhere.
struct Dice(u64);

impl Dice {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        choices[((mixed ^ (mixed >> 31)) % choices.len() as u64) as usize]
    }
}

/// The codes of the problems that `check` printed.
fn printed_codes(ran: &Ran) -> BTreeSet<&str> {
    let lines: Vec<_> = ran.stdout.lines().collect();
    let problems = lines.windows(2).filter(|pair| pair[1].starts_with("  fix: "));
    problems.filter_map(|pair| Some(pair[0].split_once(": ")?.0)).collect()
}

/// What follows `prefix` on each line that has it, up to `end`.
fn listed<'a>(text: &'a str, prefix: &str, end: &str) -> Vec<&'a str> {
    let rests = text.lines().filter_map(|line| Some(line.split_once(prefix)?.1));
    rests.filter_map(|rest| rest.split(end).next()).collect()
}

/// Returns the exit status of `check`.
fn agree(seed: u64) -> i32 {
    let dice = &mut Dice(seed);
    let is_inferred = dice.pick(&[false, false, true]);
    let rules = [
        dice.pick(&["", "harness = ['tests/**']"]),
        dice.pick(&["", "allow = ['pre-existing']"]),
        dice.pick(&["", "", "inputs = ['src/**', 'tests/**']"]),
        "[checks.docs]\nshell = 'test ! -e docs/bad'",
        dice.pick(&["", "", "authoritative = false", "setup = [['test', '!', '-e', 'docs/new']]"]),
        dice.pick(&[
            "",
            "[[changes]]\nname = 'code'\npaths = ['src/**', 'tests/**']\nrequire = ['test']\n\
             [[changes]]\nname = 'docs'\npaths = ['docs/**']\nrequire = ['docs']",
        ]),
        dice.pick(&[
            "",
            "[edits]\nnever = ['other']",
            "[edits]\nonly = ['src/**', 'tests/**']",
            "[edits]\nguarded = ['docs/**']\nrequired = true\nclaim = true",
        ]),
        dice.pick(&["", "", "[review]\napprovals = 1"]),
    ]
    .join("\n");
    let branch = if is_inferred { "default_branch = 'main'" } else { "" };
    let (project, base) = suite(branch, &rules, dice.pick(&[false, false, false, true]));
    let edits = [
        "echo more >> src/a.txt",
        "echo broken > src/a.txt",
        "rm -f tests/two",
        "echo true > tests/two",
        "echo true > tests/three",
        "touch docs/new",
        "touch docs/bad",
        "touch other",
    ];
    let change = [dice.pick(&edits), dice.pick(&edits)].join("; ");
    project.sh(&format!("mkdir docs; {change}")).ok();
    let case = format!("seed {seed}, after `{change}`, under\n{branch}\n{rules}");
    let pin = if is_inferred { vec![] } else { vec!["--base", &base] };
    let check = |flags: &[&str]| project.check(&[&pin[..], flags].concat());

    let (planned, advised, checked) =
        (check(&["--dry-run", "--missing"]), check(&["--advisory"]), check(&[]));
    let ran = listed(&checked.stderr, "running ", ": ");
    assert_eq!(listed(&planned.ok().stdout, "would run: ", ", since"), ran, "{case}");
    assert_eq!(listed(&advised.stderr, "running ", ": "), ran, "{case}");

    let verdict = project.verify(&pin);
    let (awaited, codes): (BTreeSet<_>, BTreeSet<_>) = (verdict.codes("problems").into_iter())
        .partition(|code| ["missing-review", "needs-review", "missing-claim"].contains(code));
    let status = match verdict.json["verdict"].as_str().unwrap() {
        _ if codes.is_empty() => 0,
        "rejected" => 1,
        "blocked" => 3,
        _ => 4,
    };
    let again = check(&["--missing", "--no-seal"]);
    for route in [&advised, &checked, &again] {
        assert_eq!((route.status, &printed_codes(route)), (status, &codes), "{case}\n{route:?}");
        let left = route.stdout.split_once("still needed").map_or("", |(_, list)| list);
        assert_eq!(BTreeSet::from_iter(listed(left, "  - ", ": ")), awaited, "{case}\n{route:?}");
    }
    // Only a run that could not start is repeated.
    let repeated = listed(&again.stderr, "running ", ": ");
    assert!(repeated.is_empty() || change.contains("docs/new"), "{case}\n{again:?}");
    status
}

#[test]
fn every_route_agrees_on_random_policies_and_changes() {
    let seeds = std::env::var("AGREEMENT_SEEDS").map_or(24, |count| count.parse().unwrap());
    let statuses: BTreeSet<_> = (0..seeds).map(agree).collect();
    assert!(statuses.is_superset(&[0, 1, 3].into()), "the cases are too alike: {statuses:?}");
}
