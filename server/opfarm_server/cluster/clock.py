"""The pool's clock, which orders waiters that asked different hosts."""

import hashlib
import hmac
import re
import time

_RESUMABLE_NANOSECONDS = 60 * 10**9


class PoolClock:
    """It never goes back, and jumps forward to any later time that it hears of. So hosts need no common wall clock."""

    def __init__(self, key: str) -> None:
        """Hosts that have the same key accept one another's receipts."""
        self._offset = time.time_ns() - time.monotonic_ns()
        self._key = key.encode()

    def now(self) -> int:
        return time.monotonic_ns() + self._offset

    def hear(self, time_elsewhere: int) -> None:
        self._offset = max(self._offset, min(time_elsewhere, 2**63) - time.monotonic_ns())

    def receipt(self, arrival: int, token: str) -> str:
        """Proof of when a waiter came, for it to show another host within a minute."""
        return self._signed(f"{arrival}.{self.now()}", token)

    def arrival(self, receipt: str, token: str) -> int:
        match = re.fullmatch(r"(([0-9]{1,20})\.([0-9]{1,20}))\.[0-9a-f]{64}", receipt)
        genuine = match and hmac.compare_digest(receipt, self._signed(match[1], token))
        if match and genuine and self.now() - int(match[3]) < _RESUMABLE_NANOSECONDS:
            return min(int(match[2]), self.now())
        return self.now()

    def _signed(self, times: str, token: str) -> str:
        return f"{times}.{hmac.new(self._key, f'{times} {token}'.encode(), hashlib.sha256).hexdigest()}"
