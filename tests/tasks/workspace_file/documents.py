"""Random workspaces with awkward codes and texts."""

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from tasks.workspace_file.schema import parse_file

QUICK = settings(
    derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck), phases=[Phase.generate]
)
CODES = [".", "..", "a", "A", "a.", "a_", "a-2", "CON", "nul.txt", "com1", "-rf", "tests", "a.yaml", "$(x);`y`", "~"]
BITS = [*" \n\t\r#:-|'\"\\{},é東\x85\u2028\ufeff", "\r\n", "select 1", "null", "<<<<<<< a", "${a}", "from_file"]
CODE = st.sampled_from(CODES)
TEXT = st.lists(st.sampled_from(BITS), max_size=5).map("".join)
SCRIPT = st.dictionaries(st.sampled_from(["sql", "python", "shell"]), TEXT, min_size=1, max_size=1)
CHECK = st.fixed_dictionaries({"check": st.fixed_dictionaries({"query": TEXT, "message": TEXT})})
OPERATION = st.one_of(
    SCRIPT,
    CHECK,
    st.builds(lambda text: {"insert": text}, TEXT),
    st.builds(lambda text: {"update": {"set": {"from_file": text}}}, TEXT),
    st.builds(lambda a, b: {"export": {"file": "a.xlsx", "sheets": {"from_file": a, "B": b}}}, TEXT, TEXT),
    st.builds(lambda text: {"set_variables": {"query": text, "fields": [{"field": "a", "variable": "b"}]}}, TEXT),
)


def entries(fields, size, **optional):
    entry = st.fixed_dictionaries({"code": CODE, **fields}, optional=optional)
    listed = st.lists(entry, max_size=size, unique_by=lambda each: each["code"])
    return listed.map(lambda found: sorted(found, key=lambda each: each["code"]))


DTPS = entries(
    {"activities": entries({"target": st.just("t"), "operations": st.lists(OPERATION, max_size=3)}, 3, slice=TEXT)},
    3,
    description=TEXT,
    loops=entries({"for_each": TEXT.map(lambda text: f"select 1{text}")}, 2),
    tests=entries({"given": st.builds(lambda cell: {"t": [{"from_file": cell}]}, st.none() | TEXT)}, 2),
)


@st.composite
def documents(draw):
    """Return a workspace's document in the form of an export."""
    codes = sorted(draw(st.sets(CODE, max_size=2)))
    templates = [
        {
            "code": code,
            "version": 3,
            **draw(SCRIPT | CHECK),
            "earlier_versions": [{"code": code, "version": 2} | draw(SCRIPT)],
        }
        for code in codes
    ]
    datasets = [
        {"code": "con", "view": f"select 1 as n /* {draw(TEXT)} */{draw(st.sampled_from(['', chr(10)]))}"},
        {"code": "t", "description": draw(TEXT), "columns": {"from_file": "text"}},
    ]
    written = {"tierflow": "1", "workspace": "any", "datasets": datasets, "templates": templates, "dtps": draw(DTPS)}
    return parse_file(written).document()
