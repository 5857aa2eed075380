//! The examples of a Python docstring, in the form that `reading::doctests` gives them.

use super::Walk;
use crate::reading::outline::Form;
use crate::reading::syntax::Node;

impl<'a> Walk<'a> {
    /// Each example is an assertion, and each of its options a mark. They share their variables.
    pub(super) fn examples(&mut self, docstring: Node<'a>) {
        self.place.scope = Some(docstring);
        for example in docstring.children() {
            let Some(block) = example.child(&["consequence"]) else { continue };
            let options = example.child(&["condition"]).into_iter().flat_map(Node::named_children);
            let mut is_skipped = false;
            for option in options {
                is_skipped |= option.content() == "+SKIP";
                let mark = self.mark(option);
                self.around.push(mark);
            }
            let only_imports =
                block.children().all(|it| it.kind().starts_with("import") || it.text() == "\"\"");
            let at = self.assertion(example, Form::Check, vec![block]);
            self.outline.assertions[at].is_demanded = !is_skipped && !only_imports;
            self.around.clear();
            if !is_skipped {
                self.children(block);
            }
        }
    }
}
