"""Reading a connection's settings from a URL."""

from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from workspaces.errors import Refusal
from workspaces.sources.connectors.alchemy import OtherDatabase, is_installed, refuse_unsuitable
from workspaces.sources.connectors.base import LOOPBACK
from workspaces.sources.connectors.registry import CONNECTORS, connector_type

EXAMPLES = (
    "postgresql://user@host/database, file:///folder, s3://key@bucket/folder, sftp://user@host/folder "
    "or sc://host?store=name"
)


class ConnectionUrl(NamedTuple):
    scheme: str
    settings: dict[str, str]
    password: str | None


def parse_url(url: str) -> ConnectionUrl:
    """Split a URL. No message quotes it, as it may contain a password."""
    if url.startswith("sc://") and "/;" in url:
        # This is how Spark's own clients write the settings.
        address, _, settings = url.partition("/;")
        url = f"{address}?{settings.replace(';', '&').replace('?', '&')}"
    try:
        parts = urlsplit(url, allow_fragments=False)
        port = parts.port
    except ValueError:
        raise Refusal(f"The URL has an invalid host or port. Write it as {EXAMPLES}.") from None
    if "://" not in url:
        raise Refusal(f"That is not a URL. Write it as {EXAMPLES}.")
    scheme = parts.scheme
    if not any(each.accepts(scheme) for each in CONNECTORS):
        refuse_unsuitable(scheme)
        scheme = OtherDatabase.scheme if is_installed(scheme) else scheme
    connector = connector_type(scheme)
    roles, path = connector.in_url, unquote(parts.path)
    if parts.netloc and "host" not in roles:
        raise Refusal(f"A connection to {connector.label} has no host. Write three slashes: {parts.scheme}:///folder")
    given = {
        roles.get("host", "host"): unquote(parts.hostname or ""),
        "port": str(port) if port is not None else "",
        "user": unquote(parts.username or ""),
        roles.get("path", "path"): path if roles.get("path") == "folder" else path.lstrip("/"),
    }
    if "sslmode" in connector.settings and parts.hostname in LOOPBACK:
        given["sslmode"] = "prefer"
    # Host keys contain +, which means a space only in forms.
    given |= parse_qsl(parts.query.replace("+", "%2B"))
    password = given.pop("token", None) if parts.password is None else unquote(parts.password)
    if scheme != parts.scheme:
        options = {name: given.pop(name) for name in list(given) if name not in connector.settings}
        given = {"dialect": parts.scheme, "driver_options": urlencode(options)} | given
    return ConnectionUrl(scheme, {name: text for name, text in given.items() if text}, password)
