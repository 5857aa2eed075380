//! The variables that a command gets, and those kept from it.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::sandbox::COMMAND_FILES;
use crate::format::predicate::{Confinement, Definition, Variables};
use crate::policy::is_runner_setting;
use crate::redact::{credentials_in, looks_like_credential};

/// The environment of every command of one check.
pub struct Environment {
    passed: BTreeMap<OsString, OsString>,
    withheld: BTreeSet<OsString>,
    secrets: Vec<Vec<u8>>,
}

impl Environment {
    /// `of_key` names the variables that the signer's key is read from or unlocked with. A command
    /// that `is_a_check` in a sandbox gets no setting of a runner, unless its definition names it.
    pub fn plan(definition: &Definition, of_key: &[String], is_a_check: bool) -> Self {
        Self::from_variables(std::env::vars_os(), definition, of_key, is_a_check)
    }

    pub(super) fn from_variables(
        inherited: impl IntoIterator<Item = (OsString, OsString)>,
        definition: &Definition,
        of_key: &[String],
        is_a_check: bool,
    ) -> Self {
        let minimal = definition.confine.contains(&Confinement::MinimalEnv);

        let mut plan = Self { passed: BTreeMap::new(), withheld: BTreeSet::new(), secrets: vec![] };
        for (key, value) in inherited {
            let name = &*key.to_string_lossy();
            let asked_for = definition.pass_env.iter().any(|passed| passed == name);
            let of_signer = is_key_setting(name) || of_key.iter().any(|held| held == name);
            let sensitive = of_signer || name == "SSH_AUTH_SOCK" || looks_like_credential(name);
            if (sensitive || asked_for) && !is_reference(name, &value) {
                plan.secrets.push(value.as_bytes().to_vec());
            } else {
                plan.secrets.extend(credentials_in(value.as_bytes(), false));
            }
            let passes = if asked_for {
                // A record that names a sandbox must not have handed over the key.
                !(of_signer && definition.sandbox)
            } else {
                let steers = is_a_check
                    && definition.sandbox
                    && (is_runner_setting(name) || COMMAND_FILES.contains(&name));
                let is_listed = definition.withhold.iter().any(|held| held == name);
                !sensitive && !steers && !is_listed && (!minimal || is_essential(name))
            };
            if passes {
                plan.passed.insert(key, value);
            } else {
                plan.withheld.insert(key);
            }
        }
        for (name, value) in &definition.env {
            if looks_like_credential(name) {
                plan.secrets.push(value.clone().into_bytes());
            } else {
                plan.secrets.extend(credentials_in(value.as_bytes(), false));
            }
            plan.passed.insert(name.into(), value.into());
            plan.withheld.remove(OsStr::new(name));
        }
        // Each launch gives it its value.
        plan.withheld.remove(OsStr::new("PWD"));
        plan.passed.insert("PWD".into(), ".".into());
        plan
    }

    /// Adds a variable of attestry's own, which every confinement lets through.
    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.withheld.remove(OsStr::new(name));
        self.passed.insert(name.into(), value.into());
    }

    pub fn variables(&self) -> Variables {
        let text = |name: &OsString| name.to_string_lossy().into_owned();
        Variables {
            passed: self.passed.keys().map(text).collect(),
            withheld: self.withheld.iter().map(text).collect(),
        }
    }

    /// The values to redact.
    pub fn secret_values(&self) -> Vec<Vec<u8>> {
        self.secrets.clone()
    }

    /// Whether the command gets this variable, and it is not empty.
    pub fn is_set(&self, name: &str) -> bool {
        self.passed.get(OsStr::new(name)).is_some_and(|value| !value.is_empty())
    }

    pub fn is_withheld(&self, name: &str) -> bool {
        self.withheld.contains(OsStr::new(name))
    }

    pub fn get(&self, name: &str) -> Option<&OsStr> {
        self.passed.get(OsStr::new(name)).map(OsString::as_os_str)
    }

    /// The paths in a variable such as PATH.
    pub fn paths(&self, name: &str) -> Vec<PathBuf> {
        self.get(name).iter().flat_map(std::env::split_paths).collect()
    }

    /// Points each path below `root` at the same place in `copy`.
    pub fn relocate(&mut self, root: &Path, copy: &Path) {
        for (name, value) in &mut self.passed {
            let old: Vec<PathBuf> = std::env::split_paths(value).collect();
            if old.iter().any(|path| path.starts_with(root)) {
                let moved = |path: &PathBuf| {
                    path.strip_prefix(root)
                        .map_or(path.clone(), |rest| copy.join(rest).components().collect())
                };
                // A program that the copy lacks is still looked for where it was.
                let kept =
                    old.iter().filter(|path| name == "PATH" && path.starts_with(root)).cloned();
                *value = std::env::join_paths(old.iter().map(moved).chain(kept))
                    .unwrap_or(value.clone());
            }
        }
    }

    /// Adds values to redact.
    pub fn keep_secret(&mut self, values: impl IntoIterator<Item = Vec<u8>>) {
        self.secrets.extend(values);
    }

    pub(super) fn pairs(&self) -> impl Iterator<Item = (&OsString, &OsString)> {
        self.passed.iter()
    }
}

fn is_key_setting(name: &str) -> bool {
    // The remote's address may hold a token that can write the evidence.
    matches!(name, "ATTESTRY_KEY" | "ATTESTRY_CERT" | "ATTESTRY_REMOTE")
        || name.starts_with("ATTESTRY_KEY_")
}

/// Whether the variable only says where something is. A PKCS#11 URI can hold a PIN.
fn is_reference(name: &str, value: &OsStr) -> bool {
    let value = value.to_string_lossy();
    match name {
        "ATTESTRY_KEY" => !value.contains("pin-value=") && !value.contains('\n'),
        _ => matches!(name, "ATTESTRY_CERT" | "ATTESTRY_REMOTE" | "SSH_AUTH_SOCK"),
    }
}

/// What `minimal-env` lets through. Without its two folders, rustup may find no compiler.
fn is_essential(name: &str) -> bool {
    matches!(name, "PATH" | "HOME" | "LANG" | "LANGUAGE" | "CARGO_HOME" | "RUSTUP_HOME")
        || name.starts_with("LC_")
}
