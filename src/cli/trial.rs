//! The last step of `attestry init`: trying the new policy, and saying what was found.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::run::always_hidden;
use super::signing::default_key;
use super::terminal;
use crate::check::advisory::trial::{Tried, try_checks};
use crate::check::attempt::Options;
use crate::error::{Error, Result};
use crate::files;
use crate::format::Span;
use crate::format::text::{clip, count};
use crate::load::Place;
use crate::load::policy_file::from_disk;
use crate::process;
use crate::report::text::{Screen, Tone};
use crate::sign::Secrets;

/// A command that waits for ever must not hold `init` for ever.
const LONGEST: Span = Span(Duration::from_secs(600));

/// Tries the policy at `path`, which trusts `key`. What is found does not make `init` fail.
pub fn report(path: &Path, org: Option<&Path>, key: Option<&str>) -> Result<u8> {
    match run(path, org, key) {
        Ok(tried) => terminal::out(describe(&tried))?,
        Err(_) if process::cancelled().is_some() => {
            return Err(Error::new("the trial was interrupted, and the policy is written")
                .with_fix("try it later with attestry check --advisory"));
        }
        Err(error) => {
            let fix = error.fix().map(|fix| format!("; fix: {fix}")).unwrap_or_default();
            terminal::warn(format_args!("the draft cannot run: {}{fix}", error.message()));
        }
    }
    Ok(0)
}

fn run(path: &Path, org: Option<&Path>, key: Option<&str>) -> Result<Vec<Tried>> {
    let (place, policy) = (Place::named(None, None), from_disk(path, org)?.policy);
    let workspace = place.workspace()?;
    let mut base = None;
    if workspace.has_history()? {
        let tip = workspace.default_branch(policy.default_branch.as_deref())?;
        let fork = tip.and_then(|tip| workspace.merge_base(None, &tip).ok()?);
        base = fork.or_else(|| workspace.resolve("HEAD").ok());
    }
    let site = base.as_ref().map_or_else(
        || "the work tree".into(),
        |base| format!("the base, {}, without your later changes", base.short()),
    );
    terminal::note(format_args!(
        "trying the draft on {site}; Ctrl-C stops that, and keeps the draft"
    ));
    let mut hidden = always_hidden();
    hidden.extend(key.into_iter().flat_map(|key| Secrets::named_by(key).paths));
    hidden.extend(keys_of_jobs());
    let base = base.map(|base| base.to_string());
    let options = Options { base, hidden, timeout: Some(LONGEST), ..Options::default() };
    try_checks(place, policy, options)
}

/// The keys that `init --ci` has left in folders beside the user's own.
fn keys_of_jobs() -> Vec<PathBuf> {
    let inside = |folder: &Path| folder.read_dir().into_iter().flatten().flatten();
    let Ok(own) = default_key() else { return Vec::new() };
    let paths = inside(files::parent(&own)).flat_map(|folder| inside(&folder.path()));
    let keys = paths.map(|it| it.path()).filter(|it| it.extension() == own.extension());
    keys.filter_map(|key| key.canonicalize().ok()).collect()
}

fn describe(all: &[Tried]) -> String {
    let mut screen = Screen::new(terminal::colour());
    for tried in all {
        let (name, reasons) = (&tried.name, clip(&tried.reasons.join("; "), 400));
        if tried.lacks_tool {
            let first = &tried.reasons[0];
            let text = format!("{name}: a tool is not installed, or not on PATH: {first}");
            screen.line(Tone::Bad, "  missing ", &text);
        } else if !reasons.is_empty() {
            screen.line(Tone::Bad, "  red     ", &format!("{name}: {reasons}"));
        } else if tried.findings > 0 {
            let found = count(tried.findings, "finding");
            let text = format!("{name}: {found}; the gate lets old ones through only with --base");
            screen.line(Tone::Wary, "  ran     ", &text);
        } else {
            let tests = tried.tests.map(|tests| format!(": {}", count(tests as usize, "test")));
            screen.line(Tone::Good, "  passed  ", &format!("{name}{}", tests.unwrap_or_default()));
        }
        if !reasons.is_empty() {
            tried.output.iter().for_each(|line| screen.line(Tone::Faint, "    | ", line));
            tried.hints.iter().for_each(|hint| screen.line(Tone::Faint, "    hint: ", hint));
        }
    }
    if all.iter().any(|tried| !tried.reasons.is_empty()) {
        let advice =
            "No change will verify until every check passes: mend the cause, or edit the policy.";
        screen.line(Tone::Plain, advice, "");
    }
    screen.finish()
}
