//! `attestry approve`.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use super::signing::SigningArgs;
use super::status::REFUSED;
use super::terminal;
use crate::error::{Error, Result};
use crate::format::predicate::{Opinion, Review, Stance};
use crate::format::text::{count, few};
use crate::format::{Body, Digest};
use crate::load::Question;
use crate::policy::Role;
use crate::report::text::{self, Quote, Screen, Tone};
use crate::verify::{Code, Evidence, Verdict};
use crate::write::recover::recover;
use crate::write::seal::{Refusal, Sealer};

/// Read each concern at the terminal, then sign and seal an approval of the checked change
///
/// It refuses with no terminal, so that a script or an agent does not approve by accident. The
/// status is 1 if you decline, and the verdict's if nothing waits for an approval.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry approve
  attestry approve --key reviewer.key --policy-from \"$MAIN\" --base \"$BASE\"")]
pub struct Args {
    /// The commit that the change started from [default: the one that `check` takes]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    #[command(flatten)]
    pub signing: SigningArgs,
}

/// Every concern with its files, and whatever an approval will not put right.
fn describe(verdict: &Verdict) -> String {
    let mut screen = Screen::new(false);
    screen.line(Tone::Plain, &text::context(verdict).join(", "), "");
    if let Some(changes) = verdict.changes.as_ref().filter(|changes| !changes.is_empty()) {
        screen.line(Tone::Faint, "changed: ", &few(changes.iter().map(|change| &change.path)));
    }
    for concern in verdict.concerns() {
        screen.gap();
        screen.line(Tone::Wary, &format!("{}: ", concern.kind), concern.subject());
        screen.line(Tone::Faint, "  why: ", concern.message());
        Quote::all(concern).for_each(|quote| screen.quote("  ", &quote));
        if concern.paths.iter().any(|path| path.to_string() != concern.subject()) {
            screen.line(Tone::Faint, "  read: ", &few(concern.paths.iter()));
        }
    }
    screen.gap();
    for problem in verdict.problems().iter().filter(|problem| !wants_approval(problem.code)) {
        screen.line(Tone::Bad, &format!("{}: ", problem.code), &problem.clipped(600));
    }
    if let Some(base) = &verdict.base {
        screen.line(Tone::Faint, "to see the change: ", &format!("git diff {}", base.short()));
    }
    screen.finish()
}

fn wants_approval(code: Code) -> bool {
    matches!(code, Code::NeedsReview | Code::MissingReview)
}

/// Anything but a yes is a no.
fn ask(question: &str) -> Result<bool> {
    let mut answer = String::new();
    write!(io::stderr(), "{question} [y/N] ")
        .and_then(|()| io::stdin().read_line(&mut answer))
        .map_err(|e| Error::io("read", Path::new("the terminal"), &e))?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        if !io::stdin().is_terminal() {
            return Err(Error::new("an approval is given by a person, and there is no terminal to ask at")
                .with_fix("have a person run attestry approve; or sign a written review with attestry review FILE"));
        }
        let writer = self.signing.open()?;
        let (place, loaded) = (&writer.place, self.signing.policy.required(&writer.place)?);
        if writer
            .policy
            .both()
            .any(|it| !it.review.verdicts.is_empty() || !it.review.documents.is_empty())
        {
            return Err(Error::new("the policy asks each review for `verdicts` or `documents`, which a plain yes lacks")
                .with_fix("attestry review FILE, then attestry seal"));
        }
        recover(&writer)?;
        let (evidence, tree) = (writer.evidence()?, place.tree()?);
        let pinned = match &self.base {
            Some(revision) => Some(writer.commit(revision)?),
            None => writer.inherited_base(&evidence, tree.digest)?,
        };
        let repository = self.signing.repository.clone();
        let question = Question { base: pinned.clone(), repository, ..Question::default() };
        let (verdict, _) = question.ask(place, &loaded)?;
        // The approval clears every concern of the tree, so none may be hidden from the person yet.
        let is_early = |code| {
            use Code::*;
            matches!(
                code,
                NoAttempt
                    | SubjectMismatch
                    | BaseMismatch
                    | UnsealedRecord
                    | BaseNotPinned
                    | MissingCheck
                    | DefinitionMismatch
                    | UnreadChange
            )
        };
        if let Some(problem) = verdict.problems().iter().find(|problem| is_early(problem.code)) {
            return Err(Error::new(format!(
                "there is nothing to approve yet: {}",
                problem.message
            ))
            .with_fix(&problem.fix));
        }
        let is_due = |code| {
            wants_approval(code)
                || matches!(code, Code::ReviewFailed | Code::StaleEvidence | Code::OutOfScope)
        };
        if !verdict.problems().iter().any(|problem| is_due(problem.code)) {
            let mut codes = Vec::from_iter(verdict.problems().iter().map(|problem| problem.code));
            codes.dedup();
            let why = if codes.is_empty() { String::new() } else { format!(": {}", few(codes)) };
            terminal::note(format_args!(
                "nothing waits for an approval; the verdict is {}{why}",
                verdict.outcome()
            ));
            return Ok(verdict.outcome().exit_code());
        }
        let shown = describe(&verdict);
        let _ = io::stderr().write_all(shown.as_bytes());
        writer.warn_unless_trusted(Role::Review);
        if !ask(&format!(
            "Approve this change, with {}?",
            count(verdict.concerns().len(), "concern")
        ))? {
            terminal::note("nothing was signed");
            return Ok(REFUSED);
        }
        let is_same = |now: Evidence| now.records().len() == evidence.records().len();
        if place.tree()?.digest != tree.digest || !is_same(writer.evidence()?) {
            return Err(Error::new(
                "the work tree or the bundle changed meanwhile, so nothing was signed",
            )
            .with_fix("attestry check, then attestry approve"));
        }
        let review = Review {
            meta: writer.meta_after(&evidence, |_, body| matches!(body, Body::Review(_)))?,
            source: Digest::of(shown.as_bytes()),
            base: verdict.base.clone(),
            opinion: Opinion {
                stance: Stance::Approve,
                objections: Vec::new(),
                verdicts: Vec::new(),
                findings: Vec::new(),
                read: Vec::new(),
            },
            documents: Vec::new(),
        };
        let id = writer.recorder.add(&tree, &review)?;
        let sealer = Sealer { base: pinned, expect: &[id.to_string()], ..Sealer::new(&writer) };
        let sealed = sealer.seal().map_err(Refusal::into_error)?;
        terminal::note(format_args!("approved, and sealed attempt {}", sealed.attempt));
        writer.warn_unless_trusted(Role::Seal);
        terminal::answer(id)
    }
}
