//! A piece of documentation that holds examples.

/// A fenced example of Rust, or a docstring of Python, that is not yet parsed.
pub struct Excerpt {
    /// The number of its first line, from 1. Each later line of `text` is the next of the file.
    pub line: usize,
    pub text: String,
    pub is_run: bool,
}
