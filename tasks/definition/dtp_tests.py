"""Checking a DTP's tests."""

from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import date

from tasks.definition.catalog import Catalog, Outline
from tasks.definition.structure import check_unique, missing
from tasks.documents.errors import DefinitionError, Place
from tasks.loadings.base import Loading
from tasks.schema.code import loadings_of
from tasks.schema.dtp_tests import MAX_CHARACTERS, DtpTestSpec, Row, SourceSpec
from tasks.schema.spec import ActivitySpec
from variables.dtp_parameters import check_value
from variables.scope import BIZDATE
from workspaces.datasets.sharing import shared_with
from workspaces.errors import Refusal, suggestion
from workspaces.models import Dataset, Workspace
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.names import TYPOLOGY_COLUMN


def reporting_name(workspace: Workspace) -> str:
    """Return what stands for the reporting layer in a test. It is the same in every environment."""
    return f"{workspace.code}_reporting"


def nameable_datasets(workspace: Workspace) -> dict[str, Dataset]:
    """Return the datasets by the names that a test uses: its own, their reporting copies, and the shared ones."""
    environment = workspace.editing_environment
    own = {each.code: each for each in workspace.datasets.filter(environment=environment).order_by("code")}
    reporting = {f"{reporting_name(workspace)}.{code}": each for code, each in own.items() if not each.view}
    shared = {f"{each.workspace.code}.{each.code}": each for each in shared_with(workspace, environment)}
    return own | shared | reporting


def outside_loadings(activity: ActivitySpec) -> list[Loading]:
    return [loading for loading in loadings_of(activity) if not loading.datasets_read]


def business_date(test: DtpTestSpec) -> date | None:
    if test.date is None:
        return None
    with suppress(ValueError):
        if date.min.year < (day := date.fromisoformat(test.date)).year < date.max.year:
            return day
    raise Refusal(f"{test.date[:40]!r} is not a date. Write it as 2026-11-30.")


def check_tests(catalog: Catalog, dtp: Outline) -> None:
    """Check the new and changed tests.

    A test that has not changed is checked when it runs, so that it never stands in the way of another change.
    """
    head, stored = dtp.head, catalog.stored(dtp.head.code)
    place, known = (
        Place(head.code, path=("tests",)),
        {test.code: test for test in (stored.head.tests if stored else ())},
    )
    check_unique(place, "test", (test.code for test in head.tests))
    if sum(len(test.model_dump_json(exclude_defaults=True)) for test in head.tests) > MAX_CHARACTERS:
        problem = f"The tests of a DTP may have {MAX_CHARACTERS:,} characters in all. Use fewer rows or columns."
        raise DefinitionError(place, problem)
    if changed := [(index, test) for index, test in enumerate(head.tests) if known.get(test.code) != test]:
        checker = Checker(catalog, dtp, nameable_datasets(catalog.workspace), is_saving=True)
        for index, test in changed:
            checker.check(place.at(index), test)


def with_tests_sorted(dtp: Outline) -> Outline:
    """A folder has one file for each test, and so cannot keep another order than that of their codes."""
    tests = tuple(sorted(dtp.head.tests, key=lambda test: test.code))
    return replace(dtp, head=dtp.head.model_copy(update={"tests": tests})) if tests else dtp


class Checker:
    """Finds the names in a test that refer to nothing. PostgreSQL judges the values of rows when the test runs."""

    def __init__(self, catalog: Catalog, dtp: Outline, datasets: Mapping[str, Dataset], is_saving: bool) -> None:
        self.catalog, self.dtp, self.datasets, self.is_saving = catalog, dtp, datasets, is_saving

    def check(self, place: Place, test: DtpTestSpec) -> None:
        self.check_start(place, test)
        for key, tables in (("given", test.given), ("expect", test.expect)):
            for name, rows in tables.items():
                self.check_table(place.at(key, name), name, rows, is_given=key == "given")
        for name in (name for name in test.types if "." not in name):
            problem = f"{name} is not another workspace's dataset, so it needs no types here. Remove them."
            raise DefinitionError(place.at("types", name), problem)
        numbered = [
            (each.activity, self.loading_of(place.at("sources", n), each)) for n, each in enumerate(test.sources)
        ]
        check_unique(place.at("sources"), "source for", (f"loading {n} of {name}" for name, n in numbered))
        for key, outputs in (("given_outputs", test.given_outputs), ("expect_outputs", test.expect_outputs)):
            for name, values in outputs.items():
                declared = self.activity(place.at(key, name), name).outputs
                for output in values.keys() - declared.keys():
                    advice = f" The activity {name} has {', '.join(declared) or 'no outputs'}."
                    raise missing(place.at(key, name, output), "output", output, declared, advice)

    def check_start(self, place: Place, test: DtpTestSpec) -> None:
        try:
            business_date(test)
        except Refusal as refusal:
            raise DefinitionError(place.at("date"), str(refusal)) from None
        for index, code in enumerate(test.only):
            if code not in self.dtp.activities:
                raise missing(place.at("only", index), "activity", code, self.dtp.activities)
        declared = self.dtp.head.parameters
        for name, text in test.parameters.items():
            if name not in declared:
                raise missing(place.at("parameters", name), "parameter", name, declared)
            try:
                check_value(name, text, declared[name].type, declared[name].choices)
            except Refusal as refusal:
                raise DefinitionError(place.at("parameters", name), str(refusal)) from None
        for name in (name for name, spec in declared.items() if spec.default is None and name not in test.parameters):
            raise DefinitionError(place.at("parameters"), f"The parameter {name} has no default. Give it a value.")
        for name in (name for name in test.globals if name not in self.catalog.globals):
            advice = " The test's date sets it." if name == BIZDATE else ""
            raise missing(place.at("globals", name), "global variable", name, self.catalog.globals, advice)

    def check_table(self, place: Place, name: str, rows: Collection[Row], is_given: bool) -> None:
        if not (dataset := self.datasets.get(name)):
            raise missing(place, "dataset", name, self.datasets)
        if self.is_saving and (dataset.columns_from_query or dataset.view):
            # It may get other columns at the end of this save.
            return
        table = table_for(name, dataset, self.catalog.workspace, "")
        for number, row in enumerate(rows):
            for column in (column for column in row if column not in table.names):
                advice = suggestion(column, table.names) or f" It has: {', '.join(table.names)}."
                raise DefinitionError(place.at(number, column), f"The dataset {name} has no column {column}.{advice}")
            if is_given and table.typologies and row.get(TYPOLOGY_COLUMN) not in table.typologies:
                problem = f"Each row of {name} needs a {TYPOLOGY_COLUMN}: {' or '.join(dataset.typologies)}."
                raise DefinitionError(place.at(number, TYPOLOGY_COLUMN), problem)
            for column in (column for column in table.key if is_given and row.get(column) is None):
                raise DefinitionError(place.at(number), f"{column} is in the key of {name}, so each row needs a value.")

    def activity(self, place: Place, name: str) -> ActivitySpec:
        owner, _, code = name.rpartition("/")
        if owner == self.dtp.head.code:
            raise DefinitionError(place, f"{name} is an activity of this DTP. Write it as {code}.")
        activities = found.activities if (found := self.catalog.dtp(owner) if owner else self.dtp) else {}
        if code not in activities:
            raise missing(place, "activity", name, [name.removesuffix(code) + each for each in activities])
        return activities[code]

    def loading_of(self, place: Place, source: SourceSpec) -> int:
        """Return the number of the loading that a source stands in for."""
        numbers = [each.index + 1 for each in outside_loadings(self.activity(place.at("activity"), source.activity))]
        if source.loading in numbers or (source.loading is None and len(numbers) == 1):
            return source.loading or numbers[0]
        if not numbers:
            problem = f"{source.activity} loads from no upload, connection or store. Give the rows of its datasets."
            raise DefinitionError(place.at("activity"), problem)
        problem = f"Say which loading of {source.activity} gets these rows: {' or '.join(map(str, numbers))}."
        raise DefinitionError(place.at("loading"), problem)


def table_for(name: str, dataset: Dataset, workspace: Workspace, schema: str) -> Table:
    """Return the table that a test has for one of its `nameable_datasets`."""
    return Table.declared(schema, dataset, keyed=not name.startswith(f"{reporting_name(workspace)}."))
