//! Walks a syntax tree to make its outline. The grammars name most things alike, so one walk
//! serves all the languages. This file has its state, and hands each node to the module for its kind.

mod assertions;
mod control_flow;
mod declarations;
mod decorators;
mod doctests;
mod helpers;
mod junit;
mod macros;
mod set_up;
mod tables;

use std::collections::HashSet;
use std::ops::Range;

use super::idioms::{self, Attribute, Zone, is_call, is_function, is_statement};
use super::imports::Imports;
use super::outline::{Form, Outline, Role};
use super::syntax::{Node, Syntax};
use crate::format::TreePath;
use crate::format::predicate::Language;

/// The outline of the file at `path`, or of one of its doctests.
pub fn outline<'a>(
    syntax: &'a Syntax,
    path: &'a TreePath,
    zone: Zone,
    is_doctest: bool,
) -> Outline<'a> {
    let mut walk = Walk::default();
    walk.place.zone = zone;
    if syntax.language == Language::Rust && !idioms::is_harness(path) {
        walk.outline.outside_harness = idioms::rust_test_code(syntax, path, zone);
    }
    walk.outline.bindings.imports = Imports::of_file(path);
    for name in syntax.nodes().filter(|it| is_defined(*it)) {
        walk.outline.defined.push(name.text());
        walk.outline.bindings.imports.define(name);
    }
    if let Some(root) = syntax.nodes().next() {
        match is_doctest && syntax.language == Language::Python {
            true => walk.examples(root),
            false => walk.children(root),
        }
        walk.finish();
    }
    let globals = walk.outline.bindings.globals.iter().map(|(name, _)| name.text());
    walk.outline.defined.extend(globals);
    walk.outline
}

/// Whether a node is the name in a definition.
fn is_defined(name: Node<'_>) -> bool {
    let is_definition = |kind: &str| {
        ["_definition", "_declaration", "_item", "_spec", "_variant"]
            .iter()
            .any(|it| kind.ends_with(it))
    };
    name.field() == "name"
        && (is_definition(name.parent().kind())
            || name.parent().child(&["value"]).is_some_and(is_function))
}

#[derive(Clone, Copy, Default)]
struct Place<'a> {
    zone: Zone,
    function: Option<usize>,
    /// The innermost function, named or not.
    scope: Option<Node<'a>>,
    /// How many of the guards around lie outside that.
    outside: usize,
}

#[derive(Default)]
struct Walk<'a> {
    outline: Outline<'a>,
    place: Place<'a>,
    around: Vec<usize>,
    exits: Vec<usize>,
    file_marks: Vec<usize>,
    /// The imported names that may be helpers.
    helpers: HashSet<&'a str>,
    /// Where the loops and parameters of tests take their cases from.
    tables: Vec<Node<'a>>,
    /// What each loop of a test goes through, and the indexes of the assertions in it.
    loops: Vec<(Node<'a>, Range<usize>)>,
    /// The index of each assertion that is a call, with the first and the last name of what it calls.
    calls: Vec<(usize, &'a str, &'a str)>,
    /// The statements of inline tests that may be set-up, each with the index of its function.
    statements: Vec<(Option<usize>, Node<'a>)>,
}

impl<'a> Walk<'a> {
    fn children(&mut self, node: Node<'a>) {
        let mut attributes = Vec::new();
        for child in node.named_children() {
            if matches!(child.kind(), "decorator" | "attribute_item") {
                attributes.push(Attribute(child));
                continue;
            }
            let depth = self.around.len();
            let guards = [self.guard_of(child), self.leaving_finally(child)];
            self.around.extend(guards.into_iter().flatten());
            if node.kind() == "block" && self.outline.is_outside_harness(node) {
                self.statement(child);
            }
            let modifiers = child.children().next().filter(|it| it.kind() == "modifiers");
            attributes.extend(modifiers.into_iter().flat_map(Node::named_children).map(Attribute));
            self.attributed(child, &attributes, Self::visit);
            attributes.clear();
            self.around.truncate(depth);
        }
    }

    fn visit(&mut self, node: Node<'a>, is_test: bool) {
        match node.kind() {
            "comment" => self.directive(node),
            _ if node.is_leaf() && !node.kind().ends_with("_statement") => {}
            _ if is_function(node) => self.function(node, is_test),
            "class_definition" | "class_declaration" | "mod_item" | "impl_item" => {
                match node.child(&["name", "type"]).zip(node.child(&["body"])) {
                    Some((title, body)) => {
                        self.named(node, title, body, Role::Suite, Self::children)
                    }
                    None => self.children(node),
                }
            }
            "assert_statement" => {
                self.assertion(node, Form::Check, node.named_children().take(1).collect());
            }
            "raise_statement" | "throw_statement" => self.raise(node),
            "return_statement" | "return_expression" => {
                self.children(node);
                node.descendants().take(3).for_each(|value| self.result(value));
                self.exit(node, "return");
            }
            "break_statement" | "break_expression" => self.exit(node, "break"),
            "continue_statement" | "continue_expression" => self.exit(node, "continue"),
            "for_statement" | "for_in_statement" | "for_expression" | "enhanced_for_statement" => {
                self.each(node)
            }
            "while_statement" | "while_expression" | "loop_expression" | "do_statement" => {
                let exits = self.exits.len();
                self.children(node);
                self.end_exits(exits, &["break", "continue"]);
            }
            "case_clause"
            | "match_arm"
            | "switch_case"
            | "switch_default"
            | "switch_rule"
            | "switch_block_statement_group"
            | "expression_case"
            | "type_case"
            | "default_case"
            | "communication_case"
            | "except_clause"
            | "catch_clause" => self.case(node),
            "assignment"
            | "assignment_expression"
            | "assignment_statement"
            | "variable_declarator"
            | "short_var_declaration"
            | "let_declaration"
            | "var_spec"
            | "const_spec"
            | "const_item"
            | "static_item" => self.assignment(node),
            "import_statement" | "import_from_statement" | "import_spec" | "use_declaration" => {
                self.import(node)
            }
            "import_declaration" | "package_declaration" => {
                self.outline.bindings.imports.import(node)
            }
            "inner_attribute_item"
                if Attribute(node).is_mark() && self.place.zone == Zone::Test =>
            {
                let mark = self.mark(node);
                self.exits.push(mark);
            }
            "macro_invocation" => {
                let name = node.child(&["macro"]).and_then(|path| path.descendants().last());
                if let Some((name, tokens)) = name.zip(node.children().last()) {
                    self.invocation(node, name, tokens, is_statement(node));
                }
            }
            "token_tree" | "token_repetition" => self.tokens(node),
            _ if is_call(node) || node.kind() == "member_expression" => self.call(node),
            _ => self.children(node),
        }
    }

    /// Settles what depends on the whole file.
    fn finish(&mut self) {
        self.follow_calls();
        for (source, inside) in std::mem::take(&mut self.loops) {
            if self.outline.assertions[inside].iter().any(|it| it.is_demanded) {
                self.tables.push(source);
            }
        }
        self.add_values();
        self.add_builders();
        self.note_redefinitions();
        self.add_set_up();
        for assertion in &mut self.outline.assertions {
            assertion.guards.extend(&self.file_marks);
        }
    }
}
