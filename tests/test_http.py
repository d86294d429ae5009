"""The HTTP API: rows, status, metrics and the other routes."""

import json
from contextlib import closing
from decimal import Decimal
from urllib.parse import quote

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from gateway_support import Wire, paused
from harness import eventually, free_port
from harness.database import PASSWORD
from harness.process import HOST
from http_support import OPENAPI, Api

pytestmark = pytest.mark.engines("postgres")

BIG = 2**63 - 1
ODD = 'a/b?c=%41 +"<é>'
ADA = {"id": BIG, "name": ODD, "age": None, "owes": Decimal("12345678901234567890.10")}
KEYS = [
    {"table": "person"},
    {"key": "name:{name}", "table": "person", "as": "json", "load": "on_demand", "ttl": "1h"},
    {"key": "forty:{id}", "table": "person", "where": {"age": 40}},
]


@pytest.fixture
def start(database, freshet):
    """start(**options): the API over the table `person`, once it has caught up."""
    database.execute(
        """CREATE TABLE person (id bigint PRIMARY KEY, name varchar(20) NOT NULL UNIQUE, age int,
                owes decimal(22, 2), ssn varchar(20), CONSTRAINT adult CHECK (age >= 18))"""
    )
    database.execute_many(
        "INSERT INTO person VALUES (%s, %s, %s, %s, 'top-secret')",
        [tuple(ADA.values()), (2, "Bob", 40, 0)],
    )
    if database.is_postgres:
        database.execute("ALTER TABLE person REPLICA IDENTITY FULL")

    def start(**options):
        api = Api(freshet, **{"tables": {"person": {"exclude": ["ssn"]}}, "keys": KEYS, **options})
        freshet.wait()
        return api

    return start


def key_path(key):
    return f"/v1/keys/{quote(key, safe='')}"


def metrics(api):
    """The samples by name, and then the values of their labels."""
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {(s.name, *s.labels.values()): s.value for family in families for s in family.samples}


@pytest.mark.sanitize
@pytest.mark.engines("mysql-8.4", "postgres")
def test_a_row_is_read_through_the_cache(start, database, redis):
    api = start()
    assert api.get(f"/v1/keys/person:{BIG}").json == ADA
    assert not redis.client.exists(f"name:{ODD}")
    assert api.get(key_path(f"name:{ODD}")).json == ADA
    eventually(lambda: redis.client.exists(f"name:{ODD}"), "the miss to fill Redis")
    reads = api.get("/v1/cache").json["reads"]
    assert (reads["hits"] + reads["misses"], reads["fills"]) == (2, 1)

    for age in range(41, 46):
        database.execute(f"UPDATE person SET age = {age} WHERE id = 2")
        assert api.get("/v1/keys/person:2", consistency="strong").json["age"] == age

    for absent in ("person:3", "name:bob", f"forty:{BIG}"):
        assert api.get(key_path(absent)).problem[0] == 404
    redis.client.set("session:1", "not for the API")
    for unmapped in ("session:1", "freshet:test:checkpoint", "person:02"):
        for suffix in ("", "/inspect"):
            status, text = api.get(key_path(unmapped) + suffix).problem
            assert (status, "fits no template" in text) == (400, True)
    assert "strong, bounded" in api.get("/v1/keys/person:2", consistency="best").problem[1]
    assert "`consistency`?" in api.get("/v1/keys/person:2", consistancy="strong").problem[1]

    redis.stop()
    assert api.get("/v1/keys/person:2").json["age"] == 45
    eventually(lambda: api.get("/readyz").text == "stalled\n", "the pipeline to stall")
    assert (api.get("/readyz").status, api.get("/healthz").status) == (503, 200)
    assert metrics(api)["freshet_pipeline_healthy", "redis"] == 0
    assert api.get("/v1/keys/person:2/inspect").json["redis"]["state"] == "unavailable"
    redis.start()
    eventually(lambda: api.get("/v1/keys/person:2/inspect").json["redis"]["value"], "a new copy")
    assert api.get("/v1/keys/person:2", consistency="strong").json["age"] == 45


@pytest.mark.sanitize
def test_the_inspector_shows_both_sides_and_no_excluded_column(start, redis):
    api = start()

    def inspect(key):
        reply = api.get(f"{key_path(key)}/inspect")
        assert "top-secret" not in reply.text
        assert "ssn" not in reply.text
        return reply.json

    found = inspect(f"person:{BIG}")
    assert found["redis"]["value"] == found["database"]["value"] == ADA
    assert found["history_key"] == str(BIG)

    found = inspect("name:Bob")
    assert (found["redis"]["state"], found["database"]["state"]) == ("absent", "present")
    assert (found["complete"], found["history_key"]) == (False, "2")
    assert api.get("/v1/cache").json["reads"]["fills"] == 0
    api.get("/v1/keys/name:Bob")
    assert 0 < eventually(lambda: inspect("name:Bob")["redis"]["ttl_ms"]) < 2 * 3600_000

    assert inspect(f"forty:{BIG}")["database"] == {
        "state": "filtered",
        "value": None,
        "error": None,
    }
    assert inspect("person:3")["history_key"] == "3"
    assert inspect("name:Nobody")["history_key"] is None

    redis.client.hset("person:2", mapping={"age": '1,"x":}', "ssn": "top-secret"})
    found = inspect("person:2")
    assert (found["redis"]["value"]["age"], found["redis"]["stray_fields"]) == ('1,"x":}', 1)
    assert found["database"]["value"]["age"] == 40


def test_a_document_has_its_embedded_rows_on_both_sides(start, database):
    database.run(
        "CREATE TABLE pet (id int PRIMARY KEY, owner bigint)", "INSERT INTO pet VALUES (1, 2)"
    )
    embed = {"keeper": {"table": "person", "match": {"id": "owner"}}}
    api = start(keys=[{"table": "pet", "as": "json", "embed": embed}])
    pet = {"id": 1, "owner": 2, "keeper": {"id": 2, "name": "Bob", "age": 40, "owes": 0}}
    assert api.get("/v1/keys/pet:1").json == pet
    found = api.get("/v1/keys/pet:1/inspect").json
    assert found["redis"]["value"] == found["database"]["value"] == pet


def test_a_column_that_is_excluded_later_reaches_no_reply(start, database, redis, freshet):
    database.execute("INSERT INTO person (id, name) SELECT -n, n FROM generate_series(1, 99) n")
    keys = [{"table": "person"}, {"key": "json:{id}", "table": "person", "as": "json"}]
    sinks = {"keys": keys, "history": {"tables": ["person"]}}
    targets = [
        f"/v1/keys/{key}{suffix}"
        for key in (f"person:{BIG}", f"json:{BIG}")
        for suffix in ("", "?consistency=eventual", "/inspect")
    ] + [f"/v1/history/{route}?table=person&key={BIG}" for route in ("events", "row")]

    def showing(api):
        return [target for target in targets if "top-secret" in api.get(target).text]

    assert showing(start(tables=None, **sinks)) == targets
    freshet.stop()
    slowly = {"url": redis.url, "backfill": {"rate": 1}}
    api = Api(freshet, redis=slowly, tables={"person": {"exclude": ["ssn"]}}, **sinks)
    assert showing(api) == []
    eventually(lambda: api.pipeline("redis")["state"] == "backfilling", "the rebuild")
    assert showing(api) == []
    api.post("/v1/pipelines/redis/pause")
    eventually(lambda: api.pipeline("redis")["state"] == "paused", "the pause")
    assert showing(api) == []
    assert b"top-secret" in redis.client.get(f"json:{BIG}"), "the rebuild was too quick to tell"


def test_rows_are_read_with_the_configs_login_and_failures_show_no_secret(start, redis, freshet):
    redis.client.execute_command("ACL SETUSER app on >top-secret ~* &* +@all")
    redis.client.execute_command("ACL SETUSER default off")
    login = {"url": redis.url, "user": "app", "password": "top-secret"}
    api = start(redis=login)
    assert api.get("/v1/keys/person:2/inspect").json["redis"]["state"] == "present"
    assert api.get("/v1/keys/person:2").json["name"] == "Bob"

    freshet.stop()
    down = f"http://app:top-secret@{HOST}:{free_port()}"
    search = {"url": down, "indexes": [{"index": "people", "table": "person"}]}
    api = Api(freshet, redis=login, keys=KEYS, search=search)
    eventually(lambda: api.pipeline("search")["error"], "the search pipeline's error")
    assert api.get("/v1/search/people").problem[0] == 503
    for path in ("/v1/search/people", "/v1/status", "/v1/info", "/metrics", "/readyz"):
        assert "top-secret" not in api.get(path).text


def test_one_pipeline_pauses_and_resumes_alone(start, database, redis, freshet):
    api = start(history={"tables": ["person"]})
    assert api.get("/v1/info").json["sinks"] == ["redis", "history"]
    assert api.post("/v1/pipelines/redis/pause").json == {"sink": "redis", "paused": True}
    eventually(lambda: api.pipeline("redis")["state"] == "paused", "the pause")
    database.execute("UPDATE person SET age = 41 WHERE id = 2")
    (event,) = eventually(lambda: api.get("/v1/history/events", op="update").json["events"])
    assert (event["before"]["age"], event["after"]["age"]) == (40, 41)
    assert redis.client.hget("person:2", "age") == b"40"
    assert api.get("/v1/keys/person:2", consistency="strong").json["age"] == 41
    assert api.get("/readyz").status == 200
    assert metrics(api)["freshet_pipeline_state", "redis", "paused"] == 1

    assert api.post("/v1/pipelines/redis/resume").status == 202
    freshet.run("verify")
    assert redis.client.hget("person:2", "age") == b"41"
    samples = metrics(api)
    for sink in ("redis", "history"):
        assert samples["freshet_pipeline_changes_total", sink] == 1
        assert samples["freshet_pipeline_state", sink, "streaming"] == 1
        assert samples["freshet_table_ready", sink, "person"] == 1
        assert samples["freshet_pipeline_retained_log_bytes", sink] >= 0
    assert samples["freshet_verify_drift", "redis"] == 0
    assert samples["freshet_gateway_reads_total", "database"] == 1

    assert "one of redis, history" in api.post("/v1/pipelines/kafka/pause").problem[1]
    assert api.get("/v1/search/person").problem[0] == 404
    assert api.get("/v1/history/row", table="person", key=2).json["row"]["age"] == 41
    assert api.get("/v1/history/events", since="soon").problem[0] == 400
    assert api.get("/v1/history/stats").json["transactions"]["count"] == 1
    for path, operations in OPENAPI["paths"].items():
        if "get" in operations and "{" not in path and "follow" not in path:
            text = api.get(path).text
            assert PASSWORD not in text
            assert "top-secret" not in text


@pytest.mark.threads
@pytest.mark.redis_settings(appendonly="yes")
def test_write_behind_shows_its_depth_and_retries_what_was_rejected(start, database, cleanup):
    port = free_port()
    api = start(gateway=f"{HOST}:{port}", keys=[{"table": "person", "write": "behind"}])
    wire = Wire(port)
    cleanup.callback(wire.close)
    with database.session() as holder, holder.transaction():
        holder.query("SELECT 1 FROM person FOR UPDATE")
        wire.pipeline("HSET person:2 age 17", f"HSET person:{BIG} age 3")
        assert api.get("/v1/cache").json["write_behind"]["depth"] == 2
        assert metrics(api)["freshet_write_behind_depth",] == 2
        assert api.get("/v1/keys/person:2").json["age"] == 17
    wire.call("FRESHET.FLUSH")
    assert api.get("/v1/cache").json["write_behind"] == {"depth": 0, "error": None}

    first, second = api.get("/v1/rejected").json["writes"]
    assert (first["key"], first["columns"]) == ("person:2", ["age"])
    assert api.get("/v1/rejected", after=first["id"]).json["writes"] == [second]
    again = api.post("/v1/rejected/retry").json
    assert (again["applied"], again["kept"]) == (0, 2)
    assert "adult" in again["refusal"]["cause"]
    assert metrics(api)["freshet_write_behind_rejected",] == 2

    database.execute("ALTER TABLE person DROP CONSTRAINT adult")
    assert api.post("/v1/rejected/retry", id=first["id"]).json["applied"] == 1
    assert api.post("/v1/rejected/retry", id=first["id"]).problem[0] == 404
    assert api.get("/v1/rejected").json["writes"] == [second]
    assert database.query("SELECT age FROM person ORDER BY id") == [(17,), (None,)]


@pytest.mark.xdist_group("jvm")
def test_search_by_field_and_text(start, opensearch, search_name):
    search = {"url": opensearch.url, "indexes": [{"index": search_name, "table": "person"}]}
    api = start(name=search_name, search=search, redis=None, keys=None)
    path = f"/v1/search/{search_name}"
    assert [hit["id"] for hit in api.get(path, q="age:40 bob").json["hits"]] == ["2"]
    assert [hit["document"] for hit in api.get(path, q=f"id:{BIG}").json["hits"]] == [ADA]
    page = api.get(path, limit=1, offset=1).json
    assert (page["total"], len(page["hits"])) == (2, 1)
    assert api.get("/v1/search/_all").problem[0] == 400
    assert "`limit`" in api.get(path, limit=-1).problem[1]
    assert "no `redis`" in api.get("/v1/keys/person:2").problem[1]


@pytest.mark.xdist_group("jvm")
def test_search_waits_for_the_rebuild_that_drops_a_column(start, freshet, opensearch, search_name):
    embed = {"again": {"table": "person", "match": {"id": "id"}}}
    index = {"index": search_name, "table": "person", "columns": ["id"], "embed": embed}
    search = {"url": opensearch.url, "indexes": [index]}
    options = {"name": search_name, "redis": None, "keys": None}
    path = f"/v1/search/{search_name}?q=secret"
    assert start(tables=None, search=search, **options).get(path).json["total"] == 2
    freshet.stop()

    options["tables"] = {"person": {"exclude": ["ssn"]}}
    api = Api(freshet, search={**search, "backfill": "off"}, **options)
    status, text = api.get(path).problem
    assert (status, "`again.ssn`, which is excluded" in text) == (503, True)
    freshet.stop()
    api = Api(freshet, search=search, **options)
    freshet.wait()
    assert api.get(path).json["total"] == 0


def test_rows_are_read_and_inspected_on_a_cluster(start, database, new_cluster):
    database.execute("INSERT INTO person (id, name) SELECT -n, n FROM generate_series(1, 20) n")
    api = start(redis=new_cluster().url)
    for n in range(1, 21):
        found = api.get(f"/v1/keys/person:-{n}/inspect").json
        assert found["redis"]["value"] == found["database"]["value"]
        assert api.get(f"/v1/keys/name:{n}").json["id"] == found["redis"]["value"]["id"] == -n


def test_the_connect_routes_are_served(new_freshet):
    api = Api(new_freshet())
    assert yaml.safe_load(api.get("/openapi.yaml").text) == OPENAPI
    assert api.get("/readyz").status == 200
    assert api.get("/connectors/").json == []
    config = {
        "connector.class": "io.debezium.connector.mysql.MySqlConnector",
        "database.hostname": HOST,
        "database.port": str(free_port()),
        "database.user": "app",
        "database.password": "top-secret",
        "database.include.list": "shop",
        "topic.prefix": "p",
        "schema.history.internal.kafka.bootstrap.servers": f"{HOST}:{free_port()}",
    }
    created = api.call("POST", "/connectors", body=json.dumps({"name": "a", "config": config}))
    assert created.status == 201, created.text
    assert set(api.get("/connectors?expand=status&expand=info").json["a"]) == {"status", "info"}
    assert api.pipeline("connector:a")
    assert api.get("/readyz").status == 503

    # The file lists them in an order in which each can succeed, but for the removal.
    operations = [
        (method.upper(), path.format(name="a", **{"class": config["connector.class"]}), operation)
        for path, methods in OPENAPI["paths"].items()
        for method, operation in methods.items()
        if path.startswith("/connector")
        and (method, path) not in (("post", "/connectors"), ("delete", "/connectors/{name}"))
    ]
    for method, path, operation in operations:
        body = json.dumps(config) if "requestBody" in operation else None
        reply = api.call(method, path, body=body)
        # To reset offsets it must reach the servers, and there are none.
        assert reply.status < 300 or path.endswith("/offsets"), (method, path, reply.text)
        assert "top-secret" not in reply.text
    assert api.call("DELETE", "/connectors/a").status == 204
    assert api.get("/connectors/a").json["error_code"] == 404


@pytest.mark.threads
@pytest.mark.private_server
def test_rows_that_wait_for_the_database_hold_up_no_others(start, database, cleanup):
    api = start(max_staleness="1m")
    assert api.get("/v1/keys/person:2").status == 200

    def ask(number):
        connection = cleanup.enter_context(closing(api.connect()))
        connection.request("GET", f"/v1/keys/name:{number}")
        return connection

    with paused(database.server):
        waiting = [ask(number) for number in range(255)]
        assert api.get("/v1/keys/person:2").json["name"] == "Bob"
        waiting.append(ask(255))
        eventually(lambda: api.get("/v1/cache").json["reads"]["misses"] >= 256, "256 at work")
        assert api.get("/v1/keys/person:2").problem[0] == 429
        waiting.append(ask(256))
    assert {connection.getresponse().status for connection in waiting} == {404}
