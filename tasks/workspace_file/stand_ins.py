"""Importing a workspace into an empty installation for its tests. What the file names outside itself is made up."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from tasks.definition.dtp_tests import reporting_name
from tasks.engines.names import BUILT_IN
from tasks.schema.code import loadings_of
from tasks.schema.dtp_tests import Row
from tasks.schema.spec import ActivitySpec
from tasks.testing.rows import detected_types
from tasks.workspace_file.importing import import_workspace
from tasks.workspace_file.locating import Locator
from tasks.workspace_file.renames import take_renames
from tasks.workspace_file.report import Report
from tasks.workspace_file.schema import FORMAT, WorkspaceFile, parse_file
from variables.global_spec import GlobalSpec
from variables.globals import save_global
from variables.scope import BIZDATE
from workspaces.errors import Refusal
from workspaces.lifecycle import create_workspace
from workspaces.models import Connection, User, Workspace
from workspaces.warehouse.names import MAX_IDENTIFIER_BYTES

Kind = Connection.Kind
NO_SCHEME = "absent"
"""No connector accepts it, so such a connection can reach nothing."""
LEFT_OUT = {"members", "four_eyes", "based_on"}
LEFT_OUT_OF_ENTRIES = {"datasets": ("shared_with", "stewards"), "globals": ("owner",), "dtps": ("triggers",)}


def parse_for_tests(locator: Locator) -> WorkspaceFile:
    # Nothing is stored under a former name.
    take_renames(locator)
    with locator.at():
        return parse_file(locator.document)


def import_for_tests(file: WorkspaceFile, locator: Locator) -> Report:
    for key in LEFT_OUT:
        locator.document.pop(key, None)
    for section, keys in LEFT_OUT_OF_ENTRIES.items():
        for entry, key in ((entry, key) for entry in locator.document.get(section, ()) for key in keys):
            entry.pop(key, None)
    actor = User.system()
    with locator.at("workspace"):
        workspace = create_workspace(
            actor, file.workspace, mode=file.mode or "basic", distributed=bool(file.distributed)
        )
    for name, kind in dict(connections_in(file)).items():
        if len(name) <= MAX_IDENTIFIER_BYTES:
            Connection.objects.create(name=name, kind=kind, scheme=NO_SCHEME).workspaces.add(workspace)
    add_globals(actor, file)
    add_hosts(actor, workspace, file, locator)
    return import_workspace(actor, locator, overwrite=True)


def activities_in(file: WorkspaceFile) -> Iterator[ActivitySpec]:
    return (activity for dtp in file.dtps for activity in dtp.activities)


def connections_in(file: WorkspaceFile) -> Iterator[tuple[str, str]]:
    yield from ((each.files.connection, Kind.STORE) for each in file.datasets if each.files)
    for activity in activities_in(file):
        if activity.engine not in BUILT_IN:
            yield activity.engine, Kind.SPARK
        for loading in loadings_of(activity):
            if name := loading.uses.get("connection"):
                yield name, Kind.DATABASE if loading.key == "connection" else Kind.STORE
        for operation in activity.operations:
            yield from ((name, Kind.STORE) for name in operation.operation().stores.values())


def add_globals(actor: User, file: WorkspaceFile) -> None:
    """Create the globals that the code uses and the file does not define. Only a test can give them a value."""
    listed = [*(each.parameters for each in activities_in(file)), *(each.parameters for each in file.templates)]
    names = {name for each in listed for name, parameter in each.items() if parameter.type == "global"}
    code = file.model_dump_json(include={"dtps", "templates"}, exclude_defaults=True)
    names.update(name for dtp in file.dtps for test in dtp.tests for name in test.globals if f"${{{name}}}" in code)
    for name in sorted(names - {each.name for each in file.globals} - {BIZDATE}):
        save_global(actor, GlobalSpec(name=name))


def add_hosts(actor: User, workspace: Workspace, file: WorkspaceFile, locator: Locator) -> None:
    """Create the workspaces that share datasets with this one."""
    hosts = defaultdict(list)
    for name, columns in shared_datasets(file).items():
        host, _, code = name.partition(".")
        if host not in (workspace.code, reporting_name(workspace)):
            hosts[host].append({"code": code, "columns": columns, "shared_with": [workspace.code]})
    for host, datasets in hosts.items():
        # With a name that no dataset can have, the import of the file reports where it is used.
        with suppress(Refusal):
            import_workspace(actor, Locator({"tierflow": str(FORMAT), "workspace": host, "datasets": datasets}))


def shared_datasets(file: WorkspaceFile) -> dict[str, dict[str, str]]:
    """Return the columns of each dataset of another workspace, as far as the tests show them."""
    named: list[str] = []
    for activity in activities_in(file):
        named += [*activity.reads, *(name for loading in loadings_of(activity) for name in loading.datasets_read)]
    rows: dict[str, list[Row]] = defaultdict(list)
    types: dict[str, dict[str, str]] = defaultdict(dict)
    for test in (test for dtp in file.dtps for test in dtp.tests):
        for name, listed in (*test.given.items(), *test.expect.items()):
            rows[name] += listed
        for name, columns in test.types.items():
            types[name] |= columns
    names = sorted(name for name in {*named, *rows, *types} if "." in name)
    return {name: types[name] | detected_types(rows[name]) | types[name] or {"unknown": "text"} for name in names}
