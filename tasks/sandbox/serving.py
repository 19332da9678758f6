"""Serving a running script: reading its output and answering its calls, without blocking on it."""

import codecs
import selectors
import socket
from contextlib import ExitStack, suppress
from typing import IO

from tasks.sandbox.calls import Call, protocol_error
from tasks.sandbox.host import Host
from tasks.sandbox.limits import MB, Limits
from tasks.sandbox.processes import Launcher, pipe
from tasks.sandbox.runtime import wire
from workspaces.errors import Refusal

MAX_CALLS = 100
_POLL_SECONDS = 0.05
_CHUNK = 64 * 1024


class Server:
    def __init__(self, stack: ExitStack, host: Host, limits: Limits) -> None:
        self.host, self.limits = host, limits
        self.output, self.output_end = pipe(stack)
        self.reports, self.reports_end = pipe(stack)
        self.control, self.control_end = map(stack.enter_context, socket.socketpair())
        self.control.setblocking(False)
        self.selector = stack.enter_context(selectors.DefaultSelector())
        for source in (self.output, self.reports, self.control):
            self.selector.register(source, selectors.EVENT_READ)
        self.calls: set[Call] = set()
        stack.callback(self._close_calls)
        self.decoder = codecs.getincrementaldecoder("utf-8")(errors="replace")
        self.has_started = self.lost_rows = False
        self.printed = 0
        self.last_output = ""
        self.last_reports = b""

    def serve(self, launcher: Launcher) -> None:
        """Serve the script until it has ended and all its output is in the log."""
        for end in (self.output_end, self.reports_end, self.control_end):
            end.close()
        while self.selector.get_map():
            if self.host.is_stopped():
                raise Refusal("The script was stopped.")
            has_ended = launcher.process.poll() is not None
            ready = self.selector.select(0 if has_ended else _POLL_SECONDS)
            if has_ended and not ready:
                break
            for key, _ in ready:
                self._handle_event(key)
        self._log(self.decoder.decode(b"", final=True))
        for call in list(self.calls):
            self._end(call)

    def _handle_event(self, key: selectors.SelectorKey) -> None:
        if key.data:
            self._proceed(key.data)
        elif key.fileobj is self.control:
            self._connect()
        elif not self.has_started and self._take_start():
            return
        elif key.fileobj is self.reports:
            self.last_reports = (self.last_reports + self._read(self.reports))[-_CHUNK:]
        else:
            self._take_output(self._read(self.output))

    def _take_start(self) -> bool:
        """Read the launcher's start report, if there is one. Any output before it is an error from bubblewrap."""
        if any(key.fileobj is self.reports for key, _ in self.selector.select(0)):
            self.has_started = bool(self._read(self.reports, len(wire.STARTED)))
            return True
        return False

    def _read(self, source: IO[bytes], size: int = _CHUNK) -> bytes:
        if source not in self.selector.get_map():
            return b""
        if not (data := source.read(size)):
            self.selector.unregister(source)
        return data

    def _take_output(self, data: bytes) -> None:
        self.printed += len(data)
        if self.printed > self.limits.output_mb * MB:
            raise Refusal(self.limits.output_message)
        self._log(self.decoder.decode(data))

    def _log(self, text: str) -> None:
        # PostgreSQL, which stores the log, does not allow NUL in text.
        text = text.replace("\0", "\N{REPLACEMENT CHARACTER}")
        self.last_output = (self.last_output + text)[-_CHUNK:]
        if text and self.has_started:
            self.host.log(text)

    def _connect(self) -> None:
        """Answer a request on the control socket. Each call gets its own connection, so calls never mix."""
        with suppress(ConnectionError):
            if self.control.recv(1):
                self._offer_connection()
                return
        self.selector.unregister(self.control)

    def _offer_connection(self) -> None:
        if len(self.calls) >= MAX_CALLS:
            raise Refusal(f"The script exceeded its limit of {MAX_CALLS} queries and writes that are open at once.")
        ours, theirs = socket.socketpair()
        call = Call(ours, self.host)
        self.calls.add(call)
        self.selector.register(ours, selectors.EVENT_READ, call)
        with theirs:
            try:
                socket.send_fds(self.control, [wire.REPLY], [theirs.fileno()])
            except BlockingIOError:
                raise protocol_error() from None

    def _proceed(self, call: Call) -> None:
        if not call.proceed():
            self._end(call)
        elif sum(len(other.received) for other in self.calls) > wire.MAX_BYTES:
            raise Refusal(f"The script exceeded its limit of {wire.MAX_BYTES // MB} MB for one row, query or value.")
        else:
            self.selector.modify(call.connection, selectors.EVENT_WRITE if call.unsent else selectors.EVENT_READ, call)

    def _end(self, call: Call) -> None:
        self.lost_rows |= call.is_writing
        self.calls.remove(call)
        self.selector.unregister(call.connection)
        call.close()

    def _close_calls(self) -> None:
        """Close all calls. Errors are ignored, as a cursor in a failed transaction must not hide the real cause."""
        for call in self.calls:
            with suppress(Exception):
                call.close()
