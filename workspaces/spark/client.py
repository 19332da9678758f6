"""A session on a Spark Connect server.

PySpark's own session retries for minutes and cannot be stopped while it waits, so this one makes the calls itself.
"""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Self
from uuid import uuid4

import pyarrow as pa

from workspaces.errors import Refusal
from workspaces.spark.library import grpc, proto

POLL_SECONDS = 0.1
PROBE_SECONDS = 2
RELEASE_SECONDS = 3
MAX_MESSAGE_BYTES = 256 * 2**20
CHANNEL_OPTIONS = {
    "grpc.max_receive_message_length": MAX_MESSAGE_BYTES,
    "grpc.max_send_message_length": MAX_MESSAGE_BYTES,
    "grpc.max_metadata_size": 2**20,
    "grpc.enable_http_proxy": 0,
    # A shared connection would go on waiting for its next try after the cluster has come back.
    "grpc.use_local_subchannel_pool": 1,
}


class SparkError(Refusal):
    """The cluster refused or failed a request. The message is Spark's own."""


class ClusterLost(Refusal):
    pass


@dataclass(frozen=True)
class Cluster:
    name: str
    address: str
    is_encrypted: bool
    ca_certificate: str
    token: str
    timeout: int


class SparkSession:
    """Its settings and temporary views are its own. Leaving it ends whatever it still runs on the cluster."""

    def __init__(self, cluster: Cluster, user: str, stop_if_asked: Callable[[], None] = lambda: None) -> None:
        self.cluster, self.stop_if_asked = cluster, stop_if_asked
        target, options = f"dns:///{cluster.address}", list(CHANNEL_OPTIONS.items())
        if cluster.is_encrypted:
            trusted = grpc.ssl_channel_credentials(cluster.ca_certificate.encode() or None)
            self.channel = grpc.secure_channel(target, trusted, options)
        else:
            self.channel = grpc.insecure_channel(target, options)
        self.stub = proto.SparkConnectServiceStub(self.channel)
        self.metadata = [("authorization", f"Bearer {cluster.token}")] if cluster.token else []
        context = proto.UserContext(user_id=user, user_name=user)
        self.identity = {"session_id": str(uuid4()), "user_context": context, "client_type": "tierflow"}
        self.is_closed = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.is_closed = True
        request = proto.ReleaseSessionRequest(**self.identity)
        with suppress(grpc.RpcError):
            self.stub.ReleaseSession(request, metadata=self.metadata, timeout=RELEASE_SECONDS)
        self.channel.close()

    def version(self) -> str:
        return str(self._ask(self.stub.AnalyzePlan, self._version_request).spark_version.version)

    def configure(self, settings: Mapping[str, str]) -> None:
        pairs = [{"key": key, "value": value} for key, value in settings.items()]
        self._ask(self.stub.Config, proto.ConfigRequest(**self.identity, operation={"set": {"pairs": pairs}}))

    def fields(self, relation: dict[str, Any]) -> list[Any]:
        """Return the name and the data_type of each column, without running anything."""
        request = proto.AnalyzePlanRequest(**self.identity, schema={"plan": {"root": relation}})
        return list(self._ask(self.stub.AnalyzePlan, request).schema.schema.struct.fields)

    def explain(self, relation: dict[str, Any]) -> str:
        wanted = {"plan": {"root": relation}, "explain_mode": "EXPLAIN_MODE_SIMPLE"}
        request = proto.AnalyzePlanRequest(**self.identity, explain=wanted)
        return str(self._ask(self.stub.AnalyzePlan, request).explain.explain_string)

    def measure(self, relation: dict[str, Any]) -> list[Any]:
        """Run a query and drop its rows. Return the metrics of its operators, beginning with the last to run."""
        found = [each.metrics.metrics for each in self._execute({"root": relation}) if each.HasField("metrics")]
        return list(found[-1]) if found else []

    def command(self, **command: dict[str, Any]) -> None:
        for _ in self._execute({"command": command}):
            pass

    def batches(self, relation: dict[str, Any]) -> Iterator[pa.RecordBatch]:
        for response in self._execute({"root": relation}):
            if response.HasField("arrow_batch"):
                yield from pa.ipc.open_stream(response.arrow_batch.data)

    @property
    def _version_request(self) -> Any:
        return proto.AnalyzePlanRequest(**self.identity, spark_version={})

    def _ask(self, method: Any, request: Any) -> Any:
        with self._watching(method.future(request, metadata=self.metadata)) as call:
            return call.result()

    def _execute(self, plan: dict[str, Any]) -> Iterator[Any]:
        request = proto.ExecutePlanRequest(**self.identity, plan=plan)
        with self._watching(self.stub.ExecutePlan(request, metadata=self.metadata)) as call:
            yield from call

    @contextmanager
    def _watching(self, call: Any) -> Iterator[Any]:
        """Cancel the call when the work must stop, or when the server has fallen silent."""
        finished, reasons = threading.Event(), []

        def watch() -> None:
            try:
                self._watch(finished)
            except Exception as reason:
                reasons.append(reason)
                call.cancel()

        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield call
        except (grpc.RpcError, grpc.FutureCancelledError) as error:
            raise (reasons[0] if reasons else self._explained(error)) from None
        finally:
            finished.set()
            call.cancel()
            watcher.join()

    def _watch(self, finished: threading.Event) -> None:
        """A query may be silent for hours, so a small request beside it shows whether the server is there."""
        probe, answered = None, time.monotonic()
        while not finished.wait(POLL_SECONDS) and not self.is_closed:
            self.stop_if_asked()
            if probe is None and time.monotonic() - answered > PROBE_SECONDS:
                options = {"metadata": self.metadata, "timeout": self.cluster.timeout}
                probe = self.stub.AnalyzePlan.future(self._version_request, **options)
            elif probe is not None and probe.done():
                if probe.code() == grpc.StatusCode.DEADLINE_EXCEEDED:
                    raise self._lost(f"it did not answer for {self.cluster.timeout} s")
                probe, answered = None, time.monotonic()

    def _explained(self, error: Any) -> Refusal:
        codes, details = grpc.StatusCode, error.details() or ""
        if error.code() in (codes.INTERNAL, codes.UNKNOWN, codes.RESOURCE_EXHAUSTED, codes.INVALID_ARGUMENT):
            return SparkError(details)
        if error.code() in (codes.UNAUTHENTICATED, codes.PERMISSION_DENIED):
            return self._lost("it does not accept the connection's token")
        if "handshake" in details.lower():
            return self._lost("its certificate is not trusted for this host, or it does not use encryption")
        return self._lost(details.rpartition("last error: ")[2].rstrip(".") or "the connection was lost")

    def _lost(self, cause: str) -> ClusterLost:
        return ClusterLost(
            f"The Spark cluster {self.cluster.name} cannot be reached: {cause}. Nothing was changed. "
            "Try again, or tell a system administrator."
        )
