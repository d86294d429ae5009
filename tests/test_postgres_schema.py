"""DDL on PostgreSQL: what rebuilds a table, what does not, and which tables may be published."""

import pytest

import harness
from harness import assert_mirrored, eventually
from workload import rebuilds

pytestmark = pytest.mark.engines("postgres")

PUBLICATION = "freshet_test_redis"


def published(database):
    return {name for (name,) in database.query("SELECT tablename FROM pg_publication_tables")}


def follow(database, redis, freshet, statements, tables=("t",)):
    """Mirrors `tables`, and compares them with Redis at the start and after each statement."""
    freshet.start(keys=[{"table": table, "key": f"{table}:{{id}}"} for table in tables])
    for statement in ["SELECT", *statements]:
        database.execute(statement)
        freshet.wait()
        for table in tables:
            diff = harness.mirror_diff(database, redis, table, f"{table}:{{id}}")
            assert not diff, f"{table} after {statement}:\n{diff}"


@pytest.mark.engines("postgres-14", "postgres", "postgres-18")
def test_ddl_that_changes_rows_rebuilds_only_its_table(database, redis, freshet):
    database.execute("""
        CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE TYPE pair AS (n int, m mood);
        CREATE DOMAIN pairs AS pair[];
        CREATE TABLE t (id int PRIMARY KEY, n int, v text, p pairs);
        CREATE TABLE fixed (id int PRIMARY KEY, n int); CREATE TABLE other (id int PRIMARY KEY);
        INSERT INTO t VALUES (1, 1, 'a', ARRAY[(1, 'sad')::pair]), (2, 2, 'b', NULL);
        INSERT INTO fixed VALUES (1, 1)""")
    statements = [
        "ALTER TABLE t ALTER n TYPE int USING n + 10",
        "ALTER TABLE fixed ALTER n TYPE int USING n + 10",
        "UPDATE t SET n = 5; ALTER TABLE t ALTER n TYPE numeric(5, 2)",
        "ALTER TABLE t ALTER n TYPE numeric(5, 1)",
        "UPDATE t SET v = 'c'; ALTER TYPE mood RENAME VALUE 'sad' TO 'blue'",
        "ALTER TYPE pair ADD ATTRIBUTE extra text",
        "ALTER TABLE t RENAME v TO w",
        "ALTER TABLE t DROP w, ADD w text DEFAULT 'new'",
        "ALTER TABLE t ADD g int GENERATED ALWAYS AS (id * 2) STORED",
        "ALTER TABLE t ALTER g DROP EXPRESSION; UPDATE t SET g = 0 WHERE id = 1",
        f"ALTER PUBLICATION {PUBLICATION} DROP TABLE t; ALTER TABLE t SET UNLOGGED;"
        "UPDATE t SET n = 7; ALTER TABLE t SET LOGGED",
        "TRUNCATE t; INSERT INTO t (id) VALUES (3)",
        "CREATE TABLE next (id int PRIMARY KEY, z text); INSERT INTO next VALUES (4, 'z');"
        "ALTER TABLE t RENAME TO old; ALTER TABLE next RENAME TO t",
        "INSERT INTO t VALUES (5, 'later'); INSERT INTO old (id) VALUES (6)",
    ]
    follow(database, redis, freshet, statements, ["t", "fixed", "other"])
    assert rebuilds(freshet)["other"] == 1
    assert published(database) == {"t", "fixed", "other"}


@pytest.mark.engines("postgres-17", "postgres-18")
def test_a_new_generation_expression(database, redis, freshet, engine):
    kind = "VIRTUAL" if engine == "postgres-18" else "STORED"
    database.execute(f"""
        CREATE TABLE t (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id * 2) {kind});
        INSERT INTO t VALUES (1)""")
    change = "ALTER TABLE t ALTER g SET EXPRESSION AS (id * 3)"
    if kind == "VIRTUAL":  # The server refuses this while the table is published.
        change = f"ALTER PUBLICATION {PUBLICATION} DROP TABLE t; {change}"
    follow(database, redis, freshet, [change, "INSERT INTO t VALUES (2)"])


@pytest.mark.engines("postgres-14", "postgres", "postgres-18")
def test_ddl_that_changes_no_row_rebuilds_nothing(database, redis, freshet):
    database.execute("""
        CREATE TABLE t (id int PRIMARY KEY, v varchar(5), body text);
        INSERT INTO t VALUES (1, 'a', 'b')""")
    statements = [
        "CREATE INDEX ON t (v)",
        "CREATE UNIQUE INDEX CONCURRENTLY ON t (body)",
        "REINDEX TABLE CONCURRENTLY t",
        "VACUUM FULL",
        "VACUUM (FREEZE, ANALYZE)",
        "CLUSTER t USING t_pkey",
        "GRANT SELECT (v), INSERT ON t TO PUBLIC; COMMENT ON TABLE t IS 'x'",
        "ALTER TABLE t ALTER v SET DEFAULT 'z', ALTER body SET NOT NULL, ADD CHECK (id > 0)",
        "ALTER TABLE t ALTER v TYPE varchar(9)",
        "ALTER TABLE t REPLICA IDENTITY FULL; UPDATE t SET v = 'ninechars'",
        "ALTER TABLE t REPLICA IDENTITY DEFAULT; UPDATE t SET id = 2",
        "CREATE TABLE u (id int); CREATE TEMPORARY TABLE w (id int)",
    ]
    follow(database, redis, freshet, statements)
    assert rebuilds(freshet) == {"t": 1}


@pytest.mark.engines("postgres-14", "postgres", "postgres-18")
def test_partitions(database, redis, freshet):
    database.execute("""
        CREATE TABLE t (id int PRIMARY KEY, v text) PARTITION BY RANGE (id);
        CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10);
        CREATE TABLE mid PARTITION OF t FOR VALUES FROM (10) TO (20) PARTITION BY HASH (id);
        CREATE TABLE mid0 (gone int, v text, id int NOT NULL); ALTER TABLE mid0 DROP gone;
        ALTER TABLE mid ATTACH PARTITION mid0 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO t VALUES (1, 'a'), (2, 'b'), (11, 'c')""")
    statements = [
        "UPDATE t SET id = 12 WHERE id = 1",
        "CREATE TABLE high PARTITION OF t FOR VALUES FROM (20) TO (30); INSERT INTO t VALUES (21)",
        "UPDATE t SET v = 'd'",
        "TRUNCATE mid0",
        "ALTER TABLE t DETACH PARTITION low CONCURRENTLY",
        "INSERT INTO low VALUES (3, 'detached')",
        "ALTER TABLE t ATTACH PARTITION low FOR VALUES FROM (0) TO (10)",
        "DROP TABLE high",
    ]
    follow(database, redis, freshet, statements, ["t", "low"])


@pytest.mark.engines("postgres-14", "postgres", "postgres-18")
def test_harmless_ddl_is_told_from_its_harmful_likes(database, redis, freshet):
    database.execute("""
        CREATE TYPE mood AS ENUM ('sad');
        CREATE TABLE t (id int PRIMARY KEY, n int, m mood) PARTITION BY LIST (id);
        CREATE TABLE p1 PARTITION OF t FOR VALUES IN (1); INSERT INTO t VALUES (1, 1, 'sad')""")

    def partition(number):
        return f"CREATE TABLE p{number} PARTITION OF t FOR VALUES IN ({number})"

    def rebuilt_by(*statements, stopped=False):
        if stopped:
            freshet.stop()
        before = 0 if stopped else rebuilds(freshet)["t"]
        database.run(*statements)
        if stopped:
            freshet.start()
        freshet.wait()
        assert_mirrored(database, redis, "t")
        return rebuilds(freshet)["t"] > before

    follow(database, redis, freshet, [])
    assert not rebuilt_by(partition(2))
    assert not rebuilt_by("ALTER TYPE mood ADD VALUE 'glad' BEFORE 'sad'")
    assert not rebuilt_by("INSERT INTO t VALUES (2, 2, 'glad')")
    assert not rebuilt_by("VACUUM FULL t")
    harmless = [partition(3), "ALTER TYPE mood ADD VALUE 'calm'", "CLUSTER p1 USING p1_pkey"]
    assert not rebuilt_by(*harmless, "UPDATE t SET n = 5", stopped=True)
    assert not rebuilt_by("INSERT INTO t VALUES (3, 3, 'calm')", stopped=True)

    assert rebuilt_by("DROP TABLE p3")
    assert not rebuilt_by(partition(3))
    assert not rebuilt_by("INSERT INTO t VALUES (3, 3, 'calm')")
    assert rebuilt_by("ALTER TABLE t DETACH PARTITION p3")
    assert rebuilt_by(partition(4) + "; INSERT INTO t VALUES (4)")
    assert rebuilt_by("ALTER TABLE t ALTER n TYPE int USING n + 1", "VACUUM FULL t", stopped=True)
    assert rebuilt_by("ALTER TYPE mood RENAME VALUE 'glad' TO 'merry'")
    # Afterwards the catalog looks as if two labels had only been added.
    swap = [
        "ALTER TYPE mood ADD VALUE 'x'",
        "UPDATE t SET m = 'x'",
        "ALTER TYPE mood RENAME VALUE 'x' TO 'y'",
        "ALTER TYPE mood ADD VALUE 'x'",
    ]
    assert rebuilt_by(*swap, stopped=True)

    assert not rebuilt_by(partition(5))
    assert not rebuilt_by("INSERT INTO t VALUES (5)")
    assert rebuilt_by(f"COMMENT ON PUBLICATION {PUBLICATION} IS 'mine'; DROP TABLE p5")


def test_values_that_print_as_the_name_of_an_object(database, redis, freshet):
    database.execute("""
        CREATE SCHEMA s; CREATE TABLE s.named (); CREATE TYPE kind AS ENUM ();
        CREATE FUNCTION f() RETURNS int RETURN 1;
        CREATE TABLE other (id int PRIMARY KEY);
        CREATE TABLE t (id int PRIMARY KEY, c regclass, k regtype[], p regprocedure, n regnamespace,
            p1 regproc, o1 regoper, o2 regoperator, r regrole, a aclitem, c1 regconfig,
            d regdictionary, l regcollation);
        INSERT INTO t VALUES (1, 's.named', '{kind}', 'f()', 's')""")
    statements = [
        "ALTER TABLE s.named RENAME TO renamed",
        "ALTER SCHEMA s RENAME TO z",
        "ALTER TYPE kind RENAME TO sort",
        "ALTER FUNCTION f RENAME TO g",
        "DROP TABLE z.renamed",
    ]
    follow(database, redis, freshet, statements, ["t", "other"])
    assert rebuilds(freshet)["other"] == 1


def test_inheritance(database, redis, freshet):
    database.execute("""
        CREATE TABLE t (id int PRIMARY KEY, v text);
        CREATE TABLE child (extra int, v text, id int PRIMARY KEY); ALTER TABLE child INHERIT t;
        CREATE TABLE grandchild () INHERITS (child, t);
        ALTER TABLE grandchild REPLICA IDENTITY FULL;
        INSERT INTO t VALUES (1, 'a'); INSERT INTO child VALUES (7, 'b', 2)""")
    statements = [
        "INSERT INTO grandchild VALUES (8, 'c', 3); UPDATE t SET v = v || '!'",
        "INSERT INTO child VALUES (9, 'moved', 1); DELETE FROM ONLY t WHERE id = 1",
        "UPDATE t SET id = id + 10",
        "ALTER TABLE child NO INHERIT t",
        "DELETE FROM t",
    ]
    follow(database, redis, freshet, statements, ["t", "child"])


def test_keys_that_collide_inside_a_transaction(database, redis, freshet):
    database.execute("""
        CREATE TABLE t (id int PRIMARY KEY DEFERRABLE INITIALLY DEFERRED, v text);
        ALTER TABLE t REPLICA IDENTITY FULL;
        INSERT INTO t SELECT g, g FROM generate_series(1, 5) g""")
    statements = [
        "UPDATE t SET id = id + 1",
        "UPDATE t SET id = 8 - id",
        "INSERT INTO t VALUES (2, 'new'); DELETE FROM t WHERE id = 2 AND v <> 'new'",
        "INSERT INTO t VALUES (3, 'brief'); DELETE FROM t WHERE v = 'brief'",
    ]
    follow(database, redis, freshet, statements)
    assert rebuilds(freshet) == {"t": 1}


def test_an_identity_index_is_the_key(database, redis, freshet):
    database.execute("""
        CREATE TABLE t (id int NOT NULL, v text); CREATE UNIQUE INDEX i ON t (id) INCLUDE (v);
        ALTER TABLE t REPLICA IDENTITY USING INDEX i; INSERT INTO t VALUES (1, 'a'), (2, 'b')""")
    follow(
        database, redis, freshet, ["UPDATE t SET id = 3 WHERE id = 1; DELETE FROM t WHERE id = 2"]
    )


UNFIT = {
    "keyless": "CREATE TABLE keyless (id int)",
    "deferred": "CREATE TABLE deferred (id int PRIMARY KEY DEFERRABLE)",
    "blind": "CREATE TABLE blind (id int PRIMARY KEY); ALTER TABLE blind REPLICA IDENTITY NOTHING",
    "unindexed": """CREATE TABLE unindexed (id int PRIMARY KEY); CREATE UNIQUE INDEX i ON unindexed
        (id); ALTER TABLE unindexed REPLICA IDENTITY USING INDEX i; DROP INDEX i""",
    "unlogged": "CREATE UNLOGGED TABLE unlogged (id int PRIMARY KEY)",
    "parent": "CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE heir () INHERITS (parent)",
    "split": """CREATE TABLE split (id int PRIMARY KEY) PARTITION BY LIST (id); CREATE TABLE part
        PARTITION OF split DEFAULT; ALTER TABLE part REPLICA IDENTITY NOTHING""",
}
UNFIT_ON_18 = {
    "computed": """CREATE TABLE computed (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id)
        VIRTUAL); ALTER TABLE computed REPLICA IDENTITY FULL"""
}


@pytest.mark.engines("postgres", "postgres-18")
def test_the_applications_writes_never_fail(database, freshet, engine):
    unfit = UNFIT | (UNFIT_ON_18 if engine == "postgres-18" else {})
    database.run("CREATE TABLE t (id int PRIMARY KEY)", *unfit.values())
    for table in unfit:
        freshet.configure(keys=[{"table": table}])
        refusal = freshet.run("run", expect=None)
        assert refusal.returncode != 0
        assert "ALTER TABLE public." in refusal.stderr

    freshet.start(keys=[{"table": "*"}])
    freshet.wait()
    assert published(database) == {"t"}
    for table in unfit:
        assert table in freshet.log
        database.execute(f"INSERT INTO {table} VALUES (1); UPDATE {table} SET id = 2")


@pytest.mark.parametrize("named", ["t", "*"])
def test_a_table_that_becomes_unsafe_is_unpublished(database, redis, freshet, named):
    database.execute("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1)")
    freshet.start(keys=[{"table": named}])
    freshet.wait()
    database.execute("ALTER TABLE t DROP CONSTRAINT t_pkey")
    eventually(lambda: not published(database), "t to leave the publication")
    database.run("UPDATE t SET id = 2", "ALTER TABLE t ADD PRIMARY KEY (id)")
    freshet.wait()
    assert_mirrored(database, redis, "t")


@pytest.mark.engines("postgres-14", "postgres", "postgres-18")
def test_tampering_with_the_publication_loses_nothing(database, redis, freshet, engine):
    database.execute("CREATE TABLE t (id int PRIMARY KEY, n int); INSERT INTO t VALUES (1, 0)")
    alter, write = f"ALTER PUBLICATION {PUBLICATION}", "UPDATE t SET n = n + 1"
    statements = [
        f"{alter} DROP TABLE t; {write}",
        f"{alter} DROP TABLE t; {write}; {alter} ADD TABLE t",
        f"{alter} SET (publish = 'insert'); {write}",
        f"DROP PUBLICATION {PUBLICATION}; {write}",
        f"{alter} RENAME TO away; {write}; ALTER PUBLICATION away RENAME TO {PUBLICATION}",
    ]
    if engine != "postgres-14":
        statements.append(f"{alter} SET TABLE t WHERE (id > 5); {write}")
    follow(database, redis, freshet, [step for s in statements for step in (s, write)])


@pytest.mark.parametrize("prepared", [False, True])
def test_a_write_that_was_open_while_its_table_was_added(database, redis, freshet, prepared):
    database.run("CREATE TABLE t (id int PRIMARY KEY)")
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    freshet.stop()
    database.run("CREATE TABLE u (id int PRIMARY KEY)")
    with database.session() as writer:
        writer.run("BEGIN", "INSERT INTO u VALUES (1)")
        if prepared:
            writer.execute("PREPARE TRANSACTION 'early'")
        freshet.start(keys=[{"table": "t"}, {"table": "u"}])
        eventually(lambda: "u" in published(database), "u to be published")
        freshet.kill()
        freshet.start()
        database.run("SET lock_timeout = '100ms'", "INSERT INTO u VALUES (2)")
        freshet.run("wait", "--timeout", "1s", expect=1)
        writer.execute("COMMIT PREPARED 'early'" if prepared else "COMMIT")
    freshet.wait()
    assert_mirrored(database, redis, "u")
