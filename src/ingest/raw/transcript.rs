//! A shell script's transcript: `$ COMMAND`, its output, `exit: N`, and a checksum of all that.

use super::model::{Raw, RawCommand, RawError};
use crate::format::{Bytes, Digest, text};
use crate::ingest::input::at_line;

const BOM: &[u8] = "\u{feff}".as_bytes();

/// `None` if the file is not a transcript.
pub fn read(bytes: &[u8]) -> Option<Result<Raw, RawError>> {
    let decoded = text::transcode(bytes).ok()?;
    let unmarked = decoded.strip_prefix(BOM).unwrap_or(&decoded);
    unmarked.trim_ascii_start().starts_with(b"$ ").then(|| {
        let (body, sum) = split_last_line(&decoded);
        let line = text::line_of(body, body.len());
        let stated = value(sum, "sha256:")
            .and_then(|hex| Digest::from_hex(&hex.split_whitespace().next()?.to_ascii_lowercase()))
            .ok_or_else(|| {
                at_line(line, "the transcript is cut short: it does not end in `sha256: HEX`")
                    .with_fix("end it with the SHA-256 of all the bytes before that line")
            })?;
        // The sum may have been taken before a shell or editor added a mark or line endings.
        let unmarked = body.strip_prefix(BOM).unwrap_or(body);
        let unix = without_crlf(unmarked);
        let summed = [body, unmarked, &unix, unix.trim_ascii_start()];
        if !summed.iter().any(|form| Digest::of(form) == stated) {
            return Err(RawError::Checksum(
                at_line(line, "the checksum does not match: the transcript has been changed")
                    .with_fix("run the command again, and do not edit its transcript"),
            ));
        }
        parse(if Digest::of(&unix) == stated { &unix } else { unmarked })
    })
}

fn parse(body: &[u8]) -> Result<Raw, RawError> {
    let (run, ending) = split_last_line(body);
    // The last status would be taken for the first command's.
    let lines = run.split(|byte| *byte == b'\n').zip(1..);
    let mut after_a_status = lines.skip_while(|(line, _)| status(line).is_none());
    if let Some((_, number)) = after_a_status.find(|(line, _)| line.starts_with(b"$ ")) {
        let second = at_line(number, "a second command follows an exit status");
        return Err(second.with_fix("write a transcript for each, or a JSON record").into());
    }
    let exit_code = status(ending).ok_or_else(|| {
        at_line(text::line_of(run, run.len()), "the transcript has no exit status")
            .with_fix("write `exit: N` on the line before the checksum")
    })?;
    let run = run.trim_ascii_start();
    let (first, output) = run.split_at(memchr::memchr(b'\n', run).map_or(run.len(), |at| at + 1));
    let command = value(first, "$ ").filter(|command| !command.is_empty()).ok_or_else(|| {
        at_line(1, "the command is empty or not UTF-8").with_fix("start with `$ ` and the command")
    })?;
    Ok(Raw {
        name: None,
        command: RawCommand::Line(command.to_owned()),
        exit_code,
        stdout: Bytes(output.to_vec()),
        stderr: Bytes::default(),
        started: None,
        finished: None,
        tree: None,
        full: None,
    })
}

/// What comes before the last line that is not blank, and that line.
fn split_last_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    let bytes = bytes.trim_ascii_end();
    bytes.split_at(memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1))
}

fn status(line: &[u8]) -> Option<i32> {
    value(line, "exit:")?.parse().ok()
}

fn value<'a>(line: &'a [u8], label: &str) -> Option<&'a str> {
    Some(str::from_utf8(line).ok()?.trim_start().strip_prefix(label)?.trim())
}

fn without_crlf(bytes: &[u8]) -> Vec<u8> {
    let kept = (0..bytes.len()).filter(|at| !bytes[*at..].starts_with(b"\r\n"));
    kept.map(|at| bytes[at]).collect()
}
