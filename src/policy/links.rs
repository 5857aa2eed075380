//! Where a tree's symbolic links lead. A manifest holds only the digest of a link's text, so a path
//! is tested by spelling it as the link would.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use crate::format::{Digest, Manifest, Mode, TreePath};

/// The digests of some links' texts, by the folder that holds them.
#[derive(Default)]
pub struct Links<'a>(HashMap<&'a Path, HashSet<Digest>>);

impl<'a> Links<'a> {
    /// The links of `tree` that `is_start` picks, and every link that those lead to.
    pub fn reached(tree: &'a Manifest, is_start: impl Fn(&TreePath) -> bool) -> Self {
        let all = tree.entries().iter().filter(|entry| entry.mode == Mode::Symlink);
        let (mut new, mut rest): (Vec<_>, Vec<_>) = all.partition(|link| is_start(&link.path));
        let mut links = Self::default();
        while !new.is_empty() {
            for link in new {
                let folder = link.path.as_path().parent().unwrap_or(Path::new(""));
                links.0.entry(folder).or_default().insert(link.digest);
            }
            (new, rest) = rest.into_iter().partition(|link| links.lead_to(&link.path));
        }
        links
    }

    /// Whether one of them names `path`, or a folder above it other than the root.
    pub fn lead_to(&self, path: &TreePath) -> bool {
        let targets = || path.as_path().ancestors().filter(|target| *target != Path::new(""));
        self.0.iter().any(|(folder, texts)| {
            let mut spellings = targets().flat_map(|target| spellings(folder, target));
            spellings.any(|text| texts.contains(&Digest::of(&text)))
        })
    }
}

/// The relative paths from `folder` to `target` that go up, and then down.
fn spellings(folder: &Path, target: &Path) -> Vec<Vec<u8>> {
    let mut all = Vec::new();
    for (steps, above) in folder.ancestors().enumerate() {
        let Ok(down) = target.strip_prefix(above) else { continue };
        let text = ["../".repeat(steps).as_bytes(), down.as_os_str().as_encoded_bytes()].concat();
        for (start, end) in [("", ""), ("./", ""), ("", "/"), ("./", "/")] {
            all.push([start.as_bytes(), &text, end.as_bytes()].concat());
        }
    }
    all
}
