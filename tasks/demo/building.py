"""Building each demo workspace. Every step can be repeated."""

import logging
import shutil
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from django.conf import settings
from psycopg import sql

from tasks.definition.activities import create_activity
from tasks.production.publishing import publish
from tasks.production.schedules import set_paused
from tasks.workspace_file.importing import import_workspace
from workspaces.datasets.recording import Origin, recording
from workspaces.files.options import ReadOptions
from workspaces.models import Connection, User, Workspace
from workspaces.sources.connections import configure, save_connection
from workspaces.sources.uploads import save_upload
from workspaces.warehouse.catalog import Table
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.names import Site
from workspaces.warehouse.versions import Kind

logger = logging.getLogger(__name__)

FOLDER = Path(__file__).parent
STORE = "demo_files"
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


def build_consolidation(actor: User) -> Workspace | None:
    # A store cannot be inside the home.
    folder = settings.HOME.with_name(f"{settings.HOME.name}-demo")
    store = Connection.objects.filter(name=STORE).first() or Connection(name=STORE)
    try:
        if store.pk and store.options.get("folder") != str(folder):
            raise FileExistsError(f"another connection is named {STORE}")
        (folder / "in").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        logger.warning("The demo of a close from files is left out, because it cannot have its store: %s", error)
        return None
    for file in FOLDER.glob("2026-11_*.csv"):
        shutil.copyfile(file, folder / "in" / file.name)
    configure(store, "file", {"folder": str(folder)})
    save_connection(actor, store, None, [import_workspace(actor, "tierflow: 1\nworkspace: consolidation").workspace])
    workspace = define(actor, "consolidation")
    fill(actor, workspace)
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


BUILDERS: dict[str, Callable[[User], Workspace | None]] = {
    "finance": build_finance,
    "webshop": build_webshop,
    "consolidation": build_consolidation,
}
