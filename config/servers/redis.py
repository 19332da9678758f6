"""The embedded Redis. It keeps nothing on disk: PostgreSQL holds all state."""

import signal

from django.conf import settings

from config.home import Home
from config.servers.account import ServerAccount
from config.servers.service import Service


def service(home: Home) -> Service:
    account = ServerAccount()
    sockets = account.make_folder(home.sockets)
    folder = account.make_folder(home.path / "redis")
    # The password is in a private file, because any user can read a command line.
    configuration = home.path / "redis" / "redis.conf"
    configuration.write_text(f"requirepass {home.read_or_create('redis-password')}\n")
    configuration.chmod(0o644)
    options = ["--port", "0", "--unixsocket", f"{sockets}/redis.sock", "--unixsocketperm", "700", "--save", ""]
    options += ["--hz", "2"]  # less housekeeping uses less processor time when idle
    return Service(
        "redis",
        [str(settings.PROGRAMS / "redis-server"), f"{folder}/redis.conf", "--dir", folder, *options],
        home.path / "logs" / "redis.log",
        stop_signal=signal.SIGTERM,
        options=account.options(),
    )
