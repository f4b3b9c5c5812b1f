"""The caller's arrays and the transports' buffers never stay entangled, and bytes arrive as they left."""

import numpy as np
import pytest

from opfarm_proto.v1 import runtime_pb2 as pb
from raw import batch
from servers import PATIENCE, launch

SIZES = (10, 32 << 10, 40_000, 1_000_001, 3_500_001)
EQ = "aclnnEqTensor"


@pytest.mark.parametrize("size", [10, 5_001, 1_200_001])
def test_a_bool_keeps_a_byte_of_2_both_ways(transport, session, size):
    raw = np.random.default_rng(size).integers(0, 2, size, "uint8")
    assert np.array_equal((tensor := session.upload(raw.view(bool))).numpy().view("uint8"), raw)
    raw[-1] = 2
    assert np.array_equal(session.upload(raw.view(bool)).numpy().view("uint8"), raw)
    assert np.array_equal(tensor.copy_(raw.view(bool)[::-1]).numpy().view("uint8"), raw[::-1])
    assert session.eq(raw.view(bool), raw != 0).all()


def test_a_returned_array_never_changes_and_is_the_callers_to_change(carried):
    rng, kept = np.random.default_rng(0), []
    for size in SIZES * 4:
        a, b = rng.integers(0, 2, (2, size), "uint8")
        tensor = carried.upload(a)
        tensor.numpy()[:] = 9
        kept += [(carried.eq(a, b), a == b), (tensor.numpy(), a)]
        tensor.copy_(b)
    carried.close()
    assert all(np.array_equal(got, expected) for got, expected in kept)


def changing_inputs(session, size):
    """Makes calls that do not wait, and overwrites their input after each. Returns the check of their results."""
    original = np.random.default_rng(size).integers(0, 2, size, "uint8")
    out, copy = session.empty(size, "bool"), session.empty(size, "uint8")
    results = []
    for call in (
        lambda a: session.submit(EQ, a, np.uint8([1])),
        lambda a: session.eq(a, 1, out=out),
        copy.copy_,
        session.upload,
        lambda a: session.get_workspace_size(EQ, a, 0, out)[1],
    ):
        results.append(call(given := original.copy()))
        given[:] = 7

    def check():
        future, mask, *copies, executor = results
        assert np.array_equal(future.result(PATIENCE), original == 1)
        assert np.array_equal(mask.numpy(), original == 1)
        assert all(np.array_equal(each.numpy(), original) for each in copies)
        session.execute(executor)
        assert np.array_equal(out.numpy(), original == 0)

    return check


def test_changing_an_input_after_the_call_changes_nothing(transport, session):
    for check in [changing_inputs(session, size) for size in SIZES]:
        check()


def test_inputs_of_work_that_waits_behind_a_busy_stream_are_kept(transport, rigged):
    with rigged.connect() as session:
        rigged.backend.hold_next()
        launch(session, None, "aclnnInplaceEqTensor", session.upload([1]), 1)
        checks = [changing_inputs(session, size) for size in SIZES]
        rigged.backend.gate.set()
        for check in checks:
            check()


def test_a_read_gives_the_elements_from_before_a_write_that_follows_it_at_once(raw):
    pipe, size = raw.join("shared-memory"), 40_000
    pipe.ask(create_tensor={"handle": 1, "tensor": {"dtype": "uint8", "shape": [size], "data": b"a" * size}})
    read = pb.Request(read_tensor={"tensor": {"handle": 1}}, form="ATTACHED")
    pipe.send(batch(read, pb.Request(write_tensor={"tensor": {"handle": 1}, "data": b"b" * size})))
    assert pb.Replies.FromString(pipe.receive()).attachments == [b"a" * size]
