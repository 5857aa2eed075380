//! From a bundle, a policy and a request to a verdict. Nothing here reads a file, the clock or the
//! network, or starts a thread or a process.
//!
//! `spec/verification.md` is the normative text, and a `§` in a comment is a section of it.
//! [`decide`] applies the sections in their order.

// From bytes to records.

// What the rules share: the specification's terms, and where the rules put what they find.
mod ledger;
mod request;
mod rules;
mod runs;
mod verdict;

// The rules.

// Another question than a verdict: whether one statement vouches for a download.
pub mod download;

#[cfg(test)]
mod tests;
mod views;

pub use ledger::entry::Sealed;
pub use ledger::history::{History, ancestors};
pub use ledger::ids::review_finding_id;
pub use ledger::read::{Examiner, batches};
pub use ledger::record::{Content, Detail, Evidence, Record};
pub use request::{Artifact, ArtifactName, Named, PinnedBase, Request};
pub use rules::amendment::is_approved;
pub use rules::findings::{obstacle, reported, resolvable};
pub use rules::reviews::objections;
pub use runs::base_trees::{Compared, Extra};
pub use runs::context::{Candidate, Context, Pinned};
pub use runs::result::{only_rewrote, result_of};
use verdict::builder::Notes;
pub use verdict::*;
pub use views::progress::{Progress, Reusable};
pub use views::test_result::{TestResult, test_result, vouches_for};
pub use views::trail::trail;
pub use views::warnings::is_example_key;

use self::ledger::chain;
use self::rules::{
    artifacts, attestations, checks, claims, edits, findings, harness, reviews, subject,
};
use crate::error::Result;
use crate::format::{RecordId, Time};
use crate::policy::Policy;

/// Decides whether `evidence`, which was read under `policy`, allows what `request` names to ship.
pub fn decide(evidence: &Evidence, policy: &Policy, request: &Request<'_>) -> Result<Verdict> {
    request.require_subject()?;
    let notes = &mut Notes::default();

    // §1. Chain
    let history = History::sealed(evidence, policy, request.repository(policy), request.now);
    chain::judge(&history, evidence, policy, request, notes)?;
    let head = history.head();

    // §2. Subject and base
    let doubt = head.and_then(|head| chain::later_doubt(evidence, head));
    let known = subject::judge(head, doubt, request, notes);
    let read = request.base.as_ref().zip(known.changes.as_deref());
    let read = read.map(|(base, changes)| Pinned::new(base, changes, request.prove_fix).into());
    // With no repository to infer a base from, the seal says what its signer found.
    let asks_seal =
        policy.default_branch.is_some() && request.base.is_none() && !request.has_history;
    let candidate = Candidate {
        tree: head.map(|head| head.tree.digest),
        manifest: known.manifest.as_deref(),
        base: read.or_else(|| subject::sealed_base(history.base().filter(|_| asks_seal)?, request)),
        is_first: asks_seal && history.has_no_commit(),
    };
    let context = Context::new(policy, &history, request.now, candidate);
    views::warnings::add(policy, evidence, notes);

    // §3. Required checks, each by §4, One run, and §5, Status of a check. The rules on edits wait
    // for these, since they rest on the runs that count.
    let (edited, base) = (context.edits(), context.compared.and_then(|base| base.manifest));
    let mut selection = policy.select(edited.as_deref(), base, &request.policy_paths);
    if context.pinned().is_none() {
        selection.widen(policy);
    }
    views::warnings::empty_scopes(&selection, notes);
    let judged: Vec<_> =
        policy.checks.iter().flat_map(|spec| checks::judge(&context, spec)).collect();
    let checks = checks::deciding(&judged, &selection.checks, &request.artifacts, notes);
    let mut requirements: Vec<_> = checks.iter().map(|check| check.requirement.clone()).collect();
    requirements.extend(edits::judge(&context, request, &selection, &judged, notes));

    // §6. Claims, reviews and attestations. Reviews come after all else that raises a concern (§8).
    requirements.extend(claims::judge(&context, notes));
    requirements.extend(reviews::judge(&context, request.is_amendment, notes));
    requirements.extend(attestations::judge(&context, request, &checks, notes));

    // §7. Findings
    let findings = findings::judge(&context, policy.checks.iter(), true, notes);

    // §8. The proof of a fix
    if request.prove_fix {
        let runs = checks.iter().map(|check| &check.runs);
        requirements.push(harness::fix(runs, context.compared.is_some(), notes));
    }

    // §9. Artifacts
    let (products, mut artifacts): (Vec<_>, Vec<Lineage>) =
        artifacts::judge(&judged, &request.artifacts, notes).into_iter().unzip();
    for artifact in &mut artifacts {
        artifact.attested = attestations::of_artifact(artifact.digest, &requirements, &context);
    }

    let sealed_changes = history.base().map(|base| &base.changes.items[..]);
    Ok(Verdict {
        verdict: notes.outcome(&requirements),
        head: head.map(|head| head.record.id),
        attempt: head.map(|head| head.seal.attempt),
        task: head.map(|head| head.seal.meta.task.clone()),
        repository: head.and_then(|head| Some(head.repository()?.to_string())),
        base: context
            .compared
            .filter(|base| !base.is_pinned)
            .map(|base| base.commit)
            .or(history.base().map(|base| &base.commit))
            .cloned(),
        now: request.now,
        verifier: Program::THIS,
        subject: head
            .map(|head| subject::verified(head, request))
            .into_iter()
            .chain(products)
            .collect(),
        pinned: request.pinned(policy),
        policy: PolicyDigest { sha256: policy.digest.hex() },
        changes: context.changes().or(sealed_changes).map(ChangedPath::list),
        identities: views::identities::identities(
            evidence,
            policy,
            head.map(|head| head.record.id),
            &requirements,
        ),
        requirements,
        concerns: std::mem::take(&mut notes.concerns).into_iter().collect(),
        artifacts,
        findings,
        attempts: views::trail::attempts(&context),
        statements: evidence.statements(policy),
        problems: std::mem::take(&mut notes.problems),
        warnings: std::mem::take(&mut notes.warnings),
    })
}

/// The newest seal, and what is wrong with the chain that leads to it, for someone about to add
/// a signature.
pub fn inspect_chain(
    evidence: &Evidence,
    policy: &Policy,
    now: Time,
) -> Result<(Option<RecordId>, Vec<Problem>)> {
    let mut notes = Notes::default();
    let history = History::sealed(evidence, policy, policy.repository.as_ref(), now);
    chain::judge_links(&history, evidence, policy, &mut notes)?;
    Ok((history.head().map(|head| head.record.id), notes.problems))
}
