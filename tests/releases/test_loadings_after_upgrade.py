"""Loadings and uploads that an earlier release stored are protected before they have run again."""

from pathlib import Path

from tests.config.operating.shop import succeed
from tests.installation import Installation
from tests.releases import books
from tests.releases.test_stored_data_opens import LONG_RETENTION


def test_a_stored_upload_keeps_its_options_and_its_loading_keeps_its_columns():
    tierflow = Installation("--slots", "1", **LONG_RETENTION)
    succeed(tierflow, "restore", Path(__file__).with_name("0.1.0+c78cea2") / "backup.zip")
    with tierflow:
        renamed = books.write(tierflow, "a.csv", "Account;Day;Total\n420;03/05/2026;1,50\n")
        assert "lacks Amount" in tierflow.cli("upload", "books", "trial", renamed).stderr
        succeed(tierflow, "upload", "books", "trial", renamed, "--allow-data-loss")
        failed = tierflow.cli("run", "books", "collect", "--env", "prod", "--only", "by_name", "--json")
        assert "no longer has a column for amount" in failed.stdout

        succeed(tierflow, "upload", "books", "trial", "--restore", "1")
        next_month = books.write(tierflow, "b.csv", "Trial balance\n\nAccount;Day;Amount\n420;03/05/2026;k.A.\n")
        succeed(tierflow, "upload", "books", "trial", next_month)
        succeed(tierflow, "run", "books", "collect", "--env", "prod")
        assert books.rows(tierflow, "table balances", "--env", "prod") == [["420", "2026-05-03", None, None]]
