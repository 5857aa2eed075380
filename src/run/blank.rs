//! Makes a run's record before the command starts. The runner then fills in what happened.

use std::collections::BTreeMap;

use super::header::{host, meta};
use crate::error::Result;
use crate::format::predicate::{Check, Definition, Ending, Listing, Stream, Variables};
use crate::format::{Subject, Tree};
use crate::ingest::raw::Full;

/// A record of a run in which nothing has happened yet.
pub fn blank_check(
    task: &str,
    name: &str,
    definition: Definition,
    ending: Ending,
) -> Result<Check> {
    let meta = meta(task)?;
    Ok(Check {
        started: meta.time,
        finished: meta.time,
        meta,
        name: name.into(),
        definition,
        definition_digest: None,
        imported: false,
        baseline: false,
        base: None,
        harness: None,
        inputs: None,
        used: Vec::new(),
        detour: None,
        carried: None,
        sandbox: None,
        used_ignored: Listing::default(),
        hidden: Listing::default(),
        host: host(),
        confinement: Vec::new(),
        variables: Variables::default(),
        executable: None,
        ending,
        stdout: Stream::default(),
        stderr: Stream::default(),
        steps: Vec::new(),
        expectations: Vec::new(),
        tree_after: None,
        changed: Listing::default(),
        restored: Listing::default(),
        ignored: Listing::default(),
        reads: None,
        files: Vec::new(),
        faults: Vec::new(),
        tests: None,
        scan: None,
        figures: BTreeMap::new(),
    })
}

pub fn full(tree: &Tree, products: Vec<Subject>, check: Check) -> Full {
    Full { subject: [vec![tree.to_subject()], products].concat(), check }
}
