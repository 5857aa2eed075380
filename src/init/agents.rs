//! The note that `init --agents` adds to AGENTS.md.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use crate::error::{Error, Result};
use crate::files;
use crate::format::limits::DOCUMENT;
use crate::format::text;
use crate::load::Observer;

/// With this line in the file, the note is never added again, however it has been edited.
const MARK: &str = "<!-- attestry -->";

/// Appends the note, in the file's own encoding and line endings. `contracts` is their folder.
pub fn add_note(root: &Path, contracts: &str, observer: &dyn Observer) -> Result<()> {
    let path = root.join("AGENTS.md");
    let is_new = path.symlink_metadata().is_err();
    if !is_new && !path.canonicalize().is_ok_and(|real| real.starts_with(root)) {
        return Err(Error::new(format!(
            "{} is a link to no file in this repository",
            path.display()
        ))
        .with_fix("replace the link with a file"));
    }
    let bytes = if is_new { Vec::new() } else { files::read(&path, DOCUMENT)? };
    let present = text::decode_lossy(&bytes);
    if present.contains(MARK) {
        observer.note("AGENTS.md has the note already");
        return Ok(());
    }
    let gap = match present.as_bytes() {
        [] | [.., b'\n', b'\n'] => "",
        [.., b'\n'] => "\n",
        _ => "\n\n",
    };
    let note = format!("{gap}{MARK}\n{}", include_str!("agents.md").replace("FOLDER", contracts));
    let note = if bytes.contains(&b'\r') { note.replace('\n', "\r\n") } else { note };
    let note: Vec<u8> = match text::encoding(&bytes).map_err(|e| e.at(path.display()))?.name() {
        "UTF-16LE" => note.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        "UTF-16BE" => note.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => note.into_bytes(),
    };
    let file = OpenOptions::new().append(true).create(true).open(&path);
    file.and_then(|mut file| file.write_all(&note)).map_err(|e| Error::io("write", &path, &e))?;
    observer.note("added a note on contracts to AGENTS.md");
    Ok(())
}
