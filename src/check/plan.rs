//! Which checks to run, and why. Nothing here runs one.

use crate::error::{Error, Result};
use crate::format::predicate::Host;
use crate::format::text::suggest;
use crate::format::{Change, TreePath};
use crate::policy::{CheckSpec, Policy, Selection};
use crate::verify::PinnedBase;

/// The user's own choice of checks. With none, the policy chooses.
#[derive(Default)]
pub struct Filter {
    /// Of checks, or of contracts.
    pub names: Vec<String>,
    pub scope: Option<String>,
    pub tags: Vec<String>,
    /// Keys of a matrix, each with a value.
    pub matrix: Vec<(String, String)>,
}

pub struct Plan<'a> {
    pub selection: Selection<'a>,
    /// In the order in which they run.
    pub checks: Vec<&'a CheckSpec>,
    /// Chosen, but for other platforms.
    pub elsewhere: Vec<&'a CheckSpec>,
}

fn is_named(check: &CheckSpec, name: &str) -> bool {
    check.name == name || check.family == name || check.contract.as_deref() == Some(name)
}

impl Filter {
    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
            && self.scope.is_none()
            && self.tags.is_empty()
            && self.matrix.is_empty()
    }

    /// Whether the user asked for this check by name.
    pub fn names(&self, check: &CheckSpec) -> bool {
        self.names.iter().any(|name| is_named(check, name))
    }

    /// The names that stand for no check of the policy.
    pub fn unknown(&self, policy: &Policy) -> Vec<&String> {
        let is_known = |name: &str| policy.checks.iter().any(|check| is_named(check, name));
        self.names.iter().filter(|name| !is_known(name)).collect()
    }

    fn choose<'a>(&self, policy: &'a Policy) -> Result<Option<Vec<&'a CheckSpec>>> {
        for name in self.unknown(policy) {
            policy.checks.require(name)?;
        }
        let tags = || policy.checks.iter().flat_map(|check| &check.tags).map(String::as_str);
        if let Some(tag) = self.tags.iter().find(|tag| !tags().any(|known| known == tag.trim())) {
            return Err(
                Error::new(format!("no check has the tag `{tag}`")).with_fix(suggest(tag, tags()))
            );
        }
        let scope = self
            .scope
            .as_deref()
            .filter(|path| !matches!(*path, "." | "./"))
            .map(TreePath::normalise)
            .transpose()?;
        // A mistyped scope must not pass on the strength of checks that have none.
        let chosen = policy.checks.iter().filter(|check| {
            (self.names.is_empty() || self.names(check))
                && (self.tags.is_empty()
                    || self.tags.iter().any(|tag| check.tags.iter().any(|own| own == tag.trim())))
                && scope.as_ref().is_none_or(|path| {
                    check.concerns(path) && (check.scope.is_some() || check.contract.is_some())
                })
        });
        Ok((!self.names.is_empty() || !self.tags.is_empty() || self.scope.is_some())
            .then(|| chosen.collect()))
    }

    pub fn plan<'a>(
        &self,
        policy: &'a Policy,
        changes: Option<&'a [Change]>,
        base: Option<&PinnedBase>,
        host: &Host,
    ) -> Result<Plan<'a>> {
        let mut selection = policy.select(changes, base.map(|base| &base.manifest), &policy.paths);
        if base.is_some_and(|base| base.inferred.is_some()) {
            selection.widen(policy);
        }
        let mut chosen = self.choose(policy)?.unwrap_or_else(|| selection.checks.clone());
        for (key, value) in &self.matrix {
            let values =
                || chosen.iter().filter_map(|check| check.matrix.get(key)).map(String::as_str);
            if !values().any(|known| known == value) {
                return Err(Error::new(format!(
                    "no selected check has {key}={value} in its matrix"
                ))
                .with_fix(suggest(value, values())));
            }
        }
        // A check without the key goes with every value of it.
        let wants = |key: &String, value: &String| {
            let mut given = self.matrix.iter().filter(|(known, _)| known == key).peekable();
            given.peek().is_none() || given.any(|(_, known)| known == value)
        };
        chosen.retain(|check| check.matrix.iter().all(|(key, value)| wants(key, value)));
        let (checks, elsewhere): (Vec<_>, Vec<_>) =
            chosen.into_iter().partition(|check| check.runs_on(host));
        Ok(Plan { selection, checks, elsewhere })
    }
}

impl Plan<'_> {
    pub fn require_work(&self, policy: &Policy, host: &Host) -> Result<()> {
        if !self.checks.is_empty() {
            return Ok(());
        }
        let (cause, fix) = match (policy.checks.is_empty(), self.elsewhere.is_empty()) {
            (true, _) => (
                "the policy has no checks".into(),
                "add one, or close the attempt with attestry seal",
            ),
            (false, true) => (
                "no check matches the selection".into(),
                "see what there is with attestry check --dry-run",
            ),
            (false, false) => (
                format!("no selected check is for {}/{}", host.os, host.arch),
                "run it on one of the check's `platforms`",
            ),
        };
        Err(Error::new(format!("nothing to run: {cause}")).with_fix(fix))
    }

    /// Takes out the checks that need a product which only another platform makes.
    pub fn leave_to_other_platforms(&mut self, policy: &Policy) {
        for check in std::mem::take(&mut self.checks) {
            let is_elsewhere = |need: &CheckSpec| {
                need.definition.makes_products()
                    && self.elsewhere.iter().any(|other| other.name == need.name)
            };
            match policy.checks.needed_by(check).any(is_elsewhere) {
                true => self.elsewhere.push(check),
                false => self.checks.push(check),
            }
        }
    }
}
