"""A strict stand-in for CANN: libraries with its names and C interface, which run on the host and record misuse.

To add a built-in operator, give it a plan and a STANDIN_OPERATOR line as in src/comparisons.cpp, and declare it in
include/aclnnop. A new source file is listed in home.LIBRARIES.

`StandIn(folder, packages=[...]).env` is the environment of a server with custom packages, which are:

- `package("probes")`. Its headers in packages/probes describe aclnnEchoKinds and aclnnEchoMany (read by `echoed`),
  aclnnScaleShift, aclnnSumAndDifference, aclnnMultiples, aclnnReverse, aclnnPeekWorkspace, aclnnSegfault, an aclnnNeg
  that differs from the built-in, and aclnnCallback, which has to be left out.
- `package("override")`, with an aclnnEqTensor that differs from the built-in.
- `build_package(name, *files)`, from sources and headers that are written as src/custom.h shows.
"""

from standin.control import StandIn
from standin.custom import build_package, echoed, package
from standin.home import build

__all__ = ["StandIn", "build", "build_package", "echoed", "package"]
