"""A MinIO server of the test's own, as a real S3."""

import os
import shutil
import signal
import socket
import subprocess
import time
import urllib.parse
from collections.abc import Sequence
from pathlib import Path
from typing import Self
from xml.etree import ElementTree

ACCESS_KEY = "fulmar-access"
SECRET_KEY = "fulmar-secret"
REGION = "us-east-1"
START_SECONDS = 120


def binary() -> str:
    found = os.environ.get("FULMAR_MINIO") or shutil.which("minio")
    if not found:
        raise RuntimeError("set FULMAR_MINIO to MinIO's server, which is minio-server on conda-forge")
    return found


class Minio:
    """Keeps its data and its port from one start to the next. `prefix` goes before each command that it runs."""

    def __init__(
        self, folder: Path | str, host: str = "127.0.0.1", port: int | None = None, prefix: Sequence[str] = ()
    ) -> None:
        self.folder = Path(folder)
        self.host = host
        self.port = port or _free_port()
        self.endpoint = f"http://{host}:{self.port}"
        self._prefix = list(prefix)
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Returns once it serves. Does nothing if it runs."""
        if self._process:
            return
        data, config, log = self.folder / "data", self.folder / "config", self.folder / "minio.log"
        data.mkdir(parents=True, exist_ok=True)
        command = [binary(), "server", str(data), "--address", f"{self.host}:{self.port}", "--quiet"]
        command += ["--config-dir", str(config), "--certs-dir", str(config)]
        variables = {
            "PATH": os.environ["PATH"],
            "HOME": str(self.folder),
            "MINIO_ROOT_USER": ACCESS_KEY,
            "MINIO_ROOT_PASSWORD": SECRET_KEY,
            "MINIO_UPDATE": "off",
            "MINIO_BROWSER": "off",
            "MINIO_CALLHOME_ENABLE": "off",
        }
        with log.open("ab") as output:
            self._process = subprocess.Popen([*self._prefix, *command], env=variables, stdout=output, stderr=output)
        deadline = time.monotonic() + START_SECONDS
        while self._curl("GET", "").returncode != 0:
            if self._process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise RuntimeError(f"MinIO did not start:\n{log.read_text()}")
            time.sleep(0.1)

    def stop(self) -> None:
        """Kills it."""
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None

    def pause(self) -> None:
        """Connections stay open, and nothing answers."""
        self._signal(signal.SIGSTOP)

    def resume(self) -> None:
        self._signal(signal.SIGCONT)

    def environment(self) -> dict[str, str]:
        """The variables that point a client here."""
        return {
            "AWS_ENDPOINT_URL": self.endpoint,
            "AWS_ENDPOINT_URL_S3": self.endpoint,
            "AWS_ACCESS_KEY_ID": ACCESS_KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
            "AWS_REGION": REGION,
            "NO_PROXY": self.host,
        }

    def bucket(self, name: str) -> str:
        """Makes a bucket and gives its URL."""
        self.request("PUT", name)
        return f"s3://{name}"

    def keys(self, bucket: str) -> list[str]:
        """Every key of a bucket, which is given by name or URL."""
        keys: list[str] = []
        while True:
            after = f"&start-after={urllib.parse.quote(keys[-1], safe='')}" if keys else ""
            page = ElementTree.fromstring(self.request("GET", f"{bucket.removeprefix('s3://')}?list-type=2{after}"))
            keys += [key.text or "" for key in page.iterfind("{*}Contents/{*}Key")]
            if page.findtext("{*}IsTruncated") != "true":
                return keys

    def request(self, method: str, path: str, body: bytes | None = None) -> bytes:
        """A signed request. The path may hold a range, as in `bucket/key-[1-100]`, to make many."""
        done = self._curl(method, path, body)
        if done.returncode != 0:
            raise RuntimeError(f"{method} {path} failed: {done.stderr.decode()} {done.stdout.decode()}")
        return done.stdout

    def _curl(self, method: str, path: str, body: bytes | None = None) -> subprocess.CompletedProcess[bytes]:
        command = ["curl", "-sS", "--fail-with-body", "--noproxy", "*", "--max-time", "60", "-X", method]
        command += ["--aws-sigv4", f"aws:amz:{REGION}:s3", "-u", f"{ACCESS_KEY}:{SECRET_KEY}"]
        command += ["-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD"]
        if body is not None:
            command += ["-H", "Content-Type: application/octet-stream", "--data-binary", "@-"]
        command.append(f"{self.endpoint}/{path}")
        return subprocess.run([*self._prefix, *command], input=body or b"", capture_output=True, check=False)

    def _signal(self, number: signal.Signals) -> None:
        if not self._process:
            raise RuntimeError("MinIO is not running")
        self._process.send_signal(number)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
