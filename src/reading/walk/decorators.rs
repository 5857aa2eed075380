//! The decorators, attributes and annotations that are known to leave a test running and able to
//! fail. Any other may wrap the test or switch it off, and so is a mark.

use crate::format::predicate::Language;
use crate::reading::bindings::Bindings;
use crate::reading::idioms::{Attribute, Chain, has_word, is_collection, is_one_of, is_skip};
use crate::reading::syntax::Node;

const PYTHON_PACKAGES: &str = "pytest pytest_asyncio unittest mock hypothesis parameterized ddt \
    freezegun time_machine responses respx requests_mock moto django allure typing \
    typing_extensions abc dataclasses";

/// Python's own, and those that come through `import *`.
const PYTHON_NAMES: &str = "staticmethod classmethod mark parametrize given example patch";

/// These make something else of a function, which is fine for a helper, but not for a test.
const PYTHON_CONVERTERS: &str = "fixture property setter cached_property cache lru_cache wraps \
    contextmanager asynccontextmanager overload composite";

const RUST: &str = "test cfg allow expect warn deny forbid doc inline cold must_use track_caller \
    deprecated derive macro_use macro_export async_trait rstest case values fixture timeout \
    test_case test_matrix serial parallel traced_test wasm_bindgen_test quickcheck proptest bench \
    coverage";

const RUST_CRATES: &str = "rustfmt clippy tokio async_std actix_rt actix_web sqlx test_log rstest \
    serial_test test_case tracing_test wasm_bindgen_test async_trait";

const JAVA: &str = "Test ParameterizedTest RepeatedTest TestFactory TestTemplate Nested DisplayName \
    DisplayNameGeneration Tag Tags Category Order TestMethodOrder FixMethodOrder TestInstance \
    Timeout Execution Isolated ResourceLock Override SuppressWarnings Deprecated SafeVarargs \
    SneakyThrows Slf4j NullMarked ValueSource CsvSource CsvFileSource MethodSource FieldSource \
    EnumSource ArgumentsSource NullSource EmptySource NullAndEmptySource SpringBootTest WebMvcTest \
    DataJpaTest AutoConfigureMockMvc ContextConfiguration ActiveProfiles TestPropertySource \
    DirtiesContext Transactional Sql WithMockUser MockitoSettings";

/// What `@RunWith` and `@ExtendWith` may name.
const JAVA_RUNNERS: &str = "JUnit4 Parameterized MockitoJUnitRunner MockitoExtension SpringRunner \
    SpringJUnit4ClassRunner SpringExtension";

pub enum Effect {
    None,
    /// It makes a test something else, such as a fixture, whatever its arguments.
    Converts,
    Unknown,
}

fn python<'a>(decorator: Attribute<'a>, on: Node<'a>, bindings: &Bindings<'a>) -> Effect {
    let Some(expression) = decorator.0.named_children().next() else { return Effect::Unknown };
    let path = bindings.imports.resolve(expression, &Chain::of(expression).names);
    let (Some(first), Some(last)) = (path.first(), path.last()) else { return Effect::Unknown };
    if is_one_of(last, PYTHON_CONVERTERS) && (*first != "crate" || *last == "setter") {
        let is_test = on.child(&["name"]).is_some_and(|name| name.text().starts_with("test"));
        return if is_test { Effect::Converts } else { Effect::None };
    }
    // pytest skips a test that has no cases, and hypothesis one that has no phases.
    let cases = expression.child(&["arguments"]).and_then(|list| list.named_children().nth(1));
    let table = cases.filter(|it| decorator.has_cases() && is_collection(*it));
    let is_skipped =
        |row: Node<'_>| has_word(row.text(), "marks") && has_word(row.text(), "skip skipif xfail");
    let is_off = table.is_some_and(|it| it.named_children().all(is_skipped))
        || (*last == "settings" && has_word(expression.text(), "phases"));
    let is_known = is_one_of(first, PYTHON_PACKAGES) || is_one_of(first, PYTHON_NAMES);
    if is_known && !is_off && !is_skip(last) && *last != "flaky" {
        Effect::None
    } else {
        Effect::Unknown
    }
}

/// Whether the text of a Rust attribute, from its name on, is a known one.
fn is_known_in_rust(text: &str) -> bool {
    let path = &text[..text.find(['(', '=', ']', ')']).unwrap_or(text.len())];
    match path.trim().split_once("::") {
        Some((first, _)) => is_one_of(first, RUST_CRATES) || first == "case",
        None if path.trim() == "cfg_attr" => {
            let mut depth = 0;
            let mut arguments = text.split(|c| {
                depth += i32::from(c == '(') - i32::from(c == ')');
                c == ',' && depth == 1
            });
            let is_known = |it: &str| {
                !it.contains("cfg") && (it.trim_start().starts_with(')') || is_known_in_rust(it))
            };
            arguments.next().is_some() && arguments.all(is_known)
        }
        None => is_one_of(path.trim(), RUST),
    }
}

/// What an attribute that is no known mark does to the function, class or module that it is `on`.
pub fn effect<'a>(
    attribute: Attribute<'a>,
    on: Node<'a>,
    is_test: bool,
    bindings: &Bindings<'a>,
) -> Effect {
    let is_known = match on.language() {
        Language::Python => return python(attribute, on, bindings),
        Language::Rust => is_known_in_rust(attribute.0.text().trim_start_matches(['#', '[', ' '])),
        // Only the runner acts on an annotation, so one on a helper does nothing.
        Language::Java if !is_test && on.kind() != "class_declaration" => true,
        Language::Java if is_one_of(attribute.name(), "RunWith ExtendWith") => {
            let mut classes = attribute.0.descendants().filter(|it| it.kind() == "class_literal");
            classes.all(|class| class.descendants().any(|it| is_one_of(it.text(), JAVA_RUNNERS)))
        }
        Language::Java => is_one_of(attribute.name(), JAVA),
        _ => false,
    };
    if is_known { Effect::None } else { Effect::Unknown }
}
