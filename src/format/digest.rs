//! SHA-256 digests, record ids and git commit ids.

use std::fmt;
use std::io::{self, Read};
use std::str::FromStr;

use sha2::{Digest as _, Sha256};

use super::as_json_string;
use crate::error::{Error, Result};

/// A SHA-256 digest, written `sha256:HEX`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest([u8; 32]);

/// Decodes what is known to be hex. A bundle or an index holds many ids, and a branch on each random
/// digit is guessed wrong too often.
pub fn decode_hex(digits: &[u8; 64]) -> [u8; 32] {
    let value = |at: usize| (digits[at] & 0xf) + 9 * (digits[at] >> 6);
    std::array::from_fn(|at| value(2 * at) << 4 | value(2 * at + 1))
}

impl Digest {
    /// The digest of `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }

    /// The digest of everything that `source` yields.
    pub(crate) fn of_reader(mut source: impl Read) -> io::Result<Self> {
        let mut hasher = Sha256::new();
        let mut buffer = vec![0; 64 * 1024];
        loop {
            match source.read(&mut buffer) {
                Ok(0) => return Ok(Self::finish(hasher)),
                Ok(count) => hasher.update(&buffer[..count]),
                Err(e) if e.kind() == io::ErrorKind::Interrupted => {}
                Err(e) => return Err(e),
            }
        }
    }

    pub(crate) fn finish(hasher: Sha256) -> Self {
        Self(hasher.finalize().into())
    }

    pub(crate) fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }

    pub(crate) fn from_bytes(bytes: [u8; 32]) -> Self {
        Self(bytes)
    }

    /// Reads 64 lowercase hex digits.
    pub(crate) fn from_hex(text: &str) -> Option<Self> {
        let digits: &[u8; 64] = text.as_bytes().try_into().ok().filter(|_| is_lower_hex(text))?;
        Some(Self(decode_hex(digits)))
    }

    pub(crate) fn hex_bytes(&self) -> [u8; 64] {
        let mut text = [0; 64];
        hex::encode_to_slice(self.0, &mut text).expect("32 bytes make 64 digits");
        text
    }

    pub(crate) fn hex(&self) -> String {
        hex::encode(self.0)
    }

    /// Enough digits to tell the digests of one bundle apart on screen.
    pub(crate) fn short(&self) -> String {
        hex::encode(&self.0[..6])
    }

    /// Whether the user means this digest by `prefix`, typed with or without `sha256:`.
    pub(crate) fn starts_with(&self, prefix: &str) -> bool {
        let prefix = prefix.strip_prefix("sha256:").unwrap_or(prefix).to_ascii_lowercase();
        !prefix.is_empty() && self.hex_bytes().starts_with(prefix.as_bytes())
    }
}

fn is_lower_hex(text: &str) -> bool {
    text.bytes().fold(true, |all, b| all & (b.is_ascii_digit() | (b'a'..=b'f').contains(&b)))
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", self.hex())
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Digest {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.strip_prefix("sha256:").and_then(Self::from_hex).ok_or_else(|| {
            Error::new(format!("{text:?} is not `sha256:` and 64 lowercase hex digits"))
        })
    }
}

as_json_string!(Digest, "^sha256:[0-9a-f]{64}$");

/// The id of a record: the digest of its payload, which no signature or encoding changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RecordId(pub(crate) Digest);

impl RecordId {
    pub(crate) fn short(&self) -> String {
        self.0.short()
    }
}

impl fmt::Display for RecordId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl FromStr for RecordId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(Self)
    }
}

as_json_string!(RecordId, "^sha256:[0-9a-f]{64}$");

/// The full id of a git commit, in a SHA-1 or SHA-256 repository.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct CommitId(String);

impl CommitId {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        &self.0[..12]
    }
}

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for CommitId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if matches!(text.len(), 40 | 64) && is_lower_hex(text) {
            Ok(Self(text.to_owned()))
        } else {
            Err(Error::new(format!("{text:?} is not a full commit id")))
        }
    }
}

as_json_string!(CommitId, "^([0-9a-f]{40}|[0-9a-f]{64})$");
