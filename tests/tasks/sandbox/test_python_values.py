import pytest

from tests.tasks.sandbox.texts import awkward_texts, for_each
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
        ("subprocess.run(['timeout', '5', 'bash', '-c', 'echo ${v}'])", "a", "runs as code"),
        ("from os import system as s; s('echo ${v}')", "a", "runs as code"),
        ("x = '${v}'; y = f'echo {x.strip()}'; os.system(y)", "a", "runs as code"),
        ("subprocess.run(['sh'], input='echo ${v}', text=True)", "a", "runs as code"),
        ("subprocess.run(['${v}'])", "ls", "runs as code"),
        ("subprocess.run(['new-tool', '${v}'])", "a b", "may reach subprocess.run"),
        ("subprocess.run(['sed', 's/a/${v}/'])", "a/e", "may reach a program"),
        ("run = os.system; run('echo ${v}')", "a; b", "may reach os.system"),
        ("getattr(os, 'system')('echo ${v}')", "a; b", "may reach os"),
        ("__import__('os').system('echo ${v}')", "a; b", "may reach __import__"),
        ("from os import *; system('echo ${v}')", "a; b", "may reach os"),
        ("f = lambda text: os.system(text); f('echo ${v}')", "a; b", "may reach os.system"),
        ("c = ['sh', '-c']; c.append('${v}'); subprocess.run(c)", "a; b", "may reach subprocess.run"),
        ("x = '${v}'; os.system('echo {x}'.format(**locals()))", "a; b", "may reach os.system"),
        ("open('f', 'w').write('${v}'); subprocess.run(['sh', 'f'])", "a; b", "may reach subprocess.run"),
        ("subprocess.run(['sh', '-c', 'eval $1', 'sh', '${v}'])", "a; b", "may reach subprocess.run"),
        ("write('${v}')\ndef write(text): os.system(text)", "a; b", "may reach os.system"),
        ("import timeit; timeit.timeit('${v}')", "print(1)", "may reach timeit"),
        ("import pandas; x = '${v}'; frame.query(f'a == {x}')", "1 or 1", "may reach pandas"),
    ],
)
def test_what_cannot_be_delivered_is_refused_by_name_and_line(code, text, message):
    with pytest.raises(ValueRefused, match=rf"parameter v \(line 2, .*{message}"):
        fill(f"pass\n{code}", {"v": Value(text)})


@pytest.mark.parametrize(
    "script",
    [
        "import os, re, sys; x = []; x.append(re.sub('a', 'b', 'x ${v}')); print(os.path.join(*x), file=sys.stderr)",
        "import subprocess; command = ['grep', '-F', '${v}', 'f']; subprocess.run(command, stdout=subprocess.PIPE)",
        "import subprocess; subprocess.run(['sh', '-c', 'new-tool \"$1\"', 'sh', '${v}'])",
        "import os; os.environ['V'] = '${v}'; os.system('echo \"$V\"')",
        "import os, shlex; os.system('echo ' + shlex.quote('${v}'))",
        "import subprocess; x = '${v}'; subprocess.run(['new-tool']); write([{'v': x.upper()}]); print(f'for {x}')",
        "import pandas; x = '${v}'; frame[frame.a == x].assign(b=x); query(f'select {literal(x)}')",
        "import sqlite3; sqlite3.connect('f').execute('select ?', ['${v}'])",
    ],
)
def test_a_script_that_keeps_values_apart_from_code_takes_any_text(script):
    assert "Neil & Sons" in fill(script, {"v": Value("O'Neil & Sons; $5 (net)")}).shown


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
