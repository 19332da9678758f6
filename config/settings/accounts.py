"""Signing in: passwords, throttling and OpenID Connect."""

import hashlib
import json

from config import environment
from config.settings.hosts import SECURE_SSL_REDIRECT, SESSION_COOKIE_NAME
from config.settings.servers import REDIS_URL
from workspaces.errors import Refusal

AUTHENTICATION_BACKENDS = [
    "allauth.account.auth_backends.AuthenticationBackend",
    "guardian.backends.ObjectPermissionBackend",
]
LOGIN_URL = ACCOUNT_LOGOUT_REDIRECT_URL = "account_login"
LOGIN_REDIRECT_URL = "home"

_VALIDATORS = "django.contrib.auth.password_validation"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"{_VALIDATORS}.MinimumLengthValidator", "OPTIONS": {"min_length": 10}},
    {"NAME": f"{_VALIDATORS}.CommonPasswordValidator"},
    {"NAME": f"{_VALIDATORS}.UserAttributeSimilarityValidator"},
]

ACCOUNT_ADAPTER = "workspaces.web.adapters.AccountAdapter"
ACCOUNT_EMAIL_UNKNOWN_ACCOUNTS = False
ACCOUNT_EMAIL_VERIFICATION = "none"
ACCOUNT_LOGIN_ON_PASSWORD_RESET = True
ACCOUNT_PASSWORD_RESET_TOKEN_GENERATOR = "workspaces.accounts.users.LinkTokens"
ACCOUNT_SESSION_REMEMBER = True

# A whole office may share one address.
ACCOUNT_RATE_LIMITS = {"login": "120/m/ip", "login_failed": "30/m/ip,5/5m/key"}
# The web server has no TLS, so an https address means that a proxy is in front of it.
ALLAUTH_TRUSTED_PROXY_COUNT = environment.number("PROXIES", int(SECURE_SSL_REDIRECT), least=0)
CACHES = {
    # Attempts to sign in are counted in PostgreSQL, which signing in needs anyway. A full cache would drop counters.
    "default": {
        "BACKEND": "django.core.cache.backends.db.DatabaseCache",
        "LOCATION": "workspaces_cache",
        "OPTIONS": {"MAX_ENTRIES": 20_000},
    },
    # This cache counts the API's requests, which go on without it.
    "redis": {
        "BACKEND": "django.core.cache.backends.redis.RedisCache",
        "LOCATION": [REDIS_URL],
        "KEY_PREFIX": SESSION_COOKIE_NAME,
        "OPTIONS": {"serializer": json, "socket_timeout": 0.5, "socket_connect_timeout": 0.5},
    },
}

OIDC_URL = environment.text("OIDC_URL").rstrip("/")
OIDC_NAME = environment.text("OIDC_NAME", "single sign-on")
# Another provider's subjects are other people, even where their ids are the same.
OIDC_PROVIDER_ID = hashlib.sha256(OIDC_URL.encode()).hexdigest()[:16]
_provider = {
    "provider_id": OIDC_PROVIDER_ID,
    "name": OIDC_NAME,
    "client_id": environment.text("OIDC_CLIENT_ID"),
    "secret": environment.text("OIDC_CLIENT_SECRET"),
    "settings": {
        "server_url": OIDC_URL,
        "oauth_pkce_enabled": True,
        "verified_email": environment.switch("OIDC_TRUST_EMAIL"),
    },
}
if OIDC_URL and not _provider["client_id"]:
    raise Refusal("TIERFLOW_OIDC_URL is set. Set TIERFLOW_OIDC_CLIENT_ID and TIERFLOW_OIDC_CLIENT_SECRET too.")
SOCIALACCOUNT_ADAPTER = "workspaces.web.adapters.SingleSignOnAdapter"
SOCIALACCOUNT_PROVIDERS = {"openid_connect": {"APPS": [_provider] if OIDC_URL else []}}
