"""A server in this process, on a CPU back end whose launches the test holds back or fails."""

import threading

from opfarm_server.backends.cpu import CpuBackend
from opfarm_server.server import Server
from opfarm_server.settings import Settings
from servers import MEMORY, PATIENCE, Reachable


class RiggedBackend(CpuBackend):
    def __init__(self):
        super().__init__("a2", MEMORY)
        self.gate = threading.Event()
        self._rig = None

    def hold_next(self):
        self._rig = lambda: self.gate.wait(PATIENCE)

    def fail_next(self, cause):
        def fail():
            raise RuntimeError(cause)

        self._rig = fail

    def plan(self, call, repeatable):
        plan = super().plan(call, repeatable)
        rig, self._rig, run = self._rig, None, plan.run
        if rig:
            plan.nbytes = 1 << 40  # A small launch would run on the request's own thread.
            plan.run = lambda *arguments: (rig(), run(*arguments))
        return plan


class RiggedServer(Server, Reachable):
    def __init__(self):
        self.backend = RiggedBackend()
        super().__init__(Settings("127.0.0.1:0"), lambda settings, index: self.backend)
