//! Name resolution within one file: the full path that a name stands for, by the file's imports and
//! definitions. With `use super::tax`, both `tax` and `super::tax` have the same.

use std::collections::HashMap;

use super::idioms::{is_call, member, receiver};
use super::syntax::Node;
use crate::format::TreePath;
use crate::format::predicate::Language;

/// The limit on the imports of imports that are followed, on the glob imports of one scope, and on
/// the segments of an imported path.
const MOST: usize = 16;

/// The segments of a path such as `a::b` or `a.b`.
pub type Path<'a> = Vec<&'a str>;

#[derive(Default)]
pub struct Imports<'a> {
    /// The path of the file's own module.
    module: Path<'a>,
    /// What each name is imported as, by its scope. `None` if it is defined there.
    names: HashMap<(u32, &'a str), Option<Path<'a>>>,
    /// The modules that each scope imports everything from.
    globs: HashMap<u32, Vec<Path<'a>>>,
}

fn is_module(scope: Node<'_>) -> bool {
    scope.id == 0 || (scope.field() == "body" && scope.parent().kind() == "mod_item")
}

/// The scopes whose names are known at a node, from the innermost. A Rust module hides those around it.
fn scopes(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let is_scope = |it: &Node<'_>| {
        let owner = it.parent().kind();
        it.id == 0
            || (it.field() == "body"
                && !owner.ends_with("_statement")
                && !owner.ends_with("_clause"))
    };
    let mut is_done = false;
    node.ancestors()
        .filter(is_scope)
        .take_while(move |it| !std::mem::replace(&mut is_done, is_module(*it)))
}

fn scope_id(node: Node<'_>) -> u32 {
    scopes(node).next().map_or(0, |scope| scope.id)
}

fn is_segment(node: Node<'_>) -> bool {
    node.is_identifier() || matches!(node.kind(), "self" | "super" | "crate" | "import_prefix")
}

fn segments(node: Node<'_>) -> impl Iterator<Item = &str> {
    node.descendants().filter(|it| is_segment(*it)).map(Node::text)
}

/// Whether a token in a Rust macro belongs to a path that starts before it.
pub fn continues_path(token: Node<'_>) -> bool {
    let joins = |it: Node<'_>| {
        it.kind() == "::" && is_segment(it.previous()) && it.next_sibling().is_some_and(is_segment)
    };
    token.parent().kind() == "token_tree" && (joins(token) || joins(token.previous()))
}

/// The first name and all the segments of the path that a node spells. In a Rust macro a path is
/// known by its first token, and a call in Java spells the path of its method.
pub fn path_at(node: Node<'_>) -> Option<(Node<'_>, Path<'_>)> {
    if is_segment(node) {
        let tokens = std::iter::successors(Some(node), |it| {
            it.next_sibling().filter(|next| continues_path(*next))
        });
        return Some((node, tokens.step_by(2).map(Node::text).collect()));
    }
    let is_link = match node.kind() {
        "scoped_identifier" | "scoped_type_identifier" | "attribute" | "field_access" => true,
        "member_expression" => node.children().any(|it| it.kind() == "."),
        kind => kind == "method_invocation",
    };
    let name = member(node).filter(|_| is_link)?;
    let Some(before) = receiver(node) else { return Some((name, vec![name.text()])) };
    let (first, mut path) = Some(before).filter(|it| !is_call(*it)).and_then(path_at)?;
    path.push(name.text());
    Some((first, path))
}

impl<'a> Imports<'a> {
    pub fn of_file(path: &'a TreePath) -> Self {
        let path = std::str::from_utf8(path.as_bytes()).unwrap_or_default();
        let below = path.strip_suffix(".rs").and_then(|it| it.rsplit_once("src/"));
        let modules = below.into_iter().flat_map(|(_, below)| below.split('/'));
        let modules = modules.filter(|it| !matches!(*it, "lib" | "main" | "mod"));
        Self { module: ["crate"].into_iter().chain(modules).collect(), ..Self::default() }
    }

    pub fn define(&mut self, name: Node<'a>) {
        self.names.insert((scope_id(name), name.text()), None);
    }

    /// Notes a variable outside any function. One that is set to a path is another name for it.
    pub fn assign(&mut self, name: Node<'a>, value: Node<'a>) {
        let path = path_at(value).filter(|_| !is_call(value) && name.language() != Language::Rust);
        let path = path.map(|(_, path)| self.resolve(value, &path)).filter(|it| it.len() <= MOST);
        self.names.insert((scope_id(name), name.text()), path);
    }

    /// Notes an import statement, or an assignment from `require`.
    pub fn import(&mut self, node: Node<'a>) {
        let required = node.child(&["value"]).and_then(|call| call.child(&["arguments"]));
        let source = node.child(&["source"]).or(required.and_then(|it| it.children().next()));
        let from = node.child(&["module_name"]).into_iter().flat_map(segments);
        let prefix: Path<'a> = from.chain(source.map(Node::content)).collect();
        // A Java file knows all the classes of its own package.
        if node.kind() == "package_declaration" || node.children().any(|it| it.kind() == "asterisk")
        {
            return self.glob(node, segments(node).collect());
        }
        let is_item = |it: &Node<'_>| !matches!(it.field(), "source" | "value" | "module_name");
        node.named_children().filter(is_item).for_each(|item| self.item(item, &prefix));
    }

    fn glob(&mut self, node: Node<'a>, path: Path<'a>) {
        let globs = self.globs.entry(scope_id(node)).or_default();
        globs.extend((globs.len() < MOST && path.len() <= MOST).then_some(path));
    }

    /// Notes one item of an import, or a list of them, from the module `prefix`.
    fn item(&mut self, node: Node<'a>, prefix: &[&'a str]) {
        if prefix.len() > MOST {
            return;
        }
        let below = |part: Option<Node<'a>>| -> Path<'a> {
            prefix.iter().copied().chain(part.into_iter().flat_map(segments)).collect()
        };
        let (name, mut path) = match node.kind() {
            "use_list" | "import_clause" | "named_imports" | "object_pattern" => {
                return node.named_children().for_each(|item| self.item(item, prefix));
            }
            "scoped_use_list" => {
                let prefix = below(node.child(&["path"]));
                return node.child(&["list"]).into_iter().for_each(|it| self.item(it, &prefix));
            }
            "use_wildcard" | "wildcard_import" => return self.glob(node, below(Some(node))),
            "use_as_clause" | "aliased_import" | "import_specifier" => {
                (node.child(&["alias"]).map(Node::text), below(node.child(&["path", "name"])))
            }
            // `import a.b` makes only `a` known, under its own name.
            "dotted_name" if prefix.is_empty() => return,
            "identifier" | "namespace_import" if node.language() != Language::Rust => {
                (segments(node).next(), below(None))
            }
            "shorthand_property_identifier_pattern" => (None, [prefix, &[node.text()]].concat()),
            _ => (None, below(Some(node))),
        };
        path.pop_if(|last| *last == "self");
        if let Some(name) = name.or(path.last().copied()).filter(|_| !path.is_empty()) {
            // A definition of the same name may take the import's place, so it stays.
            let known = self.names.entry((scope_id(node), name)).or_insert(Some(Vec::new()));
            *known = known.as_ref().map(|_| path);
        }
    }

    /// The full path of what `path` means at a node. A path that the file does not explain is kept.
    pub fn resolve(&self, node: Node<'a>, path: &[&'a str]) -> Path<'a> {
        self.follow(node, path, MOST)
    }

    /// What a path that the file does not explain may mean, by the innermost glob imports.
    pub fn through_globs(&self, node: Node<'a>, path: &[&'a str]) -> Vec<Path<'a>> {
        let globs = scopes(node).find_map(|scope| Some((scope, self.globs.get(&scope.id)?)));
        let Some((scope, globs)) = globs.filter(|_| self.resolve(node, path) == path) else {
            return Vec::new();
        };
        globs.iter().map(|glob| self.resolve(scope, &[glob, path].concat())).collect()
    }

    fn follow(&self, node: Node<'a>, path: &[&'a str], steps: usize) -> Path<'a> {
        let module = || scopes(node).last().unwrap_or(node);
        match path {
            _ if steps == 0 => path.to_vec(),
            ["self" | "super", ..] if node.language() != Language::Rust => path.to_vec(),
            ["self", rest @ ..] if rest.first() == Some(&"super") => self.follow(node, rest, steps),
            ["self", rest @ ..] => {
                self.look_up(module(), rest, steps).unwrap_or_else(|| self.within(module(), rest))
            }
            ["super", rest @ ..] if module().id != 0 => {
                self.follow(module().parent(), &[&["self"], rest].concat(), steps - 1)
            }
            ["super", ..] => {
                let up = path.iter().take_while(|it| **it == "super").count();
                let kept = self.module.len().checked_sub(up).filter(|kept| *kept > 0);
                kept.map_or_else(
                    || path.to_vec(),
                    |kept| [&self.module[..kept], &path[up..]].concat(),
                )
            }
            _ => {
                let found = scopes(node).find_map(|scope| self.look_up(scope, path, steps));
                found.unwrap_or_else(|| path.to_vec())
            }
        }
    }

    /// What `path` means, if this very scope has its first name.
    fn look_up(&self, scope: Node<'a>, path: &[&'a str], steps: usize) -> Option<Path<'a>> {
        let (name, rest) = path.split_first()?;
        let Some(imported) = self.names.get(&(scope.id, *name))? else {
            return Some(self.within(scope, path));
        };
        let path = [imported, rest].concat();
        let is_relative = scope.language() == Language::Rust && path.first() != Some(name);
        Some(if is_relative { self.follow(scope, &path, steps - 1) } else { path })
    }

    /// The full path of something that is defined in `scope`.
    fn within(&self, scope: Node<'a>, path: &[&'a str]) -> Path<'a> {
        let owners = scope.ancestors().filter(|it| it.id != 0).skip(1);
        let mut owners: Path<'a> =
            owners.filter_map(|it| Some(it.child(&["name"])?.text())).collect();
        owners.reverse();
        [&self.module, &owners, path].concat()
    }
}
