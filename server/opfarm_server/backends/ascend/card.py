"""One card, opened and closed in CANN's order, with the threads and caches that its users share."""

import ctypes
import logging
import re
from contextlib import ExitStack
from functools import partial

from opfarm_proto import chips
from opfarm_proto.errors import Error, Unavailable
from opfarm_proto.v1.pool_pb2 import Device
from opfarm_server.backends.ascend import install
from opfarm_server.backends.ascend.binding import Cann
from opfarm_server.backends.ascend.blocks import Block, BlockCache
from opfarm_server.backends.ascend.signatures import Acl
from opfarm_server.backends.ascend.threads import Crew, Thread
from opfarm_server.backends.deadlines import Deadlines

# CANN needs some of the card's memory for itself, to load kernels for example.
_USABLE_SHARE = 0.95
# The card times operators itself. The host's clock is for a card that has stopped answering altogether.
_GRACE_SECONDS = 5
_PINNED_BYTES = 64 << 20
_WITHOUT_INF_NAN_MODE = ("910", "310p", "310b")

logger = logging.getLogger(__name__)


class Card:
    def __init__(self, index: int, memory: int, op_timeout: int, wipes: bool) -> None:
        """For `memory` and `op_timeout`, 0 is no limit of ours. `wipes` makes the caches able to forget."""
        self.cann = cann = Cann(install.find())
        self.deadlines = Deadlines(op_timeout, _GRACE_SECONDS)
        # CANN wants an executor's whole life on one thread. A stream that has work borrows one of the crew.
        self.operator_thread = Thread("opfarm-operators")
        self.crew = Crew("opfarm-stream")
        self._undo: list[partial[None]] = []
        try:
            self.device = self.operator_thread.call(partial(self._open, index, memory, op_timeout))
        except Error as error:
            self.operator_thread.call(self._shut)
            raise error if isinstance(error, Unavailable) else _cannot_open(f"device {index}", error) from None
        self.memory = BlockCache(
            lambda size: cann.make(cann.aclrtMalloc, size, Acl.MEM_MALLOC_HUGE_FIRST),
            cann.aclrtFree,
            self.device.memory,
            self._zero if wipes else None,
        )
        self.pinned = BlockCache(
            partial(cann.make, cann.aclrtMallocHost), cann.aclrtFreeHost, _PINNED_BYTES, _zero_host if wipes else None
        )
        self._undo += (partial(self.memory.empty), partial(self.pinned.empty))

    def close(self) -> None:
        """Every stream, event and executor has gone."""
        self.operator_thread.call(self._shut)

    def _zero(self, blocks: list[Block]) -> None:
        cann = self.cann
        stream = cann.make(cann.aclrtCreateStream)
        with self.deadlines.watching(), ExitStack() as undo:
            undo.callback(cann.aclrtDestroyStream, stream)
            undo.callback(cann.aclrtSynchronizeStream, stream)
            for address, size in blocks:
                cann.aclrtMemsetAsync(address, size, 0, size, stream)

    def _open(self, index: int, memory: int, op_timeout: int) -> Device:
        cann = self.cann
        _tolerating(Acl.ERROR_REPEAT_INITIALIZE, partial(cann.aclInit, None))
        self._undo.append(partial(cann.aclFinalize))
        version = self._version()
        if index >= (count := _count(cann)):
            raise Unavailable(f"CANN sees {count} devices, so there is no device {index}; check `npu-smi info`")
        cann.aclrtSetDevice(index)
        self._undo.append(partial(cann.aclrtResetDevice, index))
        cann.context = cann.make(cann.aclrtGetCurrentContext)
        chip = (cann.aclrtGetSocName() or b"").decode(errors="replace")
        soc = chips.family_of_chip(chip)
        if soc not in _WITHOUT_INF_NAN_MODE:
            mode = partial(cann.aclrtSetDeviceSatMode, Acl.RT_OVERFLOW_MODE_INFNAN)
            _tolerating(Acl.ERROR_RT_FEATURE_NOT_SUPPORT, mode)
        try:
            if op_timeout:
                cann.aclrtSetOpExecuteTimeOut(op_timeout)
        except Error as error:
            logger.warning("only the host will time operators: %s", error)
        usable = int(self._free_memory() * _USABLE_SHARE)
        usable = min(usable, memory or usable)
        return Device(
            backend="ascend", soc=soc, index=index, chip=chip or "unknown", cann_version=version, memory=usable
        )

    def _version(self) -> str:
        text = ctypes.create_string_buffer(Acl.PKG_VERSION_MAX_SIZE)
        try:
            self.cann.aclsysGetVersionStr(b"runtime", text)
        except Error as error:
            logger.warning("CANN does not tell its version, though its libraries are those of 8.5 or later: %s", error)
            return "unknown"
        version = text.value.decode(errors="replace")
        if (match := re.search(r"(\d+)\.(\d+)", version)) and (int(match[1]), int(match[2])) < install.OLDEST:
            raise install.too_old(self.cann.home, f"it is {version}")
        return version

    def _free_memory(self) -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        query = (ctypes.byref(free), ctypes.byref(total))
        try:
            self.cann.aclrtGetMemInfo(Acl.HBM_MEM, *query)
        except Error as error:
            logger.debug("the card tells of no HBM: %s", error)
        if not total.value:  # The inference chips have DDR instead.
            self.cann.aclrtGetMemInfo(Acl.DDR_MEM, *query)
        return free.value

    def _shut(self) -> None:
        while self._undo:
            try:
                self._undo.pop()()
            except Error as error:
                logger.warning("%s", error)


def count_devices() -> int:
    cann = Cann(install.find())
    try:
        _tolerating(Acl.ERROR_REPEAT_INITIALIZE, partial(cann.aclInit, None))
        count = _count(cann)
        cann.aclFinalize()
    except Error as error:
        raise _cannot_open("any device", error) from None
    if not count:
        raise Unavailable("CANN sees no device; check `npu-smi info`, and ASCEND_RT_VISIBLE_DEVICES")
    return count


def _zero_host(blocks: list[Block]) -> None:
    for address, size in blocks:
        ctypes.memset(address, 0, size)


def _count(cann: Cann) -> int:
    count = ctypes.c_uint32()
    cann.aclrtGetDeviceCount(ctypes.byref(count))
    return count.value


def _tolerating(status: int, call: "partial[None]") -> None:
    try:
        call()
    except Error as error:
        if error.status != status:
            raise


def _cannot_open(device: str, error: Error) -> Unavailable:
    return Unavailable(
        f"CANN cannot open {device}: {error.message}. Check that `npu-smi info` works, that this user is in the "
        "driver's group (HwHiAiUser by default), and that no other container holds the card",
        error.status,
    )
