import pytest

from pool.farm import Farm
from standin import StandIn


@pytest.fixture(scope="session")
def shared_cards(tmp_path_factory):
    cann = StandIn(tmp_path_factory.mktemp("cards"), devices=4, delay_ms=1)
    with Farm("0-1", cann=cann, env={"ASCEND_RT_VISIBLE_DEVICES": "2,3"}) as farm:
        yield farm


@pytest.fixture
def cards(shared_cards):
    """Devices 0 and 1 are the stand-in's cards 2 and 3."""
    with shared_cards.borrowed():
        yield shared_cards
