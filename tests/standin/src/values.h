// The descriptors other than tensors: scalars, arrays and lists.
#pragma once
#include "tensors.h"

namespace standin {

enum Kind { SCALAR, INT_ARRAY, FLOAT_ARRAY, BOOL_ARRAY, TENSOR_LIST, SCALAR_LIST };

struct Descriptor : Lifetime {
    Kind kind;
    Dtype dtype;                  // of a scalar, or of an array's elements
    std::vector<char> bytes;      // a copy of those
    std::vector<Handle> members;  // of a list, which owns them
};
using DescriptorPtr = std::shared_ptr<Descriptor>;

// For phase 1. The executor that is being planned will point to the descriptor.
DescriptorPtr use_descriptor(Handle handle, Kind kind);
// What this thread has used since it last cleared this.
std::vector<DescriptorPtr>& descriptors_in_use();

}  // namespace standin
