//! Temporary copies whose recorder was killed. A user with no cache folder gets those.

use std::fs;

use crate::live::status;
use crate::support::{ATTESTRY, Project, run};

#[test]
fn a_later_run_removes_a_killed_checks_copy_and_no_other_folder() {
    let project = Project::new("[checks.test]\ncommand = ['true']");
    project.write("../tmp/attestry-notes/mine", "");
    project.write("../live", "");
    let temporary = [("TMPDIR", project.home.join("tmp")), ("XDG_CACHE_HOME", "/dev/null".into())];
    let start = |name: &str| {
        let script = format!(
            "mkdir -p out/locked; touch out/locked/a; chmod 500 out/locked; ls -d $TMPDIR/attestry-*/cache | grep -vxf ~/live > ~/{name}.new; mv ~/{name}.new ~/{name}; touch ~/ready
             for _ in $(seq 1200); do test -e ~/go || sleep 0.05; done; test -e src/a.txt"
        );
        let mut command = project.wrapping(&["--confine", "clean-copy"], &script);
        let child = project.spawn_until_ready(command.envs(temporary.clone()));
        project.remove("../ready");
        child
    };
    let exists = |name: &str| fs::exists(project.read(&format!("../{name}")).trim()).unwrap();
    let mut live = start("live");
    // The next command that records here finds them, and so does a clean copy of any project.
    let other = Project::new("[checks.test]\ncommand = ['true']\nconfine = ['clean-copy']");
    for later in [&project, &other] {
        let mut killed = start("killed");
        project.signal(&killed, "KILL");
        status(&mut killed);
        assert!(exists("killed"));
        run(later.command(ATTESTRY).arg("check").envs(temporary.clone())).says("passed");
        assert!(!exists("killed") && exists("live"));
    }
    project.write("../go", "");
    assert_eq!(status(&mut live), 0);
    assert_eq!(project.sh("cd ../tmp; find . -mindepth 1").ok().stdout.lines().count(), 2);
}
