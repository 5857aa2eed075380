//! Evidence that earlier versions stored keeps its verdict, unless that was a false pass.
//!
//! Each file in `tests/stored/` is named after the commit whose binaries made it. It holds tasks,
//! each with its repository and policy, its bundle or its remote, and that version's verdict.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;

use crate::support::*;

const VERSIONS: [&str; 2] =
    [include_str!("../stored/0669f45.json"), include_str!("../stored/934eaaa.json")];

/// The tasks that were wrongly verified, each with its problem now.
const FALSE_PASSES: [(&str, &str); 1] = [("a false claim with no base", "base-not-pinned")];

#[derive(Deserialize)]
struct Version {
    /// Of its JSON verdicts, as [`fields`] lists them.
    fields: BTreeSet<String>,
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
struct Task {
    name: String,
    arguments: Vec<String>,
    verdict: String,
    problems: Vec<String>,
    head: String,
    /// For `git fast-import`, as is `remote`.
    repository: String,
    uncommitted: BTreeMap<String, String>,
    bundle: Option<String>,
    remote: Option<String>,
}

fn versions() -> [Version; 2] {
    VERSIONS.map(|text| serde_json::from_str(text).unwrap())
}

impl Task {
    fn open(&self) -> Project {
        let project = Project::empty();
        project.write("../stream", &self.repository);
        project.sh("git fast-import --quiet <../stream; git reset -q --hard").ok();
        self.uncommitted.iter().for_each(|(path, text)| project.write(path, text));
        self.bundle.iter().for_each(|bundle| project.write(project.bundle(), bundle));
        if let Some(remote) = &self.remote {
            project.write("../stream", remote);
            project
                .sh("git init -q --bare ../remote; git -C ../remote fast-import --quiet <../stream")
                .ok();
            project.attestry(&["pull", "../remote"]).ok();
        }
        project
    }
}

/// Every field below `value`, as its path and its type.
fn fields(value: &Value, path: &str, found: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(object) => {
            object.iter().for_each(|(key, value)| fields(value, &format!("{path}.{key}"), found));
            "object"
        }
        Value::Array(items) => {
            items.iter().for_each(|item| fields(item, &format!("{path}[]"), found));
            "array"
        }
        Value::String(_) => "string",
        Value::Number(_) => "number",
        Value::Bool(_) => "boolean",
        Value::Null => "null",
    };
    found.insert(format!("{path}: {kind}"));
}

#[test]
fn stored_bundles_and_refs_open_whole_with_their_verdicts_and_fields() {
    for version in versions() {
        let mut given = BTreeSet::new();
        for task in &version.tasks {
            let arguments: Vec<_> = task.arguments.iter().map(String::as_str).collect();
            let (verdict, name) = (task.open().verify(&arguments), &task.name);
            match FALSE_PASSES.iter().find(|(known, _)| known == name) {
                Some((_, code)) => _ = verdict.refused(&[code]),
                None => {
                    assert_eq!(verdict.codes("problems"), task.problems, "{name}");
                    assert_eq!(verdict.json["verdict"], task.verdict, "{name}");
                }
            }
            assert_eq!(verdict.json["head"], task.head, "{name}");
            assert!(!verdict.codes("warnings").contains(&"skipped-line"), "{name}");
            fields(&verdict.json, "", &mut given);
        }
        let lost: Vec<_> = version.fields.difference(&given).collect();
        assert!(lost.is_empty(), "the JSON verdict lost {lost:?}");
    }
}

#[test]
fn a_stored_task_goes_on_and_remembers_its_failure() {
    for version in versions() {
        for (start, problems) in
            [("a failure that is fixed", &[][..]), ("a retry", &["flaky-check"])]
        {
            let project =
                version.tasks.iter().find(|task| task.name.starts_with(start)).unwrap().open();
            let successor =
                project.signer("ci", "'run', 'seal'").replace("signers.ci", "signers.next");
            project.write("../policy.toml", project.read("attestry.toml") + &successor);
            project.check(&["--policy", "../policy.toml"]).says("sealed attempt 3");
            assert_eq!(project.verify(&["--policy", "../policy.toml"]).codes("problems"), problems);
        }
    }
}
