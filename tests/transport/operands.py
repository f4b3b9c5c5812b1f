"""Random operands of awkward layouts."""

import numpy as np

import oracle

# The last three tell apart the dtypes in which a pair might be compared.
NUMBERS = np.array([0, 1, 1, 2, 3, 0.1, 2048, 2049])


def operand(session, rng, dtype, shape, on_device):
    """A permuted, gapped and broadcast view, with the plain array that it stands for."""
    stored = [1 if rng.random() < 0.12 else length for length in shape]
    strides, span = [0] * len(shape), 1
    for axis in rng.permutation(len(shape)) if rng.random() < 0.6 else reversed(range(len(shape))):
        span *= int(rng.choice([1, 1, 1, 1, 2]))
        strides[axis] = span * (stored[axis] == shape[axis])
        span *= stored[axis]
    offset = int(rng.integers(3))
    buffer = oracle.cast(rng.choice(NUMBERS, span + offset), dtype)
    if not on_device and rng.random() < 0.2:
        buffer = buffer.astype(buffer.dtype.newbyteorder())
    array = np.ndarray(shape, buffer.dtype, buffer, offset * buffer.itemsize, [s * buffer.itemsize for s in strides])
    if on_device:
        return session.upload(buffer).as_strided(shape, strides, offset), array
    array = array[(*(slice(None, None, int(rng.choice([1, 1, 1, -1]))) for _ in shape), ...)]
    return array, np.array(array, dtype, order="C")
