"""A controlled value and a secret go through every way of running, and are then searched for everywhere."""

import json
import re
from base64 import b64encode
from contextlib import suppress
from html import unescape
from io import StringIO
from urllib.parse import parse_qsl, quote, urljoin, urlsplit

import pytest
import redis
import yaml
from django.conf import settings
from django.core.management import call_command
from django.db import connection

from tasks.models import Run, Step
from tests.cast import client_of
from variables.grants import grant

VALUE, SECRET = "planted-73x19", "te'st/9x-Qz41 Lk7"
SECRET_FORMS = ("9x-Qz41", quote(SECRET, safe=""), b64encode(SECRET.encode()).decode()[:-4])
PANEL_ARGUMENTS = ("step", "tab", "page", "log", "find", "mark")
# The calendar links to every year.
FOLLOWED = re.compile(r"/(?!static/|globals/|accounts/|.*[?&]year=)")
MAX_PAGES = 2000
DEFINITIONS = """
templates:
  - {code: fails, sql: "select '${RATE}'::integer"}
dtps:
  - code: called
    parameters: {given: {default: none}}
    activities:
      - {code: prints, operations: [{python: 'print("${given}", "${COPY}")'}]}
      - {code: fails, level: 2, operations: [{sql: "select '${given}'::integer"}]}
  - code: main
    loops: [{code: each, for_each: "select '${COPY}' as item"}]
    activities:
      - code: source
        outputs: {out: {}}
        operations:
          - sql: select setv('out', '${RATE}')
          - set_variables: {query: "select '${RATE}' as v", fields: [{field: v, variable: COPY, scope: workspace}]}
      - code: secret
        operations:
          - shell: set -x; echo "${KEY}"; printf %s "${KEY}" | base64; printf '%q\\n' "${KEY}"
          - python: |
              import urllib.parse
              print(urllib.parse.quote("${KEY}", safe=""))
              for letter in "${KEY}":
                  print(letter, end="", flush=True)
      - code: by_output
        level: 2
        after: [source]
        parameters: {out: {type: cross_node, from: source, output: out}}
        operations: [{shell: 'echo "${out}"; exit 1'}]
      - code: by_local
        level: 2
        parameters: {local: {value: "a ${COPY}"}}
        operations: [{check: {query: "select '${local}' as v", message: found}}]
      - {code: by_loop, level: 2, loop: each, operations: [{sql: "select '${item}'::integer"}]}
      - {code: by_template, level: 2, operations: [{template: fails}]}
      - {code: by_call, level: 2, call: {dtp: called, parameters: {given: "${COPY}"}}}
      - {code: secret_fails, level: 2, operations: [{python: 'raise ValueError("bad key " + repr("${KEY}"))'}]}
      - {code: secret_in_sql, level: 2, operations: [{sql: "select '${KEY}'::integer"}]}
      - {code: secret_in_setv, level: 2, outputs: {out: {}}, operations: [{shell: 'setv out "${KEY}"'}]}
      - {code: secret_in_query, level: 2, operations: [{python: 'query("select $$${KEY}$$::integer")'}]}
  - code: later
    loops: [{code: broken, for_each: "select '${COPY}'::integer as item"}]
    activities:
      - {code: by_stored, operations: [{sql: "select '${COPY}'::integer"}]}
      - {code: in_broken_loop, loop: broken, operations: [{sql: select 1}]}
      - {code: by_condition, condition: "'${COPY}'::boolean", operations: [{sql: select 1}]}
"""


def printed(*arguments):
    out = StringIO()
    with suppress(SystemExit):
        call_command(*map(str, arguments), stdout=out, stderr=out)
    return out.getvalue()


def views_in(url):
    """Return the views that a URL shows. A run's page has a step panel and a timeline, each with its own arguments."""
    address = urlsplit(url)
    arguments = frozenset(parse_qsl(address.query))
    panel = frozenset(each for each in arguments if each[0] in PANEL_ARGUMENTS and address.path.startswith("/runs/"))
    return {(address.path, panel), (address.path, arguments - panel)}


def crawl(user, start, is_wanted):
    """Follow links from the start pages, and return the text of each page by URL."""
    client, pages, seen, pending = client_of(user), {}, set(), list(start)
    while pending:
        url = pending.pop(0)
        if not views_in(url) <= seen:
            assert len(pages) < MAX_PAGES, f"the links have no end: {url}"
            seen |= views_in(url)
            pages[url] = text = unescape(client.get(url).getvalue().decode(errors="replace"))
            links = (urljoin(url, link).partition("#")[0] for link in re.findall(r'(?:href|hx-get)="([^"]*)"', text))
            pending += filter(is_wanted, links)
    return pages


def database_text():
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f"select string_agg(row::text, ' ') from {connection.ops.quote_name(table)} row")
            yield table, cursor.fetchone()[0] or ""


@pytest.fixture
def redis_traffic(installation):
    """Yield a function that returns every command that Redis has received since the test began."""
    server = redis.Redis.from_url(settings.REDIS_URL)

    def traffic():
        server.echo("the end")
        return "\n".join(iter(lambda: monitor.next_command()["command"], "ECHO the end"))

    with server.monitor() as monitor:
        yield traffic


def test_controlled_values_and_secrets_never_reach_a_reader_without_permission(cast, installation, redis_traffic):
    rate, key = cast.variable(value=VALUE), cast.variable("key", kind="secret", value=SECRET)
    grant(cast.owner, [rate, key], cast.ana, None)
    cast.define(cast.ana, **yaml.safe_load(DEFINITIONS.replace("RATE", rate.name).replace("KEY", key.name)))
    reports = [json.loads(printed("run", cast.tag, dtp, "--as", cast.ana, "--json")) for dtp in ("main", "later")]
    assert all("id" in report for report in reports), reports

    # The permitted person sees that the value did travel each way.
    reached = {each["code"] for report in reports for each in report["activities"] if VALUE in str(each)}
    assert reached >= {"source", "prints", "fails", *re.findall(r"code: (by_(?!call)\w+)", DEFINITIONS)}
    assert "bad key" in str(reports)

    outputs = {"export": printed("export", cast.tag, "--as", cast.ben)}
    for dtp in ("main", "later"):
        outputs[f"plan {dtp}"] = printed("plan", cast.tag, dtp, "--as", cast.ben)
        outputs[f"run {dtp}"] = printed("run", cast.tag, dtp, "--as", cast.ben)
    for run in Run.objects.filter(workspace=cast.workspace):
        outputs[f"status {run}"] = printed("status", run, "--as", cast.ben)
        outputs[f"json {run}"] = printed("status", run, "--as", cast.ben, "--json")
    start = [f"/w/{cast.tag}/variables/", f"/globals/{rate.pk}/", f"/globals/{key.pk}/"]
    outputs |= crawl(cast.ben, start, FOLLOWED.match)
    assert "It may derive from" in outputs[start[0]]
    panels = {view for url in outputs for view in views_in(url)}
    for step in Step.objects.filter(run__workspace=cast.workspace, kind=Step.Kind.ACTIVITY):
        for tab in ([], [("tab", "code")], [("tab", "log")]):
            assert (f"/runs/{step.run_id}/", frozenset([("step", str(step.pk)), *tab])) in panels, (step.code, tab)
    assert [place for place, text in outputs.items() if VALUE in text] == []

    logs = {path.name: path.read_text() for path in (installation.home / "logs").iterdir()}
    everywhere = outputs | logs | dict(database_text()) | {"redis": redis_traffic(), "report": str(reports)}
    assert [place for place, text in everywhere.items() if any(form in text for form in SECRET_FORMS)] == []
