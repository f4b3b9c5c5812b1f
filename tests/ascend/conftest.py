import contextlib

import pytest

from servers import on_a_standin


@pytest.fixture
def cann(shared_standin, standin_server):
    yield shared_standin[0]
    shared_standin[0].reset()


@pytest.fixture
def card(standin_server):
    """A session on the shared stand-in."""
    with standin_server.connect() as session:
        yield session


@pytest.fixture
def own_standin(tmp_path):
    """Starts a stand-in with the given options, and a server on it."""
    with contextlib.ExitStack() as stack:
        yield lambda *flags, **options: stack.enter_context(on_a_standin(tmp_path, *flags, **options))
