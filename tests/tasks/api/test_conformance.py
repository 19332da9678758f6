"""Schemathesis sends requests to the test installation, and checks the responses against the OpenAPI document."""

import json
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from django.conf import settings

from tests.landing import connect
from tests.tasks.api.calling import ROOT, Caller
from tests.tasks.api.shop import Shop
from tests.tasks.api.world import operations
from variables.globals import delete_global

# For a deeper search: API_EXAMPLES=50 API_PHASES=examples,coverage,fuzzing,stateful API_SEED=2
EXAMPLES, PHASES = os.environ.get("API_EXAMPLES", "3"), os.environ.get("API_PHASES", "examples,fuzzing")
SEED = os.environ.get("API_SEED", "1")
# A request that fits the schema may still be refused, for instance for naming a dataset that does not exist.
CHECKS = (
    "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,"
    "negative_data_rejection"
)


@pytest.fixture
def shop(installation):
    yield (shop := Shop())
    # All workspaces see a global, and a short name would change what other tests' placeholders mean.
    for variable in shop.admin.owned_globals.all():
        delete_global(shop.admin, variable)


def configuration(shop):
    """Real ids, so that requests get past the look-up."""
    authorization = 'headers = {{ Authorization = "Bearer {}" }}'.format
    lines = [authorization(shop.caller.key), "[parameters]", f'"path.workspace" = "{shop.workspace}"']
    # Schemathesis's list lacks 413, which a body with too many items may get.
    lines += ["[checks.negative_data_rejection]", 'expected-statuses = ["4xx"]']
    # Otherwise Schemathesis would send each example again for every id that it has seen in an answer.
    lines += ["[phases.examples.extra-data-sources]", "responses = false"]
    for name, pk in shop.ids().items():
        more = f', "query.baseline" = {shop.baseline.pk}' * (name == "read_trial")
        lines += ["[[operations]]", f'include-operation-id = "{name}"', f'parameters = {{ "path.id" = {pk}{more} }}']
    # These two connect, so they must never get a connection that an example or a random request has defined.
    own = settings.OWNER_DATABASE
    url = "postgresql://{user}@localhost:{port}/{dbname}?host={host}".format(**own)
    browsed = f'"query.connection" = "{connect(shop.workspace, url, own.get("password", ""))}"'
    table = '"query.schema_name" = "public", "query.name" = "django_migrations"'
    for name, fixed in {"find_tables": browsed, "list_table_columns": f"{browsed}, {table}"}.items():
        lines += ["[[operations]]", f'include-operation-id = "{name}"', f"parameters = {{ {fixed} }}"]
    for selector in ('include-tag = "Connections"', 'include-operation-id-regex = "_mail_domains$"'):
        lines += ["[[operations]]", selector, authorization(Caller(shop.root).key)]
    return "\n".join(lines)


def refused_operations(traffic):
    """Return the operations that never succeeded, each with its first response."""
    answers = defaultdict(list)
    for entry in json.loads(traffic.read_text())["log"]["entries"]:
        asked = f"{entry['request']['method']} {urlsplit(entry['request']['url']).path}"
        answers[re.sub(r"/(\d+|shop)\b", "/{}", asked)].append(entry["response"])
    found = {name: answers[re.sub(r"\{\w+\}", "{}", " ".join(place))] for name, place in operations().items()}
    return {
        name: [answer["content"].get("text") for answer in own[:1]]
        for name, own in found.items()
        if not any(200 <= answer["status"] < 300 for answer in own)
    }


def test_every_operation_succeeds_with_no_server_error_and_no_mismatch(installation, shop, tmp_path):
    (tmp_path / "schemathesis.toml").write_text(configuration(shop))
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{installation.url}{ROOT}openapi.json"]
    command += ["--checks", CHECKS, "--seed", SEED]
    command += ["--phases", PHASES, "--max-examples", EXAMPLES, "--no-shrink", "--generation-database", "none"]
    command += ["--suppress-health-check", "all", "--request-timeout", "60", "--no-color"]
    command += ["--report-har-path", "traffic.har"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=3000)
    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert refused_operations(tmp_path / "traffic.har") == {}
