"""Telling PostgreSQL the rules of columns. The triggers of column_rules.sql check each write."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import uuid4

import psycopg
from django.db.models import TextField
from django.db.models.functions import Cast

from workspaces.errors import Refusal, suggestion
from workspaces.models import Dataset, Workspace
from workspaces.utilities.phrases import listed
from workspaces.utilities.supervision import interruptible
from workspaces.warehouse.automatic_indexes import INDEXES
from workspaces.warehouse.catalog import Table, read_tables
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.names import Site, literal, quoted

STORED_REFERENCES = """(
    select coalesce(json_agg(json_build_array(code, split_part(own.value ->> 'references', '.', 1))), '[]')
    from workspaces_dataset as dataset, json_each(column_properties::json) as own
    where dataset.workspace_id = {workspace} and dataset.environment = {environment}
        and column_properties <> '{{}}' and own.value ->> 'references' is not null
)"""
"""Each dataset's code, with that of each dataset that it references."""
SHAPE = "select coalesce(string_agg(attrelid::bigint || ':' || attnum, ' ' order by attrelid), '') from pg_attribute "
SHAPE += "where attrelid = any(%s::regclass[]) and attname = %s"


class Rule(NamedTuple):
    """A row of tierflow.column_rules."""

    schema: str
    dataset: str
    column_name: str
    wording: str
    test: str | None
    child: str
    parent_dataset: str | None
    parent: str | None
    parent_column: str | None
    value_type: str | None
    shape: str
    """Identifies the tables and columns. If it changes, their rows may have changed without a trigger."""


def enforce_rules(owner: Connection, workspace: Workspace) -> None:
    """Make PostgreSQL guard exactly the workspace's rules. Raise if one is invalid, or if rows break a new one."""
    for site, datasets, tables in _sites(owner, workspace):
        _install(owner, site.schema, tables, list(_rules_of(owner, site.schema, datasets, tables)), verify=True)


def check_rules(owner: Connection, workspace: Workspace) -> None:
    """Raise if a rule does not fit a dry run's stand-ins."""
    for site, datasets, tables in _sites(owner, workspace, is_dry=True):
        list(_rules_of(owner, site.schema, datasets, tables))


def repair_rules(owner: Connection, workspace: Workspace) -> None:
    """Install the rules after a restore or a crash, without reading rows. An invalid one must not prevent the start."""
    for site, datasets, tables in _sites(owner, workspace):
        rules: list[Rule] = []
        for dataset in datasets:
            with suppress(Refusal):
                rules += _rules_of(owner, site.schema, [dataset], tables)
        _install(owner, site.schema, tables, rules, verify=False)


def copy_rules(owner: Connection, site: Site, copies: Mapping[str, Table], reads_real_rows: bool = True) -> None:
    """Put the rules on a debug run's copies. One with another name than its dataset has only some of the rows."""
    rules = []
    for rule in _stored(owner, site.schema).values():
        child, parent = copies.get(rule.dataset), copies.get(rule.parent_dataset or "")
        is_wanted = (child or parent) if reads_real_rows else child and (parent or not rule.parent)
        if is_wanted and not (parent and parent.name != rule.parent_dataset):
            tables = {"child": child.sql if child else rule.child, "parent": parent.sql if parent else rule.parent}
            rules.append(rule._replace(schema=site.debug_schema, **tables))  # type: ignore[arg-type]
    _install(owner, site.debug_schema, {}, rules, verify=False)
    for code in {code for rule in rules for code in (rule.dataset, rule.parent_dataset) if code in copies}:
        _add_triggers(owner, copies[code or ""], literal(code or ""))
    for rule in (rule for rule in rules if rule.parent):
        for code, column in ((rule.dataset, rule.column_name), (rule.parent_dataset, rule.parent_column)):
            if code in copies:
                _add_index(owner, copies[code or ""], column or "")


def _sites(
    owner: Connection, workspace: Workspace, is_dry: bool = False
) -> Iterator[tuple[Site, list[Dataset], dict[str, Table]]]:
    """Yield each environment with its datasets that have rules, and the tables that these rules concern."""
    described = workspace.datasets.alias(own=Cast("column_properties", TextField())).exclude(own="{}")
    ruled: list[Dataset] = [each for each in described if each.rules]
    for environment in [workspace.editing_environment] if is_dry else workspace.environments:
        site = Site.of(workspace, environment, is_dry=is_dry)
        datasets = [each for each in ruled if each.environment == environment]
        named = {each.code for each in datasets} | {parent for each in datasets for parent in each.referenced}
        found = workspace.datasets.filter(environment=environment, code__in=named)
        codes = [each.code for each in found if each.has_own_rows]
        yield site, datasets, read_tables(owner, site.storage, codes) if codes else {}


def _rules_of(
    owner: Connection, schema: str, datasets: Iterable[Dataset], tables: Mapping[str, Table]
) -> Iterator[Rule]:
    def shape(table: Table, column: str) -> str:
        return str(owner.execute(SHAPE, [table.family, column]).fetchall()[0][0])

    for dataset, table in ((each, tables[each.code]) for each in datasets if each.code in tables):
        for column, own in dataset.rules.items():
            if column not in table.names:
                continue
            cell = f"r.{quoted(column)}"
            rule = Rule(schema, dataset.code, column, "", None, table.sql, None, None, None, None, shape(table, column))
            if own.get("required"):
                yield rule._replace(wording="is required", test=f"{cell} is null")
            if values := own.get("values"):
                test = f"{cell} not in ({', '.join(map(literal, values))})"
                yield rule._replace(wording=f"must be one of {listed(values, 10)}", test=test)
            if reference := own.get("references"):
                parent, name, value_type = _referenced(table, column, reference, tables)
                yield rule._replace(
                    wording=f"must have values from {reference}",
                    parent_dataset=parent.name,
                    parent=parent.sql,
                    parent_column=name,
                    value_type=value_type,
                    shape=f"{rule.shape} {shape(parent, name)}",
                )


def _referenced(child: Table, column: str, reference: str, tables: Mapping[str, Table]) -> tuple[Table, str, str]:
    """Return the referenced table and column, and the type in which their values are compared."""
    code, _, name = reference.partition(".")
    start = f"The column {column} of {child.name} references {reference}"
    if not (parent := tables.get(code)):
        raise Refusal(f"{start}, so {code} must be a dataset with rows of its own. Nothing was changed.")
    if name not in parent.names:
        advice = suggestion(name, parent.names) or " Change or remove that rule first."
        raise Refusal(f"{start}, but {code} would have no column {name}. Nothing was changed.{advice}")
    kinds = [dict(table.columns)[each].partition("(")[0] for table, each in ((child, column), (parent, name))]
    if len(common := {"bigint" if kind == "integer" else kind for kind in kinds}) > 1:
        raise Refusal(f"{start}, but it is {kinds[0]} and that is {kinds[1]}. Give both the same type.")
    return parent, name, common.pop()


def _stored(owner: Connection, schema: str) -> dict[int, Rule]:
    query = f"select id, {', '.join(Rule._fields)} from tierflow.column_rules where schema = %s"
    return {row[0]: Rule(*row[1:]) for row in owner.execute(query, [schema])}


def _install(owner: Connection, schema: str, tables: Mapping[str, Table], rules: list[Rule], verify: bool) -> None:
    stored, wanted = _stored(owner, schema), set(rules)
    present = set(stored.values())
    if outdated := [pk for pk, rule in stored.items() if rule not in wanted]:
        # The triggers and indexes stay, because dropping them would block readers.
        owner.execute("delete from tierflow.column_rules where id = any(%s)", [outdated])
    for rule in (rule for rule in rules if rule not in present):
        [(pk,)] = owner.execute(
            f"insert into tierflow.column_rules ({', '.join(Rule._fields)}) "
            f"values ({', '.join(['%s'] * len(rule))}) returning id",
            rule,
        )
        for code, column in ((rule.dataset, rule.column_name), (rule.parent_dataset, rule.parent_column)):
            if table := tables.get(code or ""):
                # Writers that have begun end first, and later ones find the rule.
                owner.execute(f"lock table {table.sql} in share row exclusive mode".encode())
                _add_triggers(owner, table)
                if rule.parent:
                    _add_index(owner, table, column or "")
        if verify:
            _verify(owner, pk, rule)


def _add_triggers(owner: Connection, table: Table, argument: str = "") -> None:
    owner.execute(
        "select tierflow.add_write_triggers(target, 'rules', %s) from unnest(%s::regclass[]) as target",
        [f"tierflow.note_rule_values({argument})", table.family],
    )


def _add_index(owner: Connection, table: Table, column: str) -> None:
    if not any(names[0] == column for names, _ in owner.execute(INDEXES, [table.sql])):
        name = quoted(f"{table.name[:40]}$automatic {uuid4().hex[:8]}")
        with interruptible(owner.cancel_safe):
            owner.execute(f"create index {name} on {table.sql} ({quoted(column)})".encode())


def _verify(owner: Connection, pk: int, rule: Rule) -> None:
    cell = f"r.{quoted(rule.column_name)}"
    is_unknown = f"not exists (select from {rule.parent} as p where p.{quoted(rule.parent_column or '')} = {cell})"
    test = rule.test or f"{cell} is not null and {is_unknown}"
    query = f"select {cell}::text, count(*) from {rule.child} as r where {test} group by {cell}"
    arguments: list[Any] = [query, "Correct these rows first, or leave the rule out.", pk]
    try:
        with interruptible(owner.cancel_safe):
            owner.execute(
                "select tierflow.refuse_breaking(r, %s, %s) from tierflow.column_rules r where id = %s", arguments
            )
    except psycopg.DataError as error:
        raise Refusal(
            f"The allowed values of the column {rule.column_name} of {rule.dataset} must fit its type: "
            f"{error.diag.message_primary}. Nothing was changed."
        ) from None
