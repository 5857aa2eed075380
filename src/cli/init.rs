//! `attestry init`.

use std::path::{Path, PathBuf};

use super::contract::{DEFAULT_FOLDER, Folder};
use super::place::{BundleArgs, Place, current_folder};
use super::policy_file::{FILE_NAME, PolicyArgs, from_disk};
use super::signing::{KeyArgs, default_key};
use super::{init_ci, keygen, terminal, trial};
use crate::error::{Error, Result};
use crate::files;
use crate::format::TreePath;
use crate::format::predicate::Argv;
use crate::init::checks::Checks;
use crate::init::discover::{self, Repository};
use crate::init::gate::{self, Gated};
use crate::init::{agents, hook, quoted, version_files};
use crate::keys::{Algorithm, PublicKey};
use crate::report::text::{Screen, Tone};
use crate::sign::Key;

const ROLES: &str = r#"# With the last two, you can approve a change and excuse a run. Keep those from a key that CI uses.
roles = ["run", "seal", "review", "resolve"]
"#;

const NO_TEST: &str = "NO TEST was drafted, so `verified` will not mean that any test passes. Add a [checks.test] with your test command.";

/// Write attestry.toml: a policy that trusts your key, and requires your tests
///
/// Without a command, it drafts the checks from the repository's instructions, scripts and
/// manifests, and prints `[UNKNOWN]` where those conflict or say nothing. If you have no key, it
/// makes one in your configuration folder. It overwrites nothing. It then tries the new policy's checks
/// on a copy of the base, and says what it found.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry init -- pytest -q
  attestry init --no-gate -- make check
  attestry init --ci github --reviewer LOGIN
  attestry init --agents")]
pub struct Args {
    /// Trust this key [env: ATTESTRY_KEY] [default: your own, made if need be]
    #[arg(long, value_name = "REF")]
    key: Option<String>,
    /// Add a note on contracts to AGENTS.md, also where there is a policy already
    #[arg(long)]
    agents: bool,
    /// Run `check --advisory` before this agent stops, or before a push
    #[arg(long, value_name = "KIND", value_parser = hook::KINDS)]
    hook: Option<String>,
    /// Add the gate to a policy that is there; a new one gets it anyway
    #[arg(long)]
    gate: bool,
    /// Write only the checks: no default branch, no harness and no guarded files
    #[arg(long, conflicts_with = "gate")]
    no_gate: bool,
    /// Do not run the drafted checks
    #[arg(long)]
    no_try: bool,
    /// The organisation's policy that attestry.toml is under [env: ATTESTRY_ORG_POLICY]
    #[arg(long, value_name = "FILE")]
    org_policy: Option<PathBuf>,
    /// The test command [default: what the repository declares]
    #[arg(last = true, value_name = "ARGV")]
    argv: Vec<String>,
    #[command(flatten)]
    jobs: init_ci::Args,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let place = Place::new(BundleArgs::default())?;
        let root = place.workspace()?.root();
        let path = root.join(FILE_NAME);
        let org =
            PolicyArgs { org_policy: self.org_policy.clone(), ..PolicyArgs::default() }.org()?;
        let adds = self.agents || self.gate || self.hook.is_some() || self.jobs.ci.is_some();
        let only_adds = adds && self.argv.is_empty() && self.key.is_none() && !self.no_gate;
        let (is_new, mut warnings) = (path.symlink_metadata().is_err(), Vec::new());
        if is_new {
            warnings = self.write_policy(&place, root, &path, org.is_some())?;
        } else if !only_adds {
            let cause = format!("{} exists already, and is never overwritten", path.display());
            return Err(Error::new(cause).with_fix("edit it, or move it away"));
        } else if self.gate {
            from_disk(&path, org.as_deref())?;
            let files = files_of(&place)?;
            let repository = Repository::new(root, &files);
            warnings = gate::add(place.workspace()?, &repository, &path, place.observer)?;
        }
        self.jobs.execute(&place, &path, org.as_deref())?;
        if let Some(kind) = &self.hook {
            hook::install(place.workspace()?, kind, place.observer)?;
        }
        if self.agents {
            let folder = Folder::of_policy(root, Some(path.clone()))?.path;
            agents::add_note(
                root,
                &folder.strip_prefix(root).unwrap_or(&folder).to_string_lossy(),
                place.observer,
            )?;
        }
        // All is written by now, so an interruption loses nothing.
        let status = match is_new && !self.no_try {
            true => trial::report(&path, org.as_deref(), self.key.as_deref()),
            false => Ok(0),
        };
        warnings.iter().for_each(terminal::warn);
        status
    }

    /// Returns the warnings about it.
    fn write_policy(
        &self,
        place: &Place,
        root: &Path,
        path: &Path,
        has_org: bool,
    ) -> Result<Vec<String>> {
        let (workspace, files) = (place.workspace()?, files_of(place)?);
        let repository = &Repository::new(root, &files);
        let checks = Checks {
            repository,
            caches_in_tree: workspace.would_commit(&root.join("__pycache__/a.pyc"))?,
            generated: version_files::find(place)?,
        };
        let (settings, checks, has_test) = if self.argv.is_empty() {
            drafted(root, &checks)?
        } else {
            let folder = current_folder()?;
            let dir = folder.strip_prefix(root).unwrap_or(Path::new("")).to_string_lossy();
            (String::new(), checks.of_command(&self.argv, &dir)?, true)
        };
        let warning = if has_test { String::new() } else { format!("# {NO_TEST}\n") };
        // A policy with no signers takes the organisation's.
        let signer = match has_org && self.key.is_none() {
            true => String::new(),
            false => format!(
                "\n[signers.local]\nkey = \"\"\"\n{}\"\"\"\n{ROLES}",
                self.public_key()?.to_pem()
            ),
        };
        let mut policy = format!("{warning}version = 2\n{settings}{signer}{checks}");
        let mut warnings = Vec::new();
        if !self.no_gate {
            Gated { text: policy, gaps: warnings } =
                gate::of_draft(&policy, workspace, repository)?;
        }
        files::create(path, policy.as_bytes(), 0o666)?;
        let next = if self.argv.is_empty() {
            "; next: read it, then attestry check"
        } else {
            "; next: attestry check"
        };
        terminal::note(format_args!("wrote {}{next}", path.display()));
        warnings.extend((!has_test).then(|| NO_TEST.into()));
        Ok(warnings)
    }

    fn public_key(&self) -> Result<PublicKey> {
        let key = KeyArgs { key: self.key.clone(), ..KeyArgs::default() };
        if let Some(reference) = key.reference()? {
            let key = Key::open(&reference)?;
            if key.is_keyless() {
                return Err(Error::new("a keyless signer has no key for a policy to trust")
                    .with_fix("leave out --key, then add a signer with `sigstore` to the policy"));
            }
            return Ok(key.public_key().clone());
        }
        let private = default_key()?;
        if private.exists() {
            return Ok(Key::open(&private.to_string_lossy())?.public_key().clone());
        }
        let public = keygen::create(&private, &private.with_extension("pub"), Algorithm::Ed25519)?;
        terminal::note(format_args!("made the key {}", private.display()));
        Ok(public)
    }
}

fn files_of(place: &Place) -> Result<Vec<TreePath>> {
    Ok(place.snapshot()?.manifest.entries().iter().map(|entry| entry.path.clone()).collect())
}

/// The top-level keys and the checks that the repository calls for, which are also printed,
/// and whether a test or a contract is among them.
fn drafted(root: &Path, checks: &Checks<'_>) -> Result<(String, String, bool)> {
    let draft = discover::draft(checks.repository);
    let has_contracts = Folder::usual(root).entries()?.iter().any(|entry| !entry.is_draft);
    let mut screen = Screen::new(terminal::colour());
    for check in &draft.checks {
        screen.line(Tone::Plain, &check.name, &format!(": {}", Argv::new(&check.command)));
        screen.line(Tone::Faint, "  from: ", &check.origin);
    }
    let mut settings = String::new();
    if has_contracts {
        screen.line(Tone::Plain, "contracts", &format!(": {DEFAULT_FOLDER}"));
        settings = format!("contracts = {}\n", quoted(DEFAULT_FOLDER));
    }
    draft.unknown.iter().for_each(|note| screen.line(Tone::Wary, "[UNKNOWN] ", note));
    terminal::out(screen.finish())?;
    if draft.checks.is_empty() && !has_contracts {
        return Err(Error::new("no check could be drafted, so no policy was written")
            .with_fix("name the command: attestry init -- YOUR TEST COMMAND"));
    }
    Ok((settings, checks.of_draft(&draft), draft.has_test() || has_contracts))
}
