//! How the languages and their test frameworks spell a test, an assertion and a skip.

use std::ops::Range;

use super::syntax::{Node, Syntax};
use crate::format::TreePath;
use crate::format::predicate::Language;

/// How surely some code is there for the tests. The surer, the more counts as an assertion.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Zone {
    #[default]
    Product,
    /// Its name suggests that tests use it.
    Helper,
    Test,
}

/// The words of a name in any case style: `assertThat` and `assert_that` have the same.
fn words(name: &str) -> impl Iterator<Item = String> {
    let starts_word = |a: &u8, b: &u8| a.is_ascii_lowercase() && b.is_ascii_uppercase();
    let parts = name.split(|c: char| !c.is_ascii_alphabetic());
    let words =
        parts.flat_map(move |part| part.as_bytes().chunk_by(move |a, b| !starts_word(a, b)));
    words.map(|word| String::from_utf8_lossy(word).to_lowercase())
}

pub fn is_one_of(word: &str, list: &str) -> bool {
    list.as_bytes().split(|byte| *byte == b' ').any(|known| known == word.as_bytes())
}

pub fn has_word(text: &str, list: &str) -> bool {
    words(text).any(|word| is_one_of(&word, list))
}

fn starts_with_word(name: &str, list: &str) -> bool {
    words(name).next().is_some_and(|word| is_one_of(&word, list))
}

const TESTS: &str = "test tests testing testutil testutils testsuite conftest";
const CHECKS: &str = "assert check verify expect ensure validate must should";

impl Zone {
    pub fn of_file(path: &TreePath) -> Self {
        let path = String::from_utf8_lossy(path.as_bytes());
        let (folders, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let is_for_tests = |folder: &str| {
            let folder = folder.trim_matches('_');
            is_one_of(folder, TESTS)
                || is_one_of(folder, "spec specs e2e")
                || folder.ends_with("_tests")
        };
        if has_word(name, TESTS) || name.contains(".spec.") || folders.split('/').any(is_for_tests)
        {
            Self::Test
        } else if has_word(&path, TESTS) || has_word(name, "helper helpers assertions support") {
            Self::Helper
        } else {
            Self::Product
        }
    }

    pub fn of_function(name: &str) -> Self {
        if starts_with_word(name, "assert check verify expect") {
            Self::Helper
        } else {
            Self::Product
        }
    }
}

/// Whether a function is there to assert, so that an error which it raises is a test's failure.
pub fn is_assertion_name(name: &str) -> bool {
    name.contains("ssert") && starts_with_word(name, "assert")
}

/// Whether a file is a sample that tests read, which need not be a whole program.
pub fn is_sample(path: &TreePath) -> bool {
    let folders = path.as_path().parent().into_iter().flatten();
    folders.into_iter().any(|name| has_word(&name.to_string_lossy(), "testdata fixture fixtures"))
}

/// Whether a file of a Rust project lies where the drafted harness holds it, so that the base's
/// copy of it is run on the new code.
pub fn is_harness(path: &TreePath) -> bool {
    let folders = || path.as_path().parent().into_iter().flatten();
    folders().take_while(|name| *name != "src").any(|name| name == "tests")
        || folders().any(|name| name == "testdata")
}

/// The parts of a Rust file that are surely test code. A name such as `test_result.rs` is not enough.
pub fn rust_test_code(syntax: &Syntax, path: &TreePath, zone: Zone) -> Vec<Range<usize>> {
    let mut names = path.as_path().iter();
    let mut is_whole =
        names.any(|name| ["tests", "tests.rs", "test.rs"].iter().any(|it| name == *it));
    let mut parts = Vec::<Range<usize>>::new();
    for node in syntax.nodes().filter(|it| it.kind() == "attribute_item") {
        let (attribute, start) = (Attribute(node), node.range().start);
        let is_new = parts.last().is_none_or(|last| last.end <= start);
        if is_new && (attribute.makes_test() || attribute.is_for_tests()) {
            let mut later = std::iter::successors(Some(node), |it| it.next_sibling());
            parts.extend(later.find(|it| it.kind() != node.kind()).map(|it| start..it.range().end));
            is_whole |= zone == Zone::Test && attribute.makes_test();
        }
    }
    if is_whole { Vec::from_iter(Some(0..syntax.text.len())) } else { parts }
}

/// Whether some text, which could not be parsed, may hold an assertion.
pub fn may_assert(text: &str) -> bool {
    has_word(text, "assert expect should test errorf fatal fatalf")
}

/// Whether an import, which is given whole, may bring in functions that assert.
pub fn imports_helpers(import: &str) -> bool {
    // The product has its `utils` too, so such a module must lie among the tests.
    let is_near = [
        "from .",
        "\"./",
        "'./",
        "from test",
        "from util",
        "import util",
        "use common",
        "use crate::common",
    ];
    has_word(import, "helper helpers testutil testutils conftest support assert assertions")
        || (has_word(import, "common util utils") && is_near.iter().any(|it| import.contains(it)))
}

/// Whether a variable's name says that it holds the expected value.
pub fn is_expectation(name: &str) -> bool {
    has_word(name, "want wanted expect expected exp")
}

pub fn is_call(node: Node<'_>) -> bool {
    matches!(node.kind(), "call" | "call_expression" | "method_invocation")
}

pub fn is_function(node: Node<'_>) -> bool {
    node.is_named()
        && matches!(
            node.kind(),
            "function_definition"
                | "function_item"
                | "function_declaration"
                | "function_expression"
                | "generator_function"
                | "generator_function_declaration"
                | "method_declaration"
                | "method_definition"
                | "constructor_declaration"
                | "macro_definition"
                | "arrow_function"
                | "closure_expression"
                | "func_literal"
                | "lambda"
                | "lambda_expression"
        )
}

/// Whether nothing uses an expression's value, but perhaps to return it.
pub fn is_statement(node: Node<'_>) -> bool {
    let parent = node.parent();
    match parent.kind() {
        "await" | "await_expression" | "try_expression" => is_statement(parent),
        "expression_statement" | "block" | "return_statement" => true,
        "source_file" | "declaration_list" => true,
        _ => is_function(parent) && node.field() == "body",
    }
}

pub fn is_collection(node: Node<'_>) -> bool {
    matches!(
        node.kind(),
        "list"
            | "tuple"
            | "set"
            | "dictionary"
            | "array"
            | "object"
            | "array_expression"
            | "literal_value"
            | "array_initializer"
            | "element_value_array_initializer"
    ) || (node.kind() == "token_tree" && node.text().starts_with('['))
}

/// What a call or a member access is made on: `a.b` for `a.b()`, and `a` for `a.b`.
pub fn receiver(node: Node<'_>) -> Option<Node<'_>> {
    match node.kind() {
        "call" | "call_expression" | "generic_function" => node.child(&["function"]),
        "attribute" | "member_expression" | "method_invocation" | "field_access" => {
            node.child(&["object"])
        }
        "selector_expression" => node.child(&["operand"]),
        "field_expression" => node.child(&["value"]),
        "scoped_identifier" | "scoped_type_identifier" => node.child(&["path"]),
        _ => None,
    }
}

/// The member that a link of such a chain names.
pub fn member(node: Node<'_>) -> Option<Node<'_>> {
    node.child(&["attribute", "property", "field", "name"])
}

/// The expression of a Rust statement, or the value of a `let`.
pub fn expression_of(statement: Node<'_>) -> Node<'_> {
    match statement.kind() {
        "expression_statement" => statement.children().next().unwrap_or(statement),
        "let_declaration" => statement.child(&["value"]).unwrap_or(statement),
        _ => statement,
    }
}

/// The `a` of Rust's `a.unwrap()`, `a.expect("why")` and `a?`, which all end a test on an error.
pub fn unwrapped(node: Node<'_>) -> Option<Node<'_>> {
    match node.kind() {
        "try_expression" => node.children().next(),
        "call_expression" => {
            let callee = receiver(node).filter(|it| it.kind() == "field_expression")?;
            receiver(callee)
                .filter(|_| member(callee).is_some_and(|it| is_one_of(it.text(), "unwrap expect")))
        }
        _ => None,
    }
}

/// A chain of calls and member accesses, such as `expect(a).not.toBe(b)`.
pub struct Chain<'a> {
    pub node: Node<'a>,
    /// From the root on. A root that is no name is empty.
    pub names: Vec<&'a str>,
    /// The lists of arguments, from the root on.
    pub arguments: Vec<Node<'a>>,
}

/// The methods of `t` in ava, tape, tap and `node:test` that assert nothing.
const NO_ASSERTIONS: &str = "after afterEach before beforeEach comment diagnostic end log mock on \
    plan skip teardown test timeout timeoutAfter todo context pass";

/// The assertions of testify that a suite has as its own methods.
const SUITE_ASSERTIONS: &str = "Equal NotEqual EqualValues EqualError True False Nil NotNil NoError \
    Error ErrorIs ErrorContains Contains NotContains Len Empty NotEmpty Zero Panics ElementsMatch";

impl<'a> Chain<'a> {
    pub fn of(node: Node<'a>) -> Self {
        let (mut names, mut arguments) = (Vec::new(), Vec::new());
        for link in std::iter::successors(Some(node), |link| receiver(*link)) {
            arguments.extend(is_call(link).then(|| link.child(&["arguments"])).flatten());
            if link.is_leaf() {
                names.push(link.text());
            } else if receiver(link).is_some() || is_call(link) {
                names.extend(member(link).map(Node::text));
            } else {
                names.push("");
            }
        }
        names.reverse();
        arguments.reverse();
        Self { node, names, arguments }
    }

    pub fn root(&self) -> &'a str {
        self.names.first().copied().unwrap_or_default()
    }

    pub fn last(&self) -> &'a str {
        self.names.last().copied().unwrap_or_default()
    }

    pub fn has(&self, list: &str) -> bool {
        self.names.iter().any(|name| is_one_of(name, list))
    }

    /// The arguments of its last call.
    pub fn last_arguments(&self) -> impl Iterator<Item = Node<'a>> {
        self.arguments.last().copied().into_iter().flat_map(Node::named_children)
    }

    fn is_script(&self) -> bool {
        use Language::*;
        matches!(self.node.language(), JavaScript | TypeScript | Tsx)
    }

    /// Whether it checks its arguments, as `assertEqual(a, b)` does.
    pub fn asserts(&self, zone: Zone) -> bool {
        let (root, last, is_test) = (self.root(), self.last(), zone == Zone::Test);
        if self.arguments.is_empty() {
            return self.is_script() && is_test && self.names[1..].contains(&"should");
        }
        self.names.iter().any(|name| is_assertion_name(name) && *name != "assertAll")
            || match self.node.language() {
                Language::Python => {
                    is_one_of(last, "raises warns deprecated_call")
                        && (root == "pytest" || (is_test && root == last))
                }
                Language::Rust => is_test && is_one_of(last, "unwrap_err expect_err"),
                Language::Go => {
                    zone > Zone::Product
                        && (self.has("require Require Expect")
                            || (is_one_of(root, "s suite") && is_one_of(last, SUITE_ASSERTIONS)))
                }
                Language::Java => is_test && is_one_of(root, "verify thrown"),
                _ => {
                    zone > Zone::Product
                        && (self.has("expect expectTypeOf expectType expectError should")
                            || (root == "t"
                                && self.names.len() > 1
                                && is_test
                                && !is_one_of(self.names[1], NO_ASSERTIONS)))
                }
            }
    }

    /// Whether it fails whenever it is reached, as Go's `t.Errorf` does.
    pub fn fails(&self, zone: Zone) -> bool {
        let (root, last) = (self.root(), self.last());
        match self.node.language() {
            Language::Go => {
                is_one_of(last, "Error Errorf Fatal Fatalf Fail FailNow")
                    && (is_one_of(root, "t tb b") || self.has("T") || zone == Zone::Test)
                    && zone > Zone::Product
                    && !is_one_of(root, "fmt http s suite assert require")
            }
            _ => {
                last == "fail"
                    && zone > Zone::Product
                    && is_one_of(root, "fail self pytest t assert expect Assert Assertions")
            }
        }
    }

    /// How many of its arguments come before its message, where that is known.
    pub fn before_message(&self) -> Option<usize> {
        let last = self.last();
        match self.node.language() {
            Language::Python
                if is_one_of(last, "assertTrue assertFalse assertIsNone assertIsNotNone") =>
            {
                Some(1)
            }
            Language::Python => {
                is_one_of(last, "assertEqual assertNotEqual assertIn assertNotIn assertIs")
                    .then_some(2)
            }
            Language::Go if !is_one_of(self.root(), "assert require") => None,
            Language::Go
                if is_one_of(last, "True False Nil NotNil NoError Error Empty NotEmpty") =>
            {
                Some(2)
            }
            Language::Go => is_one_of(last, "Equal NotEqual Contains Len ErrorIs").then_some(3),
            // `walk::junit` finds the message in Java.
            Language::Java | Language::Rust => None,
            _ if !is_one_of(self.root(), "assert t") => None,
            _ if is_one_of(last, "assert ok notOk true false") => Some(1),
            _ => (has_word(last, "equal") || is_one_of(last, "is same")).then_some(2),
        }
    }

    /// Whether its name says that it checks something, as `check_total(cart)` does.
    pub fn sounds_like_check(&self) -> bool {
        let is_rust_expect = self.node.language() == Language::Rust && self.last() == "expect";
        let has_go_test = self.node.language() == Language::Go
            && self.last_arguments().next().is_some_and(|first| first.text() == "t");
        has_go_test || (starts_with_word(self.last(), CHECKS) && !is_rust_expect)
    }

    /// Whether it may end the test without failing it.
    pub fn leaves(&self) -> bool {
        let (root, last) = (self.root(), self.last());
        is_one_of(last, "skipTest importorskip Skip Skipf SkipNow Goexit")
            || is_one_of(last, "assumeTrue assumeFalse assumeThat assumeNotNull")
            || (is_one_of(last, "skip xfail todo")
                && self.names.len() <= 2
                && is_one_of(root, "skip pytest t this ctx context test"))
            || (is_one_of(last, "exit _exit Exit")
                && is_one_of(root, "exit sys os process std System"))
    }

    /// The title and the body of the test or suite that it declares, and whether it is a suite.
    pub fn declares_test(&self) -> Option<(Node<'a>, Node<'a>, bool)> {
        let body = self.last_arguments().find(|it| is_function(*it))?;
        let is_suite = is_one_of(self.root(), "describe xdescribe fdescribe suite context")
            || (self.root() == "test" && self.has("describe"));
        let is_test = match self.node.language() {
            Language::Go => self.last() == "Run",
            _ => {
                self.is_script()
                    && (is_suite
                        || is_one_of(self.root(), "it xit fit test xtest specify")
                        || self.last() == "test")
            }
        };
        let title = self.last_arguments().next().filter(|_| is_test)?;
        Some((title, body, is_suite))
    }

    /// The names and options with which it marks the test that it declares.
    pub fn marks(&self) -> Vec<Node<'a>> {
        const MARKS: &str = "skip skipIf runIf todo only fails failing fixme xit xtest xdescribe \
            fit fdescribe expectFailure";
        let callee = receiver(self.node);
        let options = self.last_arguments().filter(|it| it.kind() == "object");
        let options = options.flat_map(Node::named_children);
        let is_mark = |option: &Node<'_>| {
            is_one_of(option.child(&["key"]).unwrap_or(*option).content(), MARKS)
        };
        callee.filter(|_| self.has(MARKS)).into_iter().chain(options.filter(is_mark)).collect()
    }
}

/// Whether the name of an attribute says that it skips a test, or expects it to fail.
pub fn is_skip(name: &str) -> bool {
    starts_with_word(name, "skip skipif xfail ignore disabled enabled")
        || is_one_of(name, "expectedFailure no_run")
}

/// A Python decorator, a Rust attribute or a Java annotation.
#[derive(Clone, Copy)]
pub struct Attribute<'a>(pub Node<'a>);

impl<'a> Attribute<'a> {
    /// The last part of its name, and what follows that.
    fn parts(self) -> (&'a str, &'a str) {
        let text = self.0.text().trim_start_matches(['@', '#', '!', '[', ' ']);
        let (path, rest) = text.split_at(text.find(['(', '=', ']']).unwrap_or(text.len()));
        (path.rsplit(['.', ':']).next().unwrap_or_default().trim(), rest)
    }

    pub fn name(self) -> &'a str {
        self.parts().0
    }

    pub fn makes_test(self) -> bool {
        let (name, _) = self.parts();
        self.0.language() != Language::Python
            && (name.ends_with("test") || name.ends_with("Test") || name == "test_case")
    }

    /// `#[cfg(test)]`, alone or with further conditions.
    pub fn is_for_tests(self) -> bool {
        let (name, rest) = self.parts();
        name == "cfg" && has_word(rest, "test") && !rest.starts_with("(not")
    }

    /// Whether it says that the test must end in an error.
    pub fn expects_error(self) -> bool {
        let (name, rest) = self.parts();
        is_one_of(name, "should_panic compile_fail")
            || (name == "Test" && rest.contains("expected"))
    }

    /// Whether it can keep a test from running, or from failing.
    pub fn is_mark(self) -> bool {
        let (name, rest) = self.parts();
        self.expects_error()
            || (is_skip(name) && !self.0.text().contains("rustfmt::"))
            || (name == "cfg" && !rest.starts_with("(test)"))
            || (name == "cfg_attr" && has_word(rest, "ignore panic"))
            || (name == "Test" && rest.contains("enabled"))
    }

    /// Whether it holds a table of cases.
    pub fn has_cases(self) -> bool {
        is_one_of(self.parts().0, "parametrize expand CsvSource ValueSource")
    }

    /// Whether it is one case.
    pub fn is_case(self) -> bool {
        is_one_of(self.parts().0, "case test_case")
    }
}

/// How many arguments of a Rust macro say what it asserts, if it is an assertion. The others are
/// its message.
pub fn asserting_macro(name: &str) -> Option<usize> {
    match name.trim_start_matches("debug_").trim_start_matches("prop_") {
        "assert" => Some(1),
        "assert_eq" | "assert_ne" => Some(2),
        _ => name.contains("assert").then_some(usize::MAX),
    }
}

pub fn is_failing_macro(name: &str) -> bool {
    is_one_of(name, "panic unreachable")
}

/// Whether a Rust macro only prints or logs.
pub fn is_logging_macro(name: &str) -> bool {
    is_one_of(name, "print println eprint eprintln dbg trace debug info warn error")
}

/// Whether a Rust macro is known to check nothing.
pub fn is_idle_macro(name: &str) -> bool {
    is_logging_macro(name)
        || is_one_of(
            name,
            "write writeln format vec todo unimplemented include thread_local lazy_static cfg",
        )
}
