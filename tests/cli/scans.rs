//! What real scanners write: odd levels, a great many results, and results without a place.

use serde_json::{Value, json};

use crate::support::*;

fn scanning(rules: &str) -> Project {
    Project::new(&format!(
        "{rules}\n[checks.scan]\nshell = 'mkdir -p out; cp ../r.sarif out'\nsarif = 'out/r.sarif'"
    ))
}

fn result(level: &str, text: &str, path: &str, line: usize) -> Value {
    json!({"ruleId": "R", "level": level, "message": {"text": text},
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": path}, "region": {"startLine": line}}}]})
}

fn report(project: &Project, results: &[Value]) {
    project.write(
        "../r.sarif",
        json!({"version": "2.1.0", "runs": [{"results": results}]}).to_string(),
    );
}

#[test]
fn an_unknown_level_is_a_major_finding_with_a_warning() {
    let project = scanning("");
    report(&project, &[result("notice", "odd", "src/a.txt", 1)]);
    project.check(&[]).exits(1);
    project
        .verify(&[])
        .refused(&["unresolved-finding"])
        .says("major finding")
        .says("has a level other than");
}

#[test]
fn a_finding_that_is_only_printed_blocks_under_scan_output() {
    let lint = "[checks.lint]\ncommand = ['cat', 'said']\n";
    let (reading, project) = (format!("{lint}scan_output = 'lines'"), Project::new(lint));
    project.write("said", "src/a.txt:1:1: E1 is risky\n");
    project.check(&[]).ok();
    project.verify(&[]).verified();

    project.policy(&reading);
    project.check(&[]).exits(1);
    project.verify(&[]).refused(&["unresolved-finding"]).says("is risky");
    project.write("said", "all is well\n");
    project.check(&[]).ok();
    project.verify(&[]).verified();
}

#[test]
fn a_hundred_thousand_wordy_warnings_are_recorded() {
    let project = scanning("");
    let text = "This is a sentence of advice. ".repeat(10);
    let results: Vec<_> =
        (0..100_000).map(|n| result("warning", &text, "src/some/module.py", n + 2)).collect();
    report(&project, &results);
    project.check(&[]).ok();
    let check = project.last("check");
    assert_eq!(check["faults"], Value::Null);
    assert_eq!(check["scan"]["findings"].as_array().unwrap().len(), 100_000);
}

fn open_findings(project: &Project) -> Vec<(String, String)> {
    let verdict = project.verify(&[]);
    let open =
        verdict.json["findings"].as_array().unwrap().iter().filter(|f| f["status"] == "open");
    open.map(|f| (f["title"].as_str().unwrap().into(), f["id"].as_str().unwrap().into())).collect()
}

#[test]
fn a_waiver_for_one_package_does_not_pass_to_another_on_the_same_line() {
    // A scanner's database changes even where the tree does not.
    for (packages, is_new_tree) in
        [(&["alpha"][..], true), (&["alpha", "zlib"], true), (&["alpha"], false)]
    {
        let project = scanning("");
        let scan = |packages: &[&str]| {
            let results = packages.iter().map(|name| result("error", name, "src/a.txt", 1));
            report(&project, &Vec::from_iter(results));
            let _ = project.check(&[]);
        };
        let waive_only = |package: &str| {
            let open = open_findings(&project);
            assert_eq!(Vec::from_iter(open.iter().map(|(title, _)| title)), [package]);
            project
                .sh(&format!(
                    "attestry resolve {} --as parked --note why --key ../lead.key",
                    open[0].1
                ))
                .ok();
            project.seal();
            project.verify(&[]).verified();
        };
        scan(&["zlib"]);
        waive_only("zlib");
        if is_new_tree {
            project.write("README", "two");
        }
        scan(packages);
        waive_only("alpha");
    }
}

#[test]
#[ignore = "needs ruff"]
fn an_old_finding_stays_old_through_edits_near_it_and_a_swapped_one_is_new() {
    let project = Project::new(
        "[findings]\nonly_new = true\n[checks.lint]\nsarif = 'out/r.sarif'\ncommand = ['ruff', 'check', '--no-cache', \
         '--select=D100,F401,S307', '--output-format=sarif', '--output-file=out/r.sarif']",
    );
    project.write("a.py", "import os\nimport sys\nvalue = eval(sys.argv[1])\n");
    let base = project.commit();
    project.write("a.py", "import sys\nimport os\n\namount = eval(sys.argv[1]) + 1\n");
    project.check(&["--base", &base]).ok();
    project.write("a.py", "import os\nimport sys\nvalue = eval(sys.stdin.read())\n");
    project.check(&["--base", &base]).exits(1).says("insecure function");
}
