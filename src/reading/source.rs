//! One version of a changed source file, parsed.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::OnceLock;

use super::doctests::{self, Doctest};
use super::idioms::{self, Zone};
use super::syntax::Syntax;
use crate::format::predicate::{Language, SourceLine};
use crate::format::{Digest, TreePath};

/// How many lines of each kind a reading lists.
pub const LISTED: usize = 1_000;

/// So much of a line is kept for redaction, which must see the whole of a secret that is shown in part.
const LINE: usize = 8192;

pub fn line(path: &TreePath, number: usize, text: &str) -> SourceLine {
    let text = text.trim();
    let text = text[..text.floor_char_boundary(LINE)].to_owned();
    SourceLine { path: path.clone(), line: number.try_into().unwrap_or(u32::MAX), text }
}

/// A changed file: its text on the base and in the candidate, where it has one. A Rust file that
/// may include a changed one is given too, with the same text twice.
pub struct File {
    pub path: TreePath,
    pub texts: [Option<String>; 2],
}

pub struct Source<'a> {
    pub path: &'a TreePath,
    pub zone: Zone,
    pub syntax: Syntax,
    pub doctests: Vec<Doctest>,
    line_starts: OnceLock<Vec<usize>>,
}

fn squeezed(text: &str) -> String {
    text.split_whitespace().collect()
}

impl<'a> Source<'a> {
    /// Parses the base's version and the candidate's. A doctest that both have is left out.
    pub fn both(
        path: &'a TreePath,
        language: Language,
        texts: [Option<String>; 2],
        runs_docstrings: bool,
    ) -> [Option<Self>; 2] {
        let syntaxes = texts.map(|text| Some(Syntax::parse(language, text?)));
        let mut doctests = doctests::changed(language, &syntaxes, runs_docstrings).into_iter();
        syntaxes.map(|syntax| {
            let doctests = doctests.next().unwrap_or_default();
            let (zone, line_starts) = (Zone::of_file(path), OnceLock::new());
            Some(Self { path, zone, syntax: syntax?, doctests, line_starts })
        })
    }

    fn line_starts(&self) -> &[usize] {
        self.line_starts.get_or_init(|| {
            let ends = memchr::memchr_iter(b'\n', self.syntax.text.as_bytes());
            [0].into_iter().chain(ends.map(|end| end + 1)).collect()
        })
    }

    /// The number of the line, from 1, that holds a byte.
    pub fn line_number(&self, offset: usize) -> usize {
        self.line_starts().partition_point(|start| *start <= offset)
    }

    pub fn line_text(&self, number: usize) -> &str {
        let (starts, text) = (self.line_starts(), &self.syntax.text);
        let start = |number: usize| starts.get(number - 1).copied().unwrap_or(text.len());
        text[start(number)..start(number + 1)].trim()
    }

    pub fn line(&self, number: usize) -> SourceLine {
        line(self.path, number, self.line_text(number))
    }

    /// The first line of each part that does not parse, and the text of all its lines.
    fn errors(&self) -> Vec<(usize, String)> {
        let (mut errors, mut done) = (Vec::new(), 0);
        for range in &self.syntax.errors {
            let last = self.line_number(range.end.saturating_sub(1).max(range.start));
            let lines = self.line_number(range.start).max(done + 1)..=last;
            if !lines.is_empty() {
                done = last;
                errors
                    .push((*lines.start(), lines.map(|at| squeezed(self.line_text(at))).collect()));
            }
        }
        errors
    }

    /// The first line of each version that does not parse, and that the change touches. What the
    /// grammar fails at in both versions alike hides no change.
    pub fn unparsed([old, new]: &[Option<Self>; 2]) -> [Option<SourceLine>; 2] {
        let [then, now] = [old, new].map(|it| it.as_ref().map(Self::errors).unwrap_or_default());
        let touched =
            |source: &Option<Self>, own: &[(usize, String)], other: &[(usize, String)], is_any| {
                let (source, known) = (
                    source.as_ref()?,
                    HashSet::<&String>::from_iter(other.iter().map(|(_, text)| text)),
                );
                let matters = |number: usize, text: &String| {
                    let range =
                        source.syntax.errors.iter().find(|it| source.line_number(it.end) >= number);
                    let part = range.and_then(|range| source.syntax.text.get(range.clone()));
                    is_any
                        || idioms::may_assert(source.line_text(number))
                        || idioms::may_assert(part.unwrap_or(text))
                };
                let (number, _) =
                    own.iter().find(|(at, text)| !known.contains(text) && matters(*at, text))?;
                Some(source.line(*number))
            };
        // A file of the product that the grammar never understood is read only where it asserts.
        let is_any = new.as_ref().is_some_and(|new| match old {
            Some(_) => then.is_empty() || new.zone > Zone::Product,
            None => !idioms::is_sample(new.path),
        });
        let is_new_sample = old.is_none() && !is_any;
        let now_line = touched(new, &now, &then, is_any).filter(|_| !is_new_sample);
        [touched(old, &then, &now, false), now_line]
    }

    /// The digest of its tokens outside `tests` and doctests; `None` if there are none.
    pub fn code(&self, tests: &[Range<usize>]) -> Option<Digest> {
        if self.zone == Zone::Test {
            return None;
        }
        let (mut tests, mut code) = (tests.iter().peekable(), Vec::new());
        for token in self.syntax.nodes().filter(|it| it.is_leaf() && !doctests::has_examples(*it)) {
            let start = token.range().start;
            while tests.next_if(|test| test.end <= start).is_some() {}
            if !tests.peek().is_some_and(|test| test.contains(&start)) {
                code.extend_from_slice(token.text().as_bytes());
                // Parentheses are no tokens here, and neither is Python's indentation.
                code.extend_from_slice(&token.depth().to_le_bytes());
            }
        }
        (!code.is_empty()).then(|| Digest::of(&code))
    }
}
