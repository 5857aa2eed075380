//! The three things that an agent may ask. The policy and the tree are read anew for each call.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::cli::place::{BundleArgs, Place};
use crate::cli::policy_file::PolicyArgs;
use crate::error::{Error, Result};
use crate::format::{Change, ChangeKind, CommitId, Digest, Mode, Time, TreePath};
use crate::load::{Advice, Question};
use crate::policy::{CheckSpec, Filter, Policy};
use crate::tree::Blobs;
use crate::verify::{self, Evidence, Named, PinnedBase, Request, Scope};

pub struct Tools {
    pub base: Option<CommitId>,
    pub policy: PolicyArgs,
    pub bundle: BundleArgs,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ForPath {
    path: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ForChange {
    paths: Option<Vec<String>>,
    base: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct ForBase {
    base: Option<String>,
}

fn arguments<T: DeserializeOwned + Default>(value: &Value) -> Result<T> {
    let parsed = Option::<T>::deserialize(value).map(Option::unwrap_or_default);
    parsed.map_err(|e| {
        Error::new(format!("invalid arguments: {e}")).with_fix("follow the tool's input schema")
    })
}

fn describe(check: &CheckSpec) -> Value {
    let definition = &check.definition;
    json!({
        "name": check.name,
        "proves": check.proves,
        "authoritative": check.authoritative,
        "tags": check.tags,
        "platforms": check.platforms.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "dir": definition.dir,
        "assumptions": definition.assumptions,
        "setup": definition.setup.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "action": definition.argv().to_string(),
        "expect": definition.expect,
        "teardown": definition.teardown.iter().map(ToString::to_string).collect::<Vec<_>>(),
        "failure_means": check.failure_means,
        "not_checked": check.invariants,
    })
}

impl Tools {
    pub fn list() -> Value {
        let tool = |name: &str, description: &str, properties: Value| {
            json!({
                "name": name,
                "description": description,
                "inputSchema": { "type": "object", "properties": properties, "additionalProperties": false },
                "annotations": { "readOnlyHint": true, "openWorldHint": false },
            })
        };
        let base =
            json!({ "type": "string", "description": "The commit that the work started from" });
        json!([
            tool(
                "contracts_for_path",
                "The verification contracts and other checks that cover a path: how it is proven, and what a failure means.",
                json!({ "path": { "type": "string", "description": "From the repository's root; by default, everything" } }),
            ),
            tool(
                "required_checks",
                "The checks that a change would require, and why. Give the paths that you plan to change, or a base to compare the work tree with.",
                json!({ "paths": { "type": "array", "items": { "type": "string" }, "description": "From the repository's root" }, "base": base }),
            ),
            tool(
                "current_verdict",
                "The verdict on the work tree as it is now: each requirement, each problem, and the command that fixes it. If `attestry check --advisory` or the stop hook has seen this tree, `advisory` holds what it found, which is no proof.",
                json!({ "base": base }),
            ),
        ])
    }

    /// `None` if there is no such tool.
    pub fn call(&self, name: &str, given: &Value) -> Option<Result<Value>> {
        let place = Place::new(self.bundle.clone());
        Some(match name {
            "contracts_for_path" => {
                place.and_then(|place| self.contracts(&place, &arguments(given)?))
            }
            "required_checks" => place.and_then(|place| self.required(&place, &arguments(given)?)),
            "current_verdict" => place.and_then(|place| self.verdict(&place, &arguments(given)?)),
            _ => return None,
        })
    }

    fn base(&self, place: &Place, named: Option<&str>) -> Result<Option<CommitId>> {
        named.map_or_else(
            || Ok(self.base.clone()),
            |revision| place.workspace()?.resolve(revision).map(Some),
        )
    }

    fn contracts(&self, place: &Place, asked: &ForPath) -> Result<Value> {
        let policy = self.policy.required(place)?.policy;
        let path = asked
            .path
            .as_deref()
            .filter(|path| !matches!(*path, "" | "." | "./"))
            .map(|path| tree_path(place, path))
            .transpose()?;
        let (mut contracts, mut others) = (BTreeMap::<_, Vec<Value>>::new(), Vec::new());
        for check in policy
            .checks
            .iter()
            .filter(|check| path.as_ref().is_none_or(|path| check.concerns(path)))
        {
            match &check.contract {
                Some(contract) => {
                    contracts.entry((contract, &check.scope)).or_default().push(describe(check))
                }
                None => others.push(describe(check)),
            }
        }
        let contracts = contracts.into_iter().map(
            |((name, scope), checks)| json!({ "name": name, "scope": scope, "checks": checks }),
        );
        Ok(json!({ "contracts": contracts.collect::<Vec<_>>(), "other_checks": others }))
    }

    fn required(&self, place: &Place, asked: &ForChange) -> Result<Value> {
        let (policy, workspace) = (self.policy.required(place)?.policy, place.workspace()?);
        let now = place.snapshot()?.manifest;
        let mut request = Request {
            policy_paths: policy.paths.clone(),
            has_history: true,
            ..Request::new(Time::now())
        };
        let pinned = |commit, manifest| Some(PinnedBase { commit, manifest, inferred: None });
        if let Some(commit) = self.base(place, asked.base.as_deref())? {
            let manifest = workspace.commit_tree(&commit)?.1;
            request.stored_anew = workspace.stored_anew((&commit, &manifest), &now, Blobs::Head)?;
            request.base = pinned(commit, manifest);
        } else if asked.paths.is_some() {
            // Planned changes with no base start from the work tree, which is no commit.
            request.base = pinned("0".repeat(40).parse()?, now.clone());
        }
        // Only a change's path decides its class, so any new content will do.
        let planned = |path: &String| {
            let (path, digest) = (tree_path(place, path)?, Digest::of(b"a planned change"));
            Ok(Change { path, kind: ChangeKind::Modified, mode: Mode::File, digest })
        };
        let planned = asked.paths.iter().flatten().map(planned).collect::<Result<Vec<_>>>()?;
        let (label, manifest) = ("the planned tree".into(), now.with(&planned));
        request.subjects.push(Named::Manifest { label, manifest, commit: None });

        let scope =
            Scope { filter: &Filter::default(), host: None, baseline: false, is_advice: true };
        let found = verify::assess(&Evidence::default(), &policy, &request, &scope)?;
        let classes = found.classes.iter().map(
            |class| json!({ "name": class.name, "paths": class.paths, "require": class.require }),
        );
        Ok(json!({
            "checks": found.checks.iter().map(|check| describe(check)).collect::<Vec<_>>(),
            "classes": classes.collect::<Vec<_>>(),
            "unclassified": found.unclassified,
            "out_of_scope": found.refused,
            "approvals": policy.review.approvals,
        }))
    }

    fn verdict(&self, place: &Place, asked: &ForBase) -> Result<Value> {
        let question = Question {
            base: self.base(place, asked.base.as_deref())?,
            no_bundle_is_empty: true,
            ..Question::default()
        };
        let loaded = self.policy.required(place)?;
        let (verdict, _) = question.ask(place, &loaded)?;
        let mut verdict = serde_json::to_value(verdict).map_err(|e| Error::new(e.to_string()))?;
        // The trail grows with every attempt, and an agent's attention does not.
        verdict.as_object_mut().and_then(|fields| fields.remove("attempts"));
        if let Some(advisory) = advisory(place, &loaded.policy)? {
            verdict["advisory"] = advisory;
        }
        Ok(verdict)
    }
}

/// What `check --advisory` last found for the work tree, if it has seen it.
fn advisory(place: &Place, policy: &Policy) -> Result<Option<Value>> {
    let workspace = place.workspace()?;
    if !Advice::folder(workspace).is_dir() {
        return Ok(None);
    }
    let tree = workspace.snapshot(None)?.manifest.digest();
    Ok(Advice::kept(workspace, tree).map(|advice| {
        json!({
            "proof": false,
            "note": "This is advice from unsigned runs on this machine. It proves nothing, and does not change the verdict.",
            "base": advice.premises.base,
            "same_policy": advice.premises.policy == policy.digest,
            "problems": advice.problems,
            "concerns": advice.concerns,
            "not_counted": advice.not_counted,
        })
    }))
}

/// Agents often give absolute paths.
fn tree_path(place: &Place, path: &str) -> Result<TreePath> {
    let within = std::path::Path::new(path)
        .strip_prefix(place.workspace()?.root())
        .ok()
        .and_then(|path| path.to_str());
    TreePath::normalise(within.unwrap_or(path))
}
