"""What the history's tests share."""

import json
from collections.abc import Callable
from typing import Any

import pytest

from harness import Database, Freshet


class Historian:
    """A Freshet with a history of `tables` and no Redis, and `freshet history` on it."""

    def __init__(self, freshet: Freshet) -> None:
        self.freshet = freshet
        self.file = freshet.folder / "freshet-data" / f"{freshet.defaults['name']}-history.sqlite"

    def start(self, *tables: str, **options: object) -> None:
        self.freshet.start(history={"tables": tables, **options})
        self.freshet.wait()

    def read(self, *arguments: str) -> list[Any]:
        lines = self.freshet.run("history", "--json", *arguments).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def changes(self, *arguments: str) -> list[tuple[Any, ...]]:
        """Each event's op, key, before and after, once the history has caught up."""
        self.freshet.wait()
        return [(e["op"], e["key"], e["before"], e["after"]) for e in self.read(*arguments)]

    def as_of(self, table: str, key: str, time: str = "now") -> Any:
        """The row, which must be certain."""
        (state,) = self.read(table, key, "--as-of", time)
        assert state["certain"], state
        return state["row"]


@pytest.fixture
def new_history(
    database: Database, new_freshet: Callable[..., Freshet]
) -> Callable[..., Historian]:
    """new_history(**defaults): a Historian of `database`, not yet started."""
    return lambda **defaults: Historian(new_freshet(source=database.url, **defaults))
