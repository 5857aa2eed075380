//! §6, Attestations: those of third parties that the policy requires.

use std::collections::HashSet;

use super::checks::Judged;
use crate::format::predicate::Disposition;
use crate::format::text::few;
use crate::format::{CommitId, Digest, RecordId, Subject, TreePath};
use crate::policy::AttestationRule;
use crate::verify::ledger::entry::{Attestation, Excusal};
use crate::verify::ledger::resolutions::how_to_resolve;
use crate::verify::request::{Named, Request};
use crate::verify::runs::context::Context;
use crate::verify::verdict::builder::Notes;
use crate::verify::verdict::{Code, Problem, Requirement, Status, WarningKind, Witness};

/// Everything by which an attestation can name the candidate.
#[derive(Clone)]
struct Names<'a> {
    digests: HashSet<Digest>,
    commits: Vec<&'a CommitId>,
}

impl Names<'_> {
    fn include(&self, subject: &Subject) -> bool {
        subject.sha256().is_some_and(|digest| self.digests.contains(&digest))
            || self.include_commit(subject)
    }

    fn include_commit(&self, subject: &Subject) -> bool {
        let commit = subject.digest.get("gitCommit");
        self.commits.iter().any(|id| Some(id.as_str()) == commit.map(String::as_str))
    }
}

pub fn judge(
    context: &Context<'_>,
    request: &Request<'_>,
    checks: &[&Judged<'_>],
    notes: &mut Notes,
) -> Vec<Requirement> {
    let read_commits = request.subjects.iter().filter_map(|named| match named {
        Named::Manifest { manifest, commit, .. } if context.is_candidate(manifest.digest()) => {
            commit.as_ref()?.commit.as_ref()
        }
        _ => None,
    });
    let names = Names {
        digests: checks
            .iter()
            .flat_map(|check| check.products())
            .filter_map(Subject::sha256)
            .chain(context.candidate.tree())
            .collect(),
        commits: read_commits
            .chain(context.history.head().and_then(|head| head.tree.commit.as_ref()))
            .collect(),
    };

    let products: Vec<&Subject> = checks.iter().flat_map(|check| check.products()).collect();
    let rules = |names| -> Vec<_> {
        let all = context.policy.attestations.iter();
        all.map(|rule| Rule { rule, names, each: each(rule, &products, request) }).collect()
    };
    // A failed attestation of an earlier commit of this tree still refuses it.
    let mut with_former = names.clone();
    let seals = context.history.seals.iter().filter(|one| context.is_candidate(one.tree.digest));
    with_former.commits.extend(seals.filter_map(|sealed| sealed.tree.commit.as_ref()));
    let failures = failures(&rules(&with_former), context);
    let refusing = failures.iter().map(|failure| failure.record).collect();
    let mut requirements: Vec<_> =
        rules(&names).iter().map(|rule| rule.judge(context, &refusing, notes)).collect();
    for Failure { rule, problem, .. } in failures {
        let requirement = &mut requirements[rule];
        (requirement.status, requirement.met) = (Status::Failed, false);
        notes.file(requirement, vec![problem]);
    }
    requirements
}

/// The products that a rule with `each` asks about: those that the caller named, if any match.
fn each<'a>(
    rule: &AttestationRule,
    products: &[&'a Subject],
    request: &Request<'_>,
) -> Option<Vec<&'a Subject>> {
    let globs = rule.each.as_ref()?;
    let matches = |product: &&Subject| {
        TreePath::new(product.name.as_bytes()).is_ok_and(|path| globs.requires(&path))
    };
    let all: Vec<_> = products.iter().copied().filter(matches).collect();
    let is_named = |product: &&Subject| {
        request.artifacts.iter().any(|artifact| product.sha256() == Some(artifact.digest))
    };
    let named: Vec<_> = all.iter().copied().filter(is_named).collect();
    Some(if named.is_empty() { all } else { named })
}

fn names(subjects: &[Subject], product: &Subject) -> bool {
    subjects
        .iter()
        .any(|subject| subject.sha256().is_some() && subject.sha256() == product.sha256())
}

/// A rule, and what it covers.
struct Rule<'a> {
    rule: &'a AttestationRule,
    names: &'a Names<'a>,
    each: Option<Vec<&'a Subject>>,
}

impl Rule<'_> {
    fn id(&self) -> String {
        format!("attestation:{}", self.rule.name)
    }

    fn covers(&self, subjects: &[Subject]) -> bool {
        match &self.each {
            Some(products) => products.iter().any(|product| names(subjects, product)),
            None => subjects.iter().any(|subject| self.names.include(subject)),
        }
    }

    /// The expectations that an attestation fails; `None` if it is not of this rule's type.
    fn unmet<'r>(&self, attestation: &Attestation<'r>) -> Option<&'r [String]> {
        Some(&attestation.unmet.iter().find(|(name, _)| *name == self.rule.name)?.1)
    }

    /// `missing-attestation`. Those that are `refusing` have a problem of their own.
    fn judge(
        &self,
        context: &Context<'_>,
        refusing: &HashSet<RecordId>,
        notes: &mut Notes,
    ) -> Requirement {
        let AttestationRule { name, predicate_type, .. } = self.rule;
        let signers = context.policy.names(self.rule.signers.iter().copied()).join(" or ");
        let what = if self.each.is_some() {
            "each matching product"
        } else {
            "this tree or a product of it"
        };
        let mut requirement =
            Requirement::new(self.id(), format!("{signers} attested {predicate_type} for {what}"));
        let [mut reasons, mut unmet_by, mut outweighed] = [const { Vec::new() }; 3];
        let mut covers = Vec::new();
        let mut lacking = self.each.clone().unwrap_or_default();
        for attestation in &context.history.attestations {
            let Some(unmet) = self.unmet(attestation) else { continue };
            let (id, subjects) = (attestation.id.short(), attestation.subjects);
            if !attestation.signers.iter().any(|signer| self.rule.signers.contains(signer)) {
                let doubt = attestation.doubt.map(|doubt| format!(" ({doubt})"));
                reasons
                    .push(format!("{id} is not signed by {signers}{}", doubt.unwrap_or_default()));
            } else if !self.covers(subjects) {
                reasons.push(format!("{id} is about something else"));
            } else if !unmet.is_empty() {
                let reason = format!("{id} does not meet `{}`", unmet.join("`, `"));
                outweighed.extend((!refusing.contains(&attestation.id)).then(|| reason.clone()));
                unmet_by.push(reason);
                if attestation.excusal == Excusal::InForce {
                    requirement.excused.push(attestation.id);
                }
            } else {
                requirement.evidence.push(attestation.id);
                covers.extend(subjects.iter().filter_map(Subject::sha256));
                if subjects.iter().any(|subject| self.names.include_commit(subject)) {
                    covers.extend(context.candidate.tree());
                }
                lacking.retain(|product| !names(subjects, product));
            }
        }
        requirement.covers = Some(covers);
        let mut problems = Vec::new();
        if requirement.evidence.is_empty() || !lacking.is_empty() {
            let none_for = (!lacking.is_empty()).then(|| {
                format!("none counts for {}", few(lacking.iter().map(|product| &product.name)))
            });
            let why = match few(none_for.iter().chain(&unmet_by).chain(&reasons)) {
                _ if self.each.as_ref().is_some_and(Vec::is_empty) => {
                    "no proven product matches its `each`".into()
                }
                why if why.is_empty() => "the bundle has none of that type".into(),
                why => why,
            };
            let fix = format!(
                "attestry attest --type {predicate_type} --predicate FILE --key KEY ARTIFACT"
            );
            problems.push(Problem::new(
                Code::MissingAttestation,
                format!("attestation `{name}`: {why}"),
                fix,
            ));
        } else if !outweighed.is_empty() {
            notes.warn(WarningKind::UnmetAttestation { rule: name, reasons: &outweighed });
        }
        let mut requirement = notes.settle(requirement, problems);
        if !requirement.met && !unmet_by.is_empty() {
            requirement.status = Status::Failed;
        }
        requirement
    }
}

/// An attestation that refuses, and the place of the rule that it fails.
struct Failure {
    record: RecordId,
    rule: usize,
    problem: Problem,
}

/// `attestation-failed`. Only a sealed attestation can refuse, since any other could simply be
/// deleted.
fn failures(rules: &[Rule<'_>], context: &Context<'_>) -> Vec<Failure> {
    let mut failures = Vec::new();
    for attestation in &context.history.attestations {
        let unmet =
            rules.iter().enumerate().filter_map(|(at, rule)| Some((at, rule.unmet(attestation)?)));
        let covering: Vec<_> =
            unmet.filter(|(at, _)| rules[*at].covers(attestation.subjects)).collect();
        let Some((at, unmet)) = covering.first() else { continue };
        if !attestation.is_sealed
            || attestation.excusal == Excusal::InForce
            || covering.iter().any(|(_, unmet)| unmet.is_empty())
        {
            continue;
        }
        let id = attestation.id.short();
        let message = format!(
            "attestation `{}`: {id} does not meet `{}`",
            rules[*at].rule.name,
            unmet.join("`, `")
        );
        let excuse = how_to_resolve(&id, Disposition::Excused, context.policy);
        let excuse = excuse.map(|how| format!("; or excuse it, {how}")).unwrap_or_default();
        let fix = format!("fix the cause and build again{excuse}");
        let problem = Problem::new(Code::AttestationFailed, message, fix);
        failures.push(Failure { record: attestation.id, rule: *at, problem });
    }
    failures
}

/// The attestations that name an artifact, and count for one of `requirements`.
pub fn of_artifact(
    digest: Digest,
    requirements: &[Requirement],
    context: &Context<'_>,
) -> Vec<Witness> {
    let is_named = |attestation: &&Attestation<'_>| {
        attestation.subjects.iter().any(|subject| subject.sha256() == Some(digest))
    };
    let naming: HashSet<_> =
        context.history.attestations.iter().filter(is_named).map(|it| it.id).collect();
    let mut witnesses = Vec::new();
    for Requirement { id, evidence, .. } in requirements {
        let records = evidence.iter().filter(|record| naming.contains(record));
        witnesses
            .extend(records.map(|record| Witness { requirement: id.clone(), record: *record }));
    }
    witnesses
}
