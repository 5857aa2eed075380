//! Colour codes are lifted out of a stream before it is searched, and put back afterwards, so that
//! a secret is found even where a tool highlights part of it.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

use memchr::memchr;

use crate::format::colour::ESCAPE;

/// The most bytes of codes between two bytes of text. More are left as text, which bounds what is
/// held back.
const LONGEST: usize = 128;

/// The codes of one stream that have not been put back yet.
#[derive(Default)]
pub struct Codes {
    /// Each run of codes, with the position in the text of the byte that it precedes.
    lifted: VecDeque<(usize, Vec<u8>)>,
    /// The start of a code that the next piece may complete.
    unfinished: Vec<u8>,
    /// The length of the text so far.
    length: usize,
}

enum Start {
    Code(usize),
    Unfinished,
    Text,
}

/// Only styles and erasures count. Other sequences end in any letter, which might be the first of
/// a secret, and a hyperlink may hold one.
fn classify(bytes: &[u8]) -> Start {
    match bytes {
        [_] | [_, b'('] => Start::Unfinished,
        [_, b'(', b'B', ..] => Start::Code(3),
        [_, b'[', rest @ ..] => {
            let is_parameter = |byte: &&u8| matches!(byte, b'0'..=b';');
            let count = rest.iter().take(LONGEST).take_while(is_parameter).count();
            match rest.get(count) {
                Some(b'm' | b'K') => Start::Code(count + 3),
                Some(_) => Start::Text,
                None => Start::Unfinished,
            }
        }
        _ => Start::Text,
    }
}

impl Codes {
    /// The text of the next piece. `last` says that no more will come.
    pub fn lift<'a>(&mut self, piece: &'a [u8], last: bool) -> Cow<'a, [u8]> {
        if self.unfinished.is_empty() && memchr(ESCAPE, piece).is_none() {
            self.length += piece.len();
            return piece.into();
        }
        let joined = [&std::mem::take(&mut self.unfinished), piece].concat();
        let (mut text, mut rest) = (Vec::with_capacity(joined.len()), &joined[..]);
        while let Some(at) = memchr(ESCAPE, rest) {
            text.extend_from_slice(&rest[..at]);
            rest = &rest[at..];
            match classify(rest) {
                Start::Code(length) if self.hold(self.length + text.len(), &rest[..length]) => {
                    rest = &rest[length..];
                }
                Start::Unfinished if !last => self.unfinished = std::mem::take(&mut rest).to_vec(),
                _ => {
                    text.push(ESCAPE);
                    rest = &rest[1..];
                }
            }
        }
        text.extend_from_slice(rest);
        self.length += text.len();
        text.into()
    }

    fn hold(&mut self, position: usize, code: &[u8]) -> bool {
        match self.lifted.back_mut().filter(|(at, _)| *at == position) {
            Some((_, run)) if run.len() + code.len() > LONGEST => return false,
            Some((_, run)) => run.extend_from_slice(code),
            None => self.lifted.push_back((position, code.to_vec())),
        }
        true
    }

    /// Whether a code stood just before this position.
    pub fn precede(&self, position: usize) -> bool {
        self.lifted.binary_search_by_key(&position, |(at, _)| *at).is_ok()
    }

    /// Drops the codes before `position`, which stood within a secret.
    pub fn forget(&mut self, position: usize) {
        self.lifted.drain(..self.lifted.partition_point(|(at, _)| *at < position));
    }

    /// Writes `part` of the text, which is held from `offset` on, with the codes within it and at
    /// its ends.
    pub fn write(&mut self, text: &[u8], offset: usize, part: Range<usize>, out: &mut Vec<u8>) {
        let mut from = part.start;
        self.forget(from);
        for (at, run) in self.lifted.iter_mut().take_while(|(at, _)| *at <= part.end) {
            out.extend_from_slice(&text[from - offset..*at - offset]);
            out.append(run);
            from = *at;
        }
        out.extend_from_slice(&text[from - offset..part.end - offset]);
    }
}
