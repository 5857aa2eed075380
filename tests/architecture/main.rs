//! The code keeps to the layout that `docs/architecture.md` describes. Each test also adds code
//! that breaks its rule, to show that the rule can fail.

mod rules;
mod source;

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use rules::{Crate, Layer, MODULES};
use source::Source;

static ROOT: LazyLock<&Path> = LazyLock::new(|| Path::new(env!("CARGO_MANIFEST_DIR")));
static SOURCE: LazyLock<Source> = LazyLock::new(|| Source::read(&ROOT.join("src")));
static CRATE: LazyLock<Crate> = LazyLock::new(|| SOURCE.uses());

/// The crate keeps the rule, and would not with any one of these pieces of code added to its file.
#[track_caller]
fn holds(rule: fn(&Crate) -> Vec<String>, faults: &[(&str, &str)]) {
    let breaches = rule(&CRATE);
    assert!(breaches.is_empty(), "\n{}", breaches.join("\n"));
    for (file, code) in faults {
        let mut all = CRATE.clone();
        let mut source = SOURCE.clone();
        source.add(file, code);
        all.insert((*file).into(), source.uses_of(file));
        let breaches = rule(&all);
        assert!(breaches.iter().any(|breach| breach.contains(file)), "{code} in {file} passes");
    }
}

#[test]
fn every_file_has_a_place() {
    holds(rules::placed, &[("helpers.rs", ""), ("helpers/mod.rs", "")]);
}

#[test]
fn modules_import_only_along_the_arrows() {
    let faults = [
        ("format/text.rs", "use crate::{error::Error, keys::{PublicKey as Key, der}};"),
        ("files.rs", "fn f() { crate::tree::Workspace::find(); }"),
        ("report/text.rs", "use super::super::sign::Key;"),
        ("policy/mod.rs", "pub use crate::Verdict;"),
    ];
    holds(rules::arrows, &faults);
}

#[test]
fn no_layer_imports_a_higher_one() {
    let faults = [("embed.rs", "use crate::files;"), ("load/place.rs", "use crate::sign::Key;")];
    holds(rules::layers, &faults);
}

#[test]
fn each_module_is_built_with_its_layers_feature() {
    let lib = fs::read_to_string(ROOT.join("src/lib.rs")).unwrap();
    for (name, layer, _) in
        MODULES.iter().filter(|(name, ..)| !["bin", "lib", rules::COMMANDS].contains(name))
    {
        let (before, _) = lib.split_once(&format!("mod {name};")).unwrap();
        let line_above = before.rsplit('\n').nth(1).unwrap();
        let feature = line_above.split('"').nth(1);
        let expected = match layer {
            Layer::Core => None,
            Layer::Sigstore => Some("sigstore"),
            Layer::Repository => Some("repository"),
            Layer::Tool => Some("tool"),
        };
        assert_eq!(feature, expected, "{name}");
    }
}

#[test]
fn only_the_crates_root_imports_the_command_line() {
    let faults = [
        ("write/writer.rs", "use crate::cli::terminal;"),
        ("fuzz.rs", "use crate::attestry_main;"),
    ];
    holds(rules::cli_on_top, &faults);
}

#[test]
fn the_core_uses_no_disk_clock_thread_process_or_network() {
    let faults = [
        ("format/text.rs", "use std::{fmt, fs as disk};"),
        ("error.rs", "fn f(path: &Path) -> bool { path.exists() }"),
        ("embed.rs", "fn f() { SystemTime::now(); }"),
        ("verify/mod.rs", "fn f() { crate::format::Time::now(); }"),
        ("verify/mod.rs", "fn f() { std::thread::scope(|_| ()); }"),
        ("policy/mod.rs", "#[cfg(test)] mod tests {} use std::process::Command;"),
        ("keys/mod.rs", "use std::net::{IpAddr, TcpStream};"),
    ];
    holds(rules::pure_core, &faults);
}

#[test]
fn no_rule_decides_again_whether_a_record_is_trusted() {
    let fault = ("verify/rules/claims.rs", "fn f() { entry.record.is_trusted(policy); }");
    holds(rules::trust_is_settled_once, &[fault]);
}

#[test]
fn tests_comments_and_strings_are_not_code() {
    let mut source = Source::default();
    let code = "// std::fs::read\nconst A: &str = \"std::fs\"; #[cfg(test)] mod t { use std::fs; }";
    source.add("error.rs", code);
    assert_eq!(rules::pure_core(&source.uses()), [""; 0]);
}

#[test]
fn work_is_shared_among_threads_in_one_file() {
    let faults = [
        ("tree/walk.rs", "use std::thread; fn f() { thread::spawn(|| ()); }"),
        ("load/bundle.rs", "use std::thread::{Builder as Worker};"),
    ];
    holds(rules::threads, &faults);
}

#[test]
fn no_import_leads_from_the_mcp_server_to_running_or_signing() {
    let faults = [
        ("cli/mcp/tools.rs", "use crate::sign::Key;"),
        ("cli/place.rs", "use crate::run::runner::Runner;"),
        ("cli/terminal.rs", "use std::process::Command;"),
    ];
    holds(rules::mcp_only_reads, &faults);
}

#[test]
fn a_folders_files_import_each_other_in_no_cycle() {
    let faults = [
        ("format/digest.rs", "use super::statement::Statement;"),
        // These go through a re-export, a re-exported glob, and a subfolder.
        ("format/digest.rs", "use crate::format::Statement;"),
        ("policy/role.rs", "use super::Policy;"),
        ("verify/request.rs", "use super::views::trail::trail;"),
    ];
    holds(rules::cycles, &faults);
}

/// The paths that the page gives in code spans.
fn paths_on_the_page() -> Vec<&'static str> {
    let spans = include_str!("../../docs/architecture.md").split('`').skip(1).step_by(2);
    spans.filter(|span| span.starts_with("src/") || span.starts_with("tests/")).collect()
}

#[test]
fn every_file_that_the_page_names_exists() {
    let paths = paths_on_the_page();
    assert!(paths.contains(&"src/verify/judge.rs"));
    for path in paths {
        assert!(ROOT.join(path).exists(), "docs/architecture.md names {path}");
    }
}

#[test]
fn the_page_names_every_rule_file() {
    let paths = paths_on_the_page();
    let is_rule = |file: &&String| {
        ["verify/rules/", "verify/runs/"].iter().any(|folder| file.starts_with(folder))
            && !file.ends_with("/mod.rs")
    };
    for file in CRATE.keys().filter(is_rule) {
        let in_named_folder = file.starts_with("verify/rules/reviews/")
            && paths.contains(&"src/verify/rules/reviews/");
        assert!(
            in_named_folder || paths.contains(&&*format!("src/{file}")),
            "docs/architecture.md lacks src/{file}"
        );
    }
}
