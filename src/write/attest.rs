//! Signing a statement of a third party's kind, for the library's users.

use super::recorder::sign;
use crate::error::{Error, Result};
use crate::format::{Digest, Statement, Subject};
use crate::ingest::predicate;
use crate::sign::Key;

/// Signs an in-toto statement about `subjects`, each a name and a digest, and returns its DSSE
/// envelope as one line of a bundle. `predicate` is a JSON object.
///
/// Evidence that a check ran is made only by running it, with the `attestry` command.
///
/// [`Key::open`] takes what `--key` takes. For any other key service, implement
/// [`Signer`](crate::Signer).
///
/// ```
/// use attestry::{Digest, Key};
///
/// let key = Key::open("keys-example/ci.key")?;
/// let subjects = [("app.tar.gz", Digest::of(b"the artifact"))];
/// let line = attestry::attest(&key, "https://example.org/audit/v1", r#"{"ok": true}"#, &subjects)?;
/// assert!(line.contains(key.public_key().keyid()));
/// # Ok::<(), attestry::Error>(())
/// ```
///
/// # Errors
///
/// If the type is not a URI or is in `urn:attestry:`, if there is no subject, if the predicate
/// cannot be signed as it stands, or if the key fails.
pub fn attest(
    key: &Key,
    predicate_type: &str,
    predicate: &str,
    subjects: &[(&str, Digest)],
) -> Result<String> {
    if subjects.is_empty() {
        return Err(
            Error::new("an attestation needs a subject").with_fix("name a tree or an artifact")
        );
    }
    let subjects = subjects.iter().map(|(name, digest)| Subject::new(*name, *digest)).collect();
    let statement = Statement::new(
        &predicate::foreign_type(predicate_type)?,
        subjects,
        predicate::read(predicate.as_bytes())?,
    );
    Ok(String::from_utf8_lossy(&sign(key, &statement)?.to_line()?).into())
}
