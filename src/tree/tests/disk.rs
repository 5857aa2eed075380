//! Snapshots of the disk.

use super::*;
use crate::format::Digest;

#[test]
fn the_digest_is_that_of_the_manifest_in_the_specification() {
    let repo = Repo::with("mkdir a; printf 1 >a/b; printf 2 >a.b; chmod +x a.b; ln -s a/b link");
    let hex = |text: &str| Digest::of(text.as_bytes()).hex();
    let manifest = format!(
        "100755 {} a.b\x00100644 {} a/b\x00120000 {} link\0",
        hex("2"),
        hex("1"),
        hex("a/b")
    );
    assert_eq!(repo.snapshot().manifest.digest(), Digest::of(manifest.as_bytes()));
    assert_eq!(repo.head_tree().unwrap(), repo.snapshot().manifest);
    repo.sh("rm -rf .git");
    assert_eq!(repo.snapshot().manifest.digest(), Digest::of(manifest.as_bytes()));
}

#[test]
fn files_of_every_size_around_the_read_buffer_are_hashed_whole() {
    let repo = Repo::new();
    let sizes = [0, 1, 65_535, 65_536, 65_537, 131_072, 200_000];
    for size in sizes {
        repo.write(&size.to_string(), vec![b'x'; size]);
    }
    let commit = repo.commit("");
    let manifest = repo.snapshot().manifest;
    for size in sizes {
        assert_eq!(
            manifest.get(&path(&size.to_string())).unwrap().digest,
            Digest::of(&vec![b'x'; size])
        );
    }
    assert_eq!(repo.identity(), Some(commit));
}

#[test]
fn whatever_is_not_in_the_tree_is_listed_as_ignored() {
    let repo = Repo::with(
        "printf 'target/\\n*.o\\nmixed/\\n' >.gitignore
         mkdir -p target/x src/.git cache mixed/deep empty .attestry
         touch target/x/y src/a.c src/a.o src/.git/x cache/z mixed/{kept,other,deep/x} .attestry/b
         echo '*' | tee cache/.gitignore >.attestry/.gitignore; git add -f mixed/kept; mkfifo pipe",
    );
    let snapshot = repo.snapshot();
    assert_eq!(listed(&snapshot.manifest), [".gitignore", "mixed/kept", "src/a.c"]);
    assert_eq!(
        names(&snapshot.ignored),
        ["cache/", "mixed/deep/", "mixed/other", "pipe", "src/.git/", "src/a.o", "target/"]
    );
    let keep_whole = |folder: &TreePath| *folder == path("target/x/");
    let expanded = repo.workspace().expand_ignored(&[path("target/"), path("cache/")], &keep_whole);
    assert_eq!(names(&expanded.unwrap()), ["cache/.gitignore", "cache/z", "target/x/"]);
}

#[test]
fn the_bundle_is_left_out_until_it_is_tracked() {
    let repo = Repo::with("echo out/ >.gitignore; mkdir out; touch out/bundle out/other");
    let with = |bundle| repo.workspace().snapshot(Some(&repo.root.join(bundle))).unwrap();
    assert_eq!(names(&with("out/bundle").ignored), ["out/other"]);
    let before = with("new/bundle");
    repo.write("new/bundle", "x");
    assert_eq!(repo.workspace().rescan(&before).unwrap().manifest, before.manifest);
    repo.sh("git add new");
    assert_eq!(changed(&before, &with("new/bundle")), ["new/bundle"]);
    assert_refused(repo.workspace().staged(Some(&repo.root.join("new/bundle"))), "is staged");
}

#[test]
fn a_tracked_file_in_the_own_folder_is_an_error() {
    let repo = Repo::with("mkdir .attestry; touch .attestry/x");
    assert_refused(repo.workspace().snapshot(None), "git rm -r --cached .attestry");
    repo.sh("git rm -r --cached .attestry");
    assert_eq!(repo.snapshot().manifest.entries(), []);
}

#[test]
fn a_tracked_folder_replaced_by_a_link_is_not_followed() {
    let repo = Repo::with("mkdir src; touch src/a");
    repo.sh("mv src ../elsewhere; ln -s ../elsewhere src");
    assert_eq!(listed(&repo.snapshot().manifest), ["src"]);
}

#[test]
fn a_rescan_sees_an_ignored_file_that_was_added_to_an_old_index() {
    let repo = Repo::with("echo '*.log' >.gitignore; touch a.log");
    // Old enough that the rescan relies on the index's stamp.
    std::thread::sleep(std::time::Duration::from_millis(150));
    let before = repo.snapshot();
    assert_eq!(repo.workspace().rescan(&before).unwrap().manifest, before.manifest);
    repo.sh("git add -f a.log");
    assert_eq!(changed(&before, &repo.workspace().rescan(&before).unwrap()), ["a.log"]);
}

#[test]
fn a_rescan_sees_an_edit_that_keeps_size_and_time_and_a_file_put_back() {
    let repo =
        Repo::with("for f in edited restored same; do echo 1 >$f; done; touch -r edited ../time");
    // Old enough that the rescan relies on the files' stamps.
    let stamp = super::super::stamp::Stamp::at(&repo.root.join("../time")).unwrap();
    while !stamp.is_settled_at(std::time::SystemTime::now()) {
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    let before = repo.snapshot();
    repo.sh("echo 2 >edited; touch -r ../time edited; echo 2 >restored; echo 1 >restored");
    let after = repo.workspace().rescan(&before).unwrap();
    assert_eq!(changed(&before, &after), ["edited"]);
    assert_eq!(names(&before.restored(&after)), ["restored"]);
    assert_eq!(after.manifest, repo.snapshot().manifest);
}

#[test]
fn a_submodule_counts_as_its_commit_only_while_its_files_are_that_commit() {
    let repo = Repo::with_submodule();
    repo.write("lib/x.o", "");
    let clean = repo.snapshot();
    let digest = Digest::of(repo.sh("git -C lib rev-parse HEAD").as_bytes());
    assert_eq!(clean.manifest.get(&path("lib")).unwrap().digest, digest);
    assert_eq!(names(&clean.ignored), ["lib/x.o"]);
    assert!(repo.identity().is_some());
    for (edit, file) in
        [("echo 2 >code", "lib/code"), ("touch new", "lib/new"), ("rm code", "lib/code")]
    {
        repo.sh(&format!("cd lib; {edit}"));
        assert_refused(repo.workspace().snapshot(None), file);
        assert_eq!(changed(&clean, &repo.workspace().rescan(&clean).unwrap()), ["lib"]);
        repo.sh("cd lib; git checkout -q .; git clean -qf");
    }
    repo.sh("git submodule -q deinit -f lib");
    assert_eq!(repo.snapshot().manifest, clean.manifest);
    repo.write("lib/code", "2");
    assert_refused(repo.workspace().snapshot(None), "holds files, but no repository");
}

#[test]
fn another_worktree_is_ignored_and_no_fix_undoes_its_work() {
    let repo = Repo::with("echo 1 >a");
    repo.sh("git worktree add -q agents/one; echo wip >agents/one/a");
    assert_eq!(names(&repo.snapshot().ignored), ["agents/"]);
    assert!(repo.identity().is_some());
    assert_eq!(repo.workspace().would_commit(&repo.root.join("agents/one/b")), Ok(false));
    repo.sh("git add -A");
    let error = repo.workspace().snapshot(None).unwrap_err();
    repo.sh(error.fix().unwrap().split_once("then: ").unwrap().1);
    assert!(repo.identity().is_some());
    assert_eq!(read(&repo.root, "agents/one/a"), "wip\n");
    repo.sh("git clone -q . clone; echo wip >clone/a");
    let error = repo.workspace().snapshot(None).unwrap_err();
    assert!(error.fix().unwrap().contains("add it to .gitignore"));
}

#[test]
fn an_empty_dot_git_is_no_repository() {
    let repo = Repo::outside_git();
    repo.sh("mkdir -p .git a/b; touch a/.git");
    assert!(!Workspace::discover(&repo.root.join("a/b")).unwrap().is_git());
    repo.sh("git init -q");
    assert_eq!(Workspace::discover(&repo.root.join("a/b")).unwrap().root(), repo.root);
}

#[test]
fn the_root_is_the_repository_or_else_the_nearest_marked_folder() {
    let repo = Repo::outside_git();
    repo.sh("mkdir -p a/b; touch attestry.toml");
    let inner = repo.root.join("a/b");
    assert_eq!(Workspace::discover(&inner).unwrap().root(), repo.root);
    repo.sh("mkdir a/.attestry");
    assert_eq!(Workspace::discover(&inner).unwrap().root(), repo.root.join("a"));
    repo.sh("git init -q");
    let workspace = Workspace::discover(&inner).unwrap();
    assert_eq!(workspace.root(), repo.root);
    assert_eq!(workspace.git_dirs(), [repo.root.join(".git")]);
    assert_eq!(Workspace::exactly(&inner).unwrap().root(), inner);
}

#[test]
fn a_broken_repository_is_an_error_and_never_a_plain_folder() {
    for damage in [
        "rm .git/HEAD",
        "echo '[' >.git/config",
        "echo junk >.git/index",
        "rm -rf .git; echo x >.git",
    ] {
        let repo = Repo::with("touch a");
        repo.sh(damage);
        assert_refused(
            Workspace::discover(&repo.root).and_then(|w| w.snapshot(None)),
            "repository",
        );
    }
}

#[test]
fn a_remote_is_given_without_credentials() {
    let repo = Repo::new();
    assert_eq!(repo.workspace().origin(), None);
    for (url, shown) in [
        ("https://user:p/a#s@s@example.org/a.git?token=1", Some("https://example.org/a.git")),
        ("git@example.org:a/b.git", Some("example.org:a/b.git")),
        ("ssh://git@[::1]:22/a", Some("ssh://[::1]:22/a")),
        ("/srv/a@b", Some("/srv/a@b")),
        ("ext::program --token 1", None),
    ] {
        repo.sh(&format!("git config remote.origin.url '{url}'"));
        assert_eq!(repo.workspace().origin().as_ref().map(|url| url.as_str()), shown);
    }
}
