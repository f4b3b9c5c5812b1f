import grpc
import pytest

from pool.farm import NO_PROXY
from raw import RawSession


@pytest.fixture
def carried(transport, cpu_session):
    """A session on the CPU, over each transport."""
    assert cpu_session.transport == transport
    return cpu_session


@pytest.fixture
def raw(cpu_server):
    with grpc.insecure_channel(cpu_server.address, NO_PROXY) as channel, RawSession(channel) as session:
        yield session
