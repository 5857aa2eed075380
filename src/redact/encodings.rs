//! The forms in which programs print a value.

use crate::format::base64_encode;

/// Shorter values occur in ordinary text, and masking them would show what they are.
const SHORTEST: usize = 6;

/// The shortest line of a value that is masked by itself. Shorter ones are mostly punctuation.
const SHORTEST_LINE: usize = 8;

/// Settings, which a variable with a credential's name sometimes holds.
const SETTINGS: [&str; 8] =
    ["always", "default", "disable", "disabled", "enabled", "optional", "required", "undefined"];

/// One form of a value.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Needle {
    pub bytes: Vec<u8>,
    pub base64: Option<Edges>,
}

/// Whether the base64 digit on each side of a needle holds some bits of the value too.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edges {
    pub before: bool,
    pub after: bool,
}

/// Every form of `value`, some perhaps twice; none if it is not worth masking.
pub fn needles(value: &[u8]) -> Vec<Needle> {
    let value = value.trim_ascii();
    if value.len() < SHORTEST || SETTINGS.iter().any(|s| value.eq_ignore_ascii_case(s.as_bytes())) {
        return Vec::new();
    }
    let mut forms = vec![value.to_vec()];
    if !value.iter().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(b)) {
        // Each line alone, since logs indent lines, prefix them and change their endings.
        let lines = value.split(|b| *b == b'\n').map(<[u8]>::trim_ascii);
        forms.extend(lines.filter(|line| line.len() >= SHORTEST_LINE).map(<[u8]>::to_vec));
        forms.extend(url_forms(value));
        if let Ok(text) = str::from_utf8(value) {
            forms.extend(quoted_forms(text).map(String::into_bytes));
        }
    }
    let plain = forms.into_iter().map(|bytes| Needle { bytes, base64: None });
    plain.chain((0..3).flat_map(|lead| base64_forms(value, lead))).collect()
}

/// The digits that depend on `value` alone, when it starts `lead` bytes into a group of three.
fn base64_forms(value: &[u8], lead: usize) -> [Needle; 2] {
    let digits = base64_encode(&[&[0; 2][..lead], value].concat());
    let end = (lead + value.len()) * 8;
    let standard = &digits[(lead * 8).div_ceil(6)..end / 6];
    let base64 = Some(Edges { before: lead > 0, after: !end.is_multiple_of(6) });
    [standard.to_owned(), standard.replace('+', "-").replace('/', "_")]
        .map(|digits| Needle { bytes: digits.into_bytes(), base64 })
}

/// Encoders differ in the punctuation they keep, in how they write a space, and in letter case.
fn url_forms(value: &[u8]) -> impl Iterator<Item = Vec<u8>> {
    const STYLES: [(&[u8], &[u8]); 5] =
        [(b"~", b"%20"), (b"~/", b"%20"), (b"~!*'()", b"%20"), (b"~", b"+"), (b"*", b"+")];
    let encode = move |(kept, space): (&[u8], &[u8]), digits: &[u8; 16]| {
        let mut out = Vec::with_capacity(value.len());
        for &byte in value {
            if byte.is_ascii_alphanumeric() || b"-._".contains(&byte) || kept.contains(&byte) {
                out.push(byte);
            } else if byte == b' ' {
                out.extend_from_slice(space);
            } else {
                out.extend([b'%', digits[usize::from(byte >> 4)], digits[usize::from(byte & 15)]]);
            }
        }
        out
    };
    STYLES.into_iter().flat_map(move |style| {
        [b"0123456789ABCDEF", b"0123456789abcdef"].map(|digits| encode(style, digits))
    })
}

/// Within a JSON string as the common libraries write it, within XML, and as `set -x` quotes it.
fn quoted_forms(text: &str) -> impl Iterator<Item = String> {
    let quoted = serde_json::Value::from(text).to_string();
    let json = &quoted[1..quoted.len() - 1];
    let ascii = escape_unicode(json, |c| !c.is_ascii());
    let xml = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
    [
        json.to_owned(),
        json.replace('/', r"\/"),
        ascii.replace('/', r"\/"),
        ascii,
        escape_unicode(json, |c| matches!(c, '<' | '>' | '&')),
        xml.replace('"', "&quot;").replace('\'', "&apos;"),
        xml.replace('"', "&quot;"),
        xml,
        text.replace('\'', r"'\''"),
    ]
    .into_iter()
}

fn escape_unicode(json: &str, escaped: impl Fn(char) -> bool) -> String {
    let mut out = String::with_capacity(json.len());
    for c in json.chars() {
        if escaped(c) {
            out.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            out.push(c);
        }
    }
    out
}

pub fn is_base64(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}
