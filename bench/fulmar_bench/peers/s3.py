"""MinIO on loopback, and a proxy that counts requests to it and can make each take longer."""

import os
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from minio import Minio

from ..options import Options
from .process import HOST

METHODS = (b"GET /", b"HEAD /", b"PUT /", b"POST /", b"DELETE /")
BUFFER_BYTES = 1 << 20


@dataclass(frozen=True)
class Store:
    url: str
    variables: dict[str, str]


class Proxy(socketserver.ThreadingTCPServer):
    """Requests wait side by side, as they would on a long network. Bandwidth is not limited."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, upstream_port: int, delay_seconds: float) -> None:
        super().__init__((HOST, 0), _Relay)
        self.upstream_port = upstream_port
        self.delay_seconds = delay_seconds
        self.file_reads = 0
        self._lock = threading.Lock()

    def hold(self, request: bytes) -> None:
        if request.startswith((b"GET", b"HEAD")) and b".artus " in request.partition(b"\r\n")[0]:
            with self._lock:
                self.file_reads += 1
        time.sleep(self.delay_seconds)


class _Relay(socketserver.BaseRequestHandler):
    server: Proxy

    def handle(self) -> None:
        with socket.create_connection((HOST, self.server.upstream_port)) as upstream:
            for end in (self.request, upstream):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answers = threading.Thread(target=_pass_on, args=(upstream, self.request), daemon=True)
            answers.start()
            with suppress(OSError):
                # The client sends a request only once the last is answered, so each begins a read.
                while data := self.request.recv(BUFFER_BYTES):
                    if data.startswith(METHODS):
                        self.server.hold(data)
                    upstream.sendall(data)
            with suppress(OSError):
                upstream.shutdown(socket.SHUT_RDWR)
            answers.join()


def _pass_on(source: socket.socket, sink: socket.socket) -> None:
    """Through a pipe, so that the bytes stay in the kernel and the proxy takes little from the server's cores."""
    outlet, inlet = os.pipe()
    with suppress(OSError):
        while left := os.splice(source.fileno(), inlet, BUFFER_BYTES):
            while left:
                left -= os.splice(outlet, sink.fileno(), left)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
    os.close(outlet)
    os.close(inlet)


@dataclass(frozen=True)
class Bucket:
    direct: Store
    port: int

    @contextmanager
    def behind_proxy(self, delay_seconds: float = 0) -> Iterator[tuple[Store, Proxy]]:
        with Proxy(self.port, delay_seconds) as proxy:
            threading.Thread(target=proxy.serve_forever, daemon=True).start()
            endpoint = f"http://{HOST}:{proxy.server_address[1]}"
            variables = self.direct.variables | {"AWS_ENDPOINT_URL": endpoint, "AWS_ENDPOINT_URL_S3": endpoint}
            try:
                yield Store(self.direct.url, variables), proxy
            finally:
                proxy.shutdown()


@contextmanager
def serve(options: Options, folder: Path) -> Iterator[Bucket]:
    """An empty bucket."""
    os.environ["FULMAR_MINIO"] = str(options.minio)
    with Minio(folder, HOST) as minio:
        yield Bucket(Store(minio.bucket("fulmar"), minio.environment()), minio.port)
