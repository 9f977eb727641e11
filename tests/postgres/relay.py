"""A TCP relay in front of a test server, which fails as networks do."""

import selectors
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from urllib.parse import urlsplit

_COMMITTED = b"C\0\0\0\x0bCOMMIT\0"


class Relay:
    """`fault` is None, or what to do next:

    - `lose-acknowledgement`: hang up in place of the answer to a commit.
    - `lose-commit`: hang up in place of passing on a message that holds `marker`.
    - `silence`: accept connections, and pass nothing on.

    With `stay_down`, every connection after a hang-up is turned away. `delay` is the seconds that it adds to
    a round trip.
    """

    def __init__(self, url, delay=0):
        parts = urlsplit(url)
        self._server = (parts.hostname, parts.port)
        self._listener = socket.create_server(("127.0.0.1", 0))
        address = f"{parts.netloc.rpartition('@')[0]}@127.0.0.1:{self._listener.getsockname()[1]}"
        self.url = parts._replace(netloc=address, query=f"{parts.query}&sslmode=disable").geturl()
        self.fault = self.marker = None
        self.stay_down = self.down = False
        self.hang_ups = self.round_trips = 0
        self._delay, self._on_the_way = delay, deque()
        # The others round a timeout up to a millisecond.
        self._selector = selectors.SelectSelector() if delay else selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._ending.set()
        self._thread.join()
        for key in list(self._selector.get_map().values()):
            key.fileobj.close()
        self._selector.close()

    def _serve(self):
        while not self._ending.is_set():
            for key, _ in self._selector.select(self._deliver()):
                if key.fileobj is self._listener:
                    self._accept()
                elif key.fileobj.fileno() >= 0:
                    self._pass_on(key.fileobj, *key.data)

    def _deliver(self):
        """Send what is due, and return how long to wait for more."""
        while self._on_the_way:
            due, target, data = self._on_the_way[0]
            if (wait := due - time.monotonic()) > 0:
                return wait
            self._on_the_way.popleft()
            with suppress(OSError):
                target.sendall(data)
        return 0.02

    def _accept(self):
        client, _ = self._listener.accept()
        if self.down:
            client.close()
            return
        server = socket.create_connection(self._server)
        for source, target in ((client, server), (server, client)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._selector.register(source, selectors.EVENT_READ, (target, source is client))

    def _pass_on(self, source, target, from_client):
        with suppress(ConnectionError):
            data = source.recv(1 << 16)
            if data and not self._hangs_up_at(data):
                self.round_trips += from_client
                if self.fault != "silence":
                    self._on_the_way.append((time.monotonic() + self._delay / 2, target, data))
                return
        self._deliver()
        for end in (source, target):
            self._selector.unregister(end)
            end.close()

    def _hangs_up_at(self, data):
        sign = {"lose-acknowledgement": _COMMITTED, "lose-commit": self.marker}.get(self.fault)
        if sign is None or sign not in data:
            return False
        self.fault, self.down = None, self.stay_down
        self.hang_ups += 1
        return True
