"""Whose process a command believes, on the socket that any user of the machine can listen on."""

import os
import pwd
import shutil

import pytest

from harness import eventually
from harness.freshet import BINARY
from harness.process import Process
from workload import create_items, pipeline

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0, reason="only root can run another user's process"
)


@pytest.mark.engines("mariadb")
def test_root_believes_only_the_owner_of_the_config_or_of_the_data(database, new_freshet, cleanup):
    create_items(database, 1)
    nobody = pwd.getpwnam("nobody")
    root, other = (new_freshet(source=database.url, history={"tables": "t"}) for _ in range(2))
    root.configure(name="test")
    other.configure(name="test")
    os.chown(other.folder, nobody.pw_uid, -1)
    program = shutil.copy(BINARY, other.folder)
    cleanup.callback(Process([program, "run"], other.log_file, user=nobody).stop)
    eventually(lambda: "following the log" in other.log, "the other user's process")

    refusal = f"a process of another user, with the id {nobody.pw_uid}"
    assert refusal in root.run("wait", "--timeout", "100ms", expect=1).stderr
    assert refusal in root.run("status", expect=1).stdout
    assert refusal in root.run("uninstall", "--yes", expect=1).stderr

    root.configure(data_dir=str(other.folder / "freshet-data"))
    root.wait()
    root.configure(name="test")
    os.chown(root.config_file, nobody.pw_uid, -1)
    assert pipeline(root)["state"] == "streaming"
