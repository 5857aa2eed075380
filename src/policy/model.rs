//! A validated policy.

use std::sync::Arc;

use regex::bytes::Regex;

use super::checks::Checks;
use super::contract::Contract;
use super::expect::JsonTest;
use super::keyless::Keyless;
use super::{CheckSpec, Globs, Role, SignerId, Waiver, WaiverTarget};
use crate::error::Result;
use crate::format::predicate::{Confinement, Severity};
use crate::format::{Digest, Repository, Span, Time, TreePath};
use crate::keys::{Identity, PublicKey, TimestampRoots};

/// How a signer's signatures are recognised.
#[derive(Debug, PartialEq)]
pub enum Credential {
    Key(Box<PublicKey>),
    Certificate(Box<Identity>),
    Sigstore(Box<Keyless>),
}

#[derive(Debug)]
pub struct TrustedSigner {
    pub name: String,
    pub credential: Credential,
    pub roles: Vec<Role>,
    pub retired: Option<Time>,
    /// Whether it may have a key from `keys-example/`.
    pub example: bool,
}

/// Where the policy lies in the tree that it judges; nowhere, if it is kept outside.
#[derive(Clone, Debug, Default)]
pub struct PolicyPaths {
    /// The policy's own file.
    pub file: Option<TreePath>,
    /// The files that it loaded, and the links that led to them.
    pub files: Vec<TreePath>,
    /// Its contracts' folder; `Some(None)` for the root.
    pub contracts: Option<Option<TreePath>>,
    /// It was read from a commit, so a change to these paths does not change what judges it.
    pub is_committed: bool,
    /// Where the organisation's policy lies.
    pub org: Option<Box<PolicyPaths>>,
    /// That policy's file on the disk, under which this one's other versions are loaded too.
    pub org_file: Option<std::path::PathBuf>,
}

/// What `attestry ci` uses a policy for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CiJob {
    Change,
    /// A whole tree, which is compared with no other unless a base is named.
    Release,
}

/// Whom to trust, and what must be proven. Nothing in a bundle can loosen it.
#[derive(Debug)]
pub struct Policy {
    /// Covers every file that was loaded.
    pub(crate) digest: Digest,
    /// Where it lies in the work tree, once a command has looked.
    pub(crate) paths: PolicyPaths,
    /// Set by `attestry ci`, which counts no review from a key that may sign runs.
    pub(crate) ci: Option<CiJob>,
    /// With it, a base is inferred where the caller pins none.
    pub(crate) default_branch: Option<String>,
    pub(crate) repository: Option<Repository>,
    pub(crate) expires: Option<Time>,
    pub(crate) max_age: Option<Span>,
    pub(crate) max_attempts: Option<u32>,
    pub(crate) confine: Vec<Confinement>,
    /// The default for every check.
    pub(crate) sandbox: bool,
    /// The contracts' folder, from the policy file.
    pub(crate) contracts: Option<String>,
    pub(crate) signers: Vec<Arc<TrustedSigner>>,
    /// The repository takes the organisation's signers, who sign for other repositories too.
    pub(crate) shares_signers: bool,
    pub(crate) seal: SealRule,
    pub(crate) checks: Checks,
    pub(crate) classes: Vec<ChangeClass>,
    pub(crate) edits: Option<EditRule>,
    pub(crate) review: ReviewRule,
    pub(crate) findings: FindingRule,
    pub(crate) waivers: Vec<Waiver>,
    pub(crate) attestations: Vec<AttestationRule>,
    /// The organisation's policy, whose verdict must hold too.
    pub(crate) org: Option<Box<Policy>>,
}

#[derive(Clone, Debug, Default)]
pub struct SealRule {
    pub signers: Vec<SignerId>,
    pub threshold: usize,
    pub timestamp_roots: Option<TimestampRoots>,
}

/// A kind of change, and the checks that it requires.
#[derive(Debug)]
pub struct ChangeClass {
    pub name: String,
    pub paths: ClassPaths,
    pub require: Vec<String>,
    /// What a person must check by hand.
    pub manual: Option<String>,
    /// People and signers, one of whom must approve. Empty if anyone may.
    pub approvers: Vec<String>,
    /// It has only `approvers`, so it does not oblige the policy to classify every other path.
    pub is_only_approvers: bool,
}

#[derive(Debug)]
pub enum ClassPaths {
    /// From `[[changes]]`.
    Globs(Globs),
    /// A contract's scope.
    Scope(TreePath),
}

#[derive(Debug)]
pub struct EditRule {
    pub only: Option<Globs>,
    pub never: Globs,
    pub guarded: Globs,
    pub guarded_lines: Vec<Regex>,
    pub required: bool,
    pub allow_ignored: Option<Globs>,
    pub claim: bool,
}

#[derive(Debug, Default)]
pub struct ReviewRule {
    pub approvals: usize,
    /// In lower case, with single spaces.
    pub verdicts: Vec<String>,
    pub documents: Vec<String>,
    pub independent: bool,
    /// In lower case.
    pub people: Vec<String>,
    pub survives_rebase: bool,
}

#[derive(Debug)]
pub struct FindingRule {
    pub block: Severity,
    pub waive_up_to: Severity,
    pub only_new: bool,
}

#[derive(Debug)]
pub struct AttestationRule {
    pub name: String,
    pub predicate_type: String,
    pub each: Option<Globs>,
    pub signers: Vec<SignerId>,
    /// Each expectation as written, and parsed.
    pub expect: Vec<(String, JsonTest)>,
}

impl Policy {
    /// The waiver of this test that ends last.
    pub(crate) fn waiver_of_test(&self, name: &str) -> Option<&Waiver> {
        let is_for_it =
            |it: &&Waiver| matches!(&it.target, WaiverTarget::Test(test) if test == name);
        self.waivers.iter().filter(is_for_it).max_by_key(|waiver| waiver.until)
    }

    /// The same, unless it has ended.
    pub(crate) fn quarantine(&self, name: &str, now: Time) -> Option<&Waiver> {
        self.waiver_of_test(name).filter(|waiver| !waiver.has_ended(now))
    }

    /// Trusts no one and asks for nothing. It lets a bundle be read where there is no policy;
    /// it can never verify one.
    pub(crate) fn none() -> Self {
        Self {
            digest: Digest::of(b""),
            paths: PolicyPaths::default(),
            ci: None,
            default_branch: None,
            repository: None,
            expires: None,
            max_age: None,
            max_attempts: None,
            confine: Vec::new(),
            sandbox: true,
            contracts: None,
            signers: Vec::new(),
            shares_signers: false,
            seal: SealRule::default(),
            checks: Checks::default(),
            classes: Vec::new(),
            edits: None,
            review: ReviewRule::default(),
            findings: FindingRule {
                block: Severity::Major,
                waive_up_to: Severity::Major,
                only_new: false,
            },
            waivers: Vec::new(),
            attestations: Vec::new(),
            org: None,
        }
    }

    /// Like [`Self::none`], but recognises signatures by these keys.
    pub(crate) fn recognising(keys: Vec<(String, PublicKey)>) -> Self {
        Self::trusting(keys.into_iter().map(|(name, key)| (name, Credential::Key(Box::new(key)))))
    }

    /// Like [`Self::none`], but gives these signers every role.
    pub(crate) fn trusting(signers: impl IntoIterator<Item = (String, Credential)>) -> Self {
        let signer = |(name, credential)| TrustedSigner {
            retired: None,
            example: false,
            name,
            credential,
            roles: Role::ALL.into(),
        };
        Self { signers: signers.into_iter().map(signer).map(Arc::new).collect(), ..Self::none() }
    }

    /// Lets `key` run every check, for a result that is only advice.
    pub(crate) fn trust_to_run(&mut self, key: PublicKey) {
        self.org.iter_mut().for_each(|org| org.trust_to_run(key.clone()));
        self.checks.allow(SignerId(self.signers.len()));
        // Advice never leaves this work tree, so it need not name the repository.
        self.shares_signers = false;
        self.signers.push(Arc::new(TrustedSigner {
            name: "advisory".into(),
            credential: Credential::Key(Box::new(key)),
            roles: vec![Role::Run],
            retired: None,
            example: false,
        }));
    }

    /// Lets runs under `old` stand for each check of which only the expected exit statuses differ.
    /// The command was the same, and the verifier judges its status itself.
    pub(crate) fn accept_runs_of(&mut self, old: &Self) {
        self.checks.accept_runs_of(&old.checks);
    }

    /// Adds the checks of a draft, so that they can be tried.
    pub(crate) fn add_draft(&mut self, draft: &Contract) -> Result<()> {
        for check in &draft.checks {
            let spec = CheckSpec::from_contract(draft, check, self)?;
            self.checks.add(spec)?;
        }
        Ok(())
    }

    pub(crate) fn check(&self, name: &str) -> Option<&CheckSpec> {
        self.checks.by_name(name)
    }

    pub(crate) fn signer(&self, id: SignerId) -> &TrustedSigner {
        &self.signers[id.0]
    }

    pub(crate) fn all_signers(&self) -> impl Iterator<Item = (SignerId, &TrustedSigner)> {
        self.signers.iter().enumerate().map(|(at, signer)| (SignerId(at), &**signer))
    }

    pub(crate) fn with_role(&self, role: Role) -> Vec<SignerId> {
        self.all_signers()
            .filter(|(_, signer)| signer.roles.contains(&role))
            .map(|(id, _)| id)
            .collect()
    }

    pub(crate) fn names(&self, signers: impl IntoIterator<Item = SignerId>) -> Vec<String> {
        let mut names: Vec<String> =
            signers.into_iter().map(|id| self.signer(id).name.clone()).collect();
        names.sort();
        names.dedup();
        names
    }

    /// The git-ignored paths that may be present, where the policy restricts them.
    pub(crate) fn allow_ignored(&self) -> Option<&Globs> {
        self.edits.as_ref()?.allow_ignored.as_ref()
    }

    /// Whether a git-ignored path may be present under this policy and the organisation's. `None`
    /// if neither restricts them.
    pub(crate) fn ignored_filter(&self) -> Option<impl Fn(&TreePath) -> bool> {
        let lists: Vec<_> = self.both().filter_map(Self::allow_ignored).collect();
        (!lists.is_empty())
            .then_some(move |path: &TreePath| lists.iter().all(|it| it.matches(path)))
    }
}
