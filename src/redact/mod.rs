//! Keeping secrets out of recorded text.
//!
//! Each secret is found from an anchor, by looking a bounded distance to either side of it. The
//! result is therefore the same however a stream is cut into writes.

mod bounded;
mod codes;
mod encodings;
mod inner;
mod names;
mod record;
mod shapes;
#[cfg(test)]
mod tests;
mod urls;
mod values;
mod window;

use std::ops::Range;
use std::sync::Arc;

pub use bounded::Bounded;
use codes::Codes;
pub use inner::credentials_in;
pub use names::looks_like_credential;
pub use record::*;
use values::Values;
use window::BEHIND;

use crate::format::predicate::{MASK, Stream};

/// Masks known values in their usual encodings, and text that has the shape of a credential.
#[derive(Clone)]
pub struct Redactor {
    values: Arc<Values>,
}

impl Redactor {
    /// Very short values, and words such as `true`, are skipped: masking them would wreck the log.
    pub fn new(values: impl IntoIterator<Item = Vec<u8>>) -> Self {
        let mut all = Vec::new();
        for value in values {
            let value = Codes::default().lift(&value, true).into_owned();
            all.extend(credentials_in(&value, true));
            all.push(value);
        }
        Self { values: Arc::new(Values::new(all)) }
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut out = Vec::with_capacity(bytes.len());
        let mut progress = Progress::default();
        let text = progress.codes.lift(bytes, true);
        progress.advance(&self.values, &text, 0, true, &mut out);
        out
    }

    pub fn text(&self, text: &str) -> String {
        // A value that is not UTF-8 can match part of a character.
        String::from_utf8(self.bytes(text.as_bytes()))
            .unwrap_or_else(|e| String::from_utf8_lossy(e.as_bytes()).into_owned())
    }

    /// Redacts a whole stream, then keeps its ends.
    pub fn stream(&self, bytes: &[u8]) -> Stream {
        let mut bounded = Bounded::default();
        bounded.push(&self.bytes(bytes));
        bounded.finish()
    }

    /// For a stream that arrives in pieces.
    pub fn filter(&self) -> Filter {
        let values = Arc::clone(&self.values);
        Filter { values, held: Vec::new(), offset: 0, progress: Progress::default() }
    }
}

/// Redacts one stream, holding back whatever a later write could make part of a secret.
pub struct Filter {
    values: Arc<Values>,
    held: Vec<u8>,
    /// Where in the stream `held` starts.
    offset: usize,
    progress: Progress,
}

impl Filter {
    /// Takes the next piece, and appends to `out` what is now settled.
    pub fn push(&mut self, piece: &[u8], out: &mut Vec<u8>) {
        let piece = &*self.progress.codes.lift(piece, false);
        // A long piece is searched where it lies, once its start has settled what came before.
        let seam = self.values.ahead() + BEHIND;
        let (start, in_place) = (self.offset + self.held.len(), piece.len() > seam);
        self.held.extend_from_slice(if in_place { &piece[..seam] } else { piece });
        if in_place {
            self.progress.advance(&self.values, &self.held, self.offset, false, out);
            self.offset = self.progress.advance(&self.values, piece, start, false, out);
            self.held.clear();
            self.held.extend_from_slice(&piece[self.offset - start..]);
        } else if self.held.len() >= 2 * self.values.ahead() {
            let settled = self.progress.advance(&self.values, &self.held, self.offset, false, out);
            self.held.drain(..settled - self.offset);
            self.offset = settled;
        }
    }

    pub fn finish(mut self, out: &mut Vec<u8>) {
        self.held.extend_from_slice(&self.progress.codes.lift(&[], true));
        self.progress.advance(&self.values, &self.held, self.offset, true, out);
    }
}

/// How far redaction has come. Every position counts from the start of the stream, without its
/// colour codes.
#[derive(Default)]
struct Progress {
    /// Anchors before this have been examined.
    searched: usize,
    /// Where the search for shapes goes on: past `searched`, if the last one was long.
    next_shape: usize,
    /// Bytes before this have been written or masked.
    written: usize,
    /// What was written last is a mask, which a secret that touches it joins.
    masked: bool,
    found: Vec<Range<usize>>,
    codes: Codes,
}

impl Progress {
    /// `text` is the stream from `offset` on, and `last` says that no more will come. Returns
    /// the position before which no text is needed again.
    fn advance(
        &mut self,
        values: &Values,
        text: &[u8],
        offset: usize,
        last: bool,
        out: &mut Vec<u8>,
    ) -> usize {
        let until = if last { text.len() } else { text.len() - values.ahead() };
        let mut note = |at: Range<usize>| self.found.push(at.start + offset..at.end + offset);
        values.find(text, self.searched - offset..until, offset, &mut note);
        urls::find(text, self.searched - offset..until, &mut note);
        let (anchors, is_coloured) =
            (self.next_shape - offset..until, |at| self.codes.precede(offset + at));
        self.next_shape = offset + shapes::find(text, anchors, is_coloured, &mut note);
        self.searched = offset + until;

        let settled = if last { self.searched } else { self.searched.saturating_sub(BEHIND) };
        self.found.sort_unstable_by_key(|secret| secret.start);
        let ready = self.found.partition_point(|secret| secret.start < settled);
        for secret in self.found.drain(..ready) {
            if secret.start > self.written || !self.masked {
                self.codes.write(text, offset, self.written..secret.start, out);
                out.extend_from_slice(MASK.as_bytes());
            }
            self.masked = true;
            self.written = self.written.max(secret.end);
        }
        if settled > self.written {
            self.codes.write(text, offset, self.written..settled, out);
            self.masked = false;
            self.written = settled;
        } else if last {
            self.codes.write(text, offset, settled..settled, out);
        } else {
            self.codes.forget(settled);
        }
        settled
    }
}
