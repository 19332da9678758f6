from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from tests.cast import client_of
from tests.variables.globals.crowd import add_crowd, lists_of


def query_counts(cast, variable):
    counts = []
    for user, url in lists_of(cast, variable):
        client = client_of(user)
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url).status_code == 200
        counts.append(len(queries))
    return counts


def test_query_counts_do_not_grow(cast):
    few = query_counts(cast, add_crowd(cast, "few", people=1, variables=2))
    # Rolled back, so that other tests do not meet the crowd.
    with transaction.atomic():
        assert query_counts(cast, add_crowd(cast, "many", people=120, variables=240)) == few
        transaction.set_rollback(True)
