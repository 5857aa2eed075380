//! The results of earlier runs, which a later step would take for those of a run that failed.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::files;

/// Removes a file. Where that would break a link or is not allowed, empties it.
pub fn remove(file: &Path) -> Result<()> {
    if files::is_stream(file) || (!file.is_symlink() && std::fs::remove_file(file).is_ok()) {
        return Ok(());
    }
    std::fs::write(file, "").map_err(|e| Error::io("write", file, &e))
}

/// An error if `file`, which is about to be written, is one of `inputs`.
pub fn spare_inputs(file: &Path, inputs: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.into());
    if inputs.into_iter().any(|input| real(input.as_ref()) == real(file)) {
        let cause = format!("{} is an input, and would be overwritten", file.display());
        return Err(Error::new(cause).with_fix("write to another file"));
    }
    Ok(())
}

/// The words of a command line that could not be parsed, each with the option that it follows.
pub struct Unparsed(Vec<(String, PathBuf)>);

impl Unparsed {
    pub fn of(words: impl Iterator<Item = OsString>) -> Self {
        let (mut values, mut option) = (Vec::new(), String::new());
        for word in words.take_while(|word| word != "--") {
            let mut value = Some(word.as_bytes());
            if word.as_bytes().starts_with(b"-") {
                let mut parts = word.as_bytes().splitn(2, |byte| *byte == b'=');
                option = String::from_utf8_lossy(parts.next().unwrap_or_default()).into();
                value = parts.next();
            }
            if let Some(value) = value {
                values.push((std::mem::take(&mut option), OsStr::from_bytes(value).into()));
            }
        }
        Self(values)
    }

    pub fn values(&self, option: &str) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().filter(move |(name, _)| name == option).map(|(_, value)| value)
    }

    pub fn value(&self, option: &str) -> Option<PathBuf> {
        self.values(option).next().cloned()
    }

    /// Every word that is no value of `options`.
    pub fn besides(&self, options: &[&str]) -> Vec<PathBuf> {
        let others = self.0.iter().filter(|(name, _)| !options.contains(&name.as_str()));
        others.map(|(_, value)| value.clone()).collect()
    }
}
