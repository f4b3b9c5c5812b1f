"""The structures that a survey shares with its compiled loops."""

from ctypes import Structure, c_double, c_int64

BLOCK = 1024  # Elements that stay in the first-level cache while several loops go over them.
STAGE_BYTES = BLOCK * 16
FIRST_MISMATCHES = 8
# A histogram has a bin for each exponent of a float64, in one row for matches and another for mismatches.
BINS = 2048


class Setup(Structure):
    """One thread's settings. Addresses are integers, and a step whose address is 0 is skipped."""

    _fields_ = (
        ("rtol", c_double),
        ("atol", c_double),
        ("ratio_limit", c_double),
        ("overflow", c_double),
        ("equal_nan", c_int64),
        ("lowest_binade", c_double),  # the powers of two between which the output's ULP grows
        ("highest_binade", c_double),
        ("ulps_in_binade", c_double),
        ("half_ulp", c_int64),  # of the output's dtype, in units of the arithmetic's last place
        ("a_size", c_int64),  # bytes in an element as it is given
        ("g_size", c_int64),
        ("a_cast", c_int64),  # addresses of the loops that widen a block into `stage`
        ("g_cast", c_int64),
        ("stage", c_int64),  # address of three lines: the widened block of each side, and its terms of MERE
        ("a_scale", c_double),  # powers of two that keep float64 squares in range
        ("g_scale", c_double),
        ("draw", c_int64),  # address of the loop that adds a block to the picture
        ("histogram", c_int64),
        ("cells", c_int64),  # address of the map: elements, mismatches and the largest error's bits for each cell
        ("columns", c_int64),  # of the tensor, seen as a matrix
        ("cell_height", c_int64),
        ("cell_width", c_int64),
        ("cells_across", c_int64),
    )


COUNTS = (
    *("mismatches", "non_finite_pairs", "non_finite_mismatches", "within_thousandth", "within_five_thousandths"),
    *("actual_nans", "golden_nans", "actual_infinities", "golden_infinities"),
)
WORST = ("absolute", "relative", "ulp")
MAXIMA = ("mare", "least_atol", "least_rtol")
SUMS = ("ratios", "products", "a_squares", "g_squares")


class Tally(Structure):
    """What one piece holds. Indices count from the start of the piece."""

    _fields_ = (
        *((name, c_int64) for name in COUNTS),
        *((name, c_double) for name in (*WORST, *MAXIMA, *SUMS)),
        *((f"{name}_at", c_int64) for name in WORST),
        ("listed", c_int64),  # how many indices of mismatches follow
        ("first", c_int64 * FIRST_MISMATCHES),
    )
