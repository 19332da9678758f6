"""Triggers that hold a process at an exact point of its work, for as long as a test keeps their gate closed."""

from contextlib import contextmanager
from itertools import count

import psutil

from tests.faults.site import family, is_alive

CLAIMING, RECORDING, COPYING, ENDING, HANDING_OVER, SCHEDULING, NOTICING, STARTING = range(1, 9)
PUBLISHING, DELIVERED = 21, 22
QUICK_SCHEDULER = "quick scheduler"
# A process that waits at a gate shows which row it is changing.
PASS = """
    create function public.pass(gate int, changed int) returns void language plpgsql as $$
    begin
        if not pg_try_advisory_xact_lock_shared(99, gate) then
            perform pg_advisory_xact_lock_shared(98, changed);
            perform pg_advisory_xact_lock_shared(99, gate);
        end if;
    end $$;
    grant execute on function public.pass to public;
"""
ON_ROWS = f"""
    create function gate() returns trigger language plpgsql as $$
    begin
        perform public.pass(tg_argv[0]::int, (to_jsonb(old) ->> tg_argv[1])::int);
        return null;
    end $$;
    create trigger claiming after update on tasks_step for each row
        when (new.kind = 'activity' and old.state = 'ready' and new.state = 'running')
        execute function gate({CLAIMING}, 'id');
    create trigger recording after update on tasks_step for each row
        when (new.kind = 'activity' and new.state = 'succeeded') execute function gate({RECORDING}, 'id');
    create trigger ending after delete on workspaces_turn for each row execute function gate({ENDING}, 'run_id');
    create trigger handing_over after update on tasks_run for each row
        when (old.is_held and not new.is_held) execute function gate({HANDING_OVER}, 'previous_id');
    create trigger scheduling after update on tasks_schedule for each row
        when (new.next_at > old.next_at) execute function gate({SCHEDULING}, 'dtp_id');
    create trigger noticing after update on tasks_trigger for each row
        when (new.seen <> old.seen) execute function gate({NOTICING}, 'id');
    create trigger starting after update on tasks_event for each row
        when (old.is_pending and not new.is_pending) execute function gate({STARTING}, 'id');
    create trigger publishing after update on tasks_filedelivery for each row
        when (new.is_in_doubt and not old.is_in_doubt) execute function gate({PUBLISHING}, 'file_id');
    create trigger delivered after update on tasks_filedelivery for each row
        when (new.state = 'delivered') execute function gate({DELIVERED}, 'file_id');
"""
ON_COPIES = f"""
    create function public.gate() returns event_trigger language plpgsql as $$
    begin
        perform public.pass({COPYING}, substring(object_identity from '[0-9]+')::int)
        from pg_event_trigger_ddl_commands() where object_identity ~ 'debug';
    end $$;
    create event trigger copying on ddl_command_end when tag in ('CREATE SCHEMA') execute function public.gate();
"""
AT_GATE = """
    select waiting.pid, marker.objid::int from pg_locks waiting join pg_locks marker using (pid, locktype)
    where locktype = 'advisory' and waiting.classid = 99 and not waiting.granted and marker.classid = 98
"""
HOLDER = """
    select step.id, token, pid from tasks_step step join tasks_lease lease on lease.id = lease_id
    where state = 'running' and expires_at > now() and {}
"""


def add_gates(site):
    site.sql(PASS + ON_ROWS)
    site.rows(PASS + ON_COPIES)


@contextmanager
def closed(trial, gate):
    trial.site.sql("select")
    with trial.site.connect("tierflow_data" if gate == COPYING else "tierflow", "postgres") as keeper:
        keeper.execute("select pg_advisory_lock(99, %s)", [gate])
        trial.gate = gate, keeper
        yield keeper


def first_at_gate(trial, identify, what):
    """Return the backend that waits at the gate, followed by the result of `identify` for it."""
    strangers = count(1)

    def find():
        for backend, row in trial.site.sql(AT_GATE):
            if found := identify(backend, row):
                return backend, *found
            # Another process, or one that an earlier fault has ended, would block the way.
            if next(strangers) % 5:
                trial.site.sql("select pg_terminate_backend(%s)", [backend])
            else:
                # Every run may be waiting for the sweep, which has to pass here to recover its step.
                gate, keeper = trial.gate
                keeper.execute("select pg_advisory_unlock(99, %s)", [gate])
                keeper.execute("select pg_advisory_lock(99, %s)", [gate])
                break
        return None

    return trial.wait_for(find, f"{what} at the gate")


def held(trial, condition):
    """Return the backend, with its step, token and worker process."""

    def identify(_, row):
        for step, token, pid in trial.site.sql(HOLDER.format(condition), [row]):
            for child in filter(is_alive, family(pid)[:1]):
                return step, token, child
        return None

    return first_at_gate(trial, identify, "a worker process")


def quick_scheduler_held(trial):
    """Return the backend, with the scheduler's process."""
    named = "select from pg_stat_activity where pid = %s and application_name = %s"

    def identify(backend, _):
        return trial.site.sql(named, [backend, QUICK_SCHEDULER]) and [psutil.Process(trial.commands["scheduler"].pid)]

    return first_at_gate(trial, identify, "the quick scheduler")
