"""The comparison operators, each declared whole: parameters, checks, output and CPU arithmetic."""

from typing import Any

import numpy as np

import opfarm_kernels as kernels
from opfarm_proto import dtypes
from opfarm_proto.layout import Shape
from opfarm_server.operators import checks
from opfarm_server.operators.declaration import Call, DTypeTable, Operator, Parameter
from opfarm_server.operators.promotion import COMPLEX, INTEGERS, WIDE_UNSIGNED

Array = np.ndarray[Any, Any]

BASE = ("bool", *INTEGERS, "float16", "float32", "float64")


def _table(rows: DTypeTable) -> DTypeTable:
    return {soc: names for families, names in rows.items() for soc in families.split()}


def _mask(call: Call) -> tuple[str, Shape]:
    checks.present(call)
    return "bool", checks.broadcast_shape(call)


def _relation(name: str, relation: str, inputs: DTypeTable, outputs: DTypeTable) -> tuple[Operator, Operator]:
    """An element-wise relation, and its in-place form."""

    def kernel(call: Call, a: Array, b: Array, out: Array, stop: kernels.Stop) -> None:
        kernels.compare(relation, a, b, out, dtypes.by_name(checks.promoted_dtype(call)), stop)

    rules = (
        checks.present,
        checks.supported,
        checks.dtypes("self", "selfRef", "other", "out"),
        checks.promotable,
        checks.ranks,
        checks.output_has_broadcast_shape,
    )
    other = Parameter("other", dtypes=inputs)
    out = Parameter("out", dtypes=outputs, read=False, written=True, infer=_mask)
    return (
        Operator(f"aclnn{name}", (Parameter("self", dtypes=inputs), other, out), rules, kernel),
        Operator(f"aclnnInplace{name}", (Parameter("selfRef", dtypes=inputs, written=True), other), rules, kernel),
    )


EQ_TENSOR = _relation(
    "EqTensor",
    "eq",
    inputs=_table(
        {
            "950": (*BASE, *COMPLEX, "bfloat16", "uint64"),
            "a3 a2": (*BASE, *COMPLEX, "bfloat16"),
            "910": (*BASE, *COMPLEX, "uint32", "uint64"),
        }
    ),
    outputs=_table(
        {
            "950": (*BASE, *COMPLEX, "bfloat16", *WIDE_UNSIGNED),
            "a3 a2": (*BASE, *COMPLEX, "bfloat16"),
            "910": (*BASE, *COMPLEX),
        }
    ),
)


def _is_close(call: Call, a: Array, b: Array, out: Array, stop: kernels.Stop) -> None:
    given = call.arguments
    kernels.isclose(a, b, given["rtol"], given["atol"], given["equalNan"], out, stop)


_CLOSE = _table({"950 a3 a2": (*BASE, "bfloat16"), "910 310p": BASE})

IS_CLOSE = Operator(
    "aclnnIsClose",
    parameters=(
        Parameter("self", dtypes=_CLOSE),
        Parameter("other", dtypes=_CLOSE),
        Parameter("rtol", "double"),
        Parameter("atol", "double"),
        Parameter("equalNan", "bool"),
        Parameter("out", dtypes=dict.fromkeys(_CLOSE, ("bool",)), read=False, written=True, infer=_mask),
    ),
    checks=(
        checks.present,
        checks.supported,
        checks.dtypes("self", "other"),
        checks.same_dtype,
        checks.ranks,
        checks.output_has_broadcast_shape,
        checks.unless_empty(checks.dtypes("out")),
    ),
    guards=(checks.tolerances("rtol", "atol"),),
    kernel=_is_close,
)

_SAME, _KERNEL_FAILED, _DIFFERENT = 0, 2, 503


def _precision_compare(call: Call, golden: Array, real: Array, out: Array, stop: kernels.Stop) -> None:
    out[()] = _SAME if kernels.same_bits(golden, real, stop) else _DIFFERENT


_PRECISION = _table({"950 a3 a2": ("float16", "bfloat16", "float32")})

PRECISION_COMPARE = Operator(
    "aclnnPrecisionCompare",
    parameters=(
        Parameter("golden", dtypes=_PRECISION),
        Parameter("realdata", dtypes=_PRECISION),
        Parameter(
            "out",
            dtypes=dict.fromkeys(_PRECISION, ("uint32",)),
            read=False,
            written=True,
            infer=lambda call: ("uint32", ()),
            preset=_KERNEL_FAILED,
        ),
    ),
    checks=(
        checks.supported,
        checks.present,
        checks.same_dtype,
        checks.dtypes("golden", "realdata", "out"),
        checks.same_shape,
        checks.ranks,
        checks.output_has_rank_0,
    ),
    kernel=_precision_compare,
    fault_is_result=lambda status: status > _KERNEL_FAILED,
)

OPERATORS = (*EQ_TENSOR, IS_CLOSE, PRECISION_COMPARE)
