"""Seeded writers and small helpers that several test files share."""

import contextlib
import random
import threading
from collections.abc import Callable, Iterator
from typing import Any

from harness import Database, Freshet, Session, SqlError

Step = Callable[[Session, random.Random], None]


def numbers(database: Database, count: int) -> str:
    """A FROM clause with the column n, from 1 to `count` (at most 1,000,000)."""
    if database.is_postgres:
        return f"generate_series(1, {count}) AS numbers (n)"
    digit = "(" + " UNION ALL ".join(f"SELECT {d} AS d" for d in range(10)) + ")"
    places = range(len(str(count - 1)))
    total = " + ".join(f"p{place}.d * {10**place}" for place in places)
    tables = ", ".join(f"{digit} AS p{place}" for place in places)
    return f"(SELECT {total} + 1 AS n FROM {tables} WHERE {total} < {count}) AS numbers"


def create_items(database: Database, rows: int, table: str = "t") -> None:
    database.run(
        f"CREATE TABLE {table} (id INT PRIMARY KEY, n INT NOT NULL, note VARCHAR(40))",
        f"INSERT INTO {table} SELECT n, 0, CONCAT('row ', n) FROM {numbers(database, rows)}",
    )


def churn(rows: int, table: str = "t") -> Step:
    """Random updates, deletes, inserts and key moves on a table from create_items()."""

    def step(session: Session, rng: random.Random) -> None:
        one, other = rng.randint(1, rows), rng.randint(1, rows)
        session.execute(
            rng.choice(
                [
                    f"UPDATE {table} SET n = n + 1 WHERE id BETWEEN {one} AND {one + 20}",
                    f"UPDATE {table} SET note = NULL WHERE id = {one}",
                    f"DELETE FROM {table} WHERE id IN ({one}, {other})",
                    f"INSERT INTO {table} VALUES ({one}, 0, 'again')",
                    f"UPDATE {table} SET id = {other} WHERE id = {one}",
                ]
            )
        )

    return step


@contextlib.contextmanager
def writing(database: Database, step: Step, seed: int = 1, most: int = 50_000) -> Iterator[None]:
    """Repeats `step` on a thread. Statements that the database refuses are part of the load."""
    stop = threading.Event()
    succeeded = threading.Event()

    def repeat() -> None:
        rng = random.Random(seed)
        with database.session() as session:
            for _ in range(most):
                if stop.is_set():
                    return
                with contextlib.suppress(*SqlError):
                    step(session, rng)
                    succeeded.set()

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        assert succeeded.wait(30), "no write succeeded"
        yield
    finally:
        stop.set()
        thread.join()


def pipeline(freshet: Freshet) -> Any:
    return freshet.status()["pipelines"][0]


def rebuilds(freshet: Freshet) -> dict[str, int]:
    """How many passes over each table this process has begun."""
    return {table["table"]: table["rebuilds"] for table in pipeline(freshet)["tables"]}


def mapped_keys(client: Any) -> set[bytes]:
    return {key for key in client.scan_iter(count=5000) if not key.startswith(b"freshet:")}
