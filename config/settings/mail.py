"""Outgoing e-mail. Without a host, none is sent."""

from config import environment
from workspaces.errors import Refusal

EMAIL_HOST = environment.text("EMAIL_HOST")
EMAIL_BACKEND = f"django.core.mail.backends.{'smtp' if EMAIL_HOST else 'dummy'}.EmailBackend"
EMAIL_PORT = environment.number("EMAIL_PORT", 587, most=65535)
EMAIL_HOST_USER = environment.text("EMAIL_USER")
EMAIL_HOST_PASSWORD = environment.text("EMAIL_PASSWORD")
if not (EMAIL_HOST_USER + EMAIL_HOST_PASSWORD).isascii():
    raise Refusal("TIERFLOW_EMAIL_USER and TIERFLOW_EMAIL_PASSWORD must be ASCII text. Use another login.")
EMAIL_USE_SSL = EMAIL_PORT == 465
EMAIL_USE_TLS = not EMAIL_USE_SSL and environment.switch("EMAIL_TLS", default=True)
EMAIL_TIMEOUT = 10
DEFAULT_FROM_EMAIL = environment.text("EMAIL_FROM", "tierflow@localhost")
