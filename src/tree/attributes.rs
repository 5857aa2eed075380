//! `.gitattributes` files. Git would mix in `info/attributes` and the user's own, which a fresh
//! checkout does not have, so a commit's files are read here.

use std::collections::HashMap;

use super::pattern::{Pattern, folders_above, split_name};

pub const FILE_NAME: &str = ".gitattributes";

/// Git skips a line of this length or more.
const LONGEST_LINE: usize = 2048;

/// What a path's attribute is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    Set,
    Unset,
    Unspecified,
    Value(String),
}

type Assignments = Vec<(String, State)>;

/// The attribute files of one tree.
pub struct Attributes {
    by_folder: HashMap<Vec<u8>, Vec<(Pattern, Assignments)>>,
    macros: HashMap<String, Assignments>,
}

/// The attributes of one path.
#[derive(Default)]
pub struct Assigned<'a>(HashMap<&'a str, &'a State>);

impl Assigned<'_> {
    pub fn get(&self, name: &str) -> &State {
        self.0.get(name).copied().unwrap_or(&State::Unspecified)
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        match self.get(name) {
            State::Value(value) => Some(value),
            _ => None,
        }
    }
}

impl Attributes {
    pub fn new() -> Self {
        let binary = ("binary".to_owned(), vec![("text".to_owned(), State::Unset)]);
        Self { by_folder: HashMap::new(), macros: HashMap::from([binary]) }
    }

    /// Adds the file of `folder`, which is empty for the root and otherwise ends in `/`.
    pub fn add(&mut self, folder: &[u8], text: &[u8]) {
        let text = &text[..memchr::memchr(0, text).unwrap_or(text.len())];
        let lines = text.split(|b| *b == b'\n').filter(|line| line.len() < LONGEST_LINE);
        for (pattern, assignments) in lines.filter_map(parse_line) {
            match pattern.strip_prefix(b"[attr]").filter(|name| !name.is_empty()) {
                Some(name) if folder.is_empty() => {
                    self.macros.insert(String::from_utf8_lossy(name).into_owned(), assignments);
                }
                None if !pattern.starts_with(b"!") => {
                    let rule = Pattern::parse(&pattern).map(|pattern| (pattern, assignments));
                    self.by_folder.entry(folder.to_vec()).or_default().extend(rule);
                }
                _ => {}
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.by_folder.is_empty()
    }

    /// The nearest file wins, in it the last line, and on that line the last word.
    pub fn of(&self, path: &[u8]) -> Assigned<'_> {
        let mut assigned = Assigned::default();
        let name = split_name(path).1;
        for folder in folders_above(path).rev() {
            for (pattern, assignments) in self.by_folder.get(folder).into_iter().flatten().rev() {
                if pattern.matches(&path[folder.len()..], name, false) {
                    self.assign(assignments, &mut assigned);
                }
            }
        }
        assigned
    }

    fn assign<'a>(&'a self, assignments: &'a Assignments, assigned: &mut Assigned<'a>) {
        let mut pending: Vec<_> = assignments.iter().collect();
        while let Some((name, state)) = pending.pop() {
            if !assigned.0.contains_key(name.as_str()) {
                assigned.0.insert(name, state);
                pending.extend(
                    self.macros.get(name).filter(|_| *state == State::Set).into_iter().flatten(),
                );
            }
        }
    }
}

fn is_blank(byte: &u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r')
}

/// `None` for a comment, and for a line that git skips because it names no valid attribute.
fn parse_line(line: &[u8]) -> Option<(Vec<u8>, Assignments)> {
    let line = &line[line.iter().position(|b| !is_blank(b))?..];
    if line.starts_with(b"#") {
        return None;
    }
    let (pattern, rest) = unquote(line).unwrap_or_else(|| {
        let (pattern, rest) = line.split_at(line.iter().position(is_blank).unwrap_or(line.len()));
        (pattern.to_vec(), rest)
    });
    let words = rest.split(is_blank).filter(|word| !word.is_empty());
    Some((pattern, words.map(parse_assignment).collect::<Option<_>>()?))
}

fn parse_assignment(word: &[u8]) -> Option<(String, State)> {
    let word = String::from_utf8_lossy(word);
    let (name, value) = word.split_once('=').map_or((&*word, None), |(n, v)| (n, Some(v)));
    let (name, state) = match name.split_at_checked(1)? {
        ("-", name) => (name, State::Unset),
        ("!", name) => (name, State::Unspecified),
        _ => (name, value.map_or(State::Set, |value| State::Value(value.to_owned()))),
    };
    let valid = !name.is_empty()
        && !name.starts_with('-')
        && !name.starts_with("builtin_")
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"-._".contains(&b));
    valid.then(|| (name.to_owned(), state))
}

/// Reads a leading string in C's quoting, and returns what follows it too.
fn unquote(line: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut rest = line.strip_prefix(b"\"")?;
    let mut text = Vec::new();
    loop {
        text.push(match *rest.split_off_first()? {
            b'"' => return Some((text, rest)),
            b'\\' if rest.first()?.is_ascii_digit() => {
                u8::from_str_radix(str::from_utf8(rest.split_off(..3)?).ok()?, 8).ok()?
            }
            b'\\' => {
                let letter = rest.split_off_first()?;
                b"\x07\x08\x0c\n\r\t\x0b\\\""[b"abfnrtv\\\"".iter().position(|b| b == letter)?]
            }
            byte => byte,
        });
    }
}
