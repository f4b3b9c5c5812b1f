// The comparison operators: their dtypes by chip family, the order of their checks, and their arithmetic.
#include "checks.h"

namespace standin {
namespace {

constexpr DtypeSet WIDE = BASE | COMPLEX | BF16, REAL = BASE | BF16, FLOATS = set_of(FLOAT16, BFLOAT16, FLOAT32);
constexpr DtypeSet ANY = WIDE | UINT, U16 = set_of(UINT16), U64 = set_of(UINT64);
// Columns: 950, a3, a2, 910, 310p, 310b, unlisted.
constexpr ByFamily EQ_INPUTS = {WIDE | U64, WIDE, WIDE, BASE | COMPLEX | set_of(UINT32) | U64, 0, 0, ANY};
constexpr ByFamily NE_INPUTS = {WIDE | U64, WIDE, WIDE, BASE | COMPLEX, 0, 0, ANY};
constexpr ByFamily EQ_OUTPUTS = {ANY, WIDE, WIDE, BASE | COMPLEX, 0, 0, ANY};
constexpr ByFamily LT_INPUTS = {REAL | UINT, REAL | UINT, REAL | UINT, BASE | UINT, 0, BASE | UINT, REAL | UINT};
constexpr ByFamily LT_OUTPUTS = {ANY, REAL | UINT, REAL | UINT, BASE | UINT, 0, BASE | UINT, ANY};
constexpr ByFamily LE_INPUTS = {REAL | U16 | U64, REAL | U16, REAL | U16, BASE | U16, BASE | U16, 0, REAL | UINT};
constexpr ByFamily LE_OUTPUTS = {ANY, REAL | U16, REAL | U16, BASE | U16, BASE | U16, 0, ANY};
// The inputs of Gt, Ge and Equal.
constexpr ByFamily ORDERED = {REAL | UINT, REAL | UINT, REAL | UINT, BASE | UINT, BASE | UINT, 0, REAL | UINT};
constexpr ByFamily GT_OUTPUTS = {ANY, ANY, ANY, ANY & ~BF16, ANY & ~BF16, 0, ANY};
constexpr ByFamily IS_CLOSE_INPUTS = {REAL, REAL, REAL, BASE, BASE, 0, REAL | UINT};
constexpr ByFamily PRECISION_INPUTS = {FLOATS, FLOATS, FLOATS, 0, 0, 0, FLOATS};

enum Order { LESS = 1, SAME = 2, GREATER = 4, UNORDERED = 8 };
// TOLERANT and TOLERANT_ON_950 compare float64 with a relative tolerance, on the other families and on that one.
enum Departure { RAW_BOOLS = 1, TOLERANT = 2, TOLERANT_ON_950 = 4, EMPTY_UNCHECKED = 8 };

struct Relation {
    unsigned orders;  // those in which it holds
    ByFamily inputs, outputs;
    unsigned departures = 0;
};
constexpr Relation Eq{SAME, EQ_INPUTS, EQ_OUTPUTS, RAW_BOOLS | TOLERANT};
constexpr Relation Ne{LESS | GREATER | UNORDERED, NE_INPUTS, EQ_OUTPUTS, TOLERANT | TOLERANT_ON_950 | EMPTY_UNCHECKED};
constexpr Relation Lt{LESS, LT_INPUTS, LT_OUTPUTS};
constexpr Relation Le{LESS | SAME, LE_INPUTS, LE_OUTPUTS, EMPTY_UNCHECKED};
constexpr Relation Gt{GREATER, ORDERED, GT_OUTPUTS};
constexpr Relation Ge{GREATER | SAME, ORDERED, GT_OUTPUTS};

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

// Reads a pair of elements in their promoted dtype.
struct Promotion {
    Dtype left, right, common;

    std::pair<Value, Value> operator()(const char* first, const char* second) const {
        return {cast(load(first, left), left, common), cast(load(second, right), right, common)};
    }
};

Plan plan_relation(const Relation& relation, Handle self_handle, Handle other_handle, Handle out_handle,
                   bool in_place) {
    Argument self(in_place ? "selfRef" : "self", self_handle), other("other", other_handle);
    Argument out(in_place ? "selfRef" : "out", out_handle);
    unsigned departures = control().departures ? relation.departures : 0;
    if ((departures & EMPTY_UNCHECKED) && !(self->elements && other->elements))
        return {{self.tensor, other.tensor}, {out.tensor}, nullptr};
    check_dtype(self, relation.inputs[family()]);
    check_dtype(other, relation.inputs[family()]);
    if (!in_place) check_dtype(out, relation.outputs[family()]);
    Promotion read{self->dtype, other->dtype, promoted(self, other, has_scalar_rule())};
    for (const Argument* argument : {&self, &other, &out}) check_rank(*argument);
    check_shape(out, broadcast(self, other));
    bool raw_bools = (departures & RAW_BOOLS) && read.common == BOOL;
    bool tolerant = (departures & (family() == F950 ? TOLERANT_ON_950 : TOLERANT)) && read.common == FLOAT64;
    return elementwise(self, other, out, [=, orders = relation.orders](const char* first, const char* second) {
        auto [a, b] = read(first, second);
        if (raw_bools) a = {*first}, b = {*second};
        if (tolerant) {
            bool near = std::fabs(a.real - b.real) <= 1e-9 * std::max(std::fabs(a.real), std::fabs(b.real));
            return bool(orders & (near ? SAME : UNORDERED));
        }
        return bool(orders & (a == b ? SAME : a < b ? LESS : b < a ? GREATER : UNORDERED));
    });
}

// A miscomputed dtype overlooks the last element.
Plan plan_equal(Handle self_handle, Handle other_handle, Handle out_handle) {
    Argument self("self", self_handle), other("other", other_handle), out("out", out_handle);
    check_dtype(self, ORDERED[family()]);
    check_dtype(other, ORDERED[family()]);
    check_dtype(out, set_of(BOOL));
    Promotion read{self->dtype, other->dtype, promoted(self, other, false)};
    for (const Argument* argument : {&self, &other}) check_rank(*argument);
    check_shape(out, {1});
    bool raw_bools = control().departures && read.common == BOOL;
    Kernel kernel = [=](const std::vector<Operand>& operands, bool spoiled) {
        const Tensor& first = *operands[0].tensor;
        bool same = first.shape == operands[1].tensor->shape;
        int64_t left = first.elements - miscomputed(first.dtype);
        if (same && first.elements)
            walk<2>(first.shape, {operands[0], operands[1]}, [&](auto& at) {
                auto [a, b] = read(at[0], at[1]);
                if (left-- > 0) same &= raw_bools ? *at[0] == *at[1] : a == b;
            });
        *operands[2].first = same != spoiled;
    };
    return {{self.tensor, other.tensor}, {out.tensor}, kernel};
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

#define STANDIN_RELATION(name)                                                     \
    STANDIN_OPERATOR(aclnn##name##Tensor, (Handle self, Handle other, Handle out), \
                     plan_relation(name, self, other, out, false))                 \
    STANDIN_OPERATOR(aclnnInplace##name##Tensor, (Handle self, Handle other),      \
                     plan_relation(name, self, other, self, true))

STANDIN_RELATION(Eq)
STANDIN_RELATION(Ne)
STANDIN_RELATION(Lt)
STANDIN_RELATION(Le)
STANDIN_RELATION(Gt)
STANDIN_RELATION(Ge)
STANDIN_OPERATOR(aclnnEqual, (Handle self, Handle other, Handle out), plan_equal(self, other, out))
STANDIN_OPERATOR(aclnnIsClose, (Handle self, Handle other, double rtol, double atol, bool equal_nan, Handle out),
                 plan_is_close(self, other, {rtol, atol, equal_nan, false}, out))
STANDIN_OPERATOR(aclnnPrecisionCompare, (Handle golden, Handle realdata, Handle out),
                 plan_precision_compare(golden, realdata, out))

}  // namespace standin
