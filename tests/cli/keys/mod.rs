//! Each kind of key, from `attestry check` to `verify-bundle`, against the real programs.

mod agent;
mod certificates;
mod exec;
mod files;
mod kms;
mod pkcs11;
pub mod pki;
pub mod servers;
mod signers;
mod vault;

use std::ffi::{OsStr, OsString};
use std::process::Command;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;

use crate::support::*;

/// A check that prints its environment and leaves a mark.
const TELLING: &str = "[checks.test]\nshell = 'env; touch ../ran'\n";

/// A project, and the environment that its key needs.
struct Bench {
    project: Project,
    variables: Vec<(&'static str, OsString)>,
}

impl Bench {
    fn new() -> Self {
        Self { project: Project::new(TELLING), variables: Vec::new() }
    }

    fn set(&mut self, name: &'static str, value: impl AsRef<OsStr>) {
        self.variables.push((name, value.as_ref().into()));
    }

    /// The absolute path of a file in the home folder.
    fn path(&self, name: &str) -> String {
        self.project.home.join(name).to_str().unwrap().into()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = self.project.command(program);
        command.envs(self.variables.iter().cloned());
        command
    }

    /// Runs a script in the home folder, and returns its stdout.
    #[track_caller]
    fn shell(&self, script: &str) -> String {
        let mut bash = self.command("bash");
        bash.args(["-euo", "pipefail", "-c", script]).current_dir(&self.project.home);
        run(&mut bash).ok().stdout.clone()
    }

    /// Starts a new bundle, under a policy of `rules` that trusts `../it.pub` alone.
    fn trust(&self, rules: &str) {
        let signer = self.project.signer("it", r#""run", "seal""#);
        self.project.write("attestry.toml", format!("version = 1\n{rules}\n{signer}"));
        self.shell("rm -rf ran repo/.attestry");
        self.project.forget_refs();
    }

    fn check(&self, key: &str) -> Ran {
        run(self.command(ATTESTRY).args(["check", "--key", key]))
    }

    /// `key` makes evidence that verifies under `../it.pub`.
    #[track_caller]
    fn signs(&self, key: &str) {
        self.trust(TELLING);
        self.check(key).ok();
        self.project.verify(&[]).verified();
    }

    /// `key` is refused for `cause`, before the check starts. Returns the message.
    #[track_caller]
    fn refuses(&self, key: &str, cause: &str) -> String {
        self.shell("rm -f ran");
        let ran = self.check(key);
        ran.exits(2).says(cause);
        assert!(!self.project.home.join("ran").exists(), "the check ran");
        ran.stderr
    }

    /// A check that runs `script`, which prints `secret`, leaves a record without it.
    #[track_caller]
    fn redacts(&self, key: &str, script: &str, secret: &str) {
        self.trust(&format!(
            "[checks.test]\nshell = '{script}; echo; echo printed'\nsandbox = false"
        ));
        self.check(key).ok();
        let stdout = self.project.last("check")["stdout"].to_string();
        assert!(stdout.contains("printed") && !stdout.contains(secret), "{stdout}");
    }

    /// `script`, which reaches for something that `key` needs, succeeds only without a sandbox.
    #[track_caller]
    fn isolates(&self, key: &str, script: &str) {
        if cfg!(target_os = "linux") {
            for (sandbox, status) in [(false, 0), (true, 1)] {
                self.trust(&format!("[checks.test]\nshell = '{script}'\nsandbox = {sandbox}"));
                self.check(key).exits(status);
            }
        }
    }

    /// The variable never reached the last check.
    #[track_caller]
    fn withheld(&self, name: &str) {
        let stdout = self.project.last("check")["stdout"].to_string();
        assert!(stdout.contains("HOME=") && !stdout.contains(&format!("{name}=")), "{stdout}");
    }

    /// OpenSSL agrees that the key in `../it.pub`, which is PEM, signed each line.
    #[track_caller]
    fn openssl_agrees(&self) {
        for line in self.project.lines() {
            let payload = payload(&line);
            let head = format!("DSSEv1 28 application/vnd.in-toto+json {} ", payload.len());
            self.project.write("../message", [head.as_bytes(), &payload].concat());
            self.project.write("../sig", decoded(&signature(&line)["sig"]));
            self.shell(
                "openssl pkeyutl -verify -rawin -pubin -inkey it.pub -in message -sigfile sig",
            );
        }
    }
}

/// The first signature of a line.
fn signature(line: &str) -> Value {
    serde_json::from_str::<Value>(line).unwrap()["signatures"][0].take()
}

fn decoded(base64: &Value) -> Vec<u8> {
    STANDARD.decode(base64.as_str().unwrap()).unwrap()
}
