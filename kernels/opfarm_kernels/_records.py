"""The structures that Python fills in and compiled code reads. Addresses are integers and strides count bytes."""

from ctypes import Structure, c_double, c_int64

# Scratch memory starts with the current tile's extent along each axis, and NumPy allows 64 axes.
SCRATCH_HEADER = 64 * 8
CACHE_LINE = 64
MAX_SHARES = 64


class Operand(Structure):
    """How one tensor's share of a tile becomes lines that a predicate can read or write.

    An input goes tensor -> `copy` -> `cast` -> predicate, and the output the other way. A step that is 0 is skipped.
    """

    _fields_ = (
        ("strides", c_int64),  # address of the tensor's stride along each axis
        ("copy", c_int64),  # address of the loop that moves a plane between the tensor and the scratch memory
        ("copy_rows", c_int64),  # the two axes of that plane
        ("copy_columns", c_int64),
        ("copied", c_int64),  # where the copy lies in the scratch memory
        ("copied_strides", c_int64),  # address of its stride along each axis
        ("raw_pitch", c_int64),  # from one line to the next in the tensor's own dtype, copied or not
        ("prefetch", c_int64),  # bytes of a later line to fetch early, for lines that are short and far apart
        ("cast", c_int64),  # address of the loop that changes a line's dtype
        ("converted", c_int64),  # where lines in the predicate's dtype lie in the scratch memory
        ("pitch", c_int64),  # from one line to the next as the predicate sees them
    )


class Plan(Structure):
    """What depends only on shapes, strides and dtypes. It never changes, so calls and threads share it."""

    _fields_ = (
        ("predicate", c_int64),  # address of the loop over one line
        ("a", c_int64),  # addresses of the three Operands
        ("b", c_int64),
        ("out", c_int64),
        ("rank", c_int64),
        ("sizes", c_int64),  # address of each axis's size
        ("block", c_int64),  # address of a whole tile's extent along each axis
        ("counts", c_int64),  # address of the number of tiles along each axis
        ("row_axis", c_int64),  # the axes after this one make up a line
        ("tiles", c_int64),
        ("shares", c_int64),  # the tiles form this many equal runs, one for each thread to start on
        ("batch", c_int64),  # how many tiles a thread claims at a time
    )


class Job(Structure):
    """One call, shared by the threads that work on it."""

    _fields_ = (
        ("plan", c_int64),
        ("a", c_int64),  # addresses of the tensors' first elements
        ("b", c_int64),
        ("out", c_int64),
        ("stop", c_int64),  # address of a word that another thread sets to cancel the job
        ("rtol", c_double),
        ("atol", c_double),
        ("halted", c_int64),  # atomic: set when a predicate or `stop` ends the job early
        ("claimed", c_int64 * MAX_SHARES),  # atomic: the tiles of each share handed out so far
    )
