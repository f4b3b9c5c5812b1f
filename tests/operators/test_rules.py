import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import contract
import opfarm
import oracle

EQ, INPLACE, CLOSE, PRECISION = "aclnnEqTensor", "aclnnInplaceEqTensor", "aclnnIsClose", "aclnnPrecisionCompare"
EQUAL = "aclnnEqual"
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
    of = {name: session.empty((), name) for name in contract.ALL}
    rows = [
        (CLOSE, 0, contract.CLOSE_INPUTS, lambda t: (t, t, *RULE, of["bool"])),
        (PRECISION, 0, contract.PRECISION_INPUTS, lambda t: (t, t, of["uint32"])),
        (EQUAL, 0, contract.EQUAL_INPUTS, lambda t: (t, t, ("bool", 1))),
    ]
    for name, relation in contract.RELATIONS.items():
        rows += [
            (f"aclnn{name}", 0, relation.inputs, lambda t: (t, t, of["bool"])),
            (f"aclnn{name}", -1, relation.outputs, lambda t: (of["int8"], of["int8"], t)),
            (f"aclnnInplace{name}", 0, relation.inputs, lambda t: (t, t)),
        ]
    for operator, place, table, arguments in rows:
        got = {name: status(session, operator, *arguments(of[name])) for name in contract.ALL}
        assert got == {name: 0 if name in table[soc] else 161002 for name in contract.ALL}, operator
        listed = session.operators[operator]
        assert listed.supported == bool(table[soc])
        assert sorted(listed.parameters[place].dtypes) == table[soc]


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
        (161002, ("aclnnLeTensor", (F, 0), (F, 2), ("bool", 0))),
        (161002, ("aclnnGtTensor", ("uint16", 2), ("int32", 2), ("bool", 2))),
        (161001, (EQUAL, ("complex64", 2), None, ("bool", 1))),
        (161002, (EQUAL, (F, 2), (F, 2), ("bool",))),
        (161002, (EQUAL, (F, 0), (F, 0), ("uint8", 1))),
        (161002, (EQUAL, (F, 2), (F, *DEEP), ("bool", 1))),
        (0, (EQUAL, (F, 2), ("int8", 3), ("bool", 1))),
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


def test_equal_has_no_rank_0_rule_even_on_the_950(cpu_family):
    session, inputs = cpu_family("950"), (("uint16", 1), ("int8",))
    assert [status(session, operator, *inputs, ("bool", 1)) for operator in ("aclnnLtTensor", EQUAL)] == [0, 161002]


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
