"""Test data: a workspace with an admin who owns its globals, two editors, a viewer and an outsider."""

import json
from datetime import timedelta
from itertools import count

import pytest
from django.core.management import call_command
from django.utils import timezone

from tasks.models import Activity
from tasks.workspace_file.importing import import_workspace
from variables.global_spec import GlobalSpec
from variables.globals import find_global, read_global, save_global
from variables.requests import RequestDetails, request_use
from workspaces.accounts.members import set_role
from workspaces.lifecycle import create_workspace
from workspaces.models import Notification, User

NUMBERS = count(1)


class GlobalsCast:
    def __init__(self):
        self.tag = f"gv{next(NUMBERS):03}"
        self.workspace = create_workspace(User.system(), self.tag, timezone="America/New_York")
        self.owner = self.person("olga", "admin")
        self.ana = self.person("ana", "editor")
        self.ben = self.person("ben", "editor")
        self.viewer = self.person("vera", "viewer")
        self.outsider = self.person("otto")
        self.root = self.person("root", is_superuser=True)
        self.today = timezone.now().date()
        self.next_month = self.today + timedelta(days=30)

    def person(self, name, role=None, **fields):
        user = User.objects.create(username=f"{name}_{self.tag}", **fields)
        if role:
            set_role(User.system(), self.workspace, user, role)
        return user

    def variable(self, name="rate", by=None, **fields):
        fields = {"value": "0.7319", "controlled": True} | fields
        save_global(by or self.owner, GlobalSpec(name=f"{name}_{self.tag}", **fields))
        return find_global(f"{name}_{self.tag}")

    def save(self, variable, by=None, revision=None, **fields):
        return save_global(by or self.owner, GlobalSpec(name=variable.name, **fields), revision)

    def read(self, variable, as_of=None, development=False):
        return read_global(variable.name, development=development, as_of=as_of or timezone.now()).text

    def ask(self, *variables, by=None, **fields):
        by = by or self.ana
        fields = {"account": by, "until": self.next_month, "reason": "Year-end close"} | fields
        return request_use(by, RequestDetails([variable.name for variable in variables], **fields))

    def notifications(self, user):
        return list(Notification.objects.filter(user=user).order_by("pk").values_list("text", flat=True))

    def define(self, by=None, **keys):
        """Import a workspace file with these keys."""
        import_workspace(
            by or User.system(), json.dumps({"tierflow": 1, "workspace": self.tag, **keys}), overwrite=True
        )

    def use(self, variable, by=None, code="daily", **dtp):
        """Create a DTP whose only activity, A, writes the variable into the dataset t, and return A."""
        activity = {"code": "A", "target": "t", "operations": [{"insert": f"select '${{{variable}}}' as v"}]}
        self.define(datasets=[{"code": "t", "columns": {"v": "text"}}])
        self.define(by, dtps=[{"code": code, "activities": [activity], **dtp}])
        return Activity.objects.get(dtp__workspace=self.workspace, dtp__code=code)


@pytest.fixture
def cast(installation):
    return GlobalsCast()


@pytest.fixture
def run(cast, capsys):
    def run(dtp, person):
        """Run a DTP, and return the exit status and the output."""
        capsys.readouterr()
        status = 0
        try:
            call_command("run", cast.tag, dtp, f"--as={person}", "--json")
        except SystemExit as stop:
            status = stop.code
        return status, capsys.readouterr().out

    return run
