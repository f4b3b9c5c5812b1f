// The argument checks and the promotion rules that operators share.
#pragma once
#include "elements.h"

namespace standin {

using DtypeSet = uint64_t;
template <class... Members>
constexpr DtypeSet set_of(Members... members) {
    return ((DtypeSet(1) << members) | ...);
}
constexpr DtypeSet BASE = set_of(BOOL, INT8, UINT8, INT16, INT32, INT64, FLOAT16, FLOAT32, FLOAT64);
constexpr DtypeSet COMPLEX = set_of(COMPLEX64, COMPLEX128), UINT = set_of(UINT16, UINT32, UINT64);
constexpr DtypeSet BF16 = set_of(BFLOAT16);
using ByFamily = std::array<DtypeSet, UNLISTED + 1>;  // in the order of Family; 0 where the operator is absent

[[noreturn]] inline void refuse(const std::string& text) { fail(INVALID_ARGUMENT, text); }
inline std::string name_of(Dtype dtype) { return dtypes().at(dtype).name; }

inline std::string text_of(const Shape& shape) {
    std::string text;
    for (int64_t size : shape) text += (text.empty() ? "" : ", ") + to_string(size);
    return "[" + text + "]";
}

struct Argument {
    const char* name;
    TensorPtr tensor;

    Argument(const char* called, Handle handle) : name(called) {
        if (!handle) fail(MISSING_ARGUMENT, std::string(name) + " is null");
        tensor = find_tensor(handle);
    }
    const Tensor* operator->() const { return tensor.get(); }
};

inline void check_supported(DtypeSet allowed) {
    if (!allowed) refuse(std::string("the operator is not supported on ") + control().soc_name);
}

inline void check_dtype(const Argument& argument, DtypeSet allowed) {
    check_supported(allowed);
    if (allowed & set_of(argument->dtype)) return;
    std::string names;
    for (auto& [dtype, facts] : dtypes())
        if (allowed & set_of(dtype)) names += std::string(names.empty() ? "" : ", ") + facts.name;
    refuse(argument.name + (" is " + name_of(argument->dtype)) + "; the allowed dtypes are " + names);
}

inline void check_same_dtype(const Argument& first, const Argument& second) {
    if (first->dtype != second->dtype)
        refuse(second.name + (" is " + name_of(second->dtype)) + " but " + first.name + " is " + name_of(first->dtype));
}

inline void check_rank(const Argument& argument) {
    if (argument->shape.size() > 8)
        refuse(argument.name + (" has rank " + to_string(argument->shape.size())) + "; the limit is 8");
}

inline void check_shape(const Argument& argument, const Shape& shape) {
    if (argument->shape != shape)
        refuse(argument.name + (" has shape " + text_of(argument->shape)) + " but needs " + text_of(shape));
}

inline Shape broadcast(const Argument& first, const Argument& second) {
    Shape shape = first->shape, shorter = second->shape;
    if (shape.size() < shorter.size()) shape.swap(shorter);
    auto size = shape.end() - shorter.size();
    for (int64_t other : shorter) {
        if (*size != other && *size != 1 && other != 1)
            refuse(first.name + (" " + text_of(first->shape)) + " and " + second.name + " " + text_of(second->shape) +
                   " do not broadcast");
        if (*size == 1) *size = other;
        ++size;
    }
    return shape;
}

inline std::optional<Dtype> promote(Dtype a, Dtype b) {
    if (a == b) return a;
    DtypeSet pair = set_of(a, b);
    if (pair & UINT) return std::nullopt;
    if (pair & COMPLEX) return pair & set_of(COMPLEX128, FLOAT64) ? COMPLEX128 : COMPLEX64;
    if (pair == set_of(FLOAT16, BFLOAT16)) return FLOAT32;
    if (pair == set_of(INT8, UINT8)) return INT16;
    for (Dtype widest : {FLOAT64, FLOAT32, FLOAT16, BFLOAT16, INT64, INT32, INT16, INT8, UINT8})
        if (pair & set_of(widest)) return widest;
    return std::nullopt;
}

inline std::optional<Dtype> promote_with_scalar(Dtype tensor, Dtype scalar) {
    if (is_complex(tensor)) return tensor;
    if (is_complex(scalar)) {
        if (tensor == FLOAT16) return std::nullopt;
        return tensor == FLOAT64 ? COMPLEX128 : is_floating(tensor) ? COMPLEX64 : scalar;
    }
    if (is_floating(tensor)) return tensor;
    return tensor == BOOL || is_floating(scalar) ? promote(tensor, scalar) : tensor;
}

inline bool has_scalar_rule() { return family() == F950 && !(control().departures && version_before(9, 1)); }

inline Dtype promoted(const Argument& self, const Argument& other, bool scalar_rule) {
    bool departs = control().departures;
    std::optional<Dtype> common = promote(self->dtype, other->dtype);
    if (scalar_rule && self->shape.empty() != other->shape.empty())
        common = self->shape.empty() ? promote_with_scalar(other->dtype, self->dtype)
                                     : promote_with_scalar(self->dtype, other->dtype);
    if (!common && departs && (set_of(self->dtype) & UINT) && is_complex(other->dtype)) common = other->dtype;
    if (!common)
        refuse(self.name + (" is " + name_of(self->dtype)) + " and " + other.name + " is " + name_of(other->dtype) +
               ", which have no promoted type");
    return *common;
}

}  // namespace standin
