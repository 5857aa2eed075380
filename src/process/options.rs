//! Where a command's output is shown.

/// Where a command's output goes while it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Echo {
    /// As if attestry were not there: our standard input, output and error are the command's.
    Through,
    /// Both streams go to our standard error, while that is open. There is no input.
    Stderr,
    /// Nowhere. There is no input.
    None,
}
