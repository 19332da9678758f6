import pytest

from tests.tasks.sandbox.texts import awkward_texts, for_each
from variables.placeholders import Value, ValueRefused
from variables.shell import fill, find_names
from workspaces.errors import Refusal

PRELUDE = """show() { printf '%s<%s>' $# "$1"; }\ntake() { IFS= read -rd '' x || :; show "${x%?}"; }\n"""
EXACT = [
    'bash -s -- ${V} <<< \'printf "1<%s>" "$1"\'',
    *("show ${V}", 'show "${V}"', "show '${V}'", "show $'${V}'", "show %%V%%", "show ''${V}\"\"", 'show $"${V}"'),
    *('x=${V}; show "$x"', 'x=(${V}); show "${x[@]}"', 'for x in ${V}; do show "$x"; done', "take <<< ${V}"),
    *('show "${unset:-${V}}"', "show ${unset:-${V}}", "show ${unset:-'${V}'}", "case ${V} in ${V}) show ${V};; esac"),
    *("[[ ${V} == ${V} ]] && show ${V}", 'x=a; show "${x/a/${V}}"', ": it\\'s a#b; show ${V} # it's ${V}"),
    *('printf %s "$(show ${V})"', "printf %s \"$(show '${V}')\"", 'printf %s "$(show "${V}")"'),
    *('printf %s "`show ${V}`"', 'printf %s "$(case a in a) show ${V};; esac)"', 'printf %s "$( (show ${V}) )"'),
    *("take <<EOF\n${V}\nEOF", "take <<'EOF'\n${V}\nEOF", "take <<-EOF\n\t${V}\n\tEOF", 'take <<"E F"\n${V}\nE F'),
    *('printf %s "$(take <<EOF\n${V}\nEOF\n)"', ": <<A; take <<B\nit's\nA\n${V}\nB"),
    *("printf '1<${V}>'", 'printf -- "%s<${V}>" 1', 'printf -v x "${V}"; show "$x"'),
    *('timeout -s KILL 5 sh -c \'printf "1<%s>" "$1"\' sh ${V}', 'env x=${V} sh -c \'printf "1<%s>" "$x"\''),
]
INTERPRETED = [
    *('sh -c \'"$@"\' sh sh -c ": ${V}"', "x=${V} sh -c 'echo \": $x\"' > f; sh f"),
    "python3 -c \"'${V}'\"",
    *(": $((${V}))", "(( ${V} ))", "let x=${V}", "[[ ${V} -eq 1 ]]", "x=abc; : ${x:${V}}", "x[${V}]=1"),
    *("declare -i x=${V}", "x=${V}; : $((x + 1))", "eval : ${V}", "bash -c ': ${V}'", "echo ${V} | bash"),
    *("bash <<EOF\n: ${V}\nEOF", "trap ': ${V}' EXIT", "read ${V} <<< 1", "printf -v ${V} 1", "[[ -v ${V} ]]"),
    *("declare ${V}=1", "x=${V}; : ${!x}", ": >&${V}", ": {1..${V}}", "unset ${V}", "declare -a x=${V}"),
    *('x=${V}; eval ": $x"', 'x=${V}; bash -c ": $x"', 'x=${V}; : "${x@P}"', "x=${V}; [[ -v $x ]]"),
    *('x=${V}; read "$x" <<< 1', 'x=${V}; printf -v "$x" 1'),
    *('timeout -s KILL 5 bash -c ": ${V}"', 'echo 1 | xargs -I X sh -c ": ${V}"', 'env -u X sh -c ": ${V}"'),
    *("echo ${V} | xargs -0 -I X sh -c ': X'", 'find . -maxdepth 0 -exec sh -c ": ${V}" \\;', 'flock . -c ": ${V}"'),
    *('s=sh; $s -c ": ${V}"', 'run() { sh -c ": $1"; }; run ${V}', 'run() { "$@"; }; run sh -c ": ${V}"'),
    *("echo : ${V} > f; sh f", "{ :; echo : ${V}; } | sh", "echo : ${V} | { :; sh; }", "(echo : ${V}) | cat | sh"),
    *("f() { echo : ${V}; }; f > g; . ./g", 'sh -c "$(echo : ${V})"', "sh <(echo : ${V})", 'echo ${V}; eval ": $_"'),
    *("awk 'BEGIN { system(\": ${V}\") }'", "awk -v x=${V} 'BEGIN { system(\": \" x) }'", "echo : ${V} | sed e"),
    *('read -r x <<< ${V}; eval ": $x"', 'for x in ${V}; do sh -c ": $x"; done', ': "${x:=${V}}"; eval ": $x"'),
    *(
        "x=${V} sh -c 'eval \": $x\"'",
        'x="a[${V}]"; : $((x))',
        'x=a; x=${V}; y=$x; sh -c ": $y"',
        "PS4=${V}; set -x; :",
    ),
]
RIGHT = [
    "query \"select '${V}'\" | perl -pe 1 | write",
    'x=${V}; query "select 1" | grep -F "$x" | sed 1d | sort -u | awk -F, -v x="$x" \'$1 == x || 1 { print }\' | write',
    'x=${V}; f=$(mktemp); echo "$x" > "$f"; for i in 1 2; do sed -n "$i p" "$f"; done; trap \'rm "$f"\' EXIT',
    "echo ${V}; tar cf a.tar b; printf 'v\\n%s\\n' ${V} | write; setv v ${V}",
    "export X=${V}; python3 - <<'E'\nimport os; print(os.environ['X'])\nE",
    "cat > a.py <<'E'\nprint(1)\nE\nx=${V}; python3 a.py \"$x\" | write",
    "find . -name ${V}; jq --arg x ${V} .; timeout 5 grep ${V} f; mkdir -p ${V}; n=$((1 + 1))",
    'log() { echo "$1" >&2; }; if [ -n ${V} ]; then log ${V}; fi; case ${V} in *) :;; esac',
]


@pytest.mark.parametrize("place", EXACT)
def test_any_text_arrives_exactly_as_one_word(printed, place):
    texts = awkward_texts(place, count=15)
    code, values = for_each(place, texts)
    assert printed("shell", f"{PRELUDE}{code}ls", values) == "".join(f"1<{text}>" for text in texts)


def is_accepted(place, text):
    try:
        fill(place, {"V": Value(text)})
    except ValueRefused as refusal:
        assert "The parameter V (line" in str(refusal)
        return False
    return True


@pytest.mark.parametrize("place", INTERPRETED)
def test_where_bash_interprets_text_a_value_is_refused_or_harmless(printed, place):
    texts = ["1", "($(touch ran))", *awkward_texts(place, count=10)]
    accepted = [text for text in texts if is_accepted(place, text)]
    assert "1" in accepted
    code, values = for_each(f"( {place}\n) &>/dev/null || :", accepted)
    assert printed("shell", f"{code}test ! -e ran || echo ran", values) == ""


@pytest.mark.parametrize("script", RIGHT)
def test_a_script_that_keeps_values_apart_from_code_takes_any_text(script):
    fill(script, {"V": Value("O'Neil & Sons; $5 (net)")})


@pytest.mark.parametrize("place", ["new-tool ${V}", "x=${V}; new-tool", 'sed "s/a/${V}/"', "awk '$1 == \"${V}\"'"])
def test_where_a_value_may_be_code_it_must_be_plain(place):
    assert all(is_accepted(place, text) for text in ("Zürich", "a-1.csv", "-1.5", "2026-03-01T10:00:00+01:00"))
    assert not any(is_accepted(place, text) for text in ("a b", "--run", "a/e", 'a"', "a;b", "a\n"))


@pytest.mark.parametrize("place", ["timeout -s KILL 5 ${V}", "x=${V}; $x", "echo ${V} | sh", "nice sh -c ${V}"])
def test_a_word_does_not_become_a_command(place):
    assert not is_accepted(place, "ls")


@pytest.mark.parametrize(("place", "text"), [("${V} a", "ls"), ("echo ${V}", "a\0"), ("cat <<${V}\nx\n", "x")])
def test_a_command_a_nul_and_a_delimiter_are_refused(place, text):
    assert not is_accepted(place, text)


def test_numbers_work_in_arithmetic_and_ranges(printed):
    code = "echo $((1-${x})) {1..${n}} $((10#${month} + 1))"
    assert printed("shell", code, {"x": "-5", "n": "3", "month": "08"}) == "6 1 2 3 9\n"


def test_a_quoted_here_document_keeps_its_own_text(printed):
    assert printed("shell", "cat <<'E'\n$HOME `a` \\ '${v}'\\\nE", {"v": "x"}) == "$HOME `a` \\ 'x'\\\n"


def test_comments_do_not_count_and_names_without_a_value_stay(printed):
    code = "# ${a} it's\nfor i in 1; do echo \"#${b}\" ${i} $# %%d%% '${i}'; done # ${e}"
    assert find_names(code) == ["b", "i"]
    assert printed("shell", code, {"a": "\nboom", "b": "x"}) == "#x 1 0 %%d%% ${i}\n"


def test_crlf_works_and_errors_have_the_authors_line_numbers(printed):
    with pytest.raises(Refusal, match=r"status 1 \(line 4\): fine"):
        printed("shell", ": '${v}'\r\nif true; then echo fine\r\nfi\r\nfalse | cat\r\necho late", {"v": "\n\n"})


def test_the_record_shows_values_and_hides_secrets():
    values = {"a": Value("x y"), "b": Value("hunter2", secret=True)}
    assert fill('echo ${a} "${b}"', values).shown == "echo 'x y' \"***\""
