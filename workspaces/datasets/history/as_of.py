"""Reading datasets as they were at an earlier time. The result is SQL that a workspace's reader login can run."""

import re
from collections.abc import Callable, Iterator
from datetime import UTC, datetime, timedelta
from graphlib import TopologicalSorter
from typing import NamedTuple
from zoneinfo import ZoneInfo

from django.utils import timezone

from workspaces.datasets.history.states import NotKept, State, deleted_definition, without
from workspaces.datasets.views import View, with_sources
from workspaces.errors import Refusal
from workspaces.models import Dataset, Workspace
from workspaces.utilities.option_names import option
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.file_datasets import has_files
from workspaces.warehouse.names import RESERVED_WORDS, Login, Site, literal, quoted
from workspaces.warehouse.queries import AUTHOR_START
from workspaces.warehouse.sites import at_site
from workspaces.warehouse.versions import find_versions, latest_versions
from workspaces.warehouse.views import views_among

NAME = re.compile(r"[^\W\d][\w$]*")
CLOCK_DIFFERENCE = timedelta(minutes=1)
MAY_READ = "select where has_table_privilege(%s, to_regclass(%s), 'select')"
INDIRECT_READER = re.compile(r"(query|table|schema|database|cursor)_to_xml\w*|ts_stat|ts_rewrite")


class Word(NamedTuple):
    name: str
    """The name that the token stands for, or an empty string if it is no name."""
    text: str
    start: int
    end: int


def requested_moment(workspace: Workspace, as_of: str | None, before_run: int | None = None) -> datetime | None:
    """Return the time that a user asks for, or None for the present. Without an offset, it is the workspace's.

    Pages have one field, so `as_of` may also be "before run 12".
    """
    if as_of and before_run is not None:
        raise Refusal(f"Give {option('as_of')} or {option('before_run')}, but not both.")
    if named := re.fullmatch(r"\s*(?:before\s+)?run\s*([0-9]{1,18})\s*", as_of or "", re.IGNORECASE):
        before_run = int(named[1])
    if before_run is not None:
        if not (run := workspace.runs.filter(pk=before_run).values("started_at").first()):
            raise Refusal(f"The workspace {workspace} has no run {before_run}. Look up its number under Runs.")
        if not run["started_at"]:
            raise Refusal(f"Run {before_run} has not started, so there is no state before it.")
        return run["started_at"]
    if not as_of:
        return None
    try:
        moment = datetime.fromisoformat(as_of.strip())
        moment = (moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(workspace.timezone))).astimezone(UTC)
    except (ValueError, OverflowError):
        raise Refusal(f"{option('as_of')} needs a time such as 2026-03-31 18:00, and got {as_of!r}.") from None
    if moment > timezone.now() + CLOCK_DIFFERENCE:
        raise Refusal(f"{option('as_of')} is in the future. Leave it out to see the present rows.")
    return moment


def table_as_of(site: Site, table: Table, moment: datetime, clauses_for: Callable[[Table], str]) -> tuple[Table, str]:
    """Return the table's shape at that time, and SQL for its rows that can stand after FROM.

    It may leave out the rows that `clauses_for` excludes. Those run with the owner's rights, so they must never
    contain an analyst's SQL.
    """
    if table.is_view:
        return table, f"({query_as_of(site, f'select * from {quoted(table.name)}', moment)}) as {quoted(table.name)}"
    with connect_as_owner() as owner, timezone.override(site.timezone):
        state, guard = _state_at(owner, site, table.schema, table.name, moment)
        rows = state.rows(clauses_for(state.table) if state.table else "")
        assert state.table
        return state.table, _publish(owner, site, state.table, rows, guard)


def query_as_of(site: Site, sql: str, moment: datetime | None) -> str:
    """Return the query with each dataset that it names replaced by that dataset's rows at the given time."""
    if moment is None:
        return sql
    sql, words = _without_semicolons(sql)
    qualified = [
        index
        for index, (schema, dot, code) in enumerate(zip(words, words[1:], words[2:], strict=False))
        if schema.name and dot.text == "." and code.name
    ]
    # A word may also be a column or an alias. Its definition is then never read.
    wanted = {(site.schema, word.name) for word in words if word.name}
    wanted |= {(words[index].name, words[index + 2].name) for index in qualified}
    with connect_as_owner() as owner, timezone.override(site.timezone):
        _refuse_indirect_reads(owner, words)
        views = _views_behind(owner, site, [word.name for word in words if word.name])
        wanted |= {(site.schema, code) for view in views.values() for code in view.view_reads}
        wanted -= {(site.schema, code) for code in views}
        known = sorted({(each.schema, each.dataset) for each in latest_versions(owner, wanted)})
        sources = {each: _source(owner, site, *each, moment) for each in known if _may_read(owner, site, *each)}
        sources |= {(site.schema, code): _view_source(owner, site, view, moment) for code, view in views.items()}
    aliases = {each: quoted(f"as of {number}") for number, each in enumerate(sources)}
    for index in reversed(qualified):
        schema, _, code, following = [*words[index : index + 4], Word("", "", 0, 0)][:4]
        if alias := aliases.get((schema.name, code.name)):
            has_alias = following.text == "as" or (following.name and following.text not in RESERVED_WORDS)
            name = quoted(code.name)
            replacement = name if following.text == "." else alias if has_alias else f"{alias} as {name}"
            sql = sql[: schema.start] + replacement + sql[code.end :]
    definitions = []
    for (schema_name, dataset), source in sources.items():
        definitions.append(f"{aliases[schema_name, dataset]} as (select * from {source})")
        if schema_name == site.schema:
            definitions.append(f"{quoted(dataset)} as (table {aliases[schema_name, dataset]})")
    return f"with {', '.join(definitions)} select * from ({AUTHOR_START}{sql}\n) as q" if definitions else sql


def _without_semicolons(sql: str) -> tuple[str, list[Word]]:
    words = list(_words(sql))
    while words and words[-1].text == ";":
        sql = sql[: words.pop().start]
    return sql, words


def _views_behind(owner: Connection, site: Site, names: list[str]) -> dict[str, Dataset]:
    """Return the views among the names, and those that they read. Each comes after the views that it reads."""
    if not (named := views_among(owner, site, names)):
        return {}
    stored = {view.code: view for view in at_site(Dataset.objects.exclude(view=""), site)}
    views = {code: View(each.view, tuple(each.view_reads)) for code, each in stored.items()}
    graph = {code: views[code].reads for code in sorted(with_sources(views, named)) if code in views}
    return {code: stored[code] for code in TopologicalSorter(graph).static_order() if code in stored}


def _view_source(owner: Connection, site: Site, view: Dataset, moment: datetime) -> str:
    """Return the view's query. Its names find the earlier rows, because those are defined before it."""
    table = Table.declared(site.schema, view)
    if not view.view_changed_at or moment < view.view_changed_at:
        problem = f"The view {view} did not have its present query and columns then. Query the datasets that it reads"
        return _publish(owner, site, table, "", f"tierflow.refuse({literal(problem)})")
    query, words = _without_semicolons(view.view)
    _refuse_indirect_reads(owner, words)
    casts = ", ".join(f"{quoted(name)}::{kind} as {quoted(name)}" for name, kind in table.columns)
    return f"(select {casts} from ({query}\n) as q) as q"


def _refuse_indirect_reads(owner: Connection, words: list[Word]) -> None:
    """Raise if the query could reach a dataset without its name, because it would then get the present rows."""
    found = [word.text for word in words if INDIRECT_READER.fullmatch(word.name) or word.text.startswith('u&"')]
    partitions = "select relname from pg_class where relispartition and relname = any(%s)"
    found += [name for (name,) in owner.execute(partitions, [[word.name for word in words if "$" in word.name]])]
    if found:
        raise Refusal(f"{found[0]} cannot be used to read an earlier state. Name each dataset by its code.")


def _words(sql: str) -> Iterator[Word]:
    # sqlglot takes a fifth of a second to import, which most queries never need.
    from sqlglot import TokenType, tokenize
    from sqlglot.errors import TokenError

    try:
        tokens = tokenize(sql, "postgres")
    except TokenError:
        raise Refusal("The query has a quote or a comment that is not closed. Correct it, and try again.") from None
    for token in tokens:
        text = re.sub("[A-Z]", lambda letter: letter[0].lower(), sql[token.start : token.end + 1])
        name = token.text if token.token_type == TokenType.IDENTIFIER else text if NAME.fullmatch(text) else ""
        yield Word(name, text, token.start, token.end + 1)


def _is_own(site: Site, schema: str) -> bool:
    return schema in (site.schema, site.reporting_schema)


def _may_read(owner: Connection, site: Site, schema: str, code: str) -> bool:
    return _is_own(site, schema) or bool(
        owner.execute(MAY_READ, [site.login(Login.READER), quoted(schema, code)]).rowcount
    )


def _state_at(owner: Connection, site: Site, schema: str, code: str, moment: datetime) -> tuple[State, str]:
    """Return the table's state, and a condition that holds for as long as that state's SQL is right."""
    later = f"schema = {literal(schema)} and dataset = {literal(code)} and at > '{moment.isoformat()}'"
    versions = find_versions(owner, later, [])
    if has_files(owner, quoted(schema, code)) or deleted_definition(versions).get("files"):
        raise NotKept(f"{code} is a file dataset, so Tierflow has none of its earlier rows.")
    state = State.present(owner, schema, code)
    if versions and not _is_own(site, schema):
        raise NotKept(f"{state.label} has changed since then, and only its own workspace can read its history.")
    counts = f"{len(versions)}, {sum(bool(each.kept) for each in versions)}"
    return without(
        state, versions
    ), f"(select (count(*), count(kept)) = ({counts}) from tierflow.versions where {later})"


def _source(owner: Connection, site: Site, schema: str, code: str, moment: datetime) -> str:
    """Return SQL for the table's earlier rows. If they are unknown, it fails when it is read."""
    table = State.present(owner, schema, code).table or Table(schema, code, (), (), frozenset())
    try:
        state, guard = _state_at(owner, site, schema, code, moment)
        table = state.table or table
        return _publish(owner, site, table, state.rows(), guard)
    except NotKept as refusal:
        return _publish(owner, site, table, "", f"tierflow.refuse({literal(str(refusal)[:-1])})")


def _publish(owner: Connection, site: Site, table: Table, rows: str, guard: str) -> str:
    """Store a query that only this site's reader may run, with the owner's rights, and return the call that does."""
    if not table.columns:
        rows = f"select 1 from ({rows}) as q"
    [(token,)] = owner.execute(
        "insert into tierflow.past_queries (login, source, guard, query) values (%s, %s, %s, %s) returning token",
        [site.login(Login.READER), table.name, guard, rows],
    )
    columns = ", ".join(f"{quoted(name)} {kind}" for name, kind in table.columns) or '" " integer'
    return f"tierflow.past_rows('{token}') as {quoted(table.name)}({columns})"
