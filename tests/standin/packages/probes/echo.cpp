// Each argument becomes JSON. A tensor's elements can be read only when the kernel runs.
#include "aclnn_echo.h"
#include "custom.h"

using namespace standin;

namespace {

using Text = std::function<std::string(const std::vector<Operand>&)>;

std::string number(double value) {
    if (!std::isfinite(value)) return std::isnan(value) ? "NaN" : value > 0 ? "Infinity" : "-Infinity";
    char text[40];
    snprintf(text, sizeof text, "%.17e", value);
    return text;
}

std::string element(const char* at, Dtype dtype) {
    Value value = load(at, dtype);
    if (dtype == BOOL) return value.whole ? "true" : "false";
    if (is_complex(dtype)) return "[" + number(value.real) + "," + number(value.imaginary) + "]";
    if (is_floating(dtype)) return number(value.real);
    return dtype == UINT64 ? to_string(uint64_t(value.whole)) : to_string(int64_t(value.whole));
}

std::string list(std::string members) { return "[" + members.erase(0, 1) + "]"; }  // each follows a comma
std::string quoted(Dtype dtype) { return '"' + name_of(dtype) + '"'; }
Text fixed(std::string text) {
    return [text](auto&) { return text; };
}

Text joined(std::vector<Text> members) {
    return [members](auto& operands) {
        std::string text;
        for (const Text& member : members) text += "," + member(operands);
        return list(text);
    };
}

struct Echo {
    Plan plan{{}, {}, nullptr};

    Text of(bool value) { return fixed(value ? "true" : "false"); }
    Text of(double value) { return fixed(number(value)); }
    Text of(int32_t value) { return fixed(to_string(value)); }
    Text of(int64_t value) { return fixed(to_string(value)); }
    Text of(uint64_t value) { return fixed(to_string(value)); }
    Text of(aclDataType dtype) { return fixed(quoted(Dtype(dtype))); }
    Text of(const aclIntArray* array) { return of_array(array); }
    Text of(const aclFloatArray* array) { return of_array(array); }
    Text of(const aclBoolArray* array) { return of_array(array); }
    Text of(const aclTensorList* members) { return of_list(members); }
    Text of(const aclScalarList* members) { return of_list(members); }

    Text of(const char* characters) {
        if (!characters) return fixed("null");
        std::string text;
        for (unsigned char byte : std::string(characters)) {
            char escaped[8];
            snprintf(escaped, sizeof escaped, byte < ' ' || byte == '"' || byte == '\\' ? "\\u%04x" : "%c", byte);
            text += escaped;
        }
        return fixed('"' + text + '"');
    }

    Text of(const aclScalar* scalar) {
        if (!scalar) return fixed("null");
        DescriptorPtr found = use(scalar);
        std::string value = element(found->bytes.data(), found->dtype);
        return fixed("{\"dtype\":" + quoted(found->dtype) + ",\"value\":" + value + "}");
    }

    Text of(const aclTensor* tensor) {
        if (!tensor) return fixed("null");
        plan.inputs.push_back(argument("a tensor", tensor).tensor);
        return [index = plan.inputs.size() - 1](auto& operands) {
            const Tensor& found = *operands[index].tensor;
            std::string values;
            if (found.elements)
                walk<1>(found.shape, {operands[index]}, [&](auto& at) { values += "," + element(at[0], found.dtype); });
            return "{\"dtype\":" + quoted(found.dtype) + ",\"shape\":" + text_of(found.shape) +
                   ",\"values\":" + list(values) + "}";
        };
    }

    template <class Array>
    Text of_array(const Array* array) {
        if (!array) return fixed("null");
        DescriptorPtr found = use(array);
        std::string values;
        for (size_t at = 0; at < found->bytes.size(); at += dtypes().at(found->dtype).width)
            values += "," + element(&found->bytes[at], found->dtype);
        return fixed(list(values));
    }

    template <class List>
    Text of_list(const List* members) {
        if (!members) return fixed("null");
        std::vector<Text> texts;
        for (auto* member : members_of(members)) texts.push_back(of(member));
        return joined(texts);
    }
};

template <class... Received>
Plan echo(aclTensor* out_tensor, Received... received) {
    Argument out = vector_argument("out", out_tensor, UINT8);
    Echo echo;
    Text all = joined({echo.of(received)...});
    echo.plan.outputs = {out.tensor};
    echo.plan.kernel = [all](auto& operands, bool) {
        std::string text = all(operands);
        const Tensor& result = *operands.back().tensor;
        if (int64_t(text.size()) > result.elements) fail(507015, "out needs " + to_string(text.size()) + " bytes");
        text.resize(result.elements, ' ');
        auto next = text.cbegin();
        walk<1>(result.shape, {operands.back()}, [&](auto& at) { *at[0] = *next++; });
    };
    return echo.plan;
}

}  // namespace

CUSTOM_OPERATOR(
    aclnnEchoKinds,
    (const aclTensor* tensor, const aclScalar* scalar, const aclIntArray* ints, const aclFloatArray* floats,
     const aclBoolArray* bools, const aclTensorList* tensors, const aclScalarList* scalars, aclDataType dtype,
     char* text, bool flag, float single, double real, int8_t int8, int plain, int32_t int32, int64_t int64,
     uint64_t uint64, aclTensor* out),
    echo(out, tensor, scalar, ints, floats, bools, tensors, scalars, dtype, text, flag, single, real, int8, plain,
     int32, int64, uint64))

CUSTOM_OPERATOR(
    aclnnEchoMany,
    (const aclTensor* tensor_0, const aclScalar* scalar_1, const aclIntArray* ints_2, const aclFloatArray* floats_3,
     const aclBoolArray* bools_4, const aclTensorList* tensors_5, const aclScalarList* scalars_6, aclDataType dtype_7,
     char* text_8, bool flag_9, float single_10, double real_11, int8_t int8_12, int plain_13, int32_t int32_14,
     int64_t int64_15, uint64_t uint64_16, uint64_t uint64_17, int64_t int64_18, int32_t int32_19, int plain_20,
     int8_t int8_21, double real_22, float single_23, bool flag_24, char* text_25, aclDataType dtype_26,
     const aclScalarList* scalars_27, const aclTensorList* tensors_28, const aclBoolArray* bools_29,
     const aclFloatArray* floats_30, const aclIntArray* ints_31, const aclScalar* scalar_32, const aclTensor* tensor_33,
     float single_34, double real_35, int8_t int8_36, double real_37, float single_38, bool flag_39, double real_40,
     float single_41, int64_t int64_42, aclTensor* out),
    echo(out, tensor_0, scalar_1, ints_2, floats_3, bools_4, tensors_5, scalars_6, dtype_7, text_8, flag_9, single_10,
     real_11, int8_12, plain_13, int32_14, int64_15, uint64_16, uint64_17, int64_18, int32_19, plain_20, int8_21,
     real_22, single_23, flag_24, text_25, dtype_26, scalars_27, tensors_28, bools_29, floats_30, ints_31, scalar_32,
     tensor_33, single_34, real_35, int8_36, real_37, single_38, flag_39, real_40, single_41, int64_42))
