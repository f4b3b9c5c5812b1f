"""The images' health check: gRPC's standard Check call, to the server in this container.

A certificate names the host and not 127.0.0.1, and grpcio cannot leave one unverified. So this writes the few HTTP/2
frames itself, which also spares each check the import of gRPC. It sends no secret.
"""

import os
import re
import socket
import ssl
from pathlib import Path

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
DATA, HEADERS, SETTINGS = 0, 1, 4
END_STREAM, END_HEADERS = 1, 4
EMPTY_REQUEST = bytes(5)
SERVING = b"\0\0\0\0\x02\x08\x01"


def setting(name: str) -> str:
    """As `opfarm serve` has it: from its flag, or else from its variable."""
    flags = re.findall(f"\0--{name}[=\0]([^\0]*)", Path("/proc/1/cmdline").read_text())
    return str(flags[-1]) if flags else os.environ.get(f"OPFARM_{name.upper().replace('-', '_')}", "")


def frame(kind: int, flags: int, stream: int, payload: bytes) -> bytes:
    return len(payload).to_bytes(3, "big") + bytes((kind, flags)) + stream.to_bytes(4, "big") + payload


def request(tls: bool) -> bytes:
    headers = {
        ":method": "POST",
        ":scheme": "https" if tls else "http",
        ":path": "/grpc.health.v1.Health/Check",
        ":authority": "localhost",
        "content-type": "application/grpc",
        "te": "trailers",
    }
    literals = "".join(f"\0{len(name):c}{name}{len(value):c}{value}" for name, value in headers.items()).encode()
    call = frame(HEADERS, END_HEADERS, 1, literals) + frame(DATA, END_STREAM, 1, EMPTY_REQUEST)
    return PREFACE + frame(SETTINGS, 0, 0, b"") + call


def is_serving(host: str, port: int, tls: bool) -> bool:
    connection = socket.create_connection((host, port), timeout=4)
    if tls:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        context.set_alpn_protocols(["h2"])
        connection = context.wrap_socket(connection)
    with connection, connection.makefile("rb") as frames:
        connection.sendall(request(tls))
        while len(head := frames.read(9)) == 9:
            payload = frames.read(int.from_bytes(head[:3], "big"))
            if head[3] == DATA or (head[3] == HEADERS and head[4] & END_STREAM):
                return payload == SERVING
    return False


def main() -> None:
    host, _, port = setting("listen").rpartition(":")
    host = {"0.0.0.0": "127.0.0.1", "[::]": "localhost"}.get(host, host.strip("[]"))
    try:
        if not is_serving(host, int(port), tls=bool(setting("tls-cert"))):
            raise SystemExit("not serving: no device is in service")
    except OSError as error:
        raise SystemExit(f"no answer on port {port}: {error}") from None


if __name__ == "__main__":
    main()
