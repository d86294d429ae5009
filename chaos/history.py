"""The checks of the change history, and a follower of it."""

import hashlib
import http.client
import json
import socket
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass, field
from typing import Any, Self

from chaos.deployment import Deployment
from chaos.node import TABLES, Node
from harness import eventually

_RECONNECT_PAUSE_S = 0.1
_CATCH_UP_LIMIT_S = 120


@dataclass
class Replay:
    """What a history's events make of the tables, and where they contradict each other.

    Every value that a chaos run writes is new, so after an event that is lost, repeated or
    misplaced, the next old row is not the last new one.
    """

    from_empty: bool  # Whether the tables were empty when the history began.
    events: int = 0
    gaps: int = 0
    rows: dict[str, dict[str, Any]] = field(default_factory=lambda: {name: {} for name in TABLES})
    problems: dict[str, str] = field(default_factory=dict)
    _transaction: str | None = None
    _ended: set[str | None] = field(default_factory=set)

    def take(self, events: Iterable[Any]) -> Self:
        for event in events:
            self.events += 1
            if event["id"] != self.events:
                self.problems.setdefault("the history skips an id", str(event))
            if event["op"] == "gap":
                self.gaps += 1
                self.rows[event["table"]].clear()
                self._ended.clear()  # Another server may use the same ids.
            else:
                self._check_transaction(event)
                self._apply(event)
        return self

    def _check_transaction(self, event: Any) -> None:
        if event["txn"] in (None, self._transaction):
            return
        if event["txn"] in self._ended:
            self.problems.setdefault("the history has a transaction twice", str(event))
        self._transaction = event["txn"]
        self._ended.add(self._transaction)

    def _apply(self, event: Any) -> None:
        rows, key = self.rows[event["table"]], event["key"]
        found = event["after" if event["op"] == "snapshot" else "before"]
        known = key in rows or (self.from_empty and not self.gaps)
        if known and found != rows.get(key):
            problem = f"{event} follows {rows.get(key)}"
            self.problems.setdefault("an event does not follow from the last", problem)
        rows[key] = event["after"]


class Follower:
    """Follows a process's history as a browser does: it reconnects, and names its last event."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.events = 0
        self.digest = hashlib.sha256()
        self.refusal = ""
        self._last_id = b""
        self._socket: socket.socket | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopping.set()
        while self._thread.is_alive():
            with suppress(OSError):
                if self._socket:
                    self._socket.shutdown(socket.SHUT_RDWR)
            self._thread.join(_RECONNECT_PAUSE_S)

    def _run(self) -> None:
        while not self._stopping.wait(_RECONNECT_PAUSE_S):
            with suppress(OSError, http.client.HTTPException):
                for event in self._stream():
                    fields = dict(line.partition(b": ")[::2] for line in event.split(b"\n"))
                    if b"id" in fields:
                        self._last_id = fields[b"id"]
                        self.digest.update(fields[b"data"] + b"\n")
                        self.events += 1

    def _stream(self) -> Iterator[bytes]:
        with closing(self.node.connect_http()) as connection:
            connection.request("GET", "/v1/history/follow", None, {"Last-Event-ID": self._last_id})
            self._socket = connection.sock
            response = connection.getresponse()
            if response.status != http.client.OK:
                self.refusal = response.read().decode()
            unfinished = b""
            while more := response.read1(1 << 16):
                *events, unfinished = (unfinished + more).split(b"\n\n")
                yield from events


def check_history(
    deployment: Deployment, followers: Iterable[Follower]
) -> tuple[dict[str, str], list[str]]:
    """The problems, and a note on each file. All writing must have ended, and been waited for."""
    problems: dict[str, str] = {}
    notes = []
    leader = deployment.leader_of("history")
    for number, follower in enumerate(followers):
        node = follower.node
        text = node.run("history", "--json", expect=None).stdout  # It may never have led.
        if node is leader or not deployment.shares_history:
            replay = Replay(from_empty=deployment.shares_history or number == 0)
            problems |= replay.take(map(json.loads, text.splitlines())).problems
            if node is leader and (difference := _difference(deployment, replay)):
                problems["the history differs from the database"] = difference
            if replay.gaps and not _may_lose_log(deployment):
                problems["the history has a gap"] = node.run("history", "--op", "gap").stdout
            notes.append(f"a history of {replay.events:,} events, with {replay.gaps} gaps")
        if not _has_followed(follower, text):
            problems["a follower was sent other events than the history has"] = (
                f"{follower.events} from freshet {number}; {follower.refusal}"
            )
    return problems, notes


def _may_lose_log(deployment: Deployment) -> bool:
    """A slot does not wait for the file of a standby, and may not outlive a failover."""
    return deployment.database.is_postgres and deployment.setup in ("standby", "failover")


def _has_followed(follower: Follower, text: str) -> bool:
    events = text.count("\n")
    with suppress(TimeoutError):
        eventually(lambda: follower.events >= events, timeout=_CATCH_UP_LIMIT_S)
    return follower.digest.digest() == hashlib.sha256(text.encode()).digest()


def _difference(deployment: Deployment, replay: Replay) -> str:
    for table, rows in replay.rows.items():
        replayed = {tuple(row.values()) for row in rows.values() if row}
        if differing := replayed ^ set(deployment.database.query(f"SELECT * FROM {table}")):
            return f"{table}: {sorted(differing)[:6]}"
    return ""
