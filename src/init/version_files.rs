//! The version files that a Python build generates. Git ignores them, and the package does not
//! import without them.

use std::collections::BTreeSet;
use std::path::Path;

use toml::Table;

use crate::error::Result;
use crate::files;
use crate::format::TreePath;
use crate::format::limits::DOCUMENT;
use crate::load::Place;

const NAMES: [&str; 5] =
    ["_version.py", "_version.pyi", "version.py", "__version__.py", "_scm_version.py"];
/// The keys below `tool` in pyproject.toml that name such a file.
const KEYS: [&str; 6] = [
    "setuptools_scm.write_to",
    "setuptools_scm.version_file",
    "hatch.build.hooks.vcs.version-file",
    "hatch.build.targets.wheel.hooks.vcs.version-file",
    "hatch.build.hooks.version.path",
    "versioningit.write.file",
];

/// Those that are there, and those that a pyproject.toml declares.
pub fn find(place: &Place) -> Result<Vec<TreePath>> {
    let (workspace, snapshot) = (place.workspace()?, place.snapshot()?);
    let is_named = |path: &TreePath, names: &[&str]| {
        !path.is_folder() && names.iter().any(|name| path.as_path().ends_with(name))
    };
    let present = snapshot.ignored.iter().filter(|path| is_named(path, &NAMES));
    let mut found: BTreeSet<_> = present.cloned().collect();
    let paths = snapshot.manifest.entries().iter().map(|entry| &entry.path);
    for project in paths.filter(|path| is_named(path, &["pyproject.toml"])) {
        let folder = project.as_path().parent().unwrap_or(Path::new(""));
        for name in declared(&workspace.root().join(folder)).unwrap_or_default() {
            if let Ok(path) = TreePath::normalise(&folder.join(name).to_string_lossy())
                && !workspace.would_commit(&workspace.root().join(path.as_path()))?
            {
                found.insert(path);
            }
        }
    }
    Ok(found.into_iter().collect())
}

/// The files that the project in `folder` declares, from there.
fn declared(folder: &Path) -> Option<Vec<String>> {
    let bytes = files::read(&folder.join("pyproject.toml"), DOCUMENT).ok()?;
    let project: Table = str::from_utf8(&bytes).ok()?.parse().ok()?;
    let tool = project.get("tool")?;
    let text = |key: &str| key.split('.').try_fold(tool, |table, name| table.get(name))?.as_str();
    // PDM's path starts at the folder of the packages.
    let usual = if folder.join("src").is_dir() { "src" } else { "." };
    let packages = text("pdm.build.package-dir").unwrap_or(usual);
    let pdm = text("pdm.version.write_to").map(|path| format!("{packages}/{path}"));
    Some(KEYS.into_iter().filter_map(text).map(String::from).chain(pdm).collect())
}
