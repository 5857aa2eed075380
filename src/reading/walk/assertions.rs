//! The statements and calls that assert, or that fail when they are reached.

use super::{Place, Walk, junit};
use crate::format::predicate::Weakening;
use crate::reading::idioms::{self, Chain, Zone, is_call, is_statement, receiver};
use crate::reading::outline::{Assertion, Form, Role};
use crate::reading::syntax::Node;

/// How many of the exits before an assertion are kept. A new one is among the last for some assertion.
const EXITS: usize = 64;

fn is_comparison(node: Node<'_>) -> bool {
    let compares = |it: Node<'_>| matches!(it.kind(), "==" | "===" | "!=" | "!==" | "<" | "<=");
    node.kind() == "comparison_operator"
        || (node.kind() == "binary_expression" && node.children().any(compares))
}

impl<'a> Walk<'a> {
    pub(super) fn assertion(&mut self, node: Node<'a>, form: Form, parts: Vec<Node<'a>>) -> usize {
        let Place { zone, function, .. } = self.place;
        let exits = &self.exits[self.exits.len().saturating_sub(EXITS)..];
        let guards = [&self.around, exits].concat();
        let is_demanded = matches!(form, Form::Check | Form::Failure);
        let assertion = Assertion { node, form, parts, guards, function, zone, is_demanded };
        self.outline.assertions.push(assertion);
        self.outline.assertions.len() - 1
    }

    pub(super) fn failure(&mut self, node: Node<'a>) {
        let parts = self.innermost().map(|guard| guard.parts.clone());
        self.assertion(node, Form::Failure, parts.unwrap_or_default());
    }

    /// A helper that answers with a comparison does the work of the assertion that calls it.
    pub(super) fn result(&mut self, value: Node<'a>) {
        let function = self.place.function.map(|at| &self.outline.functions[at]);
        let is_helper = function.is_some_and(|it| {
            it.role == Role::Other && self.place.scope.is_none_or(|scope| scope.holds(it.node))
        });
        if is_helper && self.place.zone == Zone::Test && is_comparison(value) {
            self.assertion(value, Form::Check, vec![value]);
        }
    }

    /// A comment that Go acts on.
    pub(super) fn directive(&mut self, node: Node<'a>) {
        if self.place.zone < Zone::Test {
            return;
        }
        if node.text().starts_with("//go:build") {
            let mark = self.mark(node);
            self.file_marks.push(mark);
        } else if self.place.function.is_some() && node.previous().kind() != "comment" {
            let lines = std::iter::successors(Some(node), |it| it.next_sibling());
            self.assertion(node, Form::Check, lines.filter(|it| it.kind() == "comment").collect());
        }
    }

    pub(super) fn raise(&mut self, node: Node<'a>) {
        let raises = |name: &str| node.descendants().take(8).any(|it| it.text() == name);
        if raises("SkipTest") {
            self.exit(node, "skip");
        } else if raises("AssertionError") || (self.is_checking() && self.innermost().is_some()) {
            self.failure(node);
        }
    }

    /// Whether this is a test, or a function whose failure is a test's.
    pub(super) fn is_checking(&self) -> bool {
        let function = self.place.function.map(|at| &self.outline.functions[at]);
        self.place.zone == Zone::Test
            || function.is_some_and(|it| idioms::is_assertion_name(it.name))
    }

    pub(super) fn call(&mut self, node: Node<'a>) {
        let (chain, zone) = (Chain::of(node), self.place.zone);
        if let Some((title, function, is_suite)) =
            chain.declares_test().filter(|_| zone > Zone::Product || chain.root() != "context")
        {
            return self.declared_test(&chain, title, function, is_suite);
        }
        let is_statement = is_statement(node);
        if is_statement && is_call(node) && chain.fails(zone) {
            return self.failure(node);
        }
        if chain.asserts(zone) {
            let parts = match chain.before_message().zip(receiver(node)) {
                Some((most, callee)) => {
                    [callee].into_iter().chain(chain.last_arguments().take(most)).collect()
                }
                None => junit::without_message(&chain, &self.outline.bindings)
                    .unwrap_or_else(|| vec![node]),
            };
            let at = self.assertion(node, Form::Check, parts);
            self.calls.push((at, chain.root(), chain.last()));
            return self.raising(&chain);
        }
        let before = self.outline.assertions.len();
        let depth = self.around.len();
        if chain.has("then") && chain.last() == "catch" {
            let guard = self.guard(node, (Weakening::Caught, "catch"), Vec::new());
            self.around.push(guard);
        }
        let links: Vec<_> = std::iter::successors(Some(node), |link| receiver(*link)).collect();
        if let Some(root) = links.last().filter(|root| !is_call(**root) && root.id != node.id) {
            self.visit(*root, false);
        }
        chain.arguments.iter().for_each(|list| self.children(*list));
        self.around.truncate(depth);
        if matches!(chain.last(), "forEach" | "for_each") {
            self.cases_from(receiver(node), before);
        }
        let has_inner = self.outline.assertions[before..].iter().any(|it| it.is_demanded);
        if is_call(node) && (is_statement || zone > Zone::Product) && chain.leaves() {
            self.exit(node, "skip");
        } else if is_call(node) && is_statement && zone == Zone::Test && !has_inner {
            let at = self.assertion(node, Form::Call, vec![node]);
            self.outline.assertions[at].is_demanded = chain.sounds_like_check();
            self.calls.push((at, chain.root(), chain.last()));
        }
    }

    /// The last statement under `with raises(...)` is what must raise, so it is an assertion too.
    fn raising(&mut self, chain: &Chain<'a>) {
        let parent = chain.node.parent();
        let item = if parent.kind() == "as_pattern" { parent.parent() } else { parent };
        if item.kind() == "with_item"
            && chain.has("raises assertRaises assertRaisesRegex")
            && let Some(body) = item.parent().parent().child(&["body"])
            && let Some(last) = body.named_children().last()
        {
            self.assertion(last, Form::Check, vec![last]);
        }
    }
}
