"""Verdicts and figures against plain NumPy, and against PyTorch."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opfarm

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

RULES = ["torch", "exact", "cann", "cann-2026-07", "cann-mere-mare"]
# torch's rtol and atol; cann's exponent, which is also T's, and floor; cann-2026-07's exponents and limit.
TABLE = {
    "float16": (1e-3, 1e-5, -10, 0.1, -9, -9, 0.1),
    "bfloat16": (1.6e-2, 1e-5, -7, 0.1, -6, -6, 1),
    "float32": (1.3e-6, 1e-5, -13, 0.01, -10, -16, 0.01),
    "float64": (1e-7, 1e-7, -13, 0.01, -10, -16, 0.01),
    "float8_e4m3fn": (0, 0, -3, 1, -2, -4, 4),
    "float8_e5m2": (0, 0, -2, 1, -1, -3, 8),
}
PAIRS = [(name, name) for name in TABLE] + [(name, "float32") for name in TABLE if name != "float32"]
PAIRS += [("float16", "float64"), ("float32", "float64"), ("float32", "float16")]


def dtype(name):
    return np.dtype(getattr(ml_dtypes, name, name))


def tolerances(rule, name):
    rtol, atol, exponent, _, rtol_2026, atol_2026, _ = TABLE[name]
    table = {"torch": (rtol, atol), "cann": (2.0**exponent,) * 2, "cann-2026-07": (2.0**rtol_2026, 2.0**atol_2026)}
    return table.get(rule, (0, 0))


def ulp(values, output):
    """NaN where the value overflows."""
    info = ml_dtypes.finfo(output)
    rounded = np.abs(np.asarray(values).astype(output).astype("f8"))
    exponent = np.frexp(np.maximum(rounded, float(info.tiny)))[1] - 1
    return np.where(np.isfinite(rounded), np.ldexp(float(info.eps), exponent), np.nan)


def oracle(actual, golden, rule, equal_nan):
    """The verdict, and the mask of mismatches."""
    name = actual.dtype.name
    real = np.float64 if "float64" in (name, golden.dtype.name) else np.float32
    a, g = actual.astype(real), golden.astype(real)
    finite = np.isfinite(a) & np.isfinite(g)
    excused = (a == g) | (equal_nan & np.isnan(a) & np.isnan(g))
    if rule == "cann":
        excused |= np.isinf(a) & (golden.astype(actual.dtype).astype(real) == a)
    error = np.abs(a - g)
    rtol, atol = tolerances(rule, name)
    ratio, threshold = error / (np.abs(g) + real(1e-7)), 2.0 ** TABLE[name][2]
    close = ratio < real(10 * threshold) if rule == "cann-mere-mare" else error <= real(atol) + real(rtol) * np.abs(g)
    wrong = ~np.where(finite, close, excused)
    if wrong[~finite].any() or rule in ("torch", "exact") or not finite.any():
        return not wrong.any(), wrong
    if rule == "cann-mere-mare":
        return not wrong.any() and math.fsum(ratio[finite].tolist()) / finite.sum() < threshold, wrong
    worst = np.where(finite, error, -1).argmax()
    limit = real(TABLE[name][6])
    if rule == "cann":
        limit = np.fmax(float(real(TABLE[name][3])), 32 * ulp(g[worst], actual.dtype))
    return Fraction(int(wrong.sum()), wrong.size) <= Fraction(1, 100) and float(error[worst]) <= limit, wrong


def nudged(values, steps):
    """So many representable numbers further from zero."""
    bits = values.view(f"u{values.itemsize}")
    return (bits + np.asarray(steps).astype(bits.dtype)).view(values.dtype)


@st.composite
def cases(draw, names, rule):
    """A few elements lie on a threshold, or next to it, or are not finite."""
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    size = draw(st.sampled_from([1, 5, 99, 100, 200, 1025, 2500]))
    a_dtype, g_dtype = map(dtype, names)
    actual = (random.standard_normal(size) * draw(st.sampled_from([1e-6, 1e-2, 1, 60, 3e4]))).astype("f4")
    actual = np.nan_to_num(actual.astype(a_dtype).astype("f4"), posinf=1, neginf=0).astype(a_dtype)
    golden = actual.astype("f8").astype(g_dtype)
    (rtol, atol), row = tolerances(rule, names[0]), TABLE[names[0]]
    if rule == "cann-mere-mare":
        rtol = 10 * 2.0 ** row[2]
        atol = 1e-7 * rtol
    for place in random.integers(size, size=draw(st.integers(0, 3))):
        here, g = slice(place, place + 1), float(golden[place])
        kind = draw(st.sampled_from(["tolerance", "tolerance", "limit", "ulps", "special"]))
        if kind == "special":
            top = float(ml_dtypes.finfo(a_dtype).max)
            edge = top + float(ulp(top, a_dtype)) / 2
            values = st.sampled_from([math.nan, math.inf, -math.inf, 0.0, top, edge, -edge, edge * (1 - 2**-10)])
            actual[here], golden[here] = np.array(draw(values)).astype(a_dtype), np.array(draw(values)).astype(g_dtype)
            continue
        limit = row[3] if rule == "cann" else row[6]
        error = {"tolerance": atol + rtol * abs(g), "limit": limit, "ulps": 32 * float(ulp(g, a_dtype))}[kind]
        actual[here] = np.array(g + math.copysign(error, g)).astype(a_dtype)
        # The golden is the finer side, so it can come closer to the edge.
        a = float(actual[place])
        exact = (abs(a) - atol) / (1 + rtol) if kind == "tolerance" else abs(a) - error
        golden[here] = nudged(np.array([math.copysign(exact, a)]).astype(g_dtype), draw(st.integers(-2, 2)))
    return actual, golden


@pytest.mark.parametrize("rule", RULES)
def test_verdicts_agree_with_the_oracle_at_the_edges(cpu_session, rule):
    verdicts = set()

    @settings(max_examples=150)
    @given(st.sampled_from(PAIRS).flatmap(lambda names: cases(names, rule)), st.booleans())
    def check(case, equal_nan):
        report = cpu_session.compare(*case, rule, equal_nan=equal_nan)
        passed, wrong = oracle(*case, rule, equal_nan)
        assert (report.passed, bool(report), report.mismatches) == (passed, passed, wrong.sum()), str(report)
        assert [each.index[0] for each in report.first_mismatches] == list(np.flatnonzero(wrong)[:8])
        verdicts.add(report.passed)

    check()
    assert verdicts == {True, False}


def test_the_torch_rule_agrees_with_pytorch(cpu_session):
    torch = pytest.importorskip("torch")

    @settings(max_examples=120)
    @given(st.sampled_from(PAIRS[:4]).flatmap(lambda names: cases(names, "torch")), st.booleans())
    def check(case, equal_nan):
        name = case[0].dtype.name
        limits = dict(zip(("rtol", "atol"), tolerances("torch", name), strict=True)) if "16" in name else {}
        widened = [torch.from_numpy(side.astype("f4") if limits else side) for side in case]
        try:
            torch.testing.assert_close(*widened, equal_nan=equal_nan, **limits)
        except AssertionError:
            assert not cpu_session.compare(*case, equal_nan=equal_nan)
        else:
            assert cpu_session.compare(*case, equal_nan=equal_nan)

    check()


@pytest.mark.parametrize("names", [*PAIRS[:4], ("float16", "float32"), ("float32", "float64")], ids="-".join)
@pytest.mark.parametrize("size", [700, 1_100_000])
def test_figures_agree_with_float64(cpu_session, names, size):
    random = np.random.default_rng(size)
    exact = (0.5 + random.random(size)) * random.choice([-8, -1, 0.01, 1, 30], size)
    golden = exact.astype(dtype(names[1]))
    actual = (exact * (1 + 0.004 * random.standard_normal(size))).astype(dtype(names[0]))
    actual[[3, 400]] = golden[[3, 400]] = np.array([np.inf, np.nan], "f4")
    report = cpu_session.compare(actual.reshape(-1, 100), golden.reshape(-1, 100), equal_nan=True)

    places = np.delete(np.arange(size), [3, 400])
    a, g = actual[places].astype("f8"), golden[places].astype("f8")
    error, slack = np.abs(a - g), 4 * (2.0**-52 if "float64" in names else 2.0**-23)
    errors = {"absolute": error, "relative": error / np.abs(g), "ulp": error / ulp(g, actual.dtype)}
    for name, values in errors.items():
        worst = getattr(report, f"worst_{name}")
        place = np.ravel_multi_index(worst.index, (size // 100, 100))
        assert [worst.error, values[places == place][0]] == pytest.approx([values.max()] * 2, rel=slack, abs=0)
        assert (worst.actual, worst.golden) == (float(actual[place]), float(golden[place]))
    assert report.worst_absolute.index == divmod(places[error.argmax()], 100)
    ratio = error / (np.abs(g) + 1e-7)
    assert report.mare == pytest.approx(ratio.max(), rel=slack, abs=0)
    assert report.mere == pytest.approx(ratio.mean(), rel=max(slack, 1e-13), abs=0)
    assert report.cosine == pytest.approx((a * g).sum() / math.sqrt((a * a).sum() * (g * g).sum()), abs=1e-12)
    for share, limit in ((report.within_0_1_percent, 0.001), (report.within_0_5_percent, 0.005)):
        low, high = ((errors["relative"] <= limit * (1 + sign * slack)).mean() for sign in (-1, 1))
        assert low <= share <= high
    rtol, atol = tolerances("torch", names[0])
    assert report.least_atol == pytest.approx((error - rtol * np.abs(g)).max(), abs=slack * error.max())
    assert report.least_rtol == pytest.approx(((error - atol) / np.abs(g)).max(), rel=slack, abs=0)
    assert (report.actual_nans, report.golden_nans, report.actual_infinities, report.golden_infinities) == (1,) * 4


@pytest.mark.parametrize("name", ["atol", "rtol"])
def test_the_least_tolerance_passes_and_a_little_less_does_not(cpu_session, name):
    for seed in range(40):
        actual, golden = np.random.default_rng(seed).standard_normal((2, 1500)).astype(["f4", "f8"][seed % 2])
        least = getattr(cpu_session.compare(actual, golden), f"least_{name}")
        assert cpu_session.compare(actual, golden, **{name: least})
        assert not cpu_session.compare(actual, golden, **{name: least * (1 - 1e-6)})


def test_no_tolerance_is_offered_where_none_would_do(cpu_session):
    assert cpu_session.compare([1.0, math.nan], [1.0, 1.0]).least_atol is None
    report = cpu_session.compare([1.0], [0.0])
    assert (report.least_atol, report.least_rtol, report.worst_relative.error) == (1, None, math.inf)


@pytest.mark.parametrize(("misses", "passed"), [(2, True), (3, False)])
@pytest.mark.parametrize("rule", ["cann", "cann-2026-07"])
def test_one_percent_may_miss_and_matching_infinities_count(cpu_session, rule, misses, passed):
    golden = np.repeat(np.float32([1, np.inf]), 100)
    actual = golden + np.float32(0.005) * (np.arange(200) < misses)
    assert cpu_session.compare(actual, golden, rule).passed is passed


@pytest.mark.parametrize(
    ("actual", "golden", "passed"),
    [
        (1056, 1024, True),
        (1057, 1024, False),
        (992, 1023.9, True),  # The golden rounds up to where a ULP is 1.
        (992, 1023.7, False),
        (65472, 65519, True),
        (65504, 65520, False),  # The golden overflows, which leaves only the floor.
        (np.inf, 65520, True),
        (np.inf, 65519, False),
        (-np.inf, 65520, False),
    ],
)
def test_canns_limit_follows_the_rounded_golden(cpu_session, actual, golden, passed):
    sides = np.float16([actual] + [1] * 99), np.float32([golden] + [1] * 99)
    assert cpu_session.compare(*sides, "cann").passed is passed
    assert not cpu_session.compare(*sides, "cann-2026-07")


@pytest.mark.parametrize(("error", "passed"), [(2**-11, False), (2**-11 - 2**-21, True)])
def test_mere_must_be_below_its_threshold(cpu_session, error, passed):
    golden = np.full(64, 4, "f4")
    assert cpu_session.compare(golden + np.float32(error), golden, "cann-mere-mare").passed is passed


@pytest.mark.parametrize(
    ("actual", "golden"),
    [
        (np.int64(2**53 + 1), np.int64(2**53)),
        (np.int64(-(2**63)), np.int64(2**63 - 1)),
        (np.int64(2**53 + 1), np.float64(2**53)),
        (np.int64(-1), np.float64(-1 + 2**-53)),
        (np.int64(-1), np.uint64(2**64 - 1)),
        (np.int64(2**63 - 1), np.uint64(2**63)),
        (np.int32(2**24 + 1), np.float32(2**24)),
        (np.int8(-1), np.uint8(255)),
        (np.bool_(True), np.uint8(2)),
    ],
    ids=repr,
)
@pytest.mark.slow
def test_integers_are_exact_under_every_rule(cpu_session, actual, golden):
    a, g = np.zeros(200, actual.dtype), np.zeros(200, golden.dtype)
    assert cpu_session.compare(a, g)
    a[150], g[150] = actual, golden
    for rule in RULES:
        report = cpu_session.compare(a, g, rule)
        assert not report
        difference = float(abs(Fraction(actual.item()) - Fraction(golden.item())))
        assert report.worst_absolute == opfarm.Element((150,), actual.item(), golden.item(), difference)


def test_a_list_takes_the_other_sides_dtype_unless_that_rounds_an_integer(cpu_session):
    assert cpu_session.compare(np.float16([0.1]), [0.1], "exact")
    assert not cpu_session.compare(np.float32([2**24]), [2**24 + 1], "exact")


def test_integers_take_a_tolerance_only_when_it_is_given(cpu_session):
    assert cpu_session.compare(np.int8([1, 5]), np.int8([2, 5]), atol=1)
    assert not cpu_session.compare(np.int8([1, 7]), np.int8([2, 5]), atol=1)


@pytest.mark.parametrize(
    ("name", "scale"), [("complex64", 2.0**100), pytest.param("complex128", 2.0**900, marks=pytest.mark.slow)]
)
def test_complex_numbers_differ_by_their_modulus(cpu_session, name, scale):
    golden = np.array([scale * (12 + 5j), complex(np.inf, 1), complex(1, np.nan)], name)
    actual = np.array([scale * (15 + 9j), complex(np.inf, 1), complex(np.nan, 1)], name)
    report = cpu_session.compare(actual, golden, rtol=0, atol=5 * scale, equal_nan=True)
    assert report
    assert report.worst_absolute == opfarm.Element((0,), complex(actual[0]), complex(golden[0]), 5 * scale)
    assert report.cosine == pytest.approx(225 / (13 * math.hypot(15, 9)))
    assert cpu_session.compare(actual, golden, rtol=0.384).mismatches == 2
    with pytest.raises(opfarm.InvalidArgument, match="not defined for complex"):
        cpu_session.compare(actual, golden, "cann")


@pytest.mark.parametrize(("name", "scale"), [("f4", 1e37), ("f4", 2.0**-149), ("f8", 1e307), ("f8", 1e-300)])
def test_figures_hold_at_the_ends_of_the_range(cpu_session, name, scale):
    report = cpu_session.compare(np.array([3, 4], name) * scale, np.array([4, 3], name) * scale, "exact")
    assert (report.cosine, report.worst_relative.error) == pytest.approx((24 / 25, 1 / 3))


def test_a_difference_that_overflows_is_a_mismatch_at_any_tolerance(cpu_session):
    assert cpu_session.compare(np.float32([3e38, 0]), np.float32([-3e38, 0]), rtol=1e300).mismatches == 1
