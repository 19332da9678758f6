"""The operator and editor roles on a single DTP, for a member who otherwise only views its workspace."""

from tasks.models import Dtp
from workspaces import audit
from workspaces.accounts import members
from workspaces.accounts.members import Member
from workspaces.errors import Refusal
from workspaces.models import User
from workspaces.permissions import ROLES, Action, require

DTP_ROLES = ("operator", "editor")


def dtp_roles_of(dtp: Dtp) -> dict[Member, str]:
    return {member: members.strongest_role(actions) for member, actions in members.held_actions(dtp).items()}


def set_dtp_role(actor: User, dtp: Dtp, member: Member, role: str | None) -> None:
    """Set the member's role on the DTP. None removes the role."""
    if role is not None and role not in DTP_ROLES:
        raise Refusal(f"A role for one DTP is {' or '.join(DTP_ROLES)}, not {role}.")
    with members.keeping_admins():
        require(actor, Action.ADMINISTER, dtp)
        if role:
            members.require_member(dtp.workspace, member)
        actions = tuple(action for action in ROLES[role] if action != Action.VIEW) if role else ()
        detail = f"{members.display_name(member)}: {audit.change(dtp_roles_of(dtp).get(member), role)}"
        if members.set_actions(dtp, member, actions):
            action = "dtp_role.set" if role else "dtp_role.remove"
            audit.record(actor, action, dtp, dtp.workspace, detail)
