"""One comparison, made twice: in one line, and in aclnn's two phases."""

import numpy as np

import opfarm

a = np.arange(8, dtype=np.float32).reshape(4, 2)
b = a + np.float32([0.0, 0.5])

with opfarm.connect() as session:
    # One round trip uploads both arrays, runs both phases and brings the mask back.
    in_one_line = session.isclose(a, b, rtol=0.1, atol=0)

    # The same, step by step. The arguments are those of aclnnIsCloseGetWorkspaceSize, in its order.
    x, y, out = session.upload(a), session.upload(b), session.empty(a.shape, "bool")
    size, executor = session.get_workspace_size("aclnnIsClose", x, y, 0.1, 0, False, out)
    stream = session.stream()
    session.execute(executor, stream, workspace=session.empty(size, "uint8"))  # Returns without waiting.
    stream.synchronize()
    in_two_phases = out.numpy()

print(in_two_phases)
assert np.array_equal(in_one_line, in_two_phases)
assert np.array_equal(in_two_phases, np.isclose(a, b, rtol=0.1, atol=0))
