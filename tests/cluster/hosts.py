"""A real etcd, and real servers that form a pool through it."""

import base64
import contextlib
import json
import os
import shutil
import socket
import ssl
import subprocess
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from pool.farm import Farm, background
from servers import until


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class EtcdServer:
    """With `tls`, a pair of certificate and key, it wants that certificate of its clients too."""

    def __init__(self, folder, tls=None, host="127.0.0.1"):
        if not shutil.which("etcd"):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("etcd is not installed")
        self._data, self._process, self._context = folder / "etcd", None, None
        self.url, peer = f"{'https' if tls else 'http'}://{host}:{free_port()}", f"http://127.0.0.1:{free_port()}"
        self._command = ["etcd", f"--data-dir={self._data}", "--heartbeat-interval=20", "--election-timeout=200"]
        self._command += [f"--{flag}={self.url}" for flag in ("listen-client-urls", "advertise-client-urls")]
        self._command += [f"--{flag}={peer}" for flag in ("listen-peer-urls", "initial-advertise-peer-urls")]
        self._command += [f"--initial-cluster=default={peer}"]
        if tls:
            self._command += [f"--cert-file={tls[0]}", f"--key-file={tls[1]}", f"--trusted-ca-file={tls[0]}"]
            self._context = ssl.create_default_context(cafile=tls[0])
            self._context.load_cert_chain(*tls)

    def start(self):
        self._process = subprocess.Popen(self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        until(self._answers)
        return self

    def stop(self, wipe=False):
        if self._process:
            self._process.kill()
            self._process.wait()
        if wipe:
            shutil.rmtree(self._data)

    def call(self, path, **fields):
        body = json.dumps({name: base64.b64encode(value.encode()).decode() for name, value in fields.items()})
        opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self._context)
        )
        with opener.open(f"{self.url}/v3/{path}", body.encode(), timeout=5) as answer:
            return json.load(answer)

    def records(self, prefix):
        found = self.call("kv/range", key=prefix, range_end=f"{prefix}~").get("kvs", ())
        return {base64.b64decode(kv["key"]).decode(): json.loads(base64.b64decode(kv["value"])) for kv in found}

    def revision(self):
        return self.call("maintenance/status")["header"]["revision"]

    def _answers(self):
        with contextlib.suppress(OSError):
            return self.call("kv/range", key="-")


class Hosts(contextlib.ExitStack):
    """The first host to be added leads."""

    def __init__(self, etcd, pool="default"):
        super().__init__()
        self.etcd, self.pool, self.all = etcd, pool, []

    def add(self, *flags, devices="0", **options):
        host = self.enter_context(Farm(devices, "--etcd", self.etcd.url, "--pool", self.pool, *flags, **options))
        self.all.append(host)
        return host

    def add_three(self, *flags, **options):
        """Each has the label n=0, 1 or 2."""
        first = self.add("--labels", "n=0", *flags, **options)
        with ThreadPoolExecutor() as threads:
            hosts = [first, *threads.map(lambda n: self.add("--labels", f"n={n}", *flags, **options), (1, 2))]
        united(*hosts)
        return hosts


def following(host):
    """The leader that the host's log last said it follows, if it has not lost it since."""
    lines = [line for line in host.log.splitlines() if "following the leader" in line or "grants for itself" in line]
    return lines[-1].split()[-1] if lines and "following" in lines[-1] else None


def united(*hosts):
    """Wait until these hosts follow one of themselves, and know of no other. Returns the leader."""

    def leader():
        addresses, leaders = {host.address for host in hosts}, set(map(following, hosts))
        known = all({each.address for each in host.status().hosts} == addresses for host in hosts)
        return known and len(leaders) == 1 and next((host for host in hosts if host.address in leaders), None)

    return until(leader)


def queue(observer, connect, *arguments, **options):
    """A future exclusive session, once the pool shows it waiting."""
    before = len(observer.status().queue)
    future = background(connect, *arguments, exclusive=True, **options)
    until(lambda: len(observer.status().queue) > before)
    return future
