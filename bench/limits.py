"""What Redis and PostgreSQL can do with nothing between them, and what Redis should then hold."""

import os
import select
import socket
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor

import harness
from bench import orders
from bench.mirrors import Mirror
from harness import Database, RedisServer


def pipe(redis: RedisServer, commands: Iterable[bytes]) -> float:
    """The seconds that `redis-cli --pipe` takes over commands that are already encoded."""
    with tempfile.TemporaryFile() as file:
        file.writelines(commands)
        file.seek(0)
        cli = [str(redis.cli), "-h", redis.host, "-p", str(redis.port), "--pipe"]
        start = time.perf_counter()
        subprocess.run(cli, stdin=file, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start


def read_hashes(redis: RedisServer, ids: Iterable[int]) -> tuple[bytes, float]:
    """The unparsed replies to a pipelined HGETALL of each row, and the seconds that they took.

    `redis-cli --pipe` is no use here: parsing these replies makes it five times slower than Redis.
    """
    requests = b"".join(orders.encode_command("HGETALL", row) for row in ids) + b"QUIT\r\n"
    with (
        socket.create_connection((redis.host, redis.port), timeout=60) as connection,
        ThreadPoolExecutor(max_workers=1) as sender,
    ):
        start = time.perf_counter()
        sender.submit(connection.sendall, requests)
        chunks = list(iter(lambda: connection.recv(1 << 20), b""))
        seconds = time.perf_counter() - start
    return b"".join(chunks).removesuffix(b"+OK\r\n"), seconds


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
    """Takes PostgreSQL's pgoutput stream off the socket in large reads, and decodes nothing.

    pg_recvlogical makes a write for each message, and so measures itself and not the server.
    """

    def __init__(self, database: Database) -> None:
        """Its stream begins now."""
        self._database = database
        database.execute("CREATE PUBLICATION discard FOR TABLE orders")
        database.execute("SELECT pg_create_logical_replication_slot('discard', 'pgoutput')")

    def drain(self, last_row_id: int) -> float:
        """The seconds from asking for the stream until that row has come.

        The best of three, because the scheduler's choice of cores can halve the rate.
        """
        return min(self._read_until(last_row_id) for _ in range(3))

    def _read_until(self, last_row_id: int) -> float:
        idle = "SELECT NOT active FROM pg_replication_slots WHERE slot_name = 'discard'"
        harness.eventually(lambda: self._database.scalar(idle), "the slot to be free")
        query = (
            b"START_REPLICATION SLOT discard LOGICAL 0/0"
            b" (proto_version '1', publication_names 'discard')\0"
        )
        last = orders.email(last_row_id).encode()
        server = self._database.server
        with (
            server.connect(self._database.name, replication="database") as connection,
            socket.socket(fileno=os.dup(connection.fileno())) as stream,
        ):
            start = time.perf_counter()
            stream.sendall(b"Q" + struct.pack("!I", 4 + len(query)) + query)
            seen = b""
            while last not in seen:
                # A reader that wakes for every message slows the sender down.
                time.sleep(0.001)
                if not select.select([stream], [], [], 60)[0] or not (data := stream.recv(1 << 23)):
                    raise RuntimeError(f"the stream ended early, with {seen[-200:]!r}")
                seen = seen[-200:] + data
            return time.perf_counter() - start
