//! The targets for Sigstore's files, and for what its services answer.

use std::sync::LazyLock;

use crate::format::bundle::Reader;
use crate::format::{Envelope, Statement, Time};
use crate::keys::sigstore::{Logged, TrustedRoot};
use crate::load::policy_file::trusted_root;
use crate::sign::keyless::{Services, Token, entry_of_v1, leaf};

/// It has the authority that timestamped the seeds, and one that issued none of their certificates.
static ROOT: LazyLock<Option<Box<dyn TrustedRoot>>> = LazyLock::new(|| {
    trusted_root(include_bytes!("../../fuzz/seeds/sigstore/refused-trusted-root.json")).ok()
});

fn envelopes(bytes: &[u8]) -> Vec<Envelope> {
    let items = Reader::new(bytes).into_iter().flatten().map_while(Result::ok);
    items.filter_map(|item| item.envelope).collect()
}

/// A Sigstore bundle, a registry's list of them, or a trusted root. Accepted means that a signature
/// came with material.
pub fn attestation(data: &[u8]) -> bool {
    let _ = trusted_root(data);
    let mut has_material = false;
    for envelope in envelopes(data) {
        let Ok(line) = envelope.to_line() else { continue };
        let [stored] = &envelopes(&line)[..] else { panic!("a stored line cannot be read") };
        assert_eq!(stored.payload, envelope.payload);
        for signature in envelope.signatures.iter().filter(|one| one.sigstore.is_some()) {
            has_material = true;
            if let (Some(root), Ok(statement)) = (&*ROOT, Statement::read(&envelope)) {
                let verified =
                    root.verify(&envelope, signature, &statement.subject, Logged::Nothing);
                assert!(verified.is_err(), "a certificate was forged");
            }
        }
    }
    has_material
}

/// A signing configuration, an identity token, or the answer of an authority or a log.
pub fn answers(data: &[u8]) -> bool {
    let now: Time = "2027-01-01T00:00:00Z".parse().unwrap();
    let services =
        Services::parse(data, now).inspect(|found| assert!(!found.timestamps.is_empty()));
    let read = [Token::parse(data, now).is_ok(), leaf(data).is_ok(), entry_of_v1(data).is_ok()];
    services.is_ok() || read.contains(&true)
}
