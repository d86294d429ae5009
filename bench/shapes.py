"""Tables that are unlike `orders`. Each is named `t`, and ends in the column `version`."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench import orders
from harness import Database

Column = tuple[str, str, str]  # A name, a type, and its value in row n.


@dataclass(frozen=True)
class Shape:
    name: str
    share: float  # How many rows it has, for each of --rows.
    columns: Sequence[Column]
    key_columns: int = 1
    round_trip_us: int = 0  # Added on the way to Redis and to the database.

    @property
    def key(self) -> list[str]:
        return [name for name, _, _ in self.columns[: self.key_columns]]

    def create(self, database: Database) -> None:
        columns = "".join(f"{name} {kind}, " for name, kind, _ in self.columns)
        key = ", ".join(self.key)
        database.execute(f"CREATE TABLE t ({columns} version INT, PRIMARY KEY ({key}))")
        for name in (name for name, kind, _ in self.columns if kind == "TEXT"):
            # Out of line, as real text of that size is. This repeats, and would fit in its row.
            database.execute(f"ALTER TABLE t ALTER {name} SET STORAGE EXTERNAL")

    def insert(self, database: Database, rows: int) -> None:
        values = ", ".join(value for _, _, value in self.columns)
        step = max(1, int(2000 * self.share))
        for first in range(1, rows + 1, step):
            ids = orders.series(database, first, min(first + step - 1, rows))
            database.execute(f"INSERT INTO t SELECT {values}, 0 FROM {ids}")
        database.execute("ANALYZE t" if database.is_postgres else "ANALYZE TABLE t")


def shapes(postgres: bool) -> list[Shape]:
    digest = "MD5(n::text)" if postgres else "SHA2(n, 256)"
    parts = [f"SUBSTR({digest}, {a}, {b})" for a, b in [(1, 8), (9, 4), (13, 4), (17, 4), (21, 12)]]
    uuid = f"{digest}::uuid" if postgres else f"CONCAT_WS('-', {', '.join(parts)})"
    document = (
        """CONCAT('{"user": {"id": ', n, ', "name": "User ', n, '", "tags": ["a", "b", "c"]},"""
        """ "lines": [', REPEAT('{"sku": "AB-1234", "price": 19.99, "gift": false}, ', 8),"""
        """ 'null], "note": "line one, and \\u00e9 two"}')"""
    )
    if postgres:
        document = f"{document}::jsonb"
    long_text = f"REPEAT({digest}, {3200 if postgres else 1600})"
    row_id = ("id", "BIGINT", "n")
    note = ("note", "VARCHAR(80)", "CONCAT('Leave the parcel at the side door ', MOD(n, 97))")
    mixed = [
        ("INT", "MOD(n * {}, 100000)"),
        ("VARCHAR(20)", "CONCAT('value ', MOD(n + {}, 1000))"),
        ("DOUBLE PRECISION", "(n + {}) / 8.0"),
        ("DATE", "DATE '2024-02-29'"),
    ]
    scripts = ["Доставка до двери, ", "配送先の住所と電話番号、", "عنوان التسليم ", "📦🚚 "]
    return [
        Shape("2 columns", 0.4, [row_id]),
        Shape(
            "200 columns",
            0.01,
            [row_id, *((f"c{i}", mixed[i % 4][0], mixed[i % 4][1].format(i)) for i in range(198))],
        ),
        Shape(
            "100 KB values",
            0.001,
            [row_id, ("body", "TEXT" if postgres else "LONGTEXT", long_text)],
        ),
        Shape("JSON", 0.1, [row_id, ("body", "JSONB" if postgres else "JSON", document)]),
        Shape(
            "decimals",
            0.1,
            [row_id, *((f"c{i}", "DECIMAL(30, 10)", f"n * {i}7919.1234567") for i in range(12))],
        ),
        Shape(
            "non-Latin text",
            0.1,
            [
                row_id,
                *(
                    (f"c{i}", "VARCHAR(99)", f"CONCAT(REPEAT('{text}', 3), n)")
                    for i, text in enumerate(scripts)
                ),
            ],
        ),
        Shape("text key", 0.2, [("id", "VARCHAR(60)", "CONCAT('user', n, '@example.com')"), note]),
        Shape("UUID key", 0.2, [("id", "UUID" if postgres else "CHAR(36)", uuid), note]),
        Shape(
            "composite key",
            0.2,
            [("tenant", "INT", "MOD(n, 50)"), ("kind", "VARCHAR(9)", "'invoice'"), row_id, note],
            key_columns=3,
        ),
        Shape("1 ms away", 0.2, [row_id, note], round_trip_us=1000),
    ]
