//! The options that say where a command works.

use std::path::{Path, PathBuf};

use super::terminal::{self, Terminal};
use crate::error::{Error, Result};
pub use crate::load::{Place, current_folder};

/// The value of a variable that stands in for an option. An empty one is not set.
pub fn variable(name: &str) -> Result<Option<String>> {
    match std::env::var(name) {
        Err(std::env::VarError::NotUnicode(_)) => {
            Err(Error::new(format!("{name} is not UTF-8")).with_fix("correct or unset it"))
        }
        value => Ok(value.ok().filter(|value| !value.is_empty())),
    }
}

/// An option's value, or else its variable's.
pub fn setting<T: From<String>>(option: Option<T>, name: &str) -> Result<Option<T>> {
    if option.is_some() { Ok(option) } else { Ok(variable(name)?.map(T::from)) }
}

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Bundle")]
pub struct BundleArgs {
    /// The task [env: ATTESTRY_TASK] [default: the bundle's own, or the branch's name]
    #[arg(long, value_name = "ID", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub task: Option<String>,
    /// The bundle [env: ATTESTRY_BUNDLE] [default: .attestry/TASK.intoto.jsonl]
    #[arg(long, value_name = "FILE")]
    pub bundle: Option<PathBuf>,
}

impl Place {
    pub fn new(args: BundleArgs) -> Result<Self> {
        let task = setting(args.task, "ATTESTRY_TASK")?;
        let mut place = Self::named(task, setting(args.bundle, "ATTESTRY_BUNDLE")?);
        place.observer = &Terminal;
        Ok(place)
    }

    /// For a file that was just written.
    pub fn warn_if_in_tree(&self, file: &Path) {
        let workspace = self.workspace().ok().filter(|workspace| workspace.is_git());
        let real = file.canonicalize().ok().filter(|real| real.is_file());
        if workspace
            .zip(real)
            .is_some_and(|(workspace, real)| workspace.would_commit(&real) == Ok(true))
        {
            terminal::warn(format_args!(
                "{} is now part of the work tree, which then differs from the checked one; move it out, or git-ignore it",
                file.display()
            ));
        }
    }
}
