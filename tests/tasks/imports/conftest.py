import pytest
import yaml

from tasks.definition.activities import save_activity
from tasks.models import Activity
from tasks.workspace_file.exporting import export_workspace
from tasks.workspace_file.importing import import_workspace
from tests.cast import Cast, unique
from tests.spaces import Space
from workspaces.errors import Refusal
from workspaces.models import User

SHOP = """
globals: [{name: $WS_vat, value: "0.19"}]
datasets:
  - {code: orders, columns: {id: integer, amount: numeric, note: text}, key: [id]}
  - {code: total, columns: {amount: numeric}}
  - {code: large, view: select id from orders where amount > 100}
templates: [{code: noop, sql: select 1}]
dtps:
  - code: main
    activities:
      - {code: fill, target: orders, operations: [{merge: "select 1 as id, 500 as amount, 'x' as note"}]}
      - code: sum
        level: 2
        target: total
        empty: true
        operations:
          - insert: |
              select sum(amount) * (1 + ${$WS_vat}) as amount
              from orders
  - code: old
    schedule: {cron: 0 3 1 1 *}
    activities: [{code: a, operations: [{template: noop}]}]
"""


class Shop(Cast):
    """A workspace with its people. `ci` is an admin who only imports."""

    def __init__(self):
        self.space = Space(SHOP, unique("ws"))
        super().__init__(self.space.workspace)
        self.code, self.ci = self.space.code, self.root

    def export(self):
        return yaml.safe_load(export_workspace(User.system(), self.workspace))

    def send(self, document, actor=None, **options):
        return import_workspace(actor or self.ci, yaml.safe_dump(document, sort_keys=False), **options)

    def refusal(self, document, actor=None, **options):
        """Return the import's refusal. Its dry run must foresee one of the same kind."""
        try:
            foreseen = self.send(document, actor, dry_run=True, **options).refusal
        except Refusal as refusal:
            foreseen = refusal
        with pytest.raises(Refusal) as refused:
            self.send(document, actor, **options)
        assert type(foreseen) is type(refused.value)
        return str(refused.value)

    def activity(self, code="sum"):
        return Activity.objects.get(dtp__workspace=self.workspace, code=code)

    def edit(self, code="sum", **keys):
        """Save an activity as the editor does in the browser."""
        activity = self.activity(code)
        save_activity(self.editor, activity.dtp, code, activity.document | keys, None)


def entry(entries, code):
    return next(each for each in entries if each["code"] == code)


def activity_in(document, code="sum"):
    return entry(entry(document["dtps"], "main")["activities"], code)


def without(document, key, *codes):
    return document | {key: [each for each in document[key] if each["code"] not in codes]}


@pytest.fixture
def shop(installation):
    return Shop()
