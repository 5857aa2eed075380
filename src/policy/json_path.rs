//! RFC 9535 paths, and how one is followed through a document that is too large to parse whole.

use std::collections::BTreeMap;

use serde_json::Value;
use serde_json::value::RawValue;
use serde_json_path::JsonPath;

use crate::error::{Error, Result};
use crate::format::json::parse_part;

/// Parsed, JSON can take eighty times the room of its text. So a longer array or object is taken
/// apart first, where the path allows that.
const PARSED_WHOLE: usize = if cfg!(test) { 0 } else { 64 << 10 };

#[derive(Clone, Debug)]
pub struct Path {
    pub source: String,
    whole: JsonPath,
}

/// One segment of a path.
struct Segment {
    /// What it selects among a value's children.
    own: JsonPath,
    /// It and all that follows.
    rest: JsonPath,
    /// It starts with `..`.
    descends: bool,
    selects: Selects,
}

#[derive(PartialEq)]
enum Selects {
    /// By name or position.
    ByPlace,
    /// By one filter, which looks at nothing but the child.
    ByContent,
    Otherwise,
}

/// The most `==` in a path, with the one that ends it. Each costs a parse.
pub const COMPARISONS: usize = 16;

/// Parsing a path recurses on its brackets, and takes twice as long for each nested filter. Each
/// `..` multiplies what it selects by the depth of a document that anyone may have written.
fn check_cost(path: &str) -> Result<()> {
    let bare: String = path.split_whitespace().collect();
    let count = |mark: &str| bare.matches(mark).count();
    let limits = [
        (path.len(), 4096, "bytes"),
        (count("[") + count("("), 16, "brackets"),
        (count("[?") + count(",?"), 6, "filters"),
        (count("=="), COMPARISONS - 1, "comparisons"),
        (count(".."), 2, "`..` segments"),
    ];
    match limits.into_iter().find(|(amount, max, _)| amount > max) {
        Some((_, max, what)) => {
            Err(Error::new(format!("over the limit of {max} {what} in a JSON path")))
        }
        None => Ok(()),
    }
}

fn parse(source: &str) -> Result<JsonPath> {
    JsonPath::parse(source).map_err(|e| Error::new(format!("the JSON path is invalid: {e}")))
}

impl Path {
    pub fn parse(source: &str) -> Result<Self> {
        check_cost(source)?;
        Ok(Self { source: source.into(), whole: parse(source)? })
    }

    pub fn query<'a>(&self, document: &'a Value) -> Vec<&'a Value> {
        self.whole.query(document).all()
    }

    /// Shows `visit` each value that it selects in `document`, in no special order. A value that was
    /// not parsed on the way comes as text.
    pub fn visit(&self, document: &RawValue, visit: &mut dyn FnMut(Found<'_>)) -> Result<()> {
        follow(&self.segments()?, document, visit)
    }

    /// The library does not show a path's parts. One ends wherever the text so far is a path too.
    fn segments(&self) -> Result<Vec<Segment>> {
        let source = &self.source;
        let is_path = |text: &str| JsonPath::parse(text.trim_ascii_end()).is_ok();
        let starts = source.match_indices(['.', '[']).map(|(at, _)| at);
        let bounds = starts.filter(|at| is_path(&source[..*at])).chain([source.len()]);
        let looks_at_root = source.contains('?') && source[1..].contains('$');
        let segment = |&[start, end]: &[usize; 2]| {
            let text = source[start..end].trim_ascii_end();
            let own = match text.strip_prefix("..") {
                Some(selectors) if selectors.starts_with('[') => format!("${selectors}"),
                Some(name) => format!("$.{name}"),
                None => format!("${text}"),
            };
            let is_list =
                own.match_indices(',').any(|(at, _)| is_path(&format!("{}]", &own[..at])));
            let is_filter = own.strip_prefix("$[").is_some_and(|it| it.trim().starts_with('?'));
            let selects = match own.contains('?') {
                _ if looks_at_root => Selects::Otherwise,
                false => Selects::ByPlace,
                true if is_filter && !is_list => Selects::ByContent,
                true => Selects::Otherwise,
            };
            let (own, rest) = (parse(&own)?, parse(&format!("${}", &source[start..]))?);
            Ok(Segment { own, rest, descends: text.starts_with(".."), selects })
        };
        Vec::from_iter(bounds).array_windows().map(segment).collect()
    }
}

/// A value that a path selects.
pub enum Found<'a> {
    Parsed(&'a Value),
    Text(&'a RawValue),
}

fn follow(path: &[Segment], value: &RawValue, visit: &mut dyn FnMut(Found<'_>)) -> Result<()> {
    let Some((segment, later)) = path.split_first() else {
        visit(Found::Text(value));
        return Ok(());
    };
    let text = value.get();
    let is_large = text.len() > PARSED_WHOLE && text.starts_with(['[', '{']);
    if !is_large || segment.selects == Selects::Otherwise {
        let value = parse_part(text)?;
        segment.rest.query(&value).into_iter().for_each(|found| visit(Found::Parsed(found)));
        return Ok(());
    }
    // The outline has each child's number in its place.
    let (children, outline): (Vec<&RawValue>, Value) = if text.starts_with('[') {
        let items: Vec<_> = parse_part(text)?;
        let outline = (0..items.len()).collect();
        (items, outline)
    } else {
        let (names, members): (Vec<String>, _) =
            parse_part::<BTreeMap<_, &RawValue>>(text)?.into_iter().unzip();
        (members, names.into_iter().zip(0_usize..).collect())
    };
    if segment.selects == Selects::ByPlace {
        for number in segment.own.query(&outline).iter().filter_map(|number| number.as_u64()) {
            follow(later, children[number as usize], visit)?;
        }
    }
    drop(outline);
    for child in children {
        if segment.selects == Selects::ByContent
            && !segment.own.query(&Value::Array(vec![parse_part(child.get())?])).is_empty()
        {
            follow(later, child, visit)?;
        }
        if segment.descends {
            follow(path, child, visit)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_json_path_has_limits_on_its_cost() {
        for (part, most) in [("[0]", 16), ("(", 16), ("[?", 6), (",?", 6), ("==", 15), ("..", 2)] {
            assert!(check_cost(&part.repeat(most)).is_ok(), "{part}");
            assert!(check_cost(&part.repeat(most + 1)).is_err(), "{part}");
        }
    }

    #[test]
    fn a_document_that_is_taken_apart_gives_the_values_of_the_whole() {
        let text = r#"{"a": [{"n": 1, "s": "x,y"}, {"n": 2, "a": [3, {"n": 4}]}, 5, []],
            "n": 2, "b.c": {"\u006e": null, "?": 6, "k": {"n": 2}}}"#;
        let (raw, whole): (&RawValue, Value) =
            (parse_part(text).unwrap(), parse_part(text).unwrap());
        let segments = [
            "",
            ".a",
            " .n",
            ".a\u{a0}",
            "..n",
            ".*",
            "..*",
            "..[0]",
            "[-1]",
            "[1:]",
            "[0,0]",
            "['b.c']",
            "['?']",
            "[?@.n]",
            "[ ?@.n > 1.5]",
            "..[?@.n == 2]",
            "[?@.n == $.n]",
            "[?@.s, 2]",
            "[0, ?@.a]",
            "[?match(@.s, 'x,.')]",
            "[?@.a[?@ == 3]]",
        ];
        let mut selected = 0;
        for a in segments {
            for (b, c) in segments.iter().flat_map(|b| ["", ".n", "[*]"].map(|c| (b, c))) {
                let path = Path::parse(&format!("${a}{b}{c}")).unwrap();
                let mut found = Vec::new();
                let mut keep = |value: Found<'_>| {
                    found.push(match value {
                        Found::Parsed(value) => value.to_string(),
                        Found::Text(text) => parse_part::<Value>(text.get()).unwrap().to_string(),
                    })
                };
                path.visit(raw, &mut keep).unwrap();
                let mut expected: Vec<_> =
                    path.query(&whole).iter().map(|it| it.to_string()).collect();
                found.sort();
                expected.sort();
                assert_eq!(found, expected, "{}", path.source);
                selected += found.len();
            }
        }
        assert!(selected > 500, "{selected}");
    }
}
