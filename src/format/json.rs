//! Strict JSON: bounded nesting, no duplicate keys, and RFC 8785 output that loses nothing.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use serde::Serialize;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_json::de::{Read, SliceRead, StrRead};

use super::limits::{JSON_ITEMS, MAX_INTEGER, NESTING};
use crate::error::{Error, Result};

/// Parses one JSON document. Readers disagree about which of two equal keys wins, so a document
/// with any is refused.
pub fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    parse_explaining(bytes, |e| Error::new(e.to_string()))
}

/// Like [`parse`], with the caller's own words for what the parser refuses.
pub fn parse_explaining<'a, T: Deserialize<'a>>(
    bytes: &'a [u8],
    explain: impl FnOnce(serde_json::Error) -> Error,
) -> Result<T> {
    check_nesting(bytes)?;
    let keys = &mut Vec::new();
    // Text is checked for UTF-8 once, and bytes again in every string. Only those say where it fails.
    match str::from_utf8(bytes) {
        Ok(text) => deserialize(StrRead::new(text), UniqueKeys(keys))
            .and_then(|()| deserialize(StrRead::new(text), PhantomData)),
        Err(cause) => deserialize(SliceRead::new(bytes), UniqueKeys(keys))
            .and_then(|()| Err(de::Error::custom(cause))),
    }
    .map_err(explain)
}

/// Parses bytes that have passed [`check_nesting`].
pub(super) fn parse_bounded<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Result<T> {
    deserialize(SliceRead::new(bytes), PhantomData).map_err(|e| Error::new(e.to_string()))
}

/// Parses a part of what has passed [`parse`].
pub fn parse_part<'a, T: Deserialize<'a>>(text: &'a str) -> Result<T> {
    deserialize(StrRead::new(text), PhantomData).map_err(|e| Error::new(e.to_string()))
}

fn deserialize<'a, S: DeserializeSeed<'a>>(
    source: impl Read<'a>,
    seed: S,
) -> serde_json::Result<S::Value> {
    let mut reader = serde_json::Deserializer::new(source);
    reader.disable_recursion_limit();
    seed.deserialize(&mut reader).and_then(|value| reader.end().map(|()| value))
}

pub fn check_nesting(bytes: &[u8]) -> Result<()> {
    if memchr::memchr2_iter(b'{', b'[', bytes).nth(NESTING.max as usize).is_none() {
        return Ok(());
    }
    let mut depth = 0_u64;
    brackets(bytes).try_for_each(|(_, byte)| {
        depth = if matches!(byte, b'{' | b'[') { depth + 1 } else { depth.saturating_sub(1) };
        NESTING.check(depth)
    })
}

/// Refuses a document that would take too much memory as a [`Value`].
pub fn check_items(bytes: &[u8]) -> Result<()> {
    let weight = |(_, mark)| match mark {
        b'{' => 10,
        b'[' => 3,
        b',' | b':' => 1,
        _ => 0,
    };
    JSON_ITEMS.check(punctuation(bytes).map(weight).sum())
}

/// The brackets outside strings, with their offsets.
pub(super) fn brackets(bytes: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    punctuation(bytes).filter(|(_, mark)| !matches!(mark, b',' | b':'))
}

fn punctuation(bytes: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        loop {
            let byte = *bytes.get(at)?;
            at += 1;
            match byte {
                b'{' | b'}' | b'[' | b']' | b',' | b':' => return Some((at - 1, byte)),
                b'"' => loop {
                    at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
                    if bytes[at - 1] == b'"' {
                        break;
                    }
                    at += 1;
                },
                _ => {}
            }
        }
    })
}

/// The RFC 8785 form of `value`.
pub fn canonical(value: &impl Serialize) -> Result<Vec<u8>> {
    let failed = |e: serde_json::Error| Error::new(format!("cannot write JSON: {e}"));
    let value = serde_json::to_value(value).map_err(failed)?;
    check_integers(&value)?;
    serde_jcs::to_vec(&value).map_err(failed)
}

/// RFC 8785 would round a large integer without a word.
fn check_integers(value: &Value) -> Result<()> {
    match value {
        Value::Array(items) => items.iter().try_for_each(check_integers),
        Value::Object(fields) => fields.values().try_for_each(check_integers),
        // An integer past 64 bits is parsed as a double, and is written without an exponent
        // up to 1e21.
        Value::Number(n)
            if n.as_f64().is_some_and(|n| n.abs() > MAX_INTEGER as f64 && n.abs() < 1e21) =>
        {
            Err(Error::new(format!(
                "the integer {n} is past 2^53, so canonical JSON would round it"
            ))
            .with_fix("write it as a string"))
        }
        _ => Ok(()),
    }
}

/// Reads a string as a `T`, with no copy of it.
pub struct Parsed<T>(pub PhantomData<T>);

impl<T: FromStr<Err: fmt::Display>> Visitor<'_> for Parsed<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> std::result::Result<T, E> {
        text.parse().map_err(E::custom)
    }
}

/// Any JSON value in which no object repeats a key. It holds the keys of the objects that it is in.
struct UniqueKeys<'a, 'de>(&'a mut Vec<Key<'de>>);

#[derive(serde::Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Key<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'de> DeserializeSeed<'de> for UniqueKeys<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> std::result::Result<(), D::Error> {
        from.deserialize_any(self)
    }
}

macro_rules! accept {
    ($($method:ident($($type:ty)?)),+) => {$(
        fn $method<E>(self $(, _: $type)?) -> std::result::Result<(), E> {
            Ok(())
        }
    )+};
}

impl<'de> Visitor<'de> for UniqueKeys<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("JSON")
    }

    accept!(
        visit_unit(),
        visit_bool(bool),
        visit_i64(i64),
        visit_u64(u64),
        visit_f64(f64),
        visit_str(&str)
    );

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> std::result::Result<(), A::Error> {
        while items.next_element_seed(UniqueKeys(self.0))?.is_some() {}
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> std::result::Result<(), A::Error> {
        let outer = self.0.len();
        while let Some(key) = fields.next_key()? {
            self.0.push(key);
            fields.next_value_seed(UniqueKeys(self.0))?;
        }
        let keys = &mut self.0[outer..];
        if !keys.is_sorted_by(|a, b| a < b) {
            keys.sort_unstable();
            if let Some(pair) = keys.windows(2).find(|pair| pair[0] == pair[1]) {
                return Err(de::Error::custom(format!("duplicate key {:?}", pair[0].0)));
            }
        }
        self.0.truncate(outer);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_duplicate_key_is_refused_however_it_is_spelled() {
        assert!(parse::<Value>(br#"{"x":[{"a":1,"b":2}],"a":1}"#).is_ok());
        let error = parse::<Value>(br#"{"x":[{"a":1,"\u0061":2}]}"#).unwrap_err();
        assert!(error.message().contains("duplicate key \"a\""), "{error}");
    }

    #[test]
    fn nesting_stops_at_the_limit_and_ignores_strings() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(parse::<Value>(nested(128).as_bytes()).is_ok());
        assert_eq!(parse::<Value>(nested(129).as_bytes()), Err(NESTING.exceeded()));
        assert!(parse::<Value>(format!(r#""\"{}""#, "[".repeat(500)).as_bytes()).is_ok());
    }

    #[test]
    #[ignore = "needs ATTESTRY_SAMPLES"]
    fn the_rfc_8785_samples_come_out_byte_for_byte() {
        let folder =
            std::path::PathBuf::from(std::env::var_os("ATTESTRY_SAMPLES").unwrap()).join("jcs");
        let names: Vec<_> = std::fs::read_dir(folder.join("input"))
            .unwrap()
            .map(|entry| entry.unwrap().file_name())
            .collect();
        assert!(!names.is_empty());
        for name in names {
            let [input, output] = ["input", "output"]
                .map(|side| std::fs::read(folder.join(side).join(&name)).unwrap());
            assert_eq!(canonical(&parse::<Value>(&input).unwrap()).unwrap(), output, "{name:?}");
        }
    }

    #[test]
    fn an_integer_that_would_be_rounded_is_refused() {
        assert_eq!(canonical(&MAX_INTEGER).unwrap(), b"9007199254740991");
        assert!(canonical(&[MAX_INTEGER + 2]).is_err());
        assert!(canonical(&-(1_i64 << 53)).is_err());
    }
}
