"""The comparison operators, each declared whole: parameters, checks, output and CPU arithmetic."""

import opfarm_kernels as kernels
from opfarm_proto import dtypes
from opfarm_server.operators import checks, relations
from opfarm_server.operators.declaration import Call, Operator, Parameter
from opfarm_server.operators.promotion import WIDE_UNSIGNED
from opfarm_server.operators.relations import mask
from opfarm_server.operators.tables import BASE, table
from opfarm_server.tensors import Array


def _equal(call: Call, a: Array, b: Array, out: Array, stop: kernels.Stop) -> None:
    common = dtypes.by_name(checks.promoted_dtype(call, scalar_rule=False))
    out[0] = a.shape == b.shape and kernels.all_equal(a, b, common, stop)


_EQUAL = table({"950 a3 a2": (*BASE, "bfloat16", *WIDE_UNSIGNED), "910 310p": (*BASE, *WIDE_UNSIGNED)})

EQUAL = Operator(
    "aclnnEqual",
    parameters=(
        Parameter("self", dtypes=_EQUAL),
        Parameter("other", dtypes=_EQUAL),
        Parameter(
            "out", dtypes=dict.fromkeys(_EQUAL, ("bool",)), read=False, written=True, infer=lambda call: ("bool", (1,))
        ),
    ),
    checks=(
        checks.present,
        checks.supported,
        checks.dtypes("self", "other", "out"),
        checks.promotable_at_any_rank,
        checks.ranks,
        checks.output_has_shape((1,)),
    ),
    kernel=_equal,
    writes_when_empty=True,
)


def _is_close(call: Call, a: Array, b: Array, out: Array, stop: kernels.Stop) -> None:
    given = call.arguments
    kernels.isclose(a, b, given["rtol"], given["atol"], given["equalNan"], out, stop)


_CLOSE = table({"950 a3 a2": (*BASE, "bfloat16"), "910 310p": BASE})

IS_CLOSE = Operator(
    "aclnnIsClose",
    parameters=(
        Parameter("self", dtypes=_CLOSE),
        Parameter("other", dtypes=_CLOSE),
        Parameter("rtol", "double"),
        Parameter("atol", "double"),
        Parameter("equalNan", "bool"),
        Parameter("out", dtypes=dict.fromkeys(_CLOSE, ("bool",)), read=False, written=True, infer=mask),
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


_PRECISION = table({"950 a3 a2": ("float16", "bfloat16", "float32")})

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
        checks.output_has_shape(()),
    ),
    kernel=_precision_compare,
    fault_is_result=lambda status: status > _KERNEL_FAILED,
)

OPERATORS = (*relations.OPERATORS, EQUAL, IS_CLOSE, PRECISION_COMPARE)
