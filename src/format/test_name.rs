//! A test's name without what differs from run to run (`spec/format.md`, "Names of tests").

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{Time, colour};

/// No time zone is further from UTC, and few runs last longer.
const NEAR_SECONDS: u64 = 24 * 60 * 60;

const MOMENT_DIGITS: usize = 14;

/// A date with a time of day, as `20300101100000` or as ISO 8601 writes it.
static MOMENT: LazyLock<Regex> = LazyLock::new(|| {
    let date = "(20[0-9]{2})-?([0-9]{2})-?([0-9]{2})";
    let clock = "([0-9]{2})[:-]?([0-9]{2})[:-]?([0-9]{2})";
    Regex::new(&format!(r"{date}[T _-]?{clock}(?:[.,]?[0-9]+)?")).expect("the pattern is valid")
});

/// How Python, Ruby, Perl and Java print an object that has no text of its own.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    let before = r" at |#<[A-Za-z0-9_:]+:|>:|(?:HASH|ARRAY|CODE|SCALAR|REF|GLOB)\(";
    let java = r"([A-Z][A-Za-z0-9_$]*;?@|\[[A-Z]@)[0-9a-f]{5,8}(?-u:\b)";
    let pattern = &format!("({before})0x[0-9a-fA-F]{{6,}}|{java}");
    Regex::new(pattern).expect("the pattern is valid")
});

/// `name` without colour codes, memory addresses and the time of its run, which began at `started`.
pub fn steady(name: Cow<'_, str>, started: Time) -> Cow<'_, str> {
    // Few names have the digits of a time or the mark of an address, and the patterns take a while.
    let has_time = name.bytes().filter(u8::is_ascii_digit).count() >= MOMENT_DIGITS;
    if !has_time
        && !name.contains('@')
        && !name.contains("0x")
        && !colour::may_be_in(name.as_bytes())
    {
        return name;
    }
    let name = colour::strip(&name);
    let own_start = name.rfind("::").unwrap_or(0);
    let name = MOMENT.replace_all(&name, |found: &Captures<'_>| {
        let (text, [year, month, day, hour, minute, second]) = found.extract();
        let time = format!("{year}-{month}-{day}T{hour}:{minute}:{second}Z").parse::<Time>();
        // In the test's own name a time is mostly a parameter, which tells it from its neighbours.
        let is_of_run = |time: Time| {
            found.get_match().start() < own_start
                || time.unix().abs_diff(started.unix()) <= NEAR_SECONDS
        };
        if time.is_ok_and(is_of_run) { "<time>" } else { text }.to_owned()
    });
    ADDRESS.replace_all(&name, "$1$2<address>").into_owned().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_differs_between_runs_goes_and_parameters_stay() {
        let steady =
            |name: &'static str| steady(name.into(), "2026-12-01T10:00:00Z".parse().unwrap());
        for (name, expected) in [
            ("t.Cart-20300101100000::t.Cart::a", "t.Cart-<time>::t.Cart::a"),
            ("run 2030-01-01T10:00:00.123Z::a", "run <time>Z::a"),
            ("t::a[2026-12-01 11:00:00.5]", "t::a[<time>]"),
            ("t::a[<function f at 0x7f743e5fc580>]", "t::a[<function f at <address>>]"),
            ("t::[1] [Ljava.lang.String;@1b6d3586", "t::[1] [Ljava.lang.String;@<address>"),
            ("is #<Shop::Order:0x00007f3a1c0b8e28 @n=1>", "is #<Shop::Order:<address> @n=1>"),
            ("#<#<Class:0x000055d0c1>:0x000055d0c2>", "#<#<Class:<address>>:<address>>"),
            ("isa Cart=HASH(0x55d0c1a2b3c8)", "isa Cart=HASH(<address>)"),
            ("\x1b[32ma\x1b[0m", "a"),
        ] {
            assert_eq!(steady(name), expected);
        }
        for name in [
            "t::a[2020-02-29T10:00:00]",
            "20309901100000::a",
            "t::a[0xdeadbeef, me@abcdef, id:0xdeadbeef]",
        ] {
            assert_eq!(steady(name), name);
        }
    }
}
