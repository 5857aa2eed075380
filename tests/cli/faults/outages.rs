//! When attestry's own work fails after a command: never a pass, and never a cover for a failure.

use super::waits::each;
use crate::live::status;
use crate::support::{ATTESTRY, Project, run};

/// Writes a product larger than the limit of [`CRAMPED`], and fails while `../red` exists.
const BUILD: &str = "[checks.test]
shell = 'ulimit -S -f unlimited; mkdir out; head -c 300000 /dev/zero > out/a; test ! -e ~/red'
products = ['out/a']
confine = ['clean-copy']";

const CRAMPED: &str = "ulimit -S -f 150; attestry check";

#[test]
fn a_product_that_cannot_be_copied_back_is_infrastructure_unless_the_command_failed() {
    let project = Project::new(BUILD);
    project.bash(CRAMPED).exits(3).says("infrastructure").says("copy-back").says("out/a");
    project.verify(&[]).refused(&["infrastructure-failure"]);
    project.check(&[]).ok();
    project.verify(&[]).verified();

    let project = Project::new(BUILD);
    project.write("../red", "");
    project.bash(CRAMPED).exits(1);
    project.remove("../red");
    project.check(&[]).exits(1).says("flaky");

    let script = "ulimit -S -f unlimited; mkdir out; head -c 300000 /dev/zero > out/a";
    let wrap = format!("run --name a --confine clean-copy --product out/a -- bash -c '{script}'");
    project.bash(&format!("ulimit -S -f 150; attestry {wrap}")).says("cannot write");
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_under_the_products_is_infrastructure() {
    let project = Project::new(BUILD);
    project.write(
        "../full",
        "mkdir out; mount -t tmpfs -o size=64k none out || exit
         attestry check >&2; echo $?; umount out; attestry check >&2; echo $?",
    );
    let ran = project.bash("unshare --user --map-root-user --mount bash ../full");
    assert_eq!(ran.says("No space left").stdout, "3\n0\n");
    project.verify(&[]).verified();
}

#[test]
fn a_command_cannot_hide_its_failure_behind_output_that_does_not_fit() {
    for (is_red, first, second) in [(true, 1, 1), (false, 2, 0)] {
        let project = Project::new(
            "[checks.test]\nshell = 'echo ok; printf %0200000d 0; test ! -e ../red'\nexpect = ['stdout contains ok']",
        );
        project.write(if is_red { "../red" } else { "../green" }, "");
        project.bash(CRAMPED).exits(first);
        project.bash("rm -f ../red; attestry check").exits(second);
    }
}

#[test]
fn a_run_after_which_git_hangs_is_signed_for_what_it_is() {
    let cases = [
        ("true", None, 0),
        ("true", Some("TERM"), 0),
        ("true", Some("INT"), 0),
        ("false", Some("HUP"), 1),
        ("echo three > src/a.txt", None, 1),
    ];
    each(&cases, |(then, signal, later)| {
        let script =
            format!("test ! -e ../index || exit 0; mv .git/index ..; mkfifo .git/index; {then}");
        let project = Project::new(&format!("sandbox = false\n[checks.test]\nshell = '{script}'"));
        let mut check = project.command(ATTESTRY);
        check.arg("check");
        if let Some(signal) = signal {
            // This tells when the real git is about to wait on the pipe.
            project.write(
                "../bin/script",
                "#!/bin/bash\n[ ! -p .git/index ] || touch ../ready\nPATH=${PATH#*:} exec git \"$@\"",
            );
            project.sh("install ../bin/script ../bin/git").ok();
            let path = format!("{}/bin:{}", project.home.display(), std::env::var("PATH").unwrap());
            let mut child = project.spawn_until_ready(check.env("PATH", path));
            project.signal(&child, signal);
            assert_eq!(status(&mut child), 2);
        } else {
            run(check.env("ATTESTRY_GIT_TIMEOUT", "2s")).exits(2).says("ATTESTRY_GIT_TIMEOUT");
        }
        let record = project.last("check");
        assert!(record["imported"] == false && record["ending"]["kind"] == "exited", "{record}");
        project.sh("rm .git/index; cp ../index .git; git checkout -q src").ok();
        project.attestry(&["seal"]).ok();
        assert_ne!(project.verify(&[]).json["verdict"], "verified");
        project.check(&[]).exits(*later);
    });
}
