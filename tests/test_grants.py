"""The grants in docs/security.md are enough for each feature, and each of them is needed."""

import re
from pathlib import Path

import pytest

from gateway_support import Gateway
from harness import Session, assert_mirrored

PAGE = (Path(__file__).parents[1] / "docs" / "security.md").read_text()
FEATURES = {
    "Reading": {},
    "write: through or behind": {"write": "through"},
    "delete: row": {"write": "through", "delete": "row"},
    "write: behind": {"write": "behind", "delete": "row"},
}


def documented(database, user):
    """The page's statements, by feature."""
    title = "PostgreSQL" if database.is_postgres else "MySQL and MariaDB"
    section = PAGE.split(f"### {title}\n")[1].split("\n##")[0]
    section = re.sub(r"\bfreshet;|(?<=ROLE )freshet", lambda m: user + m[0][7:], section)
    section = re.sub(r"\bshop\b", database.name, section)
    groups = re.findall(r"^-- (.*)\n((?:[A-Z].*;\n)+)", section, re.MULTILINE)
    return {feature: lines.splitlines() for feature, lines in groups}


def revocations(statement):
    """One for each privilege that it gives."""
    if statement.startswith("ALTER"):
        return [statement.replace("REPLICATION", "NOREPLICATION")]
    privileges, target, user = re.fullmatch(r"GRANT (.*?)( ON .*|) TO (.*)", statement).groups()
    return [f"REVOKE {one}{target} FROM {user}" for one in privileges.split(", ")]


@pytest.mark.redis_settings(appendonly="yes")
def test_the_documented_grants(database, redis, freshet, cleanup):
    user = f"documented_{database.name}"
    database.run(
        "CREATE TABLE orders (id int PRIMARY KEY, n int)", "INSERT INTO orders VALUES (1, 1)"
    )
    source = {"url": database.url_for(user, "pw")}
    if database.is_postgres:
        database.run(f"CREATE USER {user} PASSWORD 'pw'", "CREATE PUBLICATION p FOR TABLE orders")
        source["publication"] = "p"
    else:
        database.execute(f"CREATE USER {user} IDENTIFIED BY 'pw'")
        cleanup.callback(Session(database.server).execute, f"DROP USER {user}")
    groups = documented(database, user)

    def grant(feature, **config):
        freshet.configure(**config)
        database.run(*groups[feature])
        for statement in groups.pop(feature):
            for revoke in revocations(statement):
                database.execute(revoke)
                assert freshet.run("check", expect=None).returncode == 2, (
                    f"it passes after {revoke}"
                )
                database.execute(statement)
        freshet.run("check")

    for number, (feature, entry) in enumerate(FEATURES.items(), start=2):
        config = {"name": "shop", "source": source, "keys": [{"table": "orders", **entry}]}
        grant(feature, **config)
        client = Gateway(freshet, cleanup, consistency="strong", **config).connect()
        database.execute(f"UPDATE orders SET n = {number} WHERE id = 1")
        assert client.hget("orders:1", "n") == str(number)
        if "write" in entry:
            client.hset(f"orders:{number}", "n", 1)
            client.hincrby(f"orders:{number}", "n", 1)
        if "delete" in entry:
            client.delete(f"orders:{number - 1}")
        client.execute_command("FRESHET.FLUSH")
        written = database.query("SELECT id, n FROM orders WHERE id > 1")
        assert written == ([(number, 2)] if entry else [])
        freshet.run("verify")
        freshet.stop()

    if database.is_postgres:
        config["source"] = source["url"]
        grant("Freshet's own publication", **config)
        freshet.start()
        freshet.wait()
        assert_mirrored(database, redis, "orders")
        freshet.stop()
    else:
        database.run(*groups.pop("freshet uninstall, after write: behind"))
    freshet.run("uninstall", "--yes")
    assert not groups
