"""The scheduler's promises, judged from its inputs and its grants alone."""

from hypothesis import given, settings
from hypothesis import strategies as st

from opfarm_server.pool.scheduler import Offer, Want, schedule

ROOM = 3  # Sessions on a device.

kinds = st.tuples(st.sampled_from(["a2", "a3"]), st.sampled_from(["cpu", "ascend"]), st.sampled_from([1, 2]))
asks = st.fixed_dictionaries(
    {
        "priority": st.integers(-1, 1),
        "exclusive": st.booleans(),
        "devices": st.sampled_from([1, 1, 1, 2, 3]),
        "soc": st.sampled_from(["", "", "a2", "a3"]),
        "backend": st.sampled_from(["", "", "", "cpu"]),
        "memory": st.sampled_from([0, 0, 2]),
    }
).map(lambda ask: ask | {"exclusive": ask["exclusive"] or ask["devices"] > 1})
loads = st.sampled_from([(0, ROOM), (0, ROOM), (1, ROOM - 1), (2, ROOM - 2), (ROOM, 0), (1, 0), (0, 0)])


def could_use(want, offer, offers):
    def fits(offer):
        wrong_kind = (want.soc and want.soc != offer.soc) or (want.backend and want.backend != offer.backend)
        return not wrong_kind and offer.memory >= want.memory

    return fits(offer) and sum(map(fits, offers)) >= want.devices


def is_ahead(one, other):
    return one.priority > other.priority or (one.priority == other.priority and one.id < other.id)


def judge(offers, wants, grants):
    left = [want for want in wants if want.id not in grants]
    for want in wants:
        assert want.id not in grants or len(set(grants[want.id])) == want.devices
    for offer in offers:
        given_to = [want for want in wants if offer.id in grants.get(want.id, ())]
        assert len(given_to) <= offer.places
        hopeful = [want for want in left if could_use(want, offer, offers)]
        for want in given_to:
            assert could_use(want, offer, offers)
            assert not want.exclusive or offer.holders + len(given_to) == 1, "an exclusive device is shared"
            assert not any(is_ahead(other, want) for other in hopeful), "a waiter was overtaken"
        if offer.places and not offer.holders and not given_to:
            for want in hopeful:
                if not any(is_ahead(other, want) for other in hopeful):
                    # It is kept for its first hopeful, which must still lack some other device.
                    assert len(free_for(want, offers, left, grants)) < want.devices, "an empty device stays idle"


def free_for(want, offers, left, grants):
    granted = {index for indices in grants.values() for index in indices}
    return [
        offer
        for offer in offers
        if offer.places and not offer.holders and offer.id not in granted and could_use(want, offer, offers)
        if not any(is_ahead(other, want) and could_use(other, offer, offers) for other in left)
    ]


@settings(max_examples=300)
@given(st.lists(st.tuples(kinds, loads), max_size=5), st.lists(asks, max_size=8))
def test_no_waiter_is_overtaken_and_no_device_idles_unless_it_is_kept(devices, asked):
    offers = [Offer(index, *kind, *load) for index, (kind, load) in enumerate(devices)]
    wants = [Want(number, **ask) for number, ask in enumerate(asked)]
    grants = schedule(offers, wants)
    judge(offers, wants, grants)
    assert schedule(offers[::-1], wants[::-1]) == grants


@settings(max_examples=100)
@given(st.lists(kinds, min_size=1, max_size=4), st.lists(asks | st.integers(0, 9), min_size=10, max_size=30))
def test_the_promises_hold_through_a_history_in_which_everyone_is_served(devices, history):
    waiting, holding = [], {}

    def settle():
        offers = []
        for index, kind in enumerate(devices):
            holders = [want for want, indices in holding.items() if index in indices]
            places = 0 if any(want.exclusive for want in holders) else ROOM - len(holders)
            offers.append(Offer(index, *kind, len(holders), places))
        grants = schedule(offers, waiting)
        judge(offers, waiting, grants)
        holding.update({want: grants[want.id] for want in waiting if want.id in grants})
        waiting[:] = [want for want in waiting if want.id not in grants]
        return offers

    for number, step in enumerate(history):
        if isinstance(step, dict):
            waiting.append(Want(number, **step))
        elif holding:
            del holding[list(holding)[step % len(holding)]]
        offers = settle()
    while holding:
        holding.popitem()
        offers = settle()
    assert not any(could_use(want, offer, offers) for want in waiting for offer in offers)


@given(st.lists(st.integers(0, 5), min_size=1, max_size=4))
def test_a_shared_session_goes_to_the_least_loaded_device(holders):
    offers = [Offer(index, "a2", "cpu", 1, count, 9) for index, count in enumerate(holders)]
    assert holders[schedule(offers, [Want(1)])[1][0]] == min(holders)
