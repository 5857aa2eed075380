//! Reading back a command's spooled output without copying it into memory.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, BufWriter, Write};

use memmap2::Mmap;

use crate::error::{Error, Result};
use crate::format::colour;

/// The bytes of an unlinked temporary file that nothing writes to any more.
pub fn map(file: &File) -> Result<Mmap> {
    // SAFETY: the file has no name, and this process, which holds its only descriptor, has
    // finished writing to it; so it cannot change or shrink while it is mapped.
    unsafe { Mmap::map(file) }
        .map_err(|e| Error::new(format!("cannot read back the command's output: {e}")))
}

/// Output without its colour codes.
pub enum Shown<'a> {
    /// It had none.
    Whole(&'a [u8]),
    Stripped(Mmap),
}

impl<'a> Shown<'a> {
    pub fn of(output: &'a [u8]) -> Result<Self> {
        if !colour::may_be_in(output) {
            return Ok(Self::Whole(output));
        }
        let write = || {
            let mut file = BufWriter::new(tempfile::tempfile()?);
            colour::shown(output).try_for_each(|text| file.write_all(text))?;
            file.into_inner().map_err(io::Error::from)
        };
        let file = write().map_err(|e| Error::io("write to", &std::env::temp_dir(), &e))?;
        map(&file).map(Self::Stripped)
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Whole(bytes) => bytes,
            Self::Stripped(bytes) => bytes,
        }
    }
}
