"""The row filter and sort order of a command or an API request."""

from workspaces.datasets.browsing import FILTER_TESTS, Selection
from workspaces.errors import Refusal


def requested_selection(column: str, test: str, value: str, sort: str, descending: bool) -> Selection:
    """Return the requested selection, and raise if its filter is incomplete.

    The grid shows all rows in that case, but a script must not get them by mistake.
    """
    if (column or test or value) and test not in FILTER_TESTS:
        raise Refusal(f"The filter needs one of these tests: {', '.join(FILTER_TESTS)}.")
    selection = Selection(column, test or "contains", value, sort, descending)
    if test and not selection.is_filtered:
        raise Refusal(f"The filter's test {test!r} needs a value.")
    return selection
