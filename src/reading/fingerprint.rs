//! Numbers that are equal for two pieces of code that say the same, however they are laid out.
//! They live only while one change is read.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use super::bindings::{Binding, Bindings, Source, is_variable};
use super::idioms::{Chain, is_call, is_one_of, member, receiver, unwrapped};
use super::imports::{Path, continues_path, path_at};
use super::syntax::Node;
use crate::format::predicate::Language;

/// Past this depth a variable is no longer filled in.
const DEEPEST: usize = 100;

/// What a fingerprint is blind to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Blind {
    /// How the test prepares: a variable is its name and what it calls, unless it is an expected value.
    SetUp,
    /// The names of variables: each is replaced by its value.
    Names,
    /// Those, and which of several variables with the same value is meant.
    Twins,
    /// The names of variables, and the module before a name, which differs from file to file.
    Modules,
}

/// What all the fingerprints of one change share.
#[derive(Default)]
pub struct Fingerprints<'a> {
    keys: RandomState,
    /// The names that were defined only before the change, or only after it. They are all alike.
    renamed: HashSet<&'a str>,
    /// If it is set, names are compared by their full paths. It holds those that the change spells
    /// out, which tell what a name from a glob import means.
    paths: Option<HashSet<Path<'a>>>,
    /// Those of the variables' values, by the address of their bindings.
    known: RefCell<HashMap<(usize, Blind, bool), u64>>,
}

impl<'a> Fingerprints<'a> {
    pub fn with_renamed(renamed: HashSet<&'a str>) -> Self {
        Self { renamed, ..Self::default() }
    }

    /// The same, but blind to how imports shorten a path. `code` is what may spell out the paths.
    pub fn with_full_paths(self, code: impl Iterator<Item = (Node<'a>, &'a Bindings<'a>)>) -> Self {
        let paths = code.flat_map(|(code, bindings)| {
            let paths = code.descendants().filter(|it| !continues_path(*it)).filter_map(path_at);
            paths.map(|(first, path)| bindings.imports.resolve(first, &path))
        });
        Self { paths: Some(paths.collect()), ..Self::with_renamed(self.renamed) }
    }

    pub fn of(&self, parts: &[Node<'a>], bindings: &Bindings<'a>, blind: Blind) -> u64 {
        Printer { all: self, bindings, blind }.list("", parts.iter().copied(), 0)
    }

    pub fn name(&self, name: &'a str) -> &'a str {
        if self.renamed.contains(name) { "" } else { name }
    }
}

struct Printer<'a, 'b> {
    all: &'b Fingerprints<'a>,
    bindings: &'b Bindings<'a>,
    blind: Blind,
}

/// Whether a node only labels what is around it: a message, or the name of a case.
pub fn is_label(node: Node<'_>) -> bool {
    let key = || node.children().next().map_or("", Node::text);
    match node.kind() {
        "keyword_argument" => matches!(key(), "msg" | "reason" | "id" | "ids"),
        // Elsewhere than in a row of a table, such a field is data.
        "keyed_element" => {
            matches!(key(), "name" | "desc" | "description")
                && node.parent().parent().kind() == "literal_element"
        }
        "," => node.next_sibling().is_none_or(|next| matches!(next.kind(), "]" | "}")),
        // Truth's `assertWithMessage("why").that(value)`.
        "argument_list" => node.previous().text() == "assertWithMessage",
        // `expect(value, "why").toBe(1)` in Vitest and Chai.
        "string" | "template_string" => {
            let (list, callee) = (node.parent(), node.parent().previous());
            list.kind() == "arguments"
                && node.previous().id != list.id
                && list.parent().field() == "object"
                && (callee.kind(), callee.text()) == ("identifier", "expect")
        }
        _ => false,
    }
}

/// The assertion of AssertJ that a call such as `.as("why")` only describes.
fn described(call: Node<'_>) -> Option<Node<'_>> {
    let name = member(call)?.text();
    let describes = is_one_of(name, "as describedAs withFailMessage overridingErrorMessage");
    receiver(call).filter(|_| {
        describes && Chain::of(call).names.iter().any(|it| it.starts_with("assertThat"))
    })
}

/// Whether a token in a Rust macro is part of `module::`.
fn is_module_path(token: Node<'_>) -> bool {
    let is_module = |it: Node<'_>| it.is_leaf() && it.text().starts_with(char::is_lowercase);
    match token.kind() {
        "::" => is_module(token.previous()),
        _ => is_module(token) && token.next_sibling().is_some_and(|next| next.kind() == "::"),
    }
}

/// Whether a token is a whole argument of a Rust macro that asserts.
fn is_operand(token: Node<'_>) -> bool {
    let (list, before) = (token.parent(), token.previous());
    list.kind() == "token_tree"
        && list.previous().kind() == "!"
        && list.previous().previous().text().contains("assert")
        && (before.id == list.id || matches!(before.kind(), "," | "&"))
        && token.next_sibling().is_none_or(|next| next.kind() == ",")
}

impl<'a> Printer<'a, '_> {
    fn hash(&self, value: impl Hash) -> u64 {
        self.all.keys.hash_one(value)
    }

    /// A list of one is that one, if it has no `kind`.
    fn list(&self, kind: &str, nodes: impl Iterator<Item = Node<'a>>, depth: usize) -> u64 {
        let (mut hasher, mut count, mut last) = (self.all.keys.build_hasher(), 0, 0);
        let is_dropped = |node| {
            is_label(node)
                || self.is_new_field(node)
                || (self.blind == Blind::Modules && is_module_path(node))
                || (self.paths().is_some() && continues_path(node))
        };
        for node in nodes.filter(|node| !is_dropped(*node)) {
            (count, last) = (count + 1, self.node(node, depth + 1));
            hasher.write_u64(last);
        }
        kind.hash(&mut hasher);
        if count == 1 && kind.is_empty() { last } else { hasher.finish() }
    }

    fn node(&self, node: Node<'a>, depth: usize) -> u64 {
        if node.is_string() {
            return if node.field() == "key" {
                self.hash(node.content())
            } else {
                self.string([node])
            };
        }
        if let Some(print) = self.full_path(node, depth) {
            return print;
        }
        if node.is_leaf() {
            return self.token(node, depth);
        }
        if self.bindings.tables.contains(&node.id) {
            return self.hash("table");
        }
        if self.blind == Blind::Modules
            && let Some(name) = self.without_module(node)
        {
            return self.node(name, depth + 1);
        }
        if let Some(result) = unwrapped(node) {
            return self.hash(("unwrap", self.node(result, depth + 1)));
        }
        if let Some(assertion) =
            (node.kind() == "method_invocation").then(|| described(node)).flatten()
        {
            return self.node(assertion, depth + 1);
        }
        match node.kind() {
            "concatenated_string" => self.string(node.children()),
            "parenthesized_expression"
            | "formal_parameters"
            | "inferred_parameters"
            | "expression_list"
            | "expression_statement" => self.list("", node.children(), depth),
            // TypeScript's types do not change what runs.
            "as_expression" | "satisfies_expression" | "non_null_expression" => {
                self.list("", node.children().take(1), depth)
            }
            "required_parameter" => {
                self.list("", node.children().filter(|it| it.field() != "type"), depth)
            }
            "field_initializer" | "shorthand_field_initializer" => {
                let name = node.children().next().map(|it| self.all.name(it.text()));
                self.hash((name, node.children().last().map(|it| self.node(it, depth + 1))))
            }
            "block" => self.list("", node.named_children(), depth),
            kind => self.list(kind, node.children(), depth),
        }
    }

    /// Whether a Rust struct literal gives its empty value to a field that only one side of the change has.
    fn is_new_field(&self, node: Node<'a>) -> bool {
        let text = |field| node.child(&[field]).map_or("", Node::text);
        node.kind() == "field_initializer"
            && self.all.renamed.contains(text("field"))
            && is_one_of(text("value"), "None false 0 vec![] Vec::new() Default::default()")
    }

    fn paths(&self) -> Option<&HashSet<Path<'a>>> {
        self.all.paths.as_ref().filter(|_| self.blind != Blind::Modules)
    }

    /// The print of a path by what it resolves to, if paths are compared in full and the node is one.
    fn full_path(&self, node: Node<'a>, depth: usize) -> Option<u64> {
        let (known, (first, mut path)) = (self.paths()?, path_at(node)?);
        let is_module = node.language() == Language::Rust && path.len() > 1;
        let is_local = self.bindings.of(first).is_some() || self.bindings.declares(first);
        let is_macro = first.next_sibling().is_some_and(|next| next.kind() == "!");
        let is_name = !node.is_leaf() || is_variable(first) || first.kind() == "type_identifier";
        if !is_module && (is_local || is_macro || !is_name) {
            return None;
        }
        if !matches!(first.previous().kind(), "." | "::") {
            let imports = &self.bindings.imports;
            let mut globbed = imports.through_globs(first, &path).into_iter();
            path = globbed
                .find(|it| known.contains(it))
                .unwrap_or_else(|| imports.resolve(first, &path));
        }
        let arguments = node.child(&["arguments"]).map(|list| self.node(list, depth + 1));
        Some(self.hash((Vec::from_iter(path.into_iter().map(|it| self.all.name(it))), arguments)))
    }

    /// The name in `module.name`.
    fn without_module(&self, node: Node<'a>) -> Option<Node<'a>> {
        let module = receiver(node).filter(|_| !is_call(node))?;
        let is_module = match node.language() {
            Language::Rust => {
                node.kind() == "scoped_identifier" && !module.text().contains(char::is_uppercase)
            }
            _ => {
                self.bindings.modules.contains(module.text())
                    || (is_call(module) && Chain::of(module).names == ["require"])
            }
        };
        member(node).filter(|_| is_module)
    }

    /// The same for any quotes, any indentation of its later lines, and any cut into pieces.
    fn string(&self, pieces: impl IntoIterator<Item = Node<'a>>) -> u64 {
        let mut text = String::from('"');
        for piece in pieces {
            let mut lines = piece.content().split('\n');
            text.extend(lines.next());
            lines.for_each(|line| text.extend(["\n", line.trim_start()]));
        }
        if text.contains('\\') {
            text = text.replace("\\\"", "\"").replace("\\'", "'");
        }
        self.hash(text)
    }

    fn token(&self, token: Node<'a>, depth: usize) -> u64 {
        let text = token.text();
        if text.starts_with(|c: char| c.is_ascii_digit()) {
            return self.hash(text.replace('_', "").to_lowercase());
        }
        if !token.is_identifier() {
            // An empty list of arguments may hold a comment, and `not in` any white space.
            return match text.starts_with('(') {
                true => self.hash("()"),
                false => {
                    self.hash(text.split_whitespace().fold(0, |all, word| self.hash((all, word))))
                }
            };
        }
        if self.blind != Blind::SetUp && self.bindings.declares(token) {
            return self.hash("variable name");
        }
        let name = self.all.name(text);
        let Some(binding) = self.bindings.of(token).filter(|_| depth < DEEPEST) else {
            return self.hash(name);
        };
        // No old harness holds an inline test, so what it compares is never taken for set-up.
        let is_compared = binding.is_in_test && is_operand(token);
        let key = (std::ptr::from_ref(binding).addr(), self.blind, is_compared);
        if let Some(known) = self.all.known.borrow().get(&key) {
            return *known;
        }
        let print = self.variable(name, binding, is_compared, depth);
        self.all.known.borrow_mut().insert(key, print);
        print
    }

    fn variable(&self, name: &str, binding: &Binding<'a>, is_compared: bool, depth: usize) -> u64 {
        let value = || binding.value.map(|value| self.node(value, depth + 1));
        if self.blind == Blind::SetUp && !is_compared && !Bindings::is_expected(binding) {
            let call = binding.value.filter(|_| binding.is_in_test);
            let call = call.and_then(|value| value.descendants().find(|it| is_call(*it)));
            return match call {
                Some(call) => self.hash((name, self.all.name(Chain::of(call).last()))),
                None => self.hash(name),
            };
        }
        match (binding.source, if self.blind == Blind::Twins { 0 } else { binding.twins }) {
            (Source::Whole, twins) if twins == 0 || self.blind == Blind::SetUp => {
                value().unwrap_or_default()
            }
            (Source::Whole, twins) => self.hash((value(), twins)),
            (Source::Part(at), twins) => self.hash((at, value(), twins)),
        }
    }
}
