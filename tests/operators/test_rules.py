import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import contract
import opfarm
import oracle

EQ, INPLACE, CLOSE, PRECISION = "aclnnEqTensor", "aclnnInplaceEqTensor", "aclnnIsClose", "aclnnPrecisionCompare"
RULE = (0.1, 0.1, False)


def status(session, operator, *arguments):
    """Phase 1's status. A tuple stands for a tensor: its dtype, then its dimensions."""
    arguments = [session.empty(a[1:], a[0]) if isinstance(a, tuple) else a for a in arguments]
    try:
        session.get_workspace_size(operator, *arguments)
    except opfarm.OperatorError as error:
        return error.status
    return 0


@pytest.mark.parametrize("soc", contract.FAMILIES)
def test_each_family_takes_exactly_its_dtypes(cpu_family, soc):
    session = cpu_family(soc)
    for operator, table, arguments in [
        (EQ, contract.EQ_INPUTS, lambda t: (t, t, ("bool",))),
        (EQ, contract.EQ_OUTPUTS, lambda t: (("int8",), ("int8",), t)),
        (INPLACE, contract.EQ_INPUTS, lambda t: (t, t)),
        (CLOSE, contract.CLOSE_INPUTS, lambda t: (t, t, *RULE, ("bool",))),
        (PRECISION, contract.PRECISION_INPUTS, lambda t: (t, t, ("uint32",))),
    ]:
        got = {name: status(session, operator, *arguments((name,))) for name in contract.ALL}
        assert got == {name: 0 if name in table[soc] else 161002 for name in contract.ALL}, operator
        listed = session.operators[operator]
        assert listed.supported == bool(table[soc])
        assert sorted(listed.parameters[-1 if table is contract.EQ_OUTPUTS else 0].dtypes) == table[soc]


F, DEEP = "float32", (1,) * 9


@pytest.mark.parametrize(
    ("expected", "call"),
    [
        (161001, (EQ, None, ("uint16", 2), ("bool", 3))),
        (161001, (EQ, (F, 2), (F, 3), None)),
        (161001, (INPLACE, (F, 2), None)),
        (161001, (CLOSE, (F, 2), None, -1.0, 0, False, ("bool", 2))),
        (161001, (PRECISION, (F, 2), ("int8", 2), None)),
        (161002, (EQ, (F, 2), (F, 3), ("bool", 3))),
        (161002, (EQ, (F, 3), (F, 3), ("bool", 1, 3))),
        (161002, (EQ, (F, *DEEP), (F,), ("bool", *DEEP))),
        (161002, (EQ, (F, 0), (F, 1), ("bool", 1))),
        (161002, (INPLACE, (F, 3), (F, 2, 3))),
        (161002, (INPLACE, (F, 1), (F, 0))),
        (0, (INPLACE, (F, 0), (F, 1))),
        (161002, (CLOSE, (F, 2), ("float64", 2), *RULE, ("bool", 2))),
        (161002, (CLOSE, (F, 2, 1), (F, 3), *RULE, ("bool", 2, 1))),
        (161002, (CLOSE, (F, *DEEP), (F,), *RULE, ("bool", *DEEP))),
        (161002, (CLOSE, (F, 2), (F, 2), -1e-300, 0, False, ("bool", 2))),
        (161002, (CLOSE, (F, 0), (F, 0), 0, np.nan, False, ("bool", 0))),
        (0, (CLOSE, (F, 2), (F, 2), -0.0, np.inf, True, ("bool", 2))),
        (161002, (PRECISION, (F, 2), ("float16", 2), ("uint32",))),
        (161002, (PRECISION, (F, 2), (F, 1), ("uint32",))),
        (161002, (PRECISION, (F, 2), (F, 2), ("int32",))),
        (161002, (PRECISION, (F, 2), (F, 2), ("uint32", 1))),
        (161002, (PRECISION, (F, *DEEP), (F, *DEEP), ("uint32",))),
    ],
)
def test_phase_one_gives_the_contracts_status(session, expected, call):
    assert status(session, *call) == expected


def test_isclose_checks_the_dtype_of_out_only_for_inputs_with_elements(cpu_session):
    assert [status(cpu_session, CLOSE, (F, n), (F, n), *RULE, ("int8", n)) for n in (0, 1)] == [0, 161002]


def test_only_precision_compare_checks_the_family_before_missing_arguments(cpu_family):
    session = cpu_family("310b")
    assert status(session, PRECISION, None, None, None) == 161002
    assert status(session, EQ, None, None, None) == 161001
    assert status(session, CLOSE, None, None, *RULE, None) == 161001


def test_a_refusal_names_the_argument_what_it_was_and_what_is_allowed(cpu_session):
    with pytest.raises(opfarm.OperatorError, match=r"aclnnEqTensor: other is uint16.*float32.*\(161002\)"):
        cpu_session.eq(np.int8([1]), np.uint16([1]))


def test_the_expected_promotions_are_pytorchs():
    torch = pytest.importorskip("torch")
    for first, second in itertools.product(contract.EQ_INPUTS["a2"], repeat=2):
        common = torch.promote_types(getattr(torch, first), getattr(torch, second))
        assert f"torch.{contract.join(first, second)}" == str(common)


def telling(name):
    """Neighbours that a narrower dtype would merge, and a wider one would keep apart."""
    numbers = np.int64([0, 1, -1, 255, 256, 257, 2048, 2049, 65537, 2**24, 2**24 + 1, 2**32 + 1, 2**53, 2**53 + 1])
    return oracle.cast(numbers, contract.dtype(name))


@pytest.mark.parametrize(
    ("soc", "scalar"), [("a2", False), ("a2", True), ("910", False), ("950", False), ("950", True)]
)
def test_every_pair_of_dtypes_compares_in_the_promoted_one(cpu_family, soc, scalar):
    session = cpu_family(soc)
    for first, second in itertools.product(contract.EQ_INPUTS[soc], repeat=2):
        a = telling(first)[:, None]
        operands = [np.asarray(telling(second)[i]) for i in (5, 7, 10)] if scalar else [telling(second)]
        for pair in [(a, b)[:: -1 if turn % 2 else 1] for turn, b in enumerate(operands)]:
            if common := contract.promoted(soc, *pair):
                expected = contract.mask(oracle.equal(*pair, contract.dtype(common)))
                assert oracle.same_bits(session.eq(*pair), expected), pair
            else:
                with pytest.raises(opfarm.OperatorError):
                    session.eq(*pair)


@settings(max_examples=250)
@given(st.lists(st.tuples(st.integers(1, 4), st.integers(0, 14)), min_size=1, max_size=4))
def test_an_output_is_refused_exactly_when_its_elements_overlap(session, dimensions):
    shape, strides = zip(*dimensions, strict=True)
    places = [np.dot(index, strides) for index in np.ndindex(shape)]
    out = session.empty(200, "bool").as_strided(shape, strides)
    expected = 0 if len(set(places)) == len(places) else 161002
    assert status(session, EQ, np.ones(shape, F), np.ones(shape, F), out) == expected


@pytest.mark.parametrize("layout", [((7,), (1,), 0), ((2,), (1,), 5), ((), (), 6), ((2,), (-1,), 3), ((1,), (1,), -1)])
def test_a_view_must_lie_inside_its_buffer(session, layout):
    with pytest.raises(opfarm.OperatorError) as refusal:
        session.empty(6, F).as_strided(*layout)
    assert refusal.value.status == 161002
