"""Passes every byte between a client and a loopback server, unchanged and at once, and hands out a copy."""

from __future__ import annotations

import itertools
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from threading import Event, Thread
from typing import NamedTuple

_LOOPBACK = "127.0.0.1"
_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Piece(NamedTuple):
    """What one read gave. The last piece of a connection is empty."""

    connection: int
    from_client: bool
    data: bytes


class Relay:
    def __init__(self, server_port: int, copy: Callable[[Piece], None]) -> None:
        """`copy` must not block. It gets each piece before the other side does, so a reply follows its request."""
        self._server_port, self._copy = server_port, copy
        self._listener = socket.create_server((_LOOPBACK, 0))
        self._closed = Event()
        self.port: int = self._listener.getsockname()[1]
        Thread(target=self._accept, daemon=True).start()

    def close(self) -> None:
        """Open connections run to their end, so that the server sees no client vanish."""
        self._closed.set()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        numbers = itertools.count()
        with self._listener:
            while not self._closed.is_set():
                try:
                    client, _ = self._listener.accept()
                except OSError:
                    self._closed.wait(0.01)
                else:
                    Thread(target=self._connect, args=(client, next(numbers)), daemon=True).start()

    def _connect(self, client: socket.socket, number: int) -> None:
        with client, socket.socket() as server:
            broken = Event()
            try:
                server.connect((_LOOPBACK, self._server_port))
                for end in (client, server):
                    end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            except OSError:
                _reset(client, broken)
                return
            requests = Thread(target=self._pass_on, args=(client, server, number, True, broken), daemon=True)
            requests.start()
            self._pass_on(server, client, number, False, broken)
            requests.join()
            self._copy(Piece(number, False, b""))

    def _pass_on(
        self, source: socket.socket, sink: socket.socket, number: int, from_client: bool, broken: Event
    ) -> None:
        try:
            while data := source.recv(1 << 16):
                self._copy(Piece(number, from_client, data))
                try:
                    sink.sendall(data)
                except OSError:
                    return  # what the sink said before it left must still get through
            if not broken.is_set():
                with suppress(OSError):
                    sink.shutdown(socket.SHUT_WR)
        except OSError:
            _reset(sink, broken)


def _reset(end: socket.socket, broken: Event) -> None:
    """A client takes a clean end for a whole reply, so a broken connection must arrive as one."""
    broken.set()
    with suppress(OSError):
        end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
        end.shutdown(socket.SHUT_RD)  # wakes the thread that reads it
