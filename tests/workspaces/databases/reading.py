from variables.placeholders import Value
from variables.sql.binding import bind
from workspaces.sources.connectors.registry import connector_of
from workspaces.sources.staging import stage_source
from workspaces.warehouse.connections import connect_as_owner


def opened(connection, query, **values):
    database = connector_of(connection)
    values = {name: each if isinstance(each, Value) else Value(each) for name, each in values.items()}
    bound = bind(query, values, database.syntax)
    return database.open_query(bound.text, "UTC", bound.arguments)


def staged(connection, query, is_stopped=bool, **values):
    """Return the query's rows, as PostgreSQL has them after a loading."""
    with connect_as_owner() as owner, owner.transaction():
        stage_source(owner, "source", opened(connection, query, **values), is_stopped)
        return owner.execute("table source").fetchall()
