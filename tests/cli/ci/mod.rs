//! `attestry ci` against a bare remote, with each job in a fresh clone.

mod drafts;

mod receipts;

use serde_json::json;

use crate::interop::services;
use crate::manual::page::CHECKOUT;
use crate::support::*;

/// It runs each file in tests/, and counts its runs in `~/runs`. It fails while `~/broken` exists.
const SUITE: &str = r#"
[checks.test]
shell = '''
echo >>HOME/runs; s=0; n=0
for t in tests/*; do n=$((n+1)); if sh $t && [ ! -e HOME/broken ]; then echo "ok $n - $t"; else s=1; echo "not ok $n - $t"; fi; done
echo 1..$n; exit $s'''
test_output = "tap"
harness = ["tests/**"]
allow = ["pre-existing"]
"#;

/// A repository whose `origin` is `../origin.git`. The key `jobs` signs runs, and `sealer` seals.
struct Forge {
    project: Project,
}

impl Forge {
    fn new(rules: &str) -> Self {
        let project = Project::empty();
        let signers = [("jobs", r#""run", "review""#), ("sealer", r#""seal", "relay""#)];
        let signers = signers.map(|(name, roles)| {
            project.keygen(name);
            project.signer(name, roles)
        });
        let rules = rules.replace("HOME", project.home.to_str().unwrap());
        let review = "[review]\napprovals = 0\npeople = ['github:one']\n";
        let top = "version = 2\ndefault_branch = 'main'\nsandbox = false\n";
        project.write("attestry.toml", [top, &rules, review, &signers.concat()].concat());
        project.write(".gitignore", "dist/\n");
        project.write("code", "good\n");
        project.write("tests/a", "grep -q good code\n");
        project.commit();
        project.sh("git clone -q --bare . ../origin.git; git remote add origin ../origin.git").ok();
        Self { project }
    }

    /// Pushes a commit to the branch `work-NUMBER`, which starts at `from` if it is new.
    fn push(&self, number: u32, from: &str, work: &str) -> String {
        let switch = format!("git switch -q work-{number} || git switch -qc work-{number} {from}");
        let commit = format!("git add -A; git commit -qm {number}; git push -qf origin HEAD");
        self.project.sh(&format!("{switch}; {work}; {commit}")).ok();
        self.project.head()
    }

    fn job(&self, branch: &str, key: &str, script: &str) -> Ran {
        let clone = format!("cd ..; rm -rf job; git clone -q -b {branch} origin.git job; cd job");
        self.project.sh(&format!("{clone}; export ATTESTRY_KEY=../{key}.key; {script}"))
    }

    fn ci(&self, step: &str, key: &str, number: u32, more: &str) -> Ran {
        let change = format!("--change {number} --target origin/main --evidence ../evidence");
        self.job(&format!("work-{number}"), key, &format!("attestry ci {step} {change} {more}"))
    }

    /// The first job. It drops the evidence of the try before, as a forge does.
    fn check(&self, number: u32) -> Ran {
        self.project.sh("rm -rf ../evidence; : >../runs").ok();
        self.ci("check", "jobs", number, "")
    }

    fn gate(&self, number: u32, more: &str) -> Ran {
        self.ci("gate", "sealer", number, more)
    }

    fn runs(&self) -> usize {
        self.project.read("../runs").lines().count()
    }

    fn merge(&self, how: &str) {
        self.project.sh(&format!("git switch -q main; {how}; git push -q origin main")).ok();
    }

    fn merged(&self, number: u32) -> Ran {
        self.job("main", "sealer", &format!("attestry ci merged --change {number}"))
    }

    /// The option that gives the gate one review of the pull request 1.
    fn review(&self, id: u32, state: &str, commit: &str) -> &'static str {
        self.review_of(1, id, state, commit)
    }

    fn review_of(&self, number: u32, id: u32, state: &str, commit: &str) -> &'static str {
        let at = self.project.sh("date -u +%FT%TZ").stdout;
        let review = json!([{
            "id": id, "user": { "login": "one", "id": 1 }, "state": state, "commit_id": commit,
            "submitted_at": at.trim_end(), "html_url": format!("https://github.com/o/r/pull/{number}"),
            "pull_request_url": format!("https://api.github.com/repos/o/r/pulls/{number}"),
        }]);
        self.project.write("../reviews.json", review.to_string());
        "--reviews ../reviews.json"
    }
}

#[test]
fn a_tree_that_was_checked_is_not_checked_again_in_any_task() {
    let forge = Forge::new(SUITE);
    forge.push(1, "main", "echo good 1 >code");
    forge.check(1).ok();
    assert_eq!(forge.runs(), 2);
    assert!(!forge.project.git(&["ls-remote", "origin"]).contains("attestry"), "check pushed");
    forge.gate(1, "").ok().says("verified");
    forge.merge("git merge -q --squash work-1; git commit -qm squashed");
    forge.merged(1).ok();
    forge.merged(9).exits(4);

    // Code only, on a base that came through the gate.
    forge.push(2, "main", "echo good 2 >code");
    forge.check(2).ok().says("in the task `pr-1`");
    assert_eq!(forge.runs(), 1);

    // Code and tests, and then the same in a new pull request.
    for (number, runs) in [(3, 2), (4, 0)] {
        forge.push(number, "main", "echo good 3 >code; echo true >tests/b");
        forge.check(number).ok();
        assert_eq!(forge.runs(), runs);
        forge.gate(number, "").ok();
    }

    // Only the tasks that checked this tree or its base are fetched.
    forge.push(5, "main", "echo bad >code");
    forge.check(5).exits(1);
    let fetched = forge.project.git(&["-C", "../job", "for-each-ref", "refs/attestry-fetched"]);
    assert!(fetched.contains("pr-1") && !fetched.contains("pr-3"), "{fetched}");

    // An entry of a queue is judged against the branch, and not against the broken one below it.
    forge.push(6, "work-5", "echo >other");
    forge.check(6).exits(1);
    forge.gate(6, "").exits(1).says("regression");

    // The task is sealed again for another tree, and the one that was merged still verifies.
    let merged = forge.project.git(&["rev-parse", "work-3"]);
    forge.push(3, "main", "echo >other");
    forge.check(3).ok();
    forge.gate(3, "").ok();
    forge.merge(&format!("git merge -q --ff-only {merged}"));
    forge.merged(3).ok();
    forge.push(7, "main", "echo >direct");
    forge.merge("git merge -q --ff-only work-7");
    forge.merged(3).exits(1).says("subject-mismatch");
}

#[test]
#[ignore = "needs openssl"]
fn a_failure_that_could_not_be_signed_counts_in_every_later_try_and_pull_request() {
    let forge = Forge::new("[checks.test]\nshell = 'test ! -e HOME/broken || ! rm HOME/up'\n");
    let project = &forge.project;
    forge.push(1, "main", "echo good 1 >code");
    forge.gate(1, "").exits(2).says("no job handed over a bundle");

    // The signer is a program that stops working while the check runs.
    let signer = r#"[ "$1" = public-key ] && exec cat ~/jobs.pub; test -e ~/up || exit 1
        cat >~/message; openssl pkeyutl -sign -rawin -inkey ~/jobs.key -in ~/message | base64"#;
    services::write_program(project, "../signer", signer);
    project.sh("touch ../up ../broken").ok();
    forge.ci("check", "jobs", 1, "--key exec:../signer").exits(2).says("kept, unsigned");
    forge.gate(1, "").exits(1).says("check-failed");
    project.remove("../broken");

    // A commit that empties the ref takes nothing away, and neither does a new pull request.
    let empty = "git commit-tree -p refs/attestry/pr-1 -m cut $(git mktree </dev/null)";
    project.sh(&format!("cd ../origin.git; git update-ref refs/attestry/pr-1 $({empty})")).ok();
    // Nor does a line in the index that gives the ref's new tip no tree.
    let line =
        "echo refs/attestry/pr-1 $(git rev-parse refs/attestry/pr-1) | git hash-object -w --stdin";
    let tree = format!("printf '100644 blob %s\\tadded.intoto.jsonl\\n' $({line}) | git mktree");
    let commit = format!("git commit-tree -p refs/attestry/@trees -m hide $({tree})");
    project.sh(&format!("cd ../origin.git; git update-ref refs/attestry/@trees $({commit})")).ok();
    forge.push(2, "main", "echo good 1 >code");
    for number in [2, 1] {
        let _ = forge.check(number);
        let flaky = forge.gate(number, "");
        flaky.exits(1).says("flaky-check").says("a new commit that changes the tree");
        assert!(!flaky.stdout.contains("attestry resolve"), "{flaky:?}");
    }
    forge.push(2, "main", "echo good 2 >code");
    forge.check(2).ok();
    forge.gate(2, "").ok();
}

#[test]
fn a_commit_that_spoils_a_ref_hides_no_failure_from_a_new_pull_request() {
    let forge = Forge::new("[checks.test]\nshell = 'test ! -e HOME/broken'\n");
    forge.push(1, "main", "echo good 1 >code; touch ../broken");
    forge.check(1).exits(1);
    forge.gate(1, "").exits(1);
    // A second root comes first in the bundle, and makes all of it look like UTF-16.
    let spoil = r"rm ../broken; cd ../origin.git; ref=refs/attestry/pr-1
        blob=$(printf '\377\376\n' | git hash-object -w --stdin)
        tree=$(printf '100644 blob %s\tbundle.intoto.jsonl\n' $blob | git mktree)
        root=$(git commit-tree -m root $tree)
        git update-ref $ref $(git commit-tree -p $root -p $ref -m spoil $tree)";
    forge.project.sh(spoil).ok();
    forge.push(2, "main", "echo good 1 >code");
    forge.check(2).exits(1).says("skipped refs/attestry/pr-1");
    forge.gate(2, "").exits(1);
    forge.push(2, "main", "echo good 2 >code");
    forge.check(2).ok();
    forge.gate(2, "").ok();
}

#[test]
fn each_review_gives_a_new_verdict_and_the_key_that_signs_runs_gives_none() {
    let forge = Forge::new(SUITE);
    let first = forge.push(1, "main", "echo bad >code; echo true >tests/a");
    forge.check(1).ok();
    forge.project.write("../review.json", r#"{"verdict": "approve"}"#);
    let own = "attestry review ../review.json --task pr-1 --base origin/main --remote origin";
    forge.job("work-1", "jobs", own).ok();
    forge.gate(1, "").exits(4).says("test-edited").says("a key that may sign runs");

    forge.project.sh("rm -r ../evidence").ok();
    forge.gate(1, "").exits(2).says("no job handed over a bundle");
    forge.gate(1, forge.review(1, "APPROVED", &first)).ok().says("approved by github:one");
    forge.gate(1, forge.review(1, "DISMISSED", &first)).exits(4).says("needs-review");
    // The manual's sample, with its blanks filled in.
    let sample = format!(
        r#"sed -n '/^\[{{"id"/,/}}]$/p' {CHECKOUT}/docs/*.md |
        sed "s/LOGIN/one/; s/FULL-COMMIT-ID/{first}/; s,/7,/1,; s/: 1,/: 2,/; s/2027[^Z]*/$(date -u +%FT%T)/" >../reviews.json"#
    );
    forge.project.sh(&sample).ok();
    forge.gate(1, "--reviews ../reviews.json").ok().says("approved by github:one");
    forge.project.write("../reviews.json", r#"{"message": "Bad credentials"}"#);
    forge.gate(1, "--reviews ../reviews.json").exits(2).says("Bad credentials");

    // The policy is the target's, and the change supplies none of the evidence.
    forge.push(2, "main", "mkdir .attestry; echo >.attestry/a; git add -f .attestry");
    forge.check(2).exits(2).says("holds .attestry");
    forge.push(3, "main", "echo bad >code; sed -i 's/exit $s/exit 0/' attestry.toml");
    forge.check(3).exits(1).says("check-failed");
    forge
        .job("main", "jobs", "attestry ci check --change 4 --target HEAD")
        .exits(2)
        .says("no change");
    forge.job("work-1", "jobs", "attestry ci check --target origin/main").exits(2).says("--change");
}

#[test]
fn on_github_a_job_finds_its_change_and_marks_the_line_of_a_concern() {
    let forge = Forge::new("[checks.test]\ncommand = ['true']\nharness = ['tests/**']\n");
    let project = &forge.project;
    let test =
        |value| format!("printf 'def test_a():\\n    assert a() == {value}\\n' >tests/test_a.py");
    forge.push(9, "main", &test(1));
    forge.merge("git merge -q work-9");
    forge.push(1, "main", &test(2));
    project.write("../none.json", "[]");
    let job = |from: &str, key: &str, command: &str| {
        let head = json!({ "repo": { "full_name": from } });
        let request = json!({ "number": 1, "base": { "ref": "main" }, "head": head });
        project.write("../event.json", json!({ "pull_request": request }).to_string());
        let variables = "GITHUB_ACTIONS=true GITHUB_EVENT_NAME=pull_request_target GITHUB_REPOSITORY=o/r \
            GITHUB_EVENT_PATH=../event.json GITHUB_STEP_SUMMARY=../page.md";
        forge.job(
            "work-1",
            key,
            &format!("{variables} attestry ci {command} --evidence ../evidence"),
        )
    };
    job("fork/r", "jobs", "check").exits(2).says("from a fork");
    job("o/r", "jobs", "check").ok();
    let gate = job("o/r", "sealer", "gate --reviews ../none.json");
    gate.exits(4)
        .says("task pr-1")
        .says("::error file=tests/test_a.py,line=2,title=test-weakened::");
    assert!(project.read("../page.md").contains("test-weakened"));
}

#[test]
fn a_release_holds_every_product_under_its_own_name() {
    let build = "[checks.build]\nshell = 'mkdir dist; echo a >dist/a; echo b >dist/b'\nproducts = ['dist/*']\n";
    let forge = Forge::new(&format!("{SUITE}{build}"));
    forge.push(1, "main", "echo bad >code; echo true >tests/a");
    forge.merge("git merge -q --ff-only work-1");
    let pins = "--policy ../repo/attestry.toml --evidence evidence";
    forge.job("main", "jobs", &format!("attestry ci check {pins}; cp -R dist evidence ..")).ok();
    let release = |spoil: &str| {
        let script = format!("cp -R ../dist ../evidence .; {spoil}; attestry ci release {pins}");
        forge.job("main", "sealer", &format!("{script} --artifacts dist --summary ../summary.json"))
    };
    release("touch stray").ok().says("signed a summary");
    release("rm dist/b").exits(4).says("missing-artifact");
    assert!(!forge.project.home.join("summary.json").exists());
    release("mv dist/a c; mv dist/b dist/a; mv c dist/b").exits(1).says("subject-mismatch");
    let unnamed = "attestry ci release --artifacts ../dist --evidence ../evidence";
    forge.job("main", "sealer", unnamed).exits(2).says("no policy is named");
}

#[test]
#[ignore = "needs python3 with PyYAML"]
fn the_action_can_seal_in_one_job_and_verify_in_another() {
    let build = "[checks.build]\nshell = 'mkdir -p dist; echo a >dist/a'\nproducts = ['dist/*']\n";
    let forge = Forge::new(build);
    let (project, main) = (&forge.project, forge.project.head());
    let commit = forge.push(1, "main", "echo good 1 >code");
    let action = |folder: &str, key: &str, inputs: &str| {
        let mut job = services::definition(project, folder, "action", "action.yml");
        job.env("GITHUB_SHA", &commit).env("GITHUB_OUTPUT", "../output").arg("install=false");
        run(job
            .arg(format!("key={}", project.read(&format!("../{key}.key"))))
            .args(inputs.split(' ')))
    };
    let head = || project.read("../output").lines().last().unwrap().to_owned();
    let change = format!("pull-request=1 policy-from={main} evidence=../evidence");
    action("repo", "jobs", &format!("step=check job=a {change}")).ok();
    action("repo", "sealer", &format!("step=seal {change}")).ok();
    let early = head();
    action("repo", "lead", &format!("step=verify {change} {early}")).ok().says("verified");

    // The jobs that seal and verify a release need no checkout.
    action("repo", "jobs", "step=check checks=build").ok();
    project.sh("mkdir ../bare; mv dist evidence ../bare; cp attestry.toml ../policy.toml").ok();
    action("bare", "sealer", "step=seal policy=../policy.toml").ok();
    let release = "step=release policy=../policy.toml summary=../summary.json";
    action("bare", "lead", &format!("{release} {}", head())).ok().says("signed a summary");
    action("bare", "lead", &format!("{release} {early}")).exits(1).says("head-mismatch");
    action("repo", "jobs", "step=chek").exits(2).says("step must be");
}

#[test]
fn the_organisations_policy_holds_in_every_job_and_takes_no_run_of_the_repositorys_own_key() {
    let forge = Forge::new(SUITE);
    let (project, under) = (&forge.project, "--org-policy ../org.toml");
    project.keygen("company");
    let own = project.read("attestry.toml") + &project.signer("company", "'run'");
    project.write("attestry.toml", &own);
    let start = project.commit();
    forge.merge("true");
    let lint = "[checks.lint]\ncommand = ['true']\n";
    let jobs = project.signer("jobs", r#""run", "review""#);
    project.write("../org.toml", own.replace(&jobs, "") + lint);

    // This change is merged without the organisation's policy, by a key that it does not trust.
    forge.push(1, "main", "echo good 1 >code");
    forge.check(1).ok();
    forge.gate(1, under).exits(4).says("under the organisation's policy");
    forge.gate(1, "--org-policy attestry.toml").exits(2).says("the repository can edit");
    forge.merge("git merge -q --ff-only work-1");
    forge.merged(1).ok();
    let joined = project.head();

    forge.push(2, "main", "echo good 2 >code");
    project.sh("rm -rf ../evidence; : >../runs").ok();
    forge.ci("check", "company", 2, under).ok().says("check:lint");
    assert_eq!(forge.runs(), 2, "the run on the base was borrowed");
    forge.gate(2, under).ok();
    forge.merge("git merge -q --ff-only work-2");
    let summary = "--summary ../summary.json";
    forge.job("main", "sealer", &format!("attestry ci merged --change 2 {under} {summary}")).ok();
    let org = digest(project.read("../org.toml"));
    let policies =
        &statement(&project.read("../summary.json"))["predicate"]["verifier"]["policies"];
    assert_eq!(policies[1]["digest"]["sha256"], org["sha256:".len()..]);

    let audit = |from: &str| {
        let command =
            format!("attestry audit {from}..HEAD --policy attestry.toml {under} --format json");
        forge.job("main", "sealer", &command)
    };
    audit(&joined).ok().says(&org);
    audit(&start).exits(4).says("under no organisation's policy");
}

#[test]
#[ignore = "needs python3 with PyYAML"]
fn the_action_seals_the_pull_request_of_its_event() {
    let forge = Forge::new("[checks.test]\ncommand = ['true']\n");
    let (project, commit) = (&forge.project, forge.push(1, "main", "echo good 1 >code"));
    let head = json!({ "repo": { "full_name": "o/r" } });
    let request = json!({ "number": 1, "base": { "ref": "main" }, "head": head });
    project.write("../event.json", json!({ "pull_request": request }).to_string());
    // With no people, no reviews are asked for.
    project.sh("sed /^people/d attestry.toml >../policy.toml").ok();
    let action = |key: &str, step: &str| {
        let mut job = services::definition(project, "repo", "action", "action.yml");
        job.env("GITHUB_SHA", &commit).env("GITHUB_OUTPUT", "../output");
        job.env("GITHUB_ACTIONS", "true").env("GITHUB_REPOSITORY", "o/r");
        job.env("GITHUB_EVENT_NAME", "pull_request").env("GITHUB_EVENT_PATH", "../event.json");
        job.arg(format!("key={}", project.read(&format!("../{key}.key"))));
        run(job.args(["install=false", "policy=../policy.toml", step]))
    };
    action("jobs", "step=check").ok();
    action("sealer", "step=seal").ok();
    action("lead", "step=verify").ok().says("task pr-1");
}

#[test]
#[cfg(target_os = "linux")]
fn a_check_cannot_write_to_the_evidence_or_to_what_the_runner_does_next() {
    let guarded = "evidence/new work/_temp/commands/env work/_temp/commands/new work/_temp/step.sh \
        work/_temp/attestry/program work/_actions/index.js runner/externals/node";
    let forge = Forge::new(&format!(
        r#"[checks.test]
sandbox = true
shell = """set -e; test -z "$GITHUB_ENV"; mktemp; touch HOME/work/_temp/cache/a HOME/work/_tool/a
for file in {guarded}; do if (echo >>HOME/$file); then exit 1; fi; done"""
"#
    ));
    forge.push(1, "main", "echo good 1 >code");
    let job = r#"(cd ..; mkdir -p work/_{actions,tool} work/_temp/{commands,cache,attestry} runner/{bin,externals}
        touch work/_temp/{commands/env,step.sh}; cp "$BASH" runner/bin/Runner.Worker)
        export RUNNER_TEMP=$HOME/work/_temp GITHUB_ENV=$HOME/work/_temp/commands/env
        ../runner/bin/Runner.Worker -c 'attestry ci check --change 1 --target origin/main --evidence ../evidence; exit $?'"#;
    forge.job("work-1", "jobs", job).ok();
    forge.gate(1, "").ok();
}
