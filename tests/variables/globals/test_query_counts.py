from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from tests.cast import client_of
from tests.variables.globals.bulk_data import add_bulk_data, list_pages


def query_counts(cast, variable):
    counts = []
    for user, url in list_pages(cast, variable):
        client = client_of(user)
        with CaptureQueriesContext(connection) as queries:
            assert client.get(url).status_code == 200
        counts.append(len(queries))
    return counts


def test_query_counts_do_not_grow(cast):
    few = query_counts(cast, add_bulk_data(cast, "few", people=1, variables=2))
    # Roll back, so that other tests do not see these rows.
    with transaction.atomic():
        assert query_counts(cast, add_bulk_data(cast, "many", people=120, variables=240)) == few
        transaction.set_rollback(True)
