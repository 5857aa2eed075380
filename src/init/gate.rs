//! The gate that `init` writes: what a policy needs besides its checks, to judge a change. Lines are only
//! ever added, so the user's own settings and comments stay.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use toml::{Table, Value};

use super::discover::{self, Ecosystem, Purpose, Repository, Work};
use super::tools::{EMPTY_SCRIPT, LANGUAGES, Language, PACKAGE, TOOLS, Tool, USUAL_TESTS};
use super::{list, literal, quoted};
use crate::error::{Error, Result};
use crate::files;
use crate::format::TreePath;
use crate::format::predicate::{Argv, PACKAGE_MANAGERS};
use crate::format::text::few;
use crate::load::Observer;
use crate::load::policy_file::FILE_NAME;
use crate::policy::Globs;
use crate::tree::Workspace;

const GUARDED: [&str; 5] =
    [FILE_NAME, ".github/**", ".gitlab-ci.yml", "**/.gitattributes", "**/.gitignore"];
/// The words in the name of a check that runs no tests.
const NOT_TESTS: [&str; 6] = ["lint", "types", "typecheck", "format", "fmt", "build"];
const ONLY_NEW: &str =
    "# Where the base is named, as in CI, a linter's finding that the base has too does not block.
only_new = true
";
const REVIEW: &str = r#"# Nobody need approve, unless there is a concern. A signer with the review role clears one with
# `attestry approve`. Or give a signer the relay role, and list  people = ["github:LOGIN"]
approvals = 0
"#;

/// A policy with its gate.
pub struct Gated {
    pub text: String,
    /// Where a harness may lack some of the tests.
    pub gaps: Vec<String>,
}

/// Adds the gate to the valid policy at `path`, and returns its gaps.
pub fn add(
    workspace: &Workspace,
    repository: &Repository<'_>,
    path: &Path,
    observer: &dyn Observer,
) -> Result<Vec<String>> {
    let before = fs::read_to_string(path).map_err(|e| Error::io("read", path, &e))?;
    let Gated { text, gaps } =
        gated(&before, workspace, repository).map_err(|e| e.at(path.display()))?;
    if text == before {
        observer.note(&format!("{} has the gate already", path.display()));
    } else {
        files::replace(path, text.as_bytes())?;
        observer.note(&format!(
            "added the gate to {}; next: read it, commit it, then attestry check",
            path.display()
        ));
    }
    Ok(gaps)
}

/// The gate for a new policy. `only_new` demands less, so a policy that is there never gets it.
pub fn of_draft(draft: &str, workspace: &Workspace, repository: &Repository<'_>) -> Result<Gated> {
    let mut text = draft.to_owned();
    let has_findings = |check: &Value| check.get("sarif").or(check.get("scan_output")).is_some();
    if checks(&parse(draft)?).any(|(_, check)| has_findings(check)) {
        append(&mut text, &format!("[findings]\n{ONLY_NEW}"));
    }
    gated(&text, workspace, repository)
}

fn gated(before: &str, workspace: &Workspace, repository: &Repository<'_>) -> Result<Gated> {
    let (policy, mut text) = (parse(before)?, before.to_owned());
    if !policy.contains_key("default_branch") {
        let name = quoted(&workspace.default_branch_name()?);
        let lines = format!(
            "# With no --base, a change is compared with where it left this branch.\ndefault_branch = {name}\n"
        );
        insert(&mut text, "version", &lines)?;
    }
    if let Some(origin) = workspace.origin().filter(|_| !policy.contains_key("repository")) {
        insert(&mut text, "version", &format!("repository = {}\n", quoted(origin.as_str())))?;
    }

    let checks: Vec<_> =
        checks(&policy).map(|(name, it)| Check::new(name, it, repository)).collect();
    let (mut unknown, mut unmatched) = (Vec::new(), Vec::new());
    for check in checks.iter().filter(|check| !check.has_harness) {
        let tests = check.tests(repository)?;
        let (globs, name) = (Globs::new(&tests)?, format!("`{}`", check.name));
        let mut files = repository.below("").filter_map(|path| TreePath::new(path).ok());
        if !tests.is_empty() && !files.any(|path| globs.covers(&path)) {
            unmatched.push(name);
        } else if check.has_unknown_runner() {
            unknown.push(name);
        }
        let harness = distinct(tests.iter().map(String::as_str).chain(check.settings()));
        if !harness.is_empty() {
            let comment = "# It also runs with these files as they were on the base.\n";
            let header = format!("[checks.{}]", check.name);
            insert(&mut text, &header, &format!("{comment}{}", list("harness", harness)))?;
        }
    }
    add_edits(&mut text, &policy, &checks, repository)?;
    // A table that is there asks for an approval by default, and is never loosened.
    if !policy.contains_key("review") {
        append(&mut text, &format!("[review]\n{REVIEW}"));
    }
    parse(&text)?;

    let gaps = [
        (
            unknown,
            "is only the usual places of tests, since it has no known runner; add its settings, and any other tests",
        ),
        (
            unmatched,
            "matches no test file, so the base's tests cannot be run on new code; add any files that hold only tests",
        ),
    ];
    let gaps = gaps.into_iter().filter(|(names, _)| !names.is_empty());
    let gaps = gaps.map(|(names, gap)| format!("the `harness` of {} {gap}", few(names)));
    Ok(Gated { text, gaps: gaps.collect() })
}

/// `guarded` and `guarded_lines`, unless the policy has them.
fn add_edits(
    text: &mut String,
    policy: &Table,
    checks: &[Check<'_>],
    repository: &Repository<'_>,
) -> Result<()> {
    let mut paths = BTreeSet::from(GUARDED.map(String::from));
    paths.extend(checks.iter().filter(|it| !it.has_harness).flat_map(|it| it.scripts(repository)));

    let endings: BTreeSet<_> = repository.own().filter_map(|it| it.rsplit('.').next()).collect();
    let is_used = |language: &&Language| {
        language.endings.split(' ').any(|ending| endings.contains(ending))
            || checks.iter().any(|check| check.tests_in(language))
    };
    let skips = LANGUAGES.iter().filter(is_used).flat_map(|language| language.guarded_lines);
    let suppressions = checks.iter().flat_map(Check::tools).flat_map(|tool| tool.suppressions);
    let scripts = checks.iter().any(Check::is_package_script).then_some(EMPTY_SCRIPT);
    let lines = distinct(suppressions.chain(skips).copied().chain(scripts));

    let is_missing = |key| policy.get("edits").is_none_or(|edits| edits.get(key).is_none());
    let mut keys = String::new();
    if is_missing("guarded") {
        keys += "# A person must approve a change to these.\n";
        keys += &list("guarded", paths);
    }
    if is_missing("guarded_lines") && !lines.is_empty() {
        keys += "# A person must approve a new suppression or skip, and code that asks whether it is under test.\n";
        keys += &list("guarded_lines", lines);
    }
    if !policy.contains_key("edits") {
        append(text, &format!("[edits]\n{keys}"));
    } else if !keys.is_empty() {
        insert(text, "[edits]", &keys)?;
    }
    Ok(())
}

fn checks(policy: &Table) -> impl Iterator<Item = (&String, &Value)> {
    policy.get("checks").and_then(Value::as_table).into_iter().flatten()
}

fn distinct<'a>(items: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let mut seen = BTreeSet::new();
    items.filter(|item| seen.insert(*item)).collect()
}

/// A check of the policy, and what it runs in the end.
struct Check<'a> {
    name: &'a str,
    dir: &'a str,
    argv: Vec<String>,
    work: Work,
    has_harness: bool,
}

impl<'a> Check<'a> {
    fn new(name: &'a str, table: &'a Value, repository: &Repository<'_>) -> Self {
        let text = |key| table.get(key).and_then(Value::as_str);
        let words = table.get("command").and_then(Value::as_array).into_iter().flatten();
        let argv: Vec<String> = words.filter_map(Value::as_str).map(String::from).collect();
        let dir = text("dir").filter(|dir| *dir != ".").unwrap_or_default().trim_end_matches('/');
        let work =
            Work::of(repository, dir, text("shell").unwrap_or(&Argv::new(&argv).to_string()));
        Self { name, dir, argv, work, has_harness: table.get("harness").is_some() }
    }

    fn tools(&self) -> impl Iterator<Item = &'static Tool> {
        let tools: &'static [Tool] = &TOOLS;
        tools.iter().filter(|tool| tool.starts.iter().any(|start| self.work.runs(start)))
    }

    fn tests_in(&self, language: &Language) -> bool {
        self.work.shown().contains(&(language.ecosystem, Purpose::Test))
    }

    fn is_package_script(&self) -> bool {
        PACKAGE_MANAGERS.iter().any(|manager| self.work.runs(manager))
    }

    /// Whether it seems to run tests, and with no runner that is known.
    fn has_unknown_runner(&self) -> bool {
        let shown = self.work.shown();
        let only_lints = !shown.is_empty()
            && shown.len() == self.work.commands().len()
            && !self.work.shows(Purpose::Test);
        !only_lints
            && !LANGUAGES.iter().any(|language| self.tests_in(language))
            && !self.name.split(|c: char| !c.is_alphanumeric()).any(|it| NOT_TESTS.contains(&it))
    }

    /// The globs of its tests and their data; none if it runs no tests.
    fn tests(&self, repository: &Repository<'_>) -> Result<Vec<String>> {
        let known = LANGUAGES.iter().filter(|it| self.tests_in(it)).flat_map(|it| it.tests);
        let usual = USUAL_TESTS.iter().filter(|_| self.has_unknown_runner());
        let mut tests: Vec<String> = known.chain(usual).map(|glob| (*glob).into()).collect();
        if tests.is_empty() {
            return Ok(tests);
        }
        let globs = Globs::new(&tests)?;
        let is_covered = |path: &str| TreePath::new(path).is_ok_and(|path| globs.covers(&path));
        for path in discover::named_tests(repository, self.dir, &self.work) {
            let is_file = repository.has("", &path);
            if (is_file && !is_covered(&path)) || !repository.below(&path).all(is_covered) {
                tests.push(literal(&path) + if is_file { "" } else { "/**" });
            }
        }
        if self.work.shown().contains(&(Ecosystem::Cargo, Purpose::Test)) {
            tests.extend(discover::of_crates(repository).iter().map(|path| literal(path)));
        }
        tests.extend(discover::python_files(repository, self.dir, &self.work));
        Ok(tests)
    }

    fn settings(&self) -> impl Iterator<Item = &'a str> {
        let settings = self.tools().flat_map(|tool| tool.settings).copied();
        settings.chain(self.is_package_script().then_some(PACKAGE))
    }

    /// The files in the tree that say what its command does.
    fn scripts(&self, repository: &Repository<'_>) -> Vec<String> {
        let tasks = discover::TASK_FILES.iter().filter(|(runner, _)| self.work.runs(runner));
        let tasks = tasks.flat_map(|(_, names)| names.iter().copied());
        // This file can name another shell for every script.
        let tasks = tasks.chain(self.is_package_script().then_some(".npmrc"));
        let in_tree = |name: &str| TreePath::normalise(&discover::join(self.dir, name)).ok();
        // The second word of a known tool's command is a file that it checks.
        let program = if discover::command::recognise(&self.argv).is_some() { 1 } else { 2 };
        let named = self.argv.iter().take(program).filter_map(|word| in_tree(word));
        let named = named.filter(|path| repository.has("", &path.to_string()));
        let paths = named.chain(tasks.filter_map(in_tree));
        paths.map(|path| literal(&path.as_path().to_string_lossy())).collect()
    }
}

fn parse(text: &str) -> Result<Table> {
    text.parse().map_err(|e| Error::new(format!("the gate cannot be added: {e}")))
}

fn in_endings_of(text: &str, lines: &str) -> String {
    if text.contains("\r\n") { lines.replace('\n', "\r\n") } else { lines.into() }
}

fn append(text: &mut String, table: &str) {
    let gap = if text.ends_with('\n') { "\n" } else { "\n\n" };
    text.push_str(&in_endings_of(text, &format!("{gap}{table}")));
}

/// Puts `lines` after the first line that starts with `header`.
fn insert(text: &mut String, header: &str, lines: &str) -> Result<()> {
    let mut end = 0;
    let found = text.split_inclusive('\n').any(|line| {
        end += line.len();
        line.ends_with('\n')
            && line.trim_start().replace(['"', '\'', '\u{feff}'], "").starts_with(header)
    });
    if !found {
        return Err(Error::new(format!("no line opens the table {header}, so nothing was added"))
            .with_fix("write that table under a header of its own"));
    }
    text.insert_str(end, &in_endings_of(text, lines));
    Ok(())
}
