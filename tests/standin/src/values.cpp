#include "values.h"

#include <set>

namespace standin {
namespace {

const char* const NAMES[] = {"scalar", "int array", "float array", "bool array", "tensor list", "scalar list"};
auto& descriptors = *new std::map<Handle, DescriptorPtr>;

DescriptorPtr find(Handle handle, Kind kind, bool destroying = false) {
    DescriptorPtr found = look_up(descriptors, handle, NAMES[kind], destroying);
    if (found->kind != kind)
        reject(INVALID_ARGUMENT, std::string("wrong descriptor: the ") + NAMES[kind] + " is a " + NAMES[found->kind]);
    return found;
}

Handle keep(Descriptor descriptor) {
    Handle handle = new_handle();
    descriptors[handle] = std::make_shared<Descriptor>(std::move(descriptor));
    count_live(nullptr, DESCRIPTORS, +1);
    return handle;
}

Handle make_values(Kind kind, Dtype dtype, const char* values, uint64_t count) {
    if (!dtypes().count(dtype)) reject(INVALID_ARGUMENT, "bad argument: the dtype is " + to_string(dtype));
    if (count && !values) reject(MISSING_ARGUMENT, "null pointer: the values are null");
    return keep({{}, kind, dtype, {values, values + count * dtypes().at(dtype).width}, {}});
}

Handle make_list(Kind kind, const Handle* handles, uint64_t count) {
    if (count && !handles) reject(MISSING_ARGUMENT, "null pointer: the members are null");
    std::set<Lifetime*> members;
    for (uint64_t i = 0; i < count; ++i) {
        if (!handles[i]) continue;
        Lifetime* member = kind == TENSOR_LIST ? static_cast<Lifetime*>(find_tensor(handles[i]).get())
                                               : find(handles[i], SCALAR).get();
        if (member->listed || !members.insert(member).second)
            reject(INVALID_ARGUMENT, "double free: a list already owns this member");
    }
    for (Lifetime* member : members) member->listed = true;
    return keep({{}, kind, BOOL, {}, {handles, handles + count}});
}

void destroy(Handle handle, Kind kind, bool by_its_list = false) {
    DescriptorPtr descriptor = find(handle, kind, true);
    descriptor->check_destroy(NAMES[kind], by_its_list);
    descriptors.erase(handle);
    count_live(nullptr, DESCRIPTORS, -1);
    for (Handle member : descriptor->members)
        if (member) kind == TENSOR_LIST ? destroy_tensor(member, true) : destroy(member, SCALAR, true);
}

}  // namespace

std::vector<DescriptorPtr>& descriptors_in_use() {
    thread_local std::vector<DescriptorPtr> used;
    return used;
}

DescriptorPtr use_descriptor(Handle handle, Kind kind) { return descriptors_in_use().emplace_back(find(handle, kind)); }

#define DESCRIPTOR(Name, kind, parameters, made)           \
    extern "C" Handle aclCreate##Name parameters {         \
        Handle handle = 0;                                 \
        enter(__func__, [&](Call&) { handle = made; });    \
        return handle;                                     \
    }                                                      \
    extern "C" int aclDestroy##Name(Handle handle) {       \
        return enter(__func__, [&](Call&) { destroy(handle, kind); }); \
    }
#define ARRAY(Name, kind, dtype) DESCRIPTOR(Name, kind, (const char* at, uint64_t n), make_values(kind, dtype, at, n))
#define LIST(Name, kind) DESCRIPTOR(Name, kind, (const Handle* at, uint64_t n), make_list(kind, at, n))

DESCRIPTOR(Scalar, SCALAR, (const char* at, int32_t dtype), make_values(SCALAR, Dtype(dtype), at, 1))
ARRAY(IntArray, INT_ARRAY, INT64)
ARRAY(FloatArray, FLOAT_ARRAY, FLOAT32)
ARRAY(BoolArray, BOOL_ARRAY, BOOL)
LIST(TensorList, TENSOR_LIST)
LIST(ScalarList, SCALAR_LIST)

}  // namespace standin
