//! The control flow that can keep an assertion from failing: conditions, loops, handlers and early exits.

use super::Walk;
use crate::format::predicate::Weakening;
use crate::reading::idioms::{Chain, Zone, is_call, is_function};
use crate::reading::outline::{Form, Guard};
use crate::reading::syntax::Node;

/// How many arms of a `match` count towards the condition of a later one.
const ARMS: usize = 16;

impl<'a> Walk<'a> {
    pub(super) fn guard(
        &mut self,
        node: Node<'a>,
        (effect, label): (Weakening, &'static str),
        parts: Vec<Node<'a>>,
    ) -> usize {
        self.outline.guards.push(Guard { node, effect, label, parts });
        self.outline.guards.len() - 1
    }

    pub(super) fn condition(
        &mut self,
        node: Node<'a>,
        label: &'static str,
        parts: Vec<Node<'a>>,
    ) -> usize {
        self.guard(node, (Weakening::Conditional, label), parts)
    }

    pub(super) fn mark(&mut self, node: Node<'a>) -> usize {
        self.guard(node, (Weakening::Marked, "mark"), vec![node])
    }

    /// The innermost condition within the function.
    pub(super) fn innermost(&self) -> Option<&Guard<'a>> {
        let inside = self.around[self.place.outside..].iter().map(|at| &self.outline.guards[*at]);
        inside.rev().find(|guard| guard.effect != Weakening::Marked)
    }

    pub(super) fn exit(&mut self, node: Node<'a>, label: &'static str) {
        let condition = self.innermost();
        // Leaving after a failure hides nothing. And the product may well return early.
        let has_failed = self.outline.assertions.last().is_some_and(|last| {
            // A failure under a further condition may not have happened.
            last.form == Form::Failure
                && last.guards.starts_with(&self.around)
                && last.guards.get(self.around.len()).is_none_or(|at| self.exits.contains(at))
        });
        let varies = |guard: &Guard<'_>| {
            guard.parts.iter().flat_map(|it| it.descendants()).any(Node::is_identifier)
        };
        if condition.is_some_and(|it| {
            has_failed || (self.place.zone == Zone::Product && (varies(it) || it.parts.is_empty()))
        }) {
            return;
        }
        let mut parts = condition.map(|guard| guard.parts.clone()).unwrap_or_default();
        if is_call(node) && Chain::of(node).last().starts_with("assume") {
            parts.push(node);
        }
        let exit = self.guard(node, (Weakening::Bypassed, label), parts);
        self.exits.push(exit);
    }

    /// Forgets the exits since `from` that lead no further than here.
    pub(super) fn end_exits(&mut self, from: usize, labels: &[&str]) {
        let mut later = self.exits.split_off(from.min(self.exits.len()));
        later.retain(|at| !labels.contains(&self.outline.guards[*at].label));
        self.exits.extend(later);
    }

    /// The guard that a node's parent puts around it.
    pub(super) fn guard_of(&mut self, node: Node<'a>) -> Option<usize> {
        let parent = node.parent();
        let header = || {
            let is_header = |it: &Node<'_>| !matches!(it.field(), "body" | "alternative");
            parent.named_children().filter(is_header).collect::<Vec<_>>()
        };
        let starts = |kind| parent.children().find(|it| it.kind().starts_with(kind));
        Some(match (parent.kind(), node.field()) {
            ("let_declaration", "alternative") => self.condition(parent, "else", header()),
            (_, field @ ("consequence" | "alternative")) => {
                let label = if field == "consequence" { "if" } else { "else" };
                self.condition(parent, label, vec![parent.child(&["condition"])?])
            }
            ("conditional_expression", _) => self.condition(parent, "if", header()),
            ("binary_expression" | "boolean_operator", "right") => {
                let operator = parent.children().find(|it| !it.is_named())?;
                if !matches!(operator.text(), "&&" | "||" | "??" | "and" | "or") {
                    return None;
                }
                self.condition(parent, "if", vec![parent.child(&["left"])?, operator])
            }
            ("while_statement" | "while_expression", "body") => {
                self.condition(parent, "if", header())
            }
            ("try_statement" | "try_with_resources_statement", "body") => {
                starts("except").or_else(|| starts("catch"))?;
                let is_handler =
                    |it: &Node<'_>| it.kind().starts_with("except") || it.kind() == "catch_clause";
                let caught = parent.children().filter(is_handler).flat_map(Node::descendants);
                let is_type = |it: &Node<'_>| {
                    it.kind() == "catch_type" || (it.field() == "value" && is_handler(&it.parent()))
                };
                self.guard(parent, (Weakening::Caught, "try"), caught.filter(is_type).collect())
            }
            ("with_statement", "body") => {
                let catchers = "suppress raises assertRaises assertRaisesRegex";
                let mut calls = starts("with_clause")?.descendants().filter(|it| is_call(*it));
                let catcher = calls.find(|call| Chain::of(*call).has(catchers))?;
                self.guard(parent, (Weakening::Caught, "with"), vec![catcher])
            }
            _ => return None,
        })
    }

    /// The guard around a part of a `try` whose `finally` has a way out, which discards any failure.
    pub(super) fn leaving_finally(&mut self, node: Node<'a>) -> Option<usize> {
        let is_finally = |it: &Node<'_>| it.kind() == "finally_clause";
        let statement = Some(node.parent()).filter(|it| it.kind().starts_with("try_"))?;
        let finally = statement.children().find(is_finally).filter(|it| it.id != node.id)?;
        let around = |exit: Node<'a>| exit.ancestors().take_while(move |it| it.id > finally.id);
        let is_loop = |it: Node<'_>| {
            ["for_", "enhanced_for", "while_", "do_"]
                .iter()
                .any(|start| it.kind().starts_with(start))
        };
        let exit = finally.descendants().find(|exit| {
            let leaves = match exit.kind() {
                "return_statement" => true,
                // A label may name a loop around the `try`.
                "break_statement" | "continue_statement" if exit.named_children().count() > 0 => {
                    true
                }
                "continue_statement" => !around(*exit).any(is_loop),
                "break_statement" => {
                    !around(*exit).any(|it| is_loop(it) || it.kind().starts_with("switch"))
                }
                "raise_statement" => exit.text().contains("SkipTest"),
                _ => is_call(*exit) && Chain::of(*exit).leaves(),
            };
            leaves && !around(*exit).any(is_function)
        })?;
        let conditions = around(exit).filter_map(|it| it.child(&["condition"])).collect();
        Some(self.guard(exit, (Weakening::Caught, "finally"), conditions))
    }

    pub(super) fn each(&mut self, node: Node<'a>) {
        let clause = node.children().find(|it| it.kind() == "range_clause").unwrap_or(node);
        let (target, source) =
            (clause.child(&["left", "pattern", "name"]), clause.child(&["right", "value"]));
        if let Some((target, scope)) = target.zip(self.place.scope) {
            self.outline.bindings.bind(target, (source, false), scope, false);
        }
        let header =
            node.named_children().filter(|it| !matches!(it.field(), "body" | "alternative"));
        let parts = source.map_or_else(|| header.collect(), |source| vec![source]);
        let (guard, exits) = (self.condition(node, "loop", parts), self.exits.len());
        let before = self.outline.assertions.len();
        self.around.push(guard);
        self.children(node);
        self.around.pop();
        self.end_exits(exits, &["break", "continue"]);
        self.cases_from(source, before);
    }

    /// One arm of a `match`, a `switch` or a `try`.
    pub(super) fn case(&mut self, node: Node<'a>) {
        let subject = [node.parent(), node.parent().parent()].into_iter().find_map(|switch| {
            let is_switch = switch.kind().contains("switch") || switch.kind().starts_with("match");
            switch.child(&["value", "subject", "condition"]).filter(|_| is_switch)
        });
        let has_pattern = !node.kind().contains("default") && node.kind() != "catch_clause";
        let pattern = node.named_children().next().filter(|it| has_pattern && it.kind() != "block");
        // `_ => panic!()` demands whatever the arms before it match.
        let is_arm_of_test = node.kind() == "match_arm" && self.place.zone == Zone::Test;
        let arms = node.parent().named_children().take(ARMS);
        let earlier = arms.take_while(|arm| is_arm_of_test && arm.id != node.id);
        let earlier = earlier.filter_map(|arm| arm.child(&["pattern"]));
        let own = subject.into_iter().chain(pattern).chain(node.child(&["guard"]));
        let parts = own.chain(earlier).collect();
        let (guard, exits) = (self.condition(node, "case", parts), self.exits.len());
        self.around.push(guard);
        self.children(node);
        self.around.pop();
        if node.kind().contains("switch") || node.kind().ends_with("_case") {
            self.end_exits(exits, &["break"]);
        }
    }
}
