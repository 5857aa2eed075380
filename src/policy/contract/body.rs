//! The sections of a contract.

use std::collections::HashMap;

use super::check;
use super::lines::{self, Kind, Line};
use super::model::{Contract, slug};
use super::remarks::{Remarks, resembles};
use crate::format::predicate::Assumption;

const SECTIONS: [&str; 6] =
    ["Assumptions", "Setup", "Checks", "Failure Means", "Judged invariants", "Teardown"];
/// Every check carries a copy of what the contract says for all of them.
const CHECKS: usize = 1000;
const SHARED_BYTES: usize = 64 << 20;

pub fn read(lines: &[Line<'_>], contract: &mut Contract, remarks: &mut Remarks) {
    let mut meanings = Vec::new();
    for section in lines.chunk_by(|_, next| next.kind != Kind::Heading(2)) {
        let (name, body) = match section[0].kind {
            Kind::Heading(2) => (section_name(&section[0], remarks), &section[1..]),
            _ => (None, section),
        };
        body.iter().for_each(|line| refuse_misplaced(line, name, remarks));
        match name {
            Some("Assumptions") => {
                for (line, text) in lines::bullets(body) {
                    contract.assumptions.extend(assumptions(line, &text, remarks));
                }
            }
            Some("Setup") => contract.setup.extend(step(&section[0], body, remarks)),
            Some("Teardown") => contract.teardown.extend(step(&section[0], body, remarks)),
            Some("Checks") => checks(body, contract, remarks),
            Some("Failure Means") => meanings.extend(lines::bullets(body).into_iter().map(|b| b.1)),
            Some(_) => {
                contract.invariants.extend(lines::bullets(body).iter().map(|b| invariant(&b.1)))
            }
            None => {}
        }
    }
    let last = lines.last().map_or(1, |line| line.number);
    let size: usize = lines.iter().map(|line| line.text.len()).sum();
    if contract.checks.len() > CHECKS || size * contract.checks.len() > SHARED_BYTES {
        return remarks.fault(
            last,
            "it has too many checks for its size",
            "split it into several files",
        );
    }
    if contract.checks.is_empty() && remarks.faults.is_empty() {
        remarks.fault(last, "it has no checks", "add `## Checks`, and a `### heading` for each");
    }
    refuse_repeats(contract, remarks);
    share_meanings(meanings, contract);
}

fn letters(title: &str) -> String {
    slug(check::without_notes(title).0).replace('-', "")
}

fn section_name(heading: &Line<'_>, remarks: &mut Remarks) -> Option<&'static str> {
    let name = letters(heading.text);
    if let Some(known) = SECTIONS.into_iter().find(|known| letters(known) == name) {
        return Some(known);
    }
    let is_near = |known: &String| resembles(&name, known) || name.starts_with(known.as_str());
    match SECTIONS.into_iter().find(|known| is_near(&letters(known))) {
        Some(known) => {
            let cause = format!("`{}` is not a section", heading.text);
            remarks.fault(heading.number, cause, format!("did you mean `## {known}`?"));
            // Read on as if it were, so that one slip is one fault.
            Some(known)
        }
        None => {
            let cause = format!("`{}` is not a section, so nothing in it is run", heading.text);
            remarks.warn(
                heading.number,
                cause,
                format!("the sections are {}", SECTIONS.join(", ")),
            );
            None
        }
    }
}

/// Refuses a section's heading at the wrong level, and a part of a check outside `## Checks`.
fn refuse_misplaced(line: &Line<'_>, section: Option<&str>, remarks: &mut Remarks) {
    let in_checks = section == Some("Checks");
    let is_heading = match line.kind {
        Kind::Heading(level) => !(in_checks && level == 3),
        Kind::Text => line.text.starts_with('#'),
        _ => false,
    };
    let meant = is_heading.then(|| letters(line.text));
    if let Some(known) = meant.and_then(|name| SECTIONS.into_iter().find(|k| letters(k) == name)) {
        remarks.fault(
            line.number,
            "this heading does not start a section",
            format!("write `## {known}`"),
        );
    } else if !in_checks && line.is_part() {
        let fix = "put it under `## Checks`, below a `### heading`";
        remarks.fault(line.number, format!("`{}` is outside any check", line.text.trim()), fix);
    }
}

fn step(heading: &Line<'_>, body: &[Line<'_>], remarks: &mut Remarks) -> Option<String> {
    let script = lines::script(body, remarks);
    if script.is_none() && body.iter().any(|line| line.kind == Kind::Text) {
        let cause = format!("`{}` holds only prose, which is never run", heading.text);
        remarks.warn(heading.number, cause, "indent commands by four spaces, or fence them");
    }
    script
}

fn checks(body: &[Line<'_>], contract: &mut Contract, remarks: &mut Remarks) {
    for part in body.chunk_by(|_, next| next.kind != Kind::Heading(3)) {
        let is_lost = |line: &&Line<'_>| line.is_part() || matches!(line.kind, Kind::Heading(_));
        if part[0].kind == Kind::Heading(3) {
            contract.checks.push(check::read(&contract.name, &part[0], &part[1..], remarks));
        } else if let Some(line) = part.iter().find(is_lost) {
            let fix = "start each check with `### `, and what it proves";
            remarks.fault(line.number, format!("`{}` is outside any check", line.text.trim()), fix);
        }
    }
}

fn refuse_repeats(contract: &Contract, remarks: &mut Remarks) {
    let mut seen = HashMap::new();
    for check in &contract.checks {
        if let Some(first) = seen.insert(&check.name, check.line) {
            let cause = format!("the check on line {first} is also named {}", check.name);
            remarks.fault(check.line, cause, "give each check a heading of its own");
        }
    }
}

/// A failure meaning that starts with a check's heading is for that check. Others are for all
/// checks.
fn share_meanings(meanings: Vec<String>, contract: &mut Contract) {
    let headings: Vec<String> =
        contract.checks.iter().map(|check| slug(&check.heading) + "-").collect();
    for meaning in meanings {
        let start = slug(&meaning) + "-";
        let owner = headings.iter().filter(|h| start.starts_with(*h)).max_by_key(|h| h.len());
        for (check, heading) in contract.checks.iter_mut().zip(&headings) {
            if owner.is_none_or(|owner| owner == heading) {
                check.failure_means.push(meaning.clone());
            }
        }
    }
}

fn invariant(text: &str) -> String {
    let labelled = text.split_once(':').filter(|(label, _)| label.eq_ignore_ascii_case("judge"));
    labelled.map_or(text, |(_, rest)| rest.trim()).to_owned()
}

/// The tests in one assumption, or the assumption itself if it has none.
fn assumptions(line: usize, text: &str, remarks: &mut Remarks) -> Vec<Assumption> {
    let mut tests = Vec::new();
    let mut rest = text;
    while let Some(at) = rest.find('`') {
        let inner = rest[at..].trim_start_matches('`');
        let ticks = &rest[at..rest.len() - inner.len()];
        let Some((span, after)) = inner.split_once(ticks) else {
            remarks.fault(line, "a code span is never closed", format!("end it with {ticks}"));
            break;
        };
        rest = after;
        let Some((word, argument)) = span.trim().split_once(char::is_whitespace) else { continue };
        let argument = argument.trim();
        let is_name = argument.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match word.to_lowercase().as_str() {
            "shell" => tests.push(Assumption::Shell(argument.into())),
            "env" if is_name => tests.push(Assumption::Env(argument.into())),
            "env" => remarks.fault(
                line,
                format!("`{argument}` is not the name of a variable"),
                "write `env NAME`",
            ),
            _ => {}
        }
    }
    if tests.is_empty() { vec![Assumption::Prose(text.into())] } else { tests }
}
