//! Which of a repository's tasks and executables are checks, by their names and their work.

use super::repository::{Repository, join, split};
use super::signal::{Ecosystem, Purpose, Signal, Source, Survey};
use super::tasks::{TASK_FILES, Tasks};
use super::work::Work;

/// The usual names for each purpose, best first, with `-` for any of `-`, `_` and `:`.
const NAMES: [(Purpose, &[&str]); 4] = [
    (Purpose::Test, &["test", "tests", "test-ci", "test-all", "test-run", "test-unit", "check"]),
    (Purpose::Lint, &["lint", "lint-check", "check-lint", "vet", "clippy"]),
    (Purpose::Types, &["typecheck", "type-check", "check-types", "types", "mypy"]),
    (
        Purpose::Format,
        &[
            "format-check",
            "fmt-check",
            "check-format",
            "check-fmt",
            "prettier-check",
            "format",
            "fmt",
        ],
    ),
];

/// The ends of names that give another way to run the same tests, and no further tests.
const MANNERS: [&str; 8] = ["unit", "watch", "cov", "coverage", "debug", "update", "ui", "verbose"];

fn plain(name: &str) -> String {
    name.replace(['_', ':'], "-")
}

/// What a script of that name is usually for, and how far down its list the name is.
pub fn usual(name: &str) -> Option<(Purpose, usize)> {
    let name = plain(name);
    NAMES
        .iter()
        .find_map(|(purpose, names)| Some((*purpose, names.iter().position(|n| *n == name)?)))
}

/// A script that will do as a check.
pub struct Check {
    pub purpose: Purpose,
    pub work: Work,
}

impl Check {
    pub fn signal(&self, source: Source, ecosystem: Ecosystem, dir: &str, line: &str) -> Signal {
        Signal {
            shown: self.work.shown(),
            ..Signal::new(source, ecosystem, self.purpose, dir, line)
        }
    }
}

/// Judges the task `name`, whose name suggests `purpose`.
pub fn task(
    repository: &Repository<'_>,
    dir: &str,
    tasks: &Tasks,
    (name, purpose): (&str, Purpose),
) -> Result<Check, String> {
    let work_of = |name| Work::of(repository, dir, &tasks.text(name));
    let work = work_of(name);
    let has_more_tests = || {
        let others = tasks.names().filter(|other| {
            other.starts_with("test") && !MANNERS.iter().any(|end| other.ends_with(end))
        });
        others.map(work_of).any(|other| !other.is_empty() && other.objection(purpose).is_none())
    };
    let purpose = purpose_of(name, &work).unwrap_or(purpose);
    let why = match (work.objection(purpose), purpose) {
        _ if !tasks.has(name) => "does not exist",
        _ if work.is_empty() => "is only a placeholder",
        (Some(why), _) => why,
        (_, Purpose::Test) if name == "check" && !work.shows(purpose) => {
            "runs no known test runner"
        }
        (_, Purpose::Test) if plain(name) == "test-unit" && has_more_tests() => {
            "runs only some of the tests"
        }
        (_, Purpose::Format) if !name.contains("check") && !work.shows(purpose) => {
            "may change files"
        }
        _ => return Ok(Check { purpose, work }),
    };
    Err(format!("`{name}` in {} {why}", tasks.file))
}

/// `check` means the tests in some projects, and everything but the tests in others.
fn purpose_of(name: &str, work: &Work) -> Option<Purpose> {
    work.purpose().filter(|_| name == "check")
}

/// The best task for each purpose with its name, and why none will do for the tests.
pub fn best<'t>(
    repository: &Repository<'_>,
    dir: &str,
    tasks: &'t Tasks,
) -> (Vec<(&'t str, Check)>, Option<String>) {
    let mut named: Vec<_> = tasks.names().filter_map(|name| Some((usual(name)?, name))).collect();
    named.sort_by_key(|((purpose, rank), name)| (*name == "check", *purpose, *rank));
    let (mut checks, mut untested) = (Vec::<(&str, Check)>::new(), None);
    for ((purpose, _), name) in named {
        match task(repository, dir, tasks, (name, purpose)) {
            Ok(check) if checks.iter().any(|(_, known)| known.purpose == check.purpose) => {}
            Ok(check) => checks.push((name, check)),
            Err(why) if purpose == Purpose::Test => _ = untested.get_or_insert(why),
            Err(_) => {}
        }
    }
    (checks, untested)
}

/// Judges a file of the repository whose name tells its purpose, such as `scripts/check.sh`.
pub fn executable(repository: &Repository<'_>, dir: &str, path: &str) -> Option<Check> {
    let stem = split(path).1.split('.').next()?;
    let name = ["ci-", "ci_", "run-", "run_"].iter().find_map(|p| stem.strip_prefix(p));
    let name = name.unwrap_or(stem);
    // A script that is named for formatting may well rewrite files.
    let (purpose, _) = usual(name).filter(|(purpose, _)| *purpose != Purpose::Format)?;
    let work = Work::of_file(repository, dir, path);
    let purpose = purpose_of(name, &work).unwrap_or(purpose);
    let is_partial = plain(name) == "test-unit"
        && repository.below(split(path).0).any(|other| {
            let other = split(other).1;
            other.contains("test") && ["integration", "e2e"].iter().any(|kind| other.contains(kind))
        });
    (work.objection(purpose).is_none() && !is_partial).then_some(Check { purpose, work })
}

pub fn task_files(repository: &Repository<'_>, survey: &mut Survey) {
    for (runner, names) in TASK_FILES {
        for dir in repository.folders_with(names) {
            let Some(tasks) = Tasks::of(repository, dir, runner) else { continue };
            let (checks, untested) = best(repository, dir, &tasks);
            for (name, check) in checks {
                let line = format!("{runner} {name}");
                let signal = check.signal(Source::TaskFile, Ecosystem::Any, dir, &line);
                survey.add(signal, format!("{} declares `{name}`", tasks.file));
            }
            if let Some(why) = untested {
                survey.lacks_tests(dir, Ecosystem::Any, why);
            }
        }
    }
}

/// The last resort: a script whose name says that it runs the tests.
pub fn fallback(repository: &Repository<'_>, survey: &mut Survey) {
    for dir in ["", "script", "scripts", "bin"] {
        for name in ["test", "test.sh", "run-tests.sh", "run_tests.sh"] {
            let path = join(dir, name);
            if repository.has(dir, name)
                && repository.is_executable(&path)
                && let Some(check) = executable(repository, "", &path)
            {
                let signal =
                    check.signal(Source::Fallback, Ecosystem::Any, "", &format!("./{path}"));
                survey.add(signal, format!("{path} is executable, and named like a test script"));
            }
        }
    }
}
