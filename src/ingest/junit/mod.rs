//! JUnit XML, streamed: the result of each test. Only `<testcase>` elements are counted, since
//! the totals in headers are unreliable.

mod outcome;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::io::Read;

use quick_xml::Reader;
use quick_xml::errors::SyntaxError;
use quick_xml::events::{BytesStart, Event};

use super::input::bounded;
use super::xml::{self, Source};
use crate::error::{Error, Result};
use crate::format::limits::{LINE, NESTING};
use crate::format::predicate::{TestCounts, Tests};
pub(super) use outcome::Outcome;
use outcome::{Signs, join_retries};

/// One fault fails the check; a few more help to see why.
const FAULTS: usize = 20;

/// How many distinct words of the reasons for skips are kept, and how long a variable's name can be.
const SKIP_WORDS: usize = 1 << 20;
const LONGEST_WORD: usize = 128;

/// How runners say that a test did not fail by itself, but was broken off.
const BROKEN_OFF: [&str; 6] =
    ["sigint", "signal 2", "keyboardinterrupt", "cancelledbyparent", "testaborted", "interrupted"];

/// The results of one run: its JUnit reports, and what the other readers of tests add.
#[derive(Debug, Default)]
pub struct Reports {
    cases: Vec<(String, Outcome)>,
    /// By name, the `<failure>` elements beyond each case's first. pytest writes one for each subtest.
    more_failures: BTreeMap<String, u64>,
    faults: Vec<String>,
    /// Each name repeats its suite's, so a small report can make a great deal of text.
    name_bytes: u64,
    /// The command that wrote them, as a shell would have it, if that is known.
    pub command: String,
    /// Whether it exited 0.
    succeeded: bool,
    /// Whether we stopped it. A runner may then report the tests that it broke off as failed.
    was_stopped: bool,
    /// The words in the reasons for skipping tests.
    skip_reasons: HashSet<String>,
}

impl Reports {
    /// For a command whose exit status is known. It helps to tell a retry from a namesake.
    pub fn of_command(succeeded: bool) -> Self {
        Self { succeeded, ..Self::default() }
    }

    pub fn of_stopped_command() -> Self {
        Self { was_stopped: true, ..Self::default() }
    }

    pub(super) fn has_succeeded(&self) -> bool {
        self.succeeded
    }

    /// Notes why a test was skipped.
    pub(super) fn skipped_because(&mut self, reason: &str) {
        let words = reason.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        for word in words.filter(|word| (2..=LONGEST_WORD).contains(&word.len())) {
            if self.skip_reasons.len() < SKIP_WORDS && !self.skip_reasons.contains(word) {
                self.skip_reasons.insert(word.into());
            }
        }
    }

    pub fn take_skip_reasons(&mut self) -> HashSet<String> {
        std::mem::take(&mut self.skip_reasons)
    }

    /// Reads one report. One that is refused adds nothing.
    pub fn add(&mut self, source: impl Read) -> Result<()> {
        let before = (self.cases.len(), self.faults.len(), self.name_bytes);
        let mut reader = Reader::from_reader(Source::new(source)?);
        reader.config_mut().expand_empty_elements = true;
        reader.config_mut().allow_dangling_amp = true;
        let mut walk =
            Walk { reports: self, open: Vec::new(), begun: false, is_pytest: false, failures: 0 };
        let result = walk.run(&mut reader);
        if result.is_err() {
            self.cases.truncate(before.0);
            self.faults.truncate(before.1);
            self.name_bytes = before.2;
        }
        result
    }

    /// Adds a test that another reader found.
    pub(super) fn case(&mut self, name: String, outcome: Outcome) -> Result<()> {
        self.count_name(&name)?;
        self.cases.push((name, outcome));
        Ok(())
    }

    pub(super) fn fault(&mut self, fault: String) {
        if self.faults.len() < FAULTS {
            self.faults.push(fault);
        }
    }

    fn count_name(&mut self, name: &str) -> Result<()> {
        self.name_bytes += name.len() as u64;
        LINE.check(self.name_bytes).map_err(|e| e.at("the names of the tests"))
    }

    /// The tests, and the faults that fail the check whatever the tests say.
    pub fn finish(self) -> (Tests, Vec<String>) {
        let cases = self.cases.into_iter().map(|(name, outcome)| {
            let mut counts = TestCounts::default();
            match outcome {
                Outcome::Passed => counts.passed = 1,
                Outcome::Skipped => counts.skipped = 1,
                Outcome::Flaky => counts.flaky = 1,
                Outcome::Failed => counts.failed = 1,
            }
            (name, counts)
        });
        let (tests, mut more_failures) = (Tests::of(cases), self.more_failures);
        let failed: HashSet<&str> =
            tests.failed.iter().filter(|_| !more_failures.is_empty()).collect();
        more_failures.retain(|name, _| failed.contains(name.as_str()));
        (Tests { more_failures, ..tests }, self.faults)
    }
}

/// An element that has not ended yet.
enum Open {
    /// `earlier` is how many cases had shown a failure when it began.
    Suite {
        name: String,
        reports_failures: bool,
        earlier: u64,
        signs: Signs,
        cases: Vec<(String, Outcome)>,
    },
    Case {
        name: String,
        outcome: Outcome,
        /// It is expected to fail, so that a failure is none.
        is_todo: bool,
    },
    /// Its text says why a case was skipped.
    Skipped,
    Other,
}

struct Walk<'a> {
    reports: &'a mut Reports,
    open: Vec<Open>,
    begun: bool,
    is_pytest: bool,
    /// The cases so far that show a failure.
    failures: u64,
}

impl Walk<'_> {
    fn run(&mut self, reader: &mut Reader<Source<'_>>) -> Result<()> {
        let mut buffer = Vec::new();
        loop {
            buffer.clear();
            let step = match reader.read_event_into(&mut buffer) {
                Ok(Event::Start(element)) => self.start(&element),
                Ok(Event::End(_)) => {
                    self.end();
                    Ok(())
                }
                Ok(Event::Eof) if !self.open.is_empty() => Err(cut_short()),
                Ok(Event::Eof) if self.begun => return Ok(()),
                Ok(Event::Eof) => {
                    return Err(Error::new("the report is empty")
                        .with_fix("check that the test runner writes JUnit XML to this path"));
                }
                // Files that were joined with `cat` keep their byte order marks.
                Ok(Event::Text(text)) if text.trim_ascii().trim_matches('\u{feff}').is_empty() => {
                    Ok(())
                }
                Ok(Event::Text(_) | Event::CData(_) | Event::GeneralRef(_))
                    if self.open.is_empty() =>
                {
                    Err(if self.begun {
                        broken("text follows the root element")
                    } else {
                        other_format("it is not XML")
                    })
                }
                Ok(Event::Text(text)) if matches!(self.open.last(), Some(Open::Skipped)) => {
                    self.reports.skipped_because(&text);
                    Ok(())
                }
                Ok(Event::CData(text)) if matches!(self.open.last(), Some(Open::Skipped)) => {
                    self.reports.skipped_because(&text);
                    Ok(())
                }
                // An entity could stand for a <failure>.
                Ok(Event::DocType(text)) if text.contains("<!ENTITY") => {
                    Err(broken("it declares entities, which are never expanded"))
                }
                Ok(_) => Ok(()),
                Err(quick_xml::Error::Io(e)) => Err(xml::unreadable(&e)),
                Err(quick_xml::Error::Syntax(e)) if e != SyntaxError::InvalidBangMarkup => {
                    Err(cut_short())
                }
                Err(e) => Err(broken(&e.to_string())),
            };
            step.map_err(|e| e.at(format_args!("line {}", reader.get_ref().line())))?;
        }
    }

    fn start(&mut self, element: &BytesStart<'_>) -> Result<()> {
        let tag = element.local_name();
        let tag: &str = tag.as_ref();
        if self.open.is_empty() {
            // There may be several: libtest writes a document for each test program.
            if !matches!(tag, "testsuites" | "testsuite") {
                let cause =
                    format!("its root is <{}>, not <testsuites> or <testsuite>", bounded(tag));
                return Err(other_format(&cause));
            }
            self.begun = true;
        }
        NESTING.check(self.open.len() as u64 + 1)?;
        let open = match tag {
            "testsuites" | "testsuite" => self.suite(element, tag == "testsuite")?,
            "testcase" => self.case(element)?,
            "skipped" => {
                self.mark(element, tag)?;
                let reason = attributes(element, ["message"]).unwrap_or_default();
                self.reports.skipped_because(&reason[0]);
                Open::Skipped
            }
            _ => {
                self.mark(element, tag)?;
                Open::Other
            }
        };
        self.open.push(open);
        Ok(())
    }

    fn suite(&mut self, element: &BytesStart<'_>, is_named: bool) -> Result<Open> {
        let [name, tests, counts @ ..] =
            attributes(element, ["name", "tests", "failures", "errors", "flakes"])?;
        if self.open.is_empty() {
            self.is_pytest = name == "pytest tests";
        }
        Ok(Open::Suite {
            // <testsuites> is named after the run, which may differ each time.
            name: if is_named { name } else { String::new() },
            reports_failures: counts.iter().any(|count| count.parse().is_ok_and(|n: f64| n > 0.0)),
            earlier: self.failures,
            signs: Signs {
                declared: tests.parse().ok(),
                is_pytest: self.is_pytest,
                // Cases outside any suite come from different files, as node writes them.
                forgives: is_named && self.reports.succeeded,
            },
            cases: Vec::new(),
        })
    }

    fn case(&mut self, element: &BytesStart<'_>) -> Result<Open> {
        let [name, class, status, result, flaky] =
            attributes(element, ["name", "classname", "status", "result", "flaky"])?;
        // pytest names a case only once its test has ended.
        if name.is_empty()
            && class.is_empty()
            && (self.is_pytest || self.suites().any(|suite| suite == "pytest"))
        {
            self.fault("has a test that never ended: the run was cut short");
            return Ok(Open::Other);
        }
        let mut parts: Vec<&str> = self.suites().collect();
        if parts.last() != Some(&class.as_str()) {
            parts.push(&class);
        }
        parts.push(&name);
        parts.retain(|part| !part.is_empty());
        let name = if parts.is_empty() { "(unnamed)".into() } else { parts.join("::") };
        self.reports.count_name(&name)?;
        let mut outcome = if flaky == "true" { Outcome::Flaky } else { Outcome::Passed };
        for word in [status, result] {
            outcome = outcome.max(Outcome::named(&word).unwrap_or_else(|| {
                let (name, word) = (bounded(&name), bounded(&word));
                self.fault(&format!("gives {name} the status `{word}`, which is not known"));
                Outcome::Skipped
            }));
        }
        Ok(Open::Case { name, outcome, is_todo: false })
    }

    fn suites(&self) -> impl Iterator<Item = &str> {
        self.open.iter().filter_map(|open| match open {
            Open::Suite { name, .. } if !name.is_empty() => Some(name.as_str()),
            _ => None,
        })
    }

    /// Applies an element such as `<failure>` to the case that holds it.
    fn mark(&mut self, element: &BytesStart<'_>, tag: &str) -> Result<()> {
        let is_own = matches!(self.open.last(), Some(Open::Case { .. }));
        // Further down, or outside a case, a word such as <timeout> may well be a setting.
        let is_standard = tag == "skipped"
            || ["failure", "error", "Failure", "Error"].iter().any(|end| tag.ends_with(end));
        let mut shown = Outcome::named(tag).filter(|_| is_own || is_standard);
        if self.reports.was_stopped && shown == Some(Outcome::Failed) {
            let said = attributes(element, ["message", "type"])?.join(" ").to_lowercase();
            if BROKEN_OFF.iter().any(|sign| said.contains(sign)) {
                shown = Some(Outcome::Skipped);
            }
        }
        match (
            self.open.iter_mut().rfind(|open| !matches!(open, Open::Other | Open::Skipped)),
            shown,
        ) {
            (Some(Open::Case { name, outcome, is_todo }), Some(shown)) => {
                if tag == "failure" && shown.min(*outcome) == Outcome::Failed {
                    *self.reports.more_failures.entry(name.clone()).or_default() += 1;
                }
                *outcome = shown.max(*outcome);
                *is_todo |= tag == "skipped" && attributes(element, ["type"])? == ["todo"];
            }
            (Some(Open::Suite { signs, .. }), None) if tag == "property" => {
                signs.forgives |=
                    attributes(element, ["name"]).is_ok_and(|name| name == ["go.version"]);
            }
            (_, None | Some(Outcome::Skipped)) => {}
            _ => self.fault(&format!("has <{tag}> outside any test case")),
        }
        Ok(())
    }

    fn end(&mut self) {
        if let Some(Open::Suite { reports_failures: true, earlier, .. }) = self.open.last()
            && *earlier == self.failures
        {
            self.fault("reports failures in its header, but no test case shows one");
            // The suites around it would only say the same again.
            self.failures += 1;
        }
        match self.open.pop() {
            Some(Open::Case { name, outcome, is_todo }) => {
                self.failures += u64::from(outcome >= Outcome::Flaky);
                if let Some(Open::Suite { cases, .. }) =
                    self.open.iter_mut().rfind(|open| matches!(open, Open::Suite { .. }))
                {
                    cases.push((name, if is_todo { Outcome::Skipped } else { outcome }));
                }
            }
            Some(Open::Suite { cases, signs, .. }) => {
                self.reports.cases.extend(join_retries(cases, &signs))
            }
            _ => {}
        }
    }

    fn fault(&mut self, what: &str) {
        if self.reports.faults.len() < FAULTS {
            let fault = match self.suites().last() {
                Some(suite) => format!("the JUnit suite `{}` {what}", bounded(suite)),
                None => format!("the JUnit report {what}"),
            };
            self.reports.faults.push(fault);
        }
    }
}

/// The values of the named attributes; empty for one that is absent.
pub(super) fn attributes<const N: usize>(
    element: &BytesStart<'_>,
    names: [&str; N],
) -> Result<[String; N]> {
    let mut values = [const { String::new() }; N];
    for attribute in element.attributes() {
        let attribute = attribute.map_err(|e| broken(&e.to_string()))?;
        if let Some(index) = names.iter().position(|name| *name == attribute.key.0) {
            let mut value = attribute.value;
            if memchr::memchr3(b'\r', b'\n', b'\t', value.as_bytes()).is_some() {
                value = value.split_whitespace().collect::<Vec<_>>().join(" ").into();
            }
            // Runners write references that XML forbids, such as `&#0;`.
            let value = quick_xml::escape::unescape(&value).unwrap_or(Cow::Borrowed(&value));
            value.trim().clone_into(&mut values[index]);
        }
    }
    Ok(values)
}

pub(super) fn cut_short() -> Error {
    Error::new("the report is cut short")
        .with_fix("the test runner stopped before it finished writing: look at its output")
}

fn other_format(cause: &str) -> Error {
    Error::new(format!("the report is another format than JUnit: {cause}"))
        .with_fix("make the test runner write JUnit XML to this path")
}

pub(super) fn broken(cause: &str) -> Error {
    Error::new(format!("the report's XML is broken: {}", bounded(cause)))
        .with_fix("give each test process a report file of its own, and write nothing else to it")
}
