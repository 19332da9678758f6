"""`python -m tests.releases.keep` stores this version's database, workspace file and backup. Run it at each release."""

import gzip
import os
import subprocess
from pathlib import Path

from config import VERSION, programs
from tests.config.operating import shop
from tests.installation import Installation
from tests.releases import books

DATABASES = {"application": "tierflow", "datasets": "tierflow_data"}


def keep(folder):
    folder.mkdir(exist_ok=True)
    with Installation() as tierflow:
        shop.stock(tierflow)
        books.stock(tierflow)
        (folder / "books.yaml").write_text(shop.succeed(tierflow, "export", "books"))
        (folder / "workspace.yaml").write_text(shop.succeed(tierflow, "export", "shop"))
        shop.succeed(tierflow, "backup", folder / "backup.zip")
        (folder / "backup.zip").chmod(0o644)
        with tierflow.connect() as owner:
            login = {"PGHOST": owner.info.host, "PGPORT": str(owner.info.port), "PGPASSWORD": owner.info.password}
        for name, database in DATABASES.items():
            command = [programs.folder() / "bin" / "pg_dump", "--no-owner", "--no-acl", "-U", "tierflow", database]
            dump = subprocess.run(command, env=os.environ | login, capture_output=True, check=True).stdout
            (folder / f"{name}.sql.gz").write_bytes(gzip.compress(dump, mtime=0))


if __name__ == "__main__":
    keep(Path(__file__).parent / VERSION)
