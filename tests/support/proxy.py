"""A TCP relay to a local port, whose connections can be cut. New ones go to the current `target_port`."""

import socket
import socketserver
import threading
import time
from contextlib import suppress


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, target_port):
        super().__init__(("127.0.0.1", 0), None)
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.target_port, self._open, self._cut_until = target_port, set(), 0
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def cut(self, for_s):
        """Break every connection, and refuse new ones for a while."""
        self._cut_until = time.monotonic() + for_s
        _break(*self._open.copy())

    def finish_request(self, client, _):
        if time.monotonic() < self._cut_until:
            return
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.target_port)) as server:
            self._open.add(client)
            threading.Thread(target=_relay, args=(server, client), daemon=True).start()
            _relay(client, server)
        self._open.discard(client)

    def __exit__(self, *_):
        self.shutdown()
        self.cut(0)
        self.server_close()


def _relay(source, target):
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 20):
            target.sendall(data)
    _break(source, target)


def _break(*connections):
    for connection in connections:
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)
