"""The login with which BI tools read the reporting layer."""

from django.conf import settings

from workspaces import audit
from workspaces.models import User, Workspace
from workspaces.permissions import Action, require
from workspaces.warehouse import logins
from workspaces.warehouse.connections import connect_as_owner
from workspaces.warehouse.names import Login, Site


def bi_address(site: Site) -> dict[str, object]:
    return {
        "Host": settings.BI_HOST,
        "Port": settings.BI_PORT,
        "Database": settings.DATA_DATABASE["dbname"],
        "Schema": site.reporting_schema,
        "User": site.login(Login.BI),
    }


def renew_bi_login(actor: User, workspace: Workspace, environment: str) -> str:
    """Give the BI login a new password and return it. The password is not stored."""
    require(actor, Action.ADMINISTER, workspace)
    site = Site.of(workspace, environment)
    with connect_as_owner() as owner:
        password = logins.renew_bi_password(owner, site)
    audit.record(actor, "bi_login.renew", site.reporting_schema, workspace)
    return password
