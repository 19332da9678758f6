import ssl
import subprocess

import pytest
from django.conf import settings

from config.ports import LOOPBACK, unused_port
from tests.installation import wait_for


class Certificate:
    """A self-signed certificate, which is also its own authority."""

    def __init__(self, folder, names):
        self.path, self.key = folder / "certificate.pem", folder / "key.pem"
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out certificate.pem"
        command = [settings.PROGRAMS / "openssl", *request.split(), "-subj", f"/CN={folder.name}"]
        subprocess.run([*command, "-addext", f"subjectAltName={names}"], cwd=folder, check=True, capture_output=True)

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.path, self.key)
        return context


@pytest.fixture(scope="session")
def certificate(installation, tmp_path_factory):
    """A certificate for 127.0.0.1. The name localhost reaches the same servers, but does not match it."""
    return Certificate(tmp_path_factory.mktemp("server"), f"IP:{LOOPBACK}")


@pytest.fixture(scope="session")
def other_certificate(installation, tmp_path_factory):
    return Certificate(tmp_path_factory.mktemp("other"), f"IP:{LOOPBACK}")


@pytest.fixture(scope="session")
def redis_port(certificate, tmp_path_factory):
    """The port of a Redis that speaks only TLS."""
    folder, port = tmp_path_factory.mktemp("redis"), unused_port()
    options = f"--port 0 --tls-port {port} --bind {LOOPBACK} --tls-auth-clients no --logfile log"
    command = [settings.PROGRAMS / "redis-server", *options.split()]
    command += ["--tls-cert-file", certificate.path, "--tls-key-file", certificate.key]
    with subprocess.Popen(command, cwd=folder) as process:
        try:
            wait_for(lambda: (folder / "log").exists() and "Ready to accept" in (folder / "log").read_text())
            yield port
        finally:
            process.kill()
