//! §7, Findings: their ids.

use crate::format::predicate::ScanFinding;
use crate::format::{Digest, RecordId};

/// The digest of the parts, each followed by a NUL and preceded by its length.
fn finding_id(parts: &[&str]) -> Digest {
    Digest::of(
        parts.iter().map(|part| format!("{}:{part}\0", part.len())).collect::<String>().as_bytes(),
    )
}

pub fn review_finding_id(review: RecordId, place: usize) -> Digest {
    finding_id(&["review", &review.to_string(), &place.to_string()])
}

pub fn scan_finding_id(check: &str, found: &ScanFinding) -> Digest {
    let (content, occurrence) = (found.content.to_string(), found.occurrence.to_string());
    finding_id(&["scan", check, &found.rule, &found.path, &content, &occurrence])
}

/// A waiver for one lost case of a name does not cover a second.
pub fn test_finding_id(check: &str, test: &str, lost: u64) -> Digest {
    match lost {
        1 => finding_id(&["test", check, test]),
        _ => finding_id(&["test", check, test, &lost.to_string()]),
    }
}
