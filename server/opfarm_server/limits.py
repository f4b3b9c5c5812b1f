"""The server's stated limits. docs/server.md lists them for users."""

SESSIONS = 256  # On one device.
WAITERS = 2_000
HANDLES = 1_000_000
STREAMS = 128
# A session's requests wait, and are not refused, while it has this much queued, due, or on its way to the device.
QUEUED_WORK = 10_000
ANSWERS_DUE = 10_000
UPLOAD_BYTES = 16 << 20
# The synchronous gRPC server spends a thread on each waiter, each lease, each pipeline and each plain call that waits.
CALLS = 8_192

# A worker that takes longer than these is killed.
HEARTBEAT_SECONDS = 10
WORKER_START_SECONDS = 300
