import numpy as np
import pytest

import contract
import opfarm
import oracle

pytestmark = pytest.mark.usefixtures("transport")

GRID = np.arange(24, dtype="float32").reshape(4, 6)
LARGE = np.arange(600_000, dtype=">i4").reshape(3, -1)


@pytest.mark.parametrize(
    "array",
    [GRID.T, GRID[::-1, ::-2], GRID.astype(">f8"), GRID.astype(">c8"), np.broadcast_to(GRID[0], (3, 6)), LARGE.T],
)
def test_arrays_of_any_layout_and_byte_order_keep_their_values(session, array):
    plain = np.ascontiguousarray(array, array.dtype.newbyteorder("="))
    assert oracle.same_bits(session.upload(array).numpy(), plain)
    assert session.eq(array, plain).all()


def test_every_dtype_comes_back_bit_for_bit(session):
    for name in contract.ALL:
        array = np.frombuffer(bytes(range(208, 256)), contract.dtype(name))
        back = session.upload(array).numpy()
        assert (back.dtype, back.tobytes()) == (array.dtype, array.tobytes())


def test_pytorch_tensors_keep_their_dtype_and_values(session):
    torch = pytest.importorskip("torch")
    for name in ("bfloat16", "float16", "float64"):
        tensor = torch.tensor([[1.5, -2], [3, 0.25]], dtype=getattr(torch, name), requires_grad=True).T
        back = session.upload(tensor).numpy()
        assert (back.dtype.name, back.astype(float).tolist()) == (name, [[1.5, 3], [-2, 0.25]])
    assert session.upload(torch.tensor([1j]).conj()).numpy() == -1j
    assert session.upload([1], dtype=torch.bfloat16).dtype == oracle.BFLOAT16


@pytest.mark.parametrize("soc", ["a2", "950"])
@pytest.mark.parametrize(
    ("array", "literal", "equal"),
    [
        (np.float32([0.1]), 0.1, True),
        (np.float16([0.1]), [[0.1]], True),
        (np.int8([3]), 3.0, True),
        (np.uint8([0]), 256, False),
        (np.uint8([255]), -1, False),
        (np.int32([1]), 1.5, False),
        (np.bool_([True]), 2, False),
        (np.float16([np.inf]), 1e6, False),
        (np.float32([0]), 1e-60, False),
        (np.float32([1]), 1 + 1j, False),
        (np.int64([2**53]), 2**53 + 1, False),
        (np.int64([2**53, 0]), [2**53 + 1, 0.0], False),
    ],
)
def test_numbers_round_to_the_other_operand_but_never_wrap_or_truncate(cpu_family, soc, array, literal, equal):
    assert cpu_family(soc).eq(array, literal).all() == equal
    assert cpu_family(soc).eq(literal, array).all() == equal


def test_python_integers_either_side_of_2_to_the_63_stay_exact(cpu_family):
    session, numbers = cpu_family("950"), [2**63 + 1, 1]
    assert session.upload(numbers).numpy().tolist() == numbers
    assert session.upload(numbers, dtype="uint64").numpy().tolist() == numbers
    assert session.eq(np.uint64([2**63, 1]), numbers).tolist() == [False, True]
    assert not session.eq(2**63, 2**63 - 1)
    with pytest.raises(opfarm.InvalidArgument):
        session.upload([2**63 + 1, -1])


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (256, "uint8"),
        ([0.5], "int32"),
        ([np.nan], "int64"),
        (np.int8([-1]), "uint8"),
        (np.complex64([1j]), "float32"),
        (2**70, "int64"),
        ([1], "float"),
        ([1], ("int8", -1)),
        ([[1], [2, 3]], None),
        ([None], "float32"),
        (["1"], "int8"),
        ("1", None),
        (np.ma.array([1, 2], mask=[0, 1]), None),
        (np.zeros(1, "datetime64[s]"), None),
    ],
)
def test_an_upload_that_would_lose_something_is_refused(session, value, dtype):
    with pytest.raises(opfarm.InvalidArgument):
        session.upload(value, dtype)


MISUSE = {
    "array as out": lambda s: s.eq(GRID, GRID, out=np.empty(GRID.shape, bool)),
    "array as selfRef": lambda s: s.eq_(GRID, GRID),
    "dict as input": lambda s: s.eq(GRID, {}),
    "text as tolerance": lambda s: s.isclose(GRID, GRID, "0.1"),
    "array as tolerance": lambda s: s.isclose(GRID, GRID, GRID),
    "huge tolerance": lambda s: s.isclose(GRID, GRID, 10**400),
    "no operator": lambda s: s.run(None),
    "unknown operator": lambda s: s.run("eq", GRID, GRID),
    "extra argument": lambda s: s.run("aclnnEqTensor", GRID, GRID, s.empty(GRID.shape, "bool"), 1),
    "fractional shape": lambda s: s.empty(1.5, "bool"),
    "huge shape": lambda s: s.empty(2**70, "bool"),
    "tensor as executor": lambda s: s.execute(s.upload(1)),
    "stream as event": lambda s: s.stream().wait(s.stream()),
    "copy of another shape": lambda s: s.upload(GRID).copy_([1, 2]),
    "negative timeout": lambda s: s.synchronize(-1),
    "text as timeout": lambda s: s.synchronize("1"),
}


@pytest.mark.parametrize("case", MISUSE)
def test_misuse_raises_an_opfarm_error_and_leaks_nothing(session, case):
    with pytest.raises(opfarm.Error) as caught:
        MISUSE[case](session)
    assert type(caught.value) is not opfarm.Error
    del caught
    assert session.eq(1, 1)
    session.synchronize()  # A released buffer is freed only once its upload has finished.
    assert session.usage() == opfarm.Usage(0, 0, 0)
