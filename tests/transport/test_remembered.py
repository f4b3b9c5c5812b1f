"""Both sides remember a call's request. That never gives another call's answer, and never skips a check."""

import itertools

import numpy as np
import pytest

import contract
import opfarm
import oracle
from opfarm_proto.v1 import runtime_pb2 as pb
from raw import batch


def test_calls_that_differ_in_one_respect_each_get_their_own_answer(carried):
    rng = np.random.default_rng(0)
    shapes = [((12,), (12,)), ((12, 1), (12,)), ((12,), (12, 1)), ((3, 4), (3, 4)), ((4, 3), (4, 3))]
    names = ("float16", "bfloat16", "int16")
    for _, method, first, second, pair in itertools.product(range(3), ("eq", "lt"), names, names, shapes):
        a, b = (
            oracle.cast(rng.integers(-2, 3, shape), contract.dtype(name))
            for name, shape in zip((first, second), pair, strict=True)
        )
        assert oracle.same_bits(getattr(carried, method)(a, b), oracle.compare(method, a, b, "float32"))


def test_a_known_call_with_other_numbers_or_another_layout_is_not_taken_for_it(carried):
    rng = np.random.default_rng(0)
    layouts = (np.asarray, np.transpose, np.flipud, lambda x: x.astype(">f4"), lambda x: np.broadcast_to(x[0], x.shape))
    for _, layout, *numbers in itertools.product(range(2), layouts, (0, 0.5, 1), (0.0, 1.0), (False, True)):
        a, b = rng.choice(np.float32([0, 1, 2, 4, np.nan]), (2, 9, 9))
        assert oracle.same_bits(
            carried.isclose(layout(a), b, *numbers), oracle.isclose(np.float32(layout(a)), b, *numbers)
        )


def test_answers_stay_right_past_the_number_of_calls_that_are_remembered(cpu_session):
    a, b = np.arange(1100, dtype="float32"), np.zeros(1100, "float32")
    for atol in (*range(1100), *range(0, 1100, 50)):
        assert cpu_session.isclose(a, b, 0, atol).sum() == atol + 1


def test_a_refused_call_is_refused_again_and_so_is_a_near_copy_of_an_accepted_one(session):
    a = np.ones(4, "float32")
    for _ in range(3):
        assert session.isclose(a, a, 1, 0, True).all()
        for wrong in ((a, a, True, 0, True), (a, a, 1, 0, 1), (a, a.view("int32"), 1, 0, True), (a, a[:3], 1, 0, True)):
            with pytest.raises(opfarm.OperatorError):
                session.isclose(*wrong)


def test_a_known_call_still_needs_room_in_the_quota(cpu_server):
    a = np.ones(100_000, "uint8")
    with cpu_server.connect(memory="1MiB") as session:
        assert all(session.eq(a, a).all() for _ in range(2))
        with session.empty(900_000, "uint8"), pytest.raises(opfarm.QuotaExceeded):
            session.eq(a, a)
        assert session.eq(a, a).all()


def test_a_repeated_call_sees_what_has_become_of_its_tensor(raw):
    pipe, given = raw.join("tcp"), {"dtype": "int8", "shape": [2]}
    arguments = [{"data": given | {"attachment": 1}}, {"tensor": {"handle": 1}}]

    def compare():
        run = pb.Request(run={"operator": "aclnnEqTensor", "arguments": arguments}, attachments=[0], form="ATTACHED")
        pipe.send(batch(run, attachments=[b"\1\2"]))
        replies = pb.Replies.FromString(pipe.receive())
        return replies.replies[0].error.kind or replies.attachments[0]

    pipe.ask(create_tensor={"handle": 1, "tensor": given | {"data": b"\1\1"}})
    assert compare() == compare() == b"\1\0"
    pipe.ask(write_tensor={"tensor": {"handle": 1}, "data": b"\2", "more": True})
    assert compare() == pb.Error.UNWRITTEN_TENSOR
    pipe.ask(write_tensor={"tensor": {"handle": 1}, "data": b"\2", "position": 1})
    assert compare() == b"\0\1"
    pipe.ask(release={"handle": 1})
    assert compare() == pb.Error.INVALID_HANDLE


@pytest.mark.parametrize("attachments", [[b"abcd", b"abc"], [b"abcd", b"abcde"], [b"abcd", b""], [b"abcd"], []])
def test_a_known_request_with_attachments_of_the_wrong_size_is_refused(raw, attachments):
    pipe = raw.join("shared-memory")
    arguments = [{"data": {"dtype": "int8", "shape": [4], "attachment": number}} for number in (1, 2)]
    for sent, is_refused in (([b"abcd"] * 2, False), (attachments, True), ([b"abcd"] * 2, False)):
        run = {"operator": "aclnnEqTensor", "arguments": arguments}
        pipe.send(batch(pb.Request(run=run, attachments=[0] * len(sent)), attachments=sent))
        reply = pb.Replies.FromString(pipe.receive()).replies[0]
        assert (reply.error.kind == pb.Error.INVALID_ARGUMENT) if is_refused else reply.chunk.data == b"\1" * 4
