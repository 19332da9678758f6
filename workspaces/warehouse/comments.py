"""Writing descriptions as comments on tables, views and columns, where BI tools find them."""

from collections.abc import Collection

from django.db.models import Q

from workspaces.models import Dataset, Workspace
from workspaces.warehouse.connections import Connection
from workspaces.warehouse.locks import OnWait, lock_against_changes
from workspaces.warehouse.names import Site, literal, quoted

COMMENTS = """
    select name, relkind = 'v', coalesce(obj_description(c.oid, 'pg_class'), ''), (
        select coalesce(jsonb_object_agg(attname, coalesce(col_description(attrelid, attnum), '')), '{}')
        from pg_attribute where attrelid = c.oid and attnum > 0 and not attisdropped
    )
    from unnest(%s::text[]) wanted(name), lateral (
        select oid, relkind from pg_class where oid = to_regclass(name) offset 0
    ) c
"""


def write_comments(
    owner: Connection, workspace: Workspace, codes: Collection[str] | None = None, on_wait: OnWait = None
) -> None:
    """Bring the comments of these datasets up to date in both layers, by default of all that have a description.

    Views are always included, because changing one table builds the views over it again.
    """
    described = ~Q(description="", column_properties={})
    chosen = described if codes is None else Q(code__in=codes) | (described & ~Q(view=""))
    datasets: dict[str, Dataset] = {}
    for dataset in workspace.datasets.filter(chosen):
        site = Site.of(workspace, dataset.environment)
        datasets |= {quoted(schema, dataset.code): dataset for schema in (site.schema, site.reporting_schema)}
    statements, tables = [], set()
    for name, is_view, comment, of_columns in owner.execute(COMMENTS, [list(datasets)]).fetchall():
        dataset, wanted = datasets[name], datasets[name].column_descriptions
        texts = [(f"{'view' if is_view else 'table'} {name}", comment, dataset.description)]
        texts += [(f"column {name}.{quoted(each)}", text, wanted.get(each, "")) for each, text in of_columns.items()]
        # An empty text removes the comment.
        if differing := [f"comment on {subject} is {literal(new)}" for subject, old, new in texts if old != new]:
            statements += differing
            tables |= set() if is_view else {name}
    if statements:
        lock_against_changes(owner, tables, on_wait)
        owner.execute(";".join(statements))
