//! What `push`, `pull` and `--remote` share.

use std::path::Path;

use super::place::{BundleArgs, Place, setting};
use super::terminal;
use crate::error::{Error, Result};
use crate::format::text::count;
use crate::run::redactors;
use crate::sign::Secrets;
use crate::store::remote::{Moved, RefPrefix, RemoteBundle, RemoteTasks};

#[derive(clap::Args)]
pub struct PrefixArgs {
    /// The folder of refs that holds each task's bundle [env: ATTESTRY_REF_PREFIX] [default:
    /// refs/attestry/]
    #[arg(long, value_name = "PREFIX", help_heading = "Remote")]
    pub ref_prefix: Option<String>,
}

#[derive(clap::Args)]
pub struct RemoteArgs {
    /// A remote's name or URL [env: ATTESTRY_REMOTE] [default: origin, or else the first remote]
    remote: Option<String>,
    #[command(flatten)]
    prefix: PrefixArgs,
    #[command(flatten)]
    bundle: BundleArgs,
}

impl RemoteArgs {
    pub fn open(self) -> Result<(Target, Place)> {
        Ok((Target::new(Target::address(self.remote)?, &self.prefix)?, Place::new(self.bundle)?))
    }
}

/// Where bundles are kept.
pub struct Target {
    address: Option<String>,
    prefix: RefPrefix,
}

impl Target {
    /// The remote that the user named, if any.
    pub fn address(option: Option<String>) -> Result<Option<String>> {
        setting(option, "ATTESTRY_REMOTE")
    }

    pub fn new(address: Option<String>, prefix: &PrefixArgs) -> Result<Self> {
        let prefix = setting(prefix.ref_prefix.clone(), "ATTESTRY_REF_PREFIX")?;
        let prefix = prefix.map_or_else(|| Ok(RefPrefix::default()), |text| text.parse())?;
        Ok(Self { address, prefix })
    }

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
        work(&RemoteTasks { remote: workspace.remote(address)?, prefix: &self.prefix }).map_err(
            |error| {
                // A remote's URL may hold a password.
                let message = redactors::ambient(&Secrets::default()).text(error.message());
                error
                    .fix()
                    .into_iter()
                    .fold(Error::new(message).with_kind(error.kind()), Error::with_fix)
            },
        )
    }

    /// Does `work` with the place's bundle, and its twin at the remote.
    pub fn exchange<T>(
        &self,
        place: &Place,
        task: &str,
        work: impl FnOnce(&RemoteBundle<'_>) -> Result<T>,
    ) -> Result<T> {
        let bundle = place.bundle()?;
        self.visit(place, |shelf| work(&RemoteBundle { shelf, task, bundle: &bundle }))
    }
}

/// Pulls, and says so. Returns whether the remote has the task.
pub fn pull(exchange: &RemoteBundle<'_>) -> Result<bool> {
    let moved = exchange.pull()?;
    if let Some(moved) = &moved {
        report(moved, "pulled", format_args!("from {}", exchange.ref_name()));
    }
    Ok(moved.is_some())
}

/// Pushes, and says so.
pub fn push(exchange: &RemoteBundle<'_>) -> Result<()> {
    report(&exchange.push()?, "pushed", format_args!("to {}", exchange.ref_name()));
    Ok(())
}

/// Says what was done, as in `pushed 2 lines to REF`.
pub fn report(moved: &Moved, verb: &str, place: std::fmt::Arguments<'_>) {
    if moved.skipped > 0 {
        terminal::warn(format_args!("skipped {} with no envelope", count(moved.skipped, "line")));
    }
    terminal::note(format_args!("{verb} {} {place}", count(moved.lines, "new line")));
}
