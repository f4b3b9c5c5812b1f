"""Shows that a device stores bytes and computes, before anyone is given it."""

import threading
from contextlib import closing
from typing import cast

import numpy as np
from google.protobuf.message import Message

from opfarm_proto.errors import PARAM_INVALID, DeviceFault, OperatorError
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server.operators.comparison import IS_CLOSE
from opfarm_server.session.answers import LateAnswer
from opfarm_server.session.requests import Session

MEMORY = 1 << 30  # Nearly all of it is room for whatever workspace CANN may want.
_LENGTH = 1000


def run(session: Session, soc: str) -> None:
    values = np.arange(_LENGTH, dtype=np.float32)
    close = values % 3 == 0
    first, second = (
        pb.TensorData(dtype="float32", shape=[_LENGTH], data=each.tobytes())
        for each in (values, values + np.where(close, 0.25, 1).astype(np.float32))
    )
    session.handle("create_tensor", pb.CreateTensorRequest(handle=1, tensor=first))
    if _data(session, "read_tensor", pb.ReadTensorRequest(tensor=pb.TensorRef(handle=1))) != first.data:
        raise DeviceFault("bytes that were written to the device came back changed")
    if soc and soc not in IS_CLOSE.families:
        return
    tensors = (pb.Argument(tensor=pb.TensorRef(handle=1)), pb.Argument(data=second))
    arguments = (*tensors, pb.Argument(real=0), pb.Argument(real=0.5), pb.Argument(boolean=False))
    try:
        mask = _data(session, "run", pb.RunRequest(operator=IS_CLOSE.name, arguments=arguments))
    except OperatorError as error:
        if soc or error.status != PARAM_INVALID:  # A chip that we do not know may lack the operator.
            raise DeviceFault(error.message, error.status) from None
        return
    if mask != close.tobytes():
        raise DeviceFault(f"{IS_CLOSE.name} gave a wrong answer")


def _data(session: Session, name: str, request: Message) -> bytes:
    with closing(cast(LateAnswer, session.handle(name, request))) as answer:
        ready = threading.Event()
        answer.when_ready(ready.set)
        ready.wait()
        return b"".join(cast(pb.Chunk, chunk).data for chunk in answer)
