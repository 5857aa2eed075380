//! Running what the gate would, with no trusted key. The results go to a store of their own, under
//! a throw-away key that no policy trusts, so they can never become evidence.

mod store;
mod summary;

use std::path::Path;

pub use store::write;

use super::attempt::{Attempt, Options};
use crate::error::{Error, Result};
use crate::format::Digest;
use crate::load::{Advice, Place, Premises};
use crate::policy::Policy;
use crate::tree::Snapshot;
use crate::verify::{Code, Progress};
use crate::write::writer::Writer;

/// How the work tree would fare in the gate's checks and its rules on edits. `snapshot` is the
/// work tree as it is now.
pub fn advise(
    place: Place,
    policy: Policy,
    options: Options,
    snapshot: Snapshot,
) -> Result<(Progress, Advice)> {
    let folder = store::folder(place.workspace()?)?;
    store::forget_if_large(&folder);
    let (writer, options) =
        (writer(place, policy, &folder)?, Options { is_advisory: true, missing: true, ..options });
    let start = snapshot.manifest.digest();
    let mut attempt = Attempt::start_on(&writer, &options, snapshot)?;
    let progress = run(&mut attempt)?;

    let tree = attempt.survey.snapshot.manifest.digest();
    let could_run = progress.problems.iter().all(|one| one.code != Code::InfrastructureFailure);
    let base = attempt.survey.base.as_ref().map(|base| base.commit.clone());
    let advice = Advice {
        tree,
        premises: Premises::new(&writer.policy, base),
        is_settled: tree == start && could_run,
        problems: summary::faults(&writer, &progress)?,
        concerns: summary::concerns(&progress),
        not_counted: summary::not_counted(&attempt, &progress)?,
    };
    // The result for a few checks must not be taken for that of all.
    if options.filter.is_empty() && !options.prove_fix && !options.baseline {
        write(&Advice::file(writer.place.workspace()?, tree), &advice)?;
    }
    Ok((progress, advice))
}

/// Runs the chosen checks afresh, and keeps nothing.
pub fn try_out(place: Place, policy: Policy, options: Options) -> Result<Progress> {
    let scratch = tempfile::tempdir()
        .map_err(|e| Error::io("create a folder in", &std::env::temp_dir(), &e))?;
    let writer = writer(place, policy, scratch.path())?;
    let options = Options { is_advisory: true, is_trial: true, ..options };
    run(&mut Attempt::start(&writer, &options)?)
}

fn writer(mut place: Place, mut policy: Policy, folder: &Path) -> Result<Writer> {
    let key = store::key(folder)?;
    policy.trust_to_run(key.public_key().clone());
    let task = place.default_task()?.to_owned();
    place.named_bundle = Some(folder.join(format!("runs-{}", Digest::of(task.as_bytes()).short())));
    place.named_task = Some(task);
    Writer::new(place, policy, key, None)
}

fn run(attempt: &mut Attempt<'_>) -> Result<Progress> {
    let ran = attempt.run_all()?;
    if attempt.was_cancelled() {
        return Err(Error::new("the checks were interrupted").with_fix("run them again"));
    }
    let mut progress = attempt.progress(&ran)?;
    // Whoever asks for advice may have no key, and then could never follow the usual fix.
    for problem in progress.problems.iter_mut().filter(|_| !attempt.options.is_trial) {
        problem.fix = problem.fix.replace("attestry check", "attestry check --advisory");
    }
    Ok(progress)
}
