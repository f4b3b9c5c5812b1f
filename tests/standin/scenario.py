"""Runs one of test_standin.py's scenarios: `python scenario.py CODE`, with this module's names in scope.

It calls the libraries through bare ctypes, so that the stand-in is tested without the binding that it judges.
"""

import ctypes
import os
import struct
import sys
import threading

FLOAT32, FLOAT16, INT32, UINT8, UINT32, INT64, FLOAT64, BOOL, BFLOAT16 = 0, 1, 3, 4, 8, 9, 11, 12, 27
PACKING = {FLOAT32: "f", FLOAT16: "e", INT32: "i", UINT32: "I", INT64: "q", FLOAT64: "d", BOOL: "B", BFLOAT16: "H"}
RESULTS = {"aclGetRecentErrMsg": ctypes.c_char_p}


def load(*names):
    for name in names or ("lib64/libacl_rt.so", "lib64/libnnopbase.so", "lib64/libopapi_math.so"):
        ctypes.CDLL(f"{os.environ['ASCEND_HOME_PATH']}/{name}", ctypes.RTLD_GLOBAL)


def call(name, *arguments):
    function = ctypes.CDLL(None)[name]
    function.restype = ctypes.c_void_p if name.startswith("aclCreate") else RESULTS.get(name, ctypes.c_int32)
    wrap = {int: ctypes.c_int64, float: ctypes.c_double}
    return function(*(wrap[type(value)](value) if type(value) in wrap else value for value in arguments))


def ok(name, *arguments):
    assert call(name, *arguments) == 0, call("aclGetRecentErrMsg")


def make(name, *arguments):
    result = ctypes.c_uint64()
    ok(name, ctypes.byref(result), *arguments)
    return result.value


def query(name, handle):
    result = ctypes.c_int32()
    ok(name, handle, ctypes.byref(result))
    return result.value


def start():
    load()
    ok("aclInit", None)
    ok("aclrtSetDevice", 0)
    call("aclrtSetDeviceSatMode", 1)
    return make("aclrtCreateStream")


def malloc(size=4096):
    return make("aclrtMalloc", size, 0)


def upload(values, dtype=FLOAT32):
    data = struct.pack(f"{len(values)}{PACKING[dtype]}", *values)
    address = malloc()
    ok("aclrtMemcpy", address, len(data), data, len(data), 1)
    return address


def download(address, count, dtype=BOOL):
    layout = f"{count}{PACKING[dtype]}"
    data = ctypes.create_string_buffer(struct.calcsize(layout))
    ok("aclrtMemcpy", data, len(data), address, len(data), 2)
    return list(struct.unpack(layout, data))


def tensor(address, shape=(4,), dtype=FLOAT32, strides=(1,), offset=0, storage=256):
    def array(values):
        return (ctypes.c_int64 * len(values))(*values)

    rank = len(shape)
    return call("aclCreateTensor", array(shape), rank, dtype, array(strides), offset, 2, array([storage]), 1, address)


def vector(values, dtype=FLOAT32):
    return tensor(upload(values, dtype), [len(values)], dtype)


def scalar(value):
    return call("aclCreateScalar", struct.pack("d", value), FLOAT64)


def collection(kind, packing, *members):
    return call(f"aclCreate{kind}", struct.pack(f"{len(members)}{packing}", *members), len(members))


def plan(operator, *arguments):
    """Returns the status, the workspace's size and the executor."""
    size, executor = ctypes.c_uint64(), ctypes.c_uint64()
    status = call(f"aclnn{operator}GetWorkspaceSize", *arguments, ctypes.byref(size), ctypes.byref(executor))
    return status, size.value, executor.value


def launch(stream, operator, *arguments):
    status, size, executor = plan(operator, *arguments)
    assert status == 0, call("aclGetRecentErrMsg")
    ok(f"aclnn{operator}", malloc(size), size, executor, stream)


def answer(stream, operator, *arguments, shape=(4,), dtype=BOOL):
    out = malloc()
    launch(stream, operator, *arguments, tensor(out, shape, dtype))
    sync(stream)
    return download(out, shape[0] if shape else 1, dtype)


def sync(stream):
    ok("aclrtSynchronizeStream", stream)


def fill(address, stream):
    ok("aclrtMemsetAsync", address, 64, 0, 64, stream)


def record(stream):
    event = make("aclrtCreateEvent")
    ok("aclrtRecordEvent", event, stream)
    return event


def on_another_thread(action):
    thread = threading.Thread(target=action)
    thread.start()
    thread.join()


if __name__ == "__main__":
    exec(sys.argv[1])
