//! Whether a command that somebody wrote down covers only a part of its package.

use super::command::{self, has_flag};
use super::repository::{Repository, is_foreign, join, lies_in, split};
use super::settings::{self, Settings};
use super::signal::{Ecosystem, Purpose};

/// Flags with which a test runner runs only some of the tests, or none.
fn narrowing(ecosystem: Ecosystem) -> &'static str {
    match ecosystem {
        Ecosystem::Cargo => {
            "-p --package --exclude --manifest-path --target --test --tests --doc --lib --bin --bins \
             --bench --benches --example --examples --no-run --no-default-features --ignored \
             --skip --list --partition -E --filterset"
        }
        Ecosystem::Node => {
            "-t -g -f -o --filter --grep --fgrep --match --shard --project --selectProjects \
             --testNamePattern --testPathPattern --testPathPatterns --testPathIgnorePatterns \
             --onlyChanged --changed --changedSince --listTests --test-name-pattern --test-only \
             --test-shard --test-skip-pattern"
        }
        Ecosystem::Python => {
            "-k -m -p --collect-only --co --lf --last-failed --deselect --ignore --ignore-glob \
             --splits --group --shard-id"
        }
        Ecosystem::Go => "-run -skip -short -bench -fuzz -list -c -C",
        Ecosystem::Dart => "-n -N -t -x --name --plain-name --tags --exclude-tags --total-shards",
        Ecosystem::Jvm => {
            "-pl --projects -rf --resume-from -N --non-recursive -f --file -fn --fail-never -Dtest \
             -Dit.test -Dgroups -DexcludedGroups -DskipTests -DskipITs -Dmaven.test.skip \
             -Dmaven.test.skip.exec -Dmaven.test.failure.ignore \
             -p --project-dir --tests -x --exclude-task -m --dry-run"
        }
        Ecosystem::Any => "",
    }
}

/// Flags whose value may be the next word, which then is not the name of a test or a file.
const VALUED: &str = "--features --profile --cov --cov-report --reporter --timeout --color -n -j \
    -count -timeout -tags --config --config-file -c --ext --max-warnings --output-format --format \
    --python-version --line-length --max-line-length --select -D -W -A";

fn operands(arguments: &[String]) -> Vec<&str> {
    let is_value = |at: usize| at > 0 && VALUED.split(' ').any(|flag| flag == arguments[at - 1]);
    let words = arguments.iter().enumerate();
    let words = words.filter(|(at, word)| !word.starts_with('-') && !is_value(*at));
    words.map(|(_, word)| word.trim_end_matches('/')).collect()
}

fn narrows(ecosystem: Ecosystem, arguments: &[String]) -> bool {
    // Maven reads `-D name` as `-Dname`.
    let line = arguments.join(" ").replace("-D ", "-D");
    let arguments: Vec<String> = line.split(' ').map(String::from).collect();
    let joined: &[&str] = match ecosystem {
        Ecosystem::Cargo => &["-p"],
        Ecosystem::Python => &["-k", "-m"],
        _ => &[],
    };
    has_flag(&arguments, &narrowing(ecosystem).split(' ').collect::<Vec<_>>())
        || arguments.iter().any(|word| joined.iter().any(|flag| word.starts_with(flag)))
}

/// Whether a file is named as the tests of `ecosystem` usually are.
pub fn is_test(ecosystem: Ecosystem, path: &str) -> bool {
    let name = split(path).1;
    match ecosystem {
        Ecosystem::Go => name.ends_with("_test.go"),
        Ecosystem::Node => name.contains(".test.") || name.contains(".spec."),
        Ecosystem::Python => name
            .strip_suffix(".py")
            .is_some_and(|stem| stem.starts_with("test_") || stem.ends_with("_test")),
        _ => false,
    }
}

pub fn is_partial(repository: &Repository<'_>, dir: &str, words: &[String]) -> bool {
    let Some((ecosystem, purpose, arguments)) = command::recognise(words) else { return false };
    let operands = operands(arguments);
    let own = || repository.below(dir).filter(|path| !is_foreign(split(path).0));
    match (ecosystem, purpose) {
        (_, Purpose::Test) if narrows(ecosystem, arguments) => true,
        (Ecosystem::Jvm, _) => false,
        (Ecosystem::Cargo, Purpose::Test) => !operands.is_empty(),
        (Ecosystem::Cargo, _) => has_flag(arguments, &["-p", "--package", "--exclude"]),
        (Ecosystem::Go, _) => match operands[..] {
            ["./..."] => false,
            [] if command::tool(words) == "golangci-lint" => false,
            [] | ["."] => own().any(|path| path.ends_with(".go") && split(path).0 != dir),
            _ => true,
        },
        (_, Purpose::Test) => {
            let mut folders = operands;
            folders.retain(|word| !matches!(*word, "." | "discover" | "run"));
            let is_outside = |path: &str| !folders.iter().any(|f| lies_in(path, &join(dir, f)));
            let pytest = Settings::of(repository, dir, settings::PYTEST);
            let pytest = pytest.filter(|_| ecosystem == Ecosystem::Python);
            let configured = pytest.iter().flat_map(|it| settings::list(it.table.get("testpaths")));
            let mut wanted: Vec<_> = configured.map(|path| join(dir, path)).collect();
            if wanted.is_empty() {
                wanted.extend(own().filter(|path| is_test(ecosystem, path)).map(String::from));
            }
            folders.iter().any(|folder| !matches!(*folder, "test" | "tests"))
                || (!folders.is_empty() && wanted.iter().any(|path| is_outside(path)))
        }
        _ => {
            let mypy = Settings::of(repository, dir, settings::MYPY);
            let overrides =
                command::tool(words) == "mypy" && mypy.is_some_and(|it| it.names_files());
            // One file, or a path that is not there, is an example of how to call the tool.
            let is_example = |word: &&str| {
                let path = join(dir, word.trim_start_matches("./"));
                let is_lone = operands.len() == 1 && repository.has("", &path);
                let ending = word.rsplit('.').next().unwrap_or_default();
                (word.contains(['/', '.']) && !repository.exists(&path))
                    || (is_lone && own().any(|other| other != path && other.ends_with(ending)))
            };
            (overrides && !operands.is_empty()) || operands.iter().any(is_example)
        }
    }
}
