//! What the readers of a repository's files report.

use std::collections::{BTreeMap, BTreeSet};

use super::repository::lies_in;
use crate::format::named_enum;
use crate::format::predicate::Argv;

named_enum! {
    /// What a check is for. A build is none of these: that it compiles proves little.
    pub enum Purpose {
        Test = "test",
        Lint = "lint",
        Types = "types",
        Format = "format",
    }
}

/// Where a signal comes from, most trusted first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Instructions,
    TaskFile,
    PackageScript,
    Workflow,
    Manifest,
    Fallback,
}

impl Source {
    /// Whether a person wrote this very command as one to run.
    pub fn is_written_down(self) -> bool {
        matches!(self, Self::Instructions | Self::Workflow)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ecosystem {
    /// A task or script, which may stand for any of the others.
    Any,
    Cargo,
    Node,
    Python,
    Go,
    Dart,
    Jvm,
}

impl Ecosystem {
    /// The files that make a folder one of its packages.
    pub fn manifests(self) -> &'static [&'static str] {
        match self {
            Self::Any => &[],
            Self::Cargo => &["Cargo.toml"],
            Self::Node => &["package.json"],
            Self::Python => &["pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "pytest.ini"],
            Self::Go => &["go.mod", "go.work"],
            Self::Dart => &["pubspec.yaml"],
            Self::Jvm => &["pom.xml", "gradlew", "build.gradle", "build.gradle.kts"],
        }
    }
}

/// One file's word on how to check something.
#[derive(Clone, Debug)]
pub struct Signal {
    pub source: Source,
    pub ecosystem: Ecosystem,
    pub purpose: Purpose,
    pub command: Vec<String>,
    /// The variables that are set for it where it is written down.
    pub env: BTreeMap<String, String>,
    pub dir: String,
    pub scope: String,
    pub origin: String,
    /// The file in which the command is written down, if it is.
    pub file: String,
    /// For a script, what the well-known tools in it are for.
    pub shown: Vec<(Ecosystem, Purpose)>,
}

impl Signal {
    pub fn new(
        source: Source,
        ecosystem: Ecosystem,
        purpose: Purpose,
        dir: &str,
        line: &str,
    ) -> Self {
        let command = shlex::split(line).unwrap_or_default();
        let (dir, scope) = (dir.to_owned(), dir.to_owned());
        let (env, origin, file, shown) = Default::default();
        Self { source, ecosystem, purpose, command, env, dir, scope, origin, file, shown }
    }

    pub fn line(&self) -> String {
        Argv::new(&self.command).to_string()
    }

    /// Whether the command goes through every package of a workspace.
    pub fn is_recursive(&self) -> bool {
        let whole = ["--workspace", "--all", "--recursive", "-r"];
        self.ecosystem == Ecosystem::Jvm || self.command.iter().any(|w| whole.contains(&&**w))
    }

    /// Whether this is a script that is seen to run other tests, and none of `ecosystem`.
    fn passes_over(&self, ecosystem: Ecosystem) -> bool {
        let tested = || self.shown.iter().filter(|(_, purpose)| *purpose == Purpose::Test);
        self.purpose == Purpose::Test
            && tested().next().is_some()
            && tested().all(|(shown, _)| *shown != ecosystem)
    }

    /// Whether this makes `other` needless.
    pub fn outranks(&self, other: &Self) -> bool {
        let reaches_down = self.ecosystem == other.ecosystem && self.is_recursive();
        let same_place =
            self.scope == other.scope || (reaches_down && lies_in(&other.scope, &self.scope));
        let better = match (self.ecosystem, other.ecosystem) {
            (ours, theirs) if ours == theirs => self.source < other.source,
            (Ecosystem::Any, theirs) => self.source <= other.source && !self.passes_over(theirs),
            (ours, Ecosystem::Any) => self.source < other.source && !other.passes_over(ours),
            _ => false,
        };
        self.purpose == other.purpose && same_place && better
    }
}

/// What has been found so far.
#[derive(Default)]
pub struct Survey {
    pub signals: Vec<Signal>,
    /// Each package that ought to have tests, with what is known about why it has none.
    pub untested: Vec<(String, Ecosystem, String)>,
    pub unknown: BTreeSet<String>,
}

impl Survey {
    pub fn add(&mut self, signal: Signal, origin: impl Into<String>) {
        self.signals.push(Signal { origin: origin.into(), ..signal });
    }

    /// Says why a package has no test, unless some other file names one.
    pub fn lacks_tests(&mut self, dir: &str, ecosystem: Ecosystem, why: impl Into<String>) {
        self.untested.push((dir.to_owned(), ecosystem, why.into()));
    }
}
