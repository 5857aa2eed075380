//! Named scripts: the targets of a Makefile, the recipes of a justfile, and those of package.json.

use std::collections::{BTreeMap, BTreeSet};

use super::command;
use super::repository::{Repository, join};
use crate::format::predicate::PACKAGE_MANAGERS;

pub const TASK_FILES: [(&str, &[&str]); 2] = [
    ("make", &["GNUmakefile", "makefile", "Makefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
];

#[derive(Default)]
struct Script {
    needs: Vec<String>,
    body: String,
}

/// The scripts of one file.
pub struct Tasks {
    pub file: String,
    scripts: BTreeMap<String, Script>,
}

impl Tasks {
    /// The scripts that `runner` would find in `dir`.
    pub fn of(repository: &Repository<'_>, dir: &str, runner: &str) -> Option<Self> {
        if let Some((_, names)) = TASK_FILES.iter().find(|(name, _)| *name == runner) {
            let file = repository.first(dir, names)?;
            return Some(Self { scripts: recipes(&repository.text(&file)?, runner), file });
        }
        let file = join(dir, "package.json");
        let manifest = repository.json(&file)?;
        let scripts = manifest["scripts"].as_object().into_iter().flatten().map(|(name, body)| {
            let needs = vec![format!("pre{name}"), format!("post{name}")];
            (name.clone(), Script { needs, body: body.as_str().unwrap_or_default().into() })
        });
        Some(Self { scripts: scripts.collect(), file })
    }

    /// The text of a script, and of those that run before or after it.
    pub fn text(&self, name: &str) -> String {
        let (mut text, mut seen, mut waiting) = (String::new(), BTreeSet::new(), vec![name]);
        while let Some(name) = waiting.pop() {
            if let Some(script) = self.scripts.get(name).filter(|_| seen.insert(name)) {
                text.extend([&script.body, "\n"]);
                waiting.extend(script.needs.iter().map(String::as_str));
            }
        }
        text
    }

    /// The text of each script that one of `patterns` names. A pattern may end in `*`.
    pub fn matching(&self, patterns: &[&str]) -> Vec<String> {
        let is_named = |name: &&str| {
            patterns.iter().any(|pattern| match pattern.split_once('*') {
                Some((start, _)) => name.starts_with(start),
                None => pattern == name,
            })
        };
        self.names().filter(is_named).map(|name| self.text(name)).collect()
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.scripts.keys().map(String::as_str)
    }

    pub fn has(&self, name: &str) -> bool {
        self.scripts.contains_key(name)
    }
}

/// The runner and the script, for a command such as `make test` or `npm run lint`.
pub fn invocation(words: &[String]) -> Option<(&str, &str)> {
    // These run the scripts of other packages.
    if words.iter().any(|word| matches!(&**word, "-r" | "--recursive" | "--workspaces" | "-ws")) {
        return None;
    }
    let words: Vec<&str> =
        words.iter().map(String::as_str).filter(|w| !w.starts_with('-')).collect();
    match words[..] {
        ["make", name] => Some(("make", name)),
        ["just", name] => Some(("just", name)),
        // That is Bun's own test runner.
        ["bun", "test"] => None,
        [runner, "run", name] | [runner, name] if PACKAGE_MANAGERS.contains(&runner) => {
            Some((runner, name))
        }
        _ => None,
    }
}

/// For a call of a script in package.json, the command that gets the arguments which are added to
/// that call, and how many `--` must come before them. The command is empty if they would not reach
/// it as they are.
pub fn last_in_script(
    repository: &Repository<'_>,
    dir: &str,
    words: &[String],
) -> Option<(Vec<String>, usize)> {
    let tasks = Tasks::of(repository, dir, "npm")?;
    let body = |words: &[String]| {
        let (runner, name) = invocation(words.split(|word| word == "--").next()?)?;
        let script = tasks.scripts.get(name).filter(|_| PACKAGE_MANAGERS.contains(&runner))?;
        Some((script.body.trim(), usize::from(runner == "npm" && !words.contains(&"--".into()))))
    };
    let (mut script, mut separators) = body(words)?;
    // Scripts may call each other without end.
    for _ in 0..tasks.scripts.len() {
        let is_plain = !script.contains("cd ") && !script.contains(['>', '|', '#', '`']);
        let last = command::commands(script).pop().filter(|_| is_plain).unwrap_or_default();
        let Some((inner, more)) = body(&last) else { return Some((last, separators)) };
        // Not every version of Yarn hands a `--` on.
        if more > 0 && words[0] != "npm" {
            break;
        }
        (script, separators) = (inner, separators + more);
    }
    Some((Vec::new(), 0))
}

/// The runner, and every word that may name one of its scripts, as in `make fmt lint`.
pub fn calls(words: &[String]) -> Option<(&str, Vec<&str>)> {
    let (program, rest) = command::launched(words).split_first()?;
    let runner = match &**program {
        "npm-run-all" | "run-s" | "run-p" | "concurrently" => "npm",
        "make" | "just" if !command::has_flag(rest, &["-C", "-f"]) => program,
        _ => invocation(words.split(|word| word == "--").next()?)?.0,
    };
    Some((runner, rest.iter().map(|word| word.trim_start_matches("npm:")).collect()))
}

/// Reads `name: needs` lines with indented bodies, which make and just both have.
fn recipes(text: &str, runner: &str) -> BTreeMap<String, Script> {
    let mut scripts: BTreeMap<String, Script> = BTreeMap::new();
    let mut current: Vec<&str> = Vec::new();
    let text = text.replace("\r\n", "\n").replace("\\\n", " ");
    for line in text.lines().filter(|line| !line.trim().is_empty() && !line.starts_with('#')) {
        let (needs, body) = if line.starts_with([' ', '\t']) {
            ("", line)
        } else {
            let rule = line.split('#').next().and_then(|rule| rule.split_once(':'));
            let rule = rule.filter(|(_, rest)| !rest.trim_start_matches(':').starts_with('='));
            let (head, rest) = rule.unwrap_or_default();
            current = head.trim_start_matches('@').split_whitespace().collect();
            if runner == "just" {
                // A recipe that needs an argument cannot be run by its name alone.
                let is_optional =
                    |parameter: &&str| parameter.contains('=') || parameter.starts_with('*');
                current.truncate(usize::from(current.iter().skip(1).all(is_optional)));
            } else if head.contains('=') {
                current.clear();
            }
            rest.split_once(';').unwrap_or((rest, ""))
        };
        for name in current.iter().take(16) {
            let script = scripts.entry((*name).to_owned()).or_default();
            script.needs.extend(needs.split_whitespace().map(String::from));
            script.body.extend([body, "\n"]);
        }
    }
    scripts
}
