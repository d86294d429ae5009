"""The table that is measured: 8 columns, about 110 bytes of values in a row."""

from collections.abc import Sequence

from harness import Database

ROWS_PER_TRANSACTION = 1000

_COLUMNS = ("id", "customer_id", "status", "email", "total", "quantity", "note", "created_at")


def key(row_id: int) -> str:
    return f"orders:{row_id}"


def email(row_id: int) -> str:
    """Text that only this row holds."""
    return f"customer{row_id}@example.com"


def create(database: Database, table: str = "orders") -> None:
    database.execute(
        f"""CREATE TABLE {table} (
              id BIGINT PRIMARY KEY,
              customer_id INT NOT NULL,
              status VARCHAR(16) NOT NULL,
              email VARCHAR(64) NOT NULL,
              total DECIMAL(10, 2) NOT NULL,
              quantity INT NOT NULL,
              note VARCHAR(64) NOT NULL,
              created_at {"TIMESTAMP(0)" if database.is_postgres else "DATETIME"} NOT NULL)"""
    )


def values(database: Database, row_id: str) -> str:
    """A select list that makes the row whose id is the SQL expression `row_id`."""
    n = f"({row_id})"
    later = f"{n} * INTERVAL '1 second'" if database.is_postgres else f"INTERVAL {n} SECOND"
    note = f"CONCAT('Leave the parcel at the side door ', MOD({n}, 97))"
    return (
        f"{n}, MOD({n} * 37, 100000), CASE MOD({n}, 3) WHEN 0 THEN 'paid' ELSE 'pending' END,"
        f" CONCAT('customer', {n}, '@example.com'), MOD({n} * 131, 100000) / 100.0,"
        f" MOD({n}, 9) + 1, {note}, TIMESTAMP '2025-01-01 00:00:00' + {later}"
    )


def series(database: Database, first: int, last: int) -> str:
    """A FROM clause with the column n."""
    if database.is_postgres:
        return f"generate_series({first}, {last}) AS ids (n)"
    if database.engine == "mariadb":
        return f"(SELECT seq AS n FROM seq_{first}_to_{last}) AS ids"
    database.execute(f"SET cte_max_recursion_depth = {last - first + 1}")
    numbers = f"SELECT {first} UNION ALL SELECT n + 1 FROM s WHERE n < {last}"
    return f"(WITH RECURSIVE s (n) AS ({numbers}) SELECT n FROM s) AS ids"


def insert(
    database: Database,
    first: int,
    last: int,
    step: int = ROWS_PER_TRANSACTION,
    table: str = "orders",
) -> None:
    """Inserts the ids from `first` to `last` in order, `step` in each transaction."""
    for start in range(first, last + 1, step):
        ids = series(database, start, min(start + step - 1, last))
        database.execute(f"INSERT INTO {table} SELECT {values(database, 'n')} FROM {ids}")


def repeat(database: Database, rounds: int, statements: Sequence[str]) -> None:
    """Runs and commits each statement in turn, inside the server, for i from 1 to `rounds`."""
    body = "".join(f"{statement}; COMMIT; " for statement in statements)
    if database.is_postgres:
        database.execute(f"DO $$ BEGIN FOR i IN 1..{rounds} LOOP {body} END LOOP; END $$")
    else:
        loop = f"DECLARE i INT DEFAULT 1; WHILE i <= {rounds} DO {body} SET i = i + 1; END WHILE;"
        database.run(f"CREATE PROCEDURE churn() BEGIN {loop} END", "CALL churn()")
        database.execute("DROP PROCEDURE churn")


def churn(database: Database, rounds: int) -> None:
    """Commits four single-row transactions a round, on a table of the ids up to 2 * `rounds`.

    Round i updates 2i - 1, deletes 2i, and inserts two new ids. No row is touched twice, so there
    is nothing to gain by merging changes.
    """
    statements = [
        "UPDATE orders SET status = 'shipped', quantity = quantity + 1 WHERE id = 2 * i - 1",
        "DELETE FROM orders WHERE id = 2 * i",
        f"INSERT INTO orders SELECT {values(database, f'2 * ({rounds} + i) - 1')}",
        f"INSERT INTO orders SELECT {values(database, f'2 * ({rounds} + i)')}",
    ]
    repeat(database, rounds, statements)


def encode(database: Database) -> dict[int, bytes]:
    """Each row by id, as an HSET on the wire. The database writes it, being quicker than Python."""
    text_type = "TEXT" if database.is_postgres else "CHAR"

    def bulk(expression: str) -> str:
        return f"'$', LENGTH({expression}), '\r\n', {expression}, '\r\n'"

    parts = [f"'*{2 + 2 * len(_COLUMNS)}\r\n$4\r\nHSET\r\n'", bulk("CONCAT('orders:', id)")]
    for column in _COLUMNS:
        parts += [f"'${len(column)}\r\n{column}\r\n'", bulk(f"CAST({column} AS {text_type})")]
    rows = database.query(f"SELECT id, CONCAT({', '.join(parts)}) FROM orders ORDER BY id")
    return {row_id: command.encode() for row_id, command in rows}


def hgetall_reply(hset: bytes) -> bytes:
    """What HGETALL answers after that command from encode()."""
    return b"*%d\r\n%b" % (2 * len(_COLUMNS), hset.split(b"\r\n", 5)[5])


def encode_command(name: str, row_id: int) -> bytes:
    """A command that takes only the row's key."""
    return f"*2\r\n${len(name)}\r\n{name}\r\n${len(key(row_id))}\r\n{key(row_id)}\r\n".encode()
