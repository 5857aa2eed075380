//! Each run: its command, output, signer and confinement.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::parts::{aside, code, cut, field, prose, section, status};
use crate::format::predicate::{Check, Stream};
use crate::format::text::{clip, count, few};
use crate::format::{Bytes, RecordId, Span};
use crate::report::facts::{Tone, confinement, test_counts};
use crate::report::markup::{Element, element};
use crate::report::{log, wording};
use crate::verify::{Evidence, RunResult, TrailRun, Verdict};

/// The most that all runs add to the page, in bytes.
const BUDGET: usize = 2 << 20;
/// How many bytes of each end of a stream are shown. Errors tend to stand last.
const HEAD: usize = 2 << 10;
const TAIL: usize = 6 << 10;
/// How many of a run's expectations, steps and files are shown.
const LISTED: usize = 10;

/// The runs that fit on the page.
pub struct Runs {
    shown: Vec<Element>,
    ids: HashSet<RecordId>,
    left_out: usize,
}

/// Green is for a pass that nothing qualifies.
pub fn tone(run: &TrailRun) -> Tone {
    match run.result {
        _ if wording::compared_on(run).is_some() || run.excused => Tone::Plain,
        RunResult::Failed => Tone::Bad,
        RunResult::Passed if wording::caveats(run).is_empty() => Tone::Good,
        _ => Tone::Wary,
    }
}

fn anchor(id: RecordId) -> String {
    format!("run-{}", id.0.hex())
}

impl Runs {
    /// Those behind an unmet requirement come first, then the other evidence, then the newest.
    pub fn of(verdict: &Verdict, evidence: &Evidence) -> Self {
        let mut weight: HashMap<RecordId, u8> = HashMap::new();
        for requirement in &verdict.requirements {
            let unmet = u8::from(!requirement.met);
            weight.extend(requirement.evidence.iter().map(|id| (*id, 1 + unmet)));
        }
        let attempts = verdict.attempts.iter().rev();
        let mut all: Vec<(u32, &TrailRun)> = attempts
            .flat_map(|attempt| attempt.runs.iter().map(|run| (attempt.attempt, run)))
            .collect();
        all.sort_by_key(|(_, run)| Reverse(weight.get(&run.id)));
        let drawn = all.iter().map(|(attempt, run)| {
            let check = evidence.get(&run.id).and_then(|record| record.check());
            let drawn = details(*attempt, run, check);
            if weight.get(&run.id) == Some(&2) { drawn.set("open", "") } else { drawn }
        });
        let (shown, left_out) = wording::fit(drawn, BUDGET, Element::size);
        let ids = all.iter().take(shown.len()).map(|(_, run)| run.id).collect();
        Self { shown, ids, left_out }
    }

    /// `label` as a link to the record, if that is a run on the page.
    pub fn link(&self, id: RecordId, label: Element) -> Element {
        if self.ids.contains(&id) {
            element("a").set("href", format!("#{}", anchor(id))).with(label)
        } else {
            label
        }
    }

    pub fn section(self) -> Option<Element> {
        let total = self.shown.len() + self.left_out;
        (total > 0).then(|| {
            section(
                "runs",
                "Runs",
                format!("{}; those that the verdict rests on come first", count(total, "run")),
            )
            .all(self.shown)
            .with(cut(self.left_out, "run"))
        })
    }
}

fn details(attempt: u32, run: &TrailRun, check: Option<&Check>) -> Element {
    let mut about = vec![
        format!("attempt {attempt}"),
        clip(&run.platform, 60),
        confinement(run.sandbox.map(|level| level.as_str()), &run.confinement),
        wording::signed(&run.signers),
    ];
    let caveats = wording::caveats(run).into_iter().filter(|caveat| *caveat != wording::UNTRUSTED);
    about.extend(caveats.map(String::from));
    let summary = element("summary")
        .with(status(tone(run), wording::result(run)))
        .with(code(&run.check))
        .with(element("small").with(about.join(" · ")));

    let said = [
        ("Because", run.detail.clone().unwrap_or_default()),
        (
            "Tests",
            run.tests
                .iter()
                .map(test_counts)
                .chain(log::comparison(run))
                .collect::<Vec<_>>()
                .join("; "),
        ),
        ("Wrote", few(&run.wrote)),
    ];
    let said = said.iter().filter(|(_, text)| !text.is_empty());
    let fields = element("dl")
        .all(said.map(|(name, text)| field(name, prose(text))))
        .all(check.map(fields).unwrap_or_default())
        .with(field("Tree", code(run.tree)))
        .with(field("Record", code(run.id)));
    // A browser opens a closed run only for a link to something inside it.
    let body = element("div").class("run").set("id", anchor(run.id));
    let command = check.map(|check| {
        element("pre").class("command").lines(&clip(&check.definition.argv().to_string(), 2000))
    });
    let body = body.with(command).all(check.map(output).unwrap_or_default()).with(fields);
    element("details").with(summary).with(body)
}

/// A field of at most `LISTED` lines.
fn listed(name: &str, lines: impl ExactSizeIterator<Item = String>) -> Option<Element> {
    let more = lines.len().saturating_sub(LISTED);
    (lines.len() > 0).then(|| {
        let lines = lines.take(LISTED).map(|line| element("div").with(clip(&line, 400)));
        let more = (more > 0).then(|| aside(format!("and {more} more")));
        field(name, element("div").all(lines).with(more))
    })
}

fn fields(check: &Check) -> Vec<Element> {
    let ran = format!(
        "{} after {}; started {} in {}",
        check.ending,
        Span(check.finished.since(check.started)),
        check.started.rounded(),
        if check.definition.dir == "." { "the root" } else { &check.definition.dir }
    );
    let expected = check.expectations.iter().map(|judged| {
        format!("{} ({})", judged.expect, if judged.held { "held" } else { "did not hold" })
    });
    let steps = check.steps.iter().map(|step| {
        format!("{}: {} ({})", step.phase, clip(&step.command.to_string(), 200), step.ending)
    });
    let figures = check.figures.iter().map(|(name, values)| format!("{name} {}", few(values)));
    let files = check.files.iter().map(|file| format!("{} {}", file.path, file.digest));
    let used =
        check.used.iter().map(|product| format!("{} {}", product.name, few(product.sha256())));
    let fields = [
        listed("Ending", [ran].into_iter()),
        listed("Expected", expected),
        listed("Steps", steps),
        listed("Figures", figures),
        listed("Files", files),
        listed("Given", used),
    ];
    fields.into_iter().flatten().collect()
}

/// The command's streams, and those of the first step that failed.
fn output(check: &Check) -> Vec<Element> {
    let step = check.steps.iter().find(|step| !step.ending.is_success());
    let of_step = step.into_iter().flat_map(|step| {
        [("stdout", &step.stdout), ("stderr", &step.stderr)]
            .map(|(name, text)| stream(&format!("{} {name}", step.phase), text))
    });
    let own = [stream("stdout", &check.stdout), stream("stderr", &check.stderr)];
    own.into_iter().chain(of_step).flatten().collect()
}

fn stream(name: &str, stream: &Stream) -> Option<Element> {
    let (head, tail) = (&stream.head.0[..], &stream.tail.0[..]);
    let whole = tail.is_empty() && stream.omitted == 0;
    let (start, end) = match head.len() {
        0 if whole => return None,
        length if whole && length <= HEAD + TAIL => (head, tail),
        _ => {
            let last = if whole { head } else { tail };
            let from = boundary(last, last.len().saturating_sub(TAIL));
            (&head[..boundary(head, HEAD)], &last[from..])
        }
    };
    let left_out = head.len() + tail.len() - start.len() - end.len();
    let left_out = left_out.saturating_add(stream.omitted as usize);
    let text = |bytes: &[u8]| element("pre").lines(&Bytes(bytes.to_vec()).to_string());
    let gap = (left_out > 0).then(|| {
        let gap = format!(
            "{} not shown; `attestry show` prints all that was kept",
            count(left_out, "byte")
        );
        element("p").class("cut").with(prose(&gap))
    });
    let caption = format!("{name}, {}", count(stream.length as usize, "byte"));
    let figure = element("figure").with(element("figcaption").with(caption)).with(text(start));
    Some(figure.with(gap).with((!end.is_empty()).then(|| text(end))))
}

/// A place to cut `bytes`, at or just before `at`, that is not inside a character.
fn boundary(bytes: &[u8], at: usize) -> usize {
    let at = at.min(bytes.len());
    let is_inside = |at: &usize| bytes.get(*at).is_some_and(|byte| byte & 0xc0 == 0x80);
    (at.saturating_sub(3)..=at).rfind(|at| !is_inside(at)).unwrap_or(at)
}
