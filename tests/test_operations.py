"""The configs and the alerts of docs/operations.md."""

import re

import pytest
import yaml

from harness import eventually
from harness.process import REPOSITORY
from http_support import Api

PAGE = (REPOSITORY / "docs" / "operations.md").read_text()


@pytest.mark.engines("postgres")
@pytest.mark.redis_settings(appendonly="yes")
def test_old_keys_are_adopted_and_the_alerts_name_real_metrics(database, redis, freshet):
    database.run(
        "CREATE TABLE persons (person_id INT PRIMARY KEY, first TEXT)",
        "CREATE TABLE cars (car_id INT PRIMARY KEY, color TEXT)",
        "CREATE TABLE invoice (id INT PRIMARY KEY, country TEXT)",
        "ALTER TABLE invoice REPLICA IDENTITY FULL",
        "INSERT INTO persons VALUES (1, 'Ada')",
        "INSERT INTO cars VALUES (1, 'red')",
        "INSERT INTO invoice VALUES (1, 'Peru')",
    )
    client = redis.client
    for key in ("person:1", "person:2", "car:1", "invoice:id:1"):
        client.hset(key, "old", "value")
    client.sadd("invoices:Peru", 1, 7)

    configs = re.findall(r"```yaml\n(.*?)```", PAGE, re.S)
    api = Api(freshet, keys=[key for text in configs for key in yaml.safe_load(text)["keys"]])
    freshet.wait()
    assert client.hgetall("person:1") == {b"person_id": b"1", b"first": b"Ada"}
    assert client.hgetall("car:1") == {b"car_id": b"1", b"color": b"red"}
    assert client.hgetall("invoice:id:1") == {b"id": b"1", b"country": b"Peru"}
    assert client.smembers("invoices:Peru") == {b"1"}
    assert not client.exists("person:2")

    freshet.run("verify")
    [group] = yaml.safe_load((REPOSITORY / "packaging" / "alerts.yml").read_text())["groups"]
    assert [rule["alert"] for rule in group["rules"]] == re.findall(
        r"^\| `(Freshet\w+)", PAGE, re.M
    )
    expressions = " ".join(rule["expr"] for rule in group["rules"])
    named = {*re.findall(r"freshet_\w+", expressions), *re.findall(r'state="\w+"', expressions)}
    eventually(lambda: named <= set(re.findall(r'\w+="\w+"|\w+', api.get("/metrics").text)))
