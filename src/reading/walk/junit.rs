//! Tells the message of a JUnit assertion from what it compares. JUnit 3 and 4 and Hamcrest have
//! the message first. JUnit 5 and TestNG have it last.

use crate::reading::bindings::Bindings;
use crate::reading::idioms::{Chain, is_one_of, member};
use crate::reading::syntax::Node;

const CLASSES: &str = "Assert Assertions MatcherAssert TestCase";
const UNARY: &str = "assertTrue assertFalse assertNull assertNotNull assertDoesNotThrow";
const BINARY: &str = "assertEquals assertNotEquals assertArrayEquals assertIterableEquals \
    assertLinesMatch assertSame assertNotSame assertThat assertInstanceOf assertThrows \
    assertThrowsExactly assertTimeout assertTimeoutPreemptively";

/// Whether the library that a full path lies in has its messages first; `None` for an unknown one.
fn is_message_first(path: &[&str]) -> Option<bool> {
    match path {
        ["org", "junit", "jupiter", ..] | ["org", "testng", ..] => Some(false),
        ["org", "junit" | "hamcrest", ..] | ["junit", "framework", ..] => Some(true),
        _ => None,
    }
}

/// Whether an argument is seen to be a string, or a lambda that makes one.
fn is_text<'a>(argument: Node<'a>, bindings: &Bindings<'a>) -> bool {
    let value = bindings.of(argument).and_then(|it| it.value).unwrap_or(argument);
    let holds_string = || value.descendants().any(Node::is_string);
    match value.kind() {
        "binary_expression" => value.children().any(|it| it.kind() == "+") && holds_string(),
        "method_invocation" => is_one_of(Chain::of(value).last(), "format formatted toString"),
        "lambda_expression" => holds_string(),
        _ => value.is_string(),
    }
}

/// The name and the arguments of a JUnit assertion, without its message.
pub fn without_message<'a>(chain: &Chain<'a>, bindings: &Bindings<'a>) -> Option<Vec<Node<'a>>> {
    let (call, names, imports) = (chain.node, &chain.names, &bindings.imports);
    let name = member(call).filter(|_| call.kind() == "method_invocation")?;
    let operands = 1 + [UNARY, BINARY].iter().position(|list| is_one_of(name.text(), list))?;
    let has_class = |path: &[&str]| matches!(path, [.., class, _] if is_one_of(class, CLASSES));
    let path = imports.resolve(call, names);
    let is_first = match is_message_first(&path) {
        Some(is_first) if has_class(&path) => Some(is_first),
        _ if path != *names || !(names.len() == 1 || (names.len() == 2 && has_class(names))) => {
            return None;
        }
        // It comes through a glob import, or from the superclass.
        _ => {
            let globs = imports.through_globs(call, names).into_iter().filter(|it| has_class(it));
            let others = ["TestCase", "Test"].map(|class| imports.resolve(call, &[class]));
            globs.chain(others).find_map(|path| is_message_first(&path))
        }
    };
    let mut arguments: Vec<_> = chain.last_arguments().collect();
    if arguments.len() > operands {
        let last = arguments.len() - 1;
        let is_text = |at: usize| is_text(arguments[at], bindings);
        let message = match is_first {
            _ if name.text() == "assertThat" => Some(0),
            Some(is_first) => Some(if is_first { 0 } else { last }),
            None => [(0, last), (last, 0)]
                .iter()
                .find(|it| is_text(it.0) && !is_text(it.1))
                .map(|it| it.0),
        };
        // The third argument of `assertEquals` may be a tolerance.
        let may_be_number = name.text().ends_with("Equals") && arguments.len() == 3;
        if let Some(at) = message.filter(|at| !may_be_number || is_text(*at)) {
            arguments.remove(at);
        }
    }
    Some([vec![name], arguments].concat())
}
