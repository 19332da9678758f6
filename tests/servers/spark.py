"""A standalone Spark cluster on loopback: a master, two workers with an executor each, and a Spark Connect server."""

import subprocess
import sys
from contextlib import ExitStack, closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
import requests

from config import programs
from config.ports import LOOPBACK, unused_port
from tests.installation import wait_for
from tests.servers.programs import installed, serving
from tests.servers.relay import Relay

# These make short-lived Java processes start faster and stay small.
LEAN = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData -Xverify:none"


def spark_jars():
    """Return the libraries of the Spark release that the client belongs to. They are installed once, from PyPI."""
    release = version("pyspark-client")
    folder = programs.folder().parent / f"pyspark-{release}"
    if not (folder / "complete").exists():
        options = ["--quiet", "--no-deps", "--no-compile", "--upgrade", "--target", folder]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, f"pyspark=={release}"], check=True)
        (folder / "complete").touch()
    return folder / "pyspark"


class Cluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.home = folder, spark_jars()
        self.port, self.ui_port, self.token = unused_port(), unused_port(), "open-sesame"
        self.environment = {
            "PATH": "/usr/bin:/bin",
            "HOME": str(folder),
            "JAVA_HOME": str(installed("openjdk", "21.0.10").parent / "lib" / "jvm"),
            "JAVA_TOOL_OPTIONS": f"{LEAN} -Djava.io.tmpdir={folder}",
            "SPARK_HOME": str(self.home),
            "SPARK_LOCAL_IP": LOOPBACK,
            "SPARK_LOCAL_HOSTNAME": LOOPBACK,
            "SPARK_DAEMON_MEMORY": "640m",
            "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false",
            "SPARK_SCALA_VERSION": "2.13",
        }
        self.processes = []

    def start(self):
        master_port = unused_port()
        master = f"spark://{LOOPBACK}:{master_port}"
        self.daemon("master.Master", master_port)
        for number in (1, 2):
            work = self.folder / f"work{number}"
            self.daemon("worker.Worker", unused_port(), "-c", "1", "-m", "600m", "-d", work, master)
        settings = {
            "driver.host": LOOPBACK,
            "executor.memory": "600m",
            "executor.cores": 1,
            "log.level": "WARN",
            "ui.port": self.ui_port,
            "ui.liveUpdate.period": 0,
            "sql.shuffle.partitions": 2,
            "sql.catalogImplementation": "in-memory",
            "sql.warehouse.dir": self.folder / "warehouse",
            "connect.grpc.binding.address": LOOPBACK,
            "connect.grpc.binding.port": self.port,
            "connect.authenticate.token": self.token,
        }
        options = [part for name, value in settings.items() for part in ("--conf", f"spark.{name}={value}")]
        server = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
        self.server = self.serve("spark-submit", ["--master", master, *options, *server], self.port)
        self.relay = self.enter_context(closing(Relay(self.port)))
        wait_for(lambda: len(self.status("executors")) == 3, seconds=240, what="two executors beside the driver")

    def daemon(self, kind, port, *arguments):
        address = ["--host", LOOPBACK, "--port", port, "--webui-port", unused_port()]
        self.serve("spark-class", [f"org.apache.spark.deploy.{kind}", *address, *arguments], port)

    def serve(self, program, arguments, port):
        command, log = [self.home / "bin" / program, *map(str, arguments)], self.folder / f"{port}.log"
        process = self.enter_context(serving(command, port, log, cwd=self.folder, env=self.environment))
        self.processes.append(psutil.Process(process.pid))
        # A worker's executor would outlive it.
        self.callback(self.kill_all)
        return process

    def kill_all(self):
        for process in [*self.executors(), *self.processes]:
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def executors(self):
        children = (child for process in self.processes if process.is_running() for child in process.children())
        # Spark's start scripts can leave a zombie behind.
        return [child for child in children if child.as_dict(["name"])["name"] == "java"]

    def status(self, subject):
        """Return a list from the driver's monitoring API."""
        with requests.Session() as session:
            session.trust_env = False
            address = f"http://{LOOPBACK}:{self.ui_port}/api/v1/applications"
            (application,) = session.get(address, timeout=60).json()
            return session.get(f"{address}/{application['id']}/{subject}", timeout=60).json()

    def busy_executors(self):
        return sum(each["activeTasks"] > 0 for each in self.status("executors"))


@contextmanager
def spark_cluster():
    with TemporaryDirectory(prefix="spark-") as name, Cluster(Path(name)) as cluster:
        cluster.start()
        yield cluster
