"""The Kafka source on the topics of the real Debezium, compared with SELECT."""

import pytest

import debezium_types as types
from harness import eventually
from harness.connect import ConnectServer
from harness.kafka import unique_name
from harness.oracle import KeyTemplate, expected_rows

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("jvm"), pytest.mark.timeout(600)]

# The columns whose text does not come back. docs/kafka-source.md says why.
CHANGED = {
    "mysql": """big_u_high single zero_year early_date a_date moment stamp needed_date needed_moment
        needed_stamp""",
    "postgres": """amount free_decimal free_decimals cash one_bit some_bits any_bits span zoned_time
        zoned_times wholes grid pairs spot a_box a_circle a_line a_segment a_path a_polygon
        a_name composite spans cashes boxes ranges log_place""",
}
FLAT = {
    "transforms": "unwrap",
    "transforms.unwrap.type": "io.debezium.transforms.ExtractNewRecordState",
    "transforms.unwrap.add.fields": "op,table",
}


@pytest.fixture(scope="module")
def connect(kafka):
    with ConnectServer(kafka) as server:
        yield server


@pytest.mark.engines("mysql-8.4", "postgres")
def test_debeziums_records_become_the_rows(kafka, connect, database, start_server, new_freshet):
    columns = types.POSTGRES if database.is_postgres else types.MYSQL
    database.execute(types.POSTGRES_PRELUDE if database.is_postgres else "SET sql_mode = ''")
    database.run(types.create_table(columns), types.insert_rows(columns, 1))
    whole, flat = unique_name(), unique_name()
    options = {
        "column.propagate.source.type": ".*",
        "value.converter.replace.null.with.default": "false",
        "value.converter": "org.apache.kafka.connect.json.JsonConverter",
    }
    connect.add_debezium(whole, database, options)
    connect.add_debezium(
        flat, database, options | FLAT | {"transforms.unwrap.replace.null.with.default": "false"}
    )
    schema = "public" if database.is_postgres else database.name
    for prefix in (whole, flat):
        kafka.read(f"{prefix}.{schema}.kinds", at_least=types.ROWS)
    database.run(
        types.insert_rows(columns, 101),
        "UPDATE kinds SET whole = 5 WHERE id IN (1, 102)",
        "UPDATE kinds SET id = 50 WHERE id = 2",
        "DELETE FROM kinds WHERE id IN (3, 104)",
        "INSERT INTO kinds (id) VALUES (999)",
    )
    for prefix in (whole, flat):
        redis = start_server("redis")
        source = {"url": f"kafka://{kafka.brokers}/{prefix}", "database": database.server.scheme}
        freshet = new_freshet(name=prefix, source=source, redis=redis.url)
        freshet.start(keys=[{"table": "kinds"}])
        eventually(lambda redis=redis: redis.client.exists("kinds:999"), "the last row", 120)
        connect.remove(prefix)
        rows = expected_rows(database, "kinds", KeyTemplate("kinds:{id}"))
        assert set(redis.client.keys("kinds:*")) == rows.keys()
        changed = {}
        for key, row in rows.items():
            fields = redis.client.hgetall(key)
            for name, value in row.items():
                field = fields.get(name.encode())
                if not (
                    field is not None and value.matches_field(field) if value else field is None
                ):
                    changed[name] = (value and value.text[:50], field and field[:50])
        assert changed.keys() == set(CHANGED[database.server.scheme].split()), "\n".join(
            map(str, changed.items())
        )
