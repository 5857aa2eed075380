//! The ids of git objects, and how they are computed.

use std::fmt;

use sha1::Sha1;
use sha2::{Digest as _, Sha256};

use crate::format::{CommitId, Digest, decode_hex, named_enum};

/// The hash function that names a repository's objects.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    Sha1,
    Sha256,
}

impl Algorithm {
    /// The length of an id in bytes.
    pub fn width(self) -> usize {
        match self {
            Self::Sha1 => 20,
            Self::Sha256 => 32,
        }
    }
}

named_enum! {
    /// The types of object that are read.
    pub enum Kind {
        Blob = "blob",
        Tree = "tree",
        Commit = "commit",
    }
}

/// The id of a git object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectId {
    bytes: [u8; 32],
    width: u8,
}

impl ObjectId {
    pub fn from_bytes(raw: &[u8]) -> Option<Self> {
        let width = u8::try_from(raw.len()).ok().filter(|width| matches!(width, 20 | 32))?;
        let mut bytes = [0; 32];
        bytes[..raw.len()].copy_from_slice(raw);
        Some(Self { bytes, width })
    }

    pub fn from_hex(text: &[u8]) -> Option<Self> {
        let mut digits = [b'0'; 64];
        digits.get_mut(..text.len())?.copy_from_slice(text);
        let is_hex =
            text.iter().fold(text.len().is_multiple_of(2), |all, it| all & it.is_ascii_hexdigit());
        is_hex.then(|| Self::from_bytes(&decode_hex(&digits)[..text.len() / 2]))?
    }

    pub fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.width)]
    }

    pub fn algorithm(self) -> Algorithm {
        if self.width == 20 { Algorithm::Sha1 } else { Algorithm::Sha256 }
    }

    pub fn to_commit(self) -> CommitId {
        self.to_string().parse().expect("an object id has 40 or 64 digits")
    }

    /// What a manifest holds for a submodule at this commit.
    pub fn submodule_digest(self) -> Digest {
        Digest::of(self.to_string().as_bytes())
    }
}

impl From<&CommitId> for ObjectId {
    fn from(commit: &CommitId) -> Self {
        Self::from_hex(commit.as_str().as_bytes()).expect("a commit id has 40 or 64 digits")
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.as_bytes()))
    }
}

fn header(kind: Kind, size: u64) -> String {
    format!("{kind} {size}\0")
}

/// Computes an object's id from its content, for a file that is known by its SHA-256 too.
pub enum IdHasher {
    Sha1(Sha1),
    Sha256(Sha256),
}

impl IdHasher {
    pub fn new(algorithm: Algorithm, kind: Kind, size: u64) -> Self {
        let mut hasher = match algorithm {
            Algorithm::Sha1 => Self::Sha1(Sha1::new()),
            Algorithm::Sha256 => Self::Sha256(Sha256::new()),
        };
        hasher.update(header(kind, size).as_bytes());
        hasher
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    pub fn finish(self) -> ObjectId {
        match self {
            Self::Sha1(hasher) => ObjectId::from_bytes(&hasher.finalize()),
            Self::Sha256(hasher) => ObjectId::from_bytes(&hasher.finalize()),
        }
        .expect("both digests are as long as an id")
    }
}

/// Computes a file's digest and, in a repository, its blob id.
pub struct FileHasher {
    digest: Sha256,
    /// With the length of the header that it took first.
    id: Option<(IdHasher, usize)>,
}

impl FileHasher {
    /// Both hashes work on blocks of this many bytes.
    const BLOCK: usize = 64;

    pub fn new(algorithm: Option<Algorithm>, size: u64) -> Self {
        let id = |algorithm| {
            (IdHasher::new(algorithm, Kind::Blob, size), header(Kind::Blob, size).len())
        };
        Self { digest: Sha256::new(), id: algorithm.map(id) }
    }

    /// Taking turns block by block lets the processor work on both hashes at once. The id is fed
    /// a little ahead, so that neither has to copy a part of a block.
    pub fn update(&mut self, bytes: &[u8]) {
        let Some((id, header)) = &mut self.id else { return self.digest.update(bytes) };
        let (lead, rest) = bytes.split_at(bytes.len().min(Self::BLOCK - *header));
        id.update(lead);
        let mut ahead = rest.chunks(Self::BLOCK);
        for block in bytes.chunks(Self::BLOCK) {
            self.digest.update(block);
            id.update(ahead.next().unwrap_or_default());
        }
    }

    pub fn finish(self) -> (Digest, Option<ObjectId>) {
        (Digest::finish(self.digest), self.id.map(|(id, _)| id.finish()))
    }
}

/// Computes the id of an object that is known by nothing else. It notices the blocks that the
/// known attacks on SHA-1 need, as git does when it receives an object.
pub enum CheckedHasher {
    Sha1(Box<sha1dc::Hasher>),
    Sha256(Sha256),
}

impl CheckedHasher {
    pub fn new(algorithm: Algorithm, kind: Kind, size: u64) -> Self {
        let mut hasher = Self::empty(algorithm);
        hasher.update(header(kind, size).as_bytes());
        hasher
    }

    fn empty(algorithm: Algorithm) -> Self {
        match algorithm {
            Algorithm::Sha1 => Self::Sha1(Box::default()),
            Algorithm::Sha256 => Self::Sha256(Sha256::new()),
        }
    }

    pub fn update(&mut self, bytes: &[u8]) {
        match self {
            Self::Sha1(hasher) => hasher.update(bytes),
            Self::Sha256(hasher) => hasher.update(bytes),
        }
    }

    /// `None` if the content was made to collide with another.
    pub fn finish(self) -> Option<ObjectId> {
        match self {
            Self::Sha1(hasher) => ObjectId::from_bytes(hasher.finalize().ok()?.as_bytes()),
            Self::Sha256(hasher) => ObjectId::from_bytes(&hasher.finalize()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::*;

    #[test]
    fn a_file_has_the_same_digest_and_id_however_it_is_read() {
        for (size, piece) in (0..300).flat_map(|size| [1, 64, 100, 300].map(|piece| (size, piece)))
        {
            let bytes: Vec<u8> = (0..size).map(|n| n as u8).collect();
            let mut hasher = FileHasher::new(Some(Algorithm::Sha1), size);
            bytes.chunks(piece).for_each(|chunk| hasher.update(chunk));
            let id = Sha1::digest([format!("blob {size}\0").as_bytes(), &bytes].concat());
            assert_eq!(hasher.finish(), (Digest::of(&bytes), ObjectId::from_bytes(&id)));
        }
    }

    /// The published collisions hold only from the first byte, so they are hashed without a header.
    #[test]
    #[ignore = "needs the sample collision in the source of sha1dc, where cargo unpacked it"]
    fn both_halves_of_a_sample_collision_are_refused() {
        let home = std::env::var_os("CARGO_HOME").map(PathBuf::from);
        let home = home.unwrap_or_else(|| std::env::home_dir().unwrap().join(".cargo"));
        let within = |folder: PathBuf| folder.read_dir().unwrap().map(|e| e.unwrap().path());
        let crates = within(home.join("registry/src")).flat_map(within);
        let mut folders = crates.map(|source| source.join("tests/data"));
        let folder = folders.find(|folder| folder.join("sha-mbles-1.bin").exists()).unwrap();
        let read = |half| std::fs::read(folder.join(format!("sha-mbles-{half}.bin"))).unwrap();
        let id = |bytes: &[u8]| {
            let mut hasher = CheckedHasher::empty(Algorithm::Sha1);
            bytes.chunks(100).for_each(|chunk| hasher.update(chunk));
            hasher.finish()
        };
        let (one, other) = (read(1), read(2));
        assert!(one != other && Sha1::digest(&one) == Sha1::digest(&other));
        assert_eq!((id(&one), id(&other)), (None, None));
        assert_eq!(id(&one[1..]), ObjectId::from_bytes(&Sha1::digest(&one[1..])));
    }
}
