//! Running one check: its copy of the tree, its steps, its command and its outputs.

pub mod blank;
pub mod command;
pub mod copy;
pub mod copy_back;
pub mod expectations;
pub mod header;
pub mod needs;
pub mod outputs;
pub mod recorder_error;
pub mod redactors;
pub mod runner;
pub mod setup;
pub mod site;
pub mod spool;
pub mod stale_outputs;
pub mod test_names;
pub mod truncate;
