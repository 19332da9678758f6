"""Finding out for certain whether an attempt committed."""

from uuid import UUID

import psycopg

from tasks.transaction.record import Outcome, from_receipt
from workspaces.warehouse.connections import connect_as_owner, end_backend


def outcome_from_receipt(token: UUID, backend_pid: int | None, backend_login: str) -> Outcome | None:
    """Return the attempt's outcome if it committed. Otherwise write an empty receipt, so that it can never commit."""
    with connect_as_owner() as owner:
        if backend_pid and not end_backend(owner, backend_pid, backend_login):
            raise psycopg.OperationalError(f"backend {backend_pid} has not ended yet")
        # The insert waits for a transaction that has written the same receipt and is about to commit.
        owner.execute("set lock_timeout = '5s'")
        owner.execute("insert into tierflow.receipts (token) values (%s) on conflict do nothing", [token])
        (content,) = owner.execute("select content from tierflow.receipts where token = %s", [token]).fetchall()[0]
    return from_receipt(content) if content else None


def discard_receipts(in_use: list[UUID]) -> None:
    """Delete old receipts that are not in use. Empty ones are kept for a year, to outlast any frozen worker.

    Old records of crashes and of stopped queries are deleted too.
    """
    with connect_as_owner() as owner:
        owner.execute(
            """
            delete from tierflow.receipts where token <> all(%s::uuid[])
                and written_at < now() - case when content is null then interval '1 year' else interval '1 hour' end
            """,
            [in_use],
        )
        owner.execute("delete from tierflow.stopped_queries where stopped_at < now() - interval '1 hour'")
        owner.execute("delete from tierflow.crashes where crashed_at < now() - interval '30 days'")
