//! Which value a name stands for, so that an assertion can be compared with its variables filled in.

use std::collections::{HashMap, HashSet};

use super::idioms::{self, Chain, is_call, is_collection, is_function};
use super::imports::Imports;
use super::syntax::Node;

/// How far back a name is looked for. It bounds the work in a file that reuses one name often.
const LOOK_BACK: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    /// The name has the whole value.
    Whole,
    /// It has the part in this place: of a tuple, of each item of a loop, or of the parameters.
    Part(usize),
}

#[derive(Clone, Copy)]
pub struct Binding<'a> {
    pub name: Node<'a>,
    /// `None` for a parameter.
    pub value: Option<Node<'a>>,
    pub source: Source,
    /// The function that it is local to.
    pub scope: Node<'a>,
    pub is_in_test: bool,
    /// How many variables of its function were given the same text before it. Two readings of one
    /// counter are two values.
    pub twins: usize,
}

#[derive(Default)]
pub struct Bindings<'a> {
    /// Each name's, in the order of the text.
    locals: HashMap<&'a str, Vec<Binding<'a>>>,
    /// How often each function has given a variable these tokens.
    values: HashMap<(u32, Vec<&'a str>), usize>,
    /// The names and values that test code defines outside its functions.
    pub globals: Vec<(Node<'a>, Node<'a>)>,
    /// The names of imported modules.
    pub modules: HashSet<&'a str>,
    pub imports: Imports<'a>,
    /// The collections whose rows are compared one by one, so that a new row changes nothing.
    pub tables: HashSet<u32>,
}

/// Whether a node is a name that may stand for a variable, and not for a member or a keyword argument.
pub fn is_variable(node: Node<'_>) -> bool {
    node.kind() == "identifier"
        && !matches!(node.field(), "attribute" | "field" | "name")
        && !matches!(node.previous().kind(), "." | "::")
}

/// Whether working out a value runs no code, so that it cannot come from the code under test.
pub fn is_constant(value: Node<'_>) -> bool {
    let runs = |node: Node<'_>| {
        is_call(node)
            || is_function(node)
            || matches!(node.kind(), "new_expression" | "object_creation_expression")
            || (node.kind() == "token_tree" && node.previous().kind() == "identifier")
    };
    !value.descendants().any(runs)
}

/// Whether a value does part of an assertion's work, as `a == b` and `cmp.Diff(a, b)` do.
fn is_comparing(value: Node<'_>) -> bool {
    let first = value.children().next().filter(|_| value.kind() == "expression_list");
    let value = first.unwrap_or(value);
    matches!(value.kind(), "comparison_operator" | "boolean_operator" | "binary_expression")
        || (is_call(value) && idioms::has_word(Chain::of(value).last(), "diff equal equals approx"))
}

impl<'a> Bindings<'a> {
    /// Binds each name in `target`, which is a name or a pattern.
    pub fn bind(
        &mut self,
        target: Node<'a>,
        (value, is_whole): (Option<Node<'a>>, bool),
        scope: Node<'a>,
        is_in_test: bool,
    ) {
        let is_name = |node: &Node<'_>| {
            matches!(node.kind(), "identifier" | "shorthand_property_identifier_pattern")
                && !matches!(node.field(), "type" | "value" | "right")
        };
        let names: Vec<_> = target.descendants().filter(is_name).collect();
        let twins = value.filter(|value| !is_constant(*value)).map_or(0, |value| {
            let tokens = value.descendants().filter(|it| it.is_leaf() && it.is_named()).take(32);
            let seen =
                self.values.entry((scope.id, tokens.map(Node::content).collect())).or_default();
            *seen += 1;
            *seen - 1
        });
        for (at, name) in names.iter().copied().enumerate() {
            let source =
                if is_whole && names.len() == 1 { Source::Whole } else { Source::Part(at) };
            let binding = Binding { name, value, source, scope, is_in_test, twins };
            self.locals.entry(name.text()).or_default().push(binding);
        }
    }

    /// The last binding before `name` that is in force there.
    pub fn of(&self, name: Node<'a>) -> Option<&Binding<'a>> {
        let all = self.locals.get(name.text()).filter(|_| is_variable(name))?;
        let earlier = &all[..all.partition_point(|it| it.name.id < name.id)];
        earlier.iter().rev().take(LOOK_BACK).find(|binding| {
            binding.scope.holds(name) && !binding.value.is_some_and(|value| value.holds(name))
        })
    }

    /// Whether a name is the one that a binding gives its value to.
    pub fn declares(&self, name: Node<'a>) -> bool {
        let all = self.locals.get(name.text()).filter(|_| name.kind() == "identifier");
        all.is_some_and(|all| all.binary_search_by_key(&name.id, |it| it.name.id).is_ok())
    }

    /// The collection that a loop or a list of cases takes its rows from, if it is written out here.
    pub fn table_in(&self, source: Node<'a>) -> Option<Node<'a>> {
        let written = |source: Node<'a>| source.descendants().find(|it| is_collection(*it));
        let named = || source.descendants().find_map(|name| written(self.of(name)?.value?));
        // The first argument of `parametrize` may be a tuple of names.
        let mut outermost = source.descendants().filter(|it| it.kind() == "argument_list");
        let cases = outermost.next().and_then(|list| list.named_children().nth(1));
        cases.and_then(written).or_else(|| written(source)).or_else(named)
    }

    /// Whether a change to the binding's value is a change to what an assertion expects.
    pub fn is_expected(binding: &Binding<'_>) -> bool {
        binding.is_in_test
            && binding.source == Source::Whole
            && (idioms::is_expectation(binding.name.text())
                || binding.value.is_some_and(|value| is_constant(value) || is_comparing(value)))
    }
}
