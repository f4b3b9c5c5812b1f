"""The Ascend back end: CANN's own kernels, through ctypes."""
