"""Real pools, and the public ways to watch and steer them."""

import contextlib
import json
import os
import subprocess
import threading
import time
from concurrent.futures import Future

import grpc
import psutil

from opfarm_proto.machine import owner_secret_file
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_proto.v1.pool_pb2_grpc import PoolStub
from servers import MEMORY, OPFARM, PATIENCE, ServerProcess, until

NO_PROXY = [("grpc.enable_http_proxy", 0)]


class Farm(ServerProcess):
    """A pool on the CPU, or on the stand-in `cann`. `token` is an admin's, if it has tokens."""

    def __init__(self, devices, *flags, cann=None, env=(), token=None, ca=None, prefix=()):
        flags = ("--backend", "ascend" if cann else "cpu", "--devices", devices, "--memory", str(MEMORY), *flags)
        super().__init__(*map(str, flags), env=os.environ | (cann.env if cann else {}) | dict(env), prefix=prefix)
        self.cann, self.ca = cann, ca
        self.channel = self.channel_to(self.address)
        self.stub = PoolStub(self.channel)
        self.admin = {"metadata": bearer(token or owner_secret_file(self.address).read_text()), "timeout": PATIENCE}

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.channel.close()
        self.stop()

    def channel_to(self, address):
        if self.ca:
            return grpc.secure_channel(address, grpc.ssl_channel_credentials(self.ca.read_bytes()), NO_PROXY)
        return grpc.insecure_channel(address, NO_PROXY)

    def status(self):
        return self.stub.GetStatus(pb.GetStatusRequest(), **self.admin)

    def device(self, index):
        return self.status().devices[index]

    def drain(self, *devices, undo=False):
        self.stub.Drain(pb.DrainRequest(devices=devices, undo=undo), **self.admin)

    def evict(self, lease):
        self.stub.EndLease(pb.EndLeaseRequest(lease=lease), **self.admin)

    def only(self, *devices):
        self.drain()
        self.drain(*devices, undo=True)

    def is_idle(self):
        status = self.status()
        return not (status.holders or status.queue) and all(each.state == "ready" for each in status.devices)

    def queue(self, **options):
        """A future session, once it has joined the queue."""
        before = len(self.status().queue)
        future = background(self.connect, **options)
        until(lambda: len(self.status().queue) > before)
        return future

    def events(self, *names):
        lines = [json.loads(line) for line in self.log.split("\n")[:-1] if line.startswith("{")]
        return [line for line in lines if line["event"] in names]

    def double_grants(self):
        """The grants in the log that put an exclusive holder on a device with anyone else."""
        held, wrong = {}, []
        for event in self.events("grant", "release"):
            if event["event"] == "release":
                del held[event["lease"]]
                continue
            neighbours = [other for other in held.values() if set(other["devices"]) & set(event["devices"])]
            if neighbours and any(each["kind"] != "shared" for each in (event, *neighbours)):
                wrong.append(event)
            held[event["lease"]] = event
        return wrong

    def run(self, *arguments, **variables):
        return opfarm_command(*arguments, OPFARM_TARGET=self.address, **variables)

    @contextlib.contextmanager
    def start(self, *arguments, **options):
        """An `opfarm` command with pipes to its input and output, which is killed at the end of the block."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        env = os.environ | {"OPFARM_TARGET": self.address}
        with subprocess.Popen([*OPFARM, *map(str, arguments)], env=env, **pipes | options) as process:
            try:
                yield process
            finally:
                process.kill()

    @contextlib.contextmanager
    def borrowed(self):
        """For one test, which must leave no lease behind and no device granted twice."""
        logged = len(self.log)
        yield self
        if self.cann:
            self.cann.reset()
        self.drain(undo=True)
        until(self.is_idle)
        assert "Traceback" not in self.log[logged:]
        assert self.double_grants() == []


def opfarm_command(*arguments, **variables):
    command = [*OPFARM, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=PATIENCE)


def bearer(token):
    return [("authorization", f"Bearer {token}")]


def background(function, *arguments, **options):
    """Unlike an executor's, this thread cannot keep a failed test run from ending."""
    future = Future()

    def run():
        try:
            future.set_result(function(*arguments, **options))
        except BaseException as exception:
            future.set_exception(exception)

    threading.Thread(target=run, daemon=True).start()
    return future


def eventually(condition):
    """`until`, for what takes the keepalive's 25 s."""
    deadline = time.monotonic() + 2 * PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.1)


def is_gone(pid):
    try:
        process = psutil.Process(pid)
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
    except psutil.NoSuchProcess:
        return True


def works(session):
    return session.eq([1, 2], [1, 3]).tolist() == [True, False]
