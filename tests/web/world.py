"""A workspace with one of everything, and the address of every page in it."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from functools import cached_property
from io import BytesIO

from django.apps import apps
from django.conf import settings
from django.contrib.auth.models import Group
from django.urls import URLResolver, get_resolver
from django.utils import timezone

from tasks.definition.freezing import freeze
from tasks.models import Dtp, PublishRequest, Webhook
from tasks.workspace_file.importing import import_workspace
from tests.cast import Cast, new_user, unique
from variables.globals import find_global
from variables.grants import grant
from variables.requests import RequestDetails, request_use
from workspaces.accounts.tokens import create_token
from workspaces.loads import incoming_files
from workspaces.models import Connection, Export, User
from workspaces.web.access import Needs

# Every name that allows it contains this markup. No page may render it as an element.
MARKUP = "<i id=x>"
FILE = """
tierflow: 1
workspace: {code}
name: "{code} {markup}"
globals: [{{name: {name}, value: 7, controlled: true, description: "{markup}"}}]
datasets: [{{code: orders, columns: {{id: integer, "{markup}": text}}, key: [id]}}]
templates: [{{code: shared, sql: select 1}}]
dtps:
  - code: ".."
    activities:
      - code: "$(x);#%s"
        description: "{markup}"
        target: orders
        operations:
          - merge: select 1 as id
          - export: {{file: "{markup}.csv", query: table orders}}
          - check: {{query: "select '{markup}' as \\"{markup}\\"", message: "{markup}", severity: warn}}
"""

# Factories for the models that a view `needs` and that the file above does not create.
MAKERS = {
    "tasks.Backfill": lambda world: world.command("backfill", "..", "--from", "2026-03-01", "--to", "2026-03-01"),
    "tasks.Version": lambda world: world.version(),
    "tasks.DebugPartition": lambda world: world.run("--debug"),
    "tasks.PublishRequest": lambda world: PublishRequest.objects.create(
        dtp=world.sample(Dtp), requester=world.editor, note=MARKUP, changes=[MARKUP]
    ),
    "workspaces.RowLock": lambda world: world.command("lock", "early", "--where", "id=0", "--reason", MARKUP),
    "tasks.Run": lambda world: world.run(),
    "tasks.FailedCheck": lambda world: world.run(),
    "tasks.RunFile": lambda world: world.run(),
    "tasks.Step": lambda world: world.run(),
    "variables.StoredVariable": lambda world: world.workspace.stored_variables.create(
        environment="prod", name="last", value=MARKUP
    ),
    "workspaces.Arrival": lambda world: incoming_files.receive(
        world.admin, world.workspace, "prod", BytesIO(b"id\n1\n"), MARKUP, 5, {"dataset": "orders"}
    ),
    "workspaces.Export": lambda world: Export.objects.create(
        workspace=world.workspace, environment="prod", user=world.admin, file_name=MARKUP, message=MARKUP
    ),
    "workspaces.Upload": lambda world: world.upload(),
}
# What `<pk>` means under each path, for views that do not say so with `needs`.
IDS = {
    "globals/": lambda world: world.variable,
    "permissions/grants/": lambda world: world.variable.grants.first(),
    "permissions/people/": lambda world: world.bystander,
    "permissions/requests/": lambda world: world.variable.requests.first(),
    "system/connections/": lambda world: world.connection,
    "system/groups/": lambda world: world.group,
    "system/webhooks/": lambda world: Webhook.objects.get_or_create(name=MARKUP)[0],
    "system/users/": lambda world: world.bystander,
    "tokens/": lambda world: world.admin.tokens.get(name=MARKUP),
}
# Any other argument is 1.
ARGUMENTS = {"uidb36": "1", "key": "stale"}


@dataclass(frozen=True)
class Route:
    pattern: str
    declaration: object = field(compare=False)

    @property
    def needs(self):
        return self.declaration if isinstance(self.declaration, Needs) else None


def routes(resolver=None, prefix=""):
    """Return every page's route. The API signs in with tokens, and is tested separately."""
    for each in (resolver or get_resolver()).url_patterns:
        pattern = prefix + str(each.pattern)
        if pattern.startswith("api/"):
            continue
        if isinstance(each, URLResolver):
            yield from routes(each, pattern)
        else:
            yield Route(pattern, getattr(each.callback, "declaration", None))


class World(Cast):
    def __init__(self, installation):
        self.installation = installation
        name = unique("rate")
        text = FILE.format(code=unique("ws"), name=name, markup=MARKUP)
        super().__init__(import_workspace(User.system(), text).workspace)
        self.add_steward("orders")
        self.variable = find_global(name)
        self.bystander = new_user(first_name=MARKUP)
        self.group = Group.objects.create(name=unique(MARKUP))
        self.group.user_set.add(self.bystander)
        own_server = {key: settings.OWNER_DATABASE[key] for key in ("host", "port")}
        self.connection = Connection.objects.create(name=unique("erp"), database=MARKUP, user="nobody", **own_server)
        until = timezone.now().date() + timedelta(days=9)
        grant(User.system(), [self.variable], self.workspace, until)
        create_token(self.admin, MARKUP, 7)
        request_use(self.editor, RequestDetails([name], account=self.editor, until=until, reason=MARKUP))

    def command(self, name, *arguments):
        done = self.installation.cli(name, self.workspace, *arguments, timeout=30)
        assert done.returncode == 0, done.stdout + done.stderr

    def run(self, *options):
        self.command("run", "..", "--as", self.admin, *options)

    def version(self):
        """The workspace is basic, so this version is not live."""
        dtp = self.sample(Dtp)
        dtp.versions.create(
            number=1, snapshots={dtp.code: freeze(dtp)[dtp.code].pk}, note=MARKUP, published_by=self.admin
        )

    def upload(self):
        path = self.installation.folder / "rows.csv"
        path.write_text("id\n1\n")
        self.command("upload", "rows", path)

    def rows_of(self, model):
        return model.objects.filter(**{model.workspace_path: self.workspace.pk}).order_by("pk")

    def sample(self, model):
        if not self.rows_of(model).exists():
            assert model._meta.label in MAKERS, f"Add a line for {model._meta.label} to MAKERS in {__file__}."
            MAKERS[model._meta.label](self)
        return self.rows_of(model)[0]

    @cached_property
    def urls(self):
        return {route: self.url(route) for route in routes()}

    def url(self, route):
        def fill(argument):
            name = argument[1] or argument[2]
            if name == "code":
                return self.workspace.code
            return str(self.subject(route).pk if name == "pk" else ARGUMENTS.get(name, 1))

        return "/" + re.sub(r"\(\?P<(\w+)>[^)]*\)|<(?:\w+:)?(\w+)>", fill, route.pattern).strip("^$")

    def subject(self, route):
        if route.needs:
            return self.sample(route.needs.model)
        finders = [find for prefix, find in IDS.items() if route.pattern.startswith(prefix)]
        assert finders, f"Add a line for {route.pattern} to IDS in {__file__}."
        return finders[0](self)

    def contents(self):
        """Return every row that belongs to the workspace, and its members. A DTP's snapshot is only a cache."""
        guarded = [model for model in apps.get_models() if hasattr(model, "workspace_path")]
        rows = {model: [row | {"snapshot_id": 0} for row in self.rows_of(model).values()] for model in guarded}
        return rows, list(self.workspace.user_permissions.order_by("pk").values())
