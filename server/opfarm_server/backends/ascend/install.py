"""Finds CANN and signs of a card on this host, and says how to mend what is missing."""

import os
from pathlib import Path
from typing import NamedTuple

from opfarm_proto.errors import Unavailable

OLDEST = (8, 5)
_HOMES = ("/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest")
_DRIVER_FILES = ("dev/davinci*", "dev/devmm_svm", "dev/hisi_hdc", "usr/local/Ascend/driver", "etc/ascend_install.info")
_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES")
_OPERATOR_ORDER = {"libopapi_math.so": 0, "libopapi_legacy.so": 2}


class Install(NamedTuple):
    """CANN's libraries, in the order in which they have to be loaded."""

    runtime: Path
    descriptors: Path
    operators: list[Path]


def sign_of_a_card() -> str | None:
    """Something that suggests that this host was meant to compute on an Ascend device."""
    files = (f"{path} exists" for pattern in _DRIVER_FILES for path in Path("/").glob(pattern))
    return next(files, None) or next((f"{name} is set" for name in _VARIABLES if os.environ.get(name)), None)


def too_old(home: Path, evidence: str) -> Unavailable:
    return Unavailable(
        f"the CANN in {home} is older than {OLDEST[0]}.{OLDEST[1]} ({evidence}), and is not known to be safe with "
        "executors that are held between the two phases; install a later release"
    )


def find() -> Install:
    home = _home()
    folder = home / "lib64"
    runtime = next((path for name in ("libacl_rt.so", "libascendcl.so") if (path := folder / name).exists()), None)
    descriptors = folder / "libnnopbase.so"
    if runtime is None or not descriptors.exists():
        raise Unavailable(
            f"CANN was not found: {folder}, under ASCEND_HOME_PATH, has no "
            f"{descriptors.name if runtime else 'libacl_rt.so or libascendcl.so'}; "
            "install CANN's toolkit and source its set_env.sh"
        )
    operators = sorted(folder.glob("libopapi_*.so"), key=lambda path: (_OPERATOR_ORDER.get(path.name, 1), path.name))
    if not operators and (folder / "libopapi.so").exists():
        raise too_old(home, "it has one libopapi.so, not libopapi_math.so")
    if not operators:
        raise Unavailable(f"CANN has no libopapi_*.so in {folder}; install the operator package for this chip")
    for path in (runtime, descriptors, *operators):
        if "devlib" in path.resolve().parts:
            raise Unavailable(
                f"{path} is one of CANN's link stubs in devlib; point ASCEND_HOME_PATH at the real install"
            )
    if not os.environ.get("ASCEND_OPP_PATH"):
        raise Unavailable(f"CANN needs ASCEND_OPP_PATH; run `source {home}/set_env.sh` before starting opfarm")
    return Install(runtime, descriptors, operators)


def _home() -> Path:
    if home := os.environ.get("ASCEND_HOME_PATH"):
        return Path(home)
    for home in _HOMES:
        if os.path.isdir(home):
            script = next(filter(os.path.exists, (f"{home}/set_env.sh", f"{Path(home).parent}/set_env.sh")), None)
            raise Unavailable(
                f"CANN is in {home}, but ASCEND_HOME_PATH is not set; "
                f"run `source {script or 'set_env.sh'}` before starting opfarm"
            )
    raise Unavailable(
        f"CANN was not found: ASCEND_HOME_PATH is not set, and there is no {' or '.join(_HOMES)}; "
        f"install CANN {OLDEST[0]}.{OLDEST[1]} or later and source its set_env.sh"
    )
