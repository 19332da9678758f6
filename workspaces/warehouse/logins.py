"""The schemas and roles of each environment. Logins own nothing and can access only the datasets' database."""

import hashlib
import hmac
import secrets
from base64 import b64encode
from collections.abc import Collection

from workspaces.warehouse.connections import Connection, connect_as_owner
from workspaces.warehouse.locks import lock_name
from workspaces.warehouse.names import Login, Site, literal, password_of, quoted, role_prefix

OWN_LOGINS = (Login.RUNNER, Login.READER)
"""The logins that Tierflow itself connects with."""


def connect_group() -> str:
    return f"{role_prefix()}$connect"


def temp_group() -> str:
    return f"{role_prefix()}$temp"


def debug_group(site: Site) -> str:
    """Return the role that has the read access common to all debug runs of the environment."""
    return f"{role_prefix()}{site.schema}_debug"


def readers_of(site: Site) -> list[str]:
    """Return the roles that read a dataset which is shared with the environment."""
    return [*map(site.login, OWN_LOGINS), debug_group(site)]


def role_list(roles: Collection[str]) -> str:
    return ", ".join(map(quoted, roles))


def existing_roles(owner: Connection, roles: Collection[str]) -> set[str]:
    return {name for (name,) in owner.execute("select rolname from pg_roles where rolname = any(%s)", [list(roles)])}


def create_groups(owner: Connection) -> None:
    """Create the group roles that have privileges on the database.

    Logins get these through groups, because two GRANTs on one object cannot run at the same time.
    """
    rights = {connect_group(): "connect", temp_group(): "connect, temp"}
    present = existing_roles(owner, rights)
    for group, right in rights.items():
        if group not in present:
            owner.execute(f"create role {quoted(group)}")
        owner.execute(f"grant {right} on database {quoted(owner.info.dbname)} to {quoted(group)}")
    owner.execute(f"grant insert on tierflow.receipts to {quoted(temp_group())}")
    owner.execute(f"grant execute on function tierflow.record_activity to {quoted(temp_group())}")


def create_login(owner: Connection, login: str, groups: Collection[str]) -> None:
    # As a member, the owner can see and end the login's backends.
    owner.execute(
        f"create role {quoted(login)} login in role {role_list(groups)}; grant {quoted(login)} to current_user"
    )


def provision(owner: Connection, site: Site) -> None:
    """Create the environment's schemas and roles if they are missing.

    The BI login has no password until an admin requests one.
    """
    runner, reader, bi = site.login(Login.RUNNER), site.login(Login.READER), site.login(Login.BI)
    present = existing_roles(owner, [runner, reader, bi, debug_group(site)])
    for login, group in ((runner, temp_group()), (reader, connect_group()), (bi, connect_group())):
        if login not in present:
            create_login(owner, login, [group])
    if debug_group(site) not in present:
        owner.execute(f"create role {quoted(debug_group(site))} in role {quoted(temp_group())}")
    for schema, roles in ((site.schema, readers_of(site)), (site.reporting_schema, [*readers_of(site), bi])):
        owner.execute(f"create schema if not exists {quoted(schema)}")
        owner.execute(f"grant usage on schema {quoted(schema)} to {role_list(roles)}")
    reset_logins(owner, [runner, reader])
    set_bi_defaults(owner, site)


def set_bi_defaults(owner: Connection, site: Site) -> None:
    alter = f"alter role {quoted(site.login(Login.BI))}"
    owner.execute(
        f"{alter} set search_path = {quoted(site.reporting_schema)}; {alter} set timezone = {literal(site.timezone)}"
    )


def renew_bi_password(owner: Connection, site: Site) -> str:
    """Set and return a new password for the BI login, and end the connections that used the old one."""
    password, login = secrets.token_urlsafe(24), site.login(Login.BI)
    # Some BI tools' drivers refuse fewer rounds.
    owner.execute(f"alter role {quoted(login)} password {literal(verifier(password, rounds=4096))}")
    end_backends(owner, [login])
    return password


def end_backends(owner: Connection, logins: Collection[str]) -> None:
    owner.execute(
        "select pg_terminate_backend(pid, 5000) from pg_stat_activity where usename = any(%s)", [list(logins)]
    )


def verifier(password: str, rounds: int) -> str:
    """Return the SCRAM verifier for a password (RFC 5803), so that the password appears in no statement or log."""
    salt = secrets.token_bytes(16)
    salted = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, rounds)
    stored_key = hashlib.sha256(hmac.digest(salted, b"Client Key", "sha256")).digest()
    server_key = hmac.digest(salted, b"Server Key", "sha256")
    return "SCRAM-SHA-256${}:{}${}:{}".format(rounds, *(b64encode(x).decode() for x in (salt, stored_key, server_key)))


def reset_logins(owner: Connection, logins: Collection[str]) -> None:
    """Undo what a login can do to itself: its password, its defaults and large objects."""
    # A password of 256 random bits gains nothing from more rounds, and every connection would be slower.
    statements = [
        f"alter role {quoted(login)} password {literal(verifier(password_of(login), rounds=1))};"
        f"alter role {quoted(login)} reset all;"
        f"alter role {quoted(login)} in database {quoted(owner.info.dbname)} reset all;"
        for login in logins
    ]
    owner.execute("".join(statements))
    owner.execute(
        "select lo_unlink(oid) from pg_largeobject_metadata where pg_get_userbyid(lomowner) = any(%s)", [list(logins)]
    )


def repair_login(site: Site, kind: Login) -> None:
    """Reset a login after its password was rejected."""
    with connect_as_owner() as owner, owner.transaction():
        lock_roles(owner)
        reset_logins(owner, existing_roles(owner, [site.login(kind)]))


def lock_roles(owner: Connection) -> None:
    """Take the lock for changing roles. PostgreSQL fails the second of two transactions that alter one role."""
    lock_name(owner, "roles")
