//! Runs checks and writes down what happened: assumptions, setup, the command, teardown, and the
//! tree before and after.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::aside::Aside;
use super::deliver::deliver;
use super::incremental::{Earlier, is_spotless};
use super::kept::{KILLED, Kept};
use super::outputs::{MISSING, Outputs};
use super::process::{self, Echo, Environment, Isolation, Launch, Session};
use super::site::{Ground, Site};
use super::stage::Stage;
use super::supply::Supply;
use super::{detour, host, judge, meta, names, outage, scrub, spool};
use crate::error::{Error, ErrorKind, Result};
use crate::format::predicate::{
    Argv, Base, Check, Confinement, Definition, Ending, Listing, Reads, Stream, Variables,
};
use crate::format::{Manifest, Span, Subject, Time, Tree, TreePath};
use crate::ingest::raw::Full;
use crate::policy::{CheckSpec, Policy};
use crate::sign::Secrets;
use crate::tree::{Copy, Snapshot, Workspace};
use crate::verify::Extra;

/// The ignored paths of a snapshot, with a folder opened up where the policy does not allow all of it.
pub fn ignored(
    workspace: &Workspace,
    snapshot: &Snapshot,
    policy: &Policy,
) -> Result<Vec<TreePath>> {
    match policy.allow_ignored() {
        Some(allowed) => {
            workspace.expand_ignored(&snapshot.ignored, &|folder| allowed.matches(folder))
        }
        None => Ok(snapshot.ignored.clone()),
    }
}

/// A record of a run in which nothing has happened yet.
pub fn blank_check(
    task: &str,
    name: &str,
    definition: Definition,
    ending: Ending,
) -> Result<Check> {
    let meta = meta(task)?;
    Ok(Check {
        started: meta.time,
        finished: meta.time,
        meta,
        name: name.into(),
        definition,
        definition_digest: None,
        imported: false,
        baseline: false,
        base: None,
        harness: None,
        inputs: None,
        used: Vec::new(),
        detour: None,
        carried: None,
        sandbox: None,
        used_ignored: Listing::default(),
        hidden: Listing::default(),
        host: host(),
        confinement: Vec::new(),
        variables: Variables::default(),
        executable: None,
        ending,
        stdout: Stream::default(),
        stderr: Stream::default(),
        steps: Vec::new(),
        expectations: Vec::new(),
        tree_after: None,
        changed: Listing::default(),
        restored: Listing::default(),
        ignored: Listing::default(),
        reads: None,
        files: Vec::new(),
        faults: Vec::new(),
        tests: None,
        scan: None,
        figures: BTreeMap::new(),
    })
}

/// Everything about a run that does not come from the check.
pub struct Runner<'a> {
    pub workspace: &'a Workspace,
    pub policy: &'a Policy,
    pub task: &'a str,
    pub bundle: &'a Path,
    pub secrets: &'a Secrets,
    /// What `isolate` hides besides the secrets of the key in use.
    pub hidden: Vec<PathBuf>,
    pub echo: Echo,
    pub trace_reads: bool,
    /// Replaces the checks' own.
    pub timeout: Option<Span>,
    /// What each run names as its base.
    pub base: Option<Base>,
    /// Whether the runs are to be signed here, and so must outlive this process.
    pub keeps: bool,
    /// What the last run of a check wrote.
    pub earlier: &'a dyn Fn(&CheckSpec) -> Earlier,
}

/// Checks that share one setup, and what they left.
pub struct Finished {
    pub runs: Vec<Full>,
    /// The work tree afterwards; `None` if it could not be read.
    pub after: Option<Snapshot>,
    pub kept: Option<Kept>,
}

impl Runner<'_> {
    /// Runs `specs`, which share their setup, environment and confinement. `announce` is told as
    /// each one starts.
    pub fn run(
        &self,
        specs: &[&CheckSpec],
        site: Site<'_>,
        announce: &dyn Fn(&CheckSpec),
    ) -> Result<Finished> {
        let Some(first) = specs.first() else {
            return Ok(Finished { runs: Vec::new(), after: None, kept: None });
        };
        let shared = &first.definition;
        let (before, extra) = (site.before, site.extra.map(|(extra, _)| extra));
        let turn = process::turn();
        let Ground { tree, inputs, copy, diff } = site.prepare(self.workspace, first)?;
        let root = copy.as_ref().map_or(self.workspace.root(), Copy::root);
        let start = copy.as_ref().map_or(before, Copy::before);
        let ignored =
            if copy.is_some() { Vec::new() } else { ignored(self.workspace, before, self.policy)? };
        Aside::recover(root);
        let (supply, unsupplied) = match Supply::gather(first, self.policy, &site, root) {
            Ok(supply) => (supply, None),
            Err(error) => (
                Supply::default(),
                Some(Ending::NotStarted { code: 126, reason: error.message().into() }),
            ),
        };
        drop(turn);
        let detour = copy.as_ref().and_then(|_| detour::find(shared, self.workspace.root()));
        let outputs = specs
            .iter()
            .map(|spec| Outputs::watch(&spec.definition, root))
            .collect::<Result<Vec<_>>>()?;

        let mut environment = Environment::plan(shared, &self.secrets.variables);
        if let (Some(diff), Some(base)) = (&diff, site.base) {
            environment.set("ATTESTRY_BASE", base.commit.to_string());
            environment.set("ATTESTRY_DIFF", diff.path());
        }
        let redactor = scrub::redactor(&environment, self.secrets);
        let complete = |mut check: Check, mut products: Vec<Subject>, spec: &CheckSpec| {
            (check.baseline, check.base) = (extra == Some(Extra::Base), self.base.clone());
            if let Some(Extra::Harness(which)) = extra {
                check.harness = Some(which);
            }
            (check.inputs, check.used, check.detour) =
                (inputs, supply.used.clone(), detour.clone());
            check.ignored = ignored.clone().into();
            let from_policy = self
                .policy
                .check(&spec.name)
                .is_some_and(|known| known.definition == spec.definition);
            names::settle(&mut check, spec, [root, self.workspace.root()], &redactor);
            scrub::check(&redactor, &mut check, &mut products, from_policy)?;
            Ok(full(&tree, products, check))
        };
        let is_isolated = shared.confine.contains(&Confinement::Isolate);
        if is_isolated {
            self.require_no_key_in(&[&before.manifest, &start.manifest])?;
        }
        let unfinished = specs.iter().map(|spec| {
            let check = blank_check(self.task, &spec.name, spec.definition.clone(), KILLED)?;
            complete(Check { tree_after: Some(tree.digest), ..check }, Vec::new(), spec)
        });
        // A work tree that cannot be written to can still be checked.
        let kept = match self.keeps {
            true => {
                Kept::begin(self.workspace.root(), &unfinished.collect::<Result<Vec<_>>>()?).ok()
            }
            false => None,
        };
        let isolation = is_isolated.then(|| self.isolation());
        let mut stage = Stage {
            session: Session::start(&redactor, &environment, isolation)?,
            root,
            dir: if shared.dir == "." { root.into() } else { root.join(&shared.dir) },
            timeout: self.timeout.or(first.timeout).map(|span| span.0),
            echo: if self.echo == Echo::None { Echo::None } else { Echo::Stderr },
            steps: Vec::new(),
        };
        announce(first);
        let obstacle = unsupplied
            .map_or_else(|| stage.prepare(shared, &environment), |ending| Ok(Some(ending)));
        let mut runs = Vec::new();
        for (at, (spec, outputs)) in specs.iter().zip(&outputs).enumerate() {
            if at > 0 {
                announce(spec);
            }
            runs.push(obstacle.clone().and_then(|obstacle| match obstacle {
                Some(ending) => Ok((
                    blank_check(self.task, &spec.name, spec.definition.clone(), ending)?,
                    Vec::new(),
                )),
                None => self.run_afresh(spec, &mut stage, outputs, &start.manifest),
            }));
        }
        let steps = stage.finish(shared);
        let mut runs = self.salvage(runs, specs)?;

        let in_copy = copy.as_ref().map(Copy::rescan);
        let _turn = process::turn();
        let mut after = self.workspace.rescan(before);
        if let Some(error) = self.workspace.outage() {
            after = self.workspace.rescan_without_git(before);
            runs.iter_mut().for_each(|(check, _)| self.note_outage(check, "rescan", &error));
        }
        let untouched =
            after.as_ref().is_ok_and(|after| after.manifest.digest() == before.manifest.digest());
        for ((check, _), spec) in runs.iter_mut().zip(specs) {
            // A command in a copy can still reach the work tree, so a change to either counts.
            match in_copy.as_ref().filter(|_| untouched || extra.is_some()) {
                Some(in_copy) => note_writes(check, site.manifest(), start, in_copy.as_ref().ok()),
                None => note_writes(check, &before.manifest, before, after.as_ref().ok()),
            }
            check.faults.extend(supply.faults(root));
            if copy.is_some()
                && self.deliver(check, spec, (root, site.shelf), untouched && extra.is_none())
            {
                after = self.workspace.rescan(before);
            }
        }

        let finish = |((mut check, products), spec): ((Check, Vec<Subject>), &&CheckSpec)| {
            let started = !matches!(check.ending, Ending::NotStarted { .. });
            let in_force = |kind: &Confinement| {
                started
                    && (shared.confine.contains(kind)
                        || (*kind == Confinement::CleanCopy && copy.is_some()))
            };
            check.confinement = Confinement::ALL.iter().copied().filter(in_force).collect();
            check.variables = environment.variables();
            check.steps.splice(..0, steps.iter().cloned());
            check.meta.time = Time::now();
            complete(check, products, spec)
        };
        Ok(Finished {
            runs: runs.into_iter().zip(specs).map(finish).collect::<Result<_>>()?,
            after: after.ok().filter(|_| self.workspace.outage().is_none()),
            kept,
        })
    }

    /// An error with one check must not lose the result of another, which may be a failure.
    fn salvage(
        &self,
        runs: Vec<Result<(Check, Vec<Subject>)>>,
        specs: &[&CheckSpec],
    ) -> Result<Vec<(Check, Vec<Subject>)>> {
        if runs.iter().all(Result::is_err) {
            return runs.into_iter().collect();
        }
        let lost = |spec: &CheckSpec, error: Error| {
            let mut check = blank_check(self.task, &spec.name, spec.definition.clone(), KILLED)?;
            outage::note(&mut check, "record", &error);
            Ok((check, Vec::new()))
        };
        runs.into_iter().zip(specs).map(|(run, spec)| run.or_else(|e| lost(spec, e))).collect()
    }

    fn note_outage(&self, check: &mut Check, work: &str, error: &Error) {
        outage::note(check, work, error);
        // `attestry run` shows no verdict, from which its user would learn of it.
        if self.echo == Echo::Through {
            let warning = format!("attestry: warning: {}\n", error.message().escape_debug());
            let _ = std::io::Write::write_all(&mut std::io::stderr(), warning.as_bytes());
        }
    }

    /// `isolate` hides a key at its own path, and not its copies: those in a clean copy, or in git.
    fn require_no_key_in(&self, trees: &[&Manifest]) -> Result<()> {
        for secret in self.secrets.paths.iter().chain(&self.hidden) {
            let Ok(inner) = secret.strip_prefix(self.workspace.root()) else { continue };
            let mut entries = trees.iter().flat_map(|tree| tree.entries());
            let holds_it = |path: &Path| path.starts_with(inner) || inner.starts_with(path);
            if let Some(entry) = entries.find(|entry| holds_it(entry.path.as_path())) {
                return Err(Error::new(format!(
                    "the key's file {} is part of the tree, where `isolate` cannot hide it",
                    entry.path
                ))
                .with_fix(
                    "move it out of the repository; if it was ever committed, replace the key",
                ));
            }
        }
        Ok(())
    }

    fn isolation(&self) -> Isolation {
        let existing = |paths: Vec<PathBuf>| {
            paths.into_iter().filter_map(|path| path.canonicalize().ok()).collect()
        };
        let own =
            [self.bundle.to_path_buf(), self.workspace.root().join(crate::format::OWN_FOLDER)];
        Isolation {
            hidden: existing([&self.secrets.paths[..], &self.hidden].concat()),
            read_only: existing([&own[..], &self.workspace.git_dirs()].concat()),
        }
    }

    /// Runs a check; and once more, with its old outputs out of the way, if it only left those alone.
    fn run_afresh(
        &self,
        spec: &CheckSpec,
        stage: &mut Stage<'_>,
        outputs: &Outputs<'_>,
        tree: &Manifest,
    ) -> Result<(Check, Vec<Subject>)> {
        let first = self.run_one(spec, stage, outputs, tree)?;
        let doubtful = outputs.doubtful();
        // `attestry run` stands in for its command, and so runs it exactly once.
        if doubtful.is_empty() || matches!(self.echo, Echo::Through) || !is_spotless(&first.0, spec)
        {
            return Ok(first);
        }
        let Ok(_aside) = Aside::take(stage.root, &doubtful) else { return Ok(first) };
        let second = self.run_one(spec, stage, &outputs.again(&first.0, tree.digest())?, tree)?;
        // "Missing" would mislead about a file that is back by the time anybody looks.
        let is_missing = |fault: &String| fault.contains(MISSING);
        let (mut check, products) = second;
        if !first.0.faults.is_empty() && check.faults.iter().any(is_missing) {
            check.faults.retain(|fault| !is_missing(fault));
            check.faults.extend(first.0.faults);
        }
        Ok((check, products))
    }

    fn run_one(
        &self,
        spec: &CheckSpec,
        stage: &mut Stage<'_>,
        outputs: &Outputs<'_>,
        tree: &Manifest,
    ) -> Result<(Check, Vec<Subject>)> {
        let (argv, dir) = (spec.definition.argv(), stage.dir.clone());
        let trace = (self.trace_reads || !spec.must_read.is_empty()).then_some(stage.root);
        let launch = Launch {
            echo: self.echo,
            spool: judge::needs_output(spec),
            trace,
            ..stage.launch(&argv, &dir)
        };
        let outcome = stage.session.run(&launch)?;
        let mut check = Check {
            executable: outcome.executable,
            started: outcome.started,
            finished: outcome.finished,
            stdout: outcome.stdout,
            stderr: outcome.stderr,
            reads: outcome.reads.map(|reads| match reads {
                Ok(paths) => Reads::Traced(
                    paths
                        .into_iter()
                        .filter(|path| tree.get(path).is_some())
                        .collect::<Vec<_>>()
                        .into(),
                ),
                Err(reason) => Reads::Unavailable(reason),
            }),
            ..blank_check(self.task, &spec.name, spec.definition.clone(), outcome.ending)?
        };
        let unjudged = |check, error| {
            outage::unjudged(check, spec, outputs, error).map(|check| (check, Vec::new()))
        };
        let spooled: Result<Vec<_>> = (outcome.spool.transpose())
            .and_then(|files| files.iter().flatten().map(spool::map).collect());
        let spooled = match spooled {
            Ok(spooled) => spooled,
            Err(error) => return unjudged(check, error),
        };
        let output = [0, 1].map(|stream| spooled.get(stream).map_or(&[][..], |bytes| bytes));
        if !check.ending.is_its_own() {
            check.tests = outputs.failures(process::cancelled_at(), output);
            return Ok((check, Vec::new()));
        }

        if check.ending.is_success() {
            outputs.weigh_untouched(tree.digest(), || (self.earlier)(spec));
        }
        let products = outputs.collect(&mut check, tree, output);
        let output = &match judge::Output::new(output) {
            Ok(output) => output,
            Err(error) => return unjudged(check, error),
        };
        check.figures = judge::figures(spec, output, &mut check.faults);
        let (mut stopped, mut failed, mut unrun) = (None, false, None);
        check.expectations = judge::expectations(spec, &check.ending, output, |script| {
            let argv = Argv::shell(script);
            let outcome = stage.session.run(&stage.launch(&argv, &dir));
            let ending = outcome.map_err(|error| unrun = Some(error)).ok()?.ending;
            if matches!(ending, Ending::Cancelled { .. } | Ending::TimedOut) {
                stopped.get_or_insert_with(|| ending.clone());
            } else {
                failed |= !ending.is_success();
            }
            Some(ending)
        });
        // Being interrupted or timed out is no failure of the check, unless it had failed already.
        let others_held =
            spec.expectations.iter().zip(&check.expectations).all(|(e, judged)| {
                judged.held || matches!(e, crate::policy::Expectation::Shell(_))
            });
        if let Some(error) = unrun.filter(|_| others_held && !failed) {
            return unjudged(check, error);
        }
        if let Some(ending) = stopped.filter(|_| others_held && !failed) {
            (check.ending, check.expectations) = (ending, Vec::new());
        }
        Ok((check, products))
    }

    /// Brings a clean copy's outputs to the shelf, and what it rewrote within `may_write`.
    /// Returns whether the tree may have changed.
    fn deliver(
        &self,
        check: &mut Check,
        spec: &CheckSpec,
        (copy, shelf): (&Path, &Path),
        untouched: bool,
    ) -> bool {
        let allowed = check
            .changed
            .whole()
            .filter(|paths| untouched && paths.iter().all(|path| spec.may_write.matches(path)));
        let rewritten = allowed.unwrap_or_default();
        let paths = check
            .files
            .iter()
            .map(|file| Path::new(file.path.as_os_str()))
            .chain(rewritten.iter().map(TreePath::as_path));
        let errors: Vec<_> = paths.filter_map(|path| deliver(copy, shelf, path).err()).collect();
        let has_rewritten = !rewritten.is_empty();
        // A link that leads out of the tree is the command's doing. A full disk is not.
        let (ours, its): (Vec<_>, Vec<_>) = errors.iter().partition(|e| e.kind() == ErrorKind::Io);
        check.faults.extend(its.iter().take(10).map(|error| error.message().to_owned()));
        if let Some(error) = ours.first() {
            self.note_outage(check, "copy-back", error);
        }
        has_rewritten
    }
}

pub fn full(tree: &Tree, products: Vec<Subject>, check: Check) -> Full {
    Full { subject: [vec![tree.to_subject()], products].concat(), check }
}

/// `before` shows `whole`, or the part of it that the run was given.
fn note_writes(check: &mut Check, whole: &Manifest, before: &Snapshot, after: Option<&Snapshot>) {
    let Some(after) = after else { return };
    let changes = before.manifest.changes_to(&after.manifest);
    check.tree_after = Some(match whole.digest() == before.manifest.digest() {
        true => after.manifest.digest(),
        false => whole.with(&changes).digest(),
    });
    check.changed = Vec::from_iter(changes.into_iter().map(|change| change.path)).into();
    check.restored = before.restored(after).into();
}
