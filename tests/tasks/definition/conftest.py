import re
from textwrap import dedent

import pytest

from tasks.models import Activity
from tasks.workspace_file.exporting import export_workspace
from tasks.workspace_file.importing import import_workspace
from tests.cast import Cast, unique
from workspaces.errors import Refusal
from workspaces.models import User

DATASETS = """
datasets:
  - {code: orders, columns: {id: integer, n: integer}, key: [id]}
  - {code: log, columns: {n: integer}}
  - {code: plan, columns: {n: integer}, typologies: [actual, budget]}
"""


class Desk(Cast):
    """Test users and helpers for an imported workspace. The first line of a body is line 3 of its file."""

    def __init__(self, body=DATASETS):
        self.code = unique("ws")
        super().__init__(self.load(body).workspace)

    def file(self, body):
        return f"tierflow: 1\nworkspace: {self.code}\n" + dedent(body).lstrip("\n")

    def load(self, body, actor=None, **options):
        return import_workspace(actor or User.system(), self.file(body), **{"overwrite": True} | options)

    def refusal(self, body, actor=None):
        with pytest.raises(Refusal) as refused:
            self.load(body, actor)
        return str(refused.value)

    def export(self, actor=None):
        """Return the file without its base, which differs after a change was taken back."""
        return re.sub(r"based_on: .*\n", "", export_workspace(actor or User.system(), self.workspace), count=1)

    def dtp(self, code="d"):
        return self.workspace.dtps.get(code=code)

    def activity(self, code, dtp="d"):
        return Activity.objects.get(dtp__workspace=self.workspace, dtp__code=dtp, code=code)


@pytest.fixture(scope="session")
def new_desk(installation):
    return Desk


@pytest.fixture(scope="session")
def shared_desk(installation):
    return Desk()


@pytest.fixture
def desk(shared_desk):
    """A workspace with three datasets and no DTP or template, for tests that change nothing else."""
    shared_desk.workspace.dtps.all().delete()
    shared_desk.workspace.templates.all().delete()
    return shared_desk
