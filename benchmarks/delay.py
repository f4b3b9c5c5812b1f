"""How full each transport keeps a link with a round trip of 20 ms, against a bare socket on the same link.

Two network namespaces of its own are joined by TUN devices, between which a process holds each packet back. It needs
Linux with user namespaces, and iproute2.
"""

import contextlib
import fcntl
import os
import select
import struct
import subprocess
import sys
import time
from collections import deque
from functools import partial
from pathlib import Path

import opfarm
from remote import MIB, operands
from remote_peers import arrow_flight, bare_socket
from timing import medians

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from servers import ServerProcess, until

ONE_WAY = 0.010
NEAR, FAR = "10.77.0.1", "10.77.0.2"
_TUNSETIFF, _TUN_WITHOUT_HEADER = 0x400454CA, 0x1001


def tun(name: str) -> int:
    descriptor = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
    fcntl.ioctl(descriptor, _TUNSETIFF, struct.pack("16sH22x", name.encode(), _TUN_WITHOUT_HEADER))
    return descriptor


def carry(near: int, far: int) -> None:
    held: deque[tuple[float, int, bytes]] = deque()
    while True:
        timeout = max(held[0][0] - time.monotonic(), 0) if held else None
        for source in select.select([near, far], [], [], timeout)[0]:
            with contextlib.suppress(BlockingIOError):
                while packet := os.read(source, 1 << 16):
                    held.append((time.monotonic() + ONE_WAY, far if source == near else near, packet))
        while held and held[0][0] <= time.monotonic():
            os.write(*held.popleft()[1:])


def join(stack: contextlib.ExitStack) -> tuple[str, ...]:
    """Make the far side and the link. The result is the prefix of a command that runs over there."""

    def started(*command: str, **options: object) -> subprocess.Popen:
        process = stack.enter_context(subprocess.Popen(command, **options))
        stack.callback(process.kill)
        return process

    island = started("unshare", "--net", "cat", stdin=subprocess.PIPE)
    until(lambda: os.readlink(f"/proc/{island.pid}/ns/net") != os.readlink("/proc/self/ns/net"))
    there, ends = ("nsenter", "--target", str(island.pid), "--net"), (tun("near"), tun("far"))
    subprocess.run(["ip", "link", "set", "far", "netns", str(island.pid)], check=True)
    for prefix, name, address in (((), "near", NEAR), (there, "far", FAR)):
        for words in ("link set lo up", f"addr add {address}/24 dev {name}", f"link set {name} mtu 65000 up"):
            subprocess.run([*prefix, "ip", *words.split()], check=True)
    started(sys.executable, __file__, *map(str, ends), pass_fds=ends)
    return there


def measure() -> None:
    with contextlib.ExitStack() as stack:
        there = join(stack)
        server = ServerProcess("--backend", "cpu", "--listen", f"{FAR}:0", "--insecure", prefix=there)
        stack.callback(server.stop)
        sessions = {name: stack.enter_context(server.connect(transport=name)) for name in ("tcp", "grpc")}
        assert [session.transport for session in sessions.values()] == list(sessions)
        calls = {name: session.isclose for name, session in sessions.items()}
        for name, peer in {"Flight": arrow_flight, "socket": bare_socket}.items():
            calls[name] = stack.enter_context(peer(host=FAR, prefix=there))
        a, b = operands(16 * MIB)
        small = operands(1024)

        def submit(session: opfarm.Session) -> object:
            return [future.result() for future in [session.submit("aclnnEqTensor", *small) for _ in range(100)]]

        def sequence(session: opfarm.Session, x: opfarm.Tensor, out: opfarm.Tensor) -> object:
            for _ in range(10):
                session.eq(x.copy_(small[0]), small[1], out=out)
            return out.numpy()

        for case, contenders in {
            "isclose, 2 x 16 MiB": {name: partial(call, a, b) for name, call in calls.items()},
            "upload, 16 MiB": {name: partial(session.upload, a) for name, session in sessions.items()},
            "numpy, 16 MiB": {name: session.upload(a).numpy for name, session in sessions.items()},
            "isclose, 2 x 4 KiB": {name: partial(call, *small) for name, call in calls.items()},
            "100 submits of 2 x 4 KiB": {name: partial(submit, session) for name, session in sessions.items()},
            "10 copy_, 10 eq and a read": {
                name: partial(sequence, session, session.upload(small[0]), session.empty(1024, "bool"))
                for name, session in sessions.items()
            },
        }.items():
            times = medians(contenders, turns=2, calls=2, budget=10)
            print(f"{case:28}" + "".join(f"{name:>8} {seconds * 1e3:4.0f} ms" for name, seconds in times.items()))


if __name__ == "__main__":
    if len(sys.argv) == 3:
        carry(*map(int, sys.argv[1:]))
    elif len(sys.argv) == 2:
        measure()
    else:
        command = ["unshare", "--user", "--map-root-user", "--net", sys.executable, __file__, "inside"]
        sys.exit(subprocess.call(command))
