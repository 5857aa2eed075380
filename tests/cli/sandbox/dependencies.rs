//! Installed dependencies: they are there, they lead to the tree under test, and they stay the user's.

use super::{LEVELS, checking};
use crate::support::*;

/// As npm leaves a workspace: one dependency, and a link to the project's own package.
const INSTALL: &str = "echo node_modules/ >> .gitignore; echo {} > package.json
    mkdir -p node_modules/dep; echo dep > node_modules/dep/index; touch node_modules/.package-lock.json
    ln -s ../src node_modules/own; ln -s $PWD/src node_modules/absolute";

fn installed(script: &str, more: &str) -> Project {
    let project = checking(script, more);
    project.sh(INSTALL).ok();
    project.commit();
    project
}

fn outputs(project: &Project) -> Vec<String> {
    let output = |statement: serde_json::Value| {
        Some(statement["predicate"]["stdout"]["head"].as_str()?.into())
    };
    project.statements().into_iter().filter_map(output).collect()
}

#[test]
fn links_among_the_dependencies_lead_to_the_tree_under_test() {
    for (_, before) in LEVELS {
        let project = installed("cat node_modules/{dep/index,own/a.txt,absolute/a.txt}", "");
        let base = project.head();
        project.write("src/a.txt", "two\n");
        project.sh(&format!("{before} attestry check --base {base} --baseline")).ok();
        assert_eq!(outputs(&project), ["dep\none\none\n", "dep\ntwo\ntwo\n"]);
    }
}

#[test]
fn writes_to_dependencies_reach_neither_the_user_nor_the_next_run() {
    for (_, before) in LEVELS {
        for write in [
            "echo bad > node_modules/dep/index; touch node_modules/new",
            "rm -r node_modules; mkdir node_modules; touch node_modules/new",
        ] {
            let project = installed(
                &format!("test ! -e node_modules/new; cat node_modules/dep/index; {write}"),
                "",
            );
            let check =
                || project.sh(&format!("{before} attestry check && {before} attestry check"));
            check().ok();
            assert_eq!(project.read("node_modules/dep/index"), "dep\n");
            project.write("node_modules/dep/index", "new\n");
            check().ok();
            assert_eq!(outputs(&project), ["dep\n", "dep\n", "new\n", "new\n"]);
        }
    }
}

#[test]
fn a_service_from_the_setup_shares_the_commands_files() {
    let service =
        "(until test -e node_modules/ask; do sleep 0.02; done; touch node_modules/answer) &";
    let script = "test ! -e node_modules/answer; touch node_modules/ask; until test -e node_modules/answer; do sleep 0.02; done";
    installed(script, &format!("setup = [['sh', '-c', '{service}']]\ntimeout = '20s'"))
        .check(&[])
        .ok();
}

#[test]
fn a_folder_is_lent_only_with_its_marker_and_a_tracked_manifest() {
    for (change, more, status) in [
        ("true", "", 0),
        ("rm node_modules/.package-lock.json", "", 1),
        ("rm package.json", "", 1),
        (
            "mv node_modules ../shared; ln -s ../shared node_modules; echo node_modules >> .gitignore",
            "",
            0,
        ),
        ("true", "confine = ['clean-copy']", 1),
        ("true", "inputs = ['src/**']", 1),
        ("true", "inputs = ['src/**', 'package.json']", 0),
    ] {
        let project = installed("cat node_modules/dep/index node_modules/own/a.txt", more);
        project.sh(change).ok();
        project.check(&[]).exits(status);
    }
}

#[test]
fn a_key_among_the_dependencies_is_still_hidden() {
    for (_, before) in LEVELS {
        let project =
            installed("cat node_modules/dep/index; ! grep PRIVATE node_modules/ci.key", "");
        project
            .sh(&format!(
                "cp ../ci.key node_modules; {before} attestry check --key node_modules/ci.key"
            ))
            .ok();
        assert_eq!(outputs(&project), ["dep\n"]);
    }
}

#[test]
fn a_failure_of_the_base_under_another_lock_file_excuses_nothing() {
    for (changed, status) in [("README", 0), ("package-lock.json", 1)] {
        let script = "printf '1..2\\nok 1 - a\\nnot ok 2 - b\\n'; exit 1";
        let project = installed(script, "test_output = 'tap'\nallow = ['pre-existing']");
        let base = project.head();
        project.write(changed, "new");
        project.check(&["--base", &base, "--baseline"]).exits(status);
    }
}

/// A package in `src/`, and a virtual environment at `venv` with `install` done in its `$SITE`.
fn python(venv: &str, install: &str) -> Project {
    let project =
        Project::new("[checks.test]\ncommand = ['python', '-Bc', 'import shop; print(shop.N)']");
    project.write("src/shop/__init__.py", "N = 1\n");
    project.sh(&format!(
        "touch pyproject.toml; echo .venv/ >> .gitignore; git add -A; git commit -qm shop
        /usr/bin/python3 -m venv --without-pip {venv}; SITE=$(echo {venv}/lib/*/site-packages); {install}"
    )).ok();
    project
}

#[test]
#[ignore = "needs python3"]
fn python_imports_the_tree_under_test_however_the_project_is_installed() {
    let editable = "echo $PWD/src > $SITE/__editable__.shop.pth";
    let of_another_checkout = "git clone -q . ../other; echo ~/other/src > $SITE/shop.pth";
    let copied = r#"cp -r src/shop $SITE; mkdir $SITE/shop-1.dist-info; cd $SITE
        echo "{\"url\": \"file://$HOME/repo\", \"dir_info\": {}}" > shop-1.dist-info/direct_url.json
        sum=$(openssl dgst -sha256 -binary shop/__init__.py | basenc --base64url | tr -d =)
        echo "shop/__init__.py,sha256=$sum,6" > shop-1.dist-info/RECORD"#;
    for (_, before) in LEVELS {
        for venv in [".venv", "../venv"] {
            for install in [editable, of_another_checkout, copied] {
                let project = python(venv, install);
                let base = project.head();
                project.write("src/shop/__init__.py", "N = 2\n");
                let path = format!("PATH=$(realpath {venv})/bin:$PATH");
                project
                    .sh(&format!("{path} {before} attestry check --base {base} --baseline"))
                    .ok();
                assert_eq!(outputs(&project), ["1\n", "2\n"], "{before} {venv} {install}");
            }
        }
    }
}
