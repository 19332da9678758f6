import subprocess
import sys

import pytest
from django.conf import settings

from config.ports import unused_port
from tests.installation import Installation, wait_for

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


@pytest.fixture(scope="module")
def server(installation, tmp_path_factory):
    """The port of a Redis with TLS, and its self-signed certificate for localhost."""
    folder, port = tmp_path_factory.mktemp("tls"), unused_port()
    request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out certificate.pem -subj /CN=localhost"
    subprocess.run([settings.PROGRAMS / "openssl", *request.split()], cwd=folder, check=True, capture_output=True)
    options = f"--port 0 --tls-port {port} --bind 127.0.0.1 --tls-auth-clients no --logfile log"
    options += " --tls-cert-file certificate.pem --tls-key-file key.pem"
    with subprocess.Popen([settings.PROGRAMS / "redis-server", *options.split()], cwd=folder) as process:
        try:
            wait_for(lambda: (folder / "log").exists() and "Ready to accept" in (folder / "log").read_text())
            yield port, folder / "certificate.pem"
        finally:
            process.kill()


@pytest.mark.parametrize(
    ("address", "outcome"),
    [
        ("localhost:{}/0", "refused"),
        ("127.0.0.1:{}/0?ssl_ca_certs={}", "refused"),
        ("localhost:{}/0?ssl_ca_certs={}", "connected"),
    ],
)
def test_every_client_checks_the_certificate_and_the_host_name(server, address, outcome):
    environment = Installation(REDIS_URL=f"rediss://{address.format(*server)}").environment
    environment["DJANGO_SETTINGS_MODULE"] = "config.settings"
    result = subprocess.run([sys.executable, "-c", TRY_EACH_CLIENT], env=environment, capture_output=True, text=True)
    assert result.stdout.splitlines() == [outcome] * 3, result.stderr
