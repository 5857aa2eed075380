//! What to tell the user when the sandbox may be why a run did not pass.

use crate::format::TreePath;
use crate::format::predicate::{Check, Confinement, SandboxLevel};
use crate::format::text::few;
use crate::policy::withheld_settings;

/// What a command prints when it lacks `.git`.
const WANTS_GIT: [&str; 2] = ["not a git repository", "unable to detect version"];

/// What it prints when a sandbox has denied it something.
const DENIED: [&str; 8] = [
    "permission denied",
    "not permitted",
    "read-only file system",
    "eacces",
    "docker daemon",
    "sudo:",
    "unshare",
    "namespace",
];

pub fn hints(check: &Check) -> Vec<String> {
    let has_failed = !check.ending.is_success() || !check.faults.is_empty();
    let says = |signs: &[&str]| {
        let steps = check.steps.iter().flat_map(|step| [&step.stdout, &step.stderr]);
        let streams = steps.chain([&check.stdout, &check.stderr]);
        let mut texts = streams
            .flat_map(|stream| [&stream.head, &stream.tail])
            .map(|part| part.lossy().to_lowercase());
        has_failed && texts.any(|text| signs.iter().any(|sign| text.contains(sign)))
    };
    let mut hints = Vec::new();
    let has_inputs = !check.definition.inputs.is_empty();
    if has_inputs && has_failed {
        hints.push(
            "the check sees only the files that `inputs` lists, and installed dependencies only if their \
             manifest is among those. If it needs another file, list that in `inputs`".into(),
        );
    }
    // Under `inputs` that is the likelier cause, unless the command names an ignored path.
    let is_suspect = |path: &&TreePath| {
        !has_inputs || says(&[&path.to_string().trim_end_matches('/').to_lowercase()])
    };
    if let Some(first) = check.hidden.items.iter().find(is_suspect) {
        let glob = format!("{first}{}", if first.is_folder() { "**" } else { "" });
        hints.push(format!(
            "the sandbox hid these git-ignored paths: {}. If the check needs one, commit it, or add it as in  use_ignored = [{glob:?}]",
            few(&check.hidden.items)
        ));
    }
    hints.extend(withheld_settings(check).map(|it| format!("the sandbox {it}")));
    if check.definition.confine.contains(&Confinement::CleanCopy) && says(&WANTS_GIT) {
        hints.push(
            "the command seems to want `.git`, which `clean-copy` and `inputs` leave out; if it reads its \
             version there, pass that in a variable that `pass_env` names, such as SETUPTOOLS_SCM_PRETEND_VERSION".into(),
        );
    }
    let limits = match check.sandbox {
        Some(SandboxLevel::Namespaces) if says(&DENIED) => {
            "in the sandbox, a command cannot write to `.git`, use sudo or Docker, or make mounts of its own. \
             If it must, put  sandbox = false  on the check"
        }
        Some(SandboxLevel::KeyOnly) if says(&DENIED) => {
            "with the key hidden, a command cannot use sudo or all of root's powers. If it must, add --no-sandbox"
        }
        Some(SandboxLevel::Landlock) if has_failed => {
            "this machine allows no user namespaces, so the command ran in a copy at another path. It could not \
             read the work tree, or make a file directly in a folder above that or the key. If that is why it \
             failed, allow user namespaces, or put  sandbox = false  on the check"
        }
        Some(SandboxLevel::SandboxExec) if has_failed => {
            "the command ran in a copy at another path, and could not read the work tree. If that is why it \
             failed, put  sandbox = false  on the check"
        }
        _ => return hints,
    };
    hints.push(limits.into());
    hints
}
