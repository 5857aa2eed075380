//! Which git-ignored paths hold installed dependencies. Such a path has a known name, the marker of
//! the tool that made it, and a tracked manifest beside it. Cargo's `target` has rules of its own.

use std::path::{Path, PathBuf};

use crate::format::{Manifest, TreePath};
use crate::policy::stars_match;

/// Each field is a list of words, in which `*` stands for any text.
struct Kind {
    names: &'static str,
    /// Paths from the folder, one of which must exist. There are none for a plain file.
    markers: &'static str,
    manifests: &'static str,
}

const PYTHON: &str =
    "pyproject.toml setup.py setup.cfg Pipfile *requirements*.txt tox.ini tox.toml";
const VIRTUAL_ENVIRONMENT: &str = "pyvenv.cfg";

#[rustfmt::skip]
const KINDS: [Kind; 14] = [
    Kind { names: ".venv* venv* env .env ENV", markers: VIRTUAL_ENVIRONMENT, manifests: PYTHON },
    Kind { names: "*.egg-info", markers: "PKG-INFO", manifests: PYTHON },
    Kind { names: ".tox", markers: "CACHEDIR.TAG .pkg", manifests: PYTHON },
    Kind { names: ".pixi", markers: "envs", manifests: "pixi.toml pyproject.toml" },
    Kind {
        names: "node_modules",
        markers: ".package-lock.json .modules.yaml .yarn-integrity .yarn-state.yml .bin .bun ../bun.lock ../bun.lockb",
        manifests: "package.json",
    },
    Kind { names: ".yarn .yarn/cache .yarn/unplugged .yarn/install-state.gz .pnp.cjs .pnp.loader.mjs .pnp.data.json", markers: "", manifests: "yarn.lock" },
    Kind { names: "Cargo.lock", markers: "", manifests: "Cargo.toml" },
    Kind { names: "vendor", markers: "modules.txt", manifests: "go.mod" },
    Kind { names: "vendor", markers: "composer/installed.json", manifests: "composer.json" },
    Kind { names: "vendor vendor/bundle .bundle", markers: "bundle/ruby ruby config", manifests: "Gemfile" },
    Kind { names: "deps", markers: "../mix.lock", manifests: "mix.exs" },
    Kind { names: "Pods", markers: "Manifest.lock", manifests: "Podfile" },
    Kind { names: ".dart_tool", markers: "package_config.json", manifests: "pubspec.yaml" },
    Kind { names: ".terraform", markers: "providers modules", manifests: ".terraform.lock.hcl" },
];

/// The files that pin what is installed. Cargo and Go fetch by the tree's own, so theirs are not here.
const LOCK_FILES: &str = "package-lock.json npm-shrinkwrap.json yarn.lock pnpm-lock.yaml bun.lock* \
    uv.lock poetry.lock pdm.lock pixi.lock pylock*.toml Pipfile.lock *requirements*.txt \
    composer.lock Gemfile.lock mix.lock Podfile.lock pubspec.lock";

/// Whether the last segment of `path` matches one of the words.
pub fn is_named(path: &Path, words: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    words.split(' ').any(|word| stars_match(word, &name))
}

pub fn is_lock_file(path: &TreePath) -> bool {
    is_named(path.as_path(), LOCK_FILES)
}

/// The entries of `tree` that lie below `folder`.
pub fn below<'a>(tree: &'a Manifest, folder: &Path) -> impl Iterator<Item = &'a Path> + use<'a> {
    let start = folder.join("").into_os_string().into_encoded_bytes();
    let entries = tree.entries();
    let first = entries.partition_point(|entry| entry.path.as_bytes() < &start[..]);
    let paths = entries[first..].iter().map(|entry| &entry.path);
    paths.take_while(move |path| path.as_bytes().starts_with(&start)).map(TreePath::as_path)
}

impl Kind {
    /// The folder of the project that `path` would be installed for.
    fn project<'a>(&self, path: &'a Path) -> Option<&'a Path> {
        self.names.split(' ').find_map(|name| match name.contains('/') {
            true => path.ancestors().nth(2).filter(|_| path.ends_with(name)),
            false => path.parent().filter(|_| is_named(path, name)),
        })
    }

    fn has_manifest(&self, tree: &Manifest, project: &Path) -> bool {
        below(tree, project)
            .any(|path| path.parent() == Some(project) && is_named(path, self.manifests))
    }

    fn is_marked(&self, folder: &Path) -> bool {
        self.markers.is_empty() || self.markers.split(' ').any(|name| folder.join(name).exists())
    }

    fn fits(&self, root: &Path, tree: &Manifest, path: &Path) -> bool {
        let Some(project) = self.project(path) else { return false };
        // setuptools puts this folder beside the package, as in `src/`.
        let reach = if is_named(path, "*.egg-info") { 2 } else { 1 };
        // In a workspace, only the topmost `node_modules` has a marker.
        let outer = project.ancestors().filter(|_| path.ends_with("node_modules"));
        let mut marked = outer.map(|folder| folder.join("node_modules")).chain([path.into()]);
        project.ancestors().take(reach).any(|folder| self.has_manifest(tree, folder))
            && marked.any(|folder| self.is_marked(&root.join(folder)))
    }
}

/// Those of the `ignored` paths in the work tree at `root` that a run on `tree` is lent, with no
/// last slash. A virtual environment that is on `search_path` always is: it holds the very program
/// that the user means. With `is_clean`, nothing else is.
pub fn find(
    (root, ignored): (&Path, &[TreePath]),
    tree: &Manifest,
    search_path: &[PathBuf],
    is_clean: bool,
) -> Vec<TreePath> {
    let is_ignored = |path: &Path| ignored.iter().any(|outer| path.starts_with(outer.as_path()));
    let all = ignored.iter().map(|path| path.as_path().components().as_path());
    let active = (search_path.iter().filter_map(|bin| bin.strip_prefix(root).ok()?.parent()))
        .filter(|path| root.join(path).join(VIRTUAL_ENVIRONMENT).is_file());
    // Rules that were not meant for it, such as `lib/`, may ignore only a part of one.
    let active = active.flat_map(|venv| match is_ignored(venv) {
        true => vec![venv],
        false => all.clone().filter(|path| path.starts_with(venv)).collect(),
    });
    let known = all
        .clone()
        .filter(|path| !is_clean && KINDS.iter().any(|kind| kind.fits(root, tree, path)));
    let mut found: Vec<&Path> = active.chain(known).collect();
    found.sort();
    found.dedup_by(|inner, outer| inner.starts_with(outer));
    // Another tree, such as the base, may have files of its own there.
    let paths = found
        .into_iter()
        .filter_map(|path| TreePath::new(path.as_os_str().as_encoded_bytes()).ok());
    paths
        .filter(|path| tree.get(path).is_none() && below(tree, path.as_path()).next().is_none())
        .collect()
}

/// A file that says what to install, and differs between `base` and the work tree. What is
/// installed, in the work tree or outside it, is taken to be the work tree's.
pub fn other_lock_file(
    base: &Manifest,
    work_tree: &Manifest,
    lent: &[TreePath],
) -> Option<TreePath> {
    let has_lock = work_tree.entries().iter().any(|entry| is_lock_file(&entry.path));
    // With no lock file, a manifest is all that pins what was installed beside it.
    let is_manifest = |path: &Path| {
        let is_for = |kind: &Kind, lent: &TreePath| {
            kind.project(lent.as_path()) == path.parent() && is_named(path, kind.manifests)
        };
        !path.ends_with("Cargo.toml")
            && KINDS.iter().any(|kind| lent.iter().any(|lent| is_for(kind, lent)))
    };
    let mut changed = base.changes_to(work_tree).into_iter().map(|change| change.path);
    changed.find(|path| is_lock_file(path) || (!has_lock && is_manifest(path.as_path())))
}
