"""MySQL and MariaDB."""

import contextlib
import fcntl
import getpass
import hashlib
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import pymysql
from pymysql.constants import CLIENT

from harness.certificates import Identity
from harness.database import PASSWORD, POWER_USER, USER, DatabaseServer, Session, SqlError
from harness.process import CACHE, Process, eventually
from harness.server import Settings, copy_folder, find_program
from harness.values import Kind, Row, Value

_COMMON: Settings = {
    "server_id": 1,
    "log_bin": "binlog",
    "binlog_format": "ROW",
    "binlog_row_metadata": "FULL",
    "character_set_server": "utf8mb4",
    "default_time_zone": "+00:00",
    "max_allowed_packet": "256M",
    "max_connections": 500,
    "skip_name_resolve": "ON",
    "performance_schema": "OFF",
    "sync_binlog": 0,
    # Written at commit but not synced, which survives kill -9.
    "innodb_flush_log_at_trx_commit": 2,
    "innodb_doublewrite": 0,
    "innodb_buffer_pool_size": "64M",
    "innodb_use_native_aio": 0,
}
_DEFAULTS: dict[str, Settings] = {
    "mysql": {
        **_COMMON,
        "gtid_mode": "ON",
        "enforce_gtid_consistency": "ON",
        "mysqlx": "OFF",
        "innodb_flush_method": "nosync",
        "innodb_redo_log_capacity": "32M",
    },
    "mariadb": {**_COMMON, "innodb_flush_method": "nosync", "innodb_log_file_size": "32M"},
}
_CREATE_USER = f"""SET sql_log_bin = 0;
CREATE USER IF NOT EXISTS '{USER}'@'%' IDENTIFIED BY '{PASSWORD}';
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO '{USER}'@'%';
CREATE USER IF NOT EXISTS '{POWER_USER}'@'%' IDENTIFIED BY '{PASSWORD}';
GRANT ALL ON *.* TO '{POWER_USER}'@'%';
CREATE USER IF NOT EXISTS 'root'@'127.0.0.1';
GRANT ALL ON *.* TO 'root'@'127.0.0.1' WITH GRANT OPTION;
"""

_KINDS = {
    r"(tiny|small|medium|big)?int|decimal|bit|year": Kind.NUMBER,
    r"float": Kind.FLOAT32,
    r"double": Kind.FLOAT64,
    r"json": Kind.JSON,
    r"(var)?binary|\w*blob|vector|geom\w+|(multi)?(point|linestring|polygon)": Kind.BINARY,
}


class MysqlServer(DatabaseServer):
    """A setting whose value is None is passed as a bare flag, such as `skip_log_bin`."""

    scheme = "mysql"
    first_user = "root"

    def __init__(self, name: str, settings: Settings) -> None:
        self.engine = "mariadb" if name == "mariadb" else "mysql"
        if self.engine == "mariadb":
            self._program = find_program(name, "mariadbd", "/usr/sbin")
        else:
            self._program = find_program(name, "mysqld")
        self._primary: Self | None = None  # To follow once started.
        super().__init__(name, settings)

    def connect(self, database: str | None = None, **options: Any) -> Any:
        options.setdefault("user", self.first_user)
        options.setdefault("port", self.port)
        return pymysql.connect(
            host=self.host,
            database=database,
            autocommit=True,
            ssl_disabled=True,
            max_allowed_packet=1 << 30,
            client_flag=CLIENT.MULTI_STATEMENTS,
            **options,
        )

    def quote(self, identifier: str) -> str:
        return "`" + identifier.replace("`", "``") + "`"

    def drop_database(self, name: str) -> None:
        with Session(self) as admin:
            sessions = "SELECT id FROM information_schema.processlist WHERE db = %s"
            for (session,) in admin.query(sessions, [name]):
                with contextlib.suppress(*SqlError):  # It may have ended by itself.
                    admin.execute(f"KILL {session}")
            spelling = "FORMAT='SQL'" if self.engine == "mariadb" else "CONVERT XID"
            for format_id, length, _, xid in admin.query(f"XA RECOVER {spelling}"):
                with contextlib.suppress(*SqlError):
                    admin.execute(f"XA ROLLBACK {self._spell_xid(format_id, length, xid)}")
            admin.run("SET foreign_key_checks = 0", f"DROP DATABASE IF EXISTS {self.quote(name)}")

    def primary_key(self, database: str, table: str) -> list[str]:
        with Session(self, database) as session:
            keys = f"SHOW KEYS FROM {self.quote_table(table)} WHERE Key_name = 'PRIMARY'"
            return [part[4] for part in session.query(keys)]

    def select_all(self, database: str, table: str, where: str) -> list[Row]:
        types = self._column_types(database, table)
        kinds = [_kind_of(sql_type) for sql_type in types.values()]
        fixes = [_text_fix(sql_type) for sql_type in types.values()]
        # SELECT prints a FLOAT with only six digits.
        columns = ", ".join(
            f"CAST({name} AS DOUBLE)" if kind in (Kind.FLOAT32, Kind.FLOAT64) else name
            for name, kind in zip(map(self.quote, types), kinds, strict=True)
        )
        with self.connect(database, use_unicode=False, conv={}) as raw, raw.cursor() as cursor:
            cursor.execute("SET time_zone = '+00:00', sql_mode = ''")
            cursor.execute(f"SELECT {columns} FROM {self.quote_table(table)} WHERE {where}")
            return [
                {
                    name: None if cell is None else Value(kind, fix(cell))
                    for name, kind, fix, cell in zip(types, kinds, fixes, row, strict=True)
                }
                for row in cursor
            ]

    def new_replica(self) -> Self:
        replica = type(self)(self.name, self.settings)
        replica.settings.update(server_id=replica.port, read_only="ON", log_slave_updates="ON")
        replica._primary = self
        return replica

    def follow(self, primary: Self) -> None:
        self.settings["read_only"] = "ON"
        if not self.running or "log_slave_updates" not in self.settings:
            self.restart(log_slave_updates="ON")
        if self.engine == "mariadb":
            change = f"""SET GLOBAL gtid_slave_pos = @@gtid_current_pos;
                CHANGE MASTER TO master_host = '{primary.host}', master_port = {primary.port},
                master_user = 'root', master_use_gtid = slave_pos, master_connect_retry = 1"""
        else:
            change = f"""CHANGE REPLICATION SOURCE TO source_host = '{primary.host}',
                source_port = {primary.port}, source_user = 'root', source_auto_position = 1,
                source_connect_retry = 1"""
        with Session(self) as admin:
            admin.run("SET GLOBAL read_only = ON", "STOP REPLICA", change, "START REPLICA")

    def catch_up(self, primary: Self) -> None:
        logged = "gtid_binlog_pos" if self.engine == "mariadb" else "gtid_executed"
        wait = "MASTER_GTID_WAIT" if self.engine == "mariadb" else "WAIT_FOR_EXECUTED_GTID_SET"
        with Session(primary) as ahead, Session(self) as behind:
            end = ahead.scalar(f"SELECT @@global.{logged}")
            eventually(lambda: behind.scalar(f"SELECT {wait}(%s, 1)", [end]) == 0, "the replica")

    def stop_following(self) -> None:
        with Session(self) as admin:
            admin.run("STOP REPLICA", "RESET REPLICA ALL")

    def promote(self) -> None:
        self.stop_following()
        self._set_read_only("OFF")

    def demote(self) -> None:
        self._set_read_only("ON")

    def serve_tls(self, identity: Identity) -> None:
        cert, key, ca = self._install_identity(identity)
        if "ssl_cert" in self.settings:
            reload = "FLUSH SSL" if self.engine == "mariadb" else "ALTER INSTANCE RELOAD TLS"
            # MySQL takes an expired certificate only as it starts.
            with Session(self) as admin, contextlib.suppress(*SqlError):
                admin.execute(reload)
                return
        self.restart(ssl_cert=cert, ssl_key=key, ssl_ca=ca)

    def _set_read_only(self, value: str) -> None:
        self.settings["read_only"] = value
        with Session(self) as admin:
            admin.execute(f"SET GLOBAL read_only = {value}")

    def _set_up_database(self, name: str) -> None:
        database = self.quote(name)
        with Session(self) as admin:
            admin.execute(f"GRANT SELECT, INSERT, UPDATE, DELETE ON {database}.* TO {USER}")
            for table in ("freshet_test_applied", "freshet_test_rejected"):
                admin.execute(f"GRANT CREATE, DROP ON {database}.{table} TO {USER}")

    def _provision(self) -> None:
        if self._primary:
            self.follow(self._primary)

    def _column_types(self, database: str, table: str) -> dict[str, str]:
        """The SQL type of each column of SELECT *."""
        with self.connect(database) as connection, connection.cursor() as cursor:
            cursor.execute(f"SHOW COLUMNS FROM {self.quote_table(table)}")
            types = {column[0]: column[1] for column in cursor}
            cursor.execute(f"SHOW CREATE TABLE {self.quote_table(table)}")
            definition = cursor.fetchone()[1]
            cursor.execute(f"SELECT * FROM {self.quote_table(table)} LIMIT 0")
            names = [column[0] for column in cursor.description]
        # MariaDB's JSON is LONGTEXT with a check.
        checked = {n for n in names if f" CHECK (json_valid({self.quote(n)}))" in definition}
        return {name: "json" if name in checked else types[name] for name in names}

    def _spell_xid(self, format_id: int, global_length: int, xid: str | bytes) -> str:
        text = xid.decode() if isinstance(xid, bytes) else xid
        if self.engine == "mariadb":
            return text
        digits = text.removeprefix("0x")
        return f"X'{digits[: 2 * global_length]}', X'{digits[2 * global_length :]}', {format_id}"

    def _initialise(self) -> None:
        """Copies a data folder that is made once for each build of the server."""
        recipe = repr((self._program.stat().st_mtime, _DEFAULTS[self.engine]))
        template = CACHE / "data" / f"{self.name}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
        template.parent.mkdir(parents=True, exist_ok=True)
        with (template.parent / f"{self.name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not template.exists():
                self._make_template(template)
        copy_folder(template, self.data)

    def _make_template(self, template: Path) -> None:
        draft = template.with_name(template.name + "-draft")
        shutil.rmtree(draft, ignore_errors=True)
        if self.engine == "mariadb":
            program, mode = "mariadb-install-db", ["--auth-root-authentication-method=normal"]
            mode.append("--skip-test-db")
        else:
            program, mode = str(self._program), ["--initialize-insecure"]
        options = _options({**_DEFAULTS[self.engine], "datadir": draft, "tmpdir": self.folder})
        done = subprocess.run([program, *options, *mode], capture_output=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"{program} failed:\n{(done.stdout + done.stderr).decode()}")
        # Without these, each copy gets a server UUID of its own and starts with an empty log.
        for file in [*draft.glob("auto.cnf"), *draft.glob("binlog.*")]:
            file.unlink()
        draft.rename(template)

    def _spawn(self) -> Process:
        init_file = self.folder / "init.sql"
        init_file.write_text(_CREATE_USER)
        own = {
            "datadir": self.data,
            "tmpdir": self.folder,
            "socket": self.folder / "socket",
            "bind_address": self.host,
            "port": self.port,
            "init_file": init_file,
        }
        options = _options({**_DEFAULTS[self.engine], **own, **self.settings})
        return Process([self._program, *options], self.log_file)


def _options(settings: Settings) -> list[str]:
    flags = [
        f"--{name.replace('_', '-')}" + ("" if value is None else f"={value}")
        for name, value in settings.items()
    ]
    return ["--no-defaults", f"--user={getpass.getuser()}", *flags]


def _kind_of(sql_type: str) -> Kind:
    kinds = (kind for pattern, kind in _KINDS.items() if re.match(rf"({pattern})\b", sql_type))
    return next(kinds, Kind.TEXT)


def _text_fix(sql_type: str) -> Callable[[bytes], bytes]:
    """Undoes what SELECT does to disguise a value of this type."""
    if sql_type.startswith("bit"):
        return lambda cell: b"%d" % int.from_bytes(cell, "big")
    if sql_type.endswith("zerofill"):
        return lambda cell: re.sub(rb"^0+(?=[0-9])", b"", cell)
    return bytes
