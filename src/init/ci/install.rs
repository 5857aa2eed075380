//! The step of a drafted job that installs what the checks need. It is outside the sandbox and
//! before the key is used, so it runs none of the change's code.

use std::path::Path;

use crate::policy::Policy;

/// The Python tools that a check may name, and that the runner lacks.
const TOOLS: [&str; 5] = ["black", "flake8", "mypy", "pytest", "ruff"];
/// These install a project's dependencies themselves, in the sandbox.
const MANAGERS: [&str; 3] = ["nox", "tox", "uv"];

/// Before version 11, npm runs a workspace's `prepare` script despite `--ignore-scripts`. In the
/// checkout, npx would take the npm that the change names. Its `.npmrc` can send any variable away.
const NPM_CI: &str = r#"(cd / && env -i PATH="$PATH" HOME="$HOME" npx --yes npm@11 ci --prefix "$OLDPWD" --ignore-scripts --git git)"#;

/// The script, as a block of YAML; `None` if nothing is needed.
pub fn script(policy: &Policy, root: &Path, is_github: bool) -> Option<String> {
    let commands = Vec::from_iter(policy.runnables().map(|it| it.definition.argv().to_string()));
    let words = commands.iter().flat_map(|it| it.split(|c| " \n'\";&|()".contains(c)));
    let words: Vec<_> = words.collect();
    let names = |any: &[&str]| any.iter().any(|name| words.contains(name));
    let has_lock = root.join("package-lock.json").is_file();
    let needs_python = names(&TOOLS) || names(&MANAGERS) || names(&["python", "python3"]);

    let mut steps = Vec::new();
    // GitHub's runner has these, and the image that is drafted for GitLab does not.
    if !is_github {
        let packages = [
            (needs_python, "python3 -I -c 'import ensurepip'", "python3-venv"),
            (has_lock || names(&["node", "npm", "npx"]), "command -v npm", "npm"),
            (names(&["go", "gofmt"]), "command -v go", "golang-go"),
        ];
        for (_, probe, package) in packages.into_iter().filter(|(is_needed, ..)| *is_needed) {
            steps.push(format!("{probe} || (apt-get update -q && apt-get install -qy --no-install-recommends {package})"));
        }
        if names(&["cargo"]) && names(&["clippy", "fmt"]) {
            steps.push("(cd / && rustup component add clippy rustfmt)".into());
        }
    }
    steps.extend(has_lock.then(|| NPM_CI.into()));
    if needs_python {
        let all = [&TOOLS[..], &MANAGERS[..]].concat();
        let tools: Vec<_> = all.iter().copied().filter(|tool| words.contains(tool)).collect();
        steps.push("venv=$(mktemp -d)\npython3 -I -m venv \"$venv\"\n: >\"$venv/wanted\"".into());
        steps.extend((!names(&MANAGERS)).then(|| include_str!("python-wanted.txt").into()));
        let list =
            |tools: &[&str]| format!("printf '%s\\n' {} >>\"$venv/wanted\"", tools.join(" "));
        steps.extend((!tools.is_empty()).then(|| list(&tools)));
        steps.push(include_str!("python-wheels.txt").replace("%TOOLS%", &all.join(" ")));
        steps.push(match is_github {
            true => r#"echo "$venv/bin" >>"$GITHUB_PATH""#.into(),
            false => r#"export PATH="$venv/bin:$PATH""#.into(),
        });
    }
    // The folder that goes on PATH holds nothing that the change chose.
    let head = if is_github && needs_python { "| # zizmor: ignore[github-env]" } else { "|" };
    let lines = steps.iter().flat_map(|step| step.lines());
    (!steps.is_empty()).then(|| lines.fold(head.to_owned(), |text, it| text + "\n          " + it))
}
