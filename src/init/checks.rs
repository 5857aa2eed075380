//! The `[checks]` of a new policy: from the user's command, or drafted from the repository.

use std::collections::BTreeMap;
use std::path::Path;

use super::discover::{Draft, Drafted, Purpose};
use super::runners;
use crate::error::{Error, Result};
use crate::format::predicate::Argv;
use crate::policy::{is_disguised_shell, plain_script};
use crate::report::inert;

pub fn quoted(text: &str) -> String {
    toml::Value::from(text).to_string()
}

/// A comment that stays one, whatever a file's name holds.
fn comment(text: &str) -> String {
    format!("# {}\n", inert::line(text))
}

/// `key = "value"`, unless the value is empty.
fn setting(key: &str, value: &str) -> String {
    if value.is_empty() { String::new() } else { format!("{key} = {}\n", quoted(value)) }
}

fn command(argv: &[String]) -> String {
    format!("command = [{}]\n", argv.iter().map(|word| quoted(word)).collect::<Vec<_>>().join(", "))
}

/// The command of a check, and the key that reads its per-test results where its runner is known.
fn with_results(argv: &[String], name: &str, dir: &str) -> String {
    match runners::with_results(argv, name, dir) {
        Some((argv, key, value)) => command(&argv) + &setting(key, &value),
        None => command(argv),
    }
}

/// One check that runs `argv` in `dir`.
pub fn of_command(argv: &[String], dir: &str, caches_in_tree: bool) -> Result<String> {
    let assignments = argv.iter().map_while(|word| {
        word.split_once('=').filter(|(name, _)| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        })
    });
    let variables: Vec<_> = assignments.take(argv.len().saturating_sub(1)).collect();
    let argv = &argv[variables.len()..];
    // One word with spaces in it is a command line that was quoted whole.
    let line = argv
        .first()
        .filter(|first| argv.len() == 1 && first.contains(' ') && !Path::new(first).exists());
    let action = match plain_script(argv).or(line.map(String::as_str)) {
        Some(script) => setting("shell", script),
        None if is_disguised_shell(argv) => {
            return Err(Error::new("that command is a shell script in disguise")
                .with_fix("attestry init -- sh -c 'THE SCRIPT'"));
        }
        None => with_results(argv, "test", dir),
    };
    Ok(format!(
        "\n[checks.test]\n{action}{}{}",
        setting("dir", dir),
        env(variables, argv, caches_in_tree)
    ))
}

/// Python writes caches beside its sources. Where git would commit them, that changes the tree.
fn env(variables: Vec<(&str, &str)>, argv: &[String], caches_in_tree: bool) -> String {
    let is_python =
        argv.iter().any(|word| ["python", "pytest", ".py"].iter().any(|sign| word.contains(sign)));
    let no_caches = (caches_in_tree && is_python).then_some(("PYTHONDONTWRITEBYTECODE", "1"));
    let variables: BTreeMap<_, _> = no_caches.into_iter().chain(variables).collect();
    variables.iter().map(|(name, value)| format!("env.{name} = {}\n", quoted(value))).collect()
}

pub fn of_draft(draft: &Draft, caches_in_tree: bool) -> String {
    let gaps: String =
        draft.unknown.iter().map(|note| comment(&format!("[UNKNOWN] {note}"))).collect();
    let gaps = if gaps.is_empty() { gaps } else { format!("\n{gaps}") };
    gaps + &draft
        .checks
        .iter()
        .map(|check| {
            let variables = check.env.iter().map(|(name, value)| (&**name, &**value)).collect();
            table(check) + &env(variables, &check.command, caches_in_tree)
        })
        .collect::<String>()
}

fn table(check: &Drafted) -> String {
    let line = Argv::new(&check.command);
    let place = if check.scope.is_empty() { String::new() } else { format!(" in {}", check.scope) };
    let proves = match check.purpose {
        Purpose::Test => format!("the tests that `{line}` runs{place} pass"),
        Purpose::Lint => format!("`{line}` reports no error{place}"),
        Purpose::Types => format!("`{line}` finds no type error{place}"),
        Purpose::Format => format!("`{line}` finds nothing to reformat{place}"),
    };
    let keys = [("dir", &check.dir), ("scope", &check.scope), ("proves", &proves)];
    let keys: String = keys.iter().map(|(key, value)| setting(key, value)).collect();
    format!(
        "\n{}[checks.{}]\n{}{keys}",
        comment(&format!("From: {}", check.origin)),
        check.name,
        match check.has_own_harness {
            true => command(&check.command),
            false => with_results(&check.command, &check.name, &check.dir),
        }
    )
}
