"""The names that the web server answers to, and what an https address switches on."""

import hashlib
from urllib.parse import urlsplit

from config import environment
from config.settings.installation import BASE_URL, SECRET_KEY

_address = urlsplit(BASE_URL)
_https = _address.scheme == "https"

ALLOWED_HOSTS = [_address.hostname, "localhost", "127.0.0.1", "[::1]", *environment.items("ALLOWED_HOSTS")]
CSRF_TRUSTED_ORIGINS = [BASE_URL]

# Browsers share cookies among the ports of a host, and installations side by side must not sign each other out.
SESSION_COOKIE_NAME = f"tierflow-{hashlib.sha256(f'cookie {SECRET_KEY}'.encode()).hexdigest()[:8]}"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _https
SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = _https
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _https else 0
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if _https else None
