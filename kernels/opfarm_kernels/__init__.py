"""CPU arithmetic on NumPy views: vectorised, threaded, and with no temporary the size of a tensor.

Arrays are in native byte order, with non-negative strides. Inputs broadcast to the output's shape. Nothing here
checks its arguments: the caller guarantees that the output does not overlap itself, and that it is either disjoint
from each input or the very same view. Any number of threads may call at once.
"""

from opfarm_kernels import host
from opfarm_kernels._launch import Stop
from opfarm_kernels._operators import all_equal, compare, isclose, same_bits
from opfarm_kernels._picture import Picture
from opfarm_kernels._survey import Reader, survey

__all__ = ["Picture", "Reader", "Stop", "all_equal", "compare", "host", "isclose", "same_bits", "survey"]
