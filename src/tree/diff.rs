//! The unified diff between two trees. Git makes it in an empty repository and an empty
//! environment, so no setting or attribute of the user's shapes it.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::copy::Copy;
use super::git;
use super::scratch::Scratch;
use crate::error::{Error, Result};
use crate::format::Mode;
use crate::process::Subprocess;

/// A file that is removed when this is dropped.
pub struct Diff(Scratch);

impl Diff {
    /// The copies need hold only the files that differ. Submodules are left out.
    pub(super) fn between(old: &Copy, new: &Copy) -> Result<Self> {
        let failed = |e| Error::io("write the diff in", &std::env::temp_dir(), &e);
        let diff = Self(Scratch::new("diff")?);
        let stream = diff.0.path().join("stream");
        let write = || {
            let mut out = BufWriter::new(File::create(&stream)?);
            commit(&mut out, "old", old)?;
            commit(&mut out, "new", new)?;
            out.flush()?;
            Ok((File::open(&stream)?, File::create(diff.path())?))
        };
        let (input, output) = write().map_err(failed)?;
        diff.git(&["init", "--quiet", "--bare", "--template="], Stdio::null(), Stdio::null())?;
        diff.git(&["fast-import", "--quiet"], input.into(), Stdio::null())?;
        let args = ["-c", "core.quotePath=false", "diff-tree", "-p", "-r", "-M", "old", "new"];
        diff.git(&args, Stdio::null(), output.into())?;
        Ok(diff)
    }

    pub fn path(&self) -> PathBuf {
        self.0.path().join("change.diff")
    }

    fn git(&self, args: &[&str], stdin: Stdio, stdout: Stdio) -> Result<()> {
        let mut git = Command::new("git");
        git.args(args).current_dir(self.0.path()).stdin(stdin).stdout(stdout).env_clear();
        git.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        git.env("GIT_DIR", self.0.path().join("git"));
        git.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_ATTR_NOSYSTEM", "1");
        let git = Subprocess::start(git.stderr(Stdio::piped()));
        let git = git.map_err(|e| Error::io("run", Path::new("git"), &e))?;
        let output = git::finish(git, &args.join(" "), b"", git::timeout()?.begin())?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(Error::new(format!("git cannot make the diff: {}", said.trim())))
    }
}

/// Writes a copy's files as a commit, for `git fast-import`.
fn commit(out: &mut impl Write, branch: &str, copy: &Copy) -> io::Result<()> {
    writeln!(out, "commit refs/heads/{branch}\ncommitter attestry <> 0 +0000\ndata 0")?;
    for entry in copy.before().manifest.entries() {
        let place = copy.root().join(entry.path.as_path());
        let (mode, content) = match entry.mode {
            Mode::File => ("100644", std::fs::read(place)?),
            Mode::Executable => ("100755", std::fs::read(place)?),
            Mode::Symlink => ("120000", place.read_link()?.as_os_str().as_bytes().to_vec()),
            Mode::Submodule => continue,
        };
        let quoted: String =
            entry.path.as_bytes().iter().map(|byte| format!("\\{byte:03o}")).collect();
        writeln!(out, "M {mode} inline \"{quoted}\"\ndata {}", content.len())?;
        out.write_all(&content)?;
        writeln!(out)?;
    }
    Ok(())
}
