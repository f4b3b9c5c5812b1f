"""The server's stated limits. docs/server.md lists them for users."""

SESSIONS = 256
HANDLES = 1_000_000
STREAMS = 128
# A session's requests wait, and are not refused, while it has this much work queued or this many answers due.
QUEUED_WORK = 10_000
ANSWERS_DUE = 10_000
# The synchronous gRPC server spends a thread on each open pipeline and on each plain call that waits.
CALLS = 4 * SESSIONS
