"""The element-wise relations. They check, promote and store alike, and differ in a predicate and their dtypes."""

import opfarm_kernels as kernels
from opfarm_proto import dtypes
from opfarm_proto.layout import Shape
from opfarm_server.operators import checks
from opfarm_server.operators.declaration import Call, DTypeTable, Operator, Parameter
from opfarm_server.operators.promotion import COMPLEX, WIDE_UNSIGNED
from opfarm_server.operators.tables import BASE, table
from opfarm_server.tensors import Array

_CHECKS = (
    checks.present,
    checks.supported,
    checks.dtypes("self", "selfRef", "other", "out"),
    checks.promotable,
    checks.ranks,
    checks.output_has_broadcast_shape,
)


def mask(call: Call) -> tuple[str, Shape]:
    """The output of an element-wise test."""
    checks.present(call)
    return "bool", checks.broadcast_shape(call)


def is_elementwise(operator: Operator) -> bool:
    """Whether it makes a mask, each element of which depends on one element of each input."""
    return operator.parameters[-1].infer is mask


def _relation(name: str, predicate: str, inputs: DTypeTable, outputs: DTypeTable) -> tuple[Operator, Operator]:
    """A relation, and its in-place form."""

    def kernel(call: Call, a: Array, b: Array, out: Array, stop: kernels.Stop) -> None:
        kernels.compare(predicate, a, b, out, dtypes.by_name(checks.promoted_dtype(call)), stop)

    inputs = table(inputs)
    other = Parameter("other", dtypes=inputs)
    out = Parameter("out", dtypes=table(outputs), read=False, written=True, infer=mask)
    return (
        Operator(f"aclnn{name}", (Parameter("self", dtypes=inputs), other, out), _CHECKS, kernel),
        Operator(f"aclnnInplace{name}", (Parameter("selfRef", dtypes=inputs, written=True), other), _CHECKS, kernel),
    )


_WITH_BF16 = (*BASE, "bfloat16")
_REAL = (*_WITH_BF16, *WIDE_UNSIGNED)
_EQUALITY_OUTPUTS = {"950": (*_REAL, *COMPLEX), "a3 a2": (*_WITH_BF16, *COMPLEX), "910": (*BASE, *COMPLEX)}
_GREATER_INPUTS = {"950 a3 a2": _REAL, "910 310p": (*BASE, *WIDE_UNSIGNED)}
_GREATER_OUTPUTS = {families: (*names, *COMPLEX) for families, names in _GREATER_INPUTS.items()}

OPERATORS = (
    *_relation(
        "EqTensor",
        "eq",
        inputs={
            "950": (*_WITH_BF16, *COMPLEX, "uint64"),
            "a3 a2": (*_WITH_BF16, *COMPLEX),
            "910": (*BASE, *COMPLEX, "uint32", "uint64"),
        },
        outputs=_EQUALITY_OUTPUTS,
    ),
    *_relation(
        "NeTensor",
        "ne",
        inputs={"950": (*_WITH_BF16, *COMPLEX, "uint64"), "a3 a2": (*_WITH_BF16, *COMPLEX), "910": (*BASE, *COMPLEX)},
        outputs=_EQUALITY_OUTPUTS,
    ),
    *_relation(
        "LtTensor",
        "lt",
        inputs={"950 a3 a2": _REAL, "910 310b": (*BASE, *WIDE_UNSIGNED)},
        outputs={"950": (*_REAL, *COMPLEX), "a3 a2": _REAL, "910 310b": (*BASE, *WIDE_UNSIGNED)},
    ),
    *_relation(
        "LeTensor",
        "le",
        inputs={
            "950": (*_WITH_BF16, "uint16", "uint64"),
            "a3 a2": (*_WITH_BF16, "uint16"),
            "910 310p": (*BASE, "uint16"),
        },
        outputs={"950": (*_REAL, *COMPLEX), "a3 a2": (*_WITH_BF16, "uint16"), "910 310p": (*BASE, "uint16")},
    ),
    *_relation("GtTensor", "gt", _GREATER_INPUTS, _GREATER_OUTPUTS),
    *_relation("GeTensor", "ge", _GREATER_INPUTS, _GREATER_OUTPUTS),
)
