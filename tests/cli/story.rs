//! The paths that a new user takes.

use crate::manual::page::{Page, shows};
use crate::support::*;

#[test]
fn the_demo_plays_the_whole_story() {
    let project = Project::empty();
    // The story must take neither the caller's task nor the forge that the caller is a job of.
    let demo = project.sh("ATTESTRY_TASK=other GITHUB_ACTIONS=true attestry demo");
    demo.ok().says("task simplify").says("there is no terminal").says("approved by local");
    demo.says("untested-artifact").says("1 verified, 1 unverified").says("no approval needed");
    assert!(!demo.stdout.contains(" 0 new lines"), "{}", demo.stdout);
    for step in demo.stdout.split("\n== ") {
        assert!(step.lines().count() <= 32, "this is more than a screen:\n{step}");
    }
    let [sample] = Page::open("README.md").blocks("text");
    assert!(shows(&demo.stdout, &sample), "the README's sample is not in:\n{}", demo.stdout);
}

#[test]
fn three_commands_lead_from_nothing_to_verified() {
    let project = Project::empty();
    project.write("test.sh", "test -f test.sh\n");
    let as_new_user = |program, arguments: &[&str]| {
        run(project.command(program).args(arguments).env_remove("ATTESTRY_KEY"))
    };
    as_new_user(ATTESTRY, &["init", "--", "sh", "test.sh"]).ok();
    as_new_user(VERIFY_BUNDLE, &["--policy", "attestry.toml"]).exits(2).says("attestry check");
    as_new_user(ATTESTRY, &["check"]).ok();
    let verdict = as_new_user(VERIFY_BUNDLE, &["--policy", "attestry.toml"]);
    verdict.ok().says("verified").says("`sh test.sh` passes");
    assert!(!verdict.stdout.contains('\x1b'), "colour is for terminals");
    assert_eq!(project.git(&["status", "--porcelain"]), "?? attestry.toml\n?? test.sh");

    project.commit();
    project.verify(&["--commit", "HEAD"]).verified();
    project.write("test.sh", "true\n");
    project.verify(&[]).refused(&["needs-review", "subject-mismatch"]).says("test.sh (modified)");
    let stale = as_new_user(VERIFY_BUNDLE, &["--policy", "attestry.toml"]);
    let lead = "subject-mismatch: the work tree differs from the sealed tree: test.sh (modified)";
    assert_eq!(stale.exits(1).stdout.lines().nth(1), Some(lead), "{stale:?}");
    assert!(stale.stdout.split_once("last checked").unwrap().1.contains("needs-review"));
    assert!(!verdict.stdout.contains("last checked"));
}

#[test]
fn every_command_has_help_with_an_example_and_is_completed() {
    let project = Project::empty();
    let help = project.attestry(&["--help"]).ok().stdout.clone();
    let listed = help.split_once("Set up:").unwrap().1.split_once("Options:").unwrap().0.lines();
    let commands: Vec<&str> =
        listed.filter_map(|line| line.strip_prefix("  ")?.split(' ').next()).collect();
    assert!(commands.len() > 20, "{commands:?}");
    let complete = "source <(attestry completions bash); COMP_WORDS=(attestry ''); COMP_CWORD=1; _attestry attestry '' attestry; printf '%s\\n' \"${COMPREPLY[@]}\"";
    let offered = project.bash(complete);
    for command in commands {
        project.attestry(&[command, "--help"]).ok().says("Example");
        assert!(offered.ok().stdout.lines().any(|word| word == command), "{command}: {offered:?}");
    }
    run(project.command(VERIFY_BUNDLE).arg("--help")).ok().says("Exit status").says("Example");
    project.attestry(&["completions", "zsh", "--verify-bundle"]).ok().says("--artifact");
}
