//! What Linux can promise about the times of files. Another system promises nothing.
#![allow(unsafe_code)]

use std::fs::File;
use std::path::Path;

cfg_select! {
    target_os = "linux" => {
        use std::os::fd::AsRawFd;

        /// ext4, XFS and Btrfs, from <linux/magic.h>. tmpfs does not note a write through a mapping,
        /// an overlay does not show who has a file mapped, and a server's times are its own word.
        const EXACT: [u32; 3] = [0xef53, 0x5846_5342, 0x9123_683e];

        /// From <fcntl.h>.
        const F_SETSIG: i32 = 10;

        /// Whether every write to a file in `folder` changes its time of change, once that file
        /// has been seen to have no writer.
        pub fn are_exact(folder: &Path) -> bool {
            rustix::fs::statfs(folder).is_ok_and(|found| EXACT.contains(&(found.f_type as u32)))
        }

        /// The earliest time that a write from now on can get. It ticks every few milliseconds.
        pub fn now() -> (i64, i64) {
            let mut time = libc::timespec::default();
            // SAFETY: the pointer is to a local.
            unsafe { libc::clock_gettime(libc::CLOCK_REALTIME_COARSE, &raw mut time) };
            (time.tv_sec, time.tv_nsec)
        }

        /// Differs after each start of the machine. A crash may have kept a file's times and lost
        /// its content, and a disk may have been written to elsewhere.
        pub fn boot() -> Option<Vec<u8>> {
            std::fs::read("/proc/sys/kernel/random/boot_id").ok()
        }

        /// Does `work`, and says whether nobody had `file` open or mapped for writing all the while: only
        /// then does the kernel grant a lease, and keep it whole. It grants none on another user's file.
        pub fn without_writer<T>(file: &File, work: impl FnOnce() -> T) -> (T, bool) {
            // SAFETY: none of these calls takes a pointer.
            let call = |what, with: i32| unsafe { libc::fcntl(file.as_raw_fd(), what, with) };
            // A writer that comes meanwhile is announced by a signal, and the usual one would kill us.
            let is_leased =
                call(F_SETSIG, libc::SIGWINCH) == 0 && call(libc::F_SETLEASE, libc::F_RDLCK) == 0;
            // A writer waits for the lease to end. If the kernel has ended it, ending it here fails.
            (work(), is_leased && call(libc::F_SETLEASE, libc::F_UNLCK) == 0)
        }
    }
_ => {
        pub fn are_exact(_: &Path) -> bool {
            false
        }

        pub fn now() -> (i64, i64) {
            (0, 0)
        }

        pub fn boot() -> Option<Vec<u8>> {
            None
        }

        pub fn without_writer<T>(_: &File, work: impl FnOnce() -> T) -> (T, bool) {
            (work(), false)
        }
    }
}
