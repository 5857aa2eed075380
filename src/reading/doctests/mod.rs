//! The examples in a file's documentation, as code that can be parsed.

mod docstrings;
mod excerpt;
mod rustdoc;

pub use self::docstrings::has_examples;
use self::excerpt::Excerpt;
use super::syntax::Syntax;
use crate::format::predicate::Language;

pub struct Doctest {
    pub syntax: Syntax,
    /// For each line of the code, the number of the file's line that it came from.
    pub lines: Vec<usize>,
}

/// Those of the base's version and of the candidate's. One that both have is left out.
pub fn changed(
    language: Language,
    files: &[Option<Syntax>; 2],
    runs_docstrings: bool,
) -> [Vec<Doctest>; 2] {
    let [mut old, mut new] = files.each_ref().map(|file| match (file, language) {
        (Some(file), Language::Rust) => rustdoc::all(file),
        (Some(file), Language::Python) if runs_docstrings => docstrings::all(file),
        _ => Vec::new(),
    });
    old.retain(|excerpt| match new.iter().position(|other| other.text == excerpt.text) {
        Some(at) => {
            new.remove(at);
            false
        }
        None => excerpt.is_run,
    });
    let parse = |Excerpt { line, text, .. }| {
        let (lines, code) = match language {
            Language::Python => docstrings::code(line, &text),
            _ => ((line..).take(text.lines().count()).collect(), text),
        };
        Doctest { syntax: Syntax::parse(language, code), lines }
    };
    [old, new].map(|excerpts| excerpts.into_iter().map(parse).collect())
}
