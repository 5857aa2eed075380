//! The fields that every new record has: its task, its time and the machine.

use crate::error::{Error, Result};
use crate::format::Time;
use crate::format::predicate::{Host, Meta};

/// The header of a record made now.
pub fn meta(task: &str) -> Result<Meta> {
    let mut nonce = [0; 16];
    getrandom::fill(&mut nonce)
        .map_err(|e| Error::new(format!("the system has no random numbers: {e}")))?;
    let tool = concat!("attestry ", env!("CARGO_PKG_VERSION")).into();
    let nonce = hex::encode(nonce);
    Ok(Meta { task: task.into(), time: Time::now(), nonce, tool, repository: None, seen: None })
}

/// This machine, and the CI run that it is part of.
pub fn host() -> Host {
    let variable = |name| std::env::var(name).ok().filter(|value| !value.is_empty());
    let github = || {
        Some(format!(
            "{}/{}/actions/runs/{}",
            variable("GITHUB_SERVER_URL")?,
            variable("GITHUB_REPOSITORY")?,
            variable("GITHUB_RUN_ID")?
        ))
    };
    let others =
        ["CI_JOB_URL", "BUILDKITE_BUILD_URL", "CIRCLE_BUILD_URL", "BUILD_URL", "GITHUB_RUN_ID"];
    let ci = github().or_else(|| others.into_iter().find_map(variable));
    Host { os: std::env::consts::OS.into(), arch: std::env::consts::ARCH.into(), ci }
}
