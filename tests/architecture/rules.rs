//! The rules of the layout. Each returns its breaches.

use std::collections::{BTreeMap, BTreeSet};

use crate::source::Uses;

pub type Crate = BTreeMap<String, Uses>;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub enum Layer {
    Core,
    Sigstore,
    Repository,
    Tool,
}

/// The part of `process` that runs a check's commands, and that only the tool has.
pub const COMMANDS: &str = "process, for commands";

/// The rest of `process`.
const SUBPROCESSES: [&str; 7] =
    ["descendants", "file_times", "keeper", "signals", "subprocess", "sys", "timeout"];

/// Each module, its layer, and what it may import, besides what that leads to.
pub const MODULES: &[(&str, Layer, &[&str])] = &[
    ("error", Layer::Core, &[]),
    ("format", Layer::Core, &["error"]),
    ("keys", Layer::Core, &["format"]),
    ("policy", Layer::Core, &["keys"]),
    ("verify", Layer::Core, &["policy"]),
    ("embed", Layer::Core, &["verify"]),
    ("clock", Layer::Repository, &["format"]),
    ("files", Layer::Repository, &["format"]),
    ("parallel", Layer::Repository, &["error"]),
    ("process", Layer::Repository, &["format"]),
    ("tree", Layer::Repository, &["files", "parallel", "process"]),
    ("sigstore", Layer::Sigstore, &["keys"]),
    ("load", Layer::Repository, &["sigstore", "tree", "verify"]),
    ("sign", Layer::Tool, &["files", "sigstore", "process"]),
    ("ingest", Layer::Tool, &["files"]),
    ("report", Layer::Tool, &["verify"]),
    ("redact", Layer::Tool, &["policy"]),
    (COMMANDS, Layer::Tool, &["files", "process", "redact"]),
    ("store", Layer::Tool, &["ingest", "load"]),
    ("run", Layer::Tool, &[COMMANDS, "sign", "store"]),
    ("reading", Layer::Tool, &["format", "parallel"]),
    ("write", Layer::Tool, &["reading", "run"]),
    ("check", Layer::Tool, &["report", "write"]),
    ("init", Layer::Tool, &["ingest", "load", "report"]),
    ("ci", Layer::Tool, &["check", "report"]),
    ("cli", Layer::Tool, &["ci", "init"]),
    ("fuzz", Layer::Tool, &["check", "init"]),
    ("schemas", Layer::Tool, &["ingest", "verify"]),
    ("lib", Layer::Tool, &["cli", "embed"]),
    ("bin", Layer::Tool, &[]),
];

/// The files that may start a thread. Only the first shares out work: the others wait on something.
const THREADS: &[(&str, &str)] = &[
    ("parallel.rs", "shares out work"),
    ("cli/terminal.rs", "draws the progress line"),
    ("process/pump.rs", "drains a command's output"),
    ("process/trace/tracer.rs", "answers a traced command's system calls"),
    ("run/copy/layer.rs", "hides the names that the work tree gains during a run"),
    ("sign/bounded.rs", "calls a token or an agent that may hang"),
];

/// What reaches the disk, the clock, a thread, a process, the terminal or the network.
const EFFECTS: &str = "std::env std::fs std::net std::os std::process std::thread \
    std::io::stdin std::io::stdout std::io::stderr std::time::Instant getrandom libc tempfile \
    ::now ::now_utc .canonicalize .elapsed .exists .is_dir .is_file .is_symlink .metadata .read_dir .read_link \
    .symlink_metadata .try_exists dbg! eprint! eprintln! print! println! unsafe";

/// These lie among the effects, and only hold data.
const VALUES: [&str; 2] = ["std::net::IpAddr", "std::os::unix::ffi"];

fn module(file: &str) -> &str {
    let mut parts = file.split(['/', '.']);
    match parts.next().unwrap() {
        "process" if !SUBPROCESSES.contains(&parts.next().unwrap()) => COMMANDS,
        first => first,
    }
}

fn layer(module: &str) -> Option<Layer> {
    MODULES.iter().find(|(name, ..)| *name == module).map(|(_, layer, _)| *layer)
}

fn may_import(from: &str, to: &str) -> bool {
    let mut arrows = MODULES.iter().filter(|(name, ..)| *name == from).flat_map(|(.., to)| *to);
    from == to || arrows.any(|next| may_import(next, to))
}

fn is_within(name: &str, path: &str) -> bool {
    name.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with("::"))
}

/// The imports and re-exports that go between modules which `is_wrong` picks.
fn imports(all: &Crate, is_wrong: impl Fn(&str, &str) -> bool) -> Vec<String> {
    let mut breaches = Vec::new();
    for (file, uses) in all {
        for target in uses.files.union(&uses.re_exported) {
            if is_wrong(module(file), module(target)) {
                breaches.push(format!("{file} imports {target}"));
            }
        }
    }
    breaches
}

pub fn placed(all: &Crate) -> Vec<String> {
    let strays = all.keys().filter(|file| layer(module(file)).is_none());
    strays.map(|file| format!("{file} has no place in the layout")).collect()
}

pub fn arrows(all: &Crate) -> Vec<String> {
    imports(all, |from, to| !may_import(from, to))
}

pub fn layers(all: &Crate) -> Vec<String> {
    imports(all, |from, to| layer(from) < layer(to))
}

pub fn cli_on_top(all: &Crate) -> Vec<String> {
    imports(all, |from, to| to == "cli" && !["cli", "lib"].contains(&from))
}

pub fn pure_core(all: &Crate) -> Vec<String> {
    let mut breaches = Vec::new();
    for (file, uses) in all.iter().filter(|(file, _)| layer(module(file)) == Some(Layer::Core)) {
        for name in uses.outside.iter().filter(|name| !VALUES.iter().any(|v| is_within(name, v))) {
            if EFFECTS.split(' ').any(|effect| is_within(name, effect)) {
                breaches.push(format!("{file} uses {name}"));
            }
        }
    }
    breaches
}

/// Trust is settled in `verify/ledger/`. These methods of a record would decide it again.
pub fn trust_is_settled_once(all: &Crate) -> Vec<String> {
    let mut breaches = Vec::new();
    for (file, uses) in all.iter().filter(|(file, _)| file.starts_with("verify/rules/")) {
        let asked = [".is_trusted", ".trusted", ".is_foreign"].into_iter();
        let asked = asked.filter(|method| uses.outside.contains(*method));
        breaches.extend(asked.map(|method| format!("{file} calls {method}")));
    }
    breaches
}

pub fn threads(all: &Crate) -> Vec<String> {
    let starts = ["std::thread::Builder", "std::thread::scope", "std::thread::spawn"];
    let mut breaches = Vec::new();
    for (file, uses) in all {
        let does = uses.outside.iter().any(|name| starts.iter().any(|way| is_within(name, way)));
        match (does, THREADS.iter().find(|(allowed, _)| allowed == file)) {
            (true, None) => breaches.push(format!("{file} starts a thread")),
            (false, Some((_, job))) => breaches.push(format!("no thread in {file} {job}")),
            _ => {}
        }
    }
    breaches
}

pub fn mcp_only_reads(all: &Crate) -> Vec<String> {
    let mut pending = Vec::from_iter(all.keys().filter(|file| file.starts_with("cli/mcp/")));
    let (mut seen, mut breaches) = (BTreeSet::from_iter(pending.clone()), Vec::new());
    while let Some(file) = pending.pop() {
        let uses = &all[file];
        // Reading a repository runs git.
        let runs = uses.outside.iter().any(|name| is_within(name, "std::process::Command"));
        if runs && !["process", "tree"].contains(&module(file)) {
            breaches.push(format!("{file} starts a process"));
        }
        for target in &uses.files {
            if ["check", COMMANDS, "run", "sign", "store", "write"].contains(&module(target)) {
                breaches.push(format!("{file} imports {target}"));
            } else if seen.insert(target) {
                pending.push(target);
            }
        }
    }
    breaches
}

/// The file or subfolder that holds `file`, in the deepest folder that also holds `other`.
fn entry<'a>(file: &'a str, other: &str) -> &'a str {
    let mut ends = file.match_indices('/').map(|(slash, _)| &file[..=slash]);
    ends.find(|folder| !other.starts_with(folder)).unwrap_or(file)
}

/// The imports that lie on a cycle among a folder's files. A subfolder counts as one file.
pub fn cycles(all: &Crate) -> Vec<String> {
    let mut edges: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (file, uses) in all {
        for target in &uses.files {
            edges.entry(entry(file, target)).or_default().insert(entry(target, file));
        }
    }
    let mut breaches = Vec::new();
    for (from, targets) in &edges {
        for to in targets {
            let (mut pending, mut seen) = (vec![to], BTreeSet::new());
            while let Some(next) = pending.pop() {
                pending.extend(edges.get(next).into_iter().flatten().filter(|n| seen.insert(*n)));
            }
            if seen.contains(from) {
                breaches.push(format!("{from} imports {to}"));
            }
        }
    }
    breaches
}
