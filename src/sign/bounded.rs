//! Waiting for a call that cannot be interrupted, such as one into a PKCS#11 module.

use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use super::Signer;
use crate::error::{Error, Result};
use crate::keys::PublicKey;
use crate::process::Timeout;

/// Does `work` on a thread, which is left behind if `who` does not answer in time.
pub fn within<T: Send + 'static>(
    limit: Duration,
    who: &str,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, answer) = mpsc::channel();
    let failed = |cause: &dyn std::fmt::Display| Error::new(format!("cannot call {who}: {cause}"));
    // A module was written for a main thread's stack.
    let thread = std::thread::Builder::new().stack_size(8 << 20);
    let thread = thread.spawn(move || sender.send(work()).is_ok()).map_err(|e| failed(&e))?;
    let mut wait = Timeout { variable: super::TIMEOUT, limit }.begin();
    loop {
        match answer.recv_timeout(wait.slice().map_err(|e| e.at(who))?) {
            Ok(result) => {
                // A module may have code to run as the thread ends, and must not be unloaded first.
                let _ = thread.join();
                return result;
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(cause) => return Err(failed(&cause)),
        }
    }
}

/// A signer whose every signature is waited for by [`within`].
pub struct Bounded<S> {
    signer: Arc<S>,
    who: &'static str,
    limit: Duration,
}

impl<S> Bounded<S> {
    pub fn new(signer: S, who: &'static str, limit: Duration) -> Self {
        Self { signer: Arc::new(signer), who, limit }
    }
}

impl<S: Signer + Send + Sync + 'static> Signer for Bounded<S> {
    fn public_key(&self) -> &PublicKey {
        self.signer.public_key()
    }

    fn sign(&self, message: &[u8]) -> Result<Vec<u8>> {
        let (signer, message) = (Arc::clone(&self.signer), message.to_vec());
        within(self.limit, self.who, move || signer.sign(&message))
    }
}
