"""Seeded, generated requests against every RPC and pipeline, beside a session whose data they must never reach."""

import contextlib
import math
import random
import resource

import grpc
import numpy as np
import psutil
import pytest

from opfarm_proto.machine import boot_id, network_id
from opfarm_proto.v1 import pool_pb2, runtime_pb2, worker_pb2
from pool.farm import Farm, works
from raw import RawSession, leading
from servers import PATIENCE, TRANSPORTS
from standin import StandIn

MARK = b"VICTIM!!"
ROUNDS = 25
MEMORY_CAP = 3 << 30  # Of private, writable mappings, which include every thread's stack.
EXTREMES = (-1, 255, 2**16, 2**31 - 1, -(2**31), 2**32 - 1, 2**40, 2**62, 2**63 - 1, -(2**63), 2**64 - 1)
WORDS = {
    "dtype": ("uint8", "uint8", "float32", "bool", "uint32"),
    "operator": ("aclnnIsClose", "aclnnEqTensor", "aclnnInplaceEqTensor", "aclnnPrecisionCompare"),
    "machine": (boot_id(),),
    "network": (network_id(),),
    "addresses": ("127.0.0.1",),
}
METHODS = [
    (f"/{service.full_name}/{method.name}", getattr(module, method.input_type.name))
    for module in (pool_pb2, runtime_pb2, worker_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
]


def scalar(field, dice):
    wild = dice.random() < 0.2
    if field.type == field.TYPE_STRING:
        return dice.choice(("\0", "%s{0}", "\U0001f4a5" * 5000, "../x") if wild else WORDS.get(field.name, ("",)))
    if field.type == field.TYPE_BYTES:
        return bytes(dice.choice((0, 1, 4, 8, 4096)))
    if field.type == field.TYPE_DOUBLE:
        return dice.choice((0, 0.01, -1, math.nan, math.inf, 1e308))
    if field.type == field.TYPE_BOOL:
        return dice.random() < 0.3
    return dice.choice(EXTREMES) if wild else dice.randrange(5)


def generate(message, dice, nested=False):
    for field in dice.sample(list(message.DESCRIPTOR.fields), len(message.DESCRIPTOR.fields)):
        if dice.random() < 0.3 or (nested and field.name == "list"):  # An argument's list holds arguments.
            continue
        value = getattr(message, field.name)
        repeated = hasattr(value, "append")
        for _ in range(dice.choice((1, 1, 2, 3, 6, 12)) if repeated else 1):
            try:
                if field.message_type and field.message_type.GetOptions().map_entry:
                    key, item = (scalar(each, dice) for each in field.message_type.fields)
                    value[key] = item
                elif field.message_type:
                    generate(value.add() if repeated else value, dice, nested or field.name == "list")
                elif repeated:
                    value.append(scalar(field, dice))
                else:
                    setattr(message, field.name, scalar(field, dice))
            except ValueError:  # The field's type cannot hold that number.
                continue
    return message


def encode(cls, dice):
    message = generate(cls(), dice)
    if dice.random() < 0.4 and hasattr(message, "arguments"):  # Chance alone would seldom get past the signature.
        del message.arguments[:]
        message.operator = dice.choice(("aclnnEqTensor", "aclnnPrecisionCompare"))
        for handle in (1, 2, 3):
            tensor = message.arguments.add().tensor
            tensor.handle = handle
            if dice.random() < 0.3:
                generate(tensor.view, dice)
    return mangled(message.SerializeToString(), dice)


def with_attachments(dice):
    """A batch whose attachments are nearly what its requests say."""
    batch, attached = runtime_pb2.Batch(), []

    def nearly(right):
        return right if dice.random() < 0.9 else dice.choice((0, 1, 2, 9, right + 1, 2**22 + 1, 2**32 - 1))

    def attach(request, tensor):
        dtype, count = dice.choice(("bool", "uint8", "float32")), dice.choice((0, 1, 8, 8, 8, 5000, 20_000))
        bits = count if dtype == "bool" and dice.random() < 0.5 else 0
        attached.append(dice.randbytes(-(-bits // 8) or count * np.dtype(dtype).itemsize))
        request.attachments.append(nearly(bits))
        tensor.dtype, tensor.attachment = dtype, nearly(len(request.attachments))
        tensor.shape.append(nearly(count))
        if dice.random() < 0.2:
            generate(tensor.view, dice)

    for _ in range(dice.randint(1, 4)):
        request = batch.requests.add(form=dice.randrange(4), part=nearly(0), patient=dice.random() < 0.3)
        if dice.random() < 0.3:
            attach(request, request.create_tensor.tensor)
            continue
        request.run.operator = dice.choice(("aclnnEqTensor", "aclnnEqual", "aclnnPrecisionCompare"))
        first, second = (request.run.arguments.add().data for _ in range(2))
        attach(request, first)
        second.CopyFrom(first) if dice.random() < 0.6 else attach(request, second)
    cut = dice.randint(0, len(attached))
    batch.attachments.extend(attached[cut : nearly(len(attached))])
    return mangled(leading(attached[:cut]) + batch.SerializeToString(), dice)


def any_batch(dice):
    return with_attachments(dice) if dice.random() < 0.6 else encode(runtime_pb2.Batch, dice)


def mangled(encoded, dice):
    data = bytearray(encoded)
    if data and dice.random() < 0.2:
        data[dice.randrange(len(data))] = dice.randrange(256)
        del data[dice.randrange(2 * len(data)) :]
    return bytes(data)


@contextlib.contextmanager
def with_three_tensors(farm):
    with RawSession(farm.channel, memory=1 << 20) as raw:
        for handle, dtype in enumerate(("uint8", "uint8", "bool"), 1):
            tensor = {"dtype": dtype, "shape": [8], "data": bytes(8)}
            raw.stub.CreateTensor(runtime_pb2.CreateTensorRequest(handle=handle, tensor=tensor), metadata=raw.metadata)
        yield raw


def check(reply):
    assert MARK not in reply
    assert b"internal error" not in reply, reply


def attack_pipeline(farm, transport, dice):
    """Returns how many answers held a tensor. A message that is no batch ends a pipeline, so the rest go unread."""
    with with_three_tensors(farm) as raw:
        replies = raw.exchange(transport, [any_batch(dice) for _ in range(8)])
    for reply in replies:
        check(reply)
    return sum(each.HasField("chunk") for reply in replies for each in runtime_pb2.Replies.FromString(reply).replies)


def attack_calls(farm, dice):
    with (
        with_three_tensors(farm) as raw,
        farm.channel_to(f"127.0.0.1{raw.grant.endpoint}" if raw.grant.endpoint else farm.address) as worker,
    ):
        own = raw.metadata
        for path, cls in sorted(dice.sample(METHODS * 2, 2 * len(METHODS)), key=lambda each: "EndSession" in each[0]):
            channel = farm.channel if "Pool" in path else dice.choice((farm.channel, worker))
            metadata = dice.choice((own,) * 8 + ([], [("opfarm-session", "0" * 32)]))
            call = channel.stream_stream(path)(iter([encode(cls, dice)]), metadata=metadata, timeout=PATIENCE)
            try:
                for reply in call:
                    check(reply)
                    if "OpenSession" in path:
                        call.cancel()
                        break
            except grpc.RpcError:
                faulty = (grpc.StatusCode.UNKNOWN, grpc.StatusCode.INTERNAL, grpc.StatusCode.DEADLINE_EXCEEDED)
                assert call.code() not in faulty or "opfarm-error" in dict(call.trailing_metadata()), (path, call)
                assert "internal error" not in call.details(), (path, call)


@pytest.mark.parametrize("backend", ["cpu", pytest.param("standin", marks=pytest.mark.slow)])
def test_hostile_requests_neither_crash_a_server_nor_reach_another_session(backend, tmp_path):
    data = np.frombuffer(MARK * 512, "uint8")
    with Farm("0", cann=StandIn(tmp_path, delay_ms=0) if backend == "standin" else None) as farm:
        worker = farm.device(0).worker_pid
        for pid in (worker, farm.process.pid):
            psutil.Process(pid).rlimit(resource.RLIMIT_DATA, (MEMORY_CAP, MEMORY_CAP))
        with farm.borrowed(), farm.connect() as victim:
            tensors = [victim.upload(data) for _ in range(5)]
            answered = dict.fromkeys(TRANSPORTS, 0)
            for seed in range(ROUNDS):
                victim.upload(data[:8]).release()  # Its freed memory must not show either.
                attack_calls(farm, dice := random.Random(seed))
                for transport in TRANSPORTS:
                    answered[transport] += attack_pipeline(farm, transport, dice)
            assert min(answered.values()) >= ROUNDS // 2, "too few requests got past the checks"
            assert all(np.array_equal(tensor.numpy(), data) for tensor in tensors)
            assert works(victim)
        assert (farm.device(0).worker_pid, farm.device(0).faults) == (worker, 0)
        assert not farm.cann or farm.cann.violations() == []
