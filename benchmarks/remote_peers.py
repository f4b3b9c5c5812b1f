"""Other ways to run IsClose in another process, and the bare socket that limits them.

Each is a context manager that starts its server, as this file run by itself, and gives `call(a, b)`. The server is
on loopback, unless a `prefix` to its command puts it in a network namespace where it is `host`.
"""

import contextlib
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

Array = np.ndarray[Any, Any]
Call = Callable[[Array, Array], object]

_LOOPBACK = "127.0.0.1"
_BATCH = (1 << 20) // 4  # Elements of each input.


@contextlib.contextmanager
def _started(peer: str, host: str, prefix: Sequence[str] = (), env: dict[str, str] | None = None) -> Iterator[int]:
    command = [*prefix, sys.executable, __file__, peer, host]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=env) as server:
        try:
            yield int(server.stdout.readline())
        finally:
            server.kill()


def _flight_server(host: str) -> None:
    import pyarrow as pa
    from pyarrow import flight

    class Server(flight.FlightServerBase):
        def do_exchange(self, context: Any, descriptor: Any, reader: Any, writer: Any) -> None:
            writer.begin(pa.schema([("mask", pa.uint8())]))
            for chunk in reader:
                mask = np.isclose(*(column.to_numpy() for column in chunk.data.columns))
                writer.write_batch(pa.record_batch([pa.array(mask.view(np.uint8))], ["mask"]))

    server = Server(f"grpc://{host}:0")
    print(server.port, flush=True)
    server.serve()


@contextlib.contextmanager
def arrow_flight(
    server_env: dict[str, str] | None = None, host: str = _LOOPBACK, prefix: Sequence[str] = ()
) -> Iterator[Call]:
    """One kept stream of 1 MiB batches. The server answers each as it comes, while a thread sends the rest."""
    from concurrent.futures import ThreadPoolExecutor

    import pyarrow as pa
    from pyarrow import flight

    with _started("flight", host, prefix, server_env) as port, ThreadPoolExecutor(1) as sender:
        client = flight.connect(f"grpc://{host}:{port}")
        writer, reader = client.do_exchange(flight.FlightDescriptor.for_command(b"isclose"))
        schema = pa.schema([("a", pa.float32()), ("b", pa.float32())])
        writer.begin(schema)

        def send(a: Array, b: Array) -> None:
            for start in range(0, a.size, _BATCH):
                columns = [pa.array(side[start : start + _BATCH]) for side in (a, b)]
                writer.write_batch(pa.RecordBatch.from_arrays(columns, schema=schema))

        def call(a: Array, b: Array) -> Array:
            if a.size <= _BATCH:
                send(a, b)
                return reader.read_chunk().data.column(0).to_numpy().view(bool)
            sent, mask = sender.submit(send, a, b), np.empty(a.size, np.uint8)
            for start in range(0, a.size, _BATCH):
                mask[start : start + _BATCH] = reader.read_chunk().data.column(0).to_numpy()
            sent.result()
            return mask.view(bool)

        with writer:
            yield call


def _join_torch(rank: int, port: int) -> Any:
    from torch.distributed import rpc

    os.environ.update(GLOO_SOCKET_IFNAME="lo", TP_SOCKET_IFNAME="lo")
    options = rpc.TensorPipeRpcBackendOptions(
        init_method=f"tcp://{_LOOPBACK}:{port}", _transports=["uv"], _channels=["basic"]
    )
    rpc.init_rpc(str(rank), rank=rank, world_size=2, rpc_backend_options=options)
    return rpc


def _torch_server(host: str) -> None:
    with socket.create_server((host, 0)) as free:
        port = free.getsockname()[1]
    print(port, flush=True)
    _join_torch(0, port).shutdown()


@contextlib.contextmanager
def pytorch_rpc() -> Iterator[Call]:
    """TensorPipe, held to TCP."""
    import torch

    with _started("torch", _LOOPBACK) as port:
        rpc = _join_torch(1, port)
        try:
            yield lambda a, b: rpc.rpc_sync("0", torch.isclose, (torch.from_numpy(a), torch.from_numpy(b))).numpy()
        finally:
            rpc.shutdown()


def _socket_server(host: str) -> None:
    with socket.create_server((host, 0)) as listener:
        print(listener.getsockname()[1], flush=True)
        peer, _ = listener.accept()
    peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    memory = memoryview(bytearray(8 * _BATCH))
    while size := int.from_bytes(peer.recv(8, socket.MSG_WAITALL), "little"):
        for start in range(0, 8 * size, len(memory)):
            peer.recv_into(memory[: 8 * size - start], 0, socket.MSG_WAITALL)
        peer.sendall(bytes(-(-size // 8)))


@contextlib.contextmanager
def bare_socket(host: str = _LOOPBACK, prefix: Sequence[str] = ()) -> Iterator[Call]:
    """Both inputs go through 2 MiB of memory, and a bit for each element comes back. Nothing is computed."""
    with _started("socket", host, prefix) as port, socket.create_connection((host, port)) as server:
        server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

        def call(a: Array, b: Array) -> bytes:
            server.sendmsg([a.size.to_bytes(8, "little"), a.data, b.data])
            return server.recv(-(-a.size // 8), socket.MSG_WAITALL)

        yield call


if __name__ == "__main__":
    {"flight": _flight_server, "torch": _torch_server, "socket": _socket_server}[sys.argv[1]](sys.argv[2])
