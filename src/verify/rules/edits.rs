//! §3: what the change may touch. `Policy::select` says which checks it requires.

use std::collections::BTreeSet;

use super::checks::Judged;
use crate::format::text::few;
use crate::format::{Change, TreePath};
use crate::policy::{EditRule, Globs, Selection};
use crate::verify::request::Request;
use crate::verify::runs::context::Context;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{Code, ConcernKind, Problem, Requirement};

const UNDO: &str = "undo those changes, then attestry check";

/// A problem about `paths`, if there are any.
fn about<'a>(
    code: Code,
    what: &str,
    fix: &str,
    paths: impl IntoIterator<Item = &'a TreePath>,
) -> Option<Problem> {
    let paths: BTreeSet<&TreePath> = paths.into_iter().collect();
    (!paths.is_empty())
        .then(|| Problem::new(code, format!("{what}: {}", few(&paths)), fix).about(paths))
}

pub fn judge(
    context: &Context<'_>,
    request: &Request<'_>,
    selection: &Selection<'_>,
    checks: &[Judged<'_>],
    notes: &mut Notes,
) -> Option<Requirement> {
    let unknown = selection.unclassified.iter().copied();
    notes.problems.extend(about(
        Code::UnclassifiedChange,
        "no [[changes]] class says what these paths need",
        "add them to a class in the policy, or undo the change",
        unknown,
    ));

    concerns(context, selection, notes);

    let (changes, own) = (context.edits(), &request.policy_paths);
    let paths = changes.into_iter().flatten().map(|change| &change.path);
    let fix = match context.pinned() {
        Some(_) => {
            "verify with a policy from outside the tree, or with --policy-from a trusted commit that has one"
        }
        None => {
            "make that edit a change of its own, then attestry check and attestry approve; or put it on the default branch first"
        }
    };
    let mut problems = Vec::from_iter(about(
        Code::OutOfScope,
        "the change edits the policy that judges it",
        fix,
        paths.clone().filter(|path| !own.is_committed && own.is_loaded(path)),
    ));
    let rule = context.policy.edits.as_ref();
    let asked = rule.map(|_| "[edits]").or(request.only.as_ref().map(|_| "--only"));
    let Some(asked) = asked else {
        notes.problems.extend(problems);
        return None;
    };

    match (changes, &request.base) {
        (Some(changes), _) => {
            problems.extend(rule.into_iter().flat_map(|rule| path_problems(rule, changes)))
        }
        (None, None)
            if context.is_first
                && request.only.is_none()
                && !rule.is_some_and(EditRule::limits_paths) => {}
        (None, None) => problems.push(Problem::base_not_pinned(asked)),
        (None, Some(_)) => problems.push(Problem::new(
            Code::NoAttempt,
            format!("{asked} cannot be judged, since the changed paths are not known"),
            "attestry check --base COMMIT",
        )),
    }
    if let Some(only) = &request.only {
        let outside = paths.filter(|path| !only.matches(path));
        problems.extend(about(Code::OutOfScope, "changed, though outside --only", UNDO, outside));
    }
    if let Some(allowed) = context.policy.allow_ignored() {
        problems.extend(ignored_problem(allowed, context, request, checks));
    }
    let requirement = Requirement {
        evidence: context.history.head().map(|head| head.record.id).into_iter().collect(),
        ..Requirement::new("edits", "the change stays within what the policy allows")
    };
    Some(notes.settle(requirement, problems))
}

/// `guarded-path` and `manual-check` (§8).
fn concerns(context: &Context<'_>, selection: &Selection<'_>, notes: &mut Notes) {
    for path in &selection.guarded {
        notes.concern_in(
            [(*path).clone()].into(),
            ConcernKind::GuardedPath,
            path,
            "this path is guarded, and the change touches it",
        );
    }
    for (class, paths) in &selection.classes {
        if let Some(what) = &class.manual {
            for path in paths {
                notes.concern_in([(*path).clone()].into(), ConcernKind::ManualCheck, path, what);
            }
        }
    }
    let manual = context.policy.classes.iter().find(|class| class.manual.is_some());
    if let Some(class) = manual.filter(|_| context.compared.is_none()) {
        notes
            .problems
            .push(Problem::base_not_pinned(&format!("`manual` of class `{}`", class.name)));
    }
}

/// `out-of-scope` by `never` and `only`, and `no-edits`.
fn path_problems(rule: &EditRule, changes: &[Change]) -> Vec<Problem> {
    let (mut forbidden, mut outside) = (Vec::new(), Vec::new());
    for change in changes {
        if rule.forbids(change) {
            forbidden.push(&change.path);
        } else if rule.is_outside_only(change) {
            outside.push(&change.path);
        }
    }
    let mut problems = Vec::new();
    problems.extend(about(Code::OutOfScope, "changed, though `never` forbids it", UNDO, forbidden));
    problems.extend(about(Code::OutOfScope, "changed, though outside `only`", UNDO, outside));
    if rule.required && changes.is_empty() {
        let fix = "make the change, then attestry check";
        problems.push(Problem::new(Code::NoEdits, "nothing changed since the base", fix));
    }
    problems
}

/// `out-of-scope` by `allow_ignored`. Ignored files can steer a check, so those that the seal, the
/// caller and the runs saw all count.
fn ignored_problem(
    allowed: &Globs,
    context: &Context<'_>,
    request: &Request<'_>,
    checks: &[Judged<'_>],
) -> Option<Problem> {
    let fix = "delete them, or add them to `allow_ignored`; then attestry check";
    let mut lists = Vec::from_iter(context.history.head().map(|head| &head.seal.ignored));
    for check in checks.iter().filter(|check| check.runs.spec.authoritative) {
        lists.extend(check.doubtful.iter().map(|run| &run.check.ignored));
    }
    let present = lists.iter().flat_map(|list| &list.items).chain(&request.ignored);
    let stray = present.filter(|path| !allowed.matches(path));
    match about(Code::OutOfScope, "git-ignored, and outside `allow_ignored`", fix, stray) {
        None if lists.iter().any(|list| list.omitted > 0) => {
            let message = "too many git-ignored paths were present to list them all";
            Some(Problem::new(Code::OutOfScope, message, fix))
        }
        problem => problem,
    }
}
