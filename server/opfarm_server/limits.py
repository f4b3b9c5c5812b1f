"""The server's stated limits. docs/server.md lists them for users."""

SESSIONS = 256
HANDLES = 1_000_000
STREAMS = 128
# A session's requests wait, and are not refused, while it has this much queued, due, or on its way to the device.
QUEUED_WORK = 10_000
ANSWERS_DUE = 10_000
UPLOAD_BYTES = 16 << 20
# The synchronous gRPC server spends a thread on each open pipeline and on each plain call that waits.
CALLS = 4 * SESSIONS
