"""Taking rows out of a dataset's reporting copy. The dataset keeps them."""

from workspaces import audit
from workspaces.datasets.browsing import Selection, condition_of
from workspaces.datasets.changes import changing
from workspaces.datasets.definitions import require_editor
from workspaces.datasets.recording import Origin, parts_of, recording
from workspaces.datasets.row_filters import requested_selection
from workspaces.errors import NotFound, Refusal
from workspaces.models import Dataset, User
from workspaces.utilities.option_names import option
from workspaces.utilities.phrases import counted
from workspaces.warehouse.catalog import layers
from workspaces.warehouse.locks import OnWait
from workspaces.warehouse.names import Site
from workspaces.warehouse.queries import PAGE_SECONDS, reading
from workspaces.warehouse.versions import Kind

COUNTING_SECONDS = 1800


def requested_rows(column: str, test: str, value: str, all_rows: bool) -> Selection:
    """Return the rows that a command or an API request names. A forgotten filter must not withdraw everything."""
    selection = requested_selection(column, test, value, "", False)
    if selection.is_filtered == all_rows:
        raise Refusal(f"Choose the rows with either {option('test')} and {option('value')}, or {option('all', True)}.")
    return selection


def published_rows(dataset: Dataset, selection: Selection, seconds: float = PAGE_SECONDS) -> dict[str, int]:
    """Count the published rows that pass the filter, for each part that has any."""
    dataset.require_own_rows()
    site = Site.of(dataset.workspace, dataset.environment)
    copy = layers(site.schema, site.reporting_schema, dataset)[1]
    condition, counts = condition_of(site, copy, selection), {}
    with reading(site, seconds=seconds) as reader:
        for typology in parts_of(copy):
            [(counts[typology],)] = reader.execute(f"select count(*) from {copy.partition(typology)} where {condition}")
    return {typology: count for typology, count in counts.items() if count}


def rows_in_words(count: int, selection: Selection) -> str:
    return counted(count, "published row") + (f" where {selection.filter_in_words}" if selection.is_filtered else "")


def withdraw(
    actor: User, dataset: Dataset, selection: Selection, typology: str = "", comment: str = "", on_wait: OnWait = None
) -> str:
    """Delete the published rows that pass the filter, as one change, and return a sentence for the user."""
    workspace, code = dataset.workspace, dataset.code
    require_editor(actor, workspace, dataset.environment)
    site = Site.of(workspace, dataset.environment)
    with changing(workspace, dataset.environment, [code], f"a withdrawal from {code}", on_wait) as change:
        # Its columns may have changed during the wait.
        if not (current := workspace.datasets.filter(pk=dataset.pk).first()):
            raise NotFound(f"The dataset {code} has been deleted.")
        if typology and typology not in current.typologies:
            raise Refusal(f"The dataset {code} has no typology {typology}.")
        counts = published_rows(current, selection, COUNTING_SECONDS)
        if not (parts := [each for each in counts if typology in ("", each)]):
            return f"No published row of {code} matches, so nothing was withdrawn."
        table, copy = layers(site.schema, site.reporting_schema, current)
        rows = rows_in_words(sum(counts[each] for each in parts), selection)
        origin = Origin(Kind.WITHDRAWAL, str(actor), comment=f"{rows}. {comment}".strip())
        with recording(change.owner, origin) as recorded:
            # The list of changes and undo follow the dataset's own versions, so it gets one too.
            recorded.will_write(table, parts)
            recorded.will_write(copy, parts, replaces=not selection.is_filtered)
            condition = condition_of(site, copy, selection)
            for each in parts:
                change.owner.execute(f"delete from {copy.partition(each)} where {condition}")
        line = f"Withdrew {rows} from {code}{f' ({typology})' if typology else ''}, as change {recorded.id}."
        audit.record(actor, "dataset.withdraw", f"{copy.schema}.{code}", workspace, f"{line} {comment}".strip())
    return line
