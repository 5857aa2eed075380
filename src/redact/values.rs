//! Finding known values.
//!
//! The text is sampled, four bytes at every few positions, against a bit set of the four-byte
//! pieces with which the needles begin. Unlike an automaton this is built in microseconds, keeps
//! its speed with hundreds of needles, and can find base64 that was wrapped into lines.

use std::ops::Range;

use super::encodings::{Needle, is_base64, needles};
use super::window::{AHEAD, BEHIND, window};

const PIECE: usize = 4;

/// Wider steps would gain little, and need longer lines of base64.
const WIDEST_STEP: usize = 8;

/// The set has two to this power bits: 32 KiB, which stays in the processor's nearest cache.
const SET_BITS: u32 = 18;

/// Four bytes of a needle.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Piece {
    word: u32,
    needle: usize,
    offset: usize,
}

pub struct Values {
    needles: Vec<Needle>,
    /// Sorted.
    pieces: Vec<Piece>,
    set: Box<[u8; 1 << (SET_BITS - 3)]>,
    /// Small enough that a sample falls within every needle.
    step: usize,
    ahead: usize,
}

impl Values {
    pub fn new(values: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let mut needles: Vec<Needle> = values.into_iter().flat_map(|v| needles(&v)).collect();
        needles.sort_unstable();
        needles.dedup();

        // A line break leaves at least half of a short needle in one piece.
        let parts = |needle: &Needle| if needle.base64.is_some() { 2 } else { 1 };
        let unbroken = needles.iter().map(|n| n.bytes.len().div_ceil(parts(n))).min();
        let step = unbroken.map_or(WIDEST_STEP, |length| WIDEST_STEP.min(length + 1 - PIECE));

        let mut set = Box::new([0; _]);
        let mut pieces = Vec::new();
        for (index, needle) in needles.iter().enumerate() {
            let start = &needle.bytes[..needle.bytes.len().min(parts(needle) * (step + PIECE - 1))];
            for (offset, bytes) in start.array_windows().enumerate() {
                let word = u32::from_le_bytes(*bytes);
                set[slot(word) / 8] |= 1 << (slot(word) % 8);
                pieces.push(Piece { word, needle: index, offset });
            }
        }
        pieces.sort_unstable_by_key(|piece| piece.word);
        let longest = needles.iter().map(|needle| needle.bytes.len()).max().unwrap_or(0);
        Self { needles, pieces, set, step, ahead: AHEAD.max(2 * longest + BEHIND) }
    }

    /// How far past an anchor the text must be known.
    pub fn ahead(&self) -> usize {
        self.ahead
    }

    /// Reports each value whose anchor is among `anchors`. `text` starts at `offset` in its stream.
    pub fn find(
        &self,
        text: &[u8],
        anchors: Range<usize>,
        offset: usize,
        found: &mut impl FnMut(Range<usize>),
    ) {
        if self.needles.is_empty() {
            return;
        }
        let mut at = (offset + anchors.start).next_multiple_of(self.step) - offset;
        let sampled = &text[..text.len().min(anchors.end + PIECE - 1)];
        while let Some((anchor, word)) = self.next_candidate(sampled, at) {
            let (near, start) = window(text, anchor, self.ahead);
            let first = self.pieces.partition_point(|piece| piece.word < word);
            for piece in self.pieces[first..].iter().take_while(|piece| piece.word == word) {
                let needle = &self.needles[piece.needle];
                if let Some(secret) = confirm(needle, piece.offset, near, anchor - start) {
                    found(start + secret.start..start + secret.end);
                }
            }
            at = anchor + self.step;
        }
    }

    /// The hot loop, kept apart so that its few variables stay in registers.
    #[inline(never)]
    fn next_candidate(&self, text: &[u8], mut at: usize) -> Option<(usize, u32)> {
        loop {
            let word = u32::from_le_bytes(*text.get(at..)?.first_chunk()?);
            if self.set[slot(word) / 8] & (1 << (slot(word) % 8)) != 0 {
                return Some((at, word));
            }
            at += self.step;
        }
    }
}

/// A place for `word` in the set, by Fibonacci hashing.
fn slot(word: u32) -> usize {
    (word.wrapping_mul(0x9e37_79b1) >> (32 - SET_BITS)) as usize
}

/// Where `needle` lies in `text`, if its byte at `offset` is the one at `anchor`.
fn confirm(needle: &Needle, offset: usize, text: &[u8], anchor: usize) -> Option<Range<usize>> {
    let Some(edges) = needle.base64 else {
        let start = anchor.checked_sub(offset)?;
        return text[start..].starts_with(&needle.bytes).then(|| start..start + needle.bytes.len());
    };
    let (before, after) = needle.bytes.split_at(offset);
    let end = follow(after.iter(), (anchor..text.len()).filter(digit(text)), edges.after, text)?;
    let back = (0..=anchor).rev().filter(digit(text));
    let start = follow(needle.bytes[..=before.len()].iter().rev(), back, edges.before, text)?;
    Some(start..end + 1)
}

/// Picks the positions that are not part of a line break: white space, or `\n` spelled out.
fn digit(text: &[u8]) -> impl Fn(&usize) -> bool {
    |&at| match text[at] {
        b'n' | b'r' => at == 0 || text[at - 1] != b'\\',
        byte => !byte.is_ascii_whitespace() && byte != b'\\',
    }
}

/// Matches `digits` along `positions`, and returns the last position that holds bits of the value.
fn follow<'a>(
    digits: impl Iterator<Item = &'a u8>,
    mut positions: impl Iterator<Item = usize>,
    one_more: bool,
    text: &[u8],
) -> Option<usize> {
    let mut last = None;
    for digit in digits {
        last = Some(positions.next().filter(|at| text[*at] == *digit)?);
    }
    positions.next().filter(|at| one_more && is_base64(text[*at])).or(last)
}
