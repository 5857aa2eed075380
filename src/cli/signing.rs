//! What every command that signs has in common: its key, bundle and policy.

use std::path::PathBuf;

use super::place::{BundleArgs, Place, setting, variable};
use super::policy_file::PolicyArgs;
use super::terminal;
use crate::error::{Error, Result};
use crate::format::{RecordId, Repository};
use crate::policy::{Policy, Role};
use crate::sign::Key;
use crate::tree::Purpose;
use crate::write::writer::Writer;

#[derive(clap::Args, Clone, Default)]
#[command(next_help_heading = "Signing")]
pub struct KeyArgs {
    /// A key file, env:NAME, ssh-agent:PUBLIC-KEY-FILE, a pkcs11: URI, hashivault://NAME,
    /// exec:PROGRAM, or for a CI job's identity sigstore:SIGNING-CONFIG-FILE or sigstore:public,
    /// whose logs are public and permanent [env: ATTESTRY_KEY] [default: the key that `attestry init` made]
    // PEM starts with hyphens: given here by mistake, clap would print it as an unknown option.
    #[arg(long, value_name = "REF", allow_hyphen_values = true)]
    pub key: Option<String>,
    /// The key's certificate chain, as PEM [env: ATTESTRY_CERT]
    #[arg(long, value_name = "FILE")]
    pub cert: Option<PathBuf>,
    /// An RFC 3161 authority to timestamp each signature [env: ATTESTRY_TIMESTAMP_URL]
    #[arg(long, value_name = "URL")]
    pub timestamp_url: Option<String>,
}

/// Where `init` keeps the user's key.
pub fn default_key() -> Result<PathBuf> {
    let home = || Ok(variable("HOME")?.map(|home| PathBuf::from(home).join(".config")));
    let folder = variable("XDG_CONFIG_HOME")?
        .map(PathBuf::from)
        .filter(|folder| folder.is_absolute())
        .map_or_else(home, |folder| Ok::<_, Error>(Some(folder)))?;
    let folder = folder.ok_or_else(|| {
        Error::new("there is no key, and HOME is not set").with_fix("name a key with --key")
    })?;
    Ok(folder.join("attestry").join("default.key"))
}

impl KeyArgs {
    /// The key that the user named, if any.
    pub fn reference(&self) -> Result<Option<String>> {
        setting(self.key.clone(), "ATTESTRY_KEY")
    }

    /// Whether any of these options is on the command line.
    pub fn is_given(&self) -> bool {
        self.key.is_some() || self.cert.is_some() || self.timestamp_url.is_some()
    }

    /// The files that the key and its certificates would be read from.
    pub fn files(&self) -> Result<Vec<PathBuf>> {
        let key = self
            .reference()?
            .map(|key| key.trim_start_matches("ssh-agent:").trim_start_matches("sigstore:").into());
        let files = [key.or(default_key().ok()), setting(self.cert.clone(), "ATTESTRY_CERT")?];
        Ok(files.into_iter().flatten().collect())
    }

    pub fn open(&self) -> Result<Key> {
        let reference = match self.reference()? {
            Some(reference) => reference,
            None => Some(default_key()?).filter(|path| path.exists()).map(|path| path.to_string_lossy().into()).ok_or_else(|| {
                Error::new("there is no key to sign with").with_fix("name one with --key or ATTESTRY_KEY, or make one with `attestry init` or `attestry keygen`. `attestry check --advisory` needs none")
            })?,
        };
        let mut key = Key::open(&reference)?;
        if let Some(file) = setting(self.cert.clone(), "ATTESTRY_CERT")? {
            key = key.with_certificates(&file)?;
        }
        match setting(self.timestamp_url.clone(), "ATTESTRY_TIMESTAMP_URL")? {
            Some(url) => key.with_timestamps(&url),
            None => Ok(key),
        }
    }
}

#[derive(clap::Args)]
pub struct SigningArgs {
    #[command(flatten)]
    pub key: KeyArgs,
    #[command(flatten)]
    pub policy: PolicyArgs,
    #[command(flatten)]
    pub bundle: BundleArgs,
    /// The repository that the records belong to [default: the policy's, or origin]
    #[arg(long, value_name = "URL", help_heading = "Bundle")]
    pub repository: Option<Repository>,
}

impl SigningArgs {
    pub fn place(&self) -> Result<Place> {
        Place::new(self.bundle.clone())
    }

    /// For a command that is about to run something on the work tree.
    pub fn place_to_run(&self) -> Result<Place> {
        let mut place = self.place()?;
        place.purpose = Purpose::Snapshot;
        Ok(place)
    }

    pub fn open(&self) -> Result<Writer> {
        self.open_at(self.place()?)
    }

    pub fn open_at(&self, place: Place) -> Result<Writer> {
        let policy = self.policy.optional(&place)?;
        self.open_with(place, policy)
    }

    pub fn open_with(&self, place: Place, policy: Policy) -> Result<Writer> {
        // A bundle of another task is refused before a passphrase is asked for.
        place.task()?;
        Writer::new(place, policy, self.key.open()?, self.repository.clone())
    }
}

impl Writer {
    /// Ends a command that added one record.
    pub fn added(&self, id: RecordId, role: Role) -> Result<u8> {
        self.warn_unless_trusted(role);
        terminal::answer(id)
    }
}
