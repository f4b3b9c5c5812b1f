"""The code under test."""

import numpy as np


def softmax(logits):
    """Along the last axis, accumulating in float32, with the result in the dtype of `logits`."""
    wide = logits.astype(np.float32)
    weights = np.exp(wide - wide.max(axis=-1, keepdims=True))
    return (weights / weights.sum(axis=-1, keepdims=True)).astype(logits.dtype)
