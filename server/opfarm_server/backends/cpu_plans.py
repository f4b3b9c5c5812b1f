"""What a launch does on the CPU: a declared operator's kernel, or a plug-in's reference."""

import math

import numpy as np

import opfarm_kernels as kernels
from opfarm_proto import dtypes
from opfarm_proto.errors import KernelFault
from opfarm_server.backends.references import describe
from opfarm_server.operators.declaration import Call
from opfarm_server.overlap import clobbers
from opfarm_server.tensors import View, array_of


class CpuPlan:
    def __init__(self, call: Call) -> None:
        self._call = call
        (self._out,) = call.outputs.values()
        self.nbytes = 0 if call.is_empty else sum(view.nbytes for view in call.tensors.values())
        # A result that would overwrite an input too early is put together in the workspace.
        staged = self.nbytes and any(clobbers(self._out, view) for view in call.inputs.values())
        self.workspace_size = self._out.nbytes if staged else 0

    def run(self, workspace: View | None, stop: kernels.Stop) -> None:
        if not self.nbytes:
            return
        out = result = array_of(self._out)
        if self.workspace_size and workspace:
            result = np.ndarray(out.shape, out.dtype, workspace.buffer.memory, workspace.layout.offset)
        self._call.operator.kernel(self._call, *map(array_of, self._call.inputs.values()), result, stop)
        if result is not out:
            np.copyto(out, result)

    def close(self) -> None:
        """A plan holds nothing but references."""


class ReferencePlan:
    workspace_size = 0
    # Nothing bounds its time, so it is never small enough to run on the thread that takes requests.
    nbytes = math.inf

    def __init__(self, call: Call) -> None:
        self._call = call

    def run(self, workspace: View | None, stop: kernels.Stop) -> None:
        operator = self._call.operator
        arguments = [_as_numpy(value) for value in self._call.arguments.values()]
        try:
            result = operator.kernel(*arguments)
        except BaseException as error:  # Even sys.exit must not end the stream's thread.
            raise KernelFault(f"{operator.name}: its CPU reference raised {describe(error)}") from None
        results = result if isinstance(result, tuple) else (result,)
        if not all(any(each is given for given in (None, *arguments)) for each in results):
            raise KernelFault(
                f"{operator.name}: its CPU reference returned a value, which nothing would see; "
                "it must write to its outputs, as in out[...] = result"
            )

    def close(self) -> None:
        """A plan holds nothing but references."""


def _as_numpy(value: object) -> object:
    if isinstance(value, View):
        return array_of(value) if value.layout.size else np.empty(value.shape, dtypes.by_name(value.dtype))
    return [_as_numpy(member) for member in value] if isinstance(value, tuple) else value
