"""Random schemas and values: Redis against SELECT, by backfill and by log, as hash and as JSON."""

import json
import os
import random
import struct
from collections.abc import Callable
from dataclasses import dataclass

import pytest

import harness
from harness import assert_mirrored

# Set FRESHET_SEEDS=1,2,3 to search further.
SEEDS = [int(seed) for seed in os.environ.get("FRESHET_SEEDS", "1").split(",")]
ALPHABET = "abcXYZ019 ,'\"\\%:\t\n\0éßÅΩжשع€¥‾～表ソ绿한😀🪁"


@dataclass
class SqlType:
    """A column type, and a maker of SQL for its values."""

    sql: str
    value: Callable[[], str]


def text_literal(text: str) -> str:
    return f"CONVERT(X'{text.encode().hex()}' USING utf8mb4)"


class Types:
    """Each public method makes a random type of one family."""

    def __init__(self, database, seed):
        self.rng = random.Random(seed)
        self.mariadb = database.engine == "mariadb"
        self.charsets = sorted(row[0] for row in database.query("SHOW CHARACTER SET"))
        self.keyable = [self.integer, self.decimal, self.bit, self.year, self.date, self.time]
        self.keyable += [self.datetime, self.timestamp, self.char, self.binary, self.enum, self.set]
        self.keyable += [self.address] if self.mariadb else []
        self.all = [*self.keyable, self.real, self.long_text, self.blob, self.json, self.geometry]
        if database.server.name == "mysql-9":
            self.all.append(self.vector)

    def integer(self):
        sizes = {"TINYINT": 8, "SMALLINT": 16, "MEDIUMINT": 24, "INT": 32, "BIGINT": 64}
        name, bits = self.rng.choice(list(sizes.items()))
        sign = self.rng.choice(["", "UNSIGNED", "ZEROFILL"])
        low = 0 if sign else -(2 ** (bits - 1))
        return SqlType(f"{name} {sign}", lambda: str(self._between(low, low + 2**bits - 1)))

    def decimal(self):
        precision = self.rng.randint(1, 65)
        scale = self.rng.randint(0, min(precision, 30))
        zerofill = self.rng.choice(["", "", "ZEROFILL"])

        def value():
            digits = (
                f"{self._between(0, 10 ** self.rng.randint(0, precision) - 1):0{precision + 1}}"
            )
            point = len(digits) - scale
            return f"{self.rng.choice(['', '-'])}{digits[:point]}.{digits[point:]}0"

        return SqlType(f"DECIMAL({precision}, {scale}) {zerofill}", value)

    def real(self):
        name = self.rng.choice(
            ["FLOAT", "DOUBLE", "FLOAT(12, 3)", "DOUBLE(30, 9)", "FLOAT ZEROFILL"]
        )
        return SqlType(name, lambda: f"{self._double(300 if name == 'DOUBLE' else 37):.17e}")

    def bit(self):
        bits = self.rng.randint(1, 64)
        return SqlType(f"BIT({bits})", lambda: f"b'{self._between(0, 2**bits - 1):b}'")

    def year(self):
        return SqlType("YEAR", lambda: str(self.rng.choice([0, self._between(1901, 2155)])))

    def date(self):
        return SqlType("DATE", lambda: f"'{self._day()}'")

    def time(self):
        def value():
            return f"'{self.rng.choice(['', '-'])}{self._clock(self.rng.choice([0, 838]))}'"

        return SqlType(f"TIME({self.rng.randint(0, 6)})", value)

    def datetime(self):
        scale = self.rng.randint(0, 6)
        return SqlType(f"DATETIME({scale})", lambda: f"'{self._day()} {self._clock(23)}'")

    def timestamp(self):
        def value():
            seconds = f"{self._between(1, 2**31 - 2)}.{self._between(0, 999999):06}"
            return self.rng.choice(["0", *[f"FROM_UNIXTIME({seconds})"] * 9])

        return SqlType(f"TIMESTAMP({self.rng.randint(0, 6)})", value)

    def char(self):
        name, size = self.rng.choice(["CHAR", "VARCHAR"]), self.rng.choice([3, 70, 100])
        return self._text(f"{name}({size})", size)

    def long_text(self):
        name = self.rng.choice(["TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT", "VARCHAR(300)"])
        return self._text(name + self._compression(), 300)

    def binary(self):
        name, size = self.rng.choice(["BINARY", "VARBINARY"]), self.rng.choice([4, 16, 255])
        return SqlType(f"{name}({size})", lambda: self._bytes(size))

    def blob(self):
        name = self.rng.choice(["TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB"])
        return SqlType(name + self._compression(), lambda: self._bytes(250))

    def enum(self):
        count = self.rng.choice([4, 300])
        return SqlType(f"ENUM{self._members(count)}", lambda: str(self._between(0, count)))

    def set(self):
        count = self.rng.choice([4, 9, 20, 33, 63])
        return SqlType(f"SET{self._members(count)}", lambda: str(self._between(0, 2**count - 1)))

    def json(self):
        def value():
            if self.mariadb or self.rng.random() < 0.7:
                return text_literal(json.dumps(self._document(3), ensure_ascii=False))
            typed = self.rng.choice([self.decimal, self.blob])().value()
            moment = f"CAST('2030-02-03 {self._clock(23)}' AS DATETIME(6))"
            return f"JSON_ARRAY({typed}, {moment}, CAST({self.time().value()} AS TIME(6)))"

        return SqlType("JSON", value)

    def geometry(self):
        return SqlType("GEOMETRY", lambda: f"POINT({self._double(9)}, {self._double(9)})")

    def vector(self):
        return SqlType("VECTOR(3)", lambda: f"X'{struct.pack('2f', 1, self._double(9)).hex()}'")

    def address(self):
        name, groups = self.rng.choice([("UUID", 8), ("INET6", 8), ("INET4", 2)])

        def value():
            choices = [0, 0, 0, 0xFFFF, self.rng.randrange(0x10000)]
            return "X'" + "".join(f"{self.rng.choice(choices):04x}" for _ in range(groups)) + "'"

        # Not every pattern of bits is a UUID to MariaDB.
        return SqlType(name, self._uuid if name == "UUID" else value)

    def _uuid(self):
        digits = "".join(self.rng.choice(["00", self.rng.randbytes(1).hex()]) for _ in range(15))
        return f"'{digits[:12]}{self.rng.choice('147')}{digits[12:15]}8{digits[15:]}'"

    def _between(self, low, high):
        return self.rng.choice([low, high, *(self.rng.randint(low, high) for _ in range(6))])

    def _double(self, max_exponent):
        exponent = self.rng.choice([self.rng.randint(-18, 18), self._between(-1, 1) * max_exponent])
        return round(self.rng.uniform(-2, 2), self.rng.choice([0, 2, 17])) * 10.0**exponent

    def _day(self):
        return f"{self._between(0, 9999):04}-{self._between(0, 12):02}-{self._between(0, 31):02}"

    def _clock(self, max_hour):
        parts = (self._between(0, high) for high in (max_hour, 59, 58, 999999))
        return "{:02}:{:02}:{:02}.{:06}".format(*parts)

    def _string(self, size):
        return "".join(self.rng.choices(ALPHABET, k=self._between(0, size)))

    def _text(self, name, size):
        charset = self.rng.choice(self.charsets)
        return SqlType(f"{name} CHARACTER SET {charset}", lambda: text_literal(self._string(size)))

    def _bytes(self, size):
        digits = self.rng.choices(["00", "00", "20", "61", "80", "ff"], k=self._between(0, size))
        return f"X'{''.join(digits)}'"

    def _compression(self):
        return self.rng.choice(["", " COMPRESSED"]) if self.mariadb else ""

    def _members(self, count):
        names = ["z", "it''s", "é\\\\", "1", *(f"m{i}" for i in range(count - 4))]
        charset = self.rng.choice(["utf8mb4", "latin1", "utf16"])
        return "('" + "', '".join(names) + f"') CHARACTER SET {charset}"

    def _document(self, depth):
        kind = self.rng.randrange(6 if depth else 4)
        if kind == 4:
            return [self._document(depth - 1) for _ in range(self.rng.randrange(4))]
        if kind == 5:
            return {
                self._string(3): self._document(depth - 1) for _ in range(self.rng.randrange(4))
            }
        bits = self.rng.choice([15, 16, 31, 32, 63])
        number = self._between(-(2**bits), 2 ** (bits + 1) - 1)
        return [self.rng.choice([None, True, False]), number, self._double(300), self._string(200)][
            kind
        ]


def random_row(types, columns):
    return ", ".join("NULL" if types.rng.random() < 0.1 else c.value() for c in columns)


def mirror_both_ways(freshet, tables):
    keys = [{"key": f"{table}:{{id}}", "table": table} for table in tables]
    keys += [{"key": f"json-{table}:{{id}}", "table": table, "as": "json"} for table in tables]
    freshet.start(keys=keys)


def assert_both_ways(database, redis, freshet, tables):
    freshet.wait()
    for table in tables:
        assert_mirrored(database, redis, table)
        assert_mirrored(database, redis, table, f"json-{table}:{{id}}", as_json=True)
    # A rebuild would mean that the values did not come from the log.
    assert {table["rebuilds"] for table in freshet.status()["pipelines"][0]["tables"]} == {1}


def run_differential(database, redis, freshet, seed):
    types = Types(database, seed)
    database.execute("SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+05:45'")
    tables = {}
    for name in ("t0", "t1", "t2", "t3", "t4", "t5"):
        columns = tables[name] = [make() for make in types.rng.sample(types.all, len(types.all))]
        definitions = ", ".join(f"c{i} {column.sql} NULL" for i, column in enumerate(columns))
        database.execute(f"CREATE TABLE {name} (id INT PRIMARY KEY, {definitions})")
        rows = ", ".join(f"({i}, {random_row(types, columns)})" for i in range(30))
        database.execute(f"INSERT INTO {name} VALUES {rows}")
    mirror_both_ways(freshet, tables)
    assert_both_ways(database, redis, freshet, tables)

    for name, columns in tables.items():
        names = ", ".join(f"c{i}" for i in range(len(columns)))
        database.execute(f"INSERT INTO {name} SELECT id + 100, {names} FROM {name}")
        for row in range(30):
            i = types.rng.randrange(len(columns))
            image = types.rng.choice(["FULL", "FULL", "NOBLOB", "MINIMAL"])
            change = types.rng.choice(
                [
                    f"UPDATE {name} SET c{i} = {columns[i].value()} WHERE id = {row}",
                    f"UPDATE {name} SET c{i} = NULL, id = id + 200 WHERE id = {row}",
                    f"REPLACE INTO {name} VALUES ({row}, {random_row(types, columns)})",
                    f"REPLACE INTO {name} (id, c{i}) VALUES ({row}, {columns[i].value()})",
                    f"DELETE FROM {name} WHERE id = {row}",
                ]
            )
            database.run(f"SET binlog_row_image = {image}", change)
        database.execute("SET binlog_row_image = FULL")
    assert_both_ways(database, redis, freshet, tables)
    return tables


@pytest.mark.sanitize
@pytest.mark.engines(*harness.ALL_MYSQL)
@pytest.mark.parametrize("seed", SEEDS)
def test_random_tables(database, redis, freshet, seed):
    tables = run_differential(database, redis, freshet, seed)
    # The oracle compares floats as numbers. Both paths must also agree on their spelling.
    before = {key: redis.client.get(key) for key in redis.client.scan_iter("json-*", 1000)}
    for name in tables:
        freshet.run("backfill", name)
    freshet.wait()
    assert {key: redis.client.get(key) for key in before} == before


@pytest.mark.engines("mariadb")
@pytest.mark.private_server(
    mysql56_temporal_format="OFF",
    log_bin_compress="ON",
    log_bin_compress_min_len=10,
    binlog_checksum="NONE",
    column_compression_zlib_wrap="ON",
    sql_mode="NO_BACKSLASH_ESCAPES,PAD_CHAR_TO_FULL_LENGTH,EMPTY_STRING_IS_NULL",
    default_time_zone="-03:00",
)
@pytest.mark.parametrize("seed", SEEDS)
def test_random_tables_under_unusual_settings(database, redis, freshet, seed):
    run_differential(database, redis, freshet, seed + 1000)


def every_character(charset, max_bytes):
    """All byte sequences that may be one character."""
    yield from (bytes([a]) for a in range(256))
    if max_bytes > 1:
        yield from (bytes([a, b]) for a in range(0x81, 0xFF) for b in range(0x40, 0xFF))
    if max_bytes == 3:
        yield from (bytes([0x8F, a, b]) for a in range(0xA1, 0xFF) for b in range(0xA1, 0xFF))
    if charset == "gb18030":
        yield from (
            bytes([a, 0x31, b, 0x39]) for a in (0x81, 0x84, 0x95) for b in range(0x81, 0xFF)
        )


@pytest.mark.engines("mariadb", "mysql-8.4")
def test_every_character_of_every_set(database, redis, freshet):
    sets = {row[0]: row[3] for row in database.query("SHOW CHARACTER SET")}
    sets = {name: size for name, size in sets.items() if not name.startswith(("utf", "ucs"))}
    columns = ", ".join(f"`{name}` MEDIUMTEXT CHARACTER SET {name}" for name in sets)
    database.run(
        f"CREATE TABLE t (id INT PRIMARY KEY, {columns})",
        "CREATE TEMPORARY TABLE bytes (b VARBINARY(4))",
        "SET sql_mode = '', group_concat_max_len = 1000000",
    )
    mirror_both_ways(freshet, ["t"])
    freshet.wait()
    for row, (name, size) in enumerate(sets.items()):
        values = ",".join(f"(X'{character.hex()}')" for character in every_character(name, size))
        database.run(
            "DELETE FROM bytes",
            f"INSERT INTO bytes VALUES {values}",
            f"INSERT INTO t (id, `{name}`) SELECT {row}, GROUP_CONCAT(b SEPARATOR '') FROM bytes "
            f"WHERE HEX(CONVERT(b USING {name})) = HEX(b)",
        )
        assert database.scalar(f"SELECT LENGTH(`{name}`) FROM t WHERE id = {row}") >= 128, name
    assert_both_ways(database, redis, freshet, ["t"])


@pytest.mark.engines("mariadb", "mysql-8.4")
@pytest.mark.parametrize("seed", SEEDS)
def test_backfill_pages_by_any_key(database, redis, freshet, seed):
    """A scan's first page is short, so each table is read in several."""
    types = Types(database, seed)
    types.charsets = ["utf8mb4", "utf8mb4", "latin1", "utf16", "gbk"]
    database.execute("SET sql_mode = 'ALLOW_INVALID_DATES'")
    tables = []
    for make in [*types.keyable, types.real]:
        for other in (types.integer, types.rng.choice(types.keyable)):
            name, a, b = f"{make.__name__}{len(tables)}", make(), other()
            first, second = (types.rng.choice(["ASC", "ASC", "DESC"]) for _ in "ab")
            rows = ", ".join(f"({i}, {a.value()}, {b.value()})" for i in range(150))
            database.run(
                f"CREATE TABLE {name} (id INT NOT NULL UNIQUE, a {a.sql}, b {b.sql}, "
                f"PRIMARY KEY (a {first}, b {second}))",
                f"INSERT IGNORE INTO {name} VALUES {rows}",
            )
            tables.append(name)
    freshet.start(keys=[{"key": f"{name}:{{id}}", "table": name} for name in tables])
    freshet.wait()
    for name in tables:
        assert_mirrored(database, redis, name, f"{name}:{{id}}")

    # An insert that leaves a column out makes Freshet look the row up by its key.
    for name in tables:
        database.execute(f"ALTER TABLE {name} ADD extra INT DEFAULT 7")
    freshet.wait()
    for name in tables:
        database.run(
            f"CREATE TEMPORARY TABLE old AS SELECT id, a, b FROM {name}",
            f"DELETE FROM {name}",
            "SET binlog_row_image = MINIMAL",
            f"INSERT IGNORE INTO {name} (id, a, b) SELECT id + 1000, a, b FROM old",
            "SET binlog_row_image = FULL",
            "DROP TEMPORARY TABLE old",
        )
    freshet.wait()
    for name in tables:
        assert_mirrored(database, redis, name, f"{name}:{{id}}")


@pytest.mark.engines("mariadb", "mysql-8.4")
def test_backfill_pages_by_a_code_that_has_a_twin(database, redis, freshet):
    """ED40 and FA5C are one character, and it converts back to the second."""
    rows = ", ".join(f"(X'{code}', {n})" for code in ("ED40", "EE40") for n in range(50))
    database.run(
        "CREATE TABLE t (a VARCHAR(1) CHARACTER SET cp932, n INT, PRIMARY KEY (a, n))",
        f"INSERT INTO t VALUES {rows}",
    )
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    assert_mirrored(database, redis, "t")


@pytest.mark.engines("mariadb", "mysql-8.4")
def test_a_key_that_does_not_convert_back_is_looked_up(database, redis, freshet):
    """Each is the second code of its character, or has none. A minimal image forces the lookup."""
    codes = {"cp932": "ED40", "eucjpms": "8FF3F3", "sjis": "5C", "big5": "A2CC", "cp1250": "81"}
    for charset in codes:
        database.execute(
            f"CREATE TABLE {charset} (id INT UNIQUE, a VARCHAR(9) CHARACTER SET {charset}, n INT, "
            "v INT DEFAULT 7, PRIMARY KEY (a, n))"
        )
    freshet.start(keys=[{"table": charset} for charset in codes])
    freshet.wait()
    database.execute("SET binlog_row_image = MINIMAL, sql_mode = ''")
    for charset, code in codes.items():
        rows = f"(1, X'{code}', 1), (2, X'615F2521{code}62', 1), (3, 'a?', 1)"
        database.execute(f"INSERT INTO {charset} (id, a, n) VALUES {rows}")
    freshet.wait()
    for charset in codes:
        assert len(redis.client.keys(f"{charset}:*")) == 3
        assert_mirrored(database, redis, charset)


@pytest.mark.engines("mariadb", "mysql-8.4")
@pytest.mark.parametrize("key", ["a(6) DESC, n", "n DESC, a(6)"])
def test_backfill_by_a_prefix_reads_each_row_a_few_times(database, redis, freshet, key):
    count = 3000
    database.execute(f"CREATE TABLE t (a TEXT, n INT, id INT, PRIMARY KEY ({key}))")
    rows = [(f"{i * 7919 % count:06}{i % 7}", i % 3, i) for i in range(count)]
    database.execute_many("INSERT INTO t VALUES (%s, %s, %s)", rows)

    def reads():
        counters = database.query("SHOW GLOBAL STATUS LIKE 'Handler_read%'")
        return sum(int(n) for name, n in counters if name.endswith(("read_next", "read_prev")))

    before = reads()
    # The rate keeps the pages small.
    paced = {"url": redis.url, "backfill": {"rate": 1500}}
    freshet.start(keys=[{"table": "t", "columns": ["id"]}], redis=paced)
    freshet.wait()
    assert reads() - before < 5 * count
    assert len(redis.client.keys("t:*")) == count


@pytest.mark.engines("mysql-8.0", "mysql-8.4")
def test_json_edits(database, redis, freshet):
    document = json.dumps(
        {"a": [1, [2, 3], {"k": 4}], 'q"': 1, "é b": "long enough", "p": "p" * 500}
    )
    database.execute("CREATE TABLE t (id INT PRIMARY KEY, i JSON, j JSON, k JSON)")
    edits = [
        "JSON_SET(j, '$.a[1][0]', 9, '$.\"é b\"', 'x')",
        "JSON_SET(j, '$.a[last]', 0)",
        "JSON_SET(j, '$.new', JSON_ARRAY(1.5), '$.a[7]', TRUE, '$.A', 1)",
        "JSON_SET(j, '$.\"é b\"[0]', 1)",
        'JSON_REPLACE(j, \'$."q\\\\""\', 2)',
        "JSON_REMOVE(j, '$.a[0]', '$.a[1].k')",
        "JSON_SET(j, '$.a', NULL)",
    ]
    images = ["FULL", "NOBLOB", "MINIMAL"]
    rows = [(i, document, document) for i in range(len(edits) * len(images))]
    database.execute_many("INSERT INTO t VALUES (%s, NULL, %s, %s)", rows)
    mirror_both_ways(freshet, ["t"])
    freshet.wait()
    database.execute("SET binlog_row_value_options = PARTIAL_JSON")
    for row in range(len(rows)):
        database.run(
            f"SET binlog_row_image = {images[row // len(edits)]}",
            f"UPDATE t SET j = {edits[row % len(edits)]}, k = '[]' WHERE id = {row}",
        )
    assert_both_ways(database, redis, freshet, ["t"])


@pytest.mark.engines("mariadb", "mysql-8.4")
def test_rows_over_16_mb(database, redis, freshet):
    database.run(
        "CREATE TABLE t (id INT PRIMARY KEY, body LONGBLOB, n INT)",
        "INSERT INTO t VALUES (1, REPEAT('ab', 9000000), 0)",
    )
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    database.execute("UPDATE t SET n = 1")
    # One of these events fills a packet exactly, so that an empty packet follows.
    overhead = 45 if database.engine == "mariadb" else 47
    for row in range(-2, 3):
        database.execute(
            f"INSERT INTO t VALUES ({row + 9}, REPEAT('c', {2**24 - 3 - overhead + row}), 0)"
        )
    freshet.wait()
    assert_mirrored(database, redis, "t")
