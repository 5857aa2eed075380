//! Setting up the folder and the sandbox of one run, with the best means that the machine has.

use std::fs;
use std::path::{Path, PathBuf};

use super::cache::Slot;
use super::cargo::{Cargo, Target};
#[cfg(target_os = "linux")]
use super::layer::Layer;
use super::mirror::{self, Mirror};
use super::{dependencies, git_folder, ignored, python};
use crate::error::{Error, Result};
use crate::files;
use crate::format::predicate::{Confinement, Definition, IgnoredFile, SandboxLevel};
use crate::format::{CommitId, Manifest, OWN_FOLDER, TreePath};
use crate::process::{Environment, Guards, Sandbox, Unavailable, View, runner_files};
use crate::tree::{Copy, Destination, Snapshot, Workspace};

/// In a slot: its time is when the last copying of ignored files ended.
const COPIED: &str = "copied";
/// In a slot: the hash cache of its copy.
const HASHES: &str = "hashes";
/// In a slot: dependencies are lent there by copying.
const MIRRORED: &str = "mirrored";

/// What is to run, and on what.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    pub workspace: &'a Workspace,
    /// The work tree.
    pub snapshot: &'a Snapshot,
    /// The files that the command is to see.
    pub tree: &'a Manifest,
    /// Set if that is not the work tree's: the commit that has its other files.
    pub base: Option<&'a CommitId>,
    pub definition: &'a Definition,
    /// False for a command of `attestry run` that no policy defines. It stays in the work tree.
    pub is_a_check: bool,
    /// False where there is no key to protect, so that a bare copy will do.
    pub needs_sandbox: bool,
    /// The files and sockets that sign.
    pub secrets: &'a [PathBuf],
    pub bundle: &'a Path,
    /// The folders that keep runs until they are signed. In CI, that is the evidence folder.
    pub keep_in: &'a [PathBuf],
}

impl Request<'_> {
    fn asks_for(&self, confinement: Confinement) -> bool {
        self.definition.confine.contains(&confinement)
    }

    fn is_copied(&self) -> bool {
        let is_sandboxed = self.is_a_check && self.definition.sandbox;
        is_sandboxed || self.base.is_some() || self.asks_for(Confinement::CleanCopy)
    }

    /// `inputs` also sets `clean-copy`, and leaves it to the listed manifests what is lent.
    fn is_clean(&self) -> bool {
        self.asks_for(Confinement::CleanCopy) && self.definition.inputs.is_empty()
    }

    /// Whether more than the key is guarded.
    pub fn is_strict(&self) -> bool {
        self.definition.sandbox && (self.is_copied() || self.asks_for(Confinement::Isolate))
    }

    fn guards(&self, environment: &Environment) -> std::result::Result<Guards, String> {
        let root = self.workspace.root();
        // A sandbox hides a key at its own path, and not its copies: in a copy of the tree, or in git.
        for inner in self.secrets.iter().filter_map(|secret| secret.strip_prefix(root).ok()) {
            let mut paths =
                [self.tree, &self.snapshot.manifest].into_iter().flat_map(Manifest::entries);
            let holds_it = |path: &Path| path.starts_with(inner) || inner.starts_with(path);
            if let Some(entry) = paths.find(|entry| holds_it(entry.path.as_path())) {
                return Err(format!(
                    "the key's file {} is part of the tree; move it out of the repository, and if it was ever committed, replace the key",
                    entry.path
                ));
            }
        }
        let guards = Guards::hiding(self.secrets.iter().cloned())?;
        if !self.is_strict() {
            return Ok(guards);
        }
        let agent =
            std::env::var_os("SSH_AUTH_SOCK").filter(|_| !environment.is_set("SSH_AUTH_SOCK"));
        guards.strictly(self.read_only(), agent.map(PathBuf::from))
    }

    /// The evidence, and what decides the later steps of a job in CI.
    fn read_only(&self) -> Vec<PathBuf> {
        let root = self.workspace.root();
        let own = vec![self.bundle.into(), root.join(OWN_FOLDER)];
        [own, self.keep_in.to_vec(), self.workspace.git_dirs(), runner_files(root)].concat()
    }
}

/// The folder that a run works in. Dropping it clears away all that a later run must not find.
pub struct RunFolder<'a> {
    request: Request<'a>,
    /// `None` for the work tree itself.
    pub copy: Option<Copy>,
    /// The path at which the command sees it.
    pub seen_at: PathBuf,
    pub level: Option<SandboxLevel>,
    /// The installed dependencies.
    lent: Vec<TreePath>,
    pub used_ignored: Vec<IgnoredFile>,
    targets: Vec<Target>,
    #[cfg(target_os = "linux")]
    layer: Option<Layer>,
    /// Last, since its lock covers the clearing away of the others.
    slot: Option<Slot>,
}

impl<'a> RunFolder<'a> {
    /// Makes the copy, if one is due.
    pub fn prepare(request: Request<'a>, environment: &mut Environment) -> Result<Self> {
        let Request { workspace, snapshot, tree, base, definition, .. } = request;
        let root = workspace.root();
        let mut folder = Self {
            request,
            copy: None,
            seen_at: root.into(),
            level: None,
            lent: Vec::new(),
            used_ignored: Vec::new(),
            targets: Vec::new(),
            #[cfg(target_os = "linux")]
            layer: None,
            slot: None,
        };
        environment.keep_secret(ignored::credentials(root, &snapshot.ignored));
        let inherits = !request.is_clean();
        let cargo = Cargo { tree, root, copy: root, dir: &definition.dir, inherits };
        let uses_cargo = (request.is_a_check || request.is_copied()) && cargo.is_used();
        if !request.is_copied() && !uses_cargo {
            return Ok(folder);
        }
        let kind = format!("{inherits} {:?}", definition.inputs);
        let shows_its_path =
            !definition.sandbox || Sandbox::of_namespaces(&Guards::default(), None).is_err();
        let slot = &*folder.slot.insert(Slot::take(root, &kind, shows_its_path)?);
        let failed = |e| Error::io("write", slot.tree(), &e);
        if !request.is_copied() {
            folder.targets = cargo.prepare(slot, environment).map_err(failed)?;
            return Ok(folder);
        }

        let search_path = environment.paths("PATH");
        folder.lent = dependencies::find((root, &snapshot.ignored), tree, &search_path, !inherits);
        let mut used =
            ignored::used(workspace, &snapshot.ignored, definition, (tree, &folder.lent))?;
        used.retain(|path| {
            !request.secrets.iter().any(|key| root.join(path.as_path()).starts_with(key))
        });
        environment.keep_secret(ignored::credentials(root, &used));
        let kept = [&folder.lent[..], &used].concat();
        let to = Destination { root: slot.tree(), kept: &kept, hashes: Some(&slot.own(HASHES)) };
        folder.copy = Some(workspace.copy_of(to, tree, snapshot, base)?);
        if !slot.own(MIRRORED).exists() {
            let mut places = folder.lent.iter().map(|path| slot.tree().join(path.as_path()));
            places.try_for_each(|place| files::remove(&place)).map_err(failed)?;
        }
        if uses_cargo {
            let cargo = Cargo { copy: slot.tree(), ..cargo };
            folder.targets = cargo.prepare(slot, environment).map_err(failed)?;
        }
        folder.mirror(&used, false)?;
        folder.used_ignored =
            used.iter().map(|path| ignored::describe(folder.root(), path)).collect();
        Ok(folder)
    }

    /// Where its files are for us.
    pub fn root(&self) -> &Path {
        self.copy.as_ref().map_or(self.request.workspace.root(), Copy::root)
    }

    /// Notes which run is about to start here.
    pub fn note_run(&self, nonce: &str) {
        self.slot.iter().filter(|_| self.copy.is_some()).for_each(|slot| slot.note_run(nonce));
    }

    /// Makes the sandbox, and fits the folder and `environment` to it. The inner error says why the
    /// command must not start, and what would let it.
    pub fn confine(
        &mut self,
        environment: &mut Environment,
    ) -> Result<std::result::Result<Option<Sandbox>, String>> {
        let request = self.request;
        let mut sandbox = None;
        if request.definition.sandbox && (request.needs_sandbox || request.is_strict()) {
            match self.best_sandbox(environment)? {
                Ok(found) => sandbox = Some(found),
                Err(_) if !request.needs_sandbox && !request.asks_for(Confinement::Isolate) => {}
                Err(reason) => return Ok(Err(reason)),
            }
        }
        let level = sandbox.as_ref().map(Sandbox::level);
        self.level =
            level.map(|level| if self.copy.is_some() { level } else { SandboxLevel::KeyOnly });
        let (root, copy) = (request.workspace.root(), self.root().to_owned());
        let is_elsewhere = self.copy.is_some() && level != Some(SandboxLevel::Namespaces);
        // A check that is given a product means to test that, and not the sources.
        let sources = match self.copy.is_some() && request.definition.needs.is_empty() {
            true => {
                python::source_folders((root, &self.lent), request.tree, environment, is_elsewhere)
            }
            false => Default::default(),
        };
        if !sources.is_empty() {
            let paths = environment.paths("PYTHONPATH").into_iter();
            let paths = paths.chain(sources.iter().map(|folder| root.join(folder)));
            environment.set("PYTHONPATH", std::env::join_paths(paths).unwrap_or_default());
        }
        if is_elsewhere {
            self.provide_git(false)?;
            environment.relocate(root, &copy);
            self.seen_at = copy;
        }
        if let Some(slot) = self.slot.as_ref().filter(|_| self.copy.is_some()) {
            let failed = |e| Error::io("write", slot.tree(), &e);
            if !self.is_layered() && !self.lent.is_empty() {
                fs::write(slot.own(MIRRORED), "").map_err(failed)?;
                self.mirror(&self.lent, true)?;
            }
            if slot.own(MIRRORED).exists() || !self.used_ignored.is_empty() {
                fs::write(slot.own(COPIED), "\n").map_err(failed)?;
            }
        }
        if level == Some(SandboxLevel::Landlock) {
            self.give_own_temporary_folder(environment)?;
        }
        Ok(Ok(sandbox))
    }

    fn best_sandbox(
        &mut self,
        environment: &Environment,
    ) -> Result<std::result::Result<Sandbox, String>> {
        let request = self.request;
        let way_out = match request.is_a_check {
            true => "put  sandbox = false  in the policy",
            false => "add --no-sandbox",
        };
        let mut guards = match request.guards(environment) {
            Ok(guards) => guards,
            Err(cause) => return Ok(Err(format!("the sandbox cannot be enforced: {cause}"))),
        };
        let without = match self.namespaces(&guards)? {
            Ok(sandbox) => return Ok(Ok(sandbox)),
            Err(cause) if request.asks_for(Confinement::Isolate) => {
                return Ok(Err(format!("isolate cannot be enforced: {cause}")));
            }
            Err(cause) => cause,
        };
        guards.hidden.extend(self.copy.is_some().then(|| request.workspace.root().into()));
        Ok(Sandbox::of_rules(&guards).map_err(|cause| {
            format!("this machine has no sandbox: {cause}; and {without}. To let the command reach the key and your files, {way_out}")
        }))
    }

    fn namespaces(&mut self, guards: &Guards) -> Result<std::result::Result<Sandbox, String>> {
        let explain = |cause| match cause {
            Unavailable::Namespaces(cause) => cause,
            Unavailable::Layer => "cannot mount an overlay".into(),
        };
        let Some(slot) = self.slot.as_ref().filter(|_| self.copy.is_some()) else {
            return Ok(Sandbox::of_namespaces(guards, None).map_err(explain));
        };
        let mut guards = guards.clone();
        guards.hidden.insert(slot.all_slots());
        let (root, mounts) = (self.request.workspace.root(), self.provide_git(true)?);
        let plain = View { root, copy: slot.tree(), layer: None, mounts, lent: Vec::new() };
        #[cfg(target_os = "linux")]
        {
            let paths: Vec<&Path> = self.lent.iter().map(TreePath::as_path).collect();
            let lent: Vec<PathBuf> = paths.iter().map(|path| root.join(path)).collect();
            // Through a link, the command would write to the user's own folder.
            let may_layer =
                !slot.own(MIRRORED).exists() && !lent.iter().any(|path| path.is_symlink());
            let prepare = || Layer::prepare(slot.own("layer"), root, slot.tree(), &paths).ok();
            if let Some(layer) = (may_layer && !lent.is_empty()).then(prepare).flatten() {
                let view = View {
                    layer: Some(layer.folder()),
                    lent,
                    mounts: plain.mounts.clone(),
                    ..plain
                };
                match Sandbox::of_namespaces(&guards, Some(&view)) {
                    Ok(sandbox) => {
                        self.layer = Some(layer);
                        return Ok(Ok(sandbox));
                    }
                    Err(Unavailable::Layer) => {}
                    Err(cause) => return Ok(Err(explain(cause))),
                }
            }
        }
        Ok(Sandbox::of_namespaces(&guards, Some(&plain)).map_err(explain))
    }

    fn is_layered(&self) -> bool {
        cfg_select! {
            target_os = "linux" => self.layer.is_some(),
            _ => false,
        }
    }

    fn provide_git(&self, covers: bool) -> Result<Vec<(PathBuf, PathBuf)>> {
        match self.request.asks_for(Confinement::CleanCopy) {
            true => Ok(Vec::new()),
            false => {
                git_folder::provide(self.request.workspace, self.root(), self.request.base, covers)
            }
        }
    }

    fn mirror(&self, paths: &[TreePath], are_dependencies: bool) -> Result<()> {
        let marker = self.slot.as_ref().and_then(|slot| slot.own(COPIED).metadata().ok());
        let mirror = Mirror {
            root: self.request.workspace.root(),
            copy: self.root(),
            relocates: are_dependencies && self.seen_at == self.root(),
            secrets: &self.request.secrets.iter().cloned().collect(),
            updated: marker.as_ref().map(mirror::changed),
        };
        paths.iter().map(TreePath::as_path).try_for_each(|path| {
            mirror
                .update(path, are_dependencies)
                .map_err(|e| Error::io("copy", &mirror.root.join(path), &e))
        })
    }

    /// Under Landlock no file can be made in a folder above a guarded path, and the temporary folder
    /// may be one.
    fn give_own_temporary_folder(&mut self, environment: &mut Environment) -> Result<()> {
        let Request { workspace, secrets, .. } = self.request;
        let read_only = self.request.read_only();
        let usual = environment.get("TMPDIR").map_or(Path::new("/tmp"), Path::new);
        let usual = usual.canonicalize().unwrap_or_default();
        let mut guarded =
            secrets.iter().chain(&read_only).map(|path| &**path).chain([workspace.root()]);
        if guarded.any(|path| path.starts_with(&usual)) {
            let slot =
                self.slot.take().map_or_else(|| Slot::take(workspace.root(), "run", true), Ok)?;
            let own = self.slot.insert(slot).outside("tmp");
            let made = files::remove(&own).and_then(|()| fs::create_dir_all(&own));
            made.map_err(|e| Error::io("create", &own, &e))?;
            environment.set("TMPDIR", own);
        }
        Ok(())
    }

    /// The ignored paths that a command in a copy can see.
    pub fn visible(&self) -> Vec<TreePath> {
        let root = self.request.workspace.root();
        let as_listed = |path: &TreePath| match root.join(path.as_path()).is_dir() {
            true => TreePath::new([path.as_bytes(), b"/"].concat()).ok(),
            false => Some(path.clone()),
        };
        let used = self.used_ignored.iter().map(|file| file.path.clone());
        let mut paths: Vec<_> = self.lent.iter().filter_map(as_listed).chain(used).collect();
        paths.sort();
        paths
    }

    /// The ignored paths that it cannot see, and might want. `outputs` are the check's own.
    pub fn hidden(&self, outputs: &[&Path]) -> Vec<TreePath> {
        let all = if self.copy.is_some() { &self.request.snapshot.ignored[..] } else { &[] };
        let targets =
            self.targets.iter().flat_map(|target| target.folder.strip_prefix(self.root()));
        // Under `inputs`, installed dependencies come with their manifest, and not by `use_ignored`.
        let Request { workspace, snapshot, definition, .. } = self.request;
        let mut seen = self.visible();
        if !definition.inputs.is_empty() {
            seen.extend(dependencies::find(
                (workspace.root(), all),
                &snapshot.manifest,
                &[],
                false,
            ));
        }
        ignored::hidden(all, &seen, &Vec::from_iter(targets.chain(outputs.iter().copied())))
    }

    /// If this copy is of the base: what it may use that is not the base's own.
    pub fn detour(&self) -> Option<String> {
        let Request { tree, snapshot, definition, .. } = self.request;
        let installs_its_own = self.lent.is_empty() && !definition.setup.is_empty();
        let file = dependencies::other_lock_file(tree, &snapshot.manifest, &self.lent);
        file.filter(|_| !installs_its_own)
            .map(|file| format!("the dependencies that were installed for the new {file}"))
    }

    /// Removes what the run wrote beside the tree's files, which `after` lists, and any secret.
    pub fn clear(mut self, after: Option<&Snapshot>) {
        self.targets.clear();
        let is_kept = |path: &TreePath| {
            let mut mirrored = self.lent.iter().filter(|_| !self.is_layered());
            let mut used = self.used_ignored.iter().map(|file| &file.path);
            mirrored.any(|kept| kept.is_within(path)) || used.any(|kept| kept.is_within(path))
        };
        let left = after.iter().flat_map(|after| &after.ignored).filter(|path| !is_kept(path));
        let secrets =
            self.used_ignored.iter().map(|file| &file.path).filter(|p| ignored::is_secret(p));
        for path in left.chain(secrets).filter(|_| self.copy.is_some()) {
            let _ = files::remove(self.root().join(path.as_path()).components().as_path());
        }
    }
}
