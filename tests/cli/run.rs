//! `attestry run` is invisible to its caller, and signs whatever becomes of the command.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::Stdio;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::live::status;
use crate::support::{ATTESTRY, PASSING, Project, digest, run};

/// Says that it is ready, and then waits until a signal ends it.
const WAITING: &str = "touch ../ready; while :; do sleep 0.1; done";

fn ending(project: &Project) -> Value {
    project.last("check")["ending"].take()
}

#[test]
fn every_exit_status_and_signal_is_returned_and_signed() {
    let project = Project::new(PASSING);
    for code in [0, 1, 125, 255] {
        project.run_script(&[], &format!("exit {code}")).exits(code);
        assert_eq!(ending(&project), json!({ "kind": "exited", "code": code }));
    }
    for signal in [2, 9, 15] {
        project.run_script(&[], &format!("kill -{signal} $$")).exits(128 + signal);
        assert_eq!(ending(&project), json!({ "kind": "signalled", "signal": signal }));
    }
}

#[test]
fn a_command_that_cannot_start_gets_a_shell_s_status_and_a_record() {
    let project = Project::new(PASSING);
    project.write("orphan", "#!/no/such/interpreter\n");
    project.bash("chmod +x orphan").ok();
    for (program, code, reason) in [
        ("no-such-program", 127, "not found on PATH"),
        ("./missing", 127, "not found"),
        ("./orphan", 127, "interpreter"),
        ("src/a.txt", 126, "not an executable file"),
        ("./src", 126, "not an executable file"),
    ] {
        project.attestry(&["run", "--name", "x", "--", program]).exits(code).says(reason);
        assert_eq!(ending(&project)["kind"], "not-started");
        assert_eq!(ending(&project)["code"], code);
    }
}

#[test]
fn a_key_that_does_not_work_is_status_125_before_the_command_starts() {
    let project = Project::new(PASSING);
    project.run_script(&["--key", "../missing.key"], "touch ../ran").exits(125).says("missing.key");
    assert!(!project.home.join("ran").exists());
}

#[test]
fn the_record_names_the_file_that_the_command_s_own_path_chose() {
    let project = Project::new(
        "[checks.test]\ncommand = [\"tool\"]\ndir = \"src\"\nenv = { PATH = \"bin:/bin:/usr/bin\" }",
    );
    let script = "#!/bin/sh\necho \"$PWD\"\n";
    project.write("src/bin/tool", script);
    project.bash("chmod +x src/bin/tool").ok();
    project.check(&[]).ok();
    let check = project.last("check");
    let path = project.root.join("src/bin/tool");
    assert_eq!(check["executable"], json!({ "path": path, "digest": digest(script) }));
    assert_eq!(check["stdout"]["head"], format!("{}\n", project.root.join("src").display()));
}

#[test]
fn any_bytes_pass_through_and_are_recorded_without_loss() {
    let project = Project::new(PASSING);
    let bytes: Vec<u8> = (0..=255).cycle().take(5000).collect();
    project.write("../input", &bytes);
    let input = File::open(project.home.join("input")).unwrap();
    let output = project.wrapping(&[], "cat; printf 'é' >&2").stdin(input).output().unwrap();
    assert_eq!(output.stdout, bytes);
    let check = project.last("check");
    assert_eq!(check["stdout"]["head"], json!({ "base64": STANDARD.encode(&bytes) }));
    assert_eq!(check["stderr"]["head"], "é");
}

#[test]
fn output_arrives_while_the_command_still_runs() {
    let project = Project::new(PASSING);
    let mut command = project.wrapping(&[], "printf 'name? '; read -r name; echo \"hello $name\"");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut stdout = child.stdout.take().unwrap();
    stdout.read_exact(&mut [0; 6]).unwrap();
    child.stdin.take().unwrap().write_all(b"world\n").unwrap();
    assert_eq!(std::io::read_to_string(stdout).unwrap(), "hello world\n");
    assert_eq!(status(&mut child), 0);
}

#[test]
fn long_output_on_both_streams_keeps_its_ends_its_length_and_its_digest() {
    let project = Project::new(PASSING);
    let text: String = (0..200_000).map(|n| format!("{n}\n")).collect();
    project.write("../long", &text);
    let ran = project.run_script(&[], "cat ../long >&2 & cat ../long; wait");
    assert!(ran.ok().stdout == text && ran.stderr.contains(&text));
    let kept = json!({
        "head": text[..32_768],
        "omitted": text.len() - 65_536,
        "tail": text[text.len() - 32_768..],
        "length": text.len(),
        "digest": digest(&text),
    });
    let check = project.last("check");
    assert!(check["stdout"] == kept && check["stderr"] == kept);
}

#[test]
fn an_expectation_sees_the_part_of_the_output_that_the_record_omits() {
    let script = "shell = 'printf %050000d 0; echo needle; printf %050000d 0'";
    for (wanted, exit) in [("needle", 0), ("thread", 1)] {
        let rules = format!("[checks.test]\n{script}\nexpect = ['stdout contains {wanted}']");
        Project::new(&rules).check(&[]).exits(exit);
    }
}

#[test]
fn credentials_are_withheld_unless_passed_by_name_and_only_names_are_recorded() {
    let project = Project::new(PASSING);
    let names = ["NPM_TOKEN", "NPM_TOKEN_2", "SSH_AUTH_SOCK", "EDITOR"];
    let mut command = project.wrapping(&["--pass-env", "NPM_TOKEN"], "env > ../env");
    run(command.envs(names.map(|name| (name, "some-value")))).ok();
    let seen = project.read("../env");
    assert!(seen.contains("NPM_TOKEN=some-value") && seen.contains("EDITOR=some-value"));
    let check = project.last("check");
    let withheld = ["ATTESTRY_KEY", "NPM_TOKEN_2", "SSH_AUTH_SOCK"];
    assert_eq!(check["variables"]["withheld"], json!(withheld));
    assert!(withheld.iter().all(|name| !seen.contains(name)), "{seen}");
    assert!(check["variables"]["passed"].as_array().unwrap().contains(&json!("EDITOR")));
    assert!(!check.to_string().contains("some-value"));
}

#[test]
fn a_key_in_a_variable_of_any_name_is_withheld() {
    let project = Project::new(PASSING);
    let mut command = project.wrapping(&["--key", "env:PLAIN"], "echo \"${PLAIN-unset}\"");
    assert_eq!(run(command.env("PLAIN", project.read("../ci.key"))).ok().stdout, "unset\n");
}

#[test]
fn a_timeout_is_status_124_even_if_the_command_then_exits_0_or_will_not_stop() {
    for on_term in ["exit 0", ""] {
        let project = Project::new(PASSING);
        let script = format!("trap '{on_term}' TERM; {WAITING}");
        project.run_script(&["--timeout", "500ms"], &script).exits(124).says("timed out");
        assert_eq!(ending(&project), json!({ "kind": "timed-out" }));
    }
    Project::new(PASSING).run_script(&["--timeout", "1h"], "true").ok();
}

#[test]
fn a_signal_to_attestry_reaches_the_command_and_the_run_is_signed_as_cancelled() {
    for (name, signal) in [("INT", 2), ("QUIT", 3), ("TERM", 15)] {
        let project = Project::new(PASSING);
        let script = format!("ulimit -c 0; trap 'echo got {name}; exit 0' {name}; {WAITING}");
        let mut child = project.spawn_until_ready(&mut project.wrapping(&[], &script));
        project.signal(&child, name);
        assert_eq!(status(&mut child), 128 + signal);
        assert_eq!(ending(&project), json!({ "kind": "cancelled", "signal": signal }));
        assert_eq!(project.last("check")["stdout"]["head"], format!("got {name}\n"));
    }
}

#[test]
fn under_nohup_a_hang_up_cancels_nothing() {
    let project = Project::new(PASSING);
    let script = "touch ../ready; until [ -e ../go ]; do sleep 0.05; done";
    let mut command = project.command("nohup");
    command.args([ATTESTRY, "run", "--name", "test", "--", "bash", "-c", script]);
    let mut child = project.spawn_until_ready(&mut command);
    project.signal(&child, "HUP");
    project.write("../go", "");
    assert_eq!(status(&mut child), 0);
}

#[test]
fn teardown_runs_after_a_cancellation_and_a_further_signal_stops_it() {
    let project = Project::new(&format!(
        "[checks.test]\nshell = '{WAITING}'\n\
         teardown = [['bash', '-c', 'touch ../tearing; {WAITING}'], ['touch', '../last']]"
    ));
    let mut child = project.spawn_until_ready(project.command(ATTESTRY).arg("check"));
    project.signal(&child, "TERM");
    project.await_file("../tearing");
    project.signal(&child, "TERM");
    assert_eq!(status(&mut child), 3);
    assert_eq!(project.last("check")["steps"][0]["ending"]["kind"], "cancelled");
    assert!(project.home.join("last").exists());
    project.verify(&[]).refused(&["infrastructure-failure"]);
}

#[test]
fn a_command_that_signals_its_own_process_group_does_not_cancel_a_check() {
    let project = Project::new("[checks.test]\nshell = \"trap '' TERM; kill 0\"");
    project.check(&[]).ok();
    project.verify(&[]).verified();
}

#[test]
fn a_closed_stdout_gives_the_command_sigpipe_and_loses_no_record() {
    let project = Project::new(PASSING);
    let mut child = project
        .wrapping(&[], "exec yes")
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    BufReader::new(child.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert_eq!(status(&mut child), 141);
    assert_eq!(ending(&project), json!({ "kind": "signalled", "signal": 13 }));
}

#[test]
fn a_closed_stderr_does_not_fail_a_check() {
    let project =
        Project::new("[checks.test]\nshell = 'printf %0300000d 0; printf %0300000d 0 >&2'");
    let (_, closed) = std::io::pipe().unwrap();
    run(project.command(ATTESTRY).arg("check").stderr(closed)).ok();
    assert_eq!(project.last("check")["stderr"]["length"], 300_000);
    project.verify(&[]).verified();
}

#[test]
fn a_reader_that_never_reads_does_not_hold_up_the_record_of_a_timeout() {
    let project = Project::new(PASSING);
    let mut command = project.wrapping(&["--timeout", "300ms"], "exec yes");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    assert_eq!(status(&mut child), 124);
    assert_eq!(ending(&project)["kind"], "timed-out");
}

#[test]
fn a_check_has_no_input() {
    let project = Project::new("[checks.test]\nshell = '! read -r line'");
    let input = File::open(project.root.join("src/a.txt")).unwrap();
    run(project.command(ATTESTRY).arg("check").stdin(input)).ok();
}

#[test]
#[cfg(target_os = "linux")]
fn children_that_ignore_sigterm_leave_the_group_and_hold_the_pipes_end_with_the_command() {
    let project = Project::new(PASSING);
    let script = "trap '' TERM; sleep 600 & echo $! > ../stubborn
                  (set -m; sleep 600 & echo $! > ../orphan); echo done";
    assert_eq!(project.run_script(&[], script).ok().stdout, "done\n");
    assert!(!project.is_running("../stubborn") && !project.is_running("../orphan"));
}

#[test]
#[cfg(target_os = "linux")]
fn killing_attestry_kills_the_command_and_its_orphans() {
    let project = Project::new(PASSING);
    let script = format!("echo $$ > ../own; (set -m; sleep 600 & echo $! > ../orphan); {WAITING}");
    let mut child = project.spawn_until_ready(&mut project.wrapping(&[], &script));
    assert!(project.is_running("../own") && project.is_running("../orphan"));
    child.kill().unwrap();
    assert_eq!(status(&mut child), -1);
    crate::live::eventually("they are gone", || {
        !project.is_running("../own") && !project.is_running("../orphan")
    });
}

mod terminal {
    #![allow(unsafe_code)]

    use std::os::fd::FromRawFd;
    use std::os::unix::process::CommandExt;
    use std::process::{Child, Command};
    use std::ptr::null_mut;

    use super::*;

    /// Starts `command` in the foreground of a new terminal, and returns the keyboard.
    fn attach(command: &mut Command) -> (Child, File) {
        let (mut outer, mut inner) = (0, 0);
        // SAFETY: the pointers are to locals or null, and the new descriptors have no other owner.
        let [keyboard, terminal] = unsafe {
            let opened =
                libc::openpty(&raw mut outer, &raw mut inner, null_mut(), null_mut(), null_mut());
            assert_eq!(opened, 0);
            // The clones are closed on `exec`, as the originals are not.
            [outer, inner].map(|fd| File::from_raw_fd(fd).try_clone().unwrap())
        };
        let end = || terminal.try_clone().unwrap();
        command.stdin(end()).stdout(end()).stderr(end());
        // SAFETY: two system calls, which take no pointers.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY as _, 0);
                Ok(())
            })
        };
        (command.spawn().unwrap(), keyboard)
    }

    #[test]
    fn a_wrapped_command_can_set_and_read_the_terminal() {
        let project = Project::new(PASSING);
        let script = "[ -t 0 ] && stty -echo && read -r word < /dev/tty && echo \"read $word\"";
        let (mut child, mut keyboard) = attach(&mut project.wrapping(&[], script));
        keyboard.write_all(b"this\n").unwrap();
        assert_eq!(status(&mut child), 0);
        assert_eq!(project.last("check")["stdout"]["head"], "read this\n");
    }

    #[test]
    fn a_terminal_gets_colour_and_progress() {
        use std::io::Read;
        let project = Project::new(PASSING);
        project.check(&["--no-seal"]).ok();
        // Sealing has to wait for this lock, for as long as it takes to say so.
        let lock = std::fs::File::open(project.bundle()).unwrap();
        lock.lock_shared().unwrap();
        let both = "attestry seal && verify-bundle --policy attestry.toml && read -r _";
        let (mut child, mut screen) = attach(project.command("bash").args(["-c", both]));
        let mut shown = Vec::new();
        let mut await_text = |text: &str| {
            while !shown.ends_with(text.as_bytes()) {
                let mut byte = [0];
                screen.read_exact(&mut byte).unwrap();
                shown.extend(byte);
            }
        };
        await_text("reading the bundle: ");
        drop(lock);
        await_text("\x1b[1;32mverified");
        screen.write_all(b"\n").unwrap();
        assert_eq!(status(&mut child), 0);
    }

    #[test]
    fn ctrl_c_is_left_to_the_command_and_a_second_one_ends_it() {
        let project = Project::new(PASSING);
        let script = format!("trap 'echo interrupted; sleep 0.3; touch ../heard' INT; {WAITING}");
        let (mut child, mut keyboard) = attach(&mut project.wrapping(&[], &script));
        project.await_file("../ready");
        keyboard.write_all(b"\x03").unwrap();
        project.await_file("../heard");
        assert_eq!(child.try_wait().unwrap(), None);
        keyboard.write_all(b"\x03").unwrap();
        assert_eq!(status(&mut child), 130);
        assert_eq!(ending(&project), json!({ "kind": "cancelled", "signal": 2 }));
    }

    #[test]
    fn ctrl_c_cancels_a_check_and_the_attempt_is_sealed_as_blocked() {
        let project = Project::new(&format!("[checks.test]\nshell = '{WAITING}'"));
        let (mut child, mut keyboard) = attach(project.command(ATTESTRY).arg("check"));
        project.await_file("../ready");
        keyboard.write_all(b"\x03").unwrap();
        assert_eq!(status(&mut child), 3);
        project.verify(&[]).refused(&["infrastructure-failure"]);
    }

    #[test]
    fn a_check_that_prompts_fails_instead_of_hanging() {
        let project = Project::new("[checks.test]\nshell = 'read -r word < /dev/tty'");
        let (mut child, _keyboard) = attach(project.command(ATTESTRY).arg("check"));
        assert_eq!(status(&mut child), 1);
    }
}

#[test]
fn a_raw_record_is_not_written_to_a_file_named_like_standard_output() {
    let project = Project::new(PASSING);
    let raw = |file| project.attestry(&["run", "--name", "x", "--raw", file, "--", "true"]);
    raw("-").exits(125).says("standard output");
    assert!(!project.root.join("-").exists());
    raw("./-").ok();
}
