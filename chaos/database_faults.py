"""Commits that wait for a replica, and a replica that takes over with every acknowledged one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from chaos.deployment import Deployment
from chaos.workload import Workload, address_of
from harness import Database, DatabaseServer, Session, eventually, free_port


@contextmanager
def commits_held(database: Database) -> Iterator[None]:
    """Commits wait for a replica that does not exist: they are in the log, but not visible."""
    _require_replica(database, True)
    yield
    _require_replica(database, False)


@contextmanager
def database_switched(deployment: Deployment, clients: Workload) -> Iterator[None]:
    """As planned. MySQL turns read-only and keeps its connections; PostgreSQL shuts down."""
    old, new = _primary_and_replica(deployment)
    if deployment.database.is_postgres:
        new.catch_up(old)
        old.stop()
    else:
        old.demote()
        new.catch_up(old)
    _promote(deployment, clients, new)
    yield
    old.follow(new)


@contextmanager
def database_lost(deployment: Deployment, clients: Workload) -> Iterator[None]:
    """kill -9, under synchronous replication: its log may end in commits that the replica lacks."""
    old, new = _primary_and_replica(deployment)
    database = deployment.database
    # What the old primary starts again from. PostgreSQL's is copied when it follows.
    backup = None if database.is_postgres else new.backup()
    _replicate_synchronously(database, new)
    new.catch_up(old)
    old.kill()
    if not database.is_postgres:
        _apply_relay_log(new)
    _promote(deployment, clients, new)
    yield
    if backup:
        (backup / "auto.cnf").unlink(missing_ok=True)  # The server's UUID.
        old.settings.update(server_id=free_port(), read_only="ON")  # Any unused number.
        old.restore(backup)
        shutil.rmtree(backup)
    old.follow(new)


def _primary_and_replica(deployment: Deployment) -> tuple[DatabaseServer, DatabaseServer]:
    primary = deployment.database.server
    return primary, next(each for each in deployment.database_servers if each is not primary)


def _promote(deployment: Deployment, clients: Workload, replica: DatabaseServer) -> None:
    deployment.database.close()
    deployment.database = deployment.database.on(replica)
    clients.ask(f"source {address_of(deployment.database)}")
    replica.promote()


def _require_replica(database: Database, required: bool) -> None:
    if database.is_postgres:
        standby = "walreceiver" if required else ""  # What a physical standby calls itself.
        database.run(
            f"ALTER SYSTEM SET synchronous_standby_names = '{standby}'", "SELECT pg_reload_conf()"
        )
        return
    semi_sync = f"GLOBAL rpl_semi_sync_{'source' if database.engine == 'mysql' else 'master'}"
    if required:
        database.execute(f"SET {semi_sync}_wait_point = AFTER_SYNC")
    database.execute(f"SET {semi_sync}_enabled = {int(required)}")


def _replicate_synchronously(database: Database, replica: DatabaseServer) -> None:
    waited_for = "SELECT 1, 1 FROM pg_stat_replication WHERE sync_state = 'sync'"
    if not database.is_postgres:
        ours, theirs = ("source", "replica") if database.engine == "mysql" else ("master", "slave")
        waited_for = f"SHOW STATUS LIKE 'Rpl_semi_sync_{ours}_clients'"
        with Session(replica) as admin:
            admin.run("STOP REPLICA", f"SET GLOBAL rpl_semi_sync_{theirs}_enabled = 1")
            admin.execute("START REPLICA")
        replica.catch_up(database.server)
    _require_replica(database, True)
    eventually(lambda: any(int(n) for _, n in database.query(waited_for)), "a synchronous replica")


def _apply_relay_log(replica: DatabaseServer) -> None:
    """Returns once it has noticed that its primary is gone, and applied all that it received."""
    names = ("Replica_IO_Running", "Retrieved_Gtid_Set", "WAIT_FOR_EXECUTED_GTID_SET")
    if replica.engine == "mariadb":
        names = ("Slave_IO_Running", "Gtid_IO_Pos", "MASTER_GTID_WAIT")
    receiving, received, wait = names
    with Session(replica) as admin, admin.connection.cursor() as cursor:

        def status(name: str) -> Any:
            cursor.execute("SHOW REPLICA STATUS")
            return cursor.fetchone()[[column[0] for column in cursor.description].index(name)]

        eventually(lambda: status(receiving) != "Yes", "the replica to lose its primary")
        assert admin.scalar(f"SELECT {wait}(%s, 60)", [status(received)]) == 0
