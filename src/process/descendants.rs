//! Signalling every process below one.

use std::collections::HashMap;
use std::io;
use std::process::Command;

use super::sys;

/// Signals the children of `ancestor`, their children, and so on.
pub fn signal(ancestor: i32, signal: i32) {
    let mut children = children_by_parent();
    let mut family = children.remove(&ancestor).unwrap_or_default();
    // Parents first, or a shell would go on to its next line when its child dies.
    while let Some(pid) = family.pop() {
        sys::kill(pid, signal);
        // A stopped process would not act on it.
        sys::kill(pid, libc::SIGCONT);
        family.extend(children.remove(&pid).unwrap_or_default());
    }
}

fn children_by_parent() -> HashMap<i32, Vec<i32>> {
    let mut children = HashMap::<_, Vec<_>>::new();
    let pairs = if cfg!(target_os = "linux") { parents_from_proc() } else { parents_from_ps() };
    for (pid, parent) in pairs.unwrap_or_default() {
        children.entry(parent).or_default().push(pid);
    }
    children
}

fn parents_from_proc() -> io::Result<Vec<(i32, i32)>> {
    let pair = |entry: std::fs::DirEntry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // PID (NAME) STATE PARENT …, where NAME may hold anything.
        let fields = str::from_utf8(&stat[memchr::memrchr(b')', &stat)?..]).ok()?;
        Some((pid, fields.split(' ').nth(2)?.parse().ok()?))
    };
    Ok(std::fs::read_dir("/proc")?.flatten().filter_map(pair).collect())
}

fn parents_from_ps() -> io::Result<Vec<(i32, i32)>> {
    let listing = Command::new("/bin/ps").args(["-A", "-o", "pid=", "-o", "ppid="]).output()?;
    let pair = |line: &str| {
        let (pid, parent) = line.trim().split_once(' ')?;
        Some((pid.parse().ok()?, parent.trim().parse().ok()?))
    };
    Ok(String::from_utf8_lossy(&listing.stdout).lines().filter_map(pair).collect())
}
