//! Times attestry beside its peers, in one run on one machine, and prints a Markdown table.
//!
//! `cargo bench` runs every row; `cargo bench -- WORD` those whose name has that word. It needs
//! git, GNU time, `unshare`, `in-toto-run` and `cosign` on PATH.

mod audit;
mod gate;
mod growth;
mod measure;
mod project;
mod reading;
mod reuse;

use std::hint::black_box;
use std::time::Instant;

use ed25519_dalek::{Signer, SigningKey};
use measure::{Measured, side_by_side};
use project::{BUNDLE, Project};
use sha2::{Digest, Sha256};

const RUN: [&str; 6] = ["attestry", "run", "--name", "test", "--", "true"];

fn main() {
    let rows: &[(&str, fn())] = &[
        ("gate", gate::gate),
        ("tiny", tiny_repository),
        ("large", large_repository),
        ("one", verify_one_attempt),
        ("output", large_output),
        ("records", verify_many_records),
        ("append", append),
        ("files", many_files),
        ("junit", many_tests),
        ("reading", reading::reading),
        ("missing", reuse::missing),
        ("hook", reuse::hook),
        ("jobs", reuse::jobs),
        ("sandbox", reuse::sandbox),
        ("audit", audit::rows),
        ("growth", growth::rows),
    ];
    let wanted: Vec<String> =
        std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    println!("| Work | attestry | Beside | Ratio |\n|---|---|---|---|");
    for (name, row) in rows {
        if wanted.is_empty() || wanted.iter().any(|word| name.contains(word)) {
            row();
        }
    }
}

fn faster(work: &str, ours: Measured, peer: &str, theirs: Measured) {
    println!(
        "| {work} | {ours} | {peer}: {theirs} | {:.1} times as fast |",
        theirs.seconds / ours.seconds
    );
}

fn longer(work: &str, ours: Measured, floor: &str, seconds: f64) {
    let beside = Measured { seconds, mebibytes: None };
    println!(
        "| {work} | {ours} | {floor}: {beside} | {:.2} times as long |",
        ours.seconds / seconds
    );
}

fn run_beside_in_toto(work: &str, project: &Project, runs: usize) {
    let in_toto = "in-toto-run -n test --signing-key ../ci.key -d .. -m . -p . -- true";
    let [ours, theirs] =
        side_by_side(project, [&RUN, &in_toto.split(' ').collect::<Vec<_>>()], runs);
    faster(work, ours, "`in-toto-run -m . -p .`", theirs);
}

fn tiny_repository() {
    run_beside_in_toto("`run -- true`, 3 files", &Project::new("ed25519").with_files(3, 100), 21);
}

fn large_repository() {
    let project = Project::new("ed25519").with_files(20_000, 10_000);
    run_beside_in_toto("`run -- true`, 20,000 files, 200 MB", &project, 7);
    let forget = "rm -rf .git/attestry-hashes ../.cache ../attestry-cache && sync";
    let first = measure::median((0..3).map(|_| {
        project.run(&["sh", "-c", forget]);
        measure::seconds(&project, &RUN)
    }));
    let [later] = side_by_side(&project, [&RUN], 3);
    let first = Measured { seconds: first, mebibytes: None };
    longer("the first such run, which copies the tree", first, "a later one", later.seconds);
}

/// Both check the same P-256 seal, whose subject is the digest of the tree's manifest.
fn verify_one_attempt() {
    let project = Project::new("p256").with_files(3, 100);
    verify_beside_cosign("verify one attempt, `--subject`", &project);
    let project = Project::new("p256").with_files(3, 100);
    project.run(&["git", "remote", "add", "origin", "https://example.org/shop.git"]);
    verify_beside_cosign("the same, where git must be asked for `origin`", &project);
}

fn verify_beside_cosign(work: &str, project: &Project) {
    project.run(&["attestry", "check"]);
    project.write("../manifest", project.run(&["attestry", "tree", "--manifest"]));
    project.write("../seal.json", project.bundle_lines().pop().unwrap());
    let cosign = "unshare -rn cosign verify-blob-attestation --key ../ci.pub --insecure-ignore-tlog \
                  --type urn:attestry:seal:v1 --signature ../seal.json ../manifest";
    let tree = project.tree();
    let commands: [&[&str]; 3] = [
        &Project::verify(&tree),
        &cosign.split_whitespace().collect::<Vec<_>>(),
        &["unshare", "-rn", "true"],
    ];
    let [ours, mut theirs, offline] = side_by_side(project, commands, 41);
    // Taking its network away is not cosign's own time.
    theirs.seconds -= offline.seconds;
    faster(work, ours, "`cosign verify-blob-attestation`", theirs);
}

fn large_output() {
    let project = Project::new("ed25519").with_files(3, 100);
    let line = |n: usize| {
        format!(
            "[{n:>6}] test suite::module_{}::case_{n} ... ok in {} ms (see https://ci.example/job/{n})\n",
            n % 97,
            n % 13
        )
    };
    let mut block: Vec<u8> = (0..20_000).flat_map(|n| line(n).into_bytes()).collect();
    block.truncate(1_000_000);
    project.write("../log", &block);
    let command: Vec<&str> =
        RUN[..5].iter().copied().chain(["cat"]).chain(["../log"; 1000]).collect();
    let [ours] = side_by_side(&project, [&command], 5);
    let hashing = measure::median((0..5).map(|_| {
        let (start, mut hasher) = (Instant::now(), Sha256::new());
        (0..1000).for_each(|_| hasher.update(black_box(&block)));
        black_box(hasher.finalize());
        start.elapsed().as_secs_f64()
    }));
    longer("a command that prints 1 GB, redacted", ours, "SHA-256 alone", hashing);
}

/// Seconds for `count` signature checks on a message of that length, shared among all cores.
fn signature_floor(count: usize, length: usize) -> f64 {
    let (key, message) = (SigningKey::from_bytes(&[7; 32]), vec![1; length]);
    let (signature, public) = (key.sign(&message), key.verifying_key());
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let start = Instant::now();
    std::thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| {
                (0..count / cores)
                    .for_each(|_| public.verify_strict(black_box(&message), &signature).unwrap())
            });
        }
    });
    start.elapsed().as_secs_f64()
}

fn verify_many_records() {
    for (count, written) in [(10_000, "10,000"), (100_000, "100,000")] {
        let project = Project::new("ed25519").with_files(3, 100);
        let length = project.fill_bundle(count);
        let [ours] = side_by_side(&project, [&Project::verify(&project.tree())], 3);
        let floor = measure::median((0..3).map(|_| signature_floor(count, length)));
        longer(
            &format!("verify {written} records"),
            ours,
            "`verify_strict` alone, on all cores",
            floor,
        );
    }
}

fn append() {
    let project = Project::new("ed25519").with_files(3, 100);
    project.fill_bundle(100_000);
    // Both are named, or only one would have to ask git for the branch.
    let [old, new] = [BUNDLE, ".attestry/new.jsonl"]
        .map(|bundle| [&RUN[..2], &["--bundle", bundle], &RUN[2..]].concat());
    let [full, empty] = side_by_side(&project, [&old, &new], 41);
    longer("`run -- true`, bundle of 100,000 records", full, "a new bundle", empty.seconds);
}

fn many_files() {
    let [few, many] = [20_000, 200_000]
        .map(|count| side_by_side(&Project::new("ed25519").with_files(count, 100), [&RUN], 3)[0]);
    println!(
        "| `run -- true`, 200,000 small files | {many} | 20,000 of them: {few} | {:.1} times as long |",
        many.seconds / few.seconds
    );
}

fn many_tests() {
    let project = Project::new("ed25519");
    let case = |n: usize| {
        format!(
            "<testcase classname=\"suite.module_{}\" name=\"test_case_{n}\" time=\"0.01\"/>\n",
            n % 500
        )
    };
    project.write(
        "../report.xml",
        format!(
            "<testsuite name=\"all\">\n{}</testsuite>",
            (0..100_000).map(case).collect::<String>()
        ),
    );
    project.write(".gitignore", "/report.xml\n");
    project
        .policy("command = ['cp', '../report.xml', '.']\njunit = 'report.xml'\nmin_tests = 100000");
    let both = "rm -rf .attestry .git/attestry .git/refs/attestry && attestry check && verify-bundle --policy attestry.toml";
    let [ours] = side_by_side(&project, [&["sh", "-c", both]], 5);
    println!("| record, seal and verify a report of 100,000 tests | {ours} | | |");
}
