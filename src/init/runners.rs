//! The test runners that `init` knows: how each gives per-test results, and which files say what
//! it demands.

use std::path::Path;

use crate::format::OWN_FOLDER;

#[derive(Clone, Copy)]
pub enum Runner {
    Pytest,
    Cargo,
    Go,
    Node,
}

/// What may stand before a Python tool, and hands it the arguments unchanged.
const LAUNCHERS: [&str; 4] = ["uv", "poetry", "pdm", "pipenv"];

fn program(word: &str) -> &str {
    word.rsplit('/').next().unwrap_or(word)
}

impl Runner {
    /// The runner of a command, and the place of its first argument.
    pub fn of(argv: &[String]) -> Option<(Self, usize)> {
        let words: Vec<_> = argv.iter().map(|word| program(word)).collect();
        match words[..] {
            ["pytest", ..] => Some((Self::Pytest, 1)),
            [python, "-m", "pytest", ..] if python.starts_with("python") => Some((Self::Pytest, 3)),
            [launcher, "run", ..] if LAUNCHERS.contains(&launcher) => {
                Some((Self::Pytest, words.iter().rposition(|word| *word == "pytest")? + 1))
            }
            ["cargo", "test", ..] => Some((Self::Cargo, 2)),
            ["go", "test", ..] => Some((Self::Go, 2)),
            ["node", "--test", ..] => Some((Self::Node, 2)),
            _ => None,
        }
    }

    /// The starts of the options with which the user has chosen another form of output.
    fn other_outputs(self) -> &'static [&'static str] {
        match self {
            Self::Pytest => &["--junit", "--collect-only"],
            Self::Cargo => &[
                "-q",
                "--quiet",
                "--nocapture",
                "--no-capture",
                "--no-run",
                "--list",
                "--format",
                "--message-format",
            ],
            Self::Go => &["-bench", "-fuzz", "-list", "-C"],
            Self::Node => &["--test-reporter"],
        }
    }

    pub fn harness(self) -> &'static [&'static str] {
        match self {
            Self::Pytest => &[
                "**/test/**",
                "**/tests/**",
                "testing/**",
                "**/test_*.py",
                "**/*_test.py",
                "**/conftest.py",
                "**/pyproject.toml",
                "**/pytest.toml",
                "**/.pytest.toml",
                "**/pytest.ini",
                "**/.pytest.ini",
                "**/tox.ini",
                "**/setup.cfg",
            ],
            // With the old Cargo.toml, every change that adds a dependency would fail to build.
            Self::Cargo => &["**/tests/**", "**/tests.rs", "**/.cargo/**"],
            Self::Go => &["**/*_test.go", "**/testdata/**"],
            Self::Node => &[
                "**/test/**",
                "**/tests/**",
                "**/test.*js",
                "**/test-*.*js",
                "**/*.test.*",
                "**/*-test.*js",
                "**/*_test.*js",
            ],
        }
    }
}

/// The command of the check `name` in `dir`, made to give per-test results, with the key and the
/// value that read them. `None` if its runner is not known, or was told to print something else.
pub fn with_results(
    argv: &[String],
    name: &str,
    dir: &str,
) -> Option<(Vec<String>, &'static str, String)> {
    let (runner, start) = Runner::of(argv)?;
    let is_other = |word: &String| runner.other_outputs().iter().any(|flag| word.starts_with(flag));
    if argv[start..].iter().any(is_other) {
        return None;
    }
    let end = argv.iter().skip(start).position(|word| word == "--");
    let end = end.map_or(argv.len(), |end| start + end);
    let (at, flags, key, value) = match runner {
        Runner::Pytest => {
            // This folder is never part of the tree, so the user's .gitignore need not change.
            let name = name.replace(|c: char| !c.is_alphanumeric(), "-");
            let report = format!("{OWN_FOLDER}/reports/{name}.xml");
            let up = "../".repeat(Path::new(dir).components().count());
            let flags =
                vec!["--continue-on-collection-errors".into(), format!("--junitxml={up}{report}")];
            (end, flags, "junit", report)
        }
        Runner::Cargo => (end, vec!["--no-fail-fast".into()], "test_output", "cargo".into()),
        Runner::Go => (start, vec!["-json".into()], "test_output", "go-json".into()),
        Runner::Node => (start, vec!["--test-reporter=tap".into()], "test_output", "tap".into()),
    };
    let mut command = argv.to_vec();
    command.splice(at..at, flags.into_iter().filter(|flag| !argv.contains(flag)));
    Some((command, key, value))
}
