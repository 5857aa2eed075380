//! What a command's process does between `fork` and `exec`, where nothing may allocate.

use std::ffi::CString;
use std::io;
use std::sync::Arc;

use super::keeper;
use super::sandbox::Sandbox;
use super::trace::Probe;

/// How to start a command.
pub struct Start {
    /// It stays in our process group, and so keeps the terminal. Otherwise it leads a new session.
    pub shares_terminal: bool,
    /// Whether its keeper adopts orphans. If not, its process group is all that shows them.
    pub adopts: bool,
    /// With the folder to run in, which may exist only there.
    pub sandbox: Option<(Arc<Sandbox>, CString)>,
    pub probe: Option<Probe>,
}

impl keeper::Start for Start {
    fn adopts(&self) -> bool {
        self.adopts
    }

    fn enter(&self) -> io::Result<()> {
        if !self.shares_terminal {
            rustix::process::setsid()?;
        }
        if let Some((sandbox, dir)) = &self.sandbox {
            sandbox.enter(dir)?;
        }
        if let Some(probe) = &self.probe {
            probe.attach();
        }
        Ok(())
    }
}
