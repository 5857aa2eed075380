//! The environment variables that a command which somebody wrote down may depend on.

use std::collections::BTreeMap;

use crate::format::yaml::Node;

pub type Variables = BTreeMap<String, String>;

/// Whether a variable means the same on a contributor's machine, and bears on the result.
fn is_portable(name: &str, value: &str) -> bool {
    let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.starts_with(|c: char| !c.is_ascii_digit());
    let is_the_machines = ["PATH", "HOME", "CI", "ENV", "BASH_ENV"].contains(&name)
        || ["ATTESTRY_", "GIT_", "LD_"].iter().any(|start| name.starts_with(start));
    let is_needless = ["COLOR", "CACHE"].iter().any(|part| name.contains(part));
    is_name
        && !is_the_machines
        && !is_needless
        && !value.contains('$')
        && !value.starts_with(['/', '~'])
}

fn set(variables: &mut Variables, name: &str, value: &str) {
    match is_portable(name, value) {
        true => variables.insert(name.into(), value.into()),
        false => variables.remove(name),
    };
}

/// What a workflow, its job and its step set, in that order.
pub fn of_ci(levels: [&Node; 3]) -> Variables {
    let mut variables = Variables::new();
    let tables = levels.into_iter().filter_map(|level| level.get("env").or(level.get("variables")));
    for (name, value) in tables.flat_map(Node::entries) {
        value.text().into_iter().for_each(|value| set(&mut variables, name, value));
    }
    variables
}

/// Moves the `NAME=value` words at the start of a command into `variables`.
pub fn take(words: &mut Vec<String>, variables: &mut Variables) {
    let count = words.iter().take_while(|word| word.contains('=')).count();
    for word in words.drain(..count) {
        word.split_once('=').into_iter().for_each(|(name, value)| set(variables, name, value));
    }
}
