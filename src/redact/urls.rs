//! Finding the user and password in a URL. Logs are full of URLs that have neither, so the search
//! starts from each `@`.

use std::ops::Range;

use memchr::memchr;

use super::shapes::{in_url, run};
use super::window::AHEAD;

const ANCHOR: &[u8] = b"://";

/// Reports the credentials of each URL whose `://` starts among `anchors`.
pub fn find(text: &[u8], anchors: Range<usize>, found: &mut impl FnMut(Range<usize>)) {
    let mut at = anchors.start;
    while let Some(offset) = memchr(b'@', &text[at..]) {
        let before = &text[at..at + offset];
        let start = before.iter().rposition(|byte| !in_authority(*byte)).map(|last| at + last + 1);
        at += offset + run(&text[at + offset..], in_authority).len();
        if let Some(start) = start.filter(|start| text[..*start].ends_with(ANCHOR)) {
            let anchor = start - ANCHOR.len();
            let length = user(&text[start..at.min(anchor + AHEAD)]);
            if let Some(length) = length.filter(|_| anchors.contains(&anchor)) {
                found(start..start + length);
            }
        }
    }
}

fn in_authority(byte: u8) -> bool {
    in_url(byte) && !matches!(byte, b'/' | b'?')
}

/// The length of the user and password both, since either may be the token. A short name alone,
/// as in `ssh://git@host`, is no secret.
fn user(authority: &[u8]) -> Option<usize> {
    let user = &authority[..authority.iter().rposition(|byte| *byte == b'@')?];
    (user.contains(&b':') || user.len() >= 16).then_some(user.len())
}
