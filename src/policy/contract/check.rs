//! One check of a contract: its heading, its action and what it expects.

use super::lines::{self, Kind, Line};
use super::model::{ContractCheck, slug};
use super::remarks::{Remarks, resembles};

/// The words that an expectation can start with.
const KEYWORDS: [&str; 7] =
    ["exit", "stdout", "stderr", "contains", "matches", "jsonpath", "shell"];

/// Reads the check that `heading` opens.
pub fn read(
    stem: &str,
    heading: &Line<'_>,
    body: &[Line<'_>],
    remarks: &mut Remarks,
) -> ContractCheck {
    let (title, tags) = title_and_tags(heading, remarks);
    let slug = slug(&title);
    if slug.is_empty() {
        remarks.fault(
            heading.number,
            "this check has no name",
            "say in the heading what it proves",
        );
    }
    let (mut action, mut expect) = (None, None);
    for part in body.chunk_by(|_, next| !next.is_part()) {
        let (first, rest) = (&part[0], &part[1..]);
        part.iter().filter(|line| !line.is_part()).for_each(|line| refuse_slip(line, remarks));
        let Some((word, inline)) = first.label().filter(|_| first.is_part()) else { continue };
        if !inline.is_empty() {
            remarks.fault(first.number, "text follows the label", "move it to the next line");
        }
        let repeated = match word.as_str() {
            "action" => action.replace(read_action(rest, remarks)).is_some(),
            _ => expect.replace(read_expect(first, rest, remarks)).is_some(),
        };
        if repeated {
            let fix = "start each check with a heading of its own: `### What it proves`";
            remarks.fault(first.number, format!("`{title:.200}` has a second {word}"), fix);
        }
    }
    let action = action.flatten().unwrap_or_else(|| {
        let fix = "write `Action:`, and under it a command indented by four spaces";
        remarks.fault(heading.number, format!("the check `{title}` has no action"), fix);
        String::new()
    });
    ContractCheck {
        name: format!("{stem}/{slug}"),
        heading: title,
        line: heading.number,
        tags,
        action,
        expect: expect.unwrap_or_default(),
        failure_means: Vec::new(),
    }
}

/// A heading without the `[…]` notes at its end, and those notes.
pub fn without_notes(mut title: &str) -> (&str, Vec<&str>) {
    let mut notes = Vec::new();
    while let Some((before, note)) = title.strip_suffix(']').and_then(|t| t.rsplit_once('[')) {
        notes.push(note);
        title = before.trim_end();
    }
    notes.reverse();
    (title, notes)
}

fn title_and_tags(heading: &Line<'_>, remarks: &mut Remarks) -> (String, Vec<String>) {
    // Metatron also takes tags from the middle of a heading.
    let start = heading.text.to_ascii_lowercase().find("[tags:");
    let moved = start.and_then(|start| {
        let (before, rest) = heading.text.split_at(start);
        let (tags, after) = rest.split_once(']')?;
        Some(format!("{} {} {tags}]", before.trim(), after.trim()))
    });
    let (title, notes) = without_notes(moved.as_deref().unwrap_or(heading.text));
    let mut tags = Vec::new();
    let mut mistyped = ["[tags:", "(tags:"].iter().any(|s| title.to_lowercase().contains(s));
    for note in notes {
        let (word, list) = note.trim().split_once([':', ' ', '=']).unwrap_or((note, ""));
        if word.eq_ignore_ascii_case("tags") && note.contains(':') {
            let listed = list.split([',', ':']).map(str::trim).filter(|tag| !tag.is_empty());
            tags.extend(listed.map(String::from));
        } else {
            mistyped |= resembles(&word.to_lowercase(), "tags");
        }
    }
    if mistyped {
        remarks.fault(
            heading.number,
            "its tags cannot be read",
            "end the heading with `[tags: a, b]`",
        );
    }
    (title.trim().to_owned(), tags)
}

/// Refuses a near miss of a label, under which a script or a list would be read as prose.
fn refuse_slip(line: &Line<'_>, remarks: &mut Remarks) {
    if !matches!(line.kind, Kind::Text | Kind::Heading(_)) || line.bullet().is_some() {
        return;
    }
    let word = slug(line.text.split(':').next().unwrap_or_default());
    let alone = line.label().is_none_or(|(_, rest)| rest.is_empty());
    for (known, label) in [("action", "Action:"), ("expect", "Expect:")] {
        let longer = word.starts_with(known) && !word.contains('-');
        if word == known || (alone && (longer || resembles(&word, known))) {
            let fix = format!("write `{label}` on a line of its own");
            remarks.fault(line.number, format!("`{}` is not a label", line.text.trim()), fix);
        }
    }
}

fn read_action(lines: &[Line<'_>], remarks: &mut Remarks) -> Option<String> {
    let mut begun = false;
    for line in lines {
        begun |= matches!(line.kind, Kind::Indented | Kind::Fenced);
        let stray = begun && line.kind == Kind::Text && !line.text.starts_with(' ');
        if stray || (line.kind == Kind::Text && line.bullet().is_some()) {
            let fix = "indent a command by four spaces, put expectations under `Expect:`, and prose above `Action:`";
            remarks.fault(line.number, "this line is neither script nor expectation", fix);
            break;
        }
    }
    lines::script(lines, remarks)
}

fn read_expect(
    label: &Line<'_>,
    lines: &[Line<'_>],
    remarks: &mut Remarks,
) -> Vec<(usize, String)> {
    let fix = "write each expectation as a list item, such as `- exit 0`";
    let mut follows_item = false;
    for line in lines {
        let first = line.text.split_whitespace().next().unwrap_or_default().trim_matches('`');
        let is_meant =
            KEYWORDS.contains(&&*first.to_lowercase()) || first.starts_with(['-', '–', '•']);
        let is_flush = line.kind == Kind::Text && !line.text.starts_with(' ');
        let lost = match line.kind {
            _ if line.bullet().is_some() => false,
            Kind::Text | Kind::Indented if follows_item => is_flush || is_meant,
            Kind::Text => is_meant,
            Kind::Indented | Kind::Fence(_) => true,
            _ => false,
        };
        if lost {
            remarks.fault(line.number, "this line is not an expectation", fix);
        }
        follows_item = line.bullet().is_some() || (follows_item && line.is_prose());
    }
    let items = lines::bullets(lines);
    if items.is_empty() {
        remarks.fault(label.number, "nothing is listed under `Expect:`", fix);
    }
    items
}
