"""Installing the SQL functions of the application's database."""

import re
from hashlib import sha256

from django.db import connection, transaction

from config.entry import ROOT
from tasks.state.wakeups import ENDED_CHANNEL
from workspaces.locking.turns import GRANT_CHANNEL, WAKE_CHANNEL

SOURCES = ("workspaces/locking/queue.sql", "tasks/state/steps.sql", "tasks/state/twins.sql", "tasks/state/runs.sql")
# The SQL files write these as :name.
CONSTANTS = {
    "wake_channel": f"'{WAKE_CHANNEL}'",
    "granted_channel": f"'{GRANT_CHANNEL}'",
    "ended_channel": f"'{ENDED_CHANNEL}'",
    # A function's plans are cached, often while the tables are nearly empty, and must still use indexes later.
    "index_plans": "set plan_cache_mode = force_generic_plan set enable_seqscan = off set enable_bitmapscan = off "
    "set jit = off",
}


@transaction.atomic
def install_functions() -> None:
    """Replace all the functions if any has changed. Otherwise they stay, as other hosts' workers may be using them."""
    written = "\n".join((ROOT / name).read_text() for name in SOURCES)
    source = re.sub(rf"(?<!:):({'|'.join(CONSTANTS)})\b", lambda found: CONSTANTS[found[1]], written)
    digest, raw = sha256(source.encode()).hexdigest(), connection.connection
    if raw.execute("select obj_description(to_regnamespace('tierflow'), 'pg_namespace')").fetchone() != (digest,):
        raw.execute("drop schema if exists tierflow cascade; create schema tierflow")
        raw.execute(f"{source}; comment on schema tierflow is '{digest}'")
