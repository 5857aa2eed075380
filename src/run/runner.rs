//! Runs checks and writes down what happened: assumptions, setup, the command, teardown, and the
//! tree before and after.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::blank::{blank_check, full};
use super::command::Command;
use super::copy::{self, Request, RunFolder};
use super::copy_back::{self, deliver};
use super::needs::Needs;
use super::outputs::{self, Outputs};
use super::setup::Steps;
use super::site::{Site, StartingTree};
use super::stale_outputs::StaleOutputs;
use super::{recorder_error, redactors, test_names};
use crate::error::{Error, ErrorKind, Result};
use crate::format::predicate::{Base, Check, Ending};
use crate::format::{Manifest, Span, Subject, Time, TreePath};
use crate::ingest::raw::Full;
use crate::policy::{CheckSpec, Policy};
use crate::process::{self, Echo, Environment, Session};
use crate::redact;
use crate::sign::Secrets;
use crate::store::unsigned_runs::{KILLED, UnsignedRuns};
use crate::tree::{Copy, Snapshot, Workspace};
use crate::verify::{self, Extra, RunResult};

/// The ignored paths of a snapshot, with a folder opened up where the policy does not allow all of it.
pub fn ignored(
    workspace: &Workspace,
    snapshot: &Snapshot,
    policy: &Policy,
) -> Result<Vec<TreePath>> {
    match policy.ignored_filter() {
        Some(is_allowed) => workspace.expand_ignored(&snapshot.ignored, &is_allowed),
        None => Ok(snapshot.ignored.clone()),
    }
}

/// Everything about a run that does not come from the check.
pub struct Runner<'a> {
    pub workspace: &'a Workspace,
    pub policy: &'a Policy,
    pub task: &'a str,
    pub bundle: &'a Path,
    pub secrets: &'a Secrets,
    /// The files and sockets that sign, which a sandbox hides.
    pub hidden: &'a [PathBuf],
    /// False for a command that no policy defines.
    pub is_a_check: bool,
    /// Whether it must not start without the sandbox that its definition asks for.
    pub needs_sandbox: bool,
    pub echo: Echo,
    pub trace_reads: bool,
    /// Replaces the checks' own.
    pub timeout: Option<Span>,
    /// What each run names as its base.
    pub base: Option<Base>,
    /// Where the runs are kept until they are signed; nowhere if they are not to be signed here.
    pub keep_in: &'a [PathBuf],
}

/// The runs of checks that shared one setup, and the tree after them.
pub struct Finished {
    pub runs: Vec<Full>,
    /// The work tree afterwards, if it was read.
    pub after: Option<Snapshot>,
    pub kept: Option<UnsignedRuns>,
}

/// What is known of some runs while they go on, on the disk.
struct Journal {
    runs: Vec<Full>,
    kept: Option<UnsignedRuns>,
}

impl Journal {
    /// If this fails, the run still stands as one whose recorder was killed.
    fn note(&mut self, at: usize, mut run: Full) {
        if let Some(kept) = &mut self.kept {
            run.check.meta.nonce.clone_from(&self.runs[at].check.meta.nonce);
            run.check.tree_after = self.runs[at].check.tree_after;
            self.runs[at] = run;
            let _ = kept.update(&self.runs);
        }
    }
}

impl Runner<'_> {
    /// Runs `specs`, which share their setup, environment and sandbox. `announce` is told as each
    /// one starts.
    pub fn run(
        &self,
        specs: &[&CheckSpec],
        site: Site<'_>,
        announce: &dyn Fn(&CheckSpec),
    ) -> Result<Finished> {
        let Some(first) = specs.first() else {
            return Ok(Finished { runs: Vec::new(), after: None, kept: None });
        };
        let (shared, work_tree) = (&first.definition, self.workspace.root());
        let (before, extra) = (site.before, site.extra.map(|(extra, _)| extra));
        let turn = process::turn();
        StaleOutputs::recover(work_tree);
        copy_back::sweep(work_tree);
        let StartingTree { tree, part, diff } = site.prepare(self.workspace, first)?;
        let mut environment = Environment::plan(shared, &self.secrets.variables, self.is_a_check);
        if let (Some(diff), Some(base)) = (&diff, site.base) {
            environment.set("ATTESTRY_BASE", base.commit.to_string());
            environment.set("ATTESTRY_DIFF", diff.path());
        }
        let request = Request {
            workspace: self.workspace,
            snapshot: before,
            tree: part.as_ref().unwrap_or(site.manifest()),
            base: extra.and(site.base).map(|base| &base.commit),
            definition: shared,
            is_a_check: self.is_a_check,
            needs_sandbox: self.needs_sandbox,
            secrets: self.hidden,
            bundle: self.bundle,
            keep_in: self.keep_in,
        };
        let mut folder = RunFolder::prepare(request, &mut environment)?;
        let root = folder.root().to_owned();
        outputs::make_own_folder(shared, &root)?;
        let supplied = Needs::gather(first, self.policy, &site, &root);
        let (sandbox, unconfined) = match folder.confine(&mut environment)? {
            Ok(sandbox) => (sandbox, None),
            Err(reason) => (None, Some(reason)),
        };
        drop(turn);
        let teardown = if unconfined.is_some() { &[][..] } else { &shared.teardown };
        let refusal = unconfined.or(supplied.as_ref().err().map(|error| error.message().into()));
        let supply = supplied.unwrap_or_default();

        let (copy, seen_at) = (folder.copy.as_ref(), &*folder.seen_at);
        let start = copy.map_or(before, Copy::before);
        let ignored = match copy {
            Some(_) => folder.visible(),
            None => ignored(self.workspace, before, self.policy)?,
        };
        let outputs = specs
            .iter()
            .map(|spec| Outputs::watch(&spec.definition, (&root, seen_at), copy.is_some()))
            .collect::<Result<Vec<_>>>()?;
        // An incremental build leaves an old file alone, which would then not count as its own.
        let old = outputs.iter().flat_map(Outputs::old).filter(|path| !supply.has(path));
        let old = Vec::from_iter(old.filter(|_| copy.is_none()).cloned());
        let aside = (!old.is_empty()).then(|| StaleOutputs::take(work_tree, &old).ok());

        let detour = (extra == Some(Extra::Base)).then(|| folder.detour()).flatten();
        let redactor = redactors::for_command(&environment, self.secrets);
        let complete = |mut check: Check, mut products: Vec<Subject>, spec: &CheckSpec| {
            (check.baseline, check.base) = (extra == Some(Extra::Base), self.base.clone());
            if let Some(Extra::Harness(which)) = extra {
                check.harness = Some(which);
            }
            (check.inputs, check.used) = (part.as_ref().map(Manifest::digest), supply.used.clone());
            (check.ignored, check.detour) = (ignored.clone().into(), detour.clone());
            (check.used_ignored, check.variables) =
                (folder.used_ignored.clone().into(), environment.variables());
            // A script that lacked a program did run in the sandbox.
            if check.executable.is_some() || !matches!(check.ending, Ending::NotStarted { .. }) {
                (check.sandbox, check.confinement) = (folder.level, shared.confine.clone());
            }
            let known = self.policy.runnable(&spec.name);
            let from_policy = known.is_some_and(|known| known.definition == spec.definition);
            test_names::settle(&mut check, spec, [seen_at, work_tree], &redactor);
            redact::check(&redactor, &mut check, &mut products, from_policy)?;
            Ok(full(&tree, products, check))
        };
        let blank = |spec: &CheckSpec, ending| {
            blank_check(self.task, &spec.name, spec.definition.clone(), ending)
        };
        let unfinished = specs.iter().map(|spec| {
            complete(
                Check { tree_after: Some(tree.digest), ..blank(spec, KILLED)? },
                Vec::new(),
                spec,
            )
        });
        let journal = RefCell::new(self.begin(unfinished.collect::<Result<_>>()?)?);
        folder.note_run(&journal.borrow().runs[0].check.meta.nonce);

        let mut stage = Steps {
            session: Session::start(&redactor, &environment, sandbox, !request.is_strict()),
            root: seen_at,
            dir: if shared.dir == "." { seen_at.into() } else { seen_at.join(&shared.dir) },
            timeout: self.timeout.or(first.timeout).map(|span| span.0),
            echo: if self.echo == Echo::None { Echo::None } else { Echo::Stderr },
            steps: Vec::new(),
        };
        announce(first);
        let obstacle = match &refusal {
            Some(reason) => Ok(Some(Ending::NotStarted { code: 126, reason: reason.clone() })),
            None => stage.prepare(shared, &environment),
        };
        // What the setup wrote and put back is as the tree has it by the time the command starts.
        let is_intact = |now: &Snapshot| now.manifest.digest() == start.manifest.digest();
        let set_up = copy.filter(|_| !stage.steps.is_empty()).and_then(|copy| copy.rescan().ok());
        let start = set_up.as_ref().filter(|now| is_intact(now)).unwrap_or(start);
        let mut runs = Vec::new();
        for (at, (spec, outputs)) in specs.iter().zip(&outputs).enumerate() {
            if at > 0 {
                announce(spec);
            }
            // A failure is on the disk before we wait for a reader of its output, or for a teardown.
            let note = |check: Check| {
                let run = complete(check, Vec::new(), spec);
                run.into_iter().for_each(|run| journal.borrow_mut().note(at, run));
            };
            let on_end = |ending: &Ending| {
                let failed = blank(spec, ending.clone())
                    .ok()
                    .filter(|_| recorder_error::is_bad_status(spec, ending));
                failed.into_iter().for_each(note);
            };
            let command = Command {
                spec,
                task: self.task,
                outputs,
                tree: &start.manifest,
                environment: &environment,
                echo: self.echo,
                trace_reads: self.trace_reads,
                on_end: &on_end,
            };
            let run = obstacle.clone().and_then(|obstacle| match obstacle {
                Some(ending) => Ok((blank(spec, ending)?, Vec::new())),
                None => command.run(&mut stage),
            });
            runs.push(run.map(|(mut check, products)| {
                check.confinement.clone_from(&shared.confine);
                let subjects = [&[tree.to_subject()], &products[..]].concat();
                if verify::result_of(&check, &subjects, spec) == RunResult::Failed {
                    check.hidden = folder.hidden(&outputs::fixed_starts(&spec.definition)).into();
                    note(check.clone());
                }
                check.confinement.clear();
                (check, products)
            }));
        }
        let steps = stage.finish(teardown);
        drop(aside);
        let mut runs = self.salvage(runs, specs)?;

        let in_copy = copy.map(Copy::rescan);
        let _turn = process::turn();
        let mut after = None;
        if copy.is_none() {
            after = self.workspace.rescan(before).ok();
            if let Some(error) = self.workspace.outage() {
                after = self.workspace.rescan_without_git(before).ok();
                runs.iter_mut().for_each(|(check, _)| self.note_outage(check, "rescan", &error));
            }
        }
        let end = in_copy.as_ref().map_or(after.as_ref(), |copy| copy.as_ref().ok());
        for ((check, _), spec) in runs.iter_mut().zip(specs) {
            note_writes(check, site.manifest(), start, end);
            check.faults.extend(supply.faults(&root));
            if copy.is_some() {
                self.deliver(check, spec, &root, &site);
                count_restored(check, spec);
            }
        }

        let finish = |((mut check, products), spec): ((Check, Vec<Subject>), &&CheckSpec)| {
            check.steps.splice(..0, steps.iter().cloned());
            if steps.iter().any(|step| !step.ending.is_success())
                || matches!(check.ending, Ending::NotStarted { code: 127, .. })
            {
                check.hidden = folder.hidden(&outputs::fixed_starts(&spec.definition)).into();
            }
            check.meta.time = Time::now();
            complete(check, products, spec)
        };
        let runs = runs.into_iter().zip(specs).map(finish).collect::<Result<_>>()?;
        drop(outputs);
        folder.clear(end);
        let after = after.filter(|_| self.workspace.outage().is_none());
        Ok(Finished { runs, after, kept: journal.into_inner().kept })
    }

    /// A run that could not be kept could fail and leave no trace, so it does not start.
    fn begin(&self, runs: Vec<Full>) -> Result<Journal> {
        let kept = (!self.keep_in.is_empty())
            .then(|| UnsignedRuns::begin(self.keep_in, &runs))
            .transpose();
        let kept = kept.map_err(|e| e.at("nothing was run, since its result could not be kept"))?;
        Ok(Journal { runs, kept })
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
            recorder_error::note(&mut check, "record", &error);
            Ok((check, Vec::new()))
        };
        runs.into_iter().zip(specs).map(|(run, spec)| run.or_else(|e| lost(spec, e))).collect()
    }

    fn note_outage(&self, check: &mut Check, work: &str, error: &Error) {
        recorder_error::note(check, work, error);
        // `attestry run` shows no verdict, from which its user would learn of it.
        if self.echo == Echo::Through {
            let warning = format!("attestry: warning: {}\n", error.message().escape_debug());
            let _ = std::io::Write::write_all(&mut std::io::stderr(), warning.as_bytes());
        }
    }

    /// Brings the outputs in `copy` to the shelf. What the candidate's run rewrote within `may_write`
    /// goes to the work tree, unless somebody has changed that meanwhile.
    fn deliver(&self, check: &mut Check, spec: &CheckSpec, copy: &Path, site: &Site<'_>) {
        let is_untouched = || {
            let now = self.workspace.rescan(site.before);
            now.is_ok_and(|now| now.manifest.digest() == site.before.manifest.digest())
        };
        let rewritten = check.changed.whole().filter(|paths| {
            let is_allowed =
                !paths.is_empty() && paths.iter().all(|path| spec.may_write.matches(path));
            is_allowed && site.extra.is_none() && is_untouched()
        });
        let paths = (check.files.iter().map(|file| Path::new(file.path.as_os_str())))
            .chain(rewritten.unwrap_or_default().iter().map(TreePath::as_path));
        let errors: Vec<_> =
            paths.filter_map(|path| deliver(copy, site.shelf, path).err()).collect();
        // A link that leads out of the tree is the command's doing. A full disk is not.
        let (ours, its): (Vec<_>, Vec<_>) = errors.iter().partition(|e| e.kind() == ErrorKind::Io);
        check.faults.extend(its.iter().take(10).map(|error| error.message().to_owned()));
        if let Some(error) = ours.first() {
            self.note_outage(check, "copy-back", error);
        }
    }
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

/// Nobody but the command writes to a copy, so a file that it put back may have held other content
/// when that mattered. An installer writes its lock file even if nothing in that changes.
fn count_restored(check: &mut Check, spec: &CheckSpec) {
    let is_harmless = |path: &TreePath| spec.may_write.matches(path) || copy::is_lock_file(path);
    let (harmless, mut changed): (Vec<_>, Vec<_>) =
        check.restored.items.drain(..).partition(is_harmless);
    check.restored.items = harmless;
    if !changed.is_empty() && check.changed.omitted == 0 {
        changed.append(&mut check.changed.items);
        changed.sort();
        check.changed = changed.into();
    }
}
