//! Expectations: what a command's ending and output must be.

use std::fmt;
use std::str::FromStr;

use regex::bytes::{Regex, RegexBuilder};
use serde_json::Value;
use serde_json::value::RawValue;

use super::json_path::{COMPARISONS, Found, Path};

use crate::error::{Error, Result};
use crate::format::text::clip;
use crate::format::{json, named_enum};

named_enum! {
    /// An output stream.
    pub enum Channel {
        Stdout = "stdout",
        Stderr = "stderr",
    }
}

/// One parsed `expect` line. `Display` gives its normal form, which parses to the same.
#[derive(Clone, Debug)]
pub enum Expectation {
    Exit(Vec<i32>),
    Contains(Channel, String),
    Matches(Channel, Regex),
    Json(JsonTest),
    Shell(String),
}

/// An RFC 9535 path, and how what it selects must compare with a value, if at all.
#[derive(Clone, Debug)]
pub struct JsonTest {
    path: Path,
    value: Option<(&'static str, String)>,
}

impl JsonTest {
    /// Where a path selects several values, each must compare as expected.
    pub fn holds(&self, document: &Value) -> bool {
        let (found, compares) = (self.path.query(document), self.comparison());
        !found.is_empty() && found.into_iter().all(compares)
    }

    /// The same, for a document that has been checked but not parsed, since it may be large.
    pub fn holds_in_text(&self, document: &RawValue) -> Result<bool> {
        let (mut held, compares) = (None, self.comparison());
        self.path.visit(document, &mut |found| {
            *held.get_or_insert(true) &= match found {
                Found::Parsed(value) => compares(value),
                Found::Text(_) if self.value.is_none() => true,
                Found::Text(text) => json::parse_part(text.get()).is_ok_and(|it| compares(&it)),
            }
        })?;
        Ok(held == Some(true))
    }

    fn comparison(&self) -> impl Fn(&Value) -> bool {
        let parsed: Option<Value> =
            self.value.as_ref().and_then(|(_, text)| serde_json::from_str(text).ok());
        move |node| {
            let Some((operator, text)) = &self.value else { return true };
            let is_equal = match (node, &parsed) {
                (Value::String(string), _) if string == text => true,
                (Value::Number(a), Some(Value::Number(b))) if a.is_f64() || b.is_f64() => {
                    a.as_f64() == b.as_f64()
                }
                _ => parsed.as_ref() == Some(node),
            };
            let numbers = node.as_f64().zip(parsed.as_ref().and_then(Value::as_f64));
            match *operator {
                "==" => is_equal,
                "!=" => !is_equal,
                "<=" => numbers.is_some_and(|(found, bound)| found <= bound),
                ">=" => numbers.is_some_and(|(found, bound)| found >= bound),
                "<" => numbers.is_some_and(|(found, bound)| found < bound),
                _ => numbers.is_some_and(|(found, bound)| found > bound),
            }
        }
    }

    fn parse(text: &str) -> Result<Self> {
        let test = |source: &str, value: Option<(&'static str, &str)>| {
            let path = Path::parse(unquote(source.trim()))?;
            let value = value.map(|(operator, value)| (operator, unquote(value.trim()).to_owned()));
            if let Some((operator, bound)) =
                value.as_ref().filter(|(operator, _)| operator.starts_with(['<', '>']))
            {
                let not_number =
                    |_| Error::new(format!("`{operator}` must be followed by a number"));
                serde_json::from_str::<f64>(bound).map_err(not_number)?;
            }
            Ok(Self { path, value })
        };
        // A filter in the path may hold an operator too: the separator is the first that ends a
        // valid path.
        let readings = |operator: &'static str| {
            let places = text.match_indices(operator).take(COMPARISONS);
            let halves = places.map(move |(at, _)| (&text[..at], &text[at + operator.len()..]));
            halves
                .filter(|(_, value)| !value.trim().is_empty())
                .map(move |(path, value)| test(path, Some((operator, value))))
        };
        let exists = text
            .rsplit_once(char::is_whitespace)
            .filter(|(_, word)| word.eq_ignore_ascii_case("exists"));
        let others = ["!=", "<=", ">=", "<", ">"].into_iter().flat_map(readings);
        let all = exists.into_iter().map(|(path, _)| test(path, None));
        let mut all = readings("==").chain(all).chain(others);
        match all.next() {
            Some(Err(first)) => all.find(Result::is_ok).unwrap_or(Err(first)),
            Some(test) => test,
            None => Err(Error::new(
                "a JSON path must be followed by `exists`, or a comparison such as `== VALUE`",
            )),
        }
    }
}

/// A pattern for output: `^` and `$` match at each line.
pub fn output_pattern(source: &str) -> Result<Regex> {
    RegexBuilder::new(source).multi_line(true).crlf(true).build().map_err(|e| {
        let text = e.to_string();
        let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Error::new(format!("the regular expression is invalid: {cause}"))
    })
}

fn first_word(text: &str) -> (String, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word.to_lowercase(), rest.trim_start())
}

fn unquote(text: &str) -> &str {
    ['"', '\'', '`']
        .iter()
        .find_map(|quote| text.strip_prefix(*quote)?.strip_suffix(*quote))
        .unwrap_or(text)
}

/// Quotes text that would otherwise not be read back as it is.
fn requote(text: &str) -> String {
    if text.is_empty() || unquote(text.trim()) != text { format!("`{text}`") } else { text.into() }
}

impl Expectation {
    fn parse(text: &str) -> Result<Self> {
        let (first, rest) = first_word(text.trim());
        let channel = Channel::ALL.iter().copied().find(|c| c.as_str() == first);
        let (keyword, operand) = if channel.is_some() { first_word(rest) } else { (first, rest) };
        if unquote(operand).is_empty() {
            return Err(Error::new("it is incomplete"));
        }
        let stream = channel.unwrap_or(Channel::Stdout);
        match (keyword.as_str(), channel) {
            ("exit", None) => {
                let codes: Option<Vec<i32>> = operand
                    .split(',')
                    .map(|n| n.trim().parse::<u8>().ok().map(i32::from))
                    .collect();
                let mut codes =
                    codes.ok_or_else(|| Error::new("an exit status is a number from 0 to 255"))?;
                codes.sort_unstable();
                codes.dedup();
                Ok(Self::Exit(codes))
            }
            ("shell", None) => Ok(Self::Shell(operand.into())),
            ("contains", _) => Ok(Self::Contains(stream, unquote(operand).into())),
            ("matches", _) => {
                output_pattern(unquote(operand)).map(|regex| Self::Matches(stream, regex))
            }
            ("jsonpath", None | Some(Channel::Stdout)) => JsonTest::parse(operand).map(Self::Json),
            _ => Err(Error::new("it is not a known form")),
        }
    }

    /// Whether judging it takes the command's output.
    pub fn reads_output(&self) -> bool {
        matches!(self, Self::Contains(..) | Self::Matches(..) | Self::Json(_))
    }
}

impl FromStr for Expectation {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text).map_err(|e| {
            e.at(format_args!("cannot read the expectation {:?}", clip(text, 200))).with_fix(
                "write `exit N`, `[stdout|stderr] contains TEXT`, `[stdout|stderr] matches REGEX`, \
                 `jsonpath PATH exists`, `jsonpath PATH == VALUE` (also !=, <, <=, >, >=) or `shell COMMAND`",
            )
        })
    }
}

impl fmt::Display for Expectation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exit(codes) => {
                write!(f, "exit {}", codes.iter().map(i32::to_string).collect::<Vec<_>>().join(","))
            }
            Self::Contains(stream, text) => write!(f, "{stream} contains {}", requote(text)),
            Self::Matches(stream, regex) => {
                write!(f, "{stream} matches {}", requote(regex.as_str()))
            }
            Self::Json(JsonTest { path: Path { source, .. }, value: None }) => {
                write!(f, "stdout jsonpath {source} exists")
            }
            Self::Json(JsonTest { path: Path { source, .. }, value: Some((operator, value)) }) => {
                write!(f, "stdout jsonpath {source} {operator} {}", requote(value))
            }
            Self::Shell(script) => write!(f, "shell {script}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn each_form_has_one_normal_spelling() {
        for (text, normal) in [
            ("EXIT 1, 0", "exit 0,1"),
            ("Contains \"all ok\"", "stdout contains all ok"),
            ("stderr contains ' x '", "stderr contains ` x `"),
            ("contains \"'q'\"", "stdout contains `'q'`"),
            ("StdErr MATCHES `^a+$`", "stderr matches ^a+$"),
            ("jsonpath $.a[?@.b == 1] Exists", "stdout jsonpath $.a[?@.b == 1] exists"),
            (
                "jsonpath $.a[?@.b == 1].c == \"x exists\"",
                "stdout jsonpath $.a[?@.b == 1].c == x exists",
            ),
            ("shell test -f 'a b'", "shell test -f 'a b'"),
        ] {
            assert_eq!(text.parse::<Expectation>().unwrap().to_string(), normal);
            assert_eq!(normal.parse::<Expectation>().unwrap().to_string(), normal);
        }
    }

    #[test]
    fn anything_else_is_an_error() {
        for text in [
            "",
            "exit",
            "exit zero",
            "exit 256",
            "contains",
            "contains ''",
            "matches (",
            "stderr jsonpath $.a exists",
            "jsonpath $.a",
            "jsonpath $.a < low",
            "jsonpath a exists",
            "stdout exit 0",
            "has x",
        ] {
            assert!(text.parse::<Expectation>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_json_path_must_select_the_value_and_nothing_else() {
        let document =
            json!({"state": "open", "n": 1, "all": [1, 2], "none": null, "big": (1_u64 << 53) + 1});
        for (test, expected) in [
            ("$.state == open", true),
            ("$.state == closed", false),
            ("$.n == 1.0", true),
            ("$.all == [1,2]", true),
            ("$.all[*] == 1", false),
            ("$.none exists", true),
            ("$.gone exists", false),
            ("$.gone == null", false),
            ("$.gone != 1", false),
            ("$.state != closed", true),
            ("$.n != 1.0", false),
            ("$.all[*] <= 2", true),
            ("$.all[*] < 2", false),
            ("$.all[?@ == 2] > 1", true),
            ("$.all[?@ > 1] >= 3", false),
            ("$.none <= 0", false),
            ("$.n >= 1", true),
            ("$.n > 1", false),
            ("$.big == 9007199254740992", false),
            ("$.big == 9007199254740993", true),
        ] {
            let (parsed, text) = (
                JsonTest::parse(test).unwrap(),
                serde_json::value::to_raw_value(&document).unwrap(),
            );
            assert_eq!(parsed.holds(&document), expected, "{test}");
            assert_eq!(parsed.holds_in_text(&text), Ok(expected), "{test}");
        }
    }
}
