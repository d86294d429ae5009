"""What the history records, and the ways to read and erase it."""

import http.client
import json
import re
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import urlencode

import pytest

from harness import eventually, free_port
from harness.freshet import BINARY
from harness.process import REPOSITORY

ORDERS = "CREATE TABLE orders (id INT PRIMARY KEY, status VARCHAR(200))"


def order(key, status):
    return {"id": key, "status": status}


@pytest.mark.sanitize
def test_every_operation_and_every_way_to_read_it(database, new_history):
    database.run(
        "CREATE TABLE orders (id INT PRIMARY KEY, status VARCHAR(20), card VARCHAR(20))",
        "CREATE TABLE items (a INT, b VARCHAR(9), PRIMARY KEY (a, b))",
        "INSERT INTO orders VALUES (1, 'new', 'card-4111')",
    )
    history = new_history(name="shop", tables={"orders": {"exclude": ["card"]}})
    history.start("orders", "items")
    with database.transaction():
        database.run(
            "UPDATE orders SET status = 'paid'",
            "INSERT INTO items VALUES (1, 'x:y')",
            "INSERT INTO orders VALUES (2, NULL, 'card-4222')",
        )
    database.run("UPDATE orders SET id = 3 WHERE id = 1", "DELETE FROM orders WHERE id = 2")
    assert history.changes() == [
        ("snapshot", "1", None, order(1, "new")),
        ("update", "1", order(1, "new"), order(1, "paid")),
        ("insert", "1:x%3Ay", None, {"a": 1, "b": "x:y"}),
        ("insert", "2", None, order(2, None)),
        ("update", "3", order(1, "paid"), order(3, "paid")),
        ("delete", "2", order(2, None), None),
    ]
    events = history.read()
    assert [event["id"] for event in events] == [1, 2, 3, 4, 5, 6]
    for event in events:
        assert abs(datetime.now(UTC) - datetime.fromisoformat(event["time"])).total_seconds() < 180
    assert history.read("--txn", events[1]["txn"]) == events[1:4]
    assert history.read("orders", "1") == [events[0], events[1], events[4]]
    assert history.read("orders", "3") == [events[4]]
    assert history.read("items") == [events[2]]
    assert history.read("--op", "insert,delete", "--after", "3", "--limit", "1") == [events[3]]
    assert history.read("--since", "1h") == events
    assert history.read("--until", "1h") == []
    assert history.as_of("orders", "1") is None
    assert history.as_of("orders", "3") == order(3, "paid")
    if database.engine != "mariadb":  # Its times are whole seconds.
        assert history.as_of("orders", "1", events[0]["time"]) == order(1, "new")
        assert history.as_of("orders", "1", events[1]["time"]) == order(1, "paid")
        assert history.read("--since", events[4]["time"]) == events[4:]

    (stats,) = history.read("--stats")
    assert stats["tables"][1] == {
        "table": "orders",
        "snapshot": 1,
        "insert": 1,
        "update": 2,
        "delete": 1,
        "truncate": 0,
        "gap": 0,
    }
    sizes = stats["transactions"]
    assert [sizes[name] for name in ("count", "min", "median", "max")] == [3, 1, 1, 3]
    assert sizes["deciles"] == [1, 1, 1, 1, 1, 1, 3, 3, 3]
    assert "33.3% multi-row" in history.freshet.run("history", "--stats").stdout

    database.execute("TRUNCATE TABLE orders")
    assert history.changes("--after", "6") == [("truncate", None, None, None)]
    assert history.as_of("orders", "3") is None

    for file in history.file.parent.glob("*.sqlite*"):
        assert stat.S_IMODE(file.stat().st_mode) == 0o600
        assert b"card-4" not in file.read_bytes()
    if database.is_postgres:
        assert_pandas_example_runs(history.freshet.folder)
    history.freshet.stop()
    assert 'status: "new" -> "paid"' in history.freshet.run("history", "orders", "1").stdout


def assert_pandas_example_runs(folder):
    page = (REPOSITORY / "docs" / "history.md").read_text()
    example = re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]
    output = subprocess.check_output([sys.executable, "-c", example], cwd=folder, text=True)
    assert re.search(r"^orders +1 +1 +1 +1 +2$", output, re.MULTILINE), output
    assert re.search(r"^max +3\.0", output, re.MULTILINE), output
    assert re.search(r"^1 +3 +paid$", output, re.MULTILINE), output


@pytest.mark.engines("postgres", "mysql-8.4")
def test_what_the_log_leaves_out_comes_from_the_last_event(database, new_history):
    database.run(
        "CREATE TABLE users (id INT PRIMARY KEY)",
        "CREATE TABLE posts (id INT PRIMARY KEY, author INT, n INT, body TEXT, tags JSON,"
        " FOREIGN KEY (author) REFERENCES users (id) ON DELETE CASCADE ON UPDATE CASCADE)",
        "INSERT INTO users VALUES (1)",
        "ALTER TABLE posts ALTER body SET STORAGE EXTERNAL"
        if database.is_postgres
        else "SET binlog_row_image = MINIMAL",
    )
    body = 'long "},?\\' * 2000
    database.execute("INSERT INTO posts VALUES (1, 1, 0, %s, %s)", [body, '{"a":\n[1, "}"]}'])
    history = new_history()
    history.start("posts")
    database.execute("UPDATE posts SET n = 1")
    history.freshet.wait()
    history.freshet.stop()
    database.run("UPDATE posts SET id = 2", "UPDATE users SET id = 5", "DELETE FROM users")
    history.freshet.start()

    def post(key, author, n):
        return {"id": key, "author": author, "n": n, "body": body, "tags": {"a": [1, "}"]}}

    assert history.changes() == [
        ("snapshot", "1", None, post(1, 1, 0)),
        ("update", "1", post(1, 1, 0), post(1, 1, 1)),
        ("update", "2", post(1, 1, 1), post(2, 1, 1)),
        ("update", "2", post(2, 1, 1), post(2, 5, 1)),
        ("delete", "2", post(2, 5, 1), None),
    ]


@pytest.mark.engines("postgres")
def test_awkward_text_and_mistakes(database, new_history):
    database.execute("CREATE TABLE notes (id BYTEA PRIMARY KEY, body TEXT)")
    text = "\x1b[2J\u009b\u202e\n'; -- é"
    database.execute_many("INSERT INTO notes VALUES (%s, %s)", [(b"\0\xff", ""), (b"\x1b", text)])
    history = new_history()
    run = history.freshet.run
    history.freshet.configure(history={"tables": ["notes"], "keep": "soon"})
    assert "not a duration" in run("history", expect=2).stderr
    history.freshet.configure(history={"tables": ["notes"]})
    assert "there is no history" in run("history", expect=1).stderr
    history.start("notes")
    assert history.as_of("notes", r"\x00ff") == {"id": "AP8=", "body": ""}
    assert history.as_of("notes", "\x1b")["body"] == text
    for flags in [], ["--json"], ["notes", "\x1b", "--as-of", "now"]:
        output = run("history", *flags).stdout
        assert "é" in output
        assert all(line.isprintable() for line in output.split("\n"))
    for arguments, message in [
        (["ntoes"], "did you mean `notes`"),
        (["--op", "upsert"], "not an operation"),
        (["--since", "yesterday"], "not a time"),
        (["--after", "x"], "not an event's id"),
        (["notes", "--as-of", "1h"], "TABLE and KEY"),
        (["--forget", "notes"], "TABLE and KEY"),
        (["--forget", "notes", "\x1b", "--since", "1h"], "leave one out"),
    ]:
        assert message in run("history", *arguments, expect=2).stderr
    history.freshet.stop()
    run("uninstall", "--yes")
    assert len(history.read()) == 2


@pytest.mark.engines("postgres")
def test_keep_leaves_what_later_events_need(database, new_history):
    database.run(ORDERS, "INSERT INTO orders VALUES (1, 'new'), (2, 'new')")
    history = new_history()
    history.start("orders", keep="1s")
    database.execute("DELETE FROM orders WHERE id = 2")
    history.freshet.wait()
    eventually(lambda: not history.read(), "every event to expire")
    assert history.read("--stats")[0]["events"] == 0
    history.freshet.stop()
    history.start("orders")
    assert history.as_of("orders", "1") == order(1, "new")
    assert history.as_of("orders", "2") is None
    refusal = history.freshet.run("history", "orders", "1", "--as-of", "1h", expect=1)
    assert "reaches back only to" in refusal.stderr
    database.execute("UPDATE orders SET status = 'paid'")
    assert history.changes() == [("update", "1", order(1, "new"), order(1, "paid"))]
    assert history.read()[0]["id"] == 4


@pytest.mark.engines("postgres")
def test_forget_removes_the_bytes_while_freshet_runs(database, new_history):
    database.run(ORDERS, "INSERT INTO orders SELECT n, 'new' FROM generate_series(1, 3000) n")
    history = new_history()
    history.start("orders")
    for turn in range(5):
        database.execute(f"UPDATE orders SET status = 'secret-' || id || '-{turn}' WHERE id < 99")
    history.freshet.wait()

    def stored():
        return b"".join(file.read_bytes() for file in history.file.parent.glob("*.sqlite*"))

    assert b"secret-7-" in stored()
    assert history.freshet.run("history", "--forget", "orders", "7").stdout == "forgot 6 events\n"
    assert b"secret-7-" not in stored()
    database.execute("UPDATE orders SET status = 'last' WHERE id = 8")
    assert history.changes("orders", "7") == []
    assert len(history.read("orders", "8")) == 7
    (stats,) = history.read("--stats")
    assert stats["events"] == len(history.read()) == 3000 + 5 * 98 - 6 + 1
    assert stats["transactions"]["max"] == 97


def request(port, route, headers=None, **query):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request("GET", f"/v1/history/{route}?{urlencode(query)}", headers=headers or {})
    return connection


def get(port, route, status=200, **query):
    with closing(request(port, route, **query)) as connection:
        response = connection.getresponse()
        assert response.status == status
        return json.load(response)


def followed(response, count):
    events = []
    for line in response:
        if line.startswith(b"id: "):
            event_id = int(line[4:].partition(b"@")[0])
        elif line.startswith(b"data: "):
            events.append(json.loads(line[6:]))
            assert events[-1]["id"] == event_id
            if len(events) == count:
                break
    return events


@pytest.fixture
def serve(new_history, cleanup):
    """serve(): a running history of `orders`, its HTTP port, and a function that follows it."""
    port = free_port()

    def follow(**options):
        return cleanup.enter_context(closing(request(port, "follow", **options))).getresponse()

    def start():
        history = new_history(http=f"127.0.0.1:{port}")
        history.start("orders")
        return history, port, follow

    return start


@pytest.mark.threads
@pytest.mark.sanitize
@pytest.mark.engines("postgres")
def test_http_pages_and_followers(database, serve, cleanup):
    database.run(ORDERS, "INSERT INTO orders SELECT n, 'new' FROM generate_series(1, 1500) n")
    history, port, follow = serve()
    idle = [follow() for _ in range(200)]
    assert {response.status for response in idle} == {200}
    live = follow(after="now")
    command = cleanup.enter_context(
        subprocess.Popen(
            [BINARY, "history", "--json", "--follow", "--after", "1400", "--limit", "400"],
            cwd=history.freshet.folder,
            stdout=subprocess.PIPE,
        )
    )
    cleanup.callback(command.kill)
    updates = [f"UPDATE orders SET status = 's{n}' WHERE id = {n % 3 + 1}" for n in range(300)]
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(database.run, *updates)
        whole = followed(follow(), 1800)
        writing.result()
    assert whole == history.read()
    assert followed(live, 300) == whole[1500:]
    assert followed(follow(headers={"Last-Event-ID": "1700"}, after=5), 100) == whole[1700:]
    timeline = [event for event in whole if event["key"] == "2"]
    assert followed(follow(table="orders", key="2"), 101) == timeline
    assert [json.loads(line) for line in command.communicate(timeout=60)[0].splitlines()] == whole[
        1400:
    ]

    for order_name, cursor, expected in ("asc", "after", whole), ("desc", "before", whole[::-1]):
        first = get(port, "events", order=order_name, limit=1000)
        second = get(port, "events", order=order_name, limit=1000, **{cursor: first["next"]})
        assert first["events"] + second["events"] == expected
        assert (second["next"], second["last_id"]) == (None, 1800)
    assert get(port, "events", txn=whole[-1]["txn"])["events"] == whole[-1:]
    row = get(port, "row", table="orders", key="2", as_of=timeline[5]["time"])
    assert (row["row"], row["event"]) == (timeline[5]["after"], timeline[5]["id"])
    assert get(port, "stats") == history.read("--stats")[0]
    assert "past the end" in get(port, "follow", 409, after=1801)["error"]["cause"]
    assert "not an event's id" in get(port, "follow", 400, after="1@x")["error"]["cause"]
    for mistake in {"key": "1"}, {"op": "x"}, {"order": "up"}, {"limit": 0}, {"after": -1}:
        assert get(port, "events", 400, **mistake)["error"]["cure"]
    history.freshet.stop()


@pytest.mark.engines("postgres")
def test_a_follower_is_not_moved_to_another_file_in_silence(database, serve):
    database.run(ORDERS, "INSERT INTO orders VALUES (1, 'new'), (2, 'new')")
    history, _, follow = serve()
    live = follow()
    first = {"Last-Event-ID": next(line[4:].strip() for line in live if line.startswith(b"id: "))}
    assert [event["id"] for event in followed(follow(headers=first), 1)] == [2]
    history.file.unlink()
    assert b"another history file" in live.read()
    eventually(history.file.exists, "a new file")
    assert len(history.changes()) == 2
    refusal = follow(headers=first)
    assert (refusal.status, b"another history file" in refusal.read()) == (409, True)


@pytest.mark.engines("mariadb")
def test_a_column_that_is_excluded_later_is_shown_nowhere(database, serve):
    database.run(ORDERS, "INSERT INTO orders VALUES (1, 'secret')")
    history, port, follow = serve()
    database.execute("UPDATE orders SET status = 'secret too'")
    assert history.changes()[-1][2:] == (order(1, "secret"), order(1, "secret too"))
    history.freshet.stop()
    history.freshet.defaults["tables"] = {"orders": {"exclude": ["status"]}}
    history.start("orders", backfill="off")

    events = history.read()
    assert (events[1]["before"], events[1]["after"]) == ({"id": 1}, {"id": 1})
    assert "secret" not in history.freshet.run("history").stdout
    assert get(port, "events")["events"] == events
    assert followed(follow(), len(events)) == events
    assert get(port, "row", table="orders", key="1")["row"] == {"id": 1}
