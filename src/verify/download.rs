//! Whether one signer's statement names the files that someone downloaded (`spec/format.md`,
//! "Checking a download"). It needs no policy and no bundle, and gives no verdict on a tree.

use std::io::{self, Read};

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest as _, Sha256, Sha512};

use super::ledger::history::stamped;
use super::ledger::order::staleness;
use super::ledger::record::{Evidence, Record};
use super::request::ArtifactName;
use crate::error::{Error, Result};
use crate::format::receipt::{VERIFIER, VSA};
use crate::format::text::{clip, few};
use crate::format::{Digest, Repository, Span, Subject, Time};
use crate::policy::Policy;

/// The predicate type of an in-toto Simple Verification Result.
pub const SVR: &str = "https://in-toto.io/attestation/svr/v0.2";
/// The property by which our summaries say that the verdict was `verified`.
pub const VERIFIED: &str = "ATTESTRY_VERIFIED";
/// Starts the property of a requirement that holds for every subject.
pub const PASSED: &str = "ATTESTRY_PASSED:";
/// Starts the property of a requirement that holds for the one subject whose digest follows.
pub const ONLY_FOR: &str = "ATTESTRY_ONLY_FOR:";
/// Starts the property that gives the repository.
pub const REPOSITORY: &str = "ATTESTRY_REPOSITORY:";

/// Starts the property that gives the digest of the organisation's policy.
pub const ORG_POLICY: &str = "ATTESTRY_ORG_POLICY:";

/// What a summary must say, besides that verification passed.
pub struct Demands<'a> {
    pub properties: &'a [String],
    pub policy: Option<Digest>,
    pub max_age: Option<Span>,
    pub repository: Option<&'a Repository>,
    /// The signer's certificate shows the repository, so the statement need not name one.
    pub is_repository_certified: bool,
    pub now: Time,
}

/// A file, known by one digest or by both.
#[derive(Clone, Debug)]
pub struct Download {
    pub name: String,
    digests: Vec<(&'static str, String)>,
    /// What the subject must be called.
    called: ArtifactName,
}

impl Download {
    /// Reads `sha256:HEX`, `sha512:HEX` or `NAME@sha256:HEX`; `None` for any other text.
    pub fn from_digest(text: &str) -> Option<Result<Self>> {
        let (called, digest) = match text.rsplit_once('@') {
            Some((name, digest)) if digest.starts_with("sha256:") => {
                (ArtifactName::Given(name.into()), digest)
            }
            _ => (ArtifactName::Any, text),
        };
        let (algorithm, digits, hex) = match digest.split_once(':')? {
            ("sha256", hex) => ("sha256", 64, hex),
            ("sha512", hex) => ("sha512", 128, hex),
            _ => return None,
        };
        if hex.len() != digits || !hex.bytes().all(|b| b.is_ascii_hexdigit()) {
            let cause = format!("{:?} is not a {algorithm} digest", clip(text, 140));
            return Some(Err(Error::new(cause).with_fix(format!("give all {digits} hex digits"))));
        }
        Some(Ok(Self { name: text.into(), digests: vec![(algorithm, hex.into())], called }))
    }

    /// Hashes both ways at once, since it is the statement that chooses.
    pub fn of_reader(name: String, mut source: impl Read) -> io::Result<Self> {
        struct Both(Sha256, Sha512);

        impl io::Write for Both {
            fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
                self.0.update(bytes);
                self.1.update(bytes);
                Ok(bytes.len())
            }

            fn flush(&mut self) -> io::Result<()> {
                Ok(())
            }
        }

        let mut both = Both(Sha256::new(), Sha512::new());
        io::copy(&mut source, &mut both)?;
        let (short, long) = (hex::encode(both.0.finalize()), hex::encode(both.1.finalize()));
        let digests = vec![("sha256", short), ("sha512", long)];
        Ok(Self { name, digests, called: ArtifactName::Any })
    }

    /// They share an algorithm, and agree in every one that they share.
    fn is(&self, subject: &Subject) -> bool {
        let mut shared = false;
        for (algorithm, ours) in &self.digests {
            match subject.digest.get(*algorithm) {
                Some(theirs) if theirs.eq_ignore_ascii_case(ours) => shared = true,
                Some(_) => return false,
                None => {}
            }
        }
        let fits = |digest| self.called.fits(&subject.name, digest);
        shared && (self.called == ArtifactName::Any || subject.sha256().is_some_and(fits))
    }
}

/// A record's statement.
pub struct Said<'a> {
    pub record: &'a Record,
    pub predicate_type: &'a str,
    subjects: Vec<Subject>,
    predicate: &'a Value,
}

impl<'a> Said<'a> {
    fn of(record: &'a Record) -> Option<Self> {
        let statement = record.statement.as_ref()?;
        Some(Self {
            record,
            predicate_type: statement["predicateType"].as_str()?,
            subjects: Vec::deserialize(&statement["subject"]).ok()?,
            predicate: &statement["predicate"],
        })
    }

    fn names(&self, download: &Download) -> bool {
        self.subjects.iter().any(|subject| download.is(subject))
    }

    fn is_our_summary(&self) -> bool {
        [SVR, VSA].contains(&self.predicate_type) && self.predicate["verifier"]["id"] == VERIFIER
    }

    /// What it lists as holding, if it is a summary.
    fn properties(&self) -> impl Iterator<Item = &'a str> {
        let list = match self.predicate_type {
            SVR => self.predicate["properties"].as_array(),
            VSA => self.predicate["verifiedLevels"].as_array(),
            _ => None,
        };
        list.into_iter().flatten().filter_map(Value::as_str)
    }

    /// Whether it has `property` for all its subjects, or for each of `downloads`.
    fn has(&self, property: &str, downloads: &[Download]) -> bool {
        let lists = |wanted: &str| self.properties().any(|listed| listed == wanted);
        let holds_for = |download: &Download, id: &str| {
            let digests = self.subjects.iter().filter(|subject| download.is(subject));
            let mut digests = digests.filter_map(Subject::sha256);
            digests.any(|digest| lists(&format!("{ONLY_FOR}{digest}:{id}")))
        };
        let id = property.strip_prefix(PASSED);
        lists(property) || id.is_some_and(|id| downloads.iter().all(|one| holds_for(one, id)))
    }

    /// The first of `demands` that it does not meet, in words.
    fn unmet(&self, demands: &Demands<'_>, downloads: &[Download]) -> Option<String> {
        let predicate = self.predicate;
        let (policies, time) = match self.predicate_type {
            SVR => {
                let policies = predicate["verifier"]["policies"].as_array();
                (policies.into_iter().flatten().collect(), predicate["timeCreated"].as_str())
            }
            VSA => (vec![&predicate["policy"]], predicate["timeVerified"].as_str()),
            _ => (Vec::new(), None),
        };
        let lacking = few(demands.properties.iter().filter(|one| !self.has(one, downloads)));
        if !lacking.is_empty() {
            return Some(format!("lacks {lacking}"));
        }
        if let Some(wanted) = demands.policy
            && !policies.iter().any(|policy| policy["digest"]["sha256"] == wanted.hex())
            && !self.properties().any(|listed| listed == format!("{ORG_POLICY}{wanted}"))
        {
            return Some(format!("does not name the policy {wanted}"));
        }
        if demands.max_age.is_some() {
            let Some(time) = time.and_then(|time| time.parse().ok()) else {
                return Some("gives no time of verification".into());
            };
            if let Some(age) = staleness(time, stamped(self.record), demands.now, demands.max_age) {
                return Some(age.replace("the policy", "--max-age"));
            }
        }
        let wanted = demands.repository?;
        let named = self.properties().find_map(|property| property.strip_prefix(REPOSITORY));
        let resource = predicate["resourceUri"].as_str().filter(|_| self.predicate_type == VSA);
        let named = named
            .map_or_else(|| resource.and_then(Repository::from_resource_uri), Repository::from_url);
        match named {
            Some(named) if named != *wanted => {
                Some(format!("is for the repository {named}, not {wanted}"))
            }
            None if !demands.is_repository_certified => Some("names no repository".into()),
            _ => None,
        }
    }

    /// Whether it is a summary that does not say that verification passed. An SVR has no result:
    /// it lists the properties that hold.
    fn is_failed_summary(&self) -> bool {
        let properties = self.predicate["properties"].as_array().map_or(&[][..], Vec::as_slice);
        match self.predicate_type {
            SVR if self.is_our_summary() => !properties.iter().any(|one| one == VERIFIED),
            SVR => properties.is_empty(),
            // Earlier versions of a VSA spell the field in two ways.
            other if other.starts_with("https://slsa.dev/verification_summary/") => {
                let results = ["verificationResult", "verification_result"];
                let results: Vec<_> =
                    results.iter().filter_map(|f| self.predicate.get(f)).collect();
                results.is_empty() || results.iter().any(|result| *result != "PASSED")
            }
            _ => false,
        }
    }
}

/// The statement that vouches for all of `downloads`, or why none does. `evidence` was read under
/// `policy`, with its statements. With no `predicate_type`, it must be one of our summaries.
pub fn vouching<'a>(
    evidence: &'a Evidence,
    policy: &Policy,
    predicate_type: Option<&str>,
    downloads: &[Download],
    demands: &Demands<'_>,
) -> Result<Said<'a>> {
    let is_wanted = |said: &Said<'_>| match predicate_type {
        Some(wanted) => said.predicate_type == wanted,
        None => said.is_our_summary(),
    };
    let (mut wanted, others): (Vec<_>, Vec<_>) =
        evidence.records().filter_map(Said::of).partition(is_wanted);
    if wanted.is_empty() {
        let what =
            predicate_type.map_or("attestry summary".into(), |t| format!("statement of {t}"));
        let found = few(others.iter().map(|said| clip(said.predicate_type, 200)));
        return Err(Error::new(format!("it holds no {what}, only {found}"))
            .with_fix("check that this is the right file, and that --type is what you expect"));
    }

    let doubt = wanted.iter().filter_map(|said| said.record.doubt.as_ref()).max();
    let doubt = doubt.map(|doubt| format!(": {doubt}")).unwrap_or_default();
    wanted.retain(|said| said.record.is_trusted(policy));
    if wanted.is_empty() {
        return Err(Error::new(format!("that signer did not sign it, or it was altered{doubt}"))
            .with_fix("check whom the publisher names as its signer; if that is right, do not use the artifact"));
    }

    // A failure is not outweighed by a pass that lies beside it.
    let is_about_any = |said: &Said<'_>| downloads.iter().any(|download| said.names(download));
    if wanted.iter().any(|said| said.is_failed_summary() && is_about_any(said)) {
        return Err(Error::new("the summary does not say that verification passed")
            .with_fix("do not use the artifact"));
    }

    let unnamed = |said: &Said<'_>| -> Vec<&str> {
        downloads.iter().filter(|one| !said.names(one)).map(|one| one.name.as_str()).collect()
    };
    let unmet = |said: &Said<'_>| said.unmet(demands, downloads);
    match wanted.into_iter().min_by_key(|said| (unnamed(said).len(), unmet(said).is_some())) {
        Some(said) if unnamed(&said).is_empty() && is_about_any(&said) => match unmet(&said) {
            None => Ok(said),
            Some(unmet) => Err(Error::new(format!("the signed statement {}", clip(&unmet, 1000)))
                .with_fix("do not use the artifact; `attestry show FILE --json` prints what the statement says")),
        },
        nearest => {
            let names = few(nearest.iter().flat_map(unnamed));
            Err(Error::new(format!("the signed statement does not name {names}")).with_fix(
                "do not use the artifact, unless this passes with the statement of its own release. If you gave a digest, try the file itself",
            ))
        }
    }
}
