//! Scratch repositories and bundles of a given size.

use std::fs;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ed25519_dalek::pkcs8::DecodePrivateKey;
use ed25519_dalek::{Signer, SigningKey};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub const BUNDLE: &str = ".attestry/main.intoto.jsonl";

pub struct Project {
    home: tempfile::TempDir,
    root: PathBuf,
}

impl Project {
    pub fn new(algorithm: &str) -> Self {
        // Not a hidden folder: Express serves no file from below one, so its tests would fail.
        let home = tempfile::TempDir::with_prefix("bench-").unwrap();
        let project = Self { root: home.path().join("repo"), home };
        fs::create_dir(&project.root).unwrap();
        project.run(&["git", "init", "-q", "-b", "main"]);
        project.run(&["attestry", "keygen", "--out", "../ci", "--algorithm", algorithm]);
        project.policy("command = ['true']");
        project
    }

    pub fn policy(&self, check: &str) {
        self.write("attestry.toml", format!("version = 1\n[signers.ci]\nkey = '../ci.pub'\nroles = ['run', 'seal']\n[checks.test]\n{check}\n"));
    }

    /// Commits `count` distinct files of `size` bytes, a hundred to a folder.
    pub fn with_files(self, count: usize, size: usize) -> Self {
        for n in 0..count {
            let line = format!("line of file {n}\n");
            self.write(
                &format!("src/{}/{n}.txt", n / 100),
                &line.repeat(size / line.len() + 1)[..size],
            );
        }
        // One pack, as in a clone: in-toto would otherwise also hash an object file for each.
        self.run(&["git", "-c", "core.bigFileThreshold=1", "add", "-A"]);
        self.run(&[
            "git",
            "-c",
            "user.name=bench",
            "-c",
            "user.email=bench@example.org",
            "-c",
            "gc.auto=0",
            "commit",
            "-qm",
            "files",
        ]);
        self.run(&["sync"]);
        self
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// The environment holds a credential, so that redaction has a value to look for.
    pub fn command(&self, argv: &[&str]) -> Command {
        let built = Path::new(env!("CARGO_BIN_EXE_attestry")).parent().unwrap();
        let path = std::env::join_paths(
            [built.into()]
                .into_iter()
                .chain(std::env::split_paths(&std::env::var_os("PATH").unwrap())),
        )
        .unwrap();
        // With a full path the program is spawned without a copy of this process being made first.
        let program = std::env::split_paths(&path)
            .map(|folder| folder.join(argv[0]))
            .find(|program| program.is_file());
        let mut command =
            Command::new(program.unwrap_or_else(|| panic!("{} is not on PATH", argv[0])));
        command.args(&argv[1..]).current_dir(&self.root).stdin(Stdio::null()).env_clear();
        command.env("PATH", path).env("HOME", self.home.path()).env("ATTESTRY_KEY", "../ci.key");
        command.env("DEPLOY_TOKEN", "b7Qm2xV9kLp4Zr8TnW3c");
        command
    }

    pub fn run(&self, argv: &[&str]) -> Vec<u8> {
        let output = self.command(argv).output().unwrap();
        assert!(output.status.success(), "{argv:?}: {}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    pub fn tree(&self) -> String {
        String::from_utf8(self.run(&["attestry", "tree"])).unwrap().trim().into()
    }

    pub fn verify(tree: &str) -> [&str; 6] {
        ["verify-bundle", BUNDLE, "--policy", "attestry.toml", "--subject", tree]
    }

    pub fn bundle_lines(&self) -> Vec<String> {
        self.read(BUNDLE).lines().map(String::from).collect()
    }

    /// Makes a sealed bundle of `count` runs: copies of a real one, each with its own nonce and
    /// signature. Returns the length of a payload.
    pub fn fill_bundle(&self, count: usize) -> usize {
        self.run(&["attestry", "check", "--no-seal"]);
        let mut envelope: Value = serde_json::from_str(&self.read(BUNDLE)).unwrap();
        let payload =
            String::from_utf8(STANDARD.decode(envelope["payload"].as_str().unwrap()).unwrap())
                .unwrap();
        let nonce =
            serde_json::from_str::<Value>(&payload).unwrap()["predicate"]["meta"]["nonce"].take();
        let key = SigningKey::from_pkcs8_pem(&self.read("../ci.key")).unwrap();
        let mut bundle = BufWriter::new(fs::File::create(self.root.join(BUNDLE)).unwrap());
        for n in 0..count {
            let payload = payload.replace(
                nonce.as_str().unwrap(),
                &hex::encode(&Sha256::digest(n.to_le_bytes())[..16]),
            );
            let signature = key.sign(
                format!("DSSEv1 28 application/vnd.in-toto+json {} {payload}", payload.len())
                    .as_bytes(),
            );
            envelope["payload"] = json!(STANDARD.encode(payload));
            envelope["signatures"][0]["sig"] = json!(STANDARD.encode(signature.to_bytes()));
            writeln!(bundle, "{envelope}").unwrap();
        }
        bundle.flush().unwrap();
        self.run(&["attestry", "seal"]);
        payload.len()
    }
}
