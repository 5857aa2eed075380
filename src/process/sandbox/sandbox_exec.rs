//! The sandbox on macOS: a profile for `sandbox-exec`. There are no namespaces here.

use std::ffi::OsString;
use std::io;
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::guards::{Guards, Unavailable, View};
use crate::format::predicate::SandboxLevel;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// The second rule keeps a command from the environment of other processes, which may hold a key.
const START: &str =
    "(version 1)(allow default)(deny sysctl-read (sysctl-name-prefix \"kern.procargs\"))";

/// The arguments that give `sandbox-exec` its profile.
pub struct Rules(Vec<OsString>);

impl Rules {
    pub const LEVEL: SandboxLevel = SandboxLevel::SandboxExec;

    pub fn create(guards: &Guards) -> Result<Self, String> {
        let read_only = guards.read_only.iter().map(|path| (path, false));
        let mut guarded: Vec<_> = read_only.chain(guards.all_hidden().map(|p| (p, true))).collect();
        // The last rule that matches decides, so a folder comes before what is in it.
        guarded.sort();
        let (mut profile, mut arguments) = (START.to_owned(), Vec::new());
        // Paths are parameters, so that none needs quoting.
        let mut parameter = |path: &Path| {
            let name = format!("P{}", arguments.len());
            let mut setting = OsString::from(format!("{name}="));
            setting.push(path);
            arguments.extend(["-D".into(), setting]);
            format!("(param \"{name}\")")
        };
        for (path, is_hidden) in guarded {
            let (name, reading) = (parameter(path), if is_hidden { "deny" } else { "allow" });
            profile += &format!("(deny file-write* file-link (subpath {name}))");
            profile += &format!("({reading} file-read-data (subpath {name}))");
            profile +=
                &format!("(deny network-outbound (remote unix-socket (path-literal {name})))");
            // Under another name, a guarded path would match no rule.
            for folder in path.ancestors().skip(1) {
                profile += &format!("(deny file-write-unlink (literal {}))", parameter(folder));
            }
        }
        arguments.extend(["-p".into(), profile.into()]);
        // It fails, for one, inside another sandbox.
        let mut trial = Command::new(PROGRAM);
        match trial.args(&arguments).arg("/usr/bin/true").stdin(Stdio::null()).output() {
            Ok(output) if output.status.success() => Ok(Self(arguments)),
            Ok(output) => Err(String::from_utf8_lossy(output.stderr.trim_ascii()).into()),
            Err(cause) => Err(format!("cannot run {PROGRAM}: {cause}")),
        }
    }

    pub fn wrap(&self, program: &Path) -> Option<Command> {
        let mut command = Command::new(PROGRAM);
        command.args(&self.0).arg(program);
        Some(command)
    }

    pub fn enter(&self) -> io::Result<()> {
        Ok(())
    }
}

/// There are none.
pub enum Namespaces {}

impl Namespaces {
    pub fn create(_: &Guards, _: Option<&View<'_>>) -> Result<Self, Unavailable> {
        Err(Unavailable::Namespaces("only Linux has namespaces".into()))
    }

    pub fn locate(&self, _: &Path) -> io::Result<(PathBuf, Option<OwnedFd>)> {
        match *self {}
    }

    pub fn enter(&self) -> io::Result<()> {
        match *self {}
    }
}
