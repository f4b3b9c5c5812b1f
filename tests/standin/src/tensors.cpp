#include "tensors.h"

namespace standin {
namespace {

auto& tensors = *new std::map<Handle, TensorPtr>;

Shape read_shape(const int64_t* values, uint64_t rank, const char* what) {
    if (rank && !values) reject(MISSING_ARGUMENT, std::string("null pointer: the ") + what + " are null");
    Shape shape(values, values + rank);
    for (int64_t value : shape)
        if (value < 0) reject(INVALID_ARGUMENT, std::string("bad argument: one of the ") + what + " is negative");
    return shape;
}

// Fills in the footprint. A misplaced view still gets its descriptor, as it does from CANN.
void place(Tensor& tensor, int64_t offset, int64_t storage) {
    size_t width = dtypes().at(tensor.dtype).width;
    tensor.footprint = {tensor.data + offset * width, width};
    bool contiguous = true;
    int64_t dense_stride = 1;
    for (size_t axis = tensor.shape.size(); axis--; dense_stride *= tensor.shape[axis]) {
        if (tensor.shape[axis] == 1) continue;
        contiguous &= tensor.strides[axis] == dense_stride;
        tensor.footprint.axes.emplace_back(tensor.shape[axis], tensor.strides[axis] * width);
    }
    if (tensor.data % 32) violation("misaligned: a tensor's data must be a multiple of 32");
    if (tensor.footprint.end() > tensor.data + storage * width) {
        violation("out of bounds: the view reaches beyond its storage of " + to_string(storage) + " elements");
        tensor.refused_view = !contiguous;
    }
    Block* block = block_at(tensor.data);
    if (!block || block->pinned) reject(INVALID_ARGUMENT, "wrong memory: the tensor's data is not on the device");
    try {
        check_bounds(*block, tensor.data, storage * width, "the tensor's storage");
    } catch (const Failure&) {  // recorded; a launch checks the view again before it touches anything
    }
}

}  // namespace

const std::map<Dtype, DtypeFacts>& dtypes() {
    static auto* table = new std::map<Dtype, DtypeFacts>{
        {BOOL, {"bool", 1}},         {INT8, {"int8", 1}},           {UINT8, {"uint8", 1}},
        {INT16, {"int16", 2}},       {UINT16, {"uint16", 2}},       {INT32, {"int32", 4}},
        {UINT32, {"uint32", 4}},     {INT64, {"int64", 8}},         {UINT64, {"uint64", 8}},
        {FLOAT16, {"float16", 2}},   {BFLOAT16, {"bfloat16", 2}},   {FLOAT32, {"float32", 4}},
        {FLOAT64, {"float64", 8}},   {COMPLEX64, {"complex64", 8}}, {COMPLEX128, {"complex128", 16}},
        {FLOAT8_E5M2, {"float8_e5m2", 1}},                          {FLOAT8_E4M3FN, {"float8_e4m3fn", 1}}};
    return *table;
}

TensorPtr find_tensor(Handle handle) { return look_up(tensors, handle, "tensor"); }

void Lifetime::check_destroy(const char* what, bool by_its_list) const {
    if (listed && !by_its_list) reject(BAD_PARAMETER, std::string("double free: a list owns this ") + what);
    if (executors)
        violation(std::string("descriptor destroyed before its executor: the executor still points to this ") + what);
}

void destroy_tensor(Handle handle, bool by_its_list) {
    look_up(tensors, handle, "tensor", true)->check_destroy("tensor", by_its_list);
    tensors.erase(handle);
    count_live(nullptr, TENSORS, -1);
}

extern "C" {

Handle aclCreateTensor(const int64_t* dims, uint64_t rank, int32_t dtype, const int64_t* strides, int64_t offset,
                       int32_t format, const int64_t* storage_dims, uint64_t storage_rank, uintptr_t data) {
    Handle handle = 0;
    enter(__func__, [&](Call&) {
        if (!dtypes().count(Dtype(dtype))) reject(INVALID_ARGUMENT, "bad argument: the dtype is " + to_string(dtype));
        if (format != 0 && format != 1 && format != 2 && format != 27 && format != 30 && format != 47)
            reject(INVALID_ARGUMENT, "bad argument: the format is " + to_string(format));
        if (offset < 0) reject(INVALID_ARGUMENT, "bad argument: the offset is negative");
        if (storage_rank != 1) reject(INVALID_ARGUMENT, "bad argument: storage must have one dimension");
        int64_t storage = read_shape(storage_dims, 1, "storage dims")[0];
        Shape shape = read_shape(dims, rank, "dims"), steps = read_shape(strides, rank, "strides");
        auto tensor = std::make_shared<Tensor>(Tensor{{}, shape, steps, Dtype(dtype), data, 1, {}, false});
        for (int64_t size : tensor->shape) tensor->elements *= size;
        if (tensor->elements) place(*tensor, offset, storage);
        tensors[handle = new_handle()] = tensor;
        count_live(nullptr, TENSORS, +1);
    });
    return handle;
}

int aclDestroyTensor(Handle handle) {
    return enter(__func__, [&](Call&) { destroy_tensor(handle, false); });
}

}  // extern "C"
}  // namespace standin
