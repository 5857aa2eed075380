//! A contract's YAML front matter.

use super::model::Contract;
use super::remarks::{Remarks, resembles};
use crate::format::predicate::Confinement;
use crate::format::yaml::{self, Kind, Node};
use crate::format::{Span, TreePath, text};
use crate::policy::glob::Globs;
use crate::policy::reader::variable;

const TYPES: [&str; 2] = ["attestry contract", "Metatron Verification"];
const START: &str = "start the file with three lines: `---`, `type: attestry contract`, `---`";

/// Keys of a policy's check that would seem to be enforced here too.
const TABLE_ONLY: [&str; 10] = [
    "signers",
    "platforms",
    "env",
    "products",
    "junit",
    "min_tests",
    "require_tests",
    "sarif",
    "figures",
    "must_read",
];

/// Reads the front matter, and returns how many lines it takes up.
pub fn read(lines: &[&str], contract: &mut Contract, remarks: &mut Remarks) -> usize {
    let first = lines.iter().position(|line| !line.is_empty()).unwrap_or(0);
    if lines.get(first) != Some(&"---") {
        remarks.fault(first + 1, "it has no front matter, so it is not a contract", START);
        return 0;
    }
    let Some(end) = (first + 1..lines.len()).find(|at| matches!(lines[*at], "---" | "...")) else {
        remarks.fault(first + 1, "the front matter never ends", "close it with a line of `---`");
        return first + 1;
    };
    // With its opening line, so that YAML's line numbers are the file's.
    match yaml::parse(&lines[..end].join("\n")) {
        Ok(root) => keys(&root, first + 1, contract, remarks),
        Err(error) => remarks.faults.push((first + 1, error)),
    }
    end + 1
}

fn keys(root: &Node, line: usize, contract: &mut Contract, remarks: &mut Remarks) {
    match root.get("type").and_then(|node| Some((node.line, node.text()?))) {
        Some((_, name)) if TYPES.iter().any(|known| known.eq_ignore_ascii_case(name)) => {}
        Some((line, name)) => {
            remarks.fault(
                line,
                format!("`{name}` is not a type of contract"),
                text::suggest(name, TYPES),
            );
        }
        None => remarks.fault(line, "the front matter has no `type`", START),
    }
    for (key, node) in root.entries() {
        contract.front_matter.insert(key.clone(), node.to_json());
        match key.as_str() {
            "scope" => (contract.scope, contract.scope_line) = (scope(node, remarks), node.line),
            "timeout" if node.text().is_none_or(|text| text.parse::<Span>().is_err()) => {
                remarks.fault(
                    node.line,
                    "`timeout` is not a length of time",
                    "write it as 90s or 10m",
                );
            }
            "timeout" => {}
            "pass_env" => {
                let name = |text: &str| variable(text).ok();
                contract.pass_env = list(key, node, name, "write exact names", remarks);
            }
            "withhold" => {
                let name = |text: &str| variable(text).ok();
                contract.withhold = list(key, node, name, "write exact names", remarks);
            }
            "use_ignored" => {
                let glob = |text: &str| Globs::new(&[text]).is_ok().then(|| text.to_owned());
                contract.use_ignored = list(key, node, glob, "write globs from the root", remarks);
            }
            "sandbox" => {
                contract.sandbox = node.to_json().as_bool();
                if contract.sandbox.is_none() {
                    remarks.fault(node.line, "`sandbox` is neither true nor false", "write one");
                }
            }
            "confine" => {
                let kinds = Confinement::ALL.iter().copied();
                let kind = |text: &str| kinds.clone().find(|kind| kind.as_str() == text);
                let fix = format!("choose among {}", text::few(kinds.clone()));
                contract.confine = list(key, node, kind, &fix, remarks);
            }
            _ if TABLE_ONLY.contains(&key.as_str()) => remarks.warn(
                node.line,
                format!("`{key}` has no effect in a contract"),
                "define this check under [checks] in the policy",
            ),
            "source_refs" => {
                let paths =
                    node.items().iter().filter_map(|item| Some((item.line, item.text()?.into())));
                contract.source_refs = paths.collect();
            }
            _ => {
                let near = [
                    "scope",
                    "source_refs",
                    "timeout",
                    "pass_env",
                    "confine",
                    "sandbox",
                    "use_ignored",
                    "withhold",
                ]
                .into_iter()
                .find(|k| resembles(&key.to_lowercase(), k));
                if let Some(known) = near {
                    remarks.warn(
                        node.line,
                        format!("`{key}` has no effect"),
                        format!("did you mean `{known}`?"),
                    );
                }
            }
        }
    }
}

/// A list, or one item by itself, of which `read` must take each.
fn list<T>(
    key: &str,
    node: &Node,
    read: impl Fn(&str) -> Option<T>,
    fix: &str,
    remarks: &mut Remarks,
) -> Vec<T> {
    let items: Option<_> = node.items().iter().map(|item| read(item.text()?)).collect();
    items.unwrap_or_else(|| {
        remarks.fault(node.line, format!("`{key}` holds something that it cannot take"), fix);
        Vec::new()
    })
}

/// A scope that no path can lie in would switch the contract off whenever there is a base.
fn scope(node: &Node, remarks: &mut Remarks) -> Option<TreePath> {
    let text = node.text().unwrap_or_default().trim();
    let is_one_path = matches!(node.kind, Kind::Scalar { .. })
        && !text.contains(['*', '?', '\\', ',', '<', '\n']);
    if is_one_path && matches!(text, "" | "." | "./" | "/") {
        return None;
    }
    let path = TreePath::normalise(text).ok().filter(|_| is_one_path);
    if path.is_none() {
        let fix = "name one folder or file from the repository's root, such as services/orders";
        remarks.fault(node.line, "`scope` is not one path inside the tree", fix);
    }
    path
}
