//! Redaction of every free text in a record, apart from the output streams, which are redacted
//! as they are captured.

use super::Redactor;
use crate::error::Result;
use crate::format::Subject;
use crate::format::predicate::{
    Argv, Assumption, Check, Definition, Ending, Opinion, Quote, Review, WorkReport,
};

fn texts<'a>(redactor: &Redactor, texts: impl IntoIterator<Item = &'a mut String>) {
    for text in texts {
        *text = redactor.text(text);
    }
}

fn argv(redactor: &Redactor, argv: &mut Argv) {
    for word in &mut argv.0 {
        word.0 = redactor.bytes(&word.0);
    }
}

fn ending(redactor: &Redactor, ending: &mut Ending) {
    if let Ending::NotStarted { reason, .. } = ending {
        texts(redactor, [reason]);
    }
}

fn definition(redactor: &Redactor, definition: &mut Definition) {
    for command in
        definition.setup.iter_mut().chain(&mut definition.teardown).chain([&mut definition.command])
    {
        argv(redactor, command);
    }
    let assumptions = definition
        .assumptions
        .iter_mut()
        .map(|(Assumption::Shell(text) | Assumption::Env(text) | Assumption::Prose(text))| text);
    // An `exit` line holds no secret, and must stay readable.
    let expect = definition.expect.iter_mut().filter(|text| !text.starts_with("exit "));
    texts(
        redactor,
        assumptions
            .chain(expect)
            .chain(&mut definition.shell)
            .chain(definition.env.values_mut())
            .chain(definition.figures.values_mut()),
    );
}

/// `from_policy` says that the definition is no secret from the verifier, so that its digest may
/// stand in for it. The digest of a command typed by hand would let a weak secret in it be guessed.
pub fn check(
    redactor: &Redactor,
    check: &mut Check,
    products: &mut [Subject],
    from_policy: bool,
) -> Result<()> {
    let original = check.definition.clone();
    definition(redactor, &mut check.definition);
    if from_policy && check.definition != original {
        check.definition_digest = Some(original.digest()?);
    }
    ending(redactor, &mut check.ending);
    for step in &mut check.steps {
        argv(redactor, &mut step.command);
        ending(redactor, &mut step.ending);
    }
    for (judged, expect) in check.expectations.iter_mut().zip(&check.definition.expect) {
        judged.expect.clone_from(expect);
        texts(redactor, &mut judged.detail);
    }
    for path in check
        .files
        .iter_mut()
        .map(|file| &mut file.path)
        .chain(check.executable.as_mut().map(|e| &mut e.path))
    {
        path.0 = redactor.bytes(&path.0);
    }
    if let Some(found) = &mut check.tests {
        found.rename(|name| redactor.text(name));
    }
    if let Some(scan) = &mut check.scan {
        let findings = scan
            .findings
            .iter_mut()
            .flat_map(|found| [&mut found.rule, &mut found.title, &mut found.path]);
        texts(redactor, findings.chain(&mut scan.incomplete).chain(&mut scan.warnings));
    }
    // The verifier finds a run by the name that the policy gives it.
    let own = (!from_policy).then_some(&mut check.name);
    let names =
        products.iter_mut().chain(&mut check.used).map(|product| &mut product.name).chain(own);
    texts(redactor, names.chain(&mut check.faults).chain(&mut check.host.ci));
    Ok(())
}

pub fn report(redactor: &Redactor, report: &mut WorkReport) {
    let lists =
        report.commands_run.iter_mut().chain(&mut report.risks).chain(&mut report.open_questions);
    texts(redactor, lists.chain([&mut report.summary]));
    texts(redactor, report.files_changed.iter_mut().map(|change| &mut change.why));
    texts(redactor, report.tests_run.iter_mut().map(|test| &mut test.command));
    report.figures =
        report.figures.iter().map(|(name, value)| (redactor.text(name), *value)).collect();
}

pub fn review(redactor: &Redactor, review: &mut Review) {
    fn quoted(quote: &mut Option<Quote>) -> Option<&mut String> {
        quote.as_mut().map(|quote| &mut quote.text)
    }
    let Opinion { objections, verdicts, findings, read, .. } = &mut review.opinion;
    texts(redactor, read);
    for objection in objections {
        texts(redactor, quoted(&mut objection.quote).into_iter().chain([&mut objection.reason]));
    }
    for verdict in verdicts {
        texts(redactor, quoted(&mut verdict.quote).into_iter().chain([&mut verdict.name]));
    }
    for finding in findings {
        let note = finding.note.as_mut().map(|note| &mut note.text);
        texts(redactor, note.into_iter().chain(&mut finding.path).chain([&mut finding.title]));
    }
}
