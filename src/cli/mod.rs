//! Arguments and wiring: a file for each command, and a few for what commands share.

mod advisory;
mod approve;
mod attest;
mod audit;
mod check;
mod ci;
mod claim;
mod completions;
mod contract;
mod demo;
mod export;
mod hook;
mod init;
mod init_ci;
mod keygen;
mod log;
mod mcp;
mod place;
mod plan;
mod policy_file;
mod pull;
mod push;
mod recording;
mod remote;
mod resolve;
mod review;
mod run;
mod seal;
mod selftest;
mod show;
mod sign;
mod signing;
mod stale;
mod status;
mod summary;
mod terminal;
mod tree;
mod trial;
mod verify;
mod verify_attestation;
mod wrap;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use self::recording::Recording;
use self::stale::Unparsed;
use self::status::{NO_VERDICT, error_status};
use crate::error::Result;

/// The commands, grouped by job. Clap itself can only list them under one heading.
const HELP: &str = "\
{about}

{usage-heading} {usage}

Start here:
  attestry init -- pytest -q              make a key, and a policy that trusts it
  attestry check                          run, record, sign and seal
  verify-bundle --policy attestry.toml    exit 0 only if the evidence holds for this tree

Set up:
  demo                See a weakened test and an untested build caught, in a scratch repository
  init                Write a policy that trusts your key and requires your tests
  keygen              Make a key pair
  contract            Draft, list, show and lint checks that are written in Markdown
  completions         Print a shell's completion script

Record evidence:
  check               Run the checks that the policy requires, record them, and seal the attempt
  run                 Run one command, and record it
  wrap                Sign a raw record that was made elsewhere
  attest              Sign another kind of statement, such as an SBOM or provenance
  seal                Close the attempt, by signing the list of its records
  sign                Add this key's signature to records

Review:
  approve             Read each concern at the terminal, and approve the change
  review              Sign a review, or relay a pull request's reviews
  resolve             Close a finding, or excuse a run, a review or an attestation

Verify:
  verify              Decide whether a bundle proves what a policy asks; the same as verify-bundle
  verify-attestation  Check that a signer vouches for the files that you downloaded
  audit               Show that every commit of a range came through the gate
  ci                  Gate a pull request, its merge or a release, as a job in CI
  selftest            Check this verifier against the conformance kit

Look at evidence, without a verdict:
  log                 Show what failed, what changed and what passed in each attempt
  show                Decode a bundle's records
  tree                Print the digest of the work tree, or of a commit's tree

Share evidence:
  push                Add this bundle to the task's bundle at a git remote
  pull                Add the task's bundle at a git remote to this bundle
  export              Print one record in a form that other tools read

Work with a coding agent:
  claim               Record the agent's report, for the verifier to compare with the evidence
  hook                Hold the agent to the gate's checks before it stops
  mcp                 Tell the agent what is required of it, over MCP

Options:
{options}

`attestry help COMMAND` describes one command and its options.
";

/// Signed evidence that checks ran on an exact tree
#[derive(Parser)]
#[command(name = "attestry", version, max_term_width = 100, help_template = HELP)]
struct Attestry {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    Demo(demo::Args),
    Init(init::Args),
    Keygen(keygen::Args),
    Check(Recording<check::Args>),
    Run(Recording<run::Args>),
    Wrap(Recording<wrap::Args>),
    Claim(Recording<claim::Args>),
    Approve(Recording<approve::Args>),
    Review(Recording<review::Args>),
    Resolve(Recording<resolve::Args>),
    Attest(Recording<attest::Args>),
    Seal(Recording<seal::Args>),
    Sign(Recording<sign::Args>),
    Verify(verify::Args),
    Ci(ci::Args),
    VerifyAttestation(verify_attestation::Args),
    Audit(audit::Args),
    Log(log::Args),
    Show(show::Args),
    Tree(tree::Args),
    Export(export::Args),
    Push(push::Args),
    Pull(pull::Args),
    Contract(contract::Args),
    Hook(hook::Args),
    Mcp(mcp::Args),
    Selftest(selftest::Args),
    Completions(completions::Args),
}

impl Command {
    fn execute(self) -> Result<u8> {
        match self {
            Self::Demo(args) => args.execute(),
            Self::Init(args) => args.execute(),
            Self::Keygen(args) => args.execute(),
            Self::Check(it) if it.args.advisory => it.args.execute(),
            Self::Check(it) if it.args.dry_run => {
                it.after_pull(|args| args.signing.place(), check::Args::execute)
            }
            Self::Check(it) => it.shared(|args| args.signing.place(), check::Args::execute),
            Self::Run(it) if it.args.raw.is_some() => it.args.execute(),
            Self::Run(it) => it.shared(|args| args.signing.place(), run::Args::execute),
            Self::Wrap(it) => it.shared(|args| args.signing.place(), wrap::Args::execute),
            Self::Claim(it) => it.shared(|args| args.signing.place(), claim::Args::execute),
            Self::Approve(it) => it.shared(|args| args.signing.place(), approve::Args::execute),
            Self::Review(it) => it.shared(|args| args.signing.place(), review::Args::execute),
            Self::Resolve(it) => it.shared(|args| args.signing.place(), resolve::Args::execute),
            Self::Attest(it) => it.shared(|args| args.signing.place(), attest::Args::execute),
            Self::Seal(it) => it.shared(seal::Args::place, seal::Args::execute),
            Self::Sign(it) => it.shared(|args| args.signing.place(), sign::Args::execute),
            Self::Verify(args) => args.execute(),
            Self::Ci(args) => args.execute(),
            Self::VerifyAttestation(args) => args.execute(),
            Self::Audit(args) => args.execute(),
            Self::Log(args) => args.execute(),
            Self::Show(args) => args.execute(),
            Self::Tree(args) => args.execute(),
            Self::Export(args) => args.execute(),
            Self::Push(args) => args.execute(),
            Self::Pull(args) => args.execute(),
            Self::Contract(args) => args.execute(),
            Self::Hook(args) => args.execute(),
            Self::Mcp(args) => args.execute(),
            Self::Selftest(args) => args.execute(),
            Self::Completions(args) => args.execute(Attestry::command(), VerifyBundle::command()),
        }
    }
}

#[derive(Parser)]
#[command(name = "verify-bundle", version, max_term_width = 100)]
struct VerifyBundle {
    #[command(flatten)]
    args: verify::Args,
}

/// A usage error must not leave an earlier result where a later step looks for this one.
fn clear_results(command: &str) -> Result<()> {
    let line = Unparsed::of(std::env::args_os());
    match command {
        "verify" => verify::Args::clear_unparsed(&line),
        "run" => line.values("--raw").try_for_each(|file| run::clear_raw(file)),
        _ => Ok(()),
    }
}

fn main<P: Parser>(command: &str, on_error: u8, execute: impl FnOnce(P) -> Result<u8>) -> ExitCode {
    ExitCode::from(match P::try_parse().map(execute) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => {
            terminal::error(&error);
            on_error
        }
        Err(usage) => {
            if usage.use_stderr() {
                clear_results(command).unwrap_or_else(|error| terminal::error(&error));
            }
            let _ = usage.print();
            if usage.use_stderr() { on_error } else { 0 }
        }
    })
}

/// The `attestry` binary. It is not part of the library's interface.
#[doc(hidden)]
pub fn attestry_main() -> ExitCode {
    let command = std::env::args_os().nth(1).unwrap_or_default();
    main(&command.to_string_lossy(), error_status(), |parsed: Attestry| parsed.command.execute())
}

/// The `verify-bundle` binary. It is not part of the library's interface.
#[doc(hidden)]
pub fn verify_bundle_main() -> ExitCode {
    main("verify", NO_VERDICT, |parsed: VerifyBundle| parsed.args.execute())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_help_lists_each_command_once_and_no_other() {
        let rows = HELP.lines().filter_map(|line| line.strip_prefix("  ")?.split_once("  "));
        let mut listed: Vec<_> = rows.map(|(name, _)| name).filter(|n| !n.contains(' ')).collect();
        let program = Attestry::command();
        let mut commands: Vec<_> = program.get_subcommands().map(|it| it.get_name()).collect();
        listed.sort_unstable();
        commands.sort_unstable();
        assert_eq!(listed, commands);
    }
}
