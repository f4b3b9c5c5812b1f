"""Holds the binding's signatures, constants and symbols against the real CANN files in Huawei's torch-npu wheel.

The wheel is downloaded into a temporary folder. None of it is installed or kept.
"""

import ctypes
import re
import subprocess
import tempfile
from pathlib import Path

from real_files import complaints, extract

from opfarm_server.backends.ascend import signatures
from opfarm_server.backends.ascend.signatures import Acl, Signature

WHEEL = "torch-npu==2.15.0.post1"
# No file in the wheel declares these. docs/ascend.md says so.
UNCONFIRMED = {"aclSetAclOpExecutorRepeatable", "aclDestroyAclOpExecutor"}
OPAQUE = ("aclrtContext", "aclrtStream", "aclrtEvent")


def unpack(folder):
    extract(WHEEL, r"torch_npu/include/acl/|torch_npu.libs/libacl_rt-|.*/op_api_common_base.h", folder)
    # All three are void*. As distinct types, a stream passed for an event no longer compiles.
    for header in folder.glob("torch_npu/include/acl/*.h"):
        pattern = rf"typedef void\s*\*\s*({'|'.join(OPAQUE)});".encode()
        header.write_bytes(re.sub(pattern, rb"typedef struct \1_ *\1;", header.read_bytes()))


def preamble(folder):
    """The rest of op_api_common_base.h needs PyTorch's headers, so only its declarations of CANN's types are taken."""
    text = next(folder.glob("**/op_api_common_base.h")).read_text()
    declared = re.findall(r"^(?:typedef struct acl|typedef [\w*]+ \(\*_acl|using OpApiFunc = int)[^;]*;", text, re.M)
    includes = ("<type_traits>", '"acl/acl_rt.h"', '"acl/error_codes/rt_error_codes.h"')
    return [*(f"#include {name}" for name in includes), *declared]


def has_type(real, signature):
    ours = f"{signature.result} (*)({', '.join(signature.parameters)})"
    return f'static_assert(std::is_same_v<{real}, {ours}>, "{real}");'


def has_ctype(name):
    ctype = signatures.ctype(name)
    traits = {ctypes.c_void_p: ["pointer"], ctypes.c_char_p: ["pointer"]}
    traits |= {ctypes.c_float: ["floating_point"], ctypes.c_double: ["floating_point"]}
    kind = " || ".join(f"std::is_{trait}_v<{name}>" for trait in traits.get(ctype, ["integral", "enum"]))
    return f'static_assert(sizeof({name}) == {ctypes.sizeof(ctype)} && ({kind}), "{name}");'


def claims():
    functions = {**signatures.RUNTIME, **signatures.DESCRIPTORS}
    types = {name for each in functions.values() for name in (each.result, *each.parameters)}
    types |= {*signatures.PARAMETER_TYPES.values(), *signatures.PHASE_1_RESULTS}
    yield from (has_type(f"decltype(&{name})", signature) for name, signature in signatures.RUNTIME.items())
    yield from (has_type(f"_{name}", each) for name, each in signatures.DESCRIPTORS.items() if name not in UNCONFIRMED)
    yield has_type("OpApiFunc", signatures.PHASE_2)
    yield from map(has_ctype, sorted(types))
    yield from (f'static_assert(ACL_{name} == {int(value)}, "{name}");' for name, value in Acl.__members__.items())


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        unpack(folder)
        held, start, include = list(claims()), preamble(folder), folder / "torch_npu/include"
        if found := complaints([*start, *held], include):
            raise SystemExit(found)
        swapped = has_type("decltype(&aclrtRecordEvent)", Signature(("aclrtStream", "aclrtEvent")))
        if not complaints([*start, swapped], include):
            raise SystemExit("the check let a stream and an event change places")
        library = next(folder.glob("torch_npu.libs/libacl_rt-*.so"))
        symbols = subprocess.run(["nm", "-D", "--defined-only", library], text=True, capture_output=True, check=True)
        if missing := set(signatures.RUNTIME) - set(symbols.stdout.split()):
            raise SystemExit(f"libacl_rt.so does not export {', '.join(sorted(missing))}")
    print(f"{len(held)} signatures, types and constants, and {len(signatures.RUNTIME)} symbols, agree with {WHEEL}.")


if __name__ == "__main__":
    main()
