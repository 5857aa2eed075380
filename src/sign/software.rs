//! A private key in this process's memory.

use ed25519_dalek::pkcs8::KeypairBytes;
use p256::ecdsa::signature::Signer as _;
use pkcs8::{DecodePrivateKey, EncodePrivateKey, LineEnding};
use zeroize::Zeroizing;

use super::Signer;
use crate::error::{Error, Result};
use crate::keys::{Algorithm, PublicKey};

/// Both kinds of key wipe themselves when dropped.
pub enum Private {
    Ed25519(ed25519_dalek::SigningKey),
    P256(p256::ecdsa::SigningKey),
}

impl Private {
    pub fn to_bytes(&self) -> Zeroizing<[u8; 32]> {
        Zeroizing::new(match self {
            Self::Ed25519(key) => key.to_bytes(),
            Self::P256(key) => key.to_bytes().into(),
        })
    }
}

pub struct Software {
    private: Private,
    public: PublicKey,
}

impl Software {
    /// Boxed, so that passing it on leaves no copies of the key on the stack.
    pub fn new(private: Private) -> Result<Box<Self>> {
        let public = match &private {
            Private::Ed25519(key) => {
                PublicKey::from_point(Algorithm::Ed25519, key.verifying_key().as_bytes())
            }
            Private::P256(key) => {
                PublicKey::from_point(Algorithm::P256, &key.verifying_key().to_sec1_bytes())
            }
        }?;
        Ok(Box::new(Self { private, public }))
    }
}

impl Signer for Software {
    fn public_key(&self) -> &PublicKey {
        &self.public
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        match &self.private {
            Private::Ed25519(key) => key.try_sign(message).map(|signature| signature.to_vec()),
            Private::P256(key) => {
                key.try_sign(message).map(|signature: p256::ecdsa::Signature| signature.to_vec())
            }
        }
        .map_err(|e| Error::new(format!("cannot sign: {e}")))
    }
}

/// Fills `bytes` from the operating system's generator.
pub fn random(bytes: &mut [u8]) -> Result<()> {
    getrandom::fill(bytes).map_err(|e| Error::new(format!("cannot get random bytes: {e}")))
}

/// A P-256 key that exists only in this process.
pub fn ephemeral() -> Result<Box<Software>> {
    let (pem, _) = generate(Algorithm::P256)?;
    let key = p256::ecdsa::SigningKey::from_pkcs8_pem(&pem);
    Software::new(Private::P256(key.map_err(|e| Error::new(format!("cannot make a key: {e}")))?))
}

/// A new private key, as PKCS#8 PEM, and its public key.
pub fn generate(algorithm: Algorithm) -> Result<(Zeroizing<String>, PublicKey)> {
    let mut seed = Zeroizing::new([0; 32]);
    let (pem, private) = loop {
        random(&mut *seed)?;
        match algorithm {
            Algorithm::Ed25519 => {
                // OpenSSL 3.0 cannot read the form that includes the public key.
                let pair = KeypairBytes { secret_key: *seed, public_key: None };
                break (pair.to_pkcs8_pem(LineEnding::LF), Private::Ed25519((&*seed).into()));
            }
            // One draw in 2^32 is not below the order of the group, and is drawn again.
            Algorithm::P256 => {
                if let Ok(key) = p256::ecdsa::SigningKey::from_slice(&*seed) {
                    break (key.to_pkcs8_pem(LineEnding::LF), Private::P256(key));
                }
            }
        }
    };
    let pem = pem.map_err(|e| Error::new(format!("cannot encode the key: {e}")))?;
    Ok((pem, Software::new(private)?.public))
}
