//! A verdict of `verified` as a statement that others can check without the bundle.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::error::{Error, Result};
use crate::format::receipt::{MERGE, Merge, VERIFIER, VSA};
use crate::format::{CommitId, Digest, Repository, Statement, Subject, Tree, json};
use crate::verify::download::{ONLY_FOR, ORG_POLICY, PASSED, REPOSITORY, SVR, VERIFIED};
use crate::verify::{CommitStatus, PolicyDigest, Requirement, Status, Verdict};

/// What a package URL escapes in a name.
const IN_PURL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// The only thing from which a summary can be made.
pub struct Verified<'a>(&'a Verdict);

fn descriptor(PolicyDigest { sha256 }: &PolicyDigest) -> Value {
    json!({ "uri": format!("urn:attestry:policy:sha256:{sha256}"), "digest": { "sha256": sha256 } })
}

impl<'a> Verified<'a> {
    pub fn of(verdict: &'a Verdict) -> Option<Self> {
        verdict.is_verified().then_some(Self(verdict))
    }

    /// An in-toto Simple Verification Result.
    pub fn svr(&self) -> Statement<Value> {
        let predicate = json!({
            "verifier": { "id": VERIFIER, "policies": Vec::from_iter([&self.0.policy].into_iter().chain(&self.0.org_policy).map(descriptor)) },
            "timeCreated": self.0.now,
            "properties": self.properties(),
        });
        Statement::new(SVR, self.subjects().into(), predicate)
    }

    /// A SLSA Verification Summary. It lists no `inputAttestations`, which would have to be every
    /// record of the bundle: the newest seal, which is among the properties, reaches attestry's.
    pub fn vsa(&self, resource: Option<&str>) -> Statement<Value> {
        let resource = resource.map_or_else(|| self.resource(), String::from);
        let predicate = self.vsa_predicate("SLSA_BUILD_LEVEL_UNEVALUATED", &resource);
        Statement::new(VSA, self.subjects().into(), predicate)
    }

    /// The payload of a receipt for `commits`, the first of which is the verdict's subject. Git and
    /// this statement make level 1. The higher levels rest on the forge's settings, which are not known.
    pub fn receipt(
        &self,
        commits: &[CommitId],
        change: &str,
        branch: &str,
        late: bool,
    ) -> Result<Vec<u8>> {
        let Verdict { subject, repository, base, head, requirements, waivers, .. } = self.0;
        let repository = repository.as_deref().and_then(Repository::from_url);
        let (Some(repository), Some(base), Some(seal)) = (repository, base.clone(), *head) else {
            return Err(Error::new(
                "the seal names no repository or no base, and a receipt needs both",
            )
            .with_fix("run attestry ci gate again, with --repository URL"));
        };
        let mut approvers: Vec<_> =
            requirements.iter().flat_map(|one| one.approvers.clone()).collect();
        approvers.sort();
        approvers.dedup();
        let (commits, change, waivers) = (commits.into(), change.into(), waivers.clone());
        let mut predicate = self.vsa_predicate("SLSA_SOURCE_LEVEL_1", &repository.resource_uri());
        let org_policy = self.0.org_policy.as_ref().and_then(|org| Digest::from_hex(&org.sha256));
        predicate[MERGE] =
            json!(Merge { commits, base, change, seal, approvers, waivers, org_policy, late });
        let mut statement = json!(Statement::new(VSA, subject.clone(), predicate));
        statement["subject"][0]["annotations"] =
            json!({ "sourceRefs": [format!("refs/heads/{branch}")] });
        json::canonical(&statement)
    }

    fn vsa_predicate(&self, level: &str, resource: &str) -> Value {
        let mut levels = vec![level.to_owned()];
        levels.extend(self.properties());
        json!({
            "verifier": { "id": VERIFIER },
            "timeVerified": self.0.now,
            "resourceUri": resource,
            "policy": descriptor(&self.0.policy),
            "verificationResult": "PASSED",
            "verifiedLevels": levels,
            "slsaVersion": "1.2",
        })
    }

    /// What a consumer can expect a VSA to be for: the one image, or else the repository, or else
    /// the first file.
    fn resource(&self) -> String {
        let repository = self.0.repository.as_deref().and_then(Repository::from_url);
        match (&self.0.artifacts[..], repository) {
            ([image], _) if image.is_image => format!("oci://{}@{}", image.name, image.digest),
            (_, Some(repository)) => repository.resource_uri(),
            ([first, ..], None) => {
                let name = first.name.rsplit('/').next().unwrap_or_default();
                format!("pkg:generic/{}", utf8_percent_encode(name, IN_PURL))
            }
            ([], None) => {
                let tree = self.0.subject.first().and_then(Subject::sha256);
                tree.map(|digest| format!("urn:attestry:tree:{digest}")).unwrap_or_default()
            }
        }
    }

    fn properties(&self) -> Vec<String> {
        let verdict = self.0;
        let mut all = vec![VERIFIED.into()];
        all.extend(verdict.head.map(|head| format!("ATTESTRY_HEAD:{head}")));
        all.extend(verdict.repository.iter().map(|address| format!("{REPOSITORY}{address}")));
        all.extend(
            verdict.org_policy.iter().map(|org| format!("{ORG_POLICY}sha256:{}", org.sha256)),
        );
        all.extend(verdict.base.iter().map(|base| format!("ATTESTRY_BASE:{base}")));
        all.extend(verdict.since.iter().map(|since| format!("ATTESTRY_SINCE:{since}")));
        all.extend(verdict.pinned.iter().map(|pin| format!("ATTESTRY_PINNED:{pin}")));
        if let Some(tree) = self.tree_left_out() {
            all.push(format!("ATTESTRY_TREE:{}", tree.digest));
            all.extend(tree.commit.map(|commit| format!("ATTESTRY_COMMIT:{commit}")));
        }
        let subjects = self.subjects();
        all.extend(self.deciding().flat_map(|requirement| self.claims(requirement, subjects)));
        let excusing = verdict.requirements.iter().filter(|one| !one.excused.is_empty());
        all.extend(excusing.map(|one| format!("ATTESTRY_EXCUSED:{}", one.id)));
        all.extend(verdict.waivers.iter().map(|one| format!("ATTESTRY_WAIVED:{}", one.name)));
        let late = verdict.commits.iter().filter(|one| one.status == CommitStatus::Late);
        all.extend(late.map(|one| format!("ATTESTRY_LATE:{}", one.commit)));
        all.dedup();
        all
    }

    fn deciding(&self) -> impl Iterator<Item = &Requirement> {
        self.0.requirements.iter().filter(|requirement| requirement.authoritative)
    }

    /// The tree, if a requirement covers every artifact and not the tree. The artifacts are what
    /// ships, so the summary is then about them alone, and can claim that requirement.
    fn tree_left_out(&self) -> Option<Tree> {
        let (tree, artifacts) = self.0.subject.split_first()?;
        let is_of_artifacts =
            |it: &Requirement| holds_for(it, artifacts) && !holds_for(it, &self.0.subject);
        Tree::from_subject(tree)
            .filter(|_| !artifacts.is_empty() && self.deciding().any(is_of_artifacts))
    }

    fn subjects(&self) -> &[Subject] {
        &self.0.subject[usize::from(self.tree_left_out().is_some())..]
    }

    /// A requirement that is about some files is claimed for all only if it covers each subject.
    fn claims(&self, requirement: &Requirement, subjects: &[Subject]) -> Vec<String> {
        let id = &requirement.id;
        if requirement.status != Status::Passed {
            return vec![format!("ATTESTRY_ALLOWED:{}:{id}", requirement.status)];
        }
        if holds_for(requirement, subjects) {
            return vec![format!("{PASSED}{id}")];
        }
        let covered = self.0.subject.chunks(1).filter(|one| holds_for(requirement, one));
        let digests = covered.flatten().filter_map(Subject::sha256);
        digests.map(|digest| format!("{ONLY_FOR}{digest}:{id}")).collect()
    }
}

fn holds_for(requirement: &Requirement, subjects: &[Subject]) -> bool {
    let mut digests = subjects.iter().filter_map(Subject::sha256);
    requirement.covers.as_ref().is_none_or(|covers| digests.all(|digest| covers.contains(&digest)))
}
