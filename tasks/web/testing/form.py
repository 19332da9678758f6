"""The form for one test. Its rows are tables of text, and the keys that are seldom used are YAML."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from django import forms

from tasks.definition.catalog import Catalog
from tasks.definition.dtp_tests import nameable_datasets, outside_loadings, table_for
from tasks.documents.errors import DefinitionError, Path, Place
from tasks.loadings.base import Loading
from tasks.models import Dtp
from tasks.schema.dtp_tests import MAX_TABLES, DtpTestSpec
from tasks.schema.spec import ActivitySpec
from tasks.schema.validation import unknown_key, validated
from tasks.schema.yaml_text import as_yaml
from tasks.web.testing.row_text import as_text, from_text
from tasks.workspace_file.reader import read_yaml
from workspaces.errors import Refusal
from workspaces.web.forms import CodeField

MORE_KEYS = ["only", "globals", "variables", "given_outputs", "expect_outputs", "types", "sources", "parameters"]
PLAIN_KEYS = ("code", "description", "date", "expect_failure")
SOURCE = ":"
"""It follows the activity in the name of a source's table. No code contains it."""


@dataclass
class RowTable:
    side: str
    """given or expect."""
    name: str
    text: str
    error: str = ""

    @property
    def title(self) -> str:
        activity, is_source, number = self.name.partition(SOURCE)
        return f"{activity} ({f'loading {number}' if number else 'its source'})" if is_source else self.name

    @property
    def height(self) -> int:
        return min(15, self.text.count("\n") + 2)


def source_name(source: Mapping[str, Any]) -> str:
    return f"{source.get('activity')}{SOURCE}{source.get('loading', '')}"


class DtpTestForm(forms.Form):
    code = forms.CharField(max_length=64)
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 1}), strip=False)
    date = forms.CharField(
        required=False, label="Business date", widget=forms.TextInput({"placeholder": "Yesterday, or as 2026-11-30"})
    )
    expect_failure = forms.CharField(
        required=False,
        label="Expected failure",
        widget=forms.Textarea({"rows": 1}),
        help_text="A part of the run's error message. If this is empty, the run must succeed.",
    )
    more = CodeField("yaml", 6, required=False, label="Further keys, as in the workspace file")
    revision = forms.IntegerField(widget=forms.HiddenInput, required=False)

    def __init__(self, data: Any, dtp: Dtp, test: Mapping[str, Any], revision: int) -> None:
        """`test` is what the form starts with. Rows that the user does not touch are saved as they are there."""
        self.dtp, self.catalog, self.datasets = dtp, Catalog(dtp.workspace), nameable_datasets(dtp.workspace)
        declared = dtp.document.get("parameters", {})
        self.parameters = {f"parameter_{name}": name for name in declared}
        values = {
            name: text for name, text in test.get("parameters", {}).items() if name in declared and is_plain(text)
        }
        initial = {key: test.get(key) for key in PLAIN_KEYS} | {f"parameter_{n}": text for n, text in values.items()}
        more = {key: test[key] for key in MORE_KEYS if key in test}
        more["parameters"] = {name: text for name, text in test.get("parameters", {}).items() if name not in values}
        typed = (source for source in test.get("sources", ()) if "types" in source)
        more["sources"] = [{key: value for key, value in source.items() if key != "rows"} for source in typed]
        more_text = as_yaml({key: value for key, value in more.items() if value})
        super().__init__(data, initial=initial | {"more": more_text, "revision": revision})
        for field, name in self.parameters.items():
            hint = {"placeholder": declared[name].get("default") or ""}
            self.fields[field] = forms.CharField(label=name, required=False, widget=forms.TextInput(hint))
        self.stored = {(side, name): rows for side in ("given", "expect") for name, rows in test.get(side, {}).items()}
        self.stored |= {("given", source_name(each)): each.get("rows", []) for each in test.get("sources", ())}
        self.tables = list(self.posted_tables()) if data else [self.table(*key) for key in self.stored]

    def table(self, side: str, name: str) -> RowTable:
        rows = self.stored.get((side, name), [])
        return RowTable(side, name, as_text(rows, () if rows else self.columns_of(name)))

    def posted_tables(self) -> Iterator[RowTable]:
        posted: Any = self.data
        for side in ("given", "expect"):
            texts = dict(zip(posted.getlist(f"{side}_name"), posted.getlist(f"{side}_rows"), strict=False))
            for name, text in list(texts.items())[: 2 * MAX_TABLES]:
                if posted.get(f"remove_{side}") != name:
                    yield RowTable(side, name, text.replace("\r\n", "\n"))
            if (added := posted.get(f"add_{side}")) and added not in texts:
                yield self.table(side, added)

    def columns_of(self, name: str) -> list[str]:
        workspace = self.dtp.workspace
        if dataset := self.datasets.get(name):
            return table_for(name, dataset, workspace, "").names
        if name not in self.loadings:
            return []
        activity, loading = self.loadings[name]
        target = found.columns if (found := self.datasets.get(activity.target or "")) else {}
        return list(loading.offered_columns(workspace, workspace.editing_environment, target) or target)

    @cached_property
    def loadings(self) -> dict[str, tuple[ActivitySpec, Loading]]:
        """The loadings for which a test can give rows, by the name of their table."""
        found = {}
        for dtp in filter(None, map(self.catalog.stored, sorted(self.catalog.family(self.dtp.code)))):
            prefix = "" if dtp.head.code == self.dtp.code else f"{dtp.head.code}/"
            for code, activity in dtp.activities.items():
                for loading in (loadings := outside_loadings(activity)):
                    number = loading.index + 1 if len(loadings) > 1 else ""
                    found[f"{prefix}{code}{SOURCE}{number}"] = activity, loading
        return found

    def sides(self) -> Iterator[dict[str, Any]]:
        """Yield what the template shows of the given rows, and of the expected ones."""
        for side in ("given", "expect"):
            tables = [table for table in self.tables if table.side == side]
            taken = {table.name for table in tables}
            loadings = self.loadings.items() if side == "given" else ()
            yield {
                "name": side,
                "tables": tables,
                "datasets": [name for name in self.datasets if name not in taken],
                "loadings": [
                    (name, f"{RowTable(side, name, '').title}: {loading.name}")
                    for name, (_, loading) in loadings
                    if name not in taken
                ],
            }

    def parameter_fields(self) -> list[forms.BoundField]:
        return [self[field] for field in self.parameters]

    def spec(self) -> DtpTestSpec:
        """Return the test of a valid form, or raise a DefinitionError."""
        values, test = self.cleaned_data, self.more_keys()
        test |= {key: values[key].replace("\r\n", "\n") for key in PLAIN_KEYS if values[key]}
        typed = {name: values[field] for field, name in self.parameters.items() if values[field]}
        test["parameters"] = typed | test.get("parameters", {})
        sources = {source_name(source): source for source in test.get("sources", ())}
        test |= {"given": {}, "expect": {}, "sources": []}
        for table in self.tables:
            activity, is_source, number = table.name.partition(SOURCE)
            if is_source:
                source = {"activity": activity} | ({"loading": number} if number else {})
                test["sources"].append(sources.get(table.name, source) | {"rows": self.rows_in(table)})
            else:
                test[table.side][table.name] = self.rows_in(table)
        return validated(DtpTestSpec, test)

    def rows_in(self, table: RowTable) -> Any:
        if (key := (table.side, table.name)) in self.stored and table.text == self.table(*key).text:
            return self.stored[key]
        try:
            return from_text(table.text)
        except Refusal as refusal:
            raise DefinitionError(Place(path=(table.side, table.name)), str(refusal)) from None

    def more_keys(self) -> dict[str, Any]:
        try:
            more = read_yaml(self.cleaned_data["more"]) or {}
        except Refusal as refusal:
            raise DefinitionError(Place(path=("more",)), str(refusal)) from None
        if not isinstance(more, dict):
            raise DefinitionError(Place(path=("more",)), "Write keys with their values, such as globals: {vat: 0.19}.")
        for key in (key for key in more if key not in MORE_KEYS):
            raise DefinitionError(Place(path=("more",)), unknown_key(key, MORE_KEYS))
        checked = validated(DtpTestSpec, {"code": "more", **more}).document()
        if any("rows" in source for source in checked.get("sources", ())):
            raise DefinitionError(Place(path=("more",)), "Put the rows of a source under Given rows.")
        return {key: value for key, value in checked.items() if key != "code"}

    def show_error(self, path: Path, problem: str) -> None:
        """Put an error beside the field or the table that it is about."""
        (key, name, *_), rest = (*path, None, None), path[2:]
        tables = {(table.side, table.name): table for table in self.tables}
        sources = [table for table in self.tables if SOURCE in table.name]
        table = tables.get((str(key), str(name)))
        if key == "sources" and isinstance(name, int) and name < len(sources) and "types" not in rest:
            table = sources[name]
        if table:
            table.error = "".join(f"Row {step + 1}: " for step in rest if isinstance(step, int)) + problem
        elif key == "parameters" and f"parameter_{name}" in self.fields:
            self.add_error(f"parameter_{name}", problem)
        elif key == "more" or (key in MORE_KEYS and name is not None):
            self.add_error("more", problem)
        else:
            self.add_error(str(key) if key in PLAIN_KEYS else None, problem)


def is_plain(text: str) -> bool:
    """Return whether a one-line field keeps the text as it is."""
    return bool(text) and text == text.strip() and text.isprintable()
