"""What the definition of a file dataset must meet."""

from workspaces.errors import Refusal, suggestion
from workspaces.models import Connection, Dataset, Workspace
from workspaces.spec import DatasetSpec
from workspaces.stores.paths import check_pattern


def check_files(workspace: Workspace, spec: DatasetSpec, stored: Dataset | None = None) -> None:
    if stored and bool(stored.files) != bool(spec.files):
        raise Refusal(
            f"The dataset {spec.code} keeps its rows in {'files' if stored.files else 'PostgreSQL'}, and that cannot "
            "change. Delete it first, or use another code."
        )
    if not (files := spec.files) or (stored and stored.files == files.document()):
        return
    stores = list(workspace.connections.filter(kind=Connection.Kind.STORE).values_list("name", flat=True))
    if files.connection not in stores:
        raise Refusal(
            f"The workspace {workspace} has no store {files.connection}.{suggestion(files.connection, stores)} "
            "A system administrator defines stores, and chooses which workspaces may use each."
        )
    check_pattern(files.path)
    if "${" in files.path:
        raise Refusal(
            f"The path of {spec.code} is the same for all runs, so it cannot have a placeholder. Use * there."
        )
    if files.options.types:
        raise Refusal(f"The types of {spec.code} are those of its columns. Leave types out of its options.")
