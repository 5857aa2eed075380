//! An audit as text and as Markdown, and the words that those share with its HTML. An audit is
//! filed, so no commit is ever left out of it.

use super::facts::Tone;
use super::markdown::{code, prose, row, symbol};
use super::text::{self, Screen};
use super::wording;
use crate::format::receipt::Waived;
use crate::format::text::{clip, count};
use crate::verify::{Audit, AuditedCommit, CommitStatus, Outcome};

pub(super) fn tone(status: CommitStatus) -> Tone {
    match status {
        CommitStatus::Verified => Tone::Good,
        CommitStatus::Late => Tone::Wary,
        CommitStatus::Unverified => Tone::Bad,
    }
}

/// The audit as a title, and what it means.
pub(super) fn headline(audit: &Audit) -> (&'static str, &'static str) {
    let meaning = match audit.verdict {
        Outcome::Verified => "Every commit in this range passed the gate.",
        _ => "Not verified: it is not proven that every commit passed the gate.",
    };
    (wording::headline(audit.verdict).0, meaning)
}

/// `30 commits: 28 verified, 2 late; 1 with waivers`.
pub(super) fn tally(audit: &Audit) -> String {
    let mut parts = Vec::new();
    for status in CommitStatus::ALL {
        let number = audit.commits.iter().filter(|commit| commit.status == *status).count();
        parts.extend((number > 0).then(|| format!("{number} {status}")));
    }
    let waived = match audit.commits.iter().filter(|commit| !commit.waivers.is_empty()).count() {
        0 => String::new(),
        number => format!("; {number} with waivers"),
    };
    format!("{}: {}{waived}", count(audit.commits.len(), "commit"), parts.join(", "))
}

pub(super) fn approvers(commit: &AuditedCommit) -> Option<String> {
    match &commit.approvers[..] {
        _ if commit.status == CommitStatus::Unverified => None,
        [] => Some("no approval needed".into()),
        all => Some(all.join(", ")),
    }
}

/// `R1 in src/a: parked by lead until TIME: the reason`.
pub(super) fn waiver(waived: &Waived) -> String {
    let Waived { name, how, path, reason, until, by } = waived;
    let path = path.as_ref().map(|path| format!(" in {path}")).unwrap_or_default();
    let by = if by.is_empty() { "the policy".into() } else { by.join(", ") };
    let until = until.map(|until| format!(", until {until}")).unwrap_or_default();
    let reason = if reason.is_empty() { String::new() } else { format!(": {reason}") };
    format!("{name}{path} ({how}, by {by}{until}){reason}")
}

pub(super) fn title(commit: &AuditedCommit, most: usize) -> String {
    clip(commit.title.as_deref().unwrap_or_default(), most)
}

pub fn text(audit: &Audit, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    let (from, to) = (audit.from.short(), audit.to.short());
    let about = format!("  {from}..{to} of {}, {}", audit.repository, tally(audit));
    screen.line(wording::outcome_tone(audit.verdict), audit.verdict.as_str(), &about);
    for commit in &audit.commits {
        let facts = match commit.change.as_ref().zip(approvers(commit)) {
            Some((change, none)) if commit.approvers.is_empty() => {
                format!("change {change}, {none}")
            }
            Some((change, who)) => format!("change {change}, approved by {who}"),
            None => commit.reason.clone().unwrap_or_default(),
        };
        let rest = format!("  {}  {}  [{facts}]", commit.commit.short(), title(commit, 60));
        screen.line(tone(commit.status), &format!("  {:10}", commit.status), &rest);
        for waived in &commit.waivers {
            screen.line(Tone::Faint, &format!("  {:10}  waived: ", ""), &waiver(waived));
        }
    }
    text::notes(&mut screen, &audit.problems, &audit.warnings);
    screen.finish()
}

pub fn markdown(audit: &Audit) -> String {
    let (heading, meaning) = headline(audit);
    let sign = symbol(wording::outcome_tone(audit.verdict));
    let mut page = format!(
        "## {sign} Audit: {heading}\n\n{meaning} {}.\n\n\
         - Repository: {}\n- After `{}`, up to `{}`\n- Trusted signers: those of the policy `{}`\n\
         - Audited at `{}`\n",
        tally(audit),
        code(&audit.repository),
        audit.from,
        audit.to,
        audit.policy,
        audit.now.rounded()
    );
    page.extend(
        audit.org_policy.map(|org| format!("- Also under the organisation's policy `{org}`\n")),
    );
    if !audit.problems.is_empty() || !audit.warnings.is_empty() {
        page.push_str("\n### Problems and warnings\n\n");
    }
    for problem in &audit.problems {
        let (message, fix) = (prose(&problem.message), prose(&problem.fix));
        page.push_str(&format!("- **{}:** {message}<br>Fix: {fix}\n", problem.code));
    }
    for warning in &audit.warnings {
        page.push_str(&format!("- **{}:** {}\n", warning.code(), prose(warning.message())));
    }
    page.push_str(
        "\n### Commits, newest first\n\n\
         | Status | Commit | Change | Approved by | Waived | Policy |\n|---|---|---|---|---|---|\n",
    );
    for commit in &audit.commits {
        let reason = commit.reason.as_ref().map(|reason| format!("<br>**Why:** {}", prose(reason)));
        let waived: Vec<_> = commit.waivers.iter().map(|one| prose(&waiver(one))).collect();
        page.push_str(&row([
            format!("{}&nbsp;{}", symbol(tone(commit.status)), commit.status),
            format!("`{}` {}", commit.commit, prose(&title(commit, 200)))
                + &reason.unwrap_or_default(),
            commit.change.as_deref().map(code).unwrap_or_default(),
            approvers(commit).as_deref().map(prose).unwrap_or_default(),
            waived.join("<br>"),
            Vec::from_iter(
                commit.policy.iter().chain(&commit.org_policy).map(|policy| code(&policy.short())),
            )
            .join("<br>"),
        ]));
    }
    page
}
