//! Decides whether a key may sign a run's result again in another format, as `export` does.

use crate::error::{Error, Result};
use crate::format::predicate::Check;
use crate::format::{Envelope, RecordId, Time, Tree};
use crate::keys::PublicKey;
use crate::load::Place;
use crate::policy::Policy;
use crate::verify::{self, Evidence, Record, TestResult};

/// The record with only the signatures that `key` made, or with all of them.
pub fn signed_by(place: &Place, id: RecordId, key: Option<&PublicKey>) -> Result<Envelope> {
    let mut envelope = place.bundle()?.pooled(&[id])?.remove(0);
    let message = envelope.signed_bytes();
    envelope.signatures.retain(|made| key.is_none_or(|key| key.verify(&message, &made.sig)));
    Ok(envelope)
}

/// A key that is about to restate a run, and the policy that judges the run.
pub struct Restater<'a> {
    pub place: &'a Place,
    pub key: &'a PublicKey,
    pub policy: &'a Policy,
    /// Whether the user named the policy. The one in the work tree is the candidate's to edit, so
    /// it may judge a run, but its signers cannot vouch for one.
    pub policy_is_named: bool,
    pub now: Time,
}

/// What the key may say of a run.
pub struct Restatement<'a> {
    pub tree: &'a Tree,
    pub check: &'a Check,
    pub result: TestResult,
}

impl Restater<'_> {
    /// The inner error says why the run is refused. `evidence` was read under this policy.
    pub fn restate<'a>(
        &self,
        evidence: &Evidence,
        run: &'a Record,
    ) -> Result<Result<Restatement<'a>>> {
        let (Some((tree, _)), Some(check)) = (run.attestry(), run.check()) else {
            return Err(Error::new(format!("{} is not a run of a check", run.id.short()))
                .with_fix("`attestry log` lists the ids of runs"));
        };
        if !self.may_vouch_for(run)? {
            return Ok(Err(Error::new("neither this key nor a signer that you trust signed it")
                .with_fix("use the key that ran it, or name a --policy that trusts that key")));
        }
        let result = verify::test_result(evidence, self.policy, run, self.now);
        Ok(result.map(|result| Restatement { tree, check, result }))
    }

    fn may_vouch_for(&self, run: &Record) -> Result<bool> {
        if self.policy_is_named && verify::vouches_for(self.policy, run) {
            return Ok(true);
        }
        Ok(!signed_by(self.place, run.id, Some(self.key))?.signatures.is_empty())
    }
}
