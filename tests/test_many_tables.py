"""Neither a start nor a barrier costs a query for each table, or a reading of the whole catalog."""

import re

from gateway_support import Gateway
from harness.database import USER

TABLES = 200


def test_what_a_start_and_a_barrier_ask(database, freshet, cleanup):
    database.run(*(f"CREATE TABLE t{n} (id int PRIMARY KEY, v text)" for n in range(TABLES)))
    keys = [{"table": "*"}]
    freshet.start(keys=keys)
    freshet.wait()
    freshet.stop()
    if database.is_postgres:
        database.execute(f"ALTER ROLE {USER} IN DATABASE {database.name} SET log_statement = 'all'")

    def logged(pattern):
        return len(re.findall(pattern, database.server.log_file.read_text(errors="replace")))

    def statements():
        if database.is_postgres:
            return logged(r"LOG:  (statement|execute)")
        return int(database.query("SHOW GLOBAL STATUS LIKE 'Questions'")[0][1])

    before = statements()
    client = Gateway(freshet, cleanup, keys=keys, consistency="strong").connect()
    assert 0 < statements() - before < TABLES

    before, catalog_readings = statements(), logged("pg_attribute WHERE attnum")
    for number in range(20):
        database.execute(f"INSERT INTO t{number} VALUES (1, 'a')")
        assert client.hget(f"t{number}:1", "v") == "a"
    assert statements() - before < 2 * TABLES
    # Autovacuum may set one off.
    assert logged("pg_attribute WHERE attnum") - catalog_readings < 10

    database.execute("ALTER TABLE t7 RENAME COLUMN v TO w")
    assert client.hgetall("t7:1") == {"id": "1", "w": "a"}
