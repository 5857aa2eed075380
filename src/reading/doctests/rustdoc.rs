//! The examples in Rust's documentation comments, each as the test that rustdoc makes of it.

use super::excerpt::Excerpt;
use crate::format::text::line_of;
use crate::reading::syntax::Syntax;

/// The marks that keep an example's assertions from deciding whether it passes.
const MARKS: [&str; 4] = ["no_run", "ignore", "should_panic", "compile_fail"];

/// The opening line of the test, or `None` if the fence says that it is not Rust.
fn opening(info: &str) -> Option<String> {
    let words: Vec<_> = info.split([',', ' ', '\t']).filter(|word| !word.is_empty()).collect();
    let mark = |word: &str| MARKS.into_iter().find(|mark| word.starts_with(mark));
    let is_known = |word: &&str| {
        mark(word).is_some()
            || ["edition", "E0", "standalone", "test_harness", "{"]
                .iter()
                .any(|it| word.starts_with(it))
    };
    let marks: String =
        words.iter().filter_map(|word| Some(format!("#[{}] ", mark(word)?))).collect();
    (words.contains(&"rust") || words.iter().all(is_known))
        .then(|| format!("#[test] {marks}fn doctest() {{\n"))
}

/// The lines of the documentation comments, each with its number.
fn documentation(syntax: &Syntax) -> Vec<(usize, &str)> {
    let (mut lines, mut number, mut counted) = (Vec::new(), 1, 0);
    for range in &syntax.comments {
        number += line_of(&syntax.text.as_bytes()[counted..], range.start - counted) - 1;
        counted = range.start;
        let comment = syntax.text.get(range.clone()).unwrap_or_default();
        let Some((marker @ ("///" | "//!" | "/**" | "/*!"), text)) = comment.split_at_checked(3)
        else {
            continue;
        };
        let is_block = marker.starts_with("/*");
        for (at, line) in text.trim_end_matches("*/").split('\n').enumerate() {
            let starred = line.trim_start().strip_prefix("* ").filter(|_| is_block);
            lines.extend((is_block || at == 0).then_some((number + at, starred.unwrap_or(line))));
        }
    }
    lines
}

pub fn all(syntax: &Syntax) -> Vec<Excerpt> {
    let mut doctests = Vec::new();
    for comment in documentation(syntax).chunk_by(|(a, _), (b, _)| a + 1 == *b) {
        let mut lines = comment.iter().map(|(number, line)| (*number, line.trim()));
        let is_fence = |line: &str| line.starts_with("```") || line.starts_with("~~~");
        while let Some((line, first)) = lines.find(|(_, line)| is_fence(line)) {
            let info = first.trim_start_matches(['`', '~']);
            let fence = &first[..first.len() - info.len()];
            let mut body = String::new();
            for (_, line) in lines.by_ref().take_while(|(_, line)| !line.starts_with(fence)) {
                // rustdoc hides a line that starts with `# `, and runs it all the same.
                body.extend([if line == "#" { "" } else { line.trim_start_matches("# ") }, "\n"]);
            }
            doctests.extend(opening(info).map(|opening| {
                let is_run = !opening.contains("no_run") && !opening.contains("ignore");
                Excerpt { line, text: opening + &body + "}", is_run }
            }));
        }
    }
    doctests
}
