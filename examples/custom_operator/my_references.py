import numpy as np


def bias_leaky_relu(x: np.ndarray, biasOptional: np.ndarray | None, slope: float, out: np.ndarray) -> None:
    y = x if biasOptional is None else x + biasOptional
    out[...] = np.where(y >= 0, y, slope * y)
