//! What a file declares: its tests and other functions with their attributes, its variables and its imports.

use super::decorators::{self, Effect};
use super::{Place, Walk};
use crate::format::predicate::{Language, Weakening};
use crate::reading::idioms::{self, Attribute, Chain, Zone, is_call, is_function, receiver};
use crate::reading::outline::{Form, Function, Role};
use crate::reading::syntax::Node;

fn is_import(value: Node<'_>) -> bool {
    let is_import = |name| matches!(name, "require" | "import");
    value.descendants().take(4).any(|it| it.is_leaf() && is_import(it.text()))
}

impl<'a> Walk<'a> {
    /// Visits a node under its attributes.
    pub(super) fn attributed(
        &mut self,
        node: Node<'a>,
        attributes: &[Attribute<'a>],
        visit: impl FnOnce(&mut Self, Node<'a>, bool),
    ) {
        let (zone, depth) = (self.place.zone, self.around.len());
        let is_test = attributes.iter().any(|it| it.makes_test());
        if zone < Zone::Test && (is_test || attributes.iter().any(|it| it.is_for_tests())) {
            self.outline.inline_tests.push(attributes[0].0.range().start..node.range().end);
            self.place.zone = Zone::Test;
        }
        for attribute in
            attributes.iter().filter(|_| self.place.zone == Zone::Test).copied().collect::<Vec<_>>()
        {
            if attribute.expects_error() || attribute.is_case() {
                self.assertion(attribute.0, Form::Check, vec![attribute.0]);
            }
            self.tables.extend(attribute.has_cases().then_some(attribute.0));
            let mark = match attribute.is_mark() {
                true => Some(self.mark(attribute.0)),
                false => self.unknown_decorator(attribute, node, is_test),
            };
            self.around.extend(mark);
        }
        visit(self, node, is_test);
        self.around.truncate(depth);
        self.place.zone = zone;
    }

    /// The mark that an attribute on `node` is, unless it is known to be harmless.
    fn unknown_decorator(
        &mut self,
        attribute: Attribute<'a>,
        node: Node<'a>,
        is_test: bool,
    ) -> Option<usize> {
        // What a test declares within itself, such as a route or a command, is its input.
        if self.place.scope.is_some() {
            return None;
        }
        match decorators::effect(attribute, node, is_test, &self.outline.bindings) {
            Effect::None => None,
            Effect::Converts => {
                Some(self.guard(attribute.0, (Weakening::Marked, "converted"), Vec::new()))
            }
            Effect::Unknown => {
                // A list among its arguments is taken for cases, so that a further row is no new mark.
                let has_table = node.language() != Language::Rust && !attribute.has_cases();
                self.tables.extend(has_table.then_some(attribute.0));
                Some(self.mark(attribute.0))
            }
        }
    }

    pub(super) fn named(
        &mut self,
        node: Node<'a>,
        title: Node<'a>,
        body: Node<'a>,
        role: Role,
        visit: impl FnOnce(&mut Self, Node<'a>),
    ) {
        let (outer, exits) = (self.place, self.exits.len());
        let name = if title.is_string() { title.content() } else { title.text() };
        let around = outer.function.map_or("", |at| &self.outline.functions[at].full_name);
        let full_name = format!("{around}\0{}", crate::format::text::clip(name, 200));
        let zone = outer.zone.max(Zone::of_function(name));
        self.outline.functions.push(Function { node, name, title, full_name, body, role, zone });
        self.place = Place { zone, function: Some(self.outline.functions.len() - 1), ..outer };
        if role == Role::Test {
            self.assertion(node, Form::Test, vec![body]);
        }
        visit(self, node);
        self.exits.truncate(exits);
        self.place = outer;
    }

    /// Visits the inside of a function, named or not.
    fn scope(&mut self, node: Node<'a>) {
        let (outer, exits) = (self.place, self.exits.len());
        self.place = Place { scope: Some(node), outside: self.around.len(), ..outer };
        // The parameters of a test are fixtures, which are chosen by their names.
        let is_test = |at: usize| self.outline.functions[at].role == Role::Test;
        if let Some(parameters) = node.child(&["parameters", "parameter"])
            && !(node.language() == Language::Python && outer.function.is_some_and(is_test))
        {
            self.outline.bindings.bind(parameters, (None, false), node, false);
        }
        self.children(node);
        self.exits.truncate(exits);
        self.place = outer;
    }

    pub(super) fn function(&mut self, node: Node<'a>, has_test_attribute: bool) {
        let (parent, body) = (node.parent(), node.child(&["body"]).unwrap_or(node));
        let holder = if parent.kind() == "expression_list" { parent.parent() } else { parent };
        let variable = holder.child(&["name", "left", "pattern", "key"]).filter(|_| {
            matches!(node.field(), "value" | "right") || parent.kind() == "expression_list"
        });
        let title = node.child(&["name"]).or(variable.and_then(|it| it.descendants().last()));
        let Some(title) = title else {
            let call = Some(parent.parent()).filter(|call| is_call(*call));
            let callee = call.and_then(|call| match idioms::member(call) {
                None => receiver(call)?.descendants().last(),
                name => name,
            });
            let depth = self.around.len();
            if callee.is_none_or(|callee| callee.text() != "assertAll") {
                let guard = self.condition(node, "callback", Vec::from_iter(callee));
                self.around.push(guard);
            }
            self.scope(node);
            return self.around.truncate(depth);
        };
        if node.child(&["name"]).is_none()
            && !matches!(title.field(), "key" | "property" | "attribute" | "field")
        {
            self.outline.bindings.imports.define(title);
        }
        let has_test_name = match node.language() {
            Language::Python => title.text().starts_with("test"),
            // Only JUnit 3 goes by the name.
            Language::Java => {
                let superclass = parent.parent().child(&["superclass"]);
                title.text().starts_with("test")
                    && superclass.is_some_and(|it| it.text().ends_with("TestCase"))
            }
            Language::Go => {
                ["Test", "Fuzz", "Example"].iter().any(|it| title.text().starts_with(it))
            }
            _ => false,
        };
        let is_inner = self.place.scope.is_some();
        let is_test =
            has_test_attribute || (has_test_name && self.place.zone == Zone::Test && !is_inner);
        self.named(
            node,
            title,
            body,
            if is_test { Role::Test } else { Role::Other },
            |walk, node| {
                walk.scope(node);
                let last = body.named_children().last().filter(|_| body.kind() == "block");
                walk.result(last.unwrap_or(body));
            },
        );
    }

    pub(super) fn declared_test(
        &mut self,
        chain: &Chain<'a>,
        title: Node<'a>,
        function: Node<'a>,
        is_suite: bool,
    ) {
        let (zone, depth) = (self.place.zone, self.around.len());
        if zone < Zone::Test && chain.node.language() != Language::Go && title.is_string() {
            self.outline.inline_tests.push(chain.node.range());
            self.place.zone = Zone::Test;
        }
        if chain.has("each for") {
            self.tables.extend(chain.arguments.first());
        }
        for mark in chain.marks() {
            let mark = self.mark(mark);
            self.around.push(mark);
        }
        let body = function.child(&["body"]).unwrap_or(function);
        let role = if is_suite { Role::Suite } else { Role::Test };
        let role = if self.place.zone == Zone::Test { role } else { Role::Other };
        self.named(chain.node, title, body, role, |walk, _| walk.scope(function));
        self.around.truncate(depth);
        self.place.zone = zone;
    }

    pub(super) fn assignment(&mut self, node: Node<'a>) {
        self.children(node);
        let (target, value) =
            (node.child(&["left", "pattern", "name"]), node.child(&["right", "value"]));
        let Some((target, value)) = target.zip(value) else { return };
        let is_member = |it: Node<'_>| {
            receiver(it).is_some()
                || matches!(it.kind(), "subscript" | "subscript_expression" | "index_expression")
        };
        if target.text() == "pytestmark" {
            for mark in value.descendants().filter(|it| it.kind() == "attribute") {
                let mark = Some(mark.parent()).filter(|it| is_call(*it)).unwrap_or(mark);
                if Attribute(mark).is_mark() {
                    let mark = self.mark(mark);
                    self.file_marks.push(mark);
                }
            }
        } else if is_import(value) {
            self.outline.bindings.modules.insert(target.text());
            self.import(node);
        } else if !target.descendants().any(is_member) && !is_function(value) {
            let is_in_test = self.place.zone == Zone::Test;
            match self.place.scope {
                Some(scope) => {
                    self.outline.bindings.bind(target, (Some(value), true), scope, is_in_test)
                }
                None if is_in_test => {
                    self.outline.bindings.globals.push((target, value));
                    self.outline.bindings.imports.assign(target, value);
                }
                None => {}
            }
        }
    }

    pub(super) fn import(&mut self, node: Node<'a>) {
        if node.language() != Language::Go {
            self.outline.bindings.imports.import(node);
        }
        let names = || node.descendants().filter(|it| it.is_identifier());
        let is_module = |name: &Node<'_>| match node.language() {
            Language::Python => node.kind() == "import_statement",
            _ => matches!(name.parent().kind(), "namespace_import" | "import_spec"),
        };
        let package = node.child(&["path"]).and_then(|path| path.content().rsplit('/').next());
        self.outline
            .bindings
            .modules
            .extend(names().filter(is_module).map(Node::text).chain(package));
        if self.place.zone == Zone::Test && idioms::imports_helpers(node.text()) {
            // `from till.helpers import same` says nothing of `till`.
            let is_imported = |it: &Node<'_>| {
                it.parent().field() != "module_name"
                    && it.next_sibling().is_none_or(|next| !matches!(next.kind(), "." | "::"))
            };
            self.helpers.extend(names().filter(is_imported).map(Node::text));
        }
    }
}
