"""Operators that are known only by a signature get what was passed, alike on both back ends."""

import ml_dtypes
import numpy as np
import pytest

import opfarm
from servers import until
from standin import echoed

on_the_card = pytest.mark.parametrize("kind", ["card"])
PLAINEST = {
    **dict.fromkeys(("tensor", "scalar", "ints", "floats", "bools", "tensors", "scalars")),
    "dtype": "int8",
    "text": None,
    "flag": False,
    **dict.fromkeys(("single", "real", "int8", "plain", "int32", "int64", "uint64"), 0),
}


def echo(session, **given):
    out = session.empty(8192, "uint8")
    session.run("aclnnEchoKinds", **PLAINEST | given, out=out)
    return dict(zip(PLAINEST, echoed(out.numpy()), strict=True))


def tensor(dtype, shape, values):
    return {"dtype": dtype, "shape": shape, "values": values}


def scalar(dtype, value):
    return {"dtype": dtype, "value": value}


def samples(session, n):
    """For each parameter of aclnnEchoKinds, a value that depends on n, and what the operator should make of it."""
    grid = session.upload(np.arange(n, n + 6, dtype="int16"))
    same = {
        "ints": [n, -(2**63), 2**63 - 1],
        "floats": [n + 0.5, -(2.0**100)],
        "bools": [True, False] + [True] * (n % 3),
        "dtype": ("bfloat16", "float8_e5m2", "complex64")[n % 3],
        "text": f'算子 "{n}"\n',
        "flag": n % 2 == 1,
        "single": n + 0.25,
        "real": n + 0.1,
        "int8": n - 128,
        "plain": n - 2**31,
        "int32": 2**31 - 1 - n,
        "int64": n - 2**63,
        "uint64": 2**64 - 1 - n,
    }
    return {name: (value, value) for name, value in same.items()} | {
        "tensor": (grid.as_strided((2, 1, 2), (1, 1, 3), 1), tensor("int16", [2, 1, 2], [n + 1, n + 4, n + 2, n + 5])),
        "scalar": (np.float16(n), scalar("float16", n)),
        "tensors": (
            [session.upload(n, "uint8"), None, session.empty((0, 2), "bool")],
            [tensor("uint8", [], [n]), None, tensor("bool", [0, 2], [])],
        ),
        "scalars": ([n, np.int8(-n)], [scalar("int64", n), scalar("int8", -n)]),
    }


def test_every_kind_arrives_intact(session):
    pairs = samples(session, 0)
    received = echo(session, **{name: given for name, (given, _) in pairs.items()})
    assert received == {name: expected for name, (_, expected) in pairs.items()}


@on_the_card
def test_44_mixed_arguments_arrive_intact_and_last_as_long_as_their_executor(session):
    names = [parameter.name for parameter in session.operators["aclnnEchoMany"].parameters]
    assert len(names) == 44
    given, expected = zip(*(samples(session, n)[name.split("_")[0]] for n, name in enumerate(names[:-1])), strict=True)
    out = session.empty(8192, "uint8")
    _, executor = session.get_workspace_size("aclnnEchoMany", *given, out, repeatable=True)
    del given
    for _ in range(2):
        echo(session, text="other text", ints=[7] * 3)
        session.execute(executor)
        assert echoed(out.numpy()) == list(expected)
        out.copy_(0)


@on_the_card
def test_descriptors_are_destroyed_after_a_run_and_after_a_refusal(session, farms):
    given = {name: value for name, (value, _) in samples(session, 1).items()}
    echo(session, **given)
    with pytest.raises(opfarm.OperatorError, match="CANN says"):
        session.run("aclnnEchoKinds", **given, out=session.empty(8, "float32"))
    cann = farms("card").cann
    until(lambda: not any(cann.live()[each] for each in ("tensors", "descriptors", "executors")))


def test_none_is_a_null_pointer_and_an_empty_list_is_not(session):
    assert echo(session) == PLAINEST
    empty = {name: [] for name in ("ints", "floats", "bools", "tensors", "scalars")} | {"text": ""}
    assert echo(session, **empty) == PLAINEST | empty


def test_a_scalar_keeps_its_own_dtype(session):
    pairs = [
        (3, scalar("int64", 3)),
        (2**63, scalar("uint64", 2**63)),
        (0.1, scalar("float64", 0.1)),
        (True, scalar("bool", True)),
        (1 - 2j, scalar("complex128", [1, -2])),
        (np.uint8(200), scalar("uint8", 200)),
        (np.bool_(True), scalar("bool", True)),
        (np.array(1.5, ">f4"), scalar("float32", 1.5)),
        (ml_dtypes.bfloat16(2.5), scalar("bfloat16", 2.5)),
    ]
    given, expected = zip(*pairs, strict=True)
    assert echo(session, scalars=given)["scalars"] == list(expected)


@pytest.mark.parametrize("name", ["float8_e4m3fn", "float8_e5m2"])
def test_every_float8_arrives_intact(session, name):
    array = np.arange(256, dtype="uint8").view(getattr(ml_dtypes, name))
    received = echo(session, tensor=session.upload(array), scalar=array[0xC5])
    assert received["scalar"] == scalar(name, float(array[0xC5]))
    assert received["tensor"]["dtype"] == name
    np.testing.assert_array_equal(received["tensor"]["values"], array.astype(float))


def test_numpy_values_serve_for_plain_ones(session):
    given = {"ints": np.arange(3, dtype="uint8"), "floats": range(2), "bools": np.array([True]), "dtype": np.float16}
    given |= {"flag": np.bool_(True), "single": 0.1, "real": 2**70, "int64": np.int8(-3), "uint64": np.uint64(2**63)}
    expected = {"ints": [0, 1, 2], "floats": [0, 1], "bools": [True], "dtype": "float16", "flag": True}
    expected |= {"single": float(np.float32(0.1)), "real": 2.0**70, "int64": -3, "uint64": 2**63}
    assert echo(session, **given) == PLAINEST | expected


REFUSED = [
    ("int8", 128, "128, but int8_t holds -128 to 127"),
    ("plain", -(2**31) - 1, "int32_t holds"),
    ("int64", 2**63, "int64_t holds"),
    ("uint64", -1, "uint64_t holds 0 to"),
    ("uint64", 2**64, "more than 64 bits"),
    ("int32", 2.0, "a double, but must be an integer"),
    ("int32", True, "a bool, but must be an integer"),
    ("int32", None, "missing"),
    ("flag", 1, "an integer, but must be a bool"),
    ("single", 1e39, "a float holds"),
    ("real", "1", "type str, but must be a double"),
    ("text", "a\0b", "NUL"),
    ("text", "算" * 1366, "4,098 bytes, but may have 4,096"),
    ("text", "\ud800", "surrogate"),
    ("text", b"a", "must be a string"),
    ("dtype", "float", "unknown dtype"),
    ("dtype", None, "missing"),
    ("ints", [1, 2.5], "member 1: it is a double"),
    ("ints", [1, None], "member 1: it is missing"),
    ("ints", [2**63], "member 0: .*int64_t holds"),
    ("ints", 3, "must be a list of integers"),
    ("ints", [[1]], "member 0: .*must be an integer"),
    ("ints", [0] * 4097, "4,097 members, but may have 4,096"),
    ("floats", [1e39], "member 0: .*a float holds"),
    ("bools", [0], "member 0: .*must be a bool"),
    ("scalar", [1], "must be a number"),
    ("scalar", 2**64, "more than 64 bits"),
    ("scalars", [None], "member 0: it is missing"),
    ("tensor", np.ones(2), "must be an opfarm.Tensor or None.*session.upload"),
    ("tensor", 0.5, "CPU reference's number, annotate it"),
    ("tensors", [np.ones(2)], "member 0: .*must be an opfarm.Tensor"),
]


def test_a_value_that_does_not_fit_its_type_is_refused(session):
    for name, value, message in REFUSED:
        with pytest.raises(opfarm.Error, match=f"aclnnEchoKinds: {name}: .*{message}"):
            echo(session, **{name: value})
    for name in ("scalar", "ints", "tensors", "real"):
        with pytest.raises(opfarm.Error, match=f"aclnnEchoKinds: {name}: "):
            echo(session, **{name: session.upload([1])})
    assert echo(session) == PLAINEST


def test_optional_tensors_and_several_outputs(session):
    x, y = session.upload([1, 2], "float32"), session.upload([10, 30], "float32")
    a, b, c = (session.empty(2, "float32") for _ in range(3))
    session.run("aclnnScaleShift", x, None, y, a)
    session.run("aclnnScaleShift", x, y, None, b)
    assert [a.numpy().tolist(), b.numpy().tolist()] == [[11, 32], [10, 60]]
    session.run("aclnnSumAndDifference", x, y, a, b)
    assert [a.numpy().tolist(), b.numpy().tolist()] == [[11, 32], [-9, -28]]
    session.run("aclnnMultiples", x, [a, b, c])
    assert [each.numpy().tolist() for each in (a, b, c)] == [[1, 2], [2, 4], [3, 6]]


def test_both_phases_run_on_a_stream_with_a_workspace_and_in_place(session):
    x, stream = session.upload([1, 2, 3], "float32"), session.stream()
    size, executor = session.get_workspace_size("aclnnReverse", out=x, x=x)
    session.execute(executor, stream, workspace=session.empty(size, "uint8"))
    assert x.numpy().tolist() == [3, 2, 1]


def test_a_run_returns_nothing_that_an_assert_would_pass(session):
    x = session.upload([1], "float32")
    assert session.run("aclnnReverse", x, x) is None
    assert session.submit("aclnnReverse", x, out=x).result() is None


def test_inputs_may_overlap_themselves_although_they_count_as_written(session):
    out = session.empty(3, "float32")
    session.run("aclnnScaleShift", session.upload([5], "float32").as_strided((3,), (0,)), None, None, out)
    assert out.numpy().tolist() == [5, 5, 5]


def test_the_custom_operator_wins_over_the_built_in(session):
    out = session.empty(2, "float32")
    session.run("aclnnNeg", self=session.upload([1, 2], "float32"), out=out)
    assert out.numpy().tolist() == [999, 998]
    assert session.operators["aclnnNeg"].package == "probes"


@on_the_card
def test_a_built_in_runs_from_its_header(session):
    x, out = session.upload([1, 2], "float32"), session.empty(2, "float32")
    session.run("aclnnAdd", x, x, alpha=10, out=out)
    assert out.numpy().tolist() == [11, 22]


def test_declared_operators_take_names_too(session):
    a, b = np.float32([1, 2]), np.float32([1, 2.5])
    assert session.run("aclnnIsClose", equalNan=False, atol=0, other=b, self=a, rtol=0.1).tolist() == [True, False]
    out = session.empty(2, "bool")
    assert session.run("aclnnEqTensor", a, out=out, other=a) is out
    assert not session.submit("aclnnPrecisionCompare", realdata=a, golden=b).result()
    with pytest.raises(opfarm.OperatorError, match="no value came for rtol, equalNan"):
        session.run("aclnnIsClose", a, b, atol=0)


def test_wrong_names_and_counts_are_explained(session):
    x = session.upload([1], "float32")
    for arguments, named, message in [
        ((x,), {"oot": x}, "no parameter 'oot'; did you mean out.*it takes x, out"),
        ((x,), {"x": x}, "x was given twice"),
        ((), {"x": x}, "no value came for out.*Give outputs too"),
        ((x,), {}, "1 arguments came, but it takes 2: x, out"),
        ((x, x, x), {}, "3 arguments came"),
    ]:
        with pytest.raises(opfarm.OperatorError, match=message):
            session.run("aclnnReverse", *arguments, **named)


def test_a_mistyped_name_gets_a_suggestion(session):
    for typed in ("aclnnScaleShfit", "scaleshift", "aclnnScaleShiftGetWorkspaceSize"):
        with pytest.raises(opfarm.OperatorError, match=r"did you mean aclnnScaleShift\?"):
            session.run(typed)
    for typed in ("aclnnZzz", "libc.so.6", "/bin/sh", "aclrtResetDevice"):
        with pytest.raises(opfarm.OperatorError, match=r"unknown operator .*`opfarm ops` lists"):
            session.run(typed)


def test_the_operators_are_a_mapping(session):
    operators = session.operators
    assert [(each.name, each.kind) for each in operators["aclnnMultiples"].parameters] == [
        ("x", "tensor"),
        ("outs", "tensor_list"),
    ]
    assert "aclnnMultiple" not in operators
    assert operators.get(3) is None
    assert {"aclnnIsClose", "aclnnReverse", "aclnnMul"} <= dict(operators).keys()
    assert "--allow-operators" in operators["aclnnMul"].refusal
