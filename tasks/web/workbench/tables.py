"""The dialog in which an author browses a connection's tables and columns, and gets a query for them."""

from typing import Any

from django.http import HttpResponse

from workspaces.errors import Refusal
from workspaces.models import Workspace
from workspaces.permissions import Action
from workspaces.sources.databases import Table, columns_of, database_of, find_tables
from workspaces.web.access import Request, needs
from workspaces.web.responses import show


@needs(Action.EDIT, Workspace)
def browse_tables(request: Request, workspace: Workspace) -> HttpResponse:
    name, text, schema, table = (request.GET.get(key, "") for key in ("connection", "q", "schema", "table"))
    context: dict[str, Any] = {"connection": name, "q": text}
    try:
        if not name:
            raise Refusal("Choose a connection first.")
        database = database_of(workspace, name)
        if table:
            quoted = database.syntax.quoted
            context["columns"] = [(each, quoted(each.name)) for each in columns_of(database, Table(schema, table))]
            context |= {"table": f"{schema}.{table}", "quoted_table": f"{quoted(schema)}.{quoted(table)}"}
        else:
            context["tables"], context["has_more"] = find_tables(database, text)
    except Refusal as refusal:
        context["error"] = str(refusal)
    is_search = request.htmx and request.htmx.target == "found-tables"
    return show(request, "tasks/workbench/tables.html", context, partial="found" if is_search else "")
