//! Decoding text files, and wording lists, counts and suggestions for messages.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::Read;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::{Error, ErrorKind, Result};

/// Why bytes are not text.
pub fn undecodable(cause: impl Into<String>) -> Error {
    Error::new(cause).with_kind(ErrorKind::Encoding).with_fix("save the file as UTF-8")
}

/// The encoding of text that starts so: the one that its byte order mark names, or else UTF-8.
pub fn encoding(start: &[u8]) -> Result<&'static Encoding> {
    // These bytes are valid UTF-8, so a parser would only complain of something else.
    if let [1..=0x7f, 0, 1..=0x7f, 0, ..] | [0, 1..=0x7f, 0, 1..=0x7f, ..] = start {
        return Err(undecodable("it has zero bytes, like UTF-16 without a byte order mark"));
    }
    Ok(Encoding::for_bom(start).map_or(UTF_8, |(encoding, _)| encoding))
}

/// Whether lines of UTF-8 may be added to text that starts so.
pub fn is_utf8(start: &[u8]) -> bool {
    encoding(start) == Ok(UTF_8)
}

/// UTF-16 as UTF-8, its mark and line endings included. Other bytes stay as they are.
pub fn transcode(bytes: &[u8]) -> Result<Cow<'_, [u8]>> {
    let encoding = encoding(bytes)?;
    if encoding == UTF_8 {
        return Ok(bytes.into());
    }
    match encoding.decode_without_bom_handling_and_without_replacement(bytes) {
        Some(text) => Ok(text.into_owned().into_bytes().into()),
        None => Err(undecodable("the UTF-16 text is damaged")),
    }
}

/// A document as text, without a byte order mark, and with LF for CRLF and CR.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let bytes = transcode(bytes)?;
    str::from_utf8(&bytes).map(plain).map_err(|e| {
        undecodable(format!("line {} is not UTF-8 text", line_of(&bytes, e.valid_up_to())))
    })
}

/// Like [`decode`], for a file that is only searched, and that need not be text at all. What does
/// not decode becomes U+FFFD.
pub fn decode_lossy(bytes: &[u8]) -> String {
    plain(&UTF_8.decode(bytes).0)
}

fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

/// A stream as UTF-8, without its byte order mark. If it has none, it is read as `declared`. What
/// does not decode becomes U+FFFD, but bytes pass unchecked if nothing is declared and no mark
/// says UTF-16.
pub fn stream<R: Read>(source: R, declared: Option<&'static Encoding>) -> impl Read + use<R> {
    DecodeReaderBytesBuilder::new()
        .encoding(declared)
        .bom_override(true)
        .utf8_passthru(declared.is_none())
        .strip_bom(true)
        .build(source)
}

/// The number of the line, from 1, that holds the byte at `offset`.
pub fn line_of(text: &[u8], offset: usize) -> usize {
    memchr::memchr_iter(b'\n', &text[..offset.min(text.len())]).count() + 1
}

/// `text` with each `%41` as the byte that it stands for.
pub fn percent_decoded(text: &str) -> String {
    percent_encoding::percent_decode_str(text).decode_utf8_lossy().into()
}

/// The first few of `items`, and how many more there are.
pub fn few<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> =
        items.by_ref().take(5).map(|item| clip(&item.to_string(), 200)).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// At most `max` characters of `text`, with an ellipsis where it was cut.
pub fn clip(text: &str, max: usize) -> String {
    match text.char_indices().nth(max) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// `1 test`, `2 tests`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// One word, quoted if a POSIX shell would not read it as it stands.
pub fn shell_word(word: &str) -> String {
    if !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./:=@%+,".contains(c)) {
        word.to_owned()
    } else {
        format!("'{}'", word.replace('\'', r"'\''"))
    }
}

/// The known name that `name` is most likely a slip for.
pub fn closest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name = clip(&name.to_lowercase(), 100);
    let scored = known.into_iter().map(|k| (strsim::jaro(&name, &k.to_lowercase()), k));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, k)| k)
}

/// The fix for a name that is not among the known ones.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match closest(name, known.iter().copied()) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "none is defined; add it to the policy".into(),
        None => format!("use one of: {}", clip(&known.join(", "), 400)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(order).collect()
    }

    #[test]
    fn a_mark_is_honoured_and_what_does_not_decode_is_named() {
        let mut refused = vec![(b"one\ncaf\xe9".to_vec(), "line 2 is not UTF-8")];
        for order in [u16::to_le_bytes, u16::to_be_bytes] {
            let marked = utf16("\u{feff}one\r\n𒍺", order);
            assert_eq!(decode(&marked).unwrap(), "one\n𒍺");
            assert_eq!(decode_lossy(&marked), "one\n𒍺");
            refused.push((marked[2..].into(), "without a byte order mark"));
            refused.push((marked[..marked.len() - 1].into(), "damaged"));
            refused.push((marked[..marked.len() - 2].into(), "damaged"));
        }
        for (bytes, cause) in refused {
            let error = decode(&bytes).unwrap_err();
            assert!(
                error.kind() == ErrorKind::Encoding && error.message().contains(cause),
                "{error}"
            );
        }
    }
}
