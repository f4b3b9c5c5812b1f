"""A client that stays at one stage of its work until something fails."""

import itertools
import os
import threading
import time
from pathlib import Path

import numpy as np

from pool.farm import background
from servers import PATIENCE, occupy, python

STAGES = ("uploading", "executing", "downloading")
_FLAT_OUT = 30  # Transfers. Then it eases off, because a freeze takes long to be noticed.


def stay_at(stage, session, reached):
    """On the stand-in, executing needs a kernel that has been told to hang."""
    assert session.transport == os.environ.get("OPFARM_TRANSPORT", "shared-memory")
    data = np.ones(16 << 20, "uint8")
    tensor = session.upload(data)
    if stage == "executing":
        _out = occupy(session) if session.device.backend == "cpu" else session.submit("aclnnEqTensor", [1], [1])
        session.usage()  # The server now has the work, even if this process is stopped.
        reached()
        session.synchronize()
        raise AssertionError("the work ended")
    for count in itertools.count():
        tensor.copy_(data) if stage == "uploading" else tensor.numpy()
        if count == 0:
            reached()
        time.sleep(0.5 * (count > _FLAT_OUT))


def on_threads(sessions):
    """Take a session to each stage. The futures hold what ends them."""
    futures = []
    for stage, session in zip(STAGES, sessions, strict=True):
        reached = threading.Event()
        futures.append(background(stay_at, stage, session, reached.set))
        assert reached.wait(PATIENCE), futures[-1].exception(0)
    return futures


def client(farm, stage):
    """A process that takes a device alone, and prints its index on reaching the stage."""
    code = """
        import sys
        sys.path.append(sys.argv[3])
        import opfarm
        from pool.stages import stay_at
        session = opfarm.connect(sys.argv[1], exclusive=True)
        try:
            stay_at(sys.argv[2], session, lambda: print(session.device.index))
        except opfarm.Error as error:
            print(type(error).__name__)
    """
    return python(code, farm.address, stage, Path(__file__).parents[1], env=os.environ)
