//! The `>>>` examples in Python's docstrings.

use super::excerpt::Excerpt;
use crate::format::predicate::Language;
use crate::format::text::line_of;
use crate::reading::syntax::{Node, Syntax};

/// The options that cannot make an example easier to pass, by how they start.
const STRICT: [&str; 3] = ["+REPORT_", "+DONT_ACCEPT_", "+FAIL_FAST"];

/// Whether a node is a string with examples, in a place where `doctest` looks for them.
pub fn has_examples(node: Node<'_>) -> bool {
    if node.language() != Language::Python || !node.is_string() || !node.text().contains(">>>") {
        return false;
    }
    let statement = Some(node.parent()).filter(|it| it.kind() == "expression_statement");
    let statement = statement.unwrap_or(node);
    let (block, owner) = (statement.parent(), statement.parent().parent());
    let is_docstring = statement.previous().id == block.id
        && (block.id == 0 || (block.kind() == "block" && owner.kind().ends_with("_definition")))
        && !owner.ancestors().skip(1).any(|it| it.kind() == "function_definition")
        && node.text().trim_start_matches(['r', 'R', 'u', 'U']).starts_with(['"', '\'']);
    let is_test_table =
        |it: Node<'_>| it.child(&["left"]).is_some_and(|it| it.text() == "__test__");
    is_docstring || node.ancestors().take(4).any(is_test_table)
}

pub fn all(syntax: &Syntax) -> Vec<Excerpt> {
    let (mut line, mut counted) = (1, 0);
    let excerpt = |docstring: Node<'_>| {
        let start = docstring.range().start;
        line += line_of(&syntax.text.as_bytes()[counted..], start - counted) - 1;
        counted = start;
        let text = match docstring.text().starts_with(['r', 'R']) {
            true => docstring.content().to_owned(),
            false => docstring.content().replace("\\\\", "\\"),
        };
        Excerpt { line, text, is_run: true }
    };
    syntax.nodes().filter(|it| has_examples(*it)).map(excerpt).collect()
}

/// What follows the prompt `>>>` or `...`, if the line has it.
fn after<'a>(prompt: &str, line: &'a str) -> Option<&'a str> {
    let rest = line.trim_start().strip_prefix(prompt)?;
    if rest.is_empty() { Some(rest) } else { rest.strip_prefix(' ') }
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
}

/// The options that a line of source turns on, as in `# doctest: +SKIP`.
fn options(line: &str) -> impl Iterator<Item = &str> {
    let directive = line.rsplit_once('#').and_then(|it| it.1.trim_start().strip_prefix("doctest:"));
    let words = directive.unwrap_or_default().split([',', ' ', '\t']);
    words.filter(|it| it.starts_with('+') && !STRICT.iter().any(|start| it.starts_with(start)))
}

/// The examples of a docstring that starts in the line `first`, and where each line came from.
/// Each becomes one statement, `if [OPTIONS]:`, whose block is its source and then its expected output.
pub fn code(first: usize, docstring: &str) -> (Vec<usize>, String) {
    let (mut numbers, mut code) = (Vec::new(), String::new());
    let mut lines = (first..).zip(docstring.lines()).peekable();
    while let Some((number, line)) = lines.next() {
        let Some(start) = after(">>>", line) else { continue };
        let (mut source, mut output) = (vec![start], Vec::new());
        while let Some((_, line)) = lines.next_if(|it| after("...", it.1).is_some()) {
            source.extend(after("...", line));
        }
        let indent = &line[..line.len() - line.trim_start().len()];
        let is_output = |line: &str| !line.trim().is_empty() && after(">>>", line).is_none();
        while let Some((_, line)) = lines.next_if(|it| is_output(it.1)) {
            output.push(line.strip_prefix(indent).unwrap_or(line));
        }
        if source.iter().all(|it| it.trim().is_empty() || it.trim().starts_with('#')) {
            continue;
        }
        let options: Vec<_> = source.iter().flat_map(|it| options(it)).map(quoted).collect();
        let example = |source: &str| {
            format!("if [{}]:\n {source}\n {}\n", options.join(","), quoted(&output.join("\n")))
        };
        // Source that does not parse is compared as text, so that it cannot hide the next example.
        let parsed = Syntax::parse(Language::Python, example(&source.join("\n ")));
        code += &match parsed.errors.is_empty() {
            true => parsed.text,
            false => example(&Vec::from_iter(source.iter().map(|it| quoted(it))).join("\n ")),
        };
        let end = number + source.len();
        numbers.extend([number].into_iter().chain(number..end).chain([end + output.len() - 1]));
    }
    (numbers, code)
}
