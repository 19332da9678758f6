"""Making PostgreSQL's views match their datasets, and noting each view's columns and the datasets that it reads."""

import re

from django.db.models import F
from django.utils import timezone

from workspaces.errors import Refusal, suggestion
from workspaces.models import Dataset, Workspace
from workspaces.warehouse import views
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.describing import columns_for_dataset, describe_query
from workspaces.warehouse.names import Site, quoted, sql_type
from workspaces.warehouse.queries import QueryError
from workspaces.warehouse.wrapping import QueryDescription, can_be_wrapped

MISSING_TABLE = re.compile(r'relation "([^"]*)" does not exist\.')


class BrokenView(Refusal):
    def __init__(self, view: Dataset, problem: str) -> None:
        advice = " Change the view first, or in the same import." if view.columns else ""
        super().__init__(f"The view {view} would not work, so nothing was changed. {problem}{advice}")
        self.code, self.problem = view.code, problem


def build_views(owner: Connection, workspace: Workspace, skips_broken: bool = False, is_dry: bool = False) -> None:
    """Build the views that are missing or differ from their definition.

    Changing a table drops the views over it, so they are all checked against its new columns here.
    """
    defined = list(workspace.datasets.exclude(view=""))
    for environment in [workspace.editing_environment] if is_dry else {view.environment for view in defined}:
        site = Site.of(workspace, environment, is_dry=is_dry)
        own = [view for view in defined if view.environment == environment]
        queries = {view.code: view.view for view in own}
        for code, matches in views.compare_views(owner, site, queries).items():
            if not matches:
                views.drop_view(owner, site, code)
        present = views.views_among(owner, site, queries)
        if pending := {view.code: view for view in own if view.code not in present}:
            datasets = workspace.datasets.filter(environment=environment).values_list("code", "files")
            _build_in_order(owner, site, pending, {code: bool(files) for code, files in datasets}, skips_broken)


def _build_in_order(
    owner: Connection, site: Site, pending: dict[str, Dataset], has_files: dict[str, bool], skips_broken: bool
) -> None:
    """What a new query reads is not known yet, so a view is put off when PostgreSQL misses another one."""
    path: list[str] = []
    while pending:
        path = path or [next(iter(pending))]
        view = pending[path[-1]]
        try:
            with owner.transaction():
                _build(owner, site, view, has_files)
            del pending[path.pop()]
        except QueryError as error:
            missing = found[1] if (found := MISSING_TABLE.match(error.cause)) else ""
            if missing in pending and missing not in path:
                path.append(missing)
            elif skips_broken:
                del pending[path.pop()]
            elif missing in path:
                circle = " → ".join([*path[path.index(missing) :], missing])
                raise BrokenView(view, f"It would read itself: {circle}.") from None
            else:
                raise BrokenView(view, f"{error}{suggestion(missing, has_files) if missing else ''}") from None


def _build(owner: Connection, site: Site, view: Dataset, has_files: dict[str, bool]) -> None:
    if not can_be_wrapped(view.view):
        raise QueryError("A view is one query, such as a select.")
    described = _described(owner, site, view.view)
    columns = columns_for_dataset(described.names, described.types)
    casts = ", ".join(f"{quoted(name)}::{sql_type(kind)} as {quoted(name)}" for name, kind in columns.items())
    reads = views.create_view(owner, site, view.code, view.view, f"select {casts} from {described.query} as q")
    for schema, name in reads:
        _check_read(site, view.view, schema, name, has_files)
    if views.has_frozen_time(owner, site, view.code, view.view):
        raise QueryError("A date such as 'today' would keep the value that it has now. Use current_date or now().")
    codes = [name for _, name in reads]
    if (list(columns.items()), codes) != (list(view.columns.items()), view.view_reads):
        # Saving another query empties the columns, so that leads here too.
        Dataset.objects.filter(pk=view.pk).update(
            columns=columns, view_reads=codes, view_changed_at=timezone.now(), revision=F("revision") + 1
        )


def _described(owner: Connection, site: Site, query: str) -> QueryDescription:
    try:
        return describe_query(owner, site, query)
    except QueryError as error:
        if error.position and query[error.position - 1 :].startswith("${"):
            problem = "A view is the same for all runs, so it cannot have a placeholder. Filter it where it is read."
            raise QueryError(problem, query, error.position) from None
        raise


def _check_read(site: Site, query: str, schema: str, name: str, has_files: dict[str, bool]) -> None:
    if schema not in (site.schema, site.storage) or name not in has_files:
        raise QueryError(
            f"It uses {schema}.{name}, and a view reads only the datasets of its own workspace. "
            "Let an activity fill a dataset with this query."
        )
    if has_files[name]:
        raise QueryError(f"{name} is a file dataset, which PostgreSQL cannot read. Load it into a dataset first.")
    if re.search(rf'(?<![\w$]){re.escape(site.schema)}"?\s*\.\s*"?{name}(?![\w$])', query, re.IGNORECASE):
        raise QueryError(f"Write {name} without the schema {site.schema}, so that the view works in every environment.")
