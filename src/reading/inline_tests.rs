//! The stricter rules for Rust's inline tests. They share their files with the code, so no old copy
//! of them is run on the new code. When the code changes, what feeds their assertions counts too.

use std::collections::{HashMap, HashSet};

use super::bindings::{Binding, is_variable};
use super::fingerprint::{Blind, Fingerprints};
use super::idioms::{self, is_call, receiver};
use super::outline::Form;
use super::source::{File, line};
use super::syntax::Node;
use super::unit::{Located, Unit, tokens};
use crate::format::TreePath;
use crate::format::predicate::{Weakened, Weakening};

/// How many statements and variables before an assertion of the base are compared.
const LOOK_BACK: usize = 64;

/// The last `most` statements before an assertion in its function that assert nothing.
fn statements<'a>(it: Located<'a>, most: usize) -> Vec<Node<'a>> {
    let all = it.unit.outline.set_up.get(&it.assertion.function).map_or(&[][..], Vec::as_slice);
    let start = it.assertion.node.range().start;
    let before = &all[..all.partition_point(|statement| statement.range().end <= start)];
    before[before.len().saturating_sub(most)..].to_vec()
}

/// The assertion's own code, and that of the conditions and loops around it.
fn parts<'a>(it: Located<'a>, has_guards: bool) -> Vec<Node<'a>> {
    let guards = it.guards().filter(|guard| has_guards && guard.effect == Weakening::Conditional);
    it.assertion.parts.iter().chain(guards.flat_map(|guard| &guard.parts)).copied().collect()
}

/// The variables that an assertion uses, and those that their values use.
fn variables<'a>(it: Located<'a>) -> Vec<&'a Binding<'a>> {
    let (mut pending, mut found) = (parts(it, true), Vec::<&Binding<'a>>::new());
    while let Some(node) = pending.pop() {
        for binding in node.descendants().filter_map(|name| it.unit.outline.bindings.of(name)) {
            if found.len() < LOOK_BACK && found.iter().all(|it| it.name.id != binding.name.id) {
                found.push(binding);
                pending.extend(binding.value);
            }
        }
    }
    found.sort_by_key(|binding| binding.name.id);
    found
}

/// Whether a statement may change one of these `variables`. A method is taken to change only its receiver.
fn touches<'a>(statement: Node<'a>, variables: &[&Binding<'a>], it: Located<'a>) -> bool {
    let binding = |name| it.unit.outline.bindings.of(name);
    let call = statement.children().next().filter(|it| is_call(*it));
    let root = std::iter::successors(call, |link| receiver(*link)).last();
    let root = root.filter(|root| binding(*root).is_some());
    let may_change = |name: &Node<'_>| {
        root.is_none_or(|root| root.id == name.id) || name.previous().kind() == "mutable_specifier"
    };
    let mut names = statement.descendants().filter(may_change).filter_map(binding);
    names.any(|used| variables.iter().any(|it| it.name.id == used.name.id))
}

/// Whether a `statement` of the base has become part of an assertion, as `assert!(insert(1))`.
pub fn is_now_asserted(statement: Node<'_>, old: Located<'_>, new: &Unit<'_>, name: &str) -> bool {
    let value = idioms::expression_of(statement);
    let code = tokens(idioms::unwrapped(value).unwrap_or(value));
    let count = |unit: &Unit<'_>, name: &str| {
        let demanded = unit.outline.assertions.iter().filter(|it| {
            it.is_demanded && unit.outline.function_of(it).is_some_and(|it| it.full_name == name)
        });
        demanded.filter(|it| tokens(it.node).contains(&code)).count()
    };
    count(new, name) > count(old.unit, old.home().1)
}

/// A new function or constant of the tests that takes a name which the old test used for something else.
fn stand_in<'a>([old, new]: [Located<'a>; 2]) -> Option<Node<'a>> {
    let [then, now] = [old, new].map(|it| &it.unit.outline.test_items);
    if now.keys().all(|name| then.contains_key(name)) {
        return None;
    }
    let names = |it: Located<'a>| {
        let all = it.function().into_iter().flat_map(|function| function.body.descendants());
        let is_free = move |name: &Node<'a>| {
            is_variable(*name)
                && now.contains_key(name.text())
                && !then.contains_key(name.text())
                && !it.unit.outline.bindings.declares(*name)
                && it.unit.outline.bindings.of(*name).is_none()
        };
        all.filter(is_free).map(Node::text)
    };
    let used: HashSet<_> = names(old).collect();
    names(new).find(|name| used.contains(name)).map(|name| now[name])
}

/// The code of the base and of the candidate that shows that two alike assertions are set up differently.
pub fn changed_set_up<'a>(
    prints: &Fingerprints<'a>,
    pair @ [old, new]: [Located<'a>; 2],
) -> Option<[Node<'a>; 2]> {
    if !old.is_inline() || matches!(old.assertion.form, Form::Test | Form::Value) {
        return None;
    }
    if let Some(title) = stand_in(pair) {
        return Some([old.assertion.node, title]);
    }
    if old.function()?.body.text() == new.function()?.body.text() {
        return None;
    }
    let blind = if old.home().0 == new.home().0 { Blind::Twins } else { Blind::Modules };
    let printed = |it: Located<'a>, nodes: Vec<Node<'a>>| {
        Vec::from_iter(nodes.into_iter().map(|node| (node, it.print(&[node], prints, blind))))
    };
    let unlike = |own: &[(Node<'a>, u64)], other: &[(Node<'a>, u64)]| {
        own.iter().find(|(_, print)| other.iter().all(|it| it.1 != *print)).map(|(node, _)| *node)
    };
    let shown = |then: Option<Node<'a>>, now: Option<Node<'a>>| {
        Some([then.unwrap_or(old.assertion.node), now.unwrap_or(new.assertion.node)])
    };

    let has_guards = old.assertion.guards.len() == new.assertion.guards.len();
    let [then, now] = pair.map(|it| it.print(&parts(it, has_guards), prints, blind));
    if then != now {
        let values = |it| variables(it).iter().filter_map(|binding| binding.value).collect();
        let [then, now] = pair.map(|it| printed(it, values(it)));
        return shown(unlike(&then, &now), unlike(&now, &then));
    }

    // The old statements must all be there, in their order. New ones may come between them.
    let then = printed(old, statements(old, LOOK_BACK));
    let now = printed(new, statements(new, 4 * LOOK_BACK));
    let (mut rest, mut added) = (&now[..], Vec::new());
    for (statement, print) in &then {
        match rest.iter().position(|it| it.1 == *print) {
            Some(at) => {
                // Before the statements that were looked at, nothing is known to be new.
                let is_cut = then.len() == LOOK_BACK && rest.len() == now.len();
                added.extend(if is_cut { &[] } else { &rest[..at] });
                rest = &rest[at + 1..];
            }
            None if is_now_asserted(*statement, old, new.unit, new.home().1) => {}
            None => return shown(Some(*statement), unlike(&now, &then)),
        }
    }
    let variables = variables(new);
    let mut added = added.into_iter().chain(rest).map(|(statement, _)| *statement);
    shown(None, Some(added.find(|statement| touches(*statement, &variables, new))?))
}

/// The changed file that the macro `name` includes, if it is `include!`, `include_str!` or `include_bytes!`.
fn included<'a>(name: Node<'_>, from: &TreePath, files: &[&'a File]) -> Option<&'a File> {
    let is_include = matches!(name.text(), "include" | "include_str" | "include_bytes");
    let bang = name.next_sibling().filter(|it| is_include && it.kind() == "!")?;
    let arguments = bang.next_sibling()?;
    let literal = arguments.descendants().filter(|it| it.is_string()).last()?;
    // After `concat!(env!("CARGO_MANIFEST_DIR"), ..)` only the end of the path is known.
    let is_whole = literal.parent().id == arguments.id;
    let mut path = from.as_path().parent().filter(|_| is_whole).unwrap_or("".as_ref()).to_owned();
    for segment in literal.content().split('/') {
        match segment {
            "" | "." => {}
            ".." => _ = path.pop(),
            name => path.push(name),
        }
    }
    files.iter().copied().find(|file| match is_whole {
        true => file.path.as_path() == path,
        false => path.file_name().is_some() && file.path.as_path().ends_with(&path),
    })
}

/// The changed files that the base's inline tests include, each with its first line that differs.
pub fn changed_includes(old: &[Unit<'_>], files: &[File]) -> Vec<Weakened> {
    let is_changed = |file: &&File| file.texts[0].is_none() || file.texts[0] != file.texts[1];
    let files = files.iter().filter(is_changed).filter(|file| !idioms::is_harness(&file.path));
    let (files, mut found) = (Vec::from_iter(files), HashMap::new());
    for unit in old
        .iter()
        .filter(|it| !it.outline.outside_harness.is_empty() && it.syntax.text.contains("include"))
    {
        for name in unit.syntax.nodes().filter(|it| unit.outline.is_outside_harness(*it)) {
            let Some(File { path, texts }) = included(name, unit.source.path, &files) else {
                continue;
            };
            let [then, now] = texts.each_ref().map(|text| text.iter().flat_map(|it| it.lines()));
            let at = then.clone().zip(now.clone()).take_while(|(a, b)| a == b).count();
            let [then, now] = [then, now].map(|mut it| Some(line(path, at + 1, it.nth(at)?)));
            let old = then.or_else(|| Some(unit.line(name)));
            found.entry(path).or_insert(Weakened { old, new: now, cause: Weakening::Changed });
        }
    }
    let mut found: Vec<_> = found.into_values().collect();
    found.sort();
    found
}
