"""How much of this machine the process may really use."""

import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROC = Path("/proc/self")


def cpu_count() -> int:
    """The CPUs that this process can keep busy: its affinity, capped by any cgroup quota (rounded up)."""
    if sys.platform == "linux":
        counts = [len(os.sched_getaffinity(0))]
    else:
        counts = [os.cpu_count() or 1]
    for group in _cgroups("cpu"):
        match _numbers(group / "cpu.max") or _numbers(group / "cpu.cfs_quota_us", group / "cpu.cfs_period_us"):
            case [quota, period] if quota > 0 and period > 0:
                counts.append(math.ceil(quota / period))
    return min(counts)


def memory_limit() -> int:
    """The least of physical memory, any cgroup limit and the limit on address space, in bytes."""
    import psutil  # the kernels themselves never need it, and it is slow to import

    limits = [int(psutil.virtual_memory().total)]
    for group in _cgroups("memory"):
        limits += _numbers(group / "memory.max") + _numbers(group / "memory.limit_in_bytes")
    if sys.platform != "win32":
        import resource

        address_space, _ = resource.getrlimit(resource.RLIMIT_AS)
        if address_space != resource.RLIM_INFINITY:
            limits.append(address_space)
    return min(limit for limit in limits if limit >= 0)


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of this process's cgroups, v1 and v2, and of their ancestors as far up as they are mounted."""
    paths = {}
    for line in _read(_PROC / "cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers:
            paths["cgroup2"] = PurePosixPath(path)
        elif controller in controllers.split(","):
            paths["cgroup"] = PurePosixPath(path)

    for line in _read(_PROC / "mountinfo").splitlines():
        mount, _, filesystem = line.partition(" - ")
        kind, *_, options = filesystem.split(" ")
        if kind not in paths or (kind == "cgroup" and controller not in options.split(",")):
            continue
        root, mount_point = (_unescape(field) for field in mount.split(" ")[3:5])
        # A container may be shown a path outside its mount, whose top is then the container's own group.
        inside = paths[kind].is_relative_to(root) and ".." not in paths[kind].parts
        own = paths[kind].relative_to(root) if inside else PurePosixPath()
        for group in (own, *own.parents):
            yield Path(mount_point, group)


def _unescape(field: str) -> str:
    return re.sub(r"\\([0-7]{3})", lambda octal: chr(int(octal[1], 8)), field)


def _numbers(*files: Path) -> list[int]:
    """The integers in the files; none if one of them says "max"."""
    try:
        return [int(word) for file in files for word in _read(file).split()]
    except ValueError:
        return []


def _read(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""
