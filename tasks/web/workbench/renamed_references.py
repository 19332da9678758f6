"""Update an open form when a loop, an upstream or an output that it refers to has been renamed."""

from tasks.definition.past_renames import Renaming, latest_change_id, only_followed, renamings_since
from tasks.documents.nested_form import NestedForm, keyed
from tasks.models import Activity
from workspaces.web.access import Request


def posted_form(request: Request, activity: Activity) -> NestedForm:
    """Return the posted form with today's names. Its field `as_of` says when its names were last up to date."""
    form = NestedForm.posted(request.POST)
    as_of, now = form.number("as_of"), latest_change_id()
    if as_of and (renamings := list(renamings_since(activity.dtp, as_of))):
        for renaming in renamings:
            rename_references(form, renaming)
        form.values["revision"] = form.number("revision") + only_followed(activity, as_of, renamings)
    form.values["as_of"] = now
    return form


def rename_references(form: NestedForm, renaming: Renaming) -> None:
    for row in (form, *form.rows("operations")):
        if row.text("loop") in renaming.loops:
            row.values["loop"] = renaming.loops[row.text("loop")]
    form.values["after"] = keyed(renaming.activities.get(name, name) for name in form.texts("after"))
    for row in form.rows("parameters"):
        source, _, output = row.text("from").partition(":")
        if output:
            output = renaming.outputs.get(source, {}).get(output, output)
            row.values["from"] = f"{renaming.activities.get(source, source)}:{output}"
