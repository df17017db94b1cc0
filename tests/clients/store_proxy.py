"""Stands between Fulmar and MinIO on loopback, to see and fail requests."""

import contextlib
import http.client
import threading
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from minio import Minio

SLOW_DOWN = b"<Error><Code>SlowDown</Code><Message>Please reduce your request rate.</Message></Error>"


@dataclass(frozen=True)
class Request:
    method: str
    path: str


class StoreProxy(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self, store: Minio) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.store = store
        self.endpoint = f"http://127.0.0.1:{self.server_address[1]}"
        self.requests: list[Request] = []
        self.refuses: Callable[[Request], bool] = lambda _: False
        self.cuts_short: Callable[[Request], bool] = lambda _: False
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        self.shutdown()
        self.server_close()

    def forget(self) -> None:
        with self.lock:
            self.requests = []


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: StoreProxy

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        proxy, request = self.server, Request(self.command, self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with proxy.lock:
            proxy.requests.append(request)
            is_refused, is_cut = proxy.refuses(request), proxy.cuts_short(request)
        status, headers, body = (503, {}, SLOW_DOWN) if is_refused else self._forward(sent)
        self.send_response_only(status)
        for name, value in {"content-length": str(len(body)), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body[: len(body) // 2] if is_cut else body)
        self.close_connection = self.close_connection or is_cut

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def _forward(self, sent: bytes) -> tuple[int, dict[str, str], bytes]:
        """The Host header goes as it came, since it is signed."""
        with contextlib.closing(http.client.HTTPConnection(self.server.store.host, self.server.store.port)) as store:
            store.request(self.command, self.path, sent, dict(self.headers))
            answer = store.getresponse()
            headers = {name.lower(): value for name, value in answer.getheaders()}
            headers.pop("transfer-encoding", None)
            return answer.status, headers, answer.read()

    def log_message(self, *_: object) -> None:
        pass
