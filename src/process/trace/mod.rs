//! The read-set: the files that a command and its children open for reading, or execute.

cfg_select! {
    all(
        target_os = "linux",
        target_pointer_width = "64",
        any(target_arch = "x86_64", target_arch = "aarch64", target_arch = "riscv64")
    ) => {
        mod seccomp;
        mod tracer;
        pub use seccomp::Probe;
        pub use tracer::Tracer;
    }
    _ => {
        mod unsupported;
        pub use unsupported::{Probe, Tracer};
    }
}
