//! The verdict for a terminal, on one screen.

use std::collections::BTreeMap;

pub use super::concerns::Quote;
pub use super::facts::Tone;
use super::facts::{facts, lineage};
use super::{concerns, inert, wording};
use crate::format::receipt::Waived;
use crate::format::text::{clip, count};
use crate::verify::{
    Assessment, Code, Concern, FindingStatus, Problem, Requirement, Status, Verdict, Warning,
};

/// Past these, the rest is counted and left to the other formats.
const REQUIREMENTS_SHOWN: usize = 12;
const PROBLEMS_OF_A_KIND: usize = 4;
const WARNINGS_SHOWN: usize = 6;
const CONCERNS_SHOWN: usize = 8;
const ARTIFACTS_SHOWN: usize = 8;
const WAIVERS_SHOWN: usize = 8;

/// Lines of text. Whatever is put on one is made inert first.
pub struct Screen {
    colour: bool,
    text: String,
}

impl Screen {
    pub fn new(colour: bool) -> Self {
        Self { colour, text: String::new() }
    }

    /// A line whose `label` is in `tone`.
    pub fn line(&mut self, tone: Tone, label: &str, rest: &str) {
        let code = match tone {
            Tone::Good => "1;32",
            Tone::Bad => "1;31",
            Tone::Wary => "1;33",
            Tone::Plain => "1",
            Tone::Faint => "2",
        };
        let (label, line) = (inert::line(label), inert::line(&format!("{label}{rest}")));
        match line.strip_prefix(&label).filter(|_| self.colour) {
            Some(rest) => self.text.push_str(&format!("\x1b[{code}m{label}\x1b[0m{rest}")),
            None => self.text.push_str(line.trim_end()),
        }
        self.text.push('\n');
    }

    pub fn quote(&mut self, indent: &str, quote: &Quote) {
        let tone = if quote.is_new { Tone::Good } else { Tone::Bad };
        self.line(tone, &format!("{indent}{} {}: ", quote.sign(), quote.place), &quote.text);
    }

    pub fn gap(&mut self) {
        if !self.text.is_empty() {
            self.text.push('\n');
        }
    }

    pub fn block(&mut self, prefix: &str, text: &str) {
        self.text.push_str(&inert::block(prefix, text));
    }

    pub fn finish(self) -> String {
        self.text
    }
}

/// The tree, attempt, base and task, as far as there are any.
pub fn context(verdict: &Verdict) -> Vec<String> {
    let tree = verdict.subject.first().map(|tree| {
        let short = |kind| {
            tree.digest.get(kind).map(|hex: &String| hex.chars().take(12).collect::<String>())
        };
        let commit =
            short("gitCommit").map(|commit| format!(" (commit {commit})")).unwrap_or_default();
        format!("tree {}{commit}", short("sha256").unwrap_or_default())
    });
    let base = verdict.base.as_ref().map(|base| {
        format!(
            "base {}{}",
            base.short(),
            if verdict.pinned.contains(&"base") { "" } else { " (not pinned)" }
        )
    });
    let task = verdict.task.as_ref().map(|task| format!("task {}", clip(task, 60)));
    [tree, verdict.attempt.map(|attempt| format!("attempt {attempt}")), base, task]
        .into_iter()
        .flatten()
        .collect()
}

fn requirements(screen: &mut Screen, all: &[Requirement]) {
    let mut shown: Vec<&Requirement> = all.iter().collect();
    if shown.len() > REQUIREMENTS_SHOWN {
        shown
            .sort_by_key(|requirement| (requirement.met, requirement.status == Status::Unverified));
        shown.truncate(REQUIREMENTS_SHOWN);
    }
    let width = |text: fn(&Requirement) -> &str| {
        shown.iter().map(|r| text(r).chars().count()).max().unwrap_or(0).min(48)
    };
    let (status_width, id_width) = (width(|r| r.status.as_str()), width(|r| &r.id));
    for requirement in &shown {
        let tone = wording::requirement_tone(requirement);
        let facts = Some(facts(requirement).join("; "))
            .filter(|facts| !facts.is_empty())
            .map(|facts| format!("  [{facts}]"));
        let claim = if requirement.status == Status::Passed {
            ""
        } else if requirement.met {
            "allowed: "
        } else {
            "not proven: "
        };
        let rest = format!(
            "  {:id_width$}  {claim}{}{}",
            requirement.id,
            clip(&requirement.proves, 160),
            facts.unwrap_or_default()
        );
        screen.line(tone, &format!("  {:status_width$}", requirement.status), &rest);

        // The detail of a deciding requirement that is not met stands in its problem.
        let detail = requirement
            .detail
            .iter()
            .filter(|_| requirement.met || !requirement.authoritative)
            .map(|text| ("because", text));
        let means = requirement.failure_means.iter().map(|text| ("failure means", text));
        for (label, text) in detail
            .chain(means)
            .chain(requirement.not_checked.iter().map(|text| ("not checked", text)))
        {
            screen.line(
                Tone::Faint,
                &format!("  {:status_width$}  {label}: ", ""),
                &clip(text, 300),
            );
        }
    }
    if let hidden @ 1.. = all.len() - shown.len() {
        let unmet = all.iter().filter(|r| !r.met).count() - shown.iter().filter(|r| !r.met).count();
        screen.line(
            Tone::Faint,
            &format!("  and {hidden} more, {unmet} of them not met; --format json lists all"),
            "",
        );
    }
}

fn problems(screen: &mut Screen, all: &[Problem]) {
    let mut kinds: BTreeMap<_, Vec<&Problem>> = BTreeMap::new();
    for problem in all {
        kinds.entry(problem.code).or_default().push(problem);
    }
    for (code, problems) in kinds {
        let tone = wording::outcome_tone(code.outcome());
        for problem in problems.iter().take(PROBLEMS_OF_A_KIND) {
            screen.line(tone, &format!("{code}: "), &problem.clipped(600));
            screen.line(Tone::Faint, "  fix: ", &problem.fix);
        }
        if let more @ 1.. = problems.len().saturating_sub(PROBLEMS_OF_A_KIND) {
            screen.line(
                tone,
                &format!("{code}: "),
                &format!("and {more} more; --format json lists all"),
            );
        }
    }
}

fn warnings(screen: &mut Screen, all: &[Warning]) {
    let (loud, quiet): (Vec<_>, Vec<_>) = all.iter().partition(|warning| warning.is_example_key());
    for warning in loud {
        screen.line(Tone::Bad, &format!("WARNING: {}", warning.message()), "");
    }
    for warning in quiet.iter().take(WARNINGS_SHOWN) {
        screen.line(Tone::Wary, "warning: ", &clip(warning.message(), 400));
    }
    if let more @ 1.. = quiet.len().saturating_sub(WARNINGS_SHOWN) {
        screen.line(Tone::Wary, "warning: ", &format!("and {more} more; --format json lists all"));
    }
}

fn list_concerns(screen: &mut Screen, all: &[Concern], standing: &str) {
    if all.is_empty() {
        return;
    }
    screen.gap();
    screen.line(Tone::Plain, &format!("{}: ", count(all.len(), "concern")), standing);
    let groups = concerns::groups(all);
    for group in groups.iter().take(CONCERNS_SHOWN) {
        screen.line(Tone::Wary, &format!("  {}: ", group.kind), &group.listed());
        screen.line(Tone::Faint, "    why: ", &group.reason);
        group.quotes.iter().for_each(|quote| screen.quote("    ", quote));
        group.unquoted.iter().for_each(|cut| screen.line(Tone::Faint, &format!("    {cut}"), ""));
    }
    more(screen, groups.len().saturating_sub(CONCERNS_SHOWN), "reason");
}

fn waivers(screen: &mut Screen, all: &[Waived]) {
    let lines = wording::waivers(all);
    lines.iter().take(WAIVERS_SHOWN).for_each(|line| screen.line(Tone::Wary, "  waiver: ", line));
    more(screen, lines.len().saturating_sub(WAIVERS_SHOWN), "waiver");
}

fn more(screen: &mut Screen, left_out: usize, noun: &str) {
    if let Some(cut) = wording::cut(left_out, noun) {
        screen.line(Tone::Faint, &format!("  {cut}"), "");
    }
}

pub(super) fn notes(screen: &mut Screen, found: &[Problem], warned: &[Warning]) {
    if !found.is_empty() || !warned.is_empty() {
        screen.gap();
    }
    problems(screen, found);
    warnings(screen, warned);
}

pub fn verdict(verdict: &Verdict, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    let tone = wording::outcome_tone(verdict.outcome());
    screen.line(tone, verdict.outcome().as_str(), &format!("  {}", context(verdict).join(", ")));
    let (mismatches, others): (Vec<_>, Vec<_>) =
        verdict.problems.iter().cloned().partition(|it| it.code == Code::SubjectMismatch);
    if !mismatches.is_empty() {
        problems(&mut screen, &mismatches);
        screen.gap();
        screen.line(
            Tone::Plain,
            "the rest is about the tree that was last checked, not the one you asked about:",
            "",
        );
    }
    requirements(&mut screen, &verdict.requirements);
    for artifact in verdict.artifacts.iter().take(ARTIFACTS_SHOWN) {
        let label = format!("  artifact {}: ", clip(&artifact.name, 200));
        screen.line(Tone::Faint, &label, &lineage(artifact));
    }
    more(&mut screen, verdict.artifacts.len().saturating_sub(ARTIFACTS_SHOWN), "artifact");
    for one in verdict.identities.iter().take(REQUIREMENTS_SHOWN) {
        let label = format!("  signed by {}: ", one.signer);
        screen.line(Tone::Faint, &label, &super::identity::holder(&one.holder));
    }
    if !verdict.findings.is_empty() {
        let tally = FindingStatus::ALL.iter().map(|status| {
            (verdict.findings.iter().filter(|f| f.status == *status).count(), status)
        });
        let tally: Vec<String> = tally
            .filter(|(number, _)| *number > 0)
            .map(|(number, status)| format!("{number} {status}"))
            .collect();
        let blocking = verdict.findings.iter().filter(|finding| finding.blocking).count();
        let suppressed = verdict.findings.iter().filter(|finding| finding.suppressed).count();
        let suppressed = if suppressed > 0 {
            format!("; {suppressed} suppressed in the scanner, which closes nothing")
        } else {
            String::new()
        };
        screen.line(
            Tone::Faint,
            &format!("  {}: ", count(verdict.findings.len(), "finding")),
            &format!("{}; {blocking} blocking{suppressed}", tally.join(", ")),
        );
    }
    waivers(&mut screen, &verdict.waivers);
    list_concerns(&mut screen, &verdict.concerns, concerns::standing(verdict));
    notes(&mut screen, &others, &verdict.warnings);
    screen.finish()
}

/// What `attestry check` prints once it has run the checks.
pub fn assessment(assessment: &Assessment<'_>, colour: bool) -> String {
    let mut screen = Screen::new(colour);
    requirements(&mut screen, &assessment.requirements);
    waivers(&mut screen, &assessment.waivers);
    let standing = if assessment.are_concerns_cleared { concerns::CLEARED } else { concerns::OPEN };
    list_concerns(&mut screen, &assessment.concerns, standing);
    notes(&mut screen, &assessment.problems, &assessment.warnings);
    screen.finish()
}

/// What the gate will ask for besides, as a paragraph of its own.
pub fn awaited(all: &[String], colour: bool) -> String {
    if all.is_empty() {
        return String::new();
    }
    let mut screen = Screen::new(colour);
    screen.line(Tone::Plain, "still needed, from a person or another job:", "");
    all.iter().for_each(|what| screen.line(Tone::Faint, "  - ", what));
    format!("\n{}", screen.finish())
}
