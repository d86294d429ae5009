"""Several processes of one name: handing over, and a rollout of a changed config."""

import json

import pytest

from gateway_support import Gateway
from harness import assert_mirrored, eventually
from workload import create_items, writing


def events(freshet):
    return [json.loads(line) for line in freshet.run("history", "--json").stdout.splitlines()]


@pytest.mark.parametrize("how", ["stop", "kill", "pause"])
def test_each_pipeline_is_taken_over_with_nothing_lost_or_repeated(
    database, redis, freshet, new_freshet, how
):
    create_items(database, 1)
    config = {
        "keys": [{"table": "t"}],
        "history": {"tables": ["t"]},
        "data_dir": str(freshet.folder / "shared"),
    }
    freshet.start(config)
    freshet.wait()
    second = new_freshet(source=database.url, redis=redis.url)
    second.start(config)
    eventually(lambda: second.log.count("standing by") == 2, "both pipelines to stand by")
    if how == "pause":
        freshet.wait()
        freshet.process.pause()  # While idle: inside a write it would keep the shared file locked.
    with writing(database, lambda session, _: session.execute("UPDATE t SET n = n + 1"), most=1000):
        if how != "pause":
            getattr(freshet, how)()
        eventually(lambda: second.log.count("following the log") == 2, "both to be taken over")
        if how == "pause":
            freshet.process.resume()
            eventually(lambda: freshet.log.count("standing by") == 2, "the sleeper to step down")
    second.wait()
    assert_mirrored(database, redis, "t")
    last = database.scalar("SELECT n FROM t")
    assert [event["after"]["n"] for event in events(second)] == list(range(last + 1))


@pytest.mark.engines("mariadb")
@pytest.mark.parametrize("level", ["eventual", "bounded", "strong"])
def test_gateways_of_two_configs_each_serve_their_own_shape(
    database, redis, freshet, new_freshet, cleanup, level
):
    create_items(database, 3)
    same = {"table": "t", "key": "same:{id}"}
    old = Gateway(freshet, cleanup, consistency=level, keys=[same, {"table": "t", "as": "json"}])
    second = new_freshet(source=database.url, redis=redis.url)
    narrow = {"table": "t", "as": "json", "columns": ["n"]}
    new = Gateway(second, cleanup, consistency=level, keys=[same, narrow])
    eventually(lambda: "standing by" in second.log, "the second to stand by")
    whole = {"id": 1, "n": 0, "note": "row 1"}

    def check(*running):
        for gateway in running:
            client = gateway.connect()
            client.execute_command("FRESHET.SYNC")
            assert json.loads(client.get("t:1")) == (whole if gateway is old else {"n": 0})
            assert client.hget("same:1", "note") == "row 1"

    check(old, new)
    freshet.stop()
    second.wait()
    check(new)
    assert json.loads(redis.client.get("t:1")) == {"n": 0}
    freshet.start()
    eventually(lambda: "standing by" in freshet.log, "the old one to stand by")
    check(old, new)
