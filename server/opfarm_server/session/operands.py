"""From a request's tensors and arguments to views and a call. Callers hold the session's monitor."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from opfarm_proto.attachments import Data
from opfarm_proto.errors import Error, InvalidArgument
from opfarm_proto.layout import Layout, dense, strided
from opfarm_proto.v1 import runtime_pb2 as pb
from opfarm_server.operators.declaration import Call
from opfarm_server.operators.menu import Menu
from opfarm_server.session import calls
from opfarm_server.session.handles import Handles
from opfarm_server.tensors import Buffer, View


class Supplier(NamedTuple):
    """Where the tensors without a handle get their buffers."""

    holding: Callable[[pb.TensorData], Buffer]
    fresh: Callable[[str, Layout], Buffer]


class Operands:
    def __init__(self, handles: Handles, menu: Menu, soc: str) -> None:
        self._handles = handles
        self._menu = menu
        self._soc = soc
        # Those of the request in hand. They can be used only until it has been handled.
        self.attachments: Sequence[Data] = ()

    def data(self, message: pb.TensorData | pb.WriteTensorRequest) -> Data:
        if not (number := message.attachment):
            return message.data
        if number > len(self.attachments) or message.data:
            raise InvalidArgument(f"attachment {number} must be one of the request's own, and take the place of data")
        return self.attachments[number - 1]

    def view(self, reference: pb.TensorRef) -> View:
        return view_of(self._handles.get(reference.handle, Buffer), reference)

    def call(self, name: str, arguments: Sequence[pb.Argument], supplier: Supplier, make_outputs: bool) -> Call:
        call = Call(self._menu.find(name), self._soc)
        left_out = calls.left_out(call, len(arguments), make_outputs)
        for parameter, argument in zip(call.operator.parameters, arguments, strict=False):
            try:
                if parameter.kind == "tensor" and argument.HasField("data") and call.operator.declared:
                    call.bind(parameter, view_of(supplier.holding(argument.data), argument.data))
                else:
                    call.bind(parameter, calls.value(parameter.kind, argument, self.view))
            except Error as error:
                raise error.again(f"{name}: {parameter.name}: ") from None
        for parameter in left_out:
            if parameter.infer:
                dtype, shape = parameter.infer(call)
                buffer = supplier.fresh(dtype, dense(shape))
                call.bind(parameter, View(buffer, buffer.layout))
        return call


def view_of(buffer: Buffer, message: pb.TensorRef | pb.TensorData | pb.WriteTensorRequest) -> View:
    if not message.HasField("view"):
        return View(buffer, buffer.layout)
    view = message.view
    return View(buffer, strided(tuple(view.shape), tuple(view.strides), view.offset, buffer.layout.size))
