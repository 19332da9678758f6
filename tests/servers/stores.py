"""SeaweedFS as an S3 server and OpenSSH as an SFTP server, each behind a relay."""

import json
import socket
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import paramiko

from config.ports import LOOPBACK, unused_port
from tests.installation import wait_for
from tests.servers.programs import installed, serving
from tests.servers.relay import Relay
from workspaces.errors import Refusal
from workspaces.stores.s3 import S3Store


class StoreServer(NamedTuple):
    url: str
    """It has {folder} in the place of the store's folder."""
    password: str
    relay: Relay
    disk: Path | None = None
    """The local folder that contains the stores, if their files are ordinary ones."""
    logins: list | None = None


@contextmanager
def s3_server():
    with TemporaryDirectory(prefix="s3-") as name:
        folder, secret = Path(name), "a/secret+key"
        identity = {"name": "test", "credentials": [{"accessKey": "tester", "secretKey": secret}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {
            f"{part}.port{kind}": unused_port()
            for part in ("master", "volume", "filer", "s3")
            for kind in ("", ".grpc")
        }
        options = ports | {
            "dir": folder,
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 256,
            "volume.max": 32,
            "filer.localSocket": folder / "filer.sock",
            "s3": "true",
            "s3.config": folder / "s3.json",
            "s3.localSocket": folder / "s3.sock",
            "s3.port.iceberg": 0,
        }
        command = [installed("seaweedfs", "4.18") / "weed", "server", *(f"-{k}={v}" for k, v in options.items())]
        with (
            serving(command, ports["s3.port"], folder / "log", cwd=folder, env={"HOME": name, "TMPDIR": name}),
            closing(Relay(ports["s3.port"])) as relay,
        ):
            endpoint = f"http://{LOOPBACK}:{relay.port}"
            store = S3Store("s3", "lake", "", endpoint, "us-east-1", "tester", secret, 30)
            store.fs.call_s3("create_bucket", Bucket="lake")

            def accepts_files():
                with suppress(Refusal):
                    store.write("ready", folder / "s3.json", replace=True)
                    return True

            wait_for(accepts_files, seconds=120)
            yield StoreServer(f"s3://tester@lake/{{folder}}?endpoint={endpoint}", secret, relay)


class Doorman(paramiko.ServerInterface):
    """The SSH side. Unlike sshd, it has a user of its own, so the tests need no account on the host."""

    PASSWORD = "open sesame"

    def __init__(self, key):
        self.key, self.logins = key, []

    def get_allowed_auths(self, username):
        return "password,publickey"

    def check_auth_password(self, username, password):
        self.logins.append(username)
        return paramiko.AUTH_SUCCESSFUL if password in (self.PASSWORD, self.key) else paramiko.AUTH_FAILED

    check_auth_publickey = check_auth_password

    def check_channel_request(self, kind, number):
        return paramiko.OPEN_SUCCEEDED


class SftpSubsystem(paramiko.SubsystemHandler):
    def __init__(self, channel, name, server, command):
        super().__init__(channel, name, server)
        self.command = command

    def start_subsystem(self, name, transport, channel):
        def answer():
            with suppress(OSError, EOFError, ValueError):
                while data := process.stdout.read1():
                    channel.sendall(data)

        with subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            threading.Thread(target=answer, daemon=True).start()
            with suppress(OSError):
                while data := channel.recv(65536):
                    process.stdin.write(data)
                    process.stdin.flush()
            process.kill()


@contextmanager
def sftp_server():
    """Serve with OpenSSH's sftp-server, behind Paramiko's SSH server."""
    programs = installed("openssh", "10.5p1")

    def accept():
        with suppress(OSError):
            while True:
                client, _ = listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                transport = paramiko.Transport(client)
                transport.add_server_key(host_key)
                transport.set_subsystem_handler("sftp", SftpSubsystem, [programs.parent / "libexec" / "sftp-server"])
                transport.start_server(threading.Event(), doorman)

    with TemporaryDirectory(prefix="sftp-") as name, socket.create_server((LOOPBACK, 0)) as listener:
        folder = Path(name)
        for key in ("host", "user"):
            subprocess.run([programs / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
        host_key, doorman = paramiko.PKey.from_path(folder / "host"), Doorman(paramiko.PKey.from_path(folder / "user"))
        threading.Thread(target=accept, daemon=True).start()
        with closing(Relay(listener.getsockname()[1])) as relay:
            settings = f"quiet_seconds=0&host_key={host_key.get_base64()}"
            url = f"sftp://tester@{LOOPBACK}:{relay.port}{folder}/{{folder}}?{settings}"
            yield StoreServer(url, doorman.PASSWORD, relay, folder, doorman.logins)
