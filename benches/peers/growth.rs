//! How time, memory and storage grow: each row is one load, at its usual size and at ten times that.

use std::fs;
use std::io::{BufWriter, Write};
use std::time::Instant;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::pkcs8::DecodePrivateKey;
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::measure::{Measured, side_by_side};
use crate::project::{BUNDLE, Project};

const CHECK: &[&str] = &["attestry", "check"];
const VERIFY: &[&str] = &["verify-bundle", "--policy", "attestry.toml"];

pub fn rows() {
    bad_signatures();
    rotated_key();
    many_tests();
    contracts();
    pushes();
    torn_lines();
    large_json();
    long_line();
    mcp_answer();
}

/// `work` is at ten times the size, and `usual` names the usual one.
fn row(work: &str, usual: &str, [few, many]: [Measured; 2]) {
    println!(
        "| {work} | {many} | {usual}: {few} | {:.1} times as long |",
        many.seconds / few.seconds
    );
}

fn sizes(work: &str, usual: &str, [few, many]: [usize; 2]) {
    let (few, many) = (few as f64 / 1000.0, many as f64 / 1000.0);
    println!("| {work} | {many:.0} kB | {usual}: {few:.0} kB | {:.1} times as large |", many / few);
}

fn timed(project: &Project, argv: &[&str]) -> Measured {
    side_by_side(project, [argv], 3)[0]
}

/// For a command that is slow, or that is not the same the second time.
fn once(project: &Project, argv: &[&str]) -> Measured {
    let start = Instant::now();
    project.run(&[&["time", "-f", "%M", "-o", "../peak"], argv].concat());
    let peak: f64 = project.read("../peak").trim().parse().unwrap();
    Measured { seconds: start.elapsed().as_secs_f64(), mebibytes: Some(peak / 1024.0) }
}

fn statement(envelope: &Value) -> Value {
    serde_json::from_slice(&STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap())
        .unwrap()
}

fn append(project: &Project, lines: &str) {
    project.write(BUNDLE, project.read(BUNDLE) + lines);
}

/// A project whose policy has `count` signers, who may all run and seal.
fn with_signers(count: usize, algorithm: &str) -> Project {
    let project = Project::new(algorithm);
    let signers = (1..count).map(|n| {
        project.run(&["attestry", "keygen", "--out", &format!("../{n}"), "--algorithm", algorithm]);
        format!("[signers.s{n}]\nkey = '../{n}.pub'\nroles = ['run', 'seal']\n")
    });
    project.policy(&format!("command = ['true']\n{}", signers.collect::<String>()));
    project
}

/// Replaces the bundle by `attempts` copies of a real attempt, each on a tree of its own and signed
/// by `key`. `alter` is given each run.
fn history(project: &Project, attempts: usize, key: &str, alter: impl Fn(usize, &mut Value)) {
    project.run(&["rm", "-rf", ".attestry", ".git/attestry", ".git/refs/attestry"]);
    project.run(&["attestry", "check", "--no-seal"]);
    project.run(&["attestry", "seal", "--key", key]);
    let lines = project.bundle_lines();
    let [run, mut envelope] = [0, 1].map(|at| serde_json::from_str::<Value>(&lines[at]).unwrap());
    let [mut run, mut seal] = [&run, &envelope].map(statement);
    let key = SigningKey::from_pkcs8_pem(&project.read(key)).unwrap();
    let path = project.command(CHECK).get_current_dir().unwrap().join(BUNDLE);
    let mut bundle = BufWriter::new(fs::File::create(path).unwrap());
    let mut add = |statement: &Value| {
        let payload = statement.to_string();
        let message = format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len());
        let signature = key.sign(message.as_bytes()).to_bytes();
        envelope["payload"] = json!(STANDARD.encode(&payload));
        envelope["signatures"][0]["sig"] = json!(STANDARD.encode(signature));
        writeln!(bundle, "{envelope}").unwrap();
        format!("sha256:{}", hex::encode(Sha256::digest(payload)))
    };
    for number in 0..attempts {
        let tree = hex::encode(Sha256::digest(number.to_le_bytes()));
        for record in [&mut run, &mut seal] {
            record["subject"][0]["digest"] = json!({ "sha256": tree });
        }
        run["predicate"]["treeAfter"] = json!(format!("sha256:{tree}"));
        alter(number, &mut run["predicate"]);
        seal["predicate"]["attempt"] = json!(number + 1);
        seal["predicate"]["records"] = json!([add(&run)]);
        seal["predicate"]["previous"] = json!([add(&seal)]);
    }
    bundle.flush().unwrap();
}

/// Each bad signature is a good one of another message, so none can be refused at a glance.
fn bad_signatures() {
    for (algorithm, name) in [("ed25519", "Ed25519"), ("p256", "P-256")] {
        let measure = |signers| {
            let project = with_signers(signers, algorithm);
            project.run(CHECK);
            let signature = |n: u8| match algorithm {
                "ed25519" => SigningKey::from_bytes(&[7; 32]).sign(&[n]).to_vec(),
                _ => {
                    let key = p256::ecdsa::SigningKey::from_slice(&[7; 32]).unwrap();
                    Signer::<p256::ecdsa::Signature>::sign(&key, &[n]).to_vec()
                }
            };
            let mut line: Value = serde_json::from_str(&project.bundle_lines()[0]).unwrap();
            line["signatures"] =
                (0..64).map(|n| json!({ "sig": STANDARD.encode(signature(n)) })).collect();
            append(&project, &format!("{line}\n"));
            timed(&project, VERIFY)
        };
        let work = format!("verify 64 bad signatures, 100 {name} signers");
        row(&work, "10 signers", [10, 100].map(measure));
    }
}

fn rotated_key() {
    let project = with_signers(100, "ed25519");
    project.run(&["attestry", "keygen", "--out", "../old"]);
    let measure = |attempts, key| {
        history(&project, attempts, key, |_, _| {});
        project.run(CHECK);
        timed(&project, VERIFY)
    };
    let rotated = [200, 2000].map(|attempts| measure(attempts, "../old.key"));
    let work = "verify 2,000 attempts by a rotated key, 100 signers";
    row(work, "200 attempts", rotated);
    row(work, "by a current key", [measure(2000, "../ci.key"), rotated[1]]);
}

/// In each attempt, another test fails.
fn many_tests() {
    let project = Project::new("ed25519");
    let names: Vec<_> =
        (0..5000).map(|n| format!("suite.module_{:02}::test_case_{n:04}", n / 100)).collect();
    let cases: String = names.iter().map(|name| format!("<testcase name='{name}'/>")).collect();
    project.write("../report.xml", format!("<testsuite>{cases}</testsuite>"));
    project.write(".gitignore", "/report.xml\n");
    project.policy("command = ['cp', '../report.xml', '.']\njunit = 'report.xml'");
    let first = timed(
        &project,
        &["sh", "-c", "rm -rf .attestry .git/attestry .git/refs/attestry && attestry check"],
    );
    let [few, many] = [100, 1000].map(|attempts| {
        history(&project, attempts, "../ci.key", |number, run| {
            let tests = &mut run["tests"];
            let mended = tests["failed"].as_array_mut().unwrap().pop();
            let passed = tests["passed"].as_array_mut().unwrap();
            mended.into_iter().for_each(|name| passed.insert(number - 1, name));
            tests["failed"] = json!([passed.remove(number)]);
            tests["counts"] = json!({ "passed": 4999, "failed": 1, "skipped": 0, "flaky": 0 });
        });
        [once(&project, CHECK), timed(&project, CHECK), timed(&project, VERIFY)]
    });
    row("verify 1,000 attempts of 5,000 tests", "100 attempts", [few[2], many[2]]);
    let work = "`check` after 1,000 attempts of 5,000 tests";
    row(work, "after 100", [few[1], many[1]]);
    row(work, "the first attempt", [first, many[1]]);
    row(&format!("{work}, with no index or ref yet"), "after 100", [few[0], many[0]]);
}

/// They lie outside the tree, which would otherwise grow too, and is looked at after each.
fn contracts() {
    let [few, many] = [100, 1000].map(|count| {
        let project = Project::new("ed25519");
        project.write(
            "attestry.toml",
            format!("contracts = '../c'\n{}", project.read("attestry.toml")),
        );
        for n in 0..count {
            let text = "---\ntype: attestry contract\n---\n## Checks\n### a\nAction:\n\n    true\n";
            project.write(&format!("../c/{n}.md"), text);
        }
        let project = project.with_files(3, 100);
        [once(&project, CHECK), timed(&project, VERIFY)]
    });
    row("`check` 1,000 contracts, kept outside the tree", "100 contracts", [few[0], many[0]]);
    row("verify 1,000 contracts", "100 contracts", [few[1], many[1]]);
}

fn pushes() {
    let stored = |attempts| {
        let project = Project::new("ed25519").with_files(3, 100);
        project.policy("shell = 'head -c 15000 /dev/urandom | base64'");
        project.run(&["git", "init", "-q", "--bare", "../remote"]);
        for number in 0..attempts {
            project.write("attempt", format!("{number}"));
            project.run(CHECK);
            project.run(&["attestry", "push", "../remote"]);
        }
        let count = "find ../remote/objects -type f -exec cat {} + | wc -c";
        String::from_utf8(project.run(&["sh", "-c", count])).unwrap().trim().parse().unwrap()
    };
    sizes("stored by a push after each of 60 attempts", "6 attempts", [6, 60].map(stored));
}

fn torn_lines() {
    let measure = |count| {
        let project = Project::new("ed25519");
        project.run(CHECK);
        append(&project, &format!("{}\n", &project.bundle_lines()[0][..1000]).repeat(count));
        timed(&project, VERIFY)
    };
    row("verify past 1,300 torn lines", "130 lines", [130, 1300].map(measure));
}

/// `check`, of a command that prints `output` and is judged by `rule`.
fn judging(rule: &str, output: String) -> Measured {
    let project = Project::new("ed25519");
    project.policy(&format!("command = ['cat', '../output']\n{rule}"));
    project.write("../output", output);
    timed(&project, CHECK)
}

fn large_json() {
    let output = |objects| format!("[{}{{\"a\":1}}]", r#"{"a":1},"#.repeat(objects));
    let measure = |objects| judging("expect = ['jsonpath $[*].a == 1']", output(objects));
    row("`jsonpath` on 800,000 objects", "80,000", [80_000, 800_000].map(measure));
}

fn long_line() {
    let measure = |words| judging(r"figures.n.pattern = 'n=(\d)'", "n=1 ".repeat(words));
    row("a figure's pattern on a line of 10 MB", "1 MB", [250_000, 2_500_000].map(measure));
}

fn mcp_answer() {
    let [few, many] = [1000, 10_000].map(|findings| {
        let project = Project::new("ed25519");
        let result = |n| json!({ "ruleId": format!("r{n}"), "message": { "text": "a warning" } });
        let results: Vec<_> = (0..findings).map(result).collect();
        let run = json!({ "tool": { "driver": { "name": "scanner" } }, "results": results });
        project.write("../scan", json!({ "version": "2.1.0", "runs": [run] }).to_string());
        project.write(".gitignore", "/scan\n");
        project.policy("command = ['cp', '../scan', '.']\nsarif = 'scan'");
        project.run(CHECK);
        let params = json!({ "name": "current_verdict" });
        let call = json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        project.write("../call", call.to_string());
        let ask = ["sh", "-c", "attestry mcp < ../call"];
        (timed(&project, &ask), project.run(&ask).len())
    });
    row("MCP `current_verdict`, 10,000 findings", "1,000", [few.0, many.0]);
    sizes("its answer", "1,000 findings", [few.1, many.1]);
}
