"""The checks that operators are declared with. Each raises an OperatorError, or lets the call pass."""

from itertools import zip_longest

from opfarm_proto.errors import PARAM_NULLPTR
from opfarm_proto.layout import Shape, describe
from opfarm_server.operators.declaration import Call, Check
from opfarm_server.operators.promotion import promote, promote_with_scalar
from opfarm_server.overlap import overlaps_itself

MAX_RANK = 8


def present(call: Call) -> None:
    for name, value in call.arguments.items():
        if value is None:
            raise call.refusal(f"{name} is missing, and is required", PARAM_NULLPTR)


def supported(call: Call) -> None:
    if call.soc not in call.operator.families:
        families = ", ".join(call.operator.families)
        raise call.refusal(f"chip family {call.soc} does not have this operator; it runs on {families}")


def dtypes(*names: str) -> Check:
    def check(call: Call) -> None:
        for parameter in call.operator.parameters:
            if parameter.name not in names:
                continue
            given, allowed = call.arguments[parameter.name].dtype, parameter.dtypes[call.soc]
            if given not in allowed:
                raise call.refusal(f"{parameter.name} is {given}, but {call.soc} takes {', '.join(allowed)}")

    return check


def unless_empty(check: Check) -> Check:
    return lambda call: None if call.is_empty else check(call)


def same_dtype(call: Call) -> None:
    (first, a), (second, b) = call.inputs.items()
    if a.dtype != b.dtype:
        raise call.refusal(f"{second} is {b.dtype} but {first} is {a.dtype}; both must have the same dtype")


def same_shape(call: Call) -> None:
    (first, a), (second, b) = call.inputs.items()
    if a.shape != b.shape:
        raise call.refusal(
            f"{second} has shape {list(b.shape)} but {first} has {list(a.shape)}; both must have the same shape"
        )


def promoted_dtype(call: Call, scalar_rule: bool = True) -> str:
    """Without `scalar_rule`, rank 0 is nothing special even on the 950."""
    (first, a), (second, b) = call.inputs.items()
    if scalar_rule and call.soc == "950" and bool(a.shape) != bool(b.shape):
        common = promote_with_scalar(a.dtype, b.dtype) if a.shape else promote_with_scalar(b.dtype, a.dtype)
    else:
        common = promote(a.dtype, b.dtype)
    if common is None:
        raise call.refusal(
            f"{first} is {a.dtype} and {second} is {b.dtype}, which promote to no common dtype; cast one of them"
        )
    return common


def promotable(call: Call) -> None:
    promoted_dtype(call)


def promotable_at_any_rank(call: Call) -> None:
    promoted_dtype(call, scalar_rule=False)


def ranks(call: Call) -> None:
    for name, view in call.tensors.items():
        if len(view.shape) > MAX_RANK:
            raise call.refusal(f"{name} has rank {len(view.shape)}, but the highest allowed is {MAX_RANK}")


def broadcast_shape(call: Call) -> Shape:
    (first, a), (second, b) = call.inputs.items()
    if a.shape == b.shape:
        return a.shape
    pairs = list(zip_longest(reversed(a.shape), reversed(b.shape), fillvalue=1))
    if any(m != n and 1 not in (m, n) for m, n in pairs):
        raise call.refusal(
            f"{first} has shape {list(a.shape)} and {second} has {list(b.shape)}, which do not broadcast; "
            "counted from the last, each pair of dimensions must be equal or hold a 1"
        )
    return tuple(n if m == 1 else m for m, n in reversed(pairs))


def output_has_broadcast_shape(call: Call) -> None:
    shape = broadcast_shape(call)
    for name, view in call.outputs.items():
        if view.shape != shape:
            raise call.refusal(f"{name} has shape {list(view.shape)}, but must have the broadcast shape {list(shape)}")


def output_has_shape(shape: Shape) -> Check:
    wanted = f"shape {list(shape)}" if shape else "rank 0"

    def check(call: Call) -> None:
        for name, view in call.outputs.items():
            if view.shape != shape:
                raise call.refusal(f"{name} has shape {list(view.shape)}, but must have {wanted}")

    return check


def tolerances(*names: str) -> Check:
    def check(call: Call) -> None:
        for name in names:
            if not call.arguments[name] >= 0:
                raise call.refusal(f"{name} is {call.arguments[name]}, but a tolerance must be 0 or more")

    return check


def guard(call: Call) -> None:
    """Our own rules, for every back end. A missing argument is left to the back end, since its status comes first."""
    if None in call.arguments.values():
        return
    for name, view in call.outputs.items():
        if overlaps_itself(view.layout):
            raise call.refusal(f"{name} is {describe(view.layout)}, whose elements overlap; an output's must not")
    for check in call.operator.guards:
        check(call)
