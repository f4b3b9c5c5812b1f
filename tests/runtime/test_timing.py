"""The time between two events. Every bound comes from the order of things, so a slow machine cannot break one."""

import time
from collections import namedtuple

import pytest

import opfarm
from servers import launch, on_a_standin, until

EQ = "aclnnInplaceEqTensor"
# A session whose next kernel can be held back or failed.
Device = namedtuple("Device", "session hold is_held resume fail")


@pytest.fixture(params=["cpu", "standin"])
def device(request):
    if request.param == "cpu":
        server = request.getfixturevalue("rigged")
        rig = server.backend
        controls = (rig.hold_next, lambda: True, rig.gate.set, lambda: rig.fail_next("broken"))
    else:
        server, cann = request.getfixturevalue("standin_server"), request.getfixturevalue("shared_standin")[0]
        controls = (cann.hang_kernel, cann.hanging, cann.resume, lambda: cann.fail_kernel(507015))
    with server.connect() as session:
        yield (device := Device(session, *controls))
        device.resume()


def now():
    return time.monotonic() * 1000


def test_two_events_span_the_kernel_between_them_and_nothing_else(device):
    session = device.session
    stream, x = session.stream(), session.upload([1])
    stream.record().synchronize()
    time.sleep(0.03)
    earliest, start = now(), stream.record()
    device.hold()
    launch(session, stream, EQ, x, 1)
    end = stream.record()
    start.elapsed_time(start)
    until(device.is_held)
    held = now()
    time.sleep(0.05)
    resumed = now()
    device.resume()
    elapsed = start.elapsed_time(end)
    assert resumed - held <= elapsed <= now() - earliest
    time.sleep(0.01)
    last = stream.record()
    assert start.elapsed_time(end) == elapsed
    assert end.elapsed_time(last) >= 10
    assert start.elapsed_time(last) == pytest.approx(elapsed + end.elapsed_time(last))
    assert end.elapsed_time(end) == 0


def test_events_are_timed_only_in_order_and_on_one_stream(server, session):
    stream = session.stream()
    first, second, elsewhere = stream.record(), stream.record(), session.stream().record()
    with pytest.raises(opfarm.InvalidArgument, match="before the start"):
        second.elapsed_time(first)
    with pytest.raises(opfarm.InvalidArgument, match="different streams"):
        first.elapsed_time(elsewhere)
    with server.connect() as other:
        for wrong in (stream, None, other.stream().record()):
            with pytest.raises(opfarm.InvalidHandle):
                first.elapsed_time(wrong)
    stream.release()
    assert first.elapsed_time(second) >= 0
    second.release()
    with pytest.raises(opfarm.InvalidHandle):
        first.elapsed_time(second)


def test_a_failed_stream_gives_its_failure_and_no_time(device):
    session = device.session
    stream, x = session.stream(), session.upload([1])
    start, before = stream.record(), stream.record()
    device.fail()
    launch(session, stream, EQ, x, 1)
    after, last = stream.record(), stream.record()
    for first, second in ((start, after), (after, last)):
        with pytest.raises(opfarm.DeviceFault):
            first.elapsed_time(second)
    assert start.elapsed_time(before) >= 0


def test_a_refused_launch_is_not_timed_as_if_it_had_run(session):
    stream, x = session.stream(), session.upload([1])
    start = stream.record()
    session.execute(session.get_workspace_size(EQ, x, session.empty(1, x.dtype))[1], stream)
    with pytest.raises(opfarm.UnwrittenTensor):
        start.elapsed_time(stream.record())


def test_a_card_with_few_events_times_thousands_and_says_when_it_has_none_left(tmp_path):
    with on_a_standin(tmp_path, delay_ms=0, max_events=4) as (cann, server), server.connect() as session:
        stream, earliest = session.stream(), now()
        events = [stream.record() for _ in range(2000)]
        times = [events[0].elapsed_time(event) for event in events[99::100]]
        assert times == sorted(set(times))
        assert times[-1] <= now() - earliest
        cann.fail_call("aclrtCreateEvent", 207007)
        untimed, later = stream.record(), stream.record()
        with pytest.raises(opfarm.DeviceFault, match="did not time"):
            events[0].elapsed_time(untimed)
        assert events[0].elapsed_time(later) > times[-1]
