"""Parses every real operator header in two of Huawei's wheels, and has g++ confirm each signature that results.

It also holds what we read from their libraries against readelf and nm.
The wheels are downloaded into a temporary folder. None of them is installed or kept.
"""

import re
import subprocess
import tempfile
from pathlib import Path

from real_files import complaints, extract

from opfarm_server.backends.ascend import elf, headers

# Each with its number of headers.
WHEELS = {"vllm-ascend==0.23.0": 44, "mx-driving==26.2.0.post2": 95}
# The wheels lack the files of CANN's that their headers include. These need only name the same types.
INCLUDED = ("aclnn/acl_meta.h", "aclnn/aclnn_base.h", "aclnn_util.h")
TYPES = """
#pragma once
#include <cstdint>
#define ACLNN_API
enum aclnnStatus {}; enum aclDataType {}; typedef struct Stream* aclrtStream; struct aclOpExecutor;
struct aclTensor; struct aclScalar; struct aclIntArray; struct aclFloatArray; struct aclBoolArray;
struct aclTensorList; struct aclScalarList;
"""
# What each kind means, stated apart from the server's own table.
KINDS = """
#include <type_traits>
namespace kind {
using tensor_ = aclTensor*; using scalar_ = aclScalar*; using int_array_ = aclIntArray*;
using float_array_ = aclFloatArray*; using bool_array_ = aclBoolArray*; using tensor_list_ = aclTensorList*;
using scalar_list_ = aclScalarList*; using dtype_ = aclDataType; using string_ = char*; using bool_ = bool;
using float_ = float; using double_ = double; using int8_ = int8_t; using int32_ = int32_t; using int64_ = int64_t;
using uint64_ = uint64_t;
}
template <class T> struct Plain { using type = T; };
template <class T> struct Plain<const T*> { using type = T*; };
template <class... Each> auto plain(aclnnStatus (*)(Each...)) -> void (*)(typename Plain<Each>::type...);
template <auto function, class... Each>
constexpr bool takes = std::is_same_v<decltype(plain(function)), void (*)(Each...)>;
"""


def claim(name, kinds):
    own = "".join(f"kind::{kind}_, " for kind in kinds)
    first = f"takes<{name}GetWorkspaceSize, {own}uint64_t*, aclOpExecutor**>"
    return f'static_assert({first} && takes<{name}, void*, uint64_t, aclOpExecutor*, aclrtStream>, "wrong: {name}");'


def mistakes(kinds):
    """One list that is too short, and one for each position with another kind in it."""
    yield kinds[:-1]
    for position, kind in enumerate(kinds):
        other = {"int64": "int32", "double": "float", "tensor": "tensor_list"}.get(kind, "int64")
        yield (*kinds[:position], other, *kinds[position + 1 :])


def declared_by(path):
    """The operators in a header, once the compiler has taken out its comments."""
    code = subprocess.check_output(["g++", "-x", "c++", "-fpreprocessed", "-E", "-P", "-w", path])
    return {name.decode() for name in re.findall(rb"(\w+)GetWorkspaceSize", code)}


def check(paths, include):
    """Returns the numbers of signatures that g++ confirms, and of wrong ones that it refuses."""
    signatures = []
    for path in paths:
        parsed = headers.parse(path.read_bytes())
        if reasons := [f"{name}: {each}" for name, each in parsed.items() if isinstance(each, str)]:
            raise SystemExit(f"{path.name} is left out: {'; '.join(reasons)}")
        if parsed.keys() != declared_by(path):
            raise SystemExit(f"{path.name} declares {sorted(declared_by(path))}, but {sorted(parsed)} were found")
        signatures += parsed.values()
    # One header only includes the others, and also some that the wheel lacks.
    start = [*(f'#include "{path}"' for path in paths if declared_by(path)), KINDS]
    if found := complaints([*start, *(claim(each.name, each.kinds) for each in signatures)], include):
        raise SystemExit(found)
    wrong = [claim(each.name, kinds) for each in signatures for kinds in mistakes(each.kinds)]
    refused = len(re.findall(r"error: static assertion failed: wrong: ", complaints([*start, *wrong], include)))
    if refused != len(wrong):
        raise SystemExit(f"the check let {len(wrong) - refused} of {len(wrong)} wrong signatures pass")
    return len(signatures), refused


def check_library(path):
    """Returns the libraries that it links."""
    dynamic = subprocess.check_output(["readelf", "-dW", path], text=True)
    symbols = subprocess.check_output(["nm", "-Dj", "--defined-only", "--without-symbol-versions", path], text=True)
    linkage = elf.read(path)
    if linkage != (set(re.findall(r"\(NEEDED\).*\[(.*)\]", dynamic)), set(symbols.split())):
        raise SystemExit(f"readelf or nm finds something else in {path}")
    return linkage.needs


def main():
    for wheel, expected in WHEELS.items():
        with tempfile.TemporaryDirectory() as name:
            include = Path(name, "include")
            (include / "aclnn").mkdir(parents=True)
            (include / "types.h").write_text(TYPES)
            for file in INCLUDED:
                (include / file).write_text("#include <types.h>\n")
            files = extract(wheel, r".*/op_api/(include/(aclnnop/)?aclnn_\w+\.h|lib/libcust_opapi\.so)$", name)
            paths = [path for path in files if path.suffix == ".h"]
            needs = set().union(*(check_library(path) for path in files if path.suffix == ".so"))
            if not needs:
                raise SystemExit(f"{wheel} has no library")
            if len(paths) != expected:
                raise SystemExit(f"{wheel} has {len(paths)} headers, not {expected}")
            confirmed, refused = check(paths, include)
        print(f"{wheel}: {expected} headers parse; g++ confirms {confirmed} signatures, and refuses {refused} others.")
        print(f"Its libraries link {', '.join(sorted(needs))}.")


if __name__ == "__main__":
    main()
