//! §6, Figures: the numbers that runs on the candidate recorded, against those in reports.

use std::collections::BTreeMap;

use crate::format::predicate::{Document, Mention};
use crate::format::text::few;
use crate::verify::runs::context::Context;
use crate::verify::verdict::{Code, Problem};

/// How a stated number stands to the recorded ones.
pub enum Agreement {
    Supported,
    Unsupported,
    /// With what was recorded instead.
    Contradicted(String),
}

/// The values of one figure, sorted.
#[derive(Default)]
struct Values {
    /// From runs that may speak for the candidate.
    vouched: Vec<f64>,
    /// From every run: the others can contradict a number, but never support one.
    all: Vec<f64>,
}

impl Values {
    fn compare(&self, stated: f64, slack: f64) -> Agreement {
        let agrees = |value: &f64| (value - stated).abs() <= slack;
        let nearest = self.vouched.partition_point(|value| *value < stated && !agrees(value));
        if self.vouched.get(nearest).is_some_and(agrees) {
            Agreement::Supported
        } else if self.all.first().into_iter().chain(self.all.last()).all(agrees) {
            Agreement::Unsupported
        } else {
            let shown = if self.vouched.is_empty() { &self.all } else { &self.vouched };
            Agreement::Contradicted(few(shown))
        }
    }
}

/// By name, as [`words`] writes it.
pub struct Figures(BTreeMap<String, Values>);

/// A name in lower case, with single spaces for whatever parts its words.
fn words(name: &str) -> String {
    name.to_lowercase()
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join(" ")
}

impl Figures {
    pub fn of(context: &Context<'_>) -> Self {
        let mut figures: BTreeMap<String, Values> = BTreeMap::new();
        for name in context.policy.checks.iter().flat_map(|spec| spec.figures.keys()) {
            figures.entry(words(name)).or_default();
        }
        for run in context.candidate_runs().into_iter().filter(|run| run.defined) {
            for (name, found) in run.check.figures.iter().filter(|(_, found)| !found.is_empty()) {
                let values = figures.entry(words(name)).or_default();
                values.all.extend(found);
                if context.supports(run) {
                    values.vouched.extend(found);
                }
            }
        }
        for list in figures.values_mut().flat_map(|values| [&mut values.all, &mut values.vouched]) {
            list.sort_by(f64::total_cmp);
            list.dedup();
        }
        Self(figures)
    }

    pub fn compare(&self, name: &str, stated: f64) -> Agreement {
        self.0
            .get(&words(name))
            .map_or(Agreement::Unsupported, |values| values.compare(stated, 0.0))
    }

    /// The figure with the longest name that is the last words of `label`.
    fn labelled(&self, label: &str) -> Option<(&String, &Values)> {
        let label = words(label);
        let mut starts = [0].into_iter().chain(label.match_indices(' ').map(|(at, _)| at + 1));
        starts.find_map(|at| self.0.get_key_value(&label[at..]))
    }

    /// The figure that a number in prose is about, if any, and how the two agree.
    pub fn compare_mention(&self, mention: &Mention) -> Option<(&String, Agreement)> {
        let (name, values) = self.labelled(&mention.label)?;
        // Prose may round: 42% is true of 42.04.
        let slack = 0.5 * 0.1_f64.powi(mention.decimals.into()) * (1.0 + 1e-9);
        Some((name, values.compare(mention.value, slack)))
    }

    /// The numbers in a review's bound documents that contradict the recorded ones.
    pub fn contradictions(&self, documents: &[Document]) -> Vec<Problem> {
        let mut problems = Vec::new();
        // A brief is written before the work, so its numbers are about another tree.
        for document in documents.iter().filter(|document| document.name != "brief") {
            for mention in &document.mentions {
                if let Some((name, Agreement::Contradicted(recorded))) =
                    self.compare_mention(mention)
                {
                    let message = format!(
                        "line {} of the bound {} gives {name} as {}, but {recorded} was recorded",
                        mention.line, document.name, mention.value
                    );
                    let fix = "correct the document, and have it reviewed again";
                    problems.push(Problem::new(Code::FalseClaim, message, fix));
                }
            }
        }
        problems
    }
}
