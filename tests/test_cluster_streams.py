"""A stream on a Cluster has each change once, although it is not written with the checkpoint."""

import itertools
import json

import pytest

from harness import eventually
from harness.redis_cluster import call, slot_of
from workload import create_items


@pytest.mark.engines("mariadb", "postgres")
def test_a_commit_that_is_cut_short_repeats_no_entry(database, new_cluster, new_freshet):
    create_items(database, 3)
    cluster = new_cluster()
    home = cluster.owner("freshet:test:checkpoint")
    stuck, free = (node for node in cluster.primaries() if node is not home)

    def name_on(node, stem):
        slots = set(cluster.slots(node))
        return next(key for n in itertools.count() if slot_of(key := f"{stem}{n}") in slots)

    early, late = name_on(free, "early"), name_on(stuck, "late")
    keys = [{"table": "t", "key": key, "as": "stream"} for key in (early, late)]
    freshet = new_freshet(source=database.url, redis=cluster.url, keys=keys)
    freshet.start(gateway="off")
    freshet.wait()

    def counts(stream):
        values = [json.loads(*entry.values()) for _, entry in cluster.client.xrange(stream)]
        return [(value["after"]["id"], value["after"]["n"]) for value in values]

    # The same rows again and again: only their place in the log tells the changes apart.
    database.run("UPDATE t SET n = 1", "UPDATE t SET n = 0")
    freshet.wait()
    call(stuck, "ACL", "SETUSER", "default", "resetkeys", "~freshet:*")
    with database.transaction():
        database.run("UPDATE t SET n = 1", "UPDATE t SET n = 0", "UPDATE t SET n = 1")
    eventually(lambda: free.client.xlen(early) >= 15, "a part of the commit")
    freshet.kill()
    database.execute("UPDATE t SET n = 0")
    call(stuck, "ACL", "SETUSER", "default", "allkeys")
    assert len(counts(late)) == 6
    freshet.start()
    freshet.wait()
    # After a whole commit, nothing is left out either.
    freshet.stop()
    database.execute("UPDATE t SET n = 1")
    freshet.start()
    freshet.wait()
    expected = [(row, n) for n in (1, 0, 1, 0, 1, 0, 1) for row in (1, 2, 3)]
    assert counts(early) == expected
    assert counts(late) == expected
