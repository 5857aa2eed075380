//! `attestry mcp`: a Model Context Protocol server that reads, and nothing more. No import leads
//! from here to the modules that run commands or sign; `tests/architecture/` holds it to that.

mod bounded;
mod protocol;
mod tools;

use std::io::{self, BufRead, Read};
use std::path::Path;

use super::place::BundleArgs;
use super::policy_file::{PolicyArgs, full_id};
use super::terminal;
use crate::error::{Error, Result};
use crate::format::limits::DOCUMENT;
use crate::report::inert;

/// Serve contracts, required checks and the verdict to a coding agent, over MCP on stdio
///
/// The server cannot run a check or sign.
#[derive(clap::Args)]
#[command(after_help = "\
Example, in an MCP client's configuration:
  {\"mcpServers\": {\"attestry\": {\"command\": \"attestry\", \"args\": [\"mcp\"]}}}")]
pub struct Args {
    /// The full id of the commit that the work started from, unless a call names one
    #[arg(long, value_name = "COMMIT")]
    base: Option<String>,
    #[command(flatten)]
    policy: PolicyArgs,
    #[command(flatten)]
    bundle: BundleArgs,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let base = self.base.as_deref().map(|base| full_id("--base", base)).transpose()?;
        let tools = tools::Tools { base, policy: self.policy, bundle: self.bundle };
        let unreadable = |e| Error::io("read", Path::new("standard input"), &e);
        let (mut input, mut line) = (io::stdin().lock(), Vec::new());
        loop {
            line.clear();
            if input
                .by_ref()
                .take(DOCUMENT.max + 1)
                .read_until(b'\n', &mut line)
                .map_err(unreadable)?
                == 0
            {
                return Ok(0);
            }
            let reply = if line.len() as u64 > DOCUMENT.max {
                if !line.ends_with(b"\n") {
                    input.skip_until(b'\n').map_err(unreadable)?;
                }
                Some(protocol::unreadable("the message is over the limit of 4 MiB"))
            } else {
                protocol::reply(&line, &tools)
            };
            if let Some(reply) = reply {
                terminal::out(inert::json(&reply, false)?)?;
            }
        }
    }
}
