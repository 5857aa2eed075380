//! What the hash cache spares, and the writes that it must not miss. On a file system that gets no
//! cache, every file is simply read.

use std::time::Duration;

use super::super::hash_cache::{CacheKey, HashCache};
use super::super::id::{Algorithm, FileHasher};
use super::super::stamp::Stamp;
use super::*;
use crate::format::Digest;
use crate::process::file_times;

/// A tree that is large enough to get a cache, and whose file `a` holds `1`.
fn large() -> Repo {
    let repo = Repo::with("printf 1 >a; head -c 5000000 /dev/zero >large");
    let_the_clock_tick();
    repo
}

fn let_the_clock_tick() {
    std::thread::sleep(Duration::from_millis(25));
}

fn recorder(repo: &Repo, secret: &str) -> Workspace {
    let workspace = repo.workspace();
    workspace.cache_hashes(secret.as_bytes());
    workspace
}

fn recorded(repo: &Repo, secret: &str) -> Digest {
    let snapshot = recorder(repo, secret).cached_snapshot(None).unwrap();
    snapshot.manifest.get(&path("a")).unwrap().digest
}

#[test]
fn only_a_cache_under_the_recorders_own_key_is_believed_and_never_by_a_verifier() {
    let repo = large();
    let forge = || {
        let key = CacheKey::new(b"ours")?;
        let cache = HashCache::open(repo.root.join(".git/attestry-hashes"), &repo.root, &key)?;
        let (digest, id) = FileHasher::new(Some(Algorithm::Sha1), 0).finish();
        let stamps = ["a", "large"].map(|name| Stamp::at(&repo.root.join(name)).unwrap());
        cache.save(stamps.into_iter().map(|stamp| (stamp, digest, id)), file_times::now());
        Some(digest)
    };
    let real = Digest::of(b"1");
    let believed = forge().unwrap_or(real);
    assert_eq!(recorded(&repo, "ours"), believed);
    assert_eq!(recorder(&repo, "ours").snapshot(None).unwrap().manifest, repo.head_tree().unwrap());
    assert_eq!(recorded(&repo, "theirs"), real);
    forge();
    repo.sh("printf x | dd of=.git/attestry-hashes bs=1 seek=200 conv=notrunc");
    assert_eq!(recorded(&repo, "ours"), real);
}

#[test]
fn an_edit_is_seen_though_the_size_and_the_time_are_put_back() {
    let repo = large();
    assert_eq!(recorded(&repo, "ours"), Digest::of(b"1"));
    assert_eq!(repo.root.join(".git/attestry-hashes").exists(), file_times::are_exact(&repo.root));
    repo.sh("touch -r a ../time; printf 2 >a; touch -r ../time a");
    assert_eq!(recorded(&repo, "ours"), Digest::of(b"2"));
}

#[test]
#[cfg(feature = "tool")]
#[allow(unsafe_code)]
fn a_write_through_a_mapping_is_seen_though_it_leaves_the_stamp_alone() {
    let repo = large();
    let file = fs::File::options().read(true).write(true).open(repo.root.join("a")).unwrap();
    // SAFETY: nothing else changes the file.
    let mut mapping = unsafe { memmap2::MmapMut::map_mut(&file) }.unwrap();
    drop(file);
    mapping[0] = b'2';
    let_the_clock_tick();
    assert_eq!(recorded(&repo, "ours"), Digest::of(b"2"));
    mapping[0] = b'3';
    assert_eq!(recorded(&repo, "ours"), Digest::of(b"3"));
}

#[test]
fn a_kept_copy_is_mended_though_the_size_and_the_time_of_a_file_are_put_back() {
    let repo = Repo::with("printf 1 >a; head -c 5000000 /dev/zero >large");
    let (workspace, snapshot) = (recorder(&repo, "ours"), repo.snapshot());
    let (root, hashes) = (workspace.copy_folder(), repo.root.with_file_name("hashes"));
    let to = Destination { root: &root, kept: &[], hashes: Some(&hashes) };
    let copy = || workspace.copy_of(to, &snapshot.manifest, &snapshot, None).unwrap();
    let modified = || root.join("large").metadata().unwrap().modified().unwrap();
    copy();
    let first = modified();
    repo.sh("cd ../copy; touch -r a ../time; printf 2 >a; touch -r ../time a");
    assert_eq!(copy().rescan().unwrap().manifest, snapshot.manifest);
    assert_eq!(read(&root, "a"), "1");
    assert!(modified() > first, "a build tool could take an older build for this file's");
}
