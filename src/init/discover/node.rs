//! JavaScript packages: their scripts, and which of npm, pnpm, Yarn and Bun runs them.

use super::partial::is_test;
use super::repository::{Repository, join, lies_in, relative, upwards};
use super::scripts;
use super::signal::{Ecosystem, Purpose, Signal, Source, Survey};
use super::tasks::Tasks;
use super::work::Work;
use crate::format::predicate::PACKAGE_MANAGERS;

const LOCKS: [(&str, &str); 6] = [
    ("package-lock.json", "npm"),
    ("npm-shrinkwrap.json", "npm"),
    ("pnpm-lock.yaml", "pnpm"),
    ("yarn.lock", "yarn"),
    ("bun.lock", "bun"),
    ("bun.lockb", "bun"),
];
/// Signs that a workspace's script only calls those of its packages.
const DELEGATES: [&str; 8] = [
    "--workspaces",
    "pnpm -r",
    "--recursive",
    "workspaces ",
    "turbo ",
    "lerna ",
    "nx ",
    "--filter",
];

pub fn packages(repository: &Repository<'_>, survey: &mut Survey) {
    let dirs = repository.folders_with(&["package.json"]);
    // Members first, so that it is known whether a workspace's own script adds anything.
    for dir in dirs.iter().rev() {
        let Some(tasks) = Tasks::of(repository, dir, "npm") else { continue };
        let (manager, evidence) = match manager(repository, dir) {
            Ok(found) => found,
            Err(conflict) => {
                survey.lacks_tests(dir, Ecosystem::Node, conflict);
                continue;
            }
        };
        let mut untested = Some(match tasks.has("build") {
            true => format!("{} has no `test` script, and `build` is not a test", tasks.file),
            false => format!("{} has no `test` script", tasks.file),
        });
        let has_members = dirs.iter().any(|other| other != dir && lies_in(other, dir));
        untested.take_if(|_| has_members);
        let (checks, objection) = scripts::best(repository, dir, &tasks);
        untested = objection.or(untested);
        for (name, check) in checks {
            let purpose = check.purpose;
            untested.take_if(|_| purpose == Purpose::Test);
            let by_members = |s: &Signal| {
                (s.source, s.purpose) == (Source::PackageScript, purpose) && lies_in(&s.scope, dir)
            };
            if DELEGATES.iter().any(|sign| check.work.mentions(sign))
                && survey.signals.iter().any(by_members)
            {
                continue;
            }
            // `bun test` would be Bun's own runner, and not the script.
            let run = if name == "test" && manager != "bun" { "" } else { "run" };
            let line = format!("{manager} {run} {name}");
            survey.add(
                check.signal(Source::PackageScript, Ecosystem::Node, dir, &line),
                format!("{} declares `{name}`; {evidence}", tasks.file),
            );
        }
        let Some(why) = untested else { continue };
        match repository.below(dir).find(|path| path.contains(".test.") && manager == "bun") {
            Some(test) => survey.add(
                Signal::new(Source::Manifest, Ecosystem::Node, Purpose::Test, dir, "bun test"),
                format!("{test} is a test; {evidence}"),
            ),
            None => survey.lacks_tests(dir, Ecosystem::Node, why),
        }
    }
}

/// The command that builds the package in `dir`, if its tests import what that makes and `work`, a
/// script that runs them, does not build it. The sandbox hides an old build.
pub fn build_for_tests(repository: &Repository<'_>, dir: &str, work: &Work) -> Option<Vec<String>> {
    let manifest = repository.json(&join(dir, "package.json"))?;
    let (name, build) = (manifest["name"].as_str()?, manifest["scripts"]["build"].as_str()?);
    let says = |path: &str, signs: &[&str]| {
        let text = repository.text(path).unwrap_or_default().replace('"', "'");
        signs.iter().any(|sign| text.contains(sign))
    };
    let imports = [&*format!("from '{name}'"), &format!("require('{name}')"), "../dist"];
    let mut tests = repository.below(dir).filter(|path| is_test(Ecosystem::Node, path));
    // Such a setting leads the package's own name to its sources.
    let mut settings =
        repository.below(dir).filter(|path| relative(path, dir).contains(".config."));
    let is_needed = work.shown().contains(&(Ecosystem::Node, Purpose::Test))
        && !work.mentions(build)
        && tests.any(|path| says(path, &imports))
        && !settings.any(|path| says(path, &["alias", "moduleNameMapper", "sconfigPaths"]));
    let (manager, _) = manager(repository, dir).ok().filter(|_| is_needed)?;
    Some([manager, "run", "build"].map(String::from).into())
}

/// The package manager for `dir` and how that is known, or the conflict.
fn manager(repository: &Repository<'_>, dir: &str) -> Result<(&'static str, String), String> {
    for dir in upwards(dir) {
        let manifest = join(dir, "package.json");
        let declared = repository.json(&manifest).and_then(|json| {
            let name = json["packageManager"].as_str()?.split('@').next()?;
            PACKAGE_MANAGERS.into_iter().find(|known| *known == name)
        });
        let present = LOCKS.iter().filter(|(lock, _)| repository.has(dir, lock));
        let (locks, owners): (Vec<_>, Vec<_>) =
            present.map(|(lock, owner)| (join(dir, lock), *owner)).unzip();
        let locks = locks.join(" and ");
        return match (declared, owners.first()) {
            (None, None) => continue,
            (Some(name), _) if owners.is_empty() || owners.contains(&name) => {
                Ok((name, format!("`packageManager` in {manifest} is {name}")))
            }
            (Some(name), _) => {
                Err(format!("{manifest} names {name}, which conflicts with {locks}"))
            }
            (None, Some(name)) if owners.iter().all(|owner| owner == name) => {
                Ok((name, format!("the lock file is {locks}")))
            }
            (None, Some(_)) => {
                Err(format!("the lock files {locks} conflict; delete the stale one"))
            }
        };
    }
    if repository.nearest(dir, &["pnpm-workspace.yaml"]).is_some() {
        return Ok(("pnpm", "it is in a pnpm workspace".into()));
    }
    Ok(("npm", "no lock file names another package manager".into()))
}
