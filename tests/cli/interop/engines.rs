//! The example Rego, under the engines that people run it with.

use super::*;

/// Real verdicts and other inputs, each with the reason for denying it; the first has none.
fn inputs() -> (Project, Vec<(String, &'static str)>) {
    let project = Project::new("");
    project.keygen("scanner");
    let flaky = "[checks.test]\nshell = \"test ! -e ../broken\"\nallow = [\"flaky\"]\n";
    project.policy(&[BUILD, flaky, &project.signer("scanner", r#""attest""#)].concat());
    project.check(&[]).ok();
    project.write("../sbom.json", SBOM);
    let verdict = |options: &str| {
        project.verify(&words(&format!("--with-statements {options}"))).json.to_string()
    };
    attest(&project, "lead", "out/app").ok();
    attest(&project, "scanner", "src/a.txt").ok();
    let mut inputs = vec![(verdict("--artifact out/app"), "out/app has no SBOM")];
    attest(&project, "scanner", "out/app").ok();
    inputs.insert(0, (verdict("--artifact out/app"), ""));
    inputs.push((verdict("--artifact out/app --artifact src/a.txt"), "not verified"));
    inputs.push((verdict(""), "no artifact"));
    inputs.push(("{}".into(), "not verified"));

    let example = std::fs::read(source("keys-example/ci.pub")).unwrap();
    project.write("../example.pub", example);
    project.write(
        "../policy.toml",
        project.read("attestry.toml") + &project.signer("example", r#""run""#) + "example = true",
    );
    inputs.push((verdict("--artifact out/app --policy ../policy.toml"), "example key"));
    project.write("../broken", "");
    project.check(&["test"]).ok();
    inputs.push((verdict("--artifact out/app"), "check:test is flaky"));
    (project, inputs)
}

#[test]
#[ignore = "needs opa and conftest"]
fn opa_and_conftest_allow_a_good_verdict_and_deny_all_else() {
    let (project, inputs) = inputs();
    let rules = source("examples/rego");
    let engine =
        |program: &str, line: &str| run(project.command(program).args(words(line)).arg(&rules));
    let opa =
        |query: &str| engine("opa", &format!("eval --fail --input ../verdict.json {query} --data"));
    let conftest = || engine("conftest", "test ../verdict.json --policy");
    for (input, reason) in inputs {
        project.write("../verdict.json", input);
        let status = i32::from(!reason.is_empty());
        opa("data.main.allow=true").exits(status);
        opa("data.main.deny").ok().says(reason);
        conftest().exits(status).says(reason);
    }

    // What a verifier that gave no verdict leaves behind.
    project.write("../verdict.json", "");
    assert_ne!(opa("data.main.allow=true").status, 0);
    assert_ne!(conftest().status, 0);
}
