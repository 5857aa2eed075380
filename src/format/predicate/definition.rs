//! The definition of a check: everything that decides what a run of it means.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::error::Result;
use crate::format::text::shell_word;
use crate::format::{Bytes, Digest, json, named_enum};

/// How `shell` text is run: a failure in the middle of a script or pipeline fails the whole.
const SHELL: [&str; 4] = ["bash", "-eo", "pipefail", "-c"];
/// How a contract's scripts are run.
const CONTRACT_SHELL: [&str; 4] = ["bash", "-euo", "pipefail", "-c"];

named_enum! {
    /// A way to keep a command from what it should not use.
    pub enum Confinement {
        /// Its copy of the tree has no `.git`, and no installed dependencies.
        CleanCopy = "clean-copy",
        /// It gets only PATH, HOME, the locale, `env` and `pass_env`.
        MinimalEnv = "minimal-env",
        /// Its sandbox must be one of namespaces.
        Isolate = "isolate",
    }
}

named_enum! {
    /// What enforced a run's sandbox.
    pub enum SandboxLevel {
        /// Linux user and mount namespaces. A copy of the tree stands at the work tree's own path.
        Namespaces = "namespaces",
        /// Linux's Landlock. A copy of the tree stands at another path.
        Landlock = "landlock",
        /// macOS's `sandbox-exec`. A copy of the tree stands at another path.
        SandboxExec = "sandbox-exec",
        /// It ran in the work tree, and one of those only hid the key.
        KeyOnly = "key-only",
    }
}

/// The programs that run the scripts of a package.json.
pub const PACKAGE_MANAGERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];

named_enum! {
    /// The form in which a command prints its tests' results.
    pub enum TestOutput {
        Cargo = "cargo",
        GoJson = "go-json",
        JestJson = "jest-json",
        Tap = "tap",
    }
}

named_enum! {
    /// The form in which a linter prints its findings.
    pub enum ScanOutput {
        /// `PATH:LINE: MESSAGE`, with or without a column.
        Lines = "lines",
        EslintJson = "eslint-json",
    }
}

/// A program and its arguments.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Argv(pub Vec<Bytes>);

impl Argv {
    pub fn new<S: AsRef<str>>(words: impl IntoIterator<Item = S>) -> Self {
        Self(words.into_iter().map(|word| word.as_ref().into()).collect())
    }

    pub fn shell(script: &str) -> Self {
        Self::new(SHELL.into_iter().chain([script]))
    }

    pub fn contract_script(script: &str) -> Self {
        Self::new(CONTRACT_SHELL.into_iter().chain([script]))
    }
}

/// As a person would type it; for one of attestry's own shells, the script alone.
impl std::fmt::Display for Argv {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let words: Vec<String> = self.0.iter().map(Bytes::to_string).collect();
        match words.split_last() {
            Some((script, shell)) if shell == SHELL || shell == CONTRACT_SHELL => {
                f.write_str(script.trim_end())
            }
            _ => f.write_str(
                &words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" "),
            ),
        }
    }
}

/// Something that must hold before setup.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub enum Assumption {
    /// This script exits 0.
    Shell(String),
    /// This variable is set and not empty.
    Env(String),
    /// Stated for the reader, and not checked.
    Prose(String),
}

/// A check's definition. Its keys are spelled as in a policy. Up to `confine` their defaults are
/// written out, and the later ones are left out at their defaults.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Definition {
    /// Empty where `shell` is set.
    pub command: Argv,
    pub shell: Option<String>,
    /// From the root of the tree; `.` for the root.
    pub dir: String,
    pub env: BTreeMap<String, String>,
    /// Sorted.
    pub pass_env: Vec<String>,
    /// In normal form, with at least one `exit` line.
    pub expect: Vec<String>,
    pub assumptions: Vec<Assumption>,
    pub setup: Vec<Argv>,
    pub teardown: Vec<Argv>,
    pub products: Vec<String>,
    pub product_digests: Option<String>,
    pub attachments: Vec<String>,
    pub junit: Vec<String>,
    pub sarif: Vec<String>,
    /// The pattern of each figure.
    pub figures: BTreeMap<String, String>,
    /// Sorted.
    pub confine: Vec<Confinement>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub trx: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub test_output: Option<TestOutput>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scan_output: Option<ScanOutput>,
    /// The names of the checks whose products it uses, sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// It is given the diff from the base.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub diff: bool,
    /// It runs in a copy that holds only these files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<String>,
    /// False if it runs with no sandbox.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub sandbox: bool,
    /// Globs of the git-ignored files that its sandbox holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub use_ignored: Vec<String>,
    /// Variables that it never gets, and for want of which tests may be skipped. Sorted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withhold: Vec<String>,
}

fn yes() -> bool {
    true
}

fn is_true(value: &bool) -> bool {
    *value
}

impl Definition {
    /// A command with every other key at its default.
    pub fn of_command(command: Argv) -> Self {
        Self {
            command,
            shell: None,
            dir: ".".into(),
            env: BTreeMap::new(),
            pass_env: Vec::new(),
            expect: vec!["exit 0".into()],
            assumptions: Vec::new(),
            setup: Vec::new(),
            teardown: Vec::new(),
            products: Vec::new(),
            product_digests: None,
            attachments: Vec::new(),
            junit: Vec::new(),
            sarif: Vec::new(),
            figures: BTreeMap::new(),
            confine: Vec::new(),
            trx: Vec::new(),
            test_output: None,
            scan_output: None,
            needs: Vec::new(),
            diff: false,
            inputs: Vec::new(),
            sandbox: true,
            use_ignored: Vec::new(),
            withhold: Vec::new(),
        }
    }

    pub fn reports_tests(&self) -> bool {
        !self.junit.is_empty() || !self.trx.is_empty() || self.test_output.is_some()
    }

    pub fn reports_findings(&self) -> bool {
        !self.sarif.is_empty() || self.scan_output.is_some()
    }

    pub fn makes_products(&self) -> bool {
        !self.products.is_empty() || self.product_digests.is_some()
    }

    /// What is executed.
    pub fn argv(&self) -> Argv {
        self.shell.as_deref().map_or_else(|| self.command.clone(), Argv::shell)
    }

    pub fn digest(&self) -> Result<Digest> {
        json::canonical(self).map(|bytes| Digest::of(&bytes))
    }

    /// The keys whose values differ.
    pub fn differences(&self, other: &Self) -> Vec<String> {
        let fields = |definition| match serde_json::to_value(definition) {
            Ok(serde_json::Value::Object(fields)) => fields,
            _ => serde_json::Map::new(),
        };
        let (ours, theirs) = (fields(self), fields(other));
        let keys: BTreeSet<&String> = ours.keys().chain(theirs.keys()).collect();
        keys.into_iter().filter(|key| ours.get(*key) != theirs.get(*key)).cloned().collect()
    }
}
