"""Four operators through a real gRPC server. With OPFARM_TARGET unset, that is a private one on the CPU."""

import time

import numpy as np

import opfarm

golden = np.array([1.0, 2.0, np.nan, -0.0], np.float32)
actual = np.array([1.0, 2.00001, np.nan, 0.0], np.float32)

with opfarm.connect() as session:
    print(f"Running on the {session.device}\n")
    print("golden           ", golden)
    print("actual           ", actual)
    print("EqTensor         ", session.eq(actual, golden))
    print("InplaceEqTensor  ", session.eq_(session.upload(actual), golden).numpy())
    print("IsClose          ", session.isclose(actual, golden, rtol=1e-4, equal_nan=True))
    print("PrecisionCompare ", session.precision_compare(golden, actual))

    # Tensors that stay on the device cost no transfer.
    values = np.random.default_rng(0).random(1 << 24, np.float32)
    x, y = session.upload(values), session.upload(values + np.float32(1e-6))
    out = session.empty(values.shape, "bool")
    seconds = []
    for _ in range(5):
        start = time.perf_counter()
        session.isclose(x, y, out=out)
        session.synchronize()
        seconds.append(time.perf_counter() - start)
    close = np.count_nonzero(out.numpy())
    print(f"\nIsClose on {values.size:,} resident float32 pairs: {close:,} are close, in {min(seconds) * 1e3:.1f} ms")
