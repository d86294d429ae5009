"""The history across kills, lost log, a full disk and standbys."""

import random
import resource
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from harness import eventually

COUNTERS = "CREATE TABLE counters (id INT PRIMARY KEY, n INT, pad TEXT)"


def counter(key, n):
    return {"id": key, "n": n, "pad": None}


def create_counters(database, rows):
    database.execute(COUNTERS)
    database.execute_many("INSERT INTO counters VALUES (%s, 0, NULL)", [[n] for n in range(rows)])


def pipeline(history):
    (found,) = [each for each in history.freshet.status()["pipelines"] if each["sink"] == "history"]
    return found


def last_id(history):
    with closing(sqlite3.connect(f"file:{history.file}?mode=ro", uri=True)) as file:
        return file.execute("SELECT max(id) FROM events").fetchone()[0]


@pytest.mark.sanitize
@pytest.mark.engines("postgres", "mysql-8.4")
def test_every_change_once_and_in_order_across_kills(database, new_history):
    create_counters(database, 20)
    history = new_history()
    history.start("counters")
    done = threading.Event()

    def write():
        choices = random.Random(7)
        changed = []
        with database.session() as session:
            while not done.wait(0.001):
                first = choices.randrange(18)
                keys = range(first, first + 3)
                with session.transaction():
                    for key in keys:
                        session.execute(f"UPDATE counters SET n = n + 1 WHERE id = {key}")
                changed += keys
        return changed

    with ThreadPoolExecutor() as pool:
        writing = pool.submit(write)
        try:
            for _ in range(4):
                goal = last_id(history) + 100
                eventually(lambda goal=goal: last_id(history) > goal, "more events")
                history.freshet.kill()
                history.freshet.start()
        finally:
            done.set()

    counts = [0] * 20
    expected = []
    for key in writing.result():
        counts[key] += 1
        expected.append(
            ("update", str(key), counter(key, counts[key] - 1), counter(key, counts[key]))
        )
    assert history.changes("--after", "20") == expected
    histogram = history.read("--stats")[0]["transactions"]["histogram"]
    assert histogram == [{"rows": 3, "transactions": len(expected) // 3}]


@pytest.mark.engines("postgres")
def test_a_full_disk_stalls_the_history_alone(database, redis, new_history):
    create_counters(database, 1)
    history = new_history(redis=redis.url, keys=[{"table": "counters"}])
    history.start("counters")
    pid = history.freshet.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1 << 20, usual[1]))
    database.execute(
        "INSERT INTO counters SELECT n, 0, repeat('x', 1000) FROM generate_series(1, 3000) n"
    )
    eventually(lambda: pipeline(history)["state"] == "stalled", "the history to stall")
    assert "free some space" in history.freshet.log
    database.execute("UPDATE counters SET n = 1 WHERE id = 0")
    eventually(lambda: redis.client.hget("counters:0", "n") == b"1", "Redis to go on")
    assert history.read("counters", "0")[-1]["op"] == "snapshot"

    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    keys = [key for _, key, _, _ in history.changes()]
    assert keys == [*map(str, range(3001)), "0"]


@pytest.mark.engines("postgres")
def test_a_standby_with_the_same_folder_goes_on_in_the_file(database, new_history):
    create_counters(database, 1)
    first = new_history()
    first.start("counters")
    second = new_history(data_dir=str(first.file.parent))
    second.freshet.start(history={"tables": ["counters"]})
    eventually(lambda: "standing by" in second.freshet.log.lower(), "a standby")
    for history, n in (first, 1), (second, 2):
        database.execute(f"UPDATE counters SET n = {n}")
        assert history.changes()[-1] == ("update", "0", counter(0, n - 1), counter(0, n))
        history.freshet.kill()
    assert [event["op"] for event in first.read()] == ["snapshot", "update", "update"]


@pytest.mark.engines("postgres", "mysql-8.4")
def test_a_standby_with_its_own_folder(database, new_history):
    create_counters(database, 2)
    first, second = new_history(), new_history()
    first.start("counters")
    second.freshet.start(history={"tables": ["counters"]})
    first.freshet.stop()
    assert [op for op, *_ in second.changes()] == ["snapshot", "snapshot"]
    database.run("UPDATE counters SET n = 1 WHERE id = 0", "DELETE FROM counters WHERE id = 1")
    second.freshet.wait()
    first.freshet.start()
    second.freshet.stop()

    missed = first.changes("--after", "2")
    if database.is_postgres:  # The slot has moved on.
        assert missed == [("gap", None, None, None), ("snapshot", "0", None, counter(0, 1))]
        (gap,) = first.read("--op", "gap")
        assert gap["reason"]
        assert first.as_of("counters", "0", gap["time"]) == counter(0, 1)
        (unsure,) = first.read("counters", "1", "--as-of", second.read()[-1]["time"])
        assert (unsure["row"], unsure["certain"]) == (counter(1, 0), False)
    else:
        assert missed == [
            ("update", "0", counter(0, 0), counter(0, 1)),
            ("delete", "1", counter(1, 0), None),
        ]
    assert first.as_of("counters", "1") is None


@pytest.mark.engines("mysql-8.4")
def test_changes_that_the_log_did_not_show(database, new_history):
    create_counters(database, 3)
    database.execute("CREATE TABLE others (id INT PRIMARY KEY)")
    history = new_history()
    history.start("counters")
    database.run("SET sql_log_bin = 0", "DELETE FROM counters WHERE id = 2", "SET sql_log_bin = 1")
    history.freshet.run("backfill", "counters")
    history.freshet.wait()
    assert history.as_of("counters", "2") is None
    assert history.as_of("counters", "2", history.read()[2]["time"]) == counter(2, 0)

    history.freshet.stop()
    history.start("others")
    database.execute("DELETE FROM counters WHERE id = 1")
    history.freshet.wait()
    history.freshet.stop()
    seen = str(last_id(history))
    history.start("counters")
    assert [op for op, *_ in history.changes("--after", seen)] == ["gap", "snapshot"]
    assert history.as_of("counters", "1") is None

    database.execute("ALTER TABLE counters ADD extra INT DEFAULT 4")
    database.execute("UPDATE counters SET n = 1")
    history.freshet.wait()
    assert history.as_of("counters", "0") == {**counter(0, 1), "extra": 4}


@pytest.mark.engines("postgres")
def test_a_file_that_is_removed_or_not_ours(database, new_history):
    create_counters(database, 1)
    history = new_history()
    history.start("counters")
    database.execute("UPDATE counters SET n = 1")
    history.freshet.wait()
    history.file.unlink()
    eventually(history.file.exists, "a new file")
    assert history.changes() == [("snapshot", "0", None, counter(0, 1))]
    history.freshet.stop()
    with closing(sqlite3.connect(history.file)) as file:
        file.execute("PRAGMA user_version = 2")
    for command in "run", "history":
        assert "run the newer Freshet" in history.freshet.run(command, expect=2).stderr
