"""Creates many users, globals, grants and requests in bulk."""

from django.db import connection
from django.urls import reverse

from variables.models import GlobalValue, GlobalVariable, Grant, PermissionRequest, StoredVariable
from workspaces.models import User


def add_bulk_data(cast, label, people, variables):
    """Create users and variables, each variable with a grant and two requests.

    The first variable is granted to everybody, and is returned.
    """
    users = User.objects.bulk_create(User(username=f"{label}{n}_{cast.tag}") for n in range(people))
    made = GlobalVariable.objects.bulk_create(
        GlobalVariable(name=f"{label}{n}_{cast.tag}", group=f"group {n % 40}", owner=cast.owner, controlled=n % 5 != 4)
        for n in range(variables)
    )
    pairs = [(variable, users[n % people] if n % 2 else cast.ana) for n, variable in enumerate(made)]
    GlobalValue.objects.bulk_create(
        GlobalValue(variable=each, value="0.19", controlled=each.controlled, set_by=cast.owner) for each in made
    )
    Grant.objects.bulk_create(
        Grant(content_object=variable, user=user, granted_by=cast.owner, until=cast.next_month)
        for variable, user in [*pairs, *((made[0], user) for user in users)]
    )
    PermissionRequest.objects.bulk_create(
        PermissionRequest(variable=variable, user=user, requester=user, reason="Close", **outcome)
        for variable, user in pairs
        for outcome in ({}, {"state": "approved", "decided_by": cast.owner})
    )
    StoredVariable.objects.bulk_create(
        StoredVariable(workspace=cast.workspace, environment="prod", name=each.name, globals_used=[each.name])
        for each in made
    )
    with connection.cursor() as cursor:
        cursor.execute("analyze")
    return made[0]


def list_pages(cast, variable):
    """Return each list page's URL, with the user who sees the most rows on it."""
    detail = reverse("global_detail", args=[variable.pk])
    return [
        (cast.ana, reverse("global_list")),
        (cast.ana, f"{reverse('global_list')}?q={cast.tag}&show=usable&page=999"),
        (cast.ana, reverse("permission_list")),
        (cast.ana, reverse("request_list")),
        (cast.ana, reverse("request_create")),
        (cast.ana, reverse("variable_list", args=[cast.tag])),
        *((cast.owner, reverse(name)) for name in ("global_list", "request_inbox", "request_decided", "grant_list")),
        *((cast.owner, f"{detail}?tab={tab}") for tab in ("uses", "access", "history")),
        (cast.owner, reverse("grant_person", args=[cast.ana.pk])),
    ]
