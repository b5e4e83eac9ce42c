"""A loopback TCP relay that behaves like a bad link."""

import socket
import threading
from contextlib import suppress
from typing import Self


class Relay:
    """`with Relay(server.port) as relay` forwards `relay.port` to that port."""

    def __init__(self, to_port: int) -> None:
        self._to_port = to_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]
        self._flowing = threading.Event()
        self._flowing.set()
        self._open: set[socket.socket] = set()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self) -> Self:
        self._acceptor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()
        self.drop()
        self.thaw()

    def freeze(self) -> None:
        """Go silent: connections stay open and new ones are accepted, but nothing passes, not even a close."""
        self._flowing.clear()

    def thaw(self) -> None:
        """Deliver what was held back, and carry on."""
        self._flowing.set()

    def drop(self) -> None:
        """Cut every open connection. New ones still work."""
        for end in self._open.copy():
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client: socket.socket) -> None:
        with suppress(ConnectionError), client, socket.create_connection(("127.0.0.1", self._to_port)) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self._open.add(end)
            replies = threading.Thread(target=self._pump, args=(server, client), daemon=True)
            replies.start()
            self._pump(client, server)
            replies.join()
            self._open.difference_update((client, server))

    def _pump(self, source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(65536):
                self._flowing.wait()
                sink.sendall(data)
        self._flowing.wait()
        with suppress(OSError):
            sink.shutdown(socket.SHUT_WR)
