"""This installation's home, keys, address and options."""

import base64
import os
import re
from pathlib import Path
from urllib.parse import urlsplit

import config
from config import environment, throwaway
from config.home import Home
from workspaces.errors import Refusal

VERSION = config.VERSION
BASE_DIR = Path(config.__file__).resolve().parent.parent
DEBUG = environment.switch("DEBUG")

_home = Home.locate()
HOME = _home.path
IS_THROWAWAY = throwaway.is_active
SECRET_KEY = environment.text("SECRET_KEY") or _home.read_or_propose("secret-key")
ENCRYPTION_KEYS = (
    environment.items("ENCRYPTION_KEYS")
    or _home.read_or_propose("encryption-keys", lambda: base64.urlsafe_b64encode(os.urandom(32)).decode()).split()
)
ENCRYPTION_KEY_FILE = None if environment.items("ENCRYPTION_KEYS") else HOME / "encryption-keys"
if not all(re.fullmatch(r"[\w-]{43}=", key, re.ASCII) for key in ENCRYPTION_KEYS):
    raise Refusal("TIERFLOW_ENCRYPTION_KEYS must contain Fernet keys: 32 random bytes each, in URL-safe base64.")

BASE_URL = environment.text("BASE_URL", _home.read("url") or "http://127.0.0.1:8000").rstrip("/")
_address = urlsplit(BASE_URL)
if _address.scheme not in ("http", "https") or not _address.hostname or _address.path:
    raise Refusal(f"TIERFLOW_BASE_URL is {BASE_URL!r}. Write it as https://tierflow.example.com, with no path.")

DISTRIBUTED = environment.switch("DISTRIBUTED")
POOL = environment.text("POOL", "default")
LOOKBACK_DAYS = environment.number("LOOKBACK_DAYS", 15, least=0)
RETENTION_DAYS = environment.number("RETENTION_DAYS", 90)
LEASE_SECONDS = environment.number("LEASE_SECONDS", 8)
TRUST_SCRIPTS = environment.switch("TRUST_SCRIPTS")
SCRIPT_MEMORY_MB = environment.number("SCRIPT_MEMORY_MB", 1024)
_memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**20
QUERY_MEMORY_MB = environment.number("QUERY_MEMORY_MB", min(2048, max(512, _memory_mb // 8)), least=64)
TEMP_SPACE_MB = environment.number("TEMP_SPACE_MB", 20_480)
DUCKDB_MEMORY_MB = environment.number("DUCKDB_MEMORY_MB", max(512, _memory_mb // 8), least=128)
DUCKDB_THREADS = environment.number("DUCKDB_THREADS", min(os.cpu_count() or 1, max(1, DUCKDB_MEMORY_MB // 128)))
COLUMNAR_MB = environment.number("COLUMNAR_MB", 20_480, least=0)
COLUMNAR_FOLDER = Path(_folder).resolve() if (_folder := environment.text("COLUMNAR_FOLDER")) else None
SCRIPT_PACKAGES = Path(_folder).resolve() if (_folder := environment.text("SCRIPT_PACKAGES")) else None
METRICS_TOKEN = environment.text("METRICS_TOKEN")
