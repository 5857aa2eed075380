//! `attestry check`.

use super::plan::{self, FilterArgs};
use super::run::always_hidden;
use super::signing::SigningArgs;
use super::{advisory, terminal};
use crate::check::attempt::{Attempt, Options};
use crate::error::Result;
use crate::format::Span;
use crate::policy::Role;
use crate::report::text;
use crate::store::local_refs::LocalRefs;
use crate::verify::{Code, Outcome};

/// Run the checks that the policy requires, record them, and seal the attempt
///
/// The status is the verifier's: 0 passed, 1 rejected, 3 blocked, 4 incomplete; and 2 if nothing
/// could be run. It leaves out what a person or another job must supply, such as a review, so only
/// `verify-bundle` gives a verdict on the whole.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  attestry check
  attestry check --base origin/main --dry-run     what this change requires, and why
  attestry check --base origin/main --baseline    run every check on the base too
  attestry check --missing --jobs 4               run only what is undecided, side by side
  attestry check --advisory                       with no key: what the gate would find
  attestry check --tags smoke --no-seal")]
pub struct Args {
    #[command(flatten)]
    filter: FilterArgs,
    /// The commit that the work started from [default: the one named last, or else where the work left the policy's default_branch]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Run the checks on a clean copy of the base too
    #[arg(long)]
    baseline: bool,
    /// Also show that some test fails on the old code and passes on the new
    #[arg(long)]
    prove_fix: bool,
    /// Run only what has no run that decides it yet
    #[arg(long)]
    missing: bool,
    /// Run up to this many checks at once, where each has a clean copy
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    jobs: u16,
    /// Say what the gate would find, with no key and no bundle; it proves nothing
    #[arg(long, conflicts_with_all = ["dry_run", "no_seal"])]
    pub advisory: bool,
    /// Stop each command after this long, whatever the policy says
    #[arg(long, value_name = "D")]
    timeout: Option<Span>,
    /// Print the plan, and run nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Leave the attempt open, for `attestry seal` to close
    #[arg(long)]
    no_seal: bool,
    #[command(flatten)]
    pub signing: SigningArgs,
}

impl Args {
    pub fn execute(self) -> Result<u8> {
        let place = self.signing.place_to_run()?;
        let mut loaded = self.signing.policy.required(&place)?;
        let filter = self.filter.filter();
        let is_trial =
            advisory::add_drafts(&place, &self.signing.policy, &filter, &mut loaded.policy)?;
        let mut options = Options {
            filter,
            base: self.base,
            baseline: self.baseline,
            prove_fix: self.prove_fix,
            missing: self.missing,
            jobs: self.jobs.into(),
            is_advisory: false,
            is_trial: false,
            is_amendment: false,
            timeout: self.timeout,
            hidden: always_hidden(),
        };
        let repository = self.signing.repository.as_ref();
        if !self.advisory {
            options.amend(&place, &mut loaded, repository)?;
        }
        let policy = loaded.policy;
        if self.dry_run {
            LocalRefs::restore_lost(&place)?;
            let plan = options.preview(&place, &policy, repository)?;
            return terminal::out(plan::describe(&plan, options.missing, terminal::colour()))
                .map(|()| 0);
        }

        if is_trial {
            return advisory::try_drafts(place, policy, options);
        }
        if self.advisory {
            return advisory::advise(place, policy, options);
        }

        let writer = self.signing.open_with(place, policy)?;
        let mut attempt = Attempt::start(&writer, &options)?;
        attempt.run_all()?;
        if self.no_seal {
            terminal::note("not sealed; close the attempt with: attestry seal");
        } else {
            attempt.seal()?;
        }
        conclude(&attempt)
    }
}

/// Prints how the tree stands after an attempt, and returns the exit status.
pub fn conclude(attempt: &Attempt<'_>) -> Result<u8> {
    let (mut assessment, colour) = (attempt.assess()?, terminal::colour());
    // The verifier does not know whose key is in use, so it would ask for the same run again.
    if let Some(whose) =
        attempt.writer.distrusted_by(Role::Run).filter(|_| attempt.writer.policy.ci.is_none())
    {
        for problem in &mut assessment.problems {
            if matches!(problem.code, Code::MissingCheck | Code::UnreadChange) {
                problem.fix = format!(
                    "{whose} does not trust your key, so leave the proof to CI. To try the change here: attestry check --advisory"
                );
            }
        }
    }
    terminal::out(
        text::assessment(&assessment, colour) + &text::awaited(&assessment.awaited, colour),
    )?;
    // Whatever earlier runs showed, a `check` that was interrupted did not succeed.
    let interrupted = attempt.was_cancelled().then_some(Outcome::Blocked);
    Ok(assessment.refusal().max(interrupted).map_or(0, Outcome::exit_code))
}
