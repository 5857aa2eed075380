//! From the lines of a bundle to records (`spec/format.md`, "Envelopes" and "Statements").
//!
//! The work comes in batches that do not depend on each other, so that a caller with threads can
//! share it among them.

mod saved;
mod unsearched;

use std::collections::HashSet;
use std::io::Read;

use serde_json::Value;

use super::authenticate::{About, Authenticated, authenticate, key_digest, unknown_keyid};
use super::record::{Content, Detail, Evidence, Record};
use crate::error::{Error, ErrorKind, Result};
use crate::format::bundle::{Item, Reader};
use crate::format::predicate::{Check, Predicate, Seal};
use crate::format::receipt::Receipt;
use crate::format::{
    Body, Bytes, Digest, Envelope, RecordId, Signature, Statement, Time, Tree, json,
};
use crate::keys::PublicKey;
use crate::policy::{Policy, Role, SignerId};

/// A smaller batch costs more to hand to another thread than to examine.
const BATCH_BYTES: usize = 32 << 10;
const BATCH_LINES: usize = 256;

/// Each line of a batch, with its record or why it has none.
pub type Examined = Vec<(usize, Result<Record>)>;

/// One reading of a bundle's lines.
pub enum Pass {
    /// Of every line. It leaves some signatures of unknown keys unsearched.
    First,
    /// Of the lines of these records, whose signatures are tried against every key.
    Search(HashSet<RecordId>),
}

impl Pass {
    /// Whether it is enough for this pass to read the lines that no earlier one did.
    pub fn is_first(&self) -> bool {
        matches!(self, Self::First)
    }
}

/// Turns envelopes into records.
#[derive(Clone, Copy)]
pub struct Examiner<'a> {
    pub policy: &'a Policy,
    pub now: Time,
    pub detail: Detail,
    /// The reader's own key, if it is about to sign.
    pub own: Option<&'a PublicKey>,
}

/// The items of a bundle, a batch at a time. Nothing follows an error.
pub fn batches<'a>(source: impl Read + 'a) -> Result<impl Iterator<Item = Result<Vec<Item>>> + 'a> {
    let mut reader = Some(Reader::new(source)?);
    Ok(std::iter::from_fn(move || {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while batch.len() < BATCH_LINES && bytes < BATCH_BYTES {
            match reader.as_mut()?.next() {
                Some(Ok(item)) => {
                    bytes += item.envelope.as_ref().map_or(0, Envelope::size);
                    batch.push(item);
                }
                Some(Err(error)) => {
                    reader = None;
                    return Some(Err(error));
                }
                None => break,
            }
        }
        (!batch.is_empty()).then_some(Ok(batch))
    }))
}

impl Evidence {
    /// Reads a whole bundle on this thread.
    pub fn read(bundle: &[u8], policy: &Policy, now: Time, detail: Detail) -> Result<Self> {
        let examiner = Examiner { policy, now, detail, own: None };
        let mut evidence = Self::new(detail);
        evidence.gather(policy, |evidence, pass| {
            batches(bundle)?
                .try_for_each(|batch| evidence.absorb(examiner.examine_all(&batch?, pass), pass))
        })?;
        evidence.settle(policy, now);
        Ok(evidence)
    }

    /// Has `read` make as many passes as are needed, which is nearly always one.
    pub fn gather(
        &mut self,
        policy: &Policy,
        mut read: impl FnMut(&mut Self, &Pass) -> Result<()>,
    ) -> Result<()> {
        read(self, &Pass::First)?;
        loop {
            let due = self.to_search(policy);
            if due.is_empty() {
                return Ok(());
            }
            let mut searched = Vec::new();
            self.amend(
                |record| due.contains(&record.id),
                |record| searched.push((record.id, std::mem::take(&mut record.unsearched))),
            );
            read(self, &Pass::Search(due))?;
            for (id, keyids) in searched {
                let is_signed = self.get(&id).is_some_and(|record| !record.signatures.is_empty());
                for keyid in keyids {
                    *self.keyids.entry(keyid).or_default() |= is_signed;
                }
            }
        }
    }

    /// Takes in one batch. A line that is no record is skipped, but one past a limit is an error.
    pub fn absorb(&mut self, examined: Examined, pass: &Pass) -> Result<()> {
        for (line, record) in examined {
            match record {
                Ok(record) => self.pool(record),
                Err(error) if error.kind() == ErrorKind::TooDeep => {
                    return Err(error.at(format_args!("line {line}")));
                }
                Err(_) if !pass.is_first() => {}
                Err(error) => self.skip(line, error.message()),
            }
        }
        Ok(())
    }
}

impl Examiner<'_> {
    pub fn examine_all(&self, batch: &[Item], pass: &Pass) -> Examined {
        let examine = |Item { line, envelope }: &Item| {
            let record = match (envelope, pass) {
                (None, _) => Err(Error::new("it is not a DSSE envelope")),
                (Some(envelope), Pass::First) => {
                    self.record(*line, envelope, unknown_keyid(envelope, self.policy))
                }
                (Some(envelope), Pass::Search(ids)) if ids.contains(&envelope.id()) => {
                    self.examine(*line, envelope)
                }
                (Some(_), Pass::Search(_)) => return None,
            };
            Some((*line, record))
        };
        batch.iter().filter_map(examine).collect()
    }

    pub fn examine(&self, line: usize, envelope: &Envelope) -> Result<Record> {
        self.record(line, envelope, None)
    }

    /// Reads one record. A run or a seal with an `unknown` key id is left unsearched, to save time.
    fn record(&self, line: usize, envelope: &Envelope, unknown: Option<Digest>) -> Result<Record> {
        let statement = Statement::read(envelope)?;
        let role = match statement.predicate_type.as_str() {
            Check::TYPE => Some(Role::Run),
            Seal::TYPE => Some(Role::Seal),
            _ => None,
        };
        let unsearched = unknown.filter(|_| role.is_some());
        let tree = statement.subject.first().filter(|_| statement.is_attestry());
        let commit = tree.and_then(Tree::from_subject).and_then(|tree| tree.commit);
        let receipt = Receipt::read(&statement);
        let commit = commit.or_else(|| Some(receipt.as_ref()?.commit().clone()));
        let about = About {
            subjects: &statement.subject,
            needs_log_entry: statement.needs_log_entry(),
            commit: commit.as_ref().map(|commit| commit.as_str()),
            // Independence depends on who signed in any role (§6).
            role: role.filter(|_| !self.policy.review.independent),
        };
        let Authenticated { signatures, holders, waiting, doubts } = match unsearched {
            Some(_) => Authenticated::default(),
            None => authenticate(envelope, &about, self.policy, self.now),
        };
        let is_own = self.own.is_some_and(|own| {
            let made = |signature: &Signature| {
                signature.keyid == own.keyid()
                    && own.verify(&envelope.signed_bytes(), &signature.sig)
            };
            signatures.iter().any(|signed| signed.key == key_digest(own))
                || envelope.signatures.iter().any(made)
        });
        let mut record = Record {
            id: envelope.id(),
            line,
            content: match receipt {
                Some(receipt) => Content::Receipt(Box::new(receipt)),
                None => self.content(statement)?,
            },
            signatures,
            holders,
            waiting,
            unsearched: Vec::from_iter(unsearched),
            is_own,
            doubt: None,
            statement: match self.detail.statements {
                true => Some(json::parse(&envelope.payload)?),
                false => None,
            },
            under_org: self.policy.org.as_deref().and_then(|policy| {
                let examiner = Examiner { policy, detail: Detail::default(), own: None, ..*self };
                examiner.examine(line, envelope).ok().map(Box::new)
            }),
        };
        // The order of the signatures must not choose the message. A signer that lacks the role
        // was not meant, so its doubt comes last.
        let is_meant = |signer: Option<SignerId>| {
            let both = signer.zip(record.role());
            both.is_none_or(|(signer, role)| self.policy.signer(signer).roles.contains(&role))
        };
        let doubt = doubts.into_iter().map(|(signer, doubt)| (is_meant(signer), doubt)).max();
        record.doubt = doubt.map(|(_, doubt)| doubt);
        Ok(record)
    }

    fn content(
        &self,
        mut statement: Statement<Option<&serde_json::value::RawValue>>,
    ) -> Result<Content> {
        if !statement.is_attestry() {
            let rules = self
                .policy
                .attestations
                .iter()
                .filter(|rule| rule.predicate_type == statement.predicate_type);
            // A parsed predicate is many times the size of its text.
            let tested = rules.clone().any(|rule| !rule.expect.is_empty());
            let predicate =
                if tested { json::parse(statement.predicate_json())? } else { Value::Null };
            let unmet = rules.map(|rule| {
                let failing = rule.expect.iter().filter(|(_, test)| !test.holds(&predicate));
                (rule.name.clone(), failing.map(|(text, _)| text.clone()).collect())
            });
            let unmet = unmet.collect();
            return Ok(Content::Attestation {
                predicate_type: statement.predicate_type,
                subject: statement.subject,
                unmet,
            });
        }
        Ok(match statement.body() {
            None => Content::Unknown { predicate_type: statement.predicate_type },
            Some(Err(error)) => Content::Malformed { reason: error.message().into() },
            Some(Ok((tree, mut body))) => {
                if let (Body::Check(check), false) = (&mut body, self.detail.output) {
                    forget_output(check);
                }
                Content::Attestry { tree, products: statement.subject.split_off(1), body }
            }
        })
    }
}

fn forget_output(check: &mut Check) {
    // The fix for a failed run names some of the withheld variables.
    let withheld = std::mem::take(&mut check.variables).withheld;
    if !check.ending.is_success() {
        check.variables.withheld = withheld;
    }
    let steps = check.steps.iter_mut().flat_map(|step| [&mut step.stdout, &mut step.stderr]);
    for stream in steps.chain([&mut check.stdout, &mut check.stderr]) {
        (stream.head, stream.tail) = (Bytes::default(), Bytes::default());
    }
}
