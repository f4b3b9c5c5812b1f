"""The CPU that code is compiled for: this one, unless Numba's variables name another.

Beside precompiled kernels it is the best portable CPU that this one can stand for, since they were compiled for those.
"""

import os
from functools import cache
from typing import Any, NamedTuple

import llvmlite.binding as llvm

PRECOMPILED = "OPFARM_KERNELS"  # The variable that names their folder.
_X86_64_V3 = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str

    @property
    def converts_float16(self) -> bool:
        """Elsewhere LLVM would call a conversion routine that the process does not have."""
        return self.triple.startswith(("aarch64", "arm64")) or {"+f16c", "+avx"} <= set(self.features.split(","))

    def machine(self) -> Any:
        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        return llvm.Target.from_triple(self.triple).create_target_machine(
            cpu=self.cpu,
            features=self.features,
            opt=3,
            reloc="static" if self.triple.startswith("x86") else "default",
            codemodel="jitdefault",
            jit=True,
        )


@cache
def target() -> Target:
    cpu = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if cpu == "generic" else None)
    return Target(
        llvm.get_process_triple(), cpu or llvm.get_host_cpu_name(), _host_features() if features is None else features
    )


def portable_cpus() -> list[dict[str, str]]:
    """Numba's variables for each, best first. The last runs on every CPU of this architecture."""
    cpus = {"generic": ""}
    if llvm.get_process_triple().startswith("x86_64"):
        cpus = {"x86-64-v3": ",".join(f"+{feature}" for feature in _X86_64_V3.split()), **cpus}
    return [{"NUMBA_CPU_NAME": name, "NUMBA_CPU_FEATURES": features} for name, features in cpus.items()]


def best_portable_cpu(features: str) -> dict[str, str]:
    present = {"", *features.split(",")}
    return next(cpu for cpu in portable_cpus() if present.issuperset(cpu["NUMBA_CPU_FEATURES"].split(",")))


def _host_features() -> str:
    try:
        return str(llvm.get_host_cpu_features().flatten())
    except RuntimeError:  # LLVM cannot tell on every system
        return ""


# Through the environment, so that Numba vectorises for the same CPU whatever it has left to compile.
if os.environ.get(PRECOMPILED) and not {"NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES"} & os.environ.keys():
    os.environ.update(best_portable_cpu(_host_features()))
