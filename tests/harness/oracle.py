"""Compares Redis with SELECT, by the documented rules and with none of Freshet's code."""

import re
import string
from collections.abc import Iterator, Sequence
from typing import Any

from harness.database import Database
from harness.redis_server import RedisServer
from harness.values import Row, parse_json

_EXAMPLES = 5
_KEYS_PER_ROUND_TRIP = 5000


class KeyTemplate:
    """Such as `order:{id}`, where `{{` and `}}` are literal braces."""

    def __init__(self, template: str) -> None:
        self._literals = [b""]  # One before each column, and one after the last.
        self._columns: list[str] = []
        for literal, column, _, _ in string.Formatter().parse(template):
            self._literals[-1] += literal.encode()
            if column is not None:
                self._columns.append(column)
                self._literals.append(b"")
        # A separator is the first byte between two columns, or two bytes if the first is a brace.
        separators = b"".join(
            literal[: 2 if literal.startswith((b"{", b"}")) else 1]
            for literal in self._literals[1:-1]
        )
        self._escaped = re.compile(b"[%" + re.escape(separators) + b"]")

    def render(self, row: Row) -> bytes | None:
        """None if a column of the key is NULL."""
        key = self._literals[0]
        for column, literal in zip(self._columns, self._literals[1:], strict=True):
            if (value := row[column]) is None:
                return None
            key += self._escape(value.text) + literal
        return key

    def glob(self) -> bytes:
        return b"*".join(re.sub(rb"[][*?\\]", rb"\\\g<0>", part) for part in self._literals)

    def _escape(self, text: bytes) -> bytes:
        if len(self._columns) == 1:
            return text
        return self._escaped.sub(lambda match: b"%%%02X" % match[0][0], text)


def expected_rows(
    database: Database, table: str, template: KeyTemplate, where: str = "TRUE"
) -> dict[bytes, Row]:
    """The rows that Redis should hold, by key."""
    rows: dict[bytes, Row] = {}
    for row in database.server.select_all(database.name, table, where):
        if (key := template.render(row)) is not None:
            assert key not in rows, f"two rows of {table} share the key {key!r}"
            rows[key] = row
    return rows


def mirror_diff(
    database: Database,
    redis: RedisServer,
    table: str,
    key: str | None = None,
    *,
    as_json: bool = False,
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] = (),
    where: str = "TRUE",
) -> str:
    """A short account of how Redis differs from the table; empty if it does not.

    `key` is a template, by default `<table>:<primary key>`. `where` is SQL.
    """
    if key is None:
        primary_key = database.server.primary_key(database.name, table)
        assert primary_key, f"{table} has no primary key: pass a key template"
        key = ":".join([table, *(f"{{{column}}}" for column in primary_key)])
    template = KeyTemplate(key)
    expected = expected_rows(database, table, template, where)
    keys = redis.client.scan_iter(template.glob(), count=_KEYS_PER_ROUND_TRIP)
    present = {name for name in keys if not name.startswith(b"freshet:")}

    different = []
    for name, stored in _read(redis, sorted(present & expected.keys()), as_json):
        row = {c: expected[name][c] for c in columns or expected[name] if c not in exclude}
        if fault := _compare(row, stored):
            different.append(f"{_show(name)}: {fault}")
    # Redis has no empty hash, so a row whose chosen columns are all NULL has no key.
    missing = [
        _show(name)
        for name in sorted(expected.keys() - present)
        if as_json or any(expected[name][c] for c in columns or expected[name] if c not in exclude)
    ]
    extra = [_show(name) for name in sorted(present - expected.keys())]
    return "\n".join(
        f"{len(faults)} {kind}:" + "".join(f"\n  {fault}" for fault in faults[:_EXAMPLES])
        for kind, faults in [("missing", missing), ("extra", extra), ("different", different)]
        if faults
    )


def assert_mirrored(
    database: Database, redis: RedisServer, table: str, key: str | None = None, **options: Any
) -> None:
    """Fails unless Redis equals the table now: call Freshet.wait() first. See mirror_diff()."""
    __tracebackhide__ = True
    if diff := mirror_diff(database, redis, table, key, **options):
        raise AssertionError(f"Redis differs from {table} on {database.server.name}:\n{diff}")


def _read(redis: RedisServer, keys: list[bytes], as_json: bool) -> Iterator[tuple[bytes, object]]:
    for start in range(0, len(keys), _KEYS_PER_ROUND_TRIP):
        some = keys[start : start + _KEYS_PER_ROUND_TRIP]
        pipeline = redis.client.pipeline(transaction=False)
        for key in some:
            (pipeline.get if as_json else pipeline.hgetall)(key)
        yield from zip(some, pipeline.execute(raise_on_error=False), strict=True)


def _compare(row: Row, stored: object) -> str:
    if isinstance(stored, dict):
        return _compare_hash(row, {name.decode(): field for name, field in stored.items()})
    if isinstance(stored, bytes):
        return _compare_json(row, stored)
    return f"Redis answers {_show(stored)}"


def _compare_hash(row: Row, fields: dict[str, bytes]) -> str:
    for name in {**row, **fields}:
        value, field = row.get(name), fields.get(name)
        if not (field is not None and value.matches_field(field) if value else field is None):
            return f"{name} is {_show(field)}, should be {_show(value and value.text)}"
    return ""


def _compare_json(row: Row, text: bytes) -> str:
    try:
        document = parse_json(text)
    except ValueError as error:
        return f"not JSON ({error}): {_show(text)}"
    if not isinstance(document, dict) or document.keys() != row.keys():
        return f"{_show(text)} should have the members {list(row)}"
    for name, value in row.items():
        if not (value.matches_json(document[name]) if value else document[name] is None):
            return (
                f"{name} is {_show(document[name])}, should be {_show(value and value.as_json())}"
            )
    return ""


def _show(value: object) -> str:
    text = repr(value).removeprefix("b")
    return text if len(text) <= 120 else f"{text[:80]}...{text[-20:]} ({len(text)} characters)"
