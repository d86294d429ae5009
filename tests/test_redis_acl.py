"""The least ACL of docs/redis.md is enough. test_cluster.py uses it on a Cluster."""

import pytest

from gateway_support import Gateway
from harness import assert_mirrored
from topology_support import CONFIG, Application, add_least_user, create_tables, denials
from workload import create_items

pytestmark = pytest.mark.engines("mariadb")

JSON = {"table": "t", "key": "json:{id}", "as": "json"}
ROWS = [{"table": "t"}, {**JSON, "ttl": "1h"}]
SETS = [
    {"table": "t", "key": "at:{n}", "as": "set", "member": "{id}"},
    {"table": "t", "key": "by_n:all", "as": "zset", "member": "{id}", "score": "n"},
]
EMBED = {"same": {"table": "t", "match": {"id": "n"}}}


@pytest.mark.parametrize(
    ("features", "options"),
    [
        ((), {"keys": ROWS}),
        (("sets",), {"keys": ROWS + SETS}),
        (("embeds",), {"keys": [ROWS[0], {**JSON, "embed": EMBED}]}),
        (("streams",), {"keys": [*ROWS, {"table": "t", "key": "feed", "as": "stream"}]}),
        (("`invalidate`",), {"keys": ROWS, "invalidate": [{"table": "t", "key": "page:{id}"}]}),
    ],
    ids=["rows", "sets", "embeds", "streams", "invalidate"],
)
def test_each_row_is_enough_for_its_feature(database, redis, new_freshet, features, options):
    create_items(database, 20)
    freshet = new_freshet(source=database.url, redis=add_least_user(redis, "the sink", *features))
    freshet.start(options)
    freshet.wait()
    database.run("UPDATE t SET n = 3", "DELETE FROM t WHERE id = 3")
    freshet.wait()
    assert_mirrored(database, redis, "t")
    freshet.run("verify")
    assert denials(redis) == []


@pytest.mark.redis_settings(appendonly="yes")
def test_all_rows_are_enough_for_the_gateway(database, redis, new_freshet, cleanup):
    create_tables(database)
    freshet = new_freshet(source=database.url, redis=add_least_user(redis))
    gateway = Gateway(freshet, cleanup, **CONFIG)
    application = Application(database, gateway, faults=False)
    with application.running():
        client = gateway.connect()
        assert client.delete("wt:1") == 1
        assert client.execute_command("WAIT", 0, 0) == 0
    application.assert_nothing_is_wrong(redis)
    assert client.flushall()
    freshet.wait()
    assert_mirrored(database, redis, "wb")
    assert denials(redis) == []
