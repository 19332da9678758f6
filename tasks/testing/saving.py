"""Saving and deleting one test. Each has its own revision, so people who edit different tests do not conflict."""

import json
from collections.abc import Mapping
from typing import Any
from zlib import crc32

from tasks.definition.catalog import Outline
from tasks.definition.dtps import locked_dtp
from tasks.definition.editing import commit, editing
from tasks.definition.store import HEAD, Draft
from tasks.documents.errors import Conflict, DefinitionError, Place
from tasks.models import Dtp, DtpTestResult
from tasks.schema.dtp_tests import MAX_TESTS, DtpTestSpec
from tasks.schema.validation import validated
from tasks.testing.running import digest_of
from workspaces.errors import NotFound, Refusal
from workspaces.models import User
from workspaces.permissions import Action, require


def stored_test(dtp: Dtp, code: str) -> dict[str, Any]:
    if test := next((test for test in dtp.document.get("tests", ()) if test["code"] == code), None):
        return dict(test)
    raise NotFound(f"The DTP {dtp} has no such test. Someone may have renamed or deleted it.")


def revision_of(test: Mapping[str, Any] | None) -> int:
    return crc32(json.dumps(test).encode()) if test else 0


def replace_test(actor: User, dtp: Dtp, code: str | None, new: DtpTestSpec | None, revision: int | None) -> None:
    """Put `new` in place of the test that is stored as `code`. Without `code` this adds, and without `new` it deletes.

    The path of a DefinitionError starts at the test.
    """
    require(actor, Action.EDIT, dtp)
    with editing(dtp.workspace) as catalog:
        stored = locked_dtp(catalog, dtp)[1]
        others = {test.code: test for test in stored.head.tests}
        old = others.pop(code).document() if code in others else None
        if code is not None and revision != revision_of(old):
            raise Conflict(f"the test {code}", old, revision_of(old))
        if new and new.code in others:
            raise DefinitionError(Place(path=("code",)), f"There is a test {new.code} already. Choose another code.")
        if len(others) >= MAX_TESTS:
            raise DefinitionError(Place(), f"A DTP can have at most {MAX_TESTS} tests. Delete one first.")
        head = stored.head.model_copy(update={"tests": (*filter(None, [new]), *others.values())})
        summary = f"{'Changed' if old else 'Added'} the test {new.code}" if new else f"Deleted the test {code}"
        try:
            commit(actor, catalog, [Draft(Outline(head, dict(stored.activities)), summary, submitted={HEAD})])
        except DefinitionError as error:
            path = error.place.path
            raise DefinitionError(Place(path=path[2:] if path[:1] == ("tests",) else ()), error.problem) from None


def is_current(result: DtpTestResult, dtp: Dtp, test: Mapping[str, Any]) -> bool:
    """Return whether neither the test nor the DTP has changed since the result."""
    return result.digest == digest_of(dtp.snapshot_id, test)


def actual_rows(result: DtpTestResult) -> dict[str, Any]:
    return {finding["path"][1]: finding["actual"] for finding in result.findings if "actual" in finding}


def expect_actual_rows(actor: User, dtp: Dtp, result: DtpTestResult) -> None:
    """Make a test expect the rows that it has found."""
    test = stored_test(dtp, result.code)
    if not (is_current(result, dtp, test) and actual_rows(result)):
        raise Refusal(f"The test {result.code} or its DTP has changed since this result. Run it again first.")
    changed = validated(DtpTestSpec, test | {"expect": test["expect"] | actual_rows(result)})
    replace_test(actor, dtp, result.code, changed, revision_of(test))
