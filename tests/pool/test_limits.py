"""The limits on sessions and waiters."""

import resource
from contextlib import ExitStack, closing

import grpc
import pytest

import opfarm
from opfarm_proto.v1 import pool_pb2 as pb
from opfarm_proto.v1.pool_pb2_grpc import PoolStub
from opfarm_server import limits
from opfarm_server.server import Server
from opfarm_server.settings import Settings
from pool.farm import NO_PROXY, Farm, background, works
from servers import PATIENCE, until


def test_a_full_device_makes_callers_wait_and_a_full_queue_refuses_them(monkeypatch):
    monkeypatch.setattr(limits, "SESSIONS", 2)
    monkeypatch.setattr(limits, "WAITERS", 1)
    with closing(Server(Settings("127.0.0.1:0"))) as server, opfarm.connect(server.address) as session:
        with opfarm.connect(server.address):
            waiter = background(opfarm.connect, server.address)
            until(lambda: server.status().queue)
            with pytest.raises(opfarm.QuotaExceeded, match="queue is full"):
                opfarm.connect(server.address)
            assert works(session)
        waiter.result(PATIENCE).close()


def test_the_queue_is_not_bound_by_a_low_default_limit_on_open_files():
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    with ExitStack() as stack:
        resource.setrlimit(resource.RLIMIT_NOFILE, (128, usual[1]))
        try:
            farm = stack.enter_context(Farm("0"))
        finally:
            resource.setrlimit(resource.RLIMIT_NOFILE, usual)
        farm.drain()
        calls = []
        for _ in range(150):
            channel = grpc.insecure_channel(farm.address, [*NO_PROXY, ("grpc.use_local_subchannel_pool", 1)])
            calls.append(PoolStub(stack.enter_context(channel)).OpenSession(pb.OpenSessionRequest(), timeout=PATIENCE))
            assert next(calls[-1]).queued.place == len(calls)
