"""A TCP proxy, for slow links, lost answers, and an address that moves between servers."""

import socket
import threading
import time
from contextlib import suppress


class Proxy:
    """New connections go to the local `port`, which a test may change.

    Requests are taken at once, and passed on at `rate` bytes a second. `after_request` sees each
    part that was passed on; if it returns true, the client is cut off before any answer.
    """

    def __init__(self, port, *, rate=None, after_request=lambda data: False):
        self.port, self._rate, self._after_request = port, rate, after_request
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"redis://127.0.0.1:{self._listener.getsockname()[1]}/0"
        self._sockets = [self._listener]
        self._answering = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        for each in self._sockets:
            _hang_up(each)
            each.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client = self._listener.accept()[0]
                server = socket.create_connection(("127.0.0.1", self.port))
                self._sockets += [client, server]
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for relay in (self._relay_requests, self._relay_answers):
                    threading.Thread(target=relay, args=(client, server), daemon=True).start()

    def _relay_requests(self, client, server):
        with suppress(OSError):
            while data := client.recv(2**16):
                time.sleep(len(data) / self._rate if self._rate else 0)
                with self._answering:
                    server.sendall(data)
                    if self._after_request(data):
                        _hang_up(client)
            server.shutdown(socket.SHUT_WR)

    def _relay_answers(self, client, server):
        with suppress(OSError):
            while data := server.recv(2**16):
                with self._answering:
                    client.sendall(data)
        _hang_up(client)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
