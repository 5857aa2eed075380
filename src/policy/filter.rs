//! The checks that a user chooses by name, tag, scope or matrix value.

use std::collections::HashSet;

use super::{CheckSpec, Policy};
use crate::error::{Error, Result};
use crate::format::TreePath;
use crate::format::text::suggest;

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

    /// The checks that it picks, in the policy's order. If it names none, it picks among `required`.
    pub fn choose<'a>(
        &self,
        policy: &'a Policy,
        required: &[&CheckSpec],
    ) -> Result<Vec<&'a CheckSpec>> {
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
        let picks_none = self.names.is_empty() && self.tags.is_empty() && self.scope.is_none();
        let required: HashSet<_> = required.iter().map(|check| &check.name).collect();
        // A mistyped scope must not pass on the strength of checks that have none.
        let chosen = policy.checks.iter().filter(|check| {
            (!picks_none || required.contains(&check.name))
                && (self.names.is_empty() || self.names(check))
                && (self.tags.is_empty()
                    || self.tags.iter().any(|tag| check.tags.iter().any(|own| own == tag.trim())))
                && scope.as_ref().is_none_or(|path| {
                    check.concerns(path) && (check.scope.is_some() || check.contract.is_some())
                })
        });
        let mut chosen: Vec<_> = chosen.collect();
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
        Ok(chosen)
    }
}
