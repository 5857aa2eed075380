//! Finds a floating promise: an assertion that the test used to wait for, and no longer does.
//! Python's coroutines and Rust's futures count as promises.

use super::idioms::{Chain, is_call, is_function, is_one_of, member, receiver};
use super::syntax::Node;
use super::unit::Located;
use crate::format::predicate::Language;

/// How many nodes after a variable are searched for its `await`.
const LOOK_AHEAD: usize = 2048;

/// The names that make a chain asynchronous, in Jest, Vitest, Jasmine, Chai, ava and `node:assert`.
const ASYNCHRONOUS: &str = "then rejects resolves doesNotReject eventually rejected rejectedWith \
    fulfilled become poll expectAsync throwsAsync notThrowsAsync toMatchFileSnapshot \
    element isRejected isFulfilled becomes fulfilledWith resolveMatch";

/// The names that show that any other chain is done when it returns.
const SYNCHRONOUS: &str = "assert t equal equals eql include contain match throw property lengthOf \
    true false null undefined ok exist empty toBe toEqual toStrictEqual toThrow toThrowError \
    toMatch toMatchObject toContain toContainEqual toBeDefined toBeUndefined toBeNull toBeTruthy \
    toBeFalsy toBeCloseTo toBeInstanceOf toBeGreaterThan toBeGreaterThanOrEqual toBeLessThan \
    toBeLessThanOrEqual toHaveLength toHaveProperty toHaveBeenCalled toHaveBeenCalledWith \
    toHaveBeenCalledTimes toMatchSnapshot toMatchInlineSnapshot toBeInTheDocument";

/// What becomes of the value of a call.
#[derive(Clone, Copy, PartialEq)]
enum Value {
    Awaited,
    Returned,
    Dropped,
    Used,
}

fn value_of(node: Node<'_>) -> Value {
    let parent = node.parent();
    match parent.kind() {
        "await" | "await_expression" => Value::Awaited,
        "return_statement" => Value::Returned,
        _ if is_function(parent) => Value::Returned,
        "expression_statement" => Value::Dropped,
        "unary_expression" if parent.text().starts_with("void") => Value::Dropped,
        "parenthesized_expression"
        | "as_expression"
        | "binary_expression"
        | "ternary_expression"
        | "sequence_expression" => value_of(parent),
        "variable_declarator" | "assignment_expression" | "assignment" => {
            if is_awaited_later(parent) { Value::Awaited } else { Value::Dropped }
        }
        _ => Value::Used,
    }
}

/// Whether the variable that an assignment sets is awaited or returned by a later statement.
fn is_awaited_later(assignment: Node<'_>) -> bool {
    let Some(name) = assignment.child(&["name", "left"]) else { return false };
    let statements =
        std::iter::successors(assignment.parent().next_sibling(), |it| it.next_sibling());
    let mut later = statements.flat_map(Node::descendants).take(LOOK_AHEAD);
    let waits =
        |it: Node<'_>| matches!(it.kind(), "await" | "await_expression" | "return_statement");
    later.any(|it| {
        let field = receiver(it.parent()).and(member(it.parent()));
        it.text() == name.text()
            && field.is_none_or(|field| field.text() == "then")
            && it.ancestors().take_while(|around| around.id > assignment.id).any(waits)
    })
}

/// The assertion and the calls around it in its function, with what becomes of each one's value.
fn calls<'a>(it: Located<'a>) -> impl Iterator<Item = (Node<'a>, Value)> {
    let function = it.function().map_or(0, |function| function.node.id);
    let around = it.assertion.node.ancestors().take_while(move |node| node.id > function);
    let calls = around.filter(|node| is_call(*node) || node.kind() == "member_expression");
    calls.map(|call| (call, value_of(call))).filter(|(_, value)| *value != Value::Used)
}

/// Whether a call gives a promise; `None` if that is not known.
fn is_promise(call: Node<'_>, it: Located<'_>) -> Option<bool> {
    let chain = Chain::of(call);
    // supertest has its `expect` on the request: `request(app).get("/").expect(200)`.
    let mut rest = chain.names.iter().skip(1).skip_while(|name| **name != "expect");
    let is_request = rest.next().is_some() && !rest.any(|name| is_one_of(name, SYNCHRONOUS));
    if is_request || chain.has(ASYNCHRONOUS) {
        return Some(true);
    }
    let mut functions = it.unit.outline.functions.iter();
    match functions.find(|it| it.name == chain.last() && is_function(it.node)) {
        Some(helper) => {
            let mut header = helper.node.descendants().take(6);
            let may_return = call.language() != Language::Rust
                && (!helper.body.kind().ends_with("block")
                    || helper.body.descendants().any(|it| it.kind() == "return_statement"));
            if header.any(|it| it.kind() == "async") {
                Some(true)
            } else {
                (!may_return).then_some(false)
            }
        }
        None => chain.has(SYNCHRONOUS).then_some(false),
    }
}

/// The call of `new` that nothing waits for, where the test did wait for the alike `old`.
pub fn floating<'a>([old, new]: [Located<'a>; 2]) -> Option<Node<'a>> {
    let values = |it| calls(it).map(|(_, value)| value);
    if values(old).eq(values(new)) {
        return None;
    }
    let awaited = |it| {
        let waits = |(call, value): &(Node<'_>, Value)| match value {
            Value::Returned => is_promise(*call, it) == Some(true),
            value => *value == Value::Awaited && is_promise(*call, it) != Some(false),
        };
        calls(it).filter(waits).count()
    };
    let dropped = |it| -> Vec<_> {
        let floats = |(call, value): &(Node<'_>, Value)| {
            *value == Value::Dropped && is_promise(*call, it) != Some(false)
        };
        calls(it).filter(floats).collect()
    };
    let now = dropped(new);
    let (call, _) = now.last().filter(|_| now.len() > dropped(old).len())?;
    (awaited(new) < awaited(old) || is_promise(*call, new) == Some(true)).then_some(*call)
}
