//! Policies: whom to trust, and what must be proven. Text goes in and a validated model comes
//! out; other files are reached through [`Files`].

mod check;
mod checks;
pub mod contract;
mod define;
mod disguise;
mod expect;
mod filter;
mod glob;
mod json_path;
mod keyless;
mod links;
mod load;
mod matrix;
mod model;
mod org;
mod reader;
mod role;
mod runner_settings;
mod select;
pub mod source;
mod trust;
mod waiver;

pub use check::{Allowance, CheckSpec, Platform};
pub use disguise::{is_disguised_shell, plain_script};
pub use expect::{Channel, Expectation};
pub use filter::Filter;
pub use glob::{Globs, stars_match, test_matches};
pub use keyless::{Expected, Keyless};
pub use model::*;
pub use reader::Files;
pub use role::{Role, SignerId};
pub use runner_settings::{is_runner_setting, withheld_settings};
pub use select::Selection;
pub use waiver::{Waiver, WaiverTarget};
