//! `attestry keygen`, key files and `env:`.

use std::os::unix::fs::PermissionsExt;

use super::pki::{ED25519, P256, P384, RSA};
use super::*;

const PASSPHRASE: &str = "correct horse";

#[test]
fn keygen_writes_a_private_pair_that_signs() {
    for algorithm in ["ed25519", "p256"] {
        let bench = Bench::new();
        let made = bench.project.attestry(&["keygen", "--out", "../it", "--algorithm", algorithm]);
        let mode = std::fs::metadata(bench.path("it.key")).unwrap().permissions().mode();
        assert_eq!(mode & 0o777, 0o600);
        bench.signs("../it.key");
        assert_eq!(signature(&bench.project.lines()[0])["keyid"], made.ok().stdout.trim_end());
    }
}

#[test]
fn keygen_never_overwrites_or_leaves_half_a_pair() {
    let project = Project::empty();
    let before = project.read("../ci.key");
    project.attestry(&["keygen", "--out", "../ci"]).exits(2).says("never overwritten");
    assert_eq!(project.read("../ci.key"), before);
    project.write("../half.pub", "mine");
    project.attestry(&["keygen", "--out", "../half"]).exits(2).says("never overwritten");
    assert_eq!(project.read("../half.pub"), "mine");
    assert!(!project.home.join("half.key").exists());
}

#[test]
fn keygen_puts_no_private_key_where_git_would_commit_it() {
    let project = Project::new(PASSING);
    std::os::unix::fs::symlink(project.root.join("src"), project.home.join("link")).unwrap();
    for prefix in ["k", "new/folder/k", "../link/k", "out/../k"] {
        project.attestry(&["keygen", "--out", prefix]).exits(2).says("git would commit");
    }
    project.attestry(&["keygen", "--out", "out/k"]).ok();
    assert_eq!(project.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_key_in_a_variable_signs_and_never_reaches_the_check_or_its_record() {
    let mut bench = Bench::new();
    bench.project.keygen("it");
    let pem = bench.project.read("../it.key");
    let body = pem.lines().nth(1).unwrap();
    bench.refuses("env:PLAIN", "PLAIN is empty or not set");
    bench.set("PLAIN", &pem);
    bench.signs("env:PLAIN");
    bench.withheld("PLAIN");
    for key in ["env:PLAIN", "../it.key"] {
        bench.project.write("../copy.pem", &pem);
        bench.redacts(key, "sed -n 2p ../copy.pem", body);
    }
}

#[test]
fn a_key_given_in_place_of_its_name_is_not_printed() {
    let mut bench = Bench::new();
    let pem = bench.project.read("../ci.key");
    let body = pem.lines().nth(1).unwrap();
    let as_option = bench.check(&pem);
    bench.set("ATTESTRY_KEY", &pem);
    let as_variable = run(bench.command(ATTESTRY).arg("check"));
    bench.project.write("../it.pub", &pem);
    bench.trust(TELLING);
    let in_policy = bench.project.attestry(&["verify", "--policy", "attestry.toml"]);
    for ran in [&as_option, &as_variable, &in_policy] {
        assert!(!format!("{:?}", ran.exits(2)).contains(body), "{ran:?}");
    }
    as_option.says("env:NAME");
    as_variable.says("env:NAME");
    in_policy.says("this is a private key");
}

#[test]
#[ignore = "needs openssl"]
fn openssl_reads_generated_keys_and_verifies_their_signatures() {
    for algorithm in ["ed25519", "p256"] {
        let bench = Bench::new();
        bench.project.attestry(&["keygen", "--out", "../it", "--algorithm", algorithm]).ok();
        assert_eq!(bench.shell("openssl pkey -in it.key -pubout"), bench.project.read("../it.pub"));
        bench.signs("../it.key");
        bench.openssl_agrees();
    }
}

#[test]
#[ignore = "needs openssl"]
fn every_form_that_openssl_writes_signs() {
    let mut bench = Bench::new();
    bench.set("ATTESTRY_KEY_PASSPHRASE", PASSPHRASE);
    let encrypt = "pkcs8 -topk8 -passout env:ATTESTRY_KEY_PASSPHRASE";
    let pkcs8 = [
        "pkey -text".into(),
        "pkcs8 -topk8 -nocrypt -outform DER".into(),
        encrypt.into(),
        format!("{encrypt} -outform DER -v2 aes-128-cbc -v2prf hmacWithSHA1"),
        format!("{encrypt} -scrypt -scrypt_N 1024"),
    ];
    let sec1 = ["ec", "ec -outform DER", "ec -no_public", "ec -conv_form compressed"];
    for (algorithm, own_forms) in [(ED25519, [].as_slice()), (P256, &sec1)] {
        bench.shell(&format!(
            "openssl genpkey {algorithm} -out k; openssl pkey -in k -pubout -out it.pub"
        ));
        for form in pkcs8.iter().map(String::as_str).chain(own_forms.iter().copied()) {
            bench.shell(&format!("openssl {form} -in k -out it.key"));
            bench.signs("../it.key");
        }
    }
    bench.shell("openssl ecparam -name prime256v1 -genkey -out it.key; openssl pkey -in it.key -pubout -out it.pub");
    bench.signs("../it.key");
}

#[test]
#[ignore = "needs openssl and ssh-keygen"]
fn other_kinds_of_key_are_refused_by_name() {
    let bench = Bench::new();
    for (script, cause) in [
        (format!("openssl genpkey {RSA} -out k"), "RSA keys"),
        ("openssl rsa -in k -traditional -out k2; mv k2 k".into(), "RSA keys"),
        (format!("openssl genpkey {P384} -out k"), "P-384 keys"),
        ("openssl genpkey -algorithm ed448 -out k".into(), "Ed448 keys"),
        ("openssl ecparam -name secp256k1 -genkey -out k".into(), "secp256k1 keys"),
        (
            format!("openssl genpkey {P256} | openssl ec -aes256 -passout pass:1234 -out k"),
            "obsolete",
        ),
        ("rm k; ssh-keygen -q -t ecdsa -b 521 -N secret -f k".into(), "P-521 keys"),
    ] {
        bench.shell(&script);
        bench.refuses("../k", cause);
    }
}

/// `../it` needs the passphrase, and keeps it from the check.
fn needs_the_passphrase(mut bench: Bench, key: &str) {
    bench.refuses(key, "put it in ATTESTRY_KEY_PASSPHRASE");
    bench.set("ATTESTRY_KEY_PASSPHRASE", "wrong horse");
    bench.refuses(key, "does not open this key");
    bench.set("ATTESTRY_KEY_PASSPHRASE", PASSPHRASE);
    bench.signs(key);
    bench.withheld("ATTESTRY_KEY_PASSPHRASE");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn openssh_keys_sign_under_the_fingerprint_that_ssh_keygen_prints() {
    for (kind, cipher) in [("ed25519", "aes256-ctr"), ("ecdsa", "aes256-gcm@openssh.com")] {
        let bench = Bench::new();
        bench.shell(&format!("ssh-keygen -q -t {kind} -N '' -f it"));
        bench.signs("../it");
        let fingerprint = bench.shell("ssh-keygen -lf it.pub | cut -d' ' -f2");
        assert_eq!(signature(&bench.project.lines()[0])["keyid"], fingerprint.trim_end());
        bench.refuses("../it.pub", "ssh-agent:FILE");
        bench.shell(&format!("ssh-keygen -q -p -a 2 -Z {cipher} -P '' -N '{PASSPHRASE}' -f it"));
        needs_the_passphrase(bench, "../it");
    }
}

#[test]
#[ignore = "needs cosign"]
fn a_cosign_key_signs_with_a_passphrase_or_an_empty_one() {
    let bench = Bench::new();
    let generate = |passphrase: &str| {
        bench.shell(&format!("rm -f it.*; COSIGN_PASSWORD='{passphrase}' cosign generate-key-pair --output-key-prefix it"))
    };
    generate("");
    bench.signs("../it.key");
    generate(PASSPHRASE);
    needs_the_passphrase(bench, "../it.key");
}

#[test]
#[ignore = "needs openssl and python3"]
fn a_passphrase_is_asked_for_on_the_terminal_and_not_echoed() {
    let bench = Bench::new();
    bench.project.keygen("it");
    bench.shell(&format!(
        "openssl pkcs8 -topk8 -in it.key -passout 'pass:{PASSPHRASE}' -out locked"
    ));
    bench.trust(PASSING);
    let typist = "
import os, pty, sys, termios, time
child, terminal = pty.fork()
if child == 0:
    os.execvp('attestry', ['attestry', 'check', '--key', '../locked'])
seen = b''
while b'passphrase of' not in seen:
    seen += os.read(terminal, 999)
while termios.tcgetattr(terminal)[3] & termios.ECHO:
    time.sleep(0.01)
os.write(terminal, sys.argv[1].encode() + b'\\n')
try:
    while chunk := os.read(terminal, 999):
        seen += chunk
except OSError:
    pass
print(seen)
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))";
    let typed = run(bench.command("python3").args(["-c", typist, PASSPHRASE]));
    assert!(!typed.ok().stdout.contains(PASSPHRASE), "{typed:?}");
    bench.project.verify(&[]).verified();
}
