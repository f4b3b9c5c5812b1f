// Reading, casting and writing one element, and walking views together.
#pragma once
#include <array>
#include <cmath>
#include <cstring>

#include "executors.h"

namespace standin {

inline bool is_complex(Dtype dtype) { return dtype == COMPLEX64 || dtype == COMPLEX128; }
inline bool is_floating(Dtype dtype) {
    return dtype == FLOAT16 || dtype == BFLOAT16 || dtype == FLOAT32 || dtype == FLOAT64 || dtype == FLOAT8_E5M2 ||
           dtype == FLOAT8_E4M3FN;
}
inline bool is_integral(Dtype dtype) { return !is_floating(dtype) && !is_complex(dtype); }

// Integers and bools use `whole`, the other dtypes `real` and `imaginary`; what is unused is zero.
struct Value {
    __int128 whole = 0;
    double real = 0, imaginary = 0;
};

// For values of one dtype. A NaN is neither equal to, less than nor greater than anything.
inline bool operator==(const Value& a, const Value& b) {
    return a.whole == b.whole && a.real == b.real && a.imaginary == b.imaginary;
}
inline bool operator<(const Value& a, const Value& b) { return a.whole < b.whole || a.real < b.real; }

template <class T>
T read_as(const void* address) {
    T value;
    memcpy(&value, address, sizeof value);
    return value;
}

inline float float_from_bits(uint32_t bits) { return read_as<float>(&bits); }

inline double decode_float16(uint16_t bits) {
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                  : exponent == 0 ? fraction * 0x1p-24
                                  : (1024 + fraction) * 0x1p-25 * (1 << exponent);
    return bits >> 15 ? -size : size;
}

// It has no infinity, and only the highest bit pattern of each sign is a NaN.
inline double decode_float8_e4m3fn(uint8_t bits) {
    int exponent = bits >> 3 & 15, fraction = bits & 7;
    double size = (bits & 127) == 127 ? NAN : std::ldexp(exponent ? 8 + fraction : 2 * fraction, exponent - 10);
    return bits >> 7 ? -size : size;
}

// To nearest, ties to even, in a format with `digits` significant bits whose smallest step is 2^finest.
inline double round_to(double value, int digits, int finest, double largest) {
    if (!std::isfinite(value) || value == 0) return value;
    int step = std::max(std::ilogb(value) - digits + 1, finest);
    double rounded = std::ldexp(std::nearbyint(std::ldexp(value, -step)), step);
    return std::fabs(rounded) > largest ? std::copysign(INFINITY, value) : rounded;
}
inline double round_to_float16(double value) { return round_to(value, 11, -24, 65504); }

inline Value load(const char* at, Dtype dtype) {
    switch (dtype) {
        case BOOL: return {*at != 0};
        case INT8: return {read_as<int8_t>(at)};
        case UINT8: return {read_as<uint8_t>(at)};
        case INT16: return {read_as<int16_t>(at)};
        case UINT16: return {read_as<uint16_t>(at)};
        case INT32: return {read_as<int32_t>(at)};
        case UINT32: return {read_as<uint32_t>(at)};
        case INT64: return {read_as<int64_t>(at)};
        case UINT64: return {read_as<uint64_t>(at)};
        case FLOAT8_E4M3FN: return {0, decode_float8_e4m3fn(*at)};
        case FLOAT8_E5M2: return {0, decode_float16(read_as<uint8_t>(at) << 8)};
        case FLOAT16: return {0, decode_float16(read_as<uint16_t>(at))};
        case BFLOAT16: return {0, float_from_bits(uint32_t(read_as<uint16_t>(at)) << 16)};
        case FLOAT32: return {0, read_as<float>(at)};
        case FLOAT64: return {0, read_as<double>(at)};
        case COMPLEX64: return {0, read_as<float>(at), read_as<float>(at + 4)};
        case COMPLEX128: return {0, read_as<double>(at), read_as<double>(at + 8)};
        default: abort();
    }
}

// Covers the casts that promotion asks for: never from floating to integral, nor from complex to real.
inline Value cast(const Value& value, Dtype from, Dtype to) {
    if (from == to) return value;
    if (is_integral(to)) return load(reinterpret_cast<const char*>(&value.whole), to);  // the low bytes: it wraps
    auto wide = [&] { return is_integral(from) ? double(value.whole) : value.real; };
    auto single = [&] { return is_integral(from) ? float(value.whole) : float(value.real); };
    switch (to) {
        case FLOAT16: return {0, round_to_float16(wide())};
        case BFLOAT16: return {0, round_to(single(), 8, -133, 0x1.fep127)};
        case FLOAT32: case COMPLEX64: return {0, single(), float(value.imaginary)};
        default: return {0, wide(), value.imaginary};
    }
}

// The little-endian bytes of 1 in a dtype; an imaginary part is the zeros that follow.
inline std::array<uint64_t, 2> one_in(Dtype dtype) {
    switch (dtype) {
        case FLOAT16: return {0x3c00};
        case BFLOAT16: return {0x3f80};
        case FLOAT32: case COMPLEX64: return {0x3f800000};
        case FLOAT64: case COMPLEX128: return {0x3ff0000000000000};
        default: return {1};
    }
}

// Calls visit(addresses) for each index of a non-empty shape, in row-major order, broadcasting the operands to it.
template <size_t N, class Visit>
void walk(const Shape& shape, const std::array<Operand, N>& operands, Visit visit) {
    std::vector<std::array<int64_t, N>> steps(shape.size());
    std::array<char*, N> at;
    for (size_t k = 0; k < N; ++k) {
        const Tensor& tensor = *operands[k].tensor;
        at[k] = operands[k].first;
        for (size_t axis = 0, lead = shape.size() - tensor.shape.size(); axis < tensor.shape.size(); ++axis)
            if (tensor.shape[axis] > 1) steps[lead + axis][k] = tensor.strides[axis] * tensor.footprint.width;
    }
    for (Shape index(shape.size());;) {
        visit(at);
        size_t axis = shape.size();
        for (; axis && ++index[axis - 1] == shape[axis - 1]; --axis) {
            index[axis - 1] = 0;
            for (size_t k = 0; k < N; ++k) at[k] -= steps[axis - 1][k] * (shape[axis - 1] - 1);
        }
        if (!axis) return;
        for (size_t k = 0; k < N; ++k) at[k] += steps[axis - 1][k];
    }
}

}  // namespace standin
