//! The two ends of a stream, its length and its digest, in constant memory.

use sha2::{Digest as _, Sha256};

use crate::format::limits::STREAM_END;
use crate::format::predicate::Stream;
use crate::format::{Bytes, Digest};

/// The most bytes that follow the first of a UTF-8 character.
const CONTINUATION: usize = 3;

/// Collects a redacted stream.
#[derive(Default)]
pub struct Bounded {
    /// As much as a record keeps of a stream that it keeps whole.
    head: Vec<u8>,
    /// At least the last `STREAM_END` bytes.
    tail: Vec<u8>,
    length: u64,
    hasher: Sha256,
}

impl Bounded {
    pub fn push(&mut self, bytes: &[u8]) {
        self.hasher.update(bytes);
        self.length += bytes.len() as u64;
        let room = 2 * STREAM_END - self.head.len();
        self.head.extend_from_slice(&bytes[..bytes.len().min(room)]);
        if bytes.len() >= STREAM_END {
            self.tail.clear();
        }
        self.tail.extend_from_slice(&bytes[bytes.len().saturating_sub(STREAM_END)..]);
        if self.tail.len() > 4 * STREAM_END {
            self.tail.drain(..self.tail.len() - STREAM_END);
        }
    }

    pub fn finish(self) -> Stream {
        let Self { mut head, mut tail, length, hasher } = self;
        if length == head.len() as u64 {
            tail.clear();
        } else {
            // A cut within a character would turn a whole end of text into base64.
            let starts_character = |byte: u8| byte & 0xc0 != 0x80;
            let back = (0..=CONTINUATION).find(|n| starts_character(head[STREAM_END - n]));
            head.truncate(STREAM_END - back.unwrap_or(0));
            let cut = tail.len() - STREAM_END;
            let on = (0..=CONTINUATION).find(|n| starts_character(tail[cut + n]));
            tail.drain(..cut + on.unwrap_or(0));
        }
        Stream {
            omitted: length - (head.len() + tail.len()) as u64,
            head: Bytes(head),
            tail: Bytes(tail),
            length,
            digest: Digest::finish(hasher),
        }
    }
}
