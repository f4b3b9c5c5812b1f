import itertools
import math
import operator

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import contract
import opfarm
import oracle
from servers import launch

SPECIAL = [0, -0.0, 1, 1, -1, 1.0005, 255, 2048, 2049, 65504, 2**24 + 1, 1e-7, 1e-40, 3e38, np.inf, -np.inf, np.nan]
TOLERANCES = st.sampled_from([0, 1e-8, 1e-3, 0.5, 1, 3, np.inf])


def values(rng, name, count):
    dtype = contract.dtype(name)
    if name == "bool":
        return rng.choice(np.uint8([0, 0, 1, 2, 255]), count).view(bool)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return rng.choice(np.array([0, 1, 1, 2, limits.min, limits.max, limits.max - 1], dtype), count)
    result = oracle.cast(rng.choice(SPECIAL, count), dtype)
    if dtype.kind == "c":
        result.imag = rng.choice([0, 0, 0, 1, np.nan], count)
    return result


def window(array, shape, strides, offset):
    return np.ndarray(shape, array.dtype, array, offset * array.itemsize, [s * array.itemsize for s in strides])


class Operand:
    """A permuted, gapped and offset view, on the device and on the host."""

    def __init__(self, session, rng, name, shape):
        strides, step = [0] * len(shape), 1
        for axis in rng.permutation(len(shape)):
            strides[axis] = step = step * int(rng.choice([1, 1, 2]))
            step *= shape[axis] or 1
        offset = int(rng.integers(3))
        self.buffer = values(rng, name, step + offset)
        self.whole = session.upload(self.buffer)
        self.tensor = self.whole.as_strided(shape, strides, offset)
        self.array = window(self.buffer, shape, strides, offset)

    def check_holds(self, mask):
        """The view has the mask as ones and zeros, and the rest of its buffer is as it was."""
        self.array[...] = oracle.cast(mask, self.array.dtype)
        assert self.whole.numpy().tobytes() == self.buffer.tobytes()


def draw_shapes(data):
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    full = rng.choice([0, 1, 2, 3, 5], data.draw(st.integers(0, 8)), p=[0.02, 0.33, 0.4, 0.2, 0.05]).tolist()
    shapes = [tuple(n if rng.random() < 0.8 else 1 for n in full[cut:]) for cut in (0, rng.choice([0, 0, 1, 3, 8]))]
    a, b = shapes[:: rng.choice([1, -1])]
    return rng, a, b, np.broadcast_shapes(a, b)


def check_relation(session, data):
    soc = session.device.soc
    method = data.draw(st.sampled_from([each for each in oracle.RELATIONS if contract.relation(each)[1].inputs[soc]]))
    name, tables = contract.relation(method)
    rng, first, second, shape = draw_shapes(data)
    a, b = (Operand(session, rng, rng.choice(tables.inputs[soc]), s) for s in (first, second))
    common = contract.promoted(soc, a.array, b.array)
    assume(common)
    expected = contract.mask(oracle.compare(method, a.array, b.array, contract.dtype(common)))
    assert oracle.same_bits(getattr(session, method)(a.array, b.array), expected)
    out = Operand(session, rng, rng.choice(tables.outputs[soc]), shape)
    launch(session, session.stream(), f"aclnn{name}", a.tensor, b.tensor, out.tensor)
    out.check_holds(expected)
    if first == shape:
        getattr(session, f"{method}_")(a.tensor, b.tensor)
        a.check_holds(expected)


def check_equal(session, data):
    rng, first, _, shape = draw_shapes(data)
    name, other = rng.choice(contract.EQUAL_INPUTS[session.device.soc], 2)
    a = Operand(session, rng, name, first)
    common = contract.join(name, other) or name
    # A copy is equal unless it holds a NaN. Most unrelated tensors are not.
    copy, unrelated = oracle.cast(a.array, contract.dtype(common)), Operand(session, rng, common, shape).array
    for b in (copy, unrelated):
        expected = oracle.all_equal(a.array, b, contract.dtype(common))
        assert session.equal(a.tensor, b) is expected
    out = Operand(session, rng, "bool", (1,))
    launch(session, session.stream(), "aclnnEqual", b, a.tensor, out.tensor)
    out.check_holds(expected)


def check_isclose(session, data):
    rng, first, second, shape = draw_shapes(data)
    name = rng.choice(contract.CLOSE_INPUTS[session.device.soc])
    a, b, out = (Operand(session, rng, *spec) for spec in ((name, first), (name, second), ("bool", shape)))
    rule = data.draw(TOLERANCES), data.draw(TOLERANCES), data.draw(st.booleans())
    expected = oracle.isclose(a.array, b.array, *rule)
    assert oracle.same_bits(session.isclose(a.array, b.array, *rule), expected)
    session.isclose(a.tensor, b.tensor, *rule, out=out.tensor)
    out.check_holds(expected)


@pytest.mark.parametrize(("check", "examples"), [(check_relation, 150), (check_equal, 50), (check_isclose, 100)])
def test_results_match_the_oracle(session, check, examples):
    @settings(max_examples=examples)
    @given(st.data())
    def run(data):
        check(session, data)

    run()


@pytest.mark.parametrize(
    ("soc", "check"),
    [
        *itertools.product(("950", "a3", "910", "310p"), (check_relation, check_isclose)),
        ("950", check_equal),
        ("310b", check_relation),
    ],
)
@settings(max_examples=40)
@given(data=st.data())
@pytest.mark.slow
def test_results_match_the_oracle_on_the_other_families(cpu_family, soc, check, data):
    check(cpu_family(soc), data)


def test_the_relations_agree_with_pytorch(session):
    torch = pytest.importorskip("torch")
    rng = np.random.default_rng(0)

    def both(name):
        array = oracle.cast(values(rng, name, 150), contract.dtype(name))  # PyTorch wants bools of 0 and 1.
        return session.upload(array), torch.frombuffer(bytearray(array.tobytes()), dtype=getattr(torch, name))

    for method in oracle.RELATIONS:
        names = [
            name for name in contract.relation(method)[1].inputs["a2"] if name not in ("uint16", "uint32", "uint64")
        ]
        for pair in zip(names, rng.permutation(names), strict=True):
            (a, x), (b, y) = map(both, pair)
            assert getattr(session, method)(a, b).tolist() == getattr(torch, method)(x, y).tolist(), (method, pair)


@pytest.mark.parametrize(
    ("numbers", "name", "literal"),
    [
        ([2, 3, -(2**31)], "int32", 2.5),
        ([2**53, 2**53 + 1, 2**53 + 2], "int64", 2**53 + 1),
        ([0, 255], "uint8", -1),
        ([0, 44, 255], "uint8", 300),
        ([0, 44, 255], "uint8", [-1, 44, 300]),
        ([False, True], "bool", 2),
        ([False, True], "bool", 0.5),
        ([0, 1], "int8", math.nan),
        ([0, 65504, math.inf], "float16", 1e6),
        ([0, -1, 1], "float16", 1e-10),
    ],
)
@pytest.mark.parametrize("soc", ["a2", "950"])
def test_a_python_number_is_ordered_by_its_own_value(cpu_family, soc, numbers, name, literal):
    session, array = cpu_family(soc), np.array(numbers, name)
    exact = np.array(numbers, object), np.array(literal, object)
    for method in oracle.RELATIONS:
        ours, pythons = getattr(session, method), np.frompyfunc(getattr(operator, method), 2, 1)
        with np.errstate(invalid="ignore"):
            assert ours(array, literal).tolist() == pythons(*exact).tolist(), method
            assert ours(literal, array).tolist() == pythons(*exact[::-1]).tolist(), method


@pytest.mark.parametrize(
    ("a", "b", "same"),
    [
        (np.float32([0.0, 1]), np.float16([-0.0, 1]), True),
        (np.float32([1, 2]), np.float32([1, 3]), False),
        (np.float32([np.nan]), np.float32([np.nan]), False),
        (np.uint8([2, 0]).view(bool), np.uint8([255, 0]).view(bool), True),
        (np.ones(3), np.ones((1, 3)), False),
        (np.ones((0, 3)), np.ones((0, 3)), True),
        (np.ones((0, 3)), np.ones(0), False),
        (np.ones(0), np.ones(1), False),
    ],
)
def test_every_way_of_running_equal_is_truthy_only_when_equal(session, a, b, same):
    assert session.equal(a, b) is same
    assert bool(session.run("aclnnEqual", a, b)) is same
    assert bool(session.submit("aclnnEqual", a, b).result()) is same
    out = session.upload([not same])
    with pytest.raises(TypeError):
        bool(session.run("aclnnEqual", a, b, out))
    assert out.numpy().tolist() == [same]


@given(st.integers(0, 2**32), st.sampled_from(["bool", "int16", "float32"]), st.booleans())
def test_an_output_that_overlaps_its_inputs_acts_as_if_they_were_read_first(session, seed, name, in_place):
    rng = np.random.default_rng(seed)
    host = rng.integers(0, 2, 700).astype(name)
    whole, shape = session.upload(host), (17, 17)
    layouts = [(shape, [(17, 1), (1, 17), (34, 2)][rng.integers(3)], int(rng.integers(4))) for _ in range(2)]
    layouts.insert(1, (shape, rng.integers(0, 19, 2).tolist(), int(rng.integers(4))))
    a, b, out = (whole.as_strided(*layout) for layout in layouts)
    method = str(rng.choice(oracle.RELATIONS))
    expected = oracle.compare(method, window(host, *layouts[0]), window(host, *layouts[1]), name)
    getattr(session, f"{method}_")(a, b) if in_place else getattr(session, method)(a, b, out=out)
    window(host, *layouts[0 if in_place else 2])[...] = expected
    assert oracle.same_bits(whole.numpy(), host)


@given(st.data(), st.sampled_from(contract.PRECISION_INPUTS["a2"]))
def test_one_flipped_bit_makes_the_verdict_false(session, data, name):
    rng, _, _, shape = draw_shapes(data)
    golden = Operand(session, rng, name, shape)
    real = golden.array.copy()
    assert session.precision_compare(golden.tensor, real).code == 0
    if math.prod(shape):
        real.reshape(-1).view(np.uint8)[rng.integers(real.nbytes)] ^= 1 << int(rng.integers(8))
        verdict = session.precision_compare(golden.tensor, real)
        assert (bool(verdict), verdict.same, verdict.code) == (False, False, 503)


def test_no_way_of_running_precision_compare_is_truthy_on_a_difference(session):
    call = ("aclnnPrecisionCompare", np.float32([1]), np.float32([2]))
    out = session.empty((), "uint32")
    assert not session.run(*call)
    assert not session.run(*call, out)
    assert not session.submit(*call).result()
    assert out.numpy() == 503
    for unfinished in (out, session.submit(*call)):
        with pytest.raises(TypeError):
            bool(unfinished)


def test_a_tensor_is_not_silently_unequal_to_its_own_values(cpu_session):
    zeros = cpu_session.upload(np.zeros(3))
    for other in (0, [0, 0, 0], np.zeros(3), np.float32(0), cpu_session.upload(np.zeros(3))):
        for left, right in ((zeros, other), (other, zeros)):
            with pytest.raises(TypeError, match=r"session\.eq"):
                _ = left != right
    assert zeros in {zeros}
    assert zeros in [None, zeros]


def test_empty_inputs_are_the_same_and_leave_the_output_alone(session):
    nothing, out = np.empty((2, 0), "float16"), session.upload(np.uint32(7))
    assert session.precision_compare(nothing, nothing)
    size, executor = session.get_workspace_size("aclnnPrecisionCompare", nothing, nothing, out)
    session.execute(executor)
    assert (size, out.numpy()) == (0, 7)


@pytest.mark.parametrize("code", [1, 2])
def test_a_kernel_error_is_no_verdict(code):
    with pytest.raises(opfarm.DeviceFault):
        opfarm.Verdict(code)


def test_the_cpu_tells_signed_zeros_apart(cpu_session):
    assert not cpu_session.precision_compare(np.float32([0.0]), np.float32([-0.0]))
