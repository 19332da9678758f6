"""Where PostgreSQL, Redis and the sandbox program are: embedded, unless a variable names an outside one."""

import os
import ssl
import sys
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

import psycopg
from psycopg.conninfo import conninfo_to_dict

from config import environment, ports, programs
from config.home import BI_PORT_FILE, RESTORED_PORT_FILE, Home
from config.settings.installation import HOME
from workspaces.errors import Refusal
from workspaces.warehouse.session import startup_options

_home = Home(HOME)

PROGRAMS = programs.folder() / "bin"
BWRAP = Path(environment.text("BWRAP", str(PROGRAMS / "bwrap"))) if sys.platform == "linux" else None

EMBEDDED_POSTGRES = not environment.text("DATABASE_URL")
EMBEDDED_REDIS = not environment.text("REDIS_URL")


def _embedded_database() -> dict[str, Any]:
    stored_port = _home.read_or_propose(BI_PORT_FILE, lambda: str(ports.unused_port(_home.read(RESTORED_PORT_FILE))))
    port = environment.number("BI_PORT", int(stored_port), most=65535)
    password = _home.read_or_propose("server-password")
    return {"host": str(_home.sockets), "port": port, "dbname": "tierflow", "user": "tierflow", "password": password}


def _outside_database() -> dict[str, Any]:
    example = "Write it as postgresql://user:password@host:5432/tierflow."
    try:
        keywords = conninfo_to_dict(environment.text("DATABASE_URL"))
    except psycopg.ProgrammingError:
        # The parser's message would repeat the password.
        raise Refusal(f"TIERFLOW_DATABASE_URL is not a PostgreSQL address. {example}") from None
    if not keywords.get("dbname"):
        raise Refusal(f"TIERFLOW_DATABASE_URL names no database. {example}")
    # A host that is cut off must notice it soon, instead of waiting for the system's two-hour keepalive.
    keepalives = {"keepalives_idle": 10, "keepalives_interval": 5, "keepalives_count": 3, "tcp_user_timeout": 25_000}
    return {**keepalives, **keywords}


OWNER_DATABASE = {"connect_timeout": 10, **(_embedded_database() if EMBEDDED_POSTGRES else _outside_database())}
OWNER_DATABASE |= {"client_encoding": "UTF8", "options": f"{OWNER_DATABASE.get('options', '')} {startup_options()}"}
DATA_DATABASE = {**OWNER_DATABASE, "dbname": f"{OWNER_DATABASE['dbname']}_data"}
BI_HOST = environment.text("BI_HOST", ports.LOOPBACK if EMBEDDED_POSTGRES else OWNER_DATABASE.get("host", "localhost"))
BI_PORT = environment.number("BI_PORT", int(str(OWNER_DATABASE.get("port", 5432)).split(",")[0]), most=65535)

_DJANGO_NAMES = {"dbname": "NAME", "user": "USER", "password": "PASSWORD", "host": "HOST", "port": "PORT"}
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        **{name: OWNER_DATABASE.get(keyword, "") for keyword, name in _DJANGO_NAMES.items()},
        "OPTIONS": {keyword: value for keyword, value in OWNER_DATABASE.items() if keyword not in _DJANGO_NAMES},
        "CONN_MAX_AGE": None,
        "CONN_HEALTH_CHECKS": True,
    }
}

REDIS_URL = environment.text("REDIS_URL") or (
    f"unix://:{_home.read_or_propose('redis-password')}@{quote(str(_home.sockets))}/redis.sock"
)
if not REDIS_URL.startswith(("redis://", "rediss://", "unix://")):
    raise Refusal("TIERFLOW_REDIS_URL is not a Redis address. Write it as redis://:password@host:6379/0.")
# Unless the address says so, Celery checks no certificate. Every client reads this one address.
_redis_query = urlsplit(REDIS_URL).query
if REDIS_URL.startswith("rediss://") and "ssl_cert_reqs" not in parse_qs(_redis_query):
    REDIS_URL = f"{REDIS_URL.removesuffix('?')}{'&' if _redis_query else '?'}ssl_cert_reqs=required"


def _home_problem() -> str:
    """Return why only `start` and `restore` can run with these settings, or an empty string."""
    variables = {"secret-key": "TIERFLOW_SECRET_KEY", "encryption-keys": "TIERFLOW_ENCRYPTION_KEYS"}
    if EMBEDDED_POSTGRES and "server-password" in _home.missing():
        return f"There is no installation in {HOME}. Correct TIERFLOW_HOME, or create one with `tierflow start`."
    if unset := " and ".join(variable for name, variable in variables.items() if name in _home.missing()):
        return f"The installation's keys are not in {HOME}. Correct TIERFLOW_HOME, or set {unset}."
    return ""


HOME_PROBLEM = _home_problem()

# requests has a list of authorities of its own. Webhooks and single sign-on trust the same ones as mail and Redis.
if SYSTEM_CA_FILE := ssl.get_default_verify_paths().cafile:
    os.environ.setdefault("REQUESTS_CA_BUNDLE", SYSTEM_CA_FILE)

# Celery and libpq obey these variables first, and any that are set were meant for another program.
for _name in [name for name in os.environ if name.startswith("CELERY_") or name in ("PGTZ", "PGDATESTYLE")]:
    del os.environ[_name]
os.environ["CELERY_CONFIG_MODULE"] = "config.celery"
