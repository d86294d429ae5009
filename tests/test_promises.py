"""Redis is the database as of one position: under load, during backfill, and across kills."""

import random
import threading

import pytest

from gateway_support import calls, paused
from harness import assert_mirrored, eventually
from workload import churn, create_items, numbers, pipeline, writing

ACCOUNTS = 20


def transfer(session, rng):
    """Keeps the sum of n at zero, and counts itself in row 0."""
    payer, payee = rng.sample(range(1, ACCOUNTS + 1), 2)
    with session.transaction():
        session.execute(f"UPDATE t SET n = n - 7 WHERE id = {payer}")
        session.execute("UPDATE t SET n = n + 1 WHERE id = 0")
        session.execute(f"UPDATE t SET n = n + 7 WHERE id = {payee}")


def read_ledger(client):
    snapshot = client.pipeline(transaction=True)
    for id_ in range(ACCOUNTS + 1):
        snapshot.hget(f"t:{id_}", "n")
    count, *balances = map(int, snapshot.execute())
    return count, sum(balances)


@pytest.mark.sanitize
def test_transactions_land_whole_and_in_order_across_kills(database, redis, freshet):
    create_items(database, ACCOUNTS)
    database.run("INSERT INTO t VALUES (0, 0, 'transfers')")
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    rng = random.Random(5)
    seen = 0
    with writing(database, transfer):
        for _ in range(6):
            goal = seen + rng.randint(1, 150)

            def arrived(goal=goal):
                nonlocal seen
                for _ in range(20):
                    count, total = read_ledger(redis.client)
                    assert total == 0, "a transaction was half applied"
                    assert count >= seen, "Redis moved back"
                    seen = count
                return seen >= goal

            eventually(arrived, "more transfers")
            freshet.kill()
            freshet.start()
    freshet.wait()
    assert_mirrored(database, redis, "t")
    assert pipeline(freshet)["tables"][0]["rebuilds"] == 0


def test_ten_thousand_rows_land_in_one_step(database, redis, freshet):
    create_items(database, 1)
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    before = redis.client.dbsize()
    sizes = set()
    insert = f"INSERT INTO t SELECT n + 1, 0, 'new' FROM {numbers(database, 16_000)}"
    writer = threading.Thread(target=database.execute, args=(insert,))
    writer.start()

    def full():
        sizes.update(redis.client.dbsize() - before for _ in range(200))
        return 16_000 in sizes

    eventually(full, "the transaction")
    writer.join()
    assert sizes <= {0, 16_000}


def test_a_kill_inside_a_huge_transaction_repeats_nothing(database, redis, freshet):
    rows = 60_000
    create_items(database, 1)
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    freshet.stop()
    database.run(f"INSERT INTO t SELECT n + 1, 0, 'new' FROM {numbers(database, rows)}")
    # Redis fills up partway, which holds the transaction open for the kill.
    redis.client.config_set("maxmemory", redis.client.info("memory")["used_memory"] + 5_500_000)
    freshet.start()
    eventually(lambda: "OOM" in freshet.log, "Redis to fill up")
    freshet.kill()
    landed = redis.client.dbsize() - 2
    assert 0 < landed < rows

    redis.client.config_set("maxmemory", 0)
    redis.client.config_resetstat()
    freshet.start()
    freshet.wait()
    assert calls(redis, "restore") == rows - landed
    assert redis.client.dbsize() == rows + 2


@pytest.mark.sanitize
@pytest.mark.threads
def test_backfill_under_writes_and_kills_ends_equal(database, redis, freshet):
    rows = 30_000
    create_items(database, rows)
    freshet.configure(keys=[{"table": "t"}])
    with writing(database, churn(rows)):
        for progress in (500, 5000, 15_000):
            freshet.start()
            eventually(lambda n=progress: redis.client.dbsize() > n, "the backfill")
            freshet.kill()
        freshet.start()
        freshet.wait()
        freshet.run("backfill", "t")
    freshet.wait()
    assert_mirrored(database, redis, "t")


def test_backfill_resumes_where_it_stopped(database, redis, freshet):
    rows = 40_000
    create_items(database, rows)
    redis.client.config_set("maxmemory", redis.client.info("memory")["used_memory"] + 3_000_000)
    freshet.start(keys=[{"table": "t"}])
    eventually(lambda: "OOM" in freshet.log, "Redis to fill up")
    freshet.kill()
    copied = redis.client.dbsize() - 1
    assert 0 < copied < rows

    redis.client.config_set("maxmemory", 0)
    freshet.start()
    freshet.wait()
    assert pipeline(freshet)["tables"][0]["rows_copied"] == rows - copied
    assert redis.client.dbsize() == rows + 1


@pytest.mark.private_server
@pytest.mark.redis_settings(appendonly="yes")
def test_restarting_either_server_needs_no_rebuild(database, redis, freshet):
    create_items(database, 50)
    freshet.start(keys=[{"table": "t"}])
    for server in (database.server, redis):
        freshet.wait()
        database.run("UPDATE t SET n = n + 1")
        server.restart()
        database.run("UPDATE t SET n = n + 1", "DELETE FROM t WHERE id = n")
        freshet.wait()
        assert_mirrored(database, redis, "t")
    assert pipeline(freshet)["tables"][0]["rebuilds"] == 1


def test_a_second_process_stands_by_and_takes_over(database, redis, freshet, new_freshet):
    create_items(database, 5)
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    second = new_freshet(source=database.url, redis=redis.url)
    second.start(keys=[{"table": "t"}])
    eventually(lambda: "standing by" in second.log, "the second to stand by")
    database.run("UPDATE t SET n = 1")
    second.wait()
    assert "following the log" not in second.log

    freshet.kill()
    database.run("UPDATE t SET n = 2")
    second.wait()
    assert_mirrored(database, redis, "t")


@pytest.mark.engines("mariadb", "postgres")
def test_a_leader_that_wakes_up_deposed_writes_nothing(database, redis, freshet, new_freshet):
    create_items(database, 5)
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    freshet.process.pause()
    database.run("UPDATE t SET n = 1")  # Waits in the sleeper's socket.
    second = new_freshet(source=database.url, redis=redis.url)
    second.start(keys=[{"table": "t"}])
    database.run("UPDATE t SET n = 2")
    second.wait()
    redis.client.config_resetstat()
    freshet.process.resume()
    eventually(lambda: "standing by" in freshet.log, "the first to step down")
    assert calls(redis, "restore") == 0
    assert_mirrored(database, redis, "t")


@pytest.mark.engines("mariadb")
def test_a_slow_starter_does_not_take_the_leaders_keys_for_a_strangers(
    database, redis, freshet, new_freshet
):
    create_items(database, 5)
    slow = new_freshet(source=database.url, redis=redis.url)
    with paused(database.server):  # It finds no checkpoint, and then waits for the database.
        slow.start(keys=[{"table": "t"}])
        eventually(lambda: calls(redis, "hgetall"), "its first look")
        slow.process.pause()
    freshet.start(keys=[{"table": "t"}])
    freshet.wait()
    slow.process.resume()
    eventually(lambda: "standing by" in slow.log, "it to stand by")
