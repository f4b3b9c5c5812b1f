// The comparison operators: their dtypes by chip family, the order of their checks, and their arithmetic.
#include "checks.h"

namespace standin {
namespace {

constexpr DtypeSet WIDE = BASE | COMPLEX | BF16, REAL = BASE | BF16, FLOATS = set_of(FLOAT16, BFLOAT16, FLOAT32);
// Columns: 950, a3, a2, 910, 310p, 310b, unlisted.
constexpr ByFamily EQ_INPUTS = {
    WIDE | set_of(UINT64), WIDE, WIDE, BASE | COMPLEX | set_of(UINT32, UINT64), 0, 0, WIDE | UINT};
constexpr ByFamily EQ_OUTPUTS = {WIDE | UINT, WIDE, WIDE, BASE | COMPLEX, 0, 0, WIDE | UINT};
constexpr ByFamily IS_CLOSE_INPUTS = {REAL, REAL, REAL, BASE, BASE, 0, REAL | UINT};
constexpr ByFamily PRECISION_INPUTS = {FLOATS, FLOATS, FLOATS, 0, 0, 0, FLOATS};

bool miscomputed(Dtype dtype) { return !strcmp(control().wrong_dtype, dtypes().at(dtype).name); }

// Stores predicate(self element, other element) as 1 or 0. A miscomputed dtype gets every seventh answer wrong.
template <class Predicate>
Plan elementwise(const Argument& self, const Argument& other, const Argument& out, Predicate predicate) {
    Plan plan{{self.tensor, other.tensor}, {out.tensor}, nullptr};
    if (!out->elements) return plan;
    plan.kernel = [predicate](const std::vector<Operand>& operands, bool spoiled) {
        const Tensor& result = *operands[2].tensor;
        bool flawed = miscomputed(operands[0].tensor->dtype);
        std::vector<bool> answers;
        answers.reserve(result.elements);
        walk<2>(result.shape, {operands[0], operands[1]}, [&](auto& at) {
            bool wrong = spoiled || (flawed && answers.size() % 7 == 3);
            answers.push_back(predicate(at[0], at[1]) != wrong);
        });
        const std::array<uint64_t, 2> encoded[] = {{}, one_in(result.dtype)};
        auto answer = answers.cbegin();
        walk<1>(result.shape, {operands[2]},
                [&](auto& at) { memcpy(at[0], encoded[*answer++].data(), result.footprint.width); });
    };
    return plan;
}

Plan plan_eq(Handle self_handle, Handle other_handle, Handle out_handle, bool in_place) {
    Argument self(in_place ? "selfRef" : "self", self_handle), other("other", other_handle);
    Argument out(in_place ? "selfRef" : "out", out_handle);
    check_dtype(self, EQ_INPUTS[family()]);
    check_dtype(other, EQ_INPUTS[family()]);
    if (!in_place) check_dtype(out, EQ_OUTPUTS[family()]);
    Dtype left = self->dtype, right = other->dtype, common = promoted(self, other);
    for (const Argument* argument : {&self, &other, &out}) check_rank(*argument);
    check_shape(out, broadcast(self, other));
    bool raw_bools = control().departures && common == BOOL;
    bool tolerant = control().departures && common == FLOAT64 && family() != F950;
    return elementwise(self, other, out, [=](const char* first, const char* second) {
        if (raw_bools) return *first == *second;
        Value a = cast(load(first, left), left, common), b = cast(load(second, right), right, common);
        if (tolerant) return std::fabs(a.real - b.real) <= 1e-9 * std::max(std::fabs(a.real), std::fabs(b.real));
        return a.whole == b.whole && a.real == b.real && a.imaginary == b.imaginary;
    });
}

struct Closeness {
    double rtol, atol;
    bool equal_nan, other_must_be_finite;  // the latter in place of the difference

    template <class Float>
    bool floats(Float a, Float b) const {
        if (a == b || (equal_nan && std::isnan(a) && std::isnan(b))) return true;
        Float difference = std::fabs(a - b);
        return std::isfinite(other_must_be_finite ? b : difference) &&
               difference <= Float(atol) + Float(rtol) * std::fabs(b);
    }

    bool integers(__int128 a, __int128 b) const {
        if (a == b) return true;
        double bound = atol + rtol * std::fabs(double(b));
        return bound >= 0x1p64 || (bound >= 0 && (a > b ? a - b : b - a) <= uint64_t(bound));
    }
};

Closeness as_on_a_chip(Closeness rule) {
    bool old_kernel = version_before(8, 2) && family() != F950;
    for (double* tolerance : {&rule.rtol, &rule.atol})
        *tolerance = old_kernel ? round_to_float16(*tolerance) : float(*tolerance);
    if (old_kernel && (family() == F910 || family() == F310P)) rule.equal_nan = false;
    rule.other_must_be_finite = family() == F950;
    return rule;
}

Plan plan_is_close(Handle self_handle, Handle other_handle, Closeness rule, Handle out_handle) {
    Argument self("self", self_handle), other("other", other_handle), out("out", out_handle);
    check_dtype(self, IS_CLOSE_INPUTS[family()]);
    check_dtype(other, IS_CLOSE_INPUTS[family()]);
    check_same_dtype(self, other);
    for (const Argument* argument : {&self, &other, &out}) check_rank(*argument);
    check_shape(out, broadcast(self, other));
    bool departs = control().departures;
    if (out->elements && out->dtype != BOOL)
        fail(departs ? 561103 : INVALID_ARGUMENT, "out is " + name_of(out->dtype) + "; it must be bool");
    if (departs) rule = as_on_a_chip(rule);
    return elementwise(self, other, out, [=, dtype = self->dtype](const char* first, const char* second) {
        Value a = load(first, dtype), b = load(second, dtype);
        if (dtype == FLOAT64) return rule.floats<double>(a.real, b.real);
        if (is_floating(dtype)) return rule.floats<float>(a.real, b.real);
        if (departs && dtype == INT32) return rule.floats<float>(a.whole, b.whole);
        return rule.integers(a.whole, b.whole);
    });
}

// A miscomputed dtype overlooks the low byte of each element.
void compare_bits(const std::vector<Operand>& operands, bool spoiled) {
    const Tensor& golden = *operands[0].tensor;
    size_t skipped = miscomputed(golden.dtype);
    bool different = false;
    walk<2>(golden.shape, {operands[0], operands[1]}, [&](auto& at) {
        different |= memcmp(at[0] + skipped, at[1] + skipped, golden.footprint.width - skipped) != 0;
    });
    uint32_t verdict = different != spoiled ? 503 : 0;
    memcpy(operands[2].first, &verdict, sizeof verdict);
    if (verdict && control().difference_fails_stream) fail(507018, "the PrecisionCompare kernel ended with 503");
}

Plan plan_precision_compare(Handle golden_handle, Handle realdata_handle, Handle out_handle) {
    check_supported(PRECISION_INPUTS[family()]);
    Argument golden("golden", golden_handle), realdata("realdata", realdata_handle), out("out", out_handle);
    check_dtype(golden, PRECISION_INPUTS[family()]);
    check_same_dtype(golden, realdata);
    check_dtype(out, set_of(UINT32));
    check_shape(realdata, golden->shape);
    check_rank(golden);
    check_shape(out, {});
    return {{golden.tensor, realdata.tensor}, {out.tensor}, golden->elements ? Kernel(compare_bits) : nullptr};
}

}  // namespace

STANDIN_OPERATOR(aclnnEqTensor, (Handle self, Handle other, Handle out), plan_eq(self, other, out, false))
STANDIN_OPERATOR(aclnnInplaceEqTensor, (Handle self, Handle other), plan_eq(self, other, self, true))
STANDIN_OPERATOR(aclnnIsClose, (Handle self, Handle other, double rtol, double atol, bool equal_nan, Handle out),
                 plan_is_close(self, other, {rtol, atol, equal_nan, false}, out))
STANDIN_OPERATOR(aclnnPrecisionCompare, (Handle golden, Handle realdata, Handle out),
                 plan_precision_compare(golden, realdata, out))

}  // namespace standin
