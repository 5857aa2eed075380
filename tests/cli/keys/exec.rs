//! `exec:`, and what happens when a signer fails.

use super::*;

const EXAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/kms/openssl-key");
const KEY: &str = "exec:../signer";

/// Makes `../signer`. A shell writes it, since a file that this process has open for writing
/// while another test forks cannot be executed.
fn install(bench: &Bench, script: &str) {
    bench.project.write("../script", format!("#!/bin/sh\n{script}\n"));
    bench.shell("install script signer");
}

/// A bench whose `../signer` runs `first`, and then the example.
fn with_example(algorithm: &str, first: &str) -> Bench {
    let mut bench = Bench::new();
    bench.project.attestry(&["keygen", "--out", "../it", "--algorithm", algorithm]).ok();
    bench.set("KMS_KEY", bench.path("it.key"));
    install(&bench, &format!("{first}\nexec '{EXAMPLE}' \"$@\""));
    bench
}

#[test]
#[ignore = "needs openssl"]
fn the_example_program_signs_and_may_name_its_secrets() {
    for algorithm in ["ed25519", "p256"] {
        let mut bench = with_example(algorithm, "[ $1 = sign ] || echo secret-variable: PLAIN");
        bench.set("PLAIN", "an ordinary looking value");
        bench.signs(KEY);
        bench.withheld("PLAIN");
        bench.isolates(KEY, "grep -q PRIVATE ../it.key");
    }
}

#[test]
fn a_program_that_cannot_sign_stops_the_run_before_it_starts() {
    let mut bench = Bench::new();
    bench.refuses(KEY, "no such program");
    let on_sign = |script: &str| format!("[ $1 = sign ] || exec cat ../ci.pub\n{script}");
    for (script, cause) in [
        ("echo hello".into(), "expected a public key"),
        (on_sign("echo 'the service is down' >&2; exit 1"), "the service is down"),
        (on_sign("true"), "not a signature in base64"),
        (on_sign("echo AAAA"), "does not verify"),
    ] {
        install(&bench, &script);
        bench.refuses(KEY, cause);
    }
    install(&bench, "exec sleep 600");
    bench.set("ATTESTRY_KEY_TIMEOUT", "50ms");
    bench.refuses(KEY, "no answer in 50ms");
}

#[test]
#[ignore = "needs openssl"]
fn a_signer_that_fails_after_the_check_loses_nothing() {
    let bench = with_example("p256", "[ ! -e ../ran ] || exit 1");
    bench.trust(&format!("{TELLING}allow = ['imported']"));
    let failed = bench.check(KEY);
    let advice = failed.exits(2).stderr.split_once("the next seal here signs it, or: ").unwrap().1;
    let command = advice.split("   (").next().unwrap();
    bench.shell(&format!("rm ran; cd repo; export ATTESTRY_KEY={KEY}; {command}; attestry seal"));
    bench.project.verify(&[]).verified();
    assert!(bench.project.last("check")["stdout"].to_string().contains("HOME="));
}

#[test]
#[ignore = "needs openssl"]
fn a_program_that_changed_during_the_check_is_not_run_again() {
    let bench = with_example("ed25519", "");
    bench.trust("[checks.test]\nshell = 'echo \"# edited\" >> ../signer'\nsandbox = false");
    bench.check(KEY).exits(2).says("changed while attestry ran").says("attestry wrap");
    bench.signs(KEY);
}
