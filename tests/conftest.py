"""Fixtures for real servers and a real browser. Tests share one installation, so each uses unique names."""

import gc
import signal
from urllib.parse import urlsplit

import psycopg
import pytest
from django.conf import settings
from django.db import connections

from config import databases
from config.entry import COLLECT_AFTER_OBJECTS
from config.ports import LOOPBACK
from tests.chromium import MISSING, PATIENCE_MS, find_chromium, launch, new_context
from tests.installation import SESSION
from tests.prerequisites import lacking

pytest_plugins = ["tests.cast", "tests.landing", "tests.spaces"]


def pytest_configure():
    """In the background or under nohup, children would inherit ignored signals. They do not inherit a handler."""
    for number in (signal.SIGINT, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_finish():
    """Exclude imported objects from garbage collection, as Tierflow does, because they are never freed."""
    gc.freeze()
    gc.set_threshold(COLLECT_AFTER_OBJECTS)


@pytest.fixture(scope="session")
def installation(django_db_blocker):
    """Provide the running installation. The test process's Django uses its databases, and every write is real."""
    with SESSION, django_db_blocker.unblock():
        yield SESSION
        connections.close_all()


@pytest.fixture(scope="session")
def scratch_database(installation):
    """Return the connection keywords of a database that Tierflow does not use."""
    with installation.connect() as owner:
        databases.create(owner, "scratch")
    return {**settings.OWNER_DATABASE, "dbname": "scratch"}


@pytest.fixture
def pg(scratch_database):
    with psycopg.connect(**scratch_database, autocommit=True) as connection:
        yield connection


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE_MS)
    program = find_chromium() or lacking(MISSING)
    with sync_playwright() as playwright:
        yield launch(playwright, program)


@pytest.fixture
def page(browser, installation):
    """Provide a browser page that fails the test on a script or console error, a CSP violation or an outside request.

    A test that expects such a problem removes it from `page.problems`.
    """
    context = new_context(browser, installation.url)
    problems = []

    def note_console(message):
        # Chromium and HTMX log every 4xx response, including refusals. Chromium logs CSP violations as errors.
        refused = "status of 4" in message.text and "/static/" not in message.location["url"]
        refused |= "Response Status Error Code 4" in message.text
        if message.type == "error" and not refused:
            problems.append(f"console: {message.text} ({message.location['url']})")

    def note_request(request):
        if urlsplit(request.url).hostname not in (LOOPBACK, None):
            problems.append(f"request to {request.url}")

    context.on("console", note_console)
    context.on("weberror", lambda error: problems.append(f"script: {error.error}"))
    context.on("request", note_request)
    page = context.new_page()
    page.problems = problems
    yield page
    context.close()
    assert not problems


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and "installation" in item.fixturenames:
        report.sections.append(("the installation's logs", SESSION.logs()))
    return report
