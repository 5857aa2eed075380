//! Cargo's target folder.
//!
//! Cargo judges a build by the times of files, and names it by paths within the workspace. So in a
//! folder that two trees share, it takes one's build for the other's. Each run therefore gets a
//! target folder of its own, which starts with compiled third-party crates and nothing else. Those
//! are kept from run to run, and are first taken from the user's own folder.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use super::cache::Slot;
use super::mirror::{self, Moment};
use crate::files;
use crate::format::limits::DOCUMENT;
use crate::format::{Digest, Manifest, text};
use crate::process::Environment;

/// The folders of a profile that hold the files of each build unit. The first says that it is whole.
const PARTS: [&str; 3] = [".fingerprint", "build", "deps"];

fn entries(folder: &Path) -> Vec<PathBuf> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}

fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

fn read_toml(file: &Path) -> Option<toml::Table> {
    text::decode(&files::read(file, DOCUMENT).ok()?).ok()?.parse().ok()
}

/// The packages that lock files name, by whether they come from a registry or from git.
#[derive(Default)]
struct Packages {
    third_party: HashSet<String>,
    own: HashSet<String>,
}

impl Packages {
    fn of(lock_files: &[PathBuf]) -> Self {
        let mut packages = Self::default();
        for lock in lock_files.iter().filter_map(|file| read_toml(file)) {
            for package in lock.get("package").and_then(|all| all.as_array()).into_iter().flatten()
            {
                let is_own = package.get("source").is_none();
                let set = if is_own { &mut packages.own } else { &mut packages.third_party };
                set.extend(package.get("name").and_then(|name| name.as_str()).map(String::from));
            }
        }
        packages
    }
}

/// The package and the hash in the name of a unit's file, such as `libserde-0123456789abcdef.rlib`.
fn unit(file: &Path) -> (&str, Option<&str>) {
    let stem = name(file).split('.').next().unwrap_or_default();
    let is_hash = |text: &str| text.len() == 16 && text.bytes().all(|b| b.is_ascii_hexdigit());
    match stem.rsplit_once('-') {
        Some((package, hash)) if is_hash(hash) => (package, Some(hash)),
        _ => (stem, None),
    }
}

/// Folders such as `debug` and `wasm32-wasip1/release`.
fn profiles(target: &Path) -> Vec<PathBuf> {
    let is_profile = |folder: &Path| PARTS[..2].iter().any(|part| folder.join(part).is_dir());
    let real_folders = |folder: &Path| {
        entries(folder).into_iter().filter(|path| path.symlink_metadata().is_ok_and(|m| m.is_dir()))
    };
    let inner = |folder: PathBuf| match is_profile(&folder) {
        true => vec![folder],
        false => real_folders(&folder).filter(|inner| is_profile(inner)).collect(),
    };
    real_folders(target).flat_map(inner).collect()
}

/// The files and folders of the packages that `wanted` picks, as paths from `target`.
fn units(target: &Path, wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for profile in profiles(target) {
        let [fingerprints, builds, outputs] = PARTS.map(|part| entries(&profile.join(part)));
        let named: Vec<_> =
            fingerprints.into_iter().chain(builds).filter(|f| wanted(unit(f).0)).collect();
        let hashes: HashSet<_> = named.iter().filter_map(|file| unit(file).1).collect();
        let outputs =
            outputs.iter().filter(|file| unit(file).1.is_some_and(|h| hashes.contains(h)));
        found.extend(
            named.iter().chain(outputs).flat_map(|f| f.strip_prefix(target).map(PathBuf::from)),
        );
    }
    found
}

/// Moves or copies `units` into the target folder `to`, unless it has them.
fn transfer(
    (from, to): (&Path, &Path),
    units: &[PathBuf],
    mut carry: impl FnMut(&Path, &Path) -> io::Result<()>,
) -> io::Result<()> {
    for unit in units.iter().filter(|unit| !to.join(unit).exists()) {
        fs::create_dir_all(files::parent(&to.join(unit)))?;
        carry(&from.join(unit), &to.join(unit))?;
    }
    Ok(())
}

fn copy_all(source: &Path, place: &Path) -> io::Result<()> {
    let found = source.symlink_metadata()?;
    if found.is_symlink() {
        return std::os::unix::fs::symlink(source.read_link()?, place);
    }
    if !found.is_dir() {
        return mirror::copy_file(source, &found, place);
    }
    fs::create_dir(place)?;
    entries(source).iter().try_for_each(|inner| copy_all(inner, &place.join(name(inner))))
}

/// Where the user's cargo would build.
struct Settings {
    /// `None` for `target` in each workspace.
    target: Option<PathBuf>,
    /// Where it keeps what is not final, if that is set apart.
    build: Option<PathBuf>,
}

impl Settings {
    /// `dir` is where the check runs, in the work tree at `root`. The tree's own files are in `copy`.
    fn of(environment: &Environment, dir: &Path, (root, copy): (&Path, &Path)) -> Self {
        let home = || Some(Path::new(environment.get("HOME")?).join(".cargo"));
        let home = environment.get("CARGO_HOME").map(PathBuf::from).or_else(home);
        let mut configurations = Vec::new();
        for folder in dir.ancestors().map(|above| above.join(".cargo")).chain(home) {
            let real = folder.strip_prefix(root).map_or(folder.clone(), |inner| copy.join(inner));
            let table =
                ["config", "config.toml"].iter().find_map(|file| read_toml(&real.join(file)));
            configurations.extend(table.map(|table| (files::parent(&folder).to_owned(), table)));
        }
        let setting = |variables: &[&str], key: &str| {
            let named = variables.iter().find_map(|variable| environment.get(variable));
            let configured = |(start, table): &(PathBuf, toml::Table)| {
                Some(start.join(table.get("build")?.get(key)?.as_str()?))
            };
            let path = named.map(|path| dir.join(path));
            let path = path.or_else(|| configurations.iter().find_map(configured))?;
            Some(path.components().fold(PathBuf::new(), |mut plain, part| {
                if part == Component::ParentDir {
                    _ = plain.pop()
                } else {
                    plain.push(part)
                }
                plain
            }))
        };
        Self {
            target: setting(&["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR"], "target-dir"),
            build: setting(&["CARGO_BUILD_BUILD_DIR"], "build-dir"),
        }
    }
}

/// A run's target folder. Dropping it keeps the third-party crates, and removes the rest.
pub struct Target {
    pub folder: PathBuf,
    kept: PathBuf,
    lock_files: Vec<PathBuf>,
}

impl Drop for Target {
    fn drop(&mut self) {
        // The run may have written the lock file. Another tree may need crates that this one does not.
        let Packages { own, .. } = Packages::of(&self.lock_files);
        if !own.is_empty() && !self.folder.is_symlink() {
            let units = units(&self.folder, |package| !own.contains(package));
            if transfer((&self.folder, &self.kept), &units, |from, to| fs::rename(from, to))
                .is_err()
            {
                let _ = files::remove(&self.kept);
            }
        }
        let _ = files::remove(&self.folder);
    }
}

/// The cargo workspaces of a tree, as one check sees them.
pub struct Cargo<'a> {
    pub tree: &'a Manifest,
    pub root: &'a Path,
    /// Where the tree's files are: in a copy, or at `root`.
    pub copy: &'a Path,
    pub dir: &'a str,
    /// Whether it may start with what others compiled.
    pub inherits: bool,
}

impl Cargo<'_> {
    fn folders_with(&self, file: &str) -> BTreeSet<&Path> {
        let paths = self.tree.entries().iter().map(|entry| &entry.path);
        let paths = paths.filter(|path| path.as_bytes().ends_with(file.as_bytes()));
        paths
            .map(|path| path.as_path())
            .filter(|path| path.ends_with(file))
            .filter_map(Path::parent)
            .collect()
    }

    pub fn is_used(&self) -> bool {
        !self.folders_with("Cargo.toml").is_empty()
    }

    /// Cargo takes a vendored crate to be unchanged as long as its version is.
    fn vendored(&self) -> Option<Digest> {
        let crates = self.folders_with(".cargo-checksum.json");
        let is_vendored = |path: &Path| path.ancestors().any(|folder| crates.contains(folder));
        (!crates.is_empty())
            .then(|| self.tree.part(|entry| is_vendored(entry.path.as_path())).digest())
    }

    /// Sets up the run's target folders, and points cargo at them.
    pub fn prepare(&self, slot: &Slot, environment: &mut Environment) -> io::Result<Vec<Target>> {
        let settings = Settings::of(environment, &self.root.join(self.dir), (self.root, self.copy));
        let packages = self.folders_with("Cargo.toml");
        let is_workspace = |folder: &&Path| {
            self.root.join(folder).join("Cargo.lock").exists()
                || !folder.ancestors().skip(1).any(|above| packages.contains(above))
        };
        let mut lock_files = BTreeMap::<PathBuf, Vec<PathBuf>>::new();
        for workspace in packages.iter().copied().filter(is_workspace) {
            let target =
                settings.target.clone().unwrap_or(self.root.join(workspace).join("target"));
            lock_files.entry(target).or_default().push(workspace.join("Cargo.lock"));
        }
        if settings.build.is_some() {
            // This is cargo's own default, which a configuration file cannot then overrule.
            let target = settings.target.as_ref().filter(|target| target.starts_with(self.root));
            let outside = settings.target.as_ref().map(|_| slot.outside("target"));
            let build = target.cloned().or(outside).unwrap_or("{workspace-root}/target".into());
            environment.set("CARGO_BUILD_BUILD_DIR", build);
        }

        let vendored = self.vendored();
        let store =
            slot.own("cargo").join(vendored.map_or("registry".into(), |digest| digest.short()));
        entries(&slot.own("cargo"))
            .iter()
            .filter(|old| **old != store)
            .try_for_each(|old| files::remove(old))?;
        let mut targets = Vec::new();
        for (users, lock_files) in lock_files {
            let within =
                |folder: &Path| Vec::from_iter(lock_files.iter().map(|lock| folder.join(lock)));
            let inner = users.strip_prefix(self.root).ok();
            let folder = match inner {
                Some(_) if self.copy == self.root => {
                    self.forget_outdated(&users, &Packages::of(&within(self.root)))?;
                    continue;
                }
                Some(inner) if !self.is_free(inner) => continue,
                Some(inner) => self.copy.join(inner),
                None => slot.outside("target"),
            };
            if inner.is_none() {
                environment.set("CARGO_TARGET_DIR", &folder);
            }
            let kept = store.join(Digest::of(users.as_os_str().as_encoded_bytes()).short());
            files::remove(&folder)?;
            if self.inherits {
                let packages = Packages::of(&[within(self.root), within(self.copy)].concat());
                let is_wanted = |name: &str| {
                    packages.third_party.contains(name) && !packages.own.contains(name)
                };
                let source = settings.build.as_ref().unwrap_or(&users);
                let units = if vendored.is_none() { units(source, is_wanted) } else { Vec::new() };
                fs::create_dir_all(files::parent(&folder))?;
                let _ = fs::rename(&kept, &folder);
                // The user's own cargo may be at work there. What is not copied is compiled.
                if transfer((source, &folder), &units, copy_all).is_err() {
                    files::remove(&folder)?;
                }
            }
            let lock_files = if self.inherits { within(self.copy) } else { Vec::new() };
            targets.push(Target { folder, kept, lock_files });
        }
        Ok(targets)
    }

    /// Whether no file of the tree is at, above or below `folder`.
    fn is_free(&self, folder: &Path) -> bool {
        let paths = self.tree.entries().iter().map(|entry| entry.path.as_path());
        paths.into_iter().all(|path| !path.starts_with(folder) && !folder.starts_with(path))
    }

    /// In the work tree, cargo misses a file that was moved into place with an old time. This has it
    /// build the tree's own crates again, if their last build is older than such a move.
    fn forget_outdated(&self, target: &Path, packages: &Packages) -> io::Result<()> {
        let paths = self.tree.entries().iter().flat_map(|entry| entry.path.as_path().ancestors());
        let found =
            BTreeSet::from_iter(paths).into_iter().flat_map(|path| self.root.join(path).metadata());
        let moved = found.filter(|file| (file.mtime(), file.mtime_nsec()) < mirror::changed(file));
        let Some(last_move) = moved.map(|file| mirror::changed(&file)).max() else { return Ok(()) };
        let built = |unit: &Path| -> Option<Moment> {
            entries(unit).iter().flat_map(|file| file.metadata()).map(|m| mirror::changed(&m)).max()
        };
        let own = units(target, |package| packages.own.contains(package));
        let mut fingerprints = own.iter().map(|unit| target.join(unit)).filter(|unit| {
            !files::parent(unit).ends_with("deps")
                && built(unit).is_none_or(|time| time <= last_move)
        });
        fingerprints.try_for_each(|unit| files::remove(&unit))
    }
}
