//! Whether one signer's statement names the files that someone downloaded (`spec/format.md`,
//! "Checking a download"). It needs no policy and no bundle, and gives no verdict on a tree.

use std::io::{self, Read};

use serde::Deserialize;
use serde_json::Value;
use sha2::{Digest as _, Sha256, Sha512};

use super::ledger::record::{Evidence, Record};
use crate::error::{Error, Result};
use crate::format::Subject;
use crate::format::text::{clip, few};
use crate::policy::Policy;

/// The predicate type of an in-toto Simple Verification Result.
pub const SVR: &str = "https://in-toto.io/attestation/svr/v0.2";
/// The predicate type of a SLSA Verification Summary.
pub const VSA: &str = "https://slsa.dev/verification_summary/v1";
/// Names the rules of verification, not a release: consumers pin it.
pub const VERIFIER: &str = "urn:attestry:verifier:v1";
/// The property by which our summaries say that the verdict was `verified`.
pub const VERIFIED: &str = "ATTESTRY_VERIFIED";

/// A file, known by one digest or by both.
#[derive(Clone, Debug)]
pub struct Download {
    pub name: String,
    digests: Vec<(&'static str, String)>,
}

impl Download {
    /// Reads `sha256:HEX` or `sha512:HEX`; `None` if the text starts with neither.
    pub fn from_digest(text: &str) -> Option<Result<Self>> {
        let (algorithm, digits, hex) = match text.split_once(':')? {
            ("sha256", hex) => ("sha256", 64, hex),
            ("sha512", hex) => ("sha512", 128, hex),
            _ => return None,
        };
        if hex.len() != digits || !hex.bytes().all(|b| b.is_ascii_hexdigit()) {
            let cause = format!("{:?} is not a {algorithm} digest", clip(text, 140));
            return Some(Err(Error::new(cause).with_fix(format!("give all {digits} hex digits"))));
        }
        Some(Ok(Self { name: text.into(), digests: vec![(algorithm, hex.into())] }))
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
        Ok(Self { name, digests: vec![("sha256", short), ("sha512", long)] })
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
        shared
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
    match wanted.into_iter().min_by_key(|said| unnamed(said).len()) {
        Some(said) if unnamed(&said).is_empty() && is_about_any(&said) => Ok(said),
        nearest => {
            let names = few(nearest.iter().flat_map(unnamed));
            Err(Error::new(format!("the signed statement does not name {names}")).with_fix(
                "do not use the artifact, unless this passes with the statement of its own release. If you gave a digest, try the file itself",
            ))
        }
    }
}
