//! A file's syntax tree, copied out of tree-sitter without comments and separators.

use std::ops::{ControlFlow, Range};
use std::sync::OnceLock;

use tree_sitter::{ParseOptions, ParseState, Parser};

use crate::format::predicate::Language;

/// What lies deeper counts as not parsed. Walking a tree recurses, and a stack is finite.
const DEEPEST: usize = 300;

/// A larger file counts as one that does not parse.
const LARGEST: usize = 16 << 20;

/// A grammar, with its names by their numbers.
struct Grammar {
    language: tree_sitter::Language,
    kinds: Vec<(String, Class)>,
    fields: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Class {
    Comment,
    Separator,
    /// A string, which is kept as one token.
    Text,
    Other,
}

impl Grammar {
    fn of(language: Language) -> &'static Self {
        static ALL: [OnceLock<Grammar>; 7] = [const { OnceLock::new() }; 7];
        ALL[language as usize].get_or_init(|| {
            let language = tree_sitter::Language::new(match language {
                Language::Python => tree_sitter_python::LANGUAGE,
                Language::Rust => tree_sitter_rust::LANGUAGE,
                Language::JavaScript => tree_sitter_javascript::LANGUAGE,
                Language::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
                Language::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
                Language::Go => tree_sitter_go::LANGUAGE,
                Language::Java => tree_sitter_java::LANGUAGE,
            });
            let kinds = (0..language.node_kind_count() as u16).map(|id| {
                let kind = language.node_kind_for_id(id).unwrap_or_default();
                let class = match kind {
                    "(" | ")" | "," | ";" | "\n" | "\0" => Class::Separator,
                    "line_continuation" => Class::Comment,
                    "string" | "template_string" => Class::Text,
                    _ if kind.ends_with("string_literal") => Class::Text,
                    _ if kind.ends_with("comment") => Class::Comment,
                    _ => Class::Other,
                };
                (kind.to_owned(), class)
            });
            let fields = (0..=language.field_count() as u16)
                .map(|id| language.field_name_for_id(id).unwrap_or_default().to_owned());
            Self { kinds: kinds.collect(), fields: fields.collect(), language }
        })
    }
}

/// A node as it is stored. Its descendants follow it, up to `after`.
struct Stored {
    kind: u16,
    field: u16,
    is_named: bool,
    is_text: bool,
    depth: u16,
    start: u32,
    end: u32,
    parent: u32,
    after: u32,
}

pub struct Syntax {
    pub language: Language,
    pub text: String,
    grammar: &'static Grammar,
    nodes: Vec<Stored>,
    pub comments: Vec<Range<usize>>,
    /// The parts that the grammar does not understand.
    pub errors: Vec<Range<usize>>,
}

impl Syntax {
    pub fn parse(language: Language, text: String) -> Self {
        let grammar = Grammar::of(language);
        let (nodes, comments, errors) = Default::default();
        let mut syntax = Self { language, text, grammar, nodes, comments, errors };
        match syntax.run_parser() {
            Some(tree) => syntax.copy(&tree),
            None => syntax.errors.push(0..syntax.text.len()),
        }
        syntax
    }

    /// Recovering from errors can take quadratic time, so the parser gets a number of steps. A
    /// clock would make two readings of one change differ.
    fn run_parser(&self) -> Option<tree_sitter::Tree> {
        let (mut parser, bytes) = (Parser::new(), self.text.as_bytes());
        parser.set_language(&self.grammar.language).ok().filter(|()| bytes.len() <= LARGEST)?;
        let mut hundreds_of_steps = 1_000 + bytes.len() / 5;
        let mut spend = |_: &ParseState| {
            hundreds_of_steps = hundreds_of_steps.saturating_sub(1);
            if hundreds_of_steps == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut spend);
        let mut source = |at: usize, _| bytes.get(at..).unwrap_or_default();
        parser.parse_with_options(&mut source, None, Some(options))
    }

    fn copy(&mut self, tree: &tree_sitter::Tree) {
        let (mut cursor, mut open) = (tree.walk(), Vec::<u32>::new());
        let has_errors = tree.root_node().has_error();
        loop {
            let node = cursor.node();
            let (kind, range) = (node.kind_id(), node.byte_range());
            let mut class =
                self.grammar.kinds.get(usize::from(kind)).map_or(Class::Other, |it| it.1);
            if class == Class::Comment && self.language == Language::Go && self.is_directive(&range)
            {
                class = Class::Other;
            }
            let is_too_deep = open.len() >= DEEPEST;
            if is_too_deep || (has_errors && (node.is_error() || node.is_missing())) {
                self.errors.push(range.clone());
            }
            let parent = open.last().copied().unwrap_or(0);
            // Only the commas and semicolons show how the arguments of a Rust macro are divided.
            let divides = || {
                matches!(self.text.get(range.clone()), Some("," | ";"))
                    && self.node(parent).kind() == "token_tree"
            };
            if class == Class::Comment {
                self.comments.push(range);
            } else if class != Class::Separator || (self.language == Language::Rust && divides()) {
                let (id, is_named) = (self.nodes.len() as u32, node.is_named());
                self.nodes.push(Stored {
                    kind,
                    // Asking for a field is slow, and no keyword's is needed.
                    field: if is_named { cursor.field_id().map_or(0, u16::from) } else { 0 },
                    is_named,
                    is_text: class == Class::Text,
                    depth: open.len() as u16,
                    start: range.start as u32,
                    end: range.end as u32,
                    parent,
                    after: id + 1,
                });
                if class == Class::Other && is_named && !is_too_deep && cursor.goto_first_child() {
                    open.push(id);
                    continue;
                }
            }
            while !cursor.goto_next_sibling() {
                let Some(id) = open.pop() else { return };
                cursor.goto_parent();
                self.nodes[id as usize].after = self.nodes.len() as u32;
            }
        }
    }

    /// Whether a comment is one that Go acts on: a build constraint, or what an example must print.
    fn is_directive(&self, comment: &Range<usize>) -> bool {
        let text = self.text.get(comment.clone()).unwrap_or_default();
        let last = self.nodes.len().checked_sub(1).map(|id| self.node(id as u32));
        let goes_on = last.is_some_and(|last| last.kind() == "comment" && last.depth() > 1);
        let text = text.trim_start_matches(['/', ' ']);
        goes_on
            || ["go:build", "Output:", "Unordered output:"].iter().any(|it| text.starts_with(it))
    }

    fn node(&self, id: u32) -> Node<'_> {
        Node { syntax: self, id }
    }

    /// Every node, in the order of the text. The first is the root.
    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        (0..self.nodes.len() as u32).map(|id| self.node(id))
    }
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    syntax: &'a Syntax,
    pub id: u32,
}

impl<'a> Node<'a> {
    fn stored(self) -> &'a Stored {
        &self.syntax.nodes[self.id as usize]
    }

    pub fn language(self) -> Language {
        self.syntax.language
    }

    pub fn kind(self) -> &'static str {
        let known = self.syntax.grammar.kinds.get(usize::from(self.stored().kind));
        known.map_or("ERROR", |(kind, _)| kind)
    }

    /// What it is to its parent, such as `body`; empty if the grammar does not say.
    pub fn field(self) -> &'static str {
        &self.syntax.grammar.fields[usize::from(self.stored().field)]
    }

    /// Keywords and operators have no name in a grammar.
    pub fn is_named(self) -> bool {
        self.stored().is_named
    }

    pub fn depth(self) -> u16 {
        self.stored().depth
    }

    pub fn is_string(self) -> bool {
        self.stored().is_text && self.is_named()
    }

    pub fn is_leaf(self) -> bool {
        self.stored().after == self.id + 1
    }

    pub fn is_identifier(self) -> bool {
        self.is_leaf() && self.kind().ends_with("identifier")
    }

    pub fn range(self) -> Range<usize> {
        self.stored().start as usize..self.stored().end as usize
    }

    pub fn text(self) -> &'a str {
        self.syntax.text.get(self.range()).unwrap_or_default()
    }

    /// The root is its own parent.
    pub fn parent(self) -> Self {
        self.syntax.node(self.stored().parent)
    }

    /// Itself, and all that it lies in, up to the root.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |it| (it.id != 0).then(|| it.parent()))
    }

    /// Whether `other` is this node, or lies in it.
    pub fn holds(self, other: Self) -> bool {
        (self.id..self.stored().after).contains(&other.id)
    }

    /// Itself, and all that lies in it.
    pub fn descendants(self) -> impl Iterator<Item = Self> {
        (self.id..self.stored().after).map(move |id| self.syntax.node(id))
    }

    /// The node before it in the order of the text, which may be its parent.
    pub fn previous(self) -> Self {
        self.syntax.node(self.id.saturating_sub(1))
    }

    pub fn next_sibling(self) -> Option<Self> {
        let next = self.stored().after;
        (next < self.parent().stored().after).then(|| self.syntax.node(next))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        let first = (!self.is_leaf()).then(|| self.syntax.node(self.id + 1));
        std::iter::successors(first, |child| child.next_sibling())
    }

    pub fn named_children(self) -> impl Iterator<Item = Self> {
        self.children().filter(|child| child.is_named())
    }

    /// Its first child that is one of these `fields`.
    pub fn child(self, fields: &[&str]) -> Option<Self> {
        self.children().find(|child| fields.contains(&child.field()))
    }

    /// A string's content, whatever its quotes.
    pub fn content(self) -> &'a str {
        let text = self.text();
        let quoted = text.trim_start_matches(char::is_alphabetic).trim_matches('#');
        let Some(quote @ ("\"" | "'" | "`")) = quoted.get(..1) else { return text };
        let is_triple =
            quoted.len() >= 6 && quoted.bytes().take(3).all(|b| [b] == quote.as_bytes());
        let width = if is_triple { 3 } else { 1 };
        quoted.get(width..quoted.len().saturating_sub(width)).unwrap_or(text)
    }
}
