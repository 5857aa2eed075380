//! A check in a policy: its definition, and the rules by which its runs are judged.

use std::collections::BTreeMap;
use std::fmt;

use regex::bytes::Regex;

use super::expect::Expectation;
use super::glob::Globs;
use super::role::SignerId;
use crate::error::{Error, Result};
use crate::format::predicate::{Argv, Definition, Host};
use crate::format::text::suggest;
use crate::format::{Entry, Manifest, Span, TreePath, named_enum};

named_enum! {
    /// Something that would otherwise stop a check from counting.
    pub enum Allowance {
        Flaky = "flaky",
        PreExisting = "pre-existing",
        Imported = "imported",
    }
}

/// An operating system, and perhaps an architecture.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Platform {
    os: String,
    arch: Option<String>,
}

impl Platform {
    const SYSTEMS: [&str; 7] =
        ["linux", "macos", "windows", "freebsd", "netbsd", "openbsd", "illumos"];
    const ARCHITECTURES: [&str; 8] =
        ["x86_64", "aarch64", "x86", "arm", "riscv64", "powerpc64", "s390x", "loongarch64"];

    pub(super) fn parse(text: &str) -> Result<Self> {
        let known = |name: &str, names: &[&str]| {
            if names.contains(&name) {
                return Ok(name.to_owned());
            }
            Err(Error::new(format!("unknown platform {text:?}"))
                .with_fix(suggest(name, names.iter().copied())))
        };
        let (os, arch) = text.split_once('/').map_or((text, None), |(os, arch)| (os, Some(arch)));
        Ok(Self {
            os: known(os, &Self::SYSTEMS)?,
            arch: arch.map(|arch| known(arch, &Self::ARCHITECTURES)).transpose()?,
        })
    }

    /// Whether one machine could be of both.
    pub fn overlaps(&self, other: &Self) -> bool {
        self.os == other.os
            && (self.arch.is_none() || other.arch.is_none() || self.arch == other.arch)
    }

    pub fn includes(&self, host: &Host) -> bool {
        self.os == host.os && self.arch.as_ref().is_none_or(|arch| *arch == host.arch)
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.os)?;
        self.arch.iter().try_for_each(|arch| write!(f, "/{arch}"))
    }
}

/// A number that is taken from the output, and its bounds.
#[derive(Clone, Debug)]
pub struct Figure {
    pub pattern: Regex,
    pub min: Option<f64>,
    pub max: Option<f64>,
}

#[derive(Clone, Debug)]
pub struct CheckSpec {
    pub name: String,
    /// The name without its matrix values.
    pub family: String,
    pub matrix: BTreeMap<String, String>,
    pub definition: Definition,
    /// The definition's `expect`, parsed.
    pub expectations: Vec<Expectation>,
    pub figures: BTreeMap<String, Figure>,
    pub timeout: Option<Span>,
    pub proves: Option<String>,
    pub failure_means: Vec<String>,
    pub authoritative: bool,
    pub signers: Vec<SignerId>,
    pub platforms: Vec<Platform>,
    pub tags: Vec<String>,
    pub scope: Option<TreePath>,
    pub min_tests: u64,
    pub require_tests: Vec<String>,
    pub may_write: Globs,
    pub must_read: Globs,
    pub allow: Vec<Allowance>,
    pub harness: Globs,
    /// It is a scanner that is run directly and has no `expect`, so that its status 1 means only
    /// that it found something.
    pub is_bare_scanner: bool,
    /// The definition's `inputs`, compiled.
    pub inputs: Globs,
    /// The contract that it belongs to; checks of one contract share their setup and teardown.
    pub contract: Option<String>,
    /// A contract's judged invariants, which are shown and never decide.
    pub invariants: Vec<String>,
}

impl CheckSpec {
    /// A command that no policy defines.
    pub fn of_command(name: &str, command: Argv) -> Self {
        Self {
            name: name.into(),
            family: name.into(),
            matrix: BTreeMap::new(),
            definition: Definition::of_command(command),
            expectations: vec![Expectation::Exit(vec![0])],
            figures: BTreeMap::new(),
            timeout: None,
            proves: None,
            failure_means: Vec::new(),
            authoritative: true,
            signers: Vec::new(),
            platforms: Vec::new(),
            tags: Vec::new(),
            scope: None,
            min_tests: 1,
            require_tests: Vec::new(),
            may_write: Globs::default(),
            must_read: Globs::default(),
            allow: Vec::new(),
            harness: Globs::default(),
            is_bare_scanner: false,
            inputs: Globs::default(),
            contract: None,
            invariants: Vec::new(),
        }
    }

    pub fn allows(&self, allowance: Allowance) -> bool {
        self.allow.contains(&allowance)
    }

    /// Whether the two have the same value for each matrix key that they share.
    pub fn goes_with(&self, other: &Self) -> bool {
        self.matrix.iter().all(|(key, value)| other.matrix.get(key).is_none_or(|own| own == value))
    }

    /// The part of a tree that this check is given, if it has `inputs`.
    pub fn part_of(&self, tree: &Manifest) -> Option<Manifest> {
        let is_input = |entry: &Entry| self.inputs.is_touched_by(&entry.path, entry.mode);
        (!self.inputs.is_empty()).then(|| tree.part(is_input))
    }

    /// The paths at which its command may name a script: its first two words.
    pub fn scripts(&self) -> impl Iterator<Item = TreePath> {
        let words = self.definition.command.0.iter().take(2);
        words.filter_map(|word| {
            TreePath::normalise(&format!("{}/{}", self.definition.dir, word.lossy())).ok()
        })
    }

    /// Each of its platforms; or `None` alone, if it has none.
    pub fn each_platform(&self) -> impl Iterator<Item = Option<&Platform>> {
        self.platforms.iter().map(Some).chain(self.platforms.is_empty().then_some(None))
    }

    pub fn runs_on(&self, host: &Host) -> bool {
        self.platforms.is_empty() || self.platforms.iter().any(|platform| platform.includes(host))
    }

    /// Whether its scope and `path` overlap, by whole segments. No scope is the whole tree.
    pub fn concerns(&self, path: &TreePath) -> bool {
        self.scope.as_ref().is_none_or(|scope| scope.is_within(path) || path.is_within(scope))
    }

    pub fn set_expectations(&mut self, mut expectations: Vec<Expectation>) {
        if !expectations.iter().any(|e| matches!(e, Expectation::Exit(_))) {
            expectations.insert(0, Expectation::Exit(vec![0]));
        }
        self.definition.expect = expectations.iter().map(Expectation::to_string).collect();
        self.expectations = expectations;
    }
}
