//! Clean copies and checkouts.

use super::*;

#[test]
fn a_clean_copy_holds_the_tree_and_nothing_else_whatever_was_there() {
    let repo = Repo::with_submodule();
    repo.sh("echo '*.log' >.gitignore; touch x.log kept.log lib/x.o run; git add -f kept.log
             chmod +x run; ln -s /nowhere link");
    let snapshot = repo.snapshot();
    let copy = repo.workspace().clean_copy(&snapshot).unwrap();
    let root = copy.root().to_owned();
    assert_eq!(
        repo.sh(&format!("cd '{}'; find . -mindepth 1 | cut -c3- | sort | xargs", root.display())),
        ".gitignore .gitmodules kept.log lib lib/.gitignore lib/code link run top"
    );
    assert_eq!(copy.before().manifest, snapshot.manifest);
    assert_eq!(copy.before().ignored, []);

    let after = |script: &str| {
        repo.sh(&format!("cd '{}'; {script}", root.display()));
        changed(copy.before(), &copy.rescan().unwrap())
    };
    assert_eq!(after("touch new.log lib/new.o"), [""; 0]);
    assert_eq!(after("echo 1 >kept.log; touch new; echo 2 >lib/code"), ["kept.log", "lib", "new"]);
    after("rm link run top; mkdir link; ln -s .. top; ln lib/code run; chmod 555 lib .");
    let renewed = repo.workspace().clean_copy(&snapshot).unwrap().rescan().unwrap();
    assert_eq!((renewed.manifest, renewed.ignored), (snapshot.manifest, vec![]));
}

#[test]
fn a_file_that_changed_since_the_snapshot_is_not_copied_in_its_name() {
    let repo = Repo::with("echo 1 >a");
    let snapshot = repo.snapshot();
    repo.write("a", "2\n");
    assert_refused(repo.workspace().clean_copy(&snapshot), "differs from the tree: a");
}

#[test]
fn a_checkout_is_the_commit_with_its_submodules_as_they_were() {
    let repo = Repo::with_submodule();
    let base = repo.commit("echo 'top eol=crlf' >.gitattributes; ln -s top link");
    repo.commit("echo later >top; (cd lib; echo 2 >code; git commit -qam 2)");
    let copy = repo.workspace().checkout(&base).unwrap();
    assert_eq!([read(copy.root(), "link"), read(copy.root(), "lib/code")], ["top\r\n", "1\n"]);
    let tree = repo.workspace().commit_tree(&base).unwrap().1;
    assert_eq!(copy.before().manifest, tree);
    assert_eq!(copy.rescan().unwrap().manifest, tree);
}

#[test]
fn a_tree_with_names_that_lead_elsewhere_is_refused() {
    let repo = Repo::with("mkdir d; touch d/x; ln -s .. link");
    let id = |name| hex::decode(repo.sh(&format!("git rev-parse HEAD:{name}"))).unwrap();
    let folder = |name| [format!("40000 {name}\0").into_bytes(), id("d")].concat();
    let check_out = |tree: Vec<u8>| {
        repo.write("../tree", tree);
        let commit =
            repo.id("git commit-tree -m x $(git hash-object -w --literally -t tree ../tree)");
        repo.workspace().checkout(&commit)
    };
    assert!(check_out(folder("fine")).unwrap().root().join("fine/x").exists());
    for name in ["..", ".", ".git", ".GIT", "a/b", "/tmp"] {
        assert_refused(check_out(folder(name)), "unsafe or repeated name");
    }
    let link_then_folder = [b"120000 a\0".to_vec(), id("link"), folder("a")].concat();
    assert_refused(check_out(link_then_folder), "unsafe or repeated name");
    assert_refused(check_out(folder("cut")[..20].to_vec()), "malformed");
}
