"""`as: stream` and `as: channel`: Debezium's change events, in Redis."""

import json

import pytest

from workload import create_items, writing

one_database = pytest.mark.engines("mariadb")

STREAM = {"key": "changes", "table": "t", "as": "stream"}


def events(redis, stream="changes"):
    pairs = [pair for _, entry in redis.client.xrange(stream) for pair in entry.items()]
    return [(json.loads(key), json.loads(value)) for key, value in pairs]


@pytest.mark.sanitize
def test_a_stream_and_a_channel_get_each_change(database, redis, freshet):
    create_items(database, 2)
    freshet.start(
        tables={"t": {"exclude": ["note"]}},
        keys=[STREAM, {"key": "row:{id}", "table": "t", "as": "channel"}],
    )
    freshet.wait()
    with redis.client.pubsub() as subscriber:
        subscriber.subscribe("row:3")
        assert subscriber.get_message(timeout=10)["type"] == "subscribe"
        database.run(
            "INSERT INTO t VALUES (3, 0, 'secret')",
            "UPDATE t SET n = 5 WHERE id = 3",
            "DELETE FROM t WHERE id = 3",
        )
        freshet.wait()
        published = [json.loads(subscriber.get_message(timeout=10)["data"]) for _ in range(3)]
    assert [(key, value["op"], value["after"]) for key, value in events(redis)] == [
        ({"id": 3}, "c", {"id": 3, "n": 0}),
        ({"id": 3}, "u", {"id": 3, "n": 5}),
        ({"id": 3}, "d", None),
    ]
    assert [value["op"] for value in published] == ["c", "u", "d"]
    assert {value["source"]["table"] for value in published} == {"t"}
    assert "secret" not in repr(events(redis))


def test_a_stream_has_each_change_once_across_kills(database, redis, freshet):
    create_items(database, 1)
    freshet.start(keys=[STREAM])
    freshet.wait()
    with writing(database, lambda session, _: session.execute("UPDATE t SET n = n + 1")):
        for _ in range(4):
            freshet.kill()
            freshet.start()
            freshet.wait()
    freshet.wait()
    last = database.scalar("SELECT n FROM t")
    assert [value["after"]["n"] for _, value in events(redis)] == list(range(1, last + 1))


@one_database
def test_maxlen_trims_and_where_chooses(database, redis, freshet):
    create_items(database, 2000)
    few = {"key": "few", "table": "t", "as": "stream", "where": {"id": [1, 2]}}
    freshet.start(keys=[{**STREAM, "maxlen": 100}, few])
    freshet.wait()
    database.execute("UPDATE t SET n = 1")
    freshet.wait()
    assert 100 <= redis.client.xlen("changes") < 400
    assert [key for key, _ in events(redis, "few")] == [{"id": 1}, {"id": 2}]


@one_database
def test_a_change_with_no_events_is_reported_as_a_gap(database, freshet):
    create_items(database, 2)
    freshet.start(keys=[STREAM])
    freshet.wait()
    database.run("SET binlog_format = STATEMENT", "UPDATE t SET n = 1")
    freshet.wait()
    assert freshet.status()["pipelines"][0]["gaps"] == 1
    assert "a gap in the events of table t" in freshet.log
