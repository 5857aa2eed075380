//! Drafts checks from what a repository says about itself. Files are read; nothing is run, and
//! nothing is invented: where the signals conflict or there are none, the draft says so.

pub mod command;
mod declared;
mod effects;
mod manifests;
mod members;
mod named_tests;
mod node;
mod partial;
mod python;
mod repository;
mod scripts;
mod settings;
mod signal;
mod tasks;
#[cfg(test)]
mod tests;
mod tox;
mod variables;
mod work;

use std::collections::{BTreeMap, BTreeSet};

pub use manifests::has_own_harness;
pub use named_tests::{named_tests, of_crates, python_files};
pub use node::build_for_tests;
use repository::shown;
pub use repository::{Repository, join};
pub use signal::{Ecosystem, Purpose};
use signal::{Signal, Source, Survey};
pub use tasks::{TASK_FILES, last_in_script};
pub use work::Work;

/// The checks that a repository's files call for.
#[derive(Debug, Default, PartialEq)]
pub struct Draft {
    pub checks: Vec<Drafted>,
    /// What could not be decided, and why.
    pub unknown: Vec<String>,
}

impl Draft {
    pub fn has_test(&self) -> bool {
        self.checks.iter().any(|check| check.purpose == Purpose::Test)
    }
}

/// One drafted check.
#[derive(Debug, PartialEq)]
pub struct Drafted {
    pub name: String,
    pub purpose: Purpose,
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Where it runs; empty for the root.
    pub dir: String,
    /// The package that it is about; empty for the whole repository.
    pub scope: String,
    /// The file that it came from, and what that file says.
    pub origin: String,
}

pub fn draft(repository: &Repository<'_>) -> Draft {
    let mut survey = Survey::default();
    declared::instructions(repository, &mut survey);
    scripts::task_files(repository, &mut survey);
    node::packages(repository, &mut survey);
    declared::workflows(repository, &mut survey);
    python::packages(repository, &mut survey);
    manifests::packages(repository, &mut survey);
    scripts::fallback(repository, &mut survey);
    members::keep_own(repository, &mut survey);

    let Survey { signals, untested, mut unknown } = survey;
    for (dir, ecosystem, why) in untested {
        let wanted = Signal::new(Source::Fallback, ecosystem, Purpose::Test, &dir, "");
        let answers = |s: &Signal| s.source < Source::Fallback && s.outranks(&wanted);
        if !signals.iter().any(answers) {
            unknown.insert(format!("how to test {}: {why}", shown(&dir)));
        }
    }
    let chosen = choose(&signals, &mut unknown);
    let runs_cargo = |signal: &&&Signal| signal.ecosystem == Ecosystem::Cargo;
    if chosen.iter().filter(runs_cargo).any(|s| manifests::would_write_lock(repository, &s.dir)) {
        unknown.insert(
            "which versions Cargo will use: there is no Cargo.lock, and unless git ignores it, a check that writes one changes the tree; run `cargo generate-lockfile` first".into(),
        );
    }
    let checks = name(chosen);
    unknown.extend(repository.unreadable());
    if unknown.is_empty() && checks.iter().all(|check| check.purpose != Purpose::Test) {
        unknown.insert(
            "how to test the repository: no instructions, task file, CI workflow or manifest names a test command that attestry knows".into(),
        );
    }
    Draft { checks, unknown: unknown.into_iter().collect() }
}

/// The best signals for each purpose in each package. Several linters can all be right, but two
/// equally trusted files that run the same tests in different ways are a conflict.
fn choose<'a>(signals: &'a [Signal], unknown: &mut BTreeSet<String>) -> Vec<&'a Signal> {
    let mut groups: BTreeMap<_, Vec<&Signal>> = BTreeMap::new();
    for signal in signals.iter().filter(|s| !signals.iter().any(|other| other.outranks(s))) {
        let group = groups.entry((&signal.scope, signal.purpose, signal.ecosystem)).or_default();
        match group.iter_mut().find(|known| are_alike(known, signal)) {
            Some(known) if preference(signal) < preference(known) => *known = signal,
            Some(_) => {}
            None => group.push(signal),
        }
    }
    let mut chosen = Vec::new();
    for ((scope, purpose, _), mut group) in groups {
        // These only set up an environment around a runner, which alone gives per-test results.
        let is_wrapper = |signal: &&Signal| matches!(label(signal), "tox" | "nox");
        if purpose == Purpose::Test && !group.iter().all(is_wrapper) {
            group.retain(|signal| !is_wrapper(signal));
        }
        let rival = group.iter().skip(1).find(|other| !go_together(group[0], other));
        if let (Purpose::Test, Some(other)) = (purpose, rival) {
            let says = |signal: &Signal| format!("`{}` ({})", signal.line(), signal.origin);
            let conflict = format!("{} and {} disagree", says(group[0]), says(other));
            unknown.insert(format!("how to test {}: {conflict}", shown(scope)));
        } else {
            chosen.extend(group);
        }
    }
    // The project's own script knows better than a manifest how to call a tool.
    let in_scripts: BTreeSet<_> =
        chosen.iter().flat_map(|s| s.shown.iter().map(|shown| (&s.scope, *shown))).collect();
    chosen.retain(|s| {
        s.source != Source::Manifest
            || s.purpose == Purpose::Test
            || !in_scripts.contains(&(&s.scope, (s.ecosystem, s.purpose)))
    });
    chosen
}

/// The tool or the script that a signal runs.
fn label(signal: &Signal) -> &str {
    let through_shell = matches!(command::tool(&signal.command), "sh" | "bash");
    command::tool(&signal.command[usize::from(through_shell)..])
}

/// Whether one of the two is enough: they run one tool, or one file gives a task for two runners.
fn are_alike(one: &Signal, other: &Signal) -> bool {
    let [task, other_task] =
        [one, other].map(|s| tasks::invocation(&s.command).map(|(_, name)| name));
    let is_same_task = one.source.is_written_down()
        && one.file == other.file
        && task.is_some()
        && task == other_task;
    // Two environments of tox are two linters.
    let is_same_tool = label(one) == label(other)
        && (label(one) != "tox"
            || one.purpose == Purpose::Test
            || one.command.last() == other.command.last());
    is_same_tool || is_same_task
}

/// Of two commands that are alike, the lesser covers more, or else asks less of the machine.
fn preference(signal: &Signal) -> impl Ord {
    let task = tasks::invocation(&signal.command).and_then(|(_, name)| scripts::usual(name));
    let has_all_features = command::has_flag(&signal.command, &["--all-features"]);
    let is_special =
        |word: &String| ["+", "-P", "--activate-profiles"].iter().any(|s| word.starts_with(s));
    (signal.command.iter().any(is_special), !signal.is_recursive(), !has_all_features, task)
}

/// Whether both are meant to pass: CI runs both, one file names both, or both are scripts.
fn go_together(one: &Signal, other: &Signal) -> bool {
    let is_script =
        |s: &Signal| s.ecosystem == Ecosystem::Any && tasks::invocation(&s.command).is_none();
    match one.source {
        Source::Workflow => true,
        Source::Instructions => one.file == other.file || (is_script(one) && is_script(other)),
        _ => false,
    }
}

/// `test`, `test-services-api`, and with the tool's name where that would be ambiguous.
fn name(chosen: Vec<&Signal>) -> Vec<Drafted> {
    let mut taken = BTreeSet::new();
    let drafted = chosen.iter().map(|signal| {
        let rivals =
            chosen.iter().filter(|s| (s.purpose, &s.scope) == (signal.purpose, &signal.scope));
        let tool = if rivals.count() > 1 { label(signal) } else { "" };
        let tool = tool
            .split('.')
            .next()
            .filter(|tool| *tool != signal.purpose.as_str())
            .unwrap_or_default();
        let words = format!("{} {:.60} {tool:.20}", signal.purpose, signal.scope).to_lowercase();
        let words = words.split(|c: char| !c.is_ascii_alphanumeric()).filter(|w| !w.is_empty());
        let base = words.collect::<Vec<_>>().join("-");
        let mut name = base.clone();
        for number in 2.. {
            if taken.insert(name.clone()) {
                break;
            }
            name = format!("{base}-{number}");
        }
        let Signal { purpose, command, env, dir, scope, origin, .. } = (*signal).clone();
        Drafted { name, purpose, command, env, dir, scope, origin }
    });
    drafted.collect()
}
