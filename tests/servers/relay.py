"""A TCP relay in front of a test's own server, which can refuse, hang or drop."""

import socket
import threading
from contextlib import contextmanager, suppress

from config.ports import LOOPBACK, unused_port


class Relay:
    def __init__(self, server_port):
        self.server_port, self.port = server_port, unused_port()
        self.fault, self.allowance, self.sockets = None, 0, []
        self.has_struck = threading.Event()
        self.listen()

    def listen(self):
        self.listener = socket.create_server((LOOPBACK, self.port))
        threading.Thread(target=self.accept, args=[self.listener], daemon=True).start()

    def close(self):
        self.end(self.listener, *self.sockets)
        self.sockets.clear()

    @contextmanager
    def failing(self, fault, after=0):
        """Refuse connections, or `hang` or `drop` from the moment when so many bytes have passed."""
        self.fault, self.allowance = fault, after
        self.has_struck.clear()
        if fault == "refuse":
            self.close()
        try:
            yield
        finally:
            self.close()
            self.fault = None
            self.listen()

    def accept(self, listener):
        with suppress(OSError):
            while True:
                pair = [listener.accept()[0], socket.create_connection((LOOPBACK, self.server_port))]
                self.sockets += pair
                # A thread may close both sockets at once. Touching one after that would end this loop.
                for each in pair:
                    each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for source, sink in (pair, pair[::-1]):
                    threading.Thread(target=self.forward, args=[source, sink], daemon=True).start()

    def forward(self, source, sink):
        with suppress(OSError):
            while data := source.recv(65536):
                self.allowance -= len(data)
                if self.fault and self.allowance < 0:
                    self.has_struck.set()
                    if self.fault == "hang":
                        return
                    break
                sink.sendall(data)
        self.end(source, sink)

    @staticmethod
    def end(*sockets):
        for each in sockets:
            with suppress(OSError):
                each.shutdown(socket.SHUT_RDWR)
            each.close()
