from django.db import connection, transaction

from config.functions import install_functions
from workspaces.utilities.prepared import fetch


def functions():
    return dict(fetch("select proname, oid from pg_proc where pronamespace = 'tierflow'::regnamespace"))


def test_a_start_keeps_the_functions_of_its_version_and_replaces_those_of_another(installation):
    before = functions()
    with transaction.atomic():
        install_functions()
        assert functions() == before
        connection.connection.execute(
            "create function tierflow.outdated() returns int return 1; comment on schema tierflow is 'another'"
        )
        install_functions()
        assert functions().keys() == before.keys()
        assert functions()["claim_next"] != before["claim_next"]
        transaction.set_rollback(True)
