"""Noticing that files have arrived in a store for all patterns of a trigger."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from hashlib import sha256
from uuid import UUID

from django.db.models import Q, QuerySet

from tasks.definition.starts import patterns_at
from tasks.models import Event, SeenFile, Trigger
from tasks.production.schedules import live_head
from tasks.production.triggering import tell_admins
from tasks.state.locks import short_transaction
from workspaces.errors import Refusal
from workspaces.sources.connections import usable_connector
from workspaces.sources.connectors.base import StoreConnector
from workspaces.stores.base import Store, StoreFile
from workspaces.utilities.phrases import listed
from workspaces.utilities.prepared import fetch

logger = logging.getLogger(__name__)

TICK_SECONDS = 1
POLL = timedelta(seconds=10)
LISTING_SECONDS = 120
PATIENCE_SECONDS = 60
"""How long a pattern's whole files wait for those that are still being written."""
TELL_AFTER = timedelta(minutes=5)
FILES_SHOWN = 3
ANY_DUE = "select from tasks_trigger where kind = 'files' and (polled_at <= %s) is not false limit 1"
SEEN = "select digest from tasks_seenfile where dtp_id = %s and digest = any(%s)"

Files = dict[UUID, StoreFile]


@dataclass
class Listing:
    """One look at a store for one trigger."""

    trigger_id: int
    at: datetime
    known: Collection[UUID]
    """Files that are known to be part of earlier events. They cost no further work."""
    patterns: Sequence[str] = ()
    first_name: str = ""
    """The name that the store had first, if it has been renamed."""
    whole: dict[str, Files] = field(default_factory=dict)
    growing: dict[str, Files] = field(default_factory=dict)
    seen: set[UUID] = field(default_factory=set)
    problem: str = ""

    def fill(self, store: Store) -> None:
        found = {
            pattern: {digest_of(self.first_name or store.name, each): each for each in store.matching(pattern)}
            for pattern in self.patterns
        }
        self.seen = {digest for files in found.values() for digest in files if digest in self.known}
        unknown = {each for files in found.values() for digest, each in files.items() if digest not in self.seen}
        growing = set(store.settle(sorted(unknown))[1])
        for pattern, files in found.items():
            self.whole[pattern] = {key: each for key, each in files.items() if each in unknown and each not in growing}
            self.growing[pattern] = {key: each for key, each in files.items() if each in growing}


def digest_of(store: str, file: StoreFile) -> UUID:
    # The file's mark would also change with its owner or permissions, which is no arrival.
    return UUID(bytes=sha256(repr((store, file.path, file.size, file.modified)).encode()).digest()[:16])


class StoreWatcher:
    """Lists each store in a thread of its own, so that one that hangs delays no other. The threads use no database."""

    def __init__(self, triggers: QuerySet[Trigger] | None = None, interval: timedelta = POLL) -> None:
        self.triggers = (Trigger.objects.all() if triggers is None else triggers).filter(kind=Trigger.Kind.FILES)
        self.interval = interval
        self.running: dict[tuple[int, str], Future[list[Listing]]] = {}
        self.known: dict[int, set[UUID]] = {}

    def poll(self, now: datetime) -> None:
        # Ticks come a little late, by differing amounts.
        since = now - self.interval * 0.95
        if fetch(ANY_DUE, [since]):
            self.start(self.triggers.filter(Q(polled_at=None) | Q(polled_at__lte=since)), now)
        wait(self.running.values(), TICK_SECONDS / 2)
        for key in [key for key, future in self.running.items() if future.done()]:
            for listing in self.running.pop(key).result():
                record(listing)
                self.known[listing.trigger_id] = listing.seen

    def start(self, due: QuerySet[Trigger], now: datetime) -> None:
        by_store = defaultdict(list)
        for trigger in due.select_related("dtp__workspace", "dtp__live_version").order_by("pk"):
            by_store[trigger.dtp.workspace_id, trigger.subject].append(trigger)
        for key in by_store.keys() - self.running.keys():
            listings = [new_listing(each, now, self.known.get(each.pk, ())) for each in by_store[key]]
            self.running[key] = future = Future[list[Listing]]()
            try:
                workspace = by_store[key][0].dtp.workspace
                connector = usable_connector(workspace, key[1], StoreConnector)  # type: ignore[type-abstract]
                for listing in listings:
                    listing.first_name = connector.connection.first_name
                store = connector.open()
                threading.Thread(target=list_store, args=(store, listings, future), daemon=True).start()
            except Exception as error:
                for listing in listings:
                    listing.problem = problem_of(error)
                future.set_result(listings)


def new_listing(trigger: Trigger, now: datetime, known: Collection[UUID]) -> Listing:
    listing, dtp = Listing(trigger.pk, now, known), trigger.dtp
    try:
        parameters = live_head(dtp).get("parameters", {})
        listing.patterns = patterns_at(trigger.document["files"]["paths"], parameters, dtp.workspace, now)
    except Refusal as refusal:
        listing.problem = str(refusal)
    return listing


def list_store(store: Store, listings: list[Listing], future: Future[list[Listing]]) -> None:
    end = time.monotonic() + LISTING_SECONDS
    store.is_stopped = lambda: time.monotonic() > end
    try:
        with closing(store):
            for listing in listings:
                try:
                    listing.fill(store)
                except Exception as error:
                    listing.problem = problem_of(error)
    finally:
        future.set_result(listings)


def problem_of(error: Exception) -> str:
    if isinstance(error, Refusal):
        return str(error)
    logger.error("A store could not be listed.", exc_info=error)
    return "An unexpected error. The scheduler's log has the details."


@short_transaction()
def record(listing: Listing) -> None:
    """Store what has arrived. If every pattern has a new file, those files make an event and are no longer new."""
    same = Trigger.objects.filter(Q(polled_at=None) | Q(polled_at__lt=listing.at), pk=listing.trigger_id)
    # Another scheduler may have a later listing, or be storing one.
    if not (trigger := same.select_for_update(skip_locked=True).first()):
        return
    if listing.problem:
        trigger.failing_since = trigger.failing_since or listing.at
        if (trigger.polled_at or listing.at) < trigger.failing_since + TELL_AFTER <= listing.at:
            tell_admins(trigger.dtp, f"cannot look for files. {listing.problem}")
    else:
        trigger.failing_since, trigger.arrived = None, take_new_files(trigger, listing)
    trigger.polled_at, trigger.problem = listing.at, listing.problem
    trigger.save(update_fields=["polled_at", "problem", "failing_since", "arrived"])


def take_new_files(trigger: Trigger, listing: Listing) -> list[tuple[str, list[str]]]:
    """Add an event if it is due. Return each pattern with the first of the files that are new after that."""
    found = [digest for files in (*listing.whole.values(), *listing.growing.values()) for digest in files]
    listing.seen.update(digest for (digest,) in fetch(SEEN, [trigger.dtp_id, found]))
    new, growing = (unseen(by_pattern, listing.seen) for by_pattern in (listing.whole, listing.growing))
    if all(is_complete(new[pattern], growing[pattern]) for pattern in new):
        files = {digest: each for own in new.values() for digest, each in own.items()}
        seen = (SeenFile(dtp_id=trigger.dtp_id, digest=digest) for digest in files)
        SeenFile.objects.bulk_create(seen, 1000, ignore_conflicts=True)
        text = f"Files arrived in {trigger.subject}: {listed([each.path for each in files.values()], 10)}."
        Event.objects.create(dtp_id=trigger.dtp_id, text=text, scheduled_at=listing.at)
        new = {pattern: {} for pattern in new}
    return [(pattern, [each.path for each in files.values()][:FILES_SHOWN]) for pattern, files in new.items()]


def unseen(by_pattern: Mapping[str, Files], seen: set[UUID]) -> dict[str, Files]:
    return {
        pattern: {digest: each for digest, each in files.items() if digest not in seen}
        for pattern, files in by_pattern.items()
    }


def is_complete(whole: Files, growing: Files) -> bool:
    """Return whether a pattern has its files. A steady stream of further files must not delay them for ever."""
    is_overdue = any(time.time() - each.modified > PATIENCE_SECONDS for each in whole.values())
    return bool(whole) and (not growing or is_overdue)
