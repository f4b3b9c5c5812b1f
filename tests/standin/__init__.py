"""A strict stand-in for CANN: libraries with its names and C interface, which run on the host and record misuse.

To add an operator, give it a plan and a STANDIN_OPERATOR line as in src/comparisons.cpp. A new source file is listed
in home.LIBRARIES.
"""

from standin.control import StandIn
from standin.home import build

__all__ = ["StandIn", "build"]
