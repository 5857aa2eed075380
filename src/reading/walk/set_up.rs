//! The set-up of Rust's inline tests: their statements that assert nothing, and their own items.

use super::Walk;
use crate::reading::idioms::{self, Zone, is_function};
use crate::reading::outline::{Form, Outline, Role};
use crate::reading::syntax::Node;

impl<'a> Walk<'a> {
    /// Notes a statement of an inline test, before it is visited.
    pub(super) fn statement(&mut self, statement: Node<'a>) {
        let value = idioms::expression_of(statement);
        if idioms::unwrapped(value).is_some() {
            self.assertion(value, Form::Unwrap, vec![value]);
        }
        let logs = |name: Node<'_>| name.text().split("::").any(idioms::is_logging_macro);
        let acts = match statement.kind() {
            // Any other variable is compared where it is used.
            "let_declaration" => {
                statement.child(&["pattern"]).is_none_or(|it| it.text().starts_with('_'))
            }
            "use_declaration" | "macro_definition" | "empty_statement" => false,
            kind => !kind.ends_with("_item") && !value.child(&["macro"]).is_some_and(logs),
        };
        self.statements.extend(acts.then_some((self.place.function, statement)));
    }

    pub(super) fn add_set_up(&mut self) {
        if self.outline.outside_harness.is_empty() {
            return;
        }
        let Outline { functions, assertions, bindings, set_up, test_items, .. } = &mut self.outline;
        let mut demanded =
            Vec::from_iter(assertions.iter().filter(|it| it.is_demanded).map(|it| it.node));
        demanded.sort_by_key(|node| node.id);
        for (function, statement) in &self.statements {
            let next = demanded.get(demanded.partition_point(|it| it.id < statement.id));
            let earlier = set_up.entry(*function).or_default();
            if !next.is_some_and(|it| statement.holds(*it))
                && !earlier.last().is_some_and(|it| it.holds(*statement))
            {
                earlier.push(*statement);
            }
        }
        let helpers = functions.iter().filter(|it| {
            let is_method = it.node.parent().parent().kind() == "impl_item";
            it.role == Role::Other && it.zone == Zone::Test && is_function(it.node) && !is_method
        });
        let names =
            helpers.map(|it| it.title).chain(bindings.globals.iter().map(|(name, _)| *name));
        test_items.extend(names.map(|name| (name.text(), name)));
    }
}
