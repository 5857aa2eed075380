//! Other programs: starting them, confining them, and waiting for them. Every wait has a timeout, and
//! ends soon after a signal.

pub mod descendants;
pub mod file_times;
pub mod keeper;
pub mod signals;
mod subprocess;
pub mod sys;
mod timeout;

pub use subprocess::{Failure, Subprocess};
pub use timeout::{Timeout, Wait, outlasted_a_signal};

// Only the tool runs a check's commands.
#[cfg(feature = "tool")]
mod command;
#[cfg(feature = "tool")]
mod environment;
#[cfg(feature = "tool")]
mod executable;
#[cfg(feature = "tool")]
mod family;
#[cfg(feature = "tool")]
mod options;
#[cfg(feature = "tool")]
mod pump;
#[cfg(feature = "tool")]
mod sandbox;
#[cfg(feature = "tool")]
mod start;
#[cfg(all(feature = "tool", test))]
mod tests;
#[cfg(feature = "tool")]
mod trace;

#[cfg(feature = "tool")]
pub use {
    command::*,
    environment::Environment,
    options::Echo,
    sandbox::{Guards, Sandbox, Unavailable, View, runner_files},
    signals::cancelled,
};
