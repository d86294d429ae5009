"""The real Debezium beside Freshet, on the same tables and changes, compared field by field."""

import json
import re
from collections import defaultdict
from contextlib import ExitStack

import pytest

import debezium_types
from harness import eventually
from harness.connect import ConnectServer
from harness.kafka import unique_name
from harness.process import REPOSITORY

pytestmark = [pytest.mark.xdist_group("jvm"), pytest.mark.engines("mysql-8.4", "postgres")]


def with_schemas(*columns):
    return [place for column in columns for place in (column, f"schema {column}")]


# Each row of the table in docs/kafka.md, and exactly where it shows on MySQL and on PostgreSQL.
# A place differs in snapshots and in changes, or only in those before its colon: `r` for a
# snapshot, `log` for a change and `t` for a truncate.
DIFFERENCES = {
    "`source.version`": 2 * [["source.version"]],
    "The envelope's `ts_ms`, `ts_us` and `ts_ns`": 2 * [["ts_ms", "ts_us", "ts_ns"]],
    "The headers `__debezium.context.*`": 2 * [["__debezium.context"]],
    "`source.snapshot` in a snapshot": 2 * [["r:source.snapshot"]],
    "The rest of `source` in a snapshot": [
        ["r:source.ts_ms", "r:source.file", "r:source.pos"],
        [f"r:source.{name}" for name in ("ts_ms", "ts_us", "ts_ns", "txId", "lsn")],
    ],
    "A truncate": [
        ["t:partitions", "t:source.thread", "r+t:source.ts_us", "r+t:source.ts_ns"],
        ["t:partitions"],
    ],
    "NULL in a column with a default": 2 * [["preset_or_null"]],
    "MySQL `BIGINT UNSIGNED` from 2^63": [["big_u_high"], []],
    "MySQL `FLOAT` in a snapshot": [["r:single"], []],
    "MySQL `TIMESTAMP(n)` in a snapshot": [["r:stamp_3", "r:stamp_6"], []],
    "MySQL `JSON` in a change": [["log:spaced_document"], []],
    "MySQL years below 100": [["zero_year", "early_date"], []],
    "MySQL `INVISIBLE` columns": [with_schemas("unseen"), []],
    "PostgreSQL `source.sequence`": [[], ["source.sequence"]],
    "PostgreSQL `name` in a change, `box[]`, arrays of arrays": [
        [],
        ["log:a_name", "boxes", "grid"],
    ],
    "PostgreSQL types that Debezium lacks": [
        [],
        with_schemas("composite", "spans", "cashes", "ranges", "log_place"),
    ],
}

# A column's row in debezium_types, and Freshet's value.
TRUE_VALUES = (
    {
        "big_u_high": (0, 2**64 - 1),
        "single": (4, 1.2345678),
        "zero_year": (0, 0),
        "early_date": (0, -715145),
        "stamp_3": (0, "2024-02-29T12:34:56.100Z"),
        "spaced_document": (0, '{"a": [1, 2.5, "x, y: \\" z"], "b": null}'),
        "preset_or_null": (1, None),
    },
    {
        "a_name": (0, "pg"),
        "grid": (0, [[1, 2], [3, 4]]),
        "composite": (0, "(1,x)"),
        "ranges": (0, "{[1,3),[5,7)}"),
        "spans": (0, [86_400_000_000]),
        "cashes": (0, ["ZA=="]),
        "preset_or_null": (1, None),
    },
)

UNWRAP = {
    "transforms": "unwrap,apart",
    "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
}
NO_SCHEMAS = {
    f"{part}.converter{option}": value
    for part in ("key", "value")
    for option, value in [
        ("", "org.apache.kafka.connect.json.JsonConverter"),
        (".schemas.enable", "false"),
    ]
}
ADDED = ["op", "table", "source.db", "connector:from"]
# Freshet's options, and Debezium's for the same.
FORMS = [
    ({"truncates": True}, {"skipped.operations": "none"}),
    (
        {"format": "flat", "decimals": "string", "deletes": "rewrite", "add_fields": ADDED},
        UNWRAP
        | {
            "decimal.handling.mode": "string",
            "transforms.unwrap.add.fields": ",".join(ADDED),
            "transforms.unwrap.delete.tombstone.handling.mode": "rewrite-with-tombstone",
        },
    ),
    (
        {"format": "flat", "decimals": "double", "schemas": False},
        UNWRAP
        | NO_SCHEMAS
        | {
            "decimal.handling.mode": "double",
            "transforms.unwrap.delete.tombstone.handling.mode": "delete-to-tombstone",
        },
    ),
]
PARTITIONS = {
    "topic.creation.default.partitions": 3,
    "topic.creation.default.replication.factor": 1,
}
# The same prefix gives the same bytes in a key's schema, so Debezium's topics are renamed instead.
APART = {
    "transforms": "apart",
    "transforms.apart.type": "org.apache.kafka.connect.transforms.RegexRouter",
    "transforms.apart.regex": "(.*)",
    "transforms.apart.replacement": "theirs.$1",
}
ABSENT = "(absent)"


@pytest.fixture(scope="module")
def connect(kafka):
    with ConnectServer(kafka) as server:
        yield server


@pytest.fixture
def debezium(connect, database):
    """debezium(name, properties) starts a connector, which ends before its database does."""
    with ExitStack() as stack:

        def add(name, properties):
            connect.add_debezium(name, database, properties)
            stack.callback(connect.remove, name)

        yield add


def topic_of(prefix, database, table):
    return f"{prefix}.{'public' if database.is_postgres else database.name}.{table}"


def create_tables(database):
    types = debezium_types.POSTGRES if database.is_postgres else debezium_types.MYSQL
    database.execute(debezium_types.POSTGRES_PRELUDE if database.is_postgres else "SET sql_mode=''")
    odd = database.server.quote("odd-näme 1")
    database.run(
        debezium_types.create_table(types),
        debezium_types.insert_rows(types, 1),
        f"""CREATE TABLE {odd} (a SERIAL, b VARCHAR(9), amount DECIMAL(5,2), w TEXT NOT NULL,
                                PRIMARY KEY (b, a))""",
        f"INSERT INTO {odd} VALUES (1, 'x', 1.5, 'w')",
        "CREATE TABLE whole (id DECIMAL(6,1) PRIMARY KEY, n INT NOT NULL, body TEXT)",
        "INSERT INTO whole VALUES (1, 1, 'a')",
    )
    if database.is_postgres:
        database.run(
            "ALTER TABLE whole REPLICA IDENTITY FULL",
            f"ALTER TABLE {odd} ALTER w SET STORAGE EXTERNAL",
        )
    database.execute(f"UPDATE {odd} SET w = REPEAT('w', 9000)")
    return types, odd


def change_tables(database, types, odd):
    database.run(
        debezium_types.insert_rows(types, 11),
        "DELETE FROM kinds WHERE id = 11",
        f"""INSERT INTO {odd} VALUES (2, 'é😀"', NULL, 'w'), (3, 'y', 0, 'w')""",
        f"UPDATE {odd} SET amount = 2 WHERE a = 1",
        f"UPDATE {odd} SET a = 4 WHERE a = 3",
        f"DELETE FROM {odd} WHERE a = 1",
    )
    with database.transaction():
        database.run(
            "INSERT INTO whole VALUES (2, 2, NULL), (3, 3, 'c')",
            "UPDATE whole SET n = n + 1",
            "UPDATE whole SET id = 9 WHERE id = 2",
            "DELETE FROM whole WHERE id = 3",
        )
    database.run("TRUNCATE whole", "INSERT INTO whole VALUES (5, 5, 'e')")


def leaves(record):
    """Every field of a record by its place. A column is one field, wherever it is."""
    found = {name.replace("context.", "context/"): each for name, each in record.headers.items()}
    if record.raw_value is None:
        return found | {"tombstone": True}
    value = record.value
    if "source" in value:
        found |= {f"source.{name}": each for name, each in value["source"].items()}
        for side in ("before", "after"):
            found |= {f"{name}/{side}": each for name, each in (value[side] or {}).items()}
        value = {
            **value,
            "source": None,
            "before": not value["before"],
            "after": not value["after"],
        }
    found |= value
    schema = json.loads(record.raw_value).get("schema", {})
    structs = [schema, *(each for each in schema.get("fields", []) if "source" in value)]
    for struct in structs:
        side = struct.get("field")
        fields = struct.get("fields", [])
        found[f"schema/{side}"] = {**struct, "fields": None}
        if struct is not schema or "source" not in value:
            found |= {f"schema {each['field']}/{side}": each for each in fields}
    return found


def compare(ours, theirs, snapshot, places):
    """Adds to `places` the phases in which each field differs, each with an example."""
    by_key = defaultdict(lambda: ([], []))
    for side, records in enumerate([ours, theirs]):
        for record in records:
            by_key[record.raw_key][side].append(record)
    for key, (mine, other) in by_key.items():
        if key is None:
            assert (len(mine), len(other)) == (3, 1)
            places["partitions"]["t"] = (3, 1)
            del mine[1:]
        assert len(mine) == len(other), key
        for one, two in zip(mine, other, strict=True):
            assert key is None or one.partition == two.partition
            a, b = leaves(one), leaves(two)
            phase = "t" if key is None else "r" if one in snapshot else "log"
            for place in a | b:
                # As text, so that 3 is not 3.0.
                pair = (a.get(place, ABSENT), b.get(place, ABSENT))
                if repr(pair[0]) != repr(pair[1]):
                    places[place.split("/")[0]][phase] = pair


def read_theirs(kafka, connect, name, topic, count):
    def arrived():
        connect.require_healthy(name)
        records = kafka.read(topic)
        return len(records) >= count and records

    return eventually(arrived, f"Debezium to fill {topic}", 90)


def test_records_are_debeziums_but_for_what_the_docs_list(
    database, kafka, connect, debezium, new_freshet
):
    types, odd = create_tables(database)
    freshets, topics = [], {}
    for options, properties in FORMS:
        name = unique_name()
        debezium(name, APART | PARTITIONS | properties)
        own = {"brokers": kafka.brokers, "prefix": name, "tables": "*", "topics": {"partitions": 3}}
        freshets.append(new_freshet(name=name, source=database.url, kafka=own | options))
        freshets[-1].configure()
        freshets[-1].start()
        topics |= {topic_of(name, database, t): name for t in ("kinds", "odd-n_me_1", "whole")}

    def read_both():
        for freshet in freshets:
            freshet.wait()
        for topic, name in topics.items():
            ours = kafka.read(topic)
            keyed = sum(record.raw_key is not None for record in ours)
            count = keyed + (keyed < len(ours))
            yield ours, read_theirs(kafka, connect, name, f"theirs.{topic}", count)

    snapshot = [record for ours, _ in read_both() for record in ours]
    assert len(snapshot) == len(FORMS) * (debezium_types.ROWS + 2)
    change_tables(database, types, odd)
    places = defaultdict(dict)
    for ours, theirs in read_both():
        compare(ours, theirs, snapshot, places)

    found = {
        name if {"r", "log"} <= at.keys() else f"{'+'.join(sorted(at))}:{name}"
        for name, at in places.items()
    }
    listed = {place for each in DIFFERENCES.values() for place in each[database.is_postgres]}
    for name, examples in places.items():
        print(f"{name}, ours and theirs: {examples}")
    assert sorted(found) == sorted(listed)

    # Where Freshet departs from Debezium, it says what the database holds.
    rows = {}
    for record in kafka.read(next(iter(topics))):
        rows.setdefault(record.key["id"], record.value and record.value["after"])
    for first in (1, 11):
        expected = TRUE_VALUES[database.is_postgres]
        assert {name: rows[first + row][name] for name, (row, _) in expected.items()} == {
            name: value for name, (_, value) in expected.items()
        }


def test_the_docs_list_those_differences():
    page = (REPOSITORY / "docs" / "kafka.md").read_text()
    table = page.split("## What differs from Debezium")[1].split("\n## ")[0]
    assert re.findall(r"^\| (.+?) \|", table, re.MULTILINE)[1:] == list(DIFFERENCES)


def test_freshet_takes_over_from_debezium_with_no_gap(
    database, kafka, connect, debezium, new_freshet
):
    name = unique_name()
    topic = topic_of(name, database, "orders")
    database.run(
        "CREATE TABLE orders (id SERIAL PRIMARY KEY, n INT)",
        "INSERT INTO orders SELECT 1, 0 UNION SELECT 2, 0 UNION SELECT 3, 0 UNION SELECT 4, 0",
    )
    debezium(name, PARTITIONS)
    read_theirs(kafka, connect, name, topic, 4)
    for n in (1, 2):
        database.execute(f"UPDATE orders SET n = {n}")
    read_theirs(kafka, connect, name, topic, 12)
    connect.stop_connector(name)
    database.execute("UPDATE orders SET n = 3")

    if database.is_postgres:
        start = {"start_at": name, "publication": name}
    else:
        (stored,) = connect.request("GET", f"/connectors/{name}/offsets")["offsets"]
        start = {"start_at": stored["offset"]["gtids"]}
    freshet = new_freshet(name=name, source=database.url)
    freshet.start(kafka={"brokers": kafka.brokers, "prefix": name, "tables": "orders", **start})
    freshet.wait()
    freshet.stop()
    database.execute("UPDATE orders SET n = 4")
    freshet.start()  # It has a checkpoint now, so `start_at` no longer counts.
    freshet.wait()

    histories = defaultdict(list)
    for record in kafka.read(topic):
        histories[record.raw_key, record.partition].append(record.value["after"]["n"])
    assert len(histories) == 4
    for history in histories.values():
        # What Debezium sent and had not yet noted in its offset comes again.
        assert history[:3] == [0, 1, 2]
        assert history[3:] in ([3, 4], [2, 3, 4], [1, 2, 3, 4])
    assert kafka.read(f"freshet-gaps.{name}") == []
