"""What Redis and the database can do with nothing between them, and what Redis should then hold."""

import contextlib
import os
import select
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor

import harness
from bench import orders
from bench.mirrors import Mirror
from gateway_support import encode
from harness import Database, RedisServer
from harness.process import HOST

_COM_BINLOG_DUMP = 0x12
_LONG_READ_SECONDS = 6
_TAIL_BYTES = 1 << 16  # What follows the last row in the log is shorter than this.


def pipe(redis: RedisServer, commands: Iterable[bytes], port: int | None = None) -> float:
    """The seconds that `redis-cli --pipe` takes over commands that are already encoded."""
    with tempfile.TemporaryFile() as file:
        file.writelines(commands)
        file.seek(0)
        cli = [str(redis.cli), "-h", redis.host, "-p", str(port or redis.port), "--pipe"]
        start = time.perf_counter()
        subprocess.run(cli, stdin=file, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start


def read_hashes(redis: RedisServer, ids: Iterable[int]) -> tuple[bytes, float]:
    """exchange() for an HGETALL of each row."""
    return exchange(redis.port, (orders.encode_command("HGETALL", row) for row in ids))


def exchange(port: int, commands: Iterable[bytes]) -> tuple[bytes, float]:
    """The unparsed replies to pipelined commands, and the seconds that they took.

    `redis-cli --pipe` is no use for reads: parsing hashes makes it five times slower than Redis.
    """
    requests = b"".join(commands) + b"QUIT\r\n"
    with (
        socket.create_connection((HOST, port), timeout=60) as connection,
        ThreadPoolExecutor(max_workers=1) as sender,
    ):
        start = time.perf_counter()
        sender.submit(connection.sendall, requests)
        chunks = list(iter(lambda: connection.recv(1 << 20), b""))
        seconds = time.perf_counter() - start
    return b"".join(chunks).removesuffix(b"+OK\r\n"), seconds


def hgetall(key: bytes) -> bytes:
    return b"*2\r\n$7\r\nHGETALL\r\n$%d\r\n%b\r\n" % (len(key), key)


def as_hsets(redis: RedisServer, keys: Collection[bytes]) -> Iterator[bytes]:
    """The hashes that Redis holds, as the commands that would write them."""
    end = encode("ECHO", "<<<end>>>")
    replies = exchange(redis.port, (hgetall(key) + end for key in keys))[0]
    for key, reply in zip(keys, replies.split(b"$9\r\n<<<end>>>\r\n")[:-1], strict=True):
        head, fields = reply.split(b"\r\n", 1)
        yield b"*%d\r\n$4\r\nHSET\r\n$%d\r\n%b\r\n%b" % (int(head[1:]) + 2, len(key), key, fields)


def check_contents(mirrors: Iterable[Mirror], rows: dict[int, bytes]) -> None:
    """Raises unless each mirror's Redis holds `rows`, from orders.encode(), and nothing else.

    Replies are compared as bytes, which is quick, but needs fields in the order of the columns.
    """
    expected = b"".join(map(orders.hgetall_reply, rows.values()))
    for mirror in mirrors:
        client = mirror.redis.client
        keys = client.dbsize() - len(client.keys("freshet:*"))
        if keys != len(rows) or read_hashes(mirror.redis, rows)[0] != expected:
            raise RuntimeError(f"what {mirror.name} wrote to Redis differs from the table")


class DiscardingReader:
    """Takes the database's log off the socket in large reads, and decodes nothing.

    pg_recvlogical and mysqlbinlog make a write for each message, and so measure themselves.
    """

    def __init__(
        self, database: Database, tables: Sequence[str] = ("orders",), port: int = 0
    ) -> None:
        """Its stream begins now. `port` leads to the database, if not directly."""
        self._port = port or database.server.port
        self._database = database
        if database.is_postgres:
            database.execute(f"CREATE PUBLICATION discard FOR TABLE {', '.join(tables)}")
            database.execute(
                f"SELECT pg_create_logical_replication_slot('{database.name}_discard', 'pgoutput')"
            )
            query = (
                f"START_REPLICATION SLOT {database.name}_discard LOGICAL 0/0"
                " (proto_version '1', publication_names 'discard')\0"
            ).encode()
            self._request = b"Q" + struct.pack("!I", 4 + len(query)) + query
        else:
            database.execute("FLUSH BINARY LOGS")
            file = database.query("SHOW BINARY LOGS")[-1][0].encode()
            dump = struct.pack("<BIHI", _COM_BINLOG_DUMP, 4, 0, 54321) + file
            self._request = struct.pack("<I", len(dump)) + dump

    def drain(self, last: bytes) -> float:
        """The seconds from asking for the stream until the bytes `last` have come.

        The best of three reads, or of two long ones. PostgreSQL's rate halves while each message is
        a packet, so one of them reads as Freshet does: through a small window, between long naps.
        """
        times = [self._read_until(last, narrow=self._database.is_postgres), self._read_until(last)]
        if sum(times) < _LONG_READ_SECONDS:
            times.append(self._read_until(last))
        return min(times)

    @contextlib.contextmanager
    def _connect(self) -> Iterator[socket.socket]:
        database = self._database
        if database.is_postgres:
            idle = "SELECT NOT active FROM pg_replication_slots WHERE slot_name = %s"
            slot = f"{database.name}_discard"
            harness.eventually(lambda: database.scalar(idle, [slot]), "the slot to be free")
            connection = database.server.connect(
                database.name,
                replication="database",
                port=self._port,
                options="-c wal_sender_timeout=0",
            )
            descriptor = connection.fileno()
        else:
            connection = database.server.connect(port=self._port)
            connection.query(
                "SET @master_binlog_checksum = @@binlog_checksum, @mariadb_slave_capability = 4"
            )
            descriptor = connection._sock.fileno()
        with connection, socket.socket(fileno=os.dup(descriptor)) as stream:
            yield stream

    def _read_until(self, last: bytes, *, narrow: bool = False) -> float:
        with self._connect() as stream:
            if narrow:
                stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 128 << 10)
            start = time.perf_counter()
            stream.sendall(self._request)
            seen = b""
            while last not in seen:
                # A reader that wakes for every message slows the sender down.
                if not narrow:
                    time.sleep(0.001)
                elif not select.select([stream], [], [], 0)[0]:
                    time.sleep(0.012)
                if not select.select([stream], [], [], 60)[0] or not (data := stream.recv(1 << 23)):
                    raise RuntimeError(f"the stream ended early, with {seen[-200:]!r}")
                seen = seen[-200:] + data[-_TAIL_BYTES:]
            return time.perf_counter() - start
