"""Network namespaces, joined by links that can lose packets.

The whole run is in a namespace of its own, where the servers and clients are, and each Freshet is
in another. Nothing is changed on the machine's own network, and a namespace ends with its last
process. Every address is a loopback one, so that a Redis node may call itself 127.0.0.1.
"""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from ipaddress import IPv4Network
from pathlib import Path

from harness import eventually
from harness.process import HOST, Process

# Put before a command, it runs that with a new network, and the right to arrange it.
ISOLATED = ["unshare", "--net", *(["--map-current-user", "--keep-caps"] if os.geteuid() else [])]
ISLANDS = IPv4Network("127.1.0.0/24")


def is_isolated() -> bool:
    """Whether this process has a network that nobody has used: only `lo`, and that is down."""
    links = subprocess.check_output(["ip", "-oneline", "link", "show", "up"], text=True)
    return not links


def _arrange(enter: Sequence[str], *commands: str) -> None:
    subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


def _route_loopback(enter: Sequence[str]) -> None:
    setting = "/proc/sys/net/ipv4/conf/all/route_localnet"
    subprocess.run([*enter, "tee", setting], input=b"1", stdout=subprocess.DEVNULL, check=True)


class Network:
    """Takes over this process's network, which must be isolated."""

    def __init__(self) -> None:
        assert is_isolated(), f"partitions need a process started by `{' '.join(ISOLATED)}`"
        _route_loopback([])
        _arrange(
            [],
            "link set lo up",
            f"address add {HOST}/32 dev lo",
            f"address delete {HOST}/8 dev lo",
            # A partition's rules must come before delivery.
            "rule add priority 100 table local",
            "rule delete priority 0",
        )
        self._islands = 0

    def add_island(self, stack: ExitStack) -> "Island":
        self._islands += 1
        return Island(stack, self._islands)


class Island:
    """A namespace at `address`, where 127.0.0.1 is the servers'. It ends with `stack`."""

    def __init__(self, stack: ExitStack, number: int) -> None:
        self.address = str(ISLANDS[number])
        keeper = Process(["unshare", "--net", "sleep", "infinity"], Path(os.devnull))
        stack.callback(keeper.kill)
        own, other = Path("/proc/self/ns/net"), Path(f"/proc/{keeper.pid}/ns/net")
        eventually(lambda: other.readlink() != own.readlink(), "a new network namespace")
        self.enter = ["nsenter", f"--net={other}"]
        link = f"island{number}"
        _arrange(
            [],
            f"link add {link} up type veth peer name mainland netns {keeper.pid}",
            f"route add {self.address}/32 dev {link} src {HOST}",
        )
        _route_loopback(self.enter)
        _arrange(
            self.enter,
            f"address add {self.address}/32 dev mainland",
            "link set mainland up",
            f"route add {HOST}/32 dev mainland src {self.address}",
        )

    @contextmanager
    def partitioned(self, ports: Sequence[int], *, one_way: bool = False) -> Iterator[None]:
        """Packets to and from those servers vanish, or with `one_way` only their replies do."""
        matches = [f"to {self.address} sport {port}" for port in ports]
        if not one_way:
            matches += [f"from {self.address} dport {port}" for port in ports]
        _arrange([], *(f"rule add priority 10 {match} blackhole" for match in matches))
        yield
        _arrange([], *(f"rule delete priority 10 {match} blackhole" for match in matches))
