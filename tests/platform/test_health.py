from django.db import connection


def test_a_running_installation_is_healthy(installation, page):
    assert page.goto("/healthz").json() == {"status": "ok"}


def test_the_owner_is_no_superuser(installation, pg):
    assert pg.execute("show is_superuser").fetchone() == ("off",)
    assert connection.introspection.table_names()
