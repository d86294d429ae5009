"""Changes that have no row events: DDL, statement-format writes and cascades."""

import pytest

import harness
from harness import assert_mirrored
from harness.database import POWER_USER

pytestmark = pytest.mark.engines("mariadb", "mysql-8.4")


class Mirror:
    def __init__(self, database, redis, freshet):
        self._database, self._redis, self._freshet = database, redis, freshet
        self._tables = []
        self._copies = {}

    def start(self, *tables, **options):
        self._tables = tables
        self._freshet.start(keys=[{"table": table} for table in tables], **options)
        self.after()

    def after(self, *statements):
        """Compares every table after the statements, and returns those that they rebuilt."""
        self._database.run(*statements)
        self._freshet.wait()
        for table in self._tables:
            diff = harness.mirror_diff(self._database, self._redis, table)
            assert not diff, f"{table}, after {statements}:\n{diff}"
        tables = self._freshet.status()["pipelines"][0]["tables"]
        earlier, self._copies = self._copies, {t["table"]: t["rebuilds"] for t in tables}
        return {table for table in self._tables if self._copies[table] != earlier.get(table)}


@pytest.fixture
def mirror(database, redis, freshet):
    for table in ("t", "u"):
        database.run(
            f"CREATE TABLE {table} (id INT PRIMARY KEY, a INT, b VARCHAR(9))",
            f"INSERT INTO {table} VALUES (1, 1, 'é'), (2, 1, 'two'), (30, 300, NULL)",
        )
    return Mirror(database, redis, freshet)


def test_ddl_that_keeps_the_rows_rebuilds_nothing(mirror):
    mirror.start("t", "u")
    for statement in [
        "CREATE INDEX by_a ON t (a)",
        "ALTER TABLE t ADD UNIQUE (b), DROP INDEX by_a, COMMENT 'DROP TABLE t'",
        "ALTER TABLE t ALTER a SET DEFAULT 5, AUTO_INCREMENT = 9",
        "ALTER TABLE t ADD CONSTRAINT positive CHECK (a > 0)",
        "ALTER TABLE t ENGINE = InnoDB",
        "OPTIMIZE TABLE t",
        "ANALYZE TABLE t",
        "CREATE TABLE IF NOT EXISTS t (other INT)",
        "CREATE TABLE other LIKE t",
        "TRUNCATE other",
        "CREATE VIEW seen AS SELECT * FROM t",
        "CREATE TRIGGER fill BEFORE INSERT ON t FOR EACH ROW SET NEW.a = 4",
        "ALTER TABLE u PARTITION BY HASH (id) PARTITIONS 2",
    ]:
        assert mirror.after(statement, "UPDATE t SET a = a + 1") == set(), statement


def test_ddl_that_changes_rows_rebuilds_that_table_alone(database, mirror):
    partitions = "(PARTITION low VALUES LESS THAN (2), PARTITION high VALUES LESS THAN (99))"
    database.run(
        "CREATE TABLE spare LIKE t",
        "INSERT INTO spare VALUES (40, 400, 'é')",
        f"ALTER TABLE t PARTITION BY RANGE (id) {partitions}",
        "SET sql_mode = ''",
    )
    mirror.start("t", "u")
    for statement in [
        "ALTER TABLE t EXCHANGE PARTITION high WITH TABLE spare",
        "ALTER TABLE t MODIFY a TINYINT",
        "ALTER TABLE t CONVERT TO CHARACTER SET ascii",
        "ALTER TABLE t ADD c INT AS (a + 1)",
        "ALTER TABLE t DROP PARTITION low",
        "RENAME TABLE t TO gone, spare TO t",
        f"TRUNCATE `{database.name}`.t",
    ]:
        assert mirror.after(statement) == {"t"}, statement


def test_ddl_in_a_backlog(database, freshet, mirror):
    """By the time it is read, the catalog looks as if nothing had happened."""
    mirror.start("t", "u")
    freshet.stop()
    database.run(
        "SET sql_mode = ''",
        "ALTER TABLE t MODIFY a TINYINT, DROP b",
        "INSERT INTO t VALUES (4, 4)",
        "ALTER TABLE t MODIFY a INT, ADD b VARCHAR(9)",
    )
    freshet.start()
    mirror.after()


def test_a_shape_that_only_the_rows_reveal(mirror):
    mirror.start("t", "u")
    unlogged = ["SET sql_log_bin = 0", "ALTER TABLE t ADD c INT DEFAULT 3", "SET sql_log_bin = 1"]
    assert mirror.after(*unlogged, "UPDATE t SET a = 9 WHERE id = 1") == {"t"}


def test_a_dropped_database(database, mirror):
    mirror.start("t")
    name = database.name
    mirror.after(
        f"DROP DATABASE {name}",
        f"CREATE DATABASE {name}",
        f"USE {name}",
        "CREATE TABLE t (id INT PRIMARY KEY, a INT, b VARCHAR(9))",
        "INSERT INTO t VALUES (7, 7, 'new')",
    )


def test_ddl_in_the_writers_character_set_and_quoting(database, mirror):
    database.run("CREATE TABLE `é t` LIKE t", "INSERT INTO `é t` SELECT * FROM t")
    mirror.start("é t", "u")
    with database.server.connect(database.name, charset="latin1", sql_mode="ANSI") as latin1:
        latin1.cursor().execute('TRUNCATE "é t"')
    assert mirror.after() == {"é t"}


@pytest.mark.engines(*harness.ALL_MYSQL)
def test_statement_format_writes(database, freshet, mirror):
    database.execute("CREATE TABLE other (n INT)")
    mirror.start("t", "u", source=database.url_for(POWER_USER))  # It can see every trigger.
    database.execute("SET binlog_format = STATEMENT")
    assert mirror.after("UPDATE t SET a = a + 1") == {"t"}
    assert mirror.after("INSERT INTO other SELECT id FROM t") == set()
    assert mirror.after("DELETE x FROM u x JOIN other ON n = x.id WHERE n = 1") == {"u"}

    trigger = "CREATE TRIGGER bump AFTER INSERT ON other FOR EACH ROW UPDATE u SET a = a + 1"
    mirror.after(trigger, "INSERT INTO other VALUES (1)")
    mirror.after("CREATE VIEW v AS SELECT * FROM t", "UPDATE v SET a = 0", "DROP VIEW v")
    function = "CREATE FUNCTION f() RETURNS INT DETERMINISTIC BEGIN DELETE FROM t; RETURN 1; END"
    mirror.after(function, "SELECT f()", "DROP FUNCTION f")

    freshet.stop()
    database.run("INSERT INTO other VALUES (2)", "DROP TRIGGER bump")
    freshet.start()
    mirror.after()


@pytest.mark.engines(*harness.ALL_MYSQL)
def test_cascades_from_another_database(database, mirror, cleanup):
    other = database.server.create_database()
    cleanup.callback(other.drop)
    other.run(
        "CREATE TABLE p (id INT PRIMARY KEY, code VARCHAR(9) UNIQUE)",
        "INSERT INTO p VALUES (1, 'Bob'), (2, 'Eve'), (3, 'Ann'), (4, 'Joe')",
    )
    parent = f"{other.name}.p"
    database.run(
        "CREATE TABLE c (id INT PRIMARY KEY, code VARCHAR(9), FOREIGN KEY (CODE) "
        f"REFERENCES {parent} (CODE) ON DELETE CASCADE ON UPDATE CASCADE)",
        "INSERT INTO c VALUES (1, 'bob'), (2, 'ÉVE'), (3, 'Ann'), (4, 'Joe')",
    )
    mirror.start("c", "t", source=database.url_for(POWER_USER))
    assert mirror.after(f"DELETE FROM {parent} WHERE id = 1") == set()
    assert mirror.after(f"UPDATE {parent} SET code = 'Eva' WHERE id = 2") == set()
    unchecked = f"DELETE FROM {parent} WHERE id = 3"
    assert (
        mirror.after("SET foreign_key_checks = 0", unchecked, "SET foreign_key_checks = 1") == set()
    )
    assert mirror.after("SET binlog_format = STATEMENT", f"DELETE FROM {parent}") == {"c"}


def test_columns_that_only_the_log_has(database, mirror):
    if database.engine == "mariadb":
        table = "(id INT PRIMARY KEY, j TEXT, UNIQUE (j), n INT)"
    else:
        table = (
            "(id INT PRIMARY KEY, j JSON, n INT, KEY ((n + 1)), KEY ((CAST(j AS UNSIGNED ARRAY))))"
        )
    database.execute(f"CREATE TABLE h {table}")
    mirror.start("h")
    writes = [
        "INSERT INTO h VALUES (1, '[1]', 1), (2, '[2]', 2)",
        "UPDATE h SET n = 3, j = '[3]' LIMIT 1",
    ]
    assert mirror.after(*writes, "DELETE FROM h WHERE id = 2") == set()


@pytest.mark.parametrize("image", ["FULL", "NOBLOB", "MINIMAL"])
def test_generated_columns_and_a_unique_key(database, redis, freshet, image):
    database.run(
        "CREATE TABLE g (id INT NOT NULL UNIQUE, a INT, body TEXT, v INT AS (a + 1), "
        "s TEXT AS (CONCAT(a, body)) STORED, w TEXT AS (CONCAT(body, id)), KEY (v), "
        "changed TIMESTAMP(6) NULL ON UPDATE NOW(6))",
        f"SET binlog_row_image = {image}",
    )
    freshet.start(keys=[{"key": "g:{id}", "table": "g"}])
    for statement in [
        "DO 0",
        "INSERT INTO g (id, a, body) VALUES (1, 1, 'x'), (2, 2, 'y')",
        "UPDATE g SET a = 5",
        "UPDATE g SET id = 3 WHERE id = 1",
        "INSERT INTO g (id, a) VALUES (2, 0) ON DUPLICATE KEY UPDATE body = 'z'",
    ]:
        database.execute(statement)
        freshet.wait()
        assert_mirrored(database, redis, "g", "g:{id}")


@pytest.mark.engines("mariadb")
@pytest.mark.parametrize(
    "period",
    ["", ", s TIMESTAMP(6) AS ROW START, e TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)"],
    ids=["implicit", "explicit"],
)
@pytest.mark.parametrize("image", ["FULL", "MINIMAL"])
def test_history_of_a_system_versioned_table_stays_out(database, redis, freshet, period, image):
    database.run(
        f"CREATE TABLE v (id INT PRIMARY KEY, a INT {period}) WITH SYSTEM VERSIONING",
        f"SET binlog_row_image = {image}",
    )
    freshet.start(keys=[{"table": "v"}])
    for statement in [
        "DO 0",
        "INSERT INTO v (id, a) VALUES (1, 1), (2, 2), (3, 3)",
        "UPDATE v SET a = a + 1",
        "UPDATE v SET id = 4 WHERE id = 1",
        "DELETE FROM v WHERE id = 2",
        "REPLACE INTO v (id, a) VALUES (3, 9), (2, 9)",
        "DELETE HISTORY FROM v",
    ]:
        database.execute(statement)
        freshet.wait()
        assert_mirrored(database, redis, "v", "v:{id}")


@pytest.mark.engines("mariadb")
def test_alter_ignore_drops_rows(mirror):
    mirror.start("t", "u")
    assert mirror.after("ALTER IGNORE TABLE t ADD UNIQUE (a)") == {"t"}


@pytest.mark.engines("mariadb")
@pytest.mark.private_server(lower_case_table_names=1)
def test_names_in_any_case(mirror):
    mirror.start("t", "u")
    assert mirror.after("UPDATE T SET a = 2") == set()
    assert mirror.after("TRUNCATE T") == {"t"}
