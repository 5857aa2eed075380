//! Where there is no seccomp, nothing is traced.

use std::io;
use std::path::Path;

use crate::format::TreePath;

pub struct Tracer;

pub struct Probe;

impl Tracer {
    pub fn start(_: &Path, _: &Path) -> io::Result<(Self, Probe)> {
        Ok((Self, Probe))
    }

    pub fn finish(self) -> Result<Vec<TreePath>, String> {
        Err("tracing needs Linux on x86-64, ARM64 or RISC-V".into())
    }
}

impl Probe {
    pub fn attach(&self) {}
}
