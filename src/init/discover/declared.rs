//! Commands that somebody wrote down: in instructions for contributors, and in CI workflows.

use std::sync::LazyLock;

use regex::Regex;

use super::repository::{Repository, join, shown, split};
use super::signal::{Ecosystem, Purpose, Signal, Source, Survey};
use super::tasks::{self, Tasks};
use super::tox::{ANY_PYTHON, Call, Tox};
use super::variables::{self, Variables};
use super::work::Work;
use super::{command, effects, partial, scripts, settings};
use crate::format::TreePath;
use crate::format::predicate::PACKAGE_MANAGERS;
use crate::format::yaml::Node;

/// The flags that may go with a task. Any other may choose among its tests or its packages.
const HARMLESS: [&str; 9] =
    ["--", "-s", "--silent", "--verbose", "-k", "--ci", "--coverage", "--run", "--no-watch"];

/// An expression of GitHub's that adds nothing by default.
static OPTIONAL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$\{\{[^}]*\|\| *'' *\}\}").expect("the pattern is valid"));
/// A tox environment that CI fills in for each job.
static FILLED_IN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(\btox\b.* -e ?)["']?(py)?\$(\{\{.*\}\}|\{\w+\}|\w+)["']?"#)
        .expect("the pattern is valid")
});

const WARNINGS: [&str; 7] =
    ["never", "not", "don't", "don’t", "avoid", "instead of", "rather than"];

/// Reads the command lines of one file.
struct Reader<'a> {
    repository: &'a Repository<'a>,
    survey: &'a mut Survey,
    source: Source,
    file: &'a str,
    /// What is set for the command that is being read.
    env: Variables,
}

impl Reader<'_> {
    /// Reads one line of a script. A `cd` in it moves `dir`, to `None` if it cannot be followed.
    fn line(&mut self, line: &str, number: usize, dir: &mut Option<String>) {
        let line = OPTIONAL.replace_all(line.trim().trim_start_matches("$ "), "");
        let line = FILLED_IN.replace(&line, format!("${{1}}{ANY_PYTHON}"));
        for piece in line.split(" #").next().unwrap_or_default().split("&&") {
            // Anything that needs a shell or has a blank to fill in is not a command as it stands.
            let is_plain =
                !piece.contains(['$', '|', ';', '<', '>', '`', '*', '&', '{', '[', '(', '\\']);
            let mut words = shlex::split(piece).filter(|_| is_plain).unwrap_or_default();
            if piece.trim_start().starts_with("cd ") {
                let target = dir.as_deref().zip(words.get(1));
                *dir = target.and_then(|(dir, target)| self.folder(dir, target));
            } else if let Some(dir) = dir {
                let outer = self.env.clone();
                variables::take(&mut words, &mut self.env);
                self.command(words, number, dir);
                self.env = outer;
            }
        }
    }

    fn folder(&self, dir: &str, target: &str) -> Option<String> {
        match target {
            "." | "./" => Some(dir.to_owned()),
            ".." => Some(split(dir).0.to_owned()),
            _ => {
                let path = TreePath::normalise(&join(dir, target)).ok()?.to_string();
                self.repository.below(&path).next().map(|_| path.clone())
            }
        }
    }

    fn command(&mut self, words: Vec<String>, number: usize, dir: &str) {
        let mut origin = format!("{} line {number}", self.file);
        if let Some(call) = Call::of(&words) {
            return self.tox(&call, dir, &origin);
        }
        let mut command = effects::check_only(&words).unwrap_or_else(|| words.clone());
        if command::tool(&command) == "ruff" {
            let brakes = settings::ruff_brakes(self.repository, dir);
            if effects::lacks_brakes(&command, &brakes) {
                command.extend(brakes.into_iter().map(String::from));
            }
        }
        effects::drop_reports(&mut command);
        if command != words {
            origin.push_str(", changed to check only");
        }
        let signal = match tasks::invocation(&command) {
            Some(task) => self.task(task, dir, &origin).filter(|_| {
                let is_harmless = |flag: &String| {
                    HARMLESS.contains(&&**flag)
                        || flag.starts_with("-j")
                        || flag.ends_with("=false")
                };
                command.iter().filter(|word| word.starts_with('-')).all(is_harmless)
            }),
            None => self.tool(&command, dir).or_else(|| self.own_script(&command, dir)),
        };
        if let Some(signal) = signal.filter(|_| !effects::is_unsafe(&command)) {
            self.add(Signal { command, ..signal }, origin);
        }
    }

    fn add(&mut self, mut signal: Signal, origin: String) {
        let near = |name| self.repository.nearest(&signal.dir, &[name]);
        let ignored = near(".gitignore").and_then(|file| self.repository.text(&file));
        let names_lock =
            |line: &str| ["uv.lock", "*.lock"].contains(&line.trim_matches(['/', ' ']));
        if near("pyproject.toml").is_some()
            && near("uv.lock").is_none()
            && !ignored.unwrap_or_default().lines().any(names_lock)
        {
            effects::keep_uv_from_locking(&mut signal.command);
        }
        let (file, env) = (self.file.to_owned(), self.env.clone());
        self.survey.add(Signal { file, env, ..signal }, origin);
    }

    /// Each environment is a check of its own, since some of them may rewrite files or be none.
    fn tox(&mut self, call: &Call<'_>, dir: &str, origin: &str) {
        let Some(tox) = Tox::of(self.repository, dir) else { return };
        for name in tox.environments(call) {
            let work = Work::of(self.repository, dir, tox.script(name));
            let by_name = match name {
                ANY_PYTHON => Some(Purpose::Test),
                _ => scripts::usual(name).map(|(purpose, _)| purpose),
            };
            let by_name = by_name.filter(|purpose| *purpose != Purpose::Format && !work.is_empty());
            let Some(purpose) = work.purpose().or(by_name) else { continue };
            // An environment of another name may run the tests against some other dependencies.
            let is_variant = purpose == Purpose::Test && by_name != Some(purpose);
            if work.objection(purpose).is_none() && !is_variant {
                let command = [call.start, &["-e".into(), name.into()]].concat();
                let signal = scripts::Check { purpose, work }.signal(
                    self.source,
                    Ecosystem::Python,
                    dir,
                    "",
                );
                self.add(
                    Signal { command, ..signal },
                    format!("{origin}, with the environments in {}", tox.file),
                );
            }
        }
    }

    fn task(&mut self, (runner, name): (&str, &str), dir: &str, origin: &str) -> Option<Signal> {
        let (purpose, _) = scripts::usual(name)?;
        let tasks = Tasks::of(self.repository, dir, runner)?;
        if !tasks.has(name) && purpose == Purpose::Test {
            self.survey.unknown.insert(format!(
                "whether {origin} is out of date: it tests {} with `{name}`, which {} does not declare",
                shown(dir),
                tasks.file
            ));
        }
        let ecosystem =
            if PACKAGE_MANAGERS.contains(&runner) { Ecosystem::Node } else { Ecosystem::Any };
        let check = scripts::task(self.repository, dir, &tasks, (name, purpose)).ok()?;
        Some(check.signal(self.source, ecosystem, dir, ""))
    }

    fn own_script(&self, words: &[String], dir: &str) -> Option<Signal> {
        let (program, has_shell) = match words {
            [program] if program.contains('/') => (program, false),
            [shell, program] if shell == "sh" || shell == "bash" => (program, true),
            _ => return None,
        };
        let path = TreePath::normalise(&join(dir, program)).ok()?.to_string();
        let runs =
            self.repository.has("", &path) && (has_shell || self.repository.is_executable(&path));
        let check = runs.then(|| scripts::executable(self.repository, dir, &path))??;
        Some(check.signal(self.source, Ecosystem::Any, dir, ""))
    }

    fn tool(&self, words: &[String], dir: &str) -> Option<Signal> {
        let (ecosystem, purpose, arguments) = command::recognise(words)?;
        let applies = match ecosystem {
            Ecosystem::Python => self.repository.below(dir).any(|path| path.ends_with(".py")),
            _ => self.repository.nearest(dir, ecosystem.manifests()).is_some(),
        };
        // "We use `black`" names a tool; it is not a command that would run.
        let needs_files = match command::tool(words) {
            "black" | "isort" | "prettier" | "pylint" => true,
            "mypy" => !settings::Settings::of(self.repository, dir, settings::MYPY)
                .is_some_and(|mypy| mypy.names_files()),
            _ => false,
        };
        let is_name = needs_files && arguments.iter().all(|word| word.starts_with('-'));
        let is_sound =
            Work::of(self.repository, dir, &words.join(" ")).objection(purpose).is_none();
        (applies && !is_name && is_sound && !partial::is_partial(self.repository, dir, words))
            .then(|| Signal::new(self.source, ecosystem, purpose, dir, ""))
    }
}

/// The lines of a script with their numbers from `first`, each joined with those that continue it.
fn whole_lines(text: &str, first: usize) -> Vec<(String, usize)> {
    let mut lines: Vec<(String, usize)> = Vec::new();
    for (line, number) in text.lines().zip(first..) {
        match lines.last_mut().filter(|(open, _)| open.ends_with(" \\")) {
            Some((open, _)) => open.replace_range(open.len() - 1.., line.trim_start()),
            None => lines.push((line.to_owned(), number)),
        }
    }
    lines
}

/// Whether the end of `prose` warns against the command that follows it.
fn warns(prose: &str) -> bool {
    let sentence = prose.rsplit(". ").next().and_then(|s| s.rsplit(';').next()).unwrap_or_default();
    let sentence = format!(" {} ", sentence.to_lowercase().replace(['*', '_', ':', ',', '('], " "));
    WARNINGS.iter().any(|word| sentence.contains(&format!(" {word} ")))
}

pub fn instructions(repository: &Repository<'_>, survey: &mut Survey) {
    let agents = repository.folders_with(&["AGENTS.md"]).into_iter();
    let is_guide = |path: &&str| {
        let (folder, name) = split(path);
        let stem = name.split('.').next().unwrap_or_default();
        matches!(folder, "" | ".github" | "docs") && stem.eq_ignore_ascii_case("contributing")
    };
    let mut guides: Vec<_> = repository.below("").filter(is_guide).collect();
    guides.sort_by_key(|path| path.contains('/'));
    let guides = guides.into_iter().map(|path| ("", path.to_owned()));
    for (home, file) in agents.map(|dir| (dir, join(dir, "AGENTS.md"))).chain(guides) {
        let Some(text) = repository.text(&file) else { continue };
        let (source, env) = (Source::Instructions, Variables::new());
        let mut reader = Reader { repository, survey, source, file: &file, env };
        let (mut fenced, mut warned, mut dir) = (false, false, Some(home.to_owned()));
        let lines = whole_lines(&text, 1);
        for (line, number) in lines.iter().filter(|(line, _)| !line.trim().is_empty()) {
            let number = *number;
            let is_indented = line.starts_with(['\t', ' ']) && !line.contains('`');
            if ["```", "~~~"].iter().any(|fence| line.trim_start().starts_with(fence)) {
                fenced = !fenced;
                dir = Some(home.to_owned());
            } else if !fenced && !is_indented {
                // Every other piece between backticks is code.
                let pieces: Vec<&str> =
                    line.split('`').filter(|piece| piece.len() < 2000).take(64).collect();
                for at in (1..pieces.len()).step_by(2).filter(|at| !warns(&pieces[..*at].join(" ")))
                {
                    reader.line(pieces[at], number, &mut Some(home.to_owned()));
                }
                warned = line.trim_end().ends_with(':') && warns(line);
                dir = Some(home.to_owned());
            } else if !warned {
                reader.line(line, number, &mut dir);
            }
        }
    }
}

pub fn workflows(repository: &Repository<'_>, survey: &mut Survey) {
    for file in repository.workflows() {
        let Some(root) = repository.yaml(file).filter(judges_changes) else { continue };
        let (source, env) = (Source::Workflow, Variables::new());
        let mut reader = Reader { repository, survey, source, file, env };
        // GitLab's jobs stand at the top level, where a leading dot marks a template.
        let jobs = root.get("jobs").unwrap_or(&root).entries().iter();
        for (_, job) in jobs.filter(|(name, job)| !name.starts_with('.') && decides(job)) {
            let steps =
                job.get("steps").into_iter().flat_map(Node::items).filter(|step| decides(step));
            let runs = steps.filter_map(|step| Some((step, step.get("run")?)));
            for (step, script) in runs.chain(job.get("script").map(|script| (job, script))) {
                let settings = [Some(step), defaults(job), defaults(&root)];
                let folder =
                    settings.into_iter().flatten().find_map(|s| s.get("working-directory")?.text());
                reader.env = variables::of_ci([&root, job, step]);
                let mut dir = reader.folder("", folder.unwrap_or("."));
                for part in script.items() {
                    for (line, number) in whole_lines(part.text().unwrap_or_default(), part.line) {
                        reader.line(&line, number, &mut dir);
                    }
                }
            }
        }
    }
}

fn defaults(node: &Node) -> Option<&Node> {
    node.get("defaults")?.get("run")
}

/// Whether a workflow runs on each change. One that runs by the clock or by hand may well be red.
fn judges_changes(workflow: &Node) -> bool {
    let events = ["push", "pull_request", "pull_request_target", "merge_group", "workflow_call"];
    workflow.get("on").is_none_or(|on| {
        let named = on.items().iter().filter_map(Node::text);
        named.chain(on.entries().iter().map(|(name, _)| &**name)).any(|name| events.contains(&name))
    })
}

/// Whether CI cares if this job or step fails, and runs it on a machine like a contributor's.
fn decides(node: &Node) -> bool {
    let text = |key| node.get(key).and_then(Node::text).unwrap_or_default().to_lowercase();
    let is_special = ["== 'windows", "== 'nightly"].iter().any(|sign| text("if").contains(sign));
    ["continue-on-error", "allow_failure"].iter().all(|key| text(key) != "true")
        && !is_special
        && text("if") != "false"
        && text("when") != "manual"
        && !text("runs-on").starts_with("windows")
}
