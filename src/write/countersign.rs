//! Adding this key's signature to records that exist, and when a chain is fit for that.

use super::recorder::Recorder;
use super::unsealed::Unsealed;
use super::writer::Writer;
use crate::error::{Error, Result};
use crate::format::{Envelope, RecordId, Time};
use crate::verify::{self, Evidence};

/// The newest seal. The inner error says why its chain should not be signed.
pub fn signable_head(writer: &Writer, evidence: &Evidence) -> Result<Result<RecordId>> {
    let Recorder { task, repository, .. } = &writer.recorder;
    let open = Unsealed::of(evidence, task, repository.as_ref());
    if writer.policy.signers.is_empty() {
        let warning = "with no policy, the chain's links are verified but not its signatures";
        writer.place.observer.warn(warning);
        return Ok(open.and_then(|open| {
            let seal = open.only_head()?;
            writer.vouched(evidence).require_agreement(seal, &open.records)?;
            Ok(seal.record.id)
        }));
    }
    let newest = open.and_then(|open| open.only_head()).map(|seal| seal.record.id);
    let (trusted, problems) = verify::inspect_chain(evidence, &writer.policy, Time::now())?;
    Ok(match (problems.first(), newest) {
        (Some(problem), _) => {
            Err(Error::new(format!("{}: {}", problem.code, problem.message)).with_fix(&problem.fix))
        }
        (None, Ok(newest)) if trusted != Some(newest) => Err(Error::new(
            "no signer that the policy trusts signed the newest seal",
        )
        .with_fix(format!(
            "if you vouch for it all the same, name it: attestry sign {}",
            newest.short()
        ))),
        (None, newest) => newest,
    })
}

/// Signs these records as they are.
pub fn countersign(recorder: &Recorder, ids: &[RecordId]) -> Result<()> {
    // A bundle is append-only, so each signature goes on a new line; readers pool them.
    let mut lines = Vec::new();
    for known in recorder.bundle.pooled(ids)? {
        let signature = recorder.key.sign_envelope(&known)?;
        lines.push(Envelope { signatures: vec![signature], ..known }.to_line());
    }
    recorder.lock()?.append(lines)?;
    Ok(())
}
