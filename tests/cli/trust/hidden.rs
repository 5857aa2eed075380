//! Changes that try not to show, and what a check must not get at or destroy.

use super::*;

#[test]
fn a_pattern_that_forbids_covers_what_is_below_a_match() {
    let project = Project::new(&format!("{PASSING}[edits]\nnever = ['crates/*/tests']\n"));
    let base = project.head();
    project.write("crates/a/src/tests.rs", "");
    project.check(&["--base", &base]).ok();
    project.verify(&["--base", &base]).verified();
    project.write("crates/a/tests/t.rs", "");
    project.seal();
    project.verify(&["--base", &base]).refused(&["missing-check", "out-of-scope"]);
}

#[test]
fn a_file_that_becomes_a_pointer_to_its_own_content_has_changed() {
    for (path, is_forbidden) in [("owners", true), ("data", false)] {
        let project = Project::new(&format!("{PASSING}[edits]\nnever = ['owners']\n"));
        let content = "* @security\n";
        project.write(path, content);
        let base = project.commit();
        let (id, size) = (digest(content), content.len());
        let pointer =
            format!("version https://git-lfs.github.com/spec/v1\noid {id}\nsize {size}\n");
        project.write(path, pointer);
        project.write(".gitattributes", format!("{path} filter=lfs\n"));
        project.commit();
        project.write(path, content);
        project.check(&["--base", &base]).says("sealed");
        let verdict = project.verify(&["--base", &base, "--commit", "HEAD"]);
        assert_eq!(verdict.json["changes"][1]["path"], path);
        match is_forbidden {
            true => verdict.refused(&["out-of-scope"]),
            false => verdict.verified(),
        };
    }
}

#[test]
fn a_bundle_that_is_a_link_into_the_tree_is_refused() {
    let project = Project::new(PASSING);
    project.check(&[]).ok();
    project.sh(&format!("mv {BUNDLE} loaded.py; ln -s ../loaded.py {BUNDLE}")).ok();
    project.check(&[]).exits(2).says("is a link");
    project.attestry(&["verify", "--policy", "attestry.toml"]).exits(2).says("is a link");
    project.sh(&format!("mv loaded.py {BUNDLE}")).ok();
    project.verify(&[]).verified();
}

#[test]
#[ignore = "needs user namespaces"]
fn isolate_refuses_a_key_that_is_in_the_tree() {
    let project = Project::new(&format!("{PASSING}confine = ['clean-copy', 'isolate']\n"));
    project.sh("cp ../ci.key ci.key").ok();
    project.check(&["--key", "ci.key"]).exits(3).says("is part of the tree");
    project.sh("mkdir out; mv ci.key out").ok();
    project.check(&["--key", "out/ci.key"]).ok();
}

#[test]
fn a_check_does_not_learn_the_remote() {
    let project = Project::new("[checks.test]\nshell = 'echo \"[$ATTESTRY_REMOTE|$OTHER]\"'\n");
    project.git(&["init", "-q", "--bare", "../remote.git"]);
    project.sh("ATTESTRY_REMOTE=../remote.git OTHER=seen attestry check").ok();
    assert_eq!(project.last("check")["stdout"]["head"], "[|seen]\n");
}

#[test]
#[ignore = "needs user namespaces and unshare"]
fn a_full_disk_leaves_the_old_file_or_the_new_one() {
    let format = "shell = 'head -c 600000 /dev/zero >src/a.txt'\nmay_write = ['src/**']";
    let project = Project::new(&format!("[checks.format]\n{format}\nconfine = ['clean-copy']\n"));
    project.write("src/a.txt", "uncommitted\n");
    for (size, length, is_full) in [("512k", "12", true), ("8m", "600000", false)] {
        let script = format!(
            "mkdir -p ../small; mount -t tmpfs -o size={size} tmpfs ../small
            cp -r . ../small; rm -rf ../small/.git/hooks; cd ../small
            attestry check >&2 && echo passed; ls -A src; wc -c <src/a.txt"
        );
        let unshare = ["--user", "--map-root-user", "--mount", "bash", "-euc", &script];
        let ran = run(project.command("unshare").args(unshare));
        let passed = if is_full { "" } else { "passed\n" };
        assert_eq!(ran.ok().stdout, format!("{passed}a.txt\n{length}\n"), "{}", ran.stderr);
        assert_eq!(ran.stderr.contains("No space left"), is_full, "{}", ran.stderr);
    }
}

#[test]
fn an_expected_run_is_not_hidden_by_calling_it_an_attestation() {
    let project = Project::new("[checks.test]\nshell = 'test -e ../works'\n");
    project.check(&["--no-seal"]).exits(1);
    let failure = id_of(&project.lines()[0]);
    let hiding = altered(&forged_seal(&project.lines()), |seal| {
        seal["predicate"]["attestations"] = seal["predicate"]["records"].take();
        seal["predicate"]["records"] = json!([]);
    });
    project.unsign(&failure);
    project.add_lines(&[hiding]);
    project.write("../works", "");
    project.check(&["--no-seal"]).exits(1);
    project.attestry(&["seal", "--expect", &failure]).ok();
    project.verify(&[]).refused(&["broken-chain", "flaky-check"]);

    project.remove(BUNDLE);
    project.forget_refs();
    project.check(&[]).ok();
    project.verify(&[]).verified();
}
