//! `attestry run`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use clap::builder::{NonEmptyStringValueParser, PossibleValuesParser};

use super::place::{Place, current_folder, variable};
use super::signing::{SigningArgs, default_key};
use super::{stale, terminal};
use crate::error::{Error, Result};
use crate::files;
use crate::format::Span;
use crate::format::limits::REPORT;
use crate::format::predicate::{Argv, Check, Confinement};
use crate::format::text::few;
use crate::ingest::raw::{self, Full};
use crate::load::BundleFile;
use crate::policy::{CheckSpec, Globs, Policy, Role};
use crate::process::Echo;
use crate::run::copy;
use crate::run::outputs::require_ignored;
use crate::run::runner::{Finished, Runner};
use crate::sign::Secrets;
use crate::store::local_refs::Save;
use crate::store::unsigned_runs::folders;
use crate::write::carry::spread;
use crate::write::import::defined;
use crate::write::recover::recover;
use crate::write::writer::Writer;

/// Run one command, and record it
///
/// The command's input and output pass through unchanged, and its status is returned: 128+N for
/// signal N, 124 for a timeout, 126 or 127 if it cannot start, and 125 if attestry itself failed.
/// It runs in the work tree, with the key hidden. If the policy defines NAME as this very command,
/// it runs as that check does, in its sandbox.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry run --name test -- cargo test
  attestry run --name build --product 'dist/*.whl' --timeout 10m -- python -m build
  attestry run --name test --raw /tmp/test.json -- make test     where there is no key")]
pub struct Args {
    /// The check's name
    #[arg(long, value_parser = NonEmptyStringValueParser::new())]
    name: String,
    /// Stop the command after this long, such as 90s or 10m
    #[arg(long, value_name = "D")]
    timeout: Option<Span>,
    /// Files that it builds, from the root; may be repeated
    #[arg(long, value_name = "GLOB")]
    product: Vec<String>,
    /// Let this credential-like variable through; may be repeated
    #[arg(long, value_name = "NAME")]
    pass_env: Vec<String>,
    /// Confine the command; may be repeated
    #[arg(long, value_name = "KIND", value_delimiter = ',', value_parser = PossibleValuesParser::new(Confinement::ALL.iter().map(|kind| kind.as_str())))]
    confine: Vec<String>,
    /// Do not hide the key from the command
    #[arg(long)]
    no_sandbox: bool,
    /// Record which of the tree's files it opens (Linux)
    #[arg(long)]
    trace_reads: bool,
    /// Use no key: write an unsigned record here, for `attestry wrap`
    #[arg(long, value_name = "FILE")]
    pub raw: Option<PathBuf>,
    /// The command
    #[arg(last = true, required = true, value_name = "ARGV")]
    argv: Vec<OsString>,
    #[command(flatten)]
    pub signing: SigningArgs,
}

/// What a sandbox hides whichever key is in use.
pub fn always_hidden() -> Vec<PathBuf> {
    let named = variable("ATTESTRY_KEY").ok().flatten().map(|key| Secrets::named_by(&key).paths);
    named
        .into_iter()
        .flatten()
        .chain(default_key().ok().and_then(|key| key.canonicalize().ok()))
        .collect()
}

/// Removes `file` if an earlier `run --raw` wrote it, so that `wrap` cannot sign it for this run.
pub fn clear_raw(file: &Path) -> Result<()> {
    let bytes = file.is_file().then(|| files::read(file, REPORT).ok()).flatten();
    match bytes.map(|bytes| raw::read(&bytes)) {
        Some(Ok(runs)) if runs.iter().all(|run| run.full.is_some()) => stale::remove(file),
        _ => Ok(()),
    }
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let runs = match &self.raw {
            Some(file) => self.unsigned(file)?,
            None => self.signed()?,
        };
        let check = &runs.first().ok_or_else(|| Error::new("nothing was run"))?.check;
        remark(check);
        Ok(u8::try_from(check.ending.status()).unwrap_or(u8::MAX))
    }

    fn signed(&self) -> Result<Vec<Full>> {
        let mut writer = self.signing.open_at(self.signing.place_to_run()?)?;
        // A run that failed is saved at once, by `spread`.
        writer.save_at_end = Save::UnlessShort;
        let (recorder, spec) = (&writer.recorder, self.spec(&writer.place, &writer.policy)?);
        writer.warn_if_identity_is_exposed(&spec);
        recover(&writer)?;
        let mark = recorder.lock()?.mark()?;
        let Finished { runs, kept, .. } = self.run(
            &spec,
            &writer.place,
            &writer.policy,
            &recorder.task,
            recorder.key.secrets(),
            Some(&writer),
        )?;
        let ids = recorder.add_finished(&runs, &mark, kept)?;
        spread(&writer, &runs)?;
        ids.iter().for_each(|id| terminal::note(format_args!("recorded {id}")));
        writer.warn_unless_trusted(Role::Run);
        Ok(runs)
    }

    fn unsigned(&self, file: &Path) -> Result<Vec<Full>> {
        if file == Path::new("-") {
            return Err(Error::new(
                "--raw cannot write to standard output, which is the command's",
            )
            .with_fix("name a file"));
        }
        clear_raw(file)?;
        let place = self.signing.place_to_run()?;
        let policy = self.signing.policy.optional(&place)?;
        let spec = self.spec(&place, &policy)?;
        // Find out now, not after a long run, that the record cannot be written.
        if !file.symlink_metadata().is_ok_and(|found| found.is_symlink()) {
            tempfile::tempfile_in(files::parent(file)).map_err(|e| Error::io("write", file, &e))?;
        }
        // A key that is named is not opened, and is still kept from the command.
        let secrets = self
            .signing
            .key
            .reference()?
            .map(|reference| Secrets::named_by(&reference))
            .unwrap_or_default();
        let real = file.canonicalize().ok().filter(|real| real.is_file());
        if real.is_some_and(|real| {
            secrets.paths.contains(&real) || BundleFile::at(real).holds_envelopes()
        }) {
            return Err(Error::new(format!(
                "{} is a bundle or a key, and would be overwritten",
                file.display()
            ))
            .with_fix("write the raw record to another file"));
        }
        let runs = self.run(&spec, &place, &policy, &place.task()?, &secrets, None)?.runs;
        files::replace(file, &runs.iter().map(raw::write).collect::<Result<Vec<_>>>()?.concat())?;
        place.warn_if_in_tree(file);
        Ok(runs)
    }

    fn run(
        &self,
        spec: &CheckSpec,
        place: &Place,
        policy: &Policy,
        task: &str,
        secrets: &Secrets,
        writer: Option<&Writer>,
    ) -> Result<Finished> {
        let bundle = place.bundle()?;
        let hidden = match writer {
            Some(writer) => writer.hidden(&always_hidden()),
            None => [&secrets.paths[..], &always_hidden()].concat(),
        };
        let is_a_check = defined(policy, &spec.name, &spec.definition.argv()).is_some();
        let has_secrets = !hidden.is_empty() || !secrets.values.is_empty();
        let runner = Runner {
            workspace: place.workspace()?,
            policy,
            task,
            bundle: bundle.path(),
            secrets,
            hidden: &hidden,
            is_a_check,
            needs_sandbox: is_a_check || has_secrets,
            echo: Echo::Through,
            trace_reads: self.trace_reads,
            timeout: self.timeout,
            base: None,
            keep_in: &if writer.is_some() { folders(place)? } else { Vec::new() },
        };
        let before = place.snapshot_to_record()?;
        place.warn_if_converted(&before)?;
        let mut finished = runner.run(
            &[spec],
            crate::run::site::Site::of_work_tree(runner.workspace, &before),
            &|_| {},
        )?;
        // The process ends soon, and freeing a large tree path by path takes a while.
        std::mem::forget((before, finished.after.take()));
        Ok(finished)
    }

    fn spec(&self, place: &Place, policy: &Policy) -> Result<CheckSpec> {
        let workspace = place.workspace()?;
        let argv = Argv(self.argv.iter().map(|word| word.as_os_str().into()).collect());
        let mut spec = match defined(policy, &self.name, &argv) {
            Some(spec) => spec.clone(),
            None => {
                let mut spec = CheckSpec::of_command(&self.name, argv);
                let folder = current_folder()?;
                let within = folder.strip_prefix(workspace.root()).ok().and_then(Path::to_str);
                let within = within.ok_or_else(|| {
                    Error::new(format!(
                        "{} cannot be named from the root of the tree",
                        folder.display()
                    ))
                    .with_fix("run it from the root")
                })?;
                spec.definition.dir = if within.is_empty() { "." } else { within }.into();
                spec.definition.confine.clone_from(&policy.confine);
                spec.definition.sandbox = policy.sandbox;
                spec
            }
        };
        let definition = &mut spec.definition;
        let products: Vec<String> = Globs::new(&self.product)?
            .patterns()
            .iter()
            .filter(|glob| !definition.products.contains(glob))
            .cloned()
            .collect();
        definition.products.extend(products);
        definition.sandbox &= !self.no_sandbox;
        definition.pass_env.extend(self.pass_env.iter().cloned());
        definition.pass_env.sort();
        definition.pass_env.dedup();
        let wanted = |kind: &Confinement| {
            definition.confine.contains(kind)
                || self.confine.iter().any(|name| name == kind.as_str())
        };
        definition.confine = Confinement::ALL.iter().copied().filter(wanted).collect();

        if !definition.sandbox && definition.confine.contains(&Confinement::Isolate) {
            return Err(Error::new("`isolate` needs a sandbox, and this run is to have none")
                .with_fix("leave out one of the two"));
        }
        if let Some(known) =
            policy.runnable(&self.name).filter(|known| known.definition != spec.definition)
        {
            let fields = known.definition.differences(&spec.definition).join(", ");
            terminal::warn(format_args!(
                "this run will not count as the policy's `{}`, from which it differs in: {fields}",
                self.name
            ));
        }
        require_ignored(&spec.name, &spec.definition, workspace)?;
        Ok(spec)
    }
}

/// Says what the command's own status and output do not.
fn remark(check: &Check) {
    if !check.ending.is_its_own() {
        terminal::note(format_args!("the command {}", check.ending));
    }
    let unmet = check
        .expectations
        .iter()
        .filter(|judged| !judged.held && !judged.expect.starts_with("exit "));
    unmet.for_each(|judged| terminal::warn(format_args!("`{}` does not hold", judged.expect)));
    check.faults.iter().for_each(terminal::warn);
    copy::hints(check).iter().for_each(terminal::note);
    if !check.changed.is_empty() {
        terminal::warn(format_args!("the command changed the tree: {}", few(&check.changed.items)));
    }
    if !check.restored.is_empty() {
        terminal::warn(format_args!(
            "changed and put back during the run: {}",
            few(&check.restored.items)
        ));
    }
}
