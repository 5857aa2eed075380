use std::io::Read;

use tempfile::TempDir;

use std::fs::File;
use std::path::PathBuf;
use std::process::Command;

use super::family::Family;
use super::signals::Watch;
use super::start::Start;
use super::*;
use crate::format::Digest;
use crate::format::predicate::{Argv, Ending};
use crate::format::predicate::{Confinement, Definition};
use crate::redact::Redactor;

/// A folder to run scripts in.
struct Bench {
    _folder: TempDir,
    root: PathBuf,
    redactor: Redactor,
    environment: Environment,
}

impl Bench {
    fn new() -> Self {
        let folder = TempDir::new().unwrap();
        Self {
            root: folder.path().canonicalize().unwrap(),
            _folder: folder,
            redactor: Redactor::new([b"hunter2hunter2".to_vec()]),
            environment: Environment::plan(&Definition::of_command(Argv::default()), &[], false),
        }
    }

    fn session(&self) -> Session<'_> {
        Session::start(&self.redactor, &self.environment, None, true)
    }

    fn launch<'a>(&'a self, argv: &'a Argv) -> Launch<'a> {
        let (linger, spool, cleanup) = (false, false, false);
        let (timeout, trace) = (None, None);
        Launch {
            argv,
            dir: &self.root,
            timeout,
            echo: Echo::None,
            linger,
            spool,
            trace,
            cleanup,
            on_end: None,
        }
    }

    fn run(&self, script: &str) -> Outcome {
        self.session().run(&self.launch(&Argv::shell(script))).unwrap()
    }

    /// Whether the process whose id is in this file exists.
    fn is_alive(&self, file: &str) -> bool {
        self.run(&format!("kill -0 $(cat {file})")).ending.is_success()
    }
}

#[test]
fn the_spool_is_raw_and_the_record_is_redacted() {
    let bench = Bench::new();
    let argv = Argv::shell("printf hunter2; printf 'hunter2 done'; printf oops >&2; exit 3");
    let outcome = bench.session().run(&Launch { spool: true, ..bench.launch(&argv) }).unwrap();
    assert_eq!(outcome.ending, Ending::Exited { code: 3 });
    assert_eq!(outcome.stdout.head.lossy(), "[REDACTED] done");
    assert_eq!(outcome.stdout.digest, Digest::of(b"[REDACTED] done"));
    let raw = outcome.spool.unwrap().unwrap().map(|mut file| {
        let mut text = String::new();
        file.read_to_string(&mut text).unwrap();
        text
    });
    assert_eq!(raw, ["hunter2hunter2 done", "oops"]);
}

#[test]
fn a_relative_program_is_found_from_the_folder_it_runs_in() {
    let bench = Bench::new();
    bench.run("printf '#!/bin/sh\necho \"$PWD\"' > tool; chmod +x tool");
    let outcome = bench.session().run(&bench.launch(&Argv::new(["./tool"]))).unwrap();
    assert_eq!(outcome.stdout.head.lossy().trim_end(), bench.root.to_str().unwrap());
    let executable = outcome.executable.unwrap();
    assert_eq!(executable.path.as_os_str(), bench.root.join("tool"));
    assert_eq!(executable.digest, Some(Digest::of(b"#!/bin/sh\necho \"$PWD\"")));
}

#[test]
fn a_setup_step_s_service_lives_as_long_as_the_session_and_never_blocks_on_output() {
    let bench = Bench::new();
    let mut session = bench.session();
    let setup = Argv::shell(
        "mkfifo go done
         (read < go; head -c 3000000 /dev/zero; echo > done; exec sleep 600) & echo $! > pid",
    );
    let outcome = session.run(&Launch { linger: true, ..bench.launch(&setup) }).unwrap();
    assert!(outcome.ending.is_success());
    let check = session.run(&bench.launch(&Argv::shell("echo > go; read < done"))).unwrap();
    assert!(check.ending.is_success());
    assert!(bench.is_alive("pid"));
    drop(session);
    assert!(!bench.is_alive("pid"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_command_that_kills_its_keeper_does_not_pass() {
    let outcome = Bench::new().run("kill -KILL $PPID; exit 0");
    assert_eq!(outcome.ending, Ending::Signalled { signal: libc::SIGKILL });
}

/// This is how it goes on macOS.
#[test]
fn leftovers_that_no_keeper_adopts_are_asked_before_they_are_killed() {
    let bench = Bench::new();
    let script = "mkfifo ready alive
        (trap 'echo > asked' TERM; exec 4<>alive; echo > ready; for _ in 1 2; do sleep 600; done) &
        read < ready";
    let mut command = Command::new("bash");
    command.args(["-c", script]).current_dir(&bench.root);
    let start = Start { shares_terminal: false, adopts: false, sandbox: None, probe: None };
    let mut family = Family::start(command, start).unwrap().unwrap();
    let ending = family.wait(None, Watch::from_now(), false).unwrap();
    let mut alive = File::open(bench.root.join("alive")).unwrap();
    assert_eq!(family.end(ending).unwrap(), Ending::Exited { code: 0 });
    assert!(bench.root.join("asked").exists());
    // The pipe ends only when the leftover, which has ignored SIGTERM, is dead.
    assert_eq!(alive.read(&mut [0]).unwrap(), 0);
}

#[test]
#[ignore = "needs user namespaces"]
fn an_isolated_command_works_beside_what_it_cannot_reach() {
    let bench = Bench::new();
    bench.run("mkdir -p keys repo/.git; echo key > keys/ci; echo head > repo/.git/HEAD");
    let guards = Guards::hiding([bench.root.join("keys/ci")]).unwrap();
    let guards = guards.strictly(vec![bench.root.join("repo/.git")], None).unwrap();
    let sandbox = Sandbox::of_namespaces(&guards, None).ok();
    let mut session = Session::start(&bench.redactor, &bench.environment, sandbox, false);
    let mut run = |script| session.run(&bench.launch(&Argv::shell(script))).unwrap().ending;
    let honest = "cat repo/.git/HEAD; touch a; ln a repo/b; ln repo/b keys/c";
    assert_eq!(run(honest), Ending::Exited { code: 0 });
    for reach in
        ["cat keys/ci", "echo > repo/.git/HEAD", "mv repo moved", "cat /proc/$PPID/environ"]
    {
        assert_eq!(run(reach), Ending::Exited { code: 1 }, "{reach}");
    }
}

#[test]
#[ignore = "needs seccomp user notification"]
fn the_read_set_holds_what_children_read_and_not_what_they_write_or_list() {
    let bench = Bench::new();
    bench.run(
        "mkdir sub; touch sub/deep target written listed; ln -s target link
         printf '#!/bin/sh\ncd sub && cat ../sub/deep' > tool; chmod +x tool",
    );
    let argv = Argv::shell("./tool; cat link; echo >> written; ls -l listed .; ! cat missing");
    let launch = Launch { trace: Some(&bench.root), ..bench.launch(&argv) };
    let outcome = bench.session().run(&launch).unwrap();
    assert_eq!(outcome.ending, Ending::Exited { code: 0 });
    let reads: Vec<String> =
        outcome.reads.unwrap().unwrap().iter().map(|p| p.to_string()).collect();
    assert_eq!(reads, ["link", "sub/deep", "target", "tool"]);
}

fn plan(pass_env: &[&str], confine: &[Confinement]) -> Environment {
    let inherited = [
        ("ATTESTRY_KEY", "env:SIGNER"),
        ("EDITOR", "the editor"),
        ("NPM_TOKEN", "the token"),
        ("PATH", "/bin"),
        ("SIGNER", "the key"),
        ("SSH_AUTH_SOCK", "/the/socket"),
    ];
    let definition = Definition {
        pass_env: pass_env.iter().map(|name| name.to_string()).collect(),
        confine: confine.to_vec(),
        ..Definition::of_command(Argv::default())
    };
    let inherited = inherited.map(|(name, value)| (name.into(), value.into()));
    Environment::from_variables(inherited, &definition, &["SIGNER".into()], true)
}

#[test]
fn minimal_env_drops_ordinary_variables_without_calling_them_secret() {
    assert_eq!(plan(&[], &[]).variables().passed, ["EDITOR", "PATH", "PWD"]);
    let minimal = plan(&["NPM_TOKEN"], &[Confinement::MinimalEnv]);
    assert_eq!(minimal.variables().passed, ["NPM_TOKEN", "PATH", "PWD"]);
    assert_eq!(minimal.secret_values(), [&b"the token"[..], b"the key"]);
}

#[test]
fn pass_env_cannot_hand_the_key_to_a_command_in_a_sandbox() {
    assert!(plan(&["NPM_TOKEN"], &[]).is_set("NPM_TOKEN"));
    assert!(!plan(&["SIGNER"], &[]).is_set("SIGNER"));
}
