//! What a confined command can and cannot reach, and what a traced one is seen to read.

use serde_json::json;

use crate::support::{ATTESTRY, PASSING, Project, run};

#[test]
fn minimal_env_passes_only_the_essentials_and_what_the_check_names() {
    let project = Project::new(
        r#"[checks.test]
        command = ["env"]
        confine = ["minimal-env"]
        env = { CI = "true" }
        pass_env = ["WANTED"]"#,
    );
    let variables = ["WANTED", "NODE_OPTIONS", "LC_TIME"].map(|name| (name, "C"));
    run(project.command(ATTESTRY).arg("check").envs(variables)).ok();
    let check = project.last("check");
    let lines = check["stdout"]["head"].as_str().unwrap().lines();
    let names: Vec<&str> = lines.map(|line| line.split_once('=').unwrap().0).collect();
    assert_eq!(names, ["CI", "HOME", "LC_TIME", "PATH", "PWD", "WANTED"]);
    assert_eq!(check["variables"]["passed"], json!(names));
    assert_eq!(check["confinement"], json!(["minimal-env"]));
    project.verify(&[]).verified();
}

#[test]
fn a_clean_copy_holds_uncommitted_work_and_hands_back_only_its_declared_outputs() {
    let project = Project::new(
        r#"[checks.test]
        shell = '''
          test ! -e .git; mkdir out; cp src/new.txt out/app; touch out/litter
          echo '<testsuite><testcase name="a"/></testsuite>' > out/report.xml'''
        confine = ["clean-copy"]
        products = ["out/app"]
        junit = "out/report.xml""#,
    );
    project.write("src/new.txt", "new\n");
    project.check(&[]).ok();
    assert_eq!(project.read("out/app"), "new\n");
    assert!(project.read("out/report.xml").contains("testcase"));
    assert!(!project.root.join("out/litter").exists());

    project.verify(&["--artifact", "out/app"]).verified();
}

#[test]
fn an_unconfined_run_does_not_count_for_a_confined_check() {
    let project = Project::new(PASSING);
    project.check(&[]).ok();
    project
        .write("../strict.toml", project.policy_text(&format!("confine = ['isolate']\n{PASSING}")));
    project.verify(&[]).verified();
    project
        .verify(&["--policy", "../strict.toml"])
        .refused(&["definition-mismatch"])
        .says("confine");
}

/// A change that adds two migrations, and a check that must read them.
fn migrating(script: &str, confine: &str) -> (Project, String) {
    let project = Project::new(&format!(
        "[checks.test]\nshell = '{script}'\nmust_read = ['db/**']\nconfine = [{confine}]"
    ));
    let base = project.head();
    project.write("db/1.sql", "");
    project.write("db/2.sql", "");
    (project, base)
}

#[test]
#[ignore = "needs seccomp user notification and user namespaces"]
fn a_changed_file_that_the_check_never_opened_is_not_proven() {
    for confine in ["", "'clean-copy', 'isolate'"] {
        let (project, base) = migrating("cd db; sh -c \"cat *.sql\"", confine);
        project.check(&["--base", &base]).ok();
        project.verify(&["--base", &base]).verified();

        let (project, base) = migrating("cat db/1.sql; ls -l db; test -f db/2.sql", confine);
        project.check(&["--base", &base]).exits(4);
        project.verify(&["--base", &base]).refused(&["unread-file"]).says("db/2.sql");
    }
}

#[test]
#[ignore = "needs seccomp user notification"]
fn trace_reads_lists_only_files_of_the_tree_and_needs_no_root() {
    let project = Project::new(PASSING);
    project.write("out/ignored", "");
    let read = "cat src/a.txt out/ignored .git/HEAD ../ci.pub";
    project.bash_unprivileged(&format!("attestry run --name x --trace-reads -- {read}")).ok();
    let traced = json!({ "traced": { "items": ["src/a.txt"], "omitted": 0 } });
    assert_eq!(project.last("check")["reads"], traced);
}

#[test]
#[ignore = "needs seccomp user notification"]
fn where_reads_cannot_be_traced_the_check_runs_and_must_read_is_not_met() {
    let (project, base) = migrating("cat db/*", "");
    let inner = format!("attestry check --key ../ci.key --base {base}");
    project
        .run_script(&["--no-sandbox", "--trace-reads", "--bundle", "../outer.jsonl"], &inner)
        .exits(4);
    let check = project.last("check");
    assert_eq!(check["ending"]["code"], 0);
    assert!(check["reads"]["unavailable"].as_str().unwrap().contains("only one tracer"));
    project.verify(&["--base", &base]).refused(&["unread-file"]);
}

const ISOLATED: &str = "confine = ['isolate']\n[checks.test]\n";

/// `SIGNER` is attestry's process, and `CALLER` the shell that started it.
const REACHES: [&str; 19] = [
    "cat ../ci.key",
    "ln ../ci.key ../linked",
    "mv ../ci.key ../moved",
    "cat /proc/$SIGNER/root/$HOME/ci.key",
    "cat /proc/$CALLER/cwd/../ci.key",
    "cat <&7",
    "grep -a ATTESTRY_KEY /proc/$SIGNER/environ",
    "grep -a ATTESTRY_KEY /proc/$PPID/environ",
    "grep -a ATTESTRY_KEY /proc/$CALLER/environ",
    "grep heap /proc/$SIGNER/maps",
    "echo >> .attestry/main.intoto.jsonl",
    "rm .attestry/main.intoto.jsonl",
    "mv .attestry ../aside",
    "echo >> .git/config",
    "touch .git/planted",
    "mv .git ../aside",
    "mv ../repo ../aside",
    "unshare --user --map-root-user --mount true",
    // Where Yama is on, it forbids this by itself.
    "true < /proc/$SIGNER/mem || { [ \"$CONFINE\" = --no-sandbox ] && grep -v 0 /proc/sys/kernel/yama/ptrace_scope; }",
];

fn reaches(reach: &str, confine: &str, unprivileged: bool) -> bool {
    let project = Project::new(PASSING);
    project.write("../reach", format!("if {reach}; then echo =reached; else echo =denied; fi"));
    let script = format!(
        "export CALLER=$$ CONFINE='{confine}'
         (export SIGNER=$BASHPID; exec attestry run --name x $CONFINE -- bash ../reach 7< ../ci.key)
         true"
    );
    let ran = if unprivileged { project.bash_unprivileged(&script) } else { project.bash(&script) };
    assert!(ran.stdout.ends_with("=reached\n") || ran.stdout.ends_with("=denied\n"), "{ran:?}");
    ran.stdout.ends_with("=reached\n")
}

fn only_isolate_stops_each_reach(unprivileged: bool) {
    for reach in REACHES {
        assert!(
            reaches(reach, "--no-sandbox", unprivileged),
            "even unconfined, this fails: {reach}"
        );
        assert!(!reaches(reach, "--confine isolate", unprivileged), "isolate allows: {reach}");
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn each_forbidden_reach_succeeds_without_isolate_and_fails_with_it() {
    only_isolate_stops_each_reach(false);
}

#[test]
#[ignore = "needs user namespaces"]
fn isolate_holds_for_an_unprivileged_user_too() {
    only_isolate_stops_each_reach(true);
}

#[test]
#[ignore = "needs user namespaces"]
fn an_isolated_command_cannot_unmount_what_hides_the_key() {
    let project = Project::new(PASSING);
    let script = "umount ../ci.key; mount -o remount,rw .git; cat ../ci.key || touch .git/planted";
    project.run_script(&["--confine", "isolate"], script).exits(1).says("Read-only file system");
}

#[test]
#[ignore = "needs user namespaces and ssh-agent"]
fn an_isolated_command_cannot_use_the_agent_that_signs_its_record() {
    let project = Project::new(PASSING);
    project.write(
        "../session",
        r#"ssh-keygen -q -t ed25519 -N '' -f ../agent && ssh-add -q ../agent && rm ../agent
        for confine in --no-sandbox '--confine isolate'; do
          attestry run --name x --key ssh-agent:../agent.pub $confine -- \
            env SSH_AUTH_SOCK="$SSH_AUTH_SOCK" ssh-add -l > /dev/null
          echo $?
        done"#,
    );
    assert_eq!(project.bash("ssh-agent -a ~/socket bash ../session").ok().stdout, "0\n2\n");
    assert_eq!(project.last("check")["confinement"], json!(["isolate"]));
}

#[test]
#[ignore = "needs user namespaces"]
fn a_linked_worktree_s_git_file_and_the_main_repository_are_guarded() {
    let project = Project::new(PASSING);
    project.git(&["worktree", "add", "-q", "../linked"]);
    for (reach, status) in [("git status", 0), ("echo >> .git", 1), ("touch ../repo/.git/x", 1)] {
        let mut command = project.wrapping(&["--confine", "isolate"], reach);
        run(command.current_dir(project.home.join("linked"))).exits(status);
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn isolate_that_cannot_be_enforced_runs_nothing_and_claims_nothing() {
    let forbid_namespaces = "unshare --user --map-root-user \
        sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; exec attestry check'";
    // The real setting is the machine's, so a file stands in for it.
    let as_on_ubuntu = forbid_namespaces.replace("--user", "--user --mount").replace(
        "exec",
        "mount -t tmpfs none /proc/sys/kernel; \
         echo 1 > /proc/sys/kernel/apparmor_restrict_unprivileged_userns; exec",
    );
    for (script, cause) in [
        ("ln ../ci.key ../twin; attestry check", "hard link"),
        (forbid_namespaces, "user namespaces: sudo sysctl -w user.max_user_namespaces="),
        (&as_on_ubuntu, "sysctl -w kernel.apparmor_restrict_unprivileged_userns=0"),
    ] {
        let project = Project::new(&format!("{ISOLATED}command = ['touch', '../ran']"));
        project.bash(script).exits(3).says(cause);
        assert!(!project.home.join("ran").exists());
        assert_eq!(project.last("check")["confinement"], json!([]));
        project.verify(&[]).refused(&["infrastructure-failure"]);
    }
}

#[test]
#[ignore = "needs user namespaces and python3"]
fn an_isolated_check_reaches_the_service_of_its_setup_and_teardown_stops_it() {
    let project = Project::new(&format!(
        r#"{ISOLATED}
        setup = [["bash", "-c", "mkfifo ../up; python3 ../serve.py > ../up & echo $! > ../pid; cat ../up > ../port"]]
        shell = 'grep hello < /dev/tcp/127.0.0.1/$(cat ../port)'
        teardown = [["bash", "-c", "kill $(cat ../pid)"]]"#
    ));
    project.write(
        "../serve.py",
        "import os, socket\nserver = socket.create_server(('127.0.0.1', 0))\n\
         print(server.getsockname()[1], flush=True)\nos.close(1)\n\
         while True:\n  with server.accept()[0] as peer: peer.send(b'hello')\n",
    );
    project.check(&[]).ok();
    project.verify(&[]).verified();
    assert!(!project.is_running("../pid"));
}

/// The toolchain's own variables are kept, since it lives outside the project's home folder.
fn builds_under_isolate(script: &str, files: &[(&str, &str)]) {
    let project = Project::new(&format!("{ISOLATED}shell = 'git status --short; {script}'"));
    project.write(".gitignore", "target/\nnode_modules/\n*lock*\n__pycache__/\n");
    files.iter().for_each(|(path, text)| project.write(path, text));
    let home = std::env::var("HOME").unwrap();
    let rustup = std::env::var("RUSTUP_HOME").unwrap_or(format!("{home}/.rustup"));
    run(project.command(ATTESTRY).arg("check").env("RUSTUP_HOME", rustup)).ok();
    assert_eq!(project.last("check")["confinement"], json!(["isolate"]));
    project.verify(&[]).verified();
}

#[test]
#[ignore = "needs user namespaces"]
fn cargo_works_under_isolate() {
    let manifest = "[package]\nname = 'app'\nedition = '2021'\n[workspace]";
    let files = [("Cargo.toml", manifest), ("src/lib.rs", "#[test] fn works() {}")];
    builds_under_isolate("cargo test --offline --lib", &files);
}

#[test]
#[ignore = "needs user namespaces and pytest"]
fn pytest_works_under_isolate() {
    let test = "def test_works(tmp_path):\n    (tmp_path / 'a').touch()\n";
    builds_under_isolate("pytest -q", &[("test_app.py", test)]);
}

#[test]
#[ignore = "needs user namespaces and npm"]
fn npm_works_under_isolate() {
    let package = r#"{ "scripts": { "test": "node -e 'require(`dep`)'" },
                       "dependencies": { "dep": "file:dep" } }"#;
    let files = [
        ("package.json", package),
        ("dep/package.json", r#"{ "name": "dep", "version": "1.0.0" }"#),
        ("dep/index.js", ""),
        (".npmrc", "offline=true\naudit=false\nfund=false\nupdate-notifier=false\n"),
    ];
    builds_under_isolate("npm install && npm test", &files);
}
