//! Raw records: runs that were made elsewhere and are not signed yet.

mod model;
#[cfg(test)]
mod tests;
mod transcript;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::input;
use crate::error::{Error, Result};
use crate::format::limits::LINE;
use crate::format::predicate::{Definition, Stream};
use crate::format::{Bytes, Digest, Time, Tree, text};
pub use model::{Full, Raw, RawCommand, RawError};

const FORM: &str = r#"a raw record looks like {"name": "test", "command": ["cargo", "test"], "exit_code": 0}, or is a transcript that starts with `$ `"#;

/// A raw record, as `attestry wrap` reads it and `attestry run --raw` writes it.
#[derive(Debug, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Input {
    /// The name of the check.
    name: String,
    command: RawCommand,
    exit_code: i32,
    stdout: Option<Bytes>,
    stderr: Option<Bytes>,
    #[serde(default, deserialize_with = "input::time")]
    started: Option<Time>,
    #[serde(default, deserialize_with = "input::time")]
    finished: Option<Time>,
    /// The tree that the command ran on; without it, the current one.
    tree: Option<Digest>,
    /// Written by `run --raw`, together with `record`.
    definition: Option<Definition>,
    /// Written by `run --raw`. The other keys must agree with it.
    record: Option<Full>,
}

impl Input {
    fn of(full: &Full) -> Result<Self> {
        let tree = full.subject.first().and_then(Tree::from_subject);
        let tree = tree.ok_or_else(|| Error::new("the first subject of `record` is not a tree"))?;
        let check = &full.check;
        Ok(Self {
            name: check.name.clone(),
            command: RawCommand::Argv(check.definition.argv()),
            exit_code: check.ending.status(),
            stdout: Some(shown(&check.stdout)),
            stderr: Some(shown(&check.stderr)),
            started: Some(check.started),
            finished: Some(check.finished),
            tree: Some(tree.digest),
            definition: Some(check.definition.clone()),
            record: None,
        })
    }

    /// The first key that says something other than `record` does.
    fn contradiction(&self, full: &Full) -> Result<Option<&'static str>> {
        let real = Self::of(full)?;
        let keys = [
            ("name", self.name == real.name),
            ("command", self.command == real.command),
            ("exit_code", self.exit_code == real.exit_code),
            ("stdout", self.stdout == real.stdout),
            ("stderr", self.stderr == real.stderr),
            ("started", self.started == real.started),
            ("finished", self.finished == real.finished),
            ("tree", self.tree == real.tree),
            ("definition", self.definition == real.definition),
        ];
        Ok(keys.into_iter().find(|(_, agrees)| !agrees).map(|(key, _)| key))
    }

    fn into_raw(self) -> Result<Raw> {
        let refuse = |cause: &str, fix| Err(Error::new(cause).with_fix(fix));
        let unedited = "use the file as `attestry run --raw` wrote it";
        match &self.record {
            Some(full) => {
                if let Some(key) = self.contradiction(full).map_err(|e| e.with_fix(unedited))? {
                    return refuse(
                        &format!("`{key}` contradicts the rest of the record"),
                        unedited,
                    );
                }
            }
            None if self.definition.is_some() => {
                return refuse("it has a `definition` but no `record` to back it", unedited);
            }
            None => {}
        }
        let no_command = match &self.command {
            RawCommand::Argv(argv) => argv.0.first().is_none_or(Bytes::is_empty),
            RawCommand::Line(line) => line.trim().is_empty(),
        };
        if no_command || self.name.trim().is_empty() {
            return refuse(
                &format!("`{}` is empty", if no_command { "command" } else { "name" }),
                FORM,
            );
        }
        // attestry's own record stands as it is, even if the clock was set back during the run.
        let backwards = self.started.zip(self.finished).is_some_and(|(from, to)| to < from);
        if backwards && self.record.is_none() {
            return refuse(
                "`finished` is before `started`",
                "correct the times, or leave them out",
            );
        }
        Ok(Raw {
            name: Some(self.name),
            command: self.command,
            exit_code: self.exit_code,
            stdout: self.stdout.unwrap_or_default(),
            stderr: self.stderr.unwrap_or_default(),
            started: self.started,
            finished: self.finished,
            tree: self.tree,
            full: self.record,
        })
    }
}

fn shown(stream: &Stream) -> Bytes {
    let gap = match stream.omitted {
        0 => String::new(),
        omitted => format!("\n[{omitted} bytes omitted]\n"),
    };
    Bytes([&stream.head.0, gap.as_bytes(), &stream.tail.0].concat())
}

/// Reads one JSON object, JSON Lines, or a transcript. There is at least one record.
pub fn read(bytes: &[u8]) -> std::result::Result<Vec<Raw>, RawError> {
    if let Some(raw) = transcript::read(bytes) {
        return raw.map(|raw| vec![raw]);
    }
    let text = input::decode(bytes, FORM)?;
    input::refuse_wrapped(&text)?;
    let mut values = serde_json::Deserializer::from_str(&text).into_iter::<&RawValue>();
    let (mut records, mut line, mut counted) = (Vec::new(), 1, 0);
    while let Some(value) = values.next() {
        let value = value.map_err(|e| input::explain(&e, 1, FORM))?.get();
        let start = values.byte_offset() - value.len();
        line += text::line_of(&text.as_bytes()[counted..], start - counted) - 1;
        counted = start;
        let record: Input = input::object(value, line, FORM)?;
        records.push(record.into_raw().map_err(|e| e.at(format_args!("line {line}")))?);
    }
    Ok(records)
}

/// One line, with its newline, from which [`read`] rebuilds `full`.
pub fn write(full: &Full) -> Result<Vec<u8>> {
    let line = serde_json::to_vec(&Input { record: Some(full.clone()), ..Input::of(full)? });
    let mut line = line.map_err(|e| Error::new(format!("cannot write JSON: {e}")))?;
    LINE.check(line.len() as u64)?;
    line.push(b'\n');
    Ok(line)
}
