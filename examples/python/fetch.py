"""Prints an actor's name, loading it only if no other caller has: fetch.py ACTOR_ID"""

import os
import sys
from collections.abc import Callable

import psycopg
import redis


def fetch(cache: redis.Redis, key: str, load: Callable[[], str | None]) -> str | None:
    status, *rest = cache.execute_command("FRESHET.FETCH", key)  # type: ignore[no-untyped-call]
    if status != "lease":
        return rest[0] if rest else None
    value = load()
    stored = [] if value is None else [value, "EX", 600]
    cache.execute_command("FRESHET.FILL", key, rest[0], *stored)  # type: ignore[no-untyped-call]
    return value


def load_name(actor_id: int) -> str | None:
    print("loading", file=sys.stderr)
    with psycopg.connect(os.environ["DATABASE_URL"]) as database:
        row = database.execute("SELECT name FROM actor WHERE actor_id = %s", [actor_id]).fetchone()
    return row[0] if row else None


if __name__ == "__main__":
    actor = int(sys.argv[1])
    port = int(os.environ.get("GATEWAY_PORT", "6380"))
    gateway = redis.Redis("127.0.0.1", port, decode_responses=True)
    name = fetch(gateway, f"name:{actor}", lambda: load_name(actor))
    print("no such actor" if name is None else name)
