// Dtypes and tensor descriptors.
#pragma once
#include "memory.h"

namespace standin {

enum Dtype {
    FLOAT32 = 0, FLOAT16 = 1, INT8 = 2, INT32 = 3, UINT8 = 4, INT16 = 6, UINT16 = 7, UINT32 = 8, INT64 = 9,
    UINT64 = 10, FLOAT64 = 11, BOOL = 12, COMPLEX64 = 16, COMPLEX128 = 17, BFLOAT16 = 27,
    FLOAT8_E5M2 = 35, FLOAT8_E4M3FN = 36,
};
struct DtypeFacts {
    const char* name;
    size_t width;
};
const std::map<Dtype, DtypeFacts>& dtypes();

using Shape = std::vector<int64_t>;

// Who else needs a descriptor.
struct Lifetime {
    int executors = 0;
    bool listed = false;

    void check_destroy(const char* what, bool by_its_list) const;
};

struct Tensor : Lifetime {
    Shape shape, strides;
    Dtype dtype;
    uintptr_t data;
    int64_t elements;
    Footprint footprint;
    bool refused_view;  // beyond its storage and not contiguous, the only case that phase 1 notices
};
using TensorPtr = std::shared_ptr<Tensor>;

TensorPtr find_tensor(Handle handle);
void destroy_tensor(Handle handle, bool by_its_list);

}  // namespace standin
