"""A Freshet with its gateway on, and a client that shows the bytes."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from harness import Freshet, RedisServer, free_port
from harness.process import HOST

Word = str | bytes | int


def encode(*words: Word) -> bytes:
    parts = [word if isinstance(word, bytes) else str(word).encode() for word in words]
    return b"*%d\r\n" % len(parts) + b"".join(b"$%d\r\n%s\r\n" % (len(p), p) for p in parts)


class Wire:
    """One connection. Replies are returned as they were sent."""

    def __init__(self, port: int, source: str | None = None) -> None:
        bound = (source, 0) if source else None
        self.socket = socket.create_connection((HOST, port), timeout=30, source_address=bound)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self.socket.makefile("rb")

    def send(self, *commands: str | bytes) -> None:
        """Text is cut into words at its spaces; bytes go as they are."""
        wire = (each if isinstance(each, bytes) else encode(*each.split()) for each in commands)
        self.socket.sendall(b"".join(wire))

    def read(self) -> bytes:
        """The next frame; nothing once the server has closed the connection."""
        try:
            head = self._input.readline()
        except ConnectionResetError:
            return b""
        if head[:1] not in (b"$", b"=", b"*", b">", b"~", b"%") or (count := int(head[1:])) < 0:
            return head
        if head[:1] in (b"$", b"="):
            return head + self._input.read(count + 2)
        return head + b"".join(self.read() for _ in range(count * (2 if head[:1] == b"%" else 1)))

    def call(self, command: str | bytes) -> bytes:
        return self.pipeline(command)[0]

    def pipeline(self, *commands: str | bytes) -> list[bytes]:
        self.send(*commands)
        return [self.read() for _ in commands]

    def close(self) -> None:
        self._input.close()
        self.socket.close()


class Gateway:
    """Starts `freshet` with `options` and a gateway, and waits until it has caught up.

    `tls` is the listener's option of that name.
    """

    def __init__(
        self, freshet: Freshet, cleanup: ExitStack, tls: object = None, **options: object
    ) -> None:
        self.freshet = freshet
        self.port = free_port()
        self._cleanup = cleanup
        address = f"{HOST}:{self.port}"
        freshet.start({"gateway": {"listen": address, "tls": tls} if tls else address, **options})
        freshet.wait()

    def connect(self, **options: Any) -> redis.Redis:
        """A client with one connection, which returns text and never repeats a command."""
        defaults = {"protocol": 2, "decode_responses": True, "socket_timeout": 30}
        client = redis.Redis(
            HOST,
            self.port,
            retry=Retry(NoBackoff(), 0),
            single_connection_client=True,
            **{**defaults, **options},
        )
        self._cleanup.callback(client.close)
        return client

    def wire(self, port: int | None = None) -> Wire:
        """To the gateway, or to another port."""
        wire = Wire(port or self.port)
        self._cleanup.callback(wire.close)
        return wire


def calls(server: RedisServer, command: str) -> int:
    """How often Redis has run `command`."""
    stats: Any = server.client.info("commandstats")
    return int(stats.get(f"cmdstat_{command}", {}).get("calls", 0))


@contextmanager
def paused(server: Any) -> Iterator[None]:
    server.pause()
    try:
        yield
    finally:
        server.resume()
