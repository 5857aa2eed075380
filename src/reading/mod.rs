//! Reading a change: which assertions it weakens, which tests it renames, and which guarded lines
//! it adds (`spec/format.md`, "Reading"). It is given the changed files, and touches nothing else.
//!
//! `syntax` parses a file, `walk` finds its assertions by the `idioms` of its language, and
//! `compare` looks for each assertion of the base in the candidate. It asks `promises` whether one
//! is still awaited, and `inline_tests` whether it is still set up as it was.

mod bindings;
mod compare;
mod doctests;
mod fingerprint;
mod guarded;
mod idioms;
mod imports;
mod inline_tests;
mod outline;
mod promises;
mod source;
mod syntax;
#[cfg(test)]
mod tests;
mod unit;
mod walk;

use regex::bytes::Regex;

use self::compare::Comparison;
use self::guarded::Lines;
pub use self::guarded::has_match;
use self::idioms::Zone;
pub use self::source::File;
use self::source::{LISTED, Source};
use self::unit::Unit;
use crate::error::Result;
use crate::format::Digest;
use crate::format::predicate::{Found, Language, Listing, SourceCode, Weakened, Weakening};
use crate::format::text::clip;
use crate::parallel;

fn listing<T>(mut items: Vec<T>) -> Listing<T> {
    let omitted = items.len().saturating_sub(LISTED) as u64;
    items.truncate(LISTED);
    Listing { items, omitted }
}

/// The file itself comes first, and then its doctests.
fn units<'a>(source: &'a Source<'a>) -> Vec<Unit<'a>> {
    let unit = |syntax, zone, doctest: Option<_>| Unit {
        source,
        syntax,
        doctest,
        outline: walk::outline(syntax, source.path, zone, doctest.is_some()),
    };
    let doctests =
        source.doctests.iter().map(|it| unit(&it.syntax, Zone::Test, Some(&it.lines[..])));
    [unit(&source.syntax, source.zone, None)].into_iter().chain(doctests).collect()
}

/// Reads the changed `files`. All text that the result quotes goes through `redact`. The examples in
/// Python's docstrings are tests only in a project that `runs_docstrings`.
pub fn read(
    files: &[File],
    patterns: &[Regex],
    runs_docstrings: bool,
    redact: impl Fn(&str) -> String,
) -> Result<Found> {
    let mut parsed = Vec::new();
    let parse = |at: usize| {
        let File { path, texts } = &files[at];
        Some(Source::both(path, Language::of(path)?, texts.clone(), runs_docstrings))
    };
    parallel::each(0..files.len(), parse, |both| {
        parsed.extend(both);
        Ok(())
    })?;

    let (mut old, mut new, mut weakened, mut code) =
        (Vec::new(), Vec::new(), Vec::new(), Vec::new());
    let mut has_new_rust = false;
    let outline = |at: usize| {
        let both = &parsed[at];
        let units = both.each_ref().map(|source| source.as_ref().map(units).unwrap_or_default());
        let digests = units.each_ref().map(|units| {
            units.first().and_then(|file| file.source.code(&file.outline.inline_tests))
        });
        (units, digests, Source::unparsed(both))
    };
    parallel::each(0..parsed.len(), outline, |([then, now], [was, is], unparsed)| {
        if let Some(file) = then.first().or(now.first()).filter(|_| was != is) {
            has_new_rust |= was.is_some() && file.syntax.language == Language::Rust;
            let digest = is.unwrap_or_else(|| Digest::of(b""));
            code.push(SourceCode { path: file.source.path.clone(), digest });
        }
        if unparsed.iter().any(Option::is_some) {
            let [old, new] = unparsed;
            weakened.push(Weakened { old, new, cause: Weakening::Unparsed });
        }
        old.extend(then);
        new.extend(now);
        Ok(())
    })?;
    let Comparison { weakened: lost, mut renamed, mut added, mut asserted } =
        compare::compare(&old, &new, has_new_rust);
    weakened.extend(lost);
    if has_new_rust {
        weakened.extend(inline_tests::changed_includes(&old, files));
    }

    let [then, now] = [0, 1].map(|side| {
        let files = files.iter().filter(|_| !patterns.is_empty());
        files
            .filter_map(|file| Some(Lines::of(&file.path, file.texts[side].as_ref()?)))
            .collect::<Vec<_>>()
    });
    let (mut weakened, mut guarded) =
        (listing(weakened), listing(guarded::added(&then, &now, patterns)));

    let lines = weakened.items.iter_mut().flat_map(|it| it.old.iter_mut().chain(&mut it.new));
    let lines =
        lines.chain(guarded.items.iter_mut().flat_map(|it| it.old.iter_mut().chain([&mut it.new])));
    let names = renamed.iter_mut().flat_map(|it| [&mut it.from, &mut it.to]).chain(&mut added);
    let asserted_texts = asserted.iter_mut().flat_map(|it| [&mut it.function, &mut it.line.text]);
    lines
        .map(|line| &mut line.text)
        .chain(names)
        .chain(asserted_texts)
        .for_each(|text| *text = clip(&redact(text), 299));
    Ok(Found { weakened, guarded, renamed, added: added.into(), asserted, code })
}
