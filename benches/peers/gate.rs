//! What users feel: the whole gate for a change to code, beside their suite run by itself.

use crate::longer;
use crate::measure::{Measured, median, seconds};
use crate::project::Project;

const TURNS: usize = 3;

/// Makes the next change, and a new checkout of it for each job and for the suite. No checkout has
/// any evidence, and no copy of the tree is left in the cache.
const PROPOSE: &str = r#"
    git push -q origin main
    echo >>"$1" && git -c user.name=bench -c user.email=bench@example.org commit -qam change
    rm -rf ../check ../gate ../suite ../evidence ../.cache/attestry
    for job in check gate suite; do cp -a . ../$job; done
    sync"#;

const GATE: &str = r#"
    cd ../check && attestry ci check --change "$1" --target origin/main --evidence ../evidence 2>../log
    cd ../gate && attestry ci gate --change "$1" --target origin/main --evidence ../evidence"#;

/// `BENCH_PROJECT` is a clone with its dependencies installed, `BENCH_SUITE` its test command, and
/// `BENCH_FILE` a source file in it. Each change adds an empty line to that file.
pub fn gate() {
    let [Ok(clone), Ok(suite), Ok(file)] =
        ["BENCH_PROJECT", "BENCH_SUITE", "BENCH_FILE"].map(std::env::var)
    else {
        return eprintln!("not run: `gate` needs BENCH_PROJECT, BENCH_SUITE and BENCH_FILE");
    };
    let project = Project::new("ed25519");
    let time = |script: &str, word: &str| seconds(&project, &["sh", "-ec", script, "sh", word]);
    let set_up = format!(
        r#"rm -rf .git attestry.toml && cp -a "$1/." . && git checkout -qB main
        git init -q --bare -b main ../origin.git && git remote set-url origin "$PWD/../origin.git"
        git remote set-head origin -d && attestry init --no-try -- {suite} && git add -A
        git -c user.name=bench -c user.email=bench@example.org commit -qm policy"#
    );
    time(&set_up, &clone);
    // The first change has a base that never came through the gate.
    time(PROPOSE, &file);
    time(GATE, "1");
    let turn = |change: usize| {
        time(PROPOSE, &file);
        let times = [time(GATE, &change.to_string()), time(&format!("cd ../suite && {suite}"), "")];
        let log = project.read("../log");
        assert_eq!(log.matches("attestry: running ").count(), 1, "{log}");
        times
    };
    let turns: Vec<[f64; 2]> = (2..2 + TURNS).map(turn).collect();
    let [ours, alone] = [0, 1].map(|side| median(turns.iter().map(|turn| turn[side])));
    let name = clone.trim_end_matches('/').rsplit('/').next().unwrap();
    let ours = Measured { seconds: ours, mebibytes: None };
    longer(&format!("`ci check` and `ci gate`, {name}"), ours, &format!("`{suite}`"), alone);
}
