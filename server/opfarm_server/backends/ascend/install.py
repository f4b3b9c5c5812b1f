"""Finds CANN and signs of a card on this host, and says how to mend what is missing."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from opfarm_proto.errors import Unavailable

OLDEST = (8, 5)
_HOMES = ("/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest")
_DRIVER_FILES = ("dev/davinci*", "dev/devmm_svm", "dev/hisi_hdc", "usr/local/Ascend/driver", "etc/ascend_install.info")
_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_VISIBLE_DEVICES", "ASCEND_RT_VISIBLE_DEVICES")
UNSPLIT = "libopapi.so"  # It must never share a process with libopapi_*.so.
_OPERATOR_ORDER = {"libopapi_math.so": 0, "libopapi_legacy.so": 2}


class Package(NamedTuple):
    """Operators' libraries, with the folders of their headers."""

    name: str  # "" for the built-in operators.
    libraries: list[Path]
    includes: list[Path]
    problem: str = ""  # Why it must not be loaded.


class Install(NamedTuple):
    """CANN's libraries, in the order in which they have to be loaded. Custom packages are in order of precedence."""

    runtime: Path
    descriptors: Path
    operators: Package
    custom: list[Package]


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
    if not operators and (folder / UNSPLIT).exists():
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
    return Install(runtime, descriptors, Package("", operators, [home / "include/aclnnop"]), _custom_packages())


def _custom_packages() -> list[Package]:
    listed = [(Path(entry), "") for entry in os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":") if entry]
    packages: dict[str, Package] = {}
    for folder, problem in (*listed, *_vendors(Path(os.environ["ASCEND_OPP_PATH"], "vendors"))):
        api = Path(os.path.abspath(folder), "op_api")
        if not os.access(folder, os.X_OK):
            problem = f"its folder, {folder}, is missing or closed to this user"
        elif not os.path.lexists(api):
            continue  # It has only kernels or framework plug-ins.
        includes = [api / "include", api / "include/aclnnop"]
        package = Package(api.parent.name or "custom", [api / "lib/libcust_opapi.so"], includes, problem)
        packages.setdefault(os.path.realpath(folder), package)
    return list(packages.values())


def _vendors(vendors: Path) -> list[tuple[Path, str]]:
    """Each package's folder, with a problem if it is unknown whether it should win."""
    try:
        settings = (vendors / "config.ini").read_text("utf-8-sig", errors="replace")
    except OSError as error:
        problem = f"vendors/config.ini cannot be read: {error.strerror}"
    else:
        orders = re.findall(r"^[ \t]*load_priority[ \t]*=(.*)", settings, re.MULTILINE)
        names = [name.strip() for order in orders for name in order.split(",") if name.strip()]
        missing = [name for name in names if not os.path.isdir(vendors / name)]
        listed = [(vendors / name, "") for name in names if name not in missing]
        if len(orders) == 1 and not missing:
            return listed
        if len(orders) == 1:  # The name may be a mistyped one of those that are not listed.
            problem = f"vendors/config.ini lists {missing[0]}, which is not installed, and does not list this package"
            others = (folder for folder in _installed(vendors) if folder.name not in names)
            return [*listed, *((folder, problem) for folder in others)]
        problem = f"vendors/config.ini needs one line such as load_priority=a,b, but has {len(orders)}"
    return [(folder, problem) for folder in _installed(vendors)]


def _installed(vendors: Path) -> list[Path]:
    return sorted(api.parent for api in vendors.glob("*/op_api"))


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
