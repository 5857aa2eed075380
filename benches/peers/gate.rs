//! What users feel: the whole gate for a change to code, beside their suite run by itself.

use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use crate::longer;
use crate::measure::{Measured, median, seconds};
use crate::project::Project;

const TURNS: usize = 3;

/// Makes the next change, and a new checkout of it for each job and for the suite. No checkout has
/// any evidence, and no copy of the tree is left in the cache.
const PROPOSE: &str = r#"
    git push -q origin main
    echo >>"$1" && git -c user.name=bench -c user.email=bench@example.org commit -qam change
    rm -rf ../check ../gate ../suite ../evidence ../.cache/attestry ../attestry-cache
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
        let ours = time(GATE, &change.to_string());
        let alone = time(&format!("cd ../suite && {suite}"), "");
        let log = project.read("../log");
        assert_eq!(log.matches("attestry: running ").count(), 1, "{log}");
        [ours, alone, ours - last_run(&project)]
    };
    let turns: Vec<[f64; 3]> = (2..2 + TURNS).map(turn).collect();
    let [ours, alone, around] = [0, 1, 2].map(|side| median(turns.iter().map(|turn| turn[side])));
    let name = clone.trim_end_matches('/').rsplit('/').next().unwrap();
    let ours = Measured { seconds: ours, mebibytes: None };
    longer(&format!("`ci check` and `ci gate`, {name}"), ours, &format!("`{suite}`"), alone);
    println!("| of that, before and after the suite's command | {around:.2} s | | |");
}

/// The seconds that the newest run took, by its own record.
fn last_run(project: &Project) -> f64 {
    let shown = project.run(&["sh", "-c", "attestry show --json ../evidence/*.jsonl"]);
    let statements = serde_json::Deserializer::from_slice(&shown).into_iter::<Value>();
    let runs = statements.map(|it| it.unwrap()["statement"]["predicate"].take());
    let run = runs.filter(|it| it["finished"].is_string()).last().unwrap();
    let at = |key: &str| OffsetDateTime::parse(run[key].as_str().unwrap(), &Rfc3339).unwrap();
    (at("finished") - at("started")).as_seconds_f64()
}
