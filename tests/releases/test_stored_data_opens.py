"""The data that each release stored opens completely in this one. The keys in these files protect only test data."""

import gzip
import json
import re
import subprocess
import zipfile
from pathlib import Path

import pytest
from django.conf import settings

from config import databases
from tests.cast import unique
from tests.config.operating import shop
from tests.installation import Installation
from tests.releases import books

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/backup.zip"))
LONG_RETENTION = {"RETENTION_DAYS": 36_500}
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)


def assert_whole(tierflow, release):
    shop.assert_whole(tierflow)
    if (release / "books.yaml").exists():
        books.assert_whole(tierflow)


def test_every_released_version_has_been_kept():
    changelog = (settings.BASE_DIR / "CHANGELOG.md").read_text()
    released = set(re.findall(r"^## (\d+\.\d+\.\d+)$", changelog, re.MULTILINE))
    assert released == {release.name.partition("+")[0] for release in RELEASES}


@each_release
def test_its_backup_is_restored_and_its_workspace_file_means_the_same(release):
    tierflow = Installation("--slots", "1", **LONG_RETENTION)
    shop.succeed(tierflow, "restore", release / "backup.zip")
    with tierflow:
        assert_whole(tierflow, release)
        before = shop.succeed(tierflow, "export", "shop")
        shop.succeed(tierflow, "import", release / "workspace.yaml")
        assert shop.succeed(tierflow, "export", "shop") == before


@each_release
def test_its_database_is_migrated(installation, release):
    name = unique("old")
    url = f"postgresql://{name}:password@{settings.BI_HOST}:{settings.BI_PORT}/{name}"
    with installation.connect(user="postgres") as cluster:
        cluster.execute(f"create role {name} login createdb createrole password 'password'")
        for dump, suffix in (("application", ""), ("datasets", "_data")):
            databases.create(cluster, name + suffix)
            cluster.execute(f"alter database {name}{suffix} owner to {name}")
            script = gzip.decompress((release / f"{dump}.sql.gz").read_bytes())
            psql = [settings.PROGRAMS / "psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", url + suffix]
            subprocess.run(psql, input=script, capture_output=True, check=True)
    keys = json.loads(zipfile.ZipFile(release / "backup.zip").read("tierflow-backup.json"))["encryption_keys"]
    with Installation("--slots", "1", DATABASE_URL=url, ENCRYPTION_KEYS=",".join(keys), **LONG_RETENTION) as tierflow:
        assert_whole(tierflow, release)
