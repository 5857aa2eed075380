//! Where a check runs: in a private copy of its tree, with the installed dependencies lent to it and
//! the key out of reach. `docs/sandbox.md` says what a user can rely on.

mod cache;
mod cargo;
mod dependencies;
mod git_folder;
mod hints;
mod ignored;
#[cfg(target_os = "linux")]
mod layer;
mod mirror;
mod python;
mod run_folder;

pub use cache::Slot;
pub use dependencies::is_lock_file;
pub use hints::hints;
pub use run_folder::{Request, RunFolder};
