//! Expectations and figures, judged on a command's whole output.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use serde_json::value::RawValue;

use super::spool::Shown;
use crate::error::{Error, Result};
use crate::format::colour::ESCAPE;
use crate::format::limits::{MAX_INTEGER, REPORT};
use crate::format::predicate::{Ending, Judged};
use crate::format::{json, text};
use crate::policy::{Channel, CheckSpec, Expectation};

/// The most distinct values that a figure keeps, besides its lowest and highest.
const FIGURE_VALUES: usize = 1000;

/// Each search for a figure is linear, but may read to the end of a long line again for every
/// match. Together they may take this long, and `PATIENCE_PER_BYTE` for the output behind them.
/// That is many times what an ordinary pattern needs.
const PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE_PER_BYTE: Duration = Duration::from_micros(10);

/// Fewer searches than this are linear together too, however slow the machine.
const FEW_MATCHES: usize = 16;

/// Standard output and standard error, whole.
pub struct Output<'a> {
    raw: [&'a [u8]; 2],
    shown: [Shown<'a>; 2],
}

impl<'a> Output<'a> {
    pub fn new(raw: [&'a [u8]; 2]) -> Result<Self> {
        Ok(Self { raw, shown: [Shown::of(raw[0])?, Shown::of(raw[1])?] })
    }

    /// A stream without its colour codes, unless `sought`, a text or a pattern, spells one out.
    fn stream(&self, channel: Channel, sought: &str) -> &[u8] {
        let (index, sought) = (usize::from(channel == Channel::Stderr), sought.to_lowercase());
        let spellings = [r"\x1b", r"\x{1b}", r"\u001b", r"\u{1b}"];
        match sought.contains(char::from(ESCAPE)) || spellings.iter().any(|s| sought.contains(s)) {
            true => self.raw[index],
            false => self.shown[index].bytes(),
        }
    }

    fn json(&self) -> std::result::Result<Box<RawValue>, String> {
        let bytes = self.stream(Channel::Stdout, "");
        let too_large = |e: Error| format!("stdout is {}", e.message());
        let not_json = |e: Error| format!("stdout is not JSON: {}", e.message());
        REPORT.check(bytes.len() as u64).map_err(too_large)?;
        let text = text::decode(bytes).map_err(not_json)?;
        json::check_items(text.as_bytes()).map_err(too_large)?;
        json::parse(text.as_bytes()).map_err(not_json)
    }
}

pub fn needs_output(spec: &CheckSpec) -> bool {
    spec.definition.test_output.is_some()
        || spec.definition.scan_output.is_some()
        || !spec.figures.is_empty()
        || spec.expectations.iter().any(Expectation::reads_output)
}

/// Judges each expectation in order. `shell` runs a script and says how it ended; it gives `None`
/// where none can be run.
pub fn expectations(
    spec: &CheckSpec,
    ending: &Ending,
    output: &Output<'_>,
    mut shell: impl FnMut(&str) -> Option<Ending>,
) -> Vec<Judged> {
    let mut document = None;
    let judged = spec.expectations.iter().map(|expectation| {
        let held = match expectation {
            Expectation::Exit(codes) => {
                Ok(matches!(ending, Ending::Exited { code } if codes.contains(code)))
            }
            Expectation::Contains(channel, text) => {
                Ok(memchr::memmem::find(output.stream(*channel, text), text.as_bytes()).is_some())
            }
            Expectation::Matches(channel, regex) => {
                Ok(regex.is_match(output.stream(*channel, regex.as_str())))
            }
            Expectation::Json(test) => {
                let parsed = document.get_or_insert_with(|| output.json()).as_ref();
                let held =
                    parsed.map_err(String::clone).map(|document| test.holds_in_text(document));
                held.and_then(|held| held.map_err(|error| error.message().into()))
            }
            Expectation::Shell(script) => match shell(script) {
                Some(ending) if ending.is_success() => Ok(true),
                Some(ending) => Err(format!("it {ending}")),
                None => Err("it was not run".into()),
            },
        };
        Judged { expect: expectation.to_string(), held: held == Ok(true), detail: held.err() }
    });
    judged.collect()
}

/// Every distinct value of each figure, so that no one line of output can speak for the others.
/// A match that is not a number is a fault.
pub fn figures(
    spec: &CheckSpec,
    output: &Output<'_>,
    faults: &mut Vec<String>,
) -> BTreeMap<String, Vec<f64>> {
    let mut figures = BTreeMap::new();
    for (name, figure) in &spec.figures {
        let streams = [Channel::Stdout, Channel::Stderr]
            .map(|channel| output.stream(channel, figure.pattern.as_str()));
        let matches = [(0, streams[0]), (streams[0].len(), streams[1])].into_iter().flat_map(
            |(start, stream)| {
                figure
                    .pattern
                    .captures_iter(stream)
                    .map(move |groups| (start + groups.get_match().end(), groups))
            },
        );
        let began = Instant::now();
        let (mut values, mut low, mut high) = (Vec::new(), f64::INFINITY, f64::NEG_INFINITY);
        for (count, (passed, groups)) in matches.enumerate() {
            if count >= FEW_MATCHES
                && began.elapsed() > PATIENCE + PATIENCE_PER_BYTE.mul_f64(passed as f64)
            {
                faults.push(format!("the pattern of the figure `{name}` is too slow, since it reads far past each of many matches; bound its `.*`, as in `.{{0,100}}`"));
                break;
            }
            let Some(text) = groups.iter().skip(1).flatten().next() else { continue };
            let Some(value) = number(text.as_bytes()) else {
                faults.push(format!("the pattern of the figure `{name}` matched something that is not a plain number"));
                break;
            };
            (low, high) = (low.min(value), high.max(value));
            if values.len() < FIGURE_VALUES && !values.contains(&value) {
                values.push(value);
            }
        }
        let extremes: Vec<f64> =
            [low, high].into_iter().filter(|v| v.is_finite() && !values.contains(v)).collect();
        values.extend(extremes);
        figures.insert(name.clone(), values);
    }
    figures
}

fn number(bytes: &[u8]) -> Option<f64> {
    // `[0-9.]+` also takes the full stop that ends a sentence.
    let value: f64 =
        str::from_utf8(bytes).ok()?.trim().trim_end_matches(['.', '%']).parse().ok()?;
    (value.abs() <= MAX_INTEGER as f64).then_some(value)
}
