//! A file or a doctest with its outline, and an assertion together with the one that it lies in.

use std::collections::HashSet;

use super::bindings::Bindings;
use super::fingerprint::{Blind, Fingerprints, is_label};

use super::outline::{Assertion, Form, Function, Guard, Outline};
use super::source::Source;
use super::syntax::{Node, Syntax};
use crate::format::TreePath;
use crate::format::predicate::SourceLine;
use crate::format::text::line_of;

/// How many variables of an assertion have their lines compared.
const MOST: usize = 64;

/// A file or a doctest, with its outline.
pub struct Unit<'a> {
    pub source: &'a Source<'a>,
    pub syntax: &'a Syntax,
    /// For a doctest, the number in the file of each of its lines.
    pub doctest: Option<&'a [usize]>,
    pub outline: Outline<'a>,
}

impl<'a> Unit<'a> {
    fn line_number(&self, offset: usize) -> usize {
        match self.doctest {
            Some(lines) => {
                let line = lines.get(line_of(self.syntax.text.as_bytes(), offset) - 1);
                line.or(lines.last()).map_or(1, |it| *it)
            }
            None => self.source.line_number(offset),
        }
    }

    pub fn line(&self, node: Node<'_>) -> SourceLine {
        self.source.line(self.line_number(node.range().start))
    }
}

#[derive(Clone, Copy)]
pub struct Located<'a> {
    pub unit: &'a Unit<'a>,
    pub assertion: &'a Assertion<'a>,
}

impl<'a> Located<'a> {
    pub fn function(self) -> Option<&'a Function<'a>> {
        self.unit.outline.function_of(self.assertion)
    }

    /// Whether it is part of a Rust test that no harness holds.
    pub fn is_inline(self) -> bool {
        self.unit.outline.is_outside_harness(self.assertion.node)
    }

    /// Its file, and the full name of its function.
    pub fn home(self) -> (&'a TreePath, &'a str) {
        (self.unit.source.path, self.function().map_or("", |it| &it.full_name))
    }

    pub fn guards(self) -> impl Iterator<Item = &'a Guard<'a>> {
        self.assertion.guards.iter().map(move |at| &self.unit.outline.guards[*at])
    }

    pub fn print(self, parts: &[Node<'a>], prints: &Fingerprints<'a>, blind: Blind) -> u64 {
        prints.of(parts, &self.unit.outline.bindings, blind)
    }

    /// The name that a row of a table gives its case.
    pub fn case_name(self) -> Option<&'a str> {
        let row = Some(self.assertion.node).filter(|_| self.assertion.form == Form::Value)?;
        let label = row.descendants().find(|it| is_label(*it) && !it.is_leaf())?;
        label.descendants().last().filter(|it| it.is_string()).map(Node::content)
    }

    /// The numbers of the lines that say what it demands: its own, then those of its variables.
    pub fn lines(self) -> Vec<usize> {
        let Assertion { node, parts, form, .. } = self.assertion;
        let own = if *form == Form::Failure && !parts.is_empty() {
            &parts[..]
        } else {
            std::slice::from_ref(node)
        };
        let names = parts.iter().flat_map(|part| part.descendants());
        let mut bound: Vec<_> =
            names.filter_map(|name| self.unit.outline.bindings.of(name)).take(MOST).collect();
        bound.sort_by_key(|binding| !Bindings::is_expected(binding));
        let nodes = own.iter().copied().chain(bound.iter().filter_map(|binding| binding.value));
        let number = |offset| self.unit.line_number(offset);
        nodes
            .flat_map(|it| number(it.range().start)..=number(it.range().end))
            .take(16 * MOST)
            .collect()
    }

    /// The first of those lines that `other` does not have, or else the first.
    pub fn line_unlike(self, other: Option<Self>) -> SourceLine {
        let theirs = other
            .iter()
            .flat_map(|it| it.lines().into_iter().map(|at| it.unit.source.line_text(at)));
        let (theirs, own, source) =
            (HashSet::<&str>::from_iter(theirs), self.lines(), self.unit.source);
        let unlike = own.iter().find(|at| !theirs.contains(source.line_text(**at)));
        unlike
            .or(own.first())
            .map_or_else(|| self.unit.line(self.assertion.node), |at| source.line(*at))
    }
}

/// The names and literals of some code, which are the same inside a Rust macro and outside.
pub fn tokens(node: Node<'_>) -> String {
    let words = node.descendants().filter(|it| it.is_leaf() && it.is_named());
    words.map(Node::text).filter(|text| !text.starts_with('(')).collect()
}
