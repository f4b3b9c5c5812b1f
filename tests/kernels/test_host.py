"""The process's limits, read from a made-up /proc and cgroup tree."""

import os
import sys
from types import SimpleNamespace

import psutil
import pytest

from opfarm_kernels import host

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="cgroups are Linux's")

GIB = 1 << 30


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """64 CPUs and 64 GiB. Call it with the process's cgroups, the mounts (root, folder, kind, options) and files."""
    monkeypatch.setattr(host, "_PROC", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(64)))
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(total=64 * GIB))
    monkeypatch.setattr("resource.getrlimit", lambda _: (-1, -1))

    def describe(cgroups, mounts, files):
        lines = [
            f"1 2 0:3 {root} {tmp_path}/{at} rw shared:1 - {kind} none {options}" for root, at, kind, options in mounts
        ]
        for name, text in {"cgroup": cgroups, "mountinfo": "\n".join(lines), **files}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text + "\n")

    return describe


def test_without_cgroups_the_machine_is_the_limit(machine):
    assert (host.cpu_count(), host.memory_limit()) == (64, 64 * GIB)


def test_the_tightest_v2_ancestor_decides(machine):
    files = {
        "v 2/pod/cpu.max": "250000 100000",
        "v 2/pod/memory.max": str(2 * GIB),
        "v 2/pod/job/cpu.max": "max 100000",
        "v 2/pod/job/memory.max": "max",
        "v 2/pod/job/step/cpu.max": "800000 100000",
        "v 2/pod/job/step/memory.max": str(8 * GIB),
        "v 2/other/cpu.max": "1000 100000",
    }
    machine("0::/pod/job/step", [("/", r"v\0402", "cgroup2", "rw")], files)
    assert (host.cpu_count(), host.memory_limit()) == (3, 2 * GIB)


@pytest.mark.parametrize("path", ["/docker/abc", "/docker/abc/inner", "/elsewhere"])
def test_v1_in_a_container_that_sees_only_its_own_group(machine, path):
    mounts = [("/docker/abc", "cpu", "cgroup", "rw,cpu,cpuacct"), ("/docker/abc", "memory", "cgroup", "rw,memory")]
    files = {"cpu/cpu.cfs_quota_us": "50000", "cpu/cpu.cfs_period_us": "100000", "memory/memory.limit_in_bytes": "4096"}
    machine(f"3:cpu,cpuacct:{path}\n2:memory:{path}\n1:cpuset:/\n0::/", mounts, files)
    assert (host.cpu_count(), host.memory_limit()) == (1, 4096)


def test_v1_without_limits(machine):
    files = {"v1/cpu.cfs_quota_us": "-1", "v1/cpu.cfs_period_us": "100000", "v1/memory.limit_in_bytes": str(2**63)}
    machine("1:cpu,memory:/", [("/", "v1", "cgroup", "rw,cpu,memory")], files)
    assert (host.cpu_count(), host.memory_limit()) == (64, 64 * GIB)


def test_the_limit_on_address_space_counts(machine, monkeypatch):
    monkeypatch.setattr("resource.getrlimit", lambda _: (3 * GIB, -1))
    assert host.memory_limit() == 3 * GIB
