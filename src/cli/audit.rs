//! `attestry audit`.

use std::io::Cursor;
use std::path::PathBuf;

use super::place::{Place, setting};
use super::policy_file::{Loaded, PolicyArgs};
use super::remote::{PrefixArgs, Target};
use super::{stale, terminal};
use crate::error::{Error, Result};
use crate::files;
use crate::format::{Repository, Time};
use crate::load::{BundleFile, read_evidence};
use crate::report::{self, html, inert};
use crate::verify::{self, Audit, Detail, Evidence, Examiner};

/// Where the jobs that `init --ci` writes keep their refs.
const DRAFTED_PREFIX: &str = "refs/heads/evidence/";

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Markdown,
    Html,
}

/// Show that every commit of a range came through the gate, and who approved it
///
/// It walks the first parents, and reads the receipts that `attestry ci merged` pushed. The policy
/// says whose receipts count. Status 0 if they cover every commit, 4 if not, and 2 for an error.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry audit v1.0..main --policy attestry.toml
  attestry audit v1.0..v1.1 --policy attestry.toml --format html --output audit.html
  attestry audit v1.0..v1.1 --policy attestry.toml --bundle release.intoto.jsonl")]
pub struct Args {
    /// The commits after FROM, up to and including TO
    #[arg(value_name = "FROM..TO")]
    range: String,
    /// The repository that the receipts must name [default: the policy's, or origin]
    #[arg(long, value_name = "URL")]
    repository: Option<Repository>,
    /// How to write the audit
    #[arg(long, default_value = "text")]
    format: Format,
    /// Write the audit to this file, not to standard output
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    policy: PolicyArgs,
    /// Read the receipts from this remote [env: ATTESTRY_REMOTE] [default: origin]
    #[arg(long, value_name = "NAME|URL", help_heading = "Remote")]
    remote: Option<String>,
    #[command(flatten)]
    prefix: PrefixArgs,
    /// Read them from this bundle, such as a release's, and use no network
    #[arg(long, value_name = "FILE", help_heading = "Remote", conflicts_with = "remote")]
    bundle: Option<PathBuf>,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let place = Place::named(None, None);
        let loaded = self.policy.named(&place);
        let mut read: Vec<_> = loaded.iter().flatten().flat_map(Loaded::inputs).collect();
        read.extend(self.policy.org()?);
        self.clear_output(read.iter())?;
        let loaded = loaded?.ok_or_else(|| {
            Error::new("no policy is named; none is assumed, since a direct push could have edited the one in the tree")
                .with_fix("add --policy attestry.toml, or --policy-from TRUSTED-COMMIT")
        })?;
        let audit = self.audit(&place, &loaded)?;
        let rendered = match self.format {
            Format::Text => {
                report::audit::text(&audit, self.output.is_none() && terminal::colour())
            }
            Format::Json => inert::json(&audit, true)?,
            Format::Markdown => report::audit::markdown(&audit),
            Format::Html => html::audit(&audit),
        };
        match &self.output {
            Some(file) => {
                files::replace(file, rendered.as_bytes())?;
                terminal::note(format_args!("{}; see {}", audit.verdict, file.display()));
            }
            None => terminal::out(rendered)?,
        }
        Ok(audit.verdict.exit_code())
    }

    /// An earlier audit must not outlive one that ends in an error.
    fn clear_output<'a>(&'a self, read: impl Iterator<Item = &'a PathBuf>) -> Result<()> {
        let Some(file) = self.output.as_ref().filter(|file| file.is_file()) else { return Ok(()) };
        stale::spare_inputs(file, read.chain(&self.policy.policy).chain(&self.bundle))?;
        stale::remove(file)
    }

    fn audit(&self, place: &Place, Loaded { policy, .. }: &Loaded) -> Result<Audit> {
        let is_range = |(from, to): &(&str, &str)| !from.is_empty() && !to.starts_with('.');
        let (from, to) = self.range.split_once("..").filter(is_range).ok_or_else(|| {
            Error::new(format!("`{}` is not a range of commits", self.range))
                .with_fix("write FROM..TO, as in v1.0..HEAD")
        })?;
        let workspace = place.workspace()?;
        let from = workspace.resolve(from)?;
        let to = workspace.resolve(if to.is_empty() { "HEAD" } else { to })?;
        let log = workspace.first_parents(&from, &to)?;
        let repository = self.repository.clone().or_else(|| policy.repository.clone());
        let repository = repository.or_else(|| workspace.origin()).ok_or_else(|| {
            Error::new("nothing says which repository the receipts must be for")
                .with_fix("add --repository URL, or put `repository` in the policy")
        })?;

        let now = Time::now();
        let examiner = Examiner { policy, now, detail: Detail::default(), own: None };
        let evidence = self.receipts(place, examiner)?;
        let commits: Vec<_> = log.iter().map(|logged| logged.id.clone()).collect();
        let mut audit = verify::audit(&evidence, policy, &repository, (&from, &commits), now)?;
        for (commit, logged) in audit.commits.iter_mut().zip(log) {
            (commit.title, commit.author) = (Some(logged.title), Some(logged.author));
        }
        Ok(audit)
    }

    fn receipts(&self, place: &Place, examiner: Examiner<'_>) -> Result<Evidence> {
        if let Some(path) = &self.bundle {
            return BundleFile::at(path.clone()).read(examiner);
        }
        let target = Target::new(Target::address(self.remote.clone())?, &self.prefix)?;
        let mut receipts = target.visit(place, |shelf| shelf.receipts())?;
        let named = setting(self.prefix.ref_prefix.clone(), "ATTESTRY_REF_PREFIX")?;
        if receipts.is_empty() && named.is_none() {
            let drafted = Target { prefix: DRAFTED_PREFIX.parse()?, ..target.clone() };
            receipts = drafted.visit(place, |shelf| shelf.receipts())?;
        }
        if receipts.is_empty() {
            let name = target.prefix.receipts();
            terminal::warn(format_args!(
                "the remote has no {name}; check --remote and --ref-prefix"
            ));
        }
        read_evidence(Cursor::new(receipts), examiner)
    }
}
