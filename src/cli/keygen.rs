//! `attestry keygen`.

use std::path::{Path, PathBuf};

use super::terminal;
use crate::error::{Error, Result};
use crate::keys::{Algorithm, PublicKey};
use crate::tree::Workspace;
use crate::{files, sign};

/// Make a key pair: PREFIX.key and PREFIX.pub
///
/// It never overwrites a file, and never puts the private key where git would commit it.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  attestry keygen --out ~/.config/attestry/ci")]
pub struct Args {
    /// The path of both files, without an ending
    #[arg(long, value_name = "PREFIX")]
    out: PathBuf,
    /// The kind of key
    #[arg(long, default_value = "ed25519", value_parser = [Algorithm::Ed25519.as_str(), Algorithm::P256.as_str()])]
    algorithm: String,
}

/// Writes a new private key to `private`, and its public key to `public`.
pub fn create(private: &Path, public: &Path, algorithm: Algorithm) -> Result<PublicKey> {
    let absolute = std::path::absolute(private).map_err(|e| Error::io("write", private, &e))?;
    let folder = files::parent(&absolute);
    let workspace =
        Workspace::discover(folder.ancestors().find(|folder| folder.is_dir()).unwrap_or(folder))?;
    if workspace.is_git() && workspace.would_commit(&absolute)? {
        return Err(Error::new(format!("git would commit a private key at {}", private.display()))
            .with_fix("put it outside the repository, or add it to .gitignore first"));
    }
    std::fs::create_dir_all(folder).map_err(|e| Error::io("create", folder, &e))?;
    let (pem, key) = sign::generate(algorithm)?;
    files::create(private, pem.as_bytes(), 0o600)?;
    files::create(public, key.to_pem().as_bytes(), 0o644)
        .inspect_err(|_| drop(std::fs::remove_file(private)))?;
    Ok(key)
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let algorithm = if self.algorithm == Algorithm::P256.as_str() {
            Algorithm::P256
        } else {
            Algorithm::Ed25519
        };
        let [private, public] = [".key", ".pub"].map(|ending| {
            let mut path = self.out.clone().into_os_string();
            path.push(ending);
            PathBuf::from(path)
        });
        let key = create(&private, &public, algorithm)?;
        terminal::note(format_args!("wrote {} and {}", private.display(), public.display()));
        terminal::answer(key.keyid())
    }
}
