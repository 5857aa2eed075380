//! Installs of the project itself from which Python would import another tree's code.
//!
//! An editable install names a checkout. That is the wrong one if it is another worktree, or if the
//! copy stands elsewhere. A plain `pip install .` is a copy of the tree that it was made from. In each
//! case the tree's own sources go first on `PYTHONPATH`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::dependencies::{below, is_named};
use crate::files;
use crate::format::limits::DOCUMENT;
use crate::format::{Manifest, TreePath, base64_decode, json, text};
use crate::process::Environment;

/// Where a project keeps its packages.
const LAYOUTS: [&str; 4] = ["src", "", "lib", "python"];

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

fn read(file: &Path) -> String {
    files::read(file, DOCUMENT).map(|bytes| text::decode_lossy(&bytes)).unwrap_or_default()
}

/// The folders of installed packages of the Pythons that a command may run.
fn site_folders(
    environment: &Environment,
    lent: impl Iterator<Item = PathBuf>,
) -> BTreeSet<PathBuf> {
    let on_path =
        environment.paths("PATH").into_iter().flat_map(|bin| match bin.ends_with("shims") {
            true => entries(&files::parent(&bin).join("versions")).collect(),
            false => vec![files::parent(&bin).to_owned()],
        });
    let of_user = environment.get("HOME").map(|home| Path::new(home).join(".local"));
    let libraries =
        on_path.chain(lent).chain(of_user).flat_map(|prefix| entries(&prefix.join("lib")));
    (libraries.filter(|library| is_named(library, "python*")))
        .flat_map(|library| ["site-packages", "dist-packages"].map(|name| library.join(name)))
        .filter_map(|folder| folder.canonicalize().ok())
        .collect()
}

/// The folders of `tree` that must go first on `PYTHONPATH`. The copy `is_elsewhere` if it does not
/// stand at `root`.
pub fn source_folders(
    (root, lent): (&Path, &[TreePath]),
    tree: &Manifest,
    environment: &Environment,
    is_elsewhere: bool,
) -> BTreeSet<PathBuf> {
    let mut found = BTreeSet::new();
    if !tree.entries().iter().any(|entry| entry.path.as_bytes().ends_with(b".py")) {
        return found;
    }
    let sites = site_folders(environment, lent.iter().map(|path| root.join(path.as_path())));
    for entry in sites.iter().flat_map(|site| entries(site)) {
        if is_named(&entry, "*.dist-info") {
            found.extend(outdated_install(&entry, root, tree));
        }
        for folder in editable_folders(&entry) {
            let checkout = folder.ancestors().find(|above| above.join(".git").exists());
            match folder.strip_prefix(checkout.unwrap_or(root)) {
                Ok(inner) if checkout.is_none_or(|checkout| checkout == root) => {
                    found.extend(is_elsewhere.then(|| inner.into()));
                }
                Ok(inner) if has_same_package(&folder, inner, tree) => {
                    _ = found.insert(inner.into())
                }
                _ => {}
            }
        }
    }
    found
}

/// The folders that a file of an editable install has Python import from.
fn editable_folders(file: &Path) -> Vec<PathBuf> {
    if is_named(file, "*.pth *.egg-link") {
        return read(file)
            .lines()
            .filter(|line| line.starts_with('/'))
            .map(PathBuf::from)
            .collect();
    }
    if !is_named(file, "__editable__*finder.py") {
        return Vec::new();
    }
    // setuptools writes: MAPPING = {'package': '/its/folder', …}
    let text = read(file);
    let mapping = text.lines().find(|line| line.starts_with("MAPPING")).unwrap_or_default();
    let words: Vec<&str> = mapping.split('\'').skip(1).step_by(2).collect();
    let holder = |[name, path]: &[&str; 2]| {
        Path::new(path).ancestors().nth(name.split('.').count()).map(PathBuf::from)
    };
    words.as_chunks().0.iter().filter_map(holder).collect()
}

/// Whether `folder`, which is `inner` in another checkout, has a package that `tree` has there too.
fn has_same_package(folder: &Path, inner: &Path, tree: &Manifest) -> bool {
    below(tree, inner).filter_map(|path| path.strip_prefix(inner).ok()).any(|path| {
        let is_package = path.ends_with("__init__.py") && path.components().count() == 2;
        is_package && !is_named(files::parent(path), "test tests") && folder.join(path).is_file()
    })
}

/// If `info` describes a copy that was installed from this checkout, and that differs from `tree`:
/// the folder of its sources.
fn outdated_install(info: &Path, root: &Path, tree: &Manifest) -> Option<PathBuf> {
    let origin: Value = json::parse(read(&info.join("direct_url.json")).as_bytes()).ok()?;
    let origin = text::percent_decoded(origin["url"].as_str()?.strip_prefix("file://")?);
    let origin = Path::new(&origin).strip_prefix(root).ok()?;
    // Each line is PATH,sha256=DIGEST,SIZE.
    let record = read(&info.join("RECORD"));
    let installed: Vec<(&str, &str)> = (record.lines())
        .filter_map(|line| line.rsplit_once(',')?.0.split_once(",sha256="))
        .collect();
    let source = |folder: &Path, path: &str| {
        tree.get(&TreePath::new(folder.join(path).as_os_str().as_encoded_bytes()).ok()?)
    };
    let mut folders =
        origin.ancestors().flat_map(|project| LAYOUTS.map(|layout| project.join(layout)));
    let folder =
        folders.find(|folder| installed.iter().any(|(path, _)| source(folder, path).is_some()))?;
    let differs = |(path, digest): &(&str, &str)| match source(&folder, path) {
        Some(entry) => base64_decode(digest).map(hex::encode) != Some(entry.digest.hex()),
        // A build writes its version file, which no tree has.
        None => path.ends_with(".py") && !path.starts_with("..") && !path.contains("version"),
    };
    installed.iter().any(differs).then_some(folder)
}
