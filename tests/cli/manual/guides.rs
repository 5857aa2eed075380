//! The guides, word for word.

use super::page::Page;
use crate::support::*;

const OWN_REPOSITORY: &str = "6. Take it to your own repository";

fn gate_guide() -> Page {
    Page::open("docs/guides/gate-pull-requests.md")
}

#[test]
fn the_guide_for_your_own_machine_fixes_merges_approves_and_excuses() {
    let guide = Page::open("docs/guides/check-your-own-work.md");
    // `approve` needs a terminal, and has its own tests. These commands sign the same approval.
    let approve = r#"attestry review <(echo '{"verdict": "approve"}') && attestry seal"#;
    let text = guide.text.replace("attestry approve", approve);
    Page { text }.follow(&Project::empty(), "..");
}

#[test]
fn the_gate_guide_passes_an_honest_change_and_sends_a_weakened_test_to_a_person() {
    gate_guide().split_at(OWN_REPOSITORY).0.follow(&Project::empty(), "..");
}

#[test]
fn the_gate_guide_leads_from_the_readers_repository_to_a_verdict_in_ci() {
    let project = Project::empty();
    project.write("scripts/test.sh", "#!/bin/sh\ngrep -q new file\n");
    project.sh("chmod +x scripts/test.sh").ok();
    let last_step = gate_guide().split_at(OWN_REPOSITORY).1;
    last_step.follow(&project, ".");

    project.sh("cp ~/.config/attestry/*/*.key ~").ok();
    project.commit();
    project.sh("git checkout -qb agent; echo new >file; git add -A; git commit -qm work").ok();
    project.git(&["checkout", "-q", "main"]);
    super::agents::two_jobs(&project, 1, "").ok().says("passed  check:test");
}

#[test]
fn the_release_guide_ships_what_was_tested_and_the_download_guide_checks_it() {
    let project = Project::empty();
    Page::open("docs/guides/release-an-artifact.md").follow(&project, "..");

    // The tests of keyless signing follow the last section.
    let guide = Page::open("docs/guides/check-a-download.md").split_at("If a workflow signed it").0;
    let download = "../release-practice/download";
    guide.follow(&project, download);
    guide.paste(&project, download).ok().says("ATTESTRY_PASSED:check:installed");
    project.write(format!("{download}/app"), "another\n");
    guide.paste(&project, download).exits(1).says("does not name app");
}

#[test]
fn the_guide_for_a_platform_team_waives_approves_and_rotates_in_one_place() {
    Page::open("docs/guides/govern-many-repositories.md").follow(&Project::empty(), "..");
}
