//! `attestry hook`: the advisory result, in a coding agent's own protocol.

mod guard;

use std::path::Path;

use serde_json::{Value, json};

use self::guard::{Guard, Trees};
use super::advisory::usual_base;
use super::place::{BundleArgs, Place};
use super::policy_file::{FILE_NAME, Loaded, PolicyArgs};
use super::run::always_hidden;
use super::terminal;
use crate::check::advisory;
use crate::check::attempt::Options;
use crate::error::{Error, Result};
use crate::format::limits::DOCUMENT;
use crate::format::text::{self, clip, count};
use crate::format::{TreePath, json};
use crate::load::base::{self, Inferred, Judged};
use crate::load::{Advice, Fault, Premises};
use crate::report::inert;

/// The most problems that an agent is told at once.
const TOLD: usize = 5;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Agent {
    Claude,
    Codex,
    Cursor,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Event {
    /// The agent is about to end its turn
    Stop,
}

/// Hold a coding agent to the gate's checks before it stops
///
/// It reads the agent's JSON on standard input, runs `check --advisory`, and answers on standard
/// output. The policy and the base come from the default branch unless you name them.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  attestry init --hook claude     installs: attestry hook stop --agent claude")]
pub struct Args {
    event: Event,
    /// Whose protocol to speak
    #[arg(long)]
    agent: Agent,
    /// The commit that the work started from [default: where it left the default branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Run up to this many checks at once, where each has a clean copy
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    #[command(flatten)]
    policy: PolicyArgs,
}

fn input() -> Result<Value> {
    // Cursor may begin its JSON with a byte-order mark.
    let text = text::decode(&terminal::input(Path::new("-"), DOCUMENT)?)?;
    json::parse(text.as_bytes())
}

/// What the agent must fix, if anything. Only the first problem with output quotes it.
fn reason(problems: &[Fault]) -> Option<String> {
    let mut lines = vec!["The gate would refuse this work:".to_owned()];
    let quoted = problems.iter().position(|problem| !problem.output.is_empty());
    for (at, problem) in problems.iter().enumerate().take(TOLD) {
        lines.push(format!("- {}: {}", problem.code, problem.message));
        let means = problem.failure_means.iter().take(2);
        lines.extend(means.map(|text| format!("  failure means: {}", clip(text, 200))));
        let output = problem.output.iter().filter(|_| quoted == Some(at));
        lines.extend(output.map(|line| format!("  | {line}")));
        lines.extend(problem.show.iter().map(|command| format!("  its output: {command}")));
        lines.push(format!("  fix: {}", clip(&problem.fix, 800)));
    }
    if problems.len() > TOLD {
        let more = count(problems.len() - TOLD, "more problem");
        lines.push(format!("`attestry check --advisory` lists {more}."));
    }
    let lines: Vec<String> = lines.iter().map(|line| inert::line(line)).collect();
    (!problems.is_empty()).then(|| lines.join("\n"))
}

/// The default branch's policy. Until it has one, a policy in the work tree that names it serves.
fn policy_of_default_branch(place: &Place) -> Result<Option<Loaded>> {
    let workspace = place.workspace()?;
    let own =
        PolicyArgs::default().required(place).ok().filter(|it| it.policy.default_branch.is_some());
    let tip = match &own {
        Some(Loaded { policy, .. }) => base::tip(workspace, policy, &policy.paths)?,
        None => workspace.default_branch(None)?,
    };
    let Some(tip) = tip else { return Ok(own) };
    if own.is_some()
        && workspace.read_committed(&tip, &TreePath::new(FILE_NAME)?, DOCUMENT)?.is_none()
    {
        return Ok(own);
    }
    PolicyArgs { policy: None, policy_from: Some(tip.to_string()) }.required(place).map(Some)
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let input = input().map_err(|e| e.at("the hook's input"));
        let said = input.as_ref().unwrap_or(&Value::Null);
        // The user or a failure stopped Cursor, and must not be overruled. It runs Claude Code's
        // hooks too.
        if said["status"] == "aborted" || said["status"] == "error" {
            return terminal::answer("{}");
        }
        let place = Place::new(BundleArgs::default());
        let guard = Guard::new(place.as_ref().ok().and_then(|place| place.workspace().ok()), said);
        let mut trees = Trees::default();
        let problems = input.and(place).and_then(|place| self.problems(place, &mut trees));
        let reason = problems.map_or_else(
            |error| {
                let (cause, fix) = (error.message(), error.fix().unwrap_or("tell the user"));
                Some(format!("attestry could not check the work: {cause}\n  fix: {fix}"))
            },
            |problems| reason(&problems),
        );
        let Some(reason) = reason else {
            guard.clear();
            return terminal::answer("{}");
        };
        terminal::answer(match (guard.release(trees), self.agent) {
            (None, Agent::Cursor) => json!({ "followup_message": reason }),
            (None, _) => json!({ "decision": "block", "reason": reason }),
            (Some(why), agent) => {
                let message = format!("The work is not proven, and {why}. {reason}");
                terminal::warn(&message);
                if agent == Agent::Cursor { json!({}) } else { json!({ "systemMessage": message }) }
            }
        })
    }

    /// `trees` is filled in as far as the work got, also if it then fails.
    fn problems(&self, place: Place, trees: &mut Trees) -> Result<Vec<Fault>> {
        let workspace = place.workspace()?;
        if !workspace.is_git() {
            return Err(Error::new(format!(
                "{} is not in a git repository",
                workspace.root().display()
            ))
            .with_fix("go back to the project's folder"));
        }
        let snapshot = workspace.snapshot(None)?;
        let tree = snapshot.manifest.digest();
        *trees = Trees { before: Some(tree), after: Some(tree) };

        let no_branch = || {
            Error::new("the default branch is not known")
                .with_fix("git remote set-head origin --auto, or give the hook --policy and --base")
        };
        let loaded = match self.policy.named(&place)? {
            Some(_) => self.policy.required(&place)?,
            None => policy_of_default_branch(&place)?.ok_or_else(no_branch)?,
        };
        let policy = &loaded.policy;
        let named = match &self.base {
            Some(base) => Some(workspace.resolve(base)?),
            None => usual_base(workspace, policy)?,
        };
        let judged = Judged {
            manifest: &snapshot.manifest,
            snapshot: Some(&snapshot),
            commit: None,
            earlier: None,
        };
        let base = match &named {
            Some(named) => Some(named.clone()),
            None => match base::infer(workspace, policy, &policy.paths, judged)? {
                Inferred::Found(base) => Some(base.commit),
                Inferred::NoHistory => None,
                Inferred::Unknown(why) => return Err(why),
                Inferred::NotAsked => return Err(no_branch().at("there is no base")),
            },
        };
        let options = Options {
            base: named.map(|base| base.to_string()),
            jobs: self.jobs.into(),
            hidden: always_hidden(),
            ..Options::default()
        };
        let premises = Premises::new(policy, base);
        let kept = Advice::kept(workspace, tree);
        let advice = match kept.filter(|kept| kept.is_settled && kept.premises == premises) {
            Some(kept) => kept,
            None => advisory::advise(place, loaded.policy, options, snapshot, |_| {})?,
        };
        trees.after = Some(advice.tree);
        Ok(advice.problems)
    }
}
