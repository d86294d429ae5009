"""A TCP proxy that fails the way networks do."""

import contextlib
import socket
import threading
from dataclasses import dataclass
from typing import Self

from harness.process import HOST, free_port


@dataclass
class _Link:
    client: socket.socket
    server: socket.socket
    silent: bool

    def shut_down(self) -> None:
        for end in (self.client, self.server):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


class Proxy:
    """Forwards `port` to `target_port` on loopback. Change the latter to stage a failover."""

    def __init__(self, target_port: int) -> None:
        self.target_port = target_port
        self.port = free_port()
        self._listener = socket.create_server((HOST, self.port))
        self._lock = threading.Lock()
        self._links: list[_Link] = []
        self._refusing = False
        self._silencing = False
        self._threads = [threading.Thread(target=self._accept, daemon=True)]
        self._threads[0].start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def cut(self, *, new_too: bool = False) -> None:
        """Closes every connection; with `new_too`, also each new one until heal()."""
        with self._lock:
            self._refusing = new_too
            for link in self._links:
                link.shut_down()

    def black_hole(self, *, new_too: bool = False) -> None:
        """Leaves every connection half-open for good: its bytes and its closing are lost."""
        with self._lock:
            self._silencing = new_too
            for link in self._links:
                link.silent = True

    def heal(self) -> None:
        """New connections work again."""
        with self._lock:
            self._refusing = self._silencing = False

    def close(self) -> None:
        self._listener.shutdown(socket.SHUT_RDWR)
        self._threads[0].join()
        self.cut()
        for thread in self._threads:
            thread.join()
        self._listener.close()
        for link in self._links:
            link.client.close()
            link.server.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):  # close() ends the loop.
            while True:
                client, _ = self._listener.accept()
                with self._lock:
                    self._link(client)

    def _link(self, client: socket.socket) -> None:
        server = socket.socket()
        if self._refusing or server.connect_ex((HOST, self.target_port)) != 0:
            client.close()
            server.close()
            return
        link = _Link(client, server, self._silencing)
        self._links.append(link)
        for source, sink in ((client, server), (server, client)):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            thread = threading.Thread(target=_pump, args=(link, source, sink), daemon=True)
            self._threads.append(thread)
            thread.start()


def _pump(link: _Link, source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            if not link.silent:
                sink.sendall(data)
    if not link.silent:
        link.shut_down()
