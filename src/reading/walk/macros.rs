//! Rust's macros, whose arguments the grammar leaves as tokens.

use super::Walk;
use crate::reading::idioms::{self, Attribute, Zone};
use crate::reading::outline::{Form, Role};
use crate::reading::syntax::Node;

fn keyword(tokens: &[Node<'_>], word: &str) -> Option<usize> {
    tokens.iter().position(|token| token.text() == word)
}

impl<'a> Walk<'a> {
    /// A use of the Rust macro `name`.
    pub(super) fn invocation(
        &mut self,
        node: Node<'a>,
        name: Node<'a>,
        tokens: Node<'a>,
        is_statement: bool,
    ) {
        // A comma in `::<A, B>` divides no arguments, so where the message starts is then unknown.
        let has_generics =
            tokens.children().any(|it| it.text().starts_with('<') && it.previous().text() == "::");
        let arguments = |most: usize| {
            let (most, mut commas) = (if has_generics { usize::MAX } else { most }, 0);
            let is_before_message = move |token: &Node<'_>| {
                commas += usize::from(token.kind() == ",");
                commas < most
            };
            let mut parts: Vec<_> = tokens.children().take_while(is_before_message).collect();
            parts.pop_if(|last| last.kind() == ",");
            [vec![name], parts].concat()
        };
        if let Some(most) = idioms::asserting_macro(name.text()) {
            let at = self.assertion(node, Form::Check, arguments(most));
            return self.calls.push((at, name.text(), name.text()));
        }
        if idioms::is_failing_macro(name.text()) && self.is_checking() {
            return self.failure(node);
        }
        // A macro among the items of a test module declares a test, which its first argument names.
        let title = tokens.children().next().filter(|it| {
            let is_item = matches!(
                node.parent().kind(),
                "source_file" | "declaration_list" | "expression_statement"
            );
            is_item
                && self.place.scope.is_none()
                && self.place.zone == Zone::Test
                && it.is_identifier()
                && it.next_sibling().is_some_and(|next| next.kind() == ",")
        });
        let mut parts = arguments(usize::MAX);
        match title {
            Some(title) => self.named(node, title, tokens, Role::Test, |walk, node| {
                parts.remove(1);
                walk.opaque_macro(node, tokens, Some(parts));
            }),
            None => {
                let may_check = is_statement
                    && self.place.zone == Zone::Test
                    && !idioms::is_idle_macro(name.text());
                self.opaque_macro(node, tokens, may_check.then_some(parts));
            }
        }
    }

    /// A macro that is no known assertion. Unless it holds some, its `parts` are taken for one.
    fn opaque_macro(&mut self, node: Node<'a>, tokens: Node<'a>, parts: Option<Vec<Node<'a>>>) {
        let before = self.outline.assertions.len();
        self.tokens(tokens);
        let has_inner = self.outline.assertions[before..].iter().any(|it| it.is_demanded);
        if let Some(parts) = parts.filter(|_| !has_inner) {
            self.assertion(node, Form::Check, parts);
        }
    }

    /// The grammar leaves the inside of a Rust macro as tokens. They are taken for statements.
    pub(super) fn tokens(&mut self, tree: Node<'a>) {
        let mut header: Vec<Node<'a>> = Vec::new();
        for token in tree.children() {
            let is_block = token.kind() == "token_tree" && token.text().starts_with('{');
            match (token.kind(), &header[..]) {
                ("token_tree", [.., name, bang]) if bang.kind() == "!" && name.is_identifier() => {
                    let is_statement = header.len() == 2
                        && token.next_sibling().is_some_and(|it| it.kind() == ";");
                    self.invocation(token, *name, token, is_statement);
                }
                ("token_tree", [.., name])
                    if !is_block
                        && name.text().starts_with("assert")
                        && keyword(&header, "fn").is_none() =>
                {
                    self.assertion(*name, Form::Check, [&header[..], &[token]].concat());
                }
                _ if is_block => self.token_block(&header, token),
                ("token_tree" | "token_repetition", _) => self.tokens(token),
                ("return", _) => self.exit(token, "return"),
                _ => {}
            }
            header.push(token);
            if is_block || matches!(token.kind(), ";" | "," | "{") {
                header.clear();
            }
        }
    }

    /// A block in a Rust macro, after the tokens of its `header`.
    fn token_block(&mut self, header: &[Node<'a>], block: Node<'a>) {
        let keyword = |word| keyword(header, word);
        if let Some(title) = keyword("fn").and_then(|at| header.get(at + 1)) {
            let is_attribute =
                |it: &&Node<'_>| it.kind() == "token_tree" && it.text().starts_with('[');
            let attributes: Vec<_> =
                header.iter().filter(is_attribute).copied().map(Attribute).collect();
            return self.attributed(block, &attributes, |walk, block, is_test| {
                let role = if is_test { Role::Test } else { Role::Other };
                walk.named(block, *title, block, role, Self::tokens);
            });
        }
        let (depth, exits) = (self.around.len(), self.exits.len());
        if let Some(at) = ["if", "else", "while", "for", "=>"].into_iter().find_map(keyword) {
            let guard = self.condition(header[at], "if", header.to_vec());
            self.around.push(guard);
        }
        self.tokens(block);
        self.around.truncate(depth);
        if keyword("|").or(keyword("||")).is_some() {
            self.exits.truncate(exits);
        }
    }
}
