//! What it costs to run nothing twice, to run checks side by side, and to run one in the sandbox.

use crate::longer;
use crate::measure::side_by_side;
use crate::project::Project;

const CHECK: [&str; 2] = ["attestry", "check"];
const TREE: [&str; 2] = ["attestry", "tree"];

/// 20,000 files, and a check on most of them that notes each of its runs outside the repository.
fn counted() -> Project {
    let project = Project::new("ed25519");
    project.write("ci.pub", project.read("../ci.pub"));
    project.policy("shell = 'echo ran >>~/runs'\ninputs = ['src/**']");
    project.write("attestry.toml", project.read("attestry.toml").replace("../ci.pub", "ci.pub"));
    project.with_files(20_000, 10_000)
}

pub fn missing() {
    let project = counted();
    project.run(&["attestry", "check"]);
    let all =
        "echo typo >>README && attestry check --missing && verify-bundle --policy attestry.toml";
    let [ours, tree] = side_by_side(&project, [&["sh", "-c", all], &TREE], 7);
    assert_eq!(project.read("../runs"), "ran\n", "the check ran again");
    let work = "an edit outside `inputs`, `check --missing` and a verdict, 20,000 files";
    longer(work, ours, "`attestry tree`", tree.seconds);
}

pub fn hook() {
    let project = counted();
    project.write("src/new.txt", "the agent's work");
    let stop = ["sh", "-c", "echo '{}' | attestry hook stop --agent claude"];
    assert_eq!(project.run(&stop), b"{}\n", "the hook blocks");
    let [ours, tree] = side_by_side(&project, [&stop, &TREE], 7);
    assert_eq!(project.read("../runs"), "ran\n", "the check ran again");
    longer(
        "`hook stop` on a tree that it has seen, 20,000 files",
        ours,
        "`attestry tree`",
        tree.seconds,
    );
}

pub fn jobs() {
    let project = Project::new("ed25519");
    let waits = "command = ['sleep', '2']";
    project.policy(&format!("{waits}\nmatrix.part = ['1', '2', '3', '4']"));
    let project = project.with_files(3, 100);
    let commands: [&[&str]; 2] = [&["attestry", "check", "--jobs", "4"], &["sleep", "2"]];
    let [ours, one] = side_by_side(&project, commands, 3);
    longer("four checks that each wait 2 s, `--jobs 4`", ours, "`sleep 2`", one.seconds);
}

/// The copy of the tree is kept between checks, so each timed one finds it there.
pub fn sandbox() {
    let project = Project::new("ed25519").with_files(20_000, 10_000);
    project.run(&CHECK);
    let plain = ["attestry", "run", "--name", "other", "--", "true"];
    let [ours, in_place] = side_by_side(&project, [&CHECK, &plain], 7);
    longer(
        "a second `check`, 20,000 files",
        ours,
        "`run -- true` in the work tree",
        in_place.seconds,
    );

    let project = Project::new("ed25519");
    project.write(
        "../bare.toml",
        project.read("attestry.toml").replace("../ci.pub", "ci.pub") + "sandbox = false\n",
    );
    let project = project.with_files(3, 100);
    let bare = ["attestry", "check", "--policy", "../bare.toml", "--task", "bare"];
    let [ours, bare] = side_by_side(&project, [&CHECK, &bare], 21);
    longer("`check`, 3 files", ours, "`sandbox = false`", bare.seconds);
}
