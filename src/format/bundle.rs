//! Reading a bundle as a stream of envelopes, in any of the forms that tools save one.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, Read};

use serde::de::IgnoredAny;

use super::limits::{BUNDLE, ENVELOPES, LINE, NESTING, SIGNATURES};
use super::{Envelope, json, sigstore, text};
use crate::error::{Error, ErrorKind, Result};

/// What one place in a bundle holds.
#[derive(Debug)]
pub struct Item {
    /// Where it starts, from 1.
    pub line: usize,
    /// `None` for anything that is not an envelope.
    pub envelope: Option<Envelope>,
}

/// The items of a bundle. Only a failed read or a passed limit is an error.
///
/// A line that holds whole envelopes is always read, whatever comes before it, so a torn line
/// cannot hide its neighbours. Other lines are joined, to read pretty-printed JSON.
pub struct Reader<'a> {
    source: Box<dyn BufRead + 'a>,
    buffer: Vec<u8>,
    line: usize,
    bytes: u64,
    envelopes: u64,
    open: Option<Open>,
    ready: VecDeque<Item>,
}

/// An object that began on an earlier line.
struct Open {
    line: usize,
    depth: u64,
    text: Vec<u8>,
}

impl Open {
    /// Whether it is only torn lines that were joined. No limit applies to those, though lines that
    /// were each torn after a colon or a bracket look like the start of a document.
    fn is_torn(&self) -> bool {
        let is_broken =
            || serde_json::from_slice::<IgnoredAny>(&self.text).is_err_and(|error| !error.is_eof());
        self.text.starts_with(br#"{"payload"#) || is_broken()
    }
}

impl<'a> Reader<'a> {
    pub fn new(source: impl Read + 'a) -> Result<Self> {
        let mut source = BufReader::new(source);
        text::encoding(source.fill_buf().map_err(unreadable)?)?;
        Ok(Self {
            source: Box::new(BufReader::with_capacity(64 * 1024, text::stream(source, None))),
            buffer: Vec::new(),
            line: 0,
            bytes: 0,
            envelopes: 0,
            open: None,
            ready: VecDeque::new(),
        })
    }

    /// Reads one line. Returns whether there was one.
    fn advance(&mut self) -> Result<bool> {
        let mut buffer = std::mem::take(&mut self.buffer);
        buffer.clear();
        let length = self
            .source
            .by_ref()
            .take(LINE.max + 1)
            .read_until(b'\n', &mut buffer)
            .map_err(unreadable)?;
        if length == 0 {
            self.abandon();
            return Ok(false);
        }
        self.line += 1;
        self.bytes += length as u64;
        BUNDLE.check(self.bytes)?;
        LINE.check(buffer.strip_suffix(b"\n").unwrap_or(&buffer).len() as u64)?;
        let text = buffer.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&buffer).trim_ascii();
        if !text.is_empty() {
            json::check_nesting(text)?;
            self.take_line(text)?;
        }
        self.buffer = buffer;
        Ok(true)
    }

    fn take_line(&mut self, text: &[u8]) -> Result<()> {
        if let Some(envelopes) = whole_envelopes(text) {
            self.abandon();
            return envelopes
                .into_iter()
                .try_for_each(|envelope| self.push(self.line, Some(envelope)));
        }
        let mut rest = text;
        while !rest.is_empty() {
            let mut open = match self.open.take() {
                Some(open) => open,
                None => {
                    rest = skip_separators(rest);
                    match rest.first() {
                        None => return Ok(()),
                        Some(b'{') => Open { line: self.line, depth: 0, text: Vec::new() },
                        Some(_) => return self.push(self.line, None),
                    }
                }
            };
            let end = object_end(rest, &mut open.depth);
            let (part, after) = rest.split_at(end.unwrap_or(rest.len()));
            let length = (open.text.len() + part.len()) as u64;
            if let Err(error) = NESTING.check(open.depth).and_then(|()| LINE.check(length)) {
                if !open.is_torn() {
                    return Err(error);
                }
                self.push(open.line, None)?;
                continue;
            }
            open.text.extend_from_slice(part);
            open.text.push(b'\n');
            rest = after;
            match end {
                Some(_) => {
                    json::check_nesting(&open.text)?;
                    let envelopes = parse(&open.text);
                    if envelopes.is_empty() {
                        self.push(open.line, None)?;
                    }
                    for envelope in envelopes {
                        self.push(open.line, Some(envelope))?;
                    }
                }
                None => self.open = Some(open),
            }
        }
        Ok(())
    }

    fn abandon(&mut self) {
        self.ready.extend(self.open.take().map(|open| Item { line: open.line, envelope: None }));
    }

    fn push(&mut self, line: usize, envelope: Option<Envelope>) -> Result<()> {
        if let Some(envelope) = &envelope {
            self.envelopes += 1;
            ENVELOPES.check(self.envelopes)?;
            SIGNATURES.check(envelope.signatures.len() as u64)?;
        } else if self.ready.back().is_some_and(|last| last.line == line && last.envelope.is_none())
        {
            return Ok(());
        }
        self.ready.push_back(Item { line, envelope });
        Ok(())
    }
}

impl Iterator for Reader<'_> {
    type Item = Result<Item>;

    fn next(&mut self) -> Option<Result<Item>> {
        while self.ready.is_empty() {
            match self.advance() {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => {
                    return Some(Err(error.at(format_args!("line {}", self.line.max(1)))));
                }
            }
        }
        self.ready.pop_front().map(Ok)
    }
}

pub fn unreadable(cause: io::Error) -> Error {
    Error::new(format!("cannot read the bundle: {cause}")).with_kind(ErrorKind::Io)
}

/// Skips what stands between the envelopes of an array.
fn skip_separators(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|b| b"[], \t\r".contains(b)).count()..]
}

/// Where the object that is `depth` deep at the start of `text` ends.
fn object_end(text: &[u8], depth: &mut u64) -> Option<usize> {
    json::brackets(text).find_map(|(at, byte)| {
        *depth = if matches!(byte, b'{' | b'[') { *depth + 1 } else { depth.saturating_sub(1) };
        (*depth == 0).then_some(at + 1)
    })
}

/// The envelopes of a line that holds at least one, and nothing else.
fn whole_envelopes(line: &[u8]) -> Option<Vec<Envelope>> {
    let mut envelopes = Vec::new();
    let mut rest = skip_separators(line);
    while rest.starts_with(b"{") {
        let (object, after) = rest.split_at(object_end(rest, &mut 0)?);
        envelopes.extend(Some(parse(object)).filter(|found| !found.is_empty())?);
        rest = skip_separators(after);
    }
    (rest.is_empty() && !envelopes.is_empty()).then_some(envelopes)
}

/// The envelopes that one JSON object is, or holds.
fn parse(object: &[u8]) -> Vec<Envelope> {
    json::parse_bounded(object).map_or_else(|_| sigstore::envelopes(object), |one| vec![one])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_torn_lines_is_skipped_wherever_they_were_torn() {
        let line = Envelope::new(b"any".into(), vec![Default::default()]).to_line().unwrap();
        let pretty = serde_json::to_vec_pretty(&parse(&line)[0]).unwrap();
        for cut in 1..line.len() - 1 {
            let torn = [&line[..cut], b"\n"].concat().repeat(300);
            let bytes = [&line, &torn[..], &line, &pretty].concat();
            let items = Reader::new(&bytes[..]).unwrap().map(Result::unwrap);
            let read: Vec<_> = items.filter_map(|item| item.envelope.map(|_| item.line)).collect();
            assert_eq!(read, [1, 302, 303], "{cut}");
        }
        let deep = b"{\"a\":\n".repeat(129);
        let error = Reader::new(&deep[..]).unwrap().find_map(Result::err).unwrap();
        assert_eq!(error.kind(), ErrorKind::TooDeep);
    }

    #[test]
    fn torn_lines_do_not_add_up_to_one_that_is_too_long() {
        let torn = [br#"{"payload":""#, &[b'A'; 1 << 20][..], b"\n"].concat().repeat(65);
        assert!(Reader::new(&torn[..]).unwrap().all(|item| item.unwrap().envelope.is_none()));
    }

    #[test]
    fn a_line_that_does_not_decode_hides_no_other() {
        let line = Envelope::new(b"any".into(), Vec::new()).to_line().unwrap();
        let line = format!("{}\n", str::from_utf8(&line).unwrap().trim_end());
        let narrow = line.as_bytes();
        let wide: Vec<u8> = line.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for parts in [
            [b"", narrow, b"{\"payload\":\"\xff\xc3\n", narrow],
            [b"\xef\xbb\xbf", narrow, b"\xe2\n", narrow],
            [b"\xff\xfe", &wide, b"\x00\xd8\n\x00", &wide],
        ] {
            let bytes = parts.concat();
            let items = Reader::new(&bytes[..]).unwrap().map(Result::unwrap);
            let read: Vec<_> = items.map(|item| (item.line, item.envelope.is_some())).collect();
            assert_eq!(read, [(1, true), (2, false), (3, true)]);
        }
        assert_eq!(Reader::new(&wide[..]).err().unwrap().kind(), ErrorKind::Encoding);
    }
}
