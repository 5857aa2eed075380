//! Table-driven tests: the rows of their cases, and the constants that assertions use.

use std::collections::HashSet;

use super::Walk;
use crate::reading::bindings::{is_constant, is_variable};
use crate::reading::idioms::{self, Zone, is_collection};
use crate::reading::outline::{Assertion, Form, Outline};
use crate::reading::syntax::Node;

impl<'a> Walk<'a> {
    /// Takes `source` for a table of cases, if the assertions since `before` prove to be demanded.
    pub(super) fn cases_from(&mut self, source: Option<Node<'a>>, before: usize) {
        if let Some(source) = source.filter(|_| self.place.zone == Zone::Test) {
            self.loops.push((source, before..self.outline.assertions.len()));
        }
    }

    /// Adds the rows of the tables, and the values that assertions take from outside their functions.
    pub(super) fn add_values(&mut self) {
        let Outline { assertions, bindings, outside_harness, .. } = &mut self.outline;
        let demanded = assertions.iter().filter(|it| it.is_demanded).flat_map(|it| &it.parts);
        let names = demanded.chain(&self.tables).flat_map(|part| part.descendants());
        let used: HashSet<_> = match bindings.globals.is_empty() {
            true => HashSet::new(),
            false => names.filter(|it| is_variable(*it)).map(Node::text).collect(),
        };
        let mut add = |node, parts, is_demanded| {
            let (form, guards, zone) = (Form::Value, Vec::new(), Zone::Test);
            assertions.push(Assertion {
                node,
                form,
                parts,
                guards,
                function: None,
                zone,
                is_demanded,
            });
        };
        let mut tables: Vec<_> =
            self.tables.iter().filter_map(|it| Some((bindings.table_in(*it)?, true))).collect();
        for (name, value) in &bindings.globals {
            let is_used = used.contains(name.text());
            let is_outermost =
                |it: &Node<'_>| is_collection(*it) && it.range().end + 1 >= value.range().end;
            match value.descendants().find(is_outermost) {
                Some(table) => tables.push((table, is_used)),
                None if is_constant(*value) || idioms::is_expectation(name.text()) => {
                    add(*value, vec![*name, *value], is_used)
                }
                None if !outside_harness.is_empty() => add(*value, vec![*name, *value], false),
                None => {}
            }
        }
        for (table, is_demanded) in tables {
            if !bindings.tables.insert(table.id) {
                continue;
            }
            // In a Rust macro, only the commas say where a row ends.
            let tokens: Vec<_> =
                table.children().filter(|it| !matches!(it.kind(), "[" | "]" | "{" | "}")).collect();
            let rows =
                tokens.chunk_by(|_, next| table.kind() == "token_tree" && next.kind() != ",");
            for row in rows
                .map(|row| row.iter().copied().filter(|it| it.kind() != ",").collect::<Vec<_>>())
            {
                if let Some(first) = row.first() {
                    add(*first, row, is_demanded);
                }
            }
        }
    }
}
