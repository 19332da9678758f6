import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tasks.schema.yaml_text import as_yaml
from tasks.workspace_file import reader
from tasks.workspace_file.reader import line_of, read_yaml
from workspaces.errors import Refusal

LEVELS = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
TEXTS = st.text() | st.lists(
    st.sampled_from([*" \n\t\r#:-?|>'\"\\{}[],&*!%@`a$é\x85\u2028\ufeff", "---", "...", "<<"])
).map("".join)


def test_values_are_the_text_as_typed():
    assert read_yaml("[007, 1.10, no, 2026-03-01, ~, 1:30]") == ["007", "1.10", "no", "2026-03-01", "~", "1:30"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows(encoding):
    document = read_yaml("name: Zoë\r\nsql: |\r\n  one\r\n  two\r\nlast: x\r\n".encode(encoding))
    assert document == {"name": "Zoë", "sql": "one\ntwo\n", "last": "x"}
    assert line_of(document, ("last",)) == 5


def test_aliases_and_merges():
    document = read_yaml("a: &a {level: 2, empty: true}\nb: {level: 3, <<: *a}\nc: *a")
    assert document["b"] == {"level": "3", "empty": "true"}
    assert document["c"] == document["a"]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("a: 1\nb: 2\na: 3", "Line 3: The key a already appears on line 1"),
        ("a: 1\nb: {value: ${x}}", "Line 2: .*put quotes"),
        ("a:\n\tb: 1", "Line 2: .*Indent with spaces"),
        ("a:\xa01\nb: 2", "no-break space"),
        ("```yaml\na: 1\n```", "Remove the ```"),
        ("a: 1\nset: {n: coalesce(n, 0), m: 1}", "Line 2: Inside {…} a comma ends a text"),
        ("a: \ud800", "not readable text"),
        ("a: 1\n---\nb: 2", "Line 2: A second YAML document"),
        ("a: !!python/name:os.getcwd x", "tags are not supported"),
        ("a: &a [*a]", "names no anchor"),
        ("a: 1\nb: Zoë x".encode("cp1252"), "Line 2: .*UTF-8"),
        ("[" * 1_000_000, "deeper than 32|nesting depth"),
        ("[" * 33, "deeper than 32"),
        ("- " * 100_000 + "x", "deeper than 32"),
        ("a0: &a0 x\n" + "".join(f"a{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 50)), "deeper than 32"),
        ("a0: &a0 x\n" + LEVELS, "aliases written out"),
        (f"a: &a {'x' * 100_000}\nb: [{'*a, ' * 1000}]", "aliases written out"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_refusals(source, message):
    with pytest.raises(Refusal, match=message):
        read_yaml(source)


def test_size_limit():
    with pytest.raises(Refusal, match="larger than 64 MiB"):
        read_yaml(b" " * (reader.MAX_BYTES + 1))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(TEXTS, TEXTS)
def test_any_text_is_read_as_it_was_written(key, text):
    document = {
        "sql": text,
        "list": [text, {"sql": text}, {key: text}],
        "flat": [text],
        "inner": {key: text},
        "z": text,
    }
    assert read_yaml(as_yaml(document)) == document
