//! A signer, with the certificates and timestamps that go on its signatures.

use std::path::Path;
use std::time::Duration;

use zeroize::Zeroizing;

use super::agent::Agent;
use super::bounded::Bounded;
use super::exec::Exec;
use super::keyless::Keyless;
use super::pkcs11::Token;
use super::reference::Reference;
use super::software::{self, Software};
use super::stamp::Authority;
use super::vault::Vault;
use super::{Secrets, Signer, file, http};
use crate::error::{Error, Result};
use crate::files;
use crate::format::limits::DOCUMENT;
use crate::format::{Envelope, Signature, Time, pae};
use crate::keys::{Certificate, PublicKey, Purpose, pem};

/// The payload type of a trial signature. No verifier accepts it as evidence.
const PROBE_TYPE: &str = "application/vnd.attestry.probe";

/// A signer, with the certificates and timestamps that go on its signatures.
pub struct Key {
    signer: Box<dyn Signer>,
    secrets: Secrets,
    /// The key's own certificate first.
    chain: Vec<Certificate>,
    timestamps: Option<Authority>,
    keyless: Option<Keyless>,
    /// Of a key that is in memory.
    private: Option<Box<Zeroizing<[u8; 32]>>>,
}

impl Key {
    /// Opens a key and proves that it can sign, so that no long check is run in vain.
    /// `reference` is a path, `env:NAME`, `ssh-agent:PUBLIC-KEY-FILE`, a `pkcs11:` URI,
    /// `hashivault://NAME`, `exec:PROGRAM`, `sigstore:public` or `sigstore:SIGNING-CONFIG-FILE`.
    pub fn open(reference: &str) -> Result<Self> {
        let mut secrets = Secrets::default();
        let signer: Box<dyn Signer> = match Reference::parse(reference)? {
            Reference::File(path) => {
                let bytes = secrets.read_file(path)?;
                return Self::in_memory(&bytes, &path.display().to_string(), secrets);
            }
            Reference::Variable(name) => {
                let bytes = secrets.read_variable(name).ok_or_else(|| {
                    Error::new(format!("the variable {name} is empty or not set"))
                        .with_fix("set it to the private key, in PEM")
                })?;
                return Self::in_memory(&bytes, &format!("env:{name}"), secrets);
            }
            Reference::Agent(path) => {
                // Its own timeout says more, and so comes first.
                let limit = super::timeout()? + Duration::from_secs(1);
                Box::new(Bounded::new(Agent::open(path, &mut secrets)?, "the SSH agent", limit))
            }
            Reference::Pkcs11(uri) => Box::new(Token::open(uri, &mut secrets)?),
            Reference::Vault(name) => Box::new(Vault::open(name, &mut secrets)?),
            Reference::Exec(program) => Box::new(Exec::open(program, &mut secrets)?),
            Reference::Sigstore(config) => {
                let keyless = Some(Keyless::open(config, &mut secrets)?);
                return Ok(Self { secrets, keyless, ..Self::from_signer(software::ephemeral()?) });
            }
        };
        let key = Self { secrets, ..Self::from_signer(signer) };
        key.sign(&pae(PROBE_TYPE, b"can this key sign?"))?;
        Ok(key)
    }

    /// A key that was read can sign, and needs no trial.
    fn in_memory(bytes: &[u8], name: &str, mut secrets: Secrets) -> Result<Self> {
        let private = file::parse(bytes, || secrets.ask(&format!("passphrase of {name}")));
        let private = private.map_err(|e| e.at(name))?;
        let (raw, signer) = (Box::new(private.to_bytes()), Software::new(private));
        let signer = signer.map_err(|e| e.at(name))?;
        // Line by line, so that the key is redacted even where only part of it is printed.
        let text = pem::ascii(bytes);
        let lines = text.lines().skip_while(|line| !line.contains("PRIVATE KEY-----")).skip(1);
        for line in lines.map(str::trim).take_while(|line| !line.starts_with('-')) {
            if line.len() >= 32 {
                secrets.add_value(line.as_bytes());
            }
        }
        Ok(Self { secrets, private: Some(raw), ..Self::from_signer(signer) })
    }

    /// A key that the caller keeps.
    pub fn from_signer(signer: Box<dyn Signer>) -> Self {
        Self {
            signer,
            secrets: Secrets::default(),
            chain: Vec::new(),
            timestamps: None,
            keyless: None,
            private: None,
        }
    }

    /// Adds the key's certificate and its issuers, from one file, in any order.
    pub fn with_certificates(mut self, file: &Path) -> Result<Self> {
        self.refuse_if_keyless("--cert")?;
        let bytes = files::read_argument(file, DOCUMENT)?;
        self.chain = chain(&bytes, self.public_key()).map_err(|e| e.at(file.display()))?;
        Ok(self)
    }

    /// Has every signature timestamped by the RFC 3161 authority at `url`, which is tried now.
    pub fn with_timestamps(mut self, url: &str) -> Result<Self> {
        self.refuse_if_keyless("--timestamp-url")?;
        let authority = Authority::new(url)?;
        authority.stamp(PROBE_TYPE.as_bytes())?;
        self.secrets.add_value(http::password(url).as_bytes());
        self.timestamps = Some(authority);
        Ok(self)
    }

    /// The key that verifies its signatures.
    pub fn public_key(&self) -> &PublicKey {
        self.signer.public_key()
    }

    pub(crate) fn secrets(&self) -> &Secrets {
        &self.secrets
    }

    /// A secret that only the holders of this key have. A key that is kept elsewhere gives none.
    pub(crate) fn private(&self) -> Option<&[u8]> {
        self.private.as_ref().map(|bytes| &bytes[..])
    }

    /// Whether it signs with a CI job's identity, and a key that ends with this process.
    pub(crate) fn is_keyless(&self) -> bool {
        self.keyless.is_some()
    }

    /// A URI for the signer that is the same in every process. A keyless signer's key is not, so
    /// there it is the identity in its certificate.
    pub(crate) fn uri(&self) -> Result<String> {
        match &self.keyless {
            Some(keyless) => keyless.identity(&*self.signer),
            None => Ok(format!("urn:attestry:key:{}", self.public_key().keyid())),
        }
    }

    fn refuse_if_keyless(&self, option: &str) -> Result<()> {
        if self.is_keyless() {
            return Err(Error::new(
                "a keyless signature gets its certificate and timestamp from Sigstore",
            )
            .with_fix(format!("leave out {option}, and its variable")));
        }
        Ok(())
    }

    /// A signature for `envelope`, with all that a verifier needs beside it.
    pub(crate) fn sign_envelope(&self, envelope: &Envelope) -> Result<Signature> {
        let mut signature = self.sign(&envelope.signed_bytes())?;
        if let Some(keyless) = &self.keyless {
            signature.sigstore = Some(keyless.material(&*self.signer, envelope, &signature.sig)?);
        }
        Ok(signature)
    }

    /// A signature over `message` that has been verified.
    fn sign(&self, message: &[u8]) -> Result<Signature> {
        // It may have expired while a check ran. Failing keeps the result for a new certificate.
        self.chain.first().map_or(Ok(()), |own| own.check_valid(Time::now()))?;
        let key = self.public_key();
        let sig = key.normalize(message, &self.signer.sign(message)?).ok_or_else(|| {
            Error::new(format!("the signer's signature does not verify with {}", key.keyid()))
                .with_fix(
                    "check that it signs with that key, in pure Ed25519 or ECDSA with SHA-256",
                )
        })?;
        let mut chain = self.chain.iter().map(|certificate| certificate.to_pem().into_bytes());
        Ok(Signature {
            keyid: key.keyid().into(),
            certificate: chain.next().unwrap_or_default(),
            intermediates: chain.collect(),
            timestamps: self
                .timestamps
                .iter()
                .map(|to| Ok(to.stamp(&sig)?.token))
                .collect::<Result<_>>()?,
            sigstore: None,
            sig,
        })
    }
}

fn chain(bytes: &[u8], key: &PublicKey) -> Result<Vec<Certificate>> {
    let mut chain = Certificate::parse_all(bytes)?;
    let own = chain.iter().position(|c| c.public_key().is_ok_and(|certified| certified == *key));
    let own = own.ok_or_else(|| {
        Error::new(format!("no certificate here is for the key {}", key.keyid()))
            .with_fix("name the certificate that was issued for --key")
    })?;
    chain[..=own].rotate_right(1);
    chain[0].check_valid(Time::now())?;
    chain[0].check_signer(Purpose::CodeSigning)?;
    Certificate::check_count(&chain[1..])?;
    Ok(chain)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::keys::Algorithm;
    use crate::sign::generate;

    fn new_key(algorithm: Algorithm) -> (Key, String) {
        let (pem, public) = generate(algorithm).unwrap();
        let key = Key::in_memory(pem.as_bytes(), "k", Secrets::default()).unwrap();
        assert_eq!(*key.public_key(), public);
        (key, pem.to_string())
    }

    #[test]
    fn a_generated_key_signs_and_p256_is_written_in_der() {
        for &algorithm in Algorithm::ALL {
            let (key, _) = new_key(algorithm);
            let signature = key.sign(b"message").unwrap();
            assert_eq!(signature.keyid, key.public_key().keyid());
            assert!(key.public_key().verify(b"message", &signature.sig));
            assert!(
                algorithm == Algorithm::Ed25519
                    || p256::ecdsa::Signature::from_der(&signature.sig).is_ok()
            );
        }
    }

    #[test]
    fn a_signature_by_another_key_is_never_returned() {
        struct Mixed(Key, Key);
        impl Signer for Mixed {
            fn public_key(&self) -> &PublicKey {
                self.0.public_key()
            }

            fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
                Ok(self.1.sign(message)?.sig)
            }
        }
        let mixed = Mixed(new_key(Algorithm::P256).0, new_key(Algorithm::P256).0);
        let error = Key::from_signer(Box::new(mixed)).sign(b"message").unwrap_err();
        assert!(error.message().contains("does not verify"), "{error}");
    }

    #[test]
    fn a_key_file_and_its_text_are_secrets_however_it_was_saved() {
        let (key, pem) = new_key(Algorithm::Ed25519);
        let body = pem.lines().nth(1).unwrap();
        let file = tempfile::NamedTempFile::new().unwrap();
        let utf16 = pem.replace('\n', "\r\n").encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [format!("\u{feff}\n{}", pem.replace('\n', "  \n")).into_bytes(), utf16] {
            std::fs::write(&file, bytes).unwrap();
            let opened = Key::open(file.path().to_str().unwrap()).unwrap();
            assert_eq!(opened.public_key(), key.public_key());
            assert_eq!(opened.secrets().paths, [file.path().canonicalize().unwrap()]);
            assert!(opened.secrets().values.iter().any(|value| **value == body.as_bytes()));
        }
    }

    #[test]
    fn a_damaged_key_is_refused_without_being_quoted() {
        let (key, pem) = new_key(Algorithm::Ed25519);
        let body = pem.lines().nth(1).unwrap();
        for (text, cause) in [
            (pem.replace(body, &body[4..]), "damaged"),
            (pem.replace(body, &format!("{body}!")), "base64"),
            (pem.replacen("KEY-----", "KEY", 1), "BEGIN line"),
            (pem.repeat(2), "2 private keys"),
            (body.to_owned(), "no private key"),
            (key.public_key().to_pem(), "this is a public key"),
        ] {
            let error = Key::in_memory(text.as_bytes(), "k", Secrets::default()).err().unwrap();
            assert!(error.message().contains(cause), "{error}");
            assert!(!error.to_string().contains(&body[30..]));
        }
    }
}
