//! Lists of tests' names, held so that the runs of a long history can share them.
//!
//! One attempt has nearly the tests of the last. A list is cut into pieces at places that depend on
//! the names alone, so a test that comes or goes alters one piece, and the others are kept once.

use std::collections::{HashMap, HashSet};
use std::fmt;
use std::sync::Arc;

use serde::de::{self, DeserializeSeed, Deserializer, SeqAccess, Visitor};
use serde::{Deserialize, Serialize, Serializer};

/// A piece has at least the first and at most the second number of names, unless it is the last.
const PIECE: (usize, usize) = (8, 128);

/// Some neighbouring names, end to end.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Piece {
    text: String,
    ends: Vec<usize>,
}

impl Piece {
    fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        let mut start = 0;
        self.ends.iter().map(move |end| &self.text[std::mem::replace(&mut start, *end)..*end])
    }
}

/// A list of names.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Names(Vec<Arc<Piece>>);

/// The pieces that some list has already.
#[derive(Clone, Default)]
pub struct Pieces(HashSet<Arc<Piece>>);

impl Names {
    pub fn iter(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.iter().flat_map(|piece| piece.iter())
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(|piece| piece.ends.len()).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether a sorted list has this name.
    pub fn has(&self, name: &str) -> bool {
        let after = self.0.partition_point(|piece| piece.iter().next() <= Some(name));
        self.0[..after].last().is_some_and(|piece| piece.iter().any(|known| known == name))
    }

    /// The names outside the pieces that it shares with `other`. Some of them may be in `other`
    /// too.
    pub fn apart_from<'a>(&'a self, other: &Self) -> impl Iterator<Item = &'a str> + use<'a> {
        let shared: HashSet<_> = other.0.iter().map(Arc::as_ptr).collect();
        let own = self.0.iter().filter(move |piece| !shared.contains(&Arc::as_ptr(piece)));
        own.flat_map(|piece| piece.iter())
    }

    /// Replaces each piece with the equal one in `known`, or adds it there, to store it only once.
    pub fn share(&mut self, known: &mut Pieces) {
        for piece in &mut self.0 {
            match known.0.get(piece) {
                Some(same) => *piece = same.clone(),
                None => _ = known.0.insert(piece.clone()),
            }
        }
    }
}

/// The pieces of many lists, to be written once each.
#[derive(Default, Serialize, Deserialize)]
pub struct NameTable {
    pieces: Vec<Names>,
    /// By the address of the piece.
    #[serde(skip)]
    places: HashMap<usize, usize>,
}

impl NameTable {
    /// Empties `list` into the table, and returns the places of its pieces.
    pub fn take(&mut self, list: &mut Names) -> Vec<usize> {
        let place = |piece: Arc<Piece>| {
            *self.places.entry(Arc::as_ptr(&piece).addr()).or_insert_with(|| {
                self.pieces.push(Names(vec![piece]));
                self.pieces.len() - 1
            })
        };
        std::mem::take(&mut list.0).into_iter().map(place).collect()
    }

    /// The list whose pieces are at these places.
    pub fn list(&self, places: &[usize]) -> Option<Names> {
        let pieces = places.iter().map(|place| self.pieces.get(*place)?.0.first().cloned());
        pieces.collect::<Option<_>>().map(Names)
    }

    pub fn share(&mut self, known: &mut Pieces) {
        self.pieces.iter_mut().for_each(|piece| piece.share(known));
    }
}

/// A list that is being made.
#[derive(Default)]
struct Cutter {
    done: Vec<Arc<Piece>>,
    open: Piece,
}

impl Cutter {
    fn push(&mut self, name: &str) {
        self.open.text.push_str(name);
        self.open.ends.push(self.open.text.len());
        let count = self.open.ends.len();
        if count >= PIECE.1 || (count >= PIECE.0 && ends_a_piece(name)) {
            self.cut();
        }
    }

    fn cut(&mut self) {
        // A copy has no room to spare, and the original keeps its room for the next piece.
        self.done.push(Arc::new(self.open.clone()));
        self.open.text.clear();
        self.open.ends.clear();
    }

    fn finish(mut self) -> Names {
        if !self.open.ends.is_empty() {
            self.cut();
        }
        self.done.shrink_to_fit();
        Names(self.done)
    }
}

/// True of one name in sixteen. Names that were chosen to defeat it only cost more memory.
fn ends_a_piece(name: &str) -> bool {
    let mix =
        |sum: u64, word: u64| (sum.rotate_left(29) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let (words, rest) = name.as_bytes().as_chunks();
    let words = words.iter().map(|word| u64::from_le_bytes(*word));
    words.chain(rest.iter().map(|byte| u64::from(*byte))).fold(1, mix) >> 60 == 0
}

impl<S: AsRef<str>> FromIterator<S> for Names {
    fn from_iter<I: IntoIterator<Item = S>>(names: I) -> Self {
        let mut cutter = Cutter::default();
        names.into_iter().for_each(|name| cutter.push(name.as_ref()));
        cutter.finish()
    }
}

impl<'a> IntoIterator for &'a Names {
    type Item = &'a str;
    type IntoIter = Box<dyn Iterator<Item = &'a str> + 'a>;

    fn into_iter(self) -> Self::IntoIter {
        Box::new(self.iter())
    }
}

impl fmt::Debug for Names {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self).finish()
    }
}

impl fmt::Debug for Pieces {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} pieces", self.0.len())
    }
}

impl Serialize for Names {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(self)
    }
}

impl<'de> Deserialize<'de> for Names {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_seq(Cutter::default())
    }
}

/// Reads a whole list.
impl<'de> Visitor<'de> for Cutter {
    type Value = Names;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a sequence")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut names: A) -> Result<Names, A::Error> {
        while names.next_element_seed(&mut self)?.is_some() {}
        Ok(self.finish())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Cutter {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        from.deserialize_str(self)
    }
}

/// Reads one name, with no string of its own.
impl Visitor<'_> for &mut Cutter {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, name: &str) -> Result<(), E> {
        self.push(name);
        Ok(())
    }
}

#[cfg(test)]
impl Pieces {
    /// How many names are held in all.
    pub fn names(&self) -> usize {
        self.0.iter().map(|piece| piece.ends.len()).sum()
    }
}

#[cfg(test)]
impl<const N: usize> PartialEq<[&str; N]> for Names {
    fn eq(&self, other: &[&str; N]) -> bool {
        self.iter().eq(*other)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbered(numbers: impl Iterator<Item = usize>) -> Vec<String> {
        numbers.map(|number| format!("suite::é\"{number:04}::works")).collect()
    }

    #[test]
    fn a_list_reads_and_writes_as_plain_json_and_finds_each_of_its_names() {
        for length in [0, 1, 8, 9, 1000] {
            let plain = [numbered(0..length), vec![String::new(); 300]].concat();
            let text = serde_json::to_string(&plain).unwrap();
            let names: Names = serde_json::from_str(&text).unwrap();
            assert_eq!((serde_json::to_string(&names).unwrap(), names.len()), (text, plain.len()));

            let even = Names::from_iter(numbered((0..length).step_by(2)));
            for (at, name) in numbered(0..length + 1).iter().enumerate() {
                assert_eq!(even.has(name), at % 2 == 0 && at < length, "{name}");
            }
        }
        assert!(serde_json::from_str::<Names>("[1]").is_err());
    }

    #[test]
    fn a_test_that_comes_or_goes_leaves_the_rest_of_a_list_shared() {
        let (mut known, mut whole) = (Pieces::default(), Names::from_iter(numbered(0..5000)));
        whole.share(&mut known);
        for gone in [0, 77, 2500, 4999] {
            let mut fewer = Names::from_iter(numbered((0..5000).filter(|n| *n != gone)));
            fewer.share(&mut known);
            let apart: Vec<_> = whole.apart_from(&fewer).collect();
            assert!(apart.contains(&&*numbered(gone..gone + 1)[0]));
            assert!(apart.len() < 150, "{}", apart.len());
        }
    }
}
