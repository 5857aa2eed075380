//! How far from its anchor a secret is looked for.

/// How far before its anchor a secret may start.
pub const BEHIND: usize = 256;

/// How far after its anchor a secret may end, unless a known value is longer. A 16,384-bit RSA
/// key takes 13 KiB.
pub const AHEAD: usize = 32 * 1024;

/// The part of `text` that may be looked at from an anchor, and where that part starts.
pub fn window(text: &[u8], anchor: usize, ahead: usize) -> (&[u8], usize) {
    let start = anchor.saturating_sub(BEHIND);
    (&text[start..text.len().min(anchor + ahead)], start)
}
