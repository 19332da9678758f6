"""Building each demo workspace. Every step can be repeated."""

from contextlib import ExitStack
from pathlib import Path

from psycopg import sql

from tasks.definition.activities import create_activity
from tasks.production.publishing import publish
from tasks.production.schedules import set_paused
from tasks.workspace_file.importing import import_workspace
from workspaces.datasets.recording import Origin, recording
from workspaces.files.options import ReadOptions
from workspaces.models import User, Workspace
from workspaces.sources.uploads import save_upload
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.names import Site
from workspaces.warehouse.versions import Kind

FOLDER = Path(__file__).parent
UNPUBLISHED = {
    "code": "check_revenue",
    "description": "New in development: Publish shows it as the difference",
    "level": 3,
    "operations": [{"check": {"query": "select * from daily_sales where day = '${day}' and revenue <= 0"}}],
}


def build_finance(actor: User) -> Workspace:
    workspace = define(actor, "finance")
    fill(actor, workspace)
    return workspace


def build_webshop(actor: User) -> Workspace:
    workspace = define(actor, "webshop")
    save_upload(actor, workspace, "price_list", FOLDER / "price_list.csv", "price_list.csv", ReadOptions())
    dtp = workspace.dtps.get(code="daily_sales")
    publish(actor, dtp, "Sales by day and category")
    set_paused(actor, dtp, True)
    fill(actor, workspace)
    create_activity(actor, dtp, UNPUBLISHED)
    return workspace


def define(actor: User, code: str) -> Workspace:
    return import_workspace(actor, (FOLDER / f"{code}.yaml").read_bytes()).workspace


def fill(actor: User, workspace: Workspace) -> None:
    script = FOLDER / f"{workspace.code}.sql"
    with connect_as_owner() as owner, owner.transaction():
        for environment in workspace.environments:
            schema = Site.of(workspace, environment).schema
            with ExitStack() as changes:
                for dataset in workspace.datasets.filter(environment=environment):
                    recorded = changes.enter_context(recording(owner, Origin(Kind.LOAD, str(actor), script.name)))
                    recorded.will_write(Table.declared(schema, dataset))
                owner.execute(sql.SQL("set local search_path = {}").format(sql.Identifier(schema)))
                owner.execute(script.read_bytes())
                owner.execute("set local search_path to default")


BUILDERS = {"finance": build_finance, "webshop": build_webshop}
