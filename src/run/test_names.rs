//! The names under which tests are recorded: the same in every run and every folder.

use std::borrow::Cow;
use std::path::Path;

use crate::format::predicate::Check;
use crate::format::{Digest, test_name};
use crate::policy::{CheckSpec, test_matches};
use crate::redact::Redactor;

/// Takes out of each name what differs from run to run, and any secret. `roots` are the folders
/// that hold the tree. A required test is still known by the name that its runner gave it.
pub fn settle(check: &mut Check, spec: &CheckSpec, roots: [&Path; 2], redactor: &Redactor) {
    let (Some(tests), started) = (&mut check.tests, check.started) else { return };
    let (mut matched, folders) = (Vec::new(), roots.map(|root| format!("{}/", root.display())));
    tests.rename(|name| {
        let relative = folders.iter().fold(name.into(), from_root);
        let steady = test_name::steady(relative, started);
        // Every name is redacted later, with the rest of the record.
        if spec.require_tests.is_empty() {
            return steady.into_owned();
        }
        let recorded = redactor.text(&steady);
        for pattern in spec.require_tests.iter().filter(|_| recorded != name) {
            let is_required = test_matches(pattern, name) || test_matches(pattern, &steady);
            if is_required && !test_matches(pattern, &recorded) {
                matched.push((recorded.clone(), Digest::of(pattern.as_bytes())));
            }
        }
        recorded
    });
    for (name, pattern) in matched {
        tests.matched.entry(name).or_default().insert(pattern);
    }
}

/// `name` with `./` for `folder`, wherever a path starts with that.
fn from_root<'a>(name: Cow<'a, str>, folder: &String) -> Cow<'a, str> {
    if !name.contains('/') {
        return name;
    }
    let mut pieces = name.split(folder);
    let mut relative = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_inner = relative.ends_with(|c: char| c.is_alphanumeric() || c == '.');
        relative.push_str(if is_inner { folder } else { "./" });
        relative.push_str(piece);
    }
    relative.into()
}
