"""A workspace whose DTPs cover everything that the run page shows."""

from html import unescape

from django.urls import reverse
from django.utils.html import strip_tags

from tests.cast import Cast

ODD = "$(x);#%s"
MARKUP = "<i id=x>"
FILE = r"""
datasets:
  - {code: sales, columns: {n: integer}}
  - {code: totals, columns: {n: integer}}
dtps:
  - code: main
    parameters:
      day: {type: date, default: "${yyyy-MM-dd}"}
      label: {default: "<i id=x>"}
      region: {choices: [north, south], default: north}
      rate: {type: number, default: "2"}
    activities:
      - code: ".."
        target: sales
        empty: true
        outputs: {total: {}}
        operations:
          - insert: select generate_series(1, ${rate} + 1) as n
          - sql: select setv('total', '${label}' || '${day}' || '${region}')
      - {code: "$(x);#%s", after: [".."], target: totals, operations: [{insert: select n from sales}]}
      - {code: aside, operations: [{sql: select 1}]}
  - code: broken
    activities:
      - {code: first, target: sales, operations: [{insert: select 1 as n}]}
      - {code: bad, level: 2, operations: [{sql: "select 1,\n  nonsense,\n  '<i id=x>'"}]}
      - {code: last, level: 3, operations: [{sql: select 1}]}
"""


class World(Cast):
    def __init__(self, space):
        super().__init__(space.workspace)
        self.space = space

    def get(self, role, name, subject, **query):
        response = self.client(role).get(url(name, subject), query)
        assert response.status_code == 200
        return response


def url(name, subject):
    return reverse(name, args=[getattr(subject, "pk", subject)])


def text_of(response):
    return " ".join(unescape(strip_tags(response.text.replace("<", " <"))).split())


def step_of(run, code, **lookup):
    return run.steps.get(code=code, **{"superseded": False} | lookup)
