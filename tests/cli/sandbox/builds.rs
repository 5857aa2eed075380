//! With real cargo: no tree's build is taken for another's, and third-party crates compile once.

use std::path::Path;

use super::LEVELS;
use crate::support::*;

const GOOD: &str = "pub fn n() -> u8 { dep::N }\n#[test] fn is_one() { assert_eq!(n(), 1) }\n";

/// A crate with one dependency from git, whose build script logs each time that it runs.
fn crate_with(more: &str) -> Project {
    let rules = "[checks.test]\ncommand = ['cargo', 'test', '--lib']\ntest_output = 'cargo'";
    let project = Project::new(&format!("{rules}\n{more}"));
    let (home, package) = (project.home.display(), "edition = '2021'\nversion = '0.1.0'");
    project.write("../dep/Cargo.toml", format!("[package]\nname = 'dep'\n{package}"));
    project.write("../dep/src/lib.rs", "pub const N: u8 = 1;");
    let log = format!(r#"std::fs::File::options().append(true).open("{home}/log/built").unwrap()"#);
    project.write(
        "../dep/build.rs",
        format!(r#"fn main() {{ std::io::Write::write_all(&mut {log}, b"x").unwrap() }}"#),
    );
    project.write("../log/built", "");
    project.write(
        "Cargo.toml",
        format!(
            "[package]\nname = 'app'\n{package}\n[dependencies]\ndep.git = 'file://{home}/dep'"
        ),
    );
    project.write("src/lib.rs", GOOD);
    project.write(".gitignore", "/target\n");
    project.sh("cd ../dep; git init -q; git add -A; git commit -qm dep").ok();
    with_cargo(&project, "cargo fetch").ok();
    project.commit();
    project
}

fn with_cargo(project: &Project, script: &str) -> Ran {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    project.sh(&format!("export PATH={toolchain}:$PATH; exec 2>&1; {script}"))
}

#[test]
#[ignore = "needs cargo"]
fn a_shared_target_folder_passes_no_broken_tree_and_is_not_spoiled() {
    let configured =
        "mkdir -p ~/.cargo; echo 'build.target-dir = \"shared\"' > ~/.cargo/config.toml";
    for (_, before) in LEVELS {
        for (sharing, more) in [
            ("true", ""),
            ("export CARGO_TARGET_DIR=~/shared", ""),
            ("export CARGO_TARGET_DIR=~/shared", "sandbox = false"),
            (configured, "confine = ['minimal-env']"),
        ] {
            let project = crate_with(more);
            let base = project.head();
            let sh = |script: &str| with_cargo(&project, &format!("{sharing}; {script}"));
            let check = format!("{before} attestry check --base {base} --baseline");
            sh("cargo test --lib").ok();
            project.write("src/lib.rs", GOOD.replace("dep::N", "dep::N + 1"));
            sh(&check).exits(1).says("regression");
            sh("cargo test --lib").exits(101);
            project.write("src/lib.rs", format!("// mended\n{GOOD}"));
            sh(&check).ok();
            assert_eq!(project.read("../log/built"), "x", "{before} {sharing} {more}");
        }
    }
}

#[test]
#[ignore = "needs cargo"]
fn a_source_file_with_an_old_time_is_the_one_that_is_tested() {
    for more in ["", "sandbox = false"] {
        let project = crate_with(more);
        project.write("../older.rs", GOOD.replace("dep::N", "dep::N + 1"));
        with_cargo(&project, "attestry check; attestry check; mv ../older.rs src/lib.rs").ok();
        with_cargo(&project, "attestry check").exits(1).says("is_one");
        assert_eq!(project.read("../log/built"), "x");
    }
}

#[test]
#[ignore = "needs cargo"]
fn a_run_inherits_nothing_in_target_but_third_party_crates() {
    let project = crate_with("");
    let script = "test ! -e target/left; ! ls target/debug/deps/*app* || exit; cargo test --lib; touch target/left";
    project.policy(&format!(
        "[checks.test]\nshell = '{script}'\n[checks.clean]\ncommand = ['cargo', 'clean']"
    ));
    with_cargo(
        &project,
        "cargo test --lib; touch target/left; attestry check test; attestry check",
    )
    .ok();
    assert!(project.root.join("target/left").exists());
    assert_eq!(project.read("../log/built"), "x");
}
