//! Finding credentials by their shape, whatever their value.

use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, AhoCorasickKind, Input, MatchKind};
use memchr::memmem;

use super::encodings::is_base64;
use super::window::{AHEAD, window};

/// What must follow an anchor.
#[derive(Clone, Copy)]
enum Shape {
    /// At least this many of these bytes.
    Token(usize, fn(u8) -> bool),
    /// The same, after an anchor so plain that it must start a word and be followed by a digit
    /// somewhere.
    Word(usize, fn(u8) -> bool),
    /// The credential of an HTTP `Authorization` header, at least this long.
    Header(usize),
    Jwt,
    UrlParameter,
    PrivateKey,
}

use Shape::{Header, Jwt, PrivateKey, Token, UrlParameter, Word};

/// No anchor begins another.
const SHAPES: [(&str, Shape); 35] = [
    ("token=", UrlParameter),
    ("password=", UrlParameter),
    ("secret=", UrlParameter),
    ("key=", UrlParameter),
    ("sig=", UrlParameter),
    ("Signature=", UrlParameter),
    ("-----BEGIN ", PrivateKey),
    ("AGE-SECRET-KEY-1", Token(58, alphanumeric)),
    ("eyJ", Jwt),
    ("Bearer ", Header(20)),
    (": bearer ", Header(20)),
    (": Basic ", Header(12)),
    (": basic ", Header(12)),
    // GitHub, GitLab
    ("ghp_", Token(30, alphanumeric)),
    ("gho_", Token(30, alphanumeric)),
    ("ghu_", Token(30, alphanumeric)),
    ("ghs_", Token(30, dotted)),
    ("ghr_", Token(30, alphanumeric)),
    ("github_pat_", Token(30, dashed)),
    ("glpat-", Token(20, dotted)),
    // AWS, Google, Vault
    ("AKIA", Token(16, capital)),
    ("ASIA", Word(16, capital)),
    ("AIza", Word(35, dashed)),
    ("ya29.", Token(30, dotted)),
    ("hvs.", Token(24, dashed)),
    // Package registries
    ("npm_", Token(36, alphanumeric)),
    ("pypi-Ag", Token(50, dashed)),
    ("dckr_pat_", Token(20, dashed)),
    ("hf_", Token(34, alphanumeric)),
    // Slack, Stripe, and the keys of language-model services
    ("xox", Word(24, dashed)),
    ("xapp-", Word(24, dashed)),
    ("sk_live_", Token(16, alphanumeric)),
    ("sk_test_", Token(24, alphanumeric)),
    ("rk_live_", Token(16, alphanumeric)),
    ("sk-", Word(32, dashed)),
];

static ANCHORS: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let anchors = SHAPES.map(|(anchor, _)| anchor);
    // The search is done by its prefilter, so the automaton that is quickest to build will do.
    let built = AhoCorasick::builder()
        .match_kind(MatchKind::LeftmostFirst)
        .kind(Some(AhoCorasickKind::NoncontiguousNFA))
        .build(anchors);
    built.expect("the anchors are few and short")
});

/// The first of `starts` at which an anchor begins, and which anchor that is.
fn next_anchor(text: &[u8], starts: Range<usize>) -> Option<(usize, usize)> {
    if starts.is_empty() {
        return None;
    }
    let end = text.len().min(starts.end + ANCHORS.max_pattern_len());
    let hit = ANCHORS.find(Input::new(text).range(starts.start..end))?;
    starts.contains(&hit.start()).then(|| (hit.start(), hit.pattern().as_usize()))
}

/// Reports each credential whose anchor starts among `anchors`, and returns where to go on.
/// `is_coloured` says whether a colour code stood before a position; a word starts there too.
pub fn find(
    text: &[u8],
    anchors: Range<usize>,
    is_coloured: impl Fn(usize) -> bool,
    found: &mut impl FnMut(Range<usize>),
) -> usize {
    let mut at = anchors.start;
    while let Some((hit, index)) = next_anchor(text, at..anchors.end) {
        let (anchor, shape) = SHAPES[index];
        let (near, start) = window(text, hit, AHEAD);
        let (before, rest) = near.split_at(hit - start);
        let before = if matches!(shape, Word(..) | Jwt) && is_coloured(hit) { &[] } else { before };
        at = match shape.secret(before, anchor.len(), &rest[anchor.len()..]) {
            Some(secret) => {
                found(hit + secret.start..hit + secret.end);
                hit + secret.end
            }
            None => hit + 1,
        };
    }
    at.max(anchors.end)
}

impl Shape {
    /// The bytes to mask, counted from the start of an anchor of this length.
    fn secret(self, before: &[u8], anchor: usize, after: &[u8]) -> Option<Range<usize>> {
        let with_anchor = |length| 0..anchor + length;
        let past_anchor = |length| anchor..anchor + length;
        match self {
            Token(least, class) => at_least(least, after, class).map(|t| with_anchor(t.len())),
            Word(..) | Jwt if !starts_word(before) => None,
            Word(least, class) => at_least(least, after, class)
                .filter(|token| token.iter().any(u8::is_ascii_digit))
                .map(|token| with_anchor(token.len())),
            Header(least) => at_least(least, after, |b| is_base64(b) || b".~=".contains(&b))
                .filter(|token| !token[1..].iter().all(|b| b.is_ascii_lowercase() || *b == b'.'))
                .map(|token| past_anchor(token.len())),
            Jwt => jwt(after).map(with_anchor),
            UrlParameter => url_parameter(before, after).map(past_anchor),
            PrivateKey => private_key(after).map(with_anchor),
        }
    }
}

fn alphanumeric(byte: u8) -> bool {
    byte.is_ascii_alphanumeric()
}

fn capital(byte: u8) -> bool {
    byte.is_ascii_uppercase() || byte.is_ascii_digit()
}

fn dashed(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

fn dotted(byte: u8) -> bool {
    dashed(byte) || byte == b'.'
}

pub fn in_url(byte: u8) -> bool {
    byte > b' ' && !matches!(byte, b'"' | b'<' | b'>' | b'\\' | b'`')
}

/// The bytes of a class with which `text` starts.
pub fn run(text: &[u8], class: impl Fn(u8) -> bool) -> &[u8] {
    &text[..text.iter().position(|byte| !class(*byte)).unwrap_or(text.len())]
}

fn at_least(least: usize, text: &[u8], class: impl Fn(u8) -> bool) -> Option<&[u8]> {
    Some(run(text, class)).filter(|run| run.len() >= least)
}

/// A word also starts after `\n` spelled out, and after `%3D`.
fn starts_word(before: &[u8]) -> bool {
    match before {
        [] | [.., b'\\', _] | [.., b'%', _, _] => true,
        [.., last] => !dashed(*last),
    }
}

/// Header, claims and signature, of which the first two are JSON objects.
fn jwt(after: &[u8]) -> Option<usize> {
    let header = at_least(8, after, dashed)?.len();
    let rest = after[header..].strip_prefix(b".ey")?;
    let claims = run(rest, dashed).len();
    let signature = run(rest[claims..].strip_prefix(b".")?, dashed).len();
    Some(header + 3 + claims + 1 + signature)
}

fn url_parameter(before: &[u8], after: &[u8]) -> Option<usize> {
    before.iter().rfind(|byte| !dashed(**byte)).filter(|byte| matches!(byte, b'?' | b'&'))?;
    at_least(8, after, |byte| in_url(byte) && !b"&#')".contains(&byte)).map(<[u8]>::len)
}

/// To the end of the block; if it was cut short, to the end of its base64.
fn private_key(after: &[u8]) -> Option<usize> {
    const DASHES: &[u8] = b"-----";
    let label = run(after, |byte| capital(byte) || byte == b' ');
    memmem::find(label, b"PRIVATE KEY")?;
    let body = after[label.len()..].strip_prefix(DASHES)?;
    let start = after.len() - body.len();
    let footer = [b"-----END ", label, DASHES].concat();
    if let Some(at) = memmem::find(body, &footer) {
        return Some(start + at + footer.len());
    }
    let mut end = 0;
    loop {
        let gap = run(&body[end..], |byte| byte.is_ascii_whitespace() || byte == b'\\').len();
        match at_least(16, &body[end + gap..], |byte| is_base64(byte) || byte == b'=') {
            Some(line) => end += gap + line.len(),
            None => return (end > 0).then_some(start + end),
        }
    }
}
