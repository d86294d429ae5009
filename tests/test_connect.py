"""Kafka Connect's routes, with the connectors of docs/connect.md."""

import json
import re

import pytest

from harness import eventually, free_port
from harness.database import PASSWORD, USER
from harness.kafka import unique_name
from harness.process import HOST, REPOSITORY
from http_support import Api

PAGE = (REPOSITORY / "docs" / "connect.md").read_text()
SOURCE, SINK = (json.loads(text)["config"] for text in re.findall(r"(?s)```json\n(.*?)```", PAGE))
HISTORY = "schema.history.internal.kafka.bootstrap.servers"
MASK = "********"


class Worker:
    """A Freshet that has only connectors."""

    def __init__(self, freshet):
        self.freshet = freshet
        self.api = Api(freshet)
        self.replies = ""

    def restart(self):
        self.freshet.kill()
        self.api = Api(self.freshet)

    def call(self, method, path, body=None):
        text = body if body is None or isinstance(body, str) else json.dumps(body)
        reply = self.api.call(method, path, {"Content-Type": "application/json"}, text)
        self.replies += reply.text
        return reply

    def post(self, name, config, **more):
        return self.call("POST", "/connectors", {"name": name, "config": config, **more})

    def task(self, name):
        return self.call("GET", f"/connectors/{name}/status").json["tasks"][0]


@pytest.fixture
def worker(new_freshet):
    return Worker(new_freshet())


def unreachable_source():
    """Its addresses are loopback ports that nothing listens on."""
    return SOURCE | {
        "database.hostname": HOST,
        "database.port": str(free_port()),
        "database.password": PASSWORD,
        HISTORY: f"{HOST}:{free_port()}",
    }


def login_to(database):
    return {
        "database.hostname": HOST,
        "database.port": database.server.port,
        "database.user": USER,
        "database.password": PASSWORD,
    }


@pytest.mark.xdist_group("jvm")
@pytest.mark.engines("mysql-8.4")
def test_the_everyday_pair_runs_and_survives_a_restart(
    search_name, opensearch, kafka, database, worker
):
    database.execute("CREATE TABLE Orders (id INT PRIMARY KEY, status TEXT, total DECIMAL(8,2))")
    database.execute("INSERT INTO Orders VALUES (1, 'NEW', 1.50), (2, 'NEW', 2.25)")
    topic = f"{search_name}.{database.name}.Orders"
    source, sink = f"{search_name}-source", f"{search_name}-sink"
    source_config = SOURCE | login_to(database) | {HISTORY: kafka.brokers}
    source_config |= {"database.include.list": database.name, "topic.prefix": search_name}

    def await_documents(*rows):
        def documents():
            index = topic.lower()
            opensearch.send("POST", f"/{index}/_refresh")
            return opensearch.search(index) if opensearch.indexes(index) else {}

        names = ("id", "status", "total", "__op", "__table")
        wanted = {str(row[0]): dict(zip(names, (*row, "Orders"), strict=True)) for row in rows}
        eventually(lambda: documents() == wanted, f"the documents {wanted}", 90)

    posted = worker.post(sink, SINK | {"topics": topic, "connection.url": opensearch.url})
    assert (posted.status, posted.json["type"]) == (201, "sink")
    assert "nothing says where Kafka is" in worker.task(sink)["trace"]
    assert worker.post(source, source_config).status == 201
    await_documents((1, "NEW", 1.5, "r"), (2, "NEW", 2.25, "r"))
    assert [worker.task(name)["state"] for name in (source, sink)] == ["RUNNING"] * 2

    worker.restart()
    database.run(
        "UPDATE Orders SET status = 'PAID' WHERE id = 1", "DELETE FROM Orders WHERE id = 2"
    )
    await_documents((1, "PAID", 1.5, "u"))

    assert worker.call("DELETE", f"/connectors/{source}").status == 204
    database.execute("INSERT INTO Orders VALUES (3, 'NEW', 3)")
    assert worker.post(source, source_config).status == 201
    await_documents((1, "PAID", 1.5, "u"), (3, "NEW", 3, "c"))
    sent = [(r.key["id"], r.value and r.value["__op"]) for r in kafka.read(topic)]
    assert sent == [(1, "r"), (2, "r"), (1, "u"), (2, None), (3, "c")]
    assert PASSWORD not in worker.replies + worker.freshet.log


@pytest.mark.xdist_group("jvm")
@pytest.mark.engines("postgres")
def test_a_postgres_source_with_more_properties(kafka, database, worker):
    database.execute("CREATE TABLE t (id INT PRIMARY KEY, price NUMERIC(5,2), card TEXT)")
    database.execute("CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO t VALUES (1, 1.5, '4111')")
    name = unique_name()
    config = login_to(database) | {
        "connector.class": "PostgresConnector",
        "database.dbname": database.name,
        "plugin.name": "pgoutput",
        "topic.prefix": name,
        "table.include.list": "public\\.t",
        "column.exclude.list": "public.t.card",
        "decimal.handling.mode": "string",
        "value.converter.schemas.enable": False,
        "topic.creation.default.partitions": 2,
        "producer.override.bootstrap.servers": kafka.brokers,
    }
    assert worker.call("PUT", f"/connectors/{name}/config", config).status == 201
    (record,) = kafka.read(f"{name}.public.t", at_least=1)
    assert json.loads(record.raw_value)["after"] == {"id": 1, "price": "1.50"}
    assert {t: n for t, n in kafka.topics().items() if t.startswith(name)} == {record.topic: 2}

    assert worker.call("PUT", f"/connectors/{name}/pause").status == 202
    database.execute("INSERT INTO t VALUES (2, 2, '')")
    assert len(kafka.read(record.topic)) == 1
    assert worker.call("PUT", f"/connectors/{name}/resume").status == 202
    assert len(kafka.read(record.topic, at_least=2)) == 2

    assert worker.call("DELETE", f"/connectors/{name}/offsets").status == 400
    assert worker.call("PUT", f"/connectors/{name}/stop").status == 204
    assert worker.call("DELETE", f"/connectors/{name}/offsets").status == 200
    slots = "SELECT count(*) FROM pg_replication_slots WHERE database = current_database()"
    assert database.scalar(slots) == 0


@pytest.mark.xdist_group("jvm")
@pytest.mark.engines("postgres")
def test_a_sink_learns_from_its_source_which_database_it_is(
    search_name, opensearch, kafka, database, worker
):
    database.run(
        "CREATE SCHEMA clinic",
        "CREATE TABLE clinic.visits (id INT PRIMARY KEY, paid BOOLEAN, at TIMESTAMPTZ)",
        "INSERT INTO clinic.visits VALUES (1, TRUE, '2024-02-29 12:00Z')",
    )
    topic = f"{search_name}.clinic.visits"
    source = login_to(database) | {
        "connector.class": "PostgresConnector",
        "database.dbname": database.name,
        "topic.prefix": search_name,
        "table.include.list": "clinic.visits",
        "producer.override.bootstrap.servers": kafka.brokers,
        "transforms": "unwrap",
        "transforms.unwrap.type": SOURCE["transforms.unwrap.type"],
    }
    assert "a slot of its own" in worker.post("c", source | {"slot.name": "s"}).json["message"]
    assert worker.post(f"{search_name}-source", source).status == 201
    kafka.read(topic, at_least=1)
    sink = SINK | {"topics": topic, "connection.url": opensearch.url}
    assert worker.post(f"{search_name}-sink", sink).status == 201

    def document():
        status, body = opensearch.send("GET", f"/{topic}/_source/1")
        return body if status == 200 else None

    assert eventually(document, "the row", 60) == (
        b'{"id":1,"paid":true,"at":"2024-02-29 12:00:00+00"}'
    )
    assert worker.call("DELETE", f"/connectors/{search_name}-source").status == 204
    (file,) = (worker.freshet.folder / "freshet-data").glob("connectors-test/*")
    assert json.loads(file.read_text())["database"] == "postgres"


@pytest.mark.sanitize
@pytest.mark.threads
def test_a_connectors_life(worker):
    config = unreachable_source()
    created = worker.post("a b", config)
    shown = config | {"name": "a b", "database.password": MASK}
    tasks = [{"connector": "a b", "task": 0}]
    assert created.json == {"name": "a b", "config": shown, "tasks": tasks, "type": "source"}
    assert worker.post("a b", config).json == {
        "error_code": 409,
        "message": "Connector a b already exists",
    }
    path = "/connectors/a%20b"
    eventually(lambda: worker.task("a%20b")["state"] == "FAILED", "the failure")
    assert "fix: " in worker.task("a%20b")["trace"]
    assert worker.api.pipeline("connector:a b")["error"]
    assert worker.call("POST", f"{path}/restart").status == 204

    assert worker.call("PUT", f"{path}/pause").status == 202
    assert worker.post("other", config, initial_state="STOPPED").json["tasks"] == []
    worker.restart()
    assert worker.call("GET", "/connectors/").json == ["a b", "other"]
    everything = worker.call("GET", "/connectors?expand=status&expand=info").json
    assert everything["a b"]["info"] == created.json
    assert everything["a b"]["status"]["tasks"][0]["state"] == "PAUSED"
    assert everything["other"]["status"]["connector"]["state"] == "STOPPED"
    assert worker.call("GET", f"{path}/tasks").json[0]["config"] == shown

    assert worker.call("DELETE", path).status == 204
    assert worker.call("GET", path).json["error_code"] == 404
    assert worker.call("POST", "/connectors/other").status == 405
    worker.restart()
    assert worker.call("GET", "/connectors").json == ["other"]
    assert PASSWORD not in worker.replies + worker.freshet.log


def test_a_password_stays_with_its_address(worker):
    worker.freshet.env["HIDDEN"] = "from-the-environment"
    worker.restart()
    config = unreachable_source() | {"database.user": "${HIDDEN}"}
    worker.post("c", config, initial_state="STOPPED")
    (file,) = (worker.freshet.folder / "freshet-data").glob("connectors-test/*")
    assert file.stat().st_mode & 0o777 == 0o600

    shown = worker.call("GET", "/connectors/c/config").json
    assert worker.call("PUT", "/connectors/c/config", shown | {"tasks.max": "2"}).status == 200
    assert worker.call("PATCH", "/connectors/c/config", {"tasks.max": None}).status == 200
    del config["tasks.max"]
    assert json.loads(file.read_text())["config"] == config | {"name": "c"}
    moved = {"database.port": str(free_port())}
    for method, body in [("PUT", shown | moved), ("PATCH", moved)]:
        refusal = worker.call(method, "/connectors/c/config", body)
        assert "give the password itself" in refusal.json["message"]

    sink = SINK | {"connection.username": "u", "connection.password": PASSWORD}
    sink["connection.url"] = f"http://{HOST}:{free_port()}"
    assert worker.post("d", sink, initial_state="STOPPED").status == 201
    validate = "/connector-plugins/MySqlConnector/config/validate"
    verdict = worker.call("PUT", validate, config | {"ssl.key.password": PASSWORD}).json
    faulty = [each["value"]["name"] for each in verdict["configs"] if each["value"]["errors"]]
    assert (verdict["error_count"], faulty) == (1, ["ssl.key.password"])
    assert PASSWORD not in worker.replies
    assert "from-the-environment" not in worker.replies + file.read_text()


@pytest.mark.sanitize
def test_what_is_not_supported_is_refused_by_name(worker):
    source = unreachable_source()
    sink = SINK | {"connection.url": f"http://{HOST}:{free_port()}"}
    for config, name, value in [
        (source, "snapshot.locking.mode", "none"),
        (source, "snapshot.mode", "always"),
        (source, "database.hostname", None),
        (source, "database.port", "70000"),
        (source, "table.include.list", "orders_db.(a|b)"),
        (source, "column.exclude.list", "orders_db.orders.*"),
        (source, "value.converter", "io.confluent.connect.avro.AvroConverter"),
        (source, "transforms.unwrap.type", "org.apache.kafka.connect.transforms.RegexRouter"),
        (source, "connector.class", "io.confluent.connect.jdbc.JdbcSourceConnector"),
        (source, "name", "another"),
        (source, HISTORY, f"user:{PASSWORD}@{HOST}:1"),
        (sink, "topics", "orders"),
        (sink, "topics.regex", ".*"),
        (sink, "key.ignore", "true"),
        (sink, "freshet.database", "oracle"),
        (sink, "behavior.on.null.values", "ignore"),
        (sink, "transforms.unwrap.drop.tombstones", "true"),
        (sink, "connection.url", f"http://user:{PASSWORD}@{HOST}:1"),
    ]:
        refusal = worker.post("c", config | {name: value})
        assert (refusal.status, refusal.json["error_code"]) == (400, 400), name
        assert f"`{name}`" in refusal.json["message"]
    for body in ["", "[]", "{", '{"name":"c"}', '{"config":{}}', '{"config":' + "[" * 99_999 + "}"]:
        assert worker.call("POST", "/connectors", body).status == 400
    assert worker.call("GET", "/connectors").json == []
    assert not (worker.freshet.folder / "freshet-data").exists()
    assert PASSWORD not in worker.replies


def test_a_process_takes_a_hundred_connectors(worker):
    source = unreachable_source()
    replies = [worker.post(f"c{n}", source, initial_state="STOPPED") for n in range(101)]
    assert [reply.status for reply in replies] == [201] * 100 + [400]
    assert "at most 100 connectors" in replies[-1].json["message"]


def test_the_stored_format(worker):
    folder = worker.freshet.folder / "freshet-data" / "connectors-test"
    folder.mkdir(parents=True)
    stored = {"format": 1, "name": "c", "state": "PAUSED", "brokers": "", "config": SINK}
    (folder / "c.json").write_text(json.dumps(stored))
    worker.restart()
    assert worker.call("GET", "/connectors/c/config").json == SINK
    worker.freshet.stop()
    (folder / "c.json").write_text(json.dumps(stored | {"format": 2}))
    assert "run the newer Freshet" in worker.freshet.run("run", expect=2).stderr
