"""A new installation's tables are made without running the migrations, and must be just what those would make."""

import subprocess
import sys

from django.conf import settings

from config import databases
from config.entry import ROOT
from tests.cast import unique
from tests.installation import Installation

RECORDS = """
    select app, name from django_migrations
    union all select app_label || '.' || model, codename
    from auth_permission join django_content_type type on type.id = content_type_id
    order by 1, 2
"""


def schema_of(url):
    dump = [settings.PROGRAMS / "pg_dump", "--schema-only", "--schema=public", "--restrict-key=same", url]
    return subprocess.check_output(dump, text=True).splitlines()


def test_they_are_what_the_migrations_make(installation):
    name, password = unique("migrated"), settings.OWNER_DATABASE["password"]
    server = f"postgresql://tierflow:{password}@{settings.BI_HOST}:{settings.BI_PORT}"
    with installation.connect() as cluster:
        databases.create(cluster, name)
    environment = Installation(DATABASE_URL=f"{server}/{name}").environment
    subprocess.run([sys.executable, ROOT / "manage.py", "migrate", "--skip-checks"], env=environment, check=True)

    assert schema_of(f"{server}/tierflow") == schema_of(f"{server}/{name}")
    with installation.connect() as created, installation.connect(name) as migrated:
        assert created.execute(RECORDS).fetchall() == migrated.execute(RECORDS).fetchall()
