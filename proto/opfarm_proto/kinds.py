"""The kinds of parameter that an operator may have, and how large an argument may be."""

import keyword
from typing import NamedTuple

from opfarm_proto.errors import OperatorError

LIST_ITEMS = 4096
STRING_BYTES = 4096


class Kind(NamedTuple):
    c_type: str
    wanted: str  # Ends the sentence "it must be ...".
    item: str = ""  # For a list or an array, the kind of its members.

    @property
    def is_pointer(self) -> bool:
        return self.c_type.endswith("*")


KINDS = {
    "tensor": Kind("aclTensor*", "a tensor"),
    "scalar": Kind("aclScalar*", "a number"),
    "int_array": Kind("aclIntArray*", "a list of integers", "int64"),
    "float_array": Kind("aclFloatArray*", "a list of floats", "float"),
    "bool_array": Kind("aclBoolArray*", "a list of bools", "bool"),
    "tensor_list": Kind("aclTensorList*", "a list of tensors", "tensor"),
    "scalar_list": Kind("aclScalarList*", "a list of numbers", "scalar"),
    "dtype": Kind("aclDataType", "a dtype"),
    "string": Kind("char*", "a string"),
    "bool": Kind("bool", "a bool"),
    "float": Kind("float", "a float"),
    "double": Kind("double", "a double"),
    "int8": Kind("int8_t", "an integer"),
    "int32": Kind("int32_t", "an integer"),
    "int64": Kind("int64_t", "an integer"),
    "uint64": Kind("uint64_t", "an integer"),
}


def check_length(items: int) -> None:
    if items > LIST_ITEMS:
        raise OperatorError(f"it has {items:,} members, but may have {LIST_ITEMS:,} at most")


def python_name(name: str) -> str:
    """A parameter's name, with an underscore after it where Python or get_workspace_size has taken it."""
    return f"{name}_" if keyword.iskeyword(name) or name == "repeatable" else name
