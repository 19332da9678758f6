"""TCP ports to listen on."""

import random
import socket
from contextlib import suppress

from workspaces.errors import Refusal

LOOPBACK = "127.0.0.1"


def listen(host: str, port: int, remedy: str) -> socket.socket:
    try:
        return socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        reason = str(error).partition(" (while")[0].split("] ")[-1]
        raise Refusal(f"Cannot listen on port {port} of {host}: {reason}. {remedy}") from error


def unused_port(preferred: str = "") -> int:
    """Return the preferred port if it is free, or else a random one."""
    # These are below the range that the system uses for outgoing connections, so they stay free.
    candidates = random.SystemRandom().sample(range(20000, 32000), 100)
    for port in [int(preferred), *candidates] if preferred else candidates:
        with suppress(OSError), socket.create_server((LOOPBACK, port)):
            return port
    raise Refusal(f"No port from 20000 to 31999 is free on {LOOPBACK}. Set TIERFLOW_BI_PORT.")
