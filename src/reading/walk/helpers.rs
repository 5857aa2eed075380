//! Follows the calls within a file, to find the helpers that assert or that build an expected value.

use std::collections::{HashMap, HashSet};

use super::Walk;
use crate::format::predicate::{Language, Weakening};
use crate::reading::bindings::is_variable;
use crate::reading::idioms::{self, Zone, is_call, is_function};
use crate::reading::outline::{Assertion, Form, Function, Guard, Outline, Role};
use crate::reading::syntax::Node;

impl<'a> Walk<'a> {
    /// Finds the calls that assert: those of a function that does, and all in a test with nothing else.
    pub(super) fn follow_calls(&mut self) {
        let Outline { functions, assertions, asserting, guards, .. } = &mut self.outline;
        let mut callers: HashMap<&str, Vec<usize>> = HashMap::new();
        for (at, root, last) in &self.calls {
            assertions[*at].is_demanded |=
                self.helpers.contains(root) && !idioms::has_word(last, "log print");
            callers.entry(last).or_default().push(*at);
        }
        let mut pending: Vec<_> =
            assertions.iter().filter(|it| it.is_demanded).map(|it| it.function).collect();
        while let Some(function) = pending.pop() {
            let Some(function) = function.filter(|at| asserting.insert(*at)) else { continue };
            let helper = Some(&functions[function]).filter(|it| it.role == Role::Other);
            for at in helper.and_then(|it| callers.remove(it.name)).unwrap_or_default() {
                assertions[at].is_demanded = true;
                pending.push(assertions[at].function);
            }
        }
        // A function of this file that asserts nothing may have taken the name of an assertion.
        for (at, function) in functions.iter().enumerate() {
            let is_stub = function.role == Role::Other
                && function.zone == Zone::Test
                && !asserting.contains(&at);
            let is_assertion = function.name == "expect" || function.name.starts_with("assert");
            if is_stub && is_assertion {
                let shadowed = self
                    .calls
                    .iter()
                    .filter(|(_, root, last)| [root, last].contains(&&function.name));
                shadowed.for_each(|(at, ..)| assertions[*at].guards.push(guards.len()));
                guards.push(Guard {
                    node: function.title,
                    effect: Weakening::Changed,
                    label: "shadowed",
                    parts: Vec::new(),
                });
            }
        }
    }

    /// In Python a later function of the same name takes the place of the earlier one.
    pub(super) fn note_redefinitions(&mut self) {
        let Outline { functions, assertions, guards, .. } = &mut self.outline;
        let python = functions
            .iter()
            .filter(|it| it.node.language() == Language::Python && it.zone == Zone::Test);
        let last: HashMap<_, _> = python.map(|it| (&it.full_name, it.title)).collect();
        for assertion in assertions.iter_mut().filter(|_| !last.is_empty()) {
            let Some(function) = assertion.function.map(|at| &functions[at]) else { continue };
            if let Some(title) =
                last.get(&function.full_name).filter(|it| it.id != function.title.id)
            {
                assertion.guards.push(guards.len());
                guards.push(Guard {
                    node: *title,
                    effect: Weakening::Changed,
                    label: "shadowed",
                    parts: Vec::new(),
                });
            }
        }
    }

    /// Adds the helpers that build a value for an assertion and call nothing, so that what they
    /// give cannot come from the code under test.
    pub(super) fn add_builders(&mut self) {
        let Outline { functions, assertions, asserting, bindings, .. } = &mut self.outline;
        let is_helper = |(at, it): &(usize, &Function<'a>)| {
            it.role == Role::Other && it.zone == Zone::Test && !asserting.contains(at)
        };
        let helpers: Vec<_> = functions.iter().enumerate().filter(is_helper).collect();
        if helpers.is_empty() {
            return;
        }
        let demanded = assertions.iter().filter(|it| it.is_demanded).flat_map(|it| &it.parts);
        let own: Vec<_> = demanded.flat_map(|part| part.descendants()).collect();
        let bound = own.iter().filter_map(|name| bindings.of(*name)?.value);
        let is_called = |name: &Node<'a>| {
            let is_list = |it: Node<'_>| it.text().starts_with('(');
            is_variable(*name) && name.next_sibling().is_some_and(is_list)
        };
        let names = own.iter().copied().chain(bound.flat_map(Node::descendants));
        let mut called: HashSet<_> = names.filter(is_called).map(Node::text).collect();
        // One helper may be made by another, as in `const ok = resultOf('ok')`.
        let made = bindings.globals.iter().filter(|(name, _)| called.contains(name.text()));
        let makers = made.flat_map(|(_, value)| value.descendants()).filter(is_called);
        called.extend(makers.map(Node::text).collect::<Vec<_>>());
        for (at, Function { name, body, .. }) in helpers {
            // Of a function that makes a function, only the innermost body says what is built.
            let inner = |it: &Node<'a>| it.child(&["body"]).filter(|_| is_function(*it));
            let body = std::iter::successors(Some(*body), inner).last().unwrap_or(*body);
            let runs =
                |it: Node<'_>| is_call(it) || matches!(it.kind(), "new_expression" | "token_tree");
            assertions.push(Assertion {
                node: body,
                form: Form::Value,
                parts: vec![body],
                guards: Vec::new(),
                function: Some(at),
                zone: Zone::Test,
                is_demanded: called.contains(name) && !body.descendants().any(runs),
            });
        }
    }
}
