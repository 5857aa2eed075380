//! The one glob dialect: anchored at the root, `*` within a folder, `**` across folders.

use std::path::Path;

use globset::{ErrorKind, GlobBuilder, GlobSet, GlobSetBuilder};

use super::links::Links;
use crate::error::{Error, Result};
use crate::format::text::clip;
use crate::format::{Change, Manifest, Mode, TreePath};

const WILDCARDS: [char; 5] = ['*', '?', '[', '{', '\\'];

/// A set of path patterns.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<String>,
    paths: GlobSet,
    /// The folders that a pattern matches whole.
    folders: GlobSet,
    /// The folders that a pattern leads through before any `**`.
    on_the_way: GlobSet,
    /// The patterns again, where a bracket or a brace may also stand for itself, as it does in
    /// `app/[id]/route.ts`. Only what forbids or requires is read so.
    verbatim: Option<Box<Self>>,
}

impl Globs {
    pub fn new<S: AsRef<str>>(patterns: &[S]) -> Result<Self> {
        let patterns =
            patterns.iter().map(|p| normalise(p.as_ref())).collect::<Result<Vec<_>>>()?;
        let bracketed = patterns.iter().filter(|pattern| pattern.contains(['[', '{']));
        let others: Vec<_> =
            bracketed.flat_map(|it| [false, true].map(|braces| verbatim(it, braces))).collect();
        let globs = Self::of(patterns)?;
        let verbatim = (!others.is_empty()).then(|| Self::of(others).map(Box::new)).transpose()?;
        Ok(Self { verbatim, ..globs })
    }

    fn of(patterns: Vec<String>) -> Result<Self> {
        let (mut paths, mut folders, mut on_the_way) = (Vec::new(), Vec::new(), Vec::new());
        for pattern in &patterns {
            paths.push(pattern.clone());
            // `never = [".github"]` must not pass for lack of a file with that very name.
            let literal = is_literal(pattern);
            if literal {
                paths.push(format!("{pattern}/**"));
            }
            let whole =
                pattern.strip_suffix("/**").or((literal || pattern == "**").then_some(pattern));
            folders.extend(
                whole.iter().flat_map(|folder| [(*folder).to_owned(), format!("{folder}/**")]),
            );
            on_the_way.extend(wild_folders(pattern));
        }
        let (paths, folders) = (compile(&paths)?, compile(&folders)?);
        Ok(Self { paths, folders, on_the_way: compile(&on_the_way)?, patterns, verbatim: None })
    }

    /// The patterns in normal form.
    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Whether the file matches; for a folder, whether everything that it could hold does.
    pub fn matches(&self, path: &TreePath) -> bool {
        if path.is_folder() {
            self.folders.is_match(path.as_path().components().as_path())
        } else {
            self.paths.is_match(path.as_path())
        }
    }

    /// Whether the file matches, be it with brackets or braces that stand for themselves.
    pub fn requires(&self, path: &TreePath) -> bool {
        self.matches(path) || self.verbatim.as_ref().is_some_and(|globs| globs.matches(path))
    }

    /// Whether `path` matches, or lies below a match. This is how a pattern that forbids or
    /// requires is read; one that permits takes [`Self::matches`].
    pub fn covers(&self, path: &TreePath) -> bool {
        let mut places = path.as_path().ancestors().filter(|place| *place != Path::new(""));
        places.any(|place| self.paths.is_match(place))
            || self.verbatim.as_ref().is_some_and(|globs| globs.covers(path))
    }

    /// Whether a change to `path`, which is now a `mode`, can change a file that is covered. A
    /// link or a submodule is one path, and stands for all that is below it.
    pub fn is_touched_by(&self, path: &TreePath, mode: Mode) -> bool {
        if self.is_empty() {
            return false;
        }
        let leads_there = |pattern: &String| Self::fixed_start(pattern).starts_with(path.as_path());
        let stands_for_more = matches!(mode, Mode::Symlink | Mode::Submodule);
        self.covers(path)
            || self.folders.is_match(path.as_path())
            || self.patterns.iter().any(leads_there)
            || (stands_for_more && self.on_the_way.is_match(path.as_path()))
            || self.verbatim.as_ref().is_some_and(|globs| globs.is_touched_by(path, mode))
    }

    /// Those of `changes` that touch these patterns, or what a covered link in `base` leads to.
    pub fn touched<'a>(&self, base: Option<&Manifest>, changes: &'a [Change]) -> Vec<&'a Change> {
        if self.is_empty() || changes.is_empty() {
            return Vec::new();
        }
        let links =
            base.map(|base| Links::reached(base, |link| self.is_touched_by(link, Mode::Symlink)));
        let is_touching = |&Change { path, mode, .. }: &&Change| {
            self.is_touched_by(path, *mode)
                || links.as_ref().is_some_and(|links| links.lead_to(path))
        };
        changes.iter().filter(is_touching).collect()
    }

    /// The leading segments of a pattern that hold no wildcard: where a search for it starts.
    pub fn fixed_start(pattern: &str) -> &Path {
        Path::new(match pattern.find(WILDCARDS) {
            Some(at) => &pattern[..pattern[..at].rfind('/').unwrap_or(0)],
            None => pattern,
        })
    }
}

/// The leading parts of a pattern that have a wildcard and no `**`: `a/*` for `a/*/b/**`.
fn wild_folders(pattern: &str) -> impl Iterator<Item = String> {
    let starts = pattern.match_indices('/').map(|(at, _)| &pattern[..at]);
    // A cut inside braces or brackets leaves no pattern.
    let is_whole = |start: &&str| GlobBuilder::new(start).backslash_escape(true).build().is_ok();
    let starts = starts.take_while(|start| !start.contains("**"));
    starts.filter(|start| !is_literal(start)).filter(is_whole).map(String::from)
}

/// Whether a backslash protects each of its wildcards.
fn is_literal(pattern: &str) -> bool {
    let mut rest = pattern.chars();
    while let Some(c) = rest.next() {
        if WILDCARDS.contains(&c) && (c != '\\' || rest.next().is_none()) {
            return false;
        }
    }
    true
}

fn normalise(pattern: &str) -> Result<String> {
    let path = TreePath::normalise(pattern)?.to_string();
    if path.starts_with('!') {
        return Err(Error::new(format!(
            "the glob {pattern:?} is negated, which globs here cannot be"
        ))
        .with_fix("list what should match; for a name that starts with `!`, write `\\!`"));
    }
    Ok(if pattern.ends_with('/') { format!("{path}/**") } else { path })
}

/// Spells out each `**` that shares a segment with other text, which globset reads as `*`.
fn crossing_folders(pattern: &str) -> String {
    let (mut spelled, mut rest, mut braces) = (String::new(), pattern, 0_usize);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            '*' => rest.len() - rest.trim_start_matches('*').len(),
            '[' => class_length(rest),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        let ends = |marks: [char; 2]| if braces > 0 { marks } else { ['/'; 2] };
        let opens = spelled.is_empty() || spelled.ends_with('/');
        let closes = after.is_empty() || after.starts_with('/');
        let is_segment = opens && (closes || after.starts_with(ends([',', '}'])))
            || after.starts_with('/') && spelled.ends_with(ends(['{', ',']));
        match token {
            "{" => braces += 1,
            "}" => braces = braces.saturating_sub(1),
            _ => {}
        }
        let is_stray = token.starts_with("**") && !(token == "**" && is_segment);
        spelled.push_str(if is_stray { "{*,*/**/*}" } else { token });
        rest = after;
    }
    spelled
}

/// A pattern in which each `[…]` also matches its own text. With `braces`, those match only
/// themselves.
fn verbatim(pattern: &str, braces: bool) -> String {
    let (mut spelled, mut rest) = (String::new(), pattern);
    while let Some(first) = rest.chars().next() {
        let length = match first {
            '\\' => rest.chars().take(2).map(char::len_utf8).sum(),
            '[' => class_length(rest),
            _ => first.len_utf8(),
        };
        let (token, after) = rest.split_at(length);
        let escaped = || token.chars().flat_map(|c| ['\\', c]).collect::<String>();
        match first {
            '[' => spelled.push_str(&format!("{{{token},{}}}", escaped())),
            '{' | '}' if braces => spelled.push_str(&escaped()),
            _ => spelled.push_str(token),
        }
        rest = after;
    }
    spelled
}

/// The length of the `[…]` at the start of `text`. Its first member may be `]`.
fn class_length(text: &str) -> usize {
    let first = if text[1..].starts_with(['!', '^']) { 2 } else { 1 };
    let end = text.bytes().enumerate().skip(first + 1).find(|(_, byte)| *byte == b']');
    end.map_or(text.len(), |(at, _)| at + 1)
}

fn compile(patterns: &[String]) -> Result<GlobSet> {
    let too_large = || {
        Error::new("the globs are too large or too deeply nested to compile")
            .with_fix("write fewer or shorter ones")
    };
    let invalid = |glob: &str, e: globset::Error| match e.kind() {
        ErrorKind::Regex(_) => too_large(),
        cause => Error::new(format!("the glob {:?} is invalid: {cause}", clip(glob, 200)))
            .with_fix("correct it; a backslash makes a wildcard literal"),
    };
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(
            GlobBuilder::new(&crossing_folders(pattern))
                .literal_separator(true)
                .backslash_escape(true)
                .build()
                .map_err(|e| invalid(pattern, e))?,
        );
    }
    set.build().map_err(|_| too_large())
}

/// Whether a `require_tests` pattern matches a test's name, or its name after any `::`. Only `*`
/// is special, since test names are full of brackets.
pub fn test_matches(pattern: &str, name: &str) -> bool {
    stars_match(pattern, name)
        || name.match_indices("::").any(|(at, _)| stars_match(pattern, &name[at + 2..]))
}

/// Whether `pattern`, in which `*` stands for any text, matches the whole of `name`.
pub fn stars_match(pattern: &str, name: &str) -> bool {
    let Some((first, rest)) = pattern.split_once('*') else { return pattern == name };
    let (middle, last) = rest.rsplit_once('*').unwrap_or(("", rest));
    let inner = name.strip_prefix(first).and_then(|name| name.strip_suffix(last));
    inner
        .and_then(|inner| {
            middle.split('*').try_fold(inner, |left, part| Some(left.split_once(part)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, path: &str) -> bool {
        Globs::new(&[pattern]).unwrap().matches(&TreePath::new(path).unwrap())
    }

    #[test]
    fn globs_are_anchored_and_a_star_stays_in_its_folder() {
        for (pattern, path, expected) in [
            ("*.md", "a.md", true),
            ("*.md", "docs/a.md", false),
            ("**/*.md", "a.md", true),
            ("**/*.md", "docs/deep/a\nb.md", true),
            ("src/*", "src/a/b.rs", false),
            ("./src/**", "src/a/b.rs", true),
            ("src/**", "other/src/b.rs", false),
            (".github", ".github/workflows/ci.yml", true),
            (".github/", ".github/workflows/ci.yml", true),
            (".github", ".githubs", false),
            (r"app/\[id\]", "app/[id]/page.tsx", true),
            (r"app/\\[id]", r"app/\i/page.tsx", false),
        ] {
            assert_eq!(matches(pattern, path), expected, "{pattern} on {path}");
        }
    }

    #[test]
    fn two_stars_cross_folders_wherever_they_stand() {
        for (pattern, matched, unmatched) in [
            ("**.pem", "k.pem certs/k.pem a/b/c/.pem", "k.pem/a"),
            ("ci/**.yml", "ci/a.yml ci/jobs/a.yml", "ci.yml other/ci/a.yml"),
            ("src**", "src src/a srcs/a/b", "a/src"),
            ("a**z/***", "az/b a/z/b ab/c/dz/e/f", "az a/b"),
            ("{**/a,b/**,c/**.d}", "a x/a b/x/y c/x/y.d", "xa c/x"),
            ("{**,x}.md", "a.md a/b.md", "a"),
            ("x/{**,y}", "x/a x/a/b", "y"),
            ("x/**,y", "x/a,y x/a/b,y", "x/a"),
            ("a,**/b", "a,/b a,x/y/b", "b"),
            (r"a\**", "a* a*b", "a*/b ab"),
            ("[]**]x", "*x ]x", "{x ,x a/x"),
            ("[ab**]x", "ax *x", ",x"),
            ("[a{]/**,z", "a/x/y,z", "a/x"),
            ("{a/**/b,c}", "a/b a/x/y/b", "a/xb"),
            ("{x,y}/**,z", "x/a,z y/a/b,z", "x/a"),
        ] {
            matched.split(' ').for_each(|path| assert!(matches(pattern, path), "{pattern} {path}"));
            unmatched
                .split(' ')
                .for_each(|path| assert!(!matches(pattern, path), "{pattern} {path}"));
        }
    }

    #[test]
    fn a_path_on_the_way_to_a_pattern_touches_it() {
        for (pattern, path, expected) in [
            (".github/**", ".github", true),
            ("**/.github/**", "app/.github", true),
            ("vendor/lib/src/*.c", "vendor/lib", true),
            ("vendor/lib/LICENSE", "vendor", true),
            ("vendor/lib/**", "vendor/li", false),
            ("vendor/lib/**", "vendor/other", false),
            ("**/*.pem", "vendor", false),
        ] {
            assert_eq!(touches(pattern, path, Mode::File), expected, "{pattern} by {path}");
        }
    }

    fn touches(pattern: &str, path: &str, mode: Mode) -> bool {
        Globs::new(&[pattern]).unwrap().is_touched_by(&TreePath::new(path).unwrap(), mode)
    }

    #[test]
    fn what_is_below_a_match_is_touched_though_it_does_not_match() {
        for pattern in ["crates/*/tests", "**/tests", "crates/{a,b}", "crates/*"] {
            assert!(touches(pattern, "crates/a/tests/deep/t.rs", Mode::File), "{pattern}");
            assert!(!matches(pattern, "crates/a/tests/deep/t.rs"), "{pattern}");
            assert!(!touches(pattern, "other/a/tests.rs", Mode::File), "{pattern}");
        }
    }

    #[test]
    fn only_a_link_or_submodule_stands_for_a_folder_that_a_wildcard_names() {
        for (mode, expected) in
            [(Mode::Symlink, true), (Mode::Submodule, true), (Mode::File, false)]
        {
            assert_eq!(touches("crates/*/tests/**", "crates/a", mode), expected, "{mode}");
            assert!(!touches("**/*.pem", "crates/a", mode));
            assert!(!touches("{a/b,c}/d", "crates/a", mode));
        }
    }

    #[test]
    fn a_folder_matches_only_if_all_that_it_could_hold_does() {
        assert!(matches("target/**", "target/"));
        assert!(matches("target/**", "target/debug/"));
        assert!(matches("**/__pycache__/**", "a/__pycache__/"));
        assert!(!matches("target/*", "target/"));
        assert!(!matches("target/debug/**", "target/"));
        assert!(!matches("*", "target/"));
    }

    #[test]
    fn brackets_and_braces_also_stand_for_themselves_where_a_glob_forbids() {
        for (pattern, path, other) in [
            ("app/[id]/route.ts", "app/[id]/route.ts", "app/[key]/route.ts"),
            ("app/[id]", "app/[id]/page.tsx", "app/id/page.tsx"),
            ("app/[[...slug]]/**", "app/[[...slug]]/a", "app/slug/a"),
            ("**/[id]/*.[ch]", "a/[id]/b.c", "a/[id]/b.o"),
            ("{app,lib}/[id]/*", "lib/[id]/a", "src/[id]/a"),
            ("{{name}}/[id].py", "{{name}}/[id].py", "{{other}}/[id].py"),
        ] {
            assert!(touches(pattern, path, Mode::File), "{pattern}");
            assert!(!touches(pattern, other, Mode::File), "{pattern}");
            assert!(!matches(pattern, path), "{pattern} permits {path}");
        }
        assert!(touches("app/[id]/route.ts", "app/i/route.ts", Mode::File));
        assert!(touches("app/[id]/route.ts", "app/[id]", Mode::Symlink));
    }

    #[test]
    fn a_glob_cannot_leave_the_tree() {
        for pattern in ["../x", "src/../x", "/etc/*", "", "!src/**", "./!src", "a[b"] {
            assert!(Globs::new(&[pattern]).is_err(), "{pattern}");
        }
    }

    #[test]
    fn test_patterns_match_from_any_separator() {
        assert!(test_matches("auth::*", "app::auth::login"));
        assert!(test_matches("login[a*]", "auth::login[admin]"));
        assert!(test_matches("a*b*c", "a-b-c"));
        assert!(!test_matches("auth::*", "app::oauth::login"));
        assert!(!test_matches("ab*ba", "aba"));
    }
}
