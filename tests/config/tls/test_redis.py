import subprocess
import sys

import pytest

from tests.installation import Installation

TRY_EACH_CLIENT = """
import django
django.setup()
from celery import current_app
from django.core.cache import caches
from config.health import ping_redis

cache = caches["redis"]
for client in (lambda: current_app.connection_for_write().default_channel, lambda: cache.get("a"), ping_redis):
    try:
        client()
        print("connected")
    except Exception as error:
        print("refused" if "CERTIFICATE_VERIFY_FAILED" in str(error) else repr(error))
"""


@pytest.mark.parametrize(
    ("address", "outcome"),
    [
        ("127.0.0.1:{}/0", "refused"),
        ("localhost:{}/0?ssl_ca_certs={}", "refused"),
        ("127.0.0.1:{}/0?ssl_ca_certs={}", "connected"),
    ],
)
def test_every_client_checks_the_certificate_and_the_host_name(redis_port, certificate, address, outcome):
    environment = Installation(REDIS_URL=f"rediss://{address.format(redis_port, certificate.path)}").environment
    environment["DJANGO_SETTINGS_MODULE"] = "config.settings"
    result = subprocess.run([sys.executable, "-c", TRY_EACH_CLIENT], env=environment, capture_output=True, text=True)
    assert result.stdout.splitlines() == [outcome] * 3, result.stderr
