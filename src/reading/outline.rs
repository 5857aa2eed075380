//! The assertions of one file, each with its function and with all that can keep it from failing.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::bindings::Bindings;
use super::idioms::Zone;
use super::syntax::Node;
use crate::format::predicate::Weakening;

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Test,
    Suite,
    Other,
}

/// A named function, a test, or a class or block that groups tests.
pub struct Function<'a> {
    pub node: Node<'a>,
    pub name: &'a str,
    /// The node that spells the name.
    pub title: Node<'a>,
    /// Its name after those of the functions and classes around it.
    pub full_name: String,
    pub body: Node<'a>,
    pub role: Role,
    pub zone: Zone,
}

/// Something around or before an assertion that can keep it from failing.
#[derive(Clone)]
pub struct Guard<'a> {
    pub node: Node<'a>,
    pub effect: Weakening,
    /// Tells an `if` from its `else`, and a `return` from a `break`.
    pub label: &'static str,
    /// Its condition, or whatever else makes it the guard that it is.
    pub parts: Vec<Node<'a>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Form {
    /// It checks its arguments.
    Check,
    /// It fails when it is reached, so its condition says what it checks.
    Failure,
    /// A call in a test whose result is not used. It may assert, or only prepare.
    Call,
    /// A statement of an inline test that unwraps a result.
    Unwrap,
    /// A row of a table of cases, or an expected value outside any function.
    Value,
    /// A test as a whole. It is there so that a new mark shows, even with no assertion.
    Test,
}

pub struct Assertion<'a> {
    pub node: Node<'a>,
    pub form: Form,
    /// The code that says what it demands, without its message.
    pub parts: Vec<Node<'a>>,
    /// Indexes of [`Outline::guards`].
    pub guards: Vec<usize>,
    /// The index of the innermost function.
    pub function: Option<usize>,
    pub zone: Zone,
    /// Whether its loss counts. Any assertion of the candidate can stand in for one of the base.
    pub is_demanded: bool,
}

#[derive(Default)]
pub struct Outline<'a> {
    pub functions: Vec<Function<'a>>,
    pub guards: Vec<Guard<'a>>,
    pub assertions: Vec<Assertion<'a>>,
    pub bindings: Bindings<'a>,
    /// The functions that hold an assertion of their own, by their indexes.
    pub asserting: HashSet<usize>,
    /// The names of its functions, types and constants.
    pub defined: Vec<&'a str>,
    /// The parts of a file of the product that are tests.
    pub inline_tests: Vec<Range<usize>>,
    /// The parts of a Rust file that are tests which no harness holds, in their order. The next
    /// two fields are about these.
    pub outside_harness: Vec<Range<usize>>,
    /// The statements of test code that assert nothing, in their order, by the index of their function.
    pub set_up: HashMap<Option<usize>, Vec<Node<'a>>>,
    /// The names of the helpers and constants of test code.
    pub test_items: HashMap<&'a str, Node<'a>>,
}

impl<'a> Outline<'a> {
    pub fn is_outside_harness(&self, node: Node<'_>) -> bool {
        let start = node.range().start;
        let next =
            self.outside_harness.get(self.outside_harness.partition_point(|it| it.end <= start));
        next.is_some_and(|it| it.contains(&start))
    }

    pub fn function_of(&self, assertion: &Assertion<'_>) -> Option<&Function<'a>> {
        assertion.function.map(|at| &self.functions[at])
    }
}
