//! What `init --ci` writes. `.ci/try-forges` runs it.

use crate::support::*;

const SOURCE: &str = "o/attestry@0000000000000000000000000000000000000000";

/// A project on `forge` with a drafted policy, saved with CRLF, and how `init --ci` ended there.
fn drafted(forge: &str, options: &str) -> (Project, Ran) {
    let project = Project::empty();
    project.write("package-lock.json", "{}");
    drafted_in(
        project,
        "[checks.py]\ncommand = ['pytest']\nproducts = ['dist/*']\n",
        forge,
        options,
    )
}

fn drafted_in(project: Project, checks: &str, forge: &str, options: &str) -> (Project, Ran) {
    project.write("../checks.toml", checks);
    let ran = project.sh(&format!(
        "unset ATTESTRY_KEY; git remote add origin git@{forge}.com:o/r.git
         attestry init --no-try -- true >&2; cat ../checks.toml >>attestry.toml
         sed -i.old 's/$/\r/' attestry.toml; rm *.old
         attestry init --ci {forge} --source {SOURCE} {options}"
    ));
    (project, ran)
}

#[test]
fn the_policy_then_trusts_the_jobs_and_not_the_local_key_and_nothing_is_overwritten() {
    let (project, ran) = drafted("github", "--reviewer One --reviewer github:two");
    ran.ok().says("gh secret set SEALER_KEY");
    project.write("../finish.sh", &ran.stdout);
    project.sh("bash -n ../finish.sh").ok();
    project.sh("grep -r 'npm@11 ci .* --ignore-scripts' .github/workflows").ok();
    let policy = project.read("attestry.toml");
    assert!(!policy.contains("signers.local") && !policy.replace("\r\n", "").contains('\n'));
    assert!(policy.contains(r#"people = ["github:One", "github:two"]"#), "{policy}");
    assert_eq!(project.sh("git grep --untracked -c 'PRIVATE KEY'").exits(1).stdout, "");
    project.attestry(&["init", "--ci", "github"]).exits(2).says("never overwritten");
    assert_eq!(project.read("attestry.toml"), policy);

    let (project, ran) = drafted("gitlab", "--reviewer 'a/team'");
    ran.exits(2).says("nothing was changed");
    assert!(project.read("attestry.toml").contains("signers.local"));
    project.attestry(&["init", "--ci", "gitlab"]).ok().says("only \"gitlab:o\" can approve");
}

#[test]
fn every_blank_is_named_and_one_error_says_all_that_a_second_try_takes() {
    for forge in ["github", "gitlab"] {
        let project = Project::empty();
        let init = |more: &str| project.sh(&format!("attestry init --ci {forge} {more}"));
        let bare = init("--no-try -- true");
        assert_eq!(bare.ok().stdout.contains("First replace OWNER/PROJECT"), forge == "gitlab");
        let file =
            if forge == "github" { ".github/workflows/attestry.yml" } else { ".gitlab-ci.yml" };
        let blanks = project.sh(&format!("grep -n OWNER/attestry {file} | cut -d: -f1"));
        bare.says(&format!("{file}, line {}\n", blanks.stdout.trim_end().replace('\n', ", ")));

        let source = format!("--source {SOURCE} --reviewer one");
        let again = init(&source);
        let remove = again.exits(2).stderr.split("  ").find(|it| it.starts_with("(cd ")).unwrap();
        project.sh(remove).ok();
        init(&source).ok().says("jobs.key");
        project.sh(&format!("grep -r OWNER/attestry .{forge}*")).exits(1);
        let policy = project.read("attestry.toml");
        assert!(policy.contains(":one") && policy.matches("[signers.jobs]").count() == 1);

        // Once the forge has the keys, the same signers cannot be written again.
        project.sh("rm ../.config/attestry/*/*.key").ok();
        init(&source).exits(2).says("&& rm .git").says("restore attestry.toml");
        assert_eq!(project.sh("find ../.config -name jobs.key").ok().stdout, "");
        if forge == "github" {
            let local = project.check(&[]);
            assert!(local.exits(4).stdout.contains("attestry check --advisory"), "{local:?}");
            project.check(&["--advisory"]).ok();
        }
    }
}

#[test]
fn an_ignored_file_that_no_job_would_make_is_named() {
    for (setup, is_named) in [("", true), ("setup = [['make', '_version.py']]", false)] {
        let check =
            format!("[checks.py]\ncommand = ['pytest']\nuse_ignored = ['_version.py']\n{setup}\n");
        let (_project, ran) = drafted_in(Project::empty(), &check, "github", "");
        assert_eq!(ran.ok().stderr.contains("the ignored _version.py"), is_named);
    }
}

#[test]
fn a_job_installs_what_the_checks_name_and_only_products_get_a_release() {
    for forge in ["github", "gitlab"] {
        let find =
            |project: &Project, text: &str| project.sh(&format!("grep -r '{text}' .{forge}*"));
        let (full, _) = drafted(forge, "");
        let (bare, ran) = drafted_in(Project::empty(), "", forge, "");
        ran.ok().says("no job for releases");
        for text in ["since-added", "npm@11", "pytest >>"] {
            find(&full, text).ok();
            find(&bare, text).exits(1);
        }
        find(&full, "apt-get install .* npm").exits((forge == "github").into());
    }
}

#[test]
#[ignore = "needs python3"]
fn of_a_python_project_only_named_packages_are_installed() {
    let project = Project::empty();
    let lines = "\u{feff}a==1 \\\r\n  --hash=sha256:0\r\n-e .\r\n./b\r\nc @ file:///c\r\nd --no-binary d # why\r\n";
    project.write("requirements.txt", lines);
    let manifest = "[project]\nname = 'own'\ndependencies = ['e[x]>=2']\n[dependency-groups]\ndev = ['own[y]', 'f', { include-group = 'g' }]\n";
    project.write("pyproject.toml", manifest);
    let script = include_str!("../../../src/init/ci/python-wanted.txt");
    project.sh(&format!("venv=..\n{script}")).ok();
    assert_eq!(project.read("../wanted"), "a==1\nd\ne[x]>=2\nf\n");
}

#[test]
#[ignore = "needs actionlint, zizmor, shellcheck and check-jsonschema"]
fn the_drafts_pass_their_linters() {
    for options in ["", "--keyless"] {
        let (project, ran) = drafted("github", options);
        ran.ok();
        project.sh("actionlint; zizmor --offline --strict-collection .github/workflows").ok();
        // actionlint compares inputs only with an action that it can read.
        project.write("action.yml", include_str!("../../../action.yml"));
        project.sh(&format!("sed -i.old 's|{SOURCE}|./|' .github/workflows/*; actionlint")).ok();
        project.sh("sed -i.old 's/ step: / stap: /' .github/workflows/*.yml; actionlint").exits(1);

        let (project, ran) = drafted("gitlab", options);
        ran.ok();
        // The schema is of the document that follows the inputs.
        let jobs = "for file in .gitlab/*.yml; do [ ! -e $file ] || sed '1,/^---/d' $file >${file##*/}; done";
        let lint = "check-jsonschema --builtin-schema vendor.gitlab-ci .gitlab-ci.yml *.yml";
        project.sh(&format!("shopt -s nullglob; {jobs}; {lint}")).ok();
    }
}

#[test]
fn a_policy_that_takes_an_organisations_signers_gets_the_gate_and_the_jobs_and_keeps_them() {
    let project = Project::empty();
    project.write("../org.toml", project.policy_text(PASSING));
    let own =
        "version = 2\nrepository = 'https://github.com/o/r'\n[checks.own]\ncommand = ['true']\n";
    project.write("attestry.toml", own);
    project.sh("attestry init --gate").exits(2).says("--org-policy");
    project.sh("attestry init --gate --org-policy ../org.toml").ok();
    let gated = project.read("attestry.toml");
    assert!(gated.contains("default_branch"), "{gated}");

    let under =
        |script: &str| project.sh(&format!("export ATTESTRY_ORG_POLICY=../org.toml; {script}"));
    under("attestry init --ci github --reviewer one").exits(2).says("organisation's policy");
    under("attestry init --ci github").ok().says("<SEALER.key");
    assert_eq!(project.read("attestry.toml"), gated);
    assert!(project.read(".github/workflows/attestry.yml").contains("step: gate"));
    under("attestry check --dry-run").ok();

    let start = "rm attestry.toml; git remote add origin https://github.com/o/r";
    under(&format!("{start}; attestry init --no-try -- true")).ok();
    assert!(!project.read("attestry.toml").contains("[signers"));
}
