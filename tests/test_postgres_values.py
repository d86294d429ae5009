"""PostgreSQL's values are the same by backfill and by log, and equal to SELECT."""

import random

import pytest

import harness
from harness import assert_mirrored

pytestmark = pytest.mark.engines("postgres")

TYPE_DEFINITIONS = """
    CREATE TYPE mood AS ENUM ('sad', 'so so', 'glad');
    CREATE TYPE pair AS (n int, m mood, b bytea);
    CREATE DOMAIN blob AS bytea; CREATE DOMAIN deep_blob AS blob;
    CREATE DOMAIN price AS numeric(8, 2) CHECK (VALUE >= 0);
    CREATE DOMAIN feeling AS mood; CREATE DOMAIN document AS jsonb;
    CREATE SCHEMA extras; CREATE EXTENSION citext SCHEMA extras;
"""
TEXTS = ["", " ", "\\N", "a\tb\r\nc\\", 'it\'s "x"', "é世😀", "\x01\x08\x0b\x0c\x7f", "\\.", "%:"]
BYTES = ["\\x", "\\x00", "\\x5c4e", "\\xff0a0d09", "\\x5c78"]
# Types that an index can order, with values that differ from each other.
KEY_TYPES = {
    "smallint": ["-32768", "0", "32767"],
    "bigint": ["-9223372036854775808", "10", "9", "9223372036854775807"],
    "oid": ["0", "4294967295"],
    "numeric": ["0", "-1.500", "1e-30", "1e40", "NaN", "Infinity", "-Infinity"],
    "real": ["-0", "0.1", "3.4028235e38", "1e-45", "NaN", "-Infinity"],
    "float8": ["0.30000000000000004", "1e100", "5e-324", "123456789012345680", "Infinity"],
    "boolean": ["t", "f"],
    "text": TEXTS,
    "varchar(12)": TEXTS,
    "char(4)": ["", "a", "é世"],
    '"char"': ["a", "z"],
    "bytea": BYTES,
    "deep_blob": BYTES,
    "price": ["0", "12.5", "999999.99"],
    "date": ["0001-01-01 BC", "2024-02-29", "20000-02-29", "infinity"],
    "time(3)": ["00:00", "24:00", "12:34:56.789"],
    "timetz": ["01:02:03+05:45", "23:59:59.999999-12"],
    "timestamp": ["0333-06-07 08:09:10 BC", "2030-01-02 03:04:05.000006", "-infinity"],
    "timestamptz": ["2030-03-31 02:30:00+05:45", "1800-01-01 00:00+00", "infinity"],
    "interval": ["0", "-1 year 2 days -00:00:00.5", "100 hours"],
    "uuid": ["00000000-0000-0000-0000-000000000000", "A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11"],
    "inet": ["10.0.0.1", "10.0.0.0/8", "::ffff:1.2.3.4"],
    "money": ["-1234.5", "0"],
    "bit(3)": ["000", "101"],
    "varbit": ["", "0", "10011"],
    "mood": ["sad", "so so", "glad"],
    "feeling": ["sad", "glad"],
    "pair": ["(,,)", '(1,"so so","\\\\x00")'],
    "int[]": ["{}", "{{1,2},{3,NULL}}", "[-1:0]={8,9}"],
    "text[]": ['{"",NULL,"NULL","a,b","\\\\"}', "{é}"],
    "tstzrange": ["empty", "[2020-01-01 00:00+03,)"],
    "int4multirange": ["{}", "{[1,3),[7,9]}"],
    "jsonb": ["null", '{"a": [1.10, 1e30, "\\n"]}', '"é"'],
    "extras.citext": ["a", "B", "c", "D"],
    "regclass": ["pg_class"],
    "regtype": ["mood", "extras.citext"],
}
TYPES = KEY_TYPES | {
    "json": ['{"b": 1,  "a":\n2}', "12345678901234567890.123", "[]"],
    "document": ["true", '{"k": {}}'],
    "bytea[]": ['{"\\\\x00ff",NULL}'],
    "float8[]": ["{0.1,1e-7,NaN}"],
    "xml": ["<a>b</a>", "text"],
    "point": ["(0.1,-2e30)"],
    "tsvector": ["a:1 'b c'"],
}
ODD_SETTINGS = {
    "DateStyle": "German, DMY",
    "TimeZone": "Asia/Kathmandu",
    "IntervalStyle": "sql_standard",
    "extra_float_digits": "-3",
    "bytea_output": "escape",
    "client_encoding": "LATIN1",
    "search_path": "extras",
    "standard_conforming_strings": "off",
    "quote_all_identifiers": "on",
    "default_transaction_isolation": "serializable",
    "default_transaction_read_only": "on",
}


def mirror_twice(freshet, tables):
    freshet.start(
        keys=[{"table": table} for table in tables]
        + [{"table": table, "key": f"json:{table}:{{id}}", "as": "json"} for table in tables]
    )


def assert_mirrored_twice(database, redis, freshet, tables):
    freshet.wait()
    for table in tables:
        assert_mirrored(database, redis, table)
        assert_mirrored(database, redis, table, f"json:{table}:{{id}}", as_json=True)


def write_at_random(database, rng, table, types):
    """One statement. Long text is stored out of line, so that updates leave it out of the log."""

    def value(name):
        if name == "text" and rng.random() < 0.3:
            return rng.randbytes(3000).hex()
        return rng.choice([*TYPES[name], None])

    row, other = rng.randrange(12), rng.randrange(12)
    column = rng.randrange(len(types))
    free = f"NOT EXISTS (SELECT FROM {table} WHERE id = {other})"
    insert = (
        f"INSERT INTO {table} VALUES ({row}{', %s' * len(types)}) ON CONFLICT DO NOTHING",
        [value(name) for name in types],
    )
    update = (f'UPDATE {table} SET "C {column}" = %s WHERE id = {row}', [value(types[column])])
    rekey = (f"UPDATE {table} SET id = {other} WHERE id = {row} AND {free}",)
    delete = (f"DELETE FROM {table} WHERE id = {row}",)
    database.execute(*rng.choice([insert, insert, insert, update, update, rekey, delete]))


@pytest.mark.sanitize
@pytest.mark.engines(*harness.ALL_POSTGRES)
def test_random_tables_equal_select_whatever_the_roles_settings(database, redis, freshet, engine):
    rng = random.Random(engine)
    database.execute(TYPE_DEFINITIONS)
    for name, setting in ODD_SETTINGS.items():
        database.execute(f"ALTER ROLE freshet IN DATABASE {database.name} SET {name} = '{setting}'")
    shuffled = rng.sample(sorted(TYPES), len(TYPES))
    tables = {f"t{n}": [*shuffled[n::6], "text"] for n in range(6)}
    for table, types in tables.items():
        columns = "".join(f', "C {n}" {name}' for n, name in enumerate(types))
        database.execute(f"CREATE TABLE {table} (id int PRIMARY KEY{columns})")
        database.execute(f"ALTER TABLE {table} REPLICA IDENTITY {rng.choice(['DEFAULT', 'FULL'])}")

    for turn in range(4):
        for _ in range(40):
            with database.transaction():
                for table in rng.choices(sorted(tables), k=rng.randint(1, 8)):
                    write_at_random(database, rng, table, tables[table])
        if turn == 0:
            mirror_twice(freshet, tables)
        assert_mirrored_twice(database, redis, freshet, tables)
    assert {table["rebuilds"] for table in freshet.status()["pipelines"][0]["tables"]} == {1}


def test_a_scan_pages_by_a_key_of_any_type(database, redis, freshet):
    """The first page is 16 rows, so each table's second page starts from a key."""
    database.execute(TYPE_DEFINITIONS)
    tables = {f"k{n}": name for n, name in enumerate(KEY_TYPES)}
    for table, name in tables.items():
        database.execute(f"CREATE TABLE {table} (k {name}, n int, PRIMARY KEY (k, n))")
        for value in KEY_TYPES[name]:
            database.execute(f"INSERT INTO {table} SELECT %s, generate_series(1, 17)", [value])
    freshet.start(keys=[{"table": "*"}])
    freshet.wait()
    for table in tables:
        assert_mirrored(database, redis, table)
        database.execute(f"UPDATE {table} SET n = 20 WHERE n = 1; DELETE FROM {table} WHERE n = 2")
    freshet.wait()
    for table in tables:
        assert_mirrored(database, redis, table)


@pytest.mark.engines("postgres", "postgres-18")
@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_generated_columns(database, redis, freshet, engine, identity):
    virtual = "VIRTUAL" if engine == "postgres-18" and identity == "DEFAULT" else "STORED"
    database.execute(f"""
        CREATE FUNCTION twice(int) RETURNS int IMMUTABLE LANGUAGE sql RETURN $1 * 2;
        CREATE TABLE t (
            id int PRIMARY KEY, n int, body text, raw bytea, word text COLLATE "C",
            rounded numeric(6, 1) GENERATED ALWAYS AS (n / 7.0) {virtual},
            size int GENERATED ALWAYS AS (length(body)) {virtual},
            mixed text GENERATED ALWAYS AS (left(body, 3) || n::text) STORED,
            hashed bytea GENERATED ALWAYS AS (sha256(raw)) STORED,
            shout text GENERATED ALWAYS AS (upper(word)) STORED,
            fixed int GENERATED ALWAYS AS (7) STORED,
            doubled int GENERATED ALWAYS AS (twice(n)) STORED);
        ALTER TABLE t ALTER body SET STORAGE EXTERNAL, REPLICA IDENTITY {identity}""")
    mirror_twice(freshet, ["t"])
    freshet.wait()
    for statement in [
        "INSERT INTO t SELECT g, g, repeat('ab', 3000 * g), '\\x00ff', 'é''a' "
        "FROM generate_series(1, 4) g",
        "UPDATE t SET n = n + 10 WHERE id < 3",
        "UPDATE t SET id = 9, raw = NULL WHERE id = 3",
        "UPDATE t SET body = NULL, n = NULL WHERE id = 4",
    ]:
        database.execute(statement)
        assert_mirrored_twice(database, redis, freshet, ["t"])


@pytest.mark.engines("postgres", "postgres-18")
def test_a_generated_key_whose_input_is_excluded(database, redis, freshet):
    database.execute("""
        CREATE TABLE t (secret text, id text GENERATED ALWAYS AS (md5(secret)) STORED PRIMARY KEY);
        ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t VALUES ('a'), ('b')""")
    freshet.start(keys=[{"table": "t"}], tables={"t": {"exclude": ["secret"]}})
    freshet.wait()
    database.run(
        "INSERT INTO t VALUES ('c')",
        "UPDATE t SET secret = 'd' WHERE secret = 'a'",
        "DELETE FROM t WHERE secret = 'b'",
    )
    freshet.wait()
    assert_mirrored(database, redis, "t", exclude=["secret"])


@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_in_another_encoding(database, redis, new_freshet, cleanup, encoding):
    name = f"{database.name}_other"
    database.execute(f"CREATE DATABASE {name} TEMPLATE template0 LOCALE 'C' ENCODING {encoding}")
    other = harness.Database(database.server, name)
    cleanup.callback(other.drop)
    other.execute("CREATE TABLE t (id text PRIMARY KEY); INSERT INTO t VALUES (E'a\\xe9')")
    freshet = new_freshet(source=other.url, redis=redis.url)
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    other.execute("INSERT INTO t VALUES (E'b\\xe9')")
    freshet.wait()
    freshet.stop()
    letter = "é".encode() if encoding == "LATIN1" else b"\xe9"
    assert sorted(redis.client.keys("t:*")) == [b"t:a" + letter, b"t:b" + letter]
