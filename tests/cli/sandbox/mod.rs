//! What a check sees and reaches with no option set, with user namespaces and with only Landlock.

mod builds;
mod dependencies;

use serde_json::json;

use crate::live::status;
use crate::support::*;

/// Goes before a command, which then finds user namespaces switched off.
const NO_NAMESPACES: &str = "unshare --user --map-root-user \
    sh -c 'echo 0 > /proc/sys/user/max_user_namespaces; exec \"$@\"' -";

/// Each level of sandbox, with what goes before a command to get it.
const LEVELS: [(&str, &str); 2] = [("namespaces", ""), ("landlock", NO_NAMESPACES)];

fn checking(script: &str, more: &str) -> Project {
    Project::new(&format!("[checks.test]\nshell = '''\n{script}'''\n{more}"))
}

#[test]
fn a_check_reaches_neither_the_key_nor_the_evidence_nor_the_users_files() {
    let reaches = [
        "cat ~/ci.key",
        "cat ~/.config/attestry/default.key",
        "cat ~/repo/out/private",
        "grep -a ATTESTRY_KEY /proc/$PPID/environ",
        "rm ~/repo/.attestry/main.intoto.jsonl",
        "echo >> .git/config",
        "git update-ref refs/heads/planted HEAD",
    ];
    for (level, before) in LEVELS {
        for reach in reaches {
            for (rules, says) in [("", "=denied"), ("sandbox = false", "=reached")] {
                let project = checking(
                    &format!("if {reach}; then echo =reach''ed; else echo =deni''ed; fi "),
                    rules,
                );
                project.write("out/private", "");
                project.write("../.config/attestry/default.key", "");
                project.sh(&format!("{before} attestry check")).says(says);
                if rules.is_empty() {
                    assert_eq!(project.last("check")["sandbox"], level);
                    project.verify(&[]).verified();
                }
            }
        }
    }
}

#[test]
fn a_check_that_wrecks_its_tree_costs_the_user_nothing_and_the_next_run_starts_clean() {
    for (_, before) in LEVELS {
        let script = "test ! -e out/litter; grep -q work src/a.txt; git describe --always
            test ! -e ~/wreck/on || { mkdir out; touch out/litter; chmod 0 out; git show HEAD:src/a.txt > src/a.txt; }";
        let project = checking(script, "");
        project.write("src/a.txt", "a day of work");
        project.write("../wreck/on", "");
        project.sh(&format!("{before} attestry check")).exits(1).says("tree-mutated");
        assert_eq!(project.read("src/a.txt"), "a day of work");
        project.remove("../wreck/on");
        project.write("README", "");
        project.sh(&format!("{before} attestry check")).ok();
    }
}

#[test]
fn a_file_that_is_rewritten_and_put_back_is_a_mutation_but_a_harmless_touch_is_not() {
    for (script, more, status) in [
        ("echo two > src/a.txt; echo one > src/a.txt", "", 1),
        ("cp -p src/a.txt ~/saved; echo two > src/a.txt; cp -p ~/saved src/a.txt", "", 1),
        ("sed -i.old s/one/two/ src/a.txt; mv src/a.txt.old src/a.txt", "", 1),
        ("echo one > src/a.txt", "may_write = ['src/**']", 0),
        ("true", "setup = [['sh', '-c', 'echo one > src/a.txt']]", 0),
        ("echo {} > package-lock.json", "", 0),
        ("chmod +x tool; ./tool", "", 0),
        ("mkdir out; ln src/a.txt out/", "", 0),
    ] {
        let project = checking(script, more);
        project.sh("echo true > tool; chmod +x tool; echo {} > package-lock.json").ok();
        project.check(&[]).exits(status);
    }
}

#[test]
fn an_ignored_file_is_hidden_and_named_until_use_ignored_lets_it_in() {
    for (_, before) in LEVELS {
        let project = checking("cat out/version", "");
        project.write("out/version", "1.0");
        project
            .sh(&format!("{before} attestry check"))
            .exits(1)
            .says(r#"use_ignored = ["out/**"]"#);
        project.policy("[checks.test]\nshell = 'grep 1 out/version; ! cat out/other; echo 2 > out/version'\nuse_ignored = ['out/v*']");
        project.write("out/other", "");
        for _ in 0..2 {
            project.sh(&format!("{before} attestry check")).ok();
        }
        let used = json!([{ "path": "out/version", "digest": digest("1.0") }]);
        assert_eq!(project.last("check")["usedIgnored"]["items"], used);
        assert_eq!(project.read("out/version"), "1.0");
    }
}

#[test]
fn a_dotenv_file_gets_no_digest_and_its_credentials_are_masked() {
    for more in ["use_ignored = ['.env']", "sandbox = false"] {
        let project = checking(". ./.env; echo $DB_PASSWORD $API_TOKEN $URL $MODE", more);
        project.write(".gitignore", ".env\n");
        let lines = "DB_PASSWORD=walrus-7731 # ours\nexport API_TOKEN='heron 5512'\nURL=pg://app:otter-9904@db\nMODE=staging\n";
        project.write(".env", lines);
        project.check(&[]).ok();
        let check = project.last("check");
        assert_eq!(check["stdout"]["head"], "[REDACTED] [REDACTED] pg://[REDACTED]@db staging\n");
        assert!(!check.to_string().contains(&digest(lines)));
        project.sh("! grep -rls walrus ~/.cache ~/attestry-cache | grep .").ok();
    }
}

#[test]
fn a_variable_that_configures_a_runner_is_dropped_unless_the_policy_names_it() {
    let names = [
        "PYTEST_ADDOPTS",
        "PYTHONPATH",
        "NODE_OPTIONS",
        "GOFLAGS",
        "npm_config_script_shell",
        "MAKEFLAGS",
    ];
    for (more, passed) in [("", "EDITOR\n"), ("pass_env = ['GOFLAGS']", "EDITOR\nGOFLAGS\n")] {
        let project = checking("env | grep =steer | cut -d= -f1 | sort", more);
        let variables = names.into_iter().chain(["EDITOR"]).map(|name| (name, "steer"));
        run(project.command(ATTESTRY).arg("check").envs(variables)).ok();
        assert_eq!(project.last("check")["stdout"]["head"], passed);
    }
}

#[test]
fn a_failed_run_names_the_settings_that_it_was_not_given() {
    for (more, status, is_named) in [
        ("", 1, true),
        ("withhold = ['PYTHONPATH']", 1, false),
        ("pass_env = ['PYTHONPATH']", 0, false),
    ] {
        let project = checking("test -n \"${PYTHONPATH:-}\"", more);
        let ran = project.sh("PYTHONPATH=src MY_TOKEN=made-up attestry check");
        for stream in [&ran.exits(status).stdout, &ran.stderr] {
            assert_eq!(stream.contains("a runner: PYTHONPATH. "), is_named, "{ran:?}");
            assert_eq!(stream.contains(r#"pass_env = ["PYTHONPATH"]"#), is_named, "{ran:?}");
        }
    }
}

#[test]
fn a_script_that_lacks_a_program_blocks_only_if_no_test_was_reported() {
    let (tap, junit) = ("test_output = 'tap'", "junit = 'out/r'");
    for (before, form, is_blocked) in [
        ("true", tap, true),
        ("true", junit, true),
        ("echo ok - a", tap, false),
        ("echo '<testsuite><testcase' >out/r", junit, false),
        ("~/runner", junit, false),
        ("true", "", false),
    ] {
        let project = checking(&format!("mkdir out; {before}; PATH=~:$PATH; runner"), form);
        let missing = project.check(&[]);
        let results =
            "echo 1..1; echo ok - a; echo '<testsuite><testcase name=\"a\"/></testsuite>' >out/r";
        project.write("../runner", format!("#!/bin/sh\n{results}\n"));
        project.sh("chmod +x ../runner").ok();
        if is_blocked {
            missing.exits(3).says("install the project's dependencies").says("[sandbox: ");
            project.check(&[]).ok();
            project.verify(&[]).verified();
        } else {
            missing.exits(1).says("check-failed");
        }
        if form.is_empty() {
            // The fix runs as it is printed.
            let flaky = project.check(&[]);
            let fix = flaky.exits(1).stdout.split_once("your own key): ").unwrap().1;
            let paste =
                fix.lines().next().unwrap().replacen("resolve", "resolve --key ../lead.key", 1);
            project.sh(&paste).ok();
            project.verify(&[]).verified();
        }
    }
}

#[test]
fn a_test_that_is_skipped_for_want_of_a_withheld_variable_blocks_until_the_policy_decides() {
    let go = |action: &str, more: &str| format!(r#"{{"Action":"{action}","Package":"p"{more}}}"#);
    let events = [
        go("run", r#","Test":"A""#),
        go("pass", r#","Test":"A""#),
        go("run", r#","Test":"B""#),
        go("output", r#","Test":"B","Output":"  b_test.go:9: set SHOP_TOKEN""#),
        go("skip", r#","Test":"B""#),
        go("pass", ""),
    ];
    let junit = |skip| {
        format!("<testsuite><testcase name='a'/><testcase name='b'>{skip}</testcase></testsuite>")
    };
    for (form, report) in [
        ("test_output = 'tap'", "1..2\nok 1 - a\nok 2 - b # SKIP needs $SHOP_TOKEN\n".into()),
        ("test_output = 'go-json'", events.join("\n")),
        ("junit = 'out/r'", junit("<skipped message='no SHOP_TOKEN'/>")),
        ("junit = 'out/r'", junit("<skipped>no SHOP_TOKEN</skipped>")),
    ] {
        for (more, variable, status) in [
            ("", "SHOP_TOKEN", 3),
            ("", "OTHER_TOKEN", 0),
            ("withhold = ['SHOP_TOKEN']", "SHOP_TOKEN", 0),
            ("pass_env = ['SHOP_TOKEN']", "SHOP_TOKEN", 0),
        ] {
            let project = checking("mkdir out; tee out/r < report", &format!("{form}\n{more}"));
            project.write("report", &report);
            let ran = run(project.command(ATTESTRY).arg("check").env(variable, "made-up"));
            ran.exits(status).says(if status == 3 {
                r#"withhold = ["SHOP_TOKEN"]"#
            } else {
                "passed"
            });
        }
    }
}

#[test]
fn git_on_the_base_speaks_of_the_base() {
    for (_, before) in LEVELS {
        let project = checking(
            "git ls-files -z | xargs -0 cat > /dev/null; git diff --exit-code; git rev-parse HEAD",
            "",
        );
        let base = project.head();
        project.write("src/new.txt", "");
        let head = project.commit();
        project.sh(&format!("{before} attestry check --base {base} --baseline")).ok();
        let runs = project
            .statements()
            .into_iter()
            .filter_map(|s| s["predicate"]["stdout"]["head"].as_str().map(String::from));
        assert_eq!(runs.collect::<String>(), format!("{base}\n{head}\n"));
    }
}

#[test]
fn edits_during_a_run_reach_neither_the_command_nor_its_result() {
    let script = "touch ~/ready; until test -e ~/go; do sleep 0.02; done; grep one src/a.txt; test ! -e conftest.py";
    let project = checking(script, "");
    project
        .sh("echo node_modules/ >> .gitignore; echo {} > package.json; mkdir -p node_modules/.bin")
        .ok();
    let mut child = project.spawn_until_ready(project.command(ATTESTRY).arg("check"));
    project.sh("echo two > src/a.txt; touch conftest.py; sleep 0.2; touch ~/go").ok();
    assert_eq!(status(&mut child), 4, "the new tree has no run");
    project.sh("echo one > src/a.txt; rm conftest.py; attestry seal").ok();
    project.verify(&[]).verified();
}

#[test]
fn run_stays_in_the_work_tree_with_only_the_key_hidden() {
    for (_, before) in LEVELS {
        let project = Project::new("[checks.test]\ncommand = ['cat', 'out/mine']");
        project.write("out/mine", "");
        let run = |arguments| project.sh(&format!("{before} attestry run --name {arguments}"));
        run("x -- touch out/mine out/new").ok();
        assert!(project.root.join("out/new").exists());
        assert_eq!(project.last("check")["sandbox"], "key-only");
        run("x -- cat ../ci.key").exits(1);
        run("x --no-sandbox -- cat ../ci.key").ok();
        run("test -- cat out/mine").exits(1).says("use_ignored");
        run("test --no-sandbox -- cat out/mine").ok().says("will not count");
    }
}

#[test]
fn a_key_that_cannot_be_hidden_blocks_the_check() {
    let project = checking("touch ~/ran", "teardown = [['touch', '../ran']]");
    project.sh("cp ../ci.key inside.key").ok();
    project.check(&["--key", "inside.key"]).exits(3).says("move it out of the repository");
    assert!(!project.home.join("ran").exists());
    project.sh("echo inside.key >> .gitignore").ok();
    project.check(&["--key", "inside.key"]).ok();
}

/// Runs its arguments with Landlock's first system call refused, as an older kernel does.
const NO_LANDLOCK: &str = "import ctypes, os, struct, sys
steps = [(0x20, 0, 0, 0), (0x15, 0, 1, 444), (6, 0, 0, 0x50000 | 38), (6, 0, 0, 0x7FFF0000)]
code = ctypes.create_string_buffer(b''.join(struct.pack('HBBI', *step) for step in steps))
program = struct.pack('HP', len(steps), ctypes.addressof(code))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == 0 and libc.prctl(22, 2, program, 0, 0) == 0
os.execvp(sys.argv[1], sys.argv[1:])";

#[test]
#[ignore = "needs python3"]
fn with_no_sandbox_at_all_a_check_is_blocked_with_the_fix_and_advice_runs_in_a_copy() {
    let project = checking("touch ~/ran; test ! -e out/planted", "");
    project.write("../bare.py", NO_LANDLOCK);
    project.write("out/planted", "");
    let bare =
        |arguments| project.sh(&format!("{NO_NAMESPACES} python3 ../bare.py attestry {arguments}"));
    bare("check").exits(3).says("user.max_user_namespaces").says("sandbox = false");
    project.verify(&[]).refused(&["infrastructure-failure"]);
    bare("run --name x -- touch ../ran").exits(126).says("--no-sandbox");
    assert!(!project.home.join("ran").exists());
    bare("check --advisory").ok();
    project.policy(&format!("sandbox = false\n{PASSING}"));
    bare("check").ok();
}

#[test]
fn settings_of_the_sandbox_that_contradict_each_other_are_refused() {
    for (more, says) in [
        ("sandbox = false\nconfine = ['isolate']", "both `isolate`"),
        ("withhold = ['A']\npass_env = ['A']", "both withheld"),
    ] {
        checking("true", more).check(&[]).exits(2).says(says);
    }
}

#[test]
fn a_run_with_no_sandbox_does_not_count_for_a_check_that_has_one() {
    let project = Project::new(&format!("sandbox = false\n{PASSING}"));
    project.check(&[]).ok();
    project.verify(&[]).verified();
    project.write("../default.toml", project.policy_text(PASSING));
    project
        .verify(&["--policy", "../default.toml"])
        .refused(&["definition-mismatch"])
        .says("sandbox");
}

#[test]
fn no_copy_is_seen_below_a_hidden_folder() {
    let script = "case ${PWD#$HOME} in */.*) exit 1 ;; esac; test -s src/a.txt ";
    for (before, more) in [("", ""), (NO_NAMESPACES, ""), ("", "sandbox = false")] {
        let project = checking(script, more);
        project.write("src/a.txt", "changed");
        project.sh(&format!("{before} attestry check --base HEAD --baseline")).ok();
        let mut runs = project.statements();
        runs.retain(|it| it["predicate"]["ending"] == json!({ "kind": "exited", "code": 0 }));
        assert_eq!(runs.len(), 2);
        let shows_its_path = !(before.is_empty() && more.is_empty());
        assert_eq!(project.home.join("attestry-cache").exists(), shows_its_path);
    }
}

#[test]
fn the_copy_of_a_work_tree_that_is_gone_is_removed_and_none_is_needed() {
    let (first, second) = (Project::new(PASSING), Project::new(PASSING));
    let cache = second.home.join("cache");
    let copies = || cache.join("attestry/copies").read_dir().unwrap().count();
    run(first.command(ATTESTRY).arg("check").env("XDG_CACHE_HOME", &cache)).ok();
    drop(first);
    run(second.command(ATTESTRY).arg("check").env("XDG_CACHE_HOME", &cache)).ok();
    assert_eq!(copies(), 1);
    run(second.command(ATTESTRY).arg("check").env("XDG_CACHE_HOME", "/proc/none")).ok();
}
