//! Pulling a task's bundle from a git remote and pushing it there, and telling the user.

use std::path::Path;

use crate::error::{Error, Result};
use crate::format::text::count;
use crate::load::{Observer, Place};
use crate::process::outlasted_a_signal;
use crate::process::signals::{self, Watch};
use crate::run::redactors;
use crate::sign::Secrets;
use crate::store::remote::{Moved, RefPrefix, RemoteBundle, RemoteTasks};

/// How many seconds a push may take once the job is cancelled. Git's own grace ends a little sooner.
const GRACE: u32 = 35;

/// Where bundles are kept.
#[derive(Clone)]
pub struct Target {
    /// A remote's name or URL; by default `origin`.
    pub address: Option<String>,
    pub prefix: RefPrefix,
    /// A URL, and the `Authorization` header for it.
    pub authorization: Option<(String, String)>,
}

impl Target {
    /// Does `work` with the remote.
    pub fn visit<T>(
        &self,
        place: &Place,
        work: impl FnOnce(&RemoteTasks<'_>) -> Result<T>,
    ) -> Result<T> {
        let workspace = place.workspace()?;
        // Git finds a path from the root of its repository, and the user means one from here.
        let is_path = |address: &&String| {
            address.starts_with('.') || (!workspace.is_git() && Path::new(address).exists())
        };
        let path = self.address.as_ref().filter(is_path);
        let path = path.and_then(|path| std::path::absolute(path).ok());
        let address = path.as_ref().and_then(|path| path.to_str()).or(self.address.as_deref());
        let remote = workspace.remote(address)?.authorized(self.authorization.clone());
        work(&RemoteTasks { remote, prefix: &self.prefix }).map_err(|error| {
            // A remote's URL may hold a password.
            let message = redactors::ambient(&Secrets::default()).text(error.message());
            let redacted = Error::new(message).with_kind(error.kind());
            error.fix().into_iter().fold(redacted, Error::with_fix)
        })
    }

    /// Returns how many lines were new, or `None` if the remote does not have the task. As a step of
    /// other work, it says nothing if none were.
    pub fn pull_lines(&self, place: &Place, task: &str, is_step: bool) -> Result<Option<usize>> {
        let bundle = &place.bundle()?;
        let moved = self.visit(place, |shelf| RemoteBundle { shelf, task, bundle }.pull())?;
        let from = format!("from {}", self.prefix.ref_name(task));
        let told = moved.iter().filter(|moved| !is_step || is_news(moved));
        told.for_each(|moved| report(place.observer, moved, "pulled", &from));
        Ok(moved.map(|moved| moved.lines))
    }

    /// As a step of other work, it says nothing if no line was new.
    pub fn push(&self, place: &Place, task: &str, is_step: bool) -> Result<()> {
        let bundle = &place.bundle()?;
        let moved = self.visit(place, |shelf| RemoteBundle { shelf, task, bundle }.push())?;
        if !is_step || is_news(&moved) {
            report(place.observer, &moved, "pushed", &format!("to {}", self.prefix.ref_name(task)));
        }
        Ok(())
    }

    /// Pushes whatever the `outcome` of the work before, and also while the job is being cancelled.
    pub fn push_after<T>(&self, place: &Place, task: &str, outcome: Result<T>) -> Result<T> {
        let pushed = despite_signals(|| match place.bundle()?.holds_envelopes() {
            true => self.push(place, task, true),
            false => Ok(()),
        });
        let Err(unpushed) = pushed else { return outcome };
        if let Err(error) = outcome {
            let fix = error.fix().map(|fix| format!("; fix: {fix}")).unwrap_or_default();
            place.observer.note(&format!("error: {}{fix}", error.message()));
        }
        Err(unpushed.at("the records are here, and were not pushed"))
    }
}

/// Finishes a push although the job is being cancelled, but does not wait for ever.
fn despite_signals(push: impl Fn() -> Result<()>) -> Result<()> {
    signals::catch_signals();
    signals::allow(GRACE);
    // A signal to the whole process group ends git too. Git stays in that group all the same,
    // since only there can it ask for a password.
    let mut signals = Watch::from_now();
    match push() {
        Err(error) if signals.take().is_some() && !outlasted_a_signal(&error) => push(),
        result => result,
    }
}

fn is_news(moved: &Moved) -> bool {
    moved.lines > 0 || moved.skipped > 0
}

/// Says what was done, as in `pushed 2 lines to REF`.
pub fn report(observer: &dyn Observer, moved: &Moved, verb: &str, place: &str) {
    if moved.skipped > 0 {
        observer.warn(&format!("skipped {} with no envelope", count(moved.skipped, "line")));
    }
    observer.note(&format!("{verb} {} {place}", count(moved.lines, "new line")));
}
