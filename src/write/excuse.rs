//! Checks that a run can be excused, before an excusal of it is signed.

use crate::error::{Error, Result};
use crate::format::Tree;
use crate::verify::{RunResult, TrailRun};

/// Refuses a run that holds nothing against `tree`, since an excused run never counts as a pass.
pub fn require_excusable(run: &TrailRun, tree: &Tree) -> Result<()> {
    // Without the policy's definition, a run that exited 0 may still have missed a bound.
    let spotless = run.defined
        && run.result == RunResult::Passed
        && !run.baseline
        && run.harness.is_none()
        && run.tree == tree.digest
        && run.wrote.is_empty()
        && run.tests.is_none_or(|tests| tests.flaky == 0);
    if spotless {
        let id = run.id.short();
        return Err(Error::new(format!("run {id} passed, so there is nothing to excuse"))
            .with_fix("`attestry log` shows the runs that failed"));
    }
    Ok(())
}
