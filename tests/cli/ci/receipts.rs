//! Receipts, `attestry audit` and `--since`, over a history that real jobs made.

use serde_json::Value;

use super::*;

const RULES: &str = "[checks.build]\nshell = 'grep -q good code && mkdir dist && cp code dist'\nproducts = ['dist/*']\n";

impl Forge {
    /// Proposes `work`, and puts it through the gate.
    fn propose(&self, number: u32, work: &str) -> Ran {
        self.push(number, "main", work);
        let _ = self.check(number);
        self.gate(number, "")
    }

    /// The audit since `from`, and its commits' statuses, newest first.
    fn audit(&self, from: &str, status: i32) -> (Value, String) {
        let ran = self
            .project
            .sh(&format!("attestry audit {from}..main --policy attestry.toml --format json"));
        let audit: Value = serde_json::from_str(&ran.exits(status).stdout).unwrap();
        assert_eq!(crate::schemas::misfit("audit", &audit), None);
        let commits = audit["commits"].as_array().unwrap().iter();
        let statuses = Vec::from_iter(commits.map(|commit| commit["status"].as_str().unwrap()));
        let statuses = statuses.join(" ");
        (audit, statuses)
    }

    fn release(&self, since: &str) -> Ran {
        let pins = "--policy attestry.toml --evidence ../built";
        let check =
            format!("rm -rf ../built ../release.jsonl; attestry ci check {pins} --key ../jobs.key");
        let files = "--artifacts dist --bundle ../release.jsonl --summary ../summary.json";
        self.job(
            "main",
            "sealer",
            &format!("{check}; attestry ci release {pins} {files} --since {since}"),
        )
    }
}

#[test]
fn every_way_to_merge_leaves_a_receipt_and_the_release_verifies_offline() {
    let forge = Forge::new(RULES);
    let (project, start) = (&forge.project, forge.project.head());
    forge.propose(1, "echo good 1 >code").ok();
    // A gate that runs once more after the merge does not make the change late.
    forge.merge("git merge -q --squash work-1; git commit -qm '<b>squashed</b> | @all'");
    forge.gate(1, "").ok();
    forge.merged(1).ok().says("pushed a receipt for 1 commit");
    let receipt = statement(&project.git(&[
        "-C",
        "../origin.git",
        "show",
        "refs/attestry/@receipts:bundle.intoto.jsonl",
    ]));
    assert_eq!(receipt["subject"][0]["digest"]["gitCommit"], project.head());
    assert_eq!(receipt["subject"][0]["annotations"]["sourceRefs"], json!(["refs/heads/main"]));
    assert_eq!(receipt["predicate"]["verifiedLevels"][0], "SLSA_SOURCE_LEVEL_1");
    assert_eq!(
        crate::schemas::misfit("receipt", &receipt["predicate"]["urn:attestry:receipt:v1"]),
        None
    );

    // Neither does what the task gets later take the receipt away.
    forge.propose(1, "echo bad >code").exits(1);
    forge.merged(1).ok().says("stands");

    forge.propose(2, "echo good 2 >code").ok();
    forge.merge("git merge -q --no-ff --no-edit work-2");
    forge.job("main", "jobs", "attestry ci merged --change 2").exits(2).says("lacks the seal role");
    forge.merged(2).ok();

    // A rebase of two commits replaces the sealer, whose receipts so far still count.
    project.keygen("next");
    project.write("../next.toml", project.signer("next", r#""seal", "relay""#));
    forge.push(3, "main", "cat ../next.toml >>attestry.toml");
    let (head, before) =
        (forge.push(3, "main", "echo good 3 >code"), project.git(&["rev-parse", "main"]));
    forge.check(3).ok();
    forge.gate(3, forge.review_of(3, 1, "APPROVED", &head)).ok();
    forge.merge("git cherry-pick -x main..work-3");
    forge.job("main", "next", &format!("attestry ci merged --change 3 --target {before}")).ok();

    let (audit, statuses) = forge.audit(&start, 0);
    assert_eq!(statuses, "verified verified verified verified");
    assert_eq!(audit["commits"][1]["change"], "3");
    assert_eq!(audit["commits"][1]["approvers"], json!(["github:one"]));
    let print = |options: &str| {
        project.sh(&format!("attestry audit {start}.. --policy attestry.toml {options}"))
    };
    print("").ok().says("4 commits: 4 verified");
    print("--format html").ok().says("&lt;b&gt;squashed");
    print("--format markdown").ok().says(r"`<b>squashed</b>` `\|` `@all`");
    print("--repository https://example.org/fork").exits(4).says("is for the repository");

    forge.release(&start).ok();
    let summary = statement(&project.read("../summary.json")).to_string();
    assert!(summary.contains(&format!("ATTESTRY_SINCE:{start}")), "{summary}");
    let shallow = format!(
        "git clone -q --depth 2 file://$HOME/origin.git ../shallow; cd ../shallow; attestry audit {start}.. --policy attestry.toml"
    );
    project.sh(&shallow).exits(2).says("git fetch --unshallow");
    // With no option, an audit also looks where the drafted jobs push.
    let (usual, drafted) = ("refs/attestry/@receipts", "refs/heads/evidence/@receipts");
    project.git(&["-C", "../origin.git", "update-ref", drafted, usual]);
    project.git(&["-C", "../origin.git", "update-ref", "-d", usual]);
    print("").ok();
    project.sh("mv ../origin.git ../gone.git").ok();
    print("--bundle ../release.jsonl --repository ~/origin.git").ok();
    let offline = format!(
        "cd ..; verify-bundle release.jsonl --policy repo/attestry.toml --artifacts job/dist --since {start}"
    );
    project.sh(&offline).ok().says("came through the gate");
    project
        .sh(&format!("sed -i '$d' ../release.jsonl; {offline}"))
        .exits(4)
        .says("unverified-commit");
}

#[test]
fn only_a_seal_that_saw_the_branch_before_the_merge_makes_a_receipt_timely() {
    let forge = Forge::new(RULES);
    let in_job = |command: &str| {
        forge.project.sh(&format!("cd ../job; attestry {command} --key ../sealer.key"))
    };
    let seal_by_hand = |number| in_job(&format!("seal --task pr-{number} --remote origin"));

    // The clone is from before the push, so its `origin/main` is stale.
    forge.push(1, "main", "echo good 1 >code");
    forge.check(1).ok();
    forge.merge("git merge -q --ff-only work-1");
    in_job("ci gate --change 1 --target origin/main --evidence ../evidence").ok();
    forge.merged(1).exits(4).says("missing-review");
    seal_by_hand(1).ok();
    forge.merged(1).exits(4).says("missing-review");

    forge.propose(2, "echo good 2 >code").ok();
    forge.merge("git merge -q --ff-only work-2");
    seal_by_hand(2).ok();
    forge.merged(2).ok().says("pushed a receipt");
}

#[test]
fn what_got_past_the_gate_stops_the_release_until_it_is_repaired() {
    let forge = Forge::new(RULES);
    let (project, start) = (&forge.project, forge.project.head());

    // A red push, and a fix that passes the gate as any change does.
    forge.merge("echo bad >code; git commit -qam pushed");
    let pushed = project.head();
    forge.propose(1, "echo good 1 >code").ok();
    forge.merge("git merge -q --ff-only work-1");
    forge.merged(1).ok();
    let (audit, statuses) = forge.audit(&start, 4);
    assert_eq!(statuses, "verified unverified");
    assert_eq!(audit["commits"][1]["commit"], pushed);
    forge.release(&start).exits(4).says(&format!("unverified-commit: commit {pushed}"));

    let repair = |step: &str, key: &str, more: &str| {
        let change = format!("--change 2 --target {start} --evidence ../repair");
        forge.job("main", key, &format!("attestry ci {step} {change} {more}"))
    };
    repair("check", "jobs", "").ok();
    // The gate's clone has no branch, as when a job fetches one commit.
    let bare = "git checkout -q --detach; git for-each-ref --format='delete %(refname)' | git update-ref --no-deref --stdin";
    let gate = format!("attestry ci gate --change 2 --target {start} --evidence ../repair");
    forge.job("main", "sealer", &format!("{bare}; {gate}")).ok();
    repair("merged", "sealer", "").exits(4).says("missing-review");
    repair("gate", "sealer", forge.review_of(2, 1, "APPROVED", &project.head())).ok();
    repair("merged", "sealer", "").ok().says("a late receipt for 2 commits");
    assert_eq!(forge.audit(&start, 0).1, "verified late");
    assert_eq!(forge.audit(&format!("{pushed}^"), 0).0["commits"][1]["change"], "2");

    // A change that the gate refused is merged all the same, and approved only then.
    forge.propose(3, "echo '# edited' >>attestry.toml; echo good 3 >code").exits(4);
    let head = project.head();
    forge.merge("git merge -q --squash work-3; git commit -qm forced");
    forge.merged(3).exits(4);
    assert_eq!(forge.audit(&start, 4).1, "unverified verified late");
    let approved = forge.review_of(3, 2, "APPROVED", &head);
    forge.gate(3, approved).ok();
    forge.merged(3).ok().says("a late receipt");
    forge.release(&start).ok();
    assert!(statement(&project.read("../summary.json")).to_string().contains("ATTESTRY_LATE:"));
}
