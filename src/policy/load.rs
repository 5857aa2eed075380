//! From a policy's text to its model, with every error tied to a line.

use toml::de::{DeTable, DeValue};

use super::expect::output_pattern;
use super::reader::{Files, Loader, Table, sorted};
use super::trust::{self, signers_named};
use super::{
    AttestationRule, ChangeClass, CheckSpec, ClassPaths, EditRule, Expectation, Policy, ReviewRule,
    Role, Waiver, contract, matrix, source,
};
use crate::error::{Error, Result};
use crate::format::limits::DOCUMENT;
use crate::format::predicate::RESERVED;
use crate::format::text;

impl Policy {
    /// Validates a policy. `file` is its name in messages.
    pub(crate) fn load(file: &str, bytes: &[u8], files: &mut dyn Files) -> Result<Self> {
        Self::load_under(file, bytes, files, None)
    }

    /// The same, for a repository that is under the policy `org`.
    pub(crate) fn load_under(
        file: &str,
        bytes: &[u8],
        files: &mut dyn Files,
        org: Option<Self>,
    ) -> Result<Self> {
        let text = DOCUMENT
            .check(bytes.len() as u64)
            .and_then(|()| text::decode(bytes))
            .map_err(|e| e.at(file))?;
        let root = Table::root(file, &text, None);
        let parsed = DeTable::parse(&text).map_err(|e| root.syntax(&e))?;
        let document = DeValue::Table(parsed.get_ref().clone());
        let root = Table::root(file, &text, Some(&document));
        let source: source::Policy =
            serde::Deserialize::deserialize(toml::de::Deserializer::from(parsed))
                .map_err(|e| root.syntax(&e))?;
        let mut loader = Loader::new(files);
        let mut policy = build(source, &root, &mut loader, org.as_ref())?;
        policy.digest = loader.digest(bytes);
        match org {
            Some(org) => policy.under(org, &root),
            None => Ok(policy),
        }
    }

    /// The `default_branch` of a policy's text, which need not be valid otherwise.
    pub(crate) fn default_branch_in(bytes: &[u8]) -> Option<String> {
        let table: toml::Table = text::decode(bytes).ok()?.parse().ok()?;
        branch(table.get("default_branch")?.as_str()?.into()).ok()
    }
}

fn build(
    source: source::Policy,
    root: &Table<'_>,
    loader: &mut Loader<'_>,
    org: Option<&Policy>,
) -> Result<Policy> {
    if !(1..=2).contains(&source.version) {
        return Err(root.error(
            "version",
            format!("unknown policy version {}", source.version),
            "write  version = 2 , or upgrade attestry",
        ));
    }
    if source.max_attempts == Some(0) {
        return Err(root.error(
            "max_attempts",
            "`max_attempts` is 0, which nothing can meet",
            "use 1 or more",
        ));
    }
    let has_people = source.review.iter().flat_map(|it| &it.people).any(|it| !it.is_empty());
    let lender = org.filter(|_| source.signers.is_empty() && !has_people);
    let mut policy = Policy {
        default_branch: root
            .wrap("default_branch", source.default_branch.map(branch).transpose())?,
        repository: root
            .wrap("repository", source.repository.map(|url| url.parse()).transpose())?,
        expires: source.expires,
        max_age: source.max_age,
        max_attempts: source.max_attempts,
        confine: sorted(source.confine),
        sandbox: source.sandbox.unwrap_or(true),
        signers: trust::signers(source.signers, &root.table("signers"), loader)?,
        ..Policy::none()
    };
    if let Some(org) = lender {
        (policy.signers, policy.shares_signers) = (org.signers.clone(), true);
        policy.review.people.clone_from(&org.review.people);
    }
    policy.seal = match (source.seal, lender) {
        // Its timestamps are what keeps an expired certificate's seals valid.
        (None, Some(org)) => org.seal.clone(),
        (seal, _) => {
            trust::seal_rule(seal.unwrap_or_default(), &root.table("seal"), &policy, loader)?
        }
    };

    let mut checks: Vec<_> = source
        .checks
        .into_iter()
        .map(|(name, check)| (root.table("checks").table(&name), name, check))
        .collect();
    checks.sort_by_key(|(at, ..)| at.offset);
    for (at, name, check) in checks {
        for (full_name, matrix, check) in matrix::expand(&name, check, &at)? {
            let spec = CheckSpec::from_table(&full_name, check, &at, &policy)?;
            at.wrap("", policy.checks.add(CheckSpec { family: name.clone(), matrix, ..spec }))?;
        }
    }
    if let Some(folder) = source.contracts {
        add_contracts(&folder, root, &mut policy, loader)?;
        policy.contracts = Some(folder);
    }
    policy.checks = match std::mem::take(&mut policy.checks).in_order() {
        Ok(checks) => checks,
        Err((name, error)) => return root.table("checks").table(&name).wrap("needs", Err(error)),
    };
    if let Some(review) = source.review {
        policy.review = review_rule(review, &root.table("review"), &policy)?;
    }
    for (index, class) in source.changes.into_iter().enumerate() {
        policy.classes.push(change_class(class, &root.table("changes").item(index), &policy)?);
    }
    policy.edits =
        source.edits.map(|edits| edit_rule(edits, &root.table("edits"), &policy)).transpose()?;

    let findings = source.findings.unwrap_or_default();
    policy.findings.block = findings.block.unwrap_or(policy.findings.block);
    policy.findings.waive_up_to = findings.waive_up_to.unwrap_or(policy.findings.waive_up_to);
    policy.findings.only_new = findings.only_new.unwrap_or(false);
    for (index, waiver) in source.waivers.into_iter().enumerate() {
        let at = root.table("waivers").item(index);
        policy.waivers.push(Waiver::from_table(waiver, &at, policy.findings.waive_up_to)?);
    }
    for (name, rule) in source.attestations {
        let at = root.table("attestations").table(&name);
        policy.attestations.push(attestation_rule(name, rule, &at, &policy)?);
    }

    let requires = policy.checks.iter().any(|check| check.authoritative)
        || policy.review.approvals > 0
        || !policy.attestations.is_empty()
        || policy.edits.as_ref().is_some_and(EditRule::restricts);
    if !requires {
        return Err(root.error(
            "checks",
            "the policy requires nothing, so nothing could be proven",
            "add an authoritative check, such as [checks.test] with a `command`",
        ));
    }
    Ok(policy)
}

impl EditRule {
    /// Whether it refuses some changes outright.
    pub fn limits_paths(&self) -> bool {
        self.only.is_some() || !self.never.is_empty() || self.required
    }

    fn restricts(&self) -> bool {
        self.limits_paths() || self.allow_ignored.is_some() || self.claim
    }
}

fn add_contracts(
    folder: &str,
    root: &Table<'_>,
    policy: &mut Policy,
    loader: &mut Loader<'_>,
) -> Result<()> {
    let names = sorted(root.wrap("contracts", loader.list(folder))?);
    for name in names.iter().filter(|name| contract::is_contract_file(name)) {
        signers_named(None, Role::Run, &root.table("contracts"), policy)?;
        let path = format!("{}/{name}", folder.trim_end_matches('/'));
        let bytes = root.wrap("contracts", loader.read(&path))?;
        let contract =
            contract::parse(&name[..name.len() - ".md".len()], &bytes).map_err(|e| e.at(&path))?;
        for check in &contract.checks {
            let spec =
                CheckSpec::from_contract(&contract, check, policy).map_err(|e| e.at(&path))?;
            let at_line = |e: Error| e.at(format_args!("line {}", check.line)).at(&path);
            policy.checks.add(spec).map_err(at_line)?;
        }
        policy.classes.extend(contract.scope.map(|scope| ChangeClass {
            name: format!("contract {}", contract.name),
            paths: ClassPaths::Scope(scope),
            require: contract.checks.into_iter().map(|check| check.name).collect(),
            manual: None,
            approvers: Vec::new(),
            is_only_approvers: false,
        }));
    }
    Ok(())
}

fn change_class(
    class: source::ChangeClass,
    at: &Table<'_>,
    policy: &Policy,
) -> Result<ChangeClass> {
    if policy.classes.iter().any(|other| other.name == class.name) {
        return Err(at.error(
            "name",
            format!("the class `{}` is defined twice", class.name),
            "merge them, or rename one",
        ));
    }
    if class.paths.is_empty() {
        return Err(at.error(
            "paths",
            "a class has no paths, so its checks would never be required",
            "add a glob",
        ));
    }
    if class.manual.as_ref().is_some_and(|what| what.trim().is_empty()) {
        return Err(at.error(
            "manual",
            "`manual` is empty",
            "say what a person must check by hand",
        ));
    }
    let is_only_approvers = class.require.is_none() && class.manual.is_none();
    if is_only_approvers && class.approvers.is_none() {
        let fix = "name the checks that it needs, or say with `manual` what a person must check, or with `approvers` who must approve";
        return Err(at.error("", "the key `require` is missing", fix));
    }
    if class.approvers.as_ref().is_some_and(Vec::is_empty) {
        let fix = "name a person or a signer, or remove the key";
        return Err(at.error("approvers", "`approvers` is empty, so nobody could approve", fix));
    }
    let require = at.each("require", class.require, |name| policy.checks.require(name))?;
    Ok(ChangeClass {
        name: class.name,
        paths: ClassPaths::Globs(at.globs("paths", Some(class.paths))?),
        require: require.concat().iter().map(|check| check.name.clone()).collect(),
        manual: class.manual,
        approvers: at.each("approvers", class.approvers, |name| approver(name, policy))?,
        is_only_approvers,
    })
}

/// The name of a person or a signer whose approval could count, as the policy spells it.
fn approver(name: &str, policy: &Policy) -> Result<String> {
    let people = &policy.review.people;
    if let Some(person) = people.iter().find(|person| person.eq_ignore_ascii_case(name)) {
        return Ok(person.clone());
    }
    let (why, fix) = match policy.all_signers().find(|(_, signer)| signer.name == name) {
        Some((_, signer)) if !signer.roles.contains(&Role::Review) => {
            ("that signer lacks the review role", r#"add "review" to its `roles`"#.into())
        }
        Some((id, _)) if policy.review.independent && policy.with_role(Role::Seal) == [id] => (
            "that signer signs every seal, and reviews must be `independent`",
            "name another signer".into(),
        ),
        Some(_) => return Ok(name.into()),
        None if person(name).is_ok() => {
            ("that person is not in [review] people", "add the name there too".into())
        }
        None => {
            let signers = policy.signers.iter().map(|signer| &signer.name);
            let known = signers.chain(people).map(String::as_str);
            ("there is no such signer or person", text::suggest(name, known))
        }
    };
    Err(Error::new(format!("`{name}` could never approve: {why}")).with_fix(fix))
}

fn edit_rule(edits: source::Edits, at: &Table<'_>, policy: &Policy) -> Result<EditRule> {
    let optional =
        |key, list: Option<Vec<String>>| list.map(|list| at.globs(key, Some(list))).transpose();
    let claim = edits.claim.unwrap_or(false);
    if claim {
        signers_named(None, Role::Run, at, policy)?;
    }
    Ok(EditRule {
        only: optional("only", edits.only)?,
        never: at.globs("never", edits.never)?,
        guarded: at.globs("guarded", edits.guarded)?,
        guarded_lines: at.each("guarded_lines", edits.guarded_lines, output_pattern)?,
        required: edits.required.unwrap_or(false),
        allow_ignored: optional("allow_ignored", edits.allow_ignored)?,
        claim,
    })
}

fn review_rule(review: source::Review, at: &Table<'_>, policy: &Policy) -> Result<ReviewRule> {
    let approvals = review.approvals.unwrap_or(1) as usize;
    let mut people = sorted(at.each("people", review.people, person)?);
    if review.verdicts.is_none() && review.documents.is_none() {
        // Those that it takes from the organisation.
        people.extend_from_slice(&policy.review.people);
    }
    if !people.is_empty() {
        signers_named(None, Role::Relay, at, policy)?;
        if review.verdicts.is_some() || review.documents.is_some() {
            let cause = "a review on a forge has no `verdicts` or `documents`, so `people` could never meet them";
            return Err(at.error("people", cause, "remove `people`, or those keys"));
        }
    }
    let reviewers = policy.with_role(Role::Review).len() + people.len();
    if approvals > reviewers {
        let cause = format!(
            "{} needed, but the review role is held by {}",
            text::count(approvals, "approval"),
            text::count(reviewers, "signer")
        );
        return Err(at.error(
            "approvals",
            cause,
            r#"add a signer with  roles = ["review"] , or `people`"#,
        ));
    }
    Ok(ReviewRule {
        approvals,
        verdicts: at.each("verdicts", review.verdicts, |name| {
            Ok(name.to_lowercase().split_whitespace().collect::<Vec<_>>().join(" "))
        })?,
        documents: review.documents.unwrap_or_default(),
        independent: review.independent.unwrap_or(false),
        people,
        survives_rebase: review.survives_rebase.unwrap_or(false),
    })
}

/// A forge's names do not tell capitals from small letters.
fn person(name: &str) -> Result<String> {
    let name = name.to_ascii_lowercase();
    match name.strip_prefix("github:").or(name.strip_prefix("gitlab:")) {
        Some(login) if !login.is_empty() && !login.contains(['@', '/', ' ', '*']) => Ok(name),
        _ => Err(Error::new(format!("{name:?} does not name one person on a forge"))
            .with_fix("write github:LOGIN or gitlab:NAME; teams and patterns are not read")),
    }
}

fn branch(name: String) -> Result<String> {
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || "~^:?*[\\".contains(c);
    if name.is_empty() || name.contains(is_odd) || name.contains("..") || name.contains("@{") {
        return Err(Error::new(format!("{name:?} is not the name of a branch"))
            .with_fix(r#"write it as in  default_branch = "main""#));
    }
    Ok(name)
}

fn attestation_rule(
    name: String,
    rule: source::Attestation,
    at: &Table<'_>,
    policy: &Policy,
) -> Result<AttestationRule> {
    if rule.predicate_type.starts_with(RESERVED) || !rule.predicate_type.contains(':') {
        return Err(at.error(
            "type",
            format!("{:?} is not a third party's predicate type", rule.predicate_type),
            "use its URI, such as https://spdx.dev/Document",
        ));
    }
    let expect = at.each("expect", rule.expect, |text| match text.parse()? {
        Expectation::Json(test) => Ok((text.to_owned(), test)),
        _ => Err(Error::new(format!("{text:?} cannot be judged on an attestation"))
            .with_fix("use `jsonpath`; `$` is the predicate")),
    })?;
    Ok(AttestationRule {
        name,
        predicate_type: rule.predicate_type,
        each: at
            .each("each", rule.each.map(|glob| vec![glob]), |glob| {
                super::glob::Globs::new(&[glob])
            })?
            .pop(),
        signers: signers_named(rule.signers, Role::Attest, at, policy)?,
        expect,
    })
}
