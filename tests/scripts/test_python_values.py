import pytest

from tests.scripts.texts import awkward_texts, for_each
from variables.placeholders import NUMBER, Value, ValueRefused
from variables.python import fill, find_names
from workspaces.errors import Refusal

LITERALS = [
    *("'${V}'", '"${V}"', "'''${V}'''", '"""${V}"""', "r'${V}'", "f'${V}'", "rf'''${V}'''", "'%%V%%'"),
    *("b'${V}'.decode()", "'' '${V}' f''", "f'{0}${V}'[1:]", "f'{\"${V}\"}'", "'#${V}'[1:]", "r'\\${V}'[1:]"),
    *("'%s${V}' % ''", "'{}${V}'.format('')", "('%s' + '${V}') % ''", "f'%s${V}' % ''", "'$${V}'[1:]"),
    *("'\\\\${V}'[1:]", "'\\0${V}'[1:]", "'\\${V}'[1:]"),
]


@pytest.mark.parametrize("literal", [*LITERALS, "${V}", "f'{${V}}'"])
def test_any_text_arrives_exactly_and_is_never_run(printed, literal):
    texts = [text for text in ["\0", *awkward_texts(literal)] if not NUMBER.fullmatch(text)]
    code, values = for_each(f"print(ascii({literal}))", texts)
    log = printed("python", code + "import os; print(os.listdir())", values)
    assert log.split("\n") == [*map(ascii, texts), "[]", ""]


def test_a_bare_number_is_a_number(printed):
    texts = ["5", "-5", "1.5", "1e3", "9" * 30, "0x10", "1_0", " 1", "nan", "True", "2026-03-01"]
    code, values = for_each("print(repr(${V}))", texts)
    expected = ["5", "-5", "1.5", "1000.0", "9" * 30, *map(repr, texts[5:])]
    assert printed("python", code, values).splitlines() == expected
    assert printed("python", "print(1-${x}, ${x}**2, ${x}.real)", {"x": "-5"}) == "6 25 -5\n"


@pytest.mark.parametrize(
    ("code", "text", "message"),
    [
        ("x_${v} = 1", "a", "expects a name"),
        ("${v} = 1", "a", "expects a name"),
        ("import ${v}", "os", "expects a name"),
        ("''.${v}", "strip", "expects a name"),
        ("${v}", "0.12345678901234567890123", "a float cannot hold"),
        ("${v}", "1e999", "a float cannot hold"),
        ("eval('${v}')", "1 + 1", "runs as code"),
        ("exec(f'x = ${v}')", "y", "runs as code"),
        ("os.system('echo ' + ${v})", "a; b", "runs as code"),
        ("subprocess.run('echo ${v}', shell=True)", "a; b", "runs as code"),
    ],
)
def test_what_cannot_be_delivered_is_refused_by_name_and_line(code, text, message):
    with pytest.raises(ValueRefused, match=rf"parameter v \(line 2, .*{message}"):
        fill(f"pass\n{code}", {"v": Value(text)})


def test_comments_do_not_count_and_names_without_a_value_stay(printed):
    code = "# ${a} it's\nprint('#${b}', '${c}', '%%d%%')  # ${e}"
    assert find_names(code) == ["b", "c"]
    assert printed("python", code, {"a": "\nboom", "b": "1"}) == "#1 ${c} %%d%%\n"


def test_the_record_shows_values_and_hides_secrets():
    values = {"a": Value("O'Neil"), "b": Value("x"), "c": Value("hunter2", secret=True)}
    assert fill("f('${a}', ${b}, '${c}')", values).shown == "f('O\\'Neil', 'x', '***')"


def test_errors_have_the_authors_line_numbers(printed):
    with pytest.raises(Refusal, match=r"ZeroDivisionError: division by zero \(line 3\)"):
        printed("python", "x = '''${v}'''\r\ndef f():\r\n    1 / 0\r\nf()", {"v": "\n\n\n"})
    with pytest.raises(Refusal, match=r"SyntaxError: .*\(line 2\)"):
        fill("x = '${v}'\nx x", {"v": Value("\n\n")})
